//! Copies of more than 4 GiB, and strided ones, in every output.

use offscope_tests::backend::Backend;
use offscope_tests::case::{Case, TRACE, succeeded};
use offscope_tests::compile::Compiler;
use offscope_tests::doubles::on_nvidia;
use offscope_tests::json::row;
use offscope_tests::on_backends;
use offscope_tests::oracle::line;
use offscope_tests::paths::{checkout, tool};
use offscope_tests::perfetto::Export;
use serde_json::{Value, json};

const SOURCE: &str = "hazards/copies.c";
const BYTES: u64 = (4 << 30) + 4096;
const UP: &str = "to_device";
const DOWN: &str = "from_device";
const WITHIN: &str = "device_to_device";

on_backends! {
    row_15_vast_copies: llvm_22 gcc opencl cuda rocm;
}

fn row_15_vast_copies(backend: Backend) {
    let (case, program) = match backend {
        // On the host it copies nothing.
        Backend::Gcc => {
            let case = on_nvidia();
            let program = case.build_as("program", Compiler::GccForNvidia, SOURCE, &[]);
            (case, program)
        }
        _ => backend.prepare("copies.c"),
    };
    let allocator = case.build_as("allocator.so", Compiler::Plain, "hazards/allocator.c", &crate::LIBRARY);
    // PoCL allows a buffer a share of the machine's memory.
    let case = case.with("HWLOC_SYNTHETIC", "numa:1(memory=64GB) pu:2");
    let (output, report) =
        case.compare(&[], &["sh", "-c", "LD_PRELOAD=$0:$LD_PRELOAD exec $1", &allocator, &program]);
    assert_eq!(output.stdout, "7\n", "{output:?}");
    // The host plugin has no copy within a device, so LLVM goes through the host.
    let within: &[_] = if backend.is_llvm() { &[DOWN, UP] } else { &[WITHIN] };
    let copies = [(UP, UP), (DOWN, DOWN)].into_iter().chain(within.iter().map(|way| (*way, WITHIN)));
    let mut tables = Vec::new();
    for (way, mark) in copies {
        let copy = json!({"line": line(SOURCE, mark), "direction": way, "device": 0, "bytes": BYTES});
        assert_eq!(row(&report, "transfers", copy.clone())["count"], 1);
        tables.push(copy);
    }
    tables.push(json!({"line": line(SOURCE, "rows"), "direction": DOWN, "device": 0, "bytes": 3 * 2048}));
    row(&report, "transfers", tables[tables.len() - 1].clone());
    tables.sort_by_key(|copy| (copy["line"].as_u64(), copy["direction"].to_string()));
    assert!(case.text().matches("4.29 GB").count() >= 3, "{}", case.text());
    Export::checked(&case, TRACE, &[]);
    assert_eq!(in_parquet(&case), json!([tables]));
}

fn in_parquet(case: &Case) -> Value {
    succeeded(&mut case.offscope(&["export", TRACE, "-o", "tables", "--format", "parquet"]));
    let mut query = case.command(&[tool("python/bin/python"), checkout("tests/programs/tables/query.py")]);
    query.args([
        "tables",
        "select line, direction, device, sum(bytes) as bytes from transfers group by all order by 1, 2",
    ]);
    serde_json::from_str(&succeeded(query.env("PYTHONPATH", tool("engines"))).stdout).unwrap()
}
