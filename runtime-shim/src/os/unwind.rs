//! Walks this thread's stack, with the unwinder that the program itself uses.

use std::ffi::c_void;

type Step = unsafe extern "C" fn(*mut c_void, *mut c_void) -> i32;

unsafe extern "C" {
    fn _Unwind_Backtrace(step: Step, state: *mut c_void) -> i32;
    fn _Unwind_GetIP(context: *mut c_void) -> usize;
    fn _Unwind_GetCFA(context: *mut c_void) -> usize;
    fn _Unwind_GetGR(context: *mut c_void, register: i32) -> usize;
}

/// By DWARF's numbers. A call leaves the other registers undefined.
const PRESERVED: [u16; 6] = [3, 6, 12, 13, 14, 15];

/// A function, as it will be when its call returns.
pub struct Context(*mut c_void);

impl Context {
    pub fn address(&self) -> usize {
        // SAFETY: a context is only lent while the unwinder holds it.
        unsafe { _Unwind_GetIP(self.0) }
    }

    pub fn stack_pointer(&self) -> usize {
        // SAFETY: as above.
        unsafe { _Unwind_GetCFA(self.0) }
    }

    /// Each with its number.
    pub fn preserved_registers(&self) -> [(u16, usize); PRESERVED.len()] {
        // SAFETY: as above, and the unwinder knows these registers.
        PRESERVED.map(|number| (number, unsafe { _Unwind_GetGR(self.0, number.into()) }))
    }
}

/// Goes outwards for as long as `goes_on` says so.
pub fn walk<F: FnMut(&Context) -> bool>(mut goes_on: F) {
    unsafe extern "C" fn step<F: FnMut(&Context) -> bool>(context: *mut c_void, goes_on: *mut c_void) -> i32 {
        const END_OF_STACK: i32 = 5;
        // SAFETY: the unwinder passes back the closure.
        let goes_on = unsafe { &mut *goes_on.cast::<F>() };
        if goes_on(&Context(context)) { 0 } else { END_OF_STACK }
    }
    // SAFETY: `step` gets the closure back under its own type.
    unsafe { _Unwind_Backtrace(step::<F>, (&raw mut goes_on).cast()) };
}
