//! Hashes the host's side of a copy, at a moment when it certainly holds what was copied.
//!
//! That is the call's return for a synchronous copy, and for an upload from pageable memory, which
//! the driver has staged by then. Any other is hashed as a wait for it returns. If the program
//! could have learnt of its end in another way, it may have reused the memory: that copy gets no digest.

use super::join::{Joiner, Note};
use super::waits::Covers;
use crate::drivers::allocations::{self, Allocations};
use crate::drivers::{hash_carefully, overlap};
use crate::guard::lock;
use crate::recorder::Writer;
use cupti_sys::calls::Route;
use offscope_trace::event::{Direction, Memory};
use offscope_trace::units::{CallId, Digest, Nanos, SiteId};
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

/// Past this many copies in flight, the oldest gets no digest.
const MOST_IN_FLIGHT: usize = 1024;

/// The two sides of a copy between the host and a device.
#[derive(Clone)]
pub struct Sides {
    pub host: Range<usize>,
    pub device_address: u64,
    direction: Direction,
    memory: Memory,
}

impl Sides {
    /// `None` where the host is not known to be one side, and a device the other.
    pub fn new(allocations: &Allocations, route: Route, [to, from, bytes]: [usize; 3]) -> Option<Self> {
        let [destination, source] = allocations.places([to as u64, from as u64]);
        let direction = route.direction.or(match (destination.is_on_device(), source.is_on_device()) {
            (true, false) => Some(Direction::ToDevice),
            (false, true) => Some(Direction::FromDevice),
            _ => None,
        })?;
        let (host, place, device) =
            if direction == Direction::ToDevice { (from, source, to) } else { (to, destination, from) };
        let host = host..host.checked_add(bytes)?;
        Some(Self { host, device_address: device as u64, direction, memory: place.memory })
    }

    pub fn copy(&self) -> crate::scope::Copy {
        let Self { direction, device_address, .. } = *self;
        crate::scope::Copy {
            direction,
            host_address: self.host.start,
            device_address,
            bytes: self.host.len(),
        }
    }

    pub fn are_readable(&self) -> bool {
        allocations::is_readable(self.memory)
    }
}

pub struct Flight {
    pub correlation: u32,
    pub thread: u32,
    pub submitted: Nanos,
    pub sides: Sides,
    /// The waits that end it. None for a synchronous copy.
    pub covers: Option<[Covers; 2]>,
}

/// What a call that is returning tells the program.
pub struct News {
    /// When it began. Where that is not known, it speaks only for the copies of `thread`.
    pub asked: Option<Nanos>,
    pub finished: Option<Covers>,
    /// The thread whose other copies may have finished too, or None for all threads.
    pub thread: Option<u32>,
}

impl News {
    /// Any copy may have finished, or may have its memory written by another.
    pub const DOUBT: Self = Self { asked: None, finished: None, thread: None };
}

/// The call in which a copy is hashed.
type Within = (CallId, SiteId);

#[derive(Default)]
pub struct Landing {
    /// Locked while they are hashed, so that no other thread's wait returns to reuse the memory.
    flights: Mutex<Vec<Flight>>,
    has_flights: AtomicBool,
}

impl Landing {
    /// Takes a copy whose call is returning.
    pub fn depart(&self, flight: Flight, writer: &mut Writer, within: Within, joiner: &Joiner) {
        let (mut flights, Sides { host, direction, memory, .. }) = (lock(&self.flights), &flight.sides);
        let overlaps = |other: &Flight| overlap(&other.sides.host, host);
        let overlapping = flights.iter().any(overlaps);
        let mut excess = flights.len() == MOST_IN_FLIGHT;
        for other in flights.extract_if(.., |other| std::mem::take(&mut excess) || overlaps(other)) {
            joiner.note(Note::Hashed(other.correlation, Digest::NONE));
        }
        let is_staged = (*direction, *memory) == (Direction::ToDevice, Memory::Pageable) && !overlapping;
        if flight.covers.is_none() || is_staged {
            drop(flights);
            return hash(&flight, writer, within, joiner);
        }
        flights.push(flight);
        self.has_flights.store(true, Ordering::Release);
    }

    #[inline(always)]
    pub fn has_flights(&self) -> bool {
        self.has_flights.load(Ordering::Acquire)
    }

    pub fn land(&self, news: &News, writer: &mut Writer, within: Within, joiner: &Joiner) {
        let mut flights = lock(&self.flights);
        flights.retain(|flight| {
            let is_covered =
                flight.covers.zip(news.finished).is_some_and(|(covers, done)| covers.contains(&done));
            let is_earlier =
                news.asked.map_or(news.thread == Some(flight.thread), |asked| flight.submitted <= asked);
            if is_covered && is_earlier {
                hash(flight, writer, within, joiner);
            } else if is_covered || news.thread.is_none_or(|thread| thread == flight.thread) {
                joiner.note(Note::Hashed(flight.correlation, Digest::NONE));
            } else {
                return true;
            }
            false
        });
        self.has_flights.store(!flights.is_empty(), Ordering::Release);
    }
}

fn hash(flight: &Flight, writer: &mut Writer, within: Within, joiner: &Joiner) {
    joiner.note(Note::Hashed(flight.correlation, hash_carefully(writer, within, flight.sides.host.clone())));
}
