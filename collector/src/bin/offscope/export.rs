//! `offscope export`.

use crate::progress::Progress;
use crate::say;
use anyhow::{Context, Result, ensure};
use offscope_collector::export::{Destination, Export, MOST_SLICES};
use offscope_collector::report::units::count;
use offscope_collector::run::Run;
use offscope_collector::selection::Selection;
use offscope_collector::tables::Tables;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

/// Holds a signal back while tables are put in place, so that no folder is left with half of them.
static KEEPING: Mutex<()> = Mutex::new(());

#[derive(Clone, clap::ValueEnum)]
enum Format {
    Perfetto,
    Parquet,
}

#[derive(clap::Args)]
pub struct Args {
    /// A trace folder, for its latest run, or one run inside it
    #[arg(default_value = offscope_trace::folder::DEFAULT)]
    dir: PathBuf,
    /// The file to write, or the folder for Parquet
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    #[arg(long, default_value = "perfetto", ignore_case = true)]
    format: Format,
    #[command(flatten)]
    selection: Selection,
}

pub fn export(args: &Args) -> Result<()> {
    let run = Run::open(&args.dir)?;
    ensure!(
        !run.processes.is_empty(),
        "there is nothing to export: `offscope report {}` says why",
        offscope_trace::text::argument(&args.dir)
    );
    let failed = || format!("cannot write {}", args.output.display());
    match args.format {
        Format::Perfetto => perfetto(&run, args, failed),
        Format::Parquet => parquet(&run, args, failed),
    }
}

fn parquet(run: &Run, args: &Args, failed: impl Fn() -> String + Copy) -> Result<()> {
    let tables = Tables::new(run, &args.selection)?;
    let signals = crate::interrupt::hold()?;
    let folder = tables.folder(&args.output).with_context(failed)?;
    let partial = folder.partial_path().to_owned();
    signals.clean_up(move || discard(&partial));
    let mut progress = Progress::new("exporting", tables.bytes());
    let warnings = tables.write(&folder, &mut |bytes| progress.advance(bytes));
    drop(progress);
    let _keeping = KEEPING.lock();
    warnings.with_context(failed)?.iter().for_each(|warning| say(warning));
    folder.keep().with_context(failed)
}

/// Renamed first, the folder gets no more files from the threads that are still writing.
fn discard(folder: &Path) {
    // The lock is kept until the signal has ended the process.
    std::mem::forget(KEEPING.lock());
    let discarded = folder.with_extension("discarded");
    let _ = std::fs::rename(folder, &discarded).and_then(|()| std::fs::remove_dir_all(discarded));
}

fn perfetto(run: &Run, args: &Args, failed: impl Fn() -> String + Copy) -> Result<()> {
    let signals = crate::interrupt::hold()?;
    let destination = Destination::new(run, &args.output).with_context(failed)?;
    let partial = destination.partial_path().to_owned();
    signals.clean_up(move || drop(std::fs::remove_file(partial)));

    let mut progress = Progress::new("sizing up the trace", run.bytes());
    let export = Export::survey(run, &args.selection, &mut |bytes| progress.advance(bytes))?;
    drop(progress);
    export.warnings.iter().for_each(|warning| say(warning));
    if export.slices() == 0 {
        say("nothing starts in the selected part, so the export has no slices");
    }
    if let Some(range) = export.range_that_fits() {
        let [slices, most] = [export.slices(), MOST_SLICES].map(count);
        let [from, to] = [range.start, range.end]
            .map(|time| format!("{}.{:06}s", time.0 / 1_000_000_000, time.0 % 1_000_000_000 / 1000));
        say(&format!(
            "{slices} slices are more than the {most} that Perfetto opens in a browser. All are being written; this part would fit: --from {from} --to {to}"
        ));
    }

    let mut progress = Progress::new("exporting", run.bytes());
    export.write(destination.file(), &mut |bytes| progress.advance(bytes)).with_context(failed)?;
    destination.keep().with_context(failed)
}
