//! Collects finished commands wherever the program could learn of them: in waits, polls and callbacks.

use super::api::*;
use super::call::{Call, Function};
use super::commands::Harvest;
use super::tracker::{self, Shared, Tracker};
use crate::guard::{guarded, lock};
use crate::os::manners::{Unnoticed, acquire};
use crate::recorder::{self, Writer};
use crate::thread;
use offscope_trace::definition::Unseen;
use offscope_trace::event::Kind;
use offscope_trace::units::{DeviceId, Nanos};
use std::ops::Range;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

/// A kill loses the commands that have finished within this time, and that nothing has waited for.
const WATCH_PERIOD: Duration = Duration::from_millis(50);
/// How long to wait for another thread, where the calling one might itself be in the way.
const PATIENCE: Duration = Duration::from_millis(200);

/// What the program is about to learn.
#[derive(Default)]
pub struct News<'a> {
    pub wait: Range<Nanos>,
    pub covers: Covers<'a>,
}

/// The commands that had certainly finished when the wait returned.
#[derive(Clone, Copy)]
pub enum Covers<'a> {
    /// A thorough search goes through all commands.
    Nothing {
        is_thorough: bool,
    },
    Queue(Handle),
    /// A queue, and the event of a call that blocked on it.
    Command(Handle, Handle),
    Events(&'a [Handle]),
}

impl Default for Covers<'_> {
    fn default() -> Self {
        Self::Nothing { is_thorough: false }
    }
}

const THOROUGH: News = News { wait: Nanos(0)..Nanos(0), covers: Covers::Nothing { is_thorough: true } };

/// Collects the commands that have finished. `first` runs under the same lock.
#[inline]
pub fn hear(news: &News, first: impl FnOnce(&mut Writer, &mut Tracker)) {
    let shared = tracker::shared();
    let spent = thread::with(|thread| {
        let (mut tracker, mut harvest) = (lock(&shared.tracker), Harvest::default());
        first(&mut thread.writer, &mut tracker);
        tracker.collect(&mut thread.writer, news, &mut harvest);
        if !harvest.spent.is_empty() {
            shared.releasing.fetch_add(1, Ordering::Relaxed);
        }
        let hashing = (!harvest.unhashed.is_empty())
            .then(|| acquire(shared.hashing.try_read(), || shared.hashing.read()));
        drop(tracker);
        harvest.hash(&mut thread.writer);
        drop(hashing);
        shared.await_hashing();
        harvest.spent
    });
    if let Some(spent) = spent.filter(|spent| !spent.is_empty()) {
        spent.into_iter().for_each(|(cl, event)| cl.release_event(event));
        shared.releasing.fetch_sub(1, Ordering::Release);
    }
}

pub fn catch_up() {
    if tracker::with(|tracker| tracker.pending.busy.is_empty()) == Some(false) {
        hear(&News::default(), |_, _| {});
    } else {
        tracker::shared().await_hashing();
    }
}

/// Runs `ask` at a moment when the only events that we hold are those of the tracker's commands.
pub fn settled<R>(ask: impl Fn(&mut Tracker) -> R) -> Option<R> {
    let (shared, began) = (tracker::shared(), Instant::now());
    if tracker::with(|tracker| !tracker.pending.busy.is_empty())? {
        hear(&THOROUGH, |_, _| {});
    }
    loop {
        let is_ready = || shared.releasing.load(Ordering::Acquire) == 0 || began.elapsed() > PATIENCE;
        match tracker::with(|tracker| is_ready().then(|| ask(tracker)))? {
            None => std::thread::yield_now(),
            answer => return answer,
        }
    }
}

/// A thread that collects commands while the program does not, as long as there are any.
#[derive(Default)]
pub struct Watch {
    is_kept: bool,
    has_exit_handler: bool,
    /// The drivers may be gone at any moment.
    pub is_exiting: bool,
}

impl Watch {
    #[inline(always)]
    pub fn keep(&mut self) {
        if !self.is_kept {
            self.start();
        }
    }

    #[cold]
    fn start(&mut self) {
        extern "C" fn at_exit() {
            guarded(|| finish(tracker::shared()));
        }
        let _unnoticed = Unnoticed::new();
        if !std::mem::replace(&mut self.has_exit_handler, true) {
            // Registered after the driver's own, it runs before them.
            crate::lifecycle::at_exit(at_exit);
        }
        self.is_kept = true;
        // Without the thread, commands are still collected at each wait.
        let _ = crate::os::threads::spawn(|| watch(tracker::shared()));
    }
}

fn watch(shared: &Shared) {
    let mut seen = 0;
    loop {
        std::thread::sleep(WATCH_PERIOD);
        let has_work = tracker::with(|Tracker { pending, .. }| {
            let is_idle = std::mem::replace(&mut seen, pending.submitted) == pending.submitted;
            if pending.watch.is_exiting {
                return None;
            }
            pending.watch.is_kept = !(is_idle && pending.busy.is_empty());
            // The exit handler waits for this.
            shared.releasing.fetch_add(u32::from(!pending.busy.is_empty()), Ordering::Relaxed);
            pending.watch.is_kept.then_some(!pending.busy.is_empty())
        });
        match has_work.flatten() {
            None => break,
            Some(false) => {}
            Some(true) => {
                hear(&THOROUGH, |_, _| {});
                shared.releasing.fetch_sub(1, Ordering::Release);
            }
        }
    }
}

/// Commands that are still running are not waited for, and count as lost.
fn finish(shared: &Shared) {
    // A signal handler that exits may have interrupted this very thread while it had the lock.
    let began = Instant::now();
    while shared.tracker.try_lock().map(|mut tracker| tracker.pending.watch.is_exiting = true).is_err() {
        if began.elapsed() > PATIENCE {
            return;
        }
        std::thread::yield_now();
    }
    if settled(|tracker| tracker.pending.busy.is_empty()) == Some(false) {
        let text = "OpenCL commands were still running when the program began to exit. Unless it waits for them, as with clFinish, they count as lost";
        recorder::notice(Unseen::Nothing, text.into());
    }
}

fn wait(function: Function, covers: Covers, run: impl FnOnce() -> Status) -> Status {
    let (call, status) = (Call::begin(function), run());
    if let Some(call) = call {
        let end = crate::clock::Clock::get().now();
        let news = News {
            wait: call.start..end,
            covers: if status == CL_SUCCESS { covers } else { Covers::default() },
        };
        hear(&news, |writer, Tracker { queues, devices, .. }| {
            let queue = if let Covers::Queue(handle) = covers { queues.find(handle) } else { None };
            let device = queue.map_or(DeviceId::NONE, |number| devices.0[queues.all[number].device].id);
            writer.mark_finished();
            call.record(writer, end, device, Kind::Wait);
        });
    }
    status
}

type Callback = unsafe extern "C" fn(Handle, i32, usize);

hooks! { install, |cl, function, next|
    fn clFinish[47](queue: Handle) -> Status {
        wait(function, Covers::Queue(queue), || next(queue))
    }

    fn clWaitForEvents[41](count: u32, list: *const Handle) -> Status {
        let events = if list.is_null() { &[] } else { std::slice::from_raw_parts(list, count as usize) };
        wait(function, Covers::Events(events), || next(count, list))
    }

    fn clFlush[46](queue: Handle) -> Status {
        Call::plain(function, Kind::Call, || next(queue))
    }

    fn clGetEventInfo[42](event: Handle, name: u32, room: usize, value: *mut i32, size: usize) -> Status {
        let ask = || next(event, name, room, value, size);
        let is_answered = |status| status == CL_SUCCESS && !value.is_null();
        if name == CL_EVENT_REFERENCE_COUNT {
            let without_ours = settled(|Tracker { queues, pending, .. }| {
                let mut commands = pending.busy.iter().flat_map(|number| queues.all[*number].commands.iter().rev());
                let status = ask();
                if is_answered(status) && commands.any(|command| command.event == event) {
                    value.write_unaligned(value.read_unaligned() - 1);
                }
                status
            });
            return without_ours.unwrap_or_else(ask);
        }
        let status = ask();
        if name == CL_EVENT_COMMAND_EXECUTION_STATUS && is_answered(status) && value.read_unaligned() <= CL_RUNNING {
            // That one command runs says that those before it have finished.
            catch_up();
        }
        status
    }

    fn clSetEventCallback[81](event: Handle, state: i32, callback: Option<Callback>, data: usize) -> Status {
        unsafe extern "C" fn relay(event: Handle, state: i32, boxed: usize) {
            catch_up();
            // SAFETY: this is the box from below, and a callback runs once.
            unsafe {
                let (callback, data) = *Box::from_raw(boxed as *mut (Callback, usize));
                callback(event, state, data)
            }
        }
        let Some(callback) = callback else { return next(event, state, None, data) };
        let boxed = Box::into_raw(Box::new((callback, data)));
        let status = next(event, state, Some(relay), boxed as usize);
        if status != CL_SUCCESS {
            drop(Box::from_raw(boxed));
        }
        status
    }

    fn clCreateUserEvent[84](context: Handle, status: usize) -> Handle {
        let event = next(context, status);
        tracker::with(|tracker| tracker.landing.open_user_events += usize::from(event != 0));
        event
    }

    fn clSetUserEventStatus[85](event: Handle, state: i32) -> Status {
        let status = next(event, state);
        tracker::with(|Tracker { landing, .. }| {
            landing.open_user_events = landing.open_user_events.saturating_sub(usize::from(status == CL_SUCCESS))
        });
        status
    }

    fn clReleaseContext[7](context: Handle) -> Status {
        catch_up();
        next(context)
    }
}
