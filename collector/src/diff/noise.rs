//! Tells a change in a kernel's launches from noise, by their spread.
//!
//! The launches of one run share its clock speed, its neighbours and its placement, so they are no
//! independent samples of the program. By the standard error alone, any two long runs would differ.

use crate::report::Kernel;
use serde::Serialize;

/// Fewer launches have no spread to speak of.
const FEWEST: f64 = 4.0;
const STANDARD_ERRORS: f64 = 3.0;
/// Of a median, in units of the width of the middle half, for one normally distributed sample.
const MEDIAN_ERROR: f64 = 0.93;
/// Two runs differ by the first share with no change at all, and by the second where launches are disturbed.
const CALM: f64 = 0.05;
const DISTURBED: f64 = 0.25;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Slower,
    Faster,
    /// Most launches are as they were, and a few long ones have moved the total.
    MoreTail,
    LessTail,
    /// For these two, a launch has not been seen to take another time.
    MoreLaunches,
    FewerLaunches,
    Noise,
    TooFewLaunches,
    /// Some launch was not timed.
    Unknown,
    New,
    Gone,
}

struct Launches {
    count: f64,
    mean: f64,
    deviation: f64,
    quartiles: [f64; 3],
}

impl Launches {
    fn of(kernel: &Kernel) -> Option<Self> {
        Some(Self {
            count: kernel.count as f64,
            mean: kernel.total_ns.filter(|_| kernel.untimed == 0)?.0 as f64 / kernel.count as f64,
            deviation: kernel.deviation_ns.unwrap_or_default().0 as f64,
            quartiles: [kernel.p25_ns?, kernel.median_ns?, kernel.p75_ns?].map(|time| time.0 as f64),
        })
    }

    /// The width of the middle half.
    fn spread(&self) -> f64 {
        self.quartiles[2] - self.quartiles[0]
    }

    /// Whether each quartile is well above the other's, as where launches of mixed sizes all take longer.
    fn is_above(&self, other: &Self) -> bool {
        self.quartiles.iter().zip(other.quartiles).all(|(own, other)| *own > (1.0 + DISTURBED) * other)
    }
}

/// Also returns how far the median may move, in nanoseconds, before that is a change.
pub fn judge(kernels: [Option<&Kernel>; 2]) -> (Verdict, Option<u64>) {
    let [Some(before), Some(after)] = kernels else {
        return (if kernels[0].is_some() { Verdict::Gone } else { Verdict::New }, None);
    };
    let (Some(old), Some(new)) = (Launches::of(before), Launches::of(after)) else {
        return (Verdict::Unknown, None);
    };
    weigh(&old, &new)
}

fn weigh(old: &Launches, new: &Launches) -> (Verdict, Option<u64>) {
    let by_count = |same| match new.count.total_cmp(&old.count) {
        std::cmp::Ordering::Less => Verdict::FewerLaunches,
        std::cmp::Ordering::Equal => same,
        std::cmp::Ordering::Greater => Verdict::MoreLaunches,
    };
    if old.count.min(new.count) < FEWEST {
        return (by_count(Verdict::TooFewLaunches), None);
    }
    let error = |of: fn(&Launches) -> f64| {
        STANDARD_ERRORS * (of(old).powi(2) / old.count + of(new).powi(2) / new.count).sqrt()
    };
    let (old_median, new_median) = (old.quartiles[1], new.quartiles[1]);
    let unrest = (old.deviation / old.mean.max(1.0)).max(new.deviation / new.mean.max(1.0));
    let noise = ((old.spread() + new.spread()) / 2.0 + MEDIAN_ERROR * error(Launches::spread))
        .max(unrest.clamp(CALM, DISTURBED) * old_median.min(new_median));
    let has_mean_moved = (new.mean - old.mean).abs()
        > error(|launches| launches.deviation) + DISTURBED * old.mean.min(new.mean);
    let verdict = match by_count(Verdict::Noise) {
        _ if new_median - old_median > noise || (has_mean_moved && new.is_above(old)) => Verdict::Slower,
        _ if old_median - new_median > noise || (has_mean_moved && old.is_above(new)) => Verdict::Faster,
        Verdict::Noise if has_mean_moved && new.mean > old.mean => Verdict::MoreTail,
        Verdict::Noise if has_mean_moved => Verdict::LessTail,
        other => other,
    };
    (verdict, Some(noise as u64))
}

#[cfg(test)]
mod tests {
    use super::Verdict::*;
    use super::*;
    use crate::analysis::durations::Durations;
    use offscope_trace::units::Nanos;

    fn launches(count: u64, micros: impl Fn(u64) -> u64) -> Launches {
        let mut durations = Durations::default();
        (0..count).for_each(|launch| durations.add(Nanos(1000 * micros(launch))));
        Launches {
            count: count as f64,
            mean: 1000.0 * (0..count).map(micros).sum::<u64>() as f64 / count as f64,
            deviation: durations.deviation().unwrap_or_default().0 as f64,
            quartiles: [0.25, 0.5, 0.75].map(|share| durations.quantile(share).unwrap().0 as f64),
        }
    }

    #[test]
    fn a_shift_is_weighed_against_the_spread() {
        let steady = |count, micros| launches(count, |launch| micros + launch % 3);
        let cases = [
            (steady(100, 1000), steady(100, 1100), Slower),
            (steady(100_000, 1000), steady(100_000, 1020), Noise),
            (launches(100, |n| 500 + 10 * n), launches(100, |n| 600 + 10 * n), Noise),
            (launches(1000, |n| 10 << (n % 8)), launches(1000, |n| 5 << (n % 8)), Faster),
            (steady(1000, 100), launches(1000, |n| if n % 10 == 0 { 1000 } else { 100 }), MoreTail),
            (steady(20, 100), launches(20, |n| if n == 0 { 50_000 } else { 100 }), Noise),
            (steady(20, 100), launches(20, |n| if n == 0 { 50_000 } else { 200 }), Slower),
            (steady(100, 100), steady(200, 100), MoreLaunches),
            (steady(1, 100), steady(1, 150), TooFewLaunches),
        ];
        for (case, (old, new, verdict)) in cases.iter().enumerate() {
            assert_eq!(weigh(old, new).0, *verdict, "case {case}");
        }
    }
}
