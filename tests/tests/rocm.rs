//! The whole AMD path, against test doubles of ROCm's libraries.

use offscope_tests::case::{Case, TRACE, succeeded};
use offscope_tests::compile::{Compiler, succeed};
use offscope_tests::doubles::{ROCM as DOUBLES, on_rocm as case, with_libraries as case_with};
use offscope_tests::json::{assert_warns, row, rows, verdicts};
use offscope_tests::oracle::{Totals, line};
use offscope_tests::paths::checkout;
use offscope_tests::perfetto::Export;
use offscope_tests::timeline::{assert_causal, events};
use serde_json::{Value, json};

const CALLS: &str = "rocm/calls.c";
const OFFLOAD: &str = "gpu/offload.c";
const FACTS: &str = "tests/fixtures/rocprofiler-sdk-1.0.txt";
/// The folders of the headers of the SDK, HIP and HSA, as in `PATH`.
const HEADERS: &str = "ROCPROFILER_INCLUDE";
const LARGE: u64 = 3 << 20;

fn build(case: &Case, level: &str) -> String {
    build_from(case, CALLS, level)
}

fn build_from(case: &Case, source: &str, level: &str) -> String {
    let folder = DOUBLES[0].to_str().unwrap();
    case.build_as(
        "program",
        Compiler::Plain,
        source,
        &[level, "-L", folder, "-lamdhip64", &format!("-Wl,-rpath-link,{folder}")],
    )
}

/// What the program's own text comes to.
#[track_caller]
fn assert_totals(report: &Value, steps: u64, more_kernels: u64) {
    let (to_device, from_device) = ((steps + 1, steps * LARGE + 16), (2, 3 * 2048 + 5000));
    assert_eq!(
        Totals::of_report(report),
        Totals { kernels: 2 * steps + 3 + more_kernels, to_device, from_device }
    );
    assert_eq!(report["lost_events"], 0);
}

fn facts() -> String {
    rocprofiler_sys::facts().iter().map(|(expression, value)| format!("{expression} == {value}\n")).collect()
}

#[test]
fn the_types_agree_with_the_facts_taken_from_the_headers() {
    let recorded = std::fs::read_to_string(checkout(FACTS)).unwrap();
    let recorded: String = recorded.split_inclusive('\n').filter(|line| !line.starts_with('#')).collect();
    assert!(recorded == facts(), "{FACTS} should be this, if the real headers agree:\n{}", facts());
}

#[test]
#[ignore = "no package has the SDK's headers: name their folders in ROCPROFILER_INCLUDE"]
fn the_facts_agree_with_the_headers() {
    let (case, folders) = (Case::default(), std::env::var_os(HEADERS).expect(HEADERS));
    let checks: String = facts().lines().map(|fact| format!("static_assert({fact});\n")).collect();
    let includes = "#include <rocprofiler-sdk/registration.h>\n#include <rocprofiler-sdk/rocprofiler.h>\n";
    std::fs::write(case.path("check.cpp"), [includes, &checks].concat()).unwrap();
    let folders = std::env::split_paths(&folders).map(|folder| format!("-isystem{}", folder.display()));
    succeed(
        case.command(&["clang++-22", "-fsyntax-only", "-D__HIP_PLATFORM_AMD__", "check.cpp"]).args(folders),
    );
}

#[test]
fn each_hip_call_has_its_line_and_counts_once() {
    for (level, minor) in [("-O0", "0"), ("-O2", "4")] {
        let case = case().with("DOUBLE_SDK_MINOR", minor);
        let report = case.trace(&[&build(&case, level), "5"]);
        assert_totals(&report, 5, 0);
        for mark in ["first", "second"] {
            let launch = json!({"name": "add", "line": line(CALLS, mark), "count": 5, "total_ns": 100_000, "teams": [100, 2, 1],
                "threads": [256, 1, 1], "registers": 128, "shared_bytes": 4096, "theoretical_occupancy": 0.5});
            row(&report, "kernels", launch);
        }
        row(&report, "kernels", json!({"name": "node", "line": line(CALLS, "graph"), "count": 3}));
        for (mark, direction, count, bytes) in [
            ("large", "to_device", 5, 5 * LARGE),
            ("small", "to_device", 1, 16),
            ("within", "device_to_device", 1, 4096),
            ("peer", "device_to_device", 1, 8192),
            ("strided", "from_device", 1, 3 * 2048),
            ("async", "from_device", 1, 5000),
        ] {
            let copy = json!({"line": line(CALLS, mark), "direction": direction, "count": count, "bytes": bytes, "device": 0});
            assert!(row(&report, "transfers", copy)["total_ns"].as_u64() > Some(0));
        }
        let totals = &report["totals"];
        assert_eq!(
            (&totals["fills"]["bytes"], &totals["allocations"]["bytes"]),
            (&json!(5000), &json!(3 * LARGE + 8192))
        );
        row(
            &report,
            "findings",
            json!({"kind": "duplicate_transfer", "line": line(CALLS, "large"), "count": 4}),
        );
        assert_eq!(rows(&report, "devices", json!({"name": "test double (gfx90a)"})).len(), 2);
        assert_eq!((&report["complete"], &report["warnings"]), (&json!(true), &json!([])));
        Export::checked(&case, TRACE, &[]);
    }
}

#[test]
fn copies_are_right_in_unseen_memory_and_after_a_spoilt_capture() {
    const SOURCE: &str = "rocm/edges.c";
    let case = case();
    let report = case.trace(&[&build_from(&case, SOURCE, "-O2")]);
    let copies = [
        ("mapped", "device_to_device", 2000),
        ("engine", "device_to_device", 3000),
        ("unknown", "from_device", 4000),
        ("after", "to_device", 16),
    ];
    for (mark, direction, bytes) in copies {
        row(
            &report,
            "transfers",
            json!({"line": line(SOURCE, mark), "direction": direction, "bytes": bytes}),
        );
    }
    assert_eq!(
        (rows(&report, "transfers", json!({})).len(), &report["lost_events"]),
        (copies.len(), &json!(0))
    );
}

#[test]
fn no_sdk_is_taken_from_where_any_user_could_put_one() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let case = case_with(&[]).with("PATH", "");
    let root = case.path("rocm");
    std::fs::create_dir(&root).unwrap();
    symlink(&DOUBLES[1], root.join("lib")).unwrap();
    let doctor = |root: &std::path::Path| succeeded(case.offscope(&["doctor"]).env("ROCM_PATH", root)).stdout;
    assert!(doctor(&root).contains("test double"));
    assert!(!doctor("rocm".as_ref()).contains("test double"));
    std::fs::set_permissions(&root, std::fs::Permissions::from_mode(0o777)).unwrap();
    let text = doctor(&root);
    assert!(text.contains(&format!("any user can write to {}", root.display())), "{text}");
}

#[test]
fn openmp_work_joins_its_construct_and_counts_once() {
    let case = case();
    let report =
        case.trace_exactly(&[&case.build_as("program", Compiler::Llvm19ForAmd, OFFLOAD, &[]), "unchecked"]);
    let step = json!({"name": "main", "line": line(OFFLOAD, "step"), "count": 10, "total_ns": 200_000, "teams": [512, 1, 1], "threads": [128, 1, 1], "trip_count": 1 << 22});
    assert_eq!(row(&report, "kernels", step)["compiled"]["arch"], "gfx90a");
    row(&report, "kernels", json!({"line": line(OFFLOAD, "nowait"), "count": 3, "total_ns": 60_000}));
    let copy = |variable, direction| json!({"variable": variable, "line": line(OFFLOAD, "data"), "direction": direction, "total_ns": 1000 + (8 << 22) / 100});
    row(&report, "transfers", copy("a[0:n]", "to_device"));
    row(&report, "transfers", copy("b[0:n]", "from_device"));
    // What the `nowait` regions fetch.
    assert_eq!(report["uncompared_transfers"], 3);
    assert_eq!(report["totals"]["device_to_device"]["bytes"], 32);
    row(&report, "devices", json!({"name": "test double (gfx90a)", "number": 0, "kernels": 14}));
    assert_eq!(report["warnings"], json!([]));
    Export::checked(&case, TRACE, &[]);
}

#[test]
fn openmp_waste_is_found() {
    const SOURCE: &str = "rocm/unchanged.c";
    let (case, step) = (case(), line(SOURCE, "step") as u64);
    let report = case.trace_exactly(&[case.build_as("program", Compiler::Llvm19ForAmd, SOURCE, &[])]);
    let expected = [("duplicate_transfer", 4), ("repeated_allocation", 4), ("round_trip", 5)];
    assert_eq!(verdicts(&report), expected.map(|(kind, count)| (kind, "data", step, count)));
}

#[test]
fn work_lies_between_its_launch_and_its_wait_whatever_the_clock() {
    for (offset, drift) in
        [("0", "0"), ("-3000000", "0"), ("3000000", "0"), ("50000", "-900"), ("-50000", "900")]
    {
        let case = case().with("DOUBLE_CLOCK_OFFSET", offset).with("DOUBLE_CLOCK_DRIFT", drift);
        let report = case.trace(&[&build(&case, "-O2"), "20"]);
        row(&report, "kernels", json!({"line": line(CALLS, "first"), "total_ns": 400_000}));
        assert!(assert_causal(&events(&case)) >= 60);
    }
}

#[test]
fn work_that_is_never_waited_for_is_recorded_and_migrations_are_told() {
    let case = case();
    let program = build(&case, "-O2");
    assert_totals(&case.trace(&[&program, "3", "leave"]), 3, 10);
    assert_warns(&case.trace(&[&program, "1", "managed"]), "page migrations");
}

#[test]
fn counters_take_turns_where_they_do_not_fit() {
    let case = case();
    let program = build(&case, "-O2");
    let counters = |options: &[&str]| {
        let report = case.compare(options, &[&program, "4"]).1;
        assert_totals(&report, 4, 0);
        report
    };
    // The two lines launch one kernel by turns, and each must still meet both sets.
    let report = counters(&["--counters"]);
    for mark in ["first", "second"] {
        let all = json!({"TCC_ATOMIC_sum": 4000.0, "SQ_LDS_ATOMIC_RETURN": 240.0, "SQ_LDS_BANK_CONFLICT": 56.0, "OccupancyPercent": 40.0,
            "FETCH_SIZE": 8192.0, "WRITE_SIZE": 2048.0, "gpu__time_duration.sum": 80_000.0});
        row(
            &report,
            "kernels",
            json!({"line": line(CALLS, mark), "counted_launches": 4, "counted_share": 0.5, "counters": all}),
        );
    }
    assert!(case.text().contains("sums are estimates"));

    let report =
        counters(&["--counters=sq_waves,SQ_NONE", "--counters-kernel", "node", "--counters-launches", "2"]);
    let waves = json!({"SQ_WAVES": 16.0, "gpu__time_duration.sum": 40_000.0});
    row(
        &report,
        "kernels",
        json!({"name": "node", "counted_launches": 2, "counted_share": null, "counters": waves}),
    );
    assert_eq!(rows(&report, "kernels", json!({"counted_launches": 0})).len(), 2);
    assert_warns(&report, "this GPU has no SQ_NONE");
}

#[test]
fn without_a_usable_sdk_the_program_runs_and_the_report_says_why() {
    for (case, reason) in [
        (case_with(&DOUBLES[..1]), "rocprofiler-sdk was not found"),
        (
            case().with("DOUBLE_SDK_MINOR", "5"),
            "is rocprofiler-sdk 1.5.0, and this offscope knows only 1.0 to 1.4",
        ),
        (case().with("DOUBLE_SDK_LOCKED", "1"), "another tool"),
        (case().with("OFFSCOPE_ROCPROFILER", "/nonexistent/sdk.so"), "/nonexistent/sdk.so cannot be loaded"),
    ] {
        let report = case.trace(&[&build(&case, "-O2"), "1"]);
        assert_warns(&report, reason);
        assert!(report["totals"]["kernels"].is_null() && report["totals"]["to_device"]["bytes"].is_null());
    }
    let case = case_with(&DOUBLES[..1]);
    let report = case.trace(&[&case.build_as("program", Compiler::Llvm19ForAmd, OFFLOAD, &[]), "unchecked"]);
    row(&report, "kernels", json!({"line": line(OFFLOAD, "step"), "count": 10, "total_ns": null}));
    assert_warns(&report, "rocprofiler-sdk was not found");
}

#[test]
fn doctor_finds_the_sdk_or_names_the_fix() {
    let says = |case: Case, start: &str, part: &str| {
        let text = succeeded(case.offscope(&["doctor"]).env("PATH", "")).stdout;
        assert!(text.lines().any(|line| line.starts_with(start) && line.contains(part)), "{text}");
    };
    says(case(), "ok  ROCm", "not yet run on hardware");
    says(case().with("OFFSCOPE_ROCPROFILER", "/nonexistent"), "no  ROCm", "cannot be loaded");
}
