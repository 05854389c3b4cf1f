//! `offscope inspect`.

use crate::report::print_as;
use anyhow::Result;
use offscope_collector::images::{self, Tools};
use offscope_collector::report::compiled;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// Print every fact as JSON
    #[arg(long)]
    json: bool,
    /// A program or shared library, or a cubin, fat binary, PTX, AMDGPU code object or SPIR-V file
    binary: PathBuf,
}

pub fn print(args: &Args) -> Result<()> {
    let inspection = images::inspect(&args.binary, &Tools::installed())?;
    print_as(args.json, &inspection, compiled::render)
}
