//! Finds one run's files in a trace folder.

use crate::{Error, ending};
use offscope_trace::folder::{self, Outcome, Stem};
use offscope_trace::outcome::Record;
use offscope_trace::reader::Seal;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

pub struct Run {
    pub path: PathBuf,
    /// The number of runs that the folder holds besides, where the run was not named.
    pub earlier_runs: usize,
    /// An `.events` file for each process, sorted. One that an outcome lists may be missing.
    pub processes: Vec<PathBuf>,
    pub outcomes: Vec<Outcome>,
    /// Says which outcomes cannot be read.
    pub warnings: Vec<String>,
    /// The files that the outcomes list.
    listed: BTreeMap<PathBuf, Option<Seal>>,
    /// The place of each outcome, by its process id and host.
    places: HashMap<(u32, String), usize>,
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
        // A stray file beside the runs does not make their folder one.
        if folder::is_run(dir) && (runs.is_empty() || dir.join("job").is_symlink()) {
            runs = vec![dir.to_owned()];
        }
        let path = runs.pop().ok_or_else(|| Error::NotATrace(dir.to_owned()))?;
        let mut run = Self { earlier_runs: runs.len(), ..Self::of_files(&path)? };
        for file in folder::outcome_files(&path).map_err(failed)? {
            let Some(Record { outcome, traces }) = Record::read(&file) else {
                run.warnings.push(ending::no_outcome(&file));
                continue;
            };
            outcome.job.check().map_err(|past| Error::Trace { path: file, source: past.into() })?;
            for (name, seal) in traces {
                let kept = run.listed.entry(path.join(name)).or_default();
                *kept = kept.take().or(seal);
            }
            run.add(outcome);
        }
        run.leave_out_copies();
        run.processes.extend(run.listed.keys().cloned());
        run.processes.sort();
        run.processes.dedup();
        Ok(run)
    }

    /// The part of a run that descends from one rank's launcher, which has ended like this.
    pub fn of_rank(path: &Path, outcome: Outcome) -> Result<Self, Error> {
        let (mut run, prefix) = (Self::of_files(path)?, folder::prefix(outcome.rank));
        run.processes.retain(|file| {
            file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(prefix.as_bytes()))
        });
        run.add(outcome);
        Ok(run)
    }

    fn of_files(path: &Path) -> Result<Self, Error> {
        let failed = |source| Error::Io { path: path.to_owned(), source };
        Ok(Self {
            path: path.to_owned(),
            earlier_runs: 0,
            processes: folder::files_with(path, folder::EVENTS_EXTENSION).map_err(failed)?,
            outcomes: Vec::new(),
            warnings: Vec::new(),
            listed: BTreeMap::new(),
            places: HashMap::new(),
        })
    }

    fn add(&mut self, outcome: Outcome) {
        self.places.entry((outcome.pid, outcome.host.clone())).or_insert(self.outcomes.len());
        self.outcomes.push(outcome);
    }

    /// A copy would count its process twice. No file is opened unless one has a name that the run did not give.
    fn leave_out_copies(&mut self) {
        let is_strange = |path: &PathBuf| {
            Stem::of(path).is_none() || !(self.listed.is_empty() || self.listed.contains_key(path))
        };
        if self.processes.iter().any(is_strange) {
            self.processes.sort_by_key(|path| (is_strange(path), path.as_os_str().len()));
            let mut seen = HashSet::new();
            self.processes.retain(|path| folder::fingerprint(path).is_none_or(|head| seen.insert(head)));
        }
    }

    /// What `offscope run` saw of a process, if it was the parent.
    pub fn outcome(&self, pid: u32, host: &str) -> Option<&Outcome> {
        self.outcomes.get(*self.places.get(&(pid, host.to_owned()))?)
    }

    pub(crate) fn seal(&self, events: &Path) -> Option<&Seal> {
        self.listed.get(events)?.as_ref()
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
