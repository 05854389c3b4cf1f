//! Keeps the summary of a rank's process beside its events, as `STEM.summary`.
//!
//! The file is the XXH3-64 of the rest, and then a [`Kept`] in MessagePack. It is no part of the trace:
//! one that is missing, damaged, out of date or from another build of offscope is made anew.

use super::summary::Summary;
use crate::run::Run;
use offscope_trace::definition::FileStamp;
use offscope_trace::folder::{self, Outcome};
use offscope_trace::xxh3_64;
use serde::{Deserialize, Serialize};
use std::path::Path;

/// A hash of the analysis's source.
const BUILD: &str = env!("OFFSCOPE_ANALYSIS");

/// The files as they are before they are read.
pub type Stamps = [Option<FileStamp>; 2];

#[derive(Serialize, Deserialize)]
struct Kept<S> {
    build: String,
    stamps: Stamps,
    outcome: Option<Outcome>,
    summary: S,
}

pub fn stamps(events: &Path) -> Stamps {
    [FileStamp::of(events), FileStamp::of(&events.with_extension(folder::LIVE_EXTENSION))]
}

pub fn load(run: &Run, events: &Path) -> Option<Summary> {
    let bytes = folder::read_side_file(&events.with_extension(folder::SUMMARY_EXTENSION))?;
    let (_, packed) = bytes.split_first_chunk().filter(|(sum, packed)| **sum == checksum(packed))?;
    let kept: Kept<Summary> = rmp_serde::from_slice(packed).ok()?;
    let process = kept.summary.processes.first()?;
    (kept.build == BUILD
        && kept.stamps == stamps(events)
        && kept.outcome.as_ref() == run.outcome(process.pid, &process.host))
    .then_some(kept.summary)
}

/// Where the folder cannot be written, the next reader does the work again.
pub fn store(run: &Run, events: &Path, stamps: Stamps, summary: &Summary) -> Option<()> {
    let process = summary.processes.first().filter(|process| process.rank.is_some())?;
    let outcome = run.outcome(process.pid, &process.host).cloned();
    // A live file changes under one stamp, and a reader elsewhere may find the programs that this one lacks.
    if (process.died && outcome.is_none()) || !summary.lookups.changed.is_empty() {
        return None;
    }
    let packed = rmp_serde::to_vec_named(&Kept { build: BUILD.to_owned(), stamps, outcome, summary }).ok()?;
    let file = crate::export::destination::partial_in(&run.path).ok()?;
    std::fs::write(&file, [&checksum(&packed)[..], &packed].concat()).ok()?;
    file.persist(events.with_extension(folder::SUMMARY_EXTENSION)).ok().map(drop)
}

fn checksum(bytes: &[u8]) -> [u8; 8] {
    xxh3_64(bytes).to_le_bytes()
}
