//! `offscope run`.

use crate::child::{self, Child};
use crate::{gpu, preload, report, say};
use anyhow::{Context, Result, anyhow};
use offscope_collector::report::text;
use offscope_collector::{analysis, run::Run};
use offscope_trace::folder::{self, Job, Launch, Outcome};
use offscope_trace::settings::Numbers;
use offscope_trace::units::Nanos;
use offscope_trace::{counters, settings};
use std::env;
use std::ffi::OsString;
use std::io::{ErrorKind, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Command;

#[derive(clap::Args)]
pub struct Args {
    /// The trace folder. Each run gets a folder of its own inside
    #[arg(short, long, value_name = "DIR", default_value = folder::DEFAULT)]
    output: PathBuf,
    /// Print no report
    #[arg(short, long)]
    quiet: bool,
    /// Read counters on each kernel: the default set, or these perf events and CUPTI metrics
    #[arg(long, value_name = "LIST", num_args = 0..=1, require_equals = true, default_missing_value = "default")]
    counters: Option<String>,
    /// Count only kernels whose name contains TEXT
    #[arg(long, value_name = "TEXT", requires = "counters")]
    counters_kernel: Option<String>,
    /// Count only these launches of each kernel: 5 for the first five, 3-10, or 3-
    #[arg(long, value_name = "RANGE", requires = "counters")]
    counters_launches: Option<String>,
    /// Find contended atomics, false sharing and waiting for locks
    #[arg(long)]
    atomics: bool,
    /// Record the call path of each launch
    #[arg(long)]
    callers: bool,
    /// Leave CUPTI to the program or to another tool
    #[arg(long)]
    no_cuda: bool,
    /// Do not hash what is copied. Duplicates and round trips then go unnoticed
    #[arg(long)]
    no_contents: bool,
    /// Trace only these ranks of a job, such as 0,4-7
    #[arg(long, value_name = "LIST")]
    ranks: Option<Numbers>,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND", value_hint = clap::ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

/// Returns the status to exit with, unless the program was killed: then so is this process.
pub fn run(args: Args) -> Result<i32> {
    let mut command = Command::new(&args.command[0]);
    command.args(&args.command[1..]);
    choose_counters(&args, &mut command)?;
    preload::inject(&mut command)?;
    if args.atomics {
        command.env(settings::ATOMICS, "1");
    }
    if args.callers {
        command.env(settings::CALLERS, "1");
    }
    if args.no_cuda {
        command.env(settings::NO_CUDA, "1");
    }
    let traced = args.ranks.as_ref().map(Numbers::to_string);
    command.envs(traced.iter().map(|list| (settings::RANKS, list)));
    if args.no_contents {
        command.env(settings::NO_CONTENTS, "1");
    }
    if env::var("OMP_TOOL").is_ok_and(|value| value.eq_ignore_ascii_case("disabled")) {
        command.env("OMP_TOOL", "enabled").env(settings::ONLY_TOOL, "1");
    }

    let (launch, is_new_folder) = (Launch::here(), !args.output.exists());
    let run = launch
        .claim(&args.output)
        .with_context(|| format!("cannot write a trace in {}", args.output.display()))?;
    let absolute_run = std::path::absolute(&run)?;
    command.env(settings::RUN, &absolute_run);

    let program = args.command[0].to_string_lossy().into_owned();
    let child = match Child::start(command) {
        Ok(child) => child,
        Err(error) => {
            launch.withdraw(&run);
            if is_new_folder {
                let _ = std::fs::remove_dir(&args.output);
            }
            // The statuses are the shell's.
            let (reason, status) = if error.kind() == ErrorKind::NotFound {
                (not_found(&program), 127)
            } else {
                (error.to_string(), 126)
            };
            say(&format!("cannot run {program}: {reason}"));
            return Ok(status);
        }
    };
    let pid = child.id();
    let status = child.wait()?;
    let ended = Nanos::now();

    let is_empty = folder::files_with(&run, folder::EVENTS_EXTENSION).is_ok_and(|files| files.is_empty());
    let outcome = Outcome {
        host: folder::host_name(),
        pid,
        status: status.code(),
        signal: status.signal(),
        ended,
        rank: folder::rank(),
        job: Job { ranks: folder::job_size(), traced },
        counters: args.counters.is_some(),
        obstacle: is_empty.then(|| preload::obstacle(&args.command[0])).flatten(),
        program,
    };
    // Whatever fails from here on, the status is the program's.
    // Before the outcome, by which the last rank to end knows that it can merge the summaries. A
    // failure is told at once, since the launcher is about to end the job.
    if outcome.rank.is_some()
        && status.success()
        && let Err(error) = Run::of_rank(&run, outcome.clone()).and_then(|own| analysis::summarise(&own))
    {
        say(&format!("{:#}", anyhow!(error)));
    }
    if let Err(error) = launch.write_outcome(&run, &outcome) {
        say(&format!("cannot write in {}: {error}", run.display()));
    }
    if !args.quiet
        && let Err(error) = print_report(&launch, &run)
    {
        say(&format!("{error:#}"));
    }
    Ok(child::end_like(status))
}

fn not_found(program: &str) -> String {
    match (Path::new(program).is_file(), program.contains('/')) {
        (true, false) => format!(
            "it is not on PATH. Did you mean {}?",
            offscope_trace::text::argument(&Path::new(".").join(program))
        ),
        (true, true) => "its interpreter or loader was not found".into(),
        (false, _) => "command not found".into(),
    }
}

/// Of the ranks of a job, the last to end speaks for all.
fn print_report(launch: &Launch, run: &Path) -> Result<()> {
    if let Some(ranks) = folder::job_size()
        && !launch.is_last(run, ranks)?
    {
        return Ok(());
    }
    let _ =
        std::io::stderr().write_all(text::render(&report::read(run, &Default::default())?, false).as_bytes());
    Ok(())
}

fn choose_counters(args: &Args, command: &mut Command) -> Result<()> {
    let Some(list) = &args.counters else { return Ok(()) };
    let metrics = settings::list(list);
    anyhow::ensure!(!metrics.is_empty(), "--counters= names no metric: leave out the = for the default set");
    if let Some(range) = &args.counters_launches {
        settings::launches(range).map_err(|error| anyhow!(error))?;
        command.env(settings::COUNTERS_LAUNCHES, range);
    }
    counters::check(&metrics).map_err(|error| anyhow!(error))?;
    if metrics.iter().any(|metric| counters::is_gpu_metric(metric)) {
        anyhow::ensure!(!args.no_cuda, "--counters names metrics of a GPU, which --no-cuda leaves unread");
        gpu::check_metrics(&counters::of_gpu(&metrics))?;
    }
    command
        .env(settings::COUNTERS, list)
        .envs(args.counters_kernel.iter().map(|text| (settings::COUNTERS_KERNEL, text)));
    Ok(())
}
