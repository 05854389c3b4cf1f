//! Linux's perf events, held so that the program neither notices nor loses by them.

use perf_event_open_sys::bindings::{self, perf_event_attr, perf_event_mmap_page};
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, IntoRawFd, OwnedFd, RawFd};
use std::sync::atomic::{AtomicU64, Ordering};

pub const PAGE: usize = 4096;

/// An event of a thread's user code, which needs no privilege.
pub fn attributes(kind: u32, config: u64) -> perf_event_attr {
    let mut attributes =
        perf_event_attr { type_: kind, size: bindings::PERF_ATTR_SIZE_VER3, config, ..Default::default() };
    attributes.set_exclude_kernel(1);
    attributes.set_exclude_hv(1);
    attributes
}

/// Thread 0 is the calling one.
pub fn open(mut attributes: perf_event_attr, thread: u32, leader: Option<&OwnedFd>) -> io::Result<OwnedFd> {
    let (leader, flags) = (leader.map_or(-1, AsRawFd::as_raw_fd), bindings::PERF_FLAG_FD_CLOEXEC.into());
    // SAFETY: the attributes are whole, and a descriptor that comes back is new.
    unsafe {
        match perf_event_open_sys::perf_event_open(&mut attributes, thread as i32, -1, leader, flags) {
            -1 => Err(io::Error::last_os_error()),
            descriptor => Ok(OwnedFd::from_raw_fd(descriptor)),
        }
    }
}

/// Why an event could not be opened or mapped, and what to do.
pub fn explain(error: &io::Error) -> String {
    let level = std::fs::read_to_string("/proc/sys/kernel/perf_event_paranoid").unwrap_or_default();
    match (error.raw_os_error(), level.trim().parse::<i32>()) {
        (Some(libc::EACCES | libc::EPERM), Ok(level @ 3..)) => format!(
            "kernel.perf_event_paranoid is {level}, which forbids perf events. \
             Fix: sudo sysctl kernel.perf_event_paranoid=2"
        ),
        (Some(libc::EACCES | libc::EPERM), _) => "perf_event_open is forbidden. It needs \
             `sudo sysctl kernel.perf_event_paranoid=2` or lower, and a container must allow the call, \
             as Docker does with --cap-add PERFMON"
            .into(),
        (Some(libc::ENOSYS), _) => "this kernel or sandbox has no perf events".into(),
        (Some(libc::EMFILE), _) => "the program has no descriptor left. Fix: raise `ulimit -n`".into(),
        _ => error.to_string(),
    }
}

/// An event's pages. They keep it alive without a descriptor, and a forked child does not get them.
pub struct Pages(memmap2::MmapRaw);

impl Pages {
    /// The number of pages for records is zero or a power of two.
    pub fn of(event: &OwnedFd, for_records: usize) -> io::Result<Self> {
        let mapped = memmap2::MmapOptions::new().len((1 + for_records) * PAGE).map_raw(event);
        mapped.map(Self).map_err(|error| match error.raw_os_error() {
            Some(libc::EPERM) => io::Error::other(
                "perf's memory is used up. Fix: raise `ulimit -l` or kernel.perf_event_mlock_kb",
            ),
            _ => error,
        })
    }

    #[inline]
    pub fn has_records(&self) -> bool {
        let [head, tail] = self.ends();
        head.load(Ordering::Relaxed) != tail.load(Ordering::Relaxed)
    }

    /// Changes whenever the event is put on a processor with its thread.
    #[inline]
    pub fn version(&self) -> u32 {
        // SAFETY: the first page is that structure.
        unsafe { (&raw const (*self.0.as_ptr().cast::<perf_event_mmap_page>()).lock).read_volatile() }
    }

    /// Takes each record out, and visits its type and the words after its header.
    pub fn take_records(&mut self, mut visit: impl FnMut(u32, &[u64])) {
        let ([head, tail], words) = (self.ends(), (self.0.len() - PAGE) / 8);
        let (end, mut at) = (head.load(Ordering::Acquire) / 8, tail.load(Ordering::Relaxed) / 8);
        // SAFETY: the word is in the ring, and the kernel leaves alone what lies between tail and head.
        let word =
            |at: u64| unsafe { self.0.as_ptr().add(PAGE).cast::<u64>().add(at as usize % words).read() };
        let mut body = [0; 32];
        while at < end {
            let header = word(at);
            let length = (header >> 51).max(1);
            let body = &mut body[..(length as usize - 1).min(32)];
            body.iter_mut().zip(at + 1..).for_each(|(copy, at)| *copy = word(at));
            visit(header as u32, body);
            at += length;
        }
        tail.store(8 * end, Ordering::Release);
    }

    #[inline]
    fn ends(&self) -> [&AtomicU64; 2] {
        let page = self.0.as_mut_ptr().cast::<perf_event_mmap_page>();
        // SAFETY: the first page is that structure, and lives as long as `self`.
        unsafe {
            [&raw mut (*page).data_head, &raw mut (*page).data_tail].map(|end| AtomicU64::from_ptr(end))
        }
    }
}

/// A descriptor that stays open. The program may close it and get its number for a file of its own,
/// so each use first asks whether it is still the event.
pub struct Kept {
    descriptor: RawFd,
    id: u64,
}

impl Kept {
    /// Moves the descriptor out of the way of the low numbers, which the program may expect.
    pub fn new(event: OwnedFd) -> io::Result<Self> {
        // SAFETY: the calls only read a limit and copy our own descriptor.
        let moved = unsafe {
            let mut limit = std::mem::zeroed();
            libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit);
            let lowest = limit.rlim_cur.min(1024) as i32 / 2;
            match libc::fcntl(event.as_raw_fd(), libc::F_DUPFD_CLOEXEC, lowest) {
                -1 => return Err(io::Error::last_os_error()),
                moved => OwnedFd::from_raw_fd(moved),
            }
        };
        let id = id_of(moved.as_raw_fd()).ok_or_else(io::Error::last_os_error)?;
        Ok(Self { descriptor: moved.into_raw_fd(), id })
    }

    /// False if the event is gone.
    #[inline]
    pub fn read(&self, words: &mut [u64]) -> bool {
        let bytes = size_of_val(words);
        // SAFETY: the buffer has that length. The C library's `read` would be a cancellation point.
        self.is_ours()
            && unsafe { libc::syscall(libc::SYS_read, self.descriptor, words.as_mut_ptr(), bytes) }
                == bytes as i64
    }

    #[inline]
    fn is_ours(&self) -> bool {
        id_of(self.descriptor) == Some(self.id)
    }
}

impl Drop for Kept {
    fn drop(&mut self) {
        if self.is_ours() {
            // SAFETY: the descriptor is ours.
            unsafe { libc::syscall(libc::SYS_close, self.descriptor) };
        }
    }
}

/// Leaves `errno` as it was.
#[inline]
fn id_of(descriptor: RawFd) -> Option<u64> {
    let mut id = 0;
    // SAFETY: the request writes one word, and means nothing to any other kind of file.
    unsafe {
        let errno = *libc::__errno_location();
        let status = perf_event_open_sys::ioctls::ID(descriptor, &mut id);
        *libc::__errno_location() = errno;
        (status == 0).then_some(id)
    }
}
