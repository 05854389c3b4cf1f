//! How the program is started, and what it starts.

use offscope_tests::backend::Backend;
use offscope_tests::case::{Case, TRACE, succeeded};
use offscope_tests::compile::{Compiler, succeed};
use offscope_tests::json::{assert_warns, row, rows};
use offscope_tests::on_backends;
use offscope_tests::paths::{offscope, shim};
use serde_json::json;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, chown};

on_backends! {
    row_06_processes_that_never_offload_leave_no_files: all;
    row_07_ranks_join_one_run_and_runs_stay_apart: all;
    row_08_odd_arguments_and_paths: all;
    row_24_a_program_that_never_offloads: all;
}

fn row_06_processes_that_never_offload_leave_no_files(backend: Backend) {
    let (case, children) = backend.prepare("children.c");
    let plain = backend.build_as(&case, "plain", "plain.c", &[]);
    // The background child ends only after `run` has returned.
    let report = case.trace(&["sh", "-c", &format!("{children} && {plain} 0 && bash -c 'echo done'")]);
    fs::write(case.path("released"), "").unwrap();
    assert_eq!(
        (crate::kernels_by_process(&report), case.files("events").len(), case.files("live").len()),
        (vec![2], 1, 0)
    );
}

fn row_07_ranks_join_one_run_and_runs_stay_apart(backend: Backend) {
    let (case, program) = backend.prepare("plain.c");
    let with_run = |kernels: &str| case.tracing(&[], &[&program, kernels]);
    let with_preload =
        |kernels: &str| case.preloading(&["bash", "-c", "\"$0\" \"$1\"; true", &program, kernels]);
    let launchers: [&(dyn Fn(&str) -> std::process::Command + Sync); 3] =
        [&with_run, &with_run, &with_preload];
    for (job, launcher) in (1..).zip(launchers) {
        std::thread::scope(|scope| {
            for rank in 0..6 {
                scope.spawn(move || {
                    succeeded(
                        launcher(&(10 * job + rank).to_string())
                            .env("PMI_RANK", rank.to_string())
                            .env("PMI_SIZE", "6"),
                    )
                });
            }
        });
    }
    succeeded(&mut with_run("1"));
    succeeded(&mut with_preload("2"));

    for job in 1..=3 {
        let report = case.report(&format!("{TRACE}/run-{job}"));
        assert_eq!(rows(&report, "processes", json!({})).len(), 6);
        (0..6).for_each(|rank| {
            _ = row(&report, "processes", json!({"rank": rank, "kernels": 10 * job + rank}))
        });
    }
    backend.assert_offloaded(&case.report(&format!("{TRACE}/run-4")), 1);
    backend.assert_offloaded(&case.report(TRACE), 2);
    assert!(case.text().contains("the latest of 5 runs"));
}

fn row_08_odd_arguments_and_paths(backend: Backend) {
    let (case, program) = backend.prepare("plain.c");
    let words: [&[u8]; 9] =
        [program.as_bytes(), b"3", b"two words", b"\"'", b"\xff\xfe", b"-o", b"--", b"", b"--quiet"];
    let words = words.map(OsStr::from_bytes);
    backend.assert_offloaded(&case.trace(&words), 3);

    let home = case.path("my tools: $LIB");
    fs::create_dir(&home).unwrap();
    succeed(case.command(&["cp"]).args([offscope(), shim(), home.clone()]));
    let mut command = case.command(&[home.join("offscope")]);
    let traced =
        succeeded(command.args(["run", "--quiet", "-o", "a trace"]).args(words).env("TMPDIR", case.path("")));
    assert_eq!(traced, succeeded(&mut case.command(&words)));
    backend.assert_offloaded(&case.report("a trace"), 3);
}

fn row_24_a_program_that_never_offloads(backend: Backend) {
    let (case, program) = backend.prepare("plain.c");
    assert_warns(&case.trace(&[&program, "0"]), "no process offloaded");
    assert!(case.files("events").is_empty());
}

#[test]
fn row_24_a_static_program() {
    let case = Case::default();
    let report = case.trace(&[case.build_as("static", Compiler::Plain, "hazards/host.c", &["-static"])]);
    assert_warns(&report, "linked statically");
    assert!(report["totals"]["kernels"].is_null());
}

#[test]
fn row_24_a_setuid_program() {
    const NOBODY: u32 = 65_534;
    let (case, program) = Backend::Gcc.prepare("plain.c");
    // Only root can give a program away. To any other user, `su` is another's.
    let words = match chown(&program, Some(NOBODY), None) {
        Ok(()) => {
            fs::set_permissions(&program, PermissionsExt::from_mode(0o4755)).unwrap();
            [&program, "3"]
        }
        Err(_) => ["su", "--version"],
    };
    let report = case.trace(&words);
    assert_warns(&report, "is setuid");
    assert!(report["totals"]["kernels"].is_null());
}
