//! The modules that have registered device code, and the runtime behind each.

use super::abi::{Descriptor, Entry};
use super::{alias, devices};
use crate::clock::Clock;
use crate::guard::guarded;
use crate::os::manners::Unnoticed;
use crate::os::modules::{self, Loaded};
use crate::os::{self, interpose};
use crate::{lifecycle, recorder};
use offscope_trace::definition::{Definition, Notice, Unseen};
use offscope_trace::event::Startup;
use rustc_hash::FxHashMap;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering};

const RUNTIME: &str = "libomptarget";

struct Library {
    descriptor: usize,
    module: Option<Loaded>,
    /// By [`Entry`]. They are found at registration: later, `dlsym` could wait for a `dlopen`
    /// whose constructor waits for us.
    functions: Vec<Option<usize>>,
    /// The address of each kernel's symbol name, by the region's id.
    kernels: FxHashMap<usize, usize>,
    loaded: AtomicBool,
}

static LIBRARIES: boxcar::Vec<Library> = boxcar::Vec::new();
static UNLOADS: AtomicU32 = AtomicU32::new(0);

#[inline]
pub fn is_in_use() -> bool {
    !LIBRARIES.is_empty()
}

/// Changes when addresses may have come to mean something else.
#[inline(always)]
pub fn generation() -> u32 {
    UNLOADS.load(Ordering::Relaxed)
}

fn loaded() -> impl Iterator<Item = &'static Library> {
    LIBRARIES.iter().map(|(_, library)| library).filter(|library| library.loaded.load(Ordering::Relaxed))
}

/// The function that the code at `caller` meant to call.
pub fn function(entry: Entry, caller: usize) -> Option<usize> {
    /// For programs whose OpenMP is not LLVM's.
    static NEXT: [AtomicUsize; Entry::ALL.len()] = [const { AtomicUsize::new(0) }; Entry::ALL.len()];
    let own = loaded().find(|library| library.module.as_ref().is_some_and(|module| module.contains(caller)));
    if let Some(library) = own.or_else(|| loaded().last()) {
        return library.functions[entry as usize];
    }
    let next = &NEXT[entry as usize];
    Some(next.load(Ordering::Relaxed)).filter(|address| *address != 0).or_else(|| {
        let _unnoticed = Unnoticed::new();
        let global =
            interpose::permanent(entry.symbol()).inspect(|address| next.store(*address, Ordering::Relaxed));
        global.or_else(|| interpose::original(entry.symbol(), caller, RUNTIME))
    })
}

/// Without devices every construct stays on the host, and there is nothing for OMPT to tell.
pub fn has_devices() -> bool {
    // SAFETY: that is the prototype, and a registered library keeps the runtime alive.
    loaded()
        .filter_map(|library| library.functions[Entry::DeviceCount as usize])
        .any(|count| unsafe { call_at!(count, () -> i32) } > 0)
}

pub fn kernel_symbol(region: usize) -> Option<String> {
    let name = loaded().find_map(|library| library.kernels.get(&region))?;
    // SAFETY: the name is a C string in a module that is loaded.
    unsafe { os::text(*name as *const _) }.map(Into::into)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __tgt_register_lib(descriptor: *const Descriptor) {
    let address = descriptor as usize;
    let find = |entry: &Entry| interpose::original(entry.symbol(), address, RUNTIME);
    let register = {
        let _unnoticed = Unnoticed::new();
        lifecycle::setup();
        let functions: Vec<_> = Entry::ALL.iter().map(find).collect();
        let Some(register) = functions[Entry::Register as usize] else { return };
        // SAFETY: the descriptor is the compiler's.
        let kernels = guarded(|| unsafe { read_entries(&*descriptor) }).unwrap_or_default();
        if !is_in_use() {
            guarded(alias::provide);
        }
        LIBRARIES.push(Library {
            descriptor: address,
            module: modules::containing(address),
            functions,
            kernels,
            loaded: true.into(),
        });
        guarded(|| super::waits::bind(address));
        register
    };
    let start = Clock::get().now();
    // SAFETY: that is the prototype.
    unsafe { call_at!(register, (descriptor: *const Descriptor) -> ()) };
    guarded(|| recorder::startup_since(start, Startup::Runtime));
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __tgt_unregister_lib(descriptor: *const Descriptor) {
    if let Some(unregister) = function(Entry::Unregister, descriptor as usize) {
        // SAFETY: that is the prototype.
        unsafe { call_at!(unregister, (descriptor: *const Descriptor) -> ()) };
    }
    if let Some(library) = loaded().find(|library| library.descriptor == descriptor as usize) {
        library.loaded.store(false, Ordering::Relaxed);
    }
    UNLOADS.fetch_add(1, Ordering::Relaxed);
}

/// # Safety
/// The descriptor is the compiler's.
unsafe fn read_entries(descriptor: &Descriptor) -> FxHashMap<usize, usize> {
    // SAFETY: as the caller promises.
    let Some(entries) = (unsafe { descriptor.entries() }) else {
        let text = "the program's table of kernels has a layout that this offscope does not know, so their names are missing".into();
        recorder::define_later(Definition::Notice(Notice { text, unseen: Unseen::Nothing }));
        return FxHashMap::default();
    };
    if entries.iter().any(|entry| entry.requires_unified_memory) {
        devices::expect_unified_memory();
    }
    entries.iter().map(|entry| (entry.address, entry.name as usize)).collect()
}
