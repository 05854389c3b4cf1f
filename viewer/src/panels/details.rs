//! All that is known of one slice.

use crate::focus::{Chart, Pick};
use crate::palette::Palette;
use crate::trace::Trace;
use crate::widgets::{facts, moment, sentence, spaced, swatch};
use egui::{RichText, Ui};
use offscope_collector::lanes::{Class, Label, Slice, Value};
use offscope_collector::report::units::{bytes, count, duration, number, rate};
use offscope_trace::text::printable;
use offscope_trace::units::{Bytes, Nanos};

pub fn slice_heading(ui: &mut Ui, label: &Label) {
    ui.horizontal(|ui| {
        swatch(ui, Palette::of(ui.ctx()).class(label.class));
        ui.add(egui::Label::new(RichText::new(printable(label.name())).size(15.0).strong()).wrap());
    });
}

/// The few figures of a tooltip.
pub fn summary_of_slice(slice: &Slice, label: &Label) -> String {
    let mut words = vec![if label.is_untimed { "not timed".to_owned() } else { duration(slice.duration()) }];
    words.extend(label.counts_bytes().then(|| bytes(Bytes(slice.amount))));
    words.extend(bandwidth(slice, label));
    words.extend(label.place().line.map(|_| label.place().to_string()));
    words.join("  ·  ")
}

fn bandwidth(slice: &Slice, label: &Label) -> Option<String> {
    let is_copy = matches!(label.class, Class::ToDevice | Class::FromDevice | Class::OnDevice);
    (is_copy && slice.end > slice.start).then(|| rate(slice.amount as f64 * 1e9 / slice.duration().0 as f64))
}

/// An argument of the export, as people read it.
pub fn fact_of((name, value): &(&str, Value)) -> (String, String) {
    let value = match value {
        Value::Text(text) if matches!(*name, "direction" | "mode" | "occupancy_limit") => spaced(text),
        Value::Text(text) => text.clone(),
        Value::Whole(whole) => whole.to_string(),
        Value::Real(share) if *name == "theoretical_occupancy" => format!("{:.1}%", 100.0 * share),
        Value::Real(real) => number(*real),
    };
    (sentence(&spaced(name)), value)
}

/// The number and the kind of the finding that calls a slice wasted.
pub fn finding_about(trace: &Trace, pick: Pick) -> Option<(usize, String)> {
    let (analysis, pick) = (trace.analysis.result()?, trace.on_chart(pick, Chart::Memory)?);
    let number = trace.board(Chart::Memory)?.label(pick.slice).finding?;
    Some((number, spaced(analysis.report.findings[number].kind)))
}

pub fn show(ui: &mut Ui, trace: &mut Trace, pick: Pick) {
    let Some(board) = trace.board(pick.chart) else { return };
    let (slice, label) = (board.slice(pick.slice), board.label(pick.slice));
    slice_heading(ui, label);
    if let Some((number, kind)) = finding_about(trace, pick) {
        let text = RichText::new(format!("⚠ Wasted: {kind}")).color(Palette::of(ui.ctx()).warning);
        ui.link(text).clicked().then(|| trace.show_finding(number));
    }
    let cause = board.cause(pick.slice).map(|cause| board.slice(cause));
    if cause.is_some() {
        ui.link("Go to its launch  [").clicked().then(|| trace.follow_arrow(false));
    } else if board.arrows(pick.slice).next().is_some() {
        ui.link("Go to its work  ]").clicked().then(|| trace.follow_arrow(true));
    }

    let mut rows = vec![("Start".to_owned(), moment(slice.start, Nanos(1)))];
    rows.extend((!label.is_untimed).then(|| ("Duration".into(), duration(slice.duration()))));
    rows.extend(label.description.amount.map(|name| {
        let exact = count(slice.amount);
        let is_large = label.counts_bytes() && slice.amount >= 1000;
        (
            sentence(&spaced(name)),
            if is_large { format!("{exact} ({})", bytes(Bytes(slice.amount))) } else { exact },
        )
    }));
    rows.extend(bandwidth(&slice, label).map(|rate| ("Bandwidth".into(), rate)));
    rows.extend(
        cause
            .filter(|cause| cause.start < slice.start)
            .map(|cause| ("After its launch".into(), duration(slice.start - cause.start))),
    );
    rows.push(("Track".into(), board.path(board.lanes[pick.slice.lane as usize].track)));
    rows.extend(label.description.arguments.iter().map(fact_of));
    rows.extend(board.readings(pick.slice).map(|(metric, value)| (metric.to_owned(), number(value))));
    facts(ui, rows);
}
