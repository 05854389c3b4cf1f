//! Counts the stream captures in progress. The calls that they take in do not run.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// The errors of a capture that is over but has no graph. CUDA and HIP number them alike.
const INVALIDATED: u32 = 901;
const UNJOINED: u32 = 904;

#[derive(Default)]
pub struct Captures(AtomicUsize);

impl Captures {
    pub fn begin(&self) {
        self.0.fetch_add(1, Relaxed);
    }

    /// Takes a `begin` back.
    pub fn cancel(&self) {
        let _ = self.0.fetch_update(Relaxed, Relaxed, |count| count.checked_sub(1));
    }

    /// Follows a call that was to end one.
    pub fn end(&self, result: u32) {
        if matches!(result, 0 | INVALIDATED | UNJOINED) {
            self.cancel();
        }
    }

    #[inline(always)]
    pub fn any(&self) -> bool {
        self.0.load(Relaxed) > 0
    }
}
