//! Writes a run's events as Parquet tables, and a report's tables as [`csv`].
//!
//! Each rank's events become `rows` in a file of each `table`, which the `folder` puts in place when all are whole.

pub mod csv;
mod descriptions;
mod dictionary;
mod folder;
mod rows;
mod table;

pub use folder::Folder;

use crate::process::Process;
use crate::run::Run;
use crate::selection::Selection;
use crate::symbols::Symbols;
use crate::{Error, ending, workers};
use offscope_trace::units::Nanos;
use parquet::errors::ParquetError;
use rows::{Files, Rows};
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

/// Each has one rank's files open, and a group of rows of each table in memory.
const MOST_THREADS: usize = 16;

pub struct Tables<'a> {
    run: &'a Run,
    selection: &'a Selection,
    origin: Nanos,
    ranks: BTreeMap<u32, Vec<&'a Path>>,
    warnings: BTreeSet<String>,
}

impl<'a> Tables<'a> {
    /// The files of ranks that are left out stay unopened, unless other filters need the whole run.
    pub fn new(run: &'a Run, selection: &'a Selection) -> Result<Self, Error> {
        let origin = if selection.takes_whole_processes() { Nanos(0) } else { selection.origin(run)? };
        let (mut ranks, mut warnings) =
            (BTreeMap::<_, Vec<_>>::new(), BTreeSet::from_iter(run.warnings.clone()));
        for path in &run.processes {
            // Format 1 has no rank in the name.
            let named = || path.file_name()?.to_str()?.strip_prefix("rank-")?.split_once('-')?.0.parse().ok();
            let rank = match named() {
                Some(rank) => Some(rank),
                None => Process::open(run, path)?.map(|process| process.catalog.process.rank.unwrap_or(0)),
            };
            match rank {
                Some(rank) if selection.takes_rank(Some(rank)) => {
                    ranks.entry(rank).or_default().push(&**path)
                }
                Some(_) => {}
                None => _ = warnings.insert(ending::left_out(path)),
            }
        }
        // A rank that never offloaded has empty tables, and its export is no error.
        for rank in run.outcomes.iter().filter_map(|outcome| outcome.rank) {
            selection.takes_rank(Some(rank)).then(|| ranks.entry(rank).or_default());
        }
        if ranks.is_empty() {
            let why =
                if selection.rank.is_some() { "the run has no such rank" } else { "no process can be read" };
            return Err(Error::Selection(why.into()));
        }
        Ok(Self { run, selection, origin, ranks, warnings })
    }

    pub fn folder(&self, path: &Path) -> std::io::Result<Folder<'a>> {
        Folder::new(self.run, self.selection, self.ranks.keys().copied().collect(), path)
    }

    /// The size of the events files that [`Self::write`] tells `progress` of.
    pub fn bytes(&self) -> u64 {
        self.ranks.values().flatten().filter_map(|path| path.metadata().ok()).map(|file| file.len()).sum()
    }

    /// Returns what the tables lack.
    pub fn write(&self, folder: &Folder, progress: &mut dyn FnMut(u64)) -> Result<BTreeSet<String>, Error> {
        let mut warnings = self.warnings.clone();
        workers::in_order(
            &Vec::from_iter(&self.ranks),
            MOST_THREADS,
            progress,
            |(rank, paths), symbols, progress| self.write_rank(folder, **rank, paths, symbols, progress),
            |gaps| warnings.extend(gaps),
        )?;
        Ok(warnings)
    }

    fn write_rank(
        &self,
        folder: &Folder,
        rank: u32,
        paths: &[&Path],
        symbols: &mut Symbols,
        progress: &mut dyn FnMut(u64),
    ) -> Result<Vec<String>, Error> {
        let mut files = Files::create(|table| folder.partial_file(table, rank)).map_err(failed)?;
        let mut gaps = Vec::new();
        for path in paths {
            let Some(process) = Process::open(self.run, path)? else {
                gaps.push(ending::left_out(path));
                continue;
            };
            let Some(sieve) = self.selection.sieve(&process, self.origin)? else { continue };
            let mut rows = Rows::new(&mut files, &process, &sieve, symbols);
            let losses = process.scan(&sieve, &mut rows, progress)?;
            gaps.extend(rows.finish(&losses).map_err(failed)?);
        }
        files.close().map_err(failed)?;
        gaps.extend(symbols.lookups.changed.iter().map(|path| ending::rebuilt(path)));
        Ok(gaps)
    }
}

fn failed(error: ParquetError) -> Error {
    Error::Write(match error {
        ParquetError::External(cause) => std::io::Error::other(cause),
        other => std::io::Error::other(other),
    })
}
