//! The shim's allocator: the program's own, and a reserve for when that refuses.
//!
//! Rust answers a refusal by aborting. So the first one turns tracing off, and the reserve lets the
//! work in progress finish and later calls be passed on. Until then its pages are never touched.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::UnsafeCell;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering};

const BYTES: usize = 8 << 20;
const PAGE: usize = 4096;
/// More free blocks of one size than this are given up.
const KEPT: usize = 64;

/// It takes no lock, which a fork could strand.
#[repr(C, align(4096))]
struct Reserve {
    bytes: UnsafeCell<[u8; BYTES]>,
    used: AtomicUsize,
    /// By the logarithm of their size.
    free: [[AtomicPtr<u8>; KEPT]; BYTES.ilog2() as usize + 1],
}

// SAFETY: each part of the bytes has one owner at a time.
unsafe impl Sync for Reserve {}

static RESERVE: Reserve = Reserve {
    bytes: UnsafeCell::new([0; BYTES]),
    used: AtomicUsize::new(0),
    free: [const { [const { AtomicPtr::new(null_mut()) }; KEPT] }; _],
};

impl Reserve {
    #[inline(always)]
    fn holds(&self, block: *mut u8) -> bool {
        (block as usize).wrapping_sub(self.bytes.get() as usize) < BYTES
    }

    fn size_for(layout: Layout) -> usize {
        layout.pad_to_align().size().next_power_of_two()
    }

    #[cold]
    fn take(&self, layout: Layout) -> Option<*mut u8> {
        let size = Some(Self::size_for(layout)).filter(|_| layout.align() <= PAGE)?;
        let mut free =
            self.free.get(size.ilog2() as usize)?.iter().map(|slot| slot.swap(null_mut(), Ordering::Acquire));
        free.find(|block| !block.is_null()).or_else(|| {
            let start = |used: usize| used.next_multiple_of(size.min(PAGE));
            let grow = |used| Some(start(used) + size).filter(|end| *end <= BYTES);
            let used = self.used.fetch_update(Ordering::Relaxed, Ordering::Relaxed, grow).ok()?;
            Some(self.bytes.get().cast::<u8>().wrapping_add(start(used)))
        })
    }

    #[cold]
    fn give_back(&self, block: *mut u8, layout: Layout) {
        let keep = |slot: &AtomicPtr<u8>| {
            slot.compare_exchange(null_mut(), block, Ordering::Release, Ordering::Relaxed).is_ok()
        };
        let _ = self.free[Self::size_for(layout).ilog2() as usize].iter().any(keep);
    }
}

/// A zeroed block, or null where even the reserve has none.
#[cold]
fn rescue(layout: Layout) -> *mut u8 {
    let Some(block) = RESERVE.take(layout) else { return null_mut() };
    crate::guard::fail("memory ran out");
    // SAFETY: the block has at least that size.
    unsafe { block.write_bytes(0, layout.size()) };
    block
}

struct Allocator;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

// SAFETY: each block fits its layout, and goes back to where it came from.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as the caller promises.
        let block = unsafe { System.alloc(layout) };
        if block.is_null() { rescue(layout) } else { block }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as the caller promises.
        let block = unsafe { System.alloc_zeroed(layout) };
        if block.is_null() { rescue(layout) } else { block }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        if RESERVE.holds(block) {
            RESERVE.give_back(block, layout)
        } else {
            // SAFETY: as the caller promises.
            unsafe { System.dealloc(block, layout) }
        }
    }

    unsafe fn realloc(&self, old: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as the caller promises. A refusal leaves the old block as it was.
        unsafe {
            let mut new = if RESERVE.holds(old) { null_mut() } else { System.realloc(old, layout, size) };
            if new.is_null() {
                new = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
                if !new.is_null() {
                    new.copy_from_nonoverlapping(old, layout.size().min(size));
                    self.dealloc(old, layout);
                }
            }
            new
        }
    }
}
