//! The ways in which profilers fail ordinary programs, numbered by the rows of `docs/safety.md`.
//! `Case::trace` and `Case::compare` check each time that the output and the ending are those of the untraced run.

mod copies;
mod files;
mod launching;
mod lifetime;
mod llvm;
mod loading;
mod threads;

use serde_json::Value;

const LIBRARY: [&str; 2] = ["-shared", "-fPIC"];

fn kernels_by_process(report: &Value) -> Vec<u64> {
    let processes = report["processes"].as_array().unwrap().iter();
    let mut kernels: Vec<_> = processes.map(|process| process["kernels"].as_u64().unwrap_or(0)).collect();
    kernels.sort_unstable();
    kernels
}
