//! The `omp_target_*` routines, where the calling code was linked with libgomp's.

use super::abi::{Clauses, Entry};
use super::code::{self, Code};
use super::constructs::{self, Entered};
use super::runtime;
use super::sites::Origin;
use crate::guard::guarded;
use crate::os::modules::{self, Loaded};
use std::ffi::CStr;

/// Modules that have called a routine, the generation then, and whether they mean libgomp's.
static CALLERS: boxcar::Vec<(Loaded, u32, bool)> = boxcar::Vec::new();

/// `None` where the routine is another runtime's.
#[inline(always)]
pub fn enter(symbol: &'static CStr, caller: usize) -> Option<Entered> {
    let generation = code::generation();
    let newest_first = (0..CALLERS.count()).rev().filter_map(|index| CALLERS.get(index));
    let known = newest_first
        .take_while(|(_, then, _)| *then == generation)
        .find(|(module, ..)| module.contains(caller));
    if !known
        .map_or_else(|| guarded(|| learn(caller, generation)).flatten() == Some(true), |(.., uses)| *uses)
    {
        return None;
    }
    let origin = Origin { entry: Entry::Routine(symbol), nowait: false, caller, region: 0 };
    constructs::enter(origin, None, Clauses::default(), false)
}

#[cold]
fn learn(caller: usize, generation: u32) -> Option<bool> {
    let module = modules::containing(caller)?;
    let is_loaded = modules::all().iter().any(|module| module.is_named(runtime::LIBRARY));
    let uses = is_loaded && Code::of(&module).routines_from.is_some();
    CALLERS.push((module, generation, uses));
    Some(uses)
}
