//! The phases of a program: its ranges, its pauses and its call paths.
//!
//! No back end knows of them. Each takes its calls' ids from a writer, which comes here if any of
//! this is in use. None of it starts a trace: what precedes the first offloading waits in memory.

mod api;
mod nvtx;
mod stack;
mod tree;

use crate::clock::Clock;
use crate::guard::lock;
use crate::lifecycle::{self, PerProcess};
use crate::os::stack::Paths;
use crate::recorder::{self, Writer};
use crate::{callers, mpi, os, thread};
use offscope_trace::definition::{Definition, Unseen};
use offscope_trace::event::{Event, Kind, Lane};
use offscope_trace::phases::{Phase, RangeId};
use offscope_trace::settings;
use offscope_trace::units::{CallId, DeviceId, Nanos, SiteId};
use rustc_hash::FxHashMap;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU8, AtomicU64, Ordering::Relaxed};
use tree::Node;

/// Marks a call that began in a pause. Its events are dropped, whenever they come, and no others are.
pub const UNRECORDED: u64 = 1 << 63;

/// The most ranges and calls to MPI that are kept from before the first offloading.
const MOST_EARLY: usize = 100_000;
/// With our own frames and a driver's.
const PATH_FRAMES: usize = 96;

const RANGES: u8 = 1;
const CALLERS: u8 = 2;
const PAUSED: u8 = 4;
const HAS_EARLY: u8 = 8;
static IN_USE: AtomicU8 = AtomicU8::new(0);

/// Pauses and resumptions so far, so odd in a pause.
static TURNS: AtomicU64 = AtomicU64::new(0);
/// Odd, and never left.
const ENDED: u64 = u64::MAX;
/// Held while turning. A process that has never turned has none.
static TURNED: PerProcess<Mutex<()>> = PerProcess::new();

/// With whether some did not fit.
static EARLY: PerProcess<Mutex<(Vec<Note>, bool)>> = PerProcess::new();

/// A writer's.
#[derive(Default)]
pub struct State {
    /// What was last recorded of its calls.
    calls: (RangeId, SiteId),
    is_announced: bool,
    paths: Paths<SiteId, PATH_FRAMES>,
    mpi_sites: FxHashMap<(usize, usize, u32), SiteId>,
}

#[derive(Clone, Copy)]
pub enum Happening {
    /// With its return address.
    Mpi(&'static mpi::Function, usize),
    /// With the thread that opened it.
    Range(&'static Node, u32),
    Turn(Phase),
}

struct Note {
    time: Range<Nanos>,
    what: Happening,
    thread: u32,
    within: Option<&'static Node>,
}

pub fn set_up() {
    if lifecycle::variable(settings::CALLERS).is_some() {
        IN_USE.fetch_or(CALLERS, Relaxed);
    }
}

#[inline(always)]
pub fn are_in_use() -> bool {
    IN_USE.load(Relaxed) != 0
}

/// The id of a call that begins now.
#[cold]
#[inline(never)]
pub fn next_call(writer: &mut Writer) -> CallId {
    let in_use = IN_USE.load(Relaxed);
    write_early(writer);
    if is_paused() {
        // A child that was forked in a pause has yet to say so.
        if TURNED.get().is_none() {
            TURNED.get_or_init(Mutex::default);
            record(writer, lifecycle::started(), SiteId::NONE, CallId::NONE, Phase::Pause);
        }
        return CallId(writer.count_call().0 | UNRECORDED);
    }
    let learn = |path: &[usize]| callers::site("", path, &["libcupti", "libcuda.", "libOpenCL"]);
    let path = (in_use & CALLERS != 0).then(|| writer.phases.paths.identify(0, learn));
    call_within(writer, stack::current(), path.unwrap_or_default())
}

fn call_within(writer: &mut Writer, range: Option<&Node>, path: SiteId) -> CallId {
    let (call, range) = (writer.count_call(), range.map_or(RangeId::NONE, Node::defined));
    if std::mem::replace(&mut writer.phases.calls, (range, path)) != (range, path) {
        record(writer, writer.now(), path, call, Phase::Calls(range));
    }
    call
}

fn is_paused() -> bool {
    TURNS.load(Relaxed) & 1 == 1
}

#[derive(Clone, Copy, PartialEq)]
enum Command {
    Resume,
    Pause,
    End,
}

/// Returns whether recording is now as asked.
fn control(command: Command) -> bool {
    let is_forked_in_pause = TURNED.get().is_none() && is_paused();
    let _held = lock(TURNED.get_or_init(Mutex::default));
    if is_forked_in_pause {
        note(lifecycle::started()..lifecycle::started(), Happening::Turn(Phase::Pause));
    }
    if TURNS.load(Relaxed) == ENDED {
        return command != Command::Resume;
    }
    if is_paused() == (command == Command::Resume) {
        let (now, phase) = (Clock::get().now(), if is_paused() { Phase::Resume } else { Phase::Pause });
        TURNS.fetch_add(1, Relaxed);
        IN_USE.fetch_xor(PAUSED, Relaxed);
        note(now..now, Happening::Turn(phase));
    }
    if command == Command::End {
        TURNS.store(ENDED, Relaxed);
    }
    true
}

/// Records something that has ended, or keeps it for when the process has a trace.
pub fn note(time: Range<Nanos>, what: Happening) {
    let is_mpi = matches!(what, Happening::Mpi(..));
    let (is_wanted, within) = (!is_mpi || !is_paused(), is_mpi.then(stack::current).flatten());
    if recorder::has_started() {
        thread::with(|thread| {
            let writer = &mut thread.writer;
            write_early(writer);
            is_mpi.then(|| writer.mark_finished());
            is_wanted.then(|| write(writer, Note { time, what, thread: writer.thread, within }));
        });
    } else if is_wanted {
        let (notes, has_overflowed) = &mut *lock(EARLY.get_or_init(Mutex::default));
        if notes.len() < MOST_EARLY || matches!(what, Happening::Turn(_)) {
            notes.push(Note { time, what, thread: os::thread_id(), within });
            IN_USE.fetch_or(HAS_EARLY, Relaxed);
        } else {
            *has_overflowed = true;
        }
    }
}

fn write_early(writer: &mut Writer) {
    if IN_USE.load(Relaxed) & HAS_EARLY == 0 {
        return;
    }
    IN_USE.fetch_and(!HAS_EARLY, Relaxed);
    let (notes, has_overflowed) = std::mem::take(&mut *lock(EARLY.get_or_init(Mutex::default)));
    notes.into_iter().for_each(|note| write(writer, note));
    if has_overflowed {
        let text = format!(
            "only the first {MOST_EARLY} ranges and calls to MPI from before the first offloading were kept. \
             The others are missing, and their time counts as host code"
        );
        recorder::notice(Unseen::Nothing, text);
    }
}

fn write(writer: &mut Writer, Note { time, what, thread, within }: Note) {
    let (thread, site, call, kind) = match what {
        Happening::Mpi(function, caller) => {
            let site = site_of(writer, function, caller);
            (thread, site, call_within(writer, within, writer.phases.calls.1), Kind::Communication)
        }
        Happening::Range(node, thread) => {
            (thread, SiteId::NONE, CallId::NONE, Kind::Phase(Phase::Range(node.defined())))
        }
        Happening::Turn(phase) => (thread, SiteId::NONE, CallId::NONE, Kind::Phase(phase)),
    };
    if kind != Kind::Communication {
        announce(writer);
    }
    let (start, duration, lane) = (time.start, time.end - time.start, Lane::Thread(thread));
    writer.record(&Event { start, duration, call, site, lane, device: DeviceId::NONE, kind });
}

fn record(writer: &mut Writer, start: Nanos, site: SiteId, call: CallId, phase: Phase) {
    announce(writer);
    let (lane, kind) = (Lane::Thread(writer.thread), Kind::Phase(phase));
    writer.record(&Event { start, duration: Nanos(0), call, site, lane, device: DeviceId::NONE, kind });
}

fn announce(writer: &mut Writer) {
    if !std::mem::replace(&mut writer.phases.is_announced, true) {
        recorder::define(&Definition::Phases);
    }
}

pub fn site_of(writer: &mut Writer, function: &'static mpi::Function, caller: usize) -> SiteId {
    let key = (std::ptr::from_ref(function) as usize, caller, crate::os::unloads::generation());
    *writer.phases.mpi_sites.entry(key).or_insert_with(|| callers::site(function.name, &[caller], &[]))
}
