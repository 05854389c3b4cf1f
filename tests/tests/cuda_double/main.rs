//! The whole NVIDIA path, against test doubles of the driver and of CUPTI.

mod calls;
mod copies;
mod counters;
mod images;
mod losses;
mod openmp;
mod replay;
mod search;

use offscope_tests::case::Case;
use offscope_tests::compile::Compiler;
use offscope_tests::doubles::{NVIDIA as DOUBLES, on_nvidia as case};

const CALLS: &str = "gpu/driver_calls.c";
const OFFLOAD: &str = "gpu/offload.c";

fn build(case: &Case, source: &str, flags: &[&str]) -> String {
    case.build_as(
        "program",
        Compiler::Plain,
        source,
        &[&["-L", DOUBLES.to_str().unwrap(), "-lcuda"], flags].concat(),
    )
}

fn build_openmp(case: &Case, source: &str) -> String {
    case.build_as("program", Compiler::Llvm19ForNvidia, source, &[])
}
