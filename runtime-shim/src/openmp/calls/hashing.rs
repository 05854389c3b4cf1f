//! Hashes what a copy moves, where no driver's back end does.

use super::{Action, Call, DataOperation};
use crate::contents::{Access, Reading};
use crate::openmp::devices;
use crate::recorder::Writer;
use offscope_trace::event::{Direction, Kind};
use offscope_trace::units::Digest;

/// The C library gives fresh pages to every allocation of this size.
const FRESH_FROM: usize = 32 << 20;

impl Call {
    /// A copy into a CPU device's fresh pages waits for their faults, so its source can be hashed
    /// meanwhile. Any other copy would be slowed by a quarter.
    #[inline(always)]
    pub(super) fn begin_reading(&mut self, writer: &mut Writer, operation: DataOperation) {
        let DataOperation { action, source, destination, bytes } = operation;
        if bytes >= FRESH_FROM && action == Action::Send && destination.1 == self.allocated {
            self.read_meanwhile(writer, source.1, bytes);
        }
    }

    #[cold]
    fn read_meanwhile(&mut self, writer: &mut Writer, address: usize, bytes: usize) {
        if let Some(hasher) = writer.hasher.filter(|_| devices::is_cpu(self.scope.device)) {
            let start = writer.now();
            // SAFETY: the runtime is about to copy from this range, and the reading ends with the copy.
            self.reading = Some(unsafe { hasher.begin(address, bytes, Access::Direct) });
            self.scope.record(writer, start..writer.now(), Kind::Hashing);
        }
    }

    /// The digest of a copy that the runtime has just made or enqueued, and the bytes read for it.
    #[inline(always)]
    pub(super) fn read(
        &mut self,
        writer: &Writer,
        operation: DataOperation,
        direction: Direction,
    ) -> (Digest, usize) {
        let (address, bytes, is_cpu) =
            (operation.source.1, operation.bytes, devices::is_cpu(self.scope.device));
        let is_readable = direction == Direction::ToDevice || (direction == Direction::FromDevice && is_cpu);
        // A driver also takes addresses that the host cannot read.
        let access = if is_cpu { Access::Direct } else { Access::Careful };
        match writer.hasher {
            _ if self.reading.is_some() => (self.reading.take().map_or(Digest::NONE, Reading::finish), bytes),
            // SAFETY: the runtime has read this range, or has handed it to a driver to read.
            Some(hasher) if is_readable => (unsafe { hasher.digest(address, bytes, access) }, bytes),
            _ => (Digest::NONE, 0),
        }
    }
}
