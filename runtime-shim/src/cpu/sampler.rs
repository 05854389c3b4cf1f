//! Samples a thread by its own CPU time. The kernel writes the registers into a ring, and sends no signal.

use super::code::{self, Registers};
use super::perf::{self, Pages};
use super::probe::{Probe, Stay};
use super::tell;
use crate::guard::lock;
use crate::lifecycle::PerProcess;
use crate::os::manners::Unnoticed;
use crate::recorder::{self, Writer};
use crate::thread;
use offscope_trace::definition::Definition;
use offscope_trace::event::Kind;
use offscope_trace::threads::{Role, Sample};
use offscope_trace::units::Nanos;
use perf_event_open_sys::bindings;
use std::io;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

/// A sample can take 15 µs in a virtual machine.
const PERIOD: Nanos = Nanos(1_000_000);
/// Room for 400 samples.
const RING_PAGES: usize = 16;
const DRAIN_PERIOD: Duration = Duration::from_millis(50);
/// By perf's numbers: `ax` to `sp`, the instruction pointer, and `r8` to `r15`.
const REGISTERS: u64 = 0xff_01ff;

/// Returns whether this process can be sampled, and tells the user if not.
pub fn prepare() -> bool {
    let ring =
        Ring::of(0).inspect_err(|error| tell(format!("atomics were not sampled: {}", perf::explain(error))));
    if ring.is_ok() {
        code::prepare();
        recorder::define_later(Definition::Sampled);
    }
    ring.is_ok()
}

/// It holds no descriptor, and so cannot be turned off between kernels. That would cost more, too.
pub struct Ring(Pages);

impl Ring {
    pub fn open(thread: u32) -> Option<Self> {
        let complain =
            |error: &io::Error| tell(format!("some threads were not sampled: {}", perf::explain(error)));
        Self::of(thread).inspect_err(complain).ok()
    }

    fn of(thread: u32) -> io::Result<Self> {
        let mut attributes =
            perf::attributes(bindings::PERF_TYPE_SOFTWARE, bindings::PERF_COUNT_SW_CPU_CLOCK.into());
        // With one period, two threads could miss each other in every one of many short kernels.
        attributes.__bindgen_anon_1.sample_period = PERIOD.0 + u64::from(thread) * 7_919 % (PERIOD.0 / 32);
        attributes.sample_type = u64::from(bindings::PERF_SAMPLE_TIME | bindings::PERF_SAMPLE_REGS_USER);
        (attributes.sample_regs_user, attributes.clockid) = (REGISTERS, libc::CLOCK_MONOTONIC);
        attributes.set_use_clockid(1);
        Pages::of(&perf::open(attributes, thread, None)?, RING_PAGES).map(Self)
    }

    /// Records the samples as part of the stay. Without one they are of host code, and are dropped.
    #[inline]
    pub fn drain(&mut self, writer: &mut Writer, thread: u32, stay: Option<&Stay>) {
        match stay {
            _ if !self.0.has_records() => {}
            None => self.0.take_records(|_, _| {}),
            Some(stay) => self.record(writer, thread, stay),
        }
    }

    #[cold]
    fn record(&mut self, writer: &mut Writer, thread: u32, stay: &Stay) {
        let _unnoticed = Unnoticed::new();
        let (identity, now, clock) =
            (stay.launch.identity, writer.now(), crate::clock::read(libc::CLOCK_MONOTONIC));
        self.0.take_records(|kind, body| match (kind, body) {
            (bindings::PERF_RECORD_LOST, [_, count, ..]) => recorder::lose(*count),
            (bindings::PERF_RECORD_SAMPLE, [time, _, registers @ ..]) => {
                let Ok(registers) = registers.try_into().map(Registers) else { return };
                let moment = (now - Nanos(clock.saturating_sub(*time))).max(stay.since);
                let is_ordered = stay.launch.has_unseen_order.load(Ordering::Relaxed);
                let found = code::examine(&registers, if is_ordered { moment } else { stay.since });
                let role =
                    if found.is_runtime && stay.role == Role::Program { Role::Runtime } else { stay.role };
                if !(stay.is_paused && found.is_runtime) {
                    let sample = Sample { kernel: identity.kernel, role, atomic: found.atomic };
                    writer.record(&identity.event(thread, moment..moment, Kind::Sample(sample)));
                }
            }
            _ => {}
        });
    }
}

#[derive(Default)]
struct Tended {
    probes: Vec<Weak<Probe>>,
    has_thread: bool,
}

/// Keeps a probe's ring from filling while its thread is deep in a kernel, or in host code.
pub fn tend(probe: &Arc<Probe>) {
    static TENDED: PerProcess<Mutex<Tended>> = PerProcess::new();
    let shared = TENDED.get_or_init(Mutex::default);
    let mut tended = lock(shared);
    tended.probes.push(Arc::downgrade(probe));
    if !tended.has_thread {
        tended.has_thread = crate::os::threads::spawn(|| while drain_all(shared) {}).is_ok();
    }
}

/// False once the last sampled thread has ended, so that ours keeps no process alive.
fn drain_all(shared: &Mutex<Tended>) -> bool {
    std::thread::sleep(DRAIN_PERIOD);
    let probes: Vec<_> = {
        let mut tended = lock(shared);
        tended.probes.retain(|probe| probe.strong_count() > 0);
        tended.has_thread = !tended.probes.is_empty();
        if !tended.has_thread {
            return false;
        }
        tended.probes.iter().filter_map(Weak::upgrade).collect()
    };
    thread::with(|thread| probes.iter().for_each(|probe| probe.drain(&mut thread.writer))).is_some()
}
