//! OpenMP's constructs over the driver.

use super::{OFFLOAD, build_openmp, case};
use offscope_tests::case::TRACE;
use offscope_tests::json::{assert_warns, row};
use offscope_tests::oracle::line;
use offscope_tests::perfetto::Export;
use serde_json::json;

#[test]
fn openmp_work_joins_its_construct_and_counts_once() {
    let case = case();
    let report = case.trace_exactly(&[&build_openmp(&case, OFFLOAD), "unchecked"]);
    let step = json!({"name": "main", "line": line(OFFLOAD, "step"), "count": 10, "total_ns": 200_000, "teams": [512, 1, 1], "threads": [128, 1, 1], "trip_count": 1 << 22, "registers": 64, "theoretical_occupancy": 0.5});
    row(&report, "kernels", step);
    row(&report, "kernels", json!({"line": line(OFFLOAD, "nowait"), "count": 3, "total_ns": 60_000}));
    let upload = json!({"variable": "a[0:n]", "line": line(OFFLOAD, "data"), "map_type": "to", "count": 1, "total_ns": 1000 + (8 << 22) / 10});
    row(&report, "transfers", upload);
    row(&report, "transfers", json!({"variable": "factor", "line": line(OFFLOAD, "update")}));
    row(&report, "transfers", json!({"variable": "(launch environment)", "line": line(OFFLOAD, "reduce")}));
    row(
        &report,
        "transfers",
        json!({"api": "omp_target_memcpy", "line": line(OFFLOAD, "memcpy"), "bytes": 32}),
    );
    assert_eq!(report["totals"]["device_to_device"]["bytes"], 32);
    row(&report, "devices", json!({}));
    row(&report, "devices", json!({"name": "test double", "kernels": 14}));
    Export::checked(&case, TRACE, &[]);
    assert_eq!(report["warnings"], json!([]));
}

#[test]
fn without_cupti_openmp_is_counted_and_not_timed() {
    let case = case().with("OFFSCOPE_CUPTI", "/nonexistent/libcupti.so");
    let report = case.trace(&[&build_openmp(&case, OFFLOAD), "unchecked"]);
    row(
        &report,
        "kernels",
        json!({"line": line(OFFLOAD, "step"), "count": 10, "total_ns": null, "median_ns": null}),
    );
    row(
        &report,
        "transfers",
        json!({"variable": "a[0:n]", "bytes": 8 << 22, "total_ns": null, "bytes_per_second": null}),
    );
    assert!(report["time"]["kernels_ns"].is_null() && report["devices"][0]["busy_ns"].is_null());
    assert_warns(&report, "/nonexistent/libcupti.so cannot be loaded");
    assert_warns(&report, "durations are unknown");
}

#[test]
fn openmp_on_a_gpu_has_its_waste_found() {
    const WASTE: &str = "openmp/waste.c";
    let case = case().with("DOUBLE_COPY_LATE", "1");
    let program = build_openmp(&case, WASTE);
    for (name, kind, count) in [
        ("duplicate", "duplicate_transfer", 9),
        ("returned", "round_trip", 1),
        ("unused", "unused_transfer", 1),
    ] {
        row(
            &case.trace(&[&program, name]),
            "findings",
            json!({"kind": kind, "line": line(WASTE, name), "count": count}),
        );
    }
}
