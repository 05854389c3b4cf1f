//! Lets an interrupted command leave nothing behind, and still end by its signal.

use anyhow::Result;
use nix::sys::signal::{SigHandler, SigSet, Signal, signal};
use std::os::unix::process::ExitStatusExt;

/// Must be called before any thread starts. Signals that are ignored, as under `nohup`, stay so.
pub fn clean_up(work: impl FnOnce() + Send + 'static) -> Result<()> {
    // SAFETY: no handler functions are involved.
    let set = |which, handler| unsafe { signal(which, handler) };
    set(Signal::SIGXFSZ, SigHandler::SigIgn)?;
    let is_fatal = |which: &Signal| {
        set(*which, SigHandler::SigIgn) == Ok(SigHandler::SigDfl) && set(*which, SigHandler::SigDfl).is_ok()
    };
    let fatal: SigSet =
        [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP].into_iter().filter(is_fatal).collect();
    fatal.thread_block()?;
    std::thread::spawn(move || {
        if let Ok(signal) = fatal.wait() {
            work();
            std::process::exit(crate::child::end_like(ExitStatusExt::from_raw(signal as i32)));
        }
    });
    Ok(())
}
