//! The memory map: a track for each variable on each device, with its lives as bars and its transfers on them.

use super::board::{Board, Content, Track};
use super::filling::title;
use super::label::{Class, Label};
use super::lane::{Lane, Slice};
use crate::Error;
use crate::analysis::analyse_with;
use crate::analysis::waste::{Observer, Operation};
use crate::catalog::Catalog;
use crate::export::levels::Levels;
use crate::export::rows::Row;
use crate::export::slices::{Look, Looks, What};
use crate::process::Process;
use crate::report::units::{bytes, count};
use crate::report::{Finding, Report};
use crate::run::Run;
use crate::selection::{Selection, Sieve};
use crate::symbols::Symbols;
use offscope_trace::event::{Event, Kind, Memory};
use offscope_trace::units::{Bytes, DeviceId, NameId, Nanos, SiteId};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::path::{Path, PathBuf};

/// The most allocations of one variable that are drawn at once.
const MOST_LEVELS: usize = 256;

/// The memory map, whose wasted slices name the findings of `report`. It takes an analysis of its own, which
/// is slower than the report's.
pub fn memory_map(
    run: &Run,
    selection: &Selection,
    report: &Report,
    progress: &mut dyn FnMut(u64),
) -> Result<Board, Error> {
    let origin = selection.origin(run)?;
    let mut maps = Maps { origin, from: selection.from.unwrap_or_default(), all: Vec::new() };
    let (own, findings) = analyse_with(run, selection, &mut maps, progress)?;
    // A run that is still going on may have ranked its findings anew.
    let numbers: FxHashMap<_, _> = report.findings.iter().map(Finding::identity).zip(0..).collect();
    let renumbered: Vec<_> =
        own.findings.iter().map(|finding| numbers.get(&finding.identity()).copied()).collect();
    let findings: Vec<_> = findings.into_iter().map(|finding| renumbered[finding?]).collect();
    drop(own);

    let (mut boards, mut symbols) = (Vec::new(), Symbols::default());
    for map in maps.all.into_iter().filter(|map| !map.variables.is_empty()) {
        let Ok(number) = run.processes.binary_search(&map.path) else { continue };
        let Some(process) = Process::open(run, &run.processes[number])? else { continue };
        let Some(sieve) = selection.sieve(&process, origin)? else { continue };
        let end = sieve.clip(process.ended, process.ended).end - origin;
        let board = map.finish((number, &process.catalog), &sieve, end, &findings, &mut symbols);
        boards.push(((process.catalog.process.rank, process.began), board));
    }
    boards.sort_by_key(|(order, _)| *order);
    let mut whole = Board::default();
    boards.into_iter().for_each(|(_, board)| whole.append(board));
    Ok(whole)
}

struct Maps {
    origin: Nanos,
    /// The start of the selected time.
    from: Nanos,
    /// The last is being drawn.
    all: Vec<Map>,
}

/// A variable on a device. Data without a name goes by the site that allocates or moves it.
type Key = (DeviceId, NameId, SiteId);

#[derive(Default)]
struct Variable {
    /// Of its first slice.
    label: u32,
    largest: Bytes,
    levels: Vec<Level>,
    free_levels: BinaryHeap<Reverse<usize>>,
    undrawn: u64,
}

#[derive(Default)]
struct Level {
    /// That of the lives, and then those of the transfers.
    lanes: Vec<u32>,
    transfers: Levels,
}

/// Where a look's slices are, for finding one that turns out to be wasted.
#[derive(Default)]
struct Trail {
    /// Without a charge.
    label: u32,
    /// The start of each slice that is on another lane than the one before, and that lane.
    turns: Vec<(Nanos, u32)>,
}

impl Trail {
    /// The lanes that may have a slice with this start.
    fn lanes_at(&self, start: Nanos) -> impl Iterator<Item = usize> {
        let before = self.turns.partition_point(|(since, _)| *since < start);
        let turns =
            self.turns[before.saturating_sub(1)..].iter().take_while(move |(since, _)| *since <= start);
        turns.map(|(_, lane)| *lane as usize)
    }
}

/// An allocation that has not been freed.
#[derive(Clone, Copy)]
struct Life {
    variable: usize,
    /// `None` for one that is not drawn.
    level: Option<usize>,
    bytes: u64,
}

/// One process's.
#[derive(Default)]
struct Map {
    path: PathBuf,
    lanes: Vec<Lane>,
    variables: Vec<(Key, Variable)>,
    variable_numbers: FxHashMap<Key, usize>,
    /// By device and address.
    lives: BTreeMap<(DeviceId, u64), Life>,
    looks: Looks,
    /// By look.
    trails: Vec<Trail>,
    looks_of_clause: FxHashMap<Key, Vec<u32>>,
    /// A look, and the charge against its slices.
    labels: Vec<(u32, Option<usize>)>,
    label_numbers: FxHashMap<(u32, Option<usize>), u32>,
    /// A kernel that each site launches.
    launched: FxHashMap<SiteId, NameId>,
}

impl Observer for Maps {
    fn begin(&mut self, path: &Path, _: &Catalog) {
        self.all.push(Map { path: path.to_owned(), ..Map::default() });
    }

    fn event(&mut self, event: &Event, device: DeviceId, is_selected: bool) {
        let Some(map) = self.all.last_mut() else { return };
        let (start, end) = (event.start - self.origin, event.end() - self.origin);
        let look = || Look { site: event.site, device, what: What::of(event).0 };
        match &event.kind {
            // What was allocated before the selected time may last into it.
            Kind::Allocation(made) if made.memory != Memory::Pinned && (is_selected || start < self.from) => {
                map.free((device, made.mapping.device_address), start, self.from);
                map.allocate(look(), made.mapping.variable, made.mapping.device_address, made.bytes, start);
            }
            Kind::Free { address } => map.free((device, *address), end, self.from),
            Kind::Transfer(moved) if is_selected => {
                let look = look();
                let time = start..if look.what.is_instant() { start } else { end };
                map.transfer(look, moved.mapping.variable, moved.mapping.device_address, moved.bytes, time);
            }
            Kind::Kernel(kernel) => _ = map.launched.insert(event.site, kernel.name),
            _ => {}
        }
    }

    /// A free or a kernel has no bytes, and no slice here.
    fn wasted(&mut self, operation: &Operation, charge: usize) {
        if let Some(map) = self.all.last_mut().filter(|_| operation.bytes > Bytes(0)) {
            map.charge(
                (operation.device, operation.variable, operation.site),
                operation.start - self.origin,
                charge,
            );
        }
    }
}

impl Map {
    #[inline]
    fn label(&mut self, look: u32, charge: Option<usize>) -> u32 {
        *self.label_numbers.entry((look, charge)).or_insert_with(|| {
            self.labels.push((look, charge));
            self.labels.len() as u32 - 1
        })
    }

    #[inline]
    fn variable(&mut self, look: &Look, name: NameId) -> usize {
        let key = (look.device, name, if name == NameId::NONE { look.site } else { SiteId::NONE });
        self.variable_numbers.get(&key).copied().unwrap_or_else(|| {
            let look = self.looks.number(*look);
            let label = self.label(look, None);
            self.variables.push((key, Variable { label, ..Variable::default() }));
            self.variable_numbers.insert(key, self.variables.len() - 1);
            self.variables.len() - 1
        })
    }

    fn add_lane(&mut self, variable: usize, level: usize) -> u32 {
        let levels = &mut self.variables[variable].1.levels;
        levels.resize_with(levels.len().max(level + 1), Level::default);
        levels[level].lanes.push(self.lanes.len() as u32);
        self.lanes.push(Lane::default());
        self.lanes.len() as u32 - 1
    }

    #[inline]
    fn push(&mut self, lane: u32, look: Look, name: NameId, size: Bytes, time: std::ops::Range<Nanos>) {
        let number = self.looks.number(look);
        self.trails.resize_with(self.looks.all.len(), Trail::default);
        if self.trails[number as usize].turns.is_empty() {
            self.trails[number as usize].label = self.label(number, None);
            self.looks_of_clause.entry((look.device, name, look.site)).or_default().push(number);
        }
        let Trail { label, turns } = &mut self.trails[number as usize];
        if turns.last().is_none_or(|(_, last)| *last != lane) {
            turns.push((time.start, lane));
        }
        let lane = &mut self.lanes[lane as usize];
        let start = time.start.max(lane.end());
        lane.push(Slice { start, end: time.end.max(start), label: *label, amount: size.0 });
    }

    /// The life's slice has no length until it is freed.
    fn allocate(&mut self, look: Look, name: NameId, address: u64, size: Bytes, start: Nanos) {
        let variable = self.variable(&look, name);
        let own = &mut self.variables[variable].1;
        own.largest = own.largest.max(size);
        let next = Some(own.levels.len()).filter(|next| *next < MOST_LEVELS);
        let level = own.free_levels.pop().map(|Reverse(level)| level).or(next);
        own.undrawn += u64::from(level.is_none());
        if let Some(level) = level {
            let lane = own
                .levels
                .get(level)
                .map(|level| level.lanes[0])
                .unwrap_or_else(|| self.add_lane(variable, level));
            self.push(lane, look, name, size, start..start);
        }
        self.lives.insert((look.device, address), Life { variable, level, bytes: size.0 });
    }

    /// A life that ends before `from` is dropped.
    fn free(&mut self, place: (DeviceId, u64), end: Nanos, from: Nanos) {
        if let Some(Life { variable, level: Some(level), .. }) = self.lives.remove(&place) {
            let own = &mut self.variables[variable].1;
            let lane = &mut self.lanes[own.levels[level].lanes[0] as usize];
            if end < from {
                *lane = Lane::default()
            } else {
                lane.end_last(end)
            }
            own.free_levels.push(Reverse(level));
        }
    }

    fn transfer(
        &mut self,
        look: Look,
        name: NameId,
        address: u64,
        size: Bytes,
        time: std::ops::Range<Nanos>,
    ) {
        let below = self.lives.range(..=(look.device, address)).next_back();
        let life =
            below.filter(|((device, start), life)| *device == look.device && address - start < life.bytes);
        let (variable, level) = match life {
            Some((_, life)) => (life.variable, life.level.unwrap_or(0)),
            None => (self.variable(&look, name), 0),
        };
        // A static variable has no life.
        if self.variables[variable].1.levels.is_empty() {
            self.add_lane(variable, 0);
            self.variables[variable].1.free_levels.push(Reverse(0));
        }
        let own = &mut self.variables[variable].1;
        own.largest = own.largest.max(size);
        let Level { lanes, transfers } = &mut own.levels[level];
        let lane =
            lanes.get(1 + transfers.place(&time)).copied().unwrap_or_else(|| self.add_lane(variable, level));
        self.push(lane, look, name, size, time);
    }

    fn charge(&mut self, clause: Key, start: Nanos, charge: usize) {
        let looks = self.looks_of_clause.get(&clause).into_iter().flatten();
        let lanes = looks.flat_map(|look| self.trails[*look as usize].lanes_at(start));
        let found = lanes.filter_map(|lane| Some((lane, self.lanes[lane].starting_at(start)?))).next();
        if let Some((lane, at)) = found {
            let label = self.label(self.labels[self.lanes[lane].label(at) as usize].0, Some(charge));
            self.lanes[lane].set_label(at, label);
        }
    }

    /// `findings` are by charge. What was never freed lasts until `end`.
    fn finish(
        mut self,
        process: (usize, &Catalog),
        sieve: &Sieve,
        end: Nanos,
        findings: &[Option<usize>],
        symbols: &mut Symbols,
    ) -> Board {
        while let Some(place) = self.lives.keys().next().copied() {
            self.free(place, end, Nanos(0));
        }
        let mut board = Board::default();
        for (look, charge) in self.labels {
            let look = &self.looks[look];
            let mut label = Label::of(look, self.launched.get(&look.site).copied(), process, symbols);
            label.finding = charge.and_then(|charge| findings[charge]);
            if label.class == Class::Allocation {
                let name = format!(
                    "{} on device {}",
                    label.text("variable").unwrap_or("memory"),
                    look.device.number()
                );
                (label.class, label.description.name) = (Class::Mapping, name);
            }
            board.labels.push(label);
        }

        let catalog = process.1;
        let heading = |row, parent| Track {
            name: title(row, catalog),
            note: String::new(),
            parent,
            content: Content::Group,
        };
        board.tracks.push(heading(Row::Process, None));
        self.variables.retain(|((device, ..), own)| {
            sieve.takes_device(*device)
                && own
                    .levels
                    .iter()
                    .flat_map(|level| &level.lanes)
                    .any(|lane| !self.lanes[*lane as usize].is_empty())
        });
        self.variables.sort_by_key(|((device, ..), own)| (*device, Reverse(own.largest)));
        for of_device in self.variables.chunk_by(|(one, _), (other, _)| one.0 == other.0) {
            let parent = Some(board.tracks.len());
            board.tracks.push(heading(Row::Device(of_device[0].0.0), Some(0)));
            for (_, own) in of_device {
                let first = board.lanes.len();
                for (level, Level { lanes, .. }) in own.levels.iter().enumerate() {
                    for &number in lanes {
                        let mut lane = std::mem::take(&mut self.lanes[number as usize]);
                        (lane.track, lane.level, lane.is_overlay) =
                            (board.tracks.len(), level, number != lanes[0]);
                        lane.finish(|label| board.labels[label as usize].class);
                        board.lanes.push(lane);
                    }
                }
                let label = &board.labels[own.label as usize];
                let mut name = label
                    .text("variable")
                    .map_or_else(|| format!("unnamed, at {}", label.place()), str::to_owned);
                if own.undrawn > 0 {
                    name += &format!(" ({} more are not drawn)", count(own.undrawn));
                }
                board.tracks.push(Track {
                    name,
                    note: bytes(own.largest),
                    parent,
                    content: Content::Lanes(first..board.lanes.len()),
                });
            }
        }
        board
    }
}
