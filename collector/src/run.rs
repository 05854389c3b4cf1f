//! Finds one run's files in a trace folder.

use crate::Error;
use offscope_trace::folder::{self, Outcome};
use std::path::{Path, PathBuf};

pub struct Run {
    pub path: PathBuf,
    /// The number of runs that the folder holds besides, where the run was not named.
    pub earlier_runs: usize,
    /// An `.events` file for each process.
    pub processes: Vec<PathBuf>,
    pub outcomes: Vec<Outcome>,
}

impl Run {
    /// Opens a run, or the latest run in a folder.
    pub fn open(dir: &Path) -> Result<Self, Error> {
        let failed = |source| Error::Io { path: dir.to_owned(), source };
        if dir.is_file() {
            return Err(Error::NotAFolder(dir.to_owned()));
        }
        let mut runs: Vec<_> = folder::runs(dir).map_err(failed)?.into_iter().map(|(_, run)| run).collect();
        runs.retain(|run| folder::is_run(run));
        if folder::is_run(dir) {
            runs = vec![dir.to_owned()];
        }
        let path = runs.pop().ok_or_else(|| Error::NotATrace(dir.to_owned()))?;
        Ok(Self {
            earlier_runs: runs.len(),
            processes: folder::files_with(&path, folder::EVENTS_EXTENSION).map_err(failed)?,
            outcomes: folder::outcomes(&path).map_err(failed)?,
            path,
        })
    }

    /// The part of a run that descends from one rank's launcher, which has ended like this.
    pub fn of_rank(path: &Path, outcome: Outcome) -> Result<Self, Error> {
        let failed = |source| Error::Io { path: path.to_owned(), source };
        let (mut processes, prefix) = (
            folder::files_with(path, folder::EVENTS_EXTENSION).map_err(failed)?,
            folder::prefix(outcome.rank),
        );
        processes.retain(|file| {
            file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(prefix.as_bytes()))
        });
        Ok(Self { path: path.to_owned(), earlier_runs: 0, processes, outcomes: vec![outcome] })
    }

    /// What `offscope run` saw of a process, if it was the parent.
    pub fn outcome(&self, pid: u32, host: &str) -> Option<&Outcome> {
        self.outcomes.iter().find(|outcome| outcome.pid == pid && outcome.host == host)
    }

    /// Whether a file, by its canonical path, is one of the run's.
    pub fn holds(&self, file: &Path) -> bool {
        let is_ours = file.extension().is_some_and(|extension| {
            [folder::EVENTS_EXTENSION, folder::LIVE_EXTENSION, "json"].iter().any(|ours| extension == *ours)
        });
        is_ours && file.parent() == self.path.canonicalize().ok().as_deref()
    }

    /// The size of the events files.
    pub fn bytes(&self) -> u64 {
        self.processes.iter().filter_map(|path| path.metadata().ok()).map(|metadata| metadata.len()).sum()
    }
}
