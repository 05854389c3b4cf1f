//! Measures how long threads wait to enter `critical` sections and to take locks.
//!
//! A lock is tried first, because taking a free one takes time too, and that is no waiting. libomp
//! has no such call for `critical`.
//!
//! Reading the clock twice can cost as much as a short section. So where a place is passed that
//! often, Linux's coarse clock stands in: it is nearly free, and the ticks that fall into
//! waits are a fair sample of them.

use super::image::{self, Hook};
use super::{Key, Part, State};
use crate::clock::Clock;
use crate::openmp::abi::{self, Ident};
use crate::openmp::sites::calling_frame;
use crate::os::manners::Unnoticed;
use crate::os::{self, images};
use crate::recorder::{self, Writer};
use crate::thread::{self, Thread};
use offscope_trace::definition::Site;
use offscope_trace::units::{Nanos, SiteId};
use rustc_hash::{FxHashMap, FxHashSet};

/// A place is timed exactly unless its last so many passes came closer together than `RARE`.
const PASSES: u32 = 64;
const RARE: Nanos = Nanos(2_000);
/// Threads that find a lock held less than once in so many passes meet by chance, and then wait
/// for long only if its holder has lost its core.
const BY_CHANCE: u64 = 1_000;

with_caller! {
    fn critical[caller](location: *const Ident, thread: i32, lock: usize) {
        let function = image::original(Hook::Critical as usize);
        // SAFETY: that is the prototype.
        wait(("critical", caller, location), lock, None, || unsafe { call_at!(function, (location: *const Ident, thread: i32, lock: usize) -> ()) });
    }
}

with_caller! {
    fn critical_with_hint[caller](location: *const Ident, thread: i32, lock: usize, hint: u32) {
        let function = image::original(Hook::CriticalWithHint as usize);
        // SAFETY: that is the prototype.
        wait(("critical", caller, location), lock, None, || unsafe { call_at!(function, (location: *const Ident, thread: i32, lock: usize, hint: u32) -> ()) });
    }
}

with_caller! {
    fn set_lock[caller](lock: usize) {
        let function = image::original(Hook::SetLock as usize);
        // SAFETY: that is the prototype.
        wait(("omp_set_lock", caller, std::ptr::null()), lock, Some(Hook::SetLock), || unsafe { call_at!(function, (lock: usize) -> ()) });
    }
}

with_caller! {
    fn set_nest_lock[caller](lock: usize) {
        let function = image::original(Hook::SetNestLock as usize);
        // SAFETY: that is the prototype.
        wait(("omp_set_nest_lock", caller, std::ptr::null()), lock, Some(Hook::SetNestLock), || unsafe { call_at!(function, (lock: usize) -> ()) });
    }
}

/// The construct or routine, the return address, and any location.
type Origin = (&'static str, usize, *const Ident);

struct Place {
    /// The return address and location.
    key: (usize, *const Ident),
    site: SiteId,
    /// Since the thread's frame last changed.
    part: Part,
    is_frequent: bool,
    /// Since the moment beside them.
    passes: (u32, Nanos),
}

/// The places at which a thread has taken locks.
#[derive(Default)]
pub struct Places {
    generation: usize,
    all: Vec<Place>,
    numbers: FxHashMap<(usize, *const Ident), usize>,
    latest: usize,
    /// Those whose part is not empty.
    used: Vec<usize>,
}

#[inline(always)]
fn wait(origin: Origin, lock: usize, tried: Option<Hook>, take: impl FnOnce()) {
    let passed = thread::with(|Thread { writer, inside, .. }| {
        // A reduction that has no atomic form takes a lock of its own.
        inside.top().filter(|frame| !frame.progress.is_combining())?;
        Some(inside.locks.pass(writer, origin, lock, tried.is_some()))
    });
    let Some((number, is_frequent)) = passed.flatten() else { return take() };
    // SAFETY: that is the prototype of both routines, which return zero unless they took the lock.
    if tried.is_some_and(|hook| unsafe { call_at!(image::attempt(hook), (lock: usize) -> i32) } != 0) {
        return;
    }
    let now = || if is_frequent { coarse_now() } else { Clock::get().now() };
    let start = now();
    take();
    let waited = now() - start;
    if waited.0 > 0 || tried.is_some() {
        thread::with(|thread| {
            let part = &mut thread.inside.locks.all[number].part;
            part.waiting += waited;
            part.held = part.held.map(|held| held + 1);
        });
    }
}

#[inline(always)]
fn coarse_now() -> Nanos {
    Nanos(crate::clock::read(libc::CLOCK_MONOTONIC_COARSE))
}

impl Places {
    /// Returns the place's number, and whether it is passed too often to time.
    #[inline(always)]
    fn pass(&mut self, writer: &Writer, origin: Origin, lock: usize, is_tried: bool) -> (usize, bool) {
        if self.all.get(self.latest).is_none_or(|place| place.key != (origin.1, origin.2)) {
            self.latest = self.number(writer, origin);
        }
        let Place { part, is_frequent, passes, .. } = &mut self.all[self.latest];
        if part.count == 0 {
            part.locks = lock..lock + 1;
            part.held = is_tried.then_some(0);
            self.used.push(self.latest);
        }
        part.count += 1;
        part.is_inexact |= *is_frequent;
        part.locks = part.locks.start.min(lock)..part.locks.end.max(lock + 1);
        passes.0 += 1;
        let passed = (self.latest, *is_frequent);
        if passes.0 == PASSES {
            let now = writer.now();
            (*is_frequent, *passes) = ((now - passes.1).0 < u64::from(PASSES) * RARE.0, (0, now));
        }
        passed
    }

    #[inline(never)]
    fn number(&mut self, writer: &Writer, (api, caller, location): Origin) -> usize {
        *self.numbers.entry((caller, location)).or_insert_with(|| {
            let _unnoticed = Unnoticed::new();
            // SAFETY: the location is null or the compiler's.
            let text = unsafe { location.as_ref().and_then(|location| os::text(location.source)) };
            let (source, frames) =
                (text.as_deref().and_then(abi::source), calling_frame(caller).into_iter().collect());
            let site = recorder::site(Site { api: api.into(), source, frames });
            let passes = (0, writer.now());
            self.all.push(Place {
                key: (caller, location),
                site,
                part: Part::default(),
                is_frequent: false,
                passes,
            });
            self.all.len() - 1
        })
    }
}

impl State {
    /// Gives the waits so far to the top frame, which is about to change.
    #[inline]
    pub(super) fn settle_locks(&mut self, writer: &Writer) {
        let Self { frames, depth, locks, .. } = self;
        while let Some(number) = locks.used.pop() {
            let (place, frame) = (&mut locks.all[number], &mut frames[*depth - 1]);
            let part = Part { time: frame.began..writer.now(), ..std::mem::take(&mut place.part) };
            frame.add(Key { thread: writer.thread, site: place.site }, &part);
        }
        if *depth == 0 && locks.generation != images::generation() {
            *locks = Places { generation: images::generation(), ..Places::default() };
        }
    }
}

/// The parts that found their locks held, and those whose `critical` another thread entered, at any place.
pub fn shared(parts: &FxHashMap<Key, Part>) -> FxHashSet<Key> {
    let mut with_locks: Vec<_> =
        parts.iter().filter(|(_, part)| !part.locks.is_empty() && part.held.is_none()).collect();
    with_locks.sort_by_key(|(_, part)| part.locks.start);
    let mut end = 0;
    let overlapping = with_locks.chunk_by(|(_, before), (_, next)| {
        end = end.max(before.locks.end);
        next.locks.start < end
    });
    let of_several = overlapping.filter(|group| group.iter().any(|(key, _)| key.thread != group[0].0.thread));
    let met = parts.iter().filter(|(_, part)| part.held.is_some_and(|held| held > part.count / BY_CHANCE));
    of_several.flatten().copied().chain(met).map(|(key, _)| *key).collect()
}
