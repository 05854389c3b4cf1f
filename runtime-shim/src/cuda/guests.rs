//! Gives way to a program that uses CUPTI itself.
//!
//! CUPTI serves one tool, and would refuse the program or hand its records to us. So we stand
//! in front of the functions with which a client begins, and withdraw when one is called.

use super::tracer;
use crate::clock::Clock;
use crate::guard::attempt;
use crate::os::manners::Unnoticed;
use crate::os::{interpose, modules};
use crate::{lifecycle, recorder};
use offscope_trace::definition::Unseen;
use std::ffi::CString;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

const CUPTI_ERROR_NOT_INITIALIZED: u32 = 15;

static ARRIVED: AtomicBool = AtomicBool::new(false);

/// The functions of the CUPTI that we use, whose symbols now stand for ours.
static REDIRECTED: boxcar::Vec<(&str, usize)> = boxcar::Vec::new();

/// A client that opens CUPTI and looks its functions up goes past the ones that we export.
pub fn meet_lookups(library: &Path) {
    let Ok(library) = CString::new(library.as_os_str().as_encoded_bytes()) else { return };
    for (function, ours) in first_calls() {
        let name = CString::new(function).unwrap_or_default();
        // Noted first, since another thread may call ours at once.
        if let Some(original) = interpose::within(&library, &name) {
            REDIRECTED.push((function, original));
            interpose::redirect(&library, &name, ours);
        }
    }
}

pub fn has_arrived() -> bool {
    ARRIVED.load(Ordering::Relaxed)
}

fn make_way(function: &str, caller: usize) -> Option<usize> {
    let _unnoticed = Unnoticed::new();
    let found = interpose::original(&CString::new(function).ok()?, caller, "libcupti");
    let redirected =
        || REDIRECTED.iter().find(|(_, (name, _))| *name == function).map(|(_, (_, address))| *address);
    let original = found.filter(|address| !modules::is_ours(*address)).or_else(redirected)?;
    let from_cupti = modules::containing(caller).is_some_and(|module| module.contains(original));
    if !from_cupti && !ARRIVED.swap(true, Ordering::Relaxed) {
        // Even after a fault, or CUPTI would refuse the program.
        attempt(|| {
            let tracer = tracer::get().filter(|tracer| tracer.is_subscribed())?;
            tracer.withdraw();
            let seconds = (Clock::get().now() - lifecycle::started()).0 as f64 / 1e9;
            let text = format!(
                "CUDA was traced only for the first {seconds:.1} s: the program then called {function}, and CUPTI serves \
                 only one tool. Turn the program's own profiler off to trace it all"
            );
            recorder::notice(Unseen::KernelsAndTransfers, text);
            Some(())
        });
    }
    Some(original)
}

macro_rules! first_calls {
    ($($name:ident),*) => {
        fn first_calls() -> impl Iterator<Item = (&'static str, usize)> {
            [$((stringify!($name), $name as *const () as usize)),*].into_iter()
        }

        $(
        // None has more than four parameters, and all of those are integers.
        interpose! {
            fn $name[caller](a: usize, b: usize, c: usize, d: usize) -> u32 {
                let Some(original) = make_way(stringify!($name), caller) else { return CUPTI_ERROR_NOT_INITIALIZED };
                // SAFETY: the registers are passed on as they came.
                unsafe { call_at!(original, (a: usize, b: usize, c: usize, d: usize) -> u32) }
            }
        }
        )*
    };
}

first_calls!(
    cuptiSubscribe,
    cuptiSubscribe_v2,
    cuptiActivityRegisterCallbacks,
    cuptiActivityRegisterTimestampCallback,
    cuptiActivityEnable,
    cuptiProfilerInitialize
);
