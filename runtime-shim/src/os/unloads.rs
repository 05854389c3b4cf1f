//! Tells when addresses may have come to mean something else.

use super::interpose;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};

static UNLOADS: AtomicU32 = AtomicU32::new(0);

/// What is known of an address holds while this stays the same.
#[inline(always)]
pub fn generation() -> u32 {
    UNLOADS.load(Relaxed)
}

/// For a runtime's own sign that code has come or gone: a library loaded with `RTLD_DEEPBIND` goes past the function below.
pub fn note() {
    UNLOADS.fetch_add(1, Relaxed);
}

/// Every library calls this as it is unloaded.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn __cxa_finalize(library: usize) {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    if NEXT.load(Relaxed) == 0 {
        NEXT.store(interpose::next(c"__cxa_finalize").unwrap_or(0), Relaxed);
    }
    if let next @ 1.. = NEXT.load(Relaxed) {
        // SAFETY: that is the prototype.
        unsafe { call_at!(next, (library: usize) -> ()) };
    }
    note();
}
