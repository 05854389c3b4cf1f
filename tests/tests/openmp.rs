//! LLVM's OpenMP on the host plugin, held against the runtime's own log.

use offscope_tests::case::{Case, TRACE, succeeded};
use offscope_tests::compile::{BOTH_LLVMS, Compiler};
use offscope_tests::json::{assert_warns, number, row, rows};
use offscope_tests::oracle::{Totals, line};
use offscope_tests::paths::shim;
use offscope_tests::timeline::events;
use offscope_trace::event::{Kind, Startup};
use serde_json::{Value, json};

fn on_both(source: &str, check: impl Fn(&Case, &Value, &dyn Fn(&str) -> usize)) {
    for compiler in BOTH_LLVMS {
        println!("with {compiler:?}");
        let case = Case::default();
        let report = case.trace_exactly(&[case.build_as("program", compiler, source, &[])]);
        check(&case, &report, &|mark| line(source, mark));
    }
}

#[test]
fn constructs_and_clauses() {
    on_both("openmp/constructs.c", |case, report, line| {
        let kernel = json!({"name": "main", "line": line("loop"), "count": 3, "teams": [2, 1, 1], "threads": [3, 1, 1], "trip_count": 1000});
        assert!(row(report, "kernels", kernel)["file"].as_str().unwrap().ends_with("openmp/constructs.c"));
        for (mark, variable, direction, map_type, count, bytes) in [
            ("loop", "a[0:n]", "to_device", "to", 3, 12_000),
            ("loop", "b[0:n]", "from_device", "from", 3, 12_000),
            ("data", "a[0:n]", "to_device", "tofrom", 1, 4000),
            ("data", "a[0:n]", "from_device", "tofrom", 1, 4000),
            ("update", "b[10:20]", "to_device", "to", 1, 80),
            ("always", "a[0:n]", "to_device", "always to", 1, 4000),
            ("always", "weights", "to_device", "firstprivate", 1, 20),
            ("enter", "field", "to_device", "to", 1, 256),
            ("exit", "field", "from_device", "from", 1, 256),
            ("table", "table", "to_device", "to", 1, 64),
            ("implicit", "weights", "from_device", "implicit tofrom", 1, 20),
            ("members", "g.spacing", "to_device", "to", 1, 32),
            ("members", "g.values[0:50]", "to_device", "to", 1, 400),
            ("members", "g.cells", "from_device", "from", 1, 400),
        ] {
            row(
                report,
                "transfers",
                json!({"line": line(mark), "variable": variable, "direction": direction, "map_type": map_type, "count": count, "bytes": bytes}),
            );
        }
        let strided = row(report, "transfers", json!({"line": line("strided"), "direction": "from_device"}));
        assert!(strided["variable"].as_str().unwrap().starts_with("field["));
        row(
            report,
            "transfers",
            json!({"line": line("members"), "variable": "(pointers and runtime data)", "bytes": 8}),
        );
        row(report, "transfers", json!({"line": line("third"), "direction": "to_device", "device": 2}));
        assert_eq!(row(report, "variables", json!({"name": "a[0:n]"}))["to_device"]["bytes"], 20_000);

        let kernels: Vec<_> =
            rows(report, "devices", json!({})).iter().map(|device| &device["kernels"]).collect();
        assert_eq!(kernels, [6, 0, 1, 0]);
        let stages = |stage| events(case).iter().filter(|event| event.kind == Kind::Startup(stage)).count();
        assert_eq!((stages(Startup::Runtime), stages(Startup::Image)), (1, 2));
    });
}

#[test]
fn mappers_and_templates() {
    on_both("openmp/mapper.cpp", |_, report, line| {
        row(report, "kernels", json!({"name": "Batch<double>::total", "line": line("total"), "count": 2}));
        let data = row(report, "variables", json!({"name": "vectors[0:count] (v.data[0:v.length])"}));
        for (variable, bytes) in
            [("cold", 16), ("cold (v.data[0:v.length])", 40), ("hot (v.data[0:v.length])", 80)]
        {
            row(
                report,
                "transfers",
                json!({"line": line("pair"), "variable": variable, "direction": "to_device", "bytes": bytes}),
            );
        }
        assert_eq!([&data["to_device"]["bytes"], &data["from_device"]["bytes"]], [301 * 80, 301 * 80]);
        assert!(rows(report, "variables", json!({"name": null})).is_empty());
    });
}

#[test]
fn routines() {
    on_both("openmp/routines.c", |_, report, line| {
        for (mark, api, direction, device, count, bytes) in [
            ("memset", "omp_target_memset", "to_device", 0, 1, 256),
            ("up", "omp_target_memcpy", "to_device", 0, 1, 200),
            ("rect", "omp_target_memcpy_rect", "from_device", 1, 3, 48),
            ("async", "omp_target_memcpy_async", "to_device", 0, 1, 40),
            ("async_rect", "omp_target_memcpy_rect_async", "to_device", 1, 3, 48),
        ] {
            row(
                report,
                "transfers",
                json!({"line": line(mark), "api": api, "direction": direction, "device": device, "count": count, "bytes": bytes}),
            );
        }
        row(report, "transfers", json!({"line": line("across"), "device": 0, "bytes": 256}));
        row(report, "transfers", json!({"function": "clear", "line": null, "bytes": 24}));
        assert_eq!(report["totals"]["allocations"]["bytes"], 512);
    });
}

#[test]
fn empty_and_refused_requests_allocate_nothing() {
    on_both("openmp/empty.c", |_, report, _| {
        assert_eq!([&report["totals"]["kernels"], &report["totals"]["allocations"]["bytes"]], [2, 0]);
    });
}

#[test]
fn each_of_a_thousand_maps_has_its_name() {
    let case = Case::default();
    let program = case.build("../../benchmarks/programs/maps.c", &[]);
    succeeded(&mut case.tracing(&[], &[&program, "1000", "2"]));
    let report = case.report(TRACE);
    let bytes = |name: &str| {
        let variable = row(&report, "variables", json!({"name": name}));
        ["to_device", "from_device"].map(|way| number(&variable[way]["bytes"]))
    };
    assert!((0..1000).all(|map| bytes(&format!("a{map}[0:64]")) == [128.0; 2]));
    assert_eq!(bytes("(pointers and runtime data)"), [16_000.0, 0.0]);
}

#[test]
fn a_region_on_the_host_is_a_finding() {
    const SOURCE: &str = "openmp/fallback.c";
    on_both(SOURCE, |_, report, line| {
        assert_eq!(
            [
                &report["totals"]["kernels"],
                &report["totals"]["host_fallbacks"],
                &report["processes"][0]["kernels"]
            ],
            [4, 3, 4]
        );
        row(
            report,
            "findings",
            json!({"kind": "host_fallback", "line": line("host"), "count": 3, "cost_ns": null}),
        );
        row(report, "kernels", json!({"line": line("host"), "count": 3, "total_ns": null}));
    });

    let case = Case::default().with("OMP_TARGET_OFFLOAD", "disabled");
    let report = case.trace_exactly(&[case.build(SOURCE, &[])]);
    assert!(report["time"]["kernels_ns"].is_null());
    assert_eq!(
        (rows(&report, "findings", json!({"kind": "host_fallback"})).len(), &report["warnings"]),
        (2, &json!([]))
    );
}

#[test]
fn an_unknown_abi_passes_through() {
    let case = Case::default();
    let raise = case.build_as("raise.so", Compiler::Plain, "openmp/future_abi.c", &["-shared", "-fPIC"]);
    let restore = case.build_as(
        "restore.so",
        Compiler::Plain,
        "openmp/future_abi.c",
        &["-shared", "-fPIC", "-DRESTORE"],
    );
    let program = case.build("hazards/plain.c", &[]);
    let preload = format!("{raise}:{}:{restore}", shim().display());
    succeeded(case.command(&[&program, "5"]).env("LD_PRELOAD", preload).env("OFFSCOPE_OUTPUT", TRACE));
    let report = case.report(TRACE);
    assert_eq!(Totals::of_report(&report), Totals { kernels: 5, to_device: (5, 20), from_device: (5, 20) });
    assert_warns(&report, "version 99");
}

/// The bounds hold however slow the machine is: a kernel lasts at least as long as it finds
/// itself, and no longer than the construct around it.
#[test]
fn durations_lie_between_the_programs_own() {
    let case = Case::default();
    let printed = succeeded(&mut case.tracing(&[], &[case.build("openmp/durations.c", &[])])).stdout;
    let [mut inside, mut outside] = [0, 1].map(|column| {
        printed
            .lines()
            .map(|line| line.split(' ').nth(column).unwrap().parse().unwrap())
            .collect::<Vec<f64>>()
    });
    [&mut inside, &mut outside].into_iter().for_each(|times| times.sort_by(f64::total_cmp));
    let report = case.report(TRACE);
    let kernel = row(&report, "kernels", json!({"count": 100}));
    // The program's clock counts microseconds.
    let between = |field: &str, low: f64, high: f64| {
        assert!((0.998 * low..=1.002 * high).contains(&number(&kernel[field])), "{low} {kernel} {high}")
    };
    between("total_ns", inside.iter().sum(), outside.iter().sum());
    between("median_ns", inside[49], outside[49]);
    between("p99_ns", inside[98], outside[98]);

    let time = report["time"].as_object().unwrap();
    assert_eq!(time.values().map(number).sum::<f64>(), 2.0 * number(&time["wall_ns"]));
    assert_eq!(time["kernels_ns"], kernel["total_ns"]);
}

#[test]
fn the_fixed_example_moves_less_and_prints_the_same() {
    let case = Case::default();
    let [wasteful, fixed] = ["wasteful", "fixed"].map(|version| {
        let program = case.build(&format!("../../examples/poisson/{version}.c"), &[]);
        let totals = Totals::of_report(&case.trace_exactly(&[&program]));
        let text = case.text();
        assert!(text.lines().count() <= 40 && text.lines().all(|line| line.chars().count() <= 100), "{text}");
        (succeeded(&mut case.command(&[program])).stdout, totals.to_device.1)
    });
    assert!(wasteful.0 == fixed.0 && wasteful.1 > 1000 * fixed.1);
}
