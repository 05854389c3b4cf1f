//! A window under egui_kittest, and what is painted in it.

use crate::app::App;
use crate::job::Crew;
use crate::trace::Trace;
use egui::{Color32, Event, Key, Modifiers, PointerButton, Pos2, Rect, Shape, Vec2, pos2};
use egui_kittest::Harness;
use egui_kittest::kittest::Queryable;
use offscope_collector::selection::Selection;
use std::ops::Range;
use std::path::Path;
use std::time::{Duration, Instant};

pub struct Screen {
    pub harness: Harness<'static, App>,
}

impl Screen {
    pub fn empty() -> Self {
        let builder =
            Harness::builder().with_size(crate::WINDOW).with_step_dt(1.0 / 60.0).with_max_steps(300);
        let harness = builder.build_state(|ctx, app: &mut App| app.show(ctx), App::new(Crew::default()));
        harness.ctx.set_theme(egui::Theme::Dark);
        Self { harness }
    }

    pub fn of(trace: &Path) -> Self {
        let mut screen = Self::empty();
        screen.harness.state_mut().open(trace, Selection::default());
        screen.settle();
        screen
    }

    /// Runs frames until no job is at work and no repaint is wanted. A window that never idles fails here.
    pub fn settle(&mut self) {
        let (began, mut quiet) = (Instant::now(), 0);
        while quiet < 3 {
            let was_busy = self.harness.state().crew.is_busy();
            self.harness.step();
            quiet = if was_busy || self.harness.state().crew.is_busy() { 0 } else { quiet + 1 };
            std::thread::sleep(Duration::from_millis(if was_busy { 5 } else { 0 }));
            assert!(began.elapsed() < Duration::from_secs(120), "a job never ends");
        }
        self.harness.run();
    }

    /// Lets a second go by on the window's clock.
    pub fn pause(&mut self) {
        self.harness.input_mut().time = Some(self.harness.ctx.input(|input| input.time) + 1.0);
        self.harness.step();
        self.harness.input_mut().time = None;
        self.harness.run();
    }

    pub fn trace(&self) -> &Trace {
        self.harness.state().trace.as_ref().expect("a trace is open")
    }

    /// Each with the area that it is clipped to.
    fn shapes(&self) -> Vec<(&Shape, Rect)> {
        let mut waiting: Vec<_> =
            self.harness.output().shapes.iter().map(|clipped| (&clipped.shape, clipped.clip_rect)).collect();
        let mut shapes = Vec::new();
        while let Some((shape, clip)) = waiting.pop() {
            match shape {
                Shape::Vec(parts) => waiting.extend(parts.iter().map(|part| (part, clip))),
                _ => shapes.push((shape, clip)),
            }
        }
        shapes.reverse();
        shapes
    }

    /// All text in sight, in the order painted.
    pub fn texts(&self) -> Vec<(String, Rect)> {
        let text = |(shape, clip): (&Shape, Rect)| {
            let Shape::Text(text) = shape else { return None };
            let rect = text.galley.rect.translate(text.pos.to_vec2());
            clip.intersects(rect).then(|| (text.galley.text().to_owned(), rect.intersect(clip)))
        };
        self.shapes().into_iter().filter_map(text).collect()
    }

    /// Where exactly this text stands, from the top and then from the left.
    pub fn all(&self, wanted: &str) -> Vec<Rect> {
        let mut rects: Vec<_> =
            self.texts().into_iter().filter(|(text, _)| text == wanted).map(|(_, rect)| rect).collect();
        rects.sort_by(|a, b| a.top().total_cmp(&b.top()).then(a.left().total_cmp(&b.left())));
        rects
    }

    #[track_caller]
    pub fn find(&self, wanted: &str) -> Rect {
        self.assert_shows(wanted);
        *self.all(wanted).first().unwrap_or_else(|| panic!("{wanted:?} is only a part of a text"))
    }

    /// The slices of this name.
    pub fn slices(&self, name: &str) -> Vec<Rect> {
        let tracks = self.part("Tracks");
        self.all(name).into_iter().filter(|rect| tracks.contains(rect.center())).collect()
    }

    pub fn shows(&self, wanted: &str) -> bool {
        self.texts().iter().any(|(text, _)| text.contains(wanted))
    }

    #[track_caller]
    pub fn assert_shows(&self, wanted: &str) {
        let all = || self.texts().into_iter().map(|(text, _)| text).collect::<Vec<_>>();
        assert!(self.shows(wanted), "{wanted:?} is not among {:?}", all());
    }

    /// The texts to the right of a place, on its line.
    pub fn after(&self, place: Rect) -> Vec<String> {
        let mut texts = self.texts();
        texts.retain(|(_, rect)| rect.y_range().contains(place.center().y) && rect.left() >= place.right());
        texts.sort_by(|a, b| a.1.left().total_cmp(&b.1.left()));
        texts.into_iter().map(|(text, _)| text).collect()
    }

    /// The value beside the lowest name that reads so.
    #[track_caller]
    pub fn fact(&self, name: &str) -> String {
        self.assert_shows(name);
        self.after(*self.all(name).last().unwrap()).remove(0)
    }

    /// The first widget that screen readers know by this name.
    #[track_caller]
    pub fn part(&self, name: &str) -> Rect {
        self.harness.get_all_by_label(name).next().unwrap().rect()
    }

    /// The colour that a mesh has given to a point.
    pub fn colour_at(&self, at: Pos2) -> Option<Color32> {
        self.shapes().into_iter().rev().filter(|(_, clip)| clip.contains(at)).find_map(|(shape, _)| {
            let Shape::Mesh(mesh) = shape else { return None };
            let holds = |corners: &&[egui::epaint::Vertex]| {
                corners[0].color.is_opaque()
                    && Rect::from_two_pos(corners[0].pos, corners[3].pos).contains(at)
            };
            mesh.vertices.chunks_exact(4).rfind(holds).map(|corners| corners[0].color)
        })
    }

    /// The start and the end of each arrow.
    pub fn arrows(&self) -> Vec<(Pos2, Pos2)> {
        let ends = |(shape, _): (&Shape, _)| {
            if let Shape::CubicBezier(curve) = shape {
                Some((curve.points[0], curve.points[3]))
            } else {
                None
            }
        };
        self.shapes().into_iter().filter_map(ends).collect()
    }

    /// In nanoseconds, as the numbers on the ruler tell it.
    pub fn time_at(&self, x: f32) -> f64 {
        let ruler = self.part("Ruler");
        let mut ticks = self.texts();
        ticks.retain(|(_, rect)| {
            ruler.x_range().shrink(6.0).contains(rect.left()) && ruler.y_range().contains(rect.center().y)
        });
        let [(first, a), (second, b)] =
            [0, 1].map(|at| (nanos(&ticks[at].0), f64::from(ticks[at].1.left() - 5.5)));
        first + (second - first) * (f64::from(x) - a) / (b - a)
    }

    pub fn view(&self) -> Range<f64> {
        let ruler = self.part("Ruler");
        self.time_at(ruler.left())..self.time_at(ruler.right())
    }

    /// A point on the tracks below all slices, at a share of their width.
    pub fn blank(&self, share: f32) -> Pos2 {
        let tracks = self.part("Tracks");
        pos2(egui::lerp(tracks.x_range(), share), tracks.bottom() - 20.0)
    }

    pub fn hover(&mut self, at: Pos2) {
        self.harness.hover_at(at);
        self.settle();
    }

    fn button(&self, at: Pos2, pressed: bool, modifiers: Modifiers) {
        self.harness.event(Event::PointerButton {
            pos: at,
            button: PointerButton::Primary,
            pressed,
            modifiers,
        });
    }

    pub fn click_at(&mut self, at: Pos2, times: usize) {
        self.harness.hover_at(at);
        self.harness.run_steps(2);
        (0..2 * times).for_each(|half| self.button(at, half % 2 == 0, Modifiers::NONE));
        self.harness.remove_cursor();
        self.settle();
        self.pause();
    }

    #[track_caller]
    pub fn click(&mut self, text: &str) {
        self.click_at(self.find(text).center(), 1);
    }

    pub fn drag(&mut self, from: Pos2, to: Pos2, modifiers: Modifiers) {
        self.harness.input_mut().modifiers = modifiers;
        self.harness.hover_at(from);
        self.button(from, true, modifiers);
        [0.5, 1.0].into_iter().for_each(|share| self.harness.hover_at(from.lerp(to, share)));
        self.button(to, false, modifiers);
        self.settle();
        self.harness.input_mut().modifiers = Modifiers::NONE;
        self.pause();
    }

    /// Between two shares of the ruler.
    pub fn select_range(&mut self, from: f32, to: f32) {
        let ruler = self.part("Ruler");
        let [from, to] = [from, to].map(|share| pos2(egui::lerp(ruler.x_range(), share), ruler.center().y));
        self.drag(from, to, Modifiers::NONE);
    }

    /// The selected range as the command's filters.
    pub fn filters(&self) -> Vec<String> {
        let range = self.trace().focus.range.as_ref().expect("a range is selected");
        vec![format!("--from={}ns", range.start.0), format!("--to={}ns", range.end.0)]
    }

    pub fn wheel(&mut self, at: Pos2, lines: Vec2, modifiers: Modifiers) {
        self.harness.hover_at(at);
        self.harness.event(Event::MouseWheel { unit: egui::MouseWheelUnit::Line, delta: lines, modifiers });
        self.settle();
    }

    pub fn press(&mut self, keys: &[Key]) {
        keys.iter().for_each(|key| self.press_with(Modifiers::NONE, *key));
    }

    pub fn press_with(&mut self, modifiers: Modifiers, key: Key) {
        self.harness.key_press_modifiers(modifiers, key);
        self.settle();
    }

    /// As a keyboard does, with each key and its letter in one frame.
    pub fn type_text(&mut self, text: &str) {
        for letter in text.chars().map(String::from) {
            let stroke = |pressed| {
                let key = Key::from_name(&letter)?;
                Some(Event::Key {
                    key,
                    physical_key: None,
                    pressed,
                    repeat: false,
                    modifiers: Modifiers::NONE,
                })
            };
            let events = [stroke(true), Some(Event::Text(letter.clone())), stroke(false)];
            self.harness.input_mut().events.extend(events.into_iter().flatten());
            self.harness.step();
        }
        self.settle();
    }
}

/// Reads `50.162 942 ms`.
pub fn nanos(text: &str) -> f64 {
    let (number, unit) = text.rsplit_once(' ').unwrap_or((text, "ns"));
    let power = ["ns", "µs", "ms", "s"]
        .iter()
        .position(|known| *known == unit)
        .unwrap_or_else(|| panic!("{text:?} is no time"));
    number.replace([' ', ','], "").parse::<f64>().unwrap() * 1000f64.powi(power as i32)
}

pub fn length(time: &Range<f64>) -> f64 {
    time.end - time.start
}

/// To the few points within which a ruler can be read.
#[track_caller]
pub fn assert_same(found: Range<f64>, expected: &Range<f64>) {
    let error = (found.start - expected.start).abs().max((found.end - expected.end).abs());
    assert!(error < 0.02 * length(expected), "{found:?} is not {expected:?}");
}
