//! A fault in the shim turns tracing off with one message, and the program runs on.

use offscope_tests::backend::Backend;
use offscope_tests::case::{Case, Output, TRACE, run};
use offscope_tests::compile::Compiler;
use offscope_tests::json::{assert_warns, row};
use offscope_tests::on_backends;
use offscope_tests::paths::{debug_shim, shim};
use serde_json::json;
use std::ffi::OsString;

/// Those of `varied.c`.
const KERNELS: u64 = 6;

on_backends! {
    a_panic: llvm_22 gcc opencl cuda rocm;
    a_panic_under_counters: llvm_22 gcc opencl cuda rocm;
    no_more_memory: llvm_22 gcc opencl cuda rocm;
}

struct Fault {
    preload: OsString,
    /// It names the point at which the fault comes, from 1 on.
    variable: &'static str,
    cause: &'static str,
}

fn panic() -> Fault {
    Fault { preload: debug_shim().into(), variable: "OFFSCOPE_PANIC_AT", cause: "this panic was asked for" }
}

fn a_panic(backend: Backend) {
    sweep(backend, &backend.case(), &panic(), 60);
}

fn a_panic_under_counters(backend: Backend) {
    let case = backend.case().with("OFFSCOPE_COUNTERS", "default").with("OFFSCOPE_ATOMICS", "1");
    sweep(backend, &case, &panic(), 20);
}

fn no_more_memory(backend: Backend) {
    let case = backend.case();
    let allocator =
        case.build_as("allocator.so", Compiler::Plain, "hazards/allocator.c", &["-shared", "-fPIC"]);
    let preload = std::env::join_paths([allocator.into(), shim()]).unwrap();
    sweep(backend, &case, &Fault { preload, variable: "REFUSE_FROM", cause: "memory ran out" }, 20);
}

/// Tries so many points, from the shim's first to its last. `EVERY_POINT=1` tries them all.
fn sweep(backend: Backend, case: &Case, fault: &Fault, points: usize) {
    let program = [backend.build_as(case, "program", "varied.c", &["-Iinclude"])];
    let untraced = run(&mut case.command(&program));
    assert_eq!((untraced.status.code(), untraced.stdout.as_str()), (Some(4), "7 5\n"));

    let comes_at = |point: usize| {
        let _ = std::fs::remove_dir_all(case.path(TRACE));
        let mut command = case.preloading(&program);
        let mut traced =
            run(command.env("LD_PRELOAD", &fault.preload).env(fault.variable, point.to_string()));
        let said = std::mem::take(&mut traced.stderr);
        assert_eq!(
            traced,
            Output { stderr: String::new(), stdout: untraced.stdout.clone(), ..untraced },
            "at {point}: {said}"
        );
        let report = case.report(TRACE);
        println!("at {point}: {said}");
        row(&report, "processes", json!({"ending": "exited with status 4"}));
        assert!(said.is_empty() || (said.lines().count() == 1 && said.contains(fault.cause)));
        // Once the trace is finished, a fault takes nothing from it.
        if report["complete"] == true {
            assert_eq!(report["totals"]["kernels"], KERNELS);
        } else {
            assert_warns(&report, fault.cause);
        }
        !said.is_empty()
    };

    // The number of points varies a little from run to run.
    let mut last = 16;
    while comes_at(last) {
        last += last / 2;
    }
    let step = if std::env::var_os("EVERY_POINT").is_some() { 1 } else { last.div_ceil(points) };
    let faults = (1..last).step_by(step).filter(|point| comes_at(*point)).count();
    println!("{faults} faults");
    assert!(faults >= points / 3, "only {faults} faults came");
}
