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

use crate::Error;
use crate::export::timeline::Timeline;
use crate::process::Process;
use crate::report::units::{bytes, counted};
use crate::run::Run;
use crate::selection::Selection;
use crate::sources::Sources;
use crate::symbols::Symbols;
use filling::Filling;
use offscope_trace::reader::Ending;
use offscope_trace::units::{Bytes, Nanos};
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

/// Up to this many events, counters keep every change. Beyond, they keep about as many samples as then.
const EXACT_EVENTS: u64 = 4_000_000;
/// What an event takes in memory, at the least.
const EVENT_BYTES: u64 = 16;
/// Login nodes are shared.
const MOST_WORKERS: usize = 8;

pub type Files = BTreeMap<String, Vec<String>>;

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
    next_process: AtomicUsize,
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
    pub fn of(run: &Run, selection: &Selection, progress: &(dyn Fn(u64) + Sync)) -> Result<Self, Error> {
        let (life, events) = selection.extent(run)?;
        refuse_beyond_memory(events, selection)?;
        let (origin, length) = (life.start, life.end - life.start);
        let plan = Plan { run, selection, origin, length, events, next_process: AtomicUsize::new(0) };

        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let results: Vec<_> = std::thread::scope(|scope| {
            let workers = 0..cores.min(MOST_WORKERS).min(run.processes.len());
            let workers: Vec<_> = workers.map(|_| scope.spawn(|| plan.work(progress))).collect();
            workers.into_iter().map(|worker| worker.join()).collect()
        });
        let (mut shares, mut overview, mut sources) = (Vec::new(), Overview::new(length), Files::new());
        for result in results {
            let (more, part, files) = result.unwrap_or_else(|reason| std::panic::resume_unwind(reason))?;
            shares.extend(more);
            overview.merge(&part);
            sources.extend(files);
        }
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
    /// Takes processes until none is left.
    fn work(&self, progress: &(dyn Fn(u64) + Sync)) -> Result<(Vec<Share>, Overview, Files), Error> {
        let (mut shares, mut overview, mut symbols) =
            (Vec::new(), Overview::new(self.length), Symbols::default());
        loop {
            let number = self.next_process.fetch_add(1, Ordering::Relaxed);
            let Some(path) = self.run.processes.get(number) else { break };
            let Some(process) = Process::open(self.run, path)? else { continue };
            let Some(sieve) = self.selection.sieve(&process, self.origin)? else { continue };
            let step = self.step(&process, sieve.clip(process.began, process.ended));
            let mut timeline =
                Timeline::new(&process, &sieve, step, Filling::new(self.origin, step, &mut overview));
            let losses = process.scan(&sieve, &mut timeline, &mut |bytes| progress(bytes))?;
            let (filling, looks) = timeline.finish(&losses);
            shares.push(Share {
                order: (process.catalog.process.rank, process.began, number),
                board: filling.finish(looks, (number, &process.catalog), &mut symbols),
                lost_events: losses.events,
                is_open: process.trace.ending == Ending::Open && process.outcome.is_none(),
            });
        }
        let (mut sources, mut files) = (Sources::default(), Files::new());
        for file in shares
            .iter()
            .flat_map(|share| &share.board.labels)
            .filter_map(|label| label.place().file.as_ref())
        {
            if !files.contains_key(file) {
                files.extend(sources.lines(&mut symbols, file).map(|lines| (file.clone(), lines.to_vec())));
            }
        }
        Ok((shares, overview, files))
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
