//! Reads offscope's traces, and says what they mean.
//!
//! [`run`] finds the files, [`catalog`] and [`symbols`] give meaning to their ids, [`analysis`]
//! goes through the events, and [`report`] holds and prints the result. [`export`] draws them for
//! Perfetto. Both keep to a [`selection`].

#![forbid(unsafe_code)]

pub mod analysis;
mod api;
mod backlog;
mod binary;
mod buffers;
pub mod catalog;
pub mod diff;
mod ending;
pub mod export;
pub mod images;
pub mod lanes;
mod merge;
mod phases;
mod process;
pub mod report;
pub mod run;
pub mod selection;
mod sources;
pub mod symbols;
pub mod tables;
mod workers;

use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {}", path.display())]
    Io { path: PathBuf, source: std::io::Error },
    #[error("{} is not an offscope trace: it holds no run. Make one with `offscope run -o DIR -- COMMAND`", .0.display())]
    NotATrace(PathBuf),
    #[error("{} is a file. Name the folder that holds the trace", .0.display())]
    NotAFolder(PathBuf),
    #[error("cannot read {}", path.display())]
    Trace { path: PathBuf, source: offscope_trace::reader::Error },
    #[error("cannot start a thread")]
    Thread(#[source] std::io::Error),
    #[error("{0}")]
    Selection(String),
    #[error(transparent)]
    Write(std::io::Error),
}

#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}
