//! The kernels, their counters on a GPU, and the transfers.

use super::{listing, more};
use crate::report::table::{known, paragraph, row, table};
use crate::report::units::{bytes, count, duration, number, rate};
use crate::report::{Kernel, Report, percent};

pub fn kernels(report: &Report, limit: usize) -> String {
    let mut heading = vec!["Kernel", "launched at", "count", "total", "median", "p99"];
    if report.kernels.iter().take(limit).any(|kernel| kernel.theoretical_occupancy.is_some()) {
        heading.extend(["grid×block", "occ."]);
    }
    let rows = report.kernels.iter().map(|kernel| {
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
            row.extend(row![format!("{teams}×{threads}"), percent(occupancy)]);
        }
        row
    });
    listing(2, &heading, rows, limit)
}

pub fn counters(report: &Report, limit: usize, all: bool) -> String {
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

pub fn transfers(report: &Report, limit: usize) -> String {
    let rows = report.transfers.iter().map(|transfer| {
        let way = match transfer.direction {
            "to_device" => "to",
            "from_device" => "from",
            _ => "on",
        };
        let (time, bandwidth) = (known(transfer.total_ns, duration), known(transfer.bytes_per_second, rate));
        row![
            format!("  {}", transfer.subject()),
            transfer.place,
            format!("{way} device {}", transfer.device),
            count(transfer.count),
            bytes(transfer.bytes),
            time,
            bandwidth
        ]
    });
    listing(3, &["Transfer", "issued at", "way", "count", "bytes", "total", "bandwidth"], rows, limit)
}
