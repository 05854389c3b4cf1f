//! Man pages and shell completions, made from the command line's own definition.

use crate::Cli;
use anyhow::{Context, Result};
use clap::CommandFactory;
use std::io::Write;
use std::path::Path;

pub const DESCRIPTION: &str = "\
A profiler and tracer for offloaded code. Put `offscope run --` before an unmodified OpenMP, OpenCL, CUDA or HIP \
program, compiled with -g, and learn by variable and source line where its time goes and what to change.";

pub const NOTES: &str = "\
Examples:
  offscope run -- ./app
  mpirun -n 4 offscope run -- ./app
  offscope report --all offscope-trace
  offscope view offscope-trace
  offscope export offscope-trace -o run.pftrace
  offscope diff offscope-trace/run-1 offscope-trace/run-2

Exit status:
  `run` ends as the program did. Other commands exit with 0, or 2 on an error.
  `diff` exits with 1 when offload time grew by more than --fail-above.

The manual is in docs/, which a package puts in share/doc/offscope.";

pub fn completions(shell: clap_complete::Shell) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut public(), "offscope", &mut script);
    std::io::stdout().write_all(&script).context("cannot write")
}

pub fn pages(dir: &Path) -> Result<()> {
    let written = std::fs::create_dir_all(dir).and_then(|()| clap_mangen::generate_to(public(), dir));
    written.with_context(|| format!("cannot write in {}", dir.display()))
}

/// Without the hidden commands, which completions would offer.
fn public() -> clap::Command {
    let all = Cli::command();
    clap::Command::new("offscope")
        .version(env!("CARGO_PKG_VERSION"))
        .about(all.get_about().cloned().unwrap_or_default())
        .long_about(DESCRIPTION)
        .after_long_help(NOTES)
        .subcommand_required(true)
        .subcommands(all.get_subcommands().filter(|command| !command.is_hide_set()).cloned())
}
