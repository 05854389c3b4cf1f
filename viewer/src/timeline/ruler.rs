//! The axis of time, with the selected range and the marks.

use super::stage::Stage;
use crate::palette::ink_on;
use crate::trace::Trace;
use crate::widgets::moment;
use egui::{
    Align2, Color32, FontId, Painter, Rect, Sense, Shape, Stroke, Ui, WidgetInfo, WidgetType, pos2, vec2,
};
use offscope_collector::report::units::duration;
use offscope_trace::units::Nanos;

/// The least distance between two numbers, in points.
const SPACING: f32 = 120.0;
const FLAG: f32 = 16.0;

pub fn draw_grid(stage: &Stage, ruler: Rect) {
    let Stage { scale, palette, .. } = stage;
    let painter = stage.painter.with_clip_rect(ruler.union(stage.area()));
    painter.rect_filled(ruler, 0.0, palette.panel);
    painter.hline(ruler.x_range(), ruler.bottom() - 0.5, (1.0, palette.line));
    let least = scale.span(SPACING).0.max(1);
    let power = 10u64.pow(least.ilog10());
    let step = [1, 2, 5].map(|factor| power.saturating_mul(factor)).into_iter().find(|step| *step >= least);
    let (step, shown) = (step.unwrap_or(power.saturating_mul(10)), scale.shown());
    for time in (shown.start.0 / step..=shown.end.0 / step).map(|tick| Nanos(tick * step)) {
        let x = scale.x(time).round() + 0.5;
        painter.vline(x, ruler.top() + 6.0..=stage.area().bottom(), (1.0, palette.line.gamma_multiply(0.7)));
        let number = if time.0 == 0 { "0".to_owned() } else { moment(time, Nanos(step)) };
        painter.text(
            pos2(x + 5.0, ruler.center().y),
            Align2::LEFT_CENTER,
            number,
            FontId::proportional(12.0),
            palette.weak,
        );
    }
}

pub fn draw_selection(stage: &Stage, ruler: Rect) {
    let Stage { scale, palette, trace, timeline, .. } = stage;
    let area = ruler.union(stage.area());
    let painter = stage.painter.with_clip_rect(area);
    if let Some(range) = timeline.dragged_range().or(trace.focus.range.clone()) {
        let xs = scale.xs(&range);
        painter.rect_filled(
            Rect::from_x_y_ranges(xs, stage.area().y_range()),
            0.0,
            palette.accent.gamma_multiply(0.13),
        );
        painter.rect_filled(Rect::from_x_y_ranges(xs, ruler.y_range()), 0.0, palette.selected());
        [xs.min, xs.max]
            .into_iter()
            .for_each(|x| _ = painter.vline(x, area.y_range(), (1.0, palette.accent)));
        if xs.intersects(scale.across) {
            let middle = pos2(xs.intersection(scale.across).center(), ruler.center().y);
            badge(&painter, middle, duration(range.end - range.start), palette.accent);
        }
    }
    for (number, mark) in trace.focus.marks.iter().enumerate() {
        let xs = scale.xs(mark);
        for x in [xs.min, xs.max] {
            let ends = [pos2(x, ruler.bottom()), pos2(x, area.bottom())];
            painter.extend(Shape::dashed_line(&ends, Stroke::new(1.0, palette.mark), 5.0, 4.0));
        }
        painter.hline(xs, ruler.bottom() - 1.5, (3.0, palette.mark));
        badge(&painter, flag(ruler, xs.min).center(), (number + 1).to_string(), palette.mark);
    }
    if let Some((time, _)) = timeline.pointer {
        painter.vline(scale.x(time), ruler.y_range(), (1.0, palette.text));
    }
}

fn flag(ruler: Rect, x: f32) -> Rect {
    Rect::from_min_size(pos2(x, ruler.bottom() - FLAG - 2.0), vec2(FLAG, FLAG))
}

fn badge(painter: &Painter, middle: egui::Pos2, text: String, colour: Color32) {
    let text = painter.layout_no_wrap(text, FontId::proportional(12.0), ink_on(colour));
    let rect = Rect::from_center_size(middle, text.size());
    painter.rect_filled(rect.expand2(vec2(5.0, 1.0)), 3.0, colour);
    painter.galley(rect.min, text, colour);
}

/// A click on a flag goes to its mark, and a right click removes it.
pub fn take_clicks_on_marks(ui: &Ui, trace: &mut Trace, ruler: Rect) {
    let scale = trace.camera.scale(ruler.x_range());
    for (number, mark) in (1..).zip(trace.focus.marks.clone()) {
        let response = ui.interact(
            flag(ruler, scale.x(mark.start)).intersect(ruler),
            ui.id().with(("mark", number)),
            Sense::CLICK,
        );
        response.widget_info(|| WidgetInfo::labeled(WidgetType::Button, true, format!("Mark {number}")));
        if response.clicked() {
            crate::panels::go_to_mark(trace, &mark);
        } else if response.secondary_clicked() {
            trace.focus.toggle_mark(mark.clone());
        }
        response.on_hover_text(format!("{}. A right click removes it", moment(mark.start, Nanos(1))));
    }
}
