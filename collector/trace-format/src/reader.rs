//! Puts one process's trace back together, however the process ended.

use crate::chunk::{self, Content, Header, Label, words};
use crate::definition::{Definition, End};
use crate::event::Event;
use crate::live::{self, Departure};
use crate::units::{Nanos, SiteId};
use crate::{FORMAT_VERSION, codec, folder};
use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("it does not begin as an offscope trace does")]
    Foreign,
    #[error(
        "it has format version {0}, and this offscope reads up to version {FORMAT_VERSION}: use a newer offscope"
    )]
    Version(u32),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    Exit(End),
    Left(Departure, Nanos),
    /// Killed, or still running.
    Open,
    /// Neither file tells: the end of the trace is missing.
    Cut,
}

enum Payload {
    Stored(Header, u64),
    Live(Vec<u8>),
}

/// A run of events.
pub struct Chunk {
    pub label: Label,
    payload: Payload,
}

/// A place among a chunk's events.
#[derive(Clone)]
pub struct Cursor {
    payload: Vec<u8>,
    at: usize,
    decoder: Box<codec::Decoder>,
    /// At the end, these are the events that damage has made unreadable.
    pub unread: u64,
}

impl Cursor {
    /// Visits up to `most` events. Returns whether there are more.
    #[inline]
    pub fn read(&mut self, most: usize, mut visit: impl FnMut(&Event)) -> bool {
        let rest = self.decoder.decode(&self.payload[self.at..], most, |event| {
            self.unread = self.unread.saturating_sub(1);
            visit(event);
        });
        self.at = self.payload.len() - rest.map_or(0, <[u8]>::len);
        self.at < self.payload.len()
    }
}

pub struct ProcessTrace {
    file: File,
    pub definitions: Vec<Definition>,
    /// Sorted by their earliest start.
    pub chunks: Vec<Chunk>,
    pub ending: Ending,
    /// Events that the process could not record.
    pub lost_events: u64,
    /// The site and start of each call that a thread was in when the trace stopped.
    pub unfinished: Vec<(SiteId, Nanos)>,
    /// Bytes that are neither a chunk of events nor sound definitions.
    pub damaged_bytes: u64,
}

impl ProcessTrace {
    /// Reads the definitions, and finds the chunks of events.
    pub fn open(path: &Path) -> Result<Self, Error> {
        // The live file comes first, so that a chunk which moves meanwhile is in one or both.
        let live = Live::read(&path.with_extension(folder::LIVE_EXTENSION))?;
        let mut trace = Self {
            file: File::open(path)?,
            definitions: Vec::new(),
            chunks: Vec::new(),
            ending: live.ending,
            lost_events: live.lost_events,
            unfinished: live.unfinished,
            damaged_bytes: 0,
        };
        trace.check_version()?;
        let mut unsaved = live.chunks;
        trace.scan(&mut unsaved)?;
        for chunk in unsaved.into_values() {
            trace.add(chunk)?;
        }
        trace.chunks.sort_by_key(|chunk| (chunk.label.earliest, chunk.label.id));
        Ok(trace)
    }

    /// Visits the events of a chunk. Returns the number that damage has made unreadable.
    pub fn read(&self, chunk: &Chunk, visit: impl FnMut(&Event)) -> io::Result<u64> {
        let mut cursor = self.cursor(chunk)?;
        cursor.read(usize::MAX, visit);
        Ok(cursor.unread)
    }

    pub fn cursor(&self, chunk: &Chunk) -> io::Result<Cursor> {
        let payload = self.payload(chunk)?.unwrap_or_default();
        Ok(Cursor { payload, at: 0, decoder: Box::default(), unread: chunk.label.count.into() })
    }

    /// The latest moment at which the process is known to have run.
    pub fn last_seen(&self) -> Nanos {
        let exit = match self.ending {
            Ending::Exit(End { at, .. }) | Ending::Left(_, at) => at,
            Ending::Open | Ending::Cut => Nanos(0),
        };
        self.chunks
            .iter()
            .map(|chunk| chunk.label.latest)
            .chain(self.unfinished.iter().map(|(_, start)| *start))
            .fold(exit, Nanos::max)
    }

    fn check_version(&self) -> Result<(), Error> {
        let mut header = [0; chunk::FILE_HEADER_BYTES];
        let whole = read_at(&self.file, &mut header, 0)?;
        let [magic @ .., a, b, c, d] = header;
        match u32::from_le_bytes([a, b, c, d]) {
            _ if !whole || magic != *chunk::FILE_MAGIC => Err(Error::Foreign),
            1..=FORMAT_VERSION => Ok(()),
            version => Err(Error::Version(version)),
        }
    }

    fn scan(&mut self, unsaved: &mut BTreeMap<u32, Chunk>) -> io::Result<()> {
        let length = self.file.metadata()?.len();
        let mut at = chunk::FILE_HEADER_BYTES as u64;
        while at < length {
            let mut bytes = [0; chunk::HEADER_BYTES];
            let whole = read_at(&self.file, &mut bytes, at)?;
            let payload_at = at + chunk::HEADER_BYTES as u64;
            let header = Header::parse(&bytes).filter(|_| whole);
            match header {
                Some(header) if payload_at + header.stored_bytes as u64 <= length => {
                    unsaved.remove(&header.label.id);
                    self.add(Chunk { label: header.label, payload: Payload::Stored(header, payload_at) })?;
                    at = payload_at + header.stored_bytes as u64;
                }
                // The process died while appending a chunk that the live file still holds.
                Some(header) if unsaved.contains_key(&header.label.id) => break,
                None if !whole && self.ending != Ending::Cut => break,
                _ => {
                    let next = self.next_magic(at + 1, length)?;
                    self.damaged_bytes += next - at;
                    at = next;
                }
            }
        }
        Ok(())
    }

    fn next_magic(&self, mut at: u64, length: u64) -> io::Result<u64> {
        let mut window = [0; 4096];
        while length.saturating_sub(at) >= chunk::MAGIC.len() as u64 {
            let window = &mut window[..(length - at).min(4096) as usize];
            self.file.read_exact_at(window, at)?;
            if let Some(found) = memchr::memmem::find(window, chunk::MAGIC) {
                return Ok(at + found as u64);
            }
            at += (window.len() + 1 - chunk::MAGIC.len()) as u64;
        }
        Ok(length)
    }

    fn add(&mut self, chunk: Chunk) -> io::Result<()> {
        if chunk.label.content == Content::Events {
            self.chunks.push(chunk);
            return Ok(());
        }
        let payload = self.payload(&chunk)?;
        let parsed =
            payload.and_then(|lines| Definition::parse_lines(&lines).collect::<Result<Vec<_>, _>>().ok());
        let Some(definitions) = parsed else {
            self.damaged_bytes += match &chunk.payload {
                Payload::Stored(header, _) => (chunk::HEADER_BYTES + header.stored_bytes) as u64,
                Payload::Live(bytes) => bytes.len() as u64,
            };
            return Ok(());
        };
        for definition in definitions {
            match definition {
                Definition::End(end) => {
                    (self.ending, self.lost_events) = (Ending::Exit(end), end.lost_events)
                }
                other => self.definitions.push(other),
            }
        }
        Ok(())
    }

    fn payload(&self, chunk: &Chunk) -> io::Result<Option<Vec<u8>>> {
        match &chunk.payload {
            Payload::Live(bytes) => Ok(Some(bytes.clone())),
            Payload::Stored(header, at) => {
                let mut stored = vec![0; header.stored_bytes];
                self.file.read_exact_at(&mut stored, *at)?;
                Ok(header.unpack(stored))
            }
        }
    }
}

struct Live {
    ending: Ending,
    lost_events: u64,
    unfinished: Vec<(SiteId, Nanos)>,
    chunks: BTreeMap<u32, Chunk>,
}

impl Live {
    fn read(path: &Path) -> io::Result<Self> {
        let mut found =
            Self { ending: Ending::Cut, lost_events: 0, unfinished: Vec::new(), chunks: BTreeMap::new() };
        let file = match File::open(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(found),
            opened => opened?,
        };
        let mut header = [0; size_of::<live::Header>()];
        if !read_at(&file, &mut header, 0)? {
            return Ok(found);
        }
        let [departure, at, lost_events] = words(&header);
        found.ending =
            Departure::from_word(departure).map_or(Ending::Open, |how| Ending::Left(how, Nanos(at)));
        found.lost_events = lost_events;

        let slot_at = |at| -> io::Result<_> {
            let mut header = [0; live::SLOT_HEADER_BYTES];
            Ok(read_at(&file, &mut header, at)?.then_some(header))
        };
        for at in (live::HEADER_BYTES as u64..file.metadata()?.len()).step_by(live::SLOT_BYTES) {
            let Some(header) = slot_at(at)? else { continue };
            found.unfinished.extend(live::parse_unfinished(&header));
            let Some((label, length)) = live::parse_slot(&header) else { continue };
            let mut bytes = vec![0; length];
            if !read_at(&file, &mut bytes, at + live::SLOT_HEADER_BYTES as u64)? {
                found.ending = Ending::Cut;
            // A running process may have reused the slot meanwhile.
            } else if slot_at(at)?
                .as_ref()
                .and_then(live::parse_slot)
                .is_some_and(|(now, _)| now.id == label.id)
            {
                found.chunks.insert(label.id, Chunk { label, payload: Payload::Live(bytes) });
            }
        }
        Ok(found)
    }
}

/// Whether the file was long enough to fill `bytes`.
fn read_at(file: &File, bytes: &mut [u8], at: u64) -> io::Result<bool> {
    match file.read_exact_at(bytes, at) {
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(false),
        result => result.map(|()| true),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::codec::tests::{encode_all, events};
    use proptest::prelude::*;
    use proptest::sample::Index;

    fn file_of(chunks: &[Vec<Event>]) -> Vec<u8> {
        let end = Definition::End(End { at: Nanos(1), status: 0, lost_events: 0 }).to_line();
        let payloads = chunks.iter().map(|events| (Content::Events, events.len() as u32, encode_all(events)));
        let mut file = chunk::file_header();
        for (id, (content, count, payload)) in (0..).zip(payloads.chain([(Content::Definitions, 1, end)])) {
            let label = Label { content, id, count, earliest: Nanos(0), latest: Nanos(0) };
            let (header, stored) = chunk::pack(&label, &payload);
            file.extend(header.iter().chain(&*stored));
        }
        file
    }

    /// The events, and whether the reader noticed that something is wrong.
    fn read_back(file: &[u8]) -> (Vec<Event>, bool) {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("a.events");
        std::fs::write(&path, file).unwrap();
        let Ok(trace) = ProcessTrace::open(&path) else { return (Vec::new(), true) };
        let mut events = Vec::new();
        let missing: u64 =
            trace.chunks.iter().map(|chunk| trace.read(chunk, |e| events.push(*e)).unwrap()).sum();
        (events, missing > 0 || trace.damaged_bytes > 0 || trace.ending == Ending::Cut)
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, ..crate::seeded() })]

        #[test]
        fn damage_is_noticed_and_costs_one_chunk(
            chunks in prop::collection::vec(events(), 1..5), at: Index, flip in 1..=255u8,
        ) {
            let mut file = file_of(&chunks);
            prop_assert_eq!(read_back(&file), (chunks.concat(), false));

            let at = chunk::FILE_HEADER_BYTES + at.index(file.len() - chunk::FILE_HEADER_BYTES);
            let (prefix, noticed) = read_back(&file[..at]);
            prop_assert!(noticed && chunks.concat().starts_with(&prefix));

            file[at] ^= flip;
            let (rest, noticed) = read_back(&file);
            let without = |gone: usize| chunks.iter().enumerate().filter(move |(i, _)| *i != gone).flat_map(|(_, c)| c);
            prop_assert!(noticed && (0..=chunks.len()).any(|gone| without(gone).eq(&rest)));
        }
    }
}
