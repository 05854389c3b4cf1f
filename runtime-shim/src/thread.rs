//! Each thread's own state. When a thread ends, the next new one takes its state over.

use crate::guard::{guarded, lock};
use crate::lifecycle::PerProcess;
use crate::os::manners::Unnoticed;
use crate::recorder::{self, Writer};
use crate::{cpu, cuda, gomp, opencl, openmp, rocm};
use once_cell::race::OnceBox;
use std::cell::Cell;
use std::ffi::c_void;
use std::sync::Mutex;

pub struct Thread {
    pub writer: Writer,
    pub openmp: openmp::State,
    pub inside: openmp::inside::State,
    pub gomp: gomp::State,
    pub cpu: cpu::State,
    pub cuda: cuda::State,
    pub rocm: rocm::State,
    pub opencl: opencl::State,
}

// SAFETY: the pointers inside are into calls in progress, and are dropped with those calls.
unsafe impl Send for Thread {}

/// Marks a state that is in use, which a signal handler that offloads would find.
const BUSY: *mut Thread = std::ptr::dangling_mut();

// Rust's own thread-locals cost a call into the loader in a shared library. This one is at a fixed
// distance from the thread pointer, which Rust has no stable way to ask for.
core::arch::global_asm!(
    ".pushsection .tbss,\"awT\",@nobits",
    ".balign 8",
    ".globl offscope_current",
    ".hidden offscope_current",
    "offscope_current: .zero 8",
    ".popsection",
);

#[inline(always)]
fn current() -> &'static Cell<*mut Thread> {
    let cell: *const Cell<*mut Thread>;
    // SAFETY: this is the address of the calling thread's own word, which starts as null and lasts
    // through the thread's teardown. A `Cell` cannot be handed to another thread.
    unsafe {
        core::arch::asm!(
            "mov {0}, qword ptr fs:[0]",
            "add {0}, qword ptr [rip + offscope_current@GOTTPOFF]",
            out(reg) cell,
            options(pure, nomem, nostack),
        );
        &*cell
    }
}

// Boxed, because threads hold their state by address.
#[allow(clippy::vec_box)]
static IDLE: PerProcess<Mutex<Vec<Box<Thread>>>> = PerProcess::new();

/// Runs `work` on this thread's state. The first use in a process starts its trace.
#[inline(always)]
pub fn with<R>(work: impl FnOnce(&mut Thread) -> R) -> Option<R> {
    guarded(|| {
        let mut thread = Borrowed::new();
        if thread.0 == BUSY {
            recorder::lose(1);
            return None;
        } else if thread.0.is_null() {
            thread.0 = adopt();
        }
        // SAFETY: the state is this thread's, and the mark keeps any second use out.
        Some(work(unsafe { &mut *thread.0 }))
    })?
}

/// What the thread's word held before it was marked. A panic puts it back too.
struct Borrowed(*mut Thread, &'static Cell<*mut Thread>);

impl Borrowed {
    #[inline(always)]
    fn new() -> Self {
        let current = current();
        Self(current.replace(BUSY), current)
    }
}

impl Drop for Borrowed {
    #[inline(always)]
    fn drop(&mut self) {
        self.1.set(self.0);
    }
}

/// Once tracing is off, no call will be closed. Those that are open may hold a lock that other threads
/// wait for, or have threads reading memory that the program is about to free.
pub fn abandon_calls() {
    let thread = Borrowed::new();
    if thread.0 != BUSY && !thread.0.is_null() {
        // SAFETY: as in `with`.
        let thread = unsafe { &mut *thread.0 };
        thread.openmp.abandon_calls();
        thread.cuda.abandon_calls();
    }
}

/// In a forked child, whose state still points into its parent's trace.
pub fn forget() {
    current().set(std::ptr::null_mut());
}

#[cold]
fn adopt() -> *mut Thread {
    static KEY: OnceBox<Option<libc::pthread_key_t>> = OnceBox::new();
    let _unnoticed = Unnoticed::new();
    let idle = lock(IDLE.get_or_init(Mutex::default)).pop();
    let mut thread = idle.unwrap_or_else(|| {
        Box::new(Thread {
            writer: Writer::new(),
            openmp: Default::default(),
            inside: Default::default(),
            gomp: Default::default(),
            cpu: Default::default(),
            cuda: Default::default(),
            rocm: Default::default(),
            opencl: Default::default(),
        })
    });
    thread.writer.thread = crate::os::thread_id();
    // SAFETY: the key is ours. One that is set during teardown has its destructor run again.
    unsafe {
        let create = |mut key| (libc::pthread_key_create(&mut key, Some(release)) == 0).then_some(key);
        if let Some(key) = KEY.get_or_init(|| Box::new(create(0))) {
            libc::pthread_setspecific(*key, BUSY.cast());
        }
    }
    Box::into_raw(thread)
}

unsafe extern "C" fn release(_: *mut c_void) {
    let thread = current().replace(std::ptr::null_mut());
    if !thread.is_null() && thread != BUSY {
        guarded(|| {
            let _unnoticed = Unnoticed::new();
            // SAFETY: `adopt` made the pointer from a box, and nothing else holds it now.
            let mut thread = unsafe { Box::from_raw(thread) };
            thread.openmp.abandon_calls();
            thread.inside.abandon_frames();
            thread.gomp.abandon_calls();
            thread.cpu.release(&mut thread.writer);
            thread.cuda.abandon_calls();
            thread.rocm.abandon_calls(&mut thread.writer);
            thread.writer.mark_finished();
            lock(IDLE.get_or_init(Mutex::default)).push(thread);
        });
    }
}
