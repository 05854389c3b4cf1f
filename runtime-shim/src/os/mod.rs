//! Living inside another program: its loader, stack, signals and standard error.

#[macro_use]
pub mod interpose;

pub mod beneath;
pub mod images;
pub mod imports;
pub mod manners;
pub mod modules;
pub mod stack;
pub mod threads;
pub mod unloads;
pub mod unwind;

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

/// Reads this process's memory in a way that fails where a plain read would raise a signal.
pub fn read_through_kernel(address: usize, copy: &mut [u8]) -> std::io::Result<()> {
    let [to, from] = [copy.as_mut_ptr().cast(), address as *mut _]
        .map(|iov_base| libc::iovec { iov_base, iov_len: copy.len() });
    // SAFETY: the copy has that length, and the kernel checks the other range.
    unsafe {
        let errno = *libc::__errno_location();
        let result = match libc::process_vm_readv(thread_id() as i32, &to, 1, &from, 1, 0) {
            ..0 => Err(std::io::Error::last_os_error()),
            read if read as usize == copy.len() => Ok(()),
            _ => Err(std::io::Error::from_raw_os_error(libc::EFAULT)),
        };
        *libc::__errno_location() = errno;
        result
    }
}

/// False where the kernel does not say.
pub fn is_unreadable(address: usize) -> bool {
    read_through_kernel(address, &mut [0]).is_err_and(|error| error.raw_os_error() == Some(libc::EFAULT))
}
