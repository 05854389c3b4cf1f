//! The trace's clock: the time-stamp counter where it can be trusted, else the monotonic clock.

use crate::os::manners::Unnoticed;
use core::arch::x86_64::{__cpuid, _rdtsc};
use offscope_trace::units::Nanos;
use once_cell::race::OnceBox;

/// Readings are good to about 15 ns, so that the rate is good to 0.01%.
const CALIBRATION_NANOS: u64 = 300_000;

#[derive(Clone, Copy)]
pub struct Clock {
    /// Nanoseconds per tick, times 2^32. Zero where the counter is not used.
    scale: u64,
    /// A reading of the source, and the moment at which it was taken.
    origin: (u64, u64),
}

impl Clock {
    pub fn get() -> &'static Self {
        static CLOCK: OnceBox<Clock> = OnceBox::new();
        CLOCK.get_or_init(|| Box::new(Self::calibrate()))
    }

    #[inline(always)]
    pub fn now(&self) -> Nanos {
        let (reading, moment) = self.origin;
        Nanos(moment.wrapping_add(if self.scale == 0 {
            monotonic() - reading
        } else {
            ((u128::from(ticks().saturating_sub(reading)) * u128::from(self.scale)) >> 32) as u64
        }))
    }

    fn calibrate() -> Self {
        let _unnoticed = Unnoticed::new();
        let first = paired(monotonic);
        if !counter_is_steady() {
            return Self { scale: 0, origin: (monotonic(), Nanos::now().0) };
        }
        while monotonic() - first.1 < CALIBRATION_NANOS {}
        let second = paired(monotonic);
        let scale =
            (u128::from(second.1 - first.1) << 32) / u128::from(second.0.wrapping_sub(first.0).max(1));
        Self { scale: scale as u64, origin: paired(|| Nanos::now().0) }
    }
}

fn monotonic() -> u64 {
    read(libc::CLOCK_MONOTONIC)
}

/// One of the system's clocks, in nanoseconds.
#[inline(always)]
pub fn read(clock: libc::clockid_t) -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a live structure.
    unsafe { libc::clock_gettime(clock, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

#[inline(always)]
fn ticks() -> u64 {
    // SAFETY: every x86-64 processor has the instruction.
    unsafe { _rdtsc() }
}

/// The counter and a clock at one moment: the least disturbed of a few tries.
fn paired(clock: impl Fn() -> u64) -> (u64, u64) {
    let tries = [(); 8].map(|()| {
        let (before, moment, after) = (ticks(), clock(), ticks());
        (after.wrapping_sub(before), before.midpoint(after), moment)
    });
    let (_, reading, moment) = tries.into_iter().fold(tries[0], std::cmp::min);
    (reading, moment)
}

/// The kernel withdraws the counter as a clock source when it finds that processors disagree.
fn counter_is_steady() -> bool {
    // Not an unsafe function in newer compilers.
    #[allow(unused_unsafe)]
    // SAFETY: every x86-64 processor has the instruction.
    let invariant = unsafe { __cpuid(0x8000_0007) }.edx & 1 << 8 != 0;
    let sources =
        std::fs::read_to_string("/sys/devices/system/clocksource/clocksource0/available_clocksource");
    invariant && sources.is_ok_and(|sources| sources.split_whitespace().any(|source| source == "tsc"))
}
