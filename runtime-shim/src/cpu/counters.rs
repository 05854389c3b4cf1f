//! Which events are counted, on which launches, and one thread's group of them.

use super::perf::{self, Kept, Pages};
use super::tell;
use crate::guard::lock;
use crate::os::manners::Unnoticed;
use crate::recorder;
use offscope_trace::counters::{self, CpuEvent, MOST_CPU_EVENTS, Source, Wanted};
use offscope_trace::units::NameId;
use perf_event_open_sys::bindings;
use rustc_hash::FxHashMap;
use std::io;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

/// In a reading. The kernel writes the number of events where we keep the context switches.
const SWITCHES: usize = 0;
/// An event of one thread is enabled while that thread runs, so this is its task clock.
const ENABLED: usize = 1;
const RUNNING: usize = 2;
const VALUES: usize = 3;

/// A group's counts at one moment, or their growth.
#[derive(Clone, Copy, Default)]
pub struct Reading([u64; VALUES + MOST_CPU_EVENTS]);

impl Reading {
    pub fn plus(&self, other: &Self) -> Self {
        Self(std::array::from_fn(|i| self.0[i] + other.0[i]))
    }

    pub fn since(&self, earlier: &Self) -> Self {
        Self(std::array::from_fn(|i| self.0[i].saturating_sub(earlier.0[i])))
    }
}

pub struct Plan {
    wanted: Wanted,
    /// They are scheduled together, so that their ratios hold under multiplexing.
    group: Vec<(u32, u64)>,
    /// The places in a reading that are recorded.
    recorded: Vec<(usize, NameId)>,
    counts_switches: bool,
    /// The places of instructions and cycles, and the name of their ratio.
    ipc: Option<(usize, usize, NameId)>,
    /// The launches so far of each kernel that is counted.
    launched: Mutex<FxHashMap<NameId, &'static AtomicU64>>,
}

impl Plan {
    /// Tries each event, and tells the user of those that this machine cannot count.
    pub fn if_wanted() -> Option<Self> {
        let missing = |reason: &str| tell(format!("the CPU's counters are missing: {reason}"));
        let wanted = Wanted::from_environment()?.inspect_err(|error| missing(error)).ok()?;
        let events = Some(counters::of_cpu(&wanted.list)).filter(|events| !events.is_empty())?;
        let clock = (bindings::PERF_TYPE_SOFTWARE, bindings::PERF_COUNT_SW_TASK_CLOCK.into());
        let _keeps_perf_awake =
            Group::of(&[clock], 0).inspect_err(|error| missing(&perf::explain(error))).ok()?;

        let (mut group, mut names) = (Vec::new(), vec![(ENABLED, counters::TASK_CLOCK)]);
        let (mut absent, mut crowded) = (Vec::new(), Vec::new());
        let (hardware, software): (Vec<_>, Vec<_>) = events.iter().partition(|event| event.needs_hardware());
        for CpuEvent { name, source } in hardware.iter().chain(&software) {
            match *source {
                Source::TaskClock => {}
                Source::ContextSwitches => names.push((SWITCHES, name)),
                Source::Perf(kind, config) => {
                    let with = [&group[..], &[(kind, config)]].concat();
                    if Group::of(&with, 0).is_ok() {
                        names.push((VALUES + group.len(), name));
                        group = with;
                    } else if Group::of(&[(kind, config)], 0).is_ok() {
                        crowded.push(name.as_str());
                    } else {
                        absent.push(name.as_str());
                    }
                }
            }
        }
        let has_hardware = absent.len() < hardware.len();
        names.extend(has_hardware.then_some((RUNNING, counters::TIME_COUNTED)));
        if !absent.is_empty() {
            let (absent, cycles) = (absent.join(", "), (bindings::PERF_TYPE_HARDWARE, 0));
            tell(if Group::of(&[cycles], 0).is_ok() {
                format!("this processor cannot count {absent}")
            } else {
                format!(
                    "this machine has no hardware counters, as is common in virtual machines. \
                     Kernels on the CPU have software counters only, and lack {absent}"
                )
            });
        }
        if !crowded.is_empty() {
            tell(format!("the processor has no room for {}: count that in another run", crowded.join(", ")));
        }
        let place = |wanted| names.iter().find(|(_, name)| *name == wanted).map(|(place, _)| *place);
        let ipc = place(counters::INSTRUCTIONS).zip(place(counters::CYCLES));
        Some(Self {
            ipc: ipc.map(|(instructions, cycles)| (instructions, cycles, recorder::name(counters::IPC))),
            group: if group.is_empty() { vec![clock] } else { group },
            recorded: names.iter().map(|(place, name)| (*place, recorder::name(name))).collect(),
            counts_switches: place(counters::CONTEXT_SWITCHES).is_some(),
            launched: Mutex::default(),
            wanted,
        })
    }

    /// Counts are scaled up to the time for which others had the counters. Where they had them
    /// throughout, there are none.
    pub fn figures(&self, Reading(sum): &Reading) -> impl Iterator<Item = (NameId, f64)> {
        let scale = (sum[RUNNING] > 0).then(|| sum[ENABLED] as f64 / sum[RUNNING] as f64);
        let ipc = self.ipc.filter(|(_, cycles, _)| sum[*cycles] > 0);
        let counts = self.recorded.iter().filter_map(move |&(place, name)| {
            Some((
                name,
                if place < VALUES { sum[place] as f64 } else { (sum[place] as f64 * scale?).round() },
            ))
        });
        counts.chain(
            ipc.map(|(instructions, cycles, name)| (name, sum[instructions] as f64 / sum[cycles] as f64)),
        )
    }
}

/// A thread's memory of which kernels are counted.
#[derive(Default)]
pub struct Choices(FxHashMap<NameId, Option<&'static AtomicU64>>);

impl Choices {
    /// Whether the launch that is about to begin is counted.
    pub fn counts(&mut self, plan: &Plan, kernel: NameId) -> bool {
        let launched = self.0.entry(kernel).or_insert_with(|| {
            let _unnoticed = Unnoticed::new();
            let is_taken = plan.wanted.takes_kernel(&recorder::text_of(kernel));
            is_taken.then(|| *lock(&plan.launched).entry(kernel).or_insert_with(|| Box::leak(Box::default())))
        });
        launched
            .is_some_and(|count| plan.wanted.launches.contains(&(count.fetch_add(1, Ordering::Relaxed) + 1)))
    }
}

/// One thread's events. They run from the start, and are only ever read.
pub struct Group {
    leader: Kept,
    pages: Vec<Pages>,
    /// The context switches as last asked for, and the version of the last page before that.
    switches: Option<(u32, u64)>,
}

impl Group {
    #[cold]
    pub fn open(plan: &Plan, thread: u32) -> Option<Self> {
        let _unnoticed = Unnoticed::new();
        let complain =
            |error: &io::Error| tell(format!("some launches have no counters: {}", perf::explain(error)));
        Self::of(&plan.group, thread).inspect_err(complain).ok()
    }

    fn of(events: &[(u32, u64)], thread: u32) -> io::Result<Self> {
        let open = |&(kind, config): &(u32, u64), leader| {
            let mut attributes = perf::attributes(kind, config);
            attributes.read_format = u64::from(
                bindings::PERF_FORMAT_GROUP
                    | bindings::PERF_FORMAT_TOTAL_TIME_ENABLED
                    | bindings::PERF_FORMAT_TOTAL_TIME_RUNNING,
            );
            attributes.set_disabled(Option::is_none(&leader).into());
            perf::open(attributes, thread, leader)
        };
        let leader = open(&events[0], None)?;
        let others = events[1..].iter().map(|event| Pages::of(&open(event, Some(&leader))?, 0));
        let pages = [Pages::of(&leader, 0)].into_iter().chain(others).collect::<io::Result<_>>()?;
        // An event that joins a running group would not count until the thread is next scheduled.
        // SAFETY: the descriptor is the event's.
        unsafe { perf_event_open_sys::ioctls::ENABLE(std::os::fd::AsRawFd::as_raw_fd(&leader), 0) };
        Ok(Self { leader: Kept::new(leader)?, pages, switches: None })
    }

    /// `other` is the group's thread, unless that is the calling one. None if the program has
    /// closed the descriptor.
    #[inline]
    pub fn read(&mut self, plan: &Plan, other: Option<u32>) -> Option<Reading> {
        let mut reading = Reading::default();
        self.leader.read(&mut reading.0[..VALUES + self.pages.len()]).then_some(())?;
        reading.0[SWITCHES] = match other {
            _ if !plan.counts_switches => 0,
            None => {
                // A group that is multiplexed does not come back with its thread each time.
                let (version, is_whole) =
                    (self.pages.last()?.version(), reading.0[ENABLED] == reading.0[RUNNING]);
                let known = self.switches.filter(|(then, _)| *then == version && is_whole);
                self.switches.insert(known.unwrap_or_else(|| (version, own_switches()))).1
            }
            Some(thread) => switches_of(thread)?,
        };
        Some(reading)
    }
}

/// perf counts a context switch in the kernel, which only a privileged user may watch.
#[inline]
fn own_switches() -> u64 {
    // SAFETY: the structure is plain data, which the call fills.
    let usage = unsafe {
        let mut usage = std::mem::zeroed::<libc::rusage>();
        libc::getrusage(libc::RUSAGE_THREAD, &mut usage);
        usage
    };
    (usage.ru_nvcsw + usage.ru_nivcsw) as u64
}

fn switches_of(thread: u32) -> Option<u64> {
    let _unnoticed = Unnoticed::new();
    let status = std::fs::read(format!("/proc/self/task/{thread}/status")).ok()?;
    let status = String::from_utf8_lossy(&status);
    let counts = status.lines().filter_map(|line| line.split_once("voluntary_ctxt_switches:"));
    counts.map(|(_, count)| count.trim().parse::<u64>().ok()).sum()
}
