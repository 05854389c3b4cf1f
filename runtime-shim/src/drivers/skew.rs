//! Keeps device work between the call that submitted it and the return of the wait for it.
//!
//! A device's clock is mapped onto ours by an estimate, which can be off by microseconds.
//! Neighbouring records are moved together, so that durations and order are kept.

use offscope_trace::units::Nanos;

/// A record's times, and the window in which it must lie.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Span {
    pub start: Nanos,
    pub duration: Nanos,
    pub earliest: Nanos,
    pub latest: Nanos,
}

/// Moves the spans of one device by as little as brings all into their windows. Where no one
/// offset does, the clock has drifted, and each half gets its own.
pub fn correct(spans: &mut [Span]) {
    let difference = |a: Nanos, b: Nanos| i128::from(a.0) - i128::from(b.0);
    let least = spans.iter().map(|span| difference(span.earliest, span.start)).max().unwrap_or(0);
    let most =
        spans.iter().map(|span| difference(span.latest, span.start + span.duration)).min().unwrap_or(0);
    if least <= most {
        let offset = 0.clamp(least, most);
        spans.iter_mut().for_each(|span| span.start = Nanos((i128::from(span.start.0) + offset) as u64));
    } else if let [only] = spans {
        (only.start, only.duration) = (only.earliest, only.latest - only.earliest);
    } else {
        let (first, second) = spans.split_at_mut(spans.len() / 2);
        correct(first);
        correct(second);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn work_returns_to_its_window_with_its_duration(
            steps in prop::collection::vec((0..50u64, 0..900u64, 0..50u64), 1..60),
            offset in -5000..5000i64,
            drift in -20..20i64,
        ) {
            let mut now = Nanos(1_000_000);
            let true_spans: Vec<_> = steps.iter().map(|&(latency, duration, wake)| {
                let earliest = now;
                now += Nanos(latency + duration + wake);
                Span { start: earliest + Nanos(latency), duration: Nanos(duration), earliest, latest: now }
            }).collect();
            let mut untouched = true_spans.clone();
            correct(&mut untouched);
            prop_assert_eq!(&untouched, &true_spans);

            let skewed = |(i, span): (i64, &Span)| {
                Span { start: Nanos(span.start.0.wrapping_add_signed(offset + drift * i)), ..*span }
            };
            let mut spans: Vec<_> = (0..).zip(&true_spans).map(skewed).collect();
            correct(&mut spans);
            for (span, truth) in spans.iter().zip(&true_spans) {
                prop_assert_eq!(span.duration, truth.duration);
                prop_assert!(span.earliest <= span.start && span.start + span.duration <= span.latest);
            }
        }
    }
}
