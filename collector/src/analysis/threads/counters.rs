//! What a CPU's counters come to over all of a kernel's launches.

use crate::analysis::tally::Readings;
use crate::report::Kernel;
use offscope_trace::counters::{CYCLES, INSTRUCTIONS, IPC, TASK_CLOCK, TIME_COUNTED, adds_up};
use std::collections::BTreeMap;

pub fn complete(readings: &BTreeMap<String, Readings>, kernel: &mut Kernel) {
    if let Some(all) = readings.get(cupti_sys::metrics::DURATION) {
        // On AMD's GPUs, launches take turns with sets of counters.
        for (name, of_some) in readings.iter().filter(|(name, some)| some.count < all.count && adds_up(name))
        {
            let share = of_some.weighted.1.max(1.0) / all.weighted.1.max(1.0);
            kernel.counters.insert(name.clone(), (of_some.sum / share).round());
            kernel.inside.counted_share =
                Some(kernel.inside.counted_share.map_or(share, |least| least.min(share)));
        }
    }
    let Some(clock) = readings.get(TASK_CLOCK) else { return };
    let counters = &mut kernel.counters;
    // A launch during which others had the processor's counters has no counts of its own to scale.
    for (name, of_some) in readings.iter().filter(|(_, readings)| readings.count < clock.count) {
        counters.insert(name.clone(), (of_some.sum * clock.weighted.1 / of_some.weighted.1.max(1.0)).round());
    }
    kernel.inside.counted_share =
        counters.remove(TIME_COUNTED).map(|time| (time / clock.sum.max(1.0)).min(1.0));
    counters.remove(IPC);
    if let (Some(&instructions), Some(&cycles @ 1.0..)) = (counters.get(INSTRUCTIONS), counters.get(CYCLES)) {
        counters.insert(IPC.into(), instructions / cycles);
    }
}
