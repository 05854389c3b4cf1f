//! Draws a timeline as Perfetto's packets.

use super::arrows::{Arrows, Flow};
use super::packets::{Packets, Particulars, Style, Track};
use super::rows::Row;
use super::slices::{Looks, Value, describe};
use super::survey::Survey;
use super::timeline::{Canvas, Slice};
use super::tracks::{Ids, Tracks};
use crate::catalog::Catalog;
use crate::symbols::Symbols;
use offscope_trace::event::Expects;
use offscope_trace::units::Nanos;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

pub struct Perfetto<'a> {
    catalog: &'a Catalog,
    symbols: &'a mut Symbols,
    survey: Survey,
    packets: Packets<'a>,
    tracks: Tracks<'a>,
    /// By look. Each is encoded when it is first drawn.
    styles: Vec<Option<Style>>,
    /// The slices that are open.
    ends: BinaryHeap<Reverse<(Nanos, Track)>>,
    arrows: Arrows<Range<u64>>,
    gauges: Vec<Track>,
}

impl<'a> Perfetto<'a> {
    pub fn new(
        catalog: &'a Catalog,
        survey: Survey,
        symbols: &'a mut Symbols,
        ids: &'a mut Ids,
        packets: Packets<'a>,
    ) -> Self {
        Self {
            catalog,
            symbols,
            survey,
            packets,
            tracks: Tracks::new(catalog, ids),
            styles: Vec::new(),
            ends: BinaryHeap::new(),
            arrows: Arrows::default(),
            gauges: Vec::new(),
        }
    }

    pub fn finish(mut self) {
        self.end_until(Nanos(u64::MAX));
    }

    #[inline]
    fn end_until(&mut self, moment: Nanos) {
        while let Some(&Reverse((at, track))) = self.ends.peek()
            && at <= moment
        {
            self.ends.pop();
            self.packets.end(at, track);
        }
    }

    /// The track for a slice that is about to begin.
    #[inline]
    fn place(&mut self, row: Row, time: &Range<Nanos>) -> Track {
        self.end_until(time.start);
        let track = self.tracks.place(row, time.start, time.end, &mut self.packets);
        if !time.is_empty() {
            self.ends.push(Reverse((time.end, track)));
        }
        track
    }

    #[inline]
    fn new_flows(&mut self, count: u64) -> Range<u64> {
        self.tracks.ids.flows += count;
        self.tracks.ids.flows + 1 - count..self.tracks.ids.flows + 1
    }
}

impl Canvas for Perfetto<'_> {
    #[inline]
    fn slice(&mut self, Slice { row, time, look, amount, flow, readings }: Slice, looks: &Looks) {
        let catalog = self.catalog;
        let more: Vec<_> = readings
            .iter()
            .map(|(metric, value)| (catalog.name(*metric).unwrap_or("counter"), Value::Real(*value)))
            .collect();
        let mut particulars = Particulars { amount, more: &more, ..Particulars::default() };
        match flow {
            Flow::None => {}
            // One arrow for each device event that will come.
            Flow::Leaves(call, expects) => {
                let surplus = self.survey.surplus.remove(&call).unwrap_or(0);
                particulars.flows_out =
                    self.new_flows(u64::from(expects != Expects::Unknown) + surplus.max(0) as u64);
                self.arrows.send(call, expects, particulars.flows_out.clone());
            }
            Flow::Arrives(call, answers) => particulars.flow_in = self.arrows.receive(call, answers),
            Flow::ToNext => particulars.flows_out = self.new_flows(1),
            Flow::FromLast => particulars.flow_in = Some(self.tracks.ids.flows),
        }

        let track = self.place(row, &time);
        if self.styles.len() <= look as usize {
            self.styles.resize_with(look as usize + 1, || None);
        }
        let style = self.styles[look as usize].get_or_insert_with(|| {
            let launched = self.survey.launched.get(&looks[look].site).copied();
            let found = describe(&looks[look], launched, catalog, self.symbols);
            self.packets.style(found.category, &found.name, &found.arguments, found.amount)
        });
        self.packets.begin(time.start, track, time.is_empty(), style, particulars);
        for &(metric, value) in readings {
            let track = self.tracks.first(Row::Metric(looks[look].device, metric), &mut self.packets);
            self.packets.measure(time.start, track, value);
        }
    }

    fn gauge(&mut self, row: Row) {
        self.gauges.push(self.tracks.first(row, &mut self.packets));
    }

    #[inline]
    fn sample(&mut self, gauge: usize, at: Nanos, value: i64) {
        self.packets.count(at, self.gauges[gauge], value);
    }

    fn warn(&mut self, time: Range<Nanos>, text: &str) {
        let track = self.place(Row::Notices, &time);
        let style = self.packets.style("warning", text, &[], None);
        self.packets.begin(time.start, track, time.is_empty(), &style, Particulars::default());
    }
}
