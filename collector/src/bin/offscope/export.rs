//! `offscope export`.

use crate::progress::Progress;
use crate::say;
use anyhow::{Context, Result, ensure};
use offscope_collector::export::{Destination, Export, MOST_SLICES};
use offscope_collector::report::units::count;
use offscope_collector::run::Run;
use offscope_collector::selection::Selection;
use std::path::PathBuf;

#[derive(Clone, clap::ValueEnum)]
enum Format {
    Perfetto,
}

#[derive(clap::Args)]
pub struct Args {
    /// A trace folder, for its latest run, or one run inside it
    dir: PathBuf,
    /// The file to write
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    #[arg(long, default_value = "perfetto", ignore_case = true)]
    format: Format,
    #[command(flatten)]
    selection: Selection,
}

pub fn export(args: &Args) -> Result<()> {
    let Format::Perfetto = args.format;
    let run = Run::open(&args.dir)?;
    ensure!(
        !run.processes.is_empty(),
        "there is nothing to export: `offscope report {}` says why",
        args.dir.display()
    );
    let failed = || format!("cannot write {}", args.output.display());
    let destination = Destination::new(&run, &args.output).with_context(failed)?;
    let partial = destination.partial_path().to_owned();
    crate::interrupt::clean_up(move || drop(std::fs::remove_file(partial)))?;

    let mut progress = Progress::new("sizing up the trace", run.bytes());
    let export = Export::survey(&run, &args.selection, &mut |bytes| progress.advance(bytes))?;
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
