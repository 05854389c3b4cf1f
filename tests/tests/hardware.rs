//! The checks that need an NVIDIA GPU. They run from the bundle that `scripts/gpu-bundle` makes.

use offscope_tests::case::{Case, TRACE, run, succeeded};
use offscope_tests::json::{assert_warns, number, row, rows};
use offscope_tests::oracle::{Totals, marked_line};
use offscope_tests::paths::bundled;
use offscope_tests::timeline::{assert_causal, events};
use serde_json::{Value, json};
use std::os::unix::process::ExitStatusExt;

macro_rules! on_gpu {
    ($(fn $name:ident() $body:block)*) => {$(
        #[test]
        #[ignore = "needs an NVIDIA GPU"]
        fn $name() $body
    )*};
}

fn case() -> Case {
    let inherited = std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    Case::default().with("LD_LIBRARY_PATH", inherited)
}

fn program(name: &str) -> String {
    bundled(name).to_str().unwrap().to_owned()
}

#[track_caller]
fn assert_within_5_percent(what: &str, ours: f64, theirs: f64) {
    println!("  {what}: {ours:.1} against {theirs:.1} ({:+.2}%)", 100.0 * (ours - theirs) / theirs.max(1e-9));
    assert!((ours - theirs).abs() <= 0.05 * theirs, "{what}");
}

fn check_known(case: &Case, name: &str) {
    const BYTES: u64 = 4 << 24;
    let line = |mark| marked_line(&bundled("known.cu"), mark);
    let report = case.trace(&[program(name)]);
    println!("{}", case.text());
    assert_eq!(
        Totals::of_report(&report),
        Totals { kernels: 18, to_device: (1, BYTES), from_device: (1, BYTES) }
    );
    let totals = &report["totals"];
    assert_eq!(
        [&totals["device_to_device"]["bytes"], &totals["fills"]["bytes"], &totals["allocations"]["bytes"]],
        [4 * 4096, BYTES, 3 * BYTES]
    );
    assert_eq!((&report["lost_events"], &report["warnings"]), (&json!(0), &json!([])));
    row(&report, "kernels", json!({"name": "increment", "line": line("first"), "count": 7}));
    row(&report, "kernels", json!({"name": "increment", "line": line("second"), "count": 3}));
    row(&report, "kernels", json!({"name": "empty", "line": line("graph"), "count": 4}));
    row(&report, "findings", json!({"kind": "pageable_transfer", "line": line("upload"), "bytes": BYTES}));
    row(&report, "findings", json!({"kind": "no_overlap", "line": line("upload")}));
    assert_eq!(assert_causal(&events(case)), 25);

    let cuda: Value =
        serde_json::from_str(&succeeded(&mut case.tracing(&[], &[&program(name), "tell"])).stdout).unwrap();
    let report = case.report(TRACE);
    let scale = json!({"name": "demo::scale<float>", "line": line("scale"), "shared_bytes": 40000, "theoretical_occupancy": cuda["occupancy"]});
    // CUPTI tells the registers that are allocated, of which there are never fewer than 16.
    assert_eq!(number(&row(&report, "kernels", scale)["registers"]), number(&cuda["registers"]).max(16.0));
    let compiled = &row(&report, "kernels", json!({"line": line("scale")}))["compiled"];
    assert_eq!(compiled["registers"], cuda["registers"], "in the cubin that CUPTI lent");
    let timed =
        row(&report, "kernels", json!({"line": line("timed"), "teams": [2, 3, 4], "threads": [8, 4, 1]}));
    assert_within_5_percent(
        "kernel, ns by CUDA events",
        number(&timed["total_ns"]),
        number(&cuda["spin_ns"]),
    );
    let download = row(&report, "transfers", json!({"line": line("download")}));
    assert_within_5_percent(
        "copy, ns by CUDA events",
        number(&download["total_ns"]),
        number(&cuda["copy_ns"]),
    );
}

on_gpu! {
    fn doctor_finds_everything() {
        let text = succeeded(&mut case().offscope(&["doctor"])).stdout;
        println!("{text}");
        assert!(["ok  NVIDIA driver", "ok  CUPTI", "ok  GPU counters"].iter().all(|line| text.contains(line)));
    }

    fn cuda_optimised() {
        check_known(&case(), "known");
    }

    fn cuda_unoptimised() {
        check_known(&case(), "known-O0");
    }

    fn cuda_with_cupti_12() {
        check_known(&case().with("OFFSCOPE_CUPTI", bundled("cupti/libcupti.so.12")), "known");
    }

    fn cuda_with_ld_preload_alone() {
        let case = case();
        succeeded(case.command(&[program("known")]).env("LD_PRELOAD", bundled("liboffscope.so")).env("OFFSCOPE_OUTPUT", TRACE));
        assert_eq!(case.report(TRACE)["totals"]["kernels"], 18);
    }

    fn cuda_without_cupti() {
        let report = case().with("OFFSCOPE_CUPTI", "/nonexistent").trace(&[program("known")]);
        assert_warns(&report, "cannot be loaded");
        assert!(report["totals"]["kernels"].is_null());
    }

    fn threads_resets_and_exit_handlers() {
        let case = case();
        let report = case.trace(&[program("threads")]);
        assert_eq!((&report["totals"]["kernels"], &report["lost_events"]), (&json!(801), &json!(0)));
        let (_, counted) = case.compare(&["--counters", "--counters-launches", "395-405"], &[program("threads")]);
        row(&counted, "kernels", json!({"name": "empty", "count": 800, "counted_launches": 11}));
    }

    fn kernels_lie_between_launch_and_wait() {
        let case = case();
        assert_eq!(case.trace(&[program("rhythm")])["lost_events"], 0);
        assert_eq!(assert_causal(&events(&case)), 100_000);
    }

    fn a_kill_loses_under_a_second_and_counts_it() {
        let losses = [[0, 300, 1], [0, 15, 15], [200_000, 300, 1], [200_000, 300, 300]].map(|[storm, long, queued]: [u32; 3]| {
            let case = case();
            let words = [program("killed"), storm.to_string(), long.to_string(), queued.to_string()];
            assert_eq!(run(&mut case.tracing(&[], &words)).status.signal(), Some(libc::SIGKILL));
            let report = case.report(TRACE);
            let (kernels, lost) = (report["totals"]["kernels"].as_f64().unwrap_or(0.0), number(&report["lost_events"]));
            let work = (lost - 1.0) * 3000.0 / f64::from(long);
            println!("  a storm of {storm}, then {long} kernels, {queued} at a time: {lost} lost, {work} ms of finished work");
            assert_eq!(kernels + lost, f64::from(storm + long));
            work
        });
        assert!(losses.iter().all(|work| *work < 1000.0));
    }

    fn a_program_with_its_own_subscriber() {
        for (when, fills, warning) in [("before", Value::Null, "uses CUPTI itself"), ("after", json!(2), "traced only for the first"), ("lookup", json!(2), "traced only for the first")] {
            let report = case().trace(&[&program("subscriber"), when]);
            assert_eq!(report["totals"]["fills"]["count"], fills);
            assert_warns(&report, warning);
        }
    }

    fn openmp() {
        let (case, line) = (case(), |mark| marked_line(&bundled("offload.c"), mark));
        let report = case.trace_exactly(&[program("offload")]);
        println!("{}", case.text());
        let step = row(&report, "kernels", json!({"line": line("step"), "count": 10, "teams": [512, 1, 1], "threads": [128, 1, 1], "trip_count": 1 << 22}));
        assert!(number(&step["median_ns"]) > 10_000.0);
        row(&report, "kernels", json!({"line": line("nowait"), "count": 3}));
        row(&report, "transfers", json!({"variable": "a[0:n]", "line": line("data"), "map_type": "to", "count": 1, "bytes": 8 << 22}));
        row(&report, "transfers", json!({"api": "omp_target_memcpy", "line": line("memcpy"), "bytes": 32}));
        row(&report, "findings", json!({"kind": "pageable_transfer", "variable": "b[0:n]"}));
        row(&report, "devices", json!({"number": 0, "kernels": 14}));
        assert_eq!(report["warnings"], json!([]));
        assert!(assert_causal(&events(&case)) >= 11);

        let (output, counted) = case.compare(&["--counters"], &[program("offload")]);
        println!("{}", case.text());
        assert!(output.status.success());
        assert_eq!(Totals::of_report(&counted), Totals::of_report(&report));
        row(&counted, "kernels", json!({"line": line("step"), "counted_launches": 10}));
    }

    fn pytorch() {
        let (case, script) = (case(), program("model.py"));
        let report = case.trace(&["python3", &script]);
        println!("{}", case.text());
        let profiled = run(&mut case.command(&["python3", &script, "profile"]));
        let (theirs, ours): (Value, _) = (serde_json::from_str(&profiled.stdout).unwrap(), Totals::of_report(&report));
        println!("  PyTorch's profiler counts {theirs}");
        assert_eq!(theirs, json!({"kernels": ours.kernels, "to_device": ours.to_device.0, "from_device": ours.from_device.0}));
        assert_eq!(ours.to_device.1, 4 * (20 * 4096 * 1024 + 1024 * 512 + 512 + 512 + 1));
        assert!(rows(&report, "kernels", json!({})).iter().all(|kernel| !kernel["name"].as_str().unwrap().starts_with("_Z")));

        assert_eq!(succeeded(&mut case.tracing(&[], &["python3", &script, "profile"])).stdout, profiled.stdout);
        assert_warns(&case.report(TRACE), "CUPTI serves only one tool");

        let (_, counted) = case.compare(&["--counters", "--counters-launches", "1"], &["python3", &script]);
        assert_eq!(Totals::of_report(&counted), ours);
        assert!(rows(&counted, "kernels", json!({"verdict": null})).is_empty(), "{}", counted["warnings"]);
    }

    fn counters_agree_with_ncu() {
        let case = case();
        let (_, report) = case.compare(&["--counters"], &[program("bound")]);
        println!("{}", case.text());
        assert_eq!((&report["totals"]["kernels"], &report["warnings"]), (&json!(18), &json!([])));
        let kernel = |name| row(&report, "kernels", json!({"name": name, "counted_launches": 3}));

        let metrics: Vec<_> = kernel("empty")["counters"].as_object().unwrap().keys().cloned().collect();
        let ncu = ["ncu", "--csv", "--print-units", "base", "--clock-control", "none", "--cache-control", "none", "--metrics", &metrics.join(","), &program("bound")];
        let table = succeeded(&mut case.command(&ncu)).stdout;
        let mut worst = 0.0f64;
        for name in ["streaming", "contended", "fetching", "binned", "narrow"] {
            for metric in &metrics {
                let lines = table.lines().filter(|line| line.contains(&format!("\"{name}(")) && line.contains(&format!("\"{metric}\"")));
                let values: Vec<f64> = lines.map(|line| line.rsplit('"').nth(1).unwrap().replace(',', "").parse().unwrap()).collect();
                assert_eq!(values.len(), 3, "{table}");
                let theirs = values.iter().sum::<f64>() / if metric.ends_with(".sum") { 1.0 } else { 3.0 };
                let ours = number(&kernel(name)["counters"][metric]);
                // Stray traffic, from the counting itself too, makes up readings below these.
                let noise = if metric.contains("dram__bytes") { 30e6 } else if metric.contains("pct") { 0.5 } else if metric.starts_with("lts") { 1e3 } else { 0.0 };
                if ours.max(theirs) > noise {
                    let error = (ours - theirs).abs() / theirs;
                    worst = worst.max(error);
                    if error > 0.01 {
                        println!("  {name} {metric}: {ours:.1} against ncu's {theirs:.1}");
                    }
                }
            }
        }
        println!("  the largest difference from ncu is {:.2}%", 100.0 * worst);
        for (name, verdict) in [("streaming", "memory"), ("contended", "atomics"), ("binned", "atomics"), ("narrow", "low_occupancy"), ("empty", "launch_cost")] {
            assert_eq!(kernel(name)["verdict"]["bound_by"], verdict, "{name}");
        }
        assert!(worst <= 0.05);
    }

    fn counters_can_be_chosen_and_are_checked_first() {
        let case = case();
        let options = ["--counters=smsp__inst_executed.sum", "--counters-kernel", "Narrow", "--counters-launches", "2-"];
        let (_, report) = case.compare(&options, &[program("bound")]);
        let narrow = row(&report, "kernels", json!({"name": "narrow", "count": 3, "counted_launches": 2}));
        assert!(number(&narrow["counters"]["smsp__inst_executed.sum"]) > 1e5);
        assert_eq!(rows(&report, "kernels", json!({"counted_launches": 0, "count": 3})).len(), 5);

        for (list, reason) in [("dram__byte_read.sum", "Did you mean dram__bytes_read.sum"), ("sm__throughput.avg.pct_of_peak_sustained_elapsed", "passes")] {
            let refused = run(&mut case.tracing(&[&format!("--counters={list}")], &[program("bound")]));
            println!("{}", refused.stderr);
            assert!(refused.status.code() == Some(2) && refused.stdout.is_empty() && refused.stderr.contains(reason));
        }
    }
}
