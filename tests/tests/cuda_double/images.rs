//! What the device images say, joined to the kernels of a traced run.

use super::{build, build_openmp, case};
use offscope_tests::case::{Case, succeeded};
use offscope_tests::compile::{nvcc, path_with_cuda_tools};
use offscope_tests::json::{row, rows};
use offscope_tests::oracle::line;
use offscope_tests::paths::shim;
use offscope_tests::perfetto::Export;
use serde_json::{Value, json};

const REGIONS: &str = "inspect/regions.c";

fn inspect(case: &Case, file: &str) -> Value {
    let output = succeeded(case.offscope(&["inspect", "--json", file]).env("PATH", path_with_cuda_tools()));
    serde_json::from_str(&output.stdout).unwrap()
}

/// Returns the number of kernels.
fn assert_same_facts(report: &Value, inspected: &Value) -> usize {
    let kernels = report["kernels"].as_array().unwrap();
    for kernel in kernels {
        let expected = row(inspected, "kernels", json!({"name": kernel["name"]}));
        for (field, value) in kernel["compiled"].as_object().unwrap() {
            assert_eq!(*value, expected[field], "{field} of {}", kernel["name"]);
        }
    }
    kernels.len()
}

#[test]
fn a_trace_needs_no_binary_and_no_tool_for_its_facts() {
    let case = case();
    let program = build_openmp(&case, REGIONS);
    let inspected = inspect(&case, &program);
    succeeded(&mut case.tracing(&[], &[&program]));
    succeeded(case.command(&[&program]).env("LD_PRELOAD", shim()).env("OFFSCOPE_OUTPUT", "preloaded"));
    succeeded(&mut case.tracing(&["--no-cuda"], &[&program]));
    std::fs::remove_file(&program).unwrap();

    for dir in ["trace/run-1", "preloaded", "trace/run-2"] {
        let report = case.report(dir);
        assert_eq!(assert_same_facts(&report, &inspected), 9, "{dir}");
        row(
            &report,
            "findings",
            json!({"kind": "generic_mode", "line": line(REGIONS, "generic"), "count": 1}),
        );
        row(&report, "findings", json!({"kind": "atomic_retry_loop", "line": line(REGIONS, "product") + 1}));
    }
    let events = std::fs::read(&case.files("events")[0]).unwrap();
    assert!(events.len() < 16 << 10, "{} bytes", events.len());
    let text = succeeded(&mut case.offscope(&["report", "--all", "preloaded"])).stdout;
    for part in ["Built for sm_90", "generic_spmd", "runs in generic mode", "atomic global cas f64"] {
        assert!(text.contains(part), "{text}");
    }
    let arguments = ["mode", "arch", "reduction_buffer_bytes", "atomics"]
        .map(|name| format!("ifnull(extract_arg(arg_set_id, 'debug.{name}'), '-')"));
    let sql = format!(
        "SELECT {} FROM slice WHERE category = 'kernel' AND name GLOB '[gmr]*' ORDER BY name",
        arguments.join(" || ' ' || ")
    );
    let slices = Export::checked(&case, "preloaded", &[]).rows(&sql);
    let expected =
        ["generic sm_90 - -", "spmd sm_90 - 1 × global cas f64 (retry loop)", "spmd sm_90 16384 -"];
    assert_eq!(slices.iter().map(|row| row.trim_matches('"')).collect::<Vec<_>>(), expected);
}

#[test]
fn the_host_plugin_is_never_generic() {
    let case = Case::default();
    let report = case.trace(&[case.build(REGIONS, &[])]);
    let compiled = &row(&report, "kernels", json!({"name": "generic"}))["compiled"];
    assert_eq!((&compiled["arch"], &compiled["mode"]), (&json!("x86_64"), &Value::Null));
    assert!(rows(&report, "findings", json!({"kind": "generic_mode"})).is_empty());
}

#[test]
fn cuda_modules_are_read_as_they_load() {
    let case = case();
    let program = build(&case, "inspect/module.c", &[]);
    nvcc("tests/programs/inspect/kernels.cu", &["-cubin", "-lineinfo"], &case.path("all.cubin"));
    let report = case.trace(&[&program, "all.cubin", "spilling", "histogram", "all.cubin", "spilling"]);
    assert_eq!(assert_same_facts(&report, &inspect(&case, "all.cubin")), 2);
    let spilling = line("inspect/kernels.cu", "spilling");
    row(&report, "findings", json!({"kind": "register_spills", "line": spilling, "count": 2}));
    assert!(rows(&report, "findings", json!({"kind": "atomic_order"})).is_empty(), "that kernel has not run");

    // Nothing tells which of two kernels with one symbol ran, unless their registers do. The double reports 64.
    std::fs::write(
        case.path("other.ptx"),
        ".version 8.0\n.target sm_90\n.address_size 64\n.entry spilling() { ret; }",
    )
    .unwrap();
    offscope_tests::compile::ptxas(&case.path("other.ptx"), "sm_90", &case.path("other.cubin"));
    let report = case.trace(&[&program, "all.cubin", "other.cubin", "spilling"]);
    row(&report, "kernels", json!({"name": "spilling", "compiled": null}));
}
