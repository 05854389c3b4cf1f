//! Hashes the whole contents of transfers.
//!
//! A range is hashed in blocks, whose hashes are summed. Any number of threads can therefore share
//! a large range, and get the digest that one would.

mod block;

use crate::guard::{guarded, panic_point};
use crate::lifecycle;
use crate::os::manners::Unnoticed;
use offscope_trace::settings;
use offscope_trace::units::Digest;
use once_cell::race::OnceBox;
use std::cell::Cell;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};

/// From this many bytes on, hashing takes long enough to be an event.
pub const TIMED_FROM: usize = 16 << 10;
/// Each so many bytes pay for starting a thread.
const SHARED_FROM: usize = 4 << 20;
const MOST_HELPERS: usize = 7;
const BLOCK: usize = 128 << 10;

/// The process's secret key.
#[derive(Clone, Copy)]
pub struct Hasher([u64; 3]);

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Direct,
    /// Through the kernel, which refuses what the host cannot read and raises no signal.
    Careful,
}

impl Hasher {
    /// `None` where the user has asked that contents be left unread.
    pub fn get() -> Option<Self> {
        static HASHER: OnceBox<Option<Hasher>> = OnceBox::new();
        *HASHER.get_or_init(|| {
            let random = RandomState::new();
            let key = || Self([0, 1, 2].map(|word| random.hash_one(word) | 1));
            Box::new(lifecycle::variable(settings::NO_CONTENTS).is_none().then(key))
        })
    }

    /// # Safety
    /// With direct access, the range is readable.
    #[inline(always)]
    pub unsafe fn digest(self, address: usize, bytes: usize, access: Access) -> Digest {
        // SAFETY: as the caller promises.
        unsafe {
            if (1..=BLOCK).contains(&bytes) && access == Access::Direct {
                self.seal(self.block(0, std::slice::from_raw_parts(address as *const u8, bytes)))
            } else {
                self.begin(address, bytes, access).finish()
            }
        }
    }

    /// Sets threads to work on a large range, if this one may run on other processors too.
    ///
    /// # Safety
    /// With direct access, the range is readable until the reading is finished or dropped.
    #[inline(never)]
    pub unsafe fn begin(self, address: usize, bytes: usize, access: Access) -> Reading {
        let process = if bytes >= SHARED_FROM { std::process::id() } else { 0 };
        let job =
            Arc::new(Job { hasher: self, address, bytes, access, process, progress: Progress::default() });
        if bytes >= SHARED_FROM {
            let _unnoticed = Unnoticed::new();
            let is_guarded = LATEST.try_with(|latest| latest.set(Some(Reading(job.clone())))).is_ok();
            for _ in
                0..(bytes / SHARED_FROM).min(MOST_HELPERS).min(if is_guarded { processors() - 1 } else { 0 })
            {
                let job = job.clone();
                // Without the thread, the work is left to the others.
                let _ = crate::os::threads::spawn(move || job.help());
            }
        }
        Reading(job)
    }

    #[inline(always)]
    fn block(self, number: usize, bytes: &[u8]) -> u64 {
        block::hash(self.0[0].wrapping_add(number as u64), bytes)
    }

    /// XXH3 of a few bytes can be undone, so that one known value would give its seed away.
    #[inline(always)]
    fn seal(self, sum: u64) -> Digest {
        let product = u128::from(sum ^ self.0[1]) * u128::from(self.0[2]);
        Digest::new(product as u64 ^ (product >> 64) as u64)
    }
}

/// No thread touches the range once this has gone.
pub struct Reading(Arc<Job>);

impl Reading {
    /// Hashes what the other threads have left.
    pub fn finish(self) -> Digest {
        let job = self.0.clone();
        job.work();
        drop(self);
        let Progress { sum, failed, .. } = &job.progress;
        if failed.load(Ordering::Relaxed) {
            Digest::NONE
        } else {
            job.hasher.seal(sum.load(Ordering::Relaxed))
        }
    }
}

impl Drop for Reading {
    fn drop(&mut self) {
        self.0.stop();
    }
}

thread_local! {
    /// A signal handler may call `exit` in the middle of a reading. That ends the thread's own variables
    /// first, and then those that the range may belong to.
    static LATEST: Cell<Option<Reading>> = const { Cell::new(None) };
}

struct Job {
    hasher: Hasher,
    address: usize,
    bytes: usize,
    access: Access,
    process: u32,
    progress: Progress,
}

#[derive(Default)]
struct Progress {
    taken: AtomicUsize,
    /// The other threads that are at work.
    helpers: AtomicUsize,
    sum: AtomicU64,
    failed: AtomicBool,
}

impl Job {
    fn blocks(&self) -> usize {
        self.bytes.div_ceil(BLOCK)
    }

    fn help(&self) {
        self.progress.helpers.fetch_add(1, Ordering::SeqCst);
        if guarded(|| self.work()).is_none() {
            self.progress.failed.store(true, Ordering::Relaxed);
        }
        self.progress.helpers.fetch_sub(1, Ordering::SeqCst);
    }

    /// A helper that starts later finds no block to take. A forked child has none to wait for.
    fn stop(&self) {
        self.progress.taken.store(self.blocks(), Ordering::SeqCst);
        while self.progress.helpers.load(Ordering::SeqCst) > 0 && self.process == std::process::id() {
            std::thread::yield_now();
        }
    }

    fn work(&self) {
        panic_point();
        let (progress, mut copy) = (&self.progress, Vec::new());
        while !progress.failed.load(Ordering::Relaxed)
            && let number = progress.taken.fetch_add(1, Ordering::SeqCst)
            && number < self.blocks()
        {
            // From the end, which a copy has left in the caches.
            let number = self.blocks() - 1 - number;
            let (start, length) = (self.address + number * BLOCK, BLOCK.min(self.bytes - number * BLOCK));
            let block = match self.access {
                // SAFETY: `begin` was promised the range until the job is stopped.
                Access::Direct => Some(unsafe { std::slice::from_raw_parts(start as *const u8, length) }),
                Access::Careful => read_carefully(start, length, &mut copy),
            };
            match block {
                Some(block) => {
                    _ = progress.sum.fetch_add(self.hasher.block(number, block), Ordering::Relaxed)
                }
                None => progress.failed.store(true, Ordering::Relaxed),
            }
        }
    }
}

fn read_carefully(start: usize, length: usize, copy: &mut Vec<u8>) -> Option<&[u8]> {
    copy.resize(length, 0);
    crate::os::read_through_kernel(start, copy).ok().map(|()| &copy[..])
}

/// Those on which the calling thread may run, and so any thread that it starts.
fn processors() -> usize {
    // SAFETY: the set is plain data of that size.
    unsafe {
        let mut set = std::mem::zeroed();
        libc::sched_getaffinity(0, size_of::<libc::cpu_set_t>(), &mut set);
        libc::CPU_COUNT(&set).max(1) as usize
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    const HASHER: Hasher = Hasher([0x9e37_79b9_7f4a_7c15, 0xc2b2_ae3d_27d4_eb4f, 0x1656_67b1_9e37_79f9]);

    fn digest(bytes: &[u8], access: Access) -> Digest {
        // SAFETY: the slice is readable.
        unsafe { HASHER.digest(bytes.as_ptr() as usize, bytes.len(), access) }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 32, ..crate::seeded() })]

        #[test]
        fn every_byte_counts_however_it_is_read(length in 1..2 * SHARED_FROM, shift in 0..20usize, at: prop::sample::Index) {
            let mut bytes = vec![0; (length >> shift).max(1)];
            let (before, at) = (digest(&bytes, Access::Direct), at.index(bytes.len()));
            prop_assert_eq!(digest(&bytes, Access::Careful), before);
            bytes[at] = 1;
            prop_assert_ne!(digest(&bytes, Access::Direct), before);
        }
    }

    #[test]
    fn the_order_of_blocks_counts() {
        let [a, b] = [[1, 2], [2, 1]].map(|values| values.map(|value| vec![value; BLOCK]).concat());
        assert_ne!(digest(&a, Access::Direct), digest(&b, Access::Direct));
    }

    #[test]
    fn unreadable_memory_has_no_digest() {
        // SAFETY: careful access takes any range.
        assert_eq!(unsafe { HASHER.digest(4096, 2 * SHARED_FROM, Access::Careful) }, Digest::NONE);
    }
}
