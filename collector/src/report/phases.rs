//! The program's ranges and call paths, as JSON and as text.

use super::table::{known, paragraph, table};
use super::text::more;
use super::units::{bytes, count, duration};
use super::{Amount, Report};
use crate::symbols::Place;
use offscope_trace::units::Nanos;
use serde::Serialize;
use std::cmp::Reverse;

/// The most frames of a path in the text, unless all are asked for.
const FRAMES: usize = 3;

/// Its work includes that of the ranges within it.
#[derive(Serialize)]
pub struct NamedRange {
    pub name: String,
    /// From the outermost range to this one.
    pub path: Vec<String>,
    /// The times that it was closed.
    pub count: u64,
    pub wall_ns: Option<Nanos>,
    pub kernels: Option<u64>,
    pub kernels_ns: Option<Nanos>,
    pub transfers: Amount,
    pub mpi_ns: Nanos,
}

#[derive(Serialize)]
pub struct CallPath {
    pub kernel: String,
    pub full_name: String,
    /// The innermost frame that is in no header.
    #[serde(flatten)]
    pub place: Place,
    /// Innermost first.
    pub frames: Vec<Place>,
    pub count: u64,
    pub total_ns: Option<Nanos>,
}

pub(super) fn pauses(report: &Report) -> String {
    let say =
        |time| format!("The program paused recording for {}, which the report leaves out.", duration(time));
    report.paused_ns.map(|time| paragraph("", &say(time))).unwrap_or_default()
}

pub(super) fn ranges(report: &Report, limit: usize) -> String {
    let has_mpi = report.ranges.iter().any(|range| range.mpi_ns > Nanos(0));
    let titles = ["Range", "count", "wall", "kernels", "total", "transfers", "bytes", "total", "MPI"];
    let mut rows = vec![titles.map(str::to_owned).to_vec()];
    // The longest, in their order. One that was never closed may hold the others.
    let mut shown: Vec<_> = (0..report.ranges.len()).collect();
    shown.sort_by_key(|at| Reverse(report.ranges[*at].wall_ns.unwrap_or(Nanos(u64::MAX))));
    shown.truncate(limit);
    shown.sort_unstable();
    let mut around: &[String] = &[];
    for range in shown.into_iter().map(|at| &report.ranges[at]) {
        let outer = &range.path[..range.path.len() - 1];
        let depth = outer.iter().zip(around).take_while(|(a, b)| a == b).count();
        around = &range.path;
        rows.push(vec![
            "  ".repeat(depth + 1) + &range.path[depth..].join("/"),
            count(range.count),
            known(range.wall_ns, duration),
            known(range.kernels, count),
            known(range.kernels_ns, duration),
            known(range.transfers.count, count),
            known(range.transfers.bytes, bytes),
            known(range.transfers.total_ns, duration),
            duration(range.mpi_ns),
        ]);
    }
    rows.iter_mut().for_each(|row| row.truncate(titles.len() - usize::from(!has_mpi)));
    if rows.len() == 1 { String::new() } else { table(1, rows) + &more(report.ranges.len(), limit) }
}

pub(super) fn call_paths(report: &Report, limit: usize) -> String {
    let mut rows = vec![["Call path", "kernel", "count", "total"].map(str::to_owned).to_vec()];
    for path in report.call_paths.iter().take(limit) {
        let frames = path.frames.iter().skip_while(|frame| **frame != path.place);
        let mut frames =
            frames.take(if limit == usize::MAX { limit } else { FRAMES }).map(|frame| {
                match frame.function.as_ref().filter(|_| frame.line.is_some()) {
                    Some(function) => format!("{frame} in {function}"),
                    None => frame.to_string(),
                }
            });
        let first = format!("  {}", frames.next().unwrap_or("unknown".into()));
        rows.push(vec![first, path.kernel.clone(), count(path.count), known(path.total_ns, duration)]);
        rows.extend(frames.map(|frame| vec![format!("    from {frame}")]));
    }
    if rows.len() == 1 { String::new() } else { table(2, rows) + &more(report.call_paths.len(), limit) }
}
