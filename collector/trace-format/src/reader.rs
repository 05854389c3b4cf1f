//! Puts one process's trace back together, however the process ended.

mod stored;
mod unsaved;

pub use unsaved::Seal;

use crate::chunk::{self, Content, Header, Label};
use crate::definition::{Definition, End};
use crate::event::Event;
use crate::limits::{Exceeded, LAST_MOMENT};
use crate::live::Departure;
use crate::units::{Nanos, SiteId};
use crate::{FORMAT_VERSION, codec, folder};
use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use stored::{Found, Scan};
use unsaved::Live;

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
    #[error(transparent)]
    Limit(#[from] Exceeded),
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
    /// The chunk's earliest start and latest end.
    span: (Nanos, Nanos),
    undecoded: usize,
    /// At the end, these are the events that damage has made unreadable.
    pub unread: u64,
}

impl Cursor {
    /// Visits up to `most` events. Returns whether there are more.
    #[inline]
    pub fn read(&mut self, most: usize, mut visit: impl FnMut(&Event)) -> bool {
        let (most, (earliest, latest)) = (most.min(self.undecoded), self.span);
        let rest = self.decoder.decode(&self.payload[self.at..], most, |event| {
            // Whoever puts events in order relies on the span.
            if earliest <= event.start && event.end() <= latest {
                self.unread -= 1;
                visit(event);
            }
        });
        self.undecoded -= most;
        self.at = self.payload.len() - rest.map_or(0, <[u8]>::len);
        self.at < self.payload.len() && self.undecoded > 0
    }
}

/// What is wrong with a process's files, apart from events that turn out to be unreadable.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Damage {
    /// Those that belong to no chunk, or that were cut off the sealed file.
    pub bytes: u64,
    /// Those that were written, and are not there.
    pub chunks: u64,
    /// Those that are there, and cannot be read.
    pub definitions: u64,
    /// Some of the live file cannot be trusted.
    pub live: bool,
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
    pub damage: Damage,
}

impl ProcessTrace {
    /// Reads the definitions, and finds the chunks of events.
    pub fn open(path: &Path) -> Result<Self, Error> {
        Self::open_sealed(path, None)
    }

    /// As [`Self::open`], and holds the files against the seal.
    pub fn open_sealed(path: &Path, seal: Option<&Seal>) -> Result<Self, Error> {
        let file = folder::open_plain(path)?;
        // The version comes first, since it governs the live file too.
        let first_length = Scan::new(&file)?.length;
        // Then the live file, so that a chunk which moves meanwhile is in one or both.
        let Live { ending, lost_events, unfinished, mut slots, is_damaged, .. } = Live::read(path, seal)?;
        let mut trace = Self {
            file: file.try_clone()?,
            definitions: Vec::new(),
            chunks: Vec::new(),
            ending,
            lost_events,
            unfinished,
            damage: Damage { live: is_damaged, ..Damage::default() },
        };
        let (mut scan, mut saved, mut torn) = (Scan::new(&file)?, BTreeMap::new(), 0);
        // Slots tell the ids of empty chunks too.
        let mut has_every_id = ending != Ending::Cut;
        while let Some(found) = scan.next()? {
            match found {
                Found::Chunk(header, _) if header.label == chunk::NO_GAPS => has_every_id = true,
                Found::Chunk(header, at) => match saved.get(&header.label.id) {
                    // A chunk that is there twice counts once.
                    Some(first) if *first == header => {}
                    Some(_) => trace.damage.bytes += (chunk::HEADER_BYTES + header.stored_bytes) as u64,
                    None => {
                        saved.insert(header.label.id, header);
                        trace.add(Chunk { label: header.label, payload: Payload::Stored(header, at) })?;
                    }
                },
                // The process died while appending a chunk that the live file still holds.
                Found::Torn(Some(header), _) if slots.contains_key(&header.label.id) => {}
                Found::Torn(None, _) if trace.ending != Ending::Cut => {}
                Found::Torn(_, bytes) => torn = bytes,
                Found::Noise(bytes) => trace.damage.bytes += bytes,
            }
        }
        slots.retain(|id, _| !saved.contains_key(id));

        // The two files of a running process may show different moments.
        if file.metadata()?.len() == first_length {
            let ids = saved.keys().chain(slots.keys()).filter(|id| **id > 0);
            let missing = u64::from(ids.clone().copied().max().unwrap_or(0)) - ids.count() as u64;
            trace.damage.chunks = if has_every_id { missing } else { 0 };
            trace.damage.bytes +=
                torn + seal.map_or(0, |seal| seal.events_bytes.saturating_sub(first_length));
        }
        for slot in slots.into_values() {
            match slot.into_chunk() {
                Some(chunk) => trace.add(chunk)?,
                None => trace.damage.live = true,
            }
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
        let Label { count, earliest, latest, .. } = chunk.label;
        Ok(Cursor {
            payload,
            at: 0,
            decoder: Box::default(),
            span: (earliest, latest),
            undecoded: count as usize,
            unread: count.into(),
        })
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

    fn add(&mut self, mut chunk: Chunk) -> io::Result<()> {
        let Label { content, count, earliest, latest, .. } = chunk.label;
        match content {
            Content::Events if count == 0 => {}
            Content::Events => {
                // Events at impossible times then fall outside the span, and cost no others.
                if earliest > latest || latest > LAST_MOMENT {
                    let payload = self.payload(&chunk)?.unwrap_or_default();
                    let span =
                        span_of(&payload, count as usize, LAST_MOMENT).map_or(NO_SPAN, |(span, _)| span);
                    (chunk.label.earliest, chunk.label.latest) = (span.0.min(LAST_MOMENT), span.1);
                }
                self.chunks.push(chunk);
            }
            Content::Definitions => {
                let (lines, mut unread) = (self.payload(&chunk)?.unwrap_or_default(), u64::from(count));
                let mut is_malformed = false;
                for line in lines.split_inclusive(|byte| *byte == b'\n') {
                    match Definition::from_line(line) {
                        Some(Definition::End(end)) => {
                            (self.ending, self.lost_events) = (Ending::Exit(end), end.lost_events)
                        }
                        Some(other) => self.definitions.push(other),
                        None => {
                            is_malformed = true;
                            continue;
                        }
                    }
                    unread = unread.saturating_sub(1);
                }
                self.damage.definitions += unread.max(is_malformed.into());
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

/// The earliest start and latest end of no events.
const NO_SPAN: (Nanos, Nanos) = (Nanos(u64::MAX), Nanos(0));

/// The span of those of the first `count` events that end by `last`, and the bytes that all take.
/// `None` where there are fewer.
fn span_of(bytes: &[u8], count: usize, last: Nanos) -> Option<((Nanos, Nanos), usize)> {
    let (mut span, mut seen) = (NO_SPAN, 0);
    let rest = Box::<codec::Decoder>::default().decode(bytes, count, |event| {
        seen += 1;
        if event.end() <= last {
            span = (span.0.min(event.start), span.1.max(event.end()));
        }
    });
    Some((span, bytes.len() - rest.ok()?.len())).filter(|_| seen == count)
}

/// Whether the file was long enough to fill `bytes`.
fn read_at(file: &File, bytes: &mut [u8], at: u64) -> io::Result<bool> {
    match file.read_exact_at(bytes, at) {
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(false),
        result => result.map(|()| true),
    }
}

#[cfg(test)]
mod tests;
