//! Times the calls in which a rank waits for others.
//!
//! Every argument of these functions is an integer or a pointer, in each MPI and each language. So
//! they are passed on unread, and no ABI need be known.

mod functions;
mod imports;

pub use imports::bind;

use crate::clock::Clock;
use crate::guard::{self, guarded};
use crate::os::beneath::Beneath;
use crate::ranges::{self, Happening};
use crate::{os, recorder, thread};
use offscope_trace::units::Nanos;
use std::cell::Cell;

/// `MPI_ERR_OTHER` in MPICH, and an error in any MPI.
const NO_MPI: usize = 15;

pub struct Function {
    /// As C spells it.
    pub name: &'static str,
    beneath: Beneath,
}

/// The arguments past the sixth. Fortran's `MPI_Sendrecv` has 13, the most of all. For a function
/// with fewer, the rest is some of its caller's frame.
#[repr(C)]
struct OnStack([u8; 64]);

impl OnStack {
    /// # Safety
    /// `top` is where the call's return address lies.
    unsafe fn above(top: usize) -> Self {
        const PAGE: usize = 4096;
        let (mut rest, start) = (Self([0; 64]), top + size_of::<usize>());
        // A fiber's stack may end with the page, and then holds no argument past it.
        let in_page = (PAGE - top % PAGE - size_of::<usize>()).min(rest.0.len());
        let length =
            if in_page < rest.0.len() && os::is_unreadable(start + in_page) { in_page } else { rest.0.len() };
        // SAFETY: those bytes are of the caller's stack.
        unsafe { std::ptr::copy_nonoverlapping(start as *const u8, rest.0.as_mut_ptr(), length) };
        rest
    }
}

thread_local! {
    /// One binding may be built on another, and a collective on sends and receives.
    static IS_INSIDE: Cell<bool> = const { Cell::new(false) };
}

/// Ends with the call, even one that an error handler leaves by an exception.
struct Timed {
    function: &'static Function,
    caller: usize,
    start: Nanos,
}

impl Timed {
    fn begin(function: &'static Function, caller: usize) -> Option<Self> {
        if guard::has_failed() || IS_INSIDE.get() {
            return None;
        }
        let start = guarded(|| Clock::get().now())?;
        if recorder::has_started() {
            thread::with(|thread| {
                let site = ranges::site_of(&mut thread.writer, function, caller);
                thread.writer.mark_unfinished(site, start);
            });
        }
        IS_INSIDE.set(true);
        Some(Self { function, caller, start })
    }
}

impl Drop for Timed {
    fn drop(&mut self) {
        IS_INSIDE.set(false);
        guarded(|| ranges::note(self.start..Clock::get().now(), Happening::Mpi(self.function, self.caller)));
    }
}

/// A trampoline has put the stack pointer and the function in floating-point registers.
#[allow(clippy::too_many_arguments)]
unsafe extern "C-unwind" fn pass_on(
    a: usize,
    b: usize,
    c: usize,
    d: usize,
    e: usize,
    f: usize,
    top: f64,
    function: f64,
) -> usize {
    type Next = unsafe extern "C-unwind" fn(usize, usize, usize, usize, usize, usize, OnStack) -> usize;
    let top = top.to_bits() as usize;
    // SAFETY: the trampoline passes the top of the stack as the call left it, and its own static.
    let (caller, rest, function) =
        unsafe { (*(top as *const usize), OnStack::above(top), &*(function.to_bits() as *const Function)) };
    let Some(next) = function.beneath.find(caller) else { return NO_MPI };
    let _timed = Timed::begin(function, caller);
    // SAFETY: the function finds its arguments where the program put them, and ignores the others.
    unsafe { std::mem::transmute::<usize, Next>(next)(a, b, c, d, e, f, rest) }
}
