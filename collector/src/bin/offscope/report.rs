//! `offscope report`.

use crate::progress::Progress;
use anyhow::{Context, Result};
use offscope_collector::report::{Report, text};
use offscope_collector::selection::Selection;
use offscope_collector::tables::csv;
use offscope_collector::{analysis, run::Run};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct Args {
    /// Print every figure as JSON
    #[arg(long)]
    json: bool,
    /// Print one table as CSV
    #[arg(long, value_name = "TABLE", ignore_case = true, conflicts_with = "json")]
    csv: Option<csv::Table>,
    /// Print all rows, not only what fits a screen
    #[arg(long)]
    all: bool,
    /// A trace folder, for its latest run, or one run inside it
    #[arg(default_value = offscope_trace::folder::DEFAULT)]
    dir: PathBuf,
    #[command(flatten)]
    selection: Selection,
}

pub fn print(args: &Args) -> Result<()> {
    let report = read(&args.dir, &args.selection)?;
    let Some(table) = args.csv else {
        return print_as(args.json, &report, |report| text::render(report, args.all));
    };
    report.warnings.iter().for_each(|warning| crate::say(warning));
    csv::write(&report, table, std::io::stdout().lock()).context("cannot write the report")
}

pub fn print_as<T: serde::Serialize>(json: bool, report: &T, render: impl Fn(&T) -> String) -> Result<()> {
    let mut out = BufWriter::new(std::io::stdout().lock());
    let written = if json {
        writeln!(out, "{}", offscope_trace::text::json(report)?)
    } else {
        out.write_all(render(report).as_bytes())
    };
    written.and_then(|()| out.flush()).context("cannot write the report")
}

pub fn read(dir: &Path, selection: &Selection) -> Result<Report> {
    let run = Run::open(dir)?;
    let mut progress = Progress::new("reading the trace", run.bytes());
    Ok(analysis::analyse(&run, selection, &mut |bytes| progress.advance(bytes))?)
}
