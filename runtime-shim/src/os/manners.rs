//! Makes system calls without the program noticing.

use offscope_trace::text::printable;
use std::io;
use std::mem::MaybeUninit;
use std::sync::{LockResult, PoisonError, TryLockError, TryLockResult};

unsafe extern "C" {
    fn pthread_setcancelstate(state: i32, previous: *mut i32) -> i32;
}

/// While it lives, the thread takes no signal and cannot be cancelled, so that no handler meets
/// one of our locks. It then restores `errno`. Threads started meanwhile inherit the signal mask.
pub struct Unnoticed {
    errno: i32,
    signals: libc::sigset_t,
    cancel_state: i32,
}

impl Unnoticed {
    pub fn new() -> Self {
        const PTHREAD_CANCEL_DISABLE: i32 = 1;
        // SAFETY: all pointers are to live, plain data.
        unsafe {
            let mut saved =
                Self { errno: *libc::__errno_location(), signals: std::mem::zeroed(), cancel_state: 0 };
            let mut all = std::mem::zeroed();
            libc::sigfillset(&mut all);
            libc::pthread_sigmask(libc::SIG_BLOCK, &all, &mut saved.signals);
            pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &mut saved.cancel_state);
            saved
        }
    }
}

impl Drop for Unnoticed {
    fn drop(&mut self) {
        // SAFETY: this restores what `new` saved.
        unsafe {
            pthread_setcancelstate(self.cancel_state, &mut 0);
            libc::pthread_sigmask(libc::SIG_SETMASK, &self.signals, std::ptr::null_mut());
            *libc::__errno_location() = self.errno;
        }
    }
}

/// Waits for a lock only if `at_once` fails. A wait can set `errno`, which is then put back.
#[inline(always)]
pub fn acquire<G>(at_once: TryLockResult<G>, wait: impl FnOnce() -> LockResult<G>) -> G {
    #[cold]
    fn keeping_errno<R>(work: impl FnOnce() -> R) -> R {
        // SAFETY: the place is this thread's own.
        unsafe {
            let (errno, result) = (*libc::__errno_location(), work());
            *libc::__errno_location() = errno;
            result
        }
    }
    // Poison needs no handling of its own: the panic that left it has turned tracing off.
    match at_once {
        Ok(held) => held,
        Err(TryLockError::Poisoned(poisoned)) => poisoned.into_inner(),
        Err(TryLockError::WouldBlock) => keeping_errno(wait).unwrap_or_else(PoisonError::into_inner),
    }
}

/// Discards the fatal signal that comes with this error of a write, while signals are blocked.
pub fn discard_signal_of(error: &io::Error) {
    let signal = match error.raw_os_error() {
        Some(libc::EPIPE) => libc::SIGPIPE,
        Some(libc::EFBIG) => libc::SIGXFSZ,
        _ => return,
    };
    // SAFETY: all pointers are to live, plain data.
    unsafe {
        let mut set = std::mem::zeroed();
        libc::sigaddset(&mut set, signal);
        libc::sigtimedwait(&set, std::ptr::null_mut(), &std::mem::zeroed());
    }
}

/// The file that was standard error when the program started.
#[derive(Clone, Copy, PartialEq)]
pub struct StandardError(Option<(u64, u64)>);

impl StandardError {
    pub fn identify() -> Self {
        let mut status = MaybeUninit::uninit();
        // SAFETY: `fstat` fills the structure when it succeeds.
        let status = unsafe { (libc::fstat(2, status.as_mut_ptr()) == 0).then(|| status.assume_init()) };
        Self(status.map(|status| (status.st_dev, status.st_ino)))
    }

    /// Writes a line, unless the program has since put a file of its own on descriptor 2.
    pub fn say(self, message: &str) {
        let _unnoticed = Unnoticed::new();
        if self.0.is_some() && self == Self::identify() {
            let line = format!("offscope: {}\n", printable(message));
            // SAFETY: the buffer has that length. Rust's `stderr` has a lock, which a fork can strand.
            if unsafe { libc::write(2, line.as_ptr().cast(), line.len()) } < 0 {
                discard_signal_of(&io::Error::last_os_error());
            }
        }
    }
}
