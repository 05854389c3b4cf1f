//! The `omp_target_*` routines, where the calling code means libgomp's.

use super::abi::{Clauses, Entry};
use super::code::Code;
use super::constructs::{self, Entered};
use super::runtime;
use super::sites::Origin;
use crate::guard::attempt;
use crate::os::interpose;
use crate::os::modules::{self, Loaded, exports};
use crate::os::unloads;
use std::ffi::CStr;

/// A module that has led to a routine.
struct Caller {
    module: Loaded,
    generation: u32,
    /// The libgomp whose routines it was linked with.
    library: Option<&'static CStr>,
}

static CALLERS: boxcar::Vec<Caller> = boxcar::Vec::new();

/// `None` where the routine is another runtime's. Beside LLVM's, only code that was linked with libgomp means that.
#[inline(always)]
pub fn enter(symbol: &'static CStr, caller: usize, has_llvm: bool) -> Option<Entered> {
    if library(caller).is_none() && (has_llvm || function(symbol, caller).is_none()) {
        return None;
    }
    let origin = Origin { entry: Entry::Routine(symbol), nowait: false, caller, region: 0 };
    constructs::enter(origin, None, Clauses::default(), false)
}

/// The routine that a call means, if that is libgomp's.
#[cold]
pub fn function(symbol: &CStr, caller: usize) -> Option<usize> {
    let in_libgomp = |address: &usize| {
        modules::containing(*address).is_some_and(|module| module.is_named(runtime::LIBRARY))
    };
    attempt(|| seek(symbol, caller))
        .unwrap_or_else(|| interpose::original(symbol, caller, runtime::LIBRARY).filter(in_libgomp))
}

fn seek(symbol: &CStr, caller: usize) -> Option<usize> {
    let found = exports::of(symbol);
    let mut in_libgomp = found.iter().filter(|export| export.module.is_named(runtime::LIBRARY)).peekable();
    in_libgomp.peek()?;
    if let Some(library) = library(caller) {
        // The symbol's version keeps the loader from taking LLVM's routine of that name.
        let linked = in_libgomp.find(|export| export.module.is_named(&library.to_string_lossy()));
        return linked.and_then(|export| export.address).or_else(|| interpose::within(library, symbol));
    }
    interpose::original(symbol, caller, runtime::LIBRARY)
        .filter(|address| in_libgomp.any(|export| export.module.contains(*address)))
}

/// After a tail call the return address lies in the caller's caller, whose instruction may tell whom it called.
#[inline(always)]
fn library(return_address: usize) -> Option<&'static CStr> {
    let caller = know(return_address)?;
    caller.library.or_else(|| know(caller.module.callee(return_address)?)?.library)
}

#[inline(always)]
fn know(address: usize) -> Option<&'static Caller> {
    let generation = unloads::generation();
    let newest_first = (0..CALLERS.count()).rev().filter_map(|index| CALLERS.get(index));
    newest_first
        .take_while(|caller| caller.generation == generation)
        .find(|caller| caller.module.contains(address))
        .or_else(|| attempt(|| learn(address, generation))?)
}

#[cold]
fn learn(address: usize, generation: u32) -> Option<&'static Caller> {
    let module = modules::containing(address)?;
    let may_link =
        !modules::is_ours(address) && modules::all().iter().any(|module| module.is_named(runtime::LIBRARY));
    let library = may_link.then(|| Code::of(&module).routines_from.as_deref()).flatten();
    CALLERS.get(CALLERS.push(Caller { module, generation, library }))
}
