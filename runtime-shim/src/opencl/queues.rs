//! Makes each queue with profiling on, and hides that from a program that did not ask for it.

use super::api::*;
use super::commands::Command;
use super::devices::Devices;
use super::{tracker, waits};
use crate::lifecycle::PerProcess;
use crate::os::manners::acquire;
use crate::recorder;
use offscope_trace::definition::Unseen;
use offscope_trace::units::Nanos;
use rustc_hash::FxHashMap;
use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard};

pub struct Queue {
    pub cl: &'static Api,
    /// Its number among the devices.
    pub device: usize,
    pub is_in_order: bool,
    pub is_profiled: bool,
    /// By the start of their calls, where the queue has order.
    pub commands: VecDeque<Command>,
    /// The end of the last command that was recorded, by the device's clock and by ours.
    pub busy_until: (u64, Nanos),
}

/// A queue's number is its lane. Events outlive the program's hold on their queue, so one is kept
/// until a new queue has its handle, and takes over its number.
#[derive(Default)]
pub struct Queues {
    pub all: Vec<Queue>,
    numbers: FxHashMap<Handle, usize>,
}

impl Queues {
    #[inline(always)]
    pub fn find(&self, handle: Handle) -> Option<usize> {
        self.numbers.get(&handle).copied()
    }

    /// An extension may have made the queue.
    #[inline(always)]
    pub fn number(&mut self, cl: &'static Api, handle: Handle, devices: &mut Devices) -> usize {
        self.find(handle).unwrap_or_else(|| self.learn(cl, handle, devices))
    }

    #[cold]
    fn learn(&mut self, cl: &'static Api, handle: Handle, devices: &mut Devices) -> usize {
        let properties: u64 = cl.get(About::Queue, handle, CL_QUEUE_PROPERTIES).unwrap_or(0);
        let queue = Queue {
            cl,
            device: devices.number(cl, cl.get(About::Queue, handle, CL_QUEUE_DEVICE).unwrap_or(0)),
            is_in_order: properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE == 0,
            is_profiled: properties & CL_QUEUE_PROFILING_ENABLE != 0,
            commands: VecDeque::new(),
            busy_until: (0, Nanos(0)),
        };
        if properties & CL_QUEUE_ON_DEVICE != 0 {
            let text = "kernels that a device enqueues for itself are not traced";
            recorder::notice(Unseen::KernelsAndTransfers, text.into());
        } else if !queue.is_profiled {
            let text =
                "profiling could not be turned on for an OpenCL queue, so its commands have no device times";
            recorder::notice(Unseen::Nothing, text.into());
        }
        // Some drivers destroy a queue of whose commands we still have events.
        let number =
            self.find(handle).filter(|old| self.all[*old].commands.is_empty()).unwrap_or(self.all.len());
        match self.all.get_mut(number) {
            Some(old) => *old = queue,
            None => self.all.push(queue),
        }
        self.numbers.insert(handle, number);
        number
    }
}

/// For each queue to which we added profiling, the list of properties that the program gave. It lies
/// apart from the tracker, since the addition must stay hidden after tracing has stopped.
fn asked() -> MutexGuard<'static, FxHashMap<Handle, Vec<u64>>> {
    static ASKED: PerProcess<Mutex<FxHashMap<Handle, Vec<u64>>>> = PerProcess::new();
    let asked = ASKED.get_or_init(Mutex::default);
    acquire(asked.try_lock(), || asked.lock())
}

hooks! { install, |cl, function, next|
    fn clCreateCommandQueue[9](context: Handle, device: Handle, properties: u64, status: usize) -> Handle {
        let profiled = || next(context, device, properties | CL_QUEUE_PROFILING_ENABLE, status);
        let attempt = lacks_profiling(properties).then(|| (profiled(), Vec::new()));
        make(cl, attempt, || next(context, device, properties, status))
    }

    fn clCreateCommandQueueWithProperties[123](context: Handle, device: Handle, list: *const u64, status: usize) -> Handle {
        let length = (0..).step_by(2).find(|at| list.is_null() || *list.add(*at) == 0).unwrap_or(0);
        let asked = if list.is_null() { Vec::new() } else { std::slice::from_raw_parts(list, length + 1).to_vec() };
        let attempt = with_profiling(&asked).map(|ours| (next(context, device, ours.as_ptr(), status), asked));
        make(cl, attempt, || next(context, device, list, status))
    }

    fn clReleaseCommandQueue[11](queue: Handle) -> Status {
        waits::catch_up();
        next(queue)
    }

    fn clGetCommandQueueInfo[12](queue: Handle, name: u32, room: usize, value: *mut u8, size: *mut usize) -> Status {
        let asked = || asked().get(&queue).cloned();
        let ask = || next(queue, name, room, value, size);
        match name {
            // The events that we hold count, in some drivers.
            CL_QUEUE_REFERENCE_COUNT => waits::settled(|_| ask()).unwrap_or_else(ask),
            CL_QUEUE_PROPERTIES_ARRAY => match asked() {
                Some(asked) if next(queue, name, 0, std::ptr::null_mut(), &mut 0) == CL_SUCCESS => {
                    answer(&asked, room, value, size)
                }
                _ => ask(),
            },
            _ => {
                let (status, bits) = (ask(), value.cast::<u64>());
                if name == CL_QUEUE_PROPERTIES && status == CL_SUCCESS && !bits.is_null() && asked().is_some() {
                    bits.write_unaligned(bits.read_unaligned() & !CL_QUEUE_PROFILING_ENABLE);
                }
                status
            }
        }
    }

    fn clGetEventProfilingInfo[45](event: Handle, name: u32, room: usize, value: usize, size: usize) -> Status {
        let queue = (event != 0).then(|| cl.get(About::Event, event, CL_EVENT_COMMAND_QUEUE)).flatten();
        if queue.is_some_and(|queue| asked().contains_key(&queue)) {
            return CL_PROFILING_INFO_NOT_AVAILABLE;
        }
        let status = next(event, name, room, value, size);
        if status == CL_SUCCESS {
            waits::catch_up();
        }
        status
    }
}

/// `attempt` is what came of asking for profiling as well, with what the program had asked for.
fn make(cl: &'static Api, attempt: Option<(Handle, Vec<u64>)>, as_asked: impl FnOnce() -> Handle) -> Handle {
    let (queue, list) = attempt.filter(|(queue, _)| *queue != 0).unzip();
    let queue = queue.unwrap_or_else(as_asked);
    if queue != 0 {
        match list {
            Some(list) => asked().insert(queue, list),
            None => asked().remove(&queue),
        };
        tracker::with(|tracker| tracker.queues.learn(cl, queue, &mut tracker.devices));
    }
    queue
}

fn lacks_profiling(properties: u64) -> bool {
    properties & (CL_QUEUE_PROFILING_ENABLE | CL_QUEUE_ON_DEVICE) == 0
}

/// The list of names and values, with its closing zero. `None` where it is to stay as it is.
fn with_profiling(asked: &[u64]) -> Option<Vec<u64>> {
    let mut pairs = asked.as_chunks::<2>().0.to_vec();
    let at =
        pairs.iter().position(|[name, _]| *name == u64::from(CL_QUEUE_PROPERTIES)).unwrap_or_else(|| {
            pairs.push([CL_QUEUE_PROPERTIES.into(), 0]);
            pairs.len() - 1
        });
    let is_wanted = lacks_profiling(pairs[at][1]);
    pairs[at][1] |= CL_QUEUE_PROFILING_ENABLE;
    is_wanted.then(|| [pairs.as_flattened(), &[0]].concat())
}

/// Answers as the `clGet*Info` functions do.
///
/// # Safety
/// `value` has that much room, and `size` can be written, unless they are null.
pub unsafe fn answer<T>(items: &[T], room: usize, value: *mut u8, size: *mut usize) -> Status {
    let bytes = size_of_val(items);
    if !value.is_null() && room < bytes {
        return CL_INVALID_VALUE;
    }
    // SAFETY: as the caller promises.
    unsafe {
        if !value.is_null() {
            value.copy_from_nonoverlapping(items.as_ptr().cast(), bytes);
        }
        if let Some(size) = size.as_mut() {
            *size = bytes;
        }
    }
    CL_SUCCESS
}
