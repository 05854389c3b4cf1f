//! The totals of the selected range, by name.

use crate::focus::Topic;
use crate::table::{Cell, Sheet};
use crate::trace::Trace;
use crate::widgets::awaited;
use egui::Ui;
use offscope_collector::lanes::{Board, Label, Total};
use offscope_collector::report::units::{counted, duration};
use offscope_collector::symbols::Place;
use offscope_trace::units::Nanos;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

pub struct Totals {
    slices: u64,
    sheet: Arc<Sheet>,
    /// By row.
    names: Vec<(String, Place)>,
}

pub fn show(ui: &mut Ui, trace: &mut Trace, range: Range<Nanos>) {
    let Some(board) = trace.board(trace.chart) else { return };
    let (time, length) = (range.clone(), range.end - range.start);
    let start = || trace.crew.start(move |meter| Ok(add_up(&board, &time, &|| meter.advance(0))));
    let job = trace.panels.range_totals.ask((trace.chart, range), start);
    let Some(totals) = awaited(ui, "Adding up", job) else { return };
    ui.strong(format!("{} in {}", counted(totals.slices, "slice"), duration(length)));
    let is_selected = |row: usize| matches!(trace.focus.topic(), Some(Topic::Named(name, place)) if (name, place) == (&totals.names[row].0, &totals.names[row].1));
    if let Some(row) = trace.panels.totals.show(ui, &totals.sheet, is_selected) {
        let (name, place) = &totals.names[row];
        trace.set_subject(Topic::Named(name.clone(), place.clone()), |_, label| {
            label.name() == name && label.place() == place
        });
        trace.show_source_of(place);
    }
}

fn add_up(board: &Board, time: &Range<Nanos>, heed: &dyn Fn()) -> Totals {
    let mut sums = BTreeMap::<_, (&Label, Total, bool)>::new();
    for (label, total) in
        board.labels.iter().zip(board.totals(time, heed)).filter(|(_, total)| total.count > 0)
    {
        let (_, sum, has_untimed) =
            sums.entry((label.name(), label.place())).or_insert((label, Total::default(), false));
        *sum += total;
        *has_untimed |= label.is_untimed;
    }
    let rows = sums.values().map(|(label, total, has_untimed)| {
        let spent = Some(total.time).filter(|_| !has_untimed);
        vec![
            Cell::coloured(label.name(), label.class),
            Cell::text(if *label.place() == Place::default() {
                String::new()
            } else {
                label.place().to_string()
            }),
            Cell::count(total.count),
            Cell::time(spent),
            Cell::time(spent.map(|spent| Nanos(spent.0 / total.count))),
            Cell::share(spent.map(|spent| spent.0 as f64 / (time.end - time.start).0 as f64)),
            if label.counts_bytes() { Cell::bytes(total.bytes) } else { Cell::default() },
        ]
    });
    let titles = vec!["Name", "Place", "Count", "Total", "Mean", "Of range", "Bytes"];
    Totals {
        slices: sums.values().map(|(_, total, _)| total.count).sum(),
        sheet: Arc::new(Sheet { titles, texts: 2, main: 3, rows: rows.collect() }),
        names: sums.keys().map(|(name, place)| (name.to_string(), (*place).clone())).collect(),
    }
}
