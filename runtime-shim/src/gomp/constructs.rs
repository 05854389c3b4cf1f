//! The functions into which GCC compiles target constructs.

use super::abi::{self, Clauses, Entry};
use super::calls::{self, Place};
use super::fallback::{self, Body};
use super::runtime::Device;
use super::sites::{self, Origin, Site};
use crate::guard::{attempt, guarded, lock};
use crate::lifecycle::PerProcess;
use crate::os::manners::Unnoticed;
use crate::os::unloads;
use crate::thread;
use rustc_hash::FxHashMap;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;

/// A call that has been opened, or that is only to be passed on.
pub struct Entered {
    pub function: usize,
    /// None where nothing is recorded.
    site: Option<&'static Site>,
    /// Of a region that will run on the host.
    body: Option<Body>,
}

impl Entered {
    #[inline(always)]
    pub fn leave(self) {
        if self.site.is_some() {
            thread::with(calls::close);
        }
    }
}

/// `None` where there is no runtime. `device` is `None` for a routine.
#[inline(always)]
pub fn enter(origin: Origin, device: Option<i32>, clauses: Clauses, has_depend: bool) -> Option<Entered> {
    let Some(site) = thread::with(|thread| thread.gomp.sites.know(origin, clauses)).flatten() else {
        return pass_on(origin.entry, origin.caller);
    };
    let place = match device.map(|number| site.runtime.device(number)) {
        None => Place::Unknown,
        Some(None) => Place::Host,
        Some(Some(device)) => place_on(device, site, origin.region),
    };
    let opened = thread::with(|thread| {
        let body = thread.gomp.open(&mut thread.writer, site, place, clauses, has_depend);
        calls::watch(thread);
        body
    });
    Some(Entered { function: site.function, site: opened.is_some().then_some(site), body: opened.flatten() })
}

/// A rank that is not traced makes all its calls this way.
#[cold]
fn pass_on(entry: Entry, caller: usize) -> Option<Entered> {
    /// By entry and caller, each with its generation.
    type Found = FxHashMap<(Entry, usize), (u32, usize)>;
    static FOUND: PerProcess<Mutex<Found>> = PerProcess::new();
    let (found, key, generation) =
        (FOUND.get_or_init(Mutex::default), (entry, caller), unloads::generation());
    let known = attempt(|| lock(found).get(&key).copied()).flatten().filter(|(of, _)| *of == generation);
    let function = known.map(|(_, function)| function).or_else(|| {
        let _unnoticed = Unnoticed::new();
        let function = sites::function(entry, caller)?;
        attempt(|| lock(found).insert(key, (generation, function)));
        Some(function)
    })?;
    Some(Entered { function, site: None, body: None })
}

/// Starts the device as the construct is about to, so that its start-up is told from its work.
#[inline(never)]
fn place_on(device: Device, site: &'static Site, region: usize) -> Place {
    if !device.has_started().load(Relaxed) {
        let opened = thread::with(|thread| thread.gomp.begin_startup(&mut thread.writer, site, device));
        // No construct maps libgomp's own code, but all is present on a device that shares the host's memory.
        if device.has(site.function) {
            guarded(crate::openmp::warn_of_unified_memory);
        }
        device.has_started().store(true, Relaxed);
        opened.and_then(|()| thread::with(calls::close));
    }
    if region == 0 || device.has(region) { Place::Device(device) } else { Place::Host }
}

interpose! {
    fn GOMP_target_ext[caller](
        device: i32, region: usize, count: usize, addresses: *const usize, sizes: *const usize, kinds: *const u16,
        flags: u32, depend: usize, arguments: *const isize
    ) {
        let origin = Origin { entry: Entry::Region, nowait: flags & abi::NOWAIT != 0, caller, region };
        // SAFETY: the arguments are the compiler's, and that is the prototype.
        unsafe {
            let clauses = Clauses::new(count, addresses, sizes, kinds);
            let Some(entered) = enter(origin, Some(device), clauses, depend != 0) else { return };
            let call = |region: usize, count: usize, addresses: *const usize, sizes: *const usize, kinds: *const u16| {
                call_at!(entered.function, (
                    device: i32, region: usize, count: usize, addresses: *const usize, sizes: *const usize, kinds: *const u16,
                    flags: u32, depend: usize, arguments: *const isize
                ) -> ())
            };
            match entered.body {
                Some(body) => fallback::wrap(body, region, clauses, call),
                None => {
                    if entered.site.is_some_and(|site| site.may_offload()) {
                        thread::with(|thread| thread.gomp.ask_for(abi::launch_bounds(arguments)));
                    }
                    call(region, count, addresses, sizes, kinds)
                }
            }
            entered.leave();
        }
    }
}

interpose! {
    fn GOMP_target_data_ext[caller](device: i32, count: usize, addresses: *const usize, sizes: *const usize, kinds: *const u16) {
        let origin = Origin { entry: Entry::DataBegin, nowait: false, caller, region: 0 };
        // SAFETY: the arguments are the compiler's, and that is the prototype.
        unsafe {
            let Some(entered) = enter(origin, Some(device), Clauses::new(count, addresses, sizes, kinds), false) else { return };
            call_at!(entered.function, (device: i32, count: usize, addresses: *const usize, sizes: *const usize, kinds: *const u16) -> ());
            entered.leave();
        }
    }
}

interpose! {
    fn GOMP_target_end_data[caller]() {
        // This call has no line of its own, and is often a tail call.
        let site = thread::with(|thread| thread.gomp.open_end(&mut thread.writer)).flatten();
        let opened = site.map(|site| Entered { function: site.function, site: Some(site), body: None });
        let Some(entered) = opened.or_else(|| pass_on(Entry::DataEnd, caller)) else { return };
        // SAFETY: that is the prototype.
        unsafe { call_at!(entered.function, () -> ()) };
        entered.leave();
    }
}

macro_rules! standalone {
    ($($name:ident: $entry:expr;)*) => {$(
        interpose! {
            fn $name[caller](device: i32, count: usize, addresses: *const usize, sizes: *const usize, kinds: *const u16, flags: u32, depend: usize) {
                let origin = Origin { entry: $entry(flags), nowait: flags & abi::NOWAIT != 0, caller, region: 0 };
                // SAFETY: the arguments are the compiler's, and that is the prototype.
                unsafe {
                    let Some(entered) = enter(origin, Some(device), Clauses::new(count, addresses, sizes, kinds), depend != 0) else { return };
                    call_at!(entered.function, (
                        device: i32, count: usize, addresses: *const usize, sizes: *const usize, kinds: *const u16, flags: u32, depend: usize
                    ) -> ());
                    entered.leave();
                }
            }
        }
    )*};
}

standalone! {
    GOMP_target_update_ext: |_| Entry::Update;
    GOMP_target_enter_exit_data: |flags| if flags & abi::EXIT_DATA != 0 { Entry::ExitData } else { Entry::EnterData };
}
