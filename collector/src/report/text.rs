//! The report as text for one screen.

use super::table::{WIDTH, paragraph, quotation, table};
use super::units::{bytes, count, counted, duration, number, rate, share};
use super::{Amount, Device, Finding, Idleness, Kernel, Memory, Report};
use crate::symbols::{Place, base_name};
use offscope_trace::units::Nanos;
use std::collections::HashMap;

/// The most rows of each kind, unless all are asked for.
const KERNELS: usize = 8;
const TRANSFERS: usize = 8;
const FIXES: usize = 3;
const OTHERS: usize = 4;

macro_rules! row {
    ($($cell:expr),* $(,)?) => { vec![$($cell.to_string()),*] };
}

pub fn render(report: &Report, all: bool) -> String {
    let limit = |most| if all { usize::MAX } else { most };
    let mut sections = vec![heading(report) + &super::phases::pauses(report)];
    if !report.processes.is_empty() {
        sections.extend([
            time(report) + &devices(report, limit(if report.ranks.is_some() { 1 } else { OTHERS })),
            super::ranks::text(report, limit(OTHERS)),
            if report.ranks.is_none() || all { processes(report, limit(OTHERS)) } else { String::new() },
            super::phases::ranges(report, limit(KERNELS)),
            kernels(report, limit(KERNELS)),
            super::phases::call_paths(report, limit(KERNELS)),
            super::compiled::of_report(report, limit(OTHERS), all),
            counters(report, limit(OTHERS), all),
        ]);
        let is_crowded = !all && report.findings.len() > FIXES;
        sections.extend(super::inside_text::sections(&report.kernels, limit(OTHERS), is_crowded));
        sections.extend([
            // Findings name the transfers that matter most.
            transfers(report, limit(if report.findings.is_empty() { TRANSFERS } else { FIXES })),
            super::host_maps::text(&report.host_maps, limit(OTHERS)),
            if all { memory(report) } else { String::new() },
            findings(&report.findings, limit(FIXES)) + &avoidable(report),
        ]);
    }
    sections
        .push(report.warnings.iter().map(|warning| paragraph("Warning: ", &format!("{warning}."))).collect());
    sections.retain(|section| !section.is_empty());
    sections.join("\n")
}

pub(super) fn known<T>(value: Option<T>, show: impl Fn(T) -> String) -> String {
    value.map_or("unknown".to_owned(), show)
}

pub(super) fn more(total: usize, shown: usize) -> String {
    if total > shown {
        format!("  and {} more: see `offscope report --all`\n", count((total - shown) as u64))
    } else {
        String::new()
    }
}

fn heading(report: &Report) -> String {
    let mut text = format!("offscope: {}", report.run);
    if report.earlier_runs > 0 {
        text += &format!(" (the latest of {} runs)", report.earlier_runs + 1);
    }
    match &report.processes[..] {
        [] if report.filtered => return paragraph("", &(text + ": no process ran in the selected part")),
        [] => return paragraph("", &text),
        [only] => text += &format!(", of {}, which {}", base_name(&only.program), only.ending),
        several => text += &format!(", of {} processes", several.len()),
    }
    if report.filtered {
        text += ". Only the selected part is counted";
    }
    let state = if report.complete { "complete" } else { "incomplete" };
    let (events, lost, cost) =
        (counted(report.events, "event"), count(report.lost_events), duration(report.estimated_recording_ns));
    paragraph("", &text)
        + &format!("The trace is {state}: {events}, {lost} lost. Recording them took an estimated {cost}.\n")
}

fn time(report: &Report) -> String {
    let (time, totals) = (&report.time, &report.totals);
    let steady = time.wall_ns - time.startup_ns - time.hashing_ns;
    let amount = |amount: &Amount, what: &str| match amount.count.zip(amount.bytes) {
        Some((0, _)) => None,
        Some((number, size)) => Some(format!("{} {what} ({})", count(number), bytes(size))),
        None => Some(format!("{what} the device: unknown")),
    };
    let traffic = &totals.traffic;
    let seen = |amount: &&Amount| amount.count.is_some();
    let moved = [
        amount(&traffic.to_device, "to"),
        amount(&traffic.from_device, "from"),
        Some(&traffic.device_to_device).filter(seen).and_then(|between| amount(between, "within")),
        Some(&totals.fills).filter(seen).and_then(|fills| amount(fills, "filled")),
    ];
    let waits = (totals.waits > 0).then(|| {
        format!("{}; {} with device work", counted(totals.waits, "wait"), duration(totals.waited_ns))
    });
    let parts = [
        ("kernels", time.kernels_ns, totals.kernels.map(|kernels| counted(kernels, "run"))),
        ("transfers", time.transfers_ns, Some(moved.into_iter().flatten().collect::<Vec<_>>().join(", "))),
        (
            "allocation",
            time.allocation_ns,
            Some(&totals.allocations).filter(seen).and_then(|all| amount(all, "made")),
        ),
        ("waiting, device idle", Some(time.waiting_ns), waits),
        ("rest of the runtime", Some(time.runtime_ns), None),
        ("MPI, device idle", Some(time.mpi_ns), None),
        ("unfinished calls", Some(time.unfinished_ns), None),
        ("host code", Some(time.host_ns), None),
    ];
    let title = if report.processes.len() > 1 { "Time, all processes" } else { "Where the time went" };
    let mut rows = vec![row![title, duration(time.wall_ns), "share", "steady"]];
    let mut notes = vec![String::new()];
    let applies = |(name, spent, _): &(&str, _, _)| {
        *spent != Some(Nanos(0))
            || !["waiting", "MPI", "unfinished"].iter().any(|rare| name.starts_with(rare))
    };
    for (name, spent, note) in parts.into_iter().filter(applies) {
        let shares =
            [time.wall_ns, steady].map(|whole| spent.map(|spent| share(spent, whole)).unwrap_or_default());
        rows.push(row![format!("  {name}"), known(spent, duration), shares[0], shares[1]]);
        notes.push(note.unwrap_or_default());
    }
    rows.push(row!["  start-up", duration(time.startup_ns), share(time.startup_ns, time.wall_ns), ""]);
    if time.hashing_ns > Nanos(0) {
        notes.push(String::new());
        rows.push(row![
            "  offscope's hashing",
            duration(time.hashing_ns),
            share(time.hashing_ns, time.wall_ns),
            ""
        ]);
    }
    notes.push(format!("the steady state is the other {}", duration(steady)));
    let lines = table(1, rows);
    let width = lines.lines().map(|line| line.chars().count()).max().unwrap_or(0);
    lines
        .lines()
        .zip(notes)
        .map(|(line, note)| {
            let note = textwrap::fill(&note, WIDTH - width - 2).replace('\n', &format!("\n{:width$}  ", ""));
            format!("{line:width$}  {note}").trim_end().to_owned() + "\n"
        })
        .collect()
}

fn devices(report: &Report, limit: usize) -> String {
    let is_used = |device: &&Device| device.kernels + device.transfers > 0 || device.busy_ns > Some(Nanos(0));
    let used: Vec<_> = report.devices.iter().filter(is_used).collect();
    let describe = |device: &&Device| {
        let owner = match (report.processes.len(), device.rank) {
            (1, _) => String::new(),
            (_, Some(rank)) => format!(" in rank {rank}"),
            (_, None) => format!(" in process {}", device.pid),
        };
        let busy = known(device.busy_ns.zip(device.idle_ns), |(busy, idle)| share(busy, busy + idle));
        let gap = device.longest_idle.as_ref().map_or(String::new(), |gap| {
            format!(
                "; longest idle {} at {}, before {}",
                duration(gap.duration_ns),
                duration(gap.start_ns),
                gap.before
            )
        });
        paragraph("", &format!("Device {} ({}){owner}: busy {busy}{gap}", device.number, device.name))
            + &device.without_kernel.as_ref().map(idleness).unwrap_or_default()
            + &peak(report, device)
    };
    let mut unused: Vec<_> = report
        .devices
        .iter()
        .filter(|device| used.iter().all(|used| used.number != device.number))
        .map(|device| device.number)
        .collect();
    unused.sort_unstable();
    unused.dedup();
    let unused = unused.iter().map(u16::to_string).collect::<Vec<_>>().join(", ");
    let unused = if unused.is_empty() || !report.complete || report.filtered || report.paused_ns.is_some() {
        String::new()
    } else {
        paragraph("Unused devices: ", &unused)
    };
    used.iter().take(limit).map(describe).collect::<String>() + &more(used.len(), limit) + &unused
}

fn idleness(idle: &Idleness) -> String {
    let mut causes = [
        ("transfers", idle.transfers_ns),
        ("host work", idle.host_ns),
        ("allocation", idle.allocation_ns),
        ("waiting", idle.waiting_ns),
        ("other devices", idle.other_devices_ns),
        ("MPI", idle.mpi_ns),
        ("runtime", idle.runtime_ns),
        ("start-up", idle.startup_ns),
        ("hashing", idle.hashing_ns),
    ];
    causes.sort_by_key(|(_, time)| std::cmp::Reverse(*time));
    let total: Nanos = causes.iter().map(|(_, time)| *time).sum();
    let shown = causes.iter().take(OTHERS).filter(|(_, time)| time.0 > total.0 / 100);
    let shown: Vec<_> = shown.map(|(cause, time)| format!("{cause} {}", share(*time, total))).collect();
    if shown.is_empty() {
        String::new()
    } else {
        paragraph("  ", &format!("no kernel for {}: {}", duration(total), shown.join(", ")))
    }
}

fn peak(report: &Report, device: &Device) -> String {
    let Some(peak) = device.peak_bytes.filter(|peak| peak.0 > 0) else { return String::new() };
    let largest = report.memory.iter().filter(|row| row.device == device.number).take(3);
    let largest: Vec<_> = largest.map(|row| format!("{} {}", owner(row), bytes(row.peak_bytes))).collect();
    paragraph("  ", &format!("peak memory {}; the largest: {}", bytes(peak), largest.join(", ")))
}

fn owner(row: &Memory) -> String {
    row.variable.clone().unwrap_or_else(|| format!("({})", row.place))
}

fn memory(report: &Report) -> String {
    let mut rows =
        vec![row!["Memory", "first at", "device", "peak", "allocations", "present", "references", "left"]];
    rows.extend(report.memory.iter().map(|row| {
        row![
            format!("  {}", owner(row)),
            row.place,
            row.device,
            bytes(row.peak_bytes),
            count(row.allocations),
            duration(row.present_ns),
            row.most_references.map_or("-".into(), |most| most.to_string()),
            count(row.left_allocated)
        ]
    }));
    if report.memory.is_empty() { String::new() } else { table(2, rows) }
}

pub fn uncompared(report: &Report) -> Option<String> {
    (report.uncompared_transfers > 0).then(|| {
        format!(
            "The contents of {} were not read, and may hide repeats.",
            counted(report.uncompared_transfers, "transfer")
        )
    })
}

fn avoidable(report: &Report) -> String {
    let saving = report.avoidable_ns.filter(|time| time.0 > 0).map(|time| {
        format!(
            "Removing all waste would save an estimated {}, of {}.",
            duration(time),
            duration(report.time.wall_ns)
        )
    });
    saving.into_iter().chain(uncompared(report)).map(|line| paragraph("", &line)).collect()
}

fn processes(report: &Report, limit: usize) -> String {
    if report.processes.len() < 2 {
        return String::new();
    }
    let mut longest_first: Vec<_> = report.processes.iter().collect();
    longest_first.sort_by_key(|process| std::cmp::Reverse(process.wall_ns));
    let mut rows = vec![row!["Process", "ending", "pid", "rank", "kernels", "time"]];
    rows.extend(longest_first.iter().take(limit).map(|process| {
        let rank = process.rank.map_or("-".to_owned(), |rank| rank.to_string());
        row![
            format!("  {}", base_name(&process.program)),
            process.ending,
            process.pid,
            rank,
            known(process.kernels, count),
            duration(process.wall_ns)
        ]
    }));
    table(2, rows) + &more(report.processes.len(), limit)
}

fn kernels(report: &Report, limit: usize) -> String {
    let shown = &report.kernels[..report.kernels.len().min(limit)];
    let on_gpu = shown.iter().any(|kernel| kernel.theoretical_occupancy.is_some());
    let mut rows = vec![row!["Kernel", "launched at", "count", "total", "median", "p99"]];
    rows[0].extend(if on_gpu { row!["grid×block", "occ."] } else { Vec::new() });
    for kernel in shown {
        let times = [kernel.total_ns, kernel.median_ns, kernel.p99_ns].map(|time| known(time, duration));
        let mut row = row![
            format!("  {}", kernel.name),
            kernel.place,
            count(kernel.count),
            times[0],
            times[1],
            times[2]
        ];
        if let (Some(occupancy), Some(teams), Some(threads)) =
            (kernel.theoretical_occupancy, kernel.teams, kernel.threads)
        {
            let [teams, threads] =
                [teams, threads].map(|extent| extent.map(u128::from).iter().product::<u128>());
            row.extend(row![format!("{teams}×{threads}"), format!("{:.0}%", 100.0 * occupancy)]);
        }
        rows.push(row);
    }
    if shown.is_empty() { String::new() } else { table(2, rows) + &more(report.kernels.len(), limit) }
}

fn counters(report: &Report, limit: usize, all: bool) -> String {
    let on_gpu = |kernel: &&Kernel| kernel.counters.contains_key(cupti_sys::metrics::DURATION);
    let with_counters: Vec<_> = report.kernels.iter().filter(on_gpu).collect();
    let describe = |kernel: &&Kernel| {
        let verdict = kernel.verdict.as_ref().map_or(String::new(), |verdict| match verdict.bound_by {
            "other" => format!(": {}.", verdict.reason),
            bound => format!(" is bound by {}: {}.", bound.replace('_', " "), verdict.reason),
        });
        let is_default = |metric: &str| {
            cupti_sys::metrics::DEFAULT.contains(&metric) || metric == cupti_sys::metrics::DURATION
        };
        let listed = kernel
            .counters
            .iter()
            .filter(|(metric, _)| all || kernel.verdict.is_none() || !is_default(metric));
        let scaled = if kernel.inside.counted_share.is_some() {
            "; sums are estimates, as launches took turns with the counters"
        } else {
            ""
        };
        let name =
            format!("{} ({}, {} counted{scaled})", kernel.name, kernel.place, count(kernel.counted_launches));
        paragraph("  ", &(name + &verdict))
            + &table(1, listed.map(|(metric, value)| row![format!("    {metric}"), number(*value)]).collect())
    };
    let lines: String = with_counters.iter().take(limit).map(describe).collect();
    if lines.is_empty() {
        lines
    } else {
        format!(
            "Counters (counted kernels ran alone, and slowed the run)\n{lines}{}",
            more(with_counters.len(), limit)
        )
    }
}

fn transfers(report: &Report, limit: usize) -> String {
    let mut rows = vec![row!["Transfer", "issued at", "way", "count", "bytes", "total", "bandwidth"]];
    rows.extend(report.transfers.iter().take(limit).map(|transfer| {
        let what = transfer
            .variable
            .clone()
            .unwrap_or_else(|| format!("({})", transfer.api.as_deref().unwrap_or("unnamed")));
        let way = match transfer.direction {
            "to_device" => "to",
            "from_device" => "from",
            _ => "on",
        };
        let (time, bandwidth) = (known(transfer.total_ns, duration), known(transfer.bytes_per_second, rate));
        row![
            format!("  {what}"),
            transfer.place,
            format!("{way} device {}", transfer.device),
            count(transfer.count),
            bytes(transfer.bytes),
            time,
            bandwidth
        ]
    }));
    if report.transfers.is_empty() {
        String::new()
    } else {
        table(3, rows) + &more(report.transfers.len(), limit)
    }
}

/// Findings that share a fix stand together, above it. `limit` bounds the fixes, and the findings of each.
pub fn findings(findings: &[Finding], limit: usize) -> String {
    let (mut groups, mut by_advice) = (Vec::<Vec<&Finding>>::new(), HashMap::new());
    for finding in findings {
        let group = *by_advice.entry(&finding.advice).or_insert(groups.len());
        groups.resize_with(groups.len().max(group + 1), Vec::new);
        groups[group].push(finding);
    }
    // What has no measured cost keeps its place before or after the rest.
    let measured = groups.iter().position(|group| group[0].cost_ns.is_some()).unwrap_or(groups.len());
    groups[measured..].sort_by_key(|group| {
        std::cmp::Reverse(group.iter().filter_map(|finding| finding.cost_ns).sum::<Nanos>())
    });
    let (mut text, mut shown) = (String::new(), 0);
    for group in groups.iter().take(limit) {
        let places = group[..group.len().min(limit.max(OTHERS))].chunk_by(|a, b| a.place == b.place);
        for (number, of_place) in places.enumerate() {
            for finding in of_place {
                text += &paragraph(
                    "  ",
                    &if finding.place == Place::default() {
                        finding.summary.clone()
                    } else {
                        format!("{}  {}", finding.place, finding.summary)
                    },
                );
            }
            let quoted = of_place[0].source_line.iter().filter(|_| number == 0 || limit > FIXES);
            text.extend(quoted.map(|line| quotation(line)));
            shown += of_place.len();
        }
        text += &paragraph("    ", &group[0].advice);
    }
    if text.is_empty() { text } else { format!("Findings\n{text}{}", more(findings.len(), shown)) }
}
