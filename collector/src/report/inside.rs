//! What went on inside a kernel: its atomics, locks and reductions.

use super::Amount;
use crate::symbols::Place;
use offscope_trace::units::Nanos;
use serde::Serialize;

#[derive(Default, Serialize)]
pub struct Inside {
    /// Below 1, the processor's counters were shared with others, and the counts are scaled up.
    pub counted_share: Option<f64>,
    /// None where the kernel's threads were not sampled.
    pub sampling: Option<Sampling>,
    /// The costliest first, as are the rest.
    pub atomics: Vec<Atomic>,
    pub locks: Vec<Lock>,
    pub reductions: Vec<Reduction>,
}

#[derive(Serialize)]
pub struct Sampling {
    pub samples: u64,
    pub threads: usize,
    /// Of the threads' time, in the program's own atomics. None with too few samples.
    pub atomics_share: Option<f64>,
    /// The same for the atomics by which reductions combine.
    pub reduction_atomics_share: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Sharing {
    /// Threads update the same word.
    Contended,
    /// They update different words of one cache line.
    FalselyShared,
    Uncontended,
    /// The updates fall on so many cache lines that samples cannot tell who shares them.
    Scattered,
    NotEnoughSamples,
    /// On a GPU: the kernel's atomics may all be its reduction's.
    Reduction,
}

/// On a CPU, the updates of one variable from one line. On a GPU, all in one address space.
#[derive(Serialize)]
pub struct Atomic {
    #[serde(flatten)]
    pub place: Place,
    pub space: Option<&'static str>,
    pub operation: Option<&'static str>,
    pub variable: Option<String>,
    pub verdict: Sharing,
    pub samples: Option<u64>,
    pub threads: Option<usize>,
    /// On a GPU, one for each warp that executes an atomic, over the counted launches.
    pub requests: Option<u64>,
    /// On a CPU, of the threads' time. On a GPU, of the time that the busiest atomic unit works for
    /// global memory, and of the instructions for shared memory.
    pub share: Option<f64>,
    /// An estimate of the kernel's time that goes to those updates on which threads meet.
    pub cost_ns: Option<Nanos>,
    /// The hottest.
    pub cache_lines: Vec<CacheLine>,
}

#[derive(Serialize)]
pub struct CacheLine {
    /// In bytes from the start of the variable as it is mapped, which may lie within the line.
    /// Where there is no variable, the address.
    pub offset: i64,
    pub samples: u64,
    /// By offset.
    pub words: Vec<Word>,
}

#[derive(Serialize)]
pub struct Word {
    pub offset: i64,
    pub bytes: u8,
    /// Its index, in a variable that is an array of such words.
    pub element: Option<u64>,
    pub samples: u64,
    pub threads: Vec<ThreadSamples>,
}

#[derive(Serialize)]
pub struct ThreadSamples {
    /// Linux's id.
    pub thread: u32,
    pub samples: u64,
}

/// A place that enters a `critical` section or takes a lock.
#[derive(Serialize)]
pub struct Lock {
    #[serde(flatten)]
    pub place: Place,
    pub api: String,
    pub count: u64,
    /// The most in one launch.
    pub threads: u64,
    /// Whether threads found the lock held more than by chance, or several entered the `critical`.
    pub shared: bool,
    /// Summed over the threads. None where it was sampled, and too seldom.
    pub waited_ns: Option<Nanos>,
    pub estimated: bool,
    /// Of those threads' time in the kernel.
    pub share: Option<f64>,
}

/// Times are the means over a launch's threads, summed over the launches. A GPU has none of them.
#[derive(Serialize)]
pub struct Reduction {
    #[serde(flatten)]
    pub place: Place,
    pub count: u64,
    /// The most in one launch.
    pub threads: Option<u64>,
    pub loop_ns: Option<Nanos>,
    pub combining_ns: Option<Nanos>,
    pub barrier_ns: Option<Nanos>,
    /// The part of that which the other threads' work and combining do not explain: they were busy
    /// before the loop, had to be woken or had no core.
    pub late_ns: Option<Nanos>,
    /// By how much the slowest thread's loop is longer than the mean: 0.5 is half as long again.
    pub imbalance: Option<f64>,
    /// Of the kernel's time, in combining and in the barrier.
    pub share: Option<f64>,
    pub result: Result,
    /// The combining, the barrier and the result together, without `late_ns`.
    pub overhead_ns: Option<Nanos>,
    /// Whether that is more than the loop, or on a GPU than the kernel, in all and in a typical launch.
    pub outweighs_work: bool,
}

/// What the construct does to get a reduction's result to and from the device.
#[derive(Serialize)]
pub struct Result {
    pub variables: Vec<String>,
    pub copies: Amount,
    /// With the freeing, and on a GPU with the runtime's buffers.
    pub allocation_ns: Nanos,
}

impl Result {
    pub fn total_ns(&self) -> Option<Nanos> {
        Some(self.copies.total_ns? + self.allocation_ns)
    }
}

impl Atomic {
    /// Such as "bins[0:16] (4-byte elements 0, 3, 4 and more)".
    pub fn target(&self) -> String {
        const NAMED: usize = 3;
        let Some(variable) = &self.variable else {
            return if self.space.is_some() { "local memory" } else { "memory that is not mapped" }.into();
        };
        let variable = &self.space.map_or(variable.clone(), |space| format!("{space} {variable}"));
        let mut words: Vec<_> = self.cache_lines.iter().flat_map(|line| &line.words).collect();
        words.sort_by_key(|word| std::cmp::Reverse(word.samples));
        let mut elements: Vec<_> = words.iter().filter_map(|word| word.element).collect();
        let mut seen = rustc_hash::FxHashSet::default();
        elements.retain(|element| seen.insert(*element));
        let is_cut = elements.len() > NAMED;
        elements.truncate(NAMED);
        elements.sort_unstable();
        let listed = elements.iter().map(u64::to_string).collect::<Vec<_>>().join(", ");
        match (&elements[..], words.first().map_or(0, |word| word.bytes)) {
            ([], _) => variable.clone(),
            ([_], bytes) => format!("{variable} ({bytes}-byte element {listed})"),
            (_, bytes) => format!(
                "{variable} ({bytes}-byte elements {listed}{})",
                if is_cut { " and more" } else { "" }
            ),
        }
    }
}
