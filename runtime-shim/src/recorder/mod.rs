//! Writes the trace. It knows nothing of any runtime.
//!
//! A process has no files until it records its first event or notice. What a runtime tells us
//! before that is held back, so that a program which never offloads leaves nothing behind.

mod files;
mod slot;
mod store;
mod writer;

pub use files::note_exec;
pub use writer::Writer;

use crate::clock::Clock;
use crate::guard::lock;
use crate::lifecycle::PerProcess;
use crate::os::manners::Unnoticed;
use crate::os::modules::Loaded;
use offscope_trace::definition::{Definition, Frame, Notice, Site, Unseen};
use offscope_trace::event::{Event, Kind, Lane, Startup};
use offscope_trace::live::{self, Departure};
use offscope_trace::units::{CallId, DeviceId, NameId, Nanos, SiteId};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, OnceLock};
use store::Store;

#[derive(Default)]
struct Process {
    store: Mutex<Option<Store>>,
    /// The process id and the head of the live file, for those who cannot take the lock.
    started: OnceLock<(u32, &'static live::Header)>,
}

static PROCESS: PerProcess<Process> = PerProcess::new();

enum Held {
    /// True of forked children as well.
    Definition(Definition),
    Event {
        pid: u32,
        event: Event,
    },
}

/// Each with the process that wrote it last.
static HELD: boxcar::Vec<(Held, AtomicU32)> = boxcar::Vec::new();

/// The slow path: takes the lock, and starts the trace if need be.
#[cold]
fn with_store<R>(work: impl FnOnce(&mut Store) -> R) -> R {
    let _unnoticed = Unnoticed::new();
    let process = PROCESS.get_or_init(Process::default);
    // Outside the lock, because this can take the loader's.
    let setup = crate::lifecycle::setup();
    let mut store = lock(&process.store);
    let is_new = store.is_none();
    // In place at once, so that a fault in what follows cannot lead to a second set of files.
    let store = store.get_or_insert_with(|| Store::create(setup));
    if is_new {
        let _ = process.started.set((std::process::id(), store.header));
        write_held(store);
    }
    work(store)
}

fn write_held(store: &mut Store) {
    let here = std::process::id();
    for (_, (held, writer)) in &HELD {
        match held {
            _ if writer.swap(here, Ordering::Relaxed) == here => {}
            Held::Definition(definition) => store.define(definition),
            Held::Event { pid, event } if *pid == here => store.append_event(event),
            Held::Event { .. } => {}
        }
    }
}

fn hold(held: Held) {
    HELD.push((held, AtomicU32::new(0)));
    if PROCESS.get().is_some() {
        with_store(write_held);
    }
}

/// Defines something in this process and its forked children, without starting a trace.
pub fn define_later(definition: Definition) {
    hold(Held::Definition(definition));
}

/// Records a runtime's start-up, which ends now, without starting a trace.
pub fn startup_since(start: Nanos, stage: Startup) {
    let event = Event {
        start,
        duration: Clock::get().now() - start,
        call: CallId::NONE,
        site: SiteId::NONE,
        lane: Lane::Thread(crate::os::thread_id()),
        device: DeviceId::NONE,
        kind: Kind::Startup(stage),
    };
    hold(Held::Event { pid: std::process::id(), event });
}

pub fn define(definition: &Definition) {
    with_store(|store| store.define(definition));
}

/// Whether the process has a trace.
#[inline]
pub fn has_started() -> bool {
    started().is_some()
}

pub fn name(text: &str) -> NameId {
    with_store(|store| store.name(text))
}

/// A name that the reader makes from a site's line. `number` tells that site's names apart.
pub fn name_after(site: SiteId, number: usize) -> NameId {
    with_store(|store| {
        let name = store.name(&format!("buffer {}.{number}", site.0));
        store.define(&Definition::NamedAfter(name, site));
        name
    })
}

/// A name whose text may come later. Without one, it stands for no name.
pub fn reserve_name() -> NameId {
    with_store(Store::reserve_name)
}

pub fn define_name(name: NameId, text: String) {
    with_store(|store| store.define(&Definition::Name(name, store::within_limit(&text))));
}

pub fn compiled(kernel: NameId, facts: &offscope_trace::compiled::Facts) {
    with_store(|store| store.define(&Definition::Compiled(kernel, Box::new(facts.clone()))));
}

pub fn text_of(name: NameId) -> String {
    with_store(|store| store.text_of(name))
}

pub fn site(site: Site) -> SiteId {
    with_store(|store| store.site(site))
}

pub fn frame(module: &Loaded, address: usize, at_call: bool) -> Frame {
    Frame {
        module: with_store(|store| store.module(module)),
        address: address.wrapping_sub(module.base) as u64,
        at_call,
    }
}

/// Puts a warning in the report, once.
pub fn notice(unseen: Unseen, text: String) {
    with_store(|store| store.notice(Notice { text, unseen }));
}

/// Says why nothing more will be recorded.
pub fn stop(fault: &str) {
    let seconds = (Clock::get().now() - crate::lifecycle::started()).0 as f64 / 1e9;
    let text = format!(
        "tracing stopped at {seconds:.3} s, after {fault}. All that the program did later is missing"
    );
    with_store(|store| {
        store.notice(Notice { text, unseen: Unseen::KernelsAndTransfers });
        store.forget_calls();
    });
}

pub fn lose(events: u64) {
    if let Some((_, header)) = started() {
        header.lost_events.fetch_add(events, Ordering::Relaxed);
    }
}

/// Safe in a signal handler.
pub fn depart(departure: Departure) {
    if let Some((_, header)) = started().filter(|(pid, _)| *pid == std::process::id()) {
        header.depart(departure, Clock::get().now());
    }
}

/// Saves all that is unsaved, at the very end of `exit`.
pub fn finish(status: i32) {
    if started().is_some_and(|(pid, _)| pid == std::process::id()) {
        with_store(|store| store.finish(status));
    }
}

fn started() -> Option<(u32, &'static live::Header)> {
    PROCESS.get()?.started.get().copied()
}
