//! Compares the reports of two runs, field for field as `diff --json` prints it.

mod limit;
mod matching;
mod noise;
mod pairing;
pub mod text;

pub use limit::{Limit, Outcome, Percent};
pub use noise::Verdict;

use crate::report::ranks::Ranks;
use crate::report::units::counted;
use crate::report::{Amount, Finding, Kernel, Report, Time, Totals, Variable};
use crate::symbols::Place;
use offscope_trace::units::Nanos;
use rustc_hash::FxHashSet;
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::BTreeSet;

/// Changes when a field goes or changes its meaning.
const SCHEMA: u32 = 1;

#[derive(Serialize)]
pub struct Diff<'a> {
    pub schema: u32,
    pub before: Side<'a>,
    pub after: Side<'a>,
    /// Of offload time.
    #[serde(flatten)]
    pub change: Change,
    pub limit: Option<Limit>,
    pub kernels: Vec<KernelChange<'a>>,
    pub variables: Vec<VariableChange<'a>>,
    pub findings: Findings<'a>,
    pub warnings: Vec<String>,
}

#[derive(Serialize)]
pub struct Side<'a> {
    pub run: &'a str,
    pub offload_ns: Option<Nanos>,
    /// The reasons why that is unknown, or only a lower bound.
    pub doubts: Vec<String>,
    pub time: Time,
    pub totals: &'a Totals,
}

#[derive(Clone, Copy, Default, Serialize)]
pub struct Change {
    pub change_ns: Option<i64>,
    pub change_percent: Option<f64>,
}

#[derive(Serialize)]
pub struct KernelChange<'a> {
    /// This and the place are the later ones.
    pub name: &'a str,
    #[serde(flatten)]
    pub place: &'a Place,
    pub verdict: Verdict,
    #[serde(flatten)]
    pub change: Change,
    /// How far the median launch may move before that is a change.
    pub noise_ns: Option<u64>,
    pub before: Option<&'a Kernel>,
    pub after: Option<&'a Kernel>,
}

#[derive(Serialize)]
pub struct VariableChange<'a> {
    pub name: Option<&'a str>,
    pub change_count: i64,
    pub change_bytes: i64,
    #[serde(flatten)]
    pub change: Change,
    pub before: Option<&'a Variable>,
    pub after: Option<&'a Variable>,
}

#[derive(Default, Serialize)]
pub struct Findings<'a> {
    pub fixed: Vec<&'a Finding>,
    pub new: Vec<&'a Finding>,
    pub remaining: Vec<Both<'a>>,
    /// Those of one run which the other cannot rule out.
    pub unchecked: Vec<Both<'a>>,
}

#[derive(Serialize)]
pub struct Both<'a> {
    pub before: Option<&'a Finding>,
    pub after: Option<&'a Finding>,
}

impl<'a> Diff<'a> {
    pub fn new(before: &'a Report, after: &'a Report, limit: Option<Percent>) -> Self {
        let reports = [before, after];
        let (kernels, variables) = (matching::kernels(reports), matching::variables(reports));
        let findings = matching::findings(reports, &kernels, &variables);
        let mut kernels: Vec<_> = kernels.into_iter().filter_map(KernelChange::new).collect();
        kernels.sort_by_key(|row| Reverse((row.verdict != Verdict::Noise, row.change.size())));
        let findings = Findings::new(reports, findings, &kernels);
        let mut variables: Vec<_> = variables.into_iter().filter_map(VariableChange::new).collect();
        variables.sort_by_key(|row| {
            Reverse((row.change_bytes.unsigned_abs(), row.change_count.unsigned_abs(), row.change.size()))
        });
        let (before, after) = (Side::new(before, after), Side::new(after, before));
        Self {
            schema: SCHEMA,
            change: Change::new([before.offload_ns, after.offload_ns]),
            limit: limit.map(|percent| Limit::judge(percent, &before, &after)),
            warnings: warnings(reports, [&before, &after]),
            before,
            after,
            kernels,
            variables,
            findings,
        }
    }
}

impl<'a> Side<'a> {
    fn new(report: &'a Report, other: &Report) -> Self {
        let time = report.time;
        let untimed = report.kernels.iter().any(|row| row.untimed > row.host_fallbacks)
            || report.transfers.iter().any(|row| row.total_ns.is_none());
        let [fallbacks, others] = [report, other]
            .map(|report| report.kernels.iter().map(|row| row.untimed.min(row.host_fallbacks)).sum::<u64>());
        // Regions that both runs leave to the host are host code in both.
        let has_fallen_back =
            fallbacks > others || (fallbacks > 0 && Some(fallbacks) == report.totals.kernels);
        let doubts = [
            report.processes.is_empty().then(|| "nothing was traced".to_owned()),
            (report.filtered && report.events == 0).then(|| "the filters leave nothing of it".to_owned()),
            cut_short(report, other),
            untimed.then(|| "some kernels or transfers were not timed".to_owned()),
            has_fallen_back
                .then(|| format!("{} fell back to the host, untimed", counted(fallbacks, "region"))),
        ];
        let measured = [time.kernels_ns, time.transfers_ns, time.allocation_ns].into_iter().flatten();
        let offload = measured.sum::<Nanos>() + time.waiting_ns + time.runtime_ns;
        Self {
            run: &report.run,
            offload_ns: (!report.processes.is_empty()).then_some(offload),
            doubts: doubts.into_iter().flatten().collect(),
            time,
            totals: &report.totals,
        }
    }
}

/// Pauses that differ by less differ by chance.
const LEAST_PAUSE: Nanos = Nanos(10_000_000);

/// Why a trace may lack work that the other has.
fn cut_short(report: &Report, other: &Report) -> Option<String> {
    let endings: BTreeSet<_> = other.processes.iter().map(|process| &process.ending).collect();
    let failed = report
        .processes
        .iter()
        .find(|process| process.died || !(process.status == Some(0) || endings.contains(&process.ending)));
    let [own, others] = [report, other].map(|report| report.ranks.as_ref());
    let chosen = own.and_then(|ranks| ranks.chosen.as_ref());
    let missing = |ranks: Option<&Ranks>| ranks.map_or(0, |ranks| ranks.missing.len());
    failed
        .map(|process| format!("a process {}", process.ending))
        .or_else(|| (!report.complete).then(|| "the trace is incomplete".to_owned()))
        .or_else(|| {
            // Like pauses are taken to hide like work.
            let is_longer = |own: &Nanos| {
                other.paused_ns.is_none_or(|others| own.0 > others.0 + others.0 / 4 + LEAST_PAUSE.0)
            };
            report
                .paused_ns
                .filter(is_longer)
                .map(|_| "recording was paused for longer than in the other run".into())
        })
        .or_else(|| (missing(own) > missing(others)).then(|| "ranks are missing".to_owned()))
        .or_else(|| {
            let chosen = chosen.filter(|_| chosen != others.and_then(|ranks| ranks.chosen.as_ref()))?;
            Some(format!("only ranks {chosen} were traced"))
        })
}

impl Change {
    fn new(times: [Option<Nanos>; 2]) -> Self {
        let [Some(old), Some(new)] = times else { return Self::default() };
        let change = difference(old.0, new.0);
        Self {
            change_ns: Some(change),
            change_percent: (old.0 > 0).then(|| 100.0 * change as f64 / old.0 as f64),
        }
    }

    /// What is unknown may be the largest.
    fn size(&self) -> u64 {
        self.change_ns.map_or(u64::MAX, i64::unsigned_abs)
    }
}

fn difference(old: u64, new: u64) -> i64 {
    (i128::from(new) - i128::from(old)).clamp(i64::MIN.into(), i64::MAX.into()) as i64
}

impl<'a> KernelChange<'a> {
    fn new(pair: [Option<&'a Kernel>; 2]) -> Option<Self> {
        let ([before, after], (verdict, noise_ns)) = (pair, noise::judge(pair));
        let Kernel { name, place, .. } = after.or(before)?;
        let time = |kernel: &Kernel| kernel.total_ns.filter(|_| kernel.untimed == 0);
        let change = Change::new(pair.map(|kernel| kernel.map_or(Some(Nanos(0)), time)));
        Some(Self { name, place, verdict, change, noise_ns, before, after })
    }
}

/// A variable's transfers in all directions.
fn moved(variable: Option<&Variable>) -> (u64, u64, Option<Nanos>) {
    let ways = variable.into_iter().flat_map(|Variable { traffic, .. }| {
        [&traffic.to_device, &traffic.from_device, &traffic.device_to_device]
    });
    ways.filter(|amount| amount.count.is_some()).fold(
        (0, 0, Some(Nanos(0))),
        |(all, size, time), Amount { count, bytes, total_ns }| {
            let time = time.zip(*total_ns).map(|(time, more)| time + more);
            (all + count.unwrap_or(0), bytes.unwrap_or_default().0.saturating_add(size), time)
        },
    )
}

impl<'a> VariableChange<'a> {
    fn new([before, after]: [Option<&'a Variable>; 2]) -> Option<Self> {
        let (old, new) = (moved(before), moved(after));
        Some(Self {
            name: after.or(before)?.name.as_deref(),
            change_count: difference(old.0, new.0),
            change_bytes: difference(old.1, new.1),
            change: Change::new([old.2, new.2]),
            before,
            after,
        })
    }
}

impl<'a> Findings<'a> {
    fn new(
        [old, new]: [&Report; 2],
        mut pairs: Vec<[Option<&'a Finding>; 2]>,
        kernels: &[KernelChange],
    ) -> Self {
        pairs.sort_by_cached_key(|[before, after]| {
            Reverse(after.or(*before).map(|found| (found.cost_ns, found.bytes)))
        });
        let (before_shows, after_shows) = (would_show(old, new), would_show(new, old));
        // This kind rests on times alone, so that noise can bring it about.
        let steady = kernels.iter().filter(|row| !matches!(row.verdict, Verdict::Slower | Verdict::Faster));
        let still_reducing = [0, 1].map(|side| {
            let pairs = steady.clone().filter_map(|row| Some([row.before?, row.after?]));
            let pairs = pairs.filter(|pair| !pair[1 - side].inside.reductions.is_empty());
            pairs.map(|pair| &pair[side].place).collect::<FxHashSet<_>>()
        });
        let is_noise = |finding: &Finding, side: usize| {
            finding.kind == "costly_reduction" && still_reducing[side].contains(&finding.place)
        };
        let mut findings = Self::default();
        for [before, after] in pairs {
            match (before, after) {
                (Some(_), Some(_)) => findings.remaining.push(Both { before, after }),
                (Some(finding), None) if after_shows(finding.kind) && !is_noise(finding, 0) => {
                    findings.fixed.push(finding)
                }
                (None, Some(finding)) if before_shows(finding.kind) && !is_noise(finding, 1) => {
                    findings.new.push(finding)
                }
                _ => findings.unchecked.push(Both { before, after }),
            }
        }
        findings
    }
}

/// Whether a run would have a finding of some kind, were its cause there as in the other.
fn would_show(report: &Report, other: &Report) -> impl Fn(&str) -> bool {
    let is_whole = !report.processes.is_empty() && cut_short(report, other).is_none();
    let is_offloaded = report.totals.host_fallbacks <= other.totals.host_fallbacks;
    let has_contents = report.uncompared_transfers <= other.uncompared_transfers;
    let has_atomics = is_probed(report);
    move |kind| match kind {
        "host_fallback" => is_whole,
        "duplicate_transfer" | "round_trip" => is_whole && is_offloaded && has_contents,
        "atomic_contention" | "false_sharing" => is_whole && is_offloaded && has_atomics,
        _ => is_whole && is_offloaded,
    }
}

fn is_probed(report: &Report) -> bool {
    report.kernels.iter().any(|kernel| kernel.inside.sampling.is_some() || kernel.counted_launches > 0)
}

fn warnings(reports: [&Report; 2], sides: [&Side; 2]) -> Vec<String> {
    let mut warnings = Vec::new();
    for ((name, report), side) in ["BEFORE", "AFTER"].into_iter().zip(reports).zip(sides) {
        let so = if side.offload_ns.is_some() { "only a lower bound" } else { "unknown" };
        warnings.extend(
            side.doubts.iter().map(|doubt| format!("in {name}, {doubt}, so its offload time is {so}")),
        );
        warnings.extend(report.warnings.iter().map(|warning| format!("in {name}, {warning}")));
    }
    let [old, new] = reports.map(|report| report.processes.len());
    let runs = reports.map(|report| std::fs::canonicalize(&report.run).ok());
    let devices = reports.map(|report| {
        let used = report.devices.iter().filter(|device| device.kernels > 0);
        used.map(|device| &device.name).collect::<BTreeSet<_>>()
    });
    let differences = [
        (runs[0] == runs[1])
            .then(|| "both are the same run. A folder stands for its latest; DIR/run-1 names another".into()),
        (old != new && old.min(new) > 0).then(|| {
            format!("times are summed over the processes, of which BEFORE has {old} and AFTER {new}")
        }),
        (devices[0] != devices[1] && devices.iter().all(|names| !names.is_empty()))
            .then(|| "the runs used different kinds of device".into()),
        (is_probed(reports[0]) != is_probed(reports[1]))
            .then(|| "only one run had counters or --atomics, which change its times".into()),
    ];
    warnings.extend(differences.into_iter().flatten());
    warnings
}
