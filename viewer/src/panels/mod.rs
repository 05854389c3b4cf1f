//! The findings on the left, and the tabs below the timeline.

mod details;
mod findings;
mod histogram;
mod range;
mod rows;
mod run;
mod source;

pub use details::{finding_about, slice_heading, summary_of_slice};
pub use run::go_to_mark;

use crate::focus::Chart;
use crate::job::Latest;
use crate::table::Table;
use crate::trace::Trace;
use crate::widgets::{beside, moment, scrolling, tabs};
use egui::{Align, Context, Layout, Ui};
use offscope_trace::units::Nanos;
use std::ops::Range;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Tab {
    #[default]
    Details,
    Source,
    Kernels,
    Transfers,
}

#[derive(Default)]
pub struct Panels {
    pub tab: Tab,
    kernels: Table,
    transfers: Table,
    totals: Table,
    range_totals: Latest<(Chart, Range<Nanos>), range::Totals>,
    histograms: histogram::Histograms,
    /// The line that the source was last scrolled to, and under which tab.
    scrolled_to: Option<(Tab, String, u32)>,
    findings: findings::List,
}

impl Panels {
    /// The tables already show a slice, as their selected row, and a range, as their figures.
    pub fn show_selection(&mut self) {
        if !matches!(self.tab, Tab::Kernels | Tab::Transfers) {
            self.tab = Tab::Details;
        }
    }
}

pub fn show(ctx: &Context, trace: &mut Trace) {
    let (size, frame) = (ctx.content_rect().size(), egui::Frame::side_top_panel(&ctx.style()));
    egui::SidePanel::left("findings")
        .frame(frame.inner_margin(12))
        .default_width(360.0)
        .width_range(220.0..=(size.x * 0.35).max(220.0))
        .show(ctx, |ui| findings::show(ui, trace));
    egui::TopBottomPanel::bottom("tabs")
        .frame(frame.inner_margin(egui::vec2(10.0, 4.0)))
        .resizable(true)
        .default_height(size.y * 0.4)
        .height_range(70.0..=(size.y - 240.0).max(70.0))
        .show(ctx, |ui| {
            ui.horizontal(|ui| heading(ui, trace));
            ui.add_space(4.0);
            // Whatever a tab holds, the panel keeps its height.
            let (rect, _) = ui.allocate_exact_size(ui.available_size(), egui::Sense::hover());
            let mut ui = ui.new_child(egui::UiBuilder::new().max_rect(rect));
            match trace.panels.tab {
                Tab::Details => selection(&mut ui, trace),
                Tab::Source => source::show(&mut ui, trace),
                Tab::Kernels => rows::kernels(&mut ui, trace),
                Tab::Transfers => rows::transfers(&mut ui, trace),
            }
        });
}

fn heading(ui: &mut Ui, trace: &mut Trace) {
    let all = [
        (Tab::Details, "Details"),
        (Tab::Source, "Source"),
        (Tab::Kernels, "Kernels"),
        (Tab::Transfers, "Transfers"),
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
