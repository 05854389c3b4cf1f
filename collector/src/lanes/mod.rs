//! A run in memory, arranged so that drawing it costs pixels and not events.
//!
//! The export's timeline is drawn, by `filling`, on a [`Board`] of tracks. A track has [`Lane`]s of
//! slices or a [`Series`] of samples, each under a `pyramid` of summaries. `questions` walk the slices.
//! The `memory` map is a second board, which the analysis fills.

mod board;
mod filling;
mod label;
mod lane;
mod memory;
mod overview;
mod pyramid;
mod questions;
mod series;
mod sketch;
mod times;

pub use crate::export::slices::{Description, Value};
pub use board::{Board, Content, Track};
pub use label::{Class, Label};
pub use lane::{Lane, Slice, SliceId};
pub use memory::memory_map;
pub use overview::Overview;
pub use questions::{Choice, Histogram, Matches, Total};
pub use series::Series;
pub use sketch::Stroke;

use crate::export::timeline::Timeline;
use crate::process::Process;
use crate::report::units::{bytes, counted};
use crate::run::Run;
use crate::selection::Selection;
use crate::symbols::Symbols;
use crate::{Error, workers};
use filling::Filling;
use offscope_trace::reader::Ending;
use offscope_trace::units::{Bytes, Nanos};
use rustc_hash::FxHashSet;
use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

/// Up to this many events, counters keep every change. Beyond, they keep about as many samples as then.
const EXACT_EVENTS: u64 = 4_000_000;
/// What an event takes in memory, at the least.
const EVENT_BYTES: u64 = 16;
/// Login nodes are shared.
const MOST_WORKERS: usize = 8;

pub type Files = BTreeMap<String, Arc<[String]>>;

pub struct Index {
    pub board: Arc<Board>,
    pub overview: Overview,
    /// The part of the run that is held, counted from the run's start.
    pub time: Range<Nanos>,
    /// The lines of the source files that are at hand, by the names that places give them.
    pub sources: Files,
    pub lost_events: u64,
    /// Some process has not ended, as far as the trace tells.
    pub is_open: bool,
}

/// What is known before the events are read.
struct Plan<'a> {
    run: &'a Run,
    selection: &'a Selection,
    origin: Nanos,
    length: Nanos,
    /// Of the whole run.
    events: u64,
}

/// One process's share of an index.
struct Share {
    /// Its rank, start and file.
    order: (Option<u32>, Nanos, usize),
    board: Board,
    lost_events: u64,
    is_open: bool,
}

impl Index {
    /// `progress` is told of each further number of bytes read, and may unwind.
    pub fn of(run: &Run, selection: &Selection, progress: &mut dyn FnMut(u64)) -> Result<Self, Error> {
        let (life, events) = selection.extent(run)?;
        refuse_beyond_memory(events, selection)?;
        let (origin, length) = (life.start, life.end - life.start);
        let plan = Plan { run, selection, origin, length, events };

        let (mut shares, mut overview, mut sources) = (Vec::new(), Overview::new(length), Files::new());
        workers::in_order(
            &Vec::from_iter(run.processes.iter().enumerate()),
            MOST_WORKERS,
            progress,
            |(number, path), symbols, progress| plan.read(*number, path, symbols, progress),
            |read| {
                if let Some((share, part, files)) = read {
                    shares.push(share);
                    overview.merge(&part);
                    sources.extend(files);
                }
            },
        )?;
        shares.sort_by_key(|share| share.order);

        let (mut board, mut lost_events, mut is_open) = (Board::default(), 0, false);
        for share in shares {
            board.append(share.board);
            lost_events += share.lost_events;
            is_open |= share.is_open;
        }
        let end = length.max(board.end());
        let time = selection.from.unwrap_or_default()..selection.to.map_or(end, |to| to.min(end));
        Ok(Self { board: Arc::new(board), overview, time, sources, lost_events, is_open })
    }
}

impl Plan<'_> {
    /// `None` for a process that is left out.
    fn read(
        &self,
        number: usize,
        path: &Path,
        symbols: &mut Symbols,
        progress: &mut dyn FnMut(u64),
    ) -> Result<Option<(Share, Overview, Files)>, Error> {
        let Some(process) = Process::open(self.run, path)? else { return Ok(None) };
        let Some(sieve) = self.selection.sieve(&process, self.origin)? else { return Ok(None) };
        let step = self.step(&process, sieve.clip(process.began, process.ended));
        let mut overview = Overview::new(self.length);
        let mut timeline =
            Timeline::new(&process, &sieve, step, Filling::new(self.origin, step, &mut overview));
        let losses = process.scan(&sieve, &mut timeline, progress)?;
        let (filling, looks) = timeline.finish(&losses);
        let share = Share {
            order: (process.catalog.process.rank, process.began, number),
            board: filling.finish(looks, (number, &process.catalog), symbols),
            lost_events: losses.events,
            is_open: process.trace.ending == Ending::Open && process.outcome.is_none(),
        };
        let named: FxHashSet<_> =
            share.board.labels.iter().filter_map(|label| label.place().file.as_ref()).collect();
        let files = named.into_iter().filter_map(|file| Some((file.clone(), symbols.lines(file)?))).collect();
        Ok(Some((share, overview, files)))
    }

    /// The step of a process's counters, which gives it its share of the samples.
    fn step(&self, process: &Process, shown: Range<Nanos>) -> Nanos {
        if self.events <= EXACT_EVENTS {
            return Nanos(0);
        }
        let share = crate::selection::events_in(process) as f64 / self.events as f64;
        Nanos(((shown.end - shown.start).0 as f64 / (share * (EXACT_EVENTS / 4) as f64).max(1.0)) as u64)
    }
}

fn refuse_beyond_memory(events: u64, selection: &Selection) -> Result<(), Error> {
    let memory = nix::sys::sysinfo::sysinfo().map_or(u64::MAX, |machine| machine.ram_total());
    let needed = events.saturating_mul(EVENT_BYTES);
    if needed <= memory || !selection.is_everything() {
        return Ok(());
    }
    Err(Error::Selection(format!(
        "the run's {} need {} of memory, and this machine has {}. Open a part, with --from and --to or --rank",
        counted(events, "event"),
        bytes(Bytes(needed)),
        bytes(Bytes(memory)),
    )))
}
