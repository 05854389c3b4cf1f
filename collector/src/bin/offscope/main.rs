//! The `offscope` command.

// Rust's own `main` ignores SIGPIPE and reopens closed standard streams. `run` must hand both to
// the program as they were.
#![cfg_attr(not(test), no_main)]

mod child;
mod diff;
mod doctor;
mod doctor_opencl;
mod export;
mod gcc;
mod gpu;
mod inspect;
mod interrupt;
mod manual;
mod preload;
mod probe;
mod progress;
mod report;
mod rocm;
mod run;
mod shim;
mod view;

use clap::{Parser, Subcommand};
use offscope_trace::text::printable;
use std::io::Write;

const FAILURE: i32 = 2;

/// A profiler and tracer for offloaded code.
#[derive(Parser)]
#[command(name = "offscope", version, long_about = manual::DESCRIPTION, after_long_help = manual::NOTES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Trace a command, and print its report on standard error
    Run(run::Args),
    /// Print the report of a trace
    Report(report::Args),
    /// Compare two traces
    Diff(diff::Args),
    /// Write a trace for Perfetto, or as tables for data engines
    Export(export::Args),
    /// Open a trace in a window
    View(view::Args),
    /// Show what the compiler fixed about each kernel of a binary. No GPU is needed
    Inspect(inspect::Args),
    /// Tell what can be traced on this machine, and how to fix what cannot
    Doctor,
    /// Print the path of liboffscope.so, for LD_PRELOAD
    Shim,
    /// Print a script that completes offscope's commands in a shell
    Completions {
        #[arg(ignore_case = true)]
        shell: clap_complete::Shell,
    },
    /// Write the man pages into a folder, such as ~/.local/share/man/man1
    Manual { dir: std::path::PathBuf },
    #[command(name = doctor_opencl::PROBE, hide = true)]
    ProbeOpencl,
}

#[cfg_attr(not(test), unsafe(no_mangle))]
#[cfg_attr(test, allow(dead_code))]
extern "C" fn main() -> i32 {
    let result = match parse().command {
        Command::Run(args) => run::run(args),
        Command::Report(args) => report::print(&args).map(|()| 0),
        Command::Diff(args) => diff::print(&args),
        Command::Export(args) => export::export(&args).map(|()| 0),
        Command::View(args) => view::view(&args).map(|()| 0),
        Command::Inspect(args) => inspect::print(&args).map(|()| 0),
        Command::ProbeOpencl => doctor_opencl::probe().map(|()| 0),
        Command::Doctor => doctor::print().map(|()| 0),
        Command::Shim => shim::print().map(|()| 0),
        Command::Completions { shell } => manual::completions(shell).map(|()| 0),
        Command::Manual { dir } => manual::pages(&dir).map(|()| 0),
    };
    result.unwrap_or_else(|error| {
        say(&format!("{error:#}"));
        FAILURE
    })
}

fn parse() -> Cli {
    Cli::try_parse().unwrap_or_else(|error| {
        let word =
            std::env::args_os().nth(1).filter(|_| error.kind() == clap::error::ErrorKind::InvalidSubcommand);
        if let Some(program) = word.filter(|word| std::path::Path::new(word).is_file()) {
            say(&format!(
                "to trace a program, put `run --` before it: offscope run -- {}",
                offscope_trace::text::argument(std::path::Path::new(&program))
            ));
            std::process::exit(FAILURE);
        }
        error.exit()
    })
}

/// A closed standard error is no reason to fail.
fn say(message: &str) {
    let _ = writeln!(std::io::stderr(), "offscope: {}", printable(message));
}
