//! Brings the facts that a trace holds to its kernels.

use super::occupancy;
use crate::report::compiled::Compiled;
use offscope_trace::compiled::Facts;
use offscope_trace::event::Geometry;

pub use super::findings::of_traced as findings;

/// The facts of a launch, out of those of all loaded kernels with its symbol.
///
/// Several have one symbol where a program uses two kinds of device, or compiles variants as it
/// runs. The launch's registers may tell which ran. Otherwise nothing is said.
pub fn choose<'a>(candidates: impl IntoIterator<Item = &'a Facts>, launch: &Geometry) -> Option<Compiled> {
    // CUPTI tells the registers that are allocated, of which there are never fewer than 16.
    let fits =
        |facts: &Facts| facts.registers.map(|registers| registers.max(16)) == Some(launch.registers.into());
    let distinct: rustc_hash::FxHashSet<_> = candidates.into_iter().collect();
    let mut fitting = distinct.iter().filter(|facts| distinct.len() == 1 || fits(facts));
    fitting.next().filter(|_| fitting.next().is_none()).map(|facts| occupancy::judge((*facts).clone()))
}
