//! The column of the tracks' names, with their pins, and the filter above it.

use super::outline::{Outline, Request};
use super::stage::{Shown, Stage};
use crate::palette::Palette;
use crate::widgets::line;
use egui::{Align2, FontId, Rect, Sense, Ui, UiBuilder, WidgetInfo, WidgetType, pos2, vec2};
use offscope_collector::lanes::{Board, Content};
use offscope_trace::text::printable;

pub fn controls(ui: &mut Ui, rect: Rect, outline: &mut Outline, board: &Board) {
    ui.painter().rect_filled(rect, 0.0, Palette::of(ui.ctx()).panel);
    let mut ui = ui.new_child(UiBuilder::new().max_rect(rect.shrink2(vec2(8.0, 7.0))));
    let field =
        egui::TextEdit::singleline(&mut outline.filter).hint_text("Filter tracks").margin(vec2(8.0, 3.0));
    if ui.add(field.desired_width(f32::INFINITY)).changed() {
        outline.rearrange();
    }
    let name = if outline.has_collapsed() { "Expand all" } else { "Collapse all" };
    if ui.add(egui::Button::new(egui::RichText::new(name).small().weak()).frame(false)).clicked() {
        outline.collapse_or_expand_all(board);
    }
}

pub fn show(ui: &Ui, stage: &Stage, column: Rect) -> Option<Request> {
    stage.painter.rect_filled(column, 0.0, stage.palette.panel);
    stage.painter.vline(column.right() - 0.5, column.y_range(), (1.0, stage.palette.line));
    if stage.timeline.outline.lines.is_empty() {
        let at = stage.layout.scrolled.center_top() + vec2(0.0, 40.0);
        stage.painter.text(
            at,
            Align2::CENTER_CENTER,
            "No track passes the filter.",
            FontId::proportional(13.5),
            stage.palette.weak,
        );
    }
    stage.shown.iter().fold(None, |request, shown| name(ui, stage, shown, column).or(request))
}

fn name(ui: &Ui, stage: &Stage, shown: &Shown, column: Rect) -> Option<Request> {
    let (Stage { board, palette, .. }, number) = (stage, shown.line.track);
    let [rect, clip] =
        [shown.rect, shown.clip].map(|rect| Rect::from_x_y_ranges(column.x_range(), rect.y_range()));
    let (track, painter) = (&board.tracks[number], stage.painter.with_clip_rect(clip));
    let is_group = matches!(track.content, Content::Group);
    let button = |rect: Rect, part: &str, label: &dyn Fn() -> String| {
        let response =
            ui.interact(rect.intersect(clip), ui.id().with((part, number, shown.is_in_pins)), Sense::CLICK);
        response.widget_info(|| WidgetInfo::labeled(WidgetType::Button, true, label()));
        response
    };
    let whole = button(rect, "name", &|| track.name.clone());
    let is_pointed = ui.rect_contains_pointer(rect.intersect(clip));
    if is_group || is_pointed {
        painter.rect_filled(rect, 0.0, palette.raised);
    }
    painter.hline(rect.x_range(), rect.bottom() - 0.5, (1.0, palette.line.gamma_multiply(0.6)));

    // The name of a tall track stays in sight.
    let y = (rect.top().max(clip.top()) + (rect.height() / 2.0).min(shown.line.level_height / 2.0 + 3.0))
        .min(rect.bottom() - 12.0);
    let depth = if shown.is_in_pins { 0 } else { board.lineage(number).count() - 1 };
    let left = rect.left() + 22.0 + 10.0 * depth as f32;
    if let Some(is_collapsed) = shown.line.is_collapsed {
        let sign = if is_collapsed { "⏵" } else { "⏷" };
        painter.text(
            pos2(left - 9.0, y),
            Align2::CENTER_CENTER,
            sign,
            FontId::proportional(12.0),
            palette.weak,
        );
    }
    let has_pin = !is_group && (is_pointed || shown.line.is_pinned);
    let mut right = rect.right() - if has_pin { 24.0 } else { 6.0 };
    if !track.note.is_empty() && !has_pin {
        right = painter
            .text(pos2(right, y), Align2::RIGHT_CENTER, &track.note, FontId::proportional(11.0), palette.weak)
            .left()
            - 4.0;
    }
    let top = board.lineage(number).last().filter(|_| {
        shown.is_in_pins && board.tracks.iter().rposition(|track| track.parent.is_none()) != Some(0)
    });
    let text = top.map_or(track.name.clone(), |top| format!("{} · {}", track.name, board.tracks[top].name));
    let text = line(
        ui,
        &text,
        FontId::proportional(13.0),
        if is_group { palette.strong } else { palette.text },
        right - left,
    );
    painter.galley(pos2(left, y - text.size().y / 2.0), text, palette.text);

    if has_pin {
        let place = Rect::from_center_size(pos2(rect.right() - 13.0, y), vec2(22.0, 22.0));
        let verb = if shown.line.is_pinned { "Unpin" } else { "Pin" };
        let pin = button(place, "pin", &|| format!("{verb} {}", track.name));
        let colour = if shown.line.is_pinned || pin.hovered() { palette.accent } else { palette.weak };
        painter.text(place.center(), Align2::CENTER_CENTER, "📌", FontId::proportional(13.0), colour);
        if pin.on_hover_text(verb).clicked() {
            return Some(Request::Pin(number));
        }
    }
    let whole = whole.on_hover_ui(|ui| _ = ui.label(printable(&board.path(number))));
    (whole.clicked() && shown.line.is_collapsed.is_some()).then_some(Request::Collapse(number))
}
