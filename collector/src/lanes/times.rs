//! Rising moments, in four bytes each.

use super::pyramid::Node;
use offscope_trace::units::Nanos;

#[derive(Default)]
pub struct Times {
    lows: Vec<u32>,
    /// Where the upper half changes: the first position, and that half.
    epochs: Vec<(usize, u32)>,
}

impl Times {
    #[inline]
    pub fn push(&mut self, time: Nanos) {
        let high = (time.0 >> 32) as u32;
        if self.epochs.last().is_none_or(|(_, last)| *last != high) {
            self.epochs.push((self.lows.len(), high));
        }
        self.lows.push(time.0 as u32);
    }

    #[inline]
    pub fn get(&self, at: usize) -> Nanos {
        let (_, high) = self.epochs[self.epochs.partition_point(|(first, _)| *first <= at) - 1];
        Nanos(u64::from(high) << 32 | u64::from(self.lows[at]))
    }

    /// As [`Self::get`], and quicker, for a time that lies within `node`.
    #[inline]
    pub fn get_within<S>(&self, at: usize, node: &Node<S>) -> Nanos {
        if node.length < 4e9 {
            node.start + Nanos(self.lows[at].wrapping_sub(node.start.0 as u32).into())
        } else {
            self.get(at)
        }
    }

    /// The number of times before `time`.
    pub fn before(&self, time: Nanos) -> usize {
        let high = (time.0 >> 32) as u32;
        let epoch = self.epochs.partition_point(|(_, other)| *other < high);
        let first = |epoch: usize| self.epochs.get(epoch).map_or(self.lows.len(), |(first, _)| *first);
        if self.epochs.get(epoch).is_none_or(|(_, other)| *other > high) {
            return first(epoch);
        }
        first(epoch) + self.lows[first(epoch)..first(epoch + 1)].partition_point(|low| *low < time.0 as u32)
    }
}
