//! Slices in order and free of overlaps, in about 15 bytes each.

use super::label::Class;
use super::pyramid::Pyramid;
use super::sketch::{Band, Crowd};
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

#[derive(Default)]
pub struct Lane {
    pub(super) starts: Times,
    /// The duration and the variant of each.
    slices: Vec<(u32, u32)>,
    long: FxHashMap<usize, Nanos>,
    /// A label and an amount.
    pub(super) variants: Vec<(u32, u64)>,
    /// By variant.
    bands: Vec<Band>,
    /// Each that occurs, once.
    pub(super) labels: Vec<(u32, Band)>,
    recent_variants: FxHashMap<(u32, u64), u32>,
    /// By the low bits of a label. Most labels keep their amount, and need no hashing.
    latest_variants: [u32; 32],
    end: Nanos,
    pub(super) pyramid: Pyramid<Crowd>,
    /// By position, the other end of each arrow. Its lane counts from `first_lane`.
    pub(super) arrows: Vec<(u32, SliceId)>,
    /// The first lane of the process.
    pub(super) first_lane: u32,
    /// By position, the counters of kernels: a number among the process's metrics, and the value.
    pub(super) readings: Vec<(u32, u32, f64)>,
    /// The number of its track on the board.
    pub track: usize,
    /// Its place in the track, from the top.
    pub level: usize,
    /// It is drawn on top of an earlier lane of its level.
    pub is_overlay: bool,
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
        let variant = self.variant((slice.label, slice.amount));
        self.starts.push(slice.start);
        self.slices.push((0, variant));
        self.end = slice.start;
        self.end_last(slice.end);
        self.slices.len() as u32 - 1
    }

    /// Gives the last slice, which has no length, its end.
    #[inline]
    pub(super) fn end_last(&mut self, end: Nanos) {
        let (last, duration) = (self.slices.len() - 1, end - self.end);
        self.slices[last].0 = duration.0.min(LONG.into()) as u32;
        if self.slices[last].0 == LONG {
            self.long.insert(last, duration);
        }
        self.end += duration;
    }

    /// The lane must not be finished.
    #[inline]
    pub(super) fn set_label(&mut self, at: usize, label: u32) {
        self.slices[at].1 = self.variant((label, self.variants[self.slices[at].1 as usize].1));
    }

    /// The position of a slice with this start, which is likely one of the last.
    #[inline]
    pub(super) fn starting_at(&self, start: Nanos) -> Option<usize> {
        let mut latest = (self.len().saturating_sub(8)..self.len()).rev();
        let at = latest.find(|at| self.starts.get(*at) <= start).unwrap_or_else(|| self.starts.before(start));
        (at < self.len() && self.starts.get(at) == start).then_some(at)
    }

    #[inline]
    fn variant(&mut self, key: (u32, u64)) -> u32 {
        let slot = key.0 as usize % self.latest_variants.len();
        if self.variants.get(self.latest_variants[slot] as usize) != Some(&key) {
            self.latest_variants[slot] =
                self.recent_variants.get(&key).copied().unwrap_or_else(|| self.add_variant(key));
        }
        self.latest_variants[slot]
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
    pub(super) fn finish(&mut self, class: impl Fn(u32) -> Class) {
        self.recent_variants = FxHashMap::default();
        self.arrows.sort_by_key(|(position, _)| *position);
        self.bands = self.variants.iter().map(|(label, _)| Band::of(class(*label))).collect();
        let labels: FxHashMap<_, _> =
            self.variants.iter().map(|(label, _)| *label).zip(self.bands.iter().copied()).collect();
        self.labels = labels.into_iter().collect();
        let time = |at| {
            let slice = self.slice(at);
            slice.start..slice.end
        };
        self.pyramid = Pyramid::of(self.len(), time, |at| self.alone(at));
    }

    pub(super) fn relabel(&mut self, new: impl Fn(u32) -> u32) {
        self.variants.iter_mut().for_each(|(label, _)| *label = new(*label));
        self.labels.iter_mut().for_each(|(label, _)| *label = new(*label));
    }

    #[inline]
    pub(super) fn alone(&self, at: usize) -> Crowd {
        let variant = self.slices[at].1;
        Crowd::of(self.duration(at), variant, self.bands[variant as usize])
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
    pub(super) fn slice_from(&self, at: usize, start: Nanos) -> Slice {
        let (label, amount) = self.variants[self.slices[at].1 as usize];
        Slice { start, end: start + self.duration(at), label, amount }
    }

    /// The labels that occur.
    pub fn labels(&self) -> impl Iterator<Item = u32> {
        self.labels.iter().map(|(label, _)| *label)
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
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;
    use proptest::prelude::*;

    /// Gaps and durations of every size, up to a minute.
    pub fn slices() -> impl Strategy<Value = Vec<Slice>> {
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

    pub fn lane_of(slices: &[Slice]) -> Lane {
        let mut lane = Lane::default();
        slices.iter().for_each(|slice| _ = lane.push(*slice));
        lane.finish(|_| Class::Kernel);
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
    }
}
