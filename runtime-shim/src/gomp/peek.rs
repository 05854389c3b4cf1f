//! Reads the program's memory through the kernel, where a pointer may not have its value yet.

use std::ffi::c_void;

pub fn peek(address: usize) -> Option<usize> {
    let mut word = [0];
    read(address, &mut word).then_some(word[0])
}

pub fn peek_all(address: usize, count: usize) -> Option<Vec<usize>> {
    let mut words = vec![0; count];
    read(address, &mut words).then_some(words)
}

fn read(address: usize, words: &mut [usize]) -> bool {
    let bytes = size_of_val(words);
    let range = |start: *mut c_void| libc::iovec { iov_base: start, iov_len: bytes };
    let (to, from) = (range(words.as_mut_ptr().cast()), range(address as _));
    // SAFETY: the kernel checks the source, and the destination is ours.
    unsafe {
        let errno = *libc::__errno_location();
        let read = libc::process_vm_readv(libc::getpid(), &to, 1, &from, 1, 0);
        *libc::__errno_location() = errno;
        read == bytes as isize
    }
}
