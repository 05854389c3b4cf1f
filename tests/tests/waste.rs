//! Wasted data movement: what is found, what is not, and that the examples' fixes work.

use offscope_tests::case::{Case, TRACE, succeeded};
use offscope_tests::compile::{BOTH_LLVMS, Compiler, compile, succeed};
use offscope_tests::examples::WASTEFUL;
use offscope_tests::json::{number, row, rows, verdicts};
use offscope_tests::oracle::line;
use offscope_tests::paths::checkout;
use offscope_tests::perfetto::Export;
use serde_json::{Value, json};
use std::process::Command;

const WASTE: &str = "openmp/waste.c";
const ARRAY: u64 = 8 * 4096;

/// A kind, a variable, the mark of a line, and a count.
type Expected = (&'static str, &'static str, &'static str, u64);

fn cases(compiler: Compiler, flags: &[&str]) -> (Case, String) {
    let case = Case::default();
    let program = case.build_as("waste", compiler, WASTE, flags);
    (case, program)
}

fn advice(report: &Value, kind: &str) -> String {
    rows(report, "findings", json!({"kind": kind}))[0]["advice"].as_str().unwrap().to_owned()
}

#[test]
fn each_kind_is_found_at_its_line() {
    let expected: [(&str, &[Expected]); 11] = [
        (
            "duplicate",
            &[("duplicate_transfer", "a", "duplicate", 9), ("repeated_allocation", "a", "duplicate", 9)],
        ),
        ("update", &[("duplicate_transfer", "a", "update", 10)]),
        ("refetch", &[("duplicate_transfer", "a", "refetch", 9)]),
        ("returned", &[("round_trip", "a", "returned", 1)]),
        ("evicted", &[("repeated_allocation", "a", "evicted", 9), ("round_trip", "a", "evicted", 9)]),
        ("threads", &[("repeated_allocation", "a", "threads", 9), ("round_trip", "a", "threads", 9)]),
        ("unused", &[("unused_allocation", "b", "unused", 1), ("unused_transfer", "b", "unused", 1)]),
        ("late", &[("unused_transfer", "a", "overwritten", 1), ("unused_transfer", "a", "late", 1)]),
        ("leak", &[("unreleased_mapping", "a", "leak", 1)]),
        (
            "routines",
            &[("duplicate_transfer", "", "omp_memcpy", 9), ("repeated_allocation", "", "omp_alloc", 9)],
        ),
        ("large", &[("duplicate_transfer", "big[0:n]", "large", 2)]),
    ];
    for compiler in BOTH_LLVMS {
        let (case, program) = cases(compiler, &[]);
        for (name, findings) in expected {
            let report = case.trace(&[&program, name]);
            let findings: Vec<_> = findings
                .iter()
                .map(|&(kind, variable, mark, count)| (kind, variable, line(WASTE, mark) as u64, count))
                .collect();
            assert_eq!(verdicts(&report), findings, "{name} with {compiler:?}");
            let costs = report["findings"]
                .as_array()
                .unwrap()
                .iter()
                .filter_map(|finding| finding["cost_ns"].as_u64());
            assert_eq!(report["avoidable_ns"], costs.sum::<u64>());
        }
    }
}

#[test]
fn what_only_looks_like_waste_is_left_alone() {
    for compiler in BOTH_LLVMS {
        let (case, program) = cases(compiler, &[]);
        for name in [
            "zeros",
            "histogram",
            "results",
            "reset",
            "checkpoint",
            "sometimes",
            "sections",
            "pointers",
            "devices",
            "killed",
        ] {
            let (_, report) = case.compare(&[], &[&program, name]);
            assert_eq!(
                (verdicts(&report), &report["avoidable_ns"]),
                (vec![], &json!(0)),
                "{name} with {compiler:?}"
            );
        }
    }
}

#[test]
fn advice_names_the_fix_and_what_the_trace_cannot_prove() {
    let (case, program) = cases(Compiler::Llvm22, &[]);
    let report = case.trace(&[&program, "duplicate"]);
    let found = row(&report, "findings", json!({"kind": "duplicate_transfer", "bytes": 9 * ARRAY}));
    assert_eq!(found["source_line"], "#pragma omp target map(to: a) map(tofrom: total) // @duplicate");
    let text = advice(&report, "duplicate_transfer");
    assert!(text.contains("`#pragma omp target data map(to: a)`") && text.contains("Check first"), "{text}");
    assert_eq!(case.text().matches("Map it once").count(), 1);

    let report = case.trace(&[&program, "many"]);
    for (variable, named, others) in [("c", "a, b, c, d, e, f", 2), ("h", "g, h", 6)] {
        let found = row(&report, "findings", json!({"kind": "duplicate_transfer", "variable": variable}));
        let text = found["advice"].as_str().unwrap();
        assert!(
            text.contains(&format!("map(to: {named})")) && text.contains(&format!("{others} more variables")),
            "{text}"
        );
    }

    let text = advice(&case.trace(&[&program, "evicted"]), "round_trip");
    assert!(text.contains("map(tofrom: a)") && !text.contains("Check first"), "{text}");
    let text = advice(&case.trace(&[&program, "elsewhere"]), "round_trip");
    assert!(text.contains("target data device(1) map(tofrom: a)"), "{text}");
    let text = advice(&case.trace(&[&program, "at_times"]), "unused_transfer");
    assert!(text.contains("1 of 10") && !text.contains("remove"), "{text}");
}

#[test]
fn a_source_that_has_changed_is_not_quoted() {
    let case = Case::default();
    std::fs::create_dir(case.path("src")).unwrap();
    let source = case.path("src/waste.c");
    std::fs::copy(checkout("tests/programs").join(WASTE), &source).unwrap();
    let flags = ["-g", "-fopenmp", "-fopenmp-targets=x86_64-pc-linux-gnu", "waste.c", "-o", "../waste"];
    succeed(Command::new("clang-22").args(flags).current_dir(case.path("src")));
    let quoted = |report: Value| report["findings"][0]["source_line"].is_string();
    assert!(quoted(case.trace(&["./waste", "returned"])));
    std::fs::write(&source, "\n".to_owned() + &std::fs::read_to_string(&source).unwrap()).unwrap();
    assert!(!quoted(case.report(TRACE)));
}

#[test]
fn fortran_gets_its_own_names_and_directives() {
    let case = Case::default();
    let flags = ["-g", "-fopenmp", "-fopenmp-targets=x86_64-pc-linux-gnu", "-o", "waste"];
    succeed(case.command(&["flang-22"]).args(flags).arg(checkout("tests/programs/openmp/waste.f90")));
    let report = case.trace(&["./waste"]);
    let unused = row(
        &report,
        "findings",
        json!({"kind": "unused_transfer", "variable": "field", "line": 8, "count": 5}),
    );
    assert_eq!(unused["source_line"], "!$omp target enter data !$omp map(to: field)");
    assert!(advice(&report, "unreleased_mapping").contains("`!$omp target exit data map(release: field)`"));
}

#[test]
fn the_present_table_agrees_with_the_runtimes_log() {
    for compiler in BOTH_LLVMS {
        let (case, program) = cases(compiler, &[]);
        let log = succeeded(case.command(&[&program, "leak"]).env("LIBOMPTARGET_INFO", "2")).stderr;
        let counts =
            |text: &str| text.split("DynRefCount=").nth(1)?.split([' ', ',']).next()?.parse::<u64>().ok();
        let of_a = log.lines().filter(|text| text.contains("Name=a")).filter_map(counts).max();
        let report = case.trace(&[&program, "leak"]);
        let a = json!({"variable": "a", "peak_bytes": ARRAY, "most_references": of_a, "references_left": 2, "left_allocated": 1});
        row(&report, "memory", a);
        row(&report, "memory", json!({"variable": "b", "most_references": 2, "left_allocated": 0}));
        row(&report, "devices", json!({"number": 0, "peak_bytes": 2 * ARRAY + 8}));
    }
}

#[test]
fn idle_time_has_causes_and_hashing_is_in_no_duration() {
    let (case, program) = cases(Compiler::Llvm22, &[]);
    let report = case.trace(&[&program, "large"]);
    let (time, idle) = (&report["time"], &row(&report, "devices", json!({"number": 0}))["without_kernel"]);
    let causes: f64 = idle.as_object().unwrap().values().map(number).sum();
    assert_eq!(causes + number(&time["kernels_ns"]), number(&time["wall_ns"]));
    assert_eq!((&idle["transfers_ns"], &idle["hashing_ns"]), (&time["transfers_ns"], &time["hashing_ns"]));
    let overlaps = "SELECT count(*), count(t.id) FROM slice h LEFT JOIN slice t ON t.category = 'transfer' \
                    AND t.ts < h.ts + h.dur AND h.ts < t.ts + t.dur WHERE h.category = 'hashing'";
    assert_eq!(Export::checked(&case, TRACE, &[]).rows(overlaps), ["6,0"]);
}

#[test]
fn a_handler_may_exit_while_a_copy_is_hashed() {
    let case = Case::default();
    let program = case.build("hazards/exit_in_copy.cpp", &[]);
    for microseconds in (1..=12).map(|step| (step * 700).to_string()) {
        succeeded(&mut case.tracing(&[], &[&program, &microseconds]));
    }
}

#[test]
fn unread_contents_are_counted_and_prove_nothing() {
    let (case, program) = cases(Compiler::Llvm22, &[]);
    let (_, report) = case.compare(&["--no-contents"], &[&program, "refetch"]);
    assert_eq!((verdicts(&report), &report["avoidable_ns"]), (vec![], &Value::Null));
    assert_eq!(report["uncompared_transfers"], 10);
}

#[test]
fn without_debug_information_waste_is_found_by_place() {
    let (case, program) = cases(Compiler::Llvm22, &["-g0"]);
    row(
        &case.trace(&[&program, "duplicate"]),
        "findings",
        json!({"kind": "duplicate_transfer", "variable": null, "count": 9}),
    );
    assert_eq!(verdicts(&case.trace(&[&program, "zeros"])), []);
}

#[test]
fn each_example_has_its_finding_and_its_fix_has_none() {
    for (name, extension, kind) in WASTEFUL {
        let case = Case::default();
        let [wasteful, fixed] = ["wasteful", "fixed"].map(|version| {
            let source = format!("examples/{name}/{version}.{extension}");
            let program = compile(Compiler::Llvm22, &source, &["-g"], &case.path(version));
            (succeeded(&mut case.tracing(&[], &[program])).stdout, case.report(TRACE))
        });
        assert_eq!(wasteful.0, fixed.0, "{name}");
        assert!(
            !rows(&wasteful.1, "findings", json!({"kind": kind})).is_empty(),
            "{name}: {:#}",
            wasteful.1["findings"]
        );
        assert_eq!(verdicts(&fixed.1), [], "{name}");
    }
}
