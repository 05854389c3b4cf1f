//! The `.live` file: the chunks that are still growing, in memory shared with the kernel, so that
//! they outlast a process that is killed. `exit` moves them to the `.events` file and removes it.
//!
//! ```text
//! first 4 KiB      u64  0 running; left by 1 `_exit`, 2 `exec`, 3 `exit`; any status in the upper half
//!                  u64  the moment at which it left
//!                  u64  number of events lost
//! each 64 KiB      u64  id of the chunk (lower half) and its content code (upper half)
//!                  u64  bytes committed (lower half) and their number of items (upper half)
//!                  u64  earliest start
//!                  u64  latest end
//!                  u64  site of the call that the thread is in
//!                  u64  start of that call, or 0 for none
//!                  the payload, unpacked
//! ```
//!
//! The writer commits an item after writing its bytes. It appends a full chunk to the `.events`
//! file, then commits zero bytes, then takes a new id. A chunk found in both files counts once.

use crate::chunk::{Content, Label, words};
use crate::units::{Nanos, SiteId};
use std::sync::atomic::{AtomicU64, Ordering};

pub const HEADER_BYTES: usize = 4096;
pub const SLOT_BYTES: usize = crate::limits::EVENTS_CHUNK_BYTES;
pub const SLOT_HEADER_BYTES: usize = size_of::<SlotHeader>();
pub const SLOT_PAYLOAD_BYTES: usize = SLOT_BYTES - SLOT_HEADER_BYTES;

/// How a process left whose live file remains.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Departure {
    QuickExit(i32),
    Exec,
    /// The chunks could not be moved.
    Exit(i32),
}

impl Departure {
    /// The words with which the file begins.
    pub fn to_words(self, at: Nanos) -> [u64; 2] {
        let how = match self {
            Self::QuickExit(status) => 1 | u64::from(status as u32) << 32,
            Self::Exec => 2,
            Self::Exit(status) => 3 | u64::from(status as u32) << 32,
        };
        [how, at.0]
    }

    pub(crate) fn from_word(word: u64) -> Option<Self> {
        match word as u32 {
            1 => Some(Self::QuickExit((word >> 32) as i32)),
            2 => Some(Self::Exec),
            3 => Some(Self::Exit((word >> 32) as i32)),
            _ => None,
        }
    }
}

#[derive(Default)]
#[repr(C)]
pub struct Header {
    departure: [AtomicU64; 2],
    pub lost_events: AtomicU64,
}

impl Header {
    pub fn depart(&self, departure: Departure, at: Nanos) {
        for (field, word) in self.departure.iter().zip(departure.to_words(at)) {
            field.store(word, Ordering::Relaxed);
        }
    }
}

/// One thread writes to a slot; any may read it.
#[repr(C)]
pub struct SlotHeader {
    identity: AtomicU64,
    committed: AtomicU64,
    earliest: AtomicU64,
    latest: AtomicU64,
    unfinished: [AtomicU64; 2],
}

impl SlotHeader {
    pub fn begin(&self, content: Content, id: u32) {
        self.committed.store(0, Ordering::Release);
        self.earliest.store(u64::MAX, Ordering::Release);
        self.latest.store(0, Ordering::Release);
        self.identity.store(u64::from(id) | (content as u64) << 32, Ordering::Release);
    }

    #[inline(always)]
    pub fn committed_bytes(&self) -> usize {
        self.committed.load(Ordering::Relaxed) as u32 as usize
    }

    /// Widens the chunk's span of time to take in an event.
    #[inline(always)]
    pub fn cover(&self, start: Nanos, end: Nanos) {
        if start.0 < self.earliest.load(Ordering::Relaxed) {
            self.earliest.store(start.0, Ordering::Relaxed);
        }
        self.latest.store(end.0.max(self.latest.load(Ordering::Relaxed)), Ordering::Relaxed);
    }

    #[inline(always)]
    pub fn set_unfinished(&self, site: SiteId, start: Nanos) {
        self.unfinished[0].store(site.0.into(), Ordering::Relaxed);
        self.unfinished[1].store(start.0, Ordering::Release);
    }

    /// Publishes one more item, whose bytes have been written.
    #[inline(always)]
    pub fn commit(&self, bytes: usize) {
        let committed = self.committed.load(Ordering::Relaxed) + bytes as u64 + (1 << 32);
        self.committed.store(committed, Ordering::Release);
    }

    /// The chunk so far and its length. An empty one is saved too, so that ids have no gaps.
    pub fn label(&self) -> Option<(Label, usize)> {
        let fields = [&self.identity, &self.committed, &self.earliest, &self.latest];
        label(fields.map(|field| field.load(Ordering::Acquire)))
    }
}

/// As [`SlotHeader::label`], for a slot read from the file.
pub(crate) fn parse_slot(header: &[u8; SLOT_HEADER_BYTES]) -> Option<(Label, usize)> {
    label(words(header))
}

/// The site and start of the call that a slot's thread had not finished.
pub(crate) fn parse_unfinished(header: &[u8; SLOT_HEADER_BYTES]) -> Option<(SiteId, Nanos)> {
    let [_, _, _, _, site, start] = words(header);
    (start != 0).then_some((SiteId(site as u32), Nanos(start)))
}

fn label([identity, committed, earliest, latest]: [u64; 4]) -> Option<(Label, usize)> {
    let label = Label {
        content: Content::from_code(identity >> 32)?,
        id: identity as u32,
        count: (committed >> 32) as u32,
        earliest: Nanos(earliest),
        latest: Nanos(latest),
    };
    let length = committed as u32 as usize;
    (length <= SLOT_PAYLOAD_BYTES).then_some((label, length))
}
