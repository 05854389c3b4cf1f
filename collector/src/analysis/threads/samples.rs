//! Adds up a kernel's samples by instruction and variable.

use super::parts::Parts;
use super::residents::{Owner, Residents};
use super::sharing::{CACHE_LINE, Evidence, Meetings, Update};
use crate::analysis::tally::KernelKey;
use crate::api::Api;
use crate::catalog::Catalog;
use crate::report::Kernel;
use crate::report::inside::{Atomic, CacheLine, Sampling, Sharing, ThreadSamples, Word};
use crate::symbols::{Place, Symbols};
use offscope_trace::event::Event;
use offscope_trace::threads::{Operation, Role, Sample};
use offscope_trace::units::{CallId, Nanos, SiteId};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::hash::Hash;

/// With fewer samples, a share could be off by a fifth of the whole.
const ENOUGH_FOR_SHARES: u64 = 25;
/// For each instruction and variable: the pairs of word and thread that are counted, and the
/// cache lines that are reported.
const MOST_WORDS: usize = 1 << 16;
const HOTTEST_LINES: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
struct Touch {
    /// These two count from the start of the variable.
    line: i64,
    word: i64,
    bytes: u8,
    /// The word is a part of a variable, and not all of it.
    is_element: bool,
    thread: u32,
}

#[derive(Default, Serialize, Deserialize)]
struct Updates {
    evidence: Evidence,
    /// Those that are not in `evidence`, for want of an address.
    blind: u64,
    threads: FxHashSet<u32>,
    touches: FxHashMap<Touch, u64>,
}

impl Updates {
    fn samples(&self) -> u64 {
        self.evidence.samples + self.blind
    }

    fn touch(&mut self, touch: Touch, samples: u64) {
        if self.touches.len() < MOST_WORDS || self.touches.contains_key(&touch) {
            *self.touches.entry(touch).or_default() += samples;
        }
    }

    fn merge(&mut self, other: &Self) {
        self.evidence += other.evidence;
        self.blind += other.blind;
        self.threads.extend(&other.threads);
        other.touches.iter().for_each(|(touch, samples)| self.touch(*touch, *samples));
    }
}

/// A kernel's samples, by ids within a process and by names beyond it.
#[derive(Serialize, Deserialize)]
pub struct Counts<Instruction: Hash + Eq, Variable: Hash + Eq> {
    samples: u64,
    in_reductions: u64,
    threads: FxHashSet<u32>,
    has_helpers: bool,
    updates: FxHashMap<(Instruction, Operation, Option<Variable>), Updates>,
}

impl<Instruction: Hash + Eq, Variable: Hash + Eq> Default for Counts<Instruction, Variable> {
    fn default() -> Self {
        Self {
            samples: 0,
            in_reductions: 0,
            threads: Default::default(),
            has_helpers: false,
            updates: Default::default(),
        }
    }
}

impl<Instruction: Hash + Eq, Variable: Hash + Eq> Counts<Instruction, Variable> {
    fn add_totals<I: Hash + Eq, V: Hash + Eq>(&mut self, other: &Counts<I, V>) {
        self.samples += other.samples;
        self.in_reductions += other.in_reductions;
        self.threads.extend(&other.threads);
        self.has_helpers |= other.has_helpers;
    }
}

pub type Sampled = Counts<Place, String>;

#[derive(Default)]
pub struct Following {
    pub residents: Residents,
    meetings: Meetings,
    /// By thread, the last kernel that it launched.
    launched: FxHashMap<u32, CallId>,
    /// By instruction, the variable that it was last seen to update.
    owners: FxHashMap<SiteId, Option<Owner>>,
    kernels: FxHashMap<KernelKey, Counts<SiteId, Owner>>,
}

impl Following {
    pub fn launch(&mut self, thread: u32, call: CallId) {
        self.launched.insert(thread, call);
    }

    /// A sample that is not selected has no key, and is only compared with.
    pub fn add(&mut self, key: Option<KernelKey>, thread: u32, event: &Event, sample: &Sample) {
        let own = sample.atomic.filter(|_| sample.role == Role::Program);
        let located = own.filter(|atomic| atomic.address != 0);
        let found =
            located.and_then(|atomic| self.residents.find(atomic.address, (atomic.variable, atomic.offset)));
        let (found, memory) = found.unzip();
        let start = memory.as_ref().map(|memory| memory.start);
        let update =
            located.map(|atomic| Update { address: atomic.address, variable: start, since: atomic.since });
        let evidence = self.meetings.add(thread, event.call, event.start, update);

        let Some(key) = key else { return };
        let counts = self.kernels.entry(key).or_default();
        counts.samples += 1;
        counts.in_reductions += u64::from(sample.atomic.is_some() && sample.role == Role::Reduction);
        counts.threads.insert(thread);
        counts.has_helpers |= self.launched.get(&thread) != Some(&event.call);
        let Some(atomic) = own else { return };
        let owner = self.owners.entry(atomic.instruction).or_default();
        if located.is_some() {
            *owner = found;
        }
        let updates = counts.updates.entry((atomic.instruction, atomic.operation, *owner)).or_default();
        updates.threads.insert(thread);
        if located.is_none() {
            updates.blind += 1;
            return;
        }
        updates.evidence += evidence;
        // Samples that are strewn over a large array would only take up memory.
        if evidence.is_familiar() || updates.touches.len() < HOTTEST_LINES {
            let word = atomic.address.wrapping_sub(start.unwrap_or(0)) as i64;
            let line = word.wrapping_sub((atomic.address % CACHE_LINE) as i64);
            let is_element =
                memory.is_some_and(|memory| memory.end.wrapping_sub(memory.start) > atomic.bytes.into());
            updates.touch(Touch { line, word, bytes: atomic.bytes, is_element, thread }, 1);
        }
    }

    pub fn take(
        &mut self,
        key: &KernelKey,
        parts: &Parts,
        catalog: &Catalog,
        symbols: &mut Symbols,
    ) -> Sampled {
        let (counts, mut sampled) = (self.kernels.remove(key).unwrap_or_default(), Sampled::default());
        sampled.add_totals(&counts);
        let is_built_by_driver = Api::at(catalog, key.site) == Api::OpenCl;
        let mut all: Vec<_> = counts
            .updates
            .iter()
            .map(|((site, operation, owner), updates)| {
                let mut place = super::place(symbols, catalog, *site);
                // A driver may drop a kernel's lines whatever the user does, which leaves that of the launch.
                if place.line.is_none() && is_built_by_driver {
                    place = symbols.place(catalog, key.site, None);
                }
                (place, operation, owner, updates)
            })
            .collect();
        all.sort_by(|a, b| a.0.cmp(&b.0));
        let mut without_line = FxHashMap::default();
        for (mut place, operation, owner, updates) in all {
            // The copies in an unrolled loop are one statement, which a line would have told.
            if place.line.is_none() {
                place =
                    without_line.entry((place.function.clone(), operation, owner)).or_insert(place).clone();
            }
            // The atomics of a `nowait` reduction are known only by their directive's line.
            if parts.has_reduction_at(&place) {
                sampled.in_reductions += updates.samples();
            } else {
                let variable = owner.and_then(|owner| owner.name(catalog));
                sampled.updates.entry((place, *operation, variable)).or_default().merge(updates);
            }
        }
        sampled
    }
}

impl Sampled {
    pub fn merge(&mut self, other: &Self) {
        self.add_totals(other);
        for (name, updates) in &other.updates {
            self.updates.entry(name.clone()).or_default().merge(updates);
        }
    }

    pub fn describe(&self, kernel: &mut Kernel) {
        let share =
            |samples: u64| (self.samples >= ENOUGH_FOR_SHARES).then(|| samples as f64 / self.samples as f64);
        let mut all: Vec<_> = self.updates.iter().collect();
        all.sort_by_key(|(name, updates)| (Reverse(updates.samples()), *name));
        let describe =
            |((place, operation, variable), updates): (&(Place, Operation, Option<String>), &Updates)| {
                let share = share(updates.samples());
                let verdict =
                    share.map_or(Sharing::NotEnoughSamples, |_| updates.evidence.verdict(!self.has_helpers));
                let is_shared = matches!(verdict, Sharing::Contended | Sharing::FalselyShared);
                let cost = |(share, time): (f64, Nanos)| {
                    Nanos((share * updates.evidence.met_share() * time.0 as f64) as u64)
                };
                Atomic {
                    place: place.clone(),
                    space: match variable {
                        Some(name) => name.starts_with(crate::buffers::PREFIX).then_some("global"),
                        // All else that such a kernel can reach is in a buffer.
                        None => kernel.shared_bytes.filter(|_| !updates.touches.is_empty()).map(|_| "shared"),
                    },
                    operation: Some(operation.name()),
                    variable: variable.clone(),
                    verdict,
                    samples: Some(updates.samples()),
                    threads: Some(updates.threads.len()),
                    requests: None,
                    share,
                    cost_ns: share.zip(kernel.total_ns).filter(|_| is_shared).map(cost),
                    cache_lines: cache_lines(&updates.touches),
                }
            };
        kernel.inside.atomics = all.into_iter().map(describe).collect();
        kernel.inside.sampling = Some(Sampling {
            samples: self.samples,
            threads: self.threads.len(),
            atomics_share: share(self.updates.values().map(Updates::samples).sum()),
            reduction_atomics_share: share(self.in_reductions),
        });
    }
}

fn cache_lines(touches: &FxHashMap<Touch, u64>) -> Vec<CacheLine> {
    let mut lines = BTreeMap::<i64, BTreeMap<(i64, u8), Vec<ThreadSamples>>>::new();
    // Only its later elements tell that a static variable is an array.
    let is_array = touches.keys().any(|touch| touch.is_element);
    for (&Touch { line, word, bytes, thread, .. }, &samples) in touches {
        lines
            .entry(line)
            .or_default()
            .entry((word, bytes))
            .or_default()
            .push(ThreadSamples { thread, samples });
    }
    let word = |((offset, bytes), mut threads): ((i64, u8), Vec<ThreadSamples>)| {
        threads.sort_by_key(|of| of.thread);
        let element = (offset as u64).checked_div(bytes.into()).filter(|_| is_array);
        Word { offset, bytes, element, samples: threads.iter().map(|of| of.samples).sum(), threads }
    };
    let line = |(offset, words): (i64, BTreeMap<_, _>)| {
        let words: Vec<_> = words.into_iter().map(word).collect();
        CacheLine { offset, samples: words.iter().map(|word| word.samples).sum(), words }
    };
    let mut lines: Vec<_> = lines.into_iter().map(line).collect();
    lines.sort_by_key(|line| Reverse(line.samples));
    lines.truncate(HOTTEST_LINES);
    lines
}
