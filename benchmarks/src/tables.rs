//! The Parquet export: rows a second, for many ranks and for one long process.

use crate::measure::{Sample, best_of_three, heading, measure, size};
use crate::ranks::{OPEN_FILES, job, limit_open_files};
use offscope_tests::case::{Case, TRACE, succeeded};
use offscope_tests::compile::{Compiler, compile};
use offscope_tests::paths::tool;

const OUT: &str = "tables";
const COUNT_ROWS: &str = "import glob, sys, pyarrow.parquet as pq
print(sum(pq.read_metadata(file).num_rows for file in glob.glob(sys.argv[1] + '/*/*/*.parquet')))";

pub fn run() {
    limit_open_files();
    heading(
        &format!("`export --format parquet`, under a limit of {OPEN_FILES} open files, best of 3"),
        &["Trace", "Rows", "Time", "Rows a second", "On one processor", "Memory", "Bytes a row"],
    );
    for constructs in ["200000", "2000000"] {
        let case = Case::default();
        let tiny = compile(Compiler::Llvm22, "benchmarks/programs/tiny.c", &["-g"], &case.path("tiny"));
        measure(&mut case.tracing(&[], &[tiny.to_str().unwrap(), constructs, "1"]));
        time(&format!("One process, {constructs} constructs"), &case);
    }
    for (ranks, case) in [128, 1024].into_iter().map(job) {
        time(&format!("{ranks} ranks"), &case);
    }
}

fn time(name: &str, case: &Case) {
    let Sample { wall_ns, cpu_ns, peak_mib, .. } = best_of_three(|| {
        let _ = std::fs::remove_dir_all(case.path(OUT));
        measure(&mut case.offscope(&["export", TRACE, "-o", OUT, "--format", "parquet"]))
    });
    let mut count = case.command(&[tool("python/bin/python")]);
    let printed = succeeded(count.args(["-c", COUNT_ROWS, OUT]).env("PYTHONPATH", tool("engines"))).stdout;
    let rows: f64 = printed.trim().parse().unwrap();
    println!(
        "| {name} | {:.1} million | {:.2} s | {:.1} million | {:.1} million | {peak_mib:.0} MiB | {:.1} |",
        rows / 1e6,
        wall_ns / 1e9,
        rows * 1e3 / wall_ns,
        rows * 1e3 / cpu_ns,
        size(&case.path(OUT)) as f64 / rows
    );
}
