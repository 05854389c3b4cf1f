//! The sections of the text report that look inside kernels.

use super::{listing, more};
use crate::report::inside::{Atomic, Sharing};
use crate::report::table::{known, paragraph};
use crate::report::units::{count, counted, duration, number};
use crate::report::{Kernel, percent};
use offscope_trace::counters::{IPC, TASK_CLOCK};
use offscope_trace::units::Nanos;

/// Unless all are asked for, an atomic with a smaller share of its kernel is left out.
const HOT: f64 = 0.01;

/// On a screen that findings crowd, reductions are listed only if one of them is a finding too.
pub fn sections(kernels: &[Kernel], limit: usize, is_crowded: bool) -> [String; 4] {
    let is_costly =
        kernels.iter().flat_map(|kernel| &kernel.inside.reductions).any(|reduction| reduction.outweighs_work);
    let reductions = if is_costly || !is_crowded { reductions(kernels, limit) } else { String::new() };
    [counters(kernels, limit), atomics(kernels, limit), locks(kernels, limit), reductions]
}

fn section(title: &str, items: Vec<String>, limit: usize) -> String {
    if items.is_empty() {
        return String::new();
    }
    format!("{title}\n{}{}", items[..items.len().min(limit)].concat(), more(items.len(), limit))
}

fn counters(kernels: &[Kernel], limit: usize) -> String {
    let describe = |kernel: &Kernel| {
        let clock = duration(Nanos(*kernel.counters.get(TASK_CLOCK)? as u64));
        let others = kernel.counters.iter().filter(|(name, _)| *name != TASK_CLOCK).map(|(name, value)| {
            if name == IPC { format!(", IPC {value:.2}") } else { format!(", {} {name}", number(*value)) }
        });
        let scaled =
            kernel.inside.counted_share.filter(|share| *share < 1.0).map_or(String::new(), |share| {
                format!(" (multiplexed: scaled up from {} of the time)", percent(share.min(0.99)))
            });
        let (name, place, launches) = (&kernel.name, &kernel.place, count(kernel.counted_launches));
        let others: String = others.collect();
        Some(paragraph(
            "  ",
            &format!("{name} ({place}, {launches} counted): {clock} of CPU time{others}{scaled}"),
        ))
    };
    section("Counters on the CPU, over all threads", kernels.iter().filter_map(describe).collect(), limit)
}

fn atomics(kernels: &[Kernel], limit: usize) -> String {
    let describe = |kernel: &Kernel| {
        let summary = match &kernel.inside.sampling {
            None if kernel.inside.atomics.is_empty() => return None,
            None => "from the GPU's counters".to_owned(),
            Some(sampling) => {
                let samples = counted(sampling.samples, "sample");
                match (sampling.atomics_share, sampling.reduction_atomics_share.filter(|share| *share >= HOT))
                {
                    (None, _) => format!("not enough samples ({}). Give it more time", sampling.samples),
                    (Some(share), of_reductions) => format!(
                        "{} of the time in atomics{} ({samples} of {})",
                        percent(share),
                        of_reductions.map_or(String::new(), |share| format!(
                            ", and {} in its reductions'",
                            percent(share)
                        )),
                        counted(sampling.threads as u64, "thread")
                    ),
                }
            }
        };
        let is_hot =
            |atomic: &&Atomic| limit == usize::MAX || atomic.requests.is_some() || atomic.share >= Some(HOT);
        let hot: Vec<_> = kernel.inside.atomics.iter().filter(is_hot).collect();
        let lines: String = hot.iter().take(limit).map(|hot| paragraph("    ", &atomic(hot))).collect();
        Some(
            paragraph("  ", &format!("{} ({}): {summary}", kernel.name, kernel.place))
                + &lines
                + &more(hot.len(), limit),
        )
    };
    section("Atomics", kernels.iter().filter_map(describe).collect(), limit)
}

impl Sharing {
    pub fn words(self) -> &'static str {
        match self {
            Self::Contended => "contended",
            Self::FalselyShared => "falsely shared",
            Self::Uncontended => "uncontended",
            Self::Scattered => "scattered over too many cache lines to tell",
            Self::NotEnoughSamples => "not enough samples",
            Self::Reduction => "charged to the reduction",
        }
    }
}

fn atomic(atomic: &Atomic) -> String {
    let verdict = atomic.verdict.words();
    let share = known(atomic.share, percent);
    if let Some((space, requests)) = atomic.space.zip(atomic.requests) {
        let load =
            if space == "global" { "of the busiest atomic unit's time" } else { "of the instructions" };
        return format!("{space} memory: {}, {share} {load}: {verdict}", counted(requests, "request"));
    }
    let (operation, threads) = (atomic.operation.unwrap_or_default(), atomic.threads.unwrap_or(0) as u64);
    let share = atomic.share.map_or(String::new(), |_| format!(", {share}"));
    format!(
        "{}  {operation} on {} by {}{share}: {verdict}",
        atomic.place,
        atomic.target(),
        counted(threads, "thread")
    )
}

fn locks(kernels: &[Kernel], limit: usize) -> String {
    let mut all: Vec<_> = kernels
        .iter()
        .flat_map(|kernel| kernel.inside.locks.iter().map(move |lock| (kernel, lock)))
        .collect();
    all.sort_by_key(|(_, lock)| std::cmp::Reverse(lock.waited_ns));
    let rows = all.into_iter().map(|(kernel, lock)| {
        let about = if lock.estimated { "about " } else { "" };
        vec![
            format!("  {}", lock.api),
            lock.place.to_string(),
            kernel.place.to_string(),
            count(lock.count),
            count(lock.threads),
            lock.waited_ns.map_or("not enough samples".into(), |time| about.to_owned() + &duration(time)),
            lock.share.map(percent).unwrap_or_default(),
        ]
    });
    listing(3, &["Lock", "taken at", "in kernel", "count", "threads", "all waiting", "share"], rows, limit)
}

fn reductions(kernels: &[Kernel], limit: usize) -> String {
    let rows = kernels.iter().flat_map(|kernel| {
        kernel.inside.reductions.iter().map(move |reduction| {
            // Without debug information only the kernel has a line.
            let place = if reduction.place.line.is_some() { &reduction.place } else { &kernel.place };
            let on_cpu = |text: String| if reduction.threads.is_some() { text } else { "-".into() };
            vec![
                format!("  {place}"),
                reduction.result.variables.join(", "),
                count(reduction.count),
                known(reduction.loop_ns.or(kernel.total_ns), duration),
                on_cpu(known(reduction.combining_ns, duration)),
                on_cpu(known(reduction.barrier_ns, duration)),
                on_cpu(known(reduction.imbalance, percent)),
                if reduction.result.copies.count == Some(0) {
                    "-".into()
                } else {
                    known(reduction.result.total_ns(), duration)
                },
            ]
        })
    });
    let heading = ["Reduction", "result", "count", "work", "combining", "barrier", "imbalance", "moving it"];
    let all = || kernels.iter().flat_map(|kernel| &kernel.inside.reductions);
    let late: Nanos = all().filter_map(|reduction| reduction.late_ns).sum();
    let barriers: Nanos = all().filter_map(|reduction| reduction.barrier_ns).sum();
    let note = (late.0 > barriers.0 / 2).then(|| {
        let why = "they were busy before the loop, asleep or without a core";
        paragraph(
            "  ",
            &format!("{} of the barriers went to waiting for late threads: {why}.", duration(late)),
        )
    });
    listing(2, &heading, Vec::from_iter(rows).into_iter(), limit) + &note.unwrap_or_default()
}
