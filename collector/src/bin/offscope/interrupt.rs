//! Lets an interrupted command leave nothing behind, and still end by its signal.

use anyhow::Result;
use nix::sys::signal::{SigHandler, SigSet, Signal, signal};
use std::os::unix::process::ExitStatusExt;

/// Signals that wait until it is known what to clean up.
#[must_use]
pub struct Held(SigSet);

/// Must be called before any thread starts. Signals that are ignored, as under `nohup`, stay so.
pub fn hold() -> Result<Held> {
    // SAFETY: no handler functions are involved.
    let set = |which, handler| unsafe { signal(which, handler) };
    set(Signal::SIGXFSZ, SigHandler::SigIgn)?;
    let is_fatal = |which: &Signal| {
        set(*which, SigHandler::SigIgn) == Ok(SigHandler::SigDfl) && set(*which, SigHandler::SigDfl).is_ok()
    };
    let fatal: SigSet =
        [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP].into_iter().filter(is_fatal).collect();
    fatal.thread_block()?;
    Ok(Held(fatal))
}

impl Held {
    pub fn clean_up(self, work: impl FnOnce() + Send + 'static) {
        std::thread::spawn(move || {
            if let Ok(signal) = self.0.wait() {
                work();
                std::process::exit(crate::child::end_like(ExitStatusExt::from_raw(signal as i32)));
            }
        });
    }
}
