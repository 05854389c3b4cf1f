//! Keeps a fault of ours from becoming the program's.

use crate::lifecycle;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

static FAILED: AtomicBool = AtomicBool::new(false);

/// Makes a panic turn tracing off, with one message. The hook is this library's own.
pub fn install() {
    std::panic::set_hook(Box::new(|panic| {
        if !FAILED.swap(true, Ordering::Relaxed) {
            lifecycle::say(&format!("internal error, so tracing stops here: {panic}"));
        }
    }));
}

/// Every function of ours then passes its call on, and does nothing else.
pub fn turn_off() {
    FAILED.store(true, Ordering::Relaxed);
}

#[inline(always)]
pub fn has_failed() -> bool {
    FAILED.load(Ordering::Relaxed)
}

/// Runs `work`, unless tracing is off. Every entry from foreign code goes through here.
#[inline(always)]
pub fn guarded<R>(work: impl FnOnce() -> R) -> Option<R> {
    if has_failed() { None } else { catch_unwind(AssertUnwindSafe(work)).ok() }
}

/// Poison needs no handling of its own: the panic that left it has turned tracing off.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
