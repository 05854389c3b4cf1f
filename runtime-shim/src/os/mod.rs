//! Living inside another program: its loader, stack, signals and standard error.

#[macro_use]
pub mod interpose;

pub mod beneath;
pub mod images;
pub mod imports;
pub mod manners;
pub mod modules;
pub mod stack;

use std::borrow::Cow;
use std::ffi::{CStr, c_char};

/// # Safety
/// `pointer` is null, or a C string that lives for `'a`.
pub unsafe fn text<'a>(pointer: *const c_char) -> Option<Cow<'a, str>> {
    // SAFETY: as the caller promises.
    (!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer) }.to_string_lossy())
}

pub fn thread_id() -> u32 {
    // SAFETY: the call has no arguments, and cannot fail.
    unsafe { libc::syscall(libc::SYS_gettid) as u32 }
}
