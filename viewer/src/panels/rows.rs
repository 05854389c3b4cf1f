//! The report's tables of kernels and transfers, and beside them the selected row in full.

use super::details::fact_of;
use super::histogram;
use crate::figures::{class_of, way_of};
use crate::focus::{Chart, Pick, Topic};
use crate::table::Sheet;
use crate::trace::Trace;
use crate::widgets::{beside, caption, facts, scrolling, spaced, wrapped};
use egui::{RichText, Ui};
use offscope_collector::export::compiled;
use offscope_collector::lanes::{Class, Label};
use offscope_collector::report::units::{bytes, count, duration, number};
use offscope_collector::report::{Kernel, percent};
use offscope_trace::counters::TASK_CLOCK;
use offscope_trace::text::printable;
use offscope_trace::units::{Bytes, Nanos};
use std::sync::Arc;

const SIDE: f32 = 0.34;

/// The row that was found for a selection. There may be too many to go through in each frame.
pub struct Selected {
    sheet: Arc<Sheet>,
    pick: Option<Pick>,
    topic: Option<Topic>,
    row: Option<usize>,
}

pub fn kernels(ui: &mut Ui, trace: &mut Trace) {
    let Some(figures) = trace.figures(ui) else { return };
    let rows = &figures.report.kernels;
    let selected = selected(trace, &figures.kernels, rows, Topic::kernel, Label::is_of_kernel);
    if rows.is_empty() {
        ui.weak("No kernel was seen.");
        return;
    }
    side(ui, selected.map(|row| &rows[row]), |ui, kernel| {
        title(ui, &format!("{} at {}", kernel.name, kernel.place));
        let marks = [("median", kernel.median_ns), ("p99", kernel.p99_ns)];
        histogram::show(
            ui,
            trace,
            (Topic::kernel(kernel), |label: &Label| label.is_of_kernel(kernel)),
            Class::Kernel,
            &marks,
        );
        kernel_facts(ui, kernel);
    });
    if let Some(row) = trace.panels.kernels.show(ui, &figures.kernels, |row| Some(row) == selected) {
        trace.set_subject(Topic::kernel(&rows[row]), |_, label| label.is_of_kernel(&rows[row]));
        trace.show_source_of(&rows[row].place);
    }
}

pub fn transfers(ui: &mut Ui, trace: &mut Trace) {
    let Some(figures) = trace.figures(ui) else { return };
    let rows = &figures.report.transfers;
    let selected = selected(trace, &figures.transfers, rows, Topic::transfer, Label::is_of_transfer);
    if rows.is_empty() {
        ui.weak("No transfer was seen.");
        return;
    }
    side(ui, selected.map(|row| &rows[row]), |ui, transfer| {
        title(ui, &format!("{} {}", transfer.subject(), way_of(transfer)));
        histogram::show(
            ui,
            trace,
            (Topic::transfer(transfer), |label: &Label| label.is_of_transfer(transfer)),
            class_of(transfer),
            &[],
        );
        let mean = Some(bytes(Bytes(transfer.bytes.0 / transfer.count.max(1))));
        facts(
            ui,
            present([
                ("Issued by", transfer.api.clone()),
                ("Map type", transfer.map_type.clone()),
                ("Mean size", mean),
            ]),
        );
    });
    if let Some(row) = trace.panels.transfers.show(ui, &figures.transfers, |row| Some(row) == selected) {
        trace.set_subject(Topic::transfer(&rows[row]), |_, label| label.is_of_transfer(&rows[row]));
        trace.show_source_of(&rows[row].place);
    }
}

/// The row of the picked slice, or else the row that is the subject.
fn selected<R>(
    trace: &mut Trace,
    sheet: &Arc<Sheet>,
    rows: &[R],
    topic: fn(&R) -> Topic,
    holds: fn(&Label, &R) -> bool,
) -> Option<usize> {
    let pick = trace.focus.pick.and_then(|pick| trace.on_chart(pick, Chart::Timeline));
    let wanted = trace.focus.topic();
    let known = &mut trace.panels.selected_row;
    known.take_if(|known| {
        !Arc::ptr_eq(&known.sheet, sheet) || (known.pick, known.topic.as_ref()) != (pick, wanted)
    });
    let find = || {
        let label = pick.map(|pick| trace.index.board.label(pick.slice));
        let of_pick = label.and_then(|label| rows.iter().position(|row| holds(label, row)));
        let row =
            of_pick.or_else(|| wanted.and_then(|wanted| rows.iter().position(|row| topic(row) == *wanted)));
        Selected { sheet: sheet.clone(), pick, topic: wanted.cloned(), row }
    };
    known.get_or_insert_with(find).row
}

fn side<R>(ui: &mut Ui, row: Option<&R>, contents: impl FnOnce(&mut Ui, &R)) {
    beside(ui, "row", SIDE, |ui| {
        scrolling(ui, "row", |ui| match row {
            Some(row) => contents(ui, row),
            None => _ = ui.weak("Click a row for its durations and facts, and to see it in the timeline."),
        });
    });
}

pub fn title(ui: &mut Ui, text: &str) {
    wrapped(ui, RichText::new(printable(text)).size(15.0).strong());
}

pub fn present<const N: usize>(facts: [(&str, Option<String>); N]) -> impl Iterator<Item = (String, String)> {
    facts.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?)))
}

fn kernel_facts(ui: &mut Ui, kernel: &Kernel) {
    let extent = |[x, y, z]: [u32; 3]| format!("{x} × {y} × {z}");
    let launch = present([
        ("Full name", Some(kernel.full_name.clone()).filter(|full| *full != kernel.name)),
        ("On the host", (kernel.host_fallbacks > 0).then(|| count(kernel.host_fallbacks))),
        ("Teams", kernel.teams.map(extent)),
        ("Threads", kernel.threads.map(extent)),
        ("Trip count", kernel.trip_count.map(count)),
        ("Registers", kernel.registers.map(|registers| registers.to_string())),
        ("Shared memory", kernel.shared_bytes.map(|size| bytes(Bytes(size.into())))),
        (
            "Bound by",
            kernel
                .verdict
                .as_ref()
                .map(|verdict| format!("{}: {}", spaced(verdict.bound_by), verdict.reason)),
        ),
    ]);
    facts(ui, launch);
    let of_image =
        kernel.compiled.iter().flat_map(|image| compiled::arguments(image, kernel.registers.is_some()));
    let of_image: Vec<_> = of_image.flatten().map(|argument| fact_of(&argument)).collect();
    if !of_image.is_empty() {
        caption(ui, "From the device image");
        facts(ui, of_image);
    }
    if !kernel.counters.is_empty() {
        caption(ui, &format!("Counters, of {} counted", count(kernel.counted_launches)));
        facts(
            ui,
            kernel.counters.iter().map(|(metric, value)| {
                (
                    metric.clone(),
                    if metric == TASK_CLOCK { duration(Nanos(*value as u64)) } else { number(*value) },
                )
            }),
        );
        let scaled = kernel.inside.counted_share.filter(|share| *share < 1.0);
        facts(
            ui,
            present([(
                "Multiplexed",
                scaled.map(|share| format!("scaled up from {} of the time", percent(share.min(0.99)))),
            )]),
        );
    }
}
