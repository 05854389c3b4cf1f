//! The stretch of time that is shown, and the way back to earlier ones.

use egui::Rangef;
use offscope_trace::units::Nanos;
use std::ops::Range;

/// The shortest stretch, in nanoseconds.
const CLOSEST: f64 = 500.0;
/// Steps that follow within this many seconds are undone as one.
const GESTURE: f64 = 0.6;
const REMEMBERED: usize = 256;

#[derive(Clone, Copy, PartialEq)]
struct View {
    start: f64,
    length: f64,
}

impl View {
    fn of(time: &Range<Nanos>) -> Self {
        Self { start: time.start.0 as f64, length: ((time.end - time.start).0 as f64).max(CLOSEST) }
    }
}

pub struct Camera {
    whole: View,
    view: View,
    before: Vec<View>,
    undone: Vec<View>,
    /// When a gesture last moved it, by the window's clock.
    moved: Option<f64>,
}

impl Camera {
    pub fn new(whole: &Range<Nanos>) -> Self {
        let whole = View::of(whole);
        Self { whole, view: whole, before: Vec::new(), undone: Vec::new(), moved: None }
    }

    /// For a run that has grown. A view of all of it remains one.
    pub fn set_whole(&mut self, whole: &Range<Nanos>) {
        let old = std::mem::replace(&mut self.whole, View::of(whole));
        self.view = if self.view == old { self.whole } else { self.confined(self.view) };
    }

    pub fn time(&self) -> Range<Nanos> {
        Nanos(self.view.start as u64)..Nanos((self.view.start + self.view.length).ceil() as u64)
    }

    pub fn scale(&self, across: Rangef) -> Scale {
        Scale { view: self.view, across }
    }

    pub fn whole_scale(&self, across: Rangef) -> Scale {
        Scale { view: self.whole, across }
    }

    /// What lies at `anchor`, a share of the width, stays there. `now` is the window's clock.
    pub fn zoom(&mut self, factor: f64, anchor: f64, now: f64) {
        let length = (self.view.length / factor).clamp(CLOSEST, self.whole.length);
        self.go(View { start: self.view.start + (self.view.length - length) * anchor, length }, Some(now));
    }

    /// By a share of the width.
    pub fn pan(&mut self, share: f64, now: f64) {
        self.go(View { start: self.view.start + share * self.view.length, ..self.view }, Some(now));
    }

    pub fn centre(&mut self, time: Nanos, now: Option<f64>) {
        self.go(View { start: time.0 as f64 - self.view.length / 2.0, ..self.view }, now);
    }

    /// Shows `time` with a margin on each side, given as a share of its length.
    pub fn fit(&mut self, time: &Range<Nanos>, margin: f64) {
        let length = (View::of(time).length * (1.0 + 2.0 * margin)).min(self.whole.length);
        self.go(View { start: (time.start.0 as f64 + time.end.0 as f64 - length) / 2.0, length }, None);
    }

    /// Moves no more than it must for a slice to be seen and recognised.
    pub fn reveal(&mut self, time: &Range<Nanos>) {
        let shown = self.time();
        if View::of(time).length < self.view.length / 300.0 {
            self.fit(time, 10.0);
        } else if time.start < shown.start && time.end < shown.end
            || time.start > shown.start && time.end > shown.end
        {
            let middle =
                time.start + Nanos((time.end - time.start).0.min((shown.end - shown.start).0 / 2) / 2);
            self.centre(middle, None);
        }
    }

    pub fn reset(&mut self) {
        self.go(self.whole, None);
    }

    pub fn can_undo(&self) -> bool {
        !self.before.is_empty()
    }

    pub fn undo(&mut self) {
        if let Some(view) = self.before.pop() {
            self.undone.push(self.view);
            (self.view, self.moved) = (self.confined(view), None);
        }
    }

    pub fn redo(&mut self) {
        if let Some(view) = self.undone.pop() {
            self.before.push(self.view);
            (self.view, self.moved) = (self.confined(view), None);
        }
    }

    fn confined(&self, view: View) -> View {
        let length = view.length.min(self.whole.length);
        View {
            start: view.start.clamp(self.whole.start, self.whole.start + (self.whole.length - length)),
            length,
        }
    }

    fn go(&mut self, view: View, gesture: Option<f64>) {
        let view = self.confined(view);
        if view == self.view {
            return;
        }
        if gesture.zip(self.moved).is_none_or(|(now, then)| now - then > GESTURE) {
            self.before.drain(..self.before.len().saturating_sub(REMEMBERED));
            self.before.push(self.view);
        }
        self.undone.clear();
        (self.view, self.moved) = (view, gesture);
    }
}

/// Turns moments into places on the screen, and back.
#[derive(Clone, Copy)]
pub struct Scale {
    view: View,
    pub across: Rangef,
}

impl Scale {
    /// What lies far outside is brought near, where single precision holds.
    #[inline]
    pub fn x(&self, time: Nanos) -> f32 {
        let share = (time.0 as f64 - self.view.start) / self.view.length;
        self.across.min + (share.clamp(-4.0, 5.0) * f64::from(self.across.span())) as f32
    }

    pub fn xs(&self, time: &Range<Nanos>) -> Rangef {
        Rangef::new(self.x(time.start), self.x(time.end))
    }

    /// Of the width, up to `x`.
    pub fn share(&self, x: f32) -> f64 {
        f64::from((x - self.across.min) / self.across.span().max(1.0)).clamp(0.0, 1.0)
    }

    pub fn time(&self, x: f32) -> Nanos {
        Nanos((self.view.start + self.share(x) * self.view.length).round() as u64)
    }

    pub fn shown(&self) -> Range<Nanos> {
        self.time(self.across.min)..self.time(self.across.max)
    }

    /// The time that this many points stand for.
    pub fn span(&self, points: f32) -> Nanos {
        Nanos((self.view.length * f64::from(points / self.across.span().max(1.0))).ceil() as u64)
    }
}
