//! The command line, its errors, and traces of older formats.

use offscope_tests::case::{Case, run, succeeded};
use offscope_tests::compile::Compiler;
use offscope_tests::json::{assert_warns, number, row};
use offscope_tests::oracle::Totals;
use offscope_tests::paths::{checkout, offscope, shim};
use serde_json::json;
use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::process::Stdio;

const PLAIN: &str = "hazards/plain.c";

#[track_caller]
fn assert_fails(case: &Case, arguments: &[&str], status: i32, cause: &str) {
    let output = run(&mut case.offscope(arguments));
    assert!(
        output.status.code() == Some(status) && output.stderr.contains(cause) && output.stdout.is_empty(),
        "{output:?}"
    );
}

#[test]
fn errors_name_their_cause() {
    let case = Case::default();
    fs::write(case.path("notes"), "").unwrap();
    assert_fails(&case, &["run"], 2, "<COMMAND>");
    assert_fails(&case, &["run", "--", "no-such-program"], 127, "no-such-program: command not found");
    assert_fails(&case, &["run", "--", "notes"], 127, "Did you mean ./notes?");
    assert_fails(&case, &["run", "--", "./notes"], 126, "Permission denied");
    assert_fails(
        &case,
        &["run", "--counters", "--counters-launches", "0", "true"],
        2,
        "no range of launches",
    );
    assert_fails(&case, &["run", "--quite", "--", "true"], 2, "--quiet");
    assert!(!case.path("offscope-trace").exists());
    assert_fails(
        &case,
        &["run", "-o", "/proc/none", "--", "echo", "ran"],
        2,
        "cannot write a trace in /proc/none",
    );
    assert_fails(&case, &["run", "-o", "notes", "--", "echo", "ran"], 2, "cannot write a trace in notes");
    assert_fails(&case, &["report", "absent"], 2, "cannot read absent: No such file");
    assert_fails(&case, &["report", "."], 2, "not an offscope trace");
    assert_fails(&case, &["report", "notes"], 2, "is a file");
}

#[test]
fn the_report_goes_to_standard_error_once_for_a_job() {
    let case = Case::default();
    let program = case.build(PLAIN, &[]);
    let outputs = ["0", "1"].map(|rank| {
        succeeded(
            case.offscope(&["run", &program, "2", "A"])
                .env("OMPI_COMM_WORLD_RANK", rank)
                .env("OMPI_COMM_WORLD_SIZE", "2"),
        )
    });
    assert!(outputs.iter().all(|output| output.stdout == "41\n") && outputs[0].stderr.is_empty());
    assert!(
        ["of 2 processes", "offload.h:", "4 runs"].iter().all(|text| outputs[1].stderr.contains(text)),
        "{outputs:?}"
    );
}

#[test]
fn missing_ranks_are_told() {
    let case = Case::default().with("PMI_RANK", "1").with("PMI_SIZE", "4");
    assert_warns(&case.trace(&[&case.build(PLAIN, &[]), "2"]), "3 of the job's 4 ranks");
}

#[test]
fn ld_preload_alone_says_where_it_writes() {
    let case = Case::default();
    let output = succeeded(case.command(&[&case.build(PLAIN, &[]), "2"]).env("LD_PRELOAD", shim()));
    assert!(output.stderr.ends_with("offscope-trace/run-1\n"), "{output:?}");
    assert_eq!(case.report("offscope-trace")["totals"]["kernels"], 2);
}

#[test]
fn the_program_inherits_streams_and_signals_as_they_were() {
    let case = Case::default();
    let probe = "grep -E '^Sig(Ign|Blk)' /proc/self/status; ls /proc/self/fd";
    for setup in ["exec <&-;", "trap '' PIPE HUP;", ""] {
        let under = |prefix: &str| {
            succeeded(&mut case.command(&["bash", "-c", &format!("{setup} {prefix} sh -c \"$0\""), probe]))
        };
        assert_eq!(under(&format!("'{}' run --quiet --", offscope().display())), under(""));
    }
}

#[test]
fn a_signal_reaches_the_program_once() {
    let case = Case::default();
    let program = case.build_as("signals", Compiler::Plain, "hazards/signals.c", &[]);
    for to_whom in [1, -1] {
        let mut child =
            case.tracing(&[], &[&program]).stdout(Stdio::piped()).process_group(0).spawn().unwrap();
        BufReader::new(child.stdout.take().unwrap()).lines().next();
        // SAFETY: the process, and the group, are this test's own.
        unsafe {
            libc::kill(to_whom * child.id() as i32, libc::SIGRTMIN());
            libc::kill(child.id() as i32, libc::SIGRTMIN() + 1);
        }
        assert_eq!(child.wait().unwrap().code(), Some(1));
    }
}

#[test]
fn a_killed_trace_of_format_1_opens_whole() {
    let killed = Case::default().report(checkout("tests/fixtures/format-1/killed").to_str().unwrap());
    assert_eq!(
        Totals::of_report(&killed),
        Totals { kernels: 100, to_device: (100, 400), from_device: (100, 400) }
    );
    row(&killed, "transfers", json!({"variable": "count", "line": 9, "direction": "to_device"}));
    assert_warns(&killed, "SIGKILL");
}

#[test]
fn a_gpu_trace_of_format_1_opens_whole() {
    let gpu = Case::default().report(checkout("tests/fixtures/format-1/h100").to_str().unwrap());
    assert_eq!((&gpu["totals"]["kernels"], &gpu["complete"]), (&json!(14), &json!(true)));
    let kernel = row(&gpu, "kernels", json!({"count": 10, "counted_launches": 10, "teams": [512, 1, 1]}));
    assert!(number(&kernel["counters"]["dram__bytes_read.sum"]) > 1e6 && kernel["verdict"].is_object());
    row(&gpu, "findings", json!({"kind": "pageable_transfer", "variable": "a[0:n]"}));
}

#[test]
fn a_trace_of_format_2_opens_whole() {
    let report = Case::default().report(checkout("tests/fixtures/format-2/waste").to_str().unwrap());
    assert_eq!((&report["totals"]["kernels"], &report["complete"]), (&json!(10), &json!(true)));
    row(&report, "findings", json!({"kind": "duplicate_transfer", "variable": "a", "count": 10}));
    row(&report, "memory", json!({"variable": "a", "most_references": 2}));
}

#[test]
fn doctor_traces_a_program_and_names_fixes() {
    let case = Case::default();
    let text = succeeded(&mut case.offscope(&["doctor"])).stdout;
    assert!(text.lines().any(|line| line.starts_with("ok  LLVM OpenMP") && line.contains("(22.")), "{text}");
    assert!(
        succeeded(case.offscope(&["doctor"]).env("PATH", "")).stdout.contains("apt-get install clang-22")
    );
}
