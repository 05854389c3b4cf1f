//! Hashes what an OpenMP construct has fetched, when that has certainly arrived.
//!
//! LLVM fetches through a buffer of its own, and moves the data on only after its wait. So this is
//! the construct's return, if it has waited since. Under `nowait` it polls instead, and gets no digest.

use super::jobs::JobId;
use super::tracer;
use crate::drivers::hash_carefully;
use crate::recorder::Writer;
use offscope_trace::units::{CallId, Digest, SiteId};
use std::ops::Range;

#[derive(Default)]
pub struct Downloads {
    /// Each job, with the host's memory.
    all: Vec<(JobId, Range<usize>)>,
    /// So many of them were submitted before the last wait.
    waited_for: usize,
    cause: (CallId, SiteId),
}

impl Downloads {
    /// The caller has taken a hold on the job.
    pub fn add(&mut self, job: JobId, host: Range<usize>, cause: (CallId, SiteId)) {
        self.all.push((job, host));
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
        for (number, (job, host)) in self.all.drain(..).enumerate() {
            let digest =
                if number < waited_for { hash_carefully(writer, self.cause, host) } else { Digest::NONE };
            tracer::get().inspect(|tracer| tracer.jobs.release(job, digest, writer));
        }
    }
}
