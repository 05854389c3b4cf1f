//! Hashes the host's side of a copy, at a moment when it certainly holds what was copied.
//!
//! For a blocking copy that is the call's return. So it is for an upload, unless something may yet
//! write the memory. Any other is hashed once it has finished, and before the program can know that.

use super::call::Call;
use super::copies::HostSide;
use crate::contents::Access;
use crate::drivers::{self, overlap};
use crate::recorder::Writer;
use offscope_trace::units::{CallId, Digest};
use std::ops::Range;

/// Past this many copies in flight, the others get no digest.
const MOST_IN_FLIGHT: usize = 256;

pub struct Flight {
    call: CallId,
    pub queue: usize,
    side: HostSide,
}

#[derive(Default)]
pub struct Landing {
    flights: Vec<Flight>,
    /// The downloads in flight for which there was no room.
    unlisted: usize,
    /// A command may be waiting for one, while the program fills the memory.
    pub open_user_events: usize,
    /// Kernels or callbacks can reach the host's memory, or tell the program that a copy has finished.
    is_distrusted: bool,
}

/// What is to become of a copy's digest.
#[derive(Clone, Copy, PartialEq)]
pub enum Passage {
    Settled,
    Listed,
    Unlisted,
}

impl Landing {
    /// Comes before a command that writes or takes away this memory.
    pub fn spoil(&mut self, range: &Range<usize>) {
        self.give_up(|flight| overlap(&flight.side.range, range));
    }

    pub fn give_up(&mut self, on: impl Fn(&Flight) -> bool) {
        self.flights.iter_mut().filter(|flight| on(flight)).for_each(|flight| flight.side.is_hashed = false);
    }

    pub fn distrust(&mut self) {
        self.is_distrusted = true;
        self.give_up(|_| true);
    }

    /// Takes a copy that does not block. Also returns whether to hash it at once.
    pub fn depart(&mut self, call: CallId, queue: usize, mut side: HostSide) -> (Passage, bool) {
        side.is_hashed &= !self.is_distrusted && self.unlisted == 0;
        let is_awaited = |other: &Flight| other.side.is_written && overlap(&other.side.range, &side.range);
        if !side.is_written
            && (!side.is_hashed || (self.open_user_events == 0 && !self.flights.iter().any(is_awaited)))
        {
            (Passage::Settled, side.is_hashed)
        } else if self.flights.len() < MOST_IN_FLIGHT {
            self.flights.push(Flight { call, queue, side });
            (Passage::Listed, false)
        } else {
            self.unlisted += usize::from(side.is_written);
            (if side.is_written { Passage::Unlisted } else { Passage::Settled }, false)
        }
    }

    /// The memory to hash for a copy that has finished.
    #[inline(always)]
    pub fn land(&mut self, call: CallId, passage: Passage) -> Option<Range<usize>> {
        self.unlisted -= usize::from(passage == Passage::Unlisted);
        if passage != Passage::Listed {
            return None;
        }
        let side = self.flights.remove(self.flights.iter().position(|flight| flight.call == call)?).side;
        side.is_hashed.then_some(side.range)
    }
}

/// `is_readable` says that the call which names the memory is still going on, and that the host can
/// read it: a GPU's driver also takes pointers that only the GPU can.
pub fn hash(writer: &mut Writer, call: Call, range: Range<usize>, is_readable: bool) -> Digest {
    let access = if is_readable { Access::Direct } else { Access::Careful };
    // SAFETY: access is direct only where the range is readable.
    unsafe { drivers::hash(writer, (call.id, call.site), range, access) }
}
