//! Takes a process's events roughly in the order of time, a piece of a chunk at once.
//!
//! Each live thread has a chunk that covers the same stretch of time. Whoever puts events in order
//! would have to hold all of those, decoded. In pieces, they stay packed until their time comes.

use offscope_trace::event::Event;
use offscope_trace::limits::{self, Exceeded};
use offscope_trace::reader::{Chunk, Cursor, ProcessTrace};
use offscope_trace::units::Nanos;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::io;

const PIECE_EVENTS: usize = 128;
/// A chunk that overlaps fewer than this many later ones is not worth decoding twice.
const CROWD: usize = 4;

pub struct Merge<'a> {
    trace: &'a ProcessTrace,
    /// The number of chunks opened.
    pub opened: usize,
    /// By the earliest start that each has left, and the chunk's number.
    open: BTreeMap<(Nanos, usize), Pieces>,
    pub unreadable: u64,
}

struct Pieces {
    cursor: Cursor,
    events_each: usize,
    /// For each piece after the next, the earliest start from there on. The last piece comes first.
    earliest: Vec<Nanos>,
}

/// Refuses a trace of which more chunks would be open at once than a process may have threads.
pub fn check(trace: &ProcessTrace) -> Result<(), Exceeded> {
    let mut ends = BinaryHeap::new();
    for Chunk { label, .. } in trace.chunks.iter().filter(|chunk| chunk.label.count as usize > PIECE_EVENTS) {
        while ends.peek().is_some_and(|Reverse(end)| *end < label.earliest) {
            ends.pop();
        }
        ends.push(Reverse(label.latest));
        if ends.len() > limits::THREADS {
            return Err(Exceeded::Threads);
        }
    }
    Ok(())
}

impl<'a> Merge<'a> {
    pub fn new(trace: &'a ProcessTrace) -> Self {
        Self { trace, opened: 0, open: BTreeMap::new(), unreadable: 0 }
    }

    /// A moment before which no remaining event starts. `None` at the end.
    pub fn next_moment(&mut self) -> io::Result<Option<Nanos>> {
        let first = self.open.first_key_value().map(|((moment, _), _)| *moment);
        match self.trace.chunks.get(self.opened) {
            Some(chunk) if first.is_none_or(|first| chunk.label.earliest < first) => {
                self.open.insert((chunk.label.earliest, self.opened), self.cut_up(chunk)?);
                self.opened += 1;
                Ok(Some(chunk.label.earliest))
            }
            _ => Ok(first),
        }
    }

    /// A moment before which no event starts but those of the next piece.
    pub fn horizon(&self) -> Nanos {
        let Some((_, next)) = self.open.first_key_value() else { return Nanos(0) };
        let others = [
            next.earliest.last().copied(),
            self.open.keys().nth(1).map(|(moment, _)| *moment),
            self.trace.chunks.get(self.opened).map(|chunk| chunk.label.earliest),
        ];
        others.into_iter().flatten().min().unwrap_or(Nanos(u64::MAX))
    }

    /// Visits the piece that [`Self::next_moment`] told of.
    #[inline]
    pub fn read_piece(&mut self, visit: impl FnMut(&Event)) {
        let Some(((moment, number), mut pieces)) = self.open.pop_first() else { return };
        if pieces.cursor.read(pieces.events_each, visit) {
            self.open.insert((pieces.earliest.pop().unwrap_or(moment), number), pieces);
        } else {
            self.unreadable += pieces.cursor.unread;
        }
    }

    fn cut_up(&self, chunk: &Chunk) -> io::Result<Pieces> {
        let overlaps_many = self
            .trace
            .chunks
            .get(self.opened + CROWD)
            .is_some_and(|later| later.label.earliest < chunk.label.latest);
        let mut pieces =
            Pieces { cursor: self.trace.cursor(chunk)?, events_each: usize::MAX, earliest: Vec::new() };
        if overlaps_many {
            let mut starts = Vec::new();
            pieces.cursor.clone().read(usize::MAX, |event| starts.push(event.start));
            let mut earliest = Nanos(u64::MAX);
            for piece in starts.chunks(PIECE_EVENTS).skip(1).rev() {
                earliest = piece.iter().copied().fold(earliest, Nanos::min);
                pieces.earliest.push(earliest);
            }
            pieces.events_each = PIECE_EVENTS;
        }
        Ok(pieces)
    }
}
