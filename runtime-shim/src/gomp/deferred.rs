//! Ties copies to the `nowait` constructs that libgomp had put off until their dependences were met.
//!
//! It makes them from any thread that waits for tasks, through no function that can be interposed.

use crate::guard::lock;
use crate::lifecycle::PerProcess;
use crate::scope::{Copy, Scope, Step};
use offscope_trace::event::{Direction, MapType, Mapping};
use std::collections::VecDeque;
use std::sync::Mutex;

/// Past this many waiting copies, the oldest loses its site. Some are never made.
const MOST_WAITING: usize = 1 << 12;

static WAITING: PerProcess<Mutex<VecDeque<(Scope, usize)>>> = PerProcess::new();

#[inline(always)]
pub fn is_any() -> bool {
    WAITING.get().is_some()
}

pub fn add(scope: &Scope, copies: impl Iterator<Item = (Mapping, usize)>) {
    for (mapping, bytes) in copies {
        let mut waiting = lock(WAITING.get_or_init(Mutex::default));
        if waiting.len() == MOST_WAITING {
            waiting.pop_front();
        }
        waiting.push_back((Scope { mapping, step: Step::Copy, delegated: true, ..*scope }, bytes));
    }
}

/// The oldest construct that waits to make this copy.
pub fn claim(copy: &Copy) -> Option<Scope> {
    let mut waiting = lock(WAITING.get()?);
    let way = if copy.direction == Direction::ToDevice { MapType::TO } else { MapType::FROM };
    let at = waiting.iter().position(|(Scope { mapping, .. }, bytes)| {
        (mapping.host_address, *bytes) == (copy.host_address as u64, copy.bytes) && mapping.map_type.has(way)
    })?;
    let (mut scope, _) = waiting.remove(at)?;
    scope.mapping.device_address = copy.device_address;
    Some(scope)
}
