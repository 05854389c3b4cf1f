//! A counter's samples. Each value holds until the next.

use super::pyramid::{Part, Pyramid, Summary};
use super::times::Times;
use crate::report::units;
use offscope_trace::units::{Bytes, Nanos};
use std::ops::Range;

#[derive(Clone, Copy)]
struct Levels {
    peak: f32,
    last: f32,
}

impl Summary for Levels {
    #[inline]
    fn join(self, later: Self) -> Self {
        Self { peak: self.peak.max(later.peak), last: later.last }
    }
}

#[derive(Default)]
pub struct Series {
    times: Times,
    /// Not a number where nothing was measured.
    values: Vec<f32>,
    /// When the last value ceases to hold, if it does.
    lapses: Option<Nanos>,
    pyramid: Pyramid<Levels>,
    /// `B`, `B/s`, or empty.
    unit: &'static str,
    /// Changes closer together than this were kept as their peak.
    pub step: Nanos,
}

impl Series {
    pub(super) fn new(unit: &'static str, step: Nanos) -> Self {
        Self { unit, step, ..Self::default() }
    }

    #[inline]
    pub(super) fn push(&mut self, at: Nanos, value: f32) {
        self.times.push(at);
        self.values.push(value);
    }

    /// A value that holds only for a time, or until the next if that comes sooner.
    pub(super) fn push_for(&mut self, time: Range<Nanos>, value: f32) {
        if let Some(end) = self.lapses.replace(time.end).filter(|end| *end < time.start) {
            self.push(end, f32::NAN);
        }
        self.push(time.start, value);
    }

    pub(super) fn finish(&mut self) {
        self.lapses.take().inspect(|end| self.push(*end, f32::NAN));
        let time = |at| self.times.get(at)..self.times.get(at);
        let levels = |at| Levels { peak: self.values[at], last: self.values[at] };
        self.pyramid = Pyramid::of(self.values.len(), time, levels);
    }

    /// A value, with its unit.
    pub fn reading(&self, value: f32) -> String {
        match self.unit {
            "B" => units::bytes(Bytes(value as u64)),
            "B/s" => units::rate(value.into()),
            _ => units::number(value.into()),
        }
    }

    pub fn peak(&self) -> f32 {
        self.pyramid.whole().map_or(0.0, |levels| levels.peak)
    }

    /// `None` before the first sample.
    pub fn at(&self, time: Nanos) -> Option<f32> {
        Some(self.values[self.times.before(time + Nanos(1)).checked_sub(1)?])
    }

    /// Visits, in order, stretches that cover `view` wherever there is a value, each with its highest value.
    /// None is shorter than `grain`.
    pub fn sketch(&self, view: &Range<Nanos>, grain: Nanos, mut draw: impl FnMut(Range<Nanos>, f32)) {
        let grain = grain.max(Nanos(1));
        let mut column = view.start..view.start;
        let mut levels = self.at(view.start).map(|value| Levels { peak: value, last: value });
        let mut add = |time: Nanos, new: Option<Levels>| {
            if time >= column.end || new.is_none() {
                let start = Nanos(time.0 / grain.0 * grain.0);
                let next = if new.is_some() { start } else { time };
                if let Some(Levels { peak, last }) = &mut levels {
                    for (stretch, value) in [(column.clone(), *peak), (column.end..next, *last)] {
                        if !stretch.is_empty() && !value.is_nan() {
                            draw(stretch, value);
                        }
                    }
                    *peak = *last;
                }
                column = start..start + grain;
            }
            levels = levels.into_iter().chain(new).reduce(Levels::join);
        };
        self.pyramid.walk(view, grain, &mut |part| match part {
            Part::Crowd(node) => add(node.start.max(view.start), Some(node.summary)),
            Part::Items(positions, node) => {
                for at in positions {
                    let time = self.times.get_within(at, node);
                    if view.contains(&time) {
                        add(time, Some(Levels { peak: self.values[at], last: self.values[at] }));
                    }
                }
            }
        });
        add(view.end, None);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_sketch_hides_no_peak(steps in prop::collection::vec((1..30u64, 0..99u8), 1..300), from in 0..2000u64, grain in 1..400u64) {
            let (mut series, mut time, view) = (Series::default(), Nanos(0), Nanos(from)..Nanos(from + 1500));
            for (gap, value) in steps {
                time += Nanos(gap);
                series.push(time, value.into());
            }
            series.finish();
            let mut stretches = Vec::new();
            series.sketch(&view, Nanos(grain), |time, value| stretches.push((time, value)));
            for time in (view.start.0..view.end.0).step_by(7).map(Nanos) {
                // A crowd is drawn where it starts, which may be one column early.
                let near = stretches.iter().filter(|(stretch, _)| stretch.start <= time && time < stretch.end + Nanos(grain));
                prop_assert!(near.map(|(_, value)| *value).reduce(f32::max) >= series.at(time));
            }
        }
    }
}
