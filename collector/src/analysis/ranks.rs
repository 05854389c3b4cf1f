//! Compares the ranks of a job: their times, their devices, and which of them have gone.

use super::summary::Summary;
use crate::report::ranks::{Ranks, Spread, Straggler};
use crate::report::units::{count, counted, runs_of};
use crate::report::{Device, Finding, Process, Time};
use crate::run::Run;
use offscope_trace::definition::Unseen;
use offscope_trace::folder::{Job, Outcome};
use offscope_trace::settings::Numbers;
use offscope_trace::units::Nanos;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

/// A launcher that claims more ranks is not believed.
const MOST_RANKS: u32 = 1 << 22;
/// A straggler works a fifth longer than the median rank, and longer by this much at least.
const LEAST_EXCESS: Nanos = Nanos(10_000_000);

type Part = (&'static str, fn(&Time) -> Option<Nanos>);

/// What a rank does itself, as against waiting for others.
const WORK: [Part; 6] = [
    ("kernels", |time| time.kernels_ns),
    ("transfers", |time| time.transfers_ns),
    ("allocation", |time| time.allocation_ns),
    ("waiting", |time| Some(time.waiting_ns)),
    ("runtime", |time| Some(time.runtime_ns)),
    ("host", |time| Some(time.host_ns)),
];
const OTHERS: [Part; 2] = [("mpi", |time| Some(time.mpi_ns)), ("wall", |time| Some(time.wall_ns))];

impl Spread {
    /// `None` for fewer than two ranks. Of an even number, the median is the lower of the middle two.
    pub(super) fn of(times: impl Iterator<Item = (u32, Nanos)>) -> Option<Self> {
        let mut times: Vec<_> = times.map(|(rank, time)| (time, rank)).collect();
        times.sort_unstable();
        let [(least_ns, least_rank), .., (most_ns, most_rank)] = times[..] else { return None };
        let (ranks, median_ns) = (times.len() as u32, times[(times.len() - 1) / 2].0);
        Some(Self { ranks, least_ns, least_rank, median_ns, most_ns, most_rank })
    }
}

/// The ranks that should have left a trace or an outcome, and have left neither.
pub fn find_missing(summary: &mut Summary, run: &Run) -> Vec<u32> {
    let job = run.outcomes.iter().map(|outcome| &outcome.job).fold(&summary.job, Ord::max).clone();
    let (size, chosen) = (
        job.ranks.unwrap_or(0).min(MOST_RANKS),
        job.traced.as_deref().and_then(|list| list.parse::<Numbers>().ok()),
    );
    let traced = summary.processes.iter().filter_map(|process| process.rank);
    // A batch script has a rank too, but no size.
    let of_ranks = run.outcomes.iter().filter(|outcome| outcome.job.ranks.is_some());
    let known: BTreeSet<_> = traced.chain(of_ranks.filter_map(|outcome| outcome.rank)).collect();
    let is_missing =
        |rank: &u32| !known.contains(rank) && chosen.as_ref().is_none_or(|chosen| chosen.contains(*rank));
    let missing: Vec<_> = (0..size).filter(is_missing).collect();
    let which = format!(
        "{} of the job's {} ranks ({})",
        count(missing.len() as u64),
        count(size.into()),
        runs_of(&missing)
    );
    let launcher = run.outcomes.iter().find(|outcome| outcome.job.ranks.is_none());
    match launcher {
        _ if missing.is_empty() => {}
        Some(launcher) if launcher.status == Some(0) => summary.lose(
            Unseen::Nothing,
            format!("{which} left no trace: they never offloaded, or ran on other hosts"),
        ),
        _ => summary.lose(
            Unseen::KernelsAndTransfers,
            format!("{which} were not traced, were killed, or are still running"),
        ),
    }
    summary.job = job;
    missing
}

pub fn compare(processes: &[Process], job: Job, outcomes: &[Outcome], missing: Vec<u32>) -> Option<Ranks> {
    let mut times = BTreeMap::<u32, Time>::new();
    for process in processes {
        process.rank.inspect(|rank| *times.entry(*rank).or_insert_with(Time::zero) += process.time);
    }
    if times.len() < 2 && job.ranks < Some(2) {
        return None;
    }
    let killed =
        outcomes.iter().filter(|outcome| outcome.signal.is_some()).filter_map(|outcome| outcome.rank);
    let died = processes.iter().filter(|process| process.died).filter_map(|process| process.rank);
    let died: BTreeSet<_> = died.chain(killed).collect();
    let failures = outcomes
        .iter()
        .filter(|outcome| outcome.job.ranks.is_some() && outcome.status.is_some_and(|status| status != 0));
    let exits = processes.iter().filter(|process| process.clean_exit && process.status != Some(0));
    let failed: BTreeSet<_> =
        failures.filter_map(|outcome| outcome.rank).chain(exits.filter_map(|process| process.rank)).collect();
    let spread = |part: &dyn Fn(&Time) -> Option<Nanos>| {
        let all: Option<Vec<_>> = times.iter().map(|(rank, time)| Some((*rank, part(time)?))).collect();
        Spread::of(all?.into_iter())
    };
    let time: BTreeMap<_, _> =
        WORK.iter().chain(&OTHERS).filter_map(|(name, part)| Some((*name, spread(part)?))).collect();

    let work = |time: &Time| WORK.iter().filter_map(|(_, part)| part(time)).sum::<Nanos>();
    let usual = spread(&|time| Some(work(time))).map_or(Nanos(u64::MAX), |spread| spread.median_ns);
    let straggler = |(rank, own): (&u32, &Time)| {
        let excess_ns =
            Some(work(own) - usual).filter(|excess| *excess >= LEAST_EXCESS && excess.0 >= usual.0 / 5)?;
        let excesses =
            WORK.iter().filter_map(|(name, part)| Some((part(own)? - time.get(name)?.median_ns, *name)));
        Some(Straggler { rank: *rank, working_ns: work(own), excess_ns, mostly: excesses.max()?.1 })
    };
    let mut stragglers: Vec<_> = times.iter().filter_map(straggler).collect();
    stragglers.sort_by_key(|straggler| Reverse(straggler.excess_ns));
    Some(Ranks {
        size: job.ranks,
        chosen: job.traced,
        traced: times.len() as u32,
        missing,
        died: died.into_iter().collect(),
        failed: failed.into_iter().collect(),
        stragglers,
        time,
    })
}

/// One finding for all the hosts on which ranks share a device while another of its kind is idle.
/// Without all of a job's ranks, no device is known to be idle.
pub fn shared_devices(devices: &[Device]) -> Option<Finding> {
    // Ranks that are each shown one GPU all call it device 0, so only an identity tells them apart.
    let mut hosts = BTreeMap::<_, BTreeMap<_, (u16, BTreeSet<u32>)>>::new();
    for device in devices {
        let (identity, number) = (&device.identity, device.identity.is_none().then_some(device.number));
        let (_, users) = hosts
            .entry((&device.host, &device.name))
            .or_default()
            .entry((identity, number))
            .or_insert((device.number, [].into()));
        users.extend((device.kernels + device.transfers > 0).then_some(device.rank.unwrap_or(u32::MAX)));
    }
    let crowded = hosts.iter().filter_map(|((host, _), devices)| {
        let idle: Vec<_> = devices
            .values()
            .filter(|(_, users)| users.is_empty())
            .map(|(number, _)| u32::from(*number))
            .collect();
        let (number, users) = devices.values().max_by_key(|(_, users)| users.len())?;
        let ranks: Vec<_> = users.iter().copied().filter(|rank| *rank != u32::MAX).collect();
        (ranks.len() > 1 && !idle.is_empty()).then_some((host, number, ranks, idle))
    });
    let mut crowded: Vec<_> = crowded.collect();
    crowded.iter_mut().for_each(|(.., idle)| idle.sort_unstable());
    let (host, number, ranks, idle) = crowded.first()?;
    let others = if crowded.len() > 1 {
        format!(", and so on {}", counted(crowded.len() as u64 - 1, "more host"))
    } else {
        String::new()
    };
    let idle = format!(
        "device{} {} idle",
        if idle.len() > 1 { "s" } else { "" },
        runs_of(idle) + if idle.len() > 1 { " are" } else { " is" }
    );
    Some(Finding {
        kind: "shared_device",
        count: crowded.iter().map(|(_, _, ranks, _)| ranks.len() as u64).sum(),
        summary: format!("ranks {} share device {number} of {host} while {idle}{others}", runs_of(ranks)),
        advice: "Give each rank of a host a device of its own: pass its rank on the host, modulo the number of devices, to \
                 omp_set_default_device, cudaSetDevice or hipSetDevice, or have the launcher bind them (srun --gpus-per-task=1)."
            .into(),
        ..Finding::default()
    })
}
