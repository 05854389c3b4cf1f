//! Records that were captured, played through the doubles.

use super::{CALLS, DOUBLES, build, case};
use offscope_tests::case::{Case, TRACE, succeeded};
use offscope_tests::compile::Compiler;
use offscope_tests::json::{number, row, rows};
use offscope_tests::oracle::Totals;
use offscope_tests::paths::checkout;
use offscope_tests::perfetto::Export;
use offscope_tests::timeline::{assert_causal, events};
use serde_json::{Value, json};
use std::path::Path;

/// Replays captured records, whose durations must come through to the nanosecond.
fn replay(case: &Case, fixture: &Path) -> Value {
    succeeded(
        &mut case.tracing(&[], &[build(case, "../doubles/replay.c", &[]).as_ref(), fixture.as_os_str()]),
    );
    let report = case.report(TRACE);
    Export::checked(case, TRACE, &[]);

    // The capture read these durations through NVIDIA's own headers.
    let text = std::fs::read_to_string(fixture).unwrap();
    let captured = |kind| {
        text.lines()
            .filter_map(|line| line.strip_prefix(kind)?.split(' ').nth(1)?.parse::<f64>().ok())
            .sum::<f64>()
    };
    let totals = &report["totals"];
    assert_eq!(
        rows(&report, "kernels", json!({})).iter().map(|kernel| number(&kernel["total_ns"])).sum::<f64>(),
        captured("record kernel ")
    );
    for (field, kind) in [
        ("to_device", "record copy1 "),
        ("from_device", "record copy2 "),
        ("device_to_device", "record copy8 "),
        ("fills", "record fill "),
    ] {
        assert_eq!(number(&totals[field]["total_ns"]), captured(kind));
    }
    report
}

#[test]
fn the_doubles_own_records_can_be_captured_and_replayed() {
    let case = case();
    let flags = ["-shared", "-fPIC", "-L", DOUBLES.to_str().unwrap(), "-l:libcupti.so.13"];
    let capture = case.build_as("capture.so", Compiler::Plain, "gpu/capture.c", &flags);
    let mut program = case.command(&[&build(&case, CALLS, &[]), "5", "graph"]);
    succeeded(program.env("CUDA_INJECTION64_PATH", capture).env("CAPTURE", "records.txt"));
    assert_eq!(replay(&case, &case.path("records.txt"))["totals"]["kernels"], 27);
    assert_eq!(assert_causal(&events(&case)), 29);
}

#[test]
fn records_from_a_real_h100_are_replayed() {
    let case = case();
    for major in [12, 13] {
        let report = replay(&case, &checkout(&format!("tests/fixtures/cupti-{major}.txt")));
        assert_eq!(
            Totals::of_report(&report),
            Totals { kernels: 18, to_device: (1, 4 << 24), from_device: (1, 4 << 24) }
        );
        assert_eq!(report["lost_events"], 0);
        row(
            &report,
            "kernels",
            json!({"name": "demo::scale<float>", "teams": [1 << 17, 1, 1], "threads": [128, 1, 1], "shared_bytes": 40000, "theoretical_occupancy": 0.3125}),
        );
        row(&report, "kernels", json!({"name": "spin", "teams": [2, 3, 4], "threads": [8, 4, 1]}));
        row(&report, "findings", json!({"kind": "pageable_transfer", "count": 1}));
        assert_eq!(assert_causal(&events(&case)), 25);
    }
}
