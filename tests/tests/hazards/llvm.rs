//! What is particular to LLVM's OpenMP: its helper threads, its routines, and OMPT.

use offscope_tests::backend::Backend;
use offscope_tests::case::{Case, TRACE, succeeded};
use offscope_tests::compile::{BOTH_LLVMS, Compiler};
use offscope_tests::json::{assert_warns, row};
use offscope_tests::oracle::line;
use offscope_tests::timeline::events;
use offscope_trace::event::Kind;
use serde_json::{Value, json};
use std::fs;

const PLAIN: &str = "hazards/plain.c";

#[test]
fn row_13_nowait_on_helper_threads() {
    const SOURCE: &str = "hazards/nowait.c";
    for compiler in BOTH_LLVMS {
        let case = Case::default();
        let report = case.trace_exactly(&[case.build_as("program", compiler, SOURCE, &[])]);
        for mark in ["a", "b"] {
            row(&report, "kernels", json!({"name": "main", "line": line(SOURCE, mark), "count": 20}));
        }
        for (mark, variable, bytes) in
            [("enter", "a", 256), ("enter", "b", 128), ("update", "a", 256), ("exit", "b", 128)]
        {
            row(
                &report,
                "transfers",
                json!({"line": line(SOURCE, mark), "variable": variable, "bytes": bytes}),
            );
        }
        let events = events(&case);
        for kernel in events.iter().filter(|event| matches!(event.kind, Kind::Kernel(_))) {
            let calls: Vec<_> =
                events.iter().filter(|event| event.kind == Kind::Call && event.call == kernel.call).collect();
            assert!(
                matches!(calls[..], [call] if call.lane == kernel.lane && call.start <= kernel.start && kernel.end() <= call.end())
            );
        }
    }
}

#[test]
fn row_14_a_library_loaded_by_a_relative_path_keeps_its_lines() {
    let case = Case::default();
    case.build_as("routines.so", Compiler::Llvm22, "openmp/routines.c", &crate::LIBRARY);
    let report =
        case.trace(&[&case.build_as("wander", Compiler::Plain, "hazards/wander.c", &[]), "./routines.so"]);
    row(&report, "transfers", json!({"bytes": 200, "line": line("openmp/routines.c", "up")}));
}

#[test]
fn row_14_routines_have_the_right_line_or_none() {
    const SOURCE: &str = "openmp/routines.c";
    let case = Case::default();
    let upload = |report: &Value| row(report, "transfers", json!({"bytes": 200})).clone();
    for level in ["-O0", "-O2"] {
        for flags in [
            &[][..],
            &["-no-pie"],
            &["-fno-plt"],
            &["-fcf-protection", "-Wl,-z,ibtplt"],
            &["-Wl,--build-id=none"],
            &["-gz"],
        ] {
            let report = case.trace(&[case.build(SOURCE, &[&[level], flags].concat())]);
            // A call through a register may be to a function that jumps on, so it has no line.
            let through_register =
                level == "-O2" && flags == ["-fno-plt"] && upload(&report)["line"].is_null();
            assert!(through_register || upload(&report)["line"] == line(SOURCE, "up"), "{level} {flags:?}");
            let after_tail_call = if level == "-O0" { json!(line(SOURCE, "tail")) } else { Value::Null };
            row(&report, "transfers", json!({"function": "clear", "line": after_tail_call}));

            case.build(SOURCE, &[&[if level == "-O0" { "-O2" } else { "-O0" }], flags].concat());
            let stale = case.report(TRACE);
            assert!(
                upload(&stale)["line"].is_null()
                    && upload(&stale)["address"].as_str().unwrap().starts_with("routines+0x")
            );
            assert_warns(&stale, "rebuilt");
        }
        for (flag, function) in [("-g0", json!("main")), ("-s", Value::Null)] {
            let report = case.trace_exactly(&[case.build(SOURCE, &[level, "-g0", flag])]);
            assert_eq!((&upload(&report)["line"], &upload(&report)["function"]), (&Value::Null, &function));

            // A kernel's symbol holds its function and line.
            let report = case.trace_exactly(&[&case.build(PLAIN, &[level, "-g0", flag]), "3"]);
            row(
                &report,
                "kernels",
                json!({"name": "offload", "file": null, "line": line("hazards/offload.h", "offload"), "count": 3}),
            );
            assert_warns(&report, "compiling with -g adds");
        }
    }
}

#[test]
fn row_19_another_ompt_tool_keeps_working() {
    for (callback, is_shared) in
        [("ompt_callback_target_submit_emi", true), ("ompt_callback_target_submit", false)]
    {
        let case = Case::default();
        let define = format!("-DSUBMIT={callback}");
        let tool =
            case.build_as("tool.so", Compiler::Plain, "hazards/tool.c", &["-shared", "-fPIC", &define]);
        let program = case.build(PLAIN, &[]);
        let own = case.build_as(
            "own",
            Compiler::Llvm22,
            PLAIN,
            &[&define, offscope_tests::paths::checkout("tests/programs/hazards/tool.c").to_str().unwrap()],
        );
        let report = case.trace(&[&own, "3"]);
        assert!(report["totals"]["kernels"] == 3 && report["totals"]["to_device"]["bytes"].is_null());
        assert_warns(&report, "the program has one of its own");

        let (output, report) = case.with("OMP_TOOL_LIBRARIES", tool).compare(&[], &[&program, "3"]);
        assert!(output.stdout.ends_with("submits, 1 threads, data 42\n") && !output.stdout.starts_with('0'));
        assert_eq!(report["totals"]["kernels"], 3);
        if is_shared {
            Backend::Llvm22.assert_offloaded(&report, 3)
        } else {
            assert_warns(&report, "another OMPT tool")
        }
    }
}

#[test]
fn row_20_ompt_that_is_turned_off() {
    let case = Case::default().with("OMP_TOOL", "Disabled");
    let program = case.build(PLAIN, &[]);
    Backend::Llvm22.assert_offloaded(&case.trace(&[&program, "3"]), 3);

    succeeded(&mut case.preloading(&[&program, "3"]));
    let report = case.report(TRACE);
    assert_warns(&report, "OMP_TOOL turns OMPT off");
    assert_eq!(
        (&report["totals"]["kernels"], &report["totals"]["to_device"]),
        (&json!(3), &json!({"count": null, "bytes": null, "total_ns": null}))
    );
    assert!(report["kernels"][0]["total_ns"].is_null() && !case.text().contains("0 B"));
}

#[test]
fn row_20_ompt_without_an_unversioned_libomp() {
    let case = Case::default();
    let tool = case.build_as(
        "tool.so",
        Compiler::Plain,
        "hazards/tool.c",
        &["-shared", "-fPIC", "-DSUBMIT=ompt_callback_target_submit_emi"],
    );
    let program = case.build_as("program", Compiler::Llvm19, PLAIN, &[]);
    // A file that cannot be loaded hides the machine's own libomp.so.
    fs::write(case.path("libomp.so"), "").unwrap();
    let folder = case.path("");
    let case = case.with("LD_LIBRARY_PATH", folder);
    assert!(
        succeeded(case.command(&[&program, "3"]).env("OMP_TOOL_LIBRARIES", tool))
            .stdout
            .starts_with("0 submits")
    );
    Backend::Llvm22.assert_offloaded(&case.trace(&[&program, "3"]), 3);
}
