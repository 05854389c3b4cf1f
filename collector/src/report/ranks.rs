//! How the ranks of a job compare, as JSON and as text.

use super::table::{paragraph, table};
use super::text::more;
use super::units::{count, duration, runs_of};
use super::{Kernel, Report};
use offscope_trace::units::Nanos;
use serde::Serialize;
use std::collections::BTreeMap;

#[derive(Serialize)]
pub struct Ranks {
    /// As the launcher tells.
    pub size: Option<u32>,
    /// The list of `run --ranks`.
    pub chosen: Option<String>,
    pub traced: u32,
    pub missing: Vec<u32>,
    pub died: Vec<u32>,
    /// Those that exited with a status other than 0.
    pub failed: Vec<u32>,
    pub stragglers: Vec<Straggler>,
    pub time: BTreeMap<&'static str, Spread>,
}

/// One time over the ranks that have it.
#[derive(Clone, Copy, Serialize)]
pub struct Spread {
    pub ranks: u32,
    pub least_ns: Nanos,
    pub least_rank: u32,
    pub median_ns: Nanos,
    pub most_ns: Nanos,
    pub most_rank: u32,
}

#[derive(Serialize)]
pub struct Straggler {
    pub rank: u32,
    /// Its time but for MPI, start-up and hashing.
    pub working_ns: Nanos,
    /// Over the median rank's.
    pub excess_ns: Nanos,
    pub mostly: &'static str,
}

const PARTS: [(&str, &str); 8] = [
    ("wall", "whole run"),
    ("kernels", "kernels"),
    ("transfers", "transfers"),
    ("allocation", "allocation"),
    ("waiting", "waiting"),
    ("runtime", "rest of the runtime"),
    ("mpi", "MPI"),
    ("host", "host code"),
];

pub(super) fn text(report: &Report, limit: usize) -> String {
    let Some(ranks) = &report.ranks else { return String::new() };
    let of = ranks
        .size
        .filter(|size| *size != ranks.traced)
        .map_or(String::new(), |size| format!(" of {}", count(size.into())));
    let title = format!("Over {}{of} ranks", count(ranks.traced.into()));
    let row = |name: String, spread: &Spread| {
        let [least, median, most] = [spread.least_ns, spread.median_ns, spread.most_ns].map(duration);
        vec![name, least, spread.least_rank.to_string(), median, most, spread.most_rank.to_string()]
    };
    let mut rows = vec![[&title[..], "least", "rank", "median", "most", "rank"].map(str::to_owned).to_vec()];
    let wall = ranks.time.get("wall").map_or(0, |wall| wall.most_ns.0);
    let parts = PARTS.iter().filter_map(|(key, name)| Some((name, ranks.time.get(key)?)));
    let parts = parts.filter(|(_, spread)| spread.most_ns.0 > wall / (100 * limit.min(1 << 20) as u64));
    rows.extend(parts.map(|(name, spread)| row(format!("  {name}"), spread)));
    let of_kernel = |kernel: &Kernel| {
        Some(row(format!("  {} ({})", kernel.name, kernel.place), kernel.over_ranks.as_ref()?))
    };
    rows.extend(report.kernels.iter().filter_map(of_kernel).take(limit));
    let mut text = if rows.len() > 1 { table(1, rows) } else { format!("{title}\n") };

    for straggler in ranks.stragglers.iter().take(limit) {
        let (working, excess) = (duration(straggler.working_ns), duration(straggler.excess_ns));
        let part =
            PARTS.iter().find(|(key, _)| *key == straggler.mostly).map_or(straggler.mostly, |(_, name)| name);
        let line = format!(
            "rank {} worked {working}, {excess} more than the median, mostly in {part}",
            straggler.rank
        );
        text += &paragraph("Straggler: ", &line);
    }
    text += &more(ranks.stragglers.len(), limit);
    for (lead, list) in [
        ("Ranks that exited with an error: ", &ranks.failed),
        ("Ranks that died: ", &ranks.died),
        ("Ranks that are missing: ", &ranks.missing),
    ] {
        text.extend((!list.is_empty()).then(|| paragraph(lead, &runs_of(list))));
    }
    text
}
