//! Chooses the launches over which a GPU's counters are read.

use crate::recorder;
use offscope_trace::counters::Wanted;
use offscope_trace::definition::Unseen;
use offscope_trace::names::kernel_matches;
use rustc_hash::FxHashMap;

/// A kernel of these libraries waits for its peers, and would never end if it ran alone.
const COLLECTIVES: [&str; 3] = ["nccl", "rccl", "nvshmem"];

pub struct Launches {
    pub wanted: Wanted,
    /// By symbol, the launches so far. None for a kernel that is not counted.
    counts: FxHashMap<Box<str>, Option<u64>>,
}

impl Launches {
    /// `None` where the settings are wrong, which the report then says.
    pub fn from_environment() -> Option<Self> {
        let wanted = Wanted::from_environment().transpose().inspect_err(|error| complain(error)).ok()?;
        Some(Self { wanted: wanted.unwrap_or_default(), counts: FxHashMap::default() })
    }

    /// Returns whether this launch of a kernel is to be counted.
    pub fn next(&mut self, symbol: &str) -> bool {
        let count = self.counts.entry(symbol.into()).or_insert_with(|| {
            let is_collective = COLLECTIVES.iter().any(|library| kernel_matches(symbol, library));
            (self.wanted.takes_kernel(symbol) && !is_collective).then_some(0)
        });
        count.as_mut().is_some_and(|count| {
            *count += 1;
            self.wanted.launches.contains(count)
        })
    }
}

pub fn complain(error: &dyn std::fmt::Display) {
    recorder::notice(Unseen::Nothing, format!("hardware counters are missing: {error}"));
}
