//! `offscope report`.

use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressStyle};
use offscope_collector::report::{Report, text};
use offscope_collector::{analysis, run::Run};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// A report that is done by then shows no progress.
const PATIENCE: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
pub struct Args {
    /// Print every figure as JSON
    #[arg(long)]
    json: bool,
    /// Print all rows, not only what fits a screen
    #[arg(long)]
    all: bool,
    /// A trace folder, for its latest run, or one run inside it
    dir: PathBuf,
}

pub fn print(args: &Args) -> Result<()> {
    let report = read(&args.dir)?;
    let mut out = BufWriter::new(std::io::stdout().lock());
    let written = if args.json {
        serde_json::to_writer_pretty(&mut out, &report).map_err(Into::into).and_then(|()| writeln!(out))
    } else {
        out.write_all(text::render(&report, args.all).as_bytes())
    };
    written.and_then(|()| out.flush()).context("cannot write the report")
}

pub fn read(dir: &Path) -> Result<Report> {
    let run = Run::open(dir)?;
    let style = ProgressStyle::with_template("reading the trace {wide_bar} {percent}%, {eta} left")?;
    let (began, mut done, mut bar) = (Instant::now(), 0, None);
    let report = analysis::analyse(&run, |bytes| {
        done += bytes;
        if began.elapsed() > PATIENCE {
            bar.get_or_insert_with(|| ProgressBar::new(run.bytes()).with_style(style.clone()))
                .set_position(done);
        }
    });
    bar.inspect(ProgressBar::finish_and_clear);
    Ok(report?)
}
