//! Builds real programs, runs them with and without offscope, and asks independent oracles.

pub mod backend;
pub mod case;
pub mod compile;
pub mod display;
pub mod doubles;
pub mod examples;
pub mod json;
pub mod mpi;
pub mod oracle;
pub mod paths;
pub mod perfetto;
pub mod timeline;
