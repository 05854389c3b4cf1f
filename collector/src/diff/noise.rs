//! Tells a change in a kernel's launches from noise, by their spread.
//!
//! The launches of one run share its clock speed, its neighbours and its placement, so they are no
//! independent samples of the program. By the standard error alone, any two long runs would differ.

use crate::report::Kernel;
use serde::Serialize;

/// Fewer launches have no spread to speak of.
const FEWEST: u64 = 4;
const STANDARD_ERRORS: f64 = 3.0;
/// Of a median, in units of the width of the middle half, for one normally distributed sample.
const MEDIAN_ERROR: f64 = 0.93;
/// Two runs differ by these shares with no change at all.
const LEAST_SHIFT: f64 = 0.05;
const LEAST_SHIFT_OF_MEAN: f64 = 0.25;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Slower,
    Faster,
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
    median: f64,
    /// The width of the middle half.
    spread: f64,
}

impl Launches {
    fn of(kernel: &Kernel) -> Option<Self> {
        Some(Self {
            count: kernel.count as f64,
            mean: kernel.total_ns.filter(|_| kernel.host_fallbacks == 0)?.0 as f64 / kernel.count as f64,
            deviation: kernel.deviation_ns.unwrap_or_default().0 as f64,
            median: kernel.median_ns?.0 as f64,
            spread: (kernel.p75_ns? - kernel.p25_ns?).0 as f64,
        })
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
    let by_count = |same| match after.count.cmp(&before.count) {
        std::cmp::Ordering::Less => Verdict::FewerLaunches,
        std::cmp::Ordering::Equal => same,
        std::cmp::Ordering::Greater => Verdict::MoreLaunches,
    };
    if before.count.min(after.count) < FEWEST {
        return (by_count(Verdict::TooFewLaunches), None);
    }
    let error = |of: fn(&Launches) -> f64| {
        STANDARD_ERRORS * (of(&old).powi(2) / old.count + of(&new).powi(2) / new.count).sqrt()
    };
    let noise = ((old.spread + new.spread) / 2.0 + MEDIAN_ERROR * error(|launches| launches.spread))
        .max(LEAST_SHIFT * old.median.min(new.median));
    // The mean shows what the median hides: a slow tail, or launches of very different sizes.
    let noise_of_mean = error(|launches| launches.deviation) + LEAST_SHIFT_OF_MEAN * old.mean.min(new.mean);
    let shifts = [(new.mean - old.mean, noise_of_mean), (new.median - old.median, noise)];
    let verdict = match shifts.into_iter().find(|(shift, noise)| shift.abs() > *noise) {
        Some((shift, _)) if shift > 0.0 => Verdict::Slower,
        Some(_) => Verdict::Faster,
        None => by_count(Verdict::Noise),
    };
    (verdict, Some(noise as u64))
}
