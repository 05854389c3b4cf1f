//! What the back ends `cuda`, `rocm` and `opencl` have in common.

pub mod allocations;
pub mod captures;
pub mod launches;
pub mod skew;

use crate::contents::{self, Access};
use crate::recorder::Writer;
use offscope_trace::event::{Direction, Event, Kind, Lane, Mapping, Memory, Timing, Transfer};
use offscope_trace::units::{Bytes, CallId, DeviceId, Digest, SiteId};
use std::ops::Range;

/// One copy of the encoder, for all that is not worth one of its own.
#[inline(never)]
pub fn record(writer: &mut Writer, event: &Event) {
    writer.record(event);
}

/// One that the device has timed, with no peer and no digest.
#[inline(always)]
pub fn transfer(direction: Direction, bytes: Bytes, mapping: Mapping, memory: Memory) -> Transfer {
    let (peer, timing, digest) = (DeviceId::NONE, Timing::Measured, Digest::NONE);
    Transfer { direction, bytes, mapping, memory, peer, timing, in_graph: false, digest }
}

/// Hashes the host's side of a copy within a call, and records the time if that is worth an event.
///
/// # Safety
/// With direct access, the range is readable.
pub unsafe fn hash(
    writer: &mut Writer,
    (call, site): (CallId, SiteId),
    range: Range<usize>,
    access: Access,
) -> Digest {
    let Some(hasher) = writer.hasher.filter(|_| !range.is_empty()) else { return Digest::NONE };
    let start = (range.len() >= contents::TIMED_FROM).then(|| writer.now());
    // SAFETY: as the caller promises.
    let digest = unsafe { hasher.digest(range.start, range.len(), access) };
    if let Some(start) = start {
        let (duration, lane, device) = (writer.now() - start, Lane::Thread(writer.thread), DeviceId::NONE);
        record(writer, &Event { start, duration, call, site, lane, device, kind: Kind::Hashing });
    }
    digest
}

/// As [`hash`], for memory that may be gone, or that only a device can read.
pub fn hash_carefully(writer: &mut Writer, cause: (CallId, SiteId), range: Range<usize>) -> Digest {
    // SAFETY: careful access takes any range.
    unsafe { hash(writer, cause, range, Access::Careful) }
}

pub fn overlap(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start < b.end && b.start < a.end
}
