//! Turns a run's events into a [`Report`]: each process into a `summary`, which are merged.

mod cache;
pub(crate) mod durations;
mod findings;
mod gather;
mod gpu;
mod overhead;
mod phases;
mod ranks;
mod rows;
mod summary;
mod sweep;
mod tally;
pub(crate) mod threads;
pub mod waste;

use crate::report::{Report, Time};
use crate::run::Run;
use crate::selection::Selection;
use crate::symbols::Symbols;
use crate::{Error, ending};
use gather::Gathering;
use offscope_trace::definition::Unseen;
use summary::Summary;

pub(crate) use findings::finish as finish_findings;
pub(crate) use gpu::occupancy;
pub(crate) use rows::place;

/// `progress` is told of each further number of bytes read.
pub fn analyse(run: &Run, selection: &Selection, progress: &mut dyn FnMut(u64)) -> Result<Report, Error> {
    Ok(finish(Gathering::new(run, selection)?.quickly(progress)?, run, selection).0)
}

/// Also returns, for each charge that `observer` was told of, the place of its finding in the report.
pub fn analyse_with(
    run: &Run,
    selection: &Selection,
    observer: &mut dyn waste::Observer,
    progress: &mut dyn FnMut(u64),
) -> Result<(Report, Vec<Option<usize>>), Error> {
    Ok(finish(Gathering::new(run, selection)?.observed(observer, progress)?, run, selection))
}

/// Leaves each rank's summary beside its events, so that a report need only merge them.
pub fn summarise(run: &Run) -> Result<(), Error> {
    Gathering::new(run, &Selection::default())?.quickly(&mut |_| {}).map(drop)
}

fn finish(mut summary: Summary, run: &Run, selection: &Selection) -> (Report, Vec<Option<usize>>) {
    let filtered = !selection.is_everything();
    run.warnings.iter().for_each(|warning| summary.lose(Unseen::Nothing, warning.clone()));
    if summary.lost_events > 0 {
        summary.lose(Unseen::KernelsAndTransfers, ending::lost(summary.lost_events));
    }
    if summary.processes.is_empty() && !filtered {
        match run.outcomes.iter().find_map(|outcome| Some((&outcome.program, outcome.obstacle.as_ref()?))) {
            Some((program, obstacle)) => {
                summary.lose(Unseen::KernelsAndTransfers, format!("the trace is empty: {program} {obstacle}"))
            }
            None => match run.outcomes.iter().find_map(|outcome| outcome.job.traced.as_ref()) {
                Some(list) => summary.lose(
                    Unseen::Nothing,
                    format!("the trace is empty: --ranks {list} names no rank that offloaded"),
                ),
                None => summary.lose(Unseen::Nothing, NO_OFFLOADING.into()),
            },
        }
    }
    let missing = if filtered { Vec::new() } else { ranks::find_missing(&mut summary, run) };
    let Summary { mut processes, mut devices, rows, mut waste, unseen, job, phases, .. } = summary;
    processes.sort_by_key(|process| (process.rank, process.pid));
    devices.sort_by_key(|device| (device.rank, device.pid));
    let mut report = Report {
        filtered,
        complete: unseen == Unseen::Nothing && !summary.has_unfinished,
        events: summary.events,
        lost_events: summary.lost_events,
        estimated_recording_ns: summary.recording,
        warnings: summary.warnings,
        time: Time::zero(),
        processes,
        devices,
        ..Report::new(run)
    };
    report.processes.iter().for_each(|process| report.time += process.time);
    report.warnings.extend(ending::warnings(&report.processes, if filtered { &[] } else { &run.outcomes }));
    rows.fill(&mut report, unseen);
    phases.fill(&mut report, unseen);
    if report.complete
        && !filtered
        && job.traced.is_none()
        && report.paused_ns.is_none()
        && missing.is_empty()
    {
        report.findings.extend(ranks::shared_devices(&report.devices));
    }
    report.ranks =
        ranks::compare(&report.processes, job, if filtered { &[] } else { &run.outcomes }, missing);
    report.findings.extend(crate::images::join::findings(&report.kernels));
    let sees_all = unseen == Unseen::Nothing && !report.processes.is_empty();
    waste.fill(&mut report, sees_all);
    report.findings.extend(threads::findings(&report.kernels));

    let (mut symbols, lookups) = (Symbols::default(), summary.lookups);
    report.warnings.extend(lookups.changed.iter().map(|path| ending::rebuilt(path)));
    report.warnings.extend(lookups.lacks_debug_information.then(|| NO_DEBUG_INFORMATION.into()));
    symbols.lookups = lookups;
    findings::finish(&mut report.findings, &mut symbols);
    if run.outcomes.iter().any(|outcome| outcome.counters)
        && report.kernels.iter().all(|kernel| kernel.counters.is_empty())
    {
        report.warnings.push(NO_COUNTERS.into());
    }
    let charges = waste.findings_of_charges(&report.findings);
    (report, charges)
}

const NO_COUNTERS: &str = "no kernel has counters: they are read on CPUs and, outside graphs, on NVIDIA GPUs, for the \
    kernels and launches chosen";

const NO_OFFLOADING: &str = "the trace is empty: no process offloaded through OpenMP, OpenCL, CUDA or HIP. \
    An OpenMP program must be built with -fopenmp (by clang, with -fopenmp-targets or --offload-arch too) and \
    a shared runtime, and a wrapper that starts it must pass on LD_PRELOAD and the OFFSCOPE_ variables";

const NO_DEBUG_INFORMATION: &str = "some code has no debug information. Counts and times are exact without it; \
    compiling with -g adds files, lines and the names of mapped variables, and does not slow the program";
