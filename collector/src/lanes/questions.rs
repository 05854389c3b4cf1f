//! What takes a walk through many slices: totals, histograms and searches.

use super::board::Board;
use super::label::Label;
use super::lane::{Lane, Slice, SliceId};
use offscope_trace::units::{Bytes, Nanos};
use std::ops::Range;

const HISTOGRAM_BINS: usize = 36;
/// The parts of a run by which matches are located.
const SPREAD_BINS: usize = 2048;

/// Some of a board's labels.
#[derive(Clone, PartialEq)]
pub struct Choice(Vec<bool>);

impl Choice {
    #[inline]
    pub fn has(&self, label: u32) -> bool {
        self.0[label as usize]
    }

    pub fn is_empty(&self) -> bool {
        !self.0.contains(&true)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Total {
    pub count: u64,
    pub time: Nanos,
    pub bytes: Bytes,
}

impl std::ops::AddAssign for Total {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        self.count += other.count;
        self.time += other.time;
        self.bytes += other.bytes;
    }
}

/// Durations in bins that widen by one factor, from the shortest to the longest.
pub struct Histogram {
    pub shortest: Nanos,
    pub longest: Nanos,
    pub counts: Vec<u64>,
    /// A slice of each bin.
    pub examples: Vec<Option<SliceId>>,
}

impl Histogram {
    /// Where a duration lies, from 0 for the shortest to 1 for the longest.
    pub fn place(&self, duration: Nanos) -> f32 {
        let log = |time: Nanos| ((time.0 as f64 + 1.0) / (self.shortest.0 as f64 + 1.0)).ln();
        if self.longest > self.shortest { (log(duration) / log(self.longest)) as f32 } else { 0.5 }
    }

    /// The least duration of a bin.
    pub fn edge(&self, bin: usize) -> Nanos {
        let [least, most] = [self.shortest, self.longest].map(|time| time.0 as f64 + 1.0);
        Nanos((least * (most / least).powf(bin as f64 / self.counts.len() as f64) - 1.0).round() as u64)
    }
}

/// The slices of a choice.
pub struct Matches {
    pub count: u64,
    /// The stretches of the run in which some start.
    pub spread: Vec<Range<Nanos>>,
}

impl Matches {
    pub fn touch(&self, time: &Range<Nanos>) -> bool {
        self.spread
            .get(self.spread.partition_point(|part| part.end < time.start))
            .is_some_and(|part| part.start < time.end)
    }
}

impl Board {
    pub fn choose(&self, wanted: impl Fn(&Label) -> bool) -> Choice {
        Choice(self.labels.iter().map(wanted).collect())
    }

    /// By label, the slices that start within `time`, which is how the report counts.
    /// `heed` is called now and then, and may unwind.
    pub fn totals(&self, time: &Range<Nanos>, heed: &dyn Fn()) -> Vec<Total> {
        let mut totals = vec![Total::default(); self.labels.len()];
        for lane in &self.lanes {
            heed();
            for slice in lane.starting_in(time).map(|at| lane.slice(at)) {
                totals[slice.label as usize] +=
                    Total { count: 1, time: slice.duration(), bytes: Bytes(slice.amount) };
            }
        }
        totals
    }

    pub fn matches(&self, choice: &Choice, heed: &dyn Fn()) -> Matches {
        let part = Nanos(self.end().0 / SPREAD_BINS as u64 + 1);
        let (mut count, mut is_hit) = (0, vec![false; SPREAD_BINS]);
        self.each_of(choice, &(Nanos(0)..Nanos(u64::MAX)), heed, |_, slice| {
            count += 1;
            is_hit[(slice.start.0 / part.0) as usize] = true;
        });
        let hits = (0..).zip(is_hit).filter(|(_, is_hit)| *is_hit);
        Matches {
            count,
            spread: hits.map(|(bin, _)| Nanos(bin * part.0)..Nanos(bin * part.0) + part).collect(),
        }
    }

    /// Of the slices that start within `time`, if there are any.
    pub fn histogram(&self, choice: &Choice, time: &Range<Nanos>, heed: &dyn Fn()) -> Option<Histogram> {
        let (mut shortest, mut longest) = (Nanos(u64::MAX), Nanos(0));
        self.each_of(choice, time, heed, |_, slice| {
            (shortest, longest) = (shortest.min(slice.duration()), longest.max(slice.duration()));
        });
        let (counts, examples) = (vec![0; HISTOGRAM_BINS], vec![None; HISTOGRAM_BINS]);
        let mut histogram =
            (shortest <= longest).then_some(Histogram { shortest, longest, counts, examples })?;
        let edges: Vec<_> = (1..HISTOGRAM_BINS).map(|bin| histogram.edge(bin)).collect();
        self.each_of(choice, time, heed, |id, slice| {
            let bin = match shortest < longest {
                true => edges.partition_point(|edge| *edge <= slice.duration()),
                false => HISTOGRAM_BINS / 2,
            };
            histogram.counts[bin] += 1;
            histogram.examples[bin].get_or_insert(id);
        });
        Some(histogram)
    }

    fn lanes_of(&self, choice: &Choice) -> impl Iterator<Item = (u32, &Lane)> {
        (0..).zip(&self.lanes).filter(|(_, lane)| lane.labels().any(|label| choice.has(label)))
    }

    #[inline]
    fn each_of(
        &self,
        choice: &Choice,
        time: &Range<Nanos>,
        heed: &dyn Fn(),
        mut visit: impl FnMut(SliceId, Slice),
    ) {
        for (number, lane) in self.lanes_of(choice) {
            heed();
            for at in lane.starting_in(time).filter(|at| choice.has(lane.label(*at))) {
                visit(SliceId { lane: number, position: at as u32 }, lane.slice(at));
            }
        }
    }

    /// The slice of a choice that follows `from`, or that precedes it. Slices of one start go by their id,
    /// and without an id `from` stands before them all.
    pub fn find(&self, choice: &Choice, from: (Nanos, Option<SliceId>), is_forward: bool) -> Option<SliceId> {
        let mut best: Option<(Nanos, Option<SliceId>)> = None;
        for (number, lane) in self.lanes_of(choice) {
            let key = |at: usize| (lane.slice(at).start, Some(SliceId { lane: number, position: at as u32 }));
            let is_wanted = |at: &usize| choice.has(lane.label(*at));
            if is_forward {
                let time = from.0..best.map_or(Nanos(u64::MAX), |(start, _)| start + Nanos(1));
                let found = lane.starting_in(&time).filter(is_wanted).map(key).find(|key| *key > from);
                best = best.into_iter().chain(found).min();
            } else {
                let time = best.map_or(Nanos(0), |(start, _)| start)..from.0 + Nanos(1);
                best = best
                    .max(lane.starting_in(&time).rev().filter(is_wanted).map(key).find(|key| *key < from));
            }
        }
        best?.1
    }
}
