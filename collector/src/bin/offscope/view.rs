//! `offscope view`. The viewer is a program of its own, so that a cluster needs no graphics libraries.

use anyhow::{Context, Result, bail};
use offscope_collector::selection::Selection;
use offscope_loading::Writers;
use std::io::ErrorKind;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

const VIEWER: &str = "offscope-viewer";

#[derive(clap::Args)]
pub struct Args {
    /// A trace folder, for its latest run, or one run inside it. Without one, the window asks
    dir: Option<PathBuf>,
    #[command(flatten)]
    selection: Selection,
}

/// Becomes the viewer, which takes the arguments that follow `view`.
pub fn view(_checked: &Args) -> Result<()> {
    let own = std::env::current_exe().context("cannot tell where offscope lies")?;
    let beside = Some(own.with_file_name(VIEWER)).filter(|path| path.is_file());
    if let Some(viewer) = &beside {
        Writers::of(viewer)?
            .within(&Writers::of(&own)?)
            .with_context(|| format!("{} is not started", viewer.display()))?;
    }
    let viewer = beside.unwrap_or(VIEWER.into());
    let error = Command::new(&viewer).args(std::env::args_os().skip(2)).exec();
    if error.kind() == ErrorKind::NotFound {
        bail!(
            "{VIEWER} is neither beside offscope nor on PATH. Install it as you did offscope, or build it with `cargo build --release --workspace`, \
             or write a file for Perfetto with `offscope export`"
        );
    }
    Err(error).with_context(|| format!("cannot start {}", viewer.display()))
}
