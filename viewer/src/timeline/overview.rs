//! The strip that shows the whole run, and the part of it that is in view.

use super::gestures::surface;
use crate::palette::Palette;
use crate::trace::Trace;
use egui::{CursorIcon, Mesh, Rangef, Rect, StrokeKind, Ui};
use offscope_collector::lanes::{Matches, Overview};
use offscope_trace::units::Nanos;

const COLUMN: f32 = 2.0;
/// The band below, in which the subject's slices are located.
const MATCHES_HEIGHT: f32 = 5.0;

/// A click goes there. A drag moves the view if it starts inside, and else draws a new one.
pub fn steer(ui: &Ui, trace: &mut Trace, rect: Rect) {
    let (camera, response) = (&mut trace.camera, surface(ui, rect, "Overview"));
    let scale = camera.whole_scale(rect.x_range());
    let view = scale.xs(&camera.time());
    let is_on_view = |x| view.expand(4.0).contains(x) && view.span() < rect.width() - 1.0;
    let (now, pressed_at) = ui.input(|input| (input.time, input.pointer.press_origin()));
    let Some(at) = response.interact_pointer_pos() else {
        let cursor =
            response.hover_pos().map(|at| if is_on_view(at.x) { CursorIcon::Grab } else { CursorIcon::Text });
        cursor.inspect(|cursor| ui.ctx().set_cursor_icon(*cursor));
        return;
    };
    if let Some(from) = pressed_at.filter(|_| response.drag_started()) {
        let grip = is_on_view(from.x).then(|| from.x - view.center());
        ui.data_mut(|data| data.insert_temp(response.id, (from.x, grip)));
    }
    match ui.data(|data| data.get_temp::<(f32, Option<f32>)>(response.id)) {
        _ if response.clicked() => camera.centre(scale.time(at.x), None),
        Some((_, Some(grip))) if response.dragged() => camera.centre(scale.time(at.x - grip), Some(now)),
        Some((from, None)) if response.drag_stopped() => {
            camera.fit(&(scale.time(from.min(at.x))..scale.time(from.max(at.x))), 0.0)
        }
        Some((from, None)) if response.dragged() => {
            let drawn =
                Rect::from_x_y_ranges(from.min(at.x)..=from.max(at.x), rect.y_range()).intersect(rect);
            let above = ui.ctx().layer_painter(egui::LayerId::new(egui::Order::Foreground, response.id));
            above.rect_filled(drawn, 0.0, Palette::of(ui.ctx()).accent.gamma_multiply(0.35));
        }
        _ => {}
    }
}

pub fn show(ui: &Ui, trace: &Trace, rect: Rect, matches: Option<&Matches>) {
    let (palette, painter) = (Palette::of(ui.ctx()), ui.painter_at(rect));
    let (scale, overview) = (trace.camera.whole_scale(rect.x_range()), &trace.index.overview);
    let (bars, band) =
        rect.with_min_y(rect.top() + 4.0).split_top_bottom_at_y(rect.bottom() - MATCHES_HEIGHT);

    let lefts =
        (0..(rect.width() / COLUMN).ceil() as usize).map(|column| rect.left() + column as f32 * COLUMN);
    let columns: Vec<_> =
        lefts.map(|left| (left, overview.shares(&(scale.time(left)..scale.time(left + COLUMN))))).collect();
    let tallest = columns.iter().map(|(_, shares)| shares.iter().sum()).fold(f32::MIN_POSITIVE, f32::max);
    let mut mesh = Mesh::default();
    for (left, shares) in columns {
        let mut bottom = bars.bottom();
        for (class, share) in Overview::CLASSES.into_iter().zip(shares).filter(|(_, share)| *share > 0.0) {
            let top = bottom - bars.height() * share / tallest;
            let colour = palette.canvas.lerp_to_gamma(palette.class(class), 0.85);
            mesh.add_colored_rect(Rect::from_x_y_ranges(left..=left + COLUMN, top..=bottom), colour);
            bottom = top;
        }
    }
    let visible = |time: &std::ops::Range<Nanos>| {
        let xs = scale.xs(time);
        if xs.span() < COLUMN { Rangef::point(xs.center()).expand(COLUMN / 2.0) } else { xs }
    };
    let view = Rect::from_x_y_ranges(visible(&trace.camera.time()), rect.y_range());
    for outside in [rect.with_max_x(view.left()), rect.with_min_x(view.right())] {
        mesh.add_colored_rect(outside, palette.canvas.gamma_multiply(0.55));
    }
    let found = matches.iter().flat_map(|matches| &matches.spread).map(|time| (time, palette.strong));
    let selected = trace.focus.range.iter().map(|time| (time, palette.accent));
    for (time, colour) in
        found.chain(selected).chain(trace.focus.marks.iter().map(|time| (time, palette.mark)))
    {
        mesh.add_colored_rect(Rect::from_x_y_ranges(visible(time), band.y_range().shrink(1.0)), colour);
    }
    painter.add(mesh);
    if view.width() < rect.width() - 1.0 {
        painter.rect_stroke(
            view.expand2(egui::vec2(1.0, 0.0)),
            2.0,
            (1.5, palette.accent),
            StrokeKind::Inside,
        );
    }
}
