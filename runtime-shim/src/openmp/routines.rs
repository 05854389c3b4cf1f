//! The `omp_target_*` routines that allocate or move data.

use super::abi::Entry;
use super::calls::Opener;
use super::constructs::{enter, leave};
use super::pending::{self, Request};
use super::sites::Origin;
use super::{devices, libraries};
use crate::gomp::{self, Older};
use crate::thread;
use offscope_trace::units::DeviceId;
use std::ops::Range;

/// The work that an asynchronous routine leaves to a helper thread.
struct Later {
    destination: (i32, Range<usize>),
    source: Option<(i32, Range<usize>)>,
    bytes: usize,
}

/// As [`enter`]. OpenMP runtimes that are neither LLVM's nor GCC's are left alone.
fn enter_routine(
    entry: Entry,
    caller: usize,
    later: impl FnOnce() -> Option<Later>,
) -> Option<(usize, bool)> {
    if !libraries::is_in_use() {
        return Some((libraries::function(entry, caller)?, false));
    }
    let origin = Origin { entry, caller, location: std::ptr::null(), region: 0 };
    let place = |(device, range): (i32, Range<usize>)| (DeviceId::openmp(device.into()), range);
    let describe = |call: &mut super::calls::Call| {
        let Some(Later { destination, source, bytes }) = later() else { return };
        let (destination, source) = (place(destination), source.map(place));
        if bytes > 0 && source.iter().chain([&destination]).any(|(device, _)| devices::exists(*device)) {
            pending::add(Request {
                call: call.scope.call,
                site: call.scope.site,
                destination,
                source,
                bytes_left: bytes,
            });
        }
    };
    // SAFETY: there is no location, and there are no clauses.
    unsafe { enter(origin, Opener::Routine, None, describe) }
}

macro_rules! routines {
    ($($name:ident: $entry:ident($($argument:ident: $type:ty),*) -> $result:ty, else $alone:expr, $(older $older:expr,)? later $later:expr;)*) => {$(
        interpose! {
            fn $name[caller]($($argument: $type),*) -> $result {
                if let Some(entered) = gomp::enter_routine(Entry::$entry.symbol(), caller, libraries::is_in_use()) {
                    // SAFETY: that is the prototype.
                    let result = unsafe { call_at!(entered.function, ($($argument: $type),*) -> $result) };
                    entered.leave();
                    return result;
                }
                let Some((function, opened)) = enter_routine(Entry::$entry, caller, || $later) else {
                    // A program that probes for this function finds it even where libgomp lacks it, or there
                    // is no runtime. With none, it acts as OpenMP does with no device but the host.
                    $(if let Some(result) = Older::of(caller).map($older) { return result })?
                    return $alone;
                };
                // SAFETY: that is the prototype.
                let result = unsafe { call_at!(function, ($($argument: $type),*) -> $result) };
                leave(opened, None);
                result
            }
        }
    )*};
}

type Sizes = *const usize;

routines! {
    omp_target_alloc: Alloc(bytes: usize, device: i32) -> usize, else host::allocate(bytes), later None;
    omp_target_free: Free(address: usize, device: i32) -> usize, else host::free(address), later None;
    omp_target_memset: Memset(to: usize, value: i32, bytes: usize, device: i32) -> usize,
        else host::fill(to, value, bytes), older |gomp| gomp.fill(to, value, bytes, device), later None;
    omp_target_memset_async: MemsetAsync(to: usize, value: i32, bytes: usize, device: i32, depend_count: i32, depends: usize) -> usize,
        else host::fill(to, value, bytes), older |gomp| gomp.after(depend_count).fill(to, value, bytes, device),
        later Some(Later { destination: (device, span(to, 0, bytes)), source: None, bytes });
    omp_target_memcpy: Memcpy(to: usize, from: usize, bytes: usize, to_offset: usize, from_offset: usize, to_device: i32, from_device: i32) -> i32,
        else host::copy(span(to, to_offset, bytes), span(from, from_offset, bytes)), later None;
    omp_target_memcpy_async: MemcpyAsync(
        to: usize, from: usize, bytes: usize, to_offset: usize, from_offset: usize, to_device: i32, from_device: i32,
        depend_count: i32, depends: usize
    ) -> i32, else host::copy(span(to, to_offset, bytes), span(from, from_offset, bytes)), older |gomp| {
        let (to, from) = (to.wrapping_add(to_offset), from.wrapping_add(from_offset));
        gomp.after(depend_count).copy((to, to_device), (from, from_device), bytes)
    }, later Some(Later {
        destination: (to_device, span(to, to_offset, bytes)),
        source: Some((from_device, span(from, from_offset, bytes))),
        bytes,
    });
    omp_target_memcpy_rect: MemcpyRect(
        to: usize, from: usize, element: usize, rank: i32, volume: Sizes, to_offsets: Sizes, from_offsets: Sizes,
        to_shape: Sizes, from_shape: Sizes, to_device: i32, from_device: i32
    ) -> i32, else -1, later None;
    omp_target_memcpy_rect_async: MemcpyRectAsync(
        to: usize, from: usize, element: usize, rank: i32, volume: Sizes, to_offsets: Sizes, from_offsets: Sizes,
        to_shape: Sizes, from_shape: Sizes, to_device: i32, from_device: i32, depend_count: i32, depends: usize
    ) -> i32, else -1, older |gomp| {
        let Some(entered) = gomp.after(depend_count).enter(Entry::MemcpyRect.symbol()) else { return -1 };
        // SAFETY: that is the prototype.
        let status = unsafe { call_at!(entered.function, (
            to: usize, from: usize, element: usize, rank: i32, volume: Sizes, to_offsets: Sizes, from_offsets: Sizes,
            to_shape: Sizes, from_shape: Sizes, to_device: i32, from_device: i32
        ) -> i32) };
        entered.leave();
        status
    }, later {
        // SAFETY: the program's arrays have an item for each dimension.
        let bytes_of = |sizes| unsafe { product(element, sizes, rank) }.filter(|_| to != 0 && from != 0);
        Some(Later {
            destination: (to_device, span(to, 0, bytes_of(to_shape)?)),
            source: Some((from_device, span(from, 0, bytes_of(from_shape)?))),
            bytes: bytes_of(volume)?,
        })
    };
}

interpose! {
    fn omp_get_mapped_ptr[caller](address: usize, device: i32) -> usize {
        if let Some(entered) = gomp::enter_routine(Entry::MappedPointer.symbol(), caller, libraries::is_in_use()) {
            // SAFETY: that is the prototype.
            let result = unsafe { call_at!(entered.function, (address: usize, device: i32) -> usize) };
            thread::with(|thread| thread.gomp.expose(&mut thread.writer, DeviceId::libgomp(device.into()), address));
            entered.leave();
            return result;
        }
        let Some((function, opened)) = enter_routine(Entry::MappedPointer, caller, || None) else {
            return Older::of(caller).map_or(address, |gomp| gomp.mapped(address, device).unwrap_or(0));
        };
        // SAFETY: that is the prototype.
        let result = unsafe { call_at!(function, (address: usize, device: i32) -> usize) };
        if opened {
            thread::with(|thread| thread.openmp.expose(&mut thread.writer, DeviceId::openmp(device.into()), address));
        }
        leave(opened, None);
        result
    }
}

/// The routines where there is no runtime. The addresses are the program's, as it would pass them to C's own.
mod host {
    use std::ops::Range;

    pub fn allocate(bytes: usize) -> usize {
        // SAFETY: any size may be asked for.
        unsafe { libc::malloc(bytes) as usize }
    }

    pub fn free(address: usize) -> usize {
        // SAFETY: it came from `allocate`.
        unsafe { libc::free(address as *mut _) };
        0
    }

    pub fn fill(to: usize, value: i32, bytes: usize) -> usize {
        // SAFETY: the program owns the range.
        unsafe { libc::memset(to as *mut _, value, bytes) as usize }
    }

    pub fn copy(to: Range<usize>, from: Range<usize>) -> i32 {
        // SAFETY: the program owns both ranges.
        unsafe { libc::memmove(to.start as *mut _, from.start as *const _, to.len()) };
        0
    }
}

fn span(address: usize, offset: usize, bytes: usize) -> Range<usize> {
    let start = address.wrapping_add(offset);
    start..start.saturating_add(bytes)
}

/// # Safety
/// `sizes` is null, or has `rank` items.
unsafe fn product(element: usize, sizes: Sizes, rank: i32) -> Option<usize> {
    let rank = usize::try_from(rank).ok().filter(|_| !sizes.is_null())?;
    // SAFETY: as the caller promises.
    unsafe { std::slice::from_raw_parts(sizes, rank) }
        .iter()
        .try_fold(element, |bytes, size| bytes.checked_mul(*size))
}
