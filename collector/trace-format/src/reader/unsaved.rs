//! Reads a `.live` file, whose writer has no time for checksums.
//!
//! Where `offscope run` saw the process end, it has taken a [`Seal`]. Without one, a chunk's events
//! must agree with the number and the span of time in its header.

use super::{Chunk, Ending, Error, Payload, read_at, span_of};
use crate::chunk::{Content, Label, words};
use crate::codec::MAX_EVENT_BYTES;
use crate::folder;
use crate::limits::{self, Exceeded, LAST_MOMENT};
use crate::live::{self, Departure, SLOT_BYTES, SLOT_HEADER_BYTES, SLOT_PAYLOAD_BYTES};
use crate::units::{Nanos, SiteId};
use crate::xxh3_64;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::Path;

/// The files of a process as it left them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Seal {
    pub(super) events_bytes: u64,
    /// XXH3-64 of the live file's three words, and then of each slot's header and committed bytes.
    live: Vec<u64>,
}

impl Seal {
    /// `None` where there is no live file.
    pub fn of(events: &Path) -> Option<Self> {
        let live = Live::read(events, None).ok()?.sums;
        Some(Self { events_bytes: events.metadata().ok()?.len(), live }).filter(|seal| !seal.live.is_empty())
    }
}

pub struct Live {
    /// `Cut` where there is no such file.
    pub ending: Ending,
    pub lost_events: u64,
    pub unfinished: Vec<(SiteId, Nanos)>,
    /// By their chunk's id.
    pub slots: BTreeMap<u32, Slot>,
    pub is_damaged: bool,
    sums: Vec<u64>,
}

pub struct Slot {
    label: Label,
    committed: usize,
    /// With what follows those that are committed.
    bytes: Vec<u8>,
    /// Its thread wrote while it was read.
    is_growing: bool,
}

impl Live {
    pub fn read(events: &Path, seal: Option<&Seal>) -> Result<Self, Error> {
        let mut live = Self {
            ending: Ending::Cut,
            lost_events: 0,
            unfinished: Vec::new(),
            slots: BTreeMap::new(),
            is_damaged: false,
            sums: Vec::new(),
        };
        let file = match folder::open_plain(&events.with_extension(folder::LIVE_EXTENSION)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(live),
            opened => opened?,
        };
        let mut header = [0; size_of::<live::Header>()];
        if !read_at(&file, &mut header, 0)? {
            return Ok(live);
        }
        let [word, at, lost_events] = words(&header);
        let departure = Departure::from_word(word);
        live.ending = Ending::Open;
        if live.admits(&header, seal) && (departure.is_some() || word == 0) && Nanos(at) <= LAST_MOMENT {
            live.ending = departure.map_or(Ending::Open, |how| Ending::Left(how, Nanos(at)));
            live.lost_events = lost_events;
        } else {
            live.is_damaged = true;
        }

        let length = file.metadata()?.len();
        // One slot holds definitions.
        if length.saturating_sub(live::HEADER_BYTES as u64) / SLOT_BYTES as u64 > limits::THREADS as u64 + 1 {
            return Err(Exceeded::Threads.into());
        }
        for at in (live::HEADER_BYTES as u64..length).step_by(SLOT_BYTES) {
            let is_sound = live.read_slot(&file, at, seal)?;
            live.is_damaged |= !is_sound;
        }
        live.is_damaged |= seal.is_some_and(|seal| seal.live.len() != live.sums.len());
        Ok(live)
    }

    /// Whether the next part of the file is as it was sealed.
    fn admits(&mut self, part: &[u8], seal: Option<&Seal>) -> bool {
        let (number, sum) = (self.sums.len(), xxh3_64(part));
        self.sums.push(sum);
        seal.is_none_or(|seal| seal.live.get(number) == Some(&sum))
    }

    /// Returns whether it is sound.
    fn read_slot(&mut self, file: &File, at: u64, seal: Option<&Seal>) -> io::Result<bool> {
        let [mut header, mut again] = [[0; SLOT_HEADER_BYTES]; 2];
        let is_whole = read_at(file, &mut header, at)?;
        let Some((label, committed)) = live::parse_slot(&header) else {
            // The process may have died as it began the slot.
            let is_blank = words(&header) == [0, 0];
            return Ok(self.admits(&header, seal) && is_whole && is_blank);
        };
        let mut bytes = vec![0; (committed + MAX_EVENT_BYTES).min(SLOT_PAYLOAD_BYTES)];
        let is_whole = is_whole && read_at(file, &mut bytes, at + SLOT_HEADER_BYTES as u64)?;
        read_at(file, &mut again, at)?;
        let unfinished = live::parse_unfinished(&header);
        if !self.admits(&[&header, &bytes[..committed]].concat(), seal)
            || !is_whole
            || unfinished.is_some_and(|(_, start)| start > LAST_MOMENT)
        {
            return Ok(false);
        }
        self.unfinished.extend(unfinished);
        // A running process may have saved the chunk meanwhile, and begun the next.
        if live::parse_slot(&again).is_none_or(|(now, length)| now.id != label.id || length < committed) {
            return Ok(true);
        }
        Ok(self
            .slots
            .insert(label.id, Slot { label, committed, bytes, is_growing: again != header })
            .is_none())
    }
}

impl Slot {
    /// `None` where the header and the events disagree.
    pub fn into_chunk(self) -> Option<Chunk> {
        let Self { mut label, committed, mut bytes, is_growing } = self;
        if label.content == Content::Events {
            let count = label.count as usize;
            let (span, _) = span_of(&bytes, count, Nanos(u64::MAX)).filter(|(_, used)| *used == committed)?;
            // The span takes in an event just before that is committed.
            let wider = span_of(&bytes, count + 1, Nanos(u64::MAX)).map_or(span, |(wider, _)| wider);
            let agrees =
                [span.0, wider.0].contains(&label.earliest) && [span.1, wider.1].contains(&label.latest);
            if !agrees && !is_growing {
                return None;
            }
            (label.earliest, label.latest) = span;
        }
        bytes.truncate(committed);
        Some(Chunk { label, payload: Payload::Live(bytes) })
    }
}
