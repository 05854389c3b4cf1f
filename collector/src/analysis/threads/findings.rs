//! What to change about a kernel's atomics, locks and reductions.

use crate::analysis::findings::LEAST_COST;
use crate::report::inside::{Atomic, Lock, Reduction, Sharing};
use crate::report::units::{count, counted, duration};
use crate::report::{Finding, Kernel, percent};
use offscope_trace::units::Nanos;
use std::collections::BTreeMap;

/// A smaller part of a kernel's time is not worth a change.
const LEAST_ATOMICS_SHARE: f64 = 0.02;
const LEAST_WAITING_SHARE: f64 = 0.1;

const CONTENTION: &str = "Each update waits for its cache line to come from another core. Use a reduction, \
    such as reduction(+: sum) or reduction(+: bins[0:n]), or give each thread a private copy and merge them at the end.";
const BUFFER_CONTENTION: &str = "Each update waits for its cache line to come from another core. Let each work-group \
    add up a copy in local memory, with memory_scope_work_group, and merge that into the buffer once at its end.";
const FALSE_SHARING: &str = "The threads share no data, but a cache line moves between their cores as a whole. \
    Keep each thread's words together, and pad them to 64 bytes apart from those of any other thread.";
const GLOBAL_CONTENTION: &str = "Updates of one address take turns. Use a reduction, or let each block add up a \
    private copy in shared memory and merge it at the end.";
const SHARED_CONTENTION: &str = "A block's updates of one address take turns. Use a reduction, or let each thread \
    or warp add up a private copy, in registers where it fits, and merge them at the end.";
const WAITING: &str = "Threads pass this place one at a time. Where it only accumulates, use a reduction or private \
    copies. Otherwise move work out of it, or give separate data separate locks.";

/// One for each kind, variable and place. Where kernels share one, the costliest tells of it.
pub fn all(kernels: &[Kernel]) -> Vec<Finding> {
    let mut found = Vec::new();
    for kernel in kernels {
        found.extend(kernel.inside.atomics.iter().filter_map(|atomic| of_atomic(kernel, atomic)));
        found.extend(kernel.inside.locks.iter().filter_map(of_lock));
        found.extend(kernel.inside.reductions.iter().filter_map(|reduction| of_reduction(kernel, reduction)));
    }
    found.sort_by_key(|finding| std::cmp::Reverse(finding.cost_ns));
    let mut merged = BTreeMap::new();
    for finding in found {
        let key = (finding.kind, finding.variable.clone(), finding.place.clone());
        let (count, cost) = (finding.count, finding.cost_ns);
        let add = |first: &mut Finding| {
            first.count = first.count.saturating_add(count);
            first.cost_ns = first.cost_ns.zip(cost).map(|(first, cost)| first + cost);
        };
        merged.entry(key).and_modify(add).or_insert(finding);
    }
    merged.into_values().collect()
}

fn of_atomic(kernel: &Kernel, atomic: &Atomic) -> Option<Finding> {
    let kind = match atomic.verdict {
        Sharing::Contended => "atomic_contention",
        Sharing::FalselyShared => "false_sharing",
        _ => return None,
    };
    let finding =
        Finding { kind, place: atomic.place.clone(), cost_ns: atomic.cost_ns, ..Finding::default() };
    if let Some((space, count)) = atomic.space.zip(atomic.requests) {
        let share = percent(atomic.share?);
        let (load, advice) = match space {
            "global" => (format!("keep the busiest atomic unit {share} busy"), GLOBAL_CONTENTION),
            _ => (format!("are {share} of its instructions"), SHARED_CONTENTION),
        };
        let summary =
            format!("{} of {} to {space} memory {load}", counted(count, "atomic request"), kernel.name);
        let variable = Some(format!("({space} memory)"));
        return Some(Finding { variable, count, summary, advice: advice.into(), ..finding });
    }
    let (cost, time) = (atomic.cost_ns?, kernel.total_ns?);
    let (what, advice) = match atomic.verdict {
        Sharing::Contended if atomic.space.is_some() => ("the same words", BUFFER_CONTENTION),
        Sharing::Contended => ("the same words", CONTENTION),
        _ => ("different words of the same cache lines", FALSE_SHARING),
    };
    let (threads, operation) = (atomic.threads?, atomic.operation?);
    let who = if threads > 1 { format!("{threads} threads") } else { "threads".to_owned() };
    let which = if atomic.place.line.is_none() { format!(" at {}", kernel.place) } else { String::new() };
    let summary = format!(
        "{who} update {what} in {}, by an atomic {operation} (about {} of {} in the kernel{which})",
        atomic.target(),
        duration(cost),
        duration(time)
    );
    (cost >= LEAST_COST && cost.0 as f64 >= LEAST_ATOMICS_SHARE * time.0 as f64).then(|| Finding {
        variable: atomic.variable.clone(),
        count: kernel.count,
        summary,
        advice: advice.into(),
        ..finding
    })
}

fn of_lock(lock: &Lock) -> Option<Finding> {
    let (each, share) = (Nanos(lock.waited_ns?.0 / lock.threads.max(1)), lock.share?);
    let about = if lock.estimated { "about " } else { "" };
    (lock.shared && share >= LEAST_WAITING_SHARE && each >= LEAST_COST).then(|| Finding {
        kind: "lock_waiting",
        place: lock.place.clone(),
        count: lock.count,
        cost_ns: Some(each),
        summary: format!(
            "threads wait for `{}` {about}{} of their time in the kernel ({} each, in {} passes)",
            lock.api,
            percent(share),
            duration(each),
            count(lock.count)
        ),
        advice: WAITING.into(),
        ..Finding::default()
    })
}

fn of_reduction(kernel: &Kernel, reduction: &Reduction) -> Option<Finding> {
    let work = reduction.loop_ns.or(kernel.total_ns).filter(|_| reduction.outweighs_work)?;
    let barrier = reduction.barrier_ns.unwrap_or_default() - reduction.late_ns.unwrap_or_default();
    let uneven = Nanos((reduction.imbalance.unwrap_or(0.0) * work.0 as f64) as u64).min(barrier);
    // Those who have done combining wait in the barrier for those who have not.
    let own = reduction.combining_ns.unwrap_or_default();
    let others = barrier - uneven;
    let combining = match others {
        Nanos(0) => "combining".to_owned(),
        _ => format!("combining ({}) and waiting for the others to combine", duration(own)),
    };
    let parts = [
        (
            reduction.result.total_ns()?,
            "moving its result",
            "Keep the result on the device, with `target data` around the calls, and fetch it only when the host needs \
             it. Or give each launch more work, as by fusing several reductions into one construct.",
        ),
        (
            own + others,
            combining.as_str(),
            "Every thread merges its whole private copy. Reduce less data, or give each thread more work between reductions.",
        ),
        (
            uneven,
            "waiting for the slowest thread",
            "Unless some threads lacked a core, their shares of the loop are uneven. Try schedule(dynamic) or schedule(guided).",
        ),
    ];
    let cost: Nanos = parts.iter().map(|(time, ..)| *time).sum();
    let (most, what, advice) = parts.into_iter().max_by_key(|(time, ..)| *time)?;
    let variables = &reduction.result.variables;
    let variable = (!variables.is_empty()).then(|| variables.join(", "));
    let subject = variable.as_ref().map_or(String::new(), |variable| format!(" of {variable}"));
    let [all, work, most] = [cost, work, most].map(duration);
    (cost >= LEAST_COST).then(|| Finding {
        kind: "costly_reduction",
        variable,
        place: if reduction.place.line.is_some() { &reduction.place } else { &kernel.place }.clone(),
        count: reduction.count,
        cost_ns: Some(cost),
        summary: format!("the reduction{subject} costs {all} for {work} of work, with {most} in {what}"),
        advice: advice.into(),
        ..Finding::default()
    })
}
