//! The buffers in which CUPTI hands over the device's records.
//!
//! CUPTI keeps a buffer until all the work in it has finished, and a kill loses what it keeps.
//! But each buffer costs the program some 50 µs. So a buffer is closed when it holds enough work,
//! as judged by what each site's work took before, and is large only in a storm of short kernels.

use super::records::{self, Work};
use super::tracer::{self, Tracer};
use crate::guard::{guarded, lock};
use crate::recorder;
use cupti_sys::ffi::Handle;
use offscope_trace::units::{Nanos, SiteId};
use rustc_hash::FxHashMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

/// The device time that one buffer may hold, in nanoseconds.
const WORK_PER_BUFFER: u64 = 300_000_000;
/// In bytes. A kernel's record has a little over 200.
const SMALLEST: usize = 8 << 10;
const LARGEST: usize = 1 << 20;
const SPARES: usize = 4;
/// Sites share the estimates beyond this number.
const ESTIMATES: usize = 1 << 12;

pub struct Buffers {
    /// That of the next buffer.
    size: AtomicUsize,
    /// The device time that the open buffer may still take on.
    room: AtomicU64,
    /// How long the work of each site's latest call took. Until that is known, it fills a buffer.
    estimates: Box<[AtomicU64]>,
    /// Zeroed, and already faulted in.
    spare: Mutex<Vec<Vec<u64>>>,
    /// By address. Another client's buffer may come to us, and is not ours to reuse.
    lent: Mutex<FxHashMap<usize, Vec<u64>>>,
}

impl Default for Buffers {
    fn default() -> Self {
        Self {
            size: AtomicUsize::new(SMALLEST),
            room: AtomicU64::new(WORK_PER_BUFFER),
            estimates: (0..ESTIMATES).map(|_| AtomicU64::new(WORK_PER_BUFFER + 1)).collect(),
            spare: Mutex::default(),
            lent: Mutex::default(),
        }
    }
}

impl Buffers {
    /// Charges a site's work to the open buffer. Returns whether that should be closed first.
    /// Threads that race here only blur an estimate.
    #[inline(always)]
    pub fn overflows_with(&self, site: SiteId) -> bool {
        let (room, work) = (self.room.load(Ordering::Relaxed), self.estimate(site).load(Ordering::Relaxed));
        self.room
            .store(if work > room { WORK_PER_BUFFER } else { room }.saturating_sub(work), Ordering::Relaxed);
        work > room
    }

    #[inline(always)]
    fn estimate(&self, site: SiteId) -> &AtomicU64 {
        &self.estimates[site.0 as usize % ESTIMATES]
    }
}

pub unsafe extern "C" fn on_request(buffer: *mut *mut u8, size: *mut usize, max_records: *mut usize) {
    let lent = guarded(|| {
        let buffers = &tracer::get()?.buffers;
        let bytes = buffers.size.load(Ordering::Relaxed);

        let spare = lock(&buffers.spare).pop().filter(|spare| spare.len() * 8 >= bytes);
        let mut memory = spare.unwrap_or_else(|| vec![0; bytes / 8]);
        let address = memory.as_mut_ptr().cast::<u8>();
        lock(&buffers.lent).insert(address as usize, memory);
        Some((address, bytes))
    });
    // SAFETY: CUPTI asks through these pointers. With no buffer, it drops the records.
    unsafe { ((*buffer, *size), *max_records) = (lent.flatten().unwrap_or((std::ptr::null_mut(), 0)), 0) };
}

pub unsafe extern "C" fn on_complete(
    context: Handle,
    stream: u32,
    buffer: *mut u8,
    size: usize,
    valid: usize,
) {
    guarded(|| {
        let tracer = tracer::get()?;
        let mut memory = lock(&tracer.buffers.lent).remove(&(buffer as usize))?;
        let mut work: Vec<Work> = Vec::with_capacity(valid / 200);
        let mut record = std::ptr::null_mut();
        // SAFETY: CUPTI has filled that much of the buffer, and steps through whole records.
        unsafe {
            while tracer.cupti.cuptiActivityGetNextRecord(buffer, valid, &mut record).is_ok() {
                work.extend(records::read(record));
            }
        }

        tracer.joiner.deliver(&mut work);
        for of_call in work.chunk_by(|a, b| a.event.call == b.event.call) {
            let took: Nanos = of_call.iter().map(|work| work.event.duration).sum();
            tracer.buffers.estimate(of_call[0].event.site).store(took.0, Ordering::Relaxed);
        }
        count_dropped(tracer, context, stream);

        if valid > 0 {
            tracer.buffers.size.store(next_size(size, valid), Ordering::Relaxed);
        }
        memory[..size / 8].fill(0);
        let mut spare = lock(&tracer.buffers.spare);
        if spare.len() < SPARES {
            spare.push(memory);
        }
        Some(())
    });
}

/// A buffer grows only while it keeps filling up, which limits the harm of a wrong estimate.
fn next_size(size: usize, valid: usize) -> usize {
    let is_full = valid + SMALLEST / 8 >= size;
    if is_full { 4 * size } else { 2 * valid }.clamp(SMALLEST, LARGEST).next_multiple_of(8)
}

pub fn count_dropped(tracer: &Tracer, context: Handle, stream: u32) {
    let mut dropped = 0;
    // SAFETY: the context is CUPTI's own or null. Asking resets the count.
    if unsafe { tracer.cupti.cuptiActivityGetNumDroppedRecords(context, stream, &mut dropped) }.is_ok() {
        recorder::lose(dropped as u64);
    }
}
