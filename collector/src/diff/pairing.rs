//! Finds the rows of two reports that are the same thing, although lines, names and figures may have changed.

use std::collections::BTreeMap;

/// How far a row's partner is sought from its own share of the way through a group: by this many rows, and by the
/// difference of the two sides' lengths as long as that leaves no more than so many pairs to weigh.
const LEAST_REACH: usize = 32;
const MOST_CANDIDATES: usize = 1 << 22;

/// Rows are settled in passes, from the surest key to the loosest.
pub struct Pairing<T> {
    left: [Vec<T>; 2],
    settled: Vec<[Option<T>; 2]>,
}

impl<T: Copy> Pairing<T> {
    /// Each side is in the order of its source.
    pub fn new(sides: [Vec<T>; 2]) -> Self {
        Self { left: sides, settled: Vec::new() }
    }

    /// Pairs the rows whose key is on each side once.
    pub fn unique<K: Ord>(self, key: impl Fn(T) -> Option<K>) -> Self {
        self.pass(key, |before, after| {
            (before.len() == 1 && after.len() == 1).then(|| vec![[Some(before[0]), Some(after[0])]])
        })
    }

    /// Settles every key that both sides have. Its rows keep their order, and are paired so that the sum
    /// of their likeness is greatest. Rows with no likeness above zero stay alone.
    pub fn in_order<K: Ord>(self, key: impl Fn(T) -> K, likeness: impl Fn(T, T) -> f64) -> Self {
        self.pass(|row| Some(key(row)), |before, after| Some(align(before, after, &likeness)))
    }

    /// Each row once, with its partner if it has one.
    pub fn finish(self) -> Vec<[Option<T>; 2]> {
        let Self { left: [before, after], mut settled } = self;
        settled.extend(before.into_iter().map(|row| [Some(row), None]));
        settled.extend(after.into_iter().map(|row| [None, Some(row)]));
        settled
    }

    fn pass<K: Ord>(
        mut self,
        key: impl Fn(T) -> Option<K>,
        settle: impl Fn(&[T], &[T]) -> Option<Vec<[Option<T>; 2]>>,
    ) -> Self {
        let mut groups = BTreeMap::<K, [Vec<T>; 2]>::new();
        for (side, rows) in self.left.iter().enumerate() {
            for (key, row) in rows.iter().filter_map(|row| Some((key(*row)?, *row))) {
                groups.entry(key).or_default()[side].push(row);
            }
        }
        groups.retain(|_, [before, after]| {
            let is_shared = !before.is_empty() && !after.is_empty();
            is_shared && settle(before, after).map(|pairs| self.settled.extend(pairs)).is_some()
        });
        for rows in &mut self.left {
            rows.retain(|row| key(*row).is_none_or(|key| !groups.contains_key(&key)));
        }
        self
    }
}

/// A table of sums, of which only a band along the diagonal is kept.
struct Band {
    /// Each with its first column.
    rows: Vec<(usize, Vec<f64>)>,
}

impl Band {
    fn new(before: usize, after: usize) -> Self {
        let reach = LEAST_REACH + before.abs_diff(after).min(MOST_CANDIDATES / 2 / before);
        let row = |b: usize| {
            let first = (b * after / before).saturating_sub(reach);
            let last = ((b + 1) * after / before + reach).min(after);
            (first, vec![0.0; last + 1 - first])
        };
        Self { rows: (0..=before).map(row).collect() }
    }

    fn get(&self, b: usize, a: usize) -> f64 {
        let sum = self.rows.get(b).and_then(|(first, sums)| sums.get(a.checked_sub(*first)?));
        sum.copied().unwrap_or(f64::NEG_INFINITY)
    }
}

/// Neither side is empty.
fn align<T: Copy>(before: &[T], after: &[T], likeness: impl Fn(T, T) -> f64) -> Vec<[Option<T>; 2]> {
    // The greatest sum for the rows from these two on.
    let mut best = Band::new(before.len(), after.len());
    for (b, old) in before.iter().enumerate().rev() {
        let (first, width) = (best.rows[b].0, best.rows[b].1.len());
        for a in (first..after.len().min(first + width)).rev() {
            let paired = likeness(*old, after[a]) + best.get(b + 1, a + 1);
            best.rows[b].1[a - first] = paired.max(best.get(b + 1, a)).max(best.get(b, a + 1));
        }
    }
    let (mut pairs, mut b, mut a) = (Vec::new(), 0, 0);
    while b < before.len() || a < after.len() {
        let takes = match (before.get(b), after.get(a)) {
            (Some(old), Some(new)) => match likeness(*old, *new) {
                own if own > 0.0 && own + best.get(b + 1, a + 1) >= best.get(b, a) => [true, true],
                _ => {
                    if best.get(b + 1, a) >= best.get(b, a + 1) {
                        [true, false]
                    } else {
                        [false, true]
                    }
                }
            },
            (old, new) => [old.is_some(), new.is_some()],
        };
        pairs.push([takes[0].then(|| before[b]), takes[1].then(|| after[a])]);
        (b, a) = (b + usize::from(takes[0]), a + usize::from(takes[1]));
    }
    pairs
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn a_large_group_is_followed_past_rows_that_came_or_went() {
        let edits: [fn(&u32) -> bool; 3] =
            [|row| *row != 7, |row| !(100..600).contains(row), |row| row % 500 == 3];
        for is_kept in edits {
            let (all, some): (Vec<_>, Vec<_>) = ((0..3000).collect(), (0..3000).filter(is_kept).collect());
            for sides in [[all.clone(), some.clone()], [some.clone(), all.clone()]] {
                let pairs = Pairing::new(sides)
                    .in_order(|_| (), |old, new| if old == new { 1.0 } else { -1.0 })
                    .finish();
                assert_eq!(
                    Vec::from_iter(pairs.iter().filter_map(|[old, new]| old.filter(|_| old == new))),
                    some
                );
                assert_eq!(pairs.len(), all.len());
            }
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn rows_that_survive_an_edit_find_each_other(sides in prop::collection::vec(any::<[bool; 2]>(), 0..30)) {
            let rows = [0, 1].map(|side| (0..sides.len()).filter(|row| sides[*row][side]).collect());
            let mut pairs = Pairing::new(rows)
                .unique(|row| (row % 5 == 0).then_some(row))
                .in_order(|row| row % 3, |old, new| if old == new { 1.0 } else { -1.0 })
                .finish();
            pairs.sort_by_key(|[old, new]| old.or(*new));
            let expected = sides.iter().enumerate().map(|(row, sides)| sides.map(|has| has.then_some(row)));
            prop_assert_eq!(pairs, expected.filter(|pair| *pair != [None; 2]).collect::<Vec<_>>());
        }
    }
}
