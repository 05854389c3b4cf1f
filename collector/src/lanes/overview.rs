//! The whole run at a glance: how much went on in each part of it.

use super::label::Class;
use offscope_trace::units::Nanos;

const MOST_BINS: u64 = 4096;

pub struct Overview {
    /// The width of a bin is 2 to this power.
    shift: u32,
    /// For each bin, the time in each of [`Self::CLASSES`], summed over all tracks.
    pub bins: Vec<[Nanos; 5]>,
}

impl Overview {
    pub const CLASSES: [Class; 5] =
        [Class::Kernel, Class::ToDevice, Class::FromDevice, Class::OnDevice, Class::Allocation];

    pub(super) fn new(length: Nanos) -> Self {
        let shift = (length.0 / MOST_BINS + 1).next_power_of_two().ilog2();
        Self { shift, bins: vec![Default::default(); (length.0 >> shift) as usize + 1] }
    }

    pub fn bin_width(&self) -> Nanos {
        Nanos(1 << self.shift)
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
