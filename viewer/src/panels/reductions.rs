//! Each reduction's share of its kernel, and what that is made of.

use super::rows::{present, title};
use crate::focus::Topic;
use crate::palette::Palette;
use crate::table::{Cell, Sheet};
use crate::trace::Trace;
use crate::widgets::{beside, breakdown, facts, scrolling, warning};
use egui::Ui;
use offscope_collector::lanes::Class;
use offscope_collector::report::inside::Reduction;
use offscope_collector::report::units::duration;
use offscope_collector::report::{Kernel, Report, percent};
use offscope_collector::symbols::Place;

/// In the order of the sheet's rows.
fn reductions(report: &Report) -> impl Iterator<Item = (&Kernel, &Reduction)> {
    report
        .kernels
        .iter()
        .flat_map(|kernel| kernel.inside.reductions.iter().map(move |reduction| (kernel, reduction)))
}

/// Without debug information only the kernel has a line.
fn place<'a>((kernel, reduction): (&'a Kernel, &'a Reduction)) -> &'a Place {
    if reduction.place.line.is_some() { &reduction.place } else { &kernel.place }
}

pub fn sheet(report: &Report) -> Sheet {
    let rows = reductions(report).map(|row @ (kernel, reduction)| {
        vec![
            Cell::coloured(&kernel.name, Class::Kernel),
            Cell::text(place(row)),
            Cell::text(reduction.result.variables.join(", ")),
            Cell::count(reduction.count),
            Cell::time(reduction.overhead_ns),
            Cell::share(reduction.share),
        ]
    });
    Sheet {
        titles: vec!["Kernel", "At", "Result", "Count", "Overhead", "Of kernel"],
        texts: 3,
        main: 5,
        rows: rows.collect(),
    }
}

pub fn show(ui: &mut Ui, trace: &mut Trace) {
    let Some(figures) = trace.figures(ui) else { return };
    let all: Vec<_> = reductions(&figures.report).collect();
    if all.is_empty() {
        ui.weak("No reduction was seen.");
        return;
    }
    let topic = |row: usize| {
        Topic::Inside(Box::new(Topic::kernel(all[row].0)), String::new(), all[row].1.place.clone())
    };
    let selected = (0..all.len()).find(|row| trace.focus.topic() == Some(&topic(*row))).unwrap_or(0);
    beside(ui, "reduction", 0.36, |ui| scrolling(ui, "reduction", |ui| explain(ui, all[selected])));
    if let Some(row) = trace.panels.reductions.show(ui, &figures.reductions, |row| row == selected) {
        let (kernel, reduction) = all[row];
        trace.set_subject(topic(row), |_, label| {
            label.is_of_kernel(kernel) || label.is_inside_at(&reduction.place)
        });
        trace.show_source_of(place(all[row]));
    }
}

fn explain(ui: &mut Ui, row @ (kernel, reduction): (&Kernel, &Reduction)) {
    let palette = Palette::of(ui.ctx());
    title(ui, &format!("Reduction at {}", place(row)));
    let moving = ("Moving the result", reduction.result.total_ns(), palette.class(Class::FromDevice));
    let parts = match reduction.threads {
        Some(_) => vec![
            ("Loop", reduction.loop_ns, palette.class(Class::Loop)),
            ("Combining", reduction.combining_ns, palette.class(Class::Atomic)),
            ("Barrier", reduction.barrier_ns, palette.class(Class::Wait)),
            moving,
        ],
        None => vec![("The kernel", kernel.total_ns, palette.class(Class::Kernel)), moving],
    };
    breakdown(ui, &parts, parts.iter().filter_map(|(_, time, _)| *time).sum());
    let late = reduction.late_ns.filter(|time| time.0 > 0);
    facts(
        ui,
        present([
            ("Threads", reduction.threads.map(|threads| threads.to_string())),
            ("Imbalance", reduction.imbalance.map(percent)),
            ("For late threads", late.map(|time| format!("{} of the barrier", duration(time)))),
        ]),
    );
    if reduction.outweighs_work {
        warning(ui, "It costs more than the work.");
    }
}
