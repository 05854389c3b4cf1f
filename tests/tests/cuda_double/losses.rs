//! What is lost or cannot be seen, and how the report says so.

use super::{CALLS, build, case};
use offscope_tests::case::TRACE;
use offscope_tests::json::assert_warns;
use offscope_tests::perfetto::Export;
use serde_json::{Value, json};

/// Hazard 19.
#[test]
fn a_program_with_its_own_subscriber_keeps_it() {
    let case = case();
    let program = build(&case, "gpu/subscriber.c", &["-l:libcupti.so.13"]);
    for (when, fills, warning) in [
        ("before", Value::Null, "uses CUPTI itself"),
        ("after", json!(2), "traced only for the first"),
        ("lookup", json!(2), "traced only for the first"),
    ] {
        let report = case.trace(&[&program, when]);
        assert_eq!((&report["totals"]["fills"]["count"], &report["complete"]), (&fills, &json!(false)));
        assert_warns(&report, warning);
    }
}

#[test]
fn what_cannot_be_traced_is_unknown_and_explained() {
    for (variable, value, warning) in [
        ("DOUBLE_SUBSCRIBE_ERROR", "39", "Run without the other profiler"),
        ("OFFSCOPE_CUPTI", "/nonexistent", "cannot be loaded"),
        ("OFFSCOPE_NO_CUDA", "1", "turned off"),
    ] {
        let case = case().with(variable, value);
        let report = case.trace(&[&build(&case, CALLS, &[]), "1"]);
        assert_warns(&report, warning);
        assert!(report["totals"]["kernels"].is_null() && report["totals"]["to_device"]["bytes"].is_null());
    }
}

#[test]
fn dropped_records_count_as_lost() {
    let case = case().with("DOUBLE_DROP_EVERY", "10");
    let report = case.trace(&[&build(&case, CALLS, &[]), "100"]);
    assert_eq!(
        (&report["totals"]["kernels"], &report["lost_events"], &report["complete"]),
        (&json!(270), &json!(30), &json!(false))
    );
    assert_eq!(
        Export::checked(&case, TRACE, &[])
            .number("SELECT count(*) FROM slice WHERE name GLOB '30 events lost*'"),
        1
    );
}
