//! The whole run at a glance: how much went on in each part of it.

use super::label::Class;
use offscope_trace::units::Nanos;
use std::ops::Range;

const MOST_BINS: u64 = 4096;

pub struct Overview {
    /// The width of a bin is 2 to this power.
    shift: u32,
    /// For each bin, the time in each of [`Self::CLASSES`], summed over all tracks.
    bins: Vec<[Nanos; 5]>,
}

impl Overview {
    pub const CLASSES: [Class; 5] =
        [Class::Kernel, Class::ToDevice, Class::FromDevice, Class::OnDevice, Class::Allocation];

    pub(super) fn new(length: Nanos) -> Self {
        let shift = (length.0 / MOST_BINS + 1).next_power_of_two().ilog2();
        Self { shift, bins: vec![Default::default(); (length.0 >> shift) as usize + 1] }
    }

    /// For each class, its time as a share of that of the bins which `time` touches.
    pub fn shares(&self, time: &Range<Nanos>) -> [f32; 5] {
        let [first, last] =
            [time.start, time.end].map(|time| ((time.0 >> self.shift) as usize).min(self.bins.len() - 1));
        let bins = &self.bins[first..last.max(first + 1)];
        let width = (bins.len() as u64) << self.shift;
        std::array::from_fn(|class| bins.iter().map(|bin| bin[class]).sum::<Nanos>().0 as f32 / width as f32)
    }

    #[inline]
    pub(super) fn add(&mut self, class: Class, mut start: Nanos, end: Nanos) {
        let Some(class) = Self::CLASSES.iter().position(|other| *other == class) else { return };
        while start < end
            && let Some(bin) = self.bins.get_mut((start.0 >> self.shift) as usize)
        {
            let reached = end.min(Nanos(start.0 >> self.shift << self.shift) + Nanos(1 << self.shift));
            bin[class] += reached - start;
            start = reached;
        }
    }

    pub(super) fn merge(&mut self, other: &Self) {
        let pairs = self.bins.as_flattened_mut().iter_mut().zip(other.bins.as_flattened());
        pairs.for_each(|(sum, time)| *sum += *time);
    }
}
