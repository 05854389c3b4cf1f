//! `offscope inspect`.

use crate::progress::Progress;
use crate::report::print_as;
use anyhow::Result;
use offscope_collector::images::{self, Tools};
use offscope_collector::report::compiled;
use std::path::PathBuf;
use std::sync::Mutex;

#[derive(clap::Args)]
pub struct Args {
    /// Print every fact as JSON
    #[arg(long)]
    json: bool,
    /// A program or shared library, or a cubin, fat binary, PTX, AMDGPU code object or SPIR-V file
    binary: PathBuf,
}

pub fn print(args: &Args) -> Result<()> {
    let (mut tools, bar) = (Tools::installed(), Mutex::new(None));
    crate::interrupt::hold()?.clean_up(tools.on_interrupt());
    tools.progress = Some(Box::new(move |images| {
        if let Ok(mut bar) = bar.lock() {
            bar.get_or_insert_with(|| Progress::new("reading device images", images as u64)).advance(1);
        }
    }));
    let inspection = images::inspect(&args.binary, &tools)?;
    // This clears the bar.
    drop(tools);
    print_as(args.json, &inspection, compiled::render)
}
