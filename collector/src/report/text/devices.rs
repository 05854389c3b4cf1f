//! How busy each device was, and what took up its memory.

use super::{OTHERS, listing, more};
use crate::report::table::{known, paragraph, row};
use crate::report::units::{bytes, count, duration, share};
use crate::report::{Device, Idleness, Memory, Report};
use offscope_trace::units::Nanos;
use std::collections::BTreeSet;

pub fn section(report: &Report, limit: usize) -> String {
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
    let mut unused: BTreeSet<_> = report.devices.iter().map(|device| device.number).collect();
    used.iter().for_each(|device| _ = unused.remove(&device.number));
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

pub fn memory(report: &Report) -> String {
    let heading = ["Memory", "first at", "device", "peak", "allocations", "present", "references", "left"];
    let rows = report.memory.iter().map(|row| {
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
    });
    listing(2, &heading, rows, usize::MAX)
}
