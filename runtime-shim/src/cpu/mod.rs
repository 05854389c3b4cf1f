//! Counts and samples the threads of kernels that run on a CPU. It knows no runtime.
//!
//! A back end tells it which threads work on which launch:
//!
//! 1. The launching thread calls [`State::launch`] before the kernel's clock starts. That gives
//!    `None` unless the user asked for counters or samples.
//! 2. Each thread calls [`State::work_on`] as it takes up the launch, and [`State::pause`] or
//!    [`State::stop`] as it puts it down. [`State::note`] tells of barriers and reductions between.
//! 3. After the kernel's own event, the launching thread calls [`Launch::finish`].
//!
//! Each such thread gets a `probe`: a group of `counters`, and a ring of samples that the `sampler`
//! turns into events with the help of the `code` at their addresses. Both rest on `perf`.

mod code;
mod counters;
pub mod crew;
mod perf;
mod probe;
mod sampler;

use crate::guard::lock;
use crate::lifecycle::{self, PerProcess};
use crate::os::manners::Unnoticed;
use crate::recorder::{self, Writer};
use counters::{Plan, Reading};
use offscope_trace::definition::Unseen;
use offscope_trace::event::{Event, Kind, Lane, Startup};
use offscope_trace::settings;
use offscope_trace::threads::Role;
use offscope_trace::units::{CallId, DeviceId, NameId, Nanos, SiteId};
use once_cell::race::OnceBool;
use probe::Probe;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

/// Whether the user asked for `--atomics`.
pub fn is_sampling() -> bool {
    static SAMPLING: OnceBool = OnceBool::new();
    SAMPLING.get_or_init(|| lifecycle::variable(settings::ATOMICS).is_some())
}

/// Whether a back end has any reason to call the rest.
pub fn is_wanted() -> bool {
    is_sampling() || lifecycle::variable(settings::COUNTERS).is_some()
}

/// One execution of a kernel, as its own event names it.
#[derive(Clone, Copy, Default)]
pub struct Identity {
    pub call: CallId,
    pub site: SiteId,
    pub device: DeviceId,
    pub kernel: NameId,
}

impl Identity {
    /// An event about one thread's work in this execution.
    #[inline]
    pub fn event(&self, thread: u32, time: Range<Nanos>, kind: Kind) -> Event {
        let Self { call, site, device, .. } = *self;
        let (start, duration) = (time.start, time.end - time.start);
        Event { start, duration, call, site, lane: Lane::Thread(thread), device, kind }
    }
}

pub struct Launch {
    identity: Identity,
    /// None where this launch is not counted.
    plan: Option<&'static Plan>,
    gathered: Mutex<Gathered>,
    has_unseen_order: AtomicBool,
}

struct Gathered {
    /// None once a thread's part has been lost.
    sum: Option<Reading>,
    /// The threads that will not put the launch down by themselves.
    lingering: Vec<Arc<Probe>>,
}

impl Launch {
    /// From now on, any of the threads' work may be ordered before any other, so no samples meet.
    pub fn note_unseen_order(&self) {
        if !self.has_unseen_order.load(Ordering::Relaxed) {
            self.has_unseen_order.store(true, Ordering::Relaxed);
        }
    }

    /// Records the counters, with the kernel's own times.
    pub fn finish(self: &Arc<Self>, writer: &mut Writer, time: Range<Nanos>) {
        let lingering = std::mem::take(&mut lock(&self.gathered).lingering);
        for probe in lingering {
            probe.dismiss(writer, self);
        }
        let (Some(plan), Some(sum)) = (self.plan, lock(&self.gathered).sum) else { return };
        let (identity, thread) = (self.identity, writer.thread);
        for (metric, value) in plan.figures(&sum) {
            let counter = Kind::Counter { kernel: identity.kernel, metric, value };
            writer.record(&identity.event(thread, time.clone(), counter));
        }
    }

    fn add(&self, part: Option<Reading>) {
        let sum = &mut lock(&self.gathered).sum;
        *sum = sum.zip(part).map(|(sum, part)| sum.plus(&part));
    }
}

/// What works in this process.
#[derive(Default)]
struct Abilities {
    plan: Option<Plan>,
    can_sample: bool,
}

static ABILITIES: PerProcess<OnceLock<Abilities>> = PerProcess::new();

/// A thread's own.
#[derive(Default)]
pub struct State {
    probe: Option<Arc<Probe>>,
    choices: counters::Choices,
}

impl State {
    pub fn launch(&mut self, writer: &mut Writer, identity: Identity) -> Option<Arc<Launch>> {
        let abilities = match ABILITIES.get().and_then(OnceLock::get) {
            Some(abilities) => abilities,
            None => find_abilities(writer, identity),
        };
        let plan = abilities.plan.as_ref().filter(|plan| self.choices.counts(plan, identity.kernel));
        let gathered = Mutex::new(Gathered { sum: Some(Reading::default()), lingering: Vec::new() });
        (plan.is_some() || abilities.can_sample)
            .then(|| Arc::new(Launch { identity, plan, gathered, has_unseen_order: AtomicBool::new(false) }))
    }

    /// The calling thread takes up a launch, in place of any other. All that was done before
    /// `since` is ordered before its work.
    pub fn work_on(&mut self, writer: &mut Writer, launch: &Arc<Launch>, since: Nanos) {
        let can_sample = || ABILITIES.get().and_then(OnceLock::get).is_some_and(|found| found.can_sample);
        let probe = self.probe.get_or_insert_with(|| Probe::new(writer.thread, can_sample()));
        probe.work_on(writer, launch, since);
    }

    /// The thread's work changes its role. With a moment, it has also passed a barrier then.
    pub fn note(&self, writer: &mut Writer, role: Role, barrier: Option<Nanos>) {
        self.probe.as_ref().inspect(|probe| probe.note(writer, role, barrier));
    }

    /// The thread goes back to its runtime, and may be called to the same launch again. If it may
    /// work on it unannounced, it stays with the launch until that finishes.
    pub fn pause(&self, writer: &mut Writer, may_work_unannounced: bool) {
        self.probe.as_ref().inspect(|probe| probe.pause(writer, may_work_unannounced));
    }

    /// The thread has done with its launch.
    pub fn stop(&self, writer: &mut Writer) {
        self.probe.as_ref().inspect(|probe| probe.stop(writer));
    }

    /// The thread is ending.
    pub fn release(&mut self, writer: &mut Writer) {
        self.probe.take().inspect(|probe| probe.stop(writer));
    }
}

/// The kernel takes milliseconds over a machine's first event, which no kernel of the program should pay.
#[cold]
fn find_abilities(writer: &mut Writer, identity: Identity) -> &'static Abilities {
    let _unnoticed = Unnoticed::new();
    let start = writer.now();
    let abilities = ABILITIES.get_or_init(OnceLock::new).get_or_init(|| Abilities {
        plan: Plan::if_wanted(),
        can_sample: is_sampling() && sampler::prepare(),
    });
    let event = identity.event(writer.thread, start..writer.now(), Kind::Startup(Startup::Counters));
    writer.record(&event);
    abilities
}

fn tell(text: String) {
    recorder::notice(Unseen::Nothing, text);
}
