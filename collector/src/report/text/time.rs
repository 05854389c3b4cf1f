//! Where the time went.

use crate::report::table::{WIDTH, known, row, table};
use crate::report::units::{bytes, count, counted, duration, share};
use crate::report::{Amount, Report};
use offscope_trace::units::Nanos;

pub fn section(report: &Report) -> String {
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
    let waits = (totals.waits > 0)
        .then(|| format!("{}, of {} in all", counted(totals.waits, "wait"), duration(totals.waited_ns)));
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
