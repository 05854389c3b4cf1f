//! The hot path: no lock, no allocation and no system call until a chunk is full.

use super::slot::OwnedSlot;
use super::with_store;
use crate::clock::Clock;
use crate::contents::Hasher;
use crate::guard::panic_point;
use crate::os::manners::Unnoticed;
use crate::ranges;
use offscope_trace::chunk::{self, Content};
use offscope_trace::codec::{Encoder, MAX_EVENT_BYTES};
use offscope_trace::event::{Event, Kind, Lane};
use offscope_trace::phases::CALL_BITS;
use offscope_trace::units::{CallId, DeviceId, Nanos, SiteId};
use std::sync::atomic::{AtomicU64, Ordering};

pub struct Writer {
    /// The kernel's id of the thread that writes.
    pub thread: u32,
    /// Unless contents are to be left unread.
    pub hasher: Option<Hasher>,
    pub phases: ranges::State,
    clock: Clock,
    slot: OwnedSlot,
    last_call: u64,
    encoder: Encoder,
}

impl Writer {
    pub fn new() -> Self {
        static WRITERS: AtomicU64 = AtomicU64::new(0);
        Self {
            thread: 0,
            hasher: Hasher::get(),
            phases: ranges::State::default(),
            clock: *Clock::get(),
            slot: with_store(|store| store.new_slot(Content::Events)),
            last_call: WRITERS.fetch_add(1, Ordering::Relaxed) << CALL_BITS,
            encoder: Encoder::default(),
        }
    }

    #[inline(always)]
    pub fn now(&self) -> Nanos {
        panic_point();
        self.clock.now()
    }

    #[inline(always)]
    pub fn next_call(&mut self) -> CallId {
        if ranges::are_in_use() { ranges::next_call(self) } else { self.count_call() }
    }

    #[inline(always)]
    pub fn count_call(&mut self) -> CallId {
        self.last_call += 1;
        CallId(self.last_call)
    }

    #[inline(always)]
    pub fn record(&mut self, event: &Event) {
        if event.call.0 & ranges::UNRECORDED != 0 {
            return;
        }
        let header = self.slot.view().header;
        let room = loop {
            match self.slot.room().first_chunk_mut() {
                Some(room) => break room,
                None => self.rotate(),
            }
        };
        let length = self.encoder.encode(event, room);
        panic_point();
        header.cover(event.start, event.end());
        header.commit(length);
    }

    /// Leaves word of the call that the thread is entering, in case the process dies in it.
    #[inline(always)]
    pub fn mark_unfinished(&mut self, site: SiteId, start: Nanos) {
        self.slot.view().header.set_unfinished(site, start);
    }

    #[inline(always)]
    pub fn mark_finished(&mut self) {
        self.mark_unfinished(SiteId::NONE, Nanos(0));
    }

    #[cold]
    fn rotate(&mut self) {
        let _unnoticed = Unnoticed::new();
        if let Some((label, payload)) = self.slot.committed() {
            let (header, stored) = chunk::pack(&label, payload);
            with_store(|store| store.rotate(self.slot.view(), &label, &header, &stored));
        }
        self.encoder = Encoder::default();
    }
}

/// Measures what it takes to time and encode one event.
pub(super) fn event_cost() -> Nanos {
    const EVENTS: u64 = 64;
    let (clock, mut encoder) = (Clock::get(), Encoder::default());
    let mut round = || {
        let began = clock.now();
        for call in 0..EVENTS {
            let start = clock.now();
            let event = Event {
                start,
                duration: clock.now() - start,
                call: CallId(call),
                site: SiteId::NONE,
                lane: Lane::Thread(0),
                device: DeviceId::NONE,
                kind: Kind::Call,
            };
            encoder.encode(std::hint::black_box(&event), std::hint::black_box(&mut [0; MAX_EVENT_BYTES]));
        }
        clock.now() - began
    };
    Nanos(round().min(round()).min(round()).0 / EVENTS)
}
