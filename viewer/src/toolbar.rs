//! The bar at the top: the trace's name and state, the search, and buttons.

use crate::app::{Action, App};
use crate::focus::Topic;
use crate::palette::Palette;
use crate::trace::Trace;
use egui::text::{CCursor, CCursorRange};
use egui::{Align, Button, Context, Id, Key, Layout, RichText, Ui};
use offscope_collector::report::units::{count, counted, duration};
use offscope_trace::text::printable;

const SEARCH: &str = "search";

pub fn show(ctx: &Context, app: &mut App) -> Option<Action> {
    let mut chosen = None;
    let frame = egui::Frame::side_top_panel(&ctx.style()).inner_margin(egui::vec2(12.0, 7.0));
    egui::TopBottomPanel::top("toolbar").frame(frame).show(ctx, |ui| {
        let mut button = |ui: &mut Ui, is_enabled, name: &str, hint: &str, action| {
            if ui.add_enabled(is_enabled, Button::new(name)).on_hover_text(hint).clicked() {
                chosen = Some(action);
            }
        };
        ui.horizontal(|ui| {
            button(ui, true, "Open…", "Ctrl+O", Action::Open);
            button(ui, app.trace.is_some(), "Reload", "F5", Action::Reload);
            button(ui, app.trace.is_some(), "Export…", "Write a file for Perfetto (Ctrl+E)", Action::Export);
            ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
                button(ui, true, "?", "Keys and gestures", Action::Help);
                button(ui, true, if ui.visuals().dark_mode { "Light" } else { "Dark" }, "T", Action::Theme);
                if let Some(trace) = &mut app.trace {
                    search(ui, trace);
                    ui.with_layout(Layout::left_to_right(Align::Center), |ui| title(ui, trace));
                }
            });
        });
    });
    chosen
}

/// What was typed before is selected, so that typing replaces it.
pub fn focus_search(ctx: &Context) {
    let mut state = egui::TextEdit::load_state(ctx, Id::new(SEARCH)).unwrap_or_default();
    state.cursor.set_char_range(Some(CCursorRange::two(CCursor::new(0), CCursor::new(usize::MAX))));
    state.store(ctx, Id::new(SEARCH));
    ctx.memory_mut(|memory| memory.request_focus(Id::new(SEARCH)));
}

fn title(ui: &mut Ui, trace: &Trace) {
    let (index, palette) = (&trace.index, Palette::of(ui.ctx()));
    ui.add_space(8.0);
    if index.lost_events > 0 {
        ui.colored_label(palette.warning, format!("⚠ {} lost", counted(index.lost_events, "event")));
    }
    if index.is_open {
        ui.colored_label(palette.warning, "Still running, or killed")
            .on_hover_text("Reload to see what was written since");
    }
    let mut words = vec![trace.run.path.display().to_string(), duration(index.time.end - index.time.start)];
    words.extend(trace.analysis.result().map(|analysis| counted(analysis.report.events, "event")));
    words.extend((!trace.origin.selection.is_everything()).then(|| "filtered".to_owned()));
    ui.add(egui::Label::new(RichText::new(printable(&words.join("   ·   "))).weak()).truncate());
}

fn search(ui: &mut Ui, trace: &mut Trace) {
    let field = egui::TextEdit::singleline(&mut trace.search)
        .id(Id::new(SEARCH))
        .hint_text("Search  /")
        .desired_width(220.0);
    let field = ui.add(field.margin(egui::vec2(8.0, 3.0)));
    if field.changed() {
        trace.search_for_text();
    }
    if field.lost_focus() {
        let (is_entered, is_left, is_forward) = ui.input(|input| {
            (input.key_pressed(Key::Enter), input.key_pressed(Key::Escape), !input.modifiers.shift)
        });
        if is_entered {
            trace.go_to_match(is_forward);
        } else if is_left {
            trace.search.clear();
            trace.search_for_text();
        }
    }
    let Some(matches) = trace.matches() else { return };
    for (name, hint, is_forward) in [("Next", "Enter", true), ("Previous", "Shift+Enter", false)] {
        if ui.add_enabled(matches.count > 0, Button::new(name)).on_hover_text(hint).clicked() {
            trace.go_to_match(is_forward);
        }
    }
    ui.label(match (trace.focus.topic(), matches.count) {
        (Some(Topic::Search(_)), 1) => "1 match".to_owned(),
        (Some(Topic::Search(_)), number) => format!("{} matches", count(number)),
        (_, number) => counted(number, "slice"),
    });
}
