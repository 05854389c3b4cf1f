//! The lines, times and findings of a program's own calls.

use super::{CALLS, DOUBLES, build, case};
use offscope_tests::case::TRACE;
use offscope_tests::compile::{Compiler, nvcc};
use offscope_tests::json::{assert_warns, number, row, rows};
use offscope_tests::oracle::{Totals, line};
use offscope_tests::perfetto::Export;
use offscope_tests::timeline::{assert_causal, events};
use serde_json::{Value, json};

#[test]
fn each_launch_has_its_own_line() {
    for level in ["-O0", "-O2"] {
        let case = case();
        let report = case.trace(&[&build(&case, CALLS, &[level]), "50"]);
        for (name, mark) in [("add", "first"), ("add", "second"), ("demo::scale<float>", "helper")] {
            row(
                &report,
                "kernels",
                json!({"name": name, "line": line(CALLS, mark), "count": 50, "total_ns": 1_000_000}),
            );
        }
        assert_eq!(
            Totals::of_report(&report),
            Totals { kernels: 150, to_device: (1, 32 << 20), from_device: (1, 32 << 20) }
        );
        assert_eq!(
            (&report["totals"]["allocations"]["bytes"], &report["totals"]["waits"]),
            (&json!(64 << 20), &json!(51))
        );
    }
}

#[test]
fn a_graphs_kernels_belong_to_its_launch() {
    let case = case().with("DOUBLE_COUNTERS", "gpu__time_duration.sum=9000");
    let (_, report) = case.compare(&["--counters"], &[&build(&case, CALLS, &[]), "1", "graph"]);
    row(
        &report,
        "kernels",
        json!({"name": "node", "line": line(CALLS, "graph"), "count": 12, "counted_launches": 0}),
    );
    assert_eq!((&report["totals"]["kernels"], &report["lost_events"]), (&json!(15), &json!(0)));
    let arrows = "SELECT count(*) FROM flow JOIN slice ON slice.id = slice_out WHERE name = 'cuGraphLaunch' GROUP BY slice_out";
    assert_eq!(Export::checked(&case, TRACE, &[]).rows(arrows), ["3"; 4]);
}

#[test]
fn nvcc_stubs_are_not_the_launching_line() {
    const SOURCE: &str = "gpu/lines.cu";
    let case = case();
    let runtime =
        case.build_as("runtime.o", Compiler::Plain, "../doubles/runtime.c", &["-c", "-fPIC", "-g0"]);
    for level in ["-O0", "-O2"] {
        let flags =
            [level, "-cudart=none", "-cudadevrt=none", &runtime, "-L", DOUBLES.to_str().unwrap(), "-lcuda"];
        let report = case.trace(&[nvcc(&format!("tests/programs/{SOURCE}"), &flags, &case.path("lines"))]);
        for (name, mark) in [
            ("plain", "plain"),
            ("hidden", "hidden"),
            ("demo::scale<float>", "template"),
            ("unmangled", "c"),
            ("saxpy", "namesake"),
            ("plain", "wrapper"),
            ("hidden", "tail"),
        ] {
            row(&report, "kernels", json!({"name": name, "line": line(SOURCE, mark), "count": 2}));
        }
    }
}

#[test]
fn pageable_and_unoverlapped_copies_are_found() {
    let case = case().with("DOUBLE_KERNEL_NS", "1000000");
    let program = build(&case, CALLS, &[]);
    let found = |report: &Value, kind| {
        rows(report, "findings", json!({"kind": kind}))
            .iter()
            .map(|finding| number(&finding["line"]) as usize)
            .collect::<std::collections::BTreeSet<_>>()
    };
    let (upload, download) = (line(CALLS, "upload"), line(CALLS, "download"));
    let report = case.trace(&[&program, "2"]);
    assert_eq!(
        (found(&report, "pageable_transfer"), found(&report, "no_overlap")),
        ([upload].into(), [upload, download].into())
    );

    // The copy must begin while the kernel runs, however busy this machine is.
    let case = case.with("DOUBLE_KERNEL_NS", "300000000");
    let report = case.trace(&[&program, "0", "overlapped"]);
    assert!(!found(&report, "no_overlap").contains(&download));
    let streams = "SELECT count(DISTINCT t.name) FROM slice s JOIN track t ON s.track_id = t.id WHERE t.name GLOB 'Stream *'";
    assert_eq!(Export::checked(&case, TRACE, &[]).number(streams), 2);
    let busy = number(&report["devices"][0]["busy_ns"]);
    assert!(busy <= 300e6 + number(&report["totals"]["to_device"]["total_ns"]));
}

/// Hazard 16.
#[test]
fn work_lies_between_launch_and_wait_on_a_wrong_clock() {
    for (offset, drift) in [("3000000", "0"), ("-3000000", "0"), ("50000", "-900"), ("-50000", "900")] {
        let case = case().with("DOUBLE_CLOCK_OFFSET", offset).with("DOUBLE_CLOCK_DRIFT", drift);
        let report = case.trace(&[&build(&case, CALLS, &[]), "4000"]);
        assert_eq!(assert_causal(&events(&case)), 12_002);
        row(&report, "kernels", json!({"line": line(CALLS, "second"), "total_ns": 4000 * 20_000}));
    }
}

#[test]
fn page_migrations_are_reported_or_said_to_be_unseen() {
    let case = case();
    let program = build(&case, CALLS, &[]);
    let report = case.trace(&[&program, "0", "managed"]);
    row(
        &report,
        "transfers",
        json!({"variable": "(page migrations)", "direction": "to_device", "bytes": 8192}),
    );

    let case = case.with("DOUBLE_MIGRATION_ERROR", "28");
    assert_eq!(case.trace(&[&program, "1"])["warnings"], json!([]));
    let unified = case.build_as("unified", Compiler::Llvm19ForNvidia, "gpu/unified.c", &[]);
    for words in [&[&program, "0", "managed"][..], &[&program, "0", "system"], &[&unified]] {
        let report = case.trace(words);
        assert_warns(&report, "cannot be seen");
        assert!(report["totals"]["kernels"] == 1 && report["totals"]["from_device"]["bytes"].is_null());
    }
}
