//! Matches the device's records with the calls that caused them, and writes them.

use super::counters::Readings;
use super::records::Work;
use super::waits::{Covers, Wait, Waits};
use crate::drivers::skew::{self, Span};
use crate::guard::lock;
use crate::os::manners::Unnoticed;
use crate::recorder::{self, Writer};
use crossbeam_queue::ArrayQueue;
use offscope_trace::definition::Definition;
use offscope_trace::event::{Event, Kind, Lane, Mapping, Startup, Timing};
use offscope_trace::units::{CallId, DeviceId, Digest, NameId, Nanos, SiteId};
use rustc_hash::{FxHashMap, FxHashSet};
use std::ffi::CStr;
use std::sync::Mutex;

const QUEUED_NOTES: usize = 1 << 14;
/// The least numbers of causes kept that await their first record, and that may get more.
const AWAITING: usize = 400_000;
const ANSWERED: usize = 7_000;

/// What a driver call knew of the work that it submitted.
#[derive(Clone, Copy, Default)]
pub struct Cause {
    pub call: CallId,
    pub site: SiteId,
    pub thread: u32,
    pub submitted: Nanos,
    pub mapping: Mapping,
    pub trip_count: u64,
    /// As the construct numbers it.
    pub device: DeviceId,
    pub purpose: Purpose,
    /// At most one record will come.
    pub single: bool,
    pub counted: bool,
    /// A note will bring the copy's digest.
    pub is_hashed: bool,
    pub digest: Option<Digest>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Purpose {
    #[default]
    Program,
    /// A runtime sets up its image.
    Startup,
}

/// Each number is a correlation id.
pub enum Note {
    Submitted(u32, Cause),
    Waited(Wait),
    Hashed(u32, Digest),
    /// A counted launch returned at this moment.
    Counted(u32, Nanos, Option<Readings>),
}

pub struct Joiner {
    notes: ArrayQueue<Note>,
    ledger: Mutex<Ledger>,
}

impl Default for Joiner {
    fn default() -> Self {
        Self { notes: ArrayQueue::new(QUEUED_NOTES), ledger: Mutex::default() }
    }
}

impl Joiner {
    /// Takes no lock, unless the queue is full.
    #[inline(always)]
    pub fn note(&self, mut note: Note) {
        while let Err(refused) = self.notes.push(note) {
            note = refused;
            self.catch_up();
        }
    }

    #[cold]
    pub fn catch_up(&self) {
        self.deliver(&mut []);
    }

    /// Writes the copies that have waited this long for their digests.
    pub fn release(&self, patience: Nanos) {
        let (mut ledger, now) = (lock(&self.ledger), crate::clock::Clock::get().now());
        let overdue: Vec<_> = ledger.unhashed.extract_if(|_, (since, _)| *since + patience <= now).collect();
        overdue.iter().for_each(|(_, (_, event))| ledger.write(event));
    }

    /// Gives the work its causes, and writes it.
    pub fn deliver(&self, work: &mut [Work]) {
        let _unnoticed = Unnoticed::new();
        let mut ledger = lock(&self.ledger);
        // A wait that is not among the notes has not returned yet.
        let now = crate::clock::Clock::get().now();
        for note in std::iter::from_fn(|| self.notes.pop()).take(QUEUED_NOTES) {
            ledger.enter(note);
        }
        ledger.settle(work, now);
    }
}

/// A counted kernel's record and its readings may come in either order.
enum Half {
    Record(Event, Cause),
    Readings(Nanos, Option<Readings>),
}

/// The latest `KEPT` causes at least, and twice as many at most. Some never get a record.
#[derive(Default)]
struct Recent<const KEPT: usize> {
    newer: FxHashMap<u32, Cause>,
    older: FxHashMap<u32, Cause>,
}

impl<const KEPT: usize> Recent<KEPT> {
    fn put(&mut self, correlation: u32, cause: Cause) {
        if self.newer.len() == KEPT {
            std::mem::swap(&mut self.newer, &mut self.older);
            self.newer.clear();
        }
        self.newer.insert(correlation, cause);
    }

    fn get(&mut self, correlation: u32) -> Option<&mut Cause> {
        self.newer.get_mut(&correlation).or_else(|| self.older.get_mut(&correlation))
    }

    fn take(&mut self, correlation: u32) -> Option<Cause> {
        self.newer.remove(&correlation).or_else(|| self.older.remove(&correlation))
    }
}

#[derive(Default)]
struct Ledger {
    writer: Option<Writer>,
    awaiting: Recent<AWAITING>,
    answered: Recent<ANSWERED>,
    waits: Waits,
    halves: FxHashMap<u32, Half>,
    /// Copies that have finished before their digests came, and since when they have waited.
    unhashed: FxHashMap<u32, (Nanos, Event)>,
    names: FxHashMap<Box<[u8]>, NameId>,
    aliased: FxHashSet<DeviceId>,
}

impl Ledger {
    fn enter(&mut self, note: Note) {
        match note {
            Note::Submitted(correlation, cause) => self.awaiting.put(correlation, cause),
            Note::Waited(wait) => self.waits.add(wait),
            Note::Hashed(correlation, digest) => {
                if let Some(cause) = self.awaiting.get(correlation) {
                    cause.digest = Some(digest);
                } else if let Some((_, mut event)) = self.unhashed.remove(&correlation) {
                    if let Kind::Transfer(transfer) = &mut event.kind {
                        transfer.digest = digest;
                    }
                    self.write(&event);
                }
            }
            Note::Counted(correlation, returned, readings) => {
                self.pair(correlation, Half::Readings(returned, readings))
            }
        }
    }

    fn settle(&mut self, work: &mut [Work], now: Nanos) {
        let mut timed = Vec::with_capacity(work.len());
        for work in work {
            let cause = work.correlation.and_then(|correlation| self.cause(correlation)).unwrap_or_default();
            self.attribute(work, &cause);
            let (Work { event, context, .. }, correlation) = (&*work, work.correlation.unwrap_or(0));
            if cause.counted {
                self.pair(correlation, Half::Record(*event, cause));
            } else if event.start == Nanos(0) {
                recorder::lose(1);
            } else {
                let (Lane::Queue(stream) | Lane::Thread(stream)) = event.lane;
                let covers =
                    [Covers::Context(*context), Covers::Stream(*context, stream), Covers::Call(correlation)];
                let latest = self.waits.first_covering(cause.thread, cause.submitted, covers).unwrap_or(now);
                let is_unhashed = cause.is_hashed && cause.digest.is_none();
                timed.push((
                    (*event, is_unhashed.then_some(correlation)),
                    Span { start: event.start, duration: event.duration, earliest: cause.submitted, latest },
                ));
            }
        }
        timed.sort_by_key(|((event, _), _)| event.device);
        for of_device in timed.chunk_by(|a, b| a.0.0.device == b.0.0.device) {
            let mut spans: Vec<_> = of_device.iter().map(|(_, span)| *span).collect();
            skew::correct(&mut spans);
            for (((event, unhashed), _), span) in of_device.iter().zip(spans) {
                let event = Event { start: span.start, duration: span.duration, ..*event };
                match unhashed.filter(|correlation| !self.unhashed.contains_key(correlation)) {
                    Some(correlation) => drop(self.unhashed.insert(correlation, (now, event))),
                    None => self.write(&event),
                }
            }
        }
    }

    fn cause(&mut self, correlation: u32) -> Option<Cause> {
        let cause = self.awaiting.take(correlation).or_else(|| self.answered.take(correlation))?;
        if !cause.single {
            self.answered.put(correlation, cause);
        }
        Some(cause)
    }

    fn attribute(&mut self, work: &mut Work, cause: &Cause) {
        let event = &mut work.event;
        (event.call, event.site) = (cause.call, cause.site);
        match &mut event.kind {
            kind if cause.purpose == Purpose::Startup => *kind = Kind::Startup(Startup::Image),
            Kind::Kernel(kernel) if !work.symbol.is_null() => {
                // SAFETY: the symbol is a C string while its buffer is being delivered.
                kernel.name =
                    self.name(unsafe { CStr::from_ptr(work.symbol) }.to_bytes(), crate::images::kernel_name);
                kernel.geometry.trip_count = cause.trip_count;
            }
            Kind::Transfer(transfer) if work.correlation.is_none() => {
                transfer.mapping.variable = self.name(b"(page migrations)", recorder::name)
            }
            Kind::Transfer(transfer) => {
                (transfer.mapping, transfer.digest) = (cause.mapping, cause.digest.unwrap_or_default())
            }
            _ => {}
        }
        if cause.device != DeviceId::NONE && self.aliased.insert(cause.device) {
            recorder::define_later(Definition::SameDevice(cause.device, event.device));
        }
    }

    fn pair(&mut self, correlation: u32, half: Half) {
        match (self.halves.remove(&correlation), half) {
            (Some(Half::Record(event, cause)), Half::Readings(returned, readings))
            | (Some(Half::Readings(returned, readings)), Half::Record(event, cause)) => {
                self.write_counted(event, &cause, returned, readings)
            }
            (_, half) => drop(self.halves.insert(correlation, half)),
        }
    }

    /// Under the range profiler a record has no times. The launch returns when the kernel is done.
    fn write_counted(
        &mut self,
        mut event: Event,
        cause: &Cause,
        returned: Nanos,
        readings: Option<Readings>,
    ) {
        let Kind::Kernel(kernel) = &mut event.kind else { return };
        let (name, readings) = (kernel.name, readings.unwrap_or_default());
        if let Some((_, duration)) = readings.first().filter(|(_, duration)| duration.is_finite()) {
            kernel.timing = Timing::Counted;
            event.duration = Nanos(*duration as u64);
            event.start = (returned - event.duration).max(cause.submitted);
        } else if event.start == Nanos(0) {
            (kernel.timing, event.start) = (Timing::Unknown, cause.submitted);
        }
        self.write(&event);
        for (metric, value) in readings.into_iter().filter(|(_, value)| value.is_finite()) {
            self.write(&Event { kind: Kind::Counter { kernel: name, metric, value }, ..event });
        }
    }

    fn name(&mut self, text: &[u8], define: fn(&str) -> NameId) -> NameId {
        self.names.get(text).copied().unwrap_or_else(|| {
            *self.names.entry(text.into()).or_insert(define(&String::from_utf8_lossy(text)))
        })
    }

    fn write(&mut self, event: &Event) {
        self.writer.get_or_insert_with(Writer::new).record(event);
    }
}
