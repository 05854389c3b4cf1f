//! Keeps a fault of ours from becoming the program's.
//!
//! A panic, or a want of memory, turns tracing off for good. The user gets one message, the trace
//! gets a notice, and from then on each function of ours only passes its call on. The call itself
//! is never made under a guard, so that a fault can neither drop nor repeat it.

use crate::os::manners::acquire;
use crate::{lifecycle, recorder, thread};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU8, Ordering};
use std::sync::{Mutex, MutexGuard};

const ON: u8 = 0;
const OFF: u8 = 1;
/// Panics do not yet come to us: another library's constructor may call before ours has run.
const UNPREPARED: u8 = 2;

static STATE: AtomicU8 = AtomicU8::new(UNPREPARED);
/// The fault that the trace has yet to hear of. Where it happens, the recorder's lock may be held.
static UNTOLD: AtomicPtr<String> = AtomicPtr::new(std::ptr::null_mut());

/// Runs `work`, unless tracing is off. Every entry from foreign code goes through here.
#[inline(always)]
pub fn guarded<R>(work: impl FnOnce() -> R) -> Option<R> {
    if STATE.load(Ordering::Relaxed) == ON || prepare() {
        let work = || {
            panic_point();
            let result = work();
            panic_point();
            result
        };
        if let Ok(result) = catch_unwind(AssertUnwindSafe(work)) {
            return Some(result);
        }
    }
    stand_down();
    None
}

/// Runs `work` even if tracing is off, for the program's sake. `None` if it panics.
pub fn attempt<R>(work: impl FnOnce() -> R) -> Option<R> {
    prepare();
    catch_unwind(AssertUnwindSafe(work)).ok()
}

/// Returns whether tracing is on. The hook is this library's own.
#[cold]
fn prepare() -> bool {
    if STATE.load(Ordering::Relaxed) == UNPREPARED {
        // The unit tests need their panics.
        if !cfg!(test) {
            std::panic::set_hook(Box::new(|panic| {
                fail(&format!("an internal error ({panic})").replace('\n', " "))
            }));
        }
        let _ = STATE.compare_exchange(UNPREPARED, ON, Ordering::Relaxed, Ordering::Relaxed);
    }
    !has_failed()
}

#[cold]
pub fn fail(fault: &str) {
    static HAS_SPOKEN: AtomicBool = AtomicBool::new(false);
    if !HAS_SPOKEN.swap(true, Ordering::Relaxed) {
        // A rank that is left out has no trace to tell.
        if !has_failed() {
            UNTOLD.store(Box::into_raw(Box::new(fault.to_owned())), Ordering::Release);
        }
        turn_off();
        lifecycle::say(&format!("tracing stops here, after {fault}. The program runs on."));
    }
}

#[cold]
fn stand_down() {
    attempt(|| {
        thread::abandon_calls();
        if !UNTOLD.load(Ordering::Relaxed).is_null() {
            // SAFETY: the text is never freed.
            unsafe { UNTOLD.swap(std::ptr::null_mut(), Ordering::Acquire).as_ref() }
                .inspect(|fault| recorder::stop(fault));
        }
    });
}

/// Every function of ours then passes its call on, and does nothing else.
pub fn turn_off() {
    STATE.store(OFF, Ordering::Relaxed);
}

#[inline(always)]
pub fn has_failed() -> bool {
    STATE.load(Ordering::Relaxed) == OFF
}

#[cfg_attr(debug_assertions, track_caller)]
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    let held = acquire(mutex.try_lock(), || mutex.lock());
    panic_point();
    held
}

/// In a debug build, `OFFSCOPE_PANIC_AT=N` makes the Nth passage through any of these panic. A release
/// build has nothing here.
#[inline(always)]
#[cfg_attr(debug_assertions, track_caller)]
pub fn panic_point() {
    #[cfg(debug_assertions)]
    {
        static PASSED: std::sync::atomic::AtomicU64 = std::sync::atomic::AtomicU64::new(0);
        static CHOSEN: once_cell::race::OnceBox<Option<u64>> = once_cell::race::OnceBox::new();
        let chosen = CHOSEN
            .get_or_init(|| Box::new(std::env::var("OFFSCOPE_PANIC_AT").ok().and_then(|n| n.parse().ok())));
        assert!(Some(PASSED.fetch_add(1, Ordering::Relaxed) + 1) != *chosen, "this panic was asked for");
    }
}
