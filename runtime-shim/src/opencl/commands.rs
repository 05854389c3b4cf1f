//! Keeps an event for each command until it has finished, and then records it on its queue's lane.

use super::api::*;
use super::call::{Call, Function};
use super::copies::{Maps, Operation};
use super::inside::{self, Gate, Watched};
use super::kernels::Launch;
use super::landing::{self, Passage};
use super::memory::Use;
use super::tracker::{self, Tracker};
use super::waits::{self, Covers, News};
use crate::drivers::skew::{self, Span};
use crate::guard::lock;
use crate::recorder::{self, Writer};
use crate::thread;
use offscope_trace::definition::Unseen;
use offscope_trace::event::{Event, Expects, Kind, Lane, Timing, Transfer};
use offscope_trace::units::{Bytes, DeviceId, Nanos};
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

/// A program that does not wait has its finished commands collected after each so many.
const COLLECT_EVERY: usize = 64;
/// In a queue without order, the search for finished commands ends after so many that are not.
const SEARCHED: usize = 64;

/// What all calls that enqueue have.
pub struct Order {
    pub cl: &'static Api,
    pub function: Function,
    pub queue: Handle,
    pub blocks: bool,
    /// Where the program wants the command's event, or null.
    pub event: *mut Handle,
}

pub enum Request {
    Launch(Launch),
    Data(Operation),
}

pub struct Command {
    /// We hold one reference to it.
    pub event: Handle,
    call: Call,
    returned: Nanos,
    kind: Kind,
    /// Each with whether it needs a reference.
    uses: Vec<(Use, bool)>,
    passage: Passage,
    watched: Option<Arc<Watched>>,
}

#[derive(Default)]
pub struct Pending {
    /// The queues that have commands.
    pub busy: Vec<usize>,
    pub submitted: usize,
    pub watch: waits::Watch,
    maps: Maps,
    // These only keep their memory.
    lists: Vec<Vec<(Use, bool)>>,
    finished: Vec<(Command, Option<[u64; 2]>)>,
    spans: Vec<Span>,
}

/// What is left to do for finished commands, outside the lock.
#[derive(Default)]
pub struct Harvest {
    pub unhashed: Vec<(Event, Range<usize>)>,
    pub spent: Vec<(&'static Api, Handle)>,
}

impl Order {
    /// `run` enqueues the command with a place for its event. It returns its status, and what it has mapped.
    ///
    /// # Safety
    /// The order and the request are of the call that `run` makes.
    #[inline(always)]
    pub unsafe fn submit(self, request: Request, run: impl FnOnce(*mut Handle) -> (Status, usize)) -> Status {
        if let Request::Data(operation) = &request {
            make_way(operation);
        }
        let Some(call) = Call::begin(self.function) else { return run(self.event).0 };
        let mut own = 0;
        let place = if self.event.is_null() { &raw mut own } else { self.event };
        let gate = match request {
            Request::Launch(launch) if inside::is_wanted() => {
                Gate::close(self.cl, self.queue, launch.kernel, call)
            }
            _ => None,
        };
        let (status, mapped) = run(place);
        // SAFETY: a driver that accepts the call writes the event.
        let event = (status == CL_SUCCESS).then(|| unsafe { *place });
        let watched = gate.map(|gate| gate.open(self.cl, event));
        let news = thread::with(|thread| {
            let (returned, writer) = (thread.writer.now(), &mut thread.writer);
            writer.mark_finished();
            let Some(event) = event else {
                call.record(writer, returned, DeviceId::NONE, Kind::Call);
                return self.blocks.then(News::default);
            };
            // SAFETY: the driver has accepted the call.
            unsafe { self.enter(writer, (call, returned), (event, watched), request, mapped) }
        });
        news.flatten().inspect(|news| waits::hear(news, |_, _| {}));
        status
    }

    /// Returns news if it is time to collect.
    #[inline(always)]
    unsafe fn enter(
        &self,
        writer: &mut Writer,
        (call, returned): (Call, Nanos),
        (event, watched): (Handle, Option<Arc<Watched>>),
        request: Request,
        mapped: usize,
    ) -> Option<News<'static>> {
        if !self.event.is_null() {
            self.cl.retain_event(event);
        }
        let shared = tracker::shared();
        let mut tracker = lock(&shared.tracker);
        let number = {
            let Tracker { queues, devices, .. } = &mut *tracker;
            queues.number(self.cl, self.queue, devices)
        };
        let Tracker { queues, devices, kernels, memory, landing, pending } = &mut *tracker;
        let (device, mut uses) =
            (devices.0[queues.all[number].device], pending.lists.pop().unwrap_or_default());
        let (mut kind, expects, host) = match request {
            // SAFETY: as the caller promises.
            Request::Launch(launch) => (
                unsafe { kernels.describe(self.cl, launch, &device, memory, &mut uses) },
                Expects::Kernel,
                None,
            ),
            Request::Data(operation) => {
                let work = operation.work(memory, &mut pending.maps, &device, mapped);
                uses.extend(work.uses.into_iter().flatten());
                (work.kind, Expects::Data, work.host)
            }
        };
        uses.iter().for_each(|(used, _)| memory.hold(used.allocation));

        let mut passage = Passage::Settled;
        if let (Some(mut host), Kind::Transfer(transfer)) = (host, &mut kind) {
            let (range, mut is_due) = (host.range.clone(), host.is_hashed);
            if !self.blocks {
                host.is_hashed &= writer.hasher.is_some() && !memory.shares(&range);
                (passage, is_due) = landing.depart(call.id, number, host);
            }
            if is_due {
                drop(tracker);
                transfer.digest = landing::hash(writer, call, range, device.is_cpu);
                tracker = lock(&shared.tracker);
            }
        }

        let Tracker { queues, pending, .. } = &mut *tracker;
        let commands = &mut queues.all[number].commands;
        if commands.is_empty() {
            pending.busy.push(number);
        }
        // Threads that share a queue may get here in any order.
        let later = commands.iter().rev().take_while(|other| other.call.start > call.start).count();
        commands
            .insert(commands.len() - later, Command { event, call, returned, kind, uses, passage, watched });
        pending.submitted += 1;
        pending.watch.keep();
        let is_due = pending.submitted % COLLECT_EVERY == 0;
        drop(tracker);

        if self.blocks {
            // Nearly all of such a call is spent waiting, for earlier commands too.
            call.record(writer, call.start, device.id, Kind::Submit(expects));
            call.record(writer, returned, device.id, Kind::Wait);
            return Some(News { wait: call.start..returned, covers: Covers::Command(self.queue, event) });
        }
        call.record(writer, returned, device.id, Kind::Submit(expects));
        is_due.then(News::default)
    }
}

/// Keeps a command from writing, or taking away, memory that is being hashed or is yet to be.
fn make_way(operation: &Operation) {
    let spoils = tracker::with(|Tracker { memory, landing, .. }| {
        let range = match operation {
            Operation::Unmap { .. } => 0..usize::MAX,
            _ => operation.host_side(memory).filter(|side| side.is_written)?.range,
        };
        landing.spoil(&range);
        Some(())
    });
    if spoils.flatten().is_some() {
        tracker::shared().await_hashing();
    }
}

impl Tracker {
    /// Records the commands that have finished.
    #[inline]
    pub fn collect(&mut self, writer: &mut Writer, news: &News, harvest: &mut Harvest) {
        let mut busy = std::mem::take(&mut self.pending.busy);
        busy.retain(|number| {
            self.take_finished(*number, news);
            if !self.pending.finished.is_empty() {
                self.place(writer.now(), *number, news);
                self.write(writer, *number, harvest);
            }
            !self.queues.all[*number].commands.is_empty()
        });
        self.pending.busy = busy;
    }

    #[inline]
    fn take_finished(&mut self, number: usize, news: &News) {
        let queue = &mut self.queues.all[number];
        let (cl, device) = (queue.cl, &mut self.devices.0[queue.device]);
        // In a queue with order, what was enqueued after a running command's call has not finished either.
        let (mut running, mut behind) = (0, Nanos(u64::MAX));
        while let Some(&Command { event, call, returned, kind, .. }) = queue.commands.get(running)
            && call.start < behind
        {
            let status =
                cl.get(About::Event, event, CL_EVENT_COMMAND_EXECUTION_STATUS).unwrap_or(CL_INVALID_VALUE);
            // Programs often end with an unmap that they do not wait for. If it moves nothing, nothing is missed.
            let is_idle = |kind| matches!(kind, Kind::Transfer(Transfer { bytes: Bytes(0), .. }));
            if status > CL_COMPLETE && !(self.pending.watch.is_exiting && is_idle(kind)) {
                running += 1;
                if queue.is_in_order {
                    behind = behind.min(returned);
                } else if running == SEARCHED && !matches!(news.covers, Covers::Nothing { is_thorough: true })
                {
                    // The program may be learning of a copy further on.
                    self.landing.give_up(|flight| flight.queue == number);
                    break;
                }
                continue;
            }
            let take = if queue.is_in_order { VecDeque::remove } else { VecDeque::swap_remove_front };
            let Some(mut command) = take(&mut queue.commands, running) else { break };
            let time = |name| cl.get::<u64>(About::Profiling, event, name);
            let times = (queue.is_profiled && status == CL_COMPLETE).then(|| {
                device.observe(time(CL_PROFILING_COMMAND_QUEUED)?, call.start..returned);
                Some([time(CL_PROFILING_COMMAND_START)?, time(CL_PROFILING_COMMAND_END)?])
            });
            if status < CL_COMPLETE {
                command.kind = Kind::Call;
                let text = format!("an OpenCL command ended with error {status}, and counts as lost");
                recorder::notice(Unseen::Nothing, text);
            }
            self.pending.finished.push((command, times.flatten()));
        }
    }

    /// Puts the finished commands of one queue on our clock.
    #[inline]
    fn place(&mut self, now: Nanos, number: usize, news: &News) {
        let (queue, Pending { finished, spans, .. }) = (&self.queues.all[number], &mut self.pending);
        let device = &self.devices.0[queue.device];
        let is_of = |handle| self.queues.find(handle) == Some(number);
        let is_awaited = |command: &Command| match news.covers {
            Covers::Command(_, event) if event == command.event => true,
            _ if command.returned > news.wait.start => false,
            Covers::Queue(handle) => is_of(handle),
            Covers::Command(handle, _) => queue.is_in_order && is_of(handle),
            Covers::Events(events) => events.iter().take(SEARCHED).any(|event| *event == command.event),
            Covers::Nothing { .. } => false,
        };
        finished.sort_by_key(|(_, times)| *times);
        spans.clear();
        spans.extend(finished.iter().filter_map(|(command, times)| {
            let ([start, end], latest) = ((*times)?, if is_awaited(command) { news.wait.end } else { now });
            let (by_device, by_us) = queue.busy_until;
            let after = if queue.is_in_order && by_device <= start { by_us.min(latest) } else { Nanos(0) };
            let (start, duration) = (device.moment(start), Nanos(end.saturating_sub(start)));
            Some(Span { start, duration, earliest: command.call.start.max(after), latest })
        }));
        skew::correct(spans);
        if queue.is_in_order {
            keep_order(spans);
        }
    }

    #[inline]
    fn write(&mut self, writer: &mut Writer, number: usize, harvest: &mut Harvest) {
        let (queue, Pending { finished, spans, lists, .. }) =
            (&mut self.queues.all[number], &mut self.pending);
        let (device, mut spans) = (&self.devices.0[queue.device], spans.iter());
        for (Command { event, call, mut kind, mut uses, passage, watched, .. }, times) in finished.drain(..) {
            let span = times.and_then(|_| spans.next());
            let (start, duration) = span.map_or((call.start, Nanos(0)), |span| (span.start, span.duration));
            match &mut kind {
                Kind::Kernel(kernel) if span.is_none() => kernel.timing = Timing::Unknown,
                Kind::Transfer(transfer) if span.is_none() && transfer.bytes > Bytes(0) => {
                    transfer.timing = Timing::Unknown
                }
                _ => {}
            }
            let (lane, device_id) = (Lane::Queue(number as u32), device.id);
            let work =
                Event { start, duration, call: call.id, site: call.site, lane, device: device_id, kind };
            match self.landing.land(call.id, passage) {
                _ if kind == Kind::Call => {}
                Some(range) => harvest.unhashed.push((work, range)),
                None => writer.record(&work),
            }
            watched.inspect(|watched| watched.finish(writer, start..work.end()));
            for (used, is_untold) in uses.drain(..) {
                self.memory.finish_use(writer, used, Call { start, ..call }, work.end(), is_untold);
            }
            queue.busy_until = queue.busy_until.max((times.map_or(0, |[_, end]| end), work.end()));
            lists.push(uses);
            harvest.spent.push((queue.cl, event));
        }
    }
}

/// Where a clock drifts, neighbours are moved by different amounts, and could change places.
fn keep_order(spans: &mut [Span]) {
    let mut next = Nanos(u64::MAX);
    for span in spans.iter_mut().rev() {
        span.start = span.start.min(next - span.duration);
        next = span.start;
    }
    let mut free = Nanos(0);
    for span in spans {
        span.start = span.start.max(span.earliest).max(free);
        span.duration = span.duration.min(span.latest - span.start);
        free = span.start + span.duration;
    }
}

impl Harvest {
    pub fn hash(&mut self, writer: &mut Writer) {
        for (mut event, range) in self.unhashed.drain(..) {
            let call = Call { id: event.call, site: event.site, start: event.start };
            if let Kind::Transfer(transfer) = &mut event.kind {
                transfer.digest = landing::hash(writer, call, range, false);
            }
            writer.record(&event);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn commands_stay_in_order_and_in_their_windows(
            steps in prop::collection::vec((0..50u64, 0..900u64, 0..2000u64), 1..40),
        ) {
            let mut now = 10_000;
            let truth: Vec<_> = steps.iter().map(|&(gap, duration, error)| {
                let earliest = Nanos(now);
                now += gap + duration;
                Span { start: Nanos(now - duration + error - 1000), duration: Nanos(duration), earliest, latest: Nanos(now) }
            }).collect();
            let mut spans: Vec<_> = truth.iter().map(|span| Span { latest: Nanos(now), ..*span }).collect();
            skew::correct(&mut spans);
            keep_order(&mut spans);
            prop_assert!(spans.windows(2).all(|pair| pair[0].start + pair[0].duration <= pair[1].start));
            for (span, truth) in spans.iter().zip(&truth) {
                prop_assert!(span.duration == truth.duration && truth.earliest <= span.start && span.start + span.duration <= Nanos(now));
            }
        }
    }
}
