//! Follows the threads of a region that runs on the host, for `--counters` and `--atomics`.
//!
//! Only then are the calls of the region's module that start a team or wait for it redirected, so
//! that host code otherwise pays nothing.

use super::code::Code;
use super::runtime;
use crate::cpu::{self, Identity, Launch};
use crate::guard::lock;
use crate::lifecycle::PerProcess;
use crate::os::{imports, interpose};
use crate::recorder;
use crate::thread::{self, Thread};
use offscope_trace::definition::Unseen;
use offscope_trace::threads::Role;
use offscope_trace::units::Nanos;
use std::ffi::CStr;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

macro_rules! hooks {
    ($($number:literal $symbol:literal => $function:ident,)*) => {
        fn hooks() -> [(&'static CStr, usize); HOOKS] {
            [$(($symbol, $function::<$number> as *const () as usize),)*]
        }
    };
}

const HOOKS: usize = 14;

hooks! {
    0 c"GOMP_parallel" => fork,
    1 c"GOMP_parallel_reductions" => fork,
    2 c"GOMP_parallel_sections" => fork,
    3 c"GOMP_parallel_loop_static" => fork,
    4 c"GOMP_parallel_loop_dynamic" => fork,
    5 c"GOMP_parallel_loop_guided" => fork,
    6 c"GOMP_parallel_loop_runtime" => fork,
    7 c"GOMP_parallel_loop_nonmonotonic_dynamic" => fork,
    8 c"GOMP_parallel_loop_nonmonotonic_guided" => fork,
    9 c"GOMP_parallel_loop_nonmonotonic_runtime" => fork,
    10 c"GOMP_parallel_loop_maybe_nonmonotonic_runtime" => fork,
    11 c"GOMP_barrier" => barrier,
    12 c"GOMP_loop_end" => barrier,
    13 c"GOMP_sections_end" => barrier,
}
/// It reads the first word of the team's data.
const WITH_REDUCTIONS: usize = 1;

static ORIGINALS: [AtomicUsize; HOOKS] = [const { AtomicUsize::new(0) }; HOOKS];

/// The launches that a thread works on, one inside another. `None` for one that is not followed.
#[derive(Default)]
pub struct State(Vec<Option<Arc<Launch>>>);

/// Prepares a module whose region is about to run. Returns whether its threads are to be followed.
#[cold]
pub fn watch(code: &Code, caller: usize) -> bool {
    let result = cpu::is_wanted().then(|| redirect(code, caller));
    if let Some(Err(reason)) = result {
        recorder::notice(
            Unseen::Nothing,
            format!("the threads of regions on the host could not be followed: {reason}"),
        );
    }
    result == Some(Ok(()))
}

fn redirect(code: &Code, caller: usize) -> Result<(), &'static str> {
    static TURN: PerProcess<Mutex<()>> = PerProcess::new();
    let elf = code.elf().ok_or("their file has changed or cannot be read")?;
    let (hooks, mut changes) = (hooks(), Vec::new());
    for (entry, symbol) in imports::entries(&code.module, &elf) {
        let Some(hook) = hooks.iter().position(|(name, _)| name.to_bytes() == symbol) else { continue };
        let found =
            interpose::original(hooks[hook].0, caller, runtime::LIBRARY).ok_or("libgomp was not found")?;
        if ORIGINALS[hook].compare_exchange(0, found, Relaxed, Relaxed).is_err_and(|known| known != found) {
            return Err("the program has two OpenMP runtimes");
        }
        changes.push((entry, hooks[hook].1));
    }
    let _turn = lock(TURN.get_or_init(Mutex::default));
    code.announce_variables();
    // SAFETY: each hook passes its arguments on.
    unsafe { imports::rewrite(&code.module, &elf, changes.into_iter()) }
}

/// Before the region's clock starts.
#[inline(never)]
pub fn begin_region(Thread { writer, gomp, cpu, .. }: &mut Thread, identity: Identity) {
    let launch = cpu.launch(writer, identity);
    match &launch {
        Some(launch) => cpu.work_on(writer, launch, writer.now()),
        None => cpu.stop(writer),
    }
    gomp.teams.0.push(launch);
}

/// After the region's own event, with its times.
#[inline(never)]
pub fn end_region(thread: &mut Thread, time: Range<Nanos>) {
    if let Some(launch) = leave(thread, false) {
        launch.finish(&mut thread.writer, time);
    }
}

fn leave(Thread { writer, gomp, cpu, .. }: &mut Thread, is_worker: bool) -> Option<Arc<Launch>> {
    let launch = gomp.teams.0.pop()?;
    match gomp.teams.0.last() {
        Some(Some(outer)) => cpu.work_on(writer, outer, writer.now()),
        // It may yet run the team's tasks, from the barrier that ends the team.
        _ if is_worker => cpu.pause(writer, true),
        _ => cpu.stop(writer),
    }
    launch
}

/// Lives on the stack of the forking thread until the join.
#[repr(C)]
struct Team {
    first_word: usize,
    function: usize,
    data: usize,
    launch: Arc<Launch>,
    forked: Nanos,
}

/// Each function of this kind takes the team's function, its data, and up to six more words. Those
/// that it does not take are read from the caller's frame, and ignored.
#[allow(clippy::too_many_arguments)]
unsafe extern "C" fn fork<const HOOK: usize>(
    function: usize,
    data: usize,
    a: usize,
    b: usize,
    c: usize,
    d: usize,
    e: usize,
    f: usize,
) -> usize {
    let team = thread::with(|thread| {
        let launch = thread.gomp.teams.0.last()?.clone()?;
        // SAFETY: for this function, the data begins with a pointer.
        let first_word = if HOOK == WITH_REDUCTIONS { unsafe { *(data as *const usize) } } else { 0 };
        Some(Team { first_word, function, data, launch, forked: thread.writer.now() })
    })
    .flatten();
    let (function, data) = team
        .as_ref()
        .map_or((function, data), |team| (work as *const () as usize, std::ptr::from_ref(team) as usize));
    // SAFETY: the team outlives its threads' work.
    let result = unsafe {
        call_at!(ORIGINALS[HOOK].load(Relaxed), (function: usize, data: usize, a: usize, b: usize, c: usize, d: usize, e: usize, f: usize) -> usize)
    };
    team.and_then(|team| {
        thread::with(|Thread { writer, cpu, .. }| cpu.work_on(writer, &team.launch, writer.now()))
    });
    result
}

unsafe extern "C" fn work(team: &Team) {
    let entered = thread::with(|Thread { writer, gomp, cpu, .. }| {
        cpu.work_on(writer, &team.launch, team.forked);
        gomp.teams.0.push(Some(team.launch.clone()));
    });
    let data = team.data;
    // SAFETY: the function and its data are the compiler's.
    unsafe { call_at!(team.function, (data: usize) -> ()) };
    entered.and_then(|()| thread::with(|thread| leave(thread, true)));
}

unsafe extern "C" fn barrier<const HOOK: usize>() {
    // SAFETY: that is the prototype.
    unsafe { call_at!(ORIGINALS[HOOK].load(Relaxed), () -> ()) };
    thread::with(|Thread { writer, gomp, cpu, .. }| {
        if let Some(Some(_)) = gomp.teams.0.last() {
            cpu.note(writer, Role::Program, Some(writer.now()));
        }
    });
}
