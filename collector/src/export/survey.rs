//! The first pass: how many slices there will be, and which calls get how many arrows.

use crate::Error;
use crate::process::{Losses, Process, Visitor, answers};
use crate::selection::Sieve;
use offscope_trace::event::{Event, Expects, Kernel, Kind, Lane};
use offscope_trace::units::{CallId, NameId, Nanos, SiteId};
use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct Survey {
    /// For each call, its device events less the submissions that expect one, where that is not
    /// zero: above for a graph, below where a record was lost or is not selected.
    pub surplus: FxHashMap<CallId, i32>,
    /// A kernel that each site launches.
    pub launched: FxHashMap<SiteId, NameId>,
}

impl Survey {
    pub fn of(
        process: &Process,
        sieve: &Sieve,
        origin: Nanos,
        density: &mut Density,
        progress: &mut dyn FnMut(u64),
    ) -> Result<(Self, Losses), Error> {
        let mut counting = Counting { survey: Self::default(), density, origin };
        let losses = process.scan(sieve, &mut counting, progress)?;
        counting.survey.surplus.shrink_to_fit();
        Ok((counting.survey, losses))
    }
}

struct Counting<'a> {
    survey: Survey,
    density: &'a mut Density,
    origin: Nanos,
}

impl Visitor for Counting<'_> {
    #[inline]
    fn visit(&mut self, event: &Event, selected: bool) {
        if let Kind::Kernel(Kernel { name, .. }) | Kind::HostFallback { kernel: name } = event.kind {
            self.survey.launched.insert(event.site, name);
        }
        let (slices, surplus) = match (&event.kind, event.lane) {
            _ if !selected => return,
            (Kind::Counter { .. }, _) => return,
            _ if super::inside::is_inside(event) => (super::inside::pieces(event).count() as u64, 0),
            (Kind::Submit(Expects::Kernel | Expects::Data), _) => (1, -1),
            (Kind::Kernel(_), Lane::Thread(_)) => (2, 0),
            _ => (1, answers(event).is_some().into()),
        };
        self.density.add(event.start - self.origin, slices);
        if surplus != 0 {
            let sum = self.survey.surplus.entry(event.call).or_default();
            *sum += surplus;
            if *sum == 0 {
                self.survey.surplus.remove(&event.call);
            }
        }
    }
}

const BINS: usize = 1 << 16;

/// Slices by their time in the run, in bins that widen as needed.
pub struct Density {
    counts: Vec<u64>,
    /// The width of a bin is 2 to this power.
    shift: u32,
}

impl Default for Density {
    fn default() -> Self {
        Self { counts: vec![0; BINS], shift: 0 }
    }
}

impl Density {
    #[inline]
    fn add(&mut self, time: Nanos, slices: u64) {
        while time.0 >> self.shift >= BINS as u64 {
            self.counts = self
                .counts
                .chunks(2)
                .map(|pair| pair[0] + pair[1])
                .chain(std::iter::repeat_n(0, BINS / 2))
                .collect();
            self.shift += 1;
        }
        self.counts[(time.0 >> self.shift) as usize] += slices;
    }

    pub fn total(&self) -> u64 {
        self.counts.iter().sum()
    }

    /// A late time before which no more than this many slices start.
    pub fn time_of(&self, slices: u64) -> Nanos {
        let mut sum = 0;
        let fitting = self.counts.iter().take_while(|count| {
            sum += **count;
            sum <= slices
        });
        Nanos((fitting.count() as u64) << self.shift)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 16, ..crate::seeded() })]

        #[test]
        fn the_range_fits_and_is_nearly_the_longest(mut times in prop::collection::vec(0..1u64 << 30, 20..99), most in 0..20usize) {
            let mut density = Density::default();
            times.iter().for_each(|time| density.add(Nanos(*time), 1));
            times.sort_unstable();
            let end = density.time_of(most as u64).0;
            prop_assert!(end <= times[most] && times[most] - end < (2 << 30) / BINS as u64);
        }
    }
}
