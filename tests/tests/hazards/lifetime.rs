//! Before `main`, after it, and each way of ending.

use offscope_tests::backend::Backend;
use offscope_tests::case::{Background, TRACE, run, wait_for};
use offscope_tests::json::{assert_warns, number, row};
use offscope_tests::on_backends;
use offscope_tests::oracle::line;
use serde_json::{Value, json};

on_backends! {
    row_01_constructors_and_destructors: all;
    row_01_an_early_exit_handler: all;
    row_02_every_ending: all;
    row_02_finished_work_needs_no_ending: all;
    row_02_the_call_in_which_it_dies_is_named: llvm_22 llvm_19 gcc;
    row_03_exit_while_another_thread_launches: all;
    row_03_calls_after_the_last_exit_handler: all;
}

fn row_01_constructors_and_destructors(backend: Backend) {
    let case = backend.case();
    let library =
        backend.build_as(&case, "libearly.so", "early_late.cpp", &["-shared", "-fPIC", "-DLIBRARY"]);
    let program = [backend.build_as(&case, "program", "early_late.cpp", &[&library])];
    let report = if backend.is_llvm() { case.trace_exactly(&program) } else { case.trace(&program) };
    backend.assert_offloaded(&report, 63);
    assert!(case.files("live").is_empty());
}

fn row_01_an_early_exit_handler(backend: Backend) {
    let (case, program) = backend.prepare("late.c");
    // rocprofiler-sdk has shut down by then.
    backend.assert_offloaded(&case.trace(&[program]), if backend == Backend::Rocm { 1 } else { 3 });
}

fn row_02_every_ending(backend: Backend) {
    let (case, program) = backend.prepare("ending.c");
    // Enough for several chunks.
    let many = if backend == Backend::Gcc { 30_001 } else { 5001 };
    for (how, kernels, ending) in [
        ("kill", many, "was killed by SIGKILL"),
        ("term", 10, "was killed by SIGTERM"),
        ("abort", 10, "was killed by SIGABRT"),
        ("_exit", many, "left by _exit with status 7"),
        ("exec", 10, "called exec"),
        ("return", 10, "exited with status 4"),
    ] {
        let (_, report) = case.compare(&[], &[&program, how, &kernels.to_string()]);
        match (backend, how) {
            (Backend::Cuda, "_exit") | (_, "return") => backend.assert_offloaded(&report, kernels),
            _ => backend.assert_accounted_for(&report, kernels),
        }
        row(&report, "processes", json!({"ending": ending}));
        assert!(case.text().contains(ending));
    }
    let (_, report) = case.compare(&[], &[&program, "again", "2"]);
    backend.assert_accounted_for(&report, 5);
    row(&report, "processes", json!({"ending": "called exec"}));
    row(&report, "processes", json!({"ending": "exited with status 4", "kernels": 3}));
}

fn row_02_finished_work_needs_no_ending(backend: Backend) {
    let (case, program) = backend.prepare("ending.c");
    let idle = Background::start(&mut case.preloading(&[&program, "never", "100"]));
    wait_for("the last kernel", || {
        let printed = run(&mut case.offscope(&["report", "--json", TRACE])).stdout;
        let report: Value = serde_json::from_str(&printed).ok()?;
        let has_fetched = backend == Backend::Gcc || report["totals"]["from_device"]["count"] == 100;
        (report["totals"]["kernels"] == 100 && has_fetched).then_some(())
    });
    drop(idle);
    backend.assert_offloaded(&case.report(TRACE), 100);
}

fn row_02_the_call_in_which_it_dies_is_named(backend: Backend) {
    let (case, program) = backend.prepare("hang.c");
    let (_, report) = case.compare(&[], &[program]);
    assert_warns(&report, &format!("in `target` at hang.c:{}", line("hazards/hang.c", "hang")));
    assert!(
        report["totals"]["kernels"] == 1
            && report["complete"] == false
            && report["devices"][0]["busy_ns"].is_null()
    );
    assert!(number(&report["time"]["unfinished_ns"]) > 299e6);
}

fn row_03_exit_while_another_thread_launches(backend: Backend) {
    let (case, program) = backend.prepare("busy_exit.c");
    for _ in 0..5 {
        let (output, report) = case.compare(&[], &[&program]);
        assert_eq!(output.status.code(), Some(3));
        assert!(number(&report["totals"]["kernels"]) >= 99.0, "{}", report["totals"]);
    }
}

fn row_03_calls_after_the_last_exit_handler(backend: Backend) {
    let (case, program) = backend.prepare("afterlife.c");
    let (output, report) = case.compare(&[], &[program]);
    assert!(output.status.success() && output.stdout == "7\n", "{output:?}");
    backend.assert_offloaded(&report, 3);
}
