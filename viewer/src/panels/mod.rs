//! The findings on the left, and the tabs below the timeline.

pub mod atomics;
mod details;
mod findings;
mod histogram;
mod range;
pub mod reductions;
mod rows;
mod run;
mod source;

pub use details::{finding_about, slice_heading, summary_of_slice};
pub use run::go_to_mark;

use crate::focus::Chart;
use crate::job::Latest;
use crate::table::Table;
use crate::trace::Trace;
use crate::widgets::{beside, in_proportion, moment, scrolling, tabs};
use egui::{Align, Context, Layout, Ui};
use offscope_trace::units::Nanos;
use std::ops::Range;

const FINDINGS_WIDTH: f32 = 360.0;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Tab {
    #[default]
    Details,
    Source,
    Kernels,
    Transfers,
    Atomics,
    Reductions,
}

#[derive(Default)]
pub struct Panels {
    pub tab: Tab,
    kernels: Table,
    transfers: Table,
    atomics: Table,
    reductions: Table,
    totals: Table,
    selected_row: Option<rows::Selected>,
    range_totals: Latest<(Chart, Range<Nanos>), range::Totals>,
    histograms: histogram::Histograms,
    /// The line that the source was last scrolled to, and under which tab.
    scrolled_to: Option<(Tab, String, u32)>,
    findings: findings::List,
}

impl Panels {
    /// Keeps the tab, and the order of each table.
    pub fn for_another_reading(&self) -> Self {
        let [kernels, transfers, atomics, reductions, totals] =
            [&self.kernels, &self.transfers, &self.atomics, &self.reductions, &self.totals]
                .map(Table::for_another_reading);
        Self { tab: self.tab, kernels, transfers, atomics, reductions, totals, ..Self::default() }
    }

    /// The tables already show a slice, as their selected row, and a range, as their figures.
    pub fn show_selection(&mut self) {
        if !matches!(self.tab, Tab::Kernels | Tab::Transfers) {
            self.tab = Tab::Details;
        }
    }
}

pub fn show(ctx: &Context, trace: &mut Trace) {
    let (size, frame) = (ctx.content_rect().size(), egui::Frame::side_top_panel(&ctx.style()));
    in_proportion(ctx, "findings", size.x, (FINDINGS_WIDTH / size.x).min(0.28), |widths| {
        let panel = egui::SidePanel::left("findings").frame(frame.inner_margin(12)).width_range(widths);
        panel.show(ctx, |ui| findings::show(ui, trace)).response.rect.width()
    });
    in_proportion(ctx, "tabs", size.y, 0.4, |heights| {
        let panel = egui::TopBottomPanel::bottom("tabs").frame(frame.inner_margin(egui::vec2(10.0, 4.0)));
        panel.resizable(true).height_range(heights).show(ctx, |ui| tab(ui, trace)).response.rect.height()
    });
}

fn tab(ui: &mut Ui, trace: &mut Trace) {
    ui.horizontal(|ui| heading(ui, trace));
    ui.add_space(4.0);
    // Whatever a tab holds, the panel keeps its height.
    let (rect, _) = ui.allocate_exact_size(ui.available_size(), egui::Sense::hover());
    let ui = &mut ui.new_child(egui::UiBuilder::new().max_rect(rect));
    match trace.panels.tab {
        Tab::Details => selection(ui, trace),
        Tab::Source => source::show(ui, trace),
        Tab::Kernels => rows::kernels(ui, trace),
        Tab::Transfers => rows::transfers(ui, trace),
        Tab::Atomics => atomics::show(ui, trace),
        Tab::Reductions => reductions::show(ui, trace),
    }
}

fn heading(ui: &mut Ui, trace: &mut Trace) {
    let all = [
        (Tab::Details, "Details"),
        (Tab::Source, "Source"),
        (Tab::Kernels, "Kernels"),
        (Tab::Transfers, "Transfers"),
        (Tab::Atomics, "Atomics"),
        (Tab::Reductions, "Reductions"),
    ];
    tabs(ui, &mut trace.panels.tab, &all);
    let Some(range) = trace.focus.range.clone() else { return };
    ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
        if ui.button("Clear range").clicked() {
            trace.focus.range = None;
        }
        let [start, end] =
            [range.start, range.end].map(|time| moment(time, Nanos((range.end - range.start).0 / 100)));
        ui.add(egui::Label::new(format!("Counting what starts from {start} to {end}")).truncate());
    });
}

fn selection(ui: &mut Ui, trace: &mut Trace) {
    match (trace.focus.pick, trace.focus.range.clone()) {
        (None, Some(range)) => range::show(ui, trace, range),
        (pick, _) => {
            beside(ui, "source", 0.62, |ui| source::show(ui, trace));
            scrolling(ui, "details", |ui| match pick {
                Some(pick) => details::show(ui, trace, pick),
                None => run::show(ui, trace),
            });
        }
    }
}
