//! Stacks slices that overlap: each goes on the first level that is free.

use offscope_trace::units::Nanos;
use std::ops::Range;

/// A heap of the earliest end below each node, from index 1. Its second half holds the ends of the levels.
pub struct Levels(Vec<Nanos>);

impl Default for Levels {
    fn default() -> Self {
        Self(vec![Nanos(0); 2])
    }
}

impl Levels {
    /// The slice's level, which is at most one more than any before.
    #[inline]
    pub fn place(&mut self, time: &Range<Nanos>) -> usize {
        if self.0[1] > time.start {
            self.double();
        }
        let (ends, mut node) = (&mut self.0[..], 1);
        let levels = ends.len() / 2;
        while node < levels {
            node = 2 * node + usize::from(ends[2 * node] > time.start);
        }
        let level = node - levels;
        ends[node] = time.end;
        while node > 1 {
            node /= 2;
            ends[node] = ends[2 * node].min(ends[2 * node + 1]);
        }
        level
    }

    #[cold]
    fn double(&mut self) {
        let (size, ends) = (self.0.len(), &mut self.0);
        ends.extend_from_within(size / 2..);
        ends.resize(2 * size, Nanos(0));
        (1..size).rev().for_each(|node| ends[node] = ends[2 * node].min(ends[2 * node + 1]));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn it_agrees_with_trying_each_level(slices in prop::collection::vec((0..5u64, 0..90u64), 0..200)) {
            let (mut levels, mut ends, mut start) = (Levels::default(), vec![0; slices.len()], 0);
            for (gap, length) in slices {
                start += gap;
                let free = ends.iter().position(|end| *end <= start).unwrap();
                ends[free] = start + length;
                prop_assert_eq!(levels.place(&(Nanos(start)..Nanos(start + length))), free);
            }
        }
    }
}
