//! The pointer on the tracks and the ruler.

use crate::palette::Palette;
use crate::trace::Trace;
use egui::{CursorIcon, Event, Rect, Response, Sense, Ui, WidgetInfo, WidgetType};

/// The logarithm of the zoom for each point that a wheel scrolls.
const ZOOM_PER_POINT: f32 = 0.008;

/// A part of the window that is painted, and that screen readers know by a name.
pub fn surface(ui: &Ui, rect: Rect, name: &str) -> Response {
    let response = ui.interact(rect, ui.id().with(name), Sense::CLICK | Sense::DRAG);
    response.widget_info(|| WidgetInfo::labeled(WidgetType::Other, true, name));
    response
}

/// Returns the response of the tracks.
pub fn steer(ui: &Ui, trace: &mut Trace, tracks: Rect, ruler: Rect, names: Rect) -> Response {
    let scale = trace.camera.scale(tracks.x_range());
    let (on_tracks, on_ruler) = (surface(ui, tracks, "Tracks"), surface(ui, ruler, "Ruler"));
    let (now, wheel, pinch, has_shift, pressed_at, pointer) = ui.input(|input| {
        let pointer = &input.pointer;
        // In a slow frame the pointer may have moved on since the button was let go.
        let released_at = input.events.iter().find_map(|event| match event {
            Event::PointerButton { pos, pressed: false, .. } => Some(*pos),
            _ => None,
        });
        (
            input.time,
            input.smooth_scroll_delta,
            input.zoom_delta(),
            input.modifiers.shift,
            pointer.press_origin(),
            released_at.or(pointer.latest_pos()),
        )
    });
    let (camera, timeline) = (&mut trace.camera, &mut trace.timelines[trace.chart as usize]);

    let x = pointer.filter(|_| ui.rect_contains_pointer(tracks.union(ruler))).map(|at| at.x);
    if let Some(x) = x {
        let factor = pinch * (wheel.y * ZOOM_PER_POINT).exp();
        camera.zoom(factor.into(), scale.share(x), now);
        camera.pan((-wheel.x / tracks.width()).into(), now);
    } else if ui.rect_contains_pointer(names) {
        timeline.scroll -= wheel.y;
    }

    if on_ruler.drag_started() || on_tracks.drag_started() && has_shift {
        timeline.dragged = pressed_at.map(|at| (scale.time(at.x), scale.time(at.x)));
    }
    if let Some((_, to)) = &mut timeline.dragged {
        *to = pointer.map_or(*to, |at| scale.time(at.x));
        ui.ctx().set_cursor_icon(CursorIcon::ResizeHorizontal);
        if !on_ruler.dragged() && !on_tracks.dragged() {
            // Esc ends a drag while the button is still down.
            if let Some(range) =
                timeline.dragged_range().filter(|range| !range.is_empty() && pressed_at.is_none())
            {
                (trace.focus.range, trace.focus.pick) = (Some(range), None);
                trace.panels.show_selection();
                ui.ctx().request_repaint();
            }
            timeline.dragged = None;
        }
    } else if on_tracks.dragged() {
        // A drag is recognised only some way from where it began.
        let began = pressed_at.zip(pointer).filter(|_| on_tracks.drag_started());
        let moved = began.map_or(on_tracks.drag_delta(), |(from, to)| to - from);
        camera.pan((-moved.x / tracks.width()).into(), now);
        timeline.scroll -= moved.y;
        ui.ctx().set_cursor_icon(CursorIcon::Grabbing);
    }
    timeline.pointer = x.map(|x| (camera.scale(tracks.x_range()).time(x), scale.share(x)));
    on_ruler.on_hover_cursor(CursorIcon::Text);
    on_tracks
}

/// The edge between names and tracks, which can be dragged.
pub fn splitter(ui: &Ui, names: Rect, extra_width: &mut f32) {
    let edge = Rect::from_x_y_ranges(names.right() - 3.0..=names.right() + 1.0, names.y_range());
    let response = surface(ui, edge, "Width of names").on_hover_cursor(CursorIcon::ResizeColumn);
    if let Some(at) = response.interact_pointer_pos().filter(|_| response.dragged()) {
        *extra_width = (at.x - names.left() - super::NAMES_WIDTH).max(-80.0);
    }
}

/// Also keeps `scroll` within the tracks' height.
pub fn scroll_bar(ui: &Ui, rect: Rect, height: f32, scroll: &mut f32) {
    let hidden = (height - rect.height()).max(0.0);
    if hidden > 0.0 {
        let length = (rect.height() * rect.height() / height).max(24.0);
        let travel = (rect.height() - length).max(1.0);
        let response = surface(ui, rect, "Scroll bar");
        if let Some(at) = response.interact_pointer_pos() {
            *scroll = (at.y - rect.top() - length / 2.0) / travel * hidden;
        }
        let top = rect.top() + (*scroll / hidden).clamp(0.0, 1.0) * travel;
        let palette = Palette::of(ui.ctx());
        let colour = if response.hovered() || response.dragged() { palette.weak } else { palette.line };
        ui.painter().rect_filled(
            Rect::from_x_y_ranges(rect.x_range().shrink(2.0), top..=top + length),
            3.0,
            colour,
        );
    }
    *scroll = scroll.clamp(0.0, hidden);
}
