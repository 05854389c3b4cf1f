//! Paints lanes and counters, each as one mesh.

use super::stage::Stage;
use crate::focus::Chart;
use crate::palette::{Palette, ink_on};
use egui::emath::GuiRounding;
use egui::{Align2, Color32, FontId, Galley, Mesh, Painter, Rangef, Rect, Sense, Ui, pos2, vec2};
use offscope_collector::lanes::{Board, Choice, Class, Matches, Series, Slice, Stroke};
use offscope_collector::report::units;
use offscope_trace::text::printable;
use offscope_trace::units::Nanos;
use rustc_hash::FxHashMap;
use std::ops::Range;
use std::sync::Arc;

/// In points. What is thinner than this is drawn in crowds.
const COLUMN: f32 = 2.0;
const NARROWEST_NAME: f32 = 30.0;
const LONGEST_NAME: usize = 200;
/// What is left of the colour of a slice that is not of the subject.
const FADED: f32 = 0.38;
const STRIPE: f32 = 7.0;
const WASTE_HEIGHT: f32 = 3.0;

/// How a column of short slices looks. Its arrays are as in [`Stroke::Crowd`].
#[derive(Clone, Copy, PartialEq)]
struct Crowd {
    heights: [u8; 3],
    /// Of the column's time that is taken.
    quarters: u8,
    favoured: [bool; 3],
    class: Class,
    is_wasted: bool,
}

/// Divides a height by shares. Whatever is there gets a point.
#[inline]
fn heights(shares: [f32; 3], height: u8) -> [u8; 3] {
    let per_share = f32::from(height) / shares.iter().sum::<f32>();
    let mut heights = shares.map(|share| ((share * per_share) as u8).max((share > 0.0).into()));
    let tallest = (0..3).max_by_key(|at| heights[*at]).unwrap_or(2);
    heights[tallest] = (height + heights[tallest]).saturating_sub(heights.iter().sum());
    heights
}

pub struct Brush<'a> {
    stage: &'a Stage<'a>,
    choice: Option<&'a Choice>,
    matches: Option<&'a Matches>,
    /// Under the timeline, the memory map, which knows what was wasted.
    memory: Option<Arc<Board>>,
    /// By label and the number of letters kept.
    names: FxHashMap<(u32, usize), Arc<Galley>>,
    grain: Nanos,
}

impl<'a> Brush<'a> {
    pub fn new(stage: &'a Stage, matches: Option<&'a Matches>) -> Self {
        let trace = stage.trace;
        Self {
            stage,
            matches,
            choice: trace.focus.choice(trace.chart).map(|choice| &**choice),
            memory: trace.board(Chart::Memory).filter(|_| trace.chart == Chart::Timeline),
            names: FxHashMap::default(),
            grain: stage.scale.span(COLUMN),
        }
    }

    #[inline]
    fn is_faded(&self, label: u32) -> bool {
        self.choice.is_some_and(|choice| !choice.has(label))
    }

    /// `strength` is below 1 for a crowd with gaps.
    #[inline]
    fn shade(&self, colour: Color32, is_faded: bool, strength: f32) -> Color32 {
        self.stage.palette.canvas.lerp_to_gamma(colour, if is_faded { FADED * strength } else { strength })
    }

    fn draw_crowds(&self, mesh: &mut Mesh, xs: Rangef, band: Rangef, crowd: Crowd) {
        let (palette, mut bottom) = (self.stage.palette, band.max);
        for (at, class) in [(2, crowd.class), (0, Class::ToDevice), (1, Class::FromDevice)] {
            if crowd.heights[at] > 0 {
                let top = (bottom - f32::from(crowd.heights[at])).max(band.min);
                let strength = if crowd.favoured[at] { 1.0 } else { 0.6 + f32::from(crowd.quarters) / 10.0 };
                let colour =
                    self.shade(palette.class(class), self.choice.is_some() && !crowd.favoured[at], strength);
                mesh.add_colored_rect(Rect::from_x_y_ranges(xs, top..=bottom), colour);
                bottom = top;
            }
        }
        if crowd.is_wasted {
            underline(
                mesh,
                xs,
                band,
                self.shade(palette.waste, self.choice.is_some() && !crowd.favoured.contains(&true), 1.0),
            );
        }
    }

    pub fn lane(&mut self, painter: &Painter, number: usize, band: Rangef) {
        let Stage { board, scale, palette, .. } = self.stage;
        let (mut mesh, mut named, mut wasted) = (Mesh::default(), Vec::new(), Vec::new());
        let pixels = painter.pixels_per_point();
        let x = |time| {
            scale.x(time).clamp(scale.across.min - 2.0, scale.across.max + 2.0).round_to_pixels(pixels)
        };
        let is_favoured = |label| self.choice.is_some_and(|choice| choice.has(label));
        // Neighbouring crowds that look alike are drawn as one.
        let mut run: Option<(Range<Nanos>, Crowd)> = None;
        let end_run = |mesh: &mut Mesh, run: Option<(Range<Nanos>, Crowd)>| {
            run.inspect(|(time, crowd)| {
                self.draw_crowds(mesh, Rangef::new(x(time.start), x(time.end)), band, *crowd)
            });
        };
        board.lanes[number].sketch(&scale.shown(), self.grain, is_favoured, |stroke| match stroke {
            Stroke::Crowd { start, shares, favoured, label } => {
                let (label, end) = (&board.labels[label as usize], start + self.grain);
                let has_match = favoured.contains(&true)
                    && self.matches.is_none_or(|matches| matches.touch(&(start..end)));
                let crowd = Crowd {
                    heights: heights(shares, band.span() as u8),
                    quarters: (shares.iter().sum::<f32>().min(1.0) * 4.0 + 0.5) as u8,
                    favoured: if has_match { favoured } else { [false; 3] },
                    class: label.class,
                    is_wasted: label.finding.is_some(),
                };
                match &mut run {
                    Some((time, alike)) if time.end == start && *alike == crowd => time.end = end,
                    _ => end_run(&mut mesh, run.replace((start..end, crowd))),
                }
            }
            Stroke::Slice(slice) => {
                end_run(&mut mesh, run.take());
                let mut xs = Rangef::new(x(slice.start), x(slice.end));
                xs.max -= if xs.span() > 3.0 { 1.0 } else { 0.0 };
                let (label, is_faded) = (&board.labels[slice.label as usize], self.is_faded(slice.label));
                let (rect, colour) =
                    (Rect::from_x_y_ranges(xs, band), self.shade(palette.class(label.class), is_faded, 1.0));
                mesh.add_colored_rect(rect, colour);
                if self.is_wasted(&slice) {
                    underline(&mut mesh, xs, band, self.shade(palette.waste, is_faded, 1.0));
                    wasted.extend(
                        (xs.span() > STRIPE && !is_faded && label.class != Class::Mapping).then_some(rect),
                    );
                }
                if xs.span() >= NARROWEST_NAME && band.span() >= 13.0 && label.class != Class::Mapping {
                    named.push((rect, slice.label, colour));
                }
            }
        });
        end_run(&mut mesh, run);
        wasted.into_iter().for_each(|rect| hatch(&mut mesh, rect));
        painter.add(mesh);
        for (rect, label, colour) in named {
            let ink = if self.is_faded(label) { palette.weak } else { ink_on(colour) };
            let (rect, name) =
                (rect.with_min_x(rect.left().max(scale.across.min)), self.name(label, rect.width() - 8.0));
            painter.galley(pos2(rect.left() + 4.0, rect.center().y - name.size().y / 2.0), name, ink);
        }
    }

    fn is_wasted(&self, slice: &Slice) -> bool {
        let board = self.stage.board;
        board.labels[slice.label as usize].finding.is_some()
            || self.memory.as_ref().is_some_and(|memory| {
                memory.twin(board, slice).is_some_and(|twin| memory.label(twin).finding.is_some())
            })
    }

    /// Cut by letters and not by width, so that the same few layouts serve from frame to frame.
    fn name(&mut self, label: u32, width: f32) -> Arc<Galley> {
        let mut with = |letters: usize| {
            let lay_out = || {
                let whole = self.stage.board.labels[label as usize].name();
                let cut = whole.char_indices().nth(letters).map(|(end, _)| format!("{}…", &whole[..end]));
                let text = printable(cut.as_deref().unwrap_or(whole));
                self.stage.painter.layout_no_wrap(text, FontId::proportional(12.0), Color32::PLACEHOLDER)
            };
            self.names.entry((label, letters)).or_insert_with(lay_out).clone()
        };
        let whole = with(LONGEST_NAME);
        match whole.rows.first().filter(|_| whole.size().x > width) {
            Some(row) => with(row.glyphs.partition_point(|glyph| glyph.max_x() < width - 10.0)),
            None => whole,
        }
    }

    pub fn series(&self, painter: &Painter, series: &Series, rect: Rect) {
        let Stage { scale, palette, .. } = self.stage;
        let (rect, peak, mut mesh) = (rect.shrink2(vec2(0.0, 3.0)), series.peak(), Mesh::default());
        let (edge, fill) = (palette.counter, palette.canvas.lerp_to_gamma(palette.counter, 0.3));
        let pixels = painter.pixels_per_point();
        series.sketch(&scale.shown(), self.grain, |time, value| {
            if value > 0.0 {
                let xs = [time.start, time.end].map(|time| scale.x(time).round_to_pixels(pixels));
                let top = (rect.bottom() - (rect.height() * value / peak).max(1.0)).round_to_pixels(pixels);
                mesh.add_colored_rect(Rect::from_x_y_ranges(xs[0]..=xs[1], top..=rect.bottom()), fill);
                mesh.add_colored_rect(Rect::from_x_y_ranges(xs[0]..=xs[1], top..=top + 1.0), edge);
            }
        });
        painter.add(mesh);
        if series.step > self.grain {
            let note = format!("peak of each {}", units::duration(series.step));
            painter.text(
                rect.left_top() + vec2(4.0, 0.0),
                Align2::LEFT_TOP,
                note,
                FontId::proportional(11.0),
                palette.text,
            );
        }
    }
}

fn underline(mesh: &mut Mesh, xs: Rangef, band: Rangef, colour: Color32) {
    mesh.add_colored_rect(Rect::from_x_y_ranges(xs, band.max - WASTE_HEIGHT..=band.max), colour);
}

/// Slanted stripes, which need no sense of colour.
fn hatch(mesh: &mut Mesh, rect: Rect) {
    let (slant, colour) = (STRIPE.min(rect.height()) - 2.0, Color32::from_white_alpha(70));
    for step in 0..((rect.width() - slant - 2.0) / STRIPE).ceil() as usize {
        let (x, first) = (rect.left() + step as f32 * STRIPE, mesh.vertices.len() as u32);
        let (top, bottom) = (rect.top(), rect.bottom() - WASTE_HEIGHT);
        for corner in
            [pos2(x, bottom), pos2(x + 2.0, bottom), pos2(x + slant, top), pos2(x + slant + 2.0, top)]
        {
            mesh.colored_vertex(corner, colour);
        }
        mesh.add_triangle(first, first + 1, first + 2);
        mesh.add_triangle(first + 1, first + 2, first + 3);
    }
}

pub fn waste_swatch(ui: &mut Ui) {
    let (palette, mut mesh) = (Palette::of(ui.ctx()), Mesh::default());
    let (rect, _) = ui.allocate_exact_size(vec2(16.0, 12.0), Sense::hover());
    mesh.add_colored_rect(rect, palette.class(Class::Startup));
    underline(&mut mesh, rect.x_range(), rect.y_range(), palette.waste);
    hatch(&mut mesh, rect);
    ui.painter().add(mesh);
}
