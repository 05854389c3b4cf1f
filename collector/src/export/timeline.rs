//! Lays out one process's events in the order of time, for Perfetto and for the viewer alike.

use super::arrows::Flow;
use super::gauge::Gauge;
use super::inside::{self, Piece};
use super::rows::Row;
use super::slices::{Look, Looks, What};
use crate::analysis::threads::Residents;
use crate::backlog::Backlog;
use crate::ending;
use crate::process::{Losses, Process, Visitor, answers};
use crate::selection::Sieve;
use offscope_trace::definition::Unseen;
use offscope_trace::event::{Event, Expects, Kind, Lane, Memory};
use offscope_trace::phases::Phase;
use offscope_trace::reader::Ending;
use offscope_trace::units::{Bytes, CallId, DeviceId, NameId, Nanos};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

/// What a timeline is drawn on. The slices of a row come by their start, and the samples by their time.
pub trait Canvas {
    fn slice(&mut self, slice: Slice, looks: &Looks);

    /// Makes a gauge's row. Its samples name it by the number of such calls before.
    fn gauge(&mut self, row: Row);

    fn sample(&mut self, gauge: usize, at: Nanos, value: i64);

    /// A slice on [`Row::Notices`].
    fn warn(&mut self, time: Range<Nanos>, text: &str);
}

pub struct Slice<'a> {
    pub row: Row,
    /// Empty for an instant.
    pub time: Range<Nanos>,
    pub look: u32,
    pub amount: u64,
    pub flow: Flow,
    /// A kernel's counters.
    pub readings: &'a [(NameId, f64)],
}

/// An event that waits for its turn.
struct Waiting {
    start: Nanos,
    end: Nanos,
    call: CallId,
    amount: u64,
    address: u64,
    look: u32,
    lane: Lane,
    answers: Option<Expects>,
    /// What starts before the selected time is not drawn, but bears on the gauges.
    selected: bool,
}

pub struct Timeline<'a, C> {
    process: &'a Process<'a>,
    sieve: &'a Sieve,
    canvas: C,
    looks: Looks,
    /// A call is written after its operations, so apart each list is nearly in order.
    calls: Backlog<Waiting>,
    operations: Backlog<Waiting>,
    allocations: FxHashMap<(DeviceId, u64), i64>,
    /// Kept only where there are samples to look up.
    residents: Residents,
    gauge_numbers: FxHashMap<Row, usize>,
    gauges: Vec<Gauge>,
    /// The changes that are undone when a slice ends: when, to which gauge, and by how much.
    closes: BinaryHeap<Reverse<(Nanos, usize, i64)>>,
    step: Nanos,
}

impl<C: Canvas> Visitor for Timeline<'_, C> {
    fn complete_before(&mut self, moment: Nanos) {
        if self.calls.credit() + self.operations.credit() >= 0 {
            self.release(moment);
        }
    }

    #[inline]
    fn visit(&mut self, event: &Event, selected: bool) {
        if inside::is_inside(event) {
            return self.visit_inside(event, selected);
        } else if let Kind::Phase(Phase::Calls(_) | Phase::Pause | Phase::Resume) = event.kind {
            return;
        }
        let (what, amount, address) = What::of(event);
        if selected || address != 0 || event.end() > self.sieve.window.start {
            let device = self.process.catalog.device(event.device);
            let look = self.looks.number(Look { site: event.site, device, what });
            let is_call = matches!((event.lane, what), (Lane::Thread(_), What::Call | What::Range(_)));
            if is_call { &mut self.calls } else { &mut self.operations }.push(Waiting {
                start: event.start,
                end: event.end(),
                call: event.call,
                amount,
                address,
                look,
                lane: event.lane,
                answers: answers(event),
                selected,
            });
        }
    }
}

impl<'a, C: Canvas> Timeline<'a, C> {
    /// A gauge's changes that come closer together than `step` are drawn as their peak.
    pub fn new(process: &'a Process, sieve: &'a Sieve, step: Nanos, canvas: C) -> Self {
        Self {
            process,
            sieve,
            canvas,
            looks: Looks::default(),
            calls: Backlog::default(),
            operations: Backlog::default(),
            allocations: FxHashMap::default(),
            residents: Residents::default(),
            gauge_numbers: FxHashMap::default(),
            gauges: Vec::new(),
            closes: BinaryHeap::new(),
            step,
        }
    }

    pub fn finish(mut self, losses: &Losses) -> (C, Looks) {
        self.release(Nanos(u64::MAX));
        self.close_until(Nanos(u64::MAX));
        for (number, gauge) in self.gauges.iter_mut().enumerate() {
            gauge.flush(|at, value| self.canvas.sample(number, at, value));
        }
        self.draw_warnings(losses);
        (self.canvas, self.looks)
    }

    #[inline(never)]
    fn visit_inside(&mut self, event: &Event, selected: bool) {
        let (device, &Event { call, lane, .. }) = (self.process.catalog.device(event.device), event);
        for Piece { inside, site, time, amount, address } in inside::pieces(event).filter(|_| selected) {
            let (look, Range { start, end }) =
                (self.looks.number(Look { site, device, what: What::Inside(inside) }), time);
            self.operations.push(Waiting {
                start,
                end,
                call,
                amount,
                address,
                look,
                lane,
                answers: None,
                selected,
            });
        }
    }

    /// Follows allocations, and gives a sample the look and the offset of the variable that it met.
    #[inline(never)]
    fn locate(&mut self, &Waiting { look, amount, address, .. }: &Waiting) -> Option<(u32, u64)> {
        let look = self.looks[look];
        match look.what {
            What::Allocation { variable, .. } => {
                self.residents.allocate(address, Bytes(amount), variable, look.site)
            }
            What::Free => self.residents.free(address),
            What::Inside(inside) => {
                let (inside, offset) = inside.located(&self.residents, address)?;
                return Some((self.looks.number(Look { what: What::Inside(inside), ..look }), offset));
            }
            _ => {}
        }
        None
    }

    /// Among events of one start, calls come before their parts, and causes before their effects.
    fn release(&mut self, moment: Nanos) {
        let (mut all_calls, mut all_operations) =
            (std::mem::take(&mut self.calls), std::mem::take(&mut self.operations));
        let rank = |event: &Waiting| (matches!(event.lane, Lane::Queue(_)), Reverse(event.end));
        let ready_calls = all_calls.release(moment, |call| call.start, rank);
        let ready_operations = all_operations.release(moment, |operation| operation.start, rank);
        let (mut calls, mut operations) = (ready_calls.as_slice(), ready_operations.as_slice());
        let mut readings = Vec::new();
        while let Some(operation) = operations.split_off_first() {
            while let [call, rest @ ..] = calls
                && call.start <= operation.start
            {
                self.draw(call, &[]);
                calls = rest;
            }
            // A kernel's counters have its times, and were written after it.
            while let [next, rest @ ..] = operations
                && (next.start, next.call) == (operation.start, operation.call)
                && let What::Counter(metric) = self.looks[next.look].what
            {
                readings.push((metric, f64::from_bits(next.amount)));
                operations = rest;
            }
            self.draw(operation, &readings);
            readings.clear();
        }
        calls.iter().for_each(|call| self.draw(call, &[]));
        drop((ready_calls, ready_operations));
        (self.calls, self.operations) = (all_calls, all_operations);
    }

    #[inline]
    fn draw(&mut self, event: &Waiting, readings: &[(NameId, f64)]) {
        let &Waiting { start, end, amount, look, .. } = event;
        let (look, amount) =
            self.process.catalog.is_sampled.then(|| self.locate(event)).flatten().unwrap_or((look, amount));
        let Look { device, what, .. } = self.looks[look];
        if let What::Counter(_) = what {
            return;
        }
        let end = if what.is_instant() { start } else { end };
        self.close_until(start);
        self.move_gauges(event, end, device, &what);
        if !event.selected {
            return;
        }

        let row = match event.lane {
            Lane::Thread(thread) => Row::Thread(thread),
            Lane::Queue(queue) => Row::Queue(device, queue),
        };
        let mut slice = Slice { row, time: start..end, look, amount, flow: Flow::None, readings };
        if let What::Submit(expects) = what {
            slice.flow = Flow::Leaves(event.call, expects);
        } else if what.has_launch(event.lane) {
            let look = self.looks.number(Look { what: What::Submit(Expects::Kernel), ..self.looks[look] });
            let time = start..event.end;
            self.canvas
                .slice(Slice { row, time, look, amount: 0, flow: Flow::ToNext, readings: &[] }, &self.looks);
            (slice.row, slice.flow) = (Row::Kernels(device), Flow::FromLast);
        } else if let Some(expects) = event.answers {
            slice.flow = Flow::Arrives(event.call, expects);
        }
        self.canvas.slice(slice, &self.looks);
    }

    #[inline]
    fn move_gauges(&mut self, event: &Waiting, end: Nanos, device: DeviceId, what: &What) {
        let (start, amount) = (event.start.max(self.sieve.window.start), event.amount as i64);
        let (row, by) = match what {
            What::Allocation { memory, .. } if *memory != Memory::Pinned => (
                Row::Memory(device),
                amount.saturating_sub(self.allocations.insert((device, event.address), amount).unwrap_or(0)),
            ),
            What::Free => (
                Row::Memory(device),
                self.allocations.remove(&(device, event.address)).unwrap_or(0).saturating_neg(),
            ),
            What::Kernel { .. } if end > start => (Row::InFlight(device), 1),
            What::Transfer { .. } if end > start => {
                (Row::Bandwidth(device), (event.amount as f64 * 1e9 / (end - event.start).0 as f64) as i64)
            }
            _ => return,
        };
        let is_memory = matches!(row, Row::Memory(_));
        // With only some kernels' allocations, the sum would mislead.
        if is_memory && (by == 0 || !self.sieve.takes_all_kernels()) {
            return;
        }
        let gauge = *self.gauge_numbers.entry(row).or_insert_with(|| {
            self.canvas.gauge(row);
            self.gauges.push(Gauge::default());
            self.gauges.len() - 1
        });
        self.change(gauge, start, by);
        if !is_memory {
            self.closes.push(Reverse((end, gauge, -by)));
        }
    }

    #[inline]
    fn close_until(&mut self, moment: Nanos) {
        while let Some(&Reverse((at, gauge, by))) = self.closes.peek()
            && at <= moment
        {
            self.closes.pop();
            self.change(gauge, at, by);
        }
    }

    #[inline]
    fn change(&mut self, gauge: usize, at: Nanos, by: i64) {
        self.gauges[gauge].add(at, by, self.step, |at, value| self.canvas.sample(gauge, at, value));
    }

    /// A loss has no known time, so it spans all that is shown.
    fn draw_warnings(&mut self, losses: &Losses) {
        let Process { trace, catalog, outcome, .. } = self.process;
        let shown = self.sieve.clip(self.process.began, self.process.ended);
        let lost = (losses.events > 0).then(|| ending::lost(losses.events));
        let notices = catalog
            .notices
            .iter()
            .filter(|notice| notice.unseen != Unseen::Migrations)
            .map(|notice| notice.text.clone());
        for text in lost.into_iter().chain(ending::damage(self.process, losses)).chain(notices) {
            self.canvas.warn(shown.clone(), &text);
        }
        let pauses = self.sieve.phases.pauses.iter().map(|pause| self.sieve.clip(pause.start, pause.end));
        pauses.filter(|time| !time.is_empty()).for_each(|time| self.canvas.warn(time, "recording is paused"));
        for (time, site) in self.sieve.unfinished(self.process) {
            let look = self.looks.number(Look { site, device: DeviceId::NONE, what: What::Unfinished });
            let slice = Slice { row: Row::Notices, time, look, amount: 0, flow: Flow::None, readings: &[] };
            self.canvas.slice(slice, &self.looks);
        }
        if !matches!(trace.ending, Ending::Exit(_)) && shown.end == self.process.ended {
            let text = format!("the process {}", ending::describe(trace.ending, *outcome));
            self.canvas.warn(shown.end..shown.end, &text);
        }
    }
}
