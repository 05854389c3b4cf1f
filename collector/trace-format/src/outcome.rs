//! `rank-R.json`: how the command of `offscope run` ended, and which files it left.
//!
//! It is one JSON object. That begins with `{"checksum":"`, 16 hexadecimal digits and `",`, which are
//! the XXH3-64 of all later bytes. Then come the fields of an [`Outcome`], and `traces`. The first
//! and the last may be absent.

use crate::folder::{self, Job, Stem};
use crate::limits;
use crate::reader::Seal;
use crate::units::Nanos;
use crate::xxh3_64;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::io;
use std::path::Path;

const LEAD: &str = "{\"checksum\":\"";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    pub program: String,
    pub host: String,
    pub pid: u32,
    pub status: Option<i32>,
    pub signal: Option<i32>,
    pub ended: Nanos,
    /// None outside a job.
    pub rank: Option<u32>,
    #[serde(flatten)]
    pub job: Job,
    /// Whether hardware counters were asked for.
    pub counters: bool,
    /// Why the shim could not get into the program, where that is known.
    pub obstacle: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Record {
    #[serde(flatten)]
    pub outcome: Outcome,
    /// The names of the rank's `.events` files. The command's own has a seal, if it left a live file.
    #[serde(default)]
    pub traces: BTreeMap<String, Option<Seal>>,
}

impl Record {
    /// Of a command that has just ended.
    pub(crate) fn take(run: &Path, outcome: Outcome) -> io::Result<Self> {
        let mut traces = BTreeMap::new();
        for path in folder::files_with(run, folder::EVENTS_EXTENSION)? {
            let Some(stem) =
                Stem::of(&path).filter(|stem| outcome.rank.is_none_or(|_| stem.rank == outcome.rank))
            else {
                continue;
            };
            // Any other process may still be writing.
            let has_ended = stem.pid == outcome.pid && stem.host == outcome.host.replace('/', "_");
            let seal = has_ended.then(|| Seal::of(&path)).flatten();
            traces.extend(path.file_name().map(|name| (name.to_string_lossy().into_owned(), seal)));
        }
        Ok(Self { outcome, traces })
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let object = serde_json::to_vec(self).expect("the keys are strings");
        [head(&object[1..]).as_bytes(), &object[1..]].concat()
    }

    /// `None` for a file that is damaged or cannot be read.
    pub fn read(path: &Path) -> Option<Self> {
        let bytes = folder::read_side_file(path)?;
        if bytes.starts_with(LEAD.as_bytes()) {
            bytes.split_at_checked(head(&[]).len()).filter(|(own, rest)| *own == head(rest).as_bytes())?;
        }
        let mut record: Self = serde_json::from_slice(&bytes).ok()?;
        let outcome = &mut record.outcome;
        // Format 1 has the rank only in the file's name.
        outcome.rank = outcome.rank.or(outcome.job.ranks.and(rank_of(path)));
        let is_plain = |name: &String| !name.contains('/') && Stem::of(name.as_ref()).is_some();
        (outcome.ended <= limits::LAST_MOMENT && record.traces.keys().all(is_plain)).then_some(record)
    }
}

fn head(rest: &[u8]) -> String {
    format!("{LEAD}{:016x}\",", xxh3_64(rest))
}

/// `None` unless the file is named as an outcome is.
pub(crate) fn rank_of(path: &Path) -> Option<u32> {
    path.file_name()?.to_str()?.strip_prefix("rank-")?.strip_suffix(".json")?.parse().ok()
}
