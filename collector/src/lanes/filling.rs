//! Draws one process's timeline into lanes.

use super::board::{Board, Content, Track};
use super::label::{Class, Label};
use super::lane::{Lane, Slice, SliceId};
use super::overview::Overview;
use super::series::Series;
use crate::catalog::Catalog;
use crate::export::arrows::{Arrows, Flow};
use crate::export::levels::Levels;
use crate::export::rows::Row;
use crate::export::slices::Looks;
use crate::export::timeline::{self, Canvas};
use crate::symbols::Symbols;
use offscope_trace::event::Expects;
use offscope_trace::units::Nanos;
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;
use std::iter::{RepeatN, repeat_n};
use std::ops::Range;

/// The labels of warnings count down from here, until the number of looks is known.
const FIRST_WARNING: u32 = u32::MAX;

pub struct Filling<'a> {
    origin: Nanos,
    step: Nanos,
    overview: &'a mut Overview,
    /// In the order in which they were needed.
    lanes: Vec<Lane>,
    /// Of each row, its lanes.
    rows: Vec<(Vec<u32>, Levels)>,
    row_numbers: FxHashMap<Row, usize>,
    /// By the low bits of a label, the row that it was last on.
    latest_rows: [Option<(Row, usize)>; 256],
    arrows: Arrows<RepeatN<SliceId>>,
    last: Option<SliceId>,
    gauges: Vec<(Row, Series)>,
    metrics: Vec<(Row, Series)>,
    metric_numbers: FxHashMap<Row, u32>,
    warnings: Vec<Label>,
}

impl<'a> Filling<'a> {
    pub fn new(origin: Nanos, step: Nanos, overview: &'a mut Overview) -> Self {
        Self {
            origin,
            step,
            overview,
            lanes: Vec::new(),
            rows: Vec::new(),
            row_numbers: FxHashMap::default(),
            latest_rows: [None; 256],
            arrows: Arrows::default(),
            last: None,
            gauges: Vec::new(),
            metrics: Vec::new(),
            metric_numbers: FxHashMap::default(),
            warnings: Vec::new(),
        }
    }

    /// A slice goes on the row's first lane that is free. One that lies inside another thus goes below it.
    #[inline]
    fn place(&mut self, row: Row, time: Range<Nanos>, label: u32, amount: u64) -> SliceId {
        let slice = Slice { start: time.start - self.origin, end: time.end - self.origin, label, amount };
        let latest = &mut self.latest_rows[usize::from(label as u8)];
        let number = latest.filter(|(last, _)| *last == row).map(|(_, number)| number).unwrap_or_else(|| {
            let number = *self.row_numbers.entry(row).or_insert(self.rows.len());
            self.rows.resize_with(self.row_numbers.len(), Default::default);
            *latest = Some((row, number));
            number
        });
        let (numbers, levels) = &mut self.rows[number];
        let lane = numbers.get(levels.place(&(slice.start..slice.end))).copied().unwrap_or_else(|| {
            numbers.push(self.lanes.len() as u32);
            self.lanes.push(Lane::default());
            self.lanes.len() as u32 - 1
        });
        SliceId { lane, position: self.lanes[lane as usize].push(slice) }
    }

    pub fn finish(
        mut self,
        looks: Looks,
        (process, catalog): (usize, &Catalog),
        symbols: &mut Symbols,
    ) -> Board {
        let mut board = Board::default();
        board.labels = Label::all(&looks, (process, catalog), symbols).chain(self.warnings).collect();

        let metric_rows: Vec<_> = self.metrics.iter().map(|(row, _)| *row).collect();
        let mut series: FxHashMap<_, _> = self.gauges.into_iter().chain(self.metrics).collect();
        let rows = self
            .row_numbers
            .keys()
            .chain(series.keys())
            .flat_map(|row| std::iter::successors(Some(*row), |row| row.parent()));
        let mut rows: Vec<_> = rows.chain([Row::Process]).collect::<BTreeSet<_>>().into_iter().collect();
        rows.sort_by_key(|row| match (row, row.parent()) {
            (&Row::Device(device), _) | (_, Some(Row::Device(device))) => (Some(device), false),
            (&Row::Thread(id), _) => (None, id != catalog.process.pid),
            _ => (None, false),
        });
        let numbers: FxHashMap<_, _> = rows.iter().copied().zip(0..).collect();

        let mut moved_to = vec![0; self.lanes.len()];
        for (track, row) in rows.into_iter().enumerate() {
            let content = if let Some(mut series) = series.remove(&row) {
                series.finish();
                Content::Series(series)
            } else if let Some(lanes) = self.row_numbers.get(&row).map(|number| &self.rows[*number].0) {
                for (level, &number) in lanes.iter().enumerate() {
                    moved_to[number as usize] = board.lanes.len() as u32;
                    let mut lane = std::mem::take(&mut self.lanes[number as usize]);
                    (lane.track, lane.level) = (track, level);
                    board.lanes.push(lane);
                }
                Content::Lanes(board.lanes.len() - lanes.len()..board.lanes.len())
            } else {
                Content::Group
            };
            let parent = row.parent().map(|parent| numbers[&parent]);
            let note = if let Content::Series(series) = &content {
                series.reading(series.peak())
            } else {
                String::new()
            };
            board.tracks.push(Track { name: title(row, catalog), note, parent, content });
        }
        let known = looks.all.len() as u32;
        for lane in &mut board.lanes {
            lane.relabel(|label| if label < known { label } else { known + (FIRST_WARNING - label) });
            lane.arrows.iter_mut().for_each(|(_, other)| other.lane = moved_to[other.lane as usize]);
            lane.readings
                .iter_mut()
                .for_each(|(_, metric, _)| *metric = numbers[&metric_rows[*metric as usize]] as u32);
            lane.finish(|label| board.labels[label as usize].class);
        }
        board
    }
}

/// With the ids that Perfetto adds by itself.
pub fn title(row: Row, catalog: &Catalog) -> String {
    match row {
        Row::Process if catalog.process.rank.is_none() => {
            format!("{} {}", row.name(catalog), catalog.process.pid)
        }
        Row::Thread(id) if id != catalog.process.pid => format!("{} {id}", row.name(catalog)),
        _ => row.name(catalog),
    }
}

impl Canvas for Filling<'_> {
    #[inline]
    fn slice(
        &mut self,
        timeline::Slice { row, time, look, amount, flow, readings }: timeline::Slice,
        looks: &Looks,
    ) {
        let (start, end) = (time.start - self.origin, time.end - self.origin);
        self.overview.add(Class::of(&looks[look].what), start, end);
        let id = self.place(row, time, look, amount);
        let cause = match flow {
            Flow::None => None,
            Flow::Leaves(call, expects) => {
                self.arrows.send(
                    call,
                    expects,
                    repeat_n(id, if expects == Expects::Unknown { usize::MAX } else { 1 }),
                );
                None
            }
            Flow::Arrives(call, answers) => self.arrows.receive(call, answers),
            Flow::ToNext => {
                self.last = Some(id);
                None
            }
            Flow::FromLast => self.last,
        };
        if let Some(cause) = cause {
            self.lanes[cause.lane as usize].arrows.push((cause.position, id));
            self.lanes[id.lane as usize].arrows.push((id.position, cause));
        }
        for &(metric, value) in readings {
            let row = Row::Metric(looks[look].device, metric);
            let number = *self.metric_numbers.entry(row).or_insert_with(|| {
                self.metrics.push((row, Series::default()));
                self.metrics.len() as u32 - 1
            });
            self.metrics[number as usize].1.push_for(start..end, value as f32);
            self.lanes[id.lane as usize].readings.push((id.position, number, value));
        }
    }

    fn gauge(&mut self, row: Row) {
        self.gauges.push((row, Series::new(row.unit().unwrap_or_default(), self.step)));
    }

    #[inline]
    fn sample(&mut self, gauge: usize, at: Nanos, value: i64) {
        self.gauges[gauge].1.push(at - self.origin, value as f32);
    }

    fn warn(&mut self, time: Range<Nanos>, text: &str) {
        self.place(Row::Notices, time, FIRST_WARNING - self.warnings.len() as u32, 0);
        self.warnings.push(Label::warning(text));
    }
}
