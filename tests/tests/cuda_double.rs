//! The whole NVIDIA path, against test doubles of the driver and of CUPTI.

#[path = "cuda_double/images.rs"]
mod images;

use offscope_tests::case::{Case, TRACE, run, succeeded};
use offscope_tests::compile::{Compiler, nvcc};
use offscope_tests::doubles::{NVIDIA as DOUBLES, on_nvidia as case};
use offscope_tests::json::{assert_warns, number, row, rows, verdicts};
use offscope_tests::oracle::{Totals, line};
use offscope_tests::paths::{checkout, tool};
use offscope_tests::perfetto::Export;
use offscope_tests::timeline::{assert_causal, events};
use serde_json::{Value, json};
use std::path::Path;

const CALLS: &str = "gpu/driver_calls.c";
const OFFLOAD: &str = "gpu/offload.c";

fn build(case: &Case, source: &str, flags: &[&str]) -> String {
    case.build_as(
        "program",
        Compiler::Plain,
        source,
        &[&["-L", DOUBLES.to_str().unwrap(), "-lcuda"], flags].concat(),
    )
}

fn build_openmp(case: &Case, source: &str) -> String {
    case.build_as("program", Compiler::Llvm19ForNvidia, source, &[])
}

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

#[test]
fn work_in_an_early_exit_handler_is_recorded() {
    let case = case();
    let report = case.trace(&[&build(&case, CALLS, &[]), "1", "late"]);
    assert_eq!((&report["totals"]["fills"]["bytes"], &report["lost_events"]), (&json!(64), &json!(0)));
}

#[test]
fn what_a_kill_loses_is_counted() {
    let case = case().with("DOUBLE_KERNEL_NS", "5000000");
    let (_, report) = case.compare(&[], &[&build(&case, CALLS, &[]), "100", "killed"]);
    let totals = &report["totals"];
    let counts = [
        &totals["kernels"],
        &totals["to_device"]["count"],
        &totals["from_device"]["count"],
        &report["lost_events"],
    ];
    assert_eq!(counts.into_iter().filter_map(Value::as_u64).sum::<u64>(), 302);
    assert!(number(&totals["kernels"]) > 0.0);
    assert_warns(&report, "killed by SIGKILL");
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

#[test]
fn counters_give_verdicts() {
    use cupti_sys::metrics::*;
    let program_case = case();
    let program = build(&program_case, CALLS, &[]);
    for (metric, value, verdict) in [
        (DURATION, 2000, "launch_cost"),
        (DRAM_THROUGHPUT, 85, "memory"),
        (BUSIEST_ATOMIC_UNIT, 90, "atomics"),
        (SHARED_ATOMICS, 200, "atomics"),
        (OCCUPANCY, 12, "low_occupancy"),
        (DRAM_THROUGHPUT, 20, "other"),
    ] {
        let case = case().with(
            "DOUBLE_COUNTERS",
            format!("{metric}={value} {DURATION}=9000 {OCCUPANCY}=80 {INSTRUCTIONS}=1000"),
        );
        let (_, report) = case.compare(&["--counters"], &[&program, "3"]);
        let kernel =
            row(&report, "kernels", json!({"line": line(CALLS, "first"), "count": 3, "counted_launches": 3}));
        assert_eq!(
            (&kernel["verdict"]["bound_by"], &kernel["counters"][INSTRUCTIONS]),
            (&json!(verdict), &json!(3000.0))
        );
        assert_eq!(number(&kernel["total_ns"]), number(&kernel["counters"][DURATION]));
    }
}

#[test]
fn atomic_counters_give_a_finding_for_each_space_and_spare_a_reduction() {
    use cupti_sys::metrics::*;
    let built = case();
    let program = build_openmp(&built, OFFLOAD);
    let (step, reduce) = (line(OFFLOAD, "step"), line(OFFLOAD, "reduce"));
    // The loops have four million iterations.
    for (requests, busy, shared, contended) in [
        (20_000, 90, 0, vec![(step, "global")]),
        (20_000, 10, 20_000, vec![(step, "shared")]),
        (20_000, 10, 10, vec![]),
        (200_000, 90, 0, vec![(step, "global"), (reduce, "global")]),
    ] {
        let readings = format!(
            "{DURATION}=9000 {INSTRUCTIONS}=100000 {GLOBAL_ATOMICS}={requests} {BUSIEST_ATOMIC_UNIT}={busy} {SHARED_ATOMICS}={shared}"
        );
        let (_, report) =
            case().with("DOUBLE_COUNTERS", readings).compare(&["--atomics"], &[&program, "unchecked"]);
        for (line, space) in [step, reduce].into_iter().flat_map(|line| [(line, "global"), (line, "shared")])
        {
            let pattern =
                json!({"kind": "atomic_contention", "line": line, "variable": format!("({space} memory)")});
            assert_eq!(
                rows(&report, "findings", pattern).len(),
                usize::from(contended.contains(&(line, space))),
                "{line} {space}"
            );
        }
        assert!(row(&report, "kernels", json!({"line": step}))["sampling"].is_null());
        let reduction = row(
            row(&report, "kernels", json!({"line": reduce})),
            "reductions",
            json!({"count": 1, "loop_ns": null}),
        );
        assert_eq!(
            (&reduction["result"]["variables"], &reduction["result"]["copies"]["count"]),
            (&json!(["sum"]), &json!(3))
        );
    }
}

#[test]
fn counting_can_be_limited() {
    let case = case().with("DOUBLE_COUNTERS", "gpu__time_duration.sum=9000 lts__t_sectors.sum=7");
    let options = [
        "--counters= LTS__t_sectors.sum, ",
        "--counters-kernel",
        "Demo::scale",
        "--counters-launches",
        "2-3",
    ];
    let (_, report) = case.compare(&options, &[&build(&case, CALLS, &[]), "5"]);
    let counters = json!({"gpu__time_duration.sum": 18_000.0, "lts__t_sectors.sum": 14.0});
    row(
        &report,
        "kernels",
        json!({"line": line(CALLS, "helper"), "count": 5, "counters": counters, "total_ns": 78_000, "verdict": null}),
    );
    assert_eq!(rows(&report, "kernels", json!({"name": "add", "counters": {}})).len(), 2);
    assert!(case.text().contains("lts__t_sectors.sum"));
    let export = Export::checked(&case, TRACE, &[]);
    assert_eq!(
        export.number(
            "SELECT CAST(sum(extract_arg(arg_set_id, 'debug.lts__t_sectors_sum')) AS INT) FROM slice"
        ),
        14
    );
    assert_eq!(export.number("SELECT count(*) FROM counter c JOIN track t ON c.track_id = t.id WHERE name = 'lts__t_sectors.sum' AND value = 7"), 2);
}

#[test]
fn forbidden_counters_leave_the_rest_intact() {
    for (code, fix) in [
        ("35", "NVreg_RestrictProfilingToAdminUsers=0"),
        ("40", "enable_profiling"),
        ("26", "dcgmi profile --pause"),
    ] {
        let case = case().with("DOUBLE_PROFILER_ERROR", code);
        let (_, report) = case.compare(&["--counters"], &[&build(&case, CALLS, &[]), "3"]);
        row(
            &report,
            "kernels",
            json!({"line": line(CALLS, "first"), "count": 3, "total_ns": 60_000, "counters": {}}),
        );
        assert_warns(&report, fix);
    }
}

#[test]
fn a_bad_list_is_refused_before_the_program_starts() {
    let case = case();
    for (list, reason) in [
        ("dram__byte_read.sum", "Did you mean dram__bytes_read.sum"),
        ("default,sm__throughput.avg.pct_of_peak_sustained_elapsed", "passes on GH100"),
    ] {
        let refused = run(&mut case.tracing(&[&format!("--counters={list}")], &["echo", "ran"]));
        assert!(
            refused.status.code() == Some(2) && refused.stdout.is_empty() && refused.stderr.contains(reason),
            "{refused:?}"
        );
    }
    assert!(!case.path(TRACE).exists());
}

#[test]
fn doctor_says_which_cupti_it_found() {
    let case = case().with("OFFSCOPE_CUPTI", "").with("PATH", "");
    let doctor =
        |variable: &str, value: &Path| succeeded(case.offscope(&["doctor"]).env(variable, value)).stdout;
    let toolkit = tool("cuda-13/nvidia/cu13");
    assert!(
        doctor("CUDA_HOME", &toolkit)
            .contains(&format!("{}/lib/libcupti.so.13, from a CUDA toolkit", toolkit.display()))
    );
    let text = doctor("DOUBLE_PROFILER_ERROR", Path::new("35"));
    assert!(
        text.contains("for CUDA 13.0, with test double")
            && text.contains("from the library path")
            && text.contains("NVreg_"),
        "{text}"
    );

    let case = Case::default().with("PATH", "").with("HOME", "");
    let text = succeeded(case.offscope(&["doctor"]).env("PYTHONPATH", tool("cuda-12"))).stdout;
    assert!(
        text.contains("ok  CUPTI")
            && (text.contains("libcupti.so.12, from a pip install") || Path::new("/usr/local/cuda").exists()),
        "{text}"
    );
}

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

#[test]
fn copies_are_compared_only_as_they_land() {
    const COPIES: &str = "gpu/copies.c";
    let case = case().with("DOUBLE_COPY_LATE", "1");
    let (program, at) = (build(&case, COPIES, &[]), |mark| line(COPIES, mark) as u64);
    let expected = [
        ("naive", 0, vec![("repeated_allocation", "", at("allocate"), 5), ("round_trip", "", at("trip"), 5)]),
        ("same", 0, vec![("duplicate_transfer", "", at("same"), 5)]),
        ("results", 0, vec![]),
        ("staged", 0, vec![]),
        ("event", 6, vec![]),
    ];
    for (name, uncompared, findings) in expected {
        let report = case.trace(&[&program, name]);
        let mut found = verdicts(&report);
        found.retain(|(kind, ..)| !["no_overlap", "pageable_transfer"].contains(kind));
        assert_eq!((found, &report["uncompared_transfers"]), (findings, &json!(uncompared)), "{name}");
    }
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
