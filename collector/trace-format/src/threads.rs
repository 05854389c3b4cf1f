//! The events that tell what the threads of a kernel on a CPU did.
//!
//! Each has the call id, site and device of its launch, and the lane of the thread that it is about.
//! In a shape, their name is the kernel's symbol, and the rest is:
//!
//! | Kind | Code | Words 2 to 5 |
//! |---|---|---|
//! | 16 sample | role | instruction (32) + operation (8) + bytes, address, since, static variable (32) + offset |
//! | 17 reduction | 1 if combining was timed | directive (32) + count, work, combining, barrier |
//! | 18 lock waits | 1 if shared, + 2 for an estimate | lock (32), count, waited |

use crate::event::{Kind, coded};
use crate::units::{NameId, Nanos, SiteId};

/// Where a thread was, at one of the moments at which a timer stopped it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sample {
    pub kernel: NameId,
    pub role: Role,
    pub atomic: Option<Atomic>,
}

coded! {
    /// On whose behalf a thread runs.
    Role {
        Program = 0,
        /// Scheduling, barriers and locks.
        Runtime = 1,
        Reduction = 2,
    }
}

/// An atomic update that a sample caught.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Atomic {
    pub instruction: SiteId,
    pub operation: Operation,
    pub bytes: u8,
    /// Zero where the registers did not tell.
    pub address: u64,
    /// What any thread did before this moment is ordered before the update: by the kernel's start,
    /// a fork or a barrier.
    pub since: Nanos,
    /// The static variable that holds the address, which no allocation tells of, and the offset in it.
    pub variable: NameId,
    pub offset: u32,
}

coded! {
    #[derive(serde::Serialize, serde::Deserialize)]
    Operation {
        Add = 1,
        Subtract = 2,
        And = 3,
        Or = 4,
        Xor = 5,
        Exchange = 6,
        CompareAndSwap = 7,
        /// Tried again until it succeeds, as for floating point, minimum and maximum.
        CompareAndSwapLoop = 8,
        Other = 9,
    }
}

impl Operation {
    pub fn name(self) -> &'static str {
        match self {
            Self::Add => "add",
            Self::Subtract => "subtract",
            Self::And => "and",
            Self::Or => "or",
            Self::Xor => "xor",
            Self::Exchange => "exchange",
            Self::CompareAndSwap => "compare-and-swap",
            Self::CompareAndSwapLoop => "compare-and-swap loop",
            Self::Other => "other",
        }
    }
}

/// One thread's part in all executions of one reduction within a launch. The event spans them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reduction {
    pub kernel: NameId,
    pub directive: SiteId,
    /// Stops at its maximum.
    pub count: u32,
    /// In the loop or region whose results are reduced.
    pub work: Nanos,
    pub combining: Nanos,
    /// False where nothing told when the combining ended, so that it is not all in `combining`.
    pub is_timed: bool,
    pub barrier: Nanos,
}

/// All that one thread waited within a launch, at one place that takes a lock. The event spans
/// the regions in which it did.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LockWaits {
    pub kernel: NameId,
    pub lock: SiteId,
    /// Another thread of the launch may have taken the same lock.
    pub is_shared: bool,
    pub count: u64,
    pub waited: Nanos,
    /// Waits that were too frequent to time were sampled by a coarse clock.
    pub is_estimate: bool,
}

impl Sample {
    #[inline]
    pub(crate) fn words(&self) -> [u64; 4] {
        self.atomic.map_or([0; 4], |a| {
            let what = u64::from(a.instruction.0) | (a.operation as u64) << 32 | u64::from(a.bytes) << 40;
            [what, a.address, a.since.0, u64::from(a.variable.0) | u64::from(a.offset) << 32]
        })
    }
}

impl Reduction {
    #[inline]
    pub(crate) fn words(&self) -> [u64; 4] {
        let what = u64::from(self.directive.0) | u64::from(self.count) << 32;
        [what, self.work.0, self.combining.0, self.barrier.0]
    }
}

impl LockWaits {
    #[inline]
    pub(crate) fn code(&self) -> u8 {
        u8::from(self.is_shared) | u8::from(self.is_estimate) << 1
    }

    #[inline]
    pub(crate) fn words(&self) -> [u64; 4] {
        [self.lock.0.into(), self.count, self.waited.0, 0]
    }
}

/// The kind that a shape's number, code, name and last four words stand for.
pub(crate) fn kind(number: u64, code: u8, kernel: NameId, [a, b, c, d]: [u64; 4]) -> Option<Kind> {
    let site = SiteId(a as u32);
    Some(match number {
        16 => {
            let atomic = Operation::from_code((a >> 32) as u8).map(|operation| Atomic {
                instruction: site,
                operation,
                bytes: (a >> 40) as u8,
                address: b,
                since: Nanos(c),
                variable: NameId(d as u32),
                offset: (d >> 32) as u32,
            });
            Kind::Sample(Sample { kernel, role: Role::from_code(code)?, atomic })
        }
        17 => Kind::Reduction(Reduction {
            kernel,
            directive: site,
            count: (a >> 32) as u32,
            work: Nanos(b),
            combining: Nanos(c),
            is_timed: code == 1,
            barrier: Nanos(d),
        }),
        18 => Kind::LockWaits(LockWaits {
            kernel,
            lock: site,
            is_shared: code & 1 != 0,
            count: b,
            waited: Nanos(c),
            is_estimate: code & 2 != 0,
        }),
        _ => return None,
    })
}
