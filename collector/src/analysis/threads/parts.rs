//! Adds up the threads' parts in reductions and their waits for locks, one launch at a time.

use super::results::{Moved, Results};
use crate::analysis::durations::Durations;
use crate::analysis::tally::KernelKey;
use crate::catalog::Catalog;
use crate::report::inside::{self, Lock, Reduction};
use crate::report::{Amount, Kernel};
use crate::symbols::{Place, Symbols, base_name};
use offscope_trace::event::Event;
use offscope_trace::threads::{self, LockWaits};
use offscope_trace::units::{CallId, Nanos, SiteId};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// The coarse clock that samples frequent waits ticks 20 to 200 times in this much of the threads' time.
const ENOUGH_FOR_ESTIMATES: Nanos = Nanos(200_000_000);

/// One reduction, summed over the threads of a launch, or as their means over launches.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Times {
    count: u64,
    threads: u64,
    work: Nanos,
    slowest: Nanos,
    combining: Nanos,
    barrier: Nanos,
    /// The part of the barrier that the other threads' work and combining do not explain.
    late: Nanos,
    is_untimed: bool,
}

#[derive(Default, Serialize, Deserialize)]
struct Reductions {
    times: Times,
    /// For each launch: the loop, and the combining with the barrier.
    work: Durations,
    overhead: Durations,
    moved: Moved,
}

impl Reductions {
    fn add(&mut self, other: &Times) {
        let times = &mut self.times;
        times.count += other.count;
        times.threads = times.threads.max(other.threads);
        times.work += other.work;
        times.slowest += other.slowest;
        times.combining += other.combining;
        times.barrier += other.barrier;
        times.late += other.late;
        times.is_untimed |= other.is_untimed;
    }

    fn add_launch(&mut self, sums: Times) {
        let [work, combining, barrier] =
            [sums.work, sums.combining, sums.barrier].map(|sum| Nanos(sum.0 / sums.threads));
        // The rest depends on the machine's load and on code before the loop, and not on the reduction.
        let late = barrier - (sums.slowest - work) - (sums.combining - combining);
        self.add(&Times { work, combining, barrier, late, ..sums });
        self.work.add(work);
        self.overhead.add(combining + barrier - late);
    }

    fn merge(&mut self, other: &Self) {
        self.add(&other.times);
        self.work.merge(&other.work);
        self.overhead.merge(&other.overhead);
        self.moved.merge(&other.moved);
    }

    fn describe(&self, place: &Place, kernel: &Kernel) -> Reduction {
        let Times { count, threads, work, slowest, combining, barrier, late, is_untimed } = self.times;
        let Moved { variables, copies, allocation, typical } = &self.moved;
        let result = inside::Result {
            variables: variables.iter().cloned().collect(),
            copies: Amount::new(true, copies.count, copies.bytes, copies.total_time()),
            allocation_ns: *allocation,
        };
        let (on_cpu, moving) = (threads > 0, result.total_ns());
        // Without a line, the program's code after a `nowait` loop cannot be told from combining.
        let is_doubtful = place.line.is_none()
            && combining.0.saturating_mul(threads) > (work.0 / 2).max(moving.unwrap_or_default().0);
        let is_untimed = is_untimed || is_doubtful;
        let overhead = moving.filter(|_| !is_untimed).map(|moving| moving + combining + barrier - late);
        let (all_work, typical_work) =
            if on_cpu { (Some(work), self.work.quantile(0.5)) } else { (kernel.total_ns, kernel.median_ns) };
        // On a busy machine, a few launches in which a thread was kept waiting would tip the sums.
        let typical_overhead = moving.map(|_| {
            Nanos(typical.0 / kernel.count.max(1)) + self.overhead.quantile(0.5).unwrap_or_default()
        });
        let ratio = |part: Nanos, whole: Nanos| part.0 as f64 / whole.0.max(1) as f64;
        Reduction {
            place: place.clone(),
            count: if on_cpu { count } else { kernel.count - kernel.host_fallbacks },
            threads: on_cpu.then_some(threads),
            loop_ns: on_cpu.then_some(work),
            combining_ns: (on_cpu && !is_untimed).then_some(combining),
            barrier_ns: on_cpu.then_some(barrier),
            late_ns: on_cpu.then_some(late),
            imbalance: on_cpu.then(|| ratio(slowest - work, work)),
            share: kernel
                .total_ns
                .filter(|_| on_cpu && !is_untimed)
                .map(|time| ratio(combining + barrier, time)),
            overhead_ns: overhead,
            outweighs_work: all_work.is_some() && overhead > all_work && typical_overhead > typical_work,
            result,
        }
    }
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Waits {
    count: u64,
    threads: u64,
    waited: Nanos,
    /// The kernel's time, once for each thread that took the lock.
    thread_time: Nanos,
    is_shared: bool,
    is_estimate: bool,
}

impl Waits {
    fn merge(&mut self, other: &Self) {
        self.count = self.count.saturating_add(other.count);
        self.threads = self.threads.max(other.threads);
        self.waited += other.waited;
        self.thread_time += other.thread_time;
        self.is_shared |= other.is_shared;
        self.is_estimate |= other.is_estimate;
    }
}

struct Launch {
    call: CallId,
    time: std::ops::Range<Nanos>,
    reductions: Vec<(SiteId, Times)>,
    locks: Vec<(SiteId, Waits)>,
}

#[derive(Default)]
struct OfKernel {
    /// The launches that may have more parts to come.
    open: Vec<Launch>,
    reductions: FxHashMap<SiteId, Reductions>,
    locks: FxHashMap<SiteId, Waits>,
}

impl OfKernel {
    fn close_before(&mut self, moment: Nanos) {
        for launch in self.open.extract_if(.., |launch| launch.time.end < moment) {
            for (site, sums) in launch.reductions {
                self.reductions.entry(site).or_default().add_launch(sums);
            }
            for (site, waits) in launch.locks {
                let thread_time =
                    Nanos((launch.time.end - launch.time.start).0.saturating_mul(waits.threads));
                self.locks.entry(site).or_default().merge(&Waits { thread_time, ..waits });
            }
        }
    }
}

pub struct Gathering(FxHashMap<KernelKey, OfKernel>);

impl Gathering {
    pub fn of(kernels: impl Iterator<Item = KernelKey>) -> Self {
        Self(kernels.map(|key| (key, OfKernel::default())).collect())
    }

    /// Launches come in the order of time, each before its parts. Those of any other are left out.
    pub fn launch(&mut self, key: KernelKey, event: &Event) {
        if let Some(kernel) = self.0.get_mut(&key) {
            kernel.close_before(event.start);
            let time = event.start..event.end();
            kernel.open.push(Launch { call: event.call, time, reductions: Vec::new(), locks: Vec::new() });
        }
    }

    pub fn add_reduction(&mut self, key: KernelKey, call: CallId, part: &threads::Reduction) {
        let Some(launch) = self.open(key, call) else { return };
        let sums = at_site(&mut launch.reductions, part.directive);
        sums.count = sums.count.max(part.count.into());
        sums.threads += 1;
        sums.work += part.work;
        sums.slowest = sums.slowest.max(part.work);
        sums.combining += part.combining;
        sums.barrier += part.barrier;
        sums.is_untimed |= !part.is_timed;
    }

    pub fn add_waits(&mut self, key: KernelKey, call: CallId, part: &LockWaits) {
        let Some(launch) = self.open(key, call) else { return };
        let (waits, &LockWaits { count, waited, is_shared, is_estimate, .. }) =
            (at_site(&mut launch.locks, part.lock), part);
        waits.merge(&Waits {
            count,
            threads: waits.threads + 1,
            waited,
            is_shared,
            is_estimate,
            ..Waits::default()
        });
    }

    fn open(&mut self, key: KernelKey, call: CallId) -> Option<&mut Launch> {
        self.0.get_mut(&key)?.open.iter_mut().rfind(|launch| launch.call == call)
    }

    pub fn take(
        &mut self,
        key: &KernelKey,
        results: &Results,
        catalog: &Catalog,
        symbols: &mut Symbols,
    ) -> Parts {
        let (mut kernel, mut parts) = (self.0.remove(key).unwrap_or_default(), Parts::default());
        kernel.close_before(Nanos(u64::MAX));
        for (site, place, moved) in results.of(key, catalog) {
            let reductions = Reductions { moved, ..kernel.reductions.remove(&site).unwrap_or_default() };
            // A selected time may hold a launch's parts and not its start.
            if reductions.times.threads > 0 || site == key.site {
                parts.reductions.entry(place).or_default().merge(&reductions);
            }
        }
        for (site, waits) in kernel.locks {
            let api = catalog.sites.get(&site).map_or("lock", |site| &site.api).to_owned();
            parts.locks.entry((super::place(symbols, catalog, site), api)).or_default().merge(&waits);
        }
        parts
    }
}

fn at_site<T: Default>(all: &mut Vec<(SiteId, T)>, site: SiteId) -> &mut T {
    let at = all.iter().position(|(known, _)| *known == site).unwrap_or_else(|| {
        all.push((site, T::default()));
        all.len() - 1
    });
    &mut all[at].1
}

#[derive(Default, Serialize, Deserialize)]
pub struct Parts {
    reductions: BTreeMap<Place, Reductions>,
    /// With the construct or routine.
    locks: BTreeMap<(Place, String), Waits>,
}

impl Parts {
    pub fn merge(&mut self, other: &Self) {
        for (place, reductions) in &other.reductions {
            self.reductions.entry(place.clone()).or_default().merge(reductions);
        }
        for (name, waits) in &other.locks {
            self.locks.entry(name.clone()).or_default().merge(waits);
        }
    }

    /// A directive names its file as the compiler's command did, and debug information in full.
    pub fn has_reduction_at(&self, place: &Place) -> bool {
        fn line(place: &Place) -> Option<(&str, u32)> {
            Some((base_name(place.file.as_ref()?), place.line?))
        }
        line(place).is_some() && self.reductions.keys().any(|directive| line(directive) == line(place))
    }

    pub fn describe(&self, kernel: &Kernel) -> (Vec<Lock>, Vec<Reduction>) {
        let lock = |((place, api), waits): (&(Place, String), &Waits)| {
            let waited = (!waits.is_estimate || waits.thread_time >= ENOUGH_FOR_ESTIMATES)
                .then(|| waits.waited.min(waits.thread_time));
            Lock {
                place: place.clone(),
                api: api.clone(),
                count: waits.count,
                threads: waits.threads,
                shared: waits.is_shared,
                waited_ns: waited,
                estimated: waits.is_estimate,
                share: waited.map(|waited| waited.0 as f64 / waits.thread_time.0.max(1) as f64),
            }
        };
        let mut locks: Vec<_> = self.locks.iter().map(lock).collect();
        locks.sort_by_key(|lock| Reverse(lock.waited_ns));
        let mut reductions: Vec<_> =
            self.reductions.iter().map(|(place, all)| all.describe(place, kernel)).collect();
        reductions.sort_by_key(|reduction| Reverse(reduction.overhead_ns));
        (locks, reductions)
    }
}
