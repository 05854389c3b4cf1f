//! Threads of our own.

use super::manners::Unnoticed;
use std::ffi::c_void;
use std::io;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

/// Starts a thread that takes no signal and is never joined.
///
/// Rust's own threads abort the process if memory runs out as they start.
pub fn spawn<F: FnOnce() + Send + 'static>(work: F) -> io::Result<()> {
    extern "C" fn run<F: FnOnce()>(work: *mut c_void) -> *mut c_void {
        // SAFETY: the name is a C string, and the box is the one from below.
        crate::guard::attempt(unsafe {
            libc::prctl(libc::PR_SET_NAME, c"offscope".as_ptr());
            Box::from_raw(work.cast::<F>())
        });
        std::ptr::null_mut()
    }
    let (_unnoticed, work, mut thread) = (Unnoticed::new(), Box::into_raw(Box::new(work)), 0);
    // SAFETY: the box goes to the thread, if there is one.
    unsafe {
        let status = libc::pthread_create(&mut thread, std::ptr::null(), run::<F>, work.cast());
        if status != 0 {
            drop(Box::from_raw(work));
            return Err(io::Error::from_raw_os_error(status));
        }
        libc::pthread_detach(thread);
    }
    Ok(())
}

/// One thread raises it for good, and others wait for that. Both are safe in a signal handler.
#[derive(Default)]
pub struct Flag(AtomicU32);

impl Flag {
    pub fn raise(&self) {
        self.0.store(1, Ordering::Release);
        // SAFETY: the word is live.
        unsafe {
            libc::syscall(libc::SYS_futex, &self.0, libc::FUTEX_WAKE | libc::FUTEX_PRIVATE_FLAG, i32::MAX)
        };
    }

    /// Returns whether it is raised.
    pub fn wait(&self, at_most: Duration) -> bool {
        let _unnoticed = Unnoticed::new();
        let time =
            libc::timespec { tv_sec: at_most.as_secs() as i64, tv_nsec: at_most.subsec_nanos().into() };
        // SAFETY: the word and the time are live.
        unsafe {
            libc::syscall(libc::SYS_futex, &self.0, libc::FUTEX_WAIT | libc::FUTEX_PRIVATE_FLAG, 0, &time)
        };
        self.0.load(Ordering::Acquire) == 1
    }
}
