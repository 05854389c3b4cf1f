//! One thread's counters and samples, and the launch to which they are going.
//!
//! Samples are taken out of the ring before anything changes that would bear on them, so none needs
//! matching by time.

use super::counters::{Group, Plan, Reading};
use super::sampler::{self, Ring};
use super::{Launch, tell};
use crate::guard::lock;
use crate::os::manners::Unnoticed;
use crate::recorder::Writer;
use offscope_trace::threads::Role;
use offscope_trace::units::{CallId, Nanos};
use std::sync::{Arc, Mutex};

/// A thread that has paused this often in one launch stays with it. Having another thread read its
/// counters once at the end then costs less than reading them around each further region.
const PAUSES: u32 = 8;

pub struct Probe {
    thread: u32,
    inner: Mutex<Inner>,
}

#[derive(Default)]
struct Inner {
    ring: Option<Ring>,
    group: Option<Group>,
    has_failed_to_count: bool,
    stay: Option<Stay>,
    /// The launch in which the thread paused last, and how often it has.
    pauses: (CallId, u32),
}

/// A thread's time with one launch.
pub struct Stay {
    pub launch: Arc<Launch>,
    pub since: Nanos,
    pub role: Role,
    /// Back in its runtime, where it is probably waiting for work.
    pub is_paused: bool,
    lingers: bool,
    first: Option<Reading>,
}

impl Probe {
    #[cold]
    pub fn new(thread: u32, samples: bool) -> Arc<Self> {
        let _unnoticed = Unnoticed::new();
        let ring = samples.then(|| Ring::open(thread)).flatten();
        let has_ring = ring.is_some();
        let probe = Arc::new(Self { thread, inner: Mutex::new(Inner { ring, ..Inner::default() }) });
        if has_ring {
            sampler::tend(&probe);
        }
        probe
    }

    pub fn work_on(&self, writer: &mut Writer, launch: &Arc<Launch>, since: Nanos) {
        let inner = &mut *self.drained(writer);
        if let Some(stay) = inner.stay.as_mut().filter(|stay| Arc::ptr_eq(&stay.launch, launch)) {
            (stay.since, stay.role, stay.is_paused) = (since, Role::Program, false);
            return;
        }
        inner.end_stay(None);
        let first = launch.plan.and_then(|plan| inner.read(plan, self.thread, self.other_than(writer)));
        let launch = launch.clone();
        inner.stay =
            Some(Stay { launch, since, role: Role::Program, is_paused: false, lingers: false, first });
    }

    /// Opens the counters ahead of a launch.
    pub fn prepare(&self, launch: &Launch) {
        let mut inner = lock(&self.inner);
        launch
            .plan
            .filter(|_| inner.group.is_none())
            .map(|plan| inner.read(plan, self.thread, Some(self.thread)));
    }

    /// The probe's thread, unless that is the calling one.
    fn other_than(&self, writer: &Writer) -> Option<u32> {
        Some(self.thread).filter(|thread| *thread != writer.thread)
    }

    pub fn note(&self, writer: &mut Writer, role: Role, barrier: Option<Nanos>) {
        if let Some(stay) = &mut self.drained(writer).stay {
            (stay.role, stay.since) = (role, barrier.unwrap_or(stay.since));
        }
    }

    pub fn pause(self: &Arc<Self>, writer: &mut Writer, must_linger: bool) {
        let inner = &mut *self.drained(writer);
        let Some(stay) = &mut inner.stay else { return };
        let call = stay.launch.identity.call;
        inner.pauses = (call, if inner.pauses.0 == call { inner.pauses.1.saturating_add(1) } else { 1 });
        if !must_linger && inner.pauses.1 < PAUSES {
            return inner.end_stay(None);
        }
        (stay.role, stay.is_paused) = (Role::Program, true);
        if !std::mem::replace(&mut stay.lingers, true) {
            lock(&stay.launch.gathered).lingering.push(self.clone());
        }
    }

    pub fn stop(&self, writer: &mut Writer) {
        self.drained(writer).end_stay(None);
    }

    /// From another thread: ends the stay with a launch that is over.
    pub fn dismiss(&self, writer: &mut Writer, launch: &Arc<Launch>) {
        let inner = &mut *self.drained(writer);
        if inner.stay.as_ref().is_some_and(|stay| Arc::ptr_eq(&stay.launch, launch)) {
            inner.end_stay(self.other_than(writer));
        }
    }

    /// Any thread may call this, with its own writer.
    pub fn drain(&self, writer: &mut Writer) {
        drop(self.drained(writer));
    }

    #[inline]
    fn drained(&self, writer: &mut Writer) -> std::sync::MutexGuard<'_, Inner> {
        let mut inner = lock(&self.inner);
        if let Inner { ring: Some(ring), stay, .. } = &mut *inner {
            ring.drain(writer, self.thread, stay.as_ref());
        }
        inner
    }
}

impl Inner {
    fn read(&mut self, plan: &Plan, thread: u32, other: Option<u32>) -> Option<Reading> {
        self.group.as_mut().and_then(|group| group.read(plan, other)).or_else(|| {
            // This is the thread's first launch, or the program has closed the descriptor.
            self.group = if self.has_failed_to_count { None } else { Group::open(plan, thread) };
            self.has_failed_to_count = self.group.is_none();
            self.group.as_mut()?.read(plan, other)
        })
    }

    fn end_stay(&mut self, other: Option<u32>) {
        let Some(Stay { launch, first, .. }) = self.stay.take() else { return };
        let Some(plan) = launch.plan else { return };
        let last = self.group.as_mut().and_then(|group| group.read(plan, other));
        if first.is_some() && last.is_none() {
            tell("some launches have no counters: the program closed their descriptors meanwhile".into());
        }
        launch.add(first.zip(last).map(|(first, last)| last.since(&first)));
    }
}
