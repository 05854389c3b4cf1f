//! What is known of each call into libgomp, learnt when it is first made.

use super::abi::{Clauses, Entry};
use super::code::Code;
use super::namesakes;
use super::runtime::{self, Runtime};
use super::variables::{self, Anchor};
use crate::guard::lock;
use crate::lifecycle::PerProcess;
use crate::os::manners::Unnoticed;
use crate::os::unloads;
use crate::os::{interpose, modules};
use crate::{images, openmp, recorder};
use offscope_trace::definition;
use offscope_trace::units::{NameId, SiteId};
use rustc_hash::FxHashMap;
use std::sync::atomic::AtomicBool;

/// The compiler may merge calls, so the return address alone is no key.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Origin {
    pub entry: Entry,
    pub nowait: bool,
    pub caller: usize,
    /// The host's function for a target region.
    pub region: usize,
}

pub struct Site {
    pub id: SiteId,
    pub entry: Entry,
    pub nowait: bool,
    /// The one that the program meant to call.
    pub function: usize,
    pub runtime: &'static Runtime,
    pub kernel: NameId,
    /// Of a region whose threads are followed when it runs on the host.
    pub is_watched: bool,
    /// Of a data region.
    pub end: Option<&'static Site>,
    pub has_run: AtomicBool,
    /// By clause.
    variables: Box<[(NameId, Option<Anchor>)]>,
    process: &'static Identity,
}

/// Its address tells a process from those that it forks. A value of no size would have no address of its own.
struct Identity(#[allow(dead_code)] u8);

static PROCESS: PerProcess<Identity> = PerProcess::new();

pub fn has_any() -> bool {
    PROCESS.get().is_some()
}

impl Site {
    #[inline(always)]
    pub fn variable(&self, index: usize, clauses: Clauses) -> NameId {
        let holds = |anchor: Anchor| clauses.addresses.get(anchor.clause) == Some(&anchor.address);
        self.variables
            .get(index)
            .filter(|(_, anchor)| anchor.is_none_or(holds))
            .map_or(NameId::NONE, |(name, _)| *name)
    }

    #[inline(always)]
    pub fn may_offload(&self) -> bool {
        self.runtime.has_devices()
    }

    pub fn is_of_this_process(&self) -> bool {
        PROCESS.get().is_some_and(|process| std::ptr::eq(process, self.process))
    }
}

/// With the number of clauses, which tells most merged calls apart.
pub type Key = (Origin, usize);

/// A thread's own copy, which needs no lock.
#[derive(Default)]
pub struct Sites {
    generation: u32,
    known: FxHashMap<Key, Option<&'static Site>>,
}

impl Sites {
    /// `None` where the function is not libgomp's.
    #[inline(always)]
    pub fn know(&mut self, origin: Origin, clauses: Clauses) -> Option<&'static Site> {
        if self.generation != unloads::generation() {
            *self = Self { generation: unloads::generation(), ..Self::default() };
        }
        *self.known.entry((origin, clauses.kinds.len())).or_insert_with(|| find(origin, clauses))
    }
}

#[cold]
fn find(origin: Origin, clauses: Clauses) -> Option<&'static Site> {
    let _unnoticed = Unnoticed::new();
    let (code, key) = (Code::of(&modules::containing(origin.caller)?), (origin, clauses.kinds.len()));
    let function = function(origin.entry, origin.caller)?;
    // libgomp may have been unloaded with the code, and have come back elsewhere.
    if let Some(site) = lock(&code.sites).get(&key).filter(|site| site.function == function) {
        return Some(site);
    }
    let site = learn(origin, clauses, code, function)?;
    lock(&code.sites).insert(key, site);
    Some(site)
}

pub fn function(entry: Entry, caller: usize) -> Option<usize> {
    match entry {
        Entry::Routine(symbol) => super::routines::function(symbol, caller),
        _ => interpose::original(entry.symbol(), caller, runtime::LIBRARY),
    }
}

fn learn(origin: Origin, clauses: Clauses, code: &Code, function: usize) -> Option<&'static Site> {
    let Origin { entry, nowait, caller, region } = origin;
    let runtime = Runtime::holding(function)?;
    let frames = match entry {
        Entry::Routine(_) => openmp::calling_frame(caller).into_iter().collect(),
        _ => vec![recorder::frame(&code.module, caller - 1, true)],
    };
    let symbol = code.symbol_at(region).map(|(symbol, _)| symbol);
    let source = symbol.and_then(|symbol| code.directive(region, symbol));
    let describe = |entry: Entry| {
        recorder::site(definition::Site {
            api: entry.label(nowait),
            source: source.clone(),
            frames: frames.clone(),
        })
    };
    if entry == Entry::Region {
        super::fallback::expect_exit();
    }
    let is_watched = region != 0 && super::teams::watch(code, caller);
    let site = |entry, function, kernel, end, variables| {
        let process = PROCESS.get_or_init(|| Identity(0));
        &*Box::leak(Box::new(Site {
            id: describe(entry),
            entry,
            nowait,
            function,
            runtime,
            kernel,
            is_watched,
            end,
            has_run: false.into(),
            variables,
            process,
        }))
    };
    let end = match entry {
        Entry::DataBegin => Some(site(
            Entry::DataEnd,
            self::function(Entry::DataEnd, caller)?,
            NameId::NONE,
            None,
            Box::default(),
        )),
        _ => None,
    };
    let kernel = match symbol {
        _ if region == 0 => NameId::NONE,
        Some(symbol) => images::kernel_name(symbol),
        None => recorder::name(&format!("region at {:#x}", region.wrapping_sub(code.module.base))),
    };
    let found = variables::name(code, caller, region, clauses);
    let variables = namesakes::share(entry, end.map_or(SiteId::NONE, |end| end.id), clauses, found);
    Some(site(entry, function, kernel, end, variables))
}
