//! What there is to draw of a lane: the slices that are wide enough, and crowds of the others.

use super::label::Class;
use super::lane::{Lane, Slice};
use super::pyramid::{Part, Summary};
use offscope_trace::units::Nanos;
use std::ops::Range;

/// A crowd keeps the time of its copies apart. They are short, and would vanish beside a kernel.
#[derive(Clone, Copy)]
pub(super) enum Band {
    ToDevice,
    FromDevice,
    Other,
}

impl Band {
    pub fn of(class: Class) -> Self {
        match class {
            Class::ToDevice => Self::ToDevice,
            Class::FromDevice => Self::FromDevice,
            _ => Self::Other,
        }
    }
}

#[derive(Debug, PartialEq)]
pub enum Stroke {
    Slice(Slice),
    /// The slices in the one grain of time from `start`. Each array is for copies to a device, copies from
    /// one, and all else.
    Crowd {
        start: Nanos,
        /// Of the grain.
        shares: [f32; 3],
        /// Whether one is favoured. Where slices lie very close together, whether one of the lane is.
        favoured: [bool; 3],
        /// Of the longest slice, which is no copy if any is not.
        label: u32,
    },
}

#[derive(Clone, Copy)]
pub(super) struct Crowd {
    busy: [f32; 3],
    weight: f32,
    variant: u32,
}

impl Crowd {
    #[inline]
    pub fn of(duration: Nanos, variant: u32, band: Band) -> Self {
        // An instant takes up a little, so that its band is seen to be there.
        let time = (duration.0 as f32).max(0.1);
        match band {
            Band::ToDevice => Self { busy: [time, 0.0, 0.0], weight: time, variant },
            Band::FromDevice => Self { busy: [0.0, time, 0.0], weight: time, variant },
            Band::Other => Self { busy: [0.0, 0.0, time], weight: time * 1e15, variant },
        }
    }
}

impl Summary for Crowd {
    #[inline]
    fn join(self, later: Self) -> Self {
        let busy = std::array::from_fn(|band| self.busy[band] + later.busy[band]);
        Self { busy, ..if later.weight > self.weight { later } else { self } }
    }
}

impl Lane {
    /// Visits, in order, what there is to draw of `view`. Slices shorter than `grain` go into crowds.
    #[inline]
    pub fn sketch(
        &self,
        view: &Range<Nanos>,
        grain: Nanos,
        is_favoured: impl Fn(u32) -> bool,
        draw: impl FnMut(Stroke),
    ) {
        let grain = grain.max(Nanos(1));
        let mut columns =
            Columns { lane: self, grain, end: Nanos(0), crowd: None, favoured: [false; 3], draw };
        let mut in_lane = [false; 3];
        self.labels.iter().for_each(|(label, band)| in_lane[*band as usize] |= is_favoured(*label));
        let has_favoured = in_lane.contains(&true);
        self.pyramid.walk(view, grain, &mut |part| match part {
            Part::Crowd(node) => columns.add(node.start, node.end(), node.summary, in_lane),
            Part::Items(positions, node) => {
                for at in positions {
                    let start = self.starts.get_within(at, node);
                    let duration = self.duration(at);
                    if start > view.end || start + duration < view.start {
                        continue;
                    } else if duration < grain {
                        let favoured = [has_favoured && is_favoured(self.label(at)); 3];
                        columns.add(start, start + duration, self.alone(at), favoured);
                    } else {
                        columns.flush();
                        (columns.draw)(Stroke::Slice(self.slice_from(at, start)));
                    }
                }
            }
        });
        columns.flush();
    }
}

/// Gathers crowds in columns of one grain. Those lie at its multiples, so that panning does not flicker.
struct Columns<'a, F> {
    lane: &'a Lane,
    grain: Nanos,
    /// Of the column in progress.
    end: Nanos,
    crowd: Option<Crowd>,
    favoured: [bool; 3],
    draw: F,
}

impl<F: FnMut(Stroke)> Columns<'_, F> {
    /// What is added is no longer than a column, and so reaches into two at most.
    #[inline]
    fn add(&mut self, start: Nanos, end: Nanos, mut crowd: Crowd, favoured: [bool; 3]) {
        if start >= self.end {
            self.flush();
            self.end = Nanos(start.0 / self.grain.0 * self.grain.0) + self.grain;
        }
        if end > self.end {
            let here = (self.end - start).0 as f32 / (end - start).0 as f32;
            self.join(Crowd { busy: crowd.busy.map(|time| time * here), ..crowd }, favoured);
            self.flush();
            (self.end, crowd.busy) = (self.end + self.grain, crowd.busy.map(|time| time * (1.0 - here)));
        }
        self.join(crowd, favoured);
    }

    #[inline]
    fn join(&mut self, crowd: Crowd, favoured: [bool; 3]) {
        if favoured != [false; 3] {
            (0..3).for_each(|band| self.favoured[band] |= favoured[band] && crowd.busy[band] > 0.0);
        }
        self.crowd = Some(self.crowd.map_or(crowd, |earlier| earlier.join(crowd)));
    }

    #[inline]
    fn flush(&mut self) {
        if let Some(crowd) = self.crowd.take() {
            (self.draw)(Stroke::Crowd {
                start: self.end - self.grain,
                shares: crowd.busy.map(|time| time / self.grain.0 as f32),
                favoured: std::mem::take(&mut self.favoured),
                label: self.lane.variants[crowd.variant as usize].0,
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lanes::lane::tests::{lane_of, slices};
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_sketch_loses_nothing_and_costs_columns(slices in slices(), columns in 1..300u64, from in 0.0..1.0f64) {
            let lane = lane_of(&slices);
            let view = Nanos((lane.end().0 as f64 * from) as u64)..lane.end();
            let grain = Nanos((view.end - view.start).0 / columns + 1);
            let (mut whole, mut crowds) = (Vec::new(), Vec::new());
            lane.sketch(&view, grain, |_| false, |stroke| match stroke {
                Stroke::Slice(slice) => whole.push(slice),
                Stroke::Crowd { start, .. } => crowds.push(start),
            });
            let (long, short): (Vec<Slice>, Vec<Slice>) =
                slices.iter().filter(|slice| slice.end >= view.start).partition(|slice| slice.duration() >= grain);
            prop_assert_eq!(whole, long);
            prop_assert!(crowds.len() as u64 <= columns + 4);
            for slice in short {
                prop_assert!(crowds.iter().any(|start| *start <= slice.start && slice.start <= *start + grain));
            }
        }
    }
}
