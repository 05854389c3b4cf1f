//! The details of the run, shown while nothing is selected, and the list of marks.

use crate::trace::Trace;
use crate::widgets::{caption, facts, known, moment};
use egui::Ui;
use offscope_collector::report::units::{bytes, count, counted, duration, share};
use offscope_collector::report::{Amount, Report};
use offscope_collector::symbols::base_name;
use offscope_trace::units::Nanos;
use std::ops::Range;

/// The most processes and devices that are listed.
const LISTED: usize = 16;

pub fn go_to_mark(trace: &mut Trace, mark: &Range<Nanos>) {
    if mark.is_empty() {
        trace.camera.centre(mark.start, None);
    } else {
        (trace.focus.range, trace.focus.pick) = (Some(mark.clone()), None);
        trace.fit();
    }
}

pub fn show(ui: &mut Ui, trace: &mut Trace) {
    if !trace.focus.marks.is_empty() {
        caption(ui, "Marks");
    }
    for (number, mark) in (1..).zip(trace.focus.marks.clone()) {
        ui.horizontal(|ui| {
            let length = if mark.is_empty() {
                String::new()
            } else {
                format!(", for {}", duration(mark.end - mark.start))
            };
            ui.link(format!("{number}: {}{length}", moment(mark.start, Nanos(1))))
                .clicked()
                .then(|| go_to_mark(trace, &mark));
            ui.small_button("Remove").clicked().then(|| trace.focus.toggle_mark(mark));
        });
    }
    if let Some(analysis) = trace.analysis.result() {
        caption(ui, "Run");
        facts(ui, facts_of(&analysis.report));
    }
    ui.add_space(4.0);
    ui.weak("Click a slice, or drag on the ruler for a range's totals.");
}

fn facts_of(report: &Report) -> Vec<(String, String)> {
    let amount = |amount: &Amount| {
        known(amount.count.zip(amount.bytes), |(number, size)| format!("{} ({})", count(number), bytes(size)))
    };
    let (totals, state) = (&report.totals, if report.complete { "complete" } else { "incomplete" });
    let mut rows = vec![
        (
            "Trace".to_owned(),
            format!("{state}: {}, {} lost", counted(report.events, "event"), count(report.lost_events)),
        ),
        ("Kernel runs".into(), known(totals.kernels, count)),
        ("Copies to devices".into(), amount(&totals.traffic.to_device)),
        ("Copies back".into(), amount(&totals.traffic.from_device)),
        ("Allocations".into(), amount(&totals.allocations)),
    ];
    let owner = |rank: Option<u32>, pid| rank.map_or(format!("process {pid}"), |rank| format!("rank {rank}"));
    rows.extend(report.processes.iter().take(LISTED).map(|process| {
        (
            crate::widgets::sentence(&owner(process.rank, process.pid)),
            format!("{} {}", base_name(&process.program), process.ending),
        )
    }));
    let used = report.devices.iter().filter(|device| device.kernels + device.transfers > 0);
    rows.extend(used.take(LISTED).map(|device| {
        let whose = if report.processes.len() > 1 {
            format!(" in {}", owner(device.rank, device.pid))
        } else {
            String::new()
        };
        let busy = known(device.busy_ns.zip(device.idle_ns), |(busy, idle)| share(busy, busy + idle));
        let peak =
            device.peak_bytes.map_or(String::new(), |peak| format!(", at most {} in use", bytes(peak)));
        (format!("Device {}{whose}", device.number), format!("{}, busy {busy}{peak}", device.name))
    }));
    if report.processes.len() > LISTED {
        rows.push((
            String::new(),
            format!("and {} more processes", count((report.processes.len() - LISTED) as u64)),
        ));
    }
    rows
}
