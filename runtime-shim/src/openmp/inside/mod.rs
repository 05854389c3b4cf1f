//! Follows the threads inside kernels on the host plugin.
//!
//! The plugin loads device code as a library, whose calls into libomp we redirect (`image`). Host
//! code keeps calling libomp directly, and so pays nothing. Nor is a kernel followed, unless it has
//! a reduction or the user asked for counters or samples.
//!
//! OMPT would not do. It tells that a worker has left a region only at the next fork, and says
//! nothing of a reduction among four threads or fewer.
//!
//! Each thread has a stack of frames: a kernel that it launched, and the `regions` that it works in.
//! `reductions` and `locks` add up parts in the top frame. At each join the parts go to the thread
//! that forked, and the launching thread records them all when the kernel ends.

/// Defines a function with a variant `[caller]` of `interpose!` that is not exported.
macro_rules! with_caller {
    (fn $name:ident[$caller:ident]($($argument:ident: $type:ty),*) $body:block) => {
        #[unsafe(naked)]
        pub unsafe extern "C" fn $name() {
            unsafe extern "C" fn body($($argument: $type,)* caller: f64) {
                let $caller = caller.to_bits() as usize;
                $body
            }
            core::arch::naked_asm!(".cfi_startproc", "movq xmm0, [rsp]", "jmp {}", ".cfi_endproc", sym body)
        }
    };
}

mod image;
mod locks;
mod reductions;
mod regions;

pub use image::loaded as image_loaded;

use super::abi::Ident;
use crate::cpu::{self, Identity, Launch};
use crate::recorder::{self, Writer};
use crate::thread::Thread;
use offscope_trace::event::Kind;
use offscope_trace::threads::{LockWaits, Reduction};
use offscope_trace::units::{NameId, Nanos, SiteId};
use rustc_hash::FxHashMap;
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

static WATCHING: AtomicBool = AtomicBool::new(false);

/// Whether there is any reason to call [`begin_kernel`] and [`end_kernel`].
#[inline(always)]
pub fn is_watching() -> bool {
    WATCHING.load(Ordering::Relaxed)
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Key {
    thread: u32,
    site: SiteId,
}

/// What one thread has spent on one reduction, or at one place that takes a lock.
#[derive(Clone, Default)]
struct Part {
    time: Range<Nanos>,
    count: u64,
    waiting: Nanos,
    work: Nanos,
    combining: Nanos,
    /// The combining was not timed to its end, or the waits were sampled.
    is_inexact: bool,
    /// The addresses among which the locks lie. Empty for a reduction.
    locks: Range<usize>,
    /// The passes that found the lock held, where it can be tried.
    held: Option<u64>,
}

impl Part {
    fn absorb(&mut self, other: &Self) {
        self.time = self.time.start.min(other.time.start)..self.time.end.max(other.time.end);
        self.locks = self.locks.start.min(other.locks.start)..self.locks.end.max(other.locks.end);
        self.count += other.count;
        self.held = self.held.zip(other.held).map(|(own, other)| own + other);
        self.waiting += other.waiting;
        self.work += other.work;
        self.combining += other.combining;
        self.is_inexact |= other.is_inexact;
    }
}

/// A launch that its kernel's frame keeps alive. Counting the references would pass a cache line
/// from thread to thread in every region.
struct Lent(ManuallyDrop<Arc<Launch>>);

impl Lent {
    /// # Safety
    /// The result is not used once the kernel has ended.
    unsafe fn of(launch: &Arc<Launch>) -> Self {
        // SAFETY: the copy is never dropped.
        Self(ManuallyDrop::new(unsafe { std::ptr::read(launch) }))
    }
}

impl Clone for Lent {
    fn clone(&self) -> Self {
        // SAFETY: copies go to the kernel's regions, which end before it does.
        unsafe { Self::of(&self.0) }
    }
}

/// A thread's work in a kernel or region.
#[derive(Default)]
struct Frame {
    /// A kernel that this thread launched, and its launch where it is counted or sampled.
    own: Option<(Identity, Option<Arc<Launch>>)>,
    launch: Option<Lent>,
    began: Nanos,
    progress: reductions::Progress,
    parts: FxHashMap<Key, Part>,
}

impl Frame {
    fn add(&mut self, key: Key, part: &Part) {
        self.parts.entry(key).and_modify(|sum| sum.absorb(part)).or_insert_with(|| part.clone());
    }
}

#[derive(Default)]
pub struct State {
    /// Those past `depth` are over, and kept for their buffers.
    frames: Vec<Frame>,
    depth: usize,
    /// By the name of each kernel, whether it may have a reduction.
    reducing: FxHashMap<NameId, bool>,
    directives: reductions::Directives,
    locks: locks::Places,
    spare: Vec<regions::Handed>,
}

impl State {
    pub fn abandon_frames(&mut self) {
        *self = Self::default();
    }

    #[inline(always)]
    fn top(&mut self) -> Option<&mut Frame> {
        self.frames.get_mut(self.depth.wrapping_sub(1))
    }

    /// `directive` is that of a region, and all before `since` is ordered before the thread's work.
    fn push(
        &mut self,
        (writer, cpu): (&mut Writer, &mut cpu::State),
        launch: Option<Lent>,
        directive: *const Ident,
        since: Nanos,
    ) -> &mut Frame {
        self.settle_locks(writer);
        if let Some(Lent(launch)) = &launch {
            cpu.work_on(writer, launch, since);
        } else if self.top().is_some_and(|outer| outer.launch.is_some()) {
            cpu.stop(writer);
        }
        if self.depth == self.frames.len() {
            self.frames.push(Frame::default());
        }
        self.depth += 1;
        let frame = &mut self.frames[self.depth - 1];
        (frame.own, frame.launch, frame.began) = (None, launch, writer.now());
        frame.progress = reductions::Progress::new(directive, frame.began);
        frame
    }

    /// Returns the frame that is over. Its thread goes back to the launch of the frame below.
    fn pop(&mut self, writer: &mut Writer, cpu: &mut cpu::State) -> &mut Frame {
        self.settle_locks(writer);
        self.depth -= 1;
        let (below, [frame, ..]) = self.frames.split_at_mut(self.depth) else {
            unreachable!("it was pushed")
        };
        match (below.last().and_then(|outer| outer.launch.as_ref()), &frame.launch) {
            (Some(Lent(outer)), _) => cpu.work_on(writer, outer, writer.now()),
            (None, Some(_)) if frame.own.is_none() => cpu.pause(writer, image::has_tasks()),
            (None, Some(_)) => cpu.stop(writer),
            (None, None) => {}
        }
        frame
    }
}

/// Before the kernel's clock starts.
#[inline(never)]
pub fn begin_kernel(Thread { writer, openmp, inside, cpu, .. }: &mut Thread) {
    let Some(identity) = openmp.kernel_on_cpu() else { return };
    let launch = image::is_probing().then(|| cpu.launch(writer, identity)).flatten();
    let may_reduce = || image::may_reduce(&recorder::text_of(identity.kernel));
    if launch.is_some() || *inside.reducing.entry(identity.kernel).or_insert_with(may_reduce) {
        // SAFETY: it is kept in the frame, which ends with the kernel.
        let lent = launch.as_ref().map(|launch| unsafe { Lent::of(launch) });
        let since = if launch.is_some() { writer.now() } else { Nanos(0) };
        inside.push((writer, cpu), lent, std::ptr::null(), since).own = Some((identity, launch));
    }
}

/// After the kernel's own event, with its times.
#[inline(never)]
pub fn end_kernel(Thread { writer, openmp, inside, cpu, .. }: &mut Thread, time: Range<Nanos>) {
    let call = openmp.current().map(|call| call.scope.call);
    if inside.top().and_then(|frame| frame.own.as_ref()).is_none_or(|(own, _)| Some(own.call) != call) {
        return;
    }
    let frame = inside.pop(writer, cpu);
    let Some((identity, launch)) = frame.own.take() else { return };
    if let Some(launch) = launch {
        launch.finish(writer, time.clone());
    }
    if frame.parts.is_empty() {
        return;
    }
    let (kernel, shared) = (identity.kernel, locks::shared(&frame.parts));
    for (key, part) in frame.parts.drain() {
        let Part { count, waiting, work, combining, is_inexact, .. } = part;
        let kind = if part.locks.is_empty() {
            let (count, is_timed) = (count.try_into().unwrap_or(u32::MAX), !is_inexact);
            Kind::Reduction(Reduction {
                kernel,
                directive: key.site,
                count,
                work,
                combining,
                is_timed,
                barrier: waiting,
            })
        } else {
            let is_shared = shared.contains(&key);
            Kind::LockWaits(LockWaits {
                kernel,
                lock: key.site,
                is_shared,
                count,
                waited: waiting,
                is_estimate: is_inexact,
            })
        };
        let [start, end] =
            [part.time.start, part.time.end].map(|moment| moment.min(time.end).max(time.start));
        writer.record(&identity.event(key.thread, start..end, kind));
    }
}
