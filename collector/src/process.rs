//! One process of a run, and the way through its events that every analysis takes.

use crate::Error;
use crate::catalog::Catalog;
use crate::merge::{self, Merge};
use crate::run::Run;
use crate::selection::Sieve;
use offscope_trace::event::{Event, Expects, Kind, Lane, Memory};
use offscope_trace::folder::{Outcome, Stem};
use offscope_trace::reader::{self, Ending, ProcessTrace};
use offscope_trace::units::Nanos;
use std::path::Path;

/// More than a process can make in a year, and few enough to be summed over a job.
const MOST_LOST: u64 = 1 << 50;

pub struct Process<'a> {
    pub path: &'a Path,
    pub trace: ProcessTrace,
    pub catalog: Catalog,
    /// What `offscope run` saw, if it was the parent.
    pub outcome: Option<&'a Outcome>,
    pub began: Nanos,
    pub ended: Nanos,
}

pub trait Visitor {
    /// References take no time and move nothing, so that few have a use for them.
    const SEES_REFERENCES: bool = false;

    /// Every event that starts before this moment has been visited.
    fn complete_before(&mut self, _moment: Nanos) {}

    /// Until further notice, the events that start before this moment come in the order in which
    /// one writer recorded them.
    fn alone_before(&mut self, _moment: Nanos) {}

    /// `selected` is false for an event that is left out only because it starts too early.
    fn visit(&mut self, event: &Event, selected: bool);
}

/// Of the whole process, whatever was selected.
pub struct Losses {
    pub events: u64,
    /// Those of them that the files held, damaged.
    pub unreadable: u64,
}

impl<'a> Process<'a> {
    /// `None` for a file that is missing, or of a process that died as it made it. That must not cost the others.
    pub fn open(run: &'a Run, path: &'a Path) -> Result<Option<Self>, Error> {
        let refused = |source| Error::Trace { path: path.to_owned(), source };
        let mut trace = match ProcessTrace::open_sealed(path, run.seal(path)) {
            Err(reader::Error::Foreign)
                if run.processes.len() > 1 || path.metadata().is_ok_and(|file| file.len() == 0) =>
            {
                return Ok(None);
            }
            Err(reader::Error::Io(error)) if error.kind() == std::io::ErrorKind::NotFound => return Ok(None),
            opened => opened.map_err(refused)?,
        };
        merge::check(&trace).map_err(|past| refused(past.into()))?;
        let catalog = Catalog::new(std::mem::take(&mut trace.definitions), Stem::of(path))
            .map_err(|past| refused(past.into()))?;
        let process = &catalog.process;
        let outcome = run.outcome(process.pid, &process.host);
        let killed_at = outcome.filter(|_| trace.ending == Ending::Open).map(|outcome| outcome.ended);
        let ended = trace.last_seen().max(killed_at.unwrap_or_default());
        let starts =
            trace.chunks.first().map(|chunk| chunk.label.earliest).into_iter().chain([process.started]);
        let began = starts.filter(|start| start.0 > 0).min().unwrap_or(ended);
        Ok(Some(Self { path, trace, catalog, outcome, began, ended }))
    }

    /// Whether it was killed, or is still running.
    pub fn has_died(&self) -> bool {
        self.trace.ending == Ending::Open && self.outcome.is_none_or(|outcome| outcome.signal.is_some())
    }

    /// `progress` is told of each further number of bytes read.
    #[inline]
    pub fn scan<V: Visitor>(
        &self,
        sieve: &Sieve,
        visitor: &mut V,
        progress: &mut dyn FnMut(u64),
    ) -> Result<Losses, Error> {
        let failed = |source| Error::Io { path: self.path.to_owned(), source };
        let step = self.path.metadata().map_or(0, |file| file.len()) / self.trace.chunks.len().max(1) as u64;
        let (mut merge, mut told, mut unanswered) = (Merge::new(&self.trace), 0, [0i64; 3]);
        while let Some(moment) = merge.next_moment().map_err(failed)? {
            visitor.complete_before(moment);
            visitor.alone_before(merge.horizon());
            merge.read_piece(|event| {
                if let Kind::Submit(expects) = event.kind {
                    unanswered[expects as usize] += 1;
                } else if let Some(expects) = answers(event) {
                    unanswered[expects as usize] -= 1;
                }
                if (V::SEES_REFERENCES || !matches!(event.kind, Kind::Reference { .. }))
                    && let Some(selected) = sieve.judge(event, &self.catalog)
                {
                    visitor.visit(event, selected);
                }
            });
            if std::mem::replace(&mut told, merge.opened) < merge.opened {
                progress(step);
            }
        }
        let unreadable = merge.unreadable;
        let unanswered =
            unanswered[Expects::Kernel as usize].max(0) + unanswered[Expects::Data as usize].max(0);
        let recorded_lost = self.trace.lost_events.min(MOST_LOST);
        Ok(Losses { events: (recorded_lost + unreadable).max(unanswered as u64), unreadable })
    }
}

/// The kind of submission that a device's event is the answer to.
#[inline]
pub fn answers(event: &Event) -> Option<Expects> {
    let unless_in_graph = |in_graph, expects| if in_graph { Expects::Unknown } else { expects };
    match (event.lane, &event.kind) {
        (Lane::Thread(_), _) | (_, Kind::Counter { .. }) => None,
        (_, Kind::Transfer(transfer)) if transfer.memory == Memory::Managed => None,
        (_, Kind::Kernel(kernel)) => Some(unless_in_graph(kernel.in_graph, Expects::Kernel)),
        (_, Kind::Transfer(transfer)) => Some(unless_in_graph(transfer.in_graph, Expects::Data)),
        (_, Kind::Fill { .. }) => Some(Expects::Data),
        _ => Some(Expects::Unknown),
    }
}
