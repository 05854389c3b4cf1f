//! Quantities and identities.

use serde::{Deserialize, Serialize};

macro_rules! quantity {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(pub u64);

        impl std::ops::Add for $name {
            type Output = Self;
            #[inline]
            fn add(self, other: Self) -> Self {
                Self(self.0.saturating_add(other.0))
            }
        }

        impl std::ops::AddAssign for $name {
            #[inline]
            fn add_assign(&mut self, other: Self) {
                *self = *self + other;
            }
        }

        /// Stops at zero.
        impl std::ops::Sub for $name {
            type Output = Self;
            #[inline]
            fn sub(self, other: Self) -> Self {
                Self(self.0.saturating_sub(other.0))
            }
        }

        impl std::iter::Sum for $name {
            fn sum<I: Iterator<Item = Self>>(items: I) -> Self {
                items.fold(Self(0), |sum, item| sum + item)
            }
        }
    };
}

macro_rules! identity {
    ($(#[$doc:meta])* $name:ident($integer:ty)) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(pub $integer);

        impl $name {
            pub const NONE: Self = Self(0);
        }
    };
}

quantity! {
    /// A duration, or a moment. Moments count from the Unix epoch: a process reads the wall
    /// clock once, and goes on from there with a clock that never steps.
    Nanos
}
quantity!(Bytes);

impl Nanos {
    /// The present moment, by the wall clock.
    pub fn now() -> Self {
        Self(std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64)
    }
}

identity! {
    /// One execution of a construct or API call. Unique within a process, like all ids.
    CallId(u64)
}
identity! {
    /// A place in the program that calls a runtime.
    SiteId(u32)
}
identity! {
    /// The name of a variable, kernel or metric.
    NameId(u32)
}
identity! {
    /// An executable or shared library.
    ModuleId(u32)
}
identity! {
    /// A device as one runtime numbers it. Each runtime has a range of 1,024.
    DeviceId(u16)
}

/// A keyed hash of all the bytes of a transfer. The key is the process's own, and is not stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Digest(u64);

impl Digest {
    /// The contents were not read.
    pub const NONE: Self = Self(0);
    /// Digests are only ever compared in pairs, for which this is plenty.
    pub const BITS: u32 = 55;

    #[inline(always)]
    pub fn new(hash: u64) -> Self {
        Self((hash & ((1 << Self::BITS) - 1)).max(1))
    }

    #[inline(always)]
    pub(crate) fn bits(self) -> u64 {
        self.0
    }
}

impl DeviceId {
    pub const PER_RUNTIME: u16 = crate::limits::DEVICES;

    pub fn openmp(number: i64) -> Self {
        Self::numbered(1, number)
    }

    pub fn cuda(ordinal: u32) -> Self {
        Self::numbered(2, ordinal.into())
    }

    pub fn opencl(number: usize) -> Self {
        Self::numbered(3, number as i64)
    }

    /// Makes up an address for a buffer that several devices may use, and that goes by this one.
    pub fn buffer_address(self, number: u64) -> u64 {
        u64::from(self.0) << 48 | number & ((1 << 48) - 1)
    }

    #[inline]
    pub fn of_buffer(address: u64) -> Self {
        Self((address >> 48) as u16)
    }

    pub fn libgomp(number: i64) -> Self {
        Self::numbered(4, number)
    }

    pub fn rocm(ordinal: u32) -> Self {
        Self::numbered(5, ordinal.into())
    }

    /// The number by which the program knows the device.
    pub fn number(self) -> u16 {
        self.0 % Self::PER_RUNTIME
    }

    fn numbered(runtime: u16, number: i64) -> Self {
        match u16::try_from(number) {
            Ok(number) if number < Self::PER_RUNTIME => Self(runtime * Self::PER_RUNTIME + number),
            _ => Self::NONE,
        }
    }
}
