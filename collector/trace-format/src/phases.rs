//! The phases of a program: the ranges that it names, its pauses, and the paths by which it calls.
//!
//! A call's events all have its id, wherever and whenever they happen. So a range or a path is
//! recorded only when it changes, for the calls that one writer numbers from then on.
//!
//! The kind in a shape is 20. Its code is the variant's place below, and word 2 is the range.

use crate::units::CallId;
use serde::{Deserialize, Serialize};

/// Each writer numbers its calls upwards, in this many bits. The bits above tell the writer.
pub const CALL_BITS: u32 = 44;

/// A range's name, within the ranges that were open around it. Its id is above theirs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RangeId(pub u32);

impl RangeId {
    pub const NONE: Self = Self(0);
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Phase {
    /// From the range's opening to its closing, on the thread that opened it.
    Range(RangeId),
    /// The event's call and its writer's later ones are made in this range. The site is their call path.
    Calls(RangeId),
    /// Calls that begin from now on leave no events.
    Pause,
    Resume,
}

impl Phase {
    #[inline(always)]
    pub(crate) fn pack(self) -> (u8, u64) {
        match self {
            Self::Range(range) => (0, range.0.into()),
            Self::Calls(range) => (1, range.0.into()),
            Self::Pause => (2, 0),
            Self::Resume => (3, 0),
        }
    }

    pub(crate) fn unpack(code: u8, word: u64) -> Option<Self> {
        let range = RangeId(word as u32);
        [Self::Range(range), Self::Calls(range), Self::Pause, Self::Resume].get(usize::from(code)).copied()
    }
}

#[inline]
pub fn have_one_writer(a: CallId, b: CallId) -> bool {
    a.0 >> CALL_BITS == b.0 >> CALL_BITS
}

#[cfg(test)]
mod tests {
    use crate::event::Kind;
    use crate::shape;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_phase_survives_as_a_shape(code in 0..4u64, range: u32, site: u32) {
            let range = if code < 2 { range.into() } else { 0 };
            let words = [20 | code << 8, site.into(), range, 0, 0, 0];
            let event = shape::event(&words).unwrap();
            prop_assert!(matches!(event.kind, Kind::Phase(_)));
            prop_assert_eq!(shape::of(&event), words);
        }
    }
}
