//! Times a thread's way through a reduction: the loop, the combining and the barrier.
//!
//! `__kmpc_reduce` returns 1 to a thread that is to combine and then call `__kmpc_end_reduce`, and 2
//! to threads that are all to combine with atomics. Among more than four threads it combines in a
//! tree within its own barrier, and returns 0 to all but one.

use super::image::{self, Hook};
use super::{Frame, Key, Part};
use crate::clock::Clock;
use crate::cpu;
use crate::guard::lock;
use crate::lifecycle::PerProcess;
use crate::openmp::abi::{self, Ident};
use crate::os::manners::Unnoticed;
use crate::os::{self, images, modules};
use crate::recorder::{self, Writer};
use crate::thread::{self, Thread};
use offscope_trace::definition::{Site, Source};
use offscope_trace::threads::Role;
use offscope_trace::units::{Nanos, SiteId};
use rustc_hash::FxHashMap;
use std::cell::Cell;
use std::sync::Mutex;

const WITH_ATOMICS: i32 = 2;

/// Where a thread is in its region.
pub struct Progress {
    region: *const Ident,
    /// The start of the region, or the end of its last reduction.
    since: Nanos,
    /// The latest loop since then, and when it began.
    latest_loop: Option<(*const Ident, Nanos)>,
    has_several_loops: bool,
    /// A combined construct reduces first within each team and then across them. This is the time
    /// of the regions that did the first, which is no work of the second.
    nested: Option<(SiteId, Nanos)>,
    current: Option<Current>,
}

struct Current {
    directive: Directive,
    /// Its end is the latest moment accounted for.
    part: Part,
    is_combining: bool,
}

#[derive(Clone, Copy)]
struct Directive {
    site: SiteId,
    owner: Owner,
    /// Without a line, a kernel's reductions share one site.
    has_line: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Owner {
    /// Nothing follows the reduction but the join.
    Region,
    Loop,
    Unknown,
}

impl Default for Progress {
    fn default() -> Self {
        Self::new(std::ptr::null(), Nanos(0))
    }
}

impl Progress {
    pub fn new(region: *const Ident, since: Nanos) -> Self {
        Self { region, since, latest_loop: None, has_several_loops: false, nested: None, current: None }
    }

    pub fn add_nested(&mut self, site: SiteId, time: Nanos) {
        let earlier = self.nested.filter(|(known, _)| *known == site).map_or(Nanos(0), |(_, time)| time);
        self.nested = Some((site, earlier + time));
    }

    #[inline(always)]
    pub fn is_combining(&self) -> bool {
        self.current.as_ref().is_some_and(|current| current.is_combining)
    }
}

impl Current {
    /// Gives the time since the last call to the combining, or else to the barrier.
    fn advance(&mut self, now: Nanos) {
        let part = &mut self.part;
        *if self.is_combining { &mut part.combining } else { &mut part.waiting } += now - part.time.end;
        part.time.end = now;
    }
}

impl Frame {
    /// Returns the reduction whose barrier the join is.
    pub(super) fn end_region(&mut self, writer: &Writer) -> Option<SiteId> {
        let current = self.progress.current.as_mut()?;
        current.advance(writer.now());
        current.is_combining = false;
        self.end_reduction(writer)
    }

    fn end_reduction(&mut self, writer: &Writer) -> Option<SiteId> {
        let Current { directive, mut part, is_combining } = self.progress.current.take()?;
        part.is_inexact |= is_combining;
        self.add(Key { thread: writer.thread, site: directive.site }, &part);
        self.progress = Progress::new(self.progress.region, part.time.end);
        Some(directive.site)
    }

    fn note(&self, writer: &mut Writer, cpu: &cpu::State, role: Role, barrier: Option<Nanos>) {
        if self.launch.is_some() && cpu::is_sampling() {
            cpu.note(writer, role, barrier);
        }
    }
}

/// Runs `work` on the thread's top frame, if it has one.
#[inline(always)]
fn in_frame<R>(work: impl FnOnce(&mut Frame, &mut Writer, &cpu::State) -> R) -> Option<R> {
    thread::with(|Thread { writer, inside, cpu, .. }| Some(work(inside.top()?, writer, cpu)))?
}

/// The static forms take nine words and the dynamic ones seven, for which the last two are spare.
#[allow(clippy::too_many_arguments)]
pub unsafe extern "C" fn begin_loop<const HOOK: usize>(
    directive: *const Ident,
    a: usize,
    b: usize,
    c: usize,
    d: usize,
    e: usize,
    f: usize,
    g: usize,
    h: usize,
) {
    in_frame(|frame, writer, cpu| {
        if frame.end_reduction(writer).is_some() {
            frame.note(writer, cpu, Role::Program, None);
        }
        frame.progress.has_several_loops = frame.progress.latest_loop.is_some();
        frame.progress.latest_loop = Some((directive, writer.now()));
    });
    // SAFETY: the words are passed on as they came.
    unsafe {
        call_at!(image::original(HOOK), (directive: *const Ident, a: usize, b: usize, c: usize, d: usize, e: usize, f: usize, g: usize, h: usize) -> ())
    }
}

/// A loop with a reduction ends in this barrier, after the reduction's own.
pub unsafe extern "C" fn barrier<const HOOK: usize>(location: *const Ident, thread: i32) -> i32 {
    // SAFETY: that is the prototype, where the result is wanted.
    let result = unsafe { call_at!(image::original(HOOK), (location: *const Ident, thread: i32) -> i32) };
    in_frame(|frame, writer, cpu| {
        if frame.progress.current.is_some() || frame.launch.is_some() {
            let now = writer.now();
            frame
                .progress
                .current
                .iter_mut()
                .filter(|current| !current.is_combining)
                .for_each(|current| current.advance(now));
            frame.end_reduction(writer);
            frame.note(writer, cpu, Role::Program, Some(now));
        }
    });
    result
}

thread_local! {
    /// The compiler's function that combines two threads' values, and the time that it has taken.
    static COMBINER: Cell<(usize, Nanos)> = const { Cell::new((0, Nanos(0))) };
}

unsafe extern "C" fn timed_combiner(into: usize, from: usize) {
    let ((function, spent), start) = (COMBINER.get(), Clock::get().now());
    // SAFETY: libomp calls this only within the `reduce` that set the function.
    unsafe { call_at!(function, (into: usize, from: usize) -> ()) };
    COMBINER.set((function, spent + (Clock::get().now() - start)));
}

pub unsafe extern "C" fn reduce<const BLOCKS: bool>(
    location: *const Ident,
    thread: i32,
    count: i32,
    bytes: usize,
    values: usize,
    combiner: usize,
    lock: usize,
) -> i32 {
    thread::with(|Thread { writer, inside, cpu, .. }| {
        let now = writer.now();
        let frame = inside.frames.get_mut(inside.depth.wrapping_sub(1))?;
        frame.end_reduction(writer);
        let Progress { since, latest_loop, nested, .. } = frame.progress;
        // SAFETY: the locations are the compiler's.
        let directive = unsafe { inside.directives.know(location, &frame.progress, BLOCKS, combiner) };
        let start = match (directive.owner, latest_loop) {
            (Owner::Loop, Some((_, start))) => start,
            // A region's work includes its loops that have reductions of their own.
            (Owner::Region, _) if directive.has_line => frame.began,
            _ => since,
        };
        let nested = nested.filter(|(site, _)| *site == directive.site).map(|(_, time)| time);
        let (count, work) = (nested.is_none().into(), now - start - nested.unwrap_or_default());
        // Learning the directive is no part of the barrier.
        let part = Part { time: start..writer.now(), count, work, ..Part::default() };
        frame.progress.current = Some(Current { directive, part, is_combining: false });
        frame.note(writer, cpu, Role::Reduction, None);
        Some(())
    });

    let outer = COMBINER.replace((combiner, Nanos(0)));
    let combiner = if combiner == 0 { 0 } else { timed_combiner as *const () as usize };
    let function = image::original(if BLOCKS { Hook::Reduce } else { Hook::ReduceNowait } as usize);
    // SAFETY: that is the prototype.
    let method = unsafe {
        call_at!(function, (location: *const Ident, thread: i32, count: i32, bytes: usize, values: usize, combiner: usize, lock: usize) -> i32)
    };
    let (_, combined) = COMBINER.replace(outer);

    in_frame(|frame, writer, cpu| {
        let current = frame.progress.current.as_mut()?;
        current.advance(writer.now());
        (current.part.waiting, current.part.combining) = (current.part.waiting - combined, combined);
        current.is_combining = method != 0;
        // No call ends the atomics of a `nowait` reduction, and the program's own code may follow them.
        if !BLOCKS && current.directive.owner != Owner::Region && matches!(method, 0 | WITH_ATOMICS) {
            if method == WITH_ATOMICS {
                // The call only chose the method, and passed no barrier.
                current.part.waiting = Nanos(0);
            }
            frame.end_reduction(writer);
            frame.note(writer, cpu, Role::Program, None);
        }
        Some(())
    });
    method
}

pub unsafe extern "C" fn end_reduce<const BLOCKS: bool>(location: *const Ident, thread: i32, lock: usize) {
    in_frame(|frame, writer, cpu| {
        let current = frame.progress.current.as_mut()?;
        current.advance(writer.now());
        current.is_combining = false;
        if !BLOCKS && current.directive.owner != Owner::Region {
            frame.end_reduction(writer);
            frame.note(writer, cpu, Role::Program, None);
        }
        Some(())
    });
    let function = image::original(if BLOCKS { Hook::EndReduce } else { Hook::EndReduceNowait } as usize);
    // SAFETY: that is the prototype.
    unsafe { call_at!(function, (location: *const Ident, thread: i32, lock: usize) -> ()) };
}

/// A thread's memory of the reductions that it has met.
#[derive(Default)]
pub struct Directives {
    generation: usize,
    /// By the locations of the call, the region and the latest loop, and by what else bears on the owner.
    known: FxHashMap<([*const Ident; 3], bool, bool), Directive>,
}

impl Directives {
    /// # Safety
    /// The locations are null or the compiler's.
    #[inline(always)]
    unsafe fn know(
        &mut self,
        call: *const Ident,
        progress: &Progress,
        blocks: bool,
        combiner: usize,
    ) -> Directive {
        if self.generation != images::generation() {
            *self = Self { generation: images::generation(), ..Self::default() };
        }
        let latest_loop = progress.latest_loop.map_or(std::ptr::null(), |(directive, _)| directive);
        let key = ([call, progress.region, latest_loop], blocks, progress.has_several_loops);
        // SAFETY: as the caller promises.
        *self.known.entry(key).or_insert_with(|| unsafe { learn(key, combiner) })
    }
}

/// The call's location is the end of its directive, and the others are the starts of theirs.
#[cold]
unsafe fn learn(
    (locations, blocks, has_several_loops): ([*const Ident; 3], bool, bool),
    combiner: usize,
) -> Directive {
    let _unnoticed = Unnoticed::new();
    // SAFETY: as the caller of `know` promises.
    let source = |location: *const Ident| abi::source(&unsafe { os::text(location.as_ref()?.source) }?);
    let [_, has_region, has_loop] = locations.map(|location| !location.is_null());
    let [call, region, latest_loop] = locations.map(source);
    let leads_to = |first: &Source, call: &Source| first.function == call.function && first.line <= call.line;
    let (owner, source) = match (call, region, latest_loop) {
        (Some(call), region, Some(of_loop))
            if leads_to(&of_loop, &call)
                && region.as_ref().is_none_or(|region| region.line != of_loop.line) =>
        {
            (Owner::Loop, Some(of_loop))
        }
        (Some(call), Some(region), _) if leads_to(&region, &call) => (Owner::Region, Some(region)),
        (Some(call), ..) => (Owner::Unknown, Some(call)),
        // There is no debug information.
        (None, ..) if blocks && has_loop => (Owner::Loop, None),
        (None, ..) if has_region && !has_several_loops => (Owner::Region, None),
        (None, ..) => (Owner::Unknown, None),
    };
    // Both levels of a combined construct get one site. Its frame tells where the source file lies.
    static SITES: PerProcess<Mutex<FxHashMap<Option<Source>, SiteId>>> = PerProcess::new();
    let has_line = source.is_some();
    let module = modules::containing(combiner).filter(|_| has_line);
    let site = *lock(SITES.get_or_init(Mutex::default)).entry(source.clone()).or_insert_with(|| {
        let frames = module.iter().map(|module| recorder::frame(module, combiner, false)).collect();
        recorder::site(Site { api: "reduction".into(), source, frames })
    });
    Directive { site, owner, has_line }
}
