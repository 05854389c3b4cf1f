//! A counter track that does not drown the slices in samples.

use offscope_trace::units::Nanos;

/// Changes that come closer together than a step are drawn as their peak.
#[derive(Default)]
pub struct Gauge {
    value: i64,
    changed: Nanos,
    /// The start of the step in progress, and its peak.
    step: Option<(Nanos, i64)>,
}

impl Gauge {
    /// Changes come in order. `sample` gets the samples that are settled.
    #[inline]
    pub fn add(&mut self, at: Nanos, change: i64, step: Nanos, sample: impl FnMut(Nanos, i64)) {
        if self.step.is_some_and(|(start, _)| at > start + step) {
            self.flush(sample);
        }
        (self.value, self.changed) = (self.value.saturating_add(change), at);
        self.step = Some(match self.step {
            Some((start, peak)) if at > start => (start, peak.max(self.value)),
            _ => (at, self.value),
        });
    }

    pub fn flush(&mut self, mut sample: impl FnMut(Nanos, i64)) {
        if let Some((start, peak)) = self.step.take() {
            sample(start, peak);
            if self.value != peak {
                sample(self.changed, self.value);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn the_peak_and_the_last_value_are_kept(changes in prop::collection::vec((1..40u64, -9..9i64), 1..99), step in 0..99u64) {
            let (mut gauge, mut samples, mut exact) = (Gauge::default(), Vec::new(), vec![(Nanos(0), 0)]);
            for (gap, change) in changes {
                let (before, value) = exact[exact.len() - 1];
                exact.push((before + Nanos(gap), value + change));
                gauge.add(before + Nanos(gap), change, Nanos(step), |at, value| samples.push((at, value)));
            }
            gauge.flush(|at, value| samples.push((at, value)));
            let summary = |samples: &[(Nanos, i64)]| (samples.iter().map(|(_, value)| *value).max(), samples.last().map(|(_, value)| *value));
            prop_assert_eq!(summary(&samples), summary(&exact[1..]));
            prop_assert!(samples.is_sorted_by_key(|(at, _)| *at) && (step > 0 || samples == exact[1..]));
        }
    }
}
