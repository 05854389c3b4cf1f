//! Hardware counters, and the verdicts drawn from them.

use super::{CALLS, OFFLOAD, build, build_openmp, case};
use offscope_tests::case::{TRACE, run};
use offscope_tests::json::{assert_warns, number, row, rows};
use offscope_tests::oracle::line;
use offscope_tests::perfetto::Export;
use serde_json::json;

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
