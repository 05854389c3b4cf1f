//! What a GPU kernel's resources and counters say of it.

use super::tally::Readings;
use crate::report::inside::{Atomic, Sharing};
use crate::report::units::{bytes, duration, rate};
use crate::report::{Kernel, Verdict};
use cupti_sys::metrics;
use offscope_trace::counters::adds_up;
use offscope_trace::definition::Limits;
use offscope_trace::event::Geometry;
use offscope_trace::units::{Bytes, Nanos};

/// A launch costs the host about this much, so that shorter kernels leave the device waiting.
const LAUNCH_BOUND_BELOW_NS: f64 = 5_000.0;
const ATOMIC_UNIT_BUSY_PERCENT: f64 = 50.0;
const SHARED_ATOMICS_PERCENT: f64 = 5.0;
const DRAM_BUSY_PERCENT: f64 = 60.0;
const LOW_OCCUPANCY_PERCENT: f64 = 30.0;

/// The share of a multiprocessor's warps that the kernel can have resident.
pub fn occupancy(geometry: &Geometry, limits: &Limits) -> Option<f64> {
    // Registers go to a warp in units of 256, from one of four files. Shared memory goes in units of 128 bytes.
    const REGISTER_UNIT: u64 = 256;
    const REGISTER_FILES: u64 = 4;
    const SHARED_UNIT: u64 = 128;
    let warp = u64::from(Some(limits.warp_size).filter(|size| *size > 0)?);
    let (warps, resident) = (geometry.threads.count().div_ceil(warp), u64::from(limits.threads) / warp);
    let registers = (u64::from(geometry.registers) * warp).next_multiple_of(REGISTER_UNIT);
    let by_registers =
        (u64::from(limits.registers) / REGISTER_FILES).checked_div(registers)? * REGISTER_FILES;
    let shared = (u64::from(geometry.shared_bytes) + u64::from(limits.reserved_shared_bytes))
        .next_multiple_of(SHARED_UNIT);
    let by_shared = u64::from(limits.shared_bytes).checked_div(shared).unwrap_or(u64::MAX);
    let blocks = resident.min(by_registers).checked_div(warps)?.min(by_shared).min(limits.blocks.into());
    (resident > 0).then(|| (blocks * warps) as f64 / resident as f64)
}

/// Totals add up over launches. Rates, ratios and extremes are averaged by time.
pub fn combine(metric: &str, readings: &Readings) -> f64 {
    match readings.weighted {
        _ if adds_up(metric) => readings.sum,
        (sum, time) if time > 0.0 => sum / time,
        _ => readings.sum / readings.count as f64,
    }
}

/// A kernel's atomics in each address space that has any. Its reductions must have been described.
pub fn atomics(kernel: &Kernel) -> Vec<Atomic> {
    let get = |metric| kernel.counters.get(metric).copied();
    let global = || {
        let requests = get(metrics::GLOBAL_ATOMICS)? + get(metrics::GLOBAL_REDUCTIONS)?;
        Some(("global", requests, get(metrics::BUSIEST_ATOMIC_UNIT)?, ATOMIC_UNIT_BUSY_PERCENT))
    };
    let shared = || {
        let requests = get(metrics::SHARED_ATOMICS)?;
        Some((
            "shared",
            requests,
            100.0 * requests / get(metrics::INSTRUCTIONS)?.max(1.0),
            SHARED_ATOMICS_PERCENT,
        ))
    };
    let describe = |(space, requests, percent, limit): (_, f64, f64, _)| {
        let verdict = match percent >= limit {
            _ if may_be_the_reductions(kernel, requests) => Sharing::Reduction,
            true => Sharing::Contended,
            false => Sharing::Uncontended,
        };
        let counted = get(metrics::DURATION).filter(|_| verdict == Sharing::Contended && space == "global");
        Atomic {
            place: kernel.place.clone(),
            space: Some(space),
            operation: None,
            variable: None,
            verdict,
            samples: None,
            threads: None,
            requests: Some(requests as u64),
            share: Some(percent / 100.0),
            // Nothing tells how long shared memory's atomics take.
            cost_ns: counted.map(|time| Nanos((time * percent / 100.0) as u64)),
            cache_lines: Vec::new(),
        }
    };
    [global(), shared()]
        .into_iter()
        .flatten()
        .filter(|(_, requests, ..)| *requests > 0.0)
        .map(describe)
        .collect()
}

/// The counters cannot tell whose an atomic is. But a reduction's go by the teams, which poll for
/// their turn, and those in the loop's body go by the iterations: one for each warp's worth.
fn may_be_the_reductions(kernel: &Kernel, requests: f64) -> bool {
    const FOR_EACH_TEAM: f64 = 16.0;
    const ITERATIONS_FOR_EACH: f64 = 64.0;
    let teams = kernel.teams.map_or(1.0, |extent| extent.map(f64::from).iter().product());
    let most = (FOR_EACH_TEAM * teams).max(kernel.trip_count.unwrap_or(0) as f64 / ITERATIONS_FOR_EACH);
    !kernel.inside.reductions.is_empty() && requests <= most * kernel.counted_launches as f64
}

/// None unless the default counters were read.
pub fn verdict(kernel: &Kernel, limits: Option<Limits>) -> Option<Verdict> {
    let get = |metric| kernel.counters.get(metric).copied();
    let (time, launches) = (get(metrics::DURATION)?, kernel.counted_launches as f64);
    let (dram, occupancy, atomic_unit) =
        (get(metrics::DRAM_THROUGHPUT)?, get(metrics::OCCUPANCY)?, get(metrics::BUSIEST_ATOMIC_UNIT)?);
    let moved = get(metrics::DRAM_READ)? + get(metrics::DRAM_WRITTEN)?;
    let global_atomics = (get(metrics::GLOBAL_ATOMICS)? + get(metrics::GLOBAL_REDUCTIONS)?) / launches;
    let shared_atomics = 100.0 * get(metrics::SHARED_ATOMICS)? / get(metrics::INSTRUCTIONS)?.max(1.0);
    let blocks = kernel.teams.map(|extent| extent.map(f64::from).iter().product::<f64>());
    let too_few_blocks =
        blocks.zip(limits).filter(|(blocks, limits)| *blocks < f64::from(limits.multiprocessors) / 2.0);

    let (bound_by, reason) = if time / launches < LAUNCH_BOUND_BELOW_NS {
        (
            "launch_cost",
            format!(
                "it runs for {}, about what a launch costs. Fuse kernels, or give each more work",
                duration(Nanos((time / launches) as u64))
            ),
        )
    } else if atomic_unit >= ATOMIC_UNIT_BUSY_PERCENT {
        let advice = if may_be_the_reductions(kernel, global_atomics * launches) {
            "They are its reduction's: use fewer teams"
        } else {
            "Reduce within a block first"
        };
        (
            "atomics",
            format!(
                "the busiest L2 atomic unit is {atomic_unit:.0}% busy, with {global_atomics:.0} global atomic requests a launch. {advice}"
            ),
        )
    } else if dram >= DRAM_BUSY_PERCENT {
        (
            "memory",
            format!(
                "DRAM is at {dram:.0}% of its peak ({}, {} a launch). Move fewer bytes",
                rate(moved * 1e9 / time),
                bytes(Bytes((moved / launches) as u64))
            ),
        )
    } else if shared_atomics >= SHARED_ATOMICS_PERCENT {
        (
            "atomics",
            format!(
                "{shared_atomics:.0}% of its instructions are shared-memory atomics, and DRAM is at {dram:.0}%. Combine in registers first"
            ),
        )
    } else if let Some((blocks, limits)) = too_few_blocks {
        (
            "low_occupancy",
            format!(
                "its grid of {blocks} leaves most of the {} multiprocessors idle. Launch more blocks",
                limits.multiprocessors
            ),
        )
    } else if occupancy < LOW_OCCUPANCY_PERCENT {
        let possible = kernel
            .theoretical_occupancy
            .map_or(String::new(), |share| format!(" of a possible {:.0}%", 100.0 * share));
        (
            "low_occupancy",
            format!(
                "occupancy is {occupancy:.0}%{possible}, and DRAM is at {dram:.0}%. Use more threads, or fewer registers or less shared memory"
            ),
        )
    } else {
        (
            "other",
            format!(
                "DRAM is at {dram:.0}%, atomics at {atomic_unit:.0}% and occupancy at {occupancy:.0}%, which leaves arithmetic, caches or latency"
            ),
        )
    };
    Some(Verdict { bound_by, reason })
}
