//! The host's waits for `nowait` constructs, which run on the runtime's helper threads.
//!
//! These functions are not exported: a program's own tasks call them too, and often. Only a module
//! that has a `nowait` construct gets ours. A wait counts only where its thread has begun such a
//! construct since its last `taskwait`, and no task of the host, which it might be running meanwhile.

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
    static HAS_HOST_TASKS: Cell<bool> = const { Cell::new(false) };
    /// The task of a construct, from its allocation until it is handed to the runtime.
    static NEW_TARGET_TASK: Cell<usize> = const { Cell::new(0) };
}

const HOOKS: [(Entry, unsafe extern "C" fn()); 9] = [
    (Entry::TargetTask, target_task),
    (Entry::Task, task),
    (Entry::TaskWithDependences, task_with_dependences),
    (Entry::Taskloop, taskloop),
    (Entry::StrictTaskloop, strict_taskloop),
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

fn begin_task(task: usize, pass_on: impl FnOnce() -> i32) -> i32 {
    let is_target = NEW_TARGET_TASK.take() == task;
    if is_target { &HAS_DEFERRED } else { &HAS_HOST_TASKS }.set(true);
    pass_on()
}

fn wait(origin: Origin, pass_on: impl FnOnce() -> i32) -> i32 {
    let counts = HAS_DEFERRED.get() && !HAS_HOST_TASKS.get();
    let start = counts.then(|| guarded(|| Clock::get().now())).flatten();
    let result = pass_on();
    if origin.entry == Entry::Taskwait {
        HAS_DEFERRED.set(false);
        HAS_HOST_TASKS.set(false);
    }
    if let Some(start) = start.filter(|_| recorder::has_started()) {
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

/// The location lies in the calling module, even after a tail call.
macro_rules! hooks {
    ($($name:ident: $entry:ident($($argument:ident),*) => |$origin:pat_param| $hook:ident($subject:expr);)*) => {$(
        interpose! {
            hidden fn $name[caller](location: *const Ident, $($argument: usize),*) -> i32 {
                let Some(function) = libraries::function(Entry::$entry, location as usize) else { return 0 };
                let $origin = Origin { entry: Entry::$entry, caller, location, region: 0 };
                // SAFETY: the arguments are integers and pointers, and a result that the function lacks goes unread.
                $hook($subject, || unsafe {
                    call_at!(function, (location: *const Ident, $($argument: usize),*) -> i32)
                })
            }
        }
    )*};
}

hooks! {
    task: Task(thread, task) => |_| begin_task(task);
    task_with_dependences: TaskWithDependences(thread, task, count, list, no_alias_count, no_aliases) => |_| begin_task(task);
    taskloop: Taskloop(thread, task, is_deferred, lower, upper, stride, no_group, schedule, grain, copy) => |_| begin_task(task);
    strict_taskloop: StrictTaskloop(thread, task, is_deferred, lower, upper, stride, no_group, schedule, grain, is_strict, copy) => |_| begin_task(task);
    taskwait: Taskwait(thread) => |origin| wait(origin);
    end_taskgroup: Taskgroup(thread) => |origin| wait(origin);
    wait_for_dependences: Depend(thread, count, list, no_alias_count, no_aliases, has_nowait) => |origin| wait(origin);
    older_wait_for_dependences: OlderDepend(thread, count, list, no_alias_count, no_aliases) => |origin| wait(origin);
}

interpose! {
    hidden fn target_task[caller](location: usize, thread: i32, flags: i32, bytes: usize, shared_bytes: usize, body: usize, device: i64) -> usize {
        // SAFETY: that is the prototype.
        let task = libraries::function(Entry::TargetTask, caller).map_or(0, |function| unsafe {
            call_at!(function, (location: usize, thread: i32, flags: i32, bytes: usize, shared_bytes: usize, body: usize, device: i64) -> usize)
        });
        NEW_TARGET_TASK.set(task);
        task
    }
}
