//! The program's descriptors, and a trace that cannot be written.

use offscope_tests::backend::Backend;
use offscope_tests::case::{Output, TRACE, succeeded};
use offscope_tests::json::number;
use offscope_tests::on_backends;
use offscope_tests::paths::offscope;
use serde_json::Value;
use std::fs;

on_backends! {
    row_22_closed_descriptors_and_a_new_directory: all;
    row_23_an_unwritable_folder: all;
    row_23_a_file_size_limit_and_a_full_disk: all;
}

fn row_22_closed_descriptors_and_a_new_directory(backend: Backend) {
    let (case, program) = backend.prepare("descriptors.c");
    backend.assert_offloaded(&case.trace(&[program]), 5010);
    let files: Vec<_> = fs::read_dir(case.path("elsewhere"))
        .unwrap()
        .map(|file| fs::read_to_string(file.unwrap().path()).unwrap())
        .collect();
    assert_eq!(files, ["mine"; 8]);
}

#[track_caller]
fn assert_one_message(output: &Output, cause: &str) {
    assert!(output.stderr.lines().count() == 1 && output.stderr.contains(cause), "{output:?}");
}

fn row_23_an_unwritable_folder(backend: Backend) {
    let (case, program) = backend.prepare("plain.c");
    for folder in ["/proc/none", "program/trace"] {
        let output = succeeded(case.preloading(&[&program, "3000", "A"]).env("OFFSCOPE_OUTPUT", folder));
        assert_one_message(&output, folder);
        assert_eq!(output.stdout, "41\n");
    }
}

fn row_23_a_file_size_limit_and_a_full_disk(backend: Backend) {
    let (case, program) = backend.prepare("size_limit.c");
    let kernels = if backend == Backend::Gcc { "100000" } else { "10000" };
    let all = number(&case.trace(&[&program, kernels])["events"]);
    let assert_counted = |report: &Value| {
        assert!(
            number(&report["lost_events"]) > 0.0 && report["complete"] == false,
            "{}",
            report["warnings"]
        );
        assert_eq!(number(&report["events"]) + number(&report["lost_events"]), all);
    };

    assert_one_message(&succeeded(&mut case.tracing(&[], &[&program, kernels, "100000"])), "File too large");
    assert_counted(&case.report(TRACE));

    // The disk is seen only by this command, and goes with it.
    let script = r#"mkdir "disk-$0" && mount -t tmpfs -o "size=$0" none "disk-$0" &&
        "$1" run --quiet -o "disk-$0" -- "$2" "$3" && cp -a "disk-$0" "copy-$0""#;
    for size in ["16k", "100k", "300k"] {
        let mut command = case.command(&["unshare", "--map-root-user", "--mount", "sh", "-c", script, size]);
        let mut output = succeeded(command.arg(offscope()).args([&program, kernels]));
        // `run` may find no room for its own record of the ending.
        output.stderr.truncate(output.stderr.find("offscope: cannot write in disk").unwrap_or(usize::MAX));
        assert_one_message(&output, "No space left");
        assert_counted(&case.report(&format!("copy-{size}")));
    }
}
