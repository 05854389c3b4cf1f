//! `offscope export`.

use crate::progress::Progress;
use crate::say;
use anyhow::{Context, Result, ensure};
use offscope_collector::export::{Export, MOST_SLICES};
use offscope_collector::report::units::count;
use offscope_collector::run::Run;
use offscope_collector::selection::Selection;
use std::os::unix::fs::PermissionsExt;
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
    let output =
        args.output.canonicalize().or_else(|_| std::path::absolute(&args.output)).with_context(failed)?;
    ensure!(output.is_file() || !output.exists(), "{}: it is not a plain file", failed());
    ensure!(!run.holds(&output), "{}: it is part of the trace", failed());
    let folder = output.parent().with_context(failed)?;
    let partial = tempfile::Builder::new()
        .prefix("offscope-")
        .suffix(".partial")
        .permissions(PermissionsExt::from_mode(0o666))
        .tempfile_in(folder)
        .with_context(failed)?;

    let mut progress = Progress::new("sizing up the trace", run.bytes());
    let export = Export::survey(&run, &args.selection, &mut |bytes| progress.advance(bytes))?;
    drop(progress);
    if let Some(range) = export.range_that_fits() {
        let [slices, most] = [export.slices(), MOST_SLICES].map(count);
        let [from, to] = [range.start, range.end]
            .map(|time| format!("{}.{:06}s", time.0 / 1_000_000_000, time.0 % 1_000_000_000 / 1000));
        say(&format!(
            "{slices} slices are more than the {most} that Perfetto opens in a browser. All are being written; this part would fit: --from {from} --to {to}"
        ));
    }

    let mut progress = Progress::new("exporting", run.bytes());
    export.write(partial.as_file(), &mut |bytes| progress.advance(bytes)).with_context(failed)?;
    partial.as_file().sync_all().with_context(failed)?;
    partial.persist(&output).with_context(failed)?;
    Ok(())
}
