//! Threads, forks and signals.

use offscope_tests::backend::Backend;
use offscope_tests::json::row;
use offscope_tests::on_backends;
use serde_json::json;
use std::fs;
use std::os::unix::process::ExitStatusExt;

on_backends! {
    row_04_short_threads_reuse_their_buffers: all;
    row_04_a_small_stack: all;
    row_05_forked_workers_appear_once: all;
    row_21_a_profiling_timer_and_sigwait: all;
    row_21_an_interrupt_that_is_raised_again: all;
}

fn row_04_short_threads_reuse_their_buffers(backend: Backend) {
    let (case, program) = backend.prepare("threads.c");
    backend.assert_offloaded(&case.trace(&[&program]), 1206);
    assert_eq!(case.files("events").len(), 1);
    backend.assert_accounted_for(&case.trace(&[&program, "_exit"]), 1206);
    assert!(case.files("live")[0].metadata().unwrap().len() < 1 << 20);
}

fn row_04_a_small_stack(backend: Backend) {
    let (case, program) = backend.prepare("small_stack.c");
    backend.assert_offloaded(&case.trace(&[program]), 5000);
}

fn row_05_forked_workers_appear_once(backend: Backend) {
    let (case, program) = backend.prepare("forks.c");
    let report = case.trace(&[program]);
    backend.assert_accounted_for(&report, 5067);
    // ROCm may not yet have told of a worker's last kernel.
    let late = u64::from(backend == Backend::Rocm);
    let found = crate::kernels_by_process(&report);
    let is_right = |(found, all): (&u64, u64)| (all - late..=all).contains(found);
    assert!(found.len() == 4 && found.iter().zip([10, 20, 30, 5007]).all(is_right), "{found:?}");
    assert_eq!(case.files("events").len(), 4);
}

fn row_21_a_profiling_timer_and_sigwait(backend: Backend) {
    let (case, program) = backend.prepare("profiled.c");
    let report = case.trace(&[program]);
    let [kernels, threads] = ["kernels", "threads"].map(|file| fs::read_to_string(case.path(file)).unwrap());
    backend.assert_offloaded(&report, kernels.parse().unwrap());
    assert!(!threads.is_empty() || ![Backend::OpenCl, Backend::Cuda].contains(&backend));
    // The C library keeps 32 and 33 for itself.
    let unblockable =
        [libc::SIGKILL, libc::SIGSTOP, 32, 33].map(|signal| 1u64 << (signal - 1)).iter().sum::<u64>();
    for blocked in threads.lines() {
        assert_eq!(u64::from_str_radix(blocked, 16).unwrap() | unblockable, u64::MAX);
    }
}

fn row_21_an_interrupt_that_is_raised_again(backend: Backend) {
    let (case, program) = backend.prepare("ending.c");
    let (output, report) = case.compare(&[], &[&program, "interrupt", "10"]);
    assert_eq!(output.status.signal(), Some(libc::SIGINT));
    backend.assert_accounted_for(&report, 10);
    row(&report, "processes", json!({"ending": "was killed by SIGINT"}));
}
