//! Recognises a call path for the price of a few loads.
//!
//! Unwinding takes microseconds, so it is done once for each path. It tells where on the stack
//! the return addresses lie. A later call that finds the same addresses in the same places has
//! come the same way.

use super::manners::Unnoticed;
use super::unloads;
use rustc_hash::FxHashMap;
use std::cell::Cell;

/// Takes in the tracer's and driver's own frames, about a dozen.
const MAX_FRAMES: usize = 28;
/// More paths than this empty the cache, which bounds its memory.
const MAX_PATHS: usize = 1 << 14;

pub struct Paths<T, const FRAMES: usize = MAX_FRAMES> {
    /// By key and depth: the distances of a path's return addresses from the top of the stack.
    layouts: FxHashMap<(u32, usize), Vec<Box<[u32]>>>,
    /// By a hash of the key and the return addresses.
    known: FxHashMap<u64, T>,
    generation: u32,
}

impl<T, const FRAMES: usize> Default for Paths<T, FRAMES> {
    fn default() -> Self {
        Self { layouts: FxHashMap::default(), known: FxHashMap::default(), generation: unloads::generation() }
    }
}

impl<T: Copy, const FRAMES: usize> Paths<T, FRAMES> {
    /// What `learn` made of the current path's return addresses, when first seen under this key.
    #[inline(never)]
    pub fn identify(&mut self, key: u32, learn: impl FnOnce(&[usize]) -> T) -> T {
        if self.generation != unloads::generation() {
            *self = Self::default();
        }
        let marker = 0u8;
        let here = std::hint::black_box(&raw const marker) as usize;
        let (bottom, top) = bounds();
        // A coroutine's stack has no known end, so that nothing above `here` is safe to read.
        let depth = (bottom..top).contains(&here).then(|| top - here);
        for layout in depth.and_then(|depth| self.layouts.get(&(key, depth))).into_iter().flatten() {
            // SAFETY: a layout of this depth lies between `here` and the top of this thread's stack.
            let addresses = layout
                .iter()
                .map(|below| unsafe { ((top - *below as usize) as *const usize).read_volatile() });
            if let Some(found) = self.known.get(&hash(key, addresses)) {
                return *found;
            }
        }

        let _unnoticed = Unnoticed::new();
        let (places, addresses): (Vec<_>, Vec<_>) =
            unwind(FRAMES).into_iter().filter(|(place, _)| *place > here).unzip();
        if self.known.len() >= MAX_PATHS {
            *self = Self::default();
        }
        let layout: Option<Box<[u32]>> = places
            .iter()
            .map(|place| u32::try_from(top.checked_sub(*place).filter(|below| *below >= 8)?).ok())
            .collect();
        if let (Some(depth), Some(layout)) = (depth, layout) {
            let layouts = self.layouts.entry((key, depth)).or_default();
            if !layouts.contains(&layout) {
                layouts.push(layout);
            }
        }
        *self.known.entry(hash(key, addresses.iter().copied())).or_insert_with(|| learn(&addresses))
    }
}

#[inline(always)]
fn hash(key: u32, addresses: impl Iterator<Item = usize>) -> u64 {
    addresses.fold(key.into(), |hash: u64, address| {
        (hash.rotate_left(23) ^ address as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    })
}

/// Each return address, after the place where it lies.
fn unwind(most: usize) -> Vec<(usize, usize)> {
    let mut frames = Vec::with_capacity(most);
    super::unwind::walk(|context| {
        if context.address() != 0 {
            frames.push((context.stack_pointer().wrapping_sub(8), context.address()));
        }
        frames.len() < most
    });
    frames
}

/// The lowest address of this thread's stack, and the one past its highest.
fn bounds() -> (usize, usize) {
    thread_local!(static BOUNDS: Cell<Option<(usize, usize)>> = const { Cell::new(None) });
    BOUNDS.get().unwrap_or_else(|| {
        let _unnoticed = Unnoticed::new();
        let (mut bottom, mut size) = (std::ptr::null_mut(), 0);
        // SAFETY: the attributes are used only once they are filled in.
        unsafe {
            let mut attributes = std::mem::zeroed();
            if libc::pthread_getattr_np(libc::pthread_self(), &mut attributes) == 0 {
                libc::pthread_attr_getstack(&attributes, &mut bottom, &mut size);
                libc::pthread_attr_destroy(&mut attributes);
            }
        }
        let bounds = (bottom as usize, bottom as usize + size);
        BOUNDS.set(Some(bounds));
        bounds
    })
}
