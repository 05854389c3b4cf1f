//! The report as text for one screen.

mod devices;
pub(crate) mod findings;
mod inside;
mod time;
mod work;

pub use findings::uncompared;

use super::Report;
use super::table::{self, known, page, paragraph, row};
use super::units::{count, counted, duration};
use crate::symbols::base_name;

/// The most rows of each kind, unless all are asked for.
const KERNELS: usize = 8;
const TRANSFERS: usize = 8;
const FIXES: usize = 3;
const OTHERS: usize = 4;

pub fn render(report: &Report, all: bool) -> String {
    let limit = |most| if all { usize::MAX } else { most };
    let mut sections = vec![heading(report) + &super::phases::pauses(report)];
    if !report.processes.is_empty() {
        sections.extend([
            time::section(report)
                + &devices::section(report, limit(if report.ranks.is_some() { 1 } else { OTHERS })),
            super::ranks::text(report, limit(OTHERS)),
            if report.ranks.is_none() || all { processes(report, limit(OTHERS)) } else { String::new() },
            super::phases::ranges(report, limit(KERNELS)),
            work::kernels(report, limit(KERNELS)),
            super::phases::call_paths(report, limit(KERNELS)),
            super::compiled::of_report(report, limit(OTHERS), all),
            work::counters(report, limit(OTHERS), all),
        ]);
        let is_crowded = !all && report.findings.len() > FIXES;
        sections.extend(inside::sections(&report.kernels, limit(OTHERS), is_crowded));
        sections.extend([
            // Findings name the transfers that matter most.
            work::transfers(report, limit(if report.findings.is_empty() { TRANSFERS } else { FIXES })),
            super::host_maps::text(&report.host_maps, limit(OTHERS)),
            if all { devices::memory(report) } else { String::new() },
            findings::section(&report.findings, limit(FIXES)) + &findings::avoidable(report),
        ]);
    }
    page(sections, &report.warnings)
}

pub(super) fn more(total: usize, shown: usize) -> String {
    table::more("report", total, shown)
}

pub(super) fn listing(
    names: usize,
    heading: &[&str],
    rows: impl ExactSizeIterator<Item = Vec<String>>,
    limit: usize,
) -> String {
    table::listing("report", names, heading, rows, limit)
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

fn processes(report: &Report, limit: usize) -> String {
    if report.processes.len() < 2 {
        return String::new();
    }
    let mut longest_first: Vec<_> = report.processes.iter().collect();
    longest_first.sort_by_key(|process| std::cmp::Reverse(process.wall_ns));
    let rows = longest_first.iter().map(|process| {
        let rank = process.rank.map_or("-".to_owned(), |rank| rank.to_string());
        row![
            format!("  {}", base_name(&process.program)),
            process.ending,
            process.pid,
            rank,
            known(process.kernels, count),
            duration(process.wall_ns)
        ]
    });
    listing(2, &["Process", "ending", "pid", "rank", "kernels", "time"], rows, limit)
}
