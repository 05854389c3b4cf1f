//! Draws one process's events in the order of time.

use super::gauge::Gauge;
use super::packets::{Packets, Particulars, Track, Value};
use super::sink::Sink;
use super::slices::{Look, Styles, What};
use super::survey::Survey;
use super::tracks::{Ids, Row, Tracks};
use crate::backlog::Backlog;
use crate::ending;
use crate::process::{Losses, Process, Visitor, answers};
use crate::selection::Sieve;
use crate::symbols::Symbols;
use offscope_trace::definition::Unseen;
use offscope_trace::event::{Event, Expects, Lane, Memory};
use offscope_trace::reader::Ending;
use offscope_trace::units::{CallId, DeviceId, NameId, Nanos};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::ops::Range;

/// A counter track has at most twice this many samples.
const GAUGE_STEPS: u64 = 20_000;

struct Slice {
    start: Nanos,
    end: Nanos,
    call: CallId,
    amount: u64,
    address: u64,
    look: u32,
    lane: Lane,
    answers: Option<Expects>,
    /// Among slices of one start: causes come before their effects, and calls before their parts.
    rank: u8,
    /// What starts before the selected time is not drawn, but bears on the gauges.
    selected: bool,
}

/// What happens when a slice ends: on its track, and to a gauge.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Close {
    at: Nanos,
    track: Option<Track>,
    change: Option<(usize, i64)>,
}

pub struct Timeline<'a> {
    process: &'a Process<'a>,
    sieve: &'a Sieve,
    backlog: Backlog<Slice>,
    packets: Packets<'a>,
    tracks: Tracks<'a>,
    styles: Styles<'a>,
    surplus: FxHashMap<CallId, i32>,
    closes: BinaryHeap<Reverse<Close>>,
    /// For each call, the arrows that have left and not yet arrived.
    arrows: FxHashMap<CallId, VecDeque<(Expects, Range<u64>)>>,
    allocations: FxHashMap<(DeviceId, u64), i64>,
    gauge_numbers: FxHashMap<Row, usize>,
    gauges: Vec<(Track, Gauge)>,
    step: Nanos,
}

impl Visitor for Timeline<'_> {
    fn complete_before(&mut self, moment: Nanos) {
        if self.backlog.credit() >= 0 {
            self.release(moment);
        }
    }

    #[inline]
    fn visit(&mut self, event: &Event, selected: bool) {
        let (what, amount, address) = What::of(event);
        if selected || address != 0 || event.end() > self.sieve.window.start {
            let look = self.styles.number(Look {
                site: event.site,
                device: self.process.catalog.device(event.device),
                what,
            });
            let rank = match (event.lane, what) {
                (Lane::Thread(_), What::Call) => 0,
                (Lane::Thread(_), _) => 1,
                (Lane::Queue(_), _) => 2,
            };
            let (start, end) = (event.start, event.end());
            self.backlog.push(Slice {
                start,
                end,
                call: event.call,
                amount,
                address,
                look,
                lane: event.lane,
                answers: answers(event),
                rank,
                selected,
            });
        }
    }
}

impl<'a> Timeline<'a> {
    pub fn new(
        process: &'a Process,
        sieve: &'a Sieve,
        survey: Survey,
        origin: Nanos,
        symbols: &'a mut Symbols,
        ids: &'a mut Ids,
        sink: &'a mut Sink,
    ) -> Self {
        ids.sequences += 1;
        let shown = sieve.clip(process.began, process.ended);
        Self {
            process,
            sieve,
            backlog: Backlog::default(),
            packets: Packets::new(sink, ids.sequences, origin),
            tracks: Tracks::new(&process.catalog, ids),
            styles: Styles::new(&process.catalog, symbols, survey.launched),
            surplus: survey.surplus,
            closes: BinaryHeap::new(),
            arrows: FxHashMap::default(),
            allocations: FxHashMap::default(),
            gauge_numbers: FxHashMap::default(),
            gauges: Vec::new(),
            step: Nanos((shown.end - shown.start).0 / GAUGE_STEPS),
        }
    }

    pub fn finish(mut self, losses: &Losses) {
        self.release(Nanos(u64::MAX));
        self.close_until(Nanos(u64::MAX));
        for (track, gauge) in &mut self.gauges {
            gauge.flush(|at, value| self.packets.count(at, *track, value));
        }
        self.draw_warnings(losses);
    }

    fn release(&mut self, moment: Nanos) {
        let mut backlog = std::mem::take(&mut self.backlog);
        let mut ready =
            backlog.release(moment, |slice| slice.start, |slice| (slice.rank, Reverse(slice.end))).peekable();
        let mut readings = Vec::new();
        while let Some(slice) = ready.next() {
            // A kernel's counters have its times, and were written after it.
            while let Some(&Slice { look, amount, .. }) =
                ready.peek().filter(|next| next.start == slice.start && next.call == slice.call)
                && let What::Counter(metric) = self.styles.look(look).what
            {
                readings.push((metric, f64::from_bits(amount)));
                ready.next();
            }
            self.draw(&slice, &readings);
            readings.clear();
        }
        drop(ready);
        self.backlog = backlog;
    }

    #[inline]
    fn draw(&mut self, slice: &Slice, readings: &[(NameId, f64)]) {
        let &Slice { start, end, amount, .. } = slice;
        let look = *self.styles.look(slice.look);
        let device = look.device;
        self.close_until(start);
        self.account_for_memory(slice, &look);
        let change = match look.what {
            What::Counter(_) => return,
            _ if end <= start.max(self.sieve.window.start) || look.what.is_instant() => None,
            What::Kernel { .. } => Some((self.gauge(Row::InFlight(device)), 1)),
            What::Transfer { .. } => Some((
                self.gauge(Row::Bandwidth(device)),
                (amount as f64 * 1e9 / (end - start).0 as f64) as i64,
            )),
            _ => None,
        };
        if !slice.selected {
            change.inspect(|(gauge, by)| self.change(*gauge, self.sieve.window.start, *by));
            self.closes.extend(change.map(|_| Reverse(Close { at: end, track: None, change })));
            return;
        }

        let mut particulars = Particulars { amount, ..Particulars::default() };
        let mut row = match slice.lane {
            Lane::Thread(thread) => Row::Thread(thread),
            Lane::Queue(queue) => Row::Queue(device, queue),
        };
        if let What::Submit(expects) = look.what {
            particulars.flows_out = self.send_arrows(slice, expects);
        } else if look.what.has_launch(slice.lane) {
            let (launch, flows_out) =
                (self.styles.number(Look { what: What::Submit(Expects::Kernel), ..look }), self.new_flows(1));
            particulars.flow_in = Some(flows_out.start);
            self.open(row, start..end, launch, Particulars { flows_out, ..Particulars::default() }, None);
            row = Row::Kernels(device);
        } else if let Some(expects) = slice.answers {
            particulars.flow_in = self.receive_arrow(slice.call, expects);
        }

        let catalog = &self.process.catalog;
        let more: Vec<_> = readings
            .iter()
            .map(|(metric, value)| (catalog.name(*metric).unwrap_or("counter"), Value::Real(*value)))
            .collect();
        self.open(row, start..end, slice.look, Particulars { more: &more, ..particulars }, change);
        for &(metric, value) in readings {
            let track = self.tracks.first(Row::Metric(device, metric), &mut self.packets);
            self.packets.measure(start, track, value);
        }
    }

    /// Begins a slice, which changes a gauge while it lasts.
    #[inline]
    fn open(
        &mut self,
        row: Row,
        time: Range<Nanos>,
        look: u32,
        particulars: Particulars,
        change: Option<(usize, i64)>,
    ) {
        let is_instant = time.is_empty() || self.styles.look(look).what.is_instant();
        let track = self.tracks.place(
            row,
            time.start,
            if is_instant { time.start } else { time.end },
            &mut self.packets,
        );
        let style = self.styles.style(look, &mut self.packets);
        self.packets.begin(time.start, track, is_instant, style, particulars);
        if let Some((gauge, by)) = change {
            self.change(gauge, time.start, by);
        }
        if !is_instant {
            self.closes.push(Reverse(Close { at: time.end, track: Some(track), change }));
        }
    }

    #[inline]
    fn close_until(&mut self, moment: Nanos) {
        while self.closes.peek().is_some_and(|Reverse(close)| close.at <= moment)
            && let Some(Reverse(Close { at, track, change })) = self.closes.pop()
        {
            track.inspect(|track| self.packets.end(at, *track));
            if let Some((gauge, by)) = change {
                self.change(gauge, at, -by);
            }
        }
    }

    #[inline]
    fn new_flows(&mut self, count: u64) -> Range<u64> {
        self.tracks.ids.flows += count;
        self.tracks.ids.flows + 1 - count..self.tracks.ids.flows + 1
    }

    /// One arrow for each device event that will come.
    fn send_arrows(&mut self, slice: &Slice, expects: Expects) -> Range<u64> {
        let surplus = self.surplus.remove(&slice.call).unwrap_or(0);
        let count = u64::from(expects != Expects::Unknown) + surplus.max(0) as u64;
        let flows = self.new_flows(count);
        if count > 0 {
            self.arrows.entry(slice.call).or_default().push_back((expects, flows.clone()));
        }
        flows
    }

    fn receive_arrow(&mut self, call: CallId, answers: Expects) -> Option<u64> {
        let waiting = self.arrows.get_mut(&call)?;
        let at = waiting.iter().position(|(expects, _)| *expects == answers).unwrap_or(0);
        let flow = waiting[at].1.next();
        if waiting[at].1.is_empty() && waiting.remove(at).is_some() && waiting.is_empty() {
            self.arrows.remove(&call);
        }
        flow
    }

    #[inline]
    fn account_for_memory(&mut self, slice: &Slice, look: &Look) {
        let by = match look.what {
            What::Allocation { memory: Memory::Device | Memory::Managed, .. } => {
                slice.amount as i64
                    - self.allocations.insert((look.device, slice.address), slice.amount as i64).unwrap_or(0)
            }
            What::Free => -self.allocations.remove(&(look.device, slice.address)).unwrap_or(0),
            _ => 0,
        };
        // With only some kernels' allocations, the sum would mislead.
        if by != 0 && self.sieve.takes_all_kernels() {
            let gauge = self.gauge(Row::Memory(look.device));
            self.change(gauge, slice.start.max(self.sieve.window.start), by);
        }
    }

    #[inline]
    fn gauge(&mut self, row: Row) -> usize {
        *self.gauge_numbers.entry(row).or_insert_with(|| {
            self.gauges.push((self.tracks.first(row, &mut self.packets), Gauge::default()));
            self.gauges.len() - 1
        })
    }

    #[inline]
    fn change(&mut self, gauge: usize, at: Nanos, by: i64) {
        let (track, gauge) = &mut self.gauges[gauge];
        gauge.add(at, by, self.step, |at, value| self.packets.count(at, *track, value));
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
        let spanning = lost
            .into_iter()
            .chain(ending::damage(self.process, losses))
            .chain(notices)
            .map(|text| (shown.clone(), text));
        let is_abrupt = !matches!(trace.ending, Ending::Exit(_)) && shown.end == self.process.ended;
        let death = is_abrupt.then(|| {
            (shown.end..shown.end, format!("the process {}", ending::describe(trace.ending, *outcome)))
        });

        for (time, text) in spanning {
            self.warn(time, &text);
        }
        for (time, site) in self.sieve.unfinished(self.process) {
            let look = self.styles.number(Look { site, device: DeviceId::NONE, what: What::Unfinished });
            self.open(Row::Notices, time, look, Particulars::default(), None);
        }
        self.close_until(Nanos(u64::MAX));
        death.inspect(|(time, text)| self.warn(time.clone(), text));
    }

    fn warn(&mut self, time: Range<Nanos>, text: &str) {
        let track = self.tracks.place(Row::Notices, time.start, time.end, &mut self.packets);
        let style = self.packets.style("warning", text, &[], None);
        self.packets.begin(time.start, track, time.is_empty(), &style, Particulars::default());
        if !time.is_empty() {
            self.closes.push(Reverse(Close { at: time.end, track: Some(track), change: None }));
        }
    }
}
