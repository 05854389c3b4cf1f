//! The folder of an export, which several exporters may fill at once.
//!
//! ```text
//! OUT/_offscope.json                    whose tables these are
//! OUT/_partial-XXXXXX/                  one exporter's files, until all are whole
//! OUT/TABLE/rank=R/offscope.parquet
//! ```
//!
//! Data engines pass over names that begin with an underscore.

use super::rows::SCHEMAS;
use super::table::is_ours;
use crate::run::Run;
use crate::selection::Selection;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::fs;
use std::io::{Error, ErrorKind, Result};
use std::path::{Path, PathBuf};
use tempfile::TempDir;

const LABEL: &str = "_offscope.json";
const FILE: &str = "offscope.parquet";
/// Changes when a column goes or changes its meaning.
const SCHEMA: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Label {
    schema: u32,
    job: Option<PathBuf>,
    /// Some launchers give their jobs no identity, but each start of a rank has one.
    rank: u32,
    launch: Option<PathBuf>,
    filters: String,
}

/// Dropped before it is kept, it leaves the tables as they were.
pub struct Folder<'a> {
    run: &'a Run,
    path: PathBuf,
    partial: TempDir,
    label: Label,
    ranks: BTreeSet<u32>,
    /// The tables are to hold these ranks alone.
    replaces: bool,
}

impl<'a> Folder<'a> {
    pub fn new(run: &'a Run, selection: &Selection, ranks: BTreeSet<u32>, path: &Path) -> Result<Self> {
        if path.is_file() {
            return Err(Error::other("it is a file, and tables need a folder"));
        }
        fs::create_dir_all(path)?;
        // Another exporter makes the label before any table.
        let tables = SCHEMAS.iter().map(|schema| path.join(schema.name));
        if let Some(table) =
            tables.into_iter().find(|table| table.exists()).filter(|_| !path.join(LABEL).exists())
        {
            return Err(foreign(&table));
        }
        let rank = ranks.first().copied().unwrap_or(0);
        let label = Label {
            schema: SCHEMA,
            job: fs::read_link(run.path.join("job")).ok(),
            rank,
            launch: launch(run, rank),
            filters: format!("{:?}", Selection { rank: None, ..selection.clone() }),
        };
        let partial = tempfile::Builder::new().prefix("_partial-").tempdir_in(path)?;
        let folder =
            Self { run, path: path.to_owned(), partial, label, ranks, replaces: selection.rank.is_none() };
        folder.check()?;
        Ok(folder)
    }

    pub fn partial_path(&self) -> &Path {
        self.partial.path()
    }

    pub fn partial_file(&self, table: &str, rank: u32) -> PathBuf {
        self.partial.path().join(format!("{table}-{rank}"))
    }

    pub fn keep(self) -> Result<()> {
        let label = self.partial.path().join(LABEL);
        fs::write(&label, serde_json::to_vec_pretty(&self.label)?)?;
        // Of exporters that end together, one labels the folder and the others check its label.
        if let Err(failure) =
            tempfile::TempPath::try_from_path(&label)?.persist_noclobber(self.path.join(LABEL))
        {
            if failure.error.kind() != ErrorKind::AlreadyExists {
                return Err(failure.error);
            }
            if !self.check()? {
                self.remove_all()?;
                failure.path.persist(self.path.join(LABEL))?;
            }
        }
        for (table, rank) in self.files() {
            let partition = self.partition(table, rank);
            fs::create_dir_all(&partition)?;
            fs::rename(self.partial_file(table, rank), partition.join(FILE))?;
        }
        Ok(())
    }

    /// Returns whether what the folder holds belongs with the new files.
    fn check(&self) -> Result<bool> {
        let mut files = self.files().map(|(table, rank)| self.partition(table, rank).join(FILE));
        if let Some(file) = files.find(|file| file.symlink_metadata().is_ok() && !is_ours(file)) {
            return Err(foreign(&file));
        }
        let (own, path) = (&self.label, self.path.join(LABEL));
        let found: Label = match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(true),
            bytes => serde_json::from_slice(&bytes?).map_err(|_| foreign(&path))?,
        };
        let is_alike = (found.schema, &found.job, &found.filters) == (own.schema, &own.job, &own.filters)
            && launch(self.run, found.rank).is_none_or(|launch| Some(launch) == found.launch);
        match (is_alike, self.replaces) {
            (false, false) => Err(Error::other(
                "it holds the tables of another run, or of other filters. Name another folder, or remove this one",
            )),
            // A copy of a trace may have lost the links that tell one run from another.
            _ => Ok(is_alike && (own.job.is_some() || !self.replaces)),
        }
    }

    fn remove_all(&self) -> Result<()> {
        for table in SCHEMAS.iter().map(|schema| self.path.join(schema.name)).filter(|table| table.is_dir()) {
            for entry in fs::read_dir(table)? {
                let entry = entry?;
                let file = entry.path().join(FILE);
                if entry.file_name().as_encoded_bytes().starts_with(b"rank=") && is_ours(&file) {
                    fs::remove_file(file)?;
                    // It stays if it holds anything else.
                    let _ = fs::remove_dir(entry.path());
                }
            }
        }
        Ok(())
    }

    fn files(&self) -> impl Iterator<Item = (&'static str, u32)> {
        SCHEMAS.iter().flat_map(|schema| self.ranks.iter().map(|rank| (schema.name, *rank)))
    }

    fn partition(&self, table: &str, rank: u32) -> PathBuf {
        self.path.join(table).join(format!("rank={rank}"))
    }
}

fn launch(run: &Run, rank: u32) -> Option<PathBuf> {
    fs::read_link(run.path.join(format!("rank-{rank}.claim"))).ok()
}

fn foreign(path: &Path) -> Error {
    Error::other(format!(
        "{} is in the way, and offscope did not write it. Name another folder",
        path.display()
    ))
}
