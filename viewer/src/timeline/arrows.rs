//! Arrows from each launch to its work.

use super::stage::Stage;
use egui::epaint::CubicBezierShape;
use egui::{Color32, Painter, Shape, Stroke, pos2, vec2};
use offscope_collector::lanes::SliceId;

/// With more than this many ends in sight, only the arrows of the picked and the hovered slice are drawn.
const MOST_ENDS: usize = 80;

pub fn draw(stage: &Stage, hovered: Option<SliceId>) {
    let (board, time) = (stage.board, stage.scale.shown());
    let painter = stage.painter.with_clip_rect(stage.area());
    let in_sight = || {
        let lanes = stage.shown.iter().flat_map(|shown| stage.lanes(shown));
        lanes.map(|(lane, _)| board.arrows_of(lane as u32, board.lanes[lane].starting_in(&time)))
    };
    if in_sight().map(|arrows| arrows.len()).sum::<usize>() <= MOST_ENDS {
        let mut pairs: Vec<_> =
            in_sight().flatten().map(|(one, other)| (one.min(other), one.max(other))).collect();
        pairs.sort_unstable();
        pairs.dedup();
        pairs.into_iter().for_each(|pair| arrow(stage, &painter, pair, Stroke::new(1.0, stage.palette.weak)));
    }
    for slice in hovered.into_iter().chain(stage.picked()) {
        for other in board.arrows(slice).take(MOST_ENDS) {
            arrow(
                stage,
                &painter,
                (slice.min(other), slice.max(other)),
                Stroke::new(1.8, stage.palette.strong),
            );
        }
    }
}

/// Threads stand above devices, so a launch has the lesser id.
fn arrow(stage: &Stage, painter: &Painter, (launch, work): (SliceId, SliceId), stroke: Stroke) {
    let Some((launch, work)) = stage.rect_of(launch).zip(stage.rect_of(work)) else { return };
    let way = if work.top() > launch.top() { 1.0 } else { -1.0 };
    let [from, to] = [(launch, way), (work, -way)].map(|(rect, side)| {
        pos2(rect.left() + (rect.width() / 2.0).min(5.0), rect.center().y + side * rect.height() / 2.0)
    });
    let (neck, bend) = (to - vec2(0.0, 6.0 * way), vec2(0.0, (to.y - from.y) / 2.0));
    painter.add(CubicBezierShape::from_points_stroke(
        [from, from + bend, neck - bend, neck],
        false,
        Color32::TRANSPARENT,
        stroke,
    ));
    let wing = vec2(3.5 * way, 0.0);
    painter.add(Shape::convex_polygon(vec![to, neck - wing, neck + wing], stroke.color, Stroke::NONE));
}
