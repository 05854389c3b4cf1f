//! Inside kernels on the host plugin: counters, atomics, locks and reductions.

use offscope_tests::case::{Case, TRACE, run, succeeded};
use offscope_tests::compile::{BOTH_LLVMS, Compiler, compile, llvm_19_libraries};
use offscope_tests::json::{assert_warns, number, row, rows};
use offscope_tests::oracle::line;
use offscope_tests::paths::{checkout, offscope};
use offscope_tests::perfetto::Export;
use serde_json::{Value, json};
use std::sync::atomic::{AtomicBool, Ordering};

const ATOMICS: &str = "cpu/atomics.c";
const COUNTED: &str = "cpu/counted.c";
const REDUCTIONS: &str = "cpu/reductions.c";
const KINDS: [&str; 4] = ["atomic_contention", "false_sharing", "lock_waiting", "costly_reduction"];

fn traced(case: &Case, options: &[&str], program: &str) -> Value {
    succeeded(&mut case.tracing(options, &[program]));
    case.report(TRACE)
}

fn kernel<'a>(report: &'a Value, source: &str, mark: &str) -> &'a Value {
    row(report, "kernels", json!({"line": line(source, mark)}))
}

/// The rows of one table of all kernels, as a table of its own.
fn gathered(report: &Value, table: &str) -> Value {
    let all =
        rows(report, "kernels", json!({})).into_iter().flat_map(|kernel| rows(kernel, table, json!({})));
    json!({table: all.collect::<Vec<_>>()})
}

fn findings(report: &Value) -> Vec<&Value> {
    KINDS.iter().flat_map(|kind| rows(report, "findings", json!({"kind": kind}))).collect()
}

fn written(case: &Case, file: &str) -> Vec<f64> {
    serde_json::from_slice(&std::fs::read(case.path(file)).unwrap()).unwrap()
}

#[track_caller]
fn assert_near(found: &Value, expected: f64, within: f64) {
    assert!(
        (number(found) - expected).abs() <= within * expected,
        "{found} is not within {within} of {expected}"
    );
}

/// Runs `work` while other threads want every core.
fn on_a_busy_machine(work: impl FnOnce()) {
    struct Done<'a>(&'a AtomicBool);
    impl Drop for Done<'_> {
        fn drop(&mut self) {
            self.0.store(true, Ordering::Relaxed);
        }
    }
    let is_done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        let _done = Done(&is_done);
        for _ in 0..std::thread::available_parallelism().unwrap().get() {
            scope.spawn(|| {
                while !is_done.load(Ordering::Relaxed) {
                    std::hint::spin_loop()
                }
            });
        }
        work();
    });
}

#[test]
fn the_examples_get_their_verdicts_twenty_times_on_a_busy_machine() {
    // Where a thread lacks a core, libomp's own fair lock takes a time slice for each pass.
    let case = Case::default().with("KMP_LOCK_KIND", "tas");
    let examples = [
        ("histogram/contended", Some(("atomic_contention", Some("bins[0:BINS]"), "bins[values[i]]++;"))),
        (
            "histogram/falsely_shared",
            Some(("false_sharing", Some("own[0:size]"), "own[values[i] * threads + thread]++;")),
        ),
        ("histogram/private", None),
        ("dot/atomic", Some(("atomic_contention", Some("sum"), "sum += x[i] * y[i];"))),
        ("dot/critical", Some(("lock_waiting", None, "#pragma omp critical"))),
        ("dot/reduction", None),
    ];
    for (example, expected) in examples {
        let program =
            compile(Compiler::Llvm22, &format!("examples/{example}.c"), &["-g"], &case.path("example"));
        on_a_busy_machine(|| {
            for _ in 0..20 {
                let report = traced(&case, &["--atomics"], program.to_str().unwrap());
                let found: Vec<_> = findings(&report)
                    .iter()
                    .map(|found| {
                        (
                            found["kind"].as_str().unwrap(),
                            found["variable"].as_str(),
                            found["source_line"].as_str().unwrap(),
                        )
                    })
                    .collect();
                let kernel = &report["kernels"][0];
                assert_eq!(found, Vec::from_iter(expected), "{example}: {kernel:#}");
                match example {
                    "histogram/private" => {
                        _ = row(kernel, "atomics", json!({"verdict": "uncontended", "threads": 2}))
                    }
                    "dot/reduction" => {
                        _ = row(kernel, "reductions", json!({"count": kernel["count"], "threads": 2}))
                    }
                    _ => {}
                }
            }
        });
    }
}

#[test]
fn each_use_of_atomics_gets_its_line_variable_and_verdict() {
    for (compiler, level) in [(Compiler::Llvm22, "-O2"), (Compiler::Llvm19, "-O0")] {
        let case = with_libraries_of(compiler);
        let (output, report) =
            case.compare(&["--atomics"], &[case.build_as("program", compiler, ATOMICS, &[level])]);
        assert!(output.status.success() && output.stdout.is_empty(), "{output:?}");
        let all = gathered(&report, "atomics");
        for (mark, variable, operation, element, verdict) in [
            ("first", "first", "add", json!(1), "contended"),
            ("second", "second", "xor", json!(3), "contended"),
            ("static", "hits", "add", json!(2), "contended"),
            ("float", "sum", "compare-and-swap loop", json!(null), "contended"),
            ("task", "slots", "add", json!(5), "contended"),
            ("concurrent", "(omp_target_alloc)", "or", json!(null), "contended"),
            ("serial", "slots", "exchange", json!(0), "uncontended"),
        ] {
            let place = json!({"line": line(ATOMICS, mark), "variable": variable});
            let atomic = row(&all, "atomics", place.clone());
            let word = row(&atomic["cache_lines"][0], "words", json!({"element": element}));
            let threads = if mark == "serial" { 1 } else { 2 };
            assert_eq!(
                (&atomic["operation"], &atomic["verdict"], word["threads"].as_array().unwrap().len()),
                (&json!(operation), &json!(verdict), threads),
                "{atomic:#}"
            );
            assert_eq!(rows(&report, "findings", place).len(), threads - 1, "{atomic:#}");
        }
        row(
            &all,
            "atomics",
            json!({"line": line(ATOMICS, "phases"), "threads": 2, "verdict": "uncontended"}),
        );
        row(&all, "atomics", json!({"line": line(ATOMICS, "scattered"), "verdict": "scattered"}));
        let chained = row(&all, "atomics", json!({"line": line(ATOMICS, "chained")}));
        assert_ne!(chained["verdict"], "contended");
        let scalar = row(&all, "atomics", json!({"line": line(ATOMICS, "scalar"), "variable": "total"}));
        row(&scalar["cache_lines"][0], "words", json!({"element": null}));
        assert_eq!(findings(&report).len(), 6);

        let (none, brief) = (kernel(&report, ATOMICS, "none"), kernel(&report, ATOMICS, "brief"));
        assert_eq!((&none["sampling"]["atomics_share"], &none["atomics"]), (&json!(0.0), &json!([])));
        assert!(brief["sampling"]["samples"].is_u64() && brief["sampling"]["atomics_share"].is_null());
        assert!(
            rows(brief, "atomics", json!({})).iter().all(|atomic| atomic["verdict"] == "not_enough_samples")
        );
        let text = succeeded(&mut case.offscope(&["report", "--all", TRACE])).stdout;
        assert!(
            text.contains(&format!("(atomics.c:{}): not enough samples", line(ATOMICS, "brief"))),
            "{text}"
        );

        let export = Export::checked(&case, TRACE, &[]);
        let second = row(&all, "atomics", json!({"variable": "second"}));
        let drawn = format!(
            "SELECT count(*) FROM slice WHERE category = 'atomic' AND name = 'atomic xor on second' \
             AND extract_arg(arg_set_id, 'debug.offset') = 24 AND extract_arg(arg_set_id, 'debug.line') = {}",
            second["line"]
        );
        assert_eq!(json!(export.number(&drawn)), second["samples"]);
    }
}

fn with_libraries_of(compiler: Compiler) -> Case {
    match compiler {
        Compiler::Llvm19 => Case::default().with("LD_LIBRARY_PATH", llvm_19_libraries()),
        _ => Case::default(),
    }
}

#[test]
fn an_atomic_has_its_line_without_the_runtimes_copy_and_never_a_wrong_one() {
    let case = Case::default();
    let build =
        |flags| compile(Compiler::Llvm22, "examples/histogram/contended.c", flags, &case.path("program"));
    let program = build(&["-g"]);
    let of_report = |report: &Value| row(report, "findings", json!({"kind": "atomic_contention"})).clone();
    assert!(of_report(&traced(&case, &["--atomics"], program.to_str().unwrap()))["line"].is_u64());
    let definitions =
        offscope_trace::reader::ProcessTrace::open(&case.files("events")[0]).unwrap().definitions;
    assert!(!format!("{definitions:?}").contains("tmpfile_"));

    build(&["-g0"]);
    let rebuilt = of_report(&case.report(TRACE));
    assert!(
        rebuilt["line"].is_null() && rebuilt["address"].as_str().unwrap().starts_with("program[device]+0x")
    );
    let bare = of_report(&traced(&case, &["--atomics"], program.to_str().unwrap()));
    assert_eq!(
        (&bare["line"], &bare["function"], &bare["variable"]),
        (&json!(null), &json!("count"), &json!("(target)"))
    );
}

#[test]
fn waits_for_locks_agree_with_the_programs_own_clock() {
    const SOURCE: &str = "cpu/locks.c";
    let case = Case::default();
    let report = traced(&case, &["--atomics"], &case.build(SOURCE, &[]));
    let (all, mut sum) = (gathered(&report, "locks"), 0.0);
    for ((mark, api, count), waited) in
        [("critical", "critical", 10), ("lock", "omp_set_lock", 6)].into_iter().zip(written(&case, "waited"))
    {
        let pattern = json!({"line": line(SOURCE, mark), "api": api, "count": count, "threads": 2, "shared": true, "estimated": false});
        let lock = row(&all, "locks", pattern);
        assert_near(&lock["waited_ns"], waited, 0.25);
        sum += number(&lock["waited_ns"]);
    }
    row(
        &all,
        "locks",
        json!({"line": line(SOURCE, "own"), "threads": 2, "shared": false, "estimated": true}),
    );
    row(&all, "locks", json!({"line": line(SOURCE, "interleaved"), "shared": false, "waited_ns": 0}));
    assert!(findings(&report).iter().all(|finding| finding["line"] != line(SOURCE, "own")));
    assert!(case.text().contains(&format!("locks.c:{}", line(SOURCE, "critical"))));
    let exact = "SELECT sum(dur) FROM slice WHERE category = 'lock' AND extract_arg(arg_set_id, 'debug.timing') GLOB 'summed*'";
    assert_eq!(Export::checked(&case, TRACE, &[]).number(exact) as f64, sum);
}

/// libomp combines with atomics among two threads, and in a tree among six.
#[test]
fn reductions_are_timed_without_any_option() {
    for (compiler, threads) in [(Compiler::Llvm22, 2), (Compiler::Llvm22, 6), (Compiler::Llvm19, 2)] {
        let case = with_libraries_of(compiler).with("OMP_NUM_THREADS", threads.to_string());
        let report = case.trace(&[case.build_as("program", compiler, REDUCTIONS, &[])]);
        let all = gathered(&report, "reductions");
        let at = |mark| row(&all, "reductions", json!({"line": line(REDUCTIONS, mark)}));
        let advice = |mark| {
            let found =
                row(&report, "findings", json!({"kind": "costly_reduction", "line": line(REDUCTIONS, mark)}));
            found["summary"].as_str().unwrap().rsplit(" in ").next().unwrap()
        };

        let (uneven, worked) = (at("uneven"), written(&case, "worked"));
        assert_eq!((&uneven["count"], &uneven["threads"]), (&json!(1), &json!(threads)));
        assert_near(&uneven["loop_ns"], worked[0], 0.15);
        assert_near(&uneven["imbalance"], worked[1] / worked[0] - 1.0, 0.25);
        assert!(number(&uneven["barrier_ns"]) > 0.6 * (worked[1] - worked[0]), "{uneven:#}");
        assert_eq!(
            (&uneven["result"]["variables"], &uneven["result"]["copies"]["bytes"]),
            (&json!(["sum"]), &json!(16))
        );
        let copies =
            rows(&report, "transfers", json!({"line": line(REDUCTIONS, "uneven"), "variable": "sum"}));
        assert_near(
            &uneven["result"]["copies"]["total_ns"],
            copies.iter().map(|copy| number(&copy["total_ns"])).sum(),
            0.0,
        );
        assert_eq!(uneven["outweighs_work"], threads > 2);

        let (teams, whole) = (at("teams"), number(&kernel(&report, REDUCTIONS, "teams")["total_ns"]));
        assert!(teams["count"] == 1 && (1e7..whole).contains(&number(&teams["loop_ns"])), "{teams:#}");
        assert!(number(&at("slow")["combining_ns"]) >= 2e7 * f64::from(threads - 1) / f64::from(threads));
        assert_eq!(at("slow")["outweighs_work"], true);
        // Neither the code before a loop nor that after it is the reduction's.
        assert!(at("inner")["count"] == 3 && number(&at("inner")["loop_ns"]) < 1e8);
        assert_eq!(
            at("nowait")["combining_ns"].as_f64().map(|time| time < 1e8),
            (threads > 4).then_some(true)
        );
        assert_eq!(at("array")["result"]["variables"], json!(["bins[0:1 << 18]"]));
        assert_eq!((&at("tiny")["count"], advice("tiny")), (&json!(100), "moving its result"));

        let loops = format!(
            "SELECT sum(dur) / count(*) FROM slice WHERE category = 'reduction' AND name = 'loop of the reduction at reductions.c:{}'",
            uneven["line"]
        );
        assert_eq!(json!(Export::checked(&case, TRACE, &[]).number(&loops)), uneven["loop_ns"]);
        assert!(case.text().contains("imbalance"));
    }
}

#[test]
fn a_reduction_is_not_blamed_for_other_time() {
    const SOURCE: &str = "cpu/blameless.c";
    let case = Case::default();
    let blamed = |report: &Value| rows(report, "findings", json!({"kind": "costly_reduction"})).len();
    let report = traced(&case, &["--atomics"], &case.build(SOURCE, &[]));
    let all = gathered(&report, "reductions");
    let at = |mark| row(&all, "reductions", json!({"line": line(SOURCE, mark)}));
    assert_eq!(blamed(&report), 0, "{all:#}");
    assert!(number(&at("around")["loop_ns"]) >= 20.0 * 5e6, "{all:#}");
    assert!(number(&at("late")["late_ns"]) > 0.0 && case.text().contains("late threads"), "{all:#}");
    let nowait = json!({"line": line(SOURCE, "nowait"), "barrier_ns": 0, "overhead_ns": null, "outweighs_work": false});
    row(&all, "reductions", nowait);
    let charged = format!(
        "SELECT min(extract_arg(arg_set_id, 'debug.charged_to') IS 'reduction') FROM slice \
         WHERE category = 'atomic' AND extract_arg(arg_set_id, 'debug.line') = {}",
        line(SOURCE, "nowait")
    );
    assert_eq!(Export::checked(&case, TRACE, &[]).number(&charged), 1);

    let case = Case::default();
    let bare = traced(&case, &["--atomics"], &case.build(SOURCE, &["-g0"]));
    assert_eq!(blamed(&bare), 0, "{:#}", gathered(&bare, "reductions"));
}

#[test]
fn a_reductions_atomics_and_locks_are_not_the_users() {
    let case = Case::default();
    let report = traced(&case, &["--atomics"], &case.build(REDUCTIONS, &[]));
    let array = kernel(&report, REDUCTIONS, "array");
    assert!(number(&array["sampling"]["reduction_atomics_share"]) > 0.2, "{array:#}");
    assert_eq!(
        (gathered(&report, "atomics"), gathered(&report, "locks")),
        (json!({"atomics": []}), json!({"locks": []}))
    );
    assert!(findings(&report).iter().all(|finding| finding["kind"] == "costly_reduction"));
}

#[test]
fn a_real_h100s_reduction_keeps_its_atomics() {
    let report = Case::default().report(checkout("tests/fixtures/format-1/h100").to_str().unwrap());
    let kernel = row(&report, "kernels", json!({"teams": [3200, 1, 1]}));
    let counters = &kernel["counters"];
    let requests = ["atom", "red"]
        .map(|kind| number(&counters[format!("l1tex__t_requests_pipe_lsu_mem_global_op_{kind}.sum")]));
    assert_near(
        &row(kernel, "atomics", json!({"space": "global", "verdict": "reduction"}))["requests"],
        requests.iter().sum(),
        0.0,
    );
    let all = gathered(&report, "reductions");
    let result = &row(&all, "reductions", json!({"line": kernel["line"]}))["result"];
    let copies = rows(&report, "transfers", json!({"line": kernel["line"]}));
    assert_near(
        &result["copies"]["total_ns"],
        copies.iter().map(|copy| number(&copy["total_ns"])).sum(),
        0.0,
    );
    assert!(result["variables"] == json!(["sum"]) && number(&result["allocation_ns"]) > 0.0);
    assert!(all["reductions"].as_array().unwrap().len() == 1 && findings(&report).is_empty());
}

#[test]
fn regions_get_their_arguments_however_they_are_built() {
    for compiler in BOTH_LLVMS {
        let case = with_libraries_of(compiler);
        for flags in [["-O0", "-g"], ["-g0", "-fno-plt"]] {
            let program = case.build_as("program", compiler, "cpu/arguments.c", &flags);
            let (output, report) = case.compare(&["--atomics", "--counters"], &[program]);
            assert!(output.status.success(), "{output:?}");
            row(&report["kernels"][0], "reductions", json!({"count": 1, "threads": 2}));
        }
    }
}

#[test]
fn counters_agree_with_perf_stat() {
    let case = Case::default();
    let program = case.build(COUNTED, &[]);
    let events = "task-clock,page-faults:u,instructions:u";
    let stat = ["perf", "stat", "-x,", "-o", "stat", "-e", events, &program];
    // Counting the very same run would make the two compete for the processor's counters.
    succeeded(&mut case.command(&stat));
    let stat = std::fs::read_to_string(case.path("stat")).unwrap();
    let of_perf = |event| {
        stat.lines().find(|line| line.contains(event)).unwrap().split(',').next().unwrap().parse::<f64>()
    };
    let report = traced(&case, &["--counters"], &program);
    let counter = |mark, name: &str| &kernel(&report, COUNTED, mark)["counters"][name];
    let total = |name| {
        json!(
            ["working", "faulting", "regions", "sleeping"]
                .map(|mark| number(counter(mark, name)))
                .iter()
                .sum::<f64>()
        )
    };

    assert_near(counter("working", "task-clock"), 4.0 * 2.0 * 1e8, 0.1);
    assert_near(counter("regions", "task-clock"), 50.0 * 2.0 * 2e6, 0.25);
    assert_near(counter("faulting", "page-faults"), 2.0 * 20_000.0, 0.01);
    assert!(number(counter("sleeping", "context-switches")) >= 190.0);
    // perf also counts the loading of the runtime.
    assert_near(&total("task-clock"), 1e6 * of_perf("task-clock").unwrap(), 0.15);
    assert_near(&total("page-faults"), of_perf("page-faults").unwrap(), 0.15);
    if let Ok(instructions) = of_perf("instructions") {
        assert_near(&total("instructions"), instructions, 0.25);
        assert!((0.05..10.0).contains(&number(counter("working", "ipc"))));
    } else {
        eprintln!("skipped in part: this machine has no hardware counters");
        assert_warns(&report, "no hardware counters");
        assert!(counter("working", "cycles").is_null() && counter("working", "ipc").is_null());
    }
    let drawn = "SELECT CAST(sum(extract_arg(arg_set_id, 'debug.page-faults')) AS INT) FROM slice WHERE category = 'kernel'";
    assert_near(&total("page-faults"), Export::checked(&case, TRACE, &[]).number(drawn) as f64, 0.0);
    assert!(case.text().contains("of CPU time"));
}

#[test]
fn multiplexed_counts_are_scaled_and_marked_on_a_double_of_the_counters() {
    let built = Case::default();
    let program = built.build(COUNTED, &[]);
    let double =
        compile(Compiler::Plain, "tests/doubles/pmu.c", &["-shared", "-fPIC"], &built.path("pmu.so"));
    for (counters, share) in [(4, 1), (2, 4)] {
        let case = Case::default()
            .with("LD_PRELOAD", &double)
            .with("DOUBLE_PMU_COUNTERS", counters.to_string())
            .with("DOUBLE_PMU_SHARE", share.to_string());
        let chosen = format!("main:{}", line(COUNTED, "working"));
        let options =
            ["--counters=Default, llc_loads", "--counters-kernel", &chosen, "--counters-launches", "2-3"];
        let report = traced(&case, &options, &program);
        let working = row(&report, "kernels", json!({"counted_launches": 2, "count": 4}));
        let (counts, clock) = (&working["counters"], number(&working["counters"]["task-clock"]));
        assert_near(&counts["cycles"], clock, 0.001);
        assert_near(&counts["instructions"], 2.0 * clock, 0.001);
        assert_near(&counts["ipc"], 2.0, 0.001);
        assert_near(&working["counted_share"], 1.0 / f64::from(share), 0.001);
        assert_eq!(rows(&report, "kernels", json!({"counters": {}})).len(), 3);
        assert_eq!(
            (case.text().contains("multiplexed"), counts["branch-misses"].is_null()),
            (share > 1, counters < 4)
        );
        assert_warns(&report, "cannot count LLC-loads");
        if counters < 4 {
            assert_warns(&report, "no room for cache-misses, branch-misses");
        }
    }
}

#[test]
fn forbidden_perf_events_get_the_fix_and_leave_the_rest() {
    let case = Case::default();
    let forbid = case.build_as("forbid", Compiler::Plain, "cpu/forbid.c", &[]);
    let (_, report) =
        case.compare(&["--atomics", "--counters"], &[forbid, case.build("cpu/arguments.c", &[])]);
    for what in ["counters are missing", "atomics were not sampled"] {
        let warnings = rows(&report, "warnings", json!({}));
        let warning =
            warnings.iter().filter_map(|text| text.as_str()).find(|text| text.contains(what)).unwrap();
        assert!(warning.contains("sysctl kernel.perf_event_paranoid=2"), "{warning}");
    }
    let kernel = row(&report, "kernels", json!({"count": 1, "counters": {}, "sampling": null}));
    row(kernel, "reductions", json!({"threads": 2}));
}

#[test]
fn a_wrong_event_is_refused_before_the_program_starts() {
    let refused = run(&mut Case::default().tracing(&["--counters=cycles,cache-mises"], &["echo", "ran"]));
    assert_eq!((refused.status.code(), refused.stdout.as_str()), (Some(2), ""));
    assert!(
        refused.stderr.contains("\"cache-mises\" is no counter") && refused.stderr.contains("cache-misses")
    );
}

#[test]
fn forks_signals_and_closed_descriptors() {
    const SOURCE: &str = "cpu/unruly.c";
    let case = Case::default();
    let (output, report) = case.compare(&["--atomics", "--counters"], &[case.build(SOURCE, &[])]);
    assert!(output.status.success(), "{output:?}");
    let contend = kernel(&report, SOURCE, "contend");
    assert_eq!((&contend["count"], &contend["counted_launches"]), (&json!(3), &json!(3)));
    assert_near(&contend["counters"]["task-clock"], 3.0 * 2.0 * 8e7, 0.15);
    row(contend, "atomics", json!({"line": line(SOURCE, "count"), "threads": 4, "verdict": "contended"}));
    assert_eq!(kernel(&report, SOURCE, "closing")["counters"], json!({}));
    assert_warns(&report, "the program closed their descriptors");
}

#[test]
fn threads_that_end_give_their_descriptors_back() {
    let case = Case::default();
    let program = case.build("hazards/threads.c", &[]);
    let script = "ulimit -n 64; exec \"$0\" run --quiet -o trace --atomics --counters -- \"$1\"";
    succeeded(&mut case.command(&["sh", "-c", script, offscope().to_str().unwrap(), &program]));
    row(&case.report(TRACE), "kernels", json!({"count": 1206, "counted_launches": 1206}));
}
