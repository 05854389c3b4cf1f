//! One frame's tracks: where each lane lies on the screen, and what is under the pointer.

use super::outline::{Line, Outline, PADDING, height_of};
use super::{Timeline, slices};
use crate::camera::Scale;
use crate::focus::Pick;
use crate::palette::Palette;
use crate::trace::Trace;
use egui::{Painter, Pos2, Rangef, Rect, Stroke, StrokeKind, Ui};
use offscope_collector::lanes::{Board, Content, Matches, SliceId};
use offscope_trace::units::Nanos;

/// How far from a slice, in points, the pointer still means it.
const REACH: f32 = 4.0;

#[derive(Clone, Copy)]
pub struct Layout {
    pub pinned: Rect,
    pub scrolled: Rect,
}

impl Layout {
    pub fn new(outline: &Outline, tracks: Rect) -> Self {
        let height = height_of(&outline.pinned).min(tracks.height() - 60.0).max(0.0);
        let (pinned, scrolled) = tracks.split_top_bottom_at_y(tracks.top() + height);
        Self { pinned, scrolled }
    }

    pub fn scroll_to(&self, outline: &Outline, board: &Board, slice: SliceId, scroll: &mut f32) {
        let lane = &board.lanes[slice.lane as usize];
        if let Some(line) = outline.line_of(lane.track).filter(|line| !line.is_pinned) {
            let top = line.top + lane.level as f32 * line.level_height;
            if top < *scroll || top + line.level_height + PADDING > *scroll + self.scrolled.height() {
                *scroll = top - self.scrolled.height() / 3.0;
            }
        }
    }
}

/// A track in sight.
pub struct Shown<'a> {
    pub line: &'a Line,
    pub rect: Rect,
    /// The area that it is drawn in.
    pub clip: Rect,
    pub is_in_pins: bool,
}

pub struct Pointed {
    pub track: usize,
    pub time: Nanos,
    pub slice: Option<SliceId>,
}

pub struct Stage<'a> {
    pub trace: &'a Trace,
    pub timeline: &'a Timeline,
    pub board: &'a Board,
    pub scale: Scale,
    pub palette: &'static Palette,
    pub painter: Painter,
    pub layout: Layout,
    pub shown: Vec<Shown<'a>>,
}

impl<'a> Stage<'a> {
    pub fn new(ui: &Ui, trace: &'a Trace, board: &'a Board, layout: Layout) -> Self {
        let timeline = &trace.timelines[trace.chart as usize];
        let outline = &timeline.outline;
        let mut shown = Vec::new();
        for (lines, clip, scroll, is_in_pins) in [
            (&outline.pinned, layout.pinned, 0.0, true),
            (&outline.lines, layout.scrolled, timeline.scroll.round(), false),
        ] {
            let first = lines.partition_point(|line| line.top + line.height <= scroll);
            shown.extend(lines[first..].iter().take_while(|line| line.top < scroll + clip.height()).map(
                |line| {
                    let top = clip.top() + line.top - scroll;
                    Shown {
                        line,
                        rect: Rect::from_x_y_ranges(clip.x_range(), top..=top + line.height),
                        clip,
                        is_in_pins,
                    }
                },
            ));
        }
        let (scale, palette) = (trace.camera.scale(layout.scrolled.x_range()), Palette::of(ui.ctx()));
        Self { trace, timeline, board, scale, palette, painter: ui.painter().clone(), layout, shown }
    }

    pub fn area(&self) -> Rect {
        self.layout.pinned.union(self.layout.scrolled)
    }

    fn band(&self, line: &Line, top: f32, lane: usize) -> Rangef {
        let is_own = self.board.lanes[lane].track == line.track;
        let level = if is_own { self.board.lanes[lane].level } else { 0 };
        let top = top + PADDING + level as f32 * line.level_height;
        let band = Rangef::new(top, top + line.level_height - 1.0);
        if self.board.lanes[lane].is_overlay { band.shrink((line.level_height / 5.5).floor()) } else { band }
    }

    /// The lanes of a track that are in sight, each with its top and bottom.
    pub fn lanes(&self, shown: &Shown<'a>) -> impl DoubleEndedIterator<Item = (usize, Rangef)> {
        let Shown { line, rect, clip, .. } = *shown;
        let level = |y: f32| ((y - rect.top() - PADDING) / line.level_height) as usize;
        let before = |level| {
            line.lanes.start + self.board.lanes[line.lanes.clone()].partition_point(|lane| lane.level < level)
        };
        (before(level(clip.top()))..before(level(clip.bottom()) + 1))
            .map(move |lane| (lane, self.band(line, rect.top(), lane)))
    }

    /// Where a slice is, or would be if the tracks were scrolled to it. It is never too thin to see.
    pub fn rect_of(&self, id: SliceId) -> Option<Rect> {
        let (lane, outline) = (id.lane as usize, &self.timeline.outline);
        let pinned = outline.pinned.iter().map(|line| (line, self.layout.pinned.top()));
        let listed =
            self.board.lineage(self.board.lanes[lane].track).filter_map(|track| outline.line_of(track));
        let listed = listed.map(|line| (line, self.layout.scrolled.top() - self.timeline.scroll.round()));
        let (line, top) = pinned.chain(listed).find(|(line, _)| line.lanes.contains(&lane))?;
        let slice = self.board.slice(id);
        let xs = self.scale.xs(&(slice.start..slice.end));
        Some(Rect::from_x_y_ranges(xs.min..=xs.max.max(xs.min + 2.0), self.band(line, top + line.top, lane)))
    }

    pub fn pointed(&self, at: Pos2) -> Option<Pointed> {
        let shown = self.shown.iter().find(|shown| shown.rect.intersect(shown.clip).contains(at))?;
        let time = self.scale.time(at.x);
        let slice = self.lanes(shown).rev().filter(|(_, band)| band.expand(0.5).contains(at.y)).find_map(
            |(lane, _)| {
                let position = self.board.lanes[lane].at(time, self.scale.span(REACH))?;
                Some(SliceId { lane: lane as u32, position: position as u32 })
            },
        );
        Some(Pointed { track: shown.line.track, time, slice })
    }

    /// The picked slice, if it is on this board.
    pub fn picked(&self) -> Option<SliceId> {
        self.trace.focus.pick.and_then(|Pick { chart, slice }| (chart == self.trace.chart).then_some(slice))
    }

    pub fn draw(&self, hovered: Option<SliceId>, matches: Option<&Matches>) {
        let (line, mut brush) = (Stroke::new(1.0, self.palette.line), slices::Brush::new(self, matches));
        for shown in &self.shown {
            let painter = self.painter.with_clip_rect(shown.clip);
            match &self.board.tracks[shown.line.track].content {
                Content::Group => _ = painter.rect_filled(shown.rect, 0.0, self.palette.panel),
                Content::Series(series) => brush.series(&painter, series, shown.rect),
                Content::Lanes(_) => {}
            }
            self.lanes(shown).for_each(|(lane, band)| brush.lane(&painter, lane, band));
            painter.hline(
                shown.rect.x_range(),
                shown.rect.bottom() - 0.5,
                (1.0, line.color.gamma_multiply(0.6)),
            );
        }
        if self.layout.pinned.height() > 0.0 {
            self.painter.hline(self.scale.across, self.layout.pinned.bottom(), (1.5, self.palette.accent));
        }
        let painter = self.painter.with_clip_rect(self.area());
        for (slice, width) in [(hovered, 1.0), (self.picked(), 2.0)] {
            if let Some(rect) = slice.and_then(|slice| self.rect_of(slice)) {
                painter.rect_stroke(rect, 1.0, (width, self.palette.strong), StrokeKind::Outside);
            }
        }
    }
}
