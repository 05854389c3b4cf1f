//! Gets the summaries of a run's processes, from their caches or on every processor, and merges them in order.

use super::summary::Summary;
use super::{cache, waste};
use crate::process::Process;
use crate::run::Run;
use crate::selection::Selection;
use crate::symbols::Symbols;
use crate::{Error, ending, workers};
use offscope_trace::definition::Unseen;
use offscope_trace::units::Nanos;
use std::path::Path;

/// Each has the debug information of the programs in memory.
const MOST_THREADS: usize = 16;

pub struct Gathering<'a> {
    run: &'a Run,
    selection: &'a Selection,
    origin: Nanos,
}

impl<'a> Gathering<'a> {
    pub fn new(run: &'a Run, selection: &'a Selection) -> Result<Self, Error> {
        let origin = if selection.is_everything() { Nanos(0) } else { selection.origin(run)? };
        Ok(Self { run, selection, origin })
    }

    /// Reads every process, one after another.
    pub fn observed(
        &self,
        observer: &mut dyn waste::Observer,
        progress: &mut dyn FnMut(u64),
    ) -> Result<Summary, Error> {
        let (mut all, mut symbols) = (Summary::default(), Symbols::default());
        for path in &self.run.processes {
            all.merge(self.read(path, &mut symbols, Some((observer, all.waste.charges.len())), progress)?);
        }
        Ok(all)
    }

    pub fn quickly(&self, progress: &mut dyn FnMut(u64)) -> Result<Summary, Error> {
        let mut all = Summary::default();
        workers::in_order(
            &self.run.processes,
            MOST_THREADS,
            progress,
            |path, symbols, progress| self.fetch(path, symbols, progress),
            |summary| all.merge(summary),
        )?;
        Ok(all)
    }

    fn fetch(
        &self,
        path: &Path,
        symbols: &mut Symbols,
        progress: &mut dyn FnMut(u64),
    ) -> Result<Summary, Error> {
        let (stamps, is_whole) = (cache::stamps(path), self.selection.takes_whole_processes());
        if let Some(summary) = is_whole.then(|| cache::load(self.run, path)).flatten() {
            progress(stamps[0].map_or(0, |stamp| stamp.size.0));
            let is_taken = summary.processes.iter().all(|process| self.selection.takes_rank(process.rank));
            return Ok(if is_taken { summary } else { Summary::default() });
        }
        let summary = self.read(path, symbols, None, progress)?;
        is_whole.then(|| cache::store(self.run, path, stamps, &summary));
        Ok(summary)
    }

    fn read(
        &self,
        path: &Path,
        symbols: &mut Symbols,
        observer: Option<(&mut dyn waste::Observer, usize)>,
        progress: &mut dyn FnMut(u64),
    ) -> Result<Summary, Error> {
        let mut empty = Summary::default();
        let Some(process) = Process::open(self.run, path)? else {
            empty.lose(Unseen::KernelsAndTransfers, ending::left_out(path));
            return Ok(empty);
        };
        let sieve = self.selection.sieve(&process, self.origin)?;
        sieve.map_or(Ok(empty), |sieve| Summary::of(&process, &sieve, symbols, observer, progress))
    }
}
