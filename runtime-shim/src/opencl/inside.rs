//! Counts and samples kernels on CPU devices, for `--counters` and `--atomics`.
//!
//! The driver's threads are those that appear while it starts. Callbacks tell when a kernel runs
//! on them, and a user event holds the kernel back until those are set.

use super::api::*;
use super::call::Call;
use super::tracker::{self, Tracker};
use crate::cpu::crew::{self, Crew};
use crate::cpu::{self, Identity, Launch};
use crate::guard::{guarded, lock};
use crate::lifecycle::PerProcess;
use crate::recorder::{self, Writer};
use crate::thread;
use offscope_trace::definition::Unseen;
use offscope_trace::units::Nanos;
use once_cell::race::OnceBool;
use std::ops::Range;
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

pub struct Watched {
    launch: Arc<Launch>,
    has_begun: AtomicBool,
    /// A callback may come after the kernel has been recorded.
    is_over: AtomicBool,
}

/// A launch that is held back.
pub struct Gate(Handle, Arc<Watched>);

#[inline(always)]
pub fn is_wanted() -> bool {
    static WANTED: OnceBool = OnceBool::new();
    WANTED.get_or_init(cpu::is_wanted)
}

fn crew() -> MutexGuard<'static, Crew> {
    static CREW: PerProcess<Mutex<Crew>> = PerProcess::new();
    lock(CREW.get_or_init(Mutex::default))
}

/// Runs a call in which a driver may start its threads.
pub fn starting<R>(run: impl FnOnce() -> R) -> R {
    let before = guarded(|| is_wanted().then(crew::threads)).flatten();
    let result = run();
    before.and_then(|before| guarded(|| crew().enlist(crew::threads().difference(&before).copied())));
    result
}

impl Gate {
    /// `None` where this launch is to be left alone.
    #[cold]
    pub fn close(cl: &'static Api, queue: Handle, kernel: Handle, call: Call) -> Option<Self> {
        let launch = thread::with(|thread| {
            let (device, kernel) = tracker::with(|Tracker { queues, devices, kernels, .. }| {
                let device = devices.0[queues.all[queues.find(queue)?].device];
                Some((device, kernels.name(cl, kernel)?))
            })??;
            if !device.is_cpu {
                let text = "OpenCL kernels are counted and sampled only on CPU devices";
                recorder::notice(Unseen::Nothing, text.into());
                return None;
            }
            let identity = Identity { call: call.id, site: call.site, device: device.id, kernel };
            thread.cpu.launch(&mut thread.writer, identity).inspect(|launch| crew().prepare(launch))
        })??;
        let (context, status) = (cl.get(About::Queue, queue, CL_QUEUE_CONTEXT)?, 0);
        // SAFETY: these are `clCreateUserEvent` and `clEnqueueBarrierWithWaitList`.
        unsafe {
            let gate = below!(cl, 84, (context: Handle, status: usize) -> Handle);
            let (count, list, event) = (1, (gate != 0).then_some(&raw const gate)?, 0);
            below!(cl, 106, (queue: Handle, count: u32, list: *const Handle, event: usize) -> Status);
            Some(Self(gate, Arc::new(Watched { launch, has_begun: false.into(), is_over: false.into() })))
        }
    }

    /// `event` is the launch's, unless the driver has refused it.
    #[cold]
    pub fn open(self, cl: &Api, event: Option<Handle>) -> Arc<Watched> {
        unsafe extern "C" fn on_change(_: Handle, state: i32, watched: *const Watched) {
            // SAFETY: each callback has a count of its own, and runs once.
            let watched = unsafe { Arc::from_raw(watched) };
            thread::with(|thread| {
                let mut crew = crew();
                if state != CL_RUNNING {
                    watched.end(&mut crew, &mut thread.writer);
                } else if !watched.is_over.load(Ordering::Relaxed) {
                    watched.has_begun.store(true, Ordering::Relaxed);
                    crew.begin(&mut thread.writer, &watched.launch);
                }
            });
        }
        // SAFETY: these are `clSetEventCallback` and `clSetUserEventStatus`.
        unsafe {
            for (event, state) in
                event.into_iter().flat_map(|event| [(event, CL_RUNNING), (event, CL_COMPLETE)])
            {
                let (callback, data) = (on_change as *const (), Arc::into_raw(self.1.clone()));
                below!(cl, 81, (event: Handle, state: i32, callback: *const (), data: *const Watched) -> Status);
            }
            let (gate, state) = (self.0, CL_COMPLETE);
            below!(cl, 85, (gate: Handle, state: i32) -> Status);
        }
        cl.release_event(self.0);
        self.1
    }
}

impl Watched {
    /// Records the counters, with the kernel's own times.
    #[cold]
    pub fn finish(&self, writer: &mut Writer, time: Range<Nanos>) {
        self.end(&mut crew(), writer);
        if self.has_begun.load(Ordering::Relaxed) {
            self.launch.finish(writer, time);
        }
    }

    fn end(&self, crew: &mut Crew, writer: &mut Writer) {
        self.is_over.store(true, Ordering::Relaxed);
        crew.end(writer, &self.launch);
    }
}

/// Where a CPU device keeps a new buffer, which a native kernel is told. It has a queue of its own,
/// so that nothing of the program's can hold it up.
#[cold]
pub fn locate(cl: &Api, context: Handle, buffer: Handle) -> Option<usize> {
    unsafe extern "C" fn note(arguments: *const [usize; 2]) {
        // SAFETY: the driver passes a copy of the arguments below.
        unsafe { *((*arguments)[1] as *mut usize) = (*arguments)[0] };
    }
    let device = tracker::with(|tracker| tracker.devices.of_context(cl, context))??;
    let (device, properties, status) = (device.is_cpu.then_some(device.handle)?, 0, 0);
    let mut address = 0;
    let arguments = [buffer, &raw mut address as usize];
    let (code, data, size, length, buffers) =
        (note as *const (), arguments.as_ptr(), size_of_val(&arguments), 1, &raw const buffer);
    let (places, count, list, event) = (&raw const data, 0, null(), null_mut());
    // SAFETY: these are `clCreateCommandQueue`, `clEnqueueNativeKernel`, `clFinish` and `clReleaseCommandQueue`.
    unsafe {
        let queue =
            below!(cl, 9, (context: Handle, device: Handle, properties: u64, status: usize) -> Handle);
        (queue != 0).then_some(())?;
        below!(cl, 61, (
            queue: Handle, code: *const (), data: *const usize, size: usize, length: u32, buffers: *const Handle,
            places: *const *const usize, count: u32, list: *const Handle, event: *mut Handle
        ) -> Status);
        below!(cl, 47, (queue: Handle) -> Status);
        below!(cl, 11, (queue: Handle) -> Status);
        Some((&raw const address).read_volatile()).filter(|address| *address != 0)
    }
}
