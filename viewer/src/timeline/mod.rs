//! The middle of the window: a board's tracks against time. The memory map is drawn in the same way.

mod arrows;
mod gestures;
mod names;
mod outline;
mod overview;
mod ruler;
mod slices;
mod stage;
mod tooltip;

use crate::focus::{Chart, Pick};
use crate::palette::{Palette, name_of};
use crate::trace::Trace;
use crate::widgets::{awaited, swatch, tabs};
use egui::{Align, Button, Context, Layout, Rect, RichText, Sense, Ui, vec2};
use offscope_collector::lanes::{Board, Class, SliceId};
use offscope_trace::units::Nanos;
use outline::Outline;
use stage::Stage;
use std::ops::Range;

const NAMES_WIDTH: f32 = 214.0;
const OVERVIEW_HEIGHT: f32 = 36.0;
const RULER_HEIGHT: f32 = 26.0;
const SCROLL_BAR_WIDTH: f32 = 10.0;

/// How one chart is being looked at.
#[derive(Default)]
pub struct Timeline {
    outline: Outline,
    /// In points, from the first track.
    pub scroll: f32,
    /// The moment under the pointer, and the share of the width before it.
    pub pointer: Option<(Nanos, f64)>,
    /// While a range is dragged out: where it began, and where it is.
    dragged: Option<(Nanos, Nanos)>,
    to_reveal: Option<SliceId>,
    /// Of the names.
    extra_width: f32,
}

impl Timeline {
    pub fn for_another_reading(mut self) -> Self {
        self.outline.forget();
        Self { to_reveal: None, ..self }
    }

    /// Has the next frame scroll to a slice, and open what hides it.
    pub fn reveal(&mut self, slice: SliceId) {
        self.to_reveal = Some(slice);
    }

    pub fn scroll_to_share(&mut self, share: f32) {
        self.scroll = share * self.outline.height();
    }

    fn dragged_range(&self) -> Option<Range<Nanos>> {
        self.dragged.map(|(from, to)| from.min(to)..from.max(to))
    }
}

pub fn show(ctx: &Context, trace: &mut Trace) {
    egui::CentralPanel::default().frame(egui::Frame::NONE.fill(Palette::of(ctx).canvas)).show(ctx, |ui| {
        let frame = egui::Frame::side_top_panel(ui.style()).inner_margin(vec2(8.0, 2.0));
        egui::TopBottomPanel::top("charts")
            .frame(frame)
            .show_inside(ui, |ui| ui.horizontal(|ui| heading(ui, trace)));
        match trace.board(trace.chart).filter(|board| !board.tracks.is_empty()) {
            Some(board) => chart(ui, trace, &board),
            None => {
                ui.add_space(60.0);
                ui.vertical_centered(|ui| {
                    if trace.chart == Chart::Timeline {
                        ui.weak("The trace has no events.");
                    } else if awaited(ui, "Analysing", &trace.analysis).is_some()
                        && trace
                            .memory
                            .as_ref()
                            .is_some_and(|job| awaited(ui, "Following each variable", job).is_some())
                    {
                        ui.weak("Nothing was mapped, allocated or moved.");
                    }
                });
            }
        }
    });
}

fn heading(ui: &mut Ui, trace: &mut Trace) {
    if tabs(ui, &mut trace.chart, &[(Chart::Timeline, "Timeline"), (Chart::Memory, "Memory map")])
        && let Some(pick) = trace.focus.pick.and_then(|pick| trace.on_chart(pick, trace.chart))
    {
        trace.focus.pick = Some(pick);
        trace.timelines[pick.chart as usize].reveal(pick.slice);
    }
    ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
        ui.spacing_mut().item_spacing.x = 4.0;
        ui.button("Whole run").on_hover_text("0").clicked().then(|| trace.camera.reset());
        ui.button("Fit").on_hover_text("Zoom to what is selected (F)").clicked().then(|| trace.fit());
        let back = ui.add_enabled(trace.camera.can_undo(), Button::new("Back"));
        back.on_hover_text("Undo a zoom (Backspace)").clicked().then(|| trace.camera.undo());
        ui.add_space(12.0);
        legend(ui, trace);
    });
}

/// From the right, as far as there is room.
fn legend(ui: &mut Ui, trace: &Trace) {
    let palette = Palette::of(ui.ctx());
    let outline = &trace.timelines[trace.chart as usize].outline;
    let entries = outline
        .classes
        .iter()
        .filter(|class| !matches!(class, Class::Warning | Class::Loop))
        .map(|class| Some(*class));
    let has_waste =
        trace.board(Chart::Memory).is_some_and(|map| map.labels.iter().any(|label| label.finding.is_some()));
    let entries: Vec<_> = has_waste
        .then_some(None)
        .into_iter()
        .chain(entries)
        .take((ui.available_width() / 86.0) as usize)
        .collect();
    for entry in entries.into_iter().rev() {
        ui.label(RichText::new(entry.map_or("wasted", name_of)).small().weak());
        match entry {
            Some(class) => swatch(ui, palette.class(class)),
            None => slices::waste_swatch(ui),
        }
        ui.add_space(7.0);
    }
}

fn chart(ui: &mut Ui, trace: &mut Trace, board: &Board) {
    let (all, _) = ui.allocate_exact_size(ui.available_size(), Sense::hover());
    let names_width =
        (NAMES_WIDTH + trace.timelines[trace.chart as usize].extra_width).min(all.width() * 0.4);
    let (left, right) = all.split_left_right_at_x(all.left() + names_width);
    let (right, bar) = right.split_left_right_at_x(right.right() - SCROLL_BAR_WIDTH);
    let (strip, rest) = right.split_top_bottom_at_y(right.top() + OVERVIEW_HEIGHT);
    let (ruler, tracks) = rest.split_top_bottom_at_y(rest.top() + RULER_HEIGHT);
    let (corner, names) = left.split_top_bottom_at_y(tracks.top());
    if !tracks.is_positive() {
        return;
    }
    let chart = trace.chart;
    let timeline = &mut trace.timelines[chart as usize];
    names::controls(ui, corner, &mut timeline.outline, board);
    let to_reveal = timeline.to_reveal.take();
    to_reveal.inspect(|slice| timeline.outline.open_up(board, *slice));
    timeline.outline.arrange(board);
    let layout = stage::Layout::new(&timeline.outline, tracks);
    if let Some(slice) = to_reveal {
        layout.scroll_to(&timeline.outline, board, slice, &mut timeline.scroll);
    }

    overview::steer(ui, trace, strip);
    let response = gestures::steer(ui, trace, tracks, ruler, names);
    let timeline = &mut trace.timelines[chart as usize];
    let bar = Rect::from_x_y_ranges(bar.x_range(), layout.scrolled.y_range());
    gestures::scroll_bar(ui, bar, timeline.outline.height(), &mut timeline.scroll);

    let matches = trace.matches();
    overview::show(ui, trace, strip, matches.as_deref());
    ruler::take_clicks_on_marks(ui, trace, ruler);
    let stage = Stage::new(ui, trace, board, layout);
    let pointed = response.hover_pos().filter(|_| !response.dragged()).and_then(|at| stage.pointed(at));
    let hovered = pointed.as_ref().and_then(|pointed| pointed.slice);
    ruler::draw_grid(&stage, ruler);
    stage.draw(hovered, matches.as_deref());
    arrows::draw(&stage, hovered);
    ruler::draw_selection(&stage, ruler);
    let request = names::show(ui, &stage, names);
    pointed.inspect(|pointed| tooltip::show(&response, &stage, pointed));

    request.inspect(|request| trace.timelines[chart as usize].outline.grant(board, *request));
    gestures::splitter(ui, names, &mut trace.timelines[chart as usize].extra_width);
    if response.clicked() {
        match hovered {
            Some(slice) => {
                trace.pick(Pick { chart, slice });
                trace.panels.show_selection();
                response.double_clicked().then(|| trace.fit());
            }
            None => trace.deselect(),
        }
    }
}
