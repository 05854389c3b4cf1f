//! Quantiles of any number of durations, in bounded memory.

use hdrhistogram::Histogram;
use offscope_trace::units::Nanos;
use serde::{Deserialize, Serialize};

/// Up to this many are kept as they are. Beyond, quantiles are right to 1%.
const EXACT: usize = 128;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(into = "Counts", from = "Counts")]
pub struct Durations {
    few: Vec<u64>,
    many: Option<Box<Histogram<u64>>>,
}

/// The few, and each of the many with its number.
type Counts = (Vec<u64>, Vec<(u64, u64)>);

impl From<Durations> for Counts {
    fn from(durations: Durations) -> Self {
        let many = durations.many.iter().flat_map(|many| many.iter_recorded());
        (durations.few, many.map(|step| (step.value_iterated_to(), step.count_at_value())).collect())
    }
}

impl From<Counts> for Durations {
    fn from((few, many): Counts) -> Self {
        let mut durations = Self { few, many: None };
        many.into_iter().for_each(|(duration, count)| record(durations.histogram(), duration, count));
        durations
    }
}

impl Durations {
    #[inline]
    pub fn add(&mut self, duration: Nanos) {
        if self.many.is_none() && self.few.len() < EXACT {
            self.few.push(duration.0);
        } else {
            record(self.histogram(), duration.0, 1);
        }
    }

    pub fn merge(&mut self, other: &Self) {
        other.few.iter().for_each(|duration| self.add(Nanos(*duration)));
        if let Some(many) = &other.many {
            self.histogram().add(&**many).expect("the histogram resizes itself");
        }
    }

    /// The least duration that this share of all does not exceed.
    pub fn quantile(&self, share: f64) -> Option<Nanos> {
        if let Some(many) = &self.many {
            return Some(Nanos(many.median_equivalent(many.value_at_quantile(share))));
        }
        let mut sorted = self.few.clone();
        sorted.sort_unstable();
        sorted.get(((share * sorted.len() as f64).ceil() as usize).saturating_sub(1)).copied().map(Nanos)
    }

    /// The standard deviation, of two or more.
    pub fn deviation(&self) -> Option<Nanos> {
        if let Some(many) = &self.many {
            return Some(Nanos(many.stdev() as u64));
        }
        let (count, durations) = (self.few.len() as f64, self.few.iter().map(|duration| *duration as f64));
        let mean = durations.clone().sum::<f64>() / count;
        let squares: f64 = durations.map(|duration| (duration - mean).powi(2)).sum();
        (count > 1.0).then(|| Nanos((squares / (count - 1.0)).sqrt() as u64))
    }

    #[inline]
    fn histogram(&mut self) -> &mut Histogram<u64> {
        self.many.get_or_insert_with(|| {
            let mut many = Histogram::new(2).expect("two digits are allowed");
            std::mem::take(&mut self.few).into_iter().for_each(|duration| record(&mut many, duration, 1));
            Box::new(many)
        })
    }
}

#[inline]
fn record(histogram: &mut Histogram<u64>, duration: u64, count: u64) {
    histogram.record_n(duration.min(1 << 60), count).expect("the histogram resizes itself");
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn quantiles_are_right_to_one_percent(
            parts in prop::collection::vec(prop::collection::vec((any::<u64>(), 20..64).prop_map(|(n, by)| n >> by), 1..300), 1..4),
        ) {
            let mut all = Durations::default();
            for part in &parts {
                let mut durations = Durations::default();
                part.iter().for_each(|duration| durations.add(Nanos(*duration)));
                all.merge(&Counts::from(durations).into());
            }
            let mut sorted = parts.concat();
            sorted.sort_unstable();
            for share in [0.5, 0.99] {
                let exact = sorted[(share * sorted.len() as f64).ceil() as usize - 1];
                prop_assert!(all.quantile(share).unwrap().0.abs_diff(exact) <= exact / 100);
            }
        }
    }
}
