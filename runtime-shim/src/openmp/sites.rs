//! A thread's memory of the sites and names that it has met, by address.

use super::abi::{self, Entry, Ident};
use super::clauses::Clause;
use super::libraries;
use crate::os::manners::Unnoticed;
use crate::os::{self, modules};
use crate::recorder;
use offscope_trace::definition::{Frame, Site};
use offscope_trace::units::{NameId, SiteId};
use rustc_hash::FxHashMap;
use std::ffi::{CStr, c_char};

/// A call into the runtime. The compiler may merge calls, so the return address alone is no key.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Origin {
    pub entry: Entry,
    pub caller: usize,
    pub location: *const Ident,
    /// The id of a target region.
    pub region: usize,
}

#[derive(Clone, Copy)]
pub struct Known {
    pub site: SiteId,
    pub kernel: NameId,
    pub function: Option<usize>,
}

#[derive(Default)]
pub struct Sites {
    generation: u32,
    sites: FxHashMap<Origin, Known>,
    functions: FxHashMap<usize, Option<usize>>,
    names: FxHashMap<[*const c_char; 2], NameId>,
}

impl Sites {
    /// # Safety
    /// The location is null or the compiler's.
    #[inline(always)]
    pub unsafe fn know(&mut self, origin: Origin) -> Known {
        if self.generation != libraries::generation() {
            *self = Self { generation: libraries::generation(), ..Self::default() };
        }
        // SAFETY: as the caller promises.
        *self.sites.entry(origin).or_insert_with(|| unsafe { learn(origin) })
    }

    /// The runtime's function for a mapper at `caller`.
    pub fn push_component(&mut self, caller: usize) -> Option<usize> {
        *self.functions.entry(caller).or_insert_with(|| libraries::function(Entry::PushComponent, caller))
    }

    /// # Safety
    /// The clause's names are null, or C strings that last as long as their modules.
    #[inline(always)]
    pub unsafe fn variable(&mut self, clause: Clause) -> NameId {
        let names = [clause.owner, clause.name];
        // SAFETY: as the caller promises.
        self.names.get(&names).copied().unwrap_or_else(|| unsafe { self.add_variable(names) })
    }

    #[cold]
    #[inline(never)]
    unsafe fn add_variable(&mut self, names: [*const c_char; 2]) -> NameId {
        // SAFETY: as the caller of `variable` promises.
        *self.names.entry(names).or_insert(unsafe { learn_variable(names) })
    }

    /// A name for data that is no variable.
    pub fn label(&mut self, label: &'static CStr) -> NameId {
        *self.names.entry([label.as_ptr(); 2]).or_insert_with(|| recorder::name(&label.to_string_lossy()))
    }
}

/// A mapper's component is named after its clause, with the mapper's own words for it in brackets.
unsafe fn learn_variable(names: [*const c_char; 2]) -> NameId {
    // SAFETY: as the caller of `variable` promises.
    let texts = names.map(|name| unsafe { os::text(name) });
    match texts.each_ref().map(|text| text.as_deref().and_then(abi::variable)) {
        [Some(clause), Some(part)] if part.contains(['.', '[', '>']) => {
            recorder::name(&format!("{clause} ({part})"))
        }
        [clause, part] => clause.or(part).map_or(NameId::NONE, recorder::name),
    }
}

#[cold]
unsafe fn learn(origin: Origin) -> Known {
    let _unnoticed = Unnoticed::new();
    // SAFETY: as the caller of `know` promises.
    let source = unsafe { origin.location.as_ref().and_then(|location| os::text(location.source)) };
    let site = Site {
        api: origin.entry.label(),
        source: source.as_deref().and_then(abi::source),
        frames: calling_frame(origin.caller).into_iter().collect(),
    };
    Known {
        site: recorder::site(site),
        kernel: libraries::kernel_symbol(origin.region)
            .filter(|_| origin.region != 0)
            .map_or(NameId::NONE, |symbol| crate::images::kernel_name(&symbol)),
        function: libraries::function(origin.entry, origin.caller),
    }
}

/// A function that ends by jumping to the runtime leaves its own caller's return address.
pub fn calling_frame(return_address: usize) -> Option<Frame> {
    let module = modules::containing(return_address)?;
    let callee =
        module.callee(return_address).and_then(|address| Some((modules::containing(address)?, address)));
    Some(match callee {
        Some((owner, address)) if modules::is_ours(address) || owner.is_named("libomptarget") => {
            recorder::frame(&module, return_address - 1, true)
        }
        Some((owner, address)) => recorder::frame(&owner, address, false),
        None => recorder::frame(&module, return_address - 1, false),
    })
}
