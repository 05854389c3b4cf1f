//! When the contents of a copy are read, and what its memory is taken for.

use super::{build, case};
use offscope_tests::json::{row, verdicts};
use offscope_tests::oracle::line;
use offscope_tests::timeline::events;
use serde_json::json;

const COPIES: &str = "gpu/copies.c";

#[test]
fn copies_are_compared_only_as_they_land() {
    let case = case().with("DOUBLE_COPY_LATE", "1").with("DOUBLE_DEVICES", "2");
    let (program, at) = (build(&case, COPIES, &["-O0"]), |mark| line(COPIES, mark) as u64);
    let expected = [
        ("naive", 0, vec![("repeated_allocation", "", at("allocate"), 5), ("round_trip", "", at("trip"), 5)]),
        ("same", 0, vec![("duplicate_transfer", "", at("same"), 5)]),
        ("results", 0, vec![]),
        ("staged", 0, vec![]),
        ("event", 6, vec![]),
        ("polled", 0, vec![("duplicate_transfer", "", at("polled"), 5)]),
        ("mapped", 0, vec![("duplicate_transfer", "", at("mapped"), 5)]),
        ("managed", 6, vec![]),
        ("variable", 6, vec![]),
        ("overwritten", 12, vec![]),
        ("reset", 0, vec![]),
        ("foreign stream", 6, vec![]),
        ("default stream", 6, vec![]),
    ];
    for (name, uncompared, findings) in expected {
        let report = case.trace(&[&program, name]);
        let mut found = verdicts(&report);
        found.retain(|(kind, ..)| !["no_overlap", "pageable_transfer"].contains(kind));
        assert_eq!((found, &report["uncompared_transfers"]), (findings, &json!(uncompared)), "{name}");
    }
}

#[test]
fn a_free_goes_to_the_device_of_its_memory() {
    let case = case().with("DOUBLE_DEVICES", "2");
    let report = case.trace(&[&build(&case, COPIES, &[]), "freed elsewhere"]);
    row(&report, "devices", json!({"number": 1, "peak_bytes": 6 << 20}));
}

#[test]
fn null_and_no_bytes_come_to_nothing() {
    let case = case();
    let report = case.trace(&[&build(&case, COPIES, &[]), "nothing"]);
    let totals = &report["totals"];
    assert_eq!(
        json!([totals["allocations"]["count"], totals["to_device"]["count"], report["lost_events"]]),
        json!([2, 0, 0])
    );
    assert!(
        events(&case).iter().all(|event| !matches!(event.kind, offscope_trace::event::Kind::Free { .. }))
    );
}
