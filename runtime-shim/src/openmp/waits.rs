//! The host's waits for `nowait` constructs, which run on the runtime's helper threads.
//!
//! These functions are not exported: a program's own tasks call them too, and often. Only a module
//! that has a `nowait` construct gets ours, and a wait counts only after its thread has begun one.

use super::abi::{Entry, Ident};
use super::libraries;
use super::sites::Origin;
use crate::clock::Clock;
use crate::guard::guarded;
use crate::os::{imports, interpose};
use crate::scope::Scope;
use crate::{recorder, thread};
use offscope_trace::event::Kind;
use std::cell::Cell;

thread_local! {
    static HAS_DEFERRED: Cell<bool> = const { Cell::new(false) };
}

const HOOKS: [(Entry, unsafe extern "C" fn()); 5] = [
    (Entry::TargetTask, target_task),
    (Entry::Taskwait, taskwait),
    (Entry::Taskgroup, end_taskgroup),
    (Entry::Depend, wait_for_dependences),
    (Entry::OlderDepend, older_wait_for_dependences),
];

/// For the module that has just registered, and holds `address`.
pub fn bind(address: usize) {
    let hook = |name: &_| HOOKS.into_iter().find(|(entry, _)| entry.symbol() == name);
    let slots = imports::chosen(address, hook);
    if !slots.iter().any(|(_, (entry, _))| *entry == Entry::TargetTask) {
        return;
    }
    imports::overwrite(slots.into_iter().filter_map(|(slot, (entry, ours))| {
        let function = libraries::function(entry, address)?;
        // A library that comes before us keeps its calls.
        interpose::global(entry.symbol())
            .is_none_or(|first| first == function)
            .then_some((slot, ours as usize))
    }));
}

/// `pass_on` gets the runtime's function.
fn wait(origin: Origin, is_for_all: bool, pass_on: impl FnOnce(usize) -> i32) -> i32 {
    let Some(function) = libraries::function(origin.entry, origin.location as usize) else { return 0 };
    let start = HAS_DEFERRED.get().then(|| guarded(|| Clock::get().now())).flatten();
    let result = pass_on(function);
    if let Some(start) = start.filter(|_| recorder::has_started()) {
        HAS_DEFERRED.set(!is_for_all);
        thread::with(|thread| {
            let end = thread.writer.now();
            // SAFETY: the location is the compiler's.
            let site = unsafe { thread.openmp.sites.know(origin) }.site;
            let scope = Scope { call: thread.writer.next_call(), site, ..Scope::default() };
            scope.record(&mut thread.writer, start..end, Kind::Wait);
        });
    }
    result
}

macro_rules! waits {
    ($($name:ident: $entry:ident($($argument:ident),*), for all $is_for_all:literal;)*) => {$(
        interpose! {
            hidden fn $name[caller](location: *const Ident, $($argument: usize),*) -> i32 {
                let origin = Origin { entry: Entry::$entry, caller, location, region: 0 };
                // SAFETY: the arguments are integers and pointers, and a result that the function lacks goes unread.
                wait(origin, $is_for_all, |function| unsafe {
                    call_at!(function, (location: *const Ident, $($argument: usize),*) -> i32)
                })
            }
        }
    )*};
}

waits! {
    taskwait: Taskwait(thread), for all true;
    end_taskgroup: Taskgroup(thread), for all true;
    wait_for_dependences: Depend(thread, count, list, no_alias_count, no_aliases, has_nowait), for all false;
    older_wait_for_dependences: OlderDepend(thread, count, list, no_alias_count, no_aliases), for all false;
}

interpose! {
    hidden fn target_task[caller](location: usize, thread: i32, flags: i32, bytes: usize, shared_bytes: usize, body: usize, device: i64) -> usize {
        HAS_DEFERRED.set(true);
        // SAFETY: that is the prototype.
        libraries::function(Entry::TargetTask, caller).map_or(0, |function| unsafe {
            call_at!(function, (location: usize, thread: i32, flags: i32, bytes: usize, shared_bytes: usize, body: usize, device: i64) -> usize)
        })
    }
}
