//! The durations of a row's slices. A click on a bar goes to one of them.

use crate::focus::{Chart, Pick, Topic};
use crate::job::Latest;
use crate::palette::Palette;
use crate::trace::Trace;
use egui::{Align2, FontId, Rect, Sense, Shape, Stroke, Ui, WidgetInfo, WidgetType, pos2, vec2};
use offscope_collector::lanes::{Class, Histogram, Label};
use offscope_collector::report::units::{counted, duration};
use offscope_trace::units::Nanos;
use std::ops::Range;

const HEIGHT: f32 = 112.0;

/// Of a row, in a range.
pub type Histograms = Latest<(Topic, Range<Nanos>), Option<Histogram>>;

/// `marks` are durations to draw a line at.
pub fn show(
    ui: &mut Ui,
    trace: &mut Trace,
    (topic, holds): (Topic, impl Fn(&Label) -> bool),
    class: Class,
    marks: &[(&str, Option<Nanos>)],
) {
    let (board, time) =
        (trace.index.board.clone(), trace.focus.range.clone().unwrap_or(Nanos(0)..Nanos(u64::MAX)));
    let job = trace.panels.histograms.ask((topic, time.clone()), || {
        let choice = board.choose(|label| !label.is_untimed && holds(label));
        trace.crew.start(move |meter| Ok(board.histogram(&choice, &time, &|| meter.advance(0))))
    });
    let Some(histogram) = job.result() else {
        ui.allocate_space(vec2(0.0, HEIGHT));
        return;
    };
    let Some(histogram) = &*histogram else {
        ui.weak("Its durations were not measured.");
        return;
    };
    let (rect, response) = ui.allocate_exact_size(vec2(ui.available_width() - 10.0, HEIGHT), Sense::CLICK);
    response.widget_info(|| WidgetInfo::labeled(WidgetType::Other, true, "Histogram"));
    let (palette, painter, font) = (Palette::of(ui.ctx()), ui.painter(), FontId::proportional(11.5));
    let bars = rect.with_min_y(rect.top() + 15.0).with_max_y(rect.bottom() - 18.0);
    let (width, tallest) =
        (bars.width() / histogram.counts.len() as f32, histogram.counts.iter().copied().max().unwrap_or(1));
    let pointed = response
        .hover_pos()
        .map(|at| (((at.x - bars.left()) / width) as usize).min(histogram.counts.len() - 1));
    for (bin, count) in histogram.counts.iter().enumerate().filter(|(_, count)| **count > 0) {
        // A single outlier among millions must show.
        let (left, height) =
            (bars.left() + bin as f32 * width, (bars.height() * *count as f32 / tallest as f32).max(2.0));
        let bar = Rect::from_x_y_ranges(left..=left + width - 1.0, bars.bottom() - height..=bars.bottom());
        painter.rect_filled(
            bar,
            1.0,
            if pointed == Some(bin) { palette.strong } else { palette.class(class) },
        );
    }
    painter.hline(bars.x_range(), bars.bottom() + 0.5, (1.0, palette.line));
    painter.text(
        rect.left_bottom(),
        Align2::LEFT_BOTTOM,
        duration(histogram.shortest),
        font.clone(),
        palette.weak,
    );
    painter.text(
        rect.center_bottom(),
        Align2::CENTER_BOTTOM,
        "duration, log scale",
        font.clone(),
        palette.weak,
    );
    painter.text(
        rect.right_bottom(),
        Align2::RIGHT_BOTTOM,
        duration(histogram.longest),
        font.clone(),
        palette.weak,
    );
    let mut taken = f32::NEG_INFINITY;
    for (name, time) in marks.iter().filter_map(|(name, time)| Some((name, (*time)?))) {
        let x = egui::lerp(bars.x_range(), histogram.place(time).clamp(0.0, 1.0));
        painter.extend(Shape::dashed_line(
            &[pos2(x, bars.top()), pos2(x, bars.bottom())],
            Stroke::new(1.0, palette.text),
            3.0,
            3.0,
        ));
        if x > taken {
            let at = pos2(x.max(rect.left() + 20.0).min(rect.right() - 20.0), rect.top());
            taken = painter.text(at, Align2::CENTER_TOP, name, font.clone(), palette.text).right() + 16.0;
        }
    }
    if let Some((bin, slice)) = pointed.and_then(|bin| Some((bin, histogram.examples[bin]?))) {
        let [from, to] = [bin, bin + 1].map(|edge| duration(histogram.edge(edge)));
        if response
            .on_hover_text_at_pointer(format!(
                "{} of {from} to {to}",
                counted(histogram.counts[bin], "slice")
            ))
            .clicked()
        {
            trace.go_to(Pick { chart: Chart::Timeline, slice });
        }
    }
}
