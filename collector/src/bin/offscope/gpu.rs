//! Asks this machine's NVIDIA driver and CUPTI what they can do.

use cupti_sys::driver::Driver;
use cupti_sys::locate::{self, Origin};
use cupti_sys::{Cupti, metrics, profiler};

pub fn find_cupti(driver: Option<&Driver>) -> Result<(&'static Cupti, Origin), cupti_sys::Error> {
    let (cupti, origin) = locate::find(driver.and_then(Driver::release).map(|(major, _)| major), &[])?;
    Ok((Box::leak(Box::new(cupti)), origin))
}

/// Refuses a bad list before the program has spent its time. Where this machine cannot judge it,
/// as a login node cannot, the program's own process will.
pub fn check_metrics(wanted: &[String]) -> Result<(), metrics::Error> {
    let Some(driver) = Driver::load() else { return Ok(()) };
    // The threads that these libraries start must not take the signals that `run` waits for.
    let mask = nix::sys::signal::SigSet::all().thread_swap_mask(nix::sys::signal::SigmaskHow::SIG_BLOCK);
    let cupti = find_cupti(Some(&driver)).ok().filter(|_| driver.start().is_ok());
    let plan = cupti.map(|(cupti, _)| profiler::plan_for(cupti, 0, wanted));
    let _ = mask.map(|mask| mask.thread_set_mask());
    match plan {
        Some(Err(error @ (metrics::Error::Unknown { .. } | metrics::Error::Passes { .. }))) => Err(error),
        _ => Ok(()),
    }
}
