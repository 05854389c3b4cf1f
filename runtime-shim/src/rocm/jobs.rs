//! Makes one event of all that a device does for one purpose.
//!
//! HIP may carry a copy out in several pieces, with kernels of its own, or on the host. A job has
//! the event as its cause describes it, and is written when all its parts have given their times.

use crate::drivers::skew::{self, Span};
use crate::guard::lock;
use crate::recorder::{self, Writer};
use offscope_trace::definition::Definition;
use offscope_trace::event::{Event, Kind, Lane};
use offscope_trace::units::{CallId, DeviceId, Digest, Nanos, SiteId};
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::Range;
use std::sync::Mutex;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct JobId(pub u64);

/// A HIP stream's handle, and whether the null stream is the thread's own.
pub type Stream = (u64, bool);

pub struct Job {
    /// It starts when the work was submitted.
    event: Event,
    thread: u32,
    stream: Option<Stream>,
    /// Its parts that have not finished, and its cause while that holds it.
    holds: u32,
    time: Option<Range<Nanos>>,
    /// When the program knew that it had finished.
    known_done: Option<Nanos>,
    /// As a construct numbers its device.
    alias: DeviceId,
}

impl Job {
    /// It begins with one hold.
    pub fn new(event: Event, thread: u32, stream: Option<Stream>, alias: DeviceId) -> Self {
        Self { event, thread, stream, holds: 1, time: None, known_done: None, alias }
    }
}

#[derive(Default)]
struct Ledger {
    last: u64,
    jobs: FxHashMap<JobId, Job>,
    /// By the SDK's id of a dispatch.
    dispatches: FxHashMap<u64, JobId>,
    aliased: FxHashSet<DeviceId>,
}

#[derive(Default)]
pub struct Jobs(Mutex<Ledger>);

impl Jobs {
    pub fn open(&self, job: Job) -> JobId {
        let ledger = &mut *lock(&self.0);
        ledger.last += 1;
        if job.alias != DeviceId::NONE
            && job.event.device != DeviceId::NONE
            && ledger.aliased.insert(job.alias)
        {
            recorder::define_later(Definition::SameDevice(job.alias, job.event.device));
        }
        ledger.jobs.insert(JobId(ledger.last), job);
        JobId(ledger.last)
    }

    pub fn hold(&self, id: JobId) {
        lock(&self.0).jobs.entry(id).and_modify(|job| job.holds += 1);
    }

    pub fn note_dispatch(&self, dispatch: u64, id: JobId) {
        lock(&self.0).dispatches.insert(dispatch, id);
    }

    pub fn take_dispatch(&self, dispatch: u64) -> Option<JobId> {
        lock(&self.0).dispatches.remove(&dispatch)
    }

    /// The site of a dispatch that is a kernel of the program's, and no part of a copy.
    pub fn launched_at(&self, dispatch: u64) -> Option<SiteId> {
        let ledger = lock(&self.0);
        let job = ledger.dispatches.get(&dispatch).and_then(|id| ledger.jobs.get(id));
        job.filter(|job| matches!(job.event.kind, Kind::Kernel(_))).map(|job| job.event.site)
    }

    /// A thread has seen one of its jobs finish, or all on a device, or all in a stream. The SDK's
    /// thread may tell of them later.
    pub fn waited(&self, thread: u32, now: Nanos, covers: impl Fn(JobId, DeviceId, Option<Stream>) -> bool) {
        let jobs = &mut lock(&self.0).jobs;
        for (id, job) in jobs.iter_mut().filter(|(_, job)| job.thread == thread) {
            job.known_done = job.known_done.or(covers(*id, job.event.device, job.stream).then_some(now));
        }
        // Going through a table costs its capacity, which one burst must not set for good.
        if jobs.capacity() > 1024 && jobs.len() < jobs.capacity() / 16 {
            jobs.shrink_to_fit();
        }
    }

    /// A construct has waited until then, or with `None` waits again: its last wait had run out of time.
    pub fn waited_in(&self, call: CallId, until: Option<Nanos>) {
        let jobs = &mut lock(&self.0).jobs;
        jobs.values_mut().filter(|job| job.event.call == call).for_each(|job| job.known_done = until);
    }

    /// A part has finished in this queue. Returns the event if that ends the job.
    pub fn finish_part(&self, id: JobId, queue: u32, time: Range<Nanos>, now: Nanos) -> Option<Event> {
        self.let_go(id, now, |job| {
            let all = job.time.take().unwrap_or_else(|| {
                job.event.lane = Lane::Queue(queue);
                time.clone()
            });
            job.time = Some(all.start.min(time.start)..all.end.max(time.end));
        })
    }

    /// Its cause lets go of a job, with the digest of a copy.
    pub fn release(&self, id: JobId, digest: Digest, writer: &mut Writer) {
        let ended = self.let_go(id, writer.now(), |job| {
            if let Kind::Transfer(transfer) = &mut job.event.kind {
                transfer.digest = digest;
            }
        });
        ended.inspect(|event| crate::drivers::record(writer, event));
    }

    fn let_go(&self, id: JobId, now: Nanos, change: impl FnOnce(&mut Job)) -> Option<Event> {
        let jobs = &mut lock(&self.0).jobs;
        let job = jobs.get_mut(&id)?;
        change(job);
        job.holds -= 1;
        if job.holds > 0 {
            return None;
        }
        let Job { event, time, known_done, .. } = jobs.remove(&id)?;
        let time = time?;
        let (earliest, latest) = (event.start, known_done.unwrap_or(now));
        let mut span = [Span { start: time.start, duration: time.end - time.start, earliest, latest }];
        skew::correct(&mut span);
        Some(Event { start: span[0].start, duration: span[0].duration, ..event })
    }
}
