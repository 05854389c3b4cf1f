//! `offscope diff`.

use crate::report::{print_as, read};
use crate::{FAILURE, say};
use anyhow::{Context, Result};
use offscope_collector::diff::{Diff, Outcome, Percent, text};
use offscope_collector::selection::Selection;
use std::path::PathBuf;

const GREW: i32 = 1;

#[derive(clap::Args)]
pub struct Args {
    /// The earlier trace: a folder, for its latest run, or one run inside it
    before: PathBuf,
    /// The later trace
    after: PathBuf,
    /// Print every figure as JSON
    #[arg(long)]
    json: bool,
    /// Print all rows, not only what fits a screen
    #[arg(long)]
    all: bool,
    /// Exit with 1 if offload time grew by more than this, such as 5 or 2.5%, and with 2 if the traces cannot tell
    #[arg(long, value_name = "PERCENT", allow_hyphen_values = true)]
    fail_above: Option<Percent>,
    #[command(flatten)]
    selection: Selection,
}

/// Returns the exit status.
pub fn print(args: &Args) -> Result<i32> {
    let before = read(&args.before, &args.selection).context("BEFORE")?;
    let after = read(&args.after, &args.selection).context("AFTER")?;
    let diff = Diff::new(&before, &after, args.fail_above);
    print_as(args.json, &diff, |diff| text::render(diff, args.all))?;
    let Some(limit) = diff.limit else { return Ok(0) };
    say(&limit.reason);
    Ok(match limit.outcome {
        Outcome::Passed => 0,
        Outcome::Failed => GREW,
        Outcome::Undecided => FAILURE,
    })
}
