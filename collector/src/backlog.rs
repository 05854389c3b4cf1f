//! Puts items in order that arrive only roughly in order, holding no more than it must.

use offscope_trace::units::Nanos;

pub struct Backlog<T> {
    items: Vec<T>,
    /// How many were left by the last release.
    kept: usize,
}

impl<T> Default for Backlog<T> {
    fn default() -> Self {
        Self { items: Vec::new(), kept: 0 }
    }
}

impl<T> Backlog<T> {
    #[inline]
    pub fn push(&mut self, item: T) {
        self.items.push(item);
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.items.len()
    }

    /// New items less kept ones. From zero up, the new pay for sorting the kept once more.
    pub fn credit(&self) -> isize {
        self.items.len() as isize - 2 * self.kept as isize
    }

    /// The items that start before `moment`, by their start and then by `rank`, and else as they came.
    #[inline]
    pub fn release<R: Ord>(
        &mut self,
        moment: Nanos,
        start: impl Fn(&T) -> Nanos,
        rank: impl Fn(&T) -> R,
    ) -> std::vec::Drain<'_, T> {
        self.items.sort_by(|a, b| start(a).cmp(&start(b)).then_with(|| rank(a).cmp(&rank(b))));
        let ready = self.items.partition_point(|item| start(item) < moment);
        self.kept = self.items.len() - ready;
        self.items.drain(..ready)
    }
}
