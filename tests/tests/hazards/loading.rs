//! The loader, the other libraries in the process, and how the program was built.

use crate::LIBRARY;
use offscope_tests::backend::Backend;
use offscope_tests::case::{Case, TRACE};
use offscope_tests::compile::{Compiler, succeed};
use offscope_tests::json::{assert_warns, row, rows};
use offscope_tests::on_backends;
use offscope_tests::oracle::line;
use offscope_tests::paths::checkout;
use serde_json::{Value, json};

const PLUGIN: &str = "hazards/plugin.c";

on_backends! {
    row_09_code_loaded_with_rtld_local: all;
    row_10_a_runtime_that_is_looked_up: opencl cuda rocm;
    row_11_origin: all;
    row_11_rtld_next: all;
    row_12_libraries_that_take_each_others_place: all;
    row_14_any_build_gives_the_right_line_or_none: all;
    row_19_a_preloaded_tool: all;
    row_19_an_allocator_of_its_own: all;
}

/// The host, and its two plugins.
fn plugins(backend: Backend, case: &Case, flags: &[&str]) -> [String; 3] {
    [
        case.build_as("host", Compiler::Plain, "hazards/host.c", flags),
        backend.build_as(case, "first.so", "plugin.c", &LIBRARY),
        backend.build_as(case, "other.so", "plugin.c", &["-shared", "-fPIC", "-DOTHER"]),
    ]
}

#[track_caller]
fn assert_plugins_ran(backend: Backend, report: &Value, times: u64) {
    for (name, variable) in [("first", "y"), ("other", "x")] {
        let line = line(PLUGIN, name);
        row(report, "kernels", json!({"name": name, "line": line, "count": times}));
        let upload = json!({"line": line, "direction": "to_device", "count": times});
        match backend {
            Backend::Gcc => {
                _ = row(report, "host_maps", json!({"variable": variable, "line": line, "count": times}))
            }
            _ => assert!(row(report, "transfers", upload)["variable"] == variable || !backend.is_llvm()),
        }
    }
}

fn row_09_code_loaded_with_rtld_local(backend: Backend) {
    let case = backend.case();
    let words = plugins(backend, &case, &[]);
    let report = if backend.is_llvm() { case.trace_exactly(&words) } else { case.trace(&words) };
    backend.assert_offloaded(&report, 2);
    assert_plugins_ran(backend, &report, 1);
}

fn row_10_a_runtime_that_is_looked_up(backend: Backend) {
    let case = backend.case();
    let program = backend.build_as(&case, "program", "plain.c", &["-DBY_DLSYM", "-Wl,--as-needed"]);
    let report = case.trace(&[&program, "3"]);
    backend.assert_offloaded(&report, 3);
    row(&report, "kernels", json!({"line": line("hazards/offload.h", "offload"), "count": 3}));
}

#[test]
fn row_10_probes_for_absent_runtimes_under_a_sanitizer() {
    let case = Case::default();
    let source = checkout("tests/programs/hazards/probe.c");
    succeed(case.command(&["gcc", "-D_GNU_SOURCE", "-fsanitize=address", "-o", "probe"]).arg(source));
    assert_warns(&case.trace(&["./probe"]), "no process offloaded");
    assert!(case.files("events").is_empty());
}

fn row_11_origin(backend: Backend) {
    let case = backend.case();
    let [host, ..] = plugins(backend, &case, &["-Wl,-rpath,$ORIGIN"]);
    assert_plugins_ran(backend, &case.trace(&[&host, "first.so", "$ORIGIN/other.so"]), 1);
}

fn row_11_rtld_next(backend: Backend) {
    let case = backend.case();
    let wrapper = backend.build_as(&case, "libwrapper.so", "wrapper.c", &LIBRARY);
    let program = backend.build_as(&case, "program", "plain.c", &["-Wl,--no-as-needed", &wrapper]);
    let (output, report) = case.compare(&[], &[&program, "2"]);
    assert_eq!(output.stdout, "launch 1\nlaunch 2\n");
    backend.assert_offloaded(&report, 2);
}

fn row_12_libraries_that_take_each_others_place(backend: Backend) {
    let case = backend.case();
    let [host, first, other] = plugins(backend, &case, &[]);
    let keeper = backend.build_as(&case, "keeper.so", "plugin.c", &["-shared", "-fPIC", "-g0"]);
    let report = case.trace(&[&host, "--close", &keeper, &first, &other, &other, &first]);
    backend.assert_offloaded(&report, 5);
    assert_plugins_ran(backend, &report, 2);
}

fn row_14_any_build_gives_the_right_line_or_none(backend: Backend) {
    let (case, own) = (backend.case(), line("hazards/offload.h", "offload"));
    let check = |report: &Value, has_lines: bool| {
        backend.assert_offloaded(report, 3);
        for row in ["kernels", "transfers"].into_iter().flat_map(|table| rows(report, table, json!({}))) {
            let has_address = row["address"].as_str().is_some_and(|at| at.starts_with("program+0x"));
            assert!(row["line"] == own || (!has_lines && row["line"].is_null() && has_address), "{row}");
        }
    };
    for (level, other_level) in [("-O0", "-O2"), ("-O2", "-O0")] {
        for flags in [&[level, "-g0", "-s"][..], &[level, "-g0"], &[level]] {
            check(
                &case.trace(&[&backend.build_as(&case, "program", "plain.c", flags), "3"]),
                flags == [level],
            );
        }
        backend.build_as(&case, "program", "threads.c", &[other_level]);
        check(&case.report(TRACE), false);
    }
}

fn row_19_a_preloaded_tool(backend: Backend) {
    let (case, program) = backend.prepare("plain.c");
    let wrapper = backend.build_as(&case, "wrapper.so", "wrapper.c", &LIBRARY);
    let (output, report) = case.with("LD_PRELOAD", wrapper).compare(&[], &[&program, "2"]);
    assert_eq!(output.stdout, "launch 1\nlaunch 2\n");
    backend.assert_offloaded(&report, 2);
}

fn row_19_an_allocator_of_its_own(backend: Backend) {
    let (case, program) = backend.prepare("threads.c");
    let allocator = case.build_as("allocator.so", Compiler::Plain, "hazards/allocator.c", &LIBRARY);
    backend.assert_offloaded(&case.with("LD_PRELOAD", allocator).trace(&[program]), 1206);
}
