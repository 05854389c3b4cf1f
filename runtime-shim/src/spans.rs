//! Finds which of many ranges hold an address. The ranges may overlap.

/// Ranges are grouped by the power of two above their size. In each group, those that may hold an
/// address begin within that distance below it, so that a few large ranges never slow the search.
#[derive(Default)]
pub struct Spans {
    /// The group, start, size and number of each range.
    sorted: Vec<(u32, usize, usize, usize)>,
}

impl Spans {
    /// Replaces all ranges. Each has a start, a size and a number.
    pub fn fill(&mut self, ranges: impl Iterator<Item = (usize, usize, usize)>) {
        self.sorted.clear();
        let filled = ranges.filter(|(_, bytes, _)| *bytes > 0);
        self.sorted
            .extend(filled.map(|(start, bytes, number)| (bytes.leading_zeros(), start, bytes, number)));
        self.sorted.sort_unstable();
    }

    /// The numbers of the ranges, in no set order.
    pub fn holding(&self, address: usize) -> impl Iterator<Item = usize> {
        let mut rest = self.sorted.as_slice();
        let groups = std::iter::from_fn(move || {
            let (&(own, ..), group) = (rest.first()?, rest);
            let lowest = address.saturating_sub(usize::MAX >> own);
            let after = rest.partition_point(|(other, ..)| *other == own);
            rest = &rest[after..];
            let near = &group[group[..after].partition_point(|(_, start, ..)| *start < lowest)..after];
            Some(near.iter().take_while(move |(_, start, ..)| *start <= address))
        });
        groups
            .flatten()
            .filter(move |(_, start, bytes, _)| address - start < *bytes)
            .map(|(.., number)| *number)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn agrees_with_a_scan(
            ranges in prop::collection::vec((0..300usize, prop_oneof![0..9usize, 0..300usize, Just(usize::MAX)]), 0..40),
            address in 0..400usize,
        ) {
            let mut spans = Spans::default();
            spans.fill(ranges.iter().zip(0..).map(|(&(start, bytes), number)| (start, bytes, number)));
            let mut found: Vec<_> = spans.holding(address).collect();
            found.sort_unstable();
            let holds = |number: &usize| address.checked_sub(ranges[*number].0).is_some_and(|at| at < ranges[*number].1);
            prop_assert_eq!(found, (0..ranges.len()).filter(holds).collect::<Vec<_>>());
        }
    }
}
