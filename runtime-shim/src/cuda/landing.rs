//! Hashes the host's side of a copy, at a moment when it certainly holds what was copied.
//!
//! That is the call's return for a synchronous copy, and for an upload from pageable memory, which
//! the driver has staged by then. Any other is hashed as a wait for it returns. If the program
//! could have learnt of its end in another way, it may have reused the memory: that copy gets no digest.

use super::api::Route;
use super::join::{Joiner, Note};
use super::skew::Covers;
use crate::contents::{Access, Hasher};
use crate::guard::lock;
use offscope_trace::event::{Direction, Memory};
use offscope_trace::units::{Digest, Nanos};
use std::collections::BTreeMap;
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
    pub fn copy(&self) -> crate::scope::Copy {
        let Self { direction, device_address, .. } = *self;
        crate::scope::Copy {
            direction,
            host_address: self.host.start,
            device_address,
            bytes: self.host.len(),
        }
    }

    /// Reading managed memory would move its pages, and reading write-combined memory is very slow.
    pub fn are_readable(&self) -> bool {
        matches!(self.memory, Memory::Pageable | Memory::Pinned)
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

#[derive(Default)]
pub struct Landing {
    /// The end and kind of each allocation, by its start.
    allocations: Mutex<BTreeMap<usize, (usize, Memory)>>,
    /// Locked while they are hashed, so that no other thread's wait returns to reuse the memory.
    flights: Mutex<Vec<Flight>>,
    has_flights: AtomicBool,
}

impl Landing {
    pub fn allocated(&self, address: usize, bytes: usize, memory: Memory) {
        lock(&self.allocations).insert(address, (address.saturating_add(bytes), memory));
    }

    pub fn freed(&self, address: usize) {
        lock(&self.allocations).remove(&address);
    }

    /// `None` where the host is not known to be one side, and a device the other.
    pub fn sides(&self, route: Route, [to, from, bytes]: [usize; 3]) -> Option<Sides> {
        let allocations = lock(&self.allocations);
        let memory = |address| {
            let holder = allocations.range(..=address).next_back().filter(|(_, (end, _))| address < *end);
            holder.map_or(Memory::Pageable, |(_, (_, memory))| *memory)
        };
        let is_device = |address| matches!(memory(address), Memory::Device | Memory::Pooled);
        let direction = route.direction.or_else(|| match (is_device(to), is_device(from)) {
            (true, false) => Some(Direction::ToDevice),
            (false, true) => Some(Direction::FromDevice),
            _ => None,
        })?;
        let (host, device) = if direction == Direction::ToDevice { (from, to) } else { (to, from) };
        let range = host..host.checked_add(bytes)?;
        Some(Sides { host: range, device_address: device as u64, direction, memory: memory(host) })
    }

    /// Takes a copy whose call is returning. Returns the number of bytes read.
    pub fn depart(&self, flight: Flight, hasher: Hasher, joiner: &Joiner) -> usize {
        let (mut flights, Sides { host, direction, memory, .. }) = (lock(&self.flights), &flight.sides);
        let overlaps =
            |other: &Flight| other.sides.host.start < host.end && host.start < other.sides.host.end;
        let overlapping = flights.iter().any(overlaps);
        let mut excess = flights.len() == MOST_IN_FLIGHT;
        for other in flights.extract_if(.., |other| std::mem::take(&mut excess) || overlaps(other)) {
            joiner.note(Note::Hashed(other.correlation, Digest::NONE));
        }
        let is_staged = (*direction, *memory) == (Direction::ToDevice, Memory::Pageable) && !overlapping;
        if flight.covers.is_none() || is_staged {
            drop(flights);
            return hash(&flight, hasher, joiner);
        }
        flights.push(flight);
        self.has_flights.store(true, Ordering::Release);
        0
    }

    #[inline(always)]
    pub fn has_flights(&self) -> bool {
        self.has_flights.load(Ordering::Acquire)
    }

    /// Returns the number of bytes read.
    pub fn land(&self, news: &News, hasher: Hasher, joiner: &Joiner) -> usize {
        let (mut flights, mut read) = (lock(&self.flights), 0);
        flights.retain(|flight| {
            let is_covered =
                flight.covers.zip(news.finished).is_some_and(|(covers, done)| covers.contains(&done));
            let is_earlier =
                news.asked.map_or(news.thread == Some(flight.thread), |asked| flight.submitted <= asked);
            if is_covered && is_earlier {
                read += hash(flight, hasher, joiner);
            } else if is_covered || news.thread.is_none_or(|thread| thread == flight.thread) {
                joiner.note(Note::Hashed(flight.correlation, Digest::NONE));
            } else {
                return true;
            }
            false
        });
        self.has_flights.store(!flights.is_empty(), Ordering::Release);
        read
    }
}

fn hash(flight: &Flight, hasher: Hasher, joiner: &Joiner) -> usize {
    let host = &flight.sides.host;
    // SAFETY: careful access takes any range.
    joiner.note(Note::Hashed(flight.correlation, unsafe {
        hasher.digest(host.start, host.len(), Access::Careful)
    }));
    host.len()
}
