//! A process's tracks, declared when first used.

use super::levels::Levels;
use super::packets::{Packets, Track};
use super::proto::{self, CounterDescriptor, ProcessDescriptor, ThreadDescriptor, TrackDescriptor};
use super::rows::Row;
use crate::catalog::Catalog;
use offscope_trace::units::Nanos;
use rustc_hash::{FxHashMap, FxHashSet};

/// Linux's ids lie below this.
const IDS_PER_HOST: i32 = 1 << 22;

/// What must be unique across the processes of an export.
#[derive(Default)]
pub struct Ids {
    pub sequences: u32,
    pub flows: u64,
    tracks: u64,
    tasks: FxHashSet<i32>,
    /// For an id that several have had, the last number given out in its place.
    latest: FxHashMap<i32, i32>,
}

impl Ids {
    /// Perfetto merges processes and threads of one id, as different hosts and `exec` have them.
    fn task(&mut self, id: u32) -> i32 {
        let latest = self.latest.entry(id as i32).or_insert(id as i32);
        while !self.tasks.insert(*latest) {
            *latest = latest.checked_add(IDS_PER_HOST).unwrap_or(*latest % IDS_PER_HOST + 1);
        }
        *latest
    }
}

/// A row's tracks. Slices that overlap without nesting go on siblings, which Perfetto draws as one.
struct Siblings {
    descriptor: TrackDescriptor,
    /// Each of a thread's with the ends of the slices open on it, outermost first.
    tracks: Vec<(Track, Vec<Nanos>)>,
    /// For any other row, whose slices never nest.
    levels: Levels,
}

pub struct Tracks<'a> {
    catalog: &'a Catalog,
    pub ids: &'a mut Ids,
    pid: i32,
    rows: FxHashMap<Row, Siblings>,
}

impl<'a> Tracks<'a> {
    pub fn new(catalog: &'a Catalog, ids: &'a mut Ids) -> Self {
        Self { catalog, pid: ids.task(catalog.process.pid), ids, rows: FxHashMap::default() }
    }

    pub fn first(&mut self, row: Row, packets: &mut Packets) -> Track {
        if !self.rows.contains_key(&row) {
            self.declare(row, packets);
        }
        self.rows[&row].tracks[0].0
    }

    /// A track of the row with room for a slice. Slices come by their start.
    #[inline]
    pub fn place(&mut self, row: Row, start: Nanos, end: Nanos, packets: &mut Packets) -> Track {
        loop {
            let Some(siblings) = self.rows.get_mut(&row) else {
                self.declare(row, packets);
                continue;
            };
            if !matches!(row, Row::Thread(_)) {
                let level = siblings.levels.place(&(start..end));
                if level == siblings.tracks.len() {
                    siblings.add(self.ids, packets);
                }
                return siblings.tracks[level].0;
            }
            for (track, open) in &mut siblings.tracks {
                while open.pop_if(|until| *until <= start).is_some() {}
                if open.last().is_none_or(|until| end <= *until) {
                    open.push(end);
                    return *track;
                }
            }
            siblings.add(self.ids, packets);
        }
    }

    #[cold]
    fn declare(&mut self, row: Row, packets: &mut Packets) {
        let mut siblings = Siblings {
            descriptor: self.describe(row, packets),
            tracks: Vec::new(),
            levels: Levels::default(),
        };
        siblings.add(self.ids, packets);
        self.rows.insert(row, siblings);
    }

    fn describe(&mut self, row: Row, packets: &mut Packets) -> TrackDescriptor {
        const COUNTERS: i32 = 1 << 30;
        let (catalog, pid) = (self.catalog, self.pid);
        let name = row.name(catalog);
        let parent_uuid = row.parent().map_or(0, |parent| self.first(parent, packets).0);
        let rank = match row {
            Row::Process => {
                let process = Some(ProcessDescriptor { pid, process_name: name });
                return TrackDescriptor { process, ..TrackDescriptor::default() };
            }
            Row::Thread(id) => {
                let tid = if id == catalog.process.pid { pid } else { self.ids.task(id) };
                let thread = Some(ThreadDescriptor { pid, tid, thread_name: name });
                return TrackDescriptor { thread, ..TrackDescriptor::default() };
            }
            Row::Notices | Row::Kernels(_) => 0,
            Row::Device(id) => id.0.into(),
            Row::Queue(_, queue) => 1 + (queue % (COUNTERS as u32 / 2)) as i32,
            Row::InFlight(_) => COUNTERS,
            Row::Memory(_) => COUNTERS + 1,
            Row::Bandwidth(_) => COUNTERS + 2,
            Row::Metric(..) => COUNTERS + 3,
        };
        TrackDescriptor {
            name,
            parent_uuid,
            sibling_order_rank: rank,
            child_ordering: if matches!(row, Row::Device(_)) { proto::EXPLICIT_ORDER } else { 0 },
            counter: row.unit().map(|unit| CounterDescriptor { unit_name: unit.into() }),
            ..TrackDescriptor::default()
        }
    }
}

impl Siblings {
    #[cold]
    fn add(&mut self, ids: &mut Ids, packets: &mut Packets) {
        ids.tracks += 1;
        let mut descriptor = TrackDescriptor { uuid: ids.tracks, ..self.descriptor.clone() };
        // A thread has one track of its own; further ones hang below it.
        if let (Some((first, _)), Some(_)) = (self.tracks.first(), &descriptor.thread) {
            descriptor = TrackDescriptor {
                uuid: ids.tracks,
                name: "Overlapping".into(),
                parent_uuid: first.0,
                ..TrackDescriptor::default()
            };
        }
        packets.declare(descriptor);
        self.tracks.push((Track(ids.tracks), Vec::new()));
    }
}
