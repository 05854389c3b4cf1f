//! Slices in order and free of overlaps, in about 14 bytes each.

use super::pyramid::{Part, Pyramid, Summary};
use super::times::Times;
use offscope_trace::units::Nanos;
use rustc_hash::FxHashMap;
use std::ops::Range;

/// A duration that is kept apart.
const LONG: u32 = u32::MAX;
/// Beyond this many, amounts evidently do not repeat, and are no longer worth finding again.
const REMEMBERED_VARIANTS: usize = 1 << 16;

/// A slice on a board.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SliceId {
    pub lane: u32,
    pub position: u32,
}

/// Its times count from the start of the run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Slice {
    pub start: Nanos,
    pub end: Nanos,
    /// The number of its label on the board.
    pub label: u32,
    pub amount: u64,
}

impl Slice {
    #[inline]
    pub fn duration(&self) -> Nanos {
        self.end - self.start
    }
}

/// What there is to draw of a lane.
#[derive(Debug, PartialEq)]
pub enum Stroke {
    Slice(Slice),
    /// The slices in the one grain of time from `start`: the share of it that they fill, and the longest's label.
    Crowd {
        start: Nanos,
        share: f32,
        label: u32,
    },
}

#[derive(Clone, Copy)]
struct Crowd {
    busy: f32,
    longest: f32,
    variant: u32,
}

impl Summary for Crowd {
    #[inline]
    fn join(self, later: Self) -> Self {
        Self { busy: self.busy + later.busy, ..if later.longest > self.longest { later } else { self } }
    }
}

#[derive(Default)]
pub struct Lane {
    starts: Times,
    /// The duration and the variant of each.
    slices: Vec<(u32, u32)>,
    long: FxHashMap<usize, Nanos>,
    /// A label and an amount.
    variants: Vec<(u32, u64)>,
    recent_variants: FxHashMap<(u32, u64), u32>,
    end: Nanos,
    pyramid: Pyramid<Crowd>,
    /// By position, the other end of each arrow. Its lane counts from `first_lane`.
    pub(super) arrows: Vec<(u32, SliceId)>,
    /// The first lane of the process.
    pub(super) first_lane: u32,
    /// By position, the counters of kernels: a number among the process's metrics, and the value.
    pub(super) readings: Vec<(u32, u32, f64)>,
    /// The number of its track on the board.
    pub track: usize,
}

impl Lane {
    pub fn len(&self) -> usize {
        self.slices.len()
    }

    pub fn is_empty(&self) -> bool {
        self.slices.is_empty()
    }

    /// Of the last slice.
    #[inline]
    pub fn end(&self) -> Nanos {
        self.end
    }

    /// The slice must not start before [`Self::end`]. Returns its position.
    #[inline]
    pub(super) fn push(&mut self, slice: Slice) -> u32 {
        let key = (slice.label, slice.amount);
        let variant = self.recent_variants.get(&key).copied().unwrap_or_else(|| self.add_variant(key));
        let duration = slice.duration().0.min(LONG.into()) as u32;
        if duration == LONG {
            self.long.insert(self.slices.len(), slice.duration());
        }
        self.starts.push(slice.start);
        self.slices.push((duration, variant));
        self.end = slice.end;
        self.slices.len() as u32 - 1
    }

    #[cold]
    fn add_variant(&mut self, key: (u32, u64)) -> u32 {
        if self.recent_variants.len() >= REMEMBERED_VARIANTS {
            self.recent_variants.clear();
        }
        self.recent_variants.insert(key, self.variants.len() as u32);
        self.variants.push(key);
        self.variants.len() as u32 - 1
    }

    /// Makes the lane ready to be drawn.
    pub(super) fn finish(&mut self) {
        self.recent_variants = FxHashMap::default();
        self.arrows.sort_by_key(|(position, _)| *position);
        let time = |at| {
            let slice = self.slice(at);
            slice.start..slice.end
        };
        self.pyramid = Pyramid::of(self.len(), time, |at| self.alone(at));
    }

    pub(super) fn relabel(&mut self, new: impl Fn(u32) -> u32) {
        self.variants.iter_mut().for_each(|(label, _)| *label = new(*label));
    }

    #[inline]
    fn alone(&self, at: usize) -> Crowd {
        let duration = self.duration(at).0 as f32;
        Crowd { busy: duration, longest: duration, variant: self.slices[at].1 }
    }

    #[inline]
    pub fn duration(&self, at: usize) -> Nanos {
        match self.slices[at].0 {
            LONG => self.long[&at],
            short => Nanos(short.into()),
        }
    }

    #[inline]
    pub fn label(&self, at: usize) -> u32 {
        self.variants[self.slices[at].1 as usize].0
    }

    #[inline]
    pub fn slice(&self, at: usize) -> Slice {
        self.slice_from(at, self.starts.get(at))
    }

    #[inline]
    fn slice_from(&self, at: usize, start: Nanos) -> Slice {
        let (label, amount) = self.variants[self.slices[at].1 as usize];
        Slice { start, end: start + self.duration(at), label, amount }
    }

    /// The labels that occur, some of them more than once.
    pub fn labels(&self) -> impl Iterator<Item = u32> {
        self.variants.iter().map(|(label, _)| *label)
    }

    /// The positions of the slices that start within `time`.
    pub fn starting_in(&self, time: &Range<Nanos>) -> Range<usize> {
        self.starts.before(time.start)..self.starts.before(time.end)
    }

    /// The position of the slice at `time`, or else of the nearest within `reach`.
    pub fn at(&self, time: Nanos, reach: Nanos) -> Option<usize> {
        let after = self.starts.before(time + Nanos(1));
        let distance = |at: &usize| {
            let slice = self.slice(*at);
            (slice.start - time).max(time - slice.end)
        };
        (after.saturating_sub(1)..self.len().min(after + 1))
            .min_by_key(distance)
            .filter(|at| distance(at) <= reach)
    }

    /// Visits, in order, what there is to draw of `view`. Slices shorter than `grain` go into crowds, where
    /// those with a `favoured` label prevail unless they lie very close together.
    pub fn sketch(
        &self,
        view: &Range<Nanos>,
        grain: Nanos,
        favoured: impl Fn(u32) -> bool,
        draw: impl FnMut(Stroke),
    ) {
        let mut columns =
            Columns { lane: self, grain: grain.max(Nanos(1)), end: Nanos(0), crowd: None, draw };
        let favour = |mut crowd: Crowd| {
            crowd.longest += if favoured(self.variants[crowd.variant as usize].0) { 1e30 } else { 0.0 };
            crowd
        };
        self.pyramid.walk(view, grain, &mut |part| match part {
            Part::Crowd(node) => columns.add(node.start, node.end(), favour(node.summary)),
            Part::Items(positions, node) => {
                let is_short = node.length < 4e9;
                for at in positions {
                    let start =
                        if is_short { self.starts.get_near(at, node.start) } else { self.starts.get(at) };
                    let duration = self.duration(at);
                    if start > view.end || start + duration < view.start {
                        continue;
                    } else if duration < columns.grain {
                        columns.add(start, start + duration, favour(self.alone(at)));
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
    draw: F,
}

impl<F: FnMut(Stroke)> Columns<'_, F> {
    /// What is added is no longer than a column, and so reaches into two at most.
    #[inline]
    fn add(&mut self, start: Nanos, end: Nanos, mut crowd: Crowd) {
        if start >= self.end {
            self.flush();
            self.end = Nanos(start.0 / self.grain.0 * self.grain.0) + self.grain;
        }
        if end > self.end {
            let here = crowd.busy * (self.end - start).0 as f32 / (end - start).0 as f32;
            self.join(Crowd { busy: here, ..crowd });
            self.flush();
            (self.end, crowd.busy) = (self.end + self.grain, crowd.busy - here);
        }
        self.join(crowd);
    }

    #[inline]
    fn join(&mut self, crowd: Crowd) {
        self.crowd = Some(self.crowd.map_or(crowd, |earlier| earlier.join(crowd)));
    }

    #[inline]
    fn flush(&mut self) {
        if let Some(crowd) = self.crowd.take() {
            (self.draw)(Stroke::Crowd {
                start: self.end - self.grain,
                share: (crowd.busy / self.grain.0 as f32).min(1.0),
                label: self.lane.variants[crowd.variant as usize].0,
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    /// Gaps and durations of every size, up to a minute.
    fn slices() -> impl Strategy<Value = Vec<Slice>> {
        let time = |most| (any::<u64>(), most..64u32).prop_map(|(bits, shift)| Nanos(bits >> shift));
        let steps = (28..60u32)
            .prop_flat_map(move |most| prop::collection::vec((time(most), time(most), 0..4u32), 0..400));
        steps.prop_map(|steps| {
            let mut end = Nanos(0);
            let next = |(gap, duration, label)| {
                let start = end + gap;
                end = start + duration;
                Slice { start, end, label, amount: end.0 % 3 }
            };
            steps.into_iter().map(next).collect()
        })
    }

    fn lane_of(slices: &[Slice]) -> Lane {
        let mut lane = Lane::default();
        slices.iter().for_each(|slice| _ = lane.push(*slice));
        lane.finish();
        lane
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn slices_come_back_and_are_found(slices in slices(), share in 0.0..1.1f64) {
            let lane = lane_of(&slices);
            prop_assert_eq!(&(0..lane.len()).map(|at| lane.slice(at)).collect::<Vec<_>>(), &slices);
            let time = Nanos((lane.end().0 as f64 * share) as u64);
            prop_assert_eq!(lane.starting_in(&(Nanos(0)..time)).len(), slices.iter().filter(|slice| slice.start < time).count());
            let holds = |slice: &Slice| slice.start <= time && time <= slice.end;
            prop_assert_eq!(lane.at(time, Nanos(0)).map(|at| holds(&slices[at])), slices.iter().any(holds).then_some(true));
        }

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
