//! Hashes what an OpenMP construct has fetched, when that has certainly arrived.
//!
//! LLVM fetches through a buffer of its own, and moves the data on only after its wait. So this is
//! the construct's return, if it has waited since. Under `nowait` it polls instead, and gets no digest.

use super::jobs::JobId;
use super::{device, tracer};
use crate::contents::{self, Access};
use crate::recorder::Writer;
use offscope_trace::event::{Event, Kind, Lane};
use offscope_trace::units::{CallId, DeviceId, Digest, SiteId};

#[derive(Default)]
pub struct Downloads {
    /// The job, the host's address and the size.
    all: Vec<(JobId, usize, usize)>,
    /// So many of them were submitted before the last wait.
    waited_for: usize,
    cause: (CallId, SiteId),
}

impl Downloads {
    /// The caller has taken a hold on the job.
    pub fn add(&mut self, job: JobId, address: usize, bytes: usize, cause: (CallId, SiteId)) {
        self.all.push((job, address, bytes));
        self.cause = cause;
    }

    pub fn waited(&mut self) {
        self.waited_for = self.all.len();
    }

    #[inline(always)]
    pub fn land(&mut self, writer: &mut Writer) {
        if !self.all.is_empty() {
            self.release(writer);
        }
    }

    pub fn abandon(&mut self, writer: &mut Writer) {
        self.waited_for = 0;
        self.land(writer);
    }

    #[cold]
    fn release(&mut self, writer: &mut Writer) {
        let waited_for = std::mem::take(&mut self.waited_for);
        for (number, (job, address, bytes)) in self.all.drain(..).enumerate() {
            let digest =
                if number < waited_for { hash(writer, self.cause, address, bytes) } else { Digest::NONE };
            tracer::get().inspect(|tracer| tracer.jobs.release(job, digest, writer));
        }
    }
}

/// Records its time, if that is worth an event.
pub fn hash(writer: &mut Writer, (call, site): (CallId, SiteId), address: usize, bytes: usize) -> Digest {
    let (Some(hasher), start) = (writer.hasher, writer.now()) else { return Digest::NONE };
    // SAFETY: careful access takes any range.
    let digest = unsafe { hasher.digest(address, bytes, Access::Careful) };
    if bytes >= contents::TIMED_FROM {
        let (duration, lane, device) = (writer.now() - start, Lane::Thread(writer.thread), DeviceId::NONE);
        device::record(writer, &Event { start, duration, call, site, lane, device, kind: Kind::Hashing });
    }
    digest
}
