//! The ways in which profilers fail ordinary programs. `Case::trace` and `Case::compare` check each
//! time that the output and the ending are those of the untraced run.

use offscope_tests::case::{Case, TRACE, run, succeeded};
use offscope_tests::compile::{BOTH_LLVMS, Compiler, succeed};
use offscope_tests::json::{assert_warns, number, row, rows};
use offscope_tests::oracle::{Totals, line};
use offscope_tests::paths::{offscope, shim};
use offscope_tests::timeline::events;
use offscope_trace::event::Kind;
use serde_json::{Value, json};
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

const PLAIN: &str = "hazards/plain.c";
const LIBRARY: [&str; 2] = ["-shared", "-fPIC"];

#[track_caller]
fn assert_offloaded(report: &Value, kernels: u64) {
    let copies = (kernels, 4 * kernels);
    assert_eq!(Totals::of_report(report), Totals { kernels, to_device: copies, from_device: copies });
    assert_eq!(report["lost_events"], 0);
}

fn kernels_by_process(report: &Value) -> Vec<u64> {
    let mut kernels: Vec<_> = rows(report, "processes", json!({}))
        .iter()
        .map(|process| process["kernels"].as_u64().unwrap())
        .collect();
    kernels.sort_unstable();
    kernels
}

#[test]
fn constructors_and_destructors() {
    for compiler in BOTH_LLVMS {
        let case = Case::default();
        let library = case.build_as(
            "libearly.so",
            compiler,
            "hazards/early_late.cpp",
            &["-shared", "-fPIC", "-DLIBRARY"],
        );
        let report =
            case.trace_exactly(&[case.build_as("program", compiler, "hazards/early_late.cpp", &[&library])]);
        assert_offloaded(&report, 63);
        assert!(case.files("live").is_empty());
    }
}

#[test]
fn every_ending_keeps_all_finished_work() {
    let case = Case::default();
    let program = case.build("hazards/ending.c", &[]);
    for (how, ending) in [
        ("kill", "was killed by SIGKILL"),
        ("term", "was killed by SIGTERM"),
        ("abort", "was killed by SIGABRT"),
        ("_exit", "left by _exit with status 7"),
        ("exec", "called exec"),
        ("return", "exited with status 4"),
    ] {
        // Enough for several chunks.
        let (_, report) = case.compare(&[], &[&program, how, "20001"]);
        assert_offloaded(&report, 20_001);
        row(&report, "processes", json!({"ending": ending}));
        assert!(case.text().contains(ending));
    }
    let (_, report) = case.compare(&[], &[&program, "again", "2"]);
    row(&report, "processes", json!({"ending": "called exec", "kernels": 2}));
    row(&report, "processes", json!({"ending": "exited with status 4", "kernels": 3}));
}

#[test]
fn the_call_in_which_a_program_dies_is_named() {
    let case = Case::default();
    let (_, report) = case.compare(&[], &[case.build("hazards/hang.c", &[])]);
    assert_warns(&report, &format!("in `target` at hang.c:{}", line("hazards/hang.c", "hang")));
    assert!(
        report["totals"]["kernels"] == 1
            && report["complete"] == false
            && report["devices"][0]["busy_ns"].is_null()
    );
    assert!(number(&report["time"]["unfinished_ns"]) > 299e6);
}

#[test]
fn probes_and_sanitizers_are_unharmed() {
    let case = Case::default();
    let source = offscope_tests::paths::checkout("tests/programs/hazards/probe.c");
    succeed(case.command(&["gcc", "-fsanitize=address", "-o", "probe"]).arg(source));
    assert_warns(&case.trace(&["./probe"]), "no process offloaded");
}

#[test]
fn a_library_loaded_by_a_relative_path_keeps_its_lines() {
    let case = Case::default();
    case.build_as("routines.so", Compiler::Llvm22, "openmp/routines.c", &LIBRARY);
    let report =
        case.trace(&[&case.build_as("wander", Compiler::Plain, "hazards/wander.c", &[]), "./routines.so"]);
    row(&report, "transfers", json!({"bytes": 200, "line": line("openmp/routines.c", "up")}));
}

#[test]
fn short_threads_reuse_their_buffers() {
    let case = Case::default();
    let program = case.build("hazards/threads.c", &[]);
    assert_offloaded(&case.trace(&[&program]), 1206);
    assert_eq!(case.files("events").len(), 1);
    assert_offloaded(&case.trace(&[&program, "_exit"]), 1206);
    assert!(case.files("live")[0].metadata().unwrap().len() < 1 << 20);
}

#[test]
fn a_thread_with_a_small_stack_may_be_the_first_to_offload() {
    let case = Case::default();
    assert_offloaded(&case.trace(&[case.build("hazards/small_stack.c", &[])]), 20_000);
}

#[test]
fn forked_workers_appear_once() {
    let case = Case::default();
    let report = case.trace(&[case.build("hazards/forks.c", &[])]);
    assert_offloaded(&report, 20_067);
    assert_eq!(kernels_by_process(&report), [10, 20, 30, 20_007]);
}

#[test]
fn processes_that_never_offload_leave_no_files() {
    let case = Case::default();
    let (children, plain) = (case.build("hazards/children.c", &[]), case.build(PLAIN, &[]));
    // The background child ends only after `run` has returned.
    let report = case.trace(&["sh", "-c", &format!("{children} && {plain} 0 && bash -c 'echo done'")]);
    fs::write(case.path("released"), "").unwrap();
    assert_eq!(
        (kernels_by_process(&report), case.files("events").len(), case.files("live").len()),
        (vec![2], 1, 0)
    );
}

#[test]
fn ranks_join_one_run_and_runs_stay_apart() {
    let case = Case::default();
    let program = case.build(PLAIN, &[]);
    let with_run = |kernels: &str| case.tracing(&[], &[&program, kernels]);
    let with_preload = |kernels: &str| {
        let mut command = case.command(&["bash", "-c", "\"$0\" \"$1\"; true", &program, kernels]);
        command.env("LD_PRELOAD", shim()).env("OFFSCOPE_OUTPUT", TRACE);
        command
    };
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
    assert_offloaded(&case.report(&format!("{TRACE}/run-4")), 1);
    assert_offloaded(&case.report(TRACE), 2);
    assert!(case.text().contains("the latest of 5 runs"));
}

#[test]
fn odd_arguments_and_paths() {
    let case = Case::default();
    let program = case.build(PLAIN, &[]);
    let words: [&[u8]; 9] =
        [program.as_bytes(), b"3", b"two words", b"\"'", b"\xff\xfe", b"-o", b"--", b"", b"--quiet"];
    let words = words.map(OsStr::from_bytes);
    assert_offloaded(&case.trace(&words), 3);

    let home = case.path("my tools: $LIB");
    fs::create_dir(&home).unwrap();
    succeed(case.command(&["cp"]).args([offscope(), shim(), home.clone()]));
    let mut command = case.command(&[home.join("offscope")]);
    let traced =
        succeeded(command.args(["run", "--quiet", "-o", "a trace"]).args(words).env("TMPDIR", case.path("")));
    assert_eq!(traced, succeeded(&mut case.command(&words)));
    assert_offloaded(&case.report("a trace"), 3);
}

#[test]
fn code_loaded_with_rtld_local() {
    const PLUGIN: &str = "hazards/plugin.c";
    for compiler in BOTH_LLVMS {
        let case = Case::default();
        let first = case.build_as("first.so", compiler, PLUGIN, &LIBRARY);
        let second = case.build_as("second.so", compiler, PLUGIN, &["-shared", "-fPIC", "-DSECOND"]);
        let report = case.trace_exactly(&[
            case.build_as("host", Compiler::Plain, "hazards/host.c", &[]),
            first,
            second,
        ]);
        row(&report, "kernels", json!({"name": "first", "line": line(PLUGIN, "first")}));
        row(
            &report,
            "transfers",
            json!({"variable": "x[0:2]", "line": line(PLUGIN, "second"), "direction": "to_device"}),
        );
    }
}

#[test]
fn nowait_on_helper_threads() {
    const SOURCE: &str = "hazards/nowait.c";
    for compiler in BOTH_LLVMS {
        let case = Case::default();
        let report = case.trace_exactly(&[case.build_as("program", compiler, SOURCE, &[])]);
        for mark in ["a", "b"] {
            row(&report, "kernels", json!({"name": "main", "line": line(SOURCE, mark), "count": 20}));
        }
        for (mark, variable, bytes) in
            [("enter", "a", 256), ("enter", "b", 128), ("update", "a", 256), ("exit", "b", 128)]
        {
            row(
                &report,
                "transfers",
                json!({"line": line(SOURCE, mark), "variable": variable, "bytes": bytes}),
            );
        }
        let events = events(&case);
        for kernel in events.iter().filter(|event| matches!(event.kind, Kind::Kernel(_))) {
            let calls: Vec<_> =
                events.iter().filter(|event| event.kind == Kind::Call && event.call == kernel.call).collect();
            assert!(
                matches!(calls[..], [call] if call.lane == kernel.lane && call.start <= kernel.start && kernel.end() <= call.end())
            );
        }
    }
}

#[test]
fn any_build_gives_the_right_line_or_none() {
    const SOURCE: &str = "openmp/routines.c";
    let case = Case::default();
    let upload = |report: &Value| row(report, "transfers", json!({"bytes": 200})).clone();
    for level in ["-O0", "-O2"] {
        for flags in [
            &[][..],
            &["-no-pie"],
            &["-fno-plt"],
            &["-fcf-protection", "-Wl,-z,ibtplt"],
            &["-Wl,--build-id=none"],
            &["-gz"],
        ] {
            let report = case.trace(&[case.build(SOURCE, &[&[level], flags].concat())]);
            // A call through a register may be to a function that jumps on, so it has no line.
            let through_register =
                level == "-O2" && flags == ["-fno-plt"] && upload(&report)["line"].is_null();
            assert!(through_register || upload(&report)["line"] == line(SOURCE, "up"), "{level} {flags:?}");
            let after_tail_call = if level == "-O0" { json!(line(SOURCE, "tail")) } else { Value::Null };
            row(&report, "transfers", json!({"function": "clear", "line": after_tail_call}));

            case.build(SOURCE, &[&[if level == "-O0" { "-O2" } else { "-O0" }], flags].concat());
            let stale = case.report(TRACE);
            assert!(
                upload(&stale)["line"].is_null()
                    && upload(&stale)["address"].as_str().unwrap().starts_with("routines+0x")
            );
            assert_warns(&stale, "rebuilt");
        }
        for (flag, function) in [("-g0", json!("main")), ("-s", Value::Null)] {
            let report = case.trace_exactly(&[case.build(SOURCE, &[level, "-g0", flag])]);
            assert_eq!((&upload(&report)["line"], &upload(&report)["function"]), (&Value::Null, &function));

            // A kernel's symbol holds its function and line.
            let report = case.trace_exactly(&[&case.build(PLAIN, &[level, "-g0", flag]), "3"]);
            row(
                &report,
                "kernels",
                json!({"name": "offload", "file": null, "line": line("hazards/offload.h", "offload"), "count": 3}),
            );
            assert_warns(&report, "compiling with -g adds");
        }
    }
}

#[test]
fn another_ompt_tool_keeps_working() {
    for (callback, is_shared) in
        [("ompt_callback_target_submit_emi", true), ("ompt_callback_target_submit", false)]
    {
        let case = Case::default();
        let define = format!("-DSUBMIT={callback}");
        let tool =
            case.build_as("tool.so", Compiler::Plain, "hazards/tool.c", &["-shared", "-fPIC", &define]);
        let program = case.build(PLAIN, &[]);
        let own = case.build_as(
            "own",
            Compiler::Llvm22,
            PLAIN,
            &[&define, offscope_tests::paths::checkout("tests/programs/hazards/tool.c").to_str().unwrap()],
        );
        let report = case.trace(&[&own, "3"]);
        assert!(report["totals"]["kernels"] == 3 && report["totals"]["to_device"]["bytes"].is_null());
        assert_warns(&report, "the program has one of its own");

        let (output, report) = case.with("OMP_TOOL_LIBRARIES", tool).compare(&[], &[&program, "3"]);
        assert!(output.stdout.ends_with("submits, 1 threads, data 42\n") && !output.stdout.starts_with('0'));
        assert_eq!(report["totals"]["kernels"], 3);
        if is_shared { assert_offloaded(&report, 3) } else { assert_warns(&report, "another OMPT tool") }
    }
}

#[test]
fn ompt_that_is_turned_off() {
    let case = Case::default().with("OMP_TOOL", "Disabled");
    let program = case.build(PLAIN, &[]);
    assert_offloaded(&case.trace(&[&program, "3"]), 3);

    succeeded(case.command(&[&program, "3"]).env("LD_PRELOAD", shim()).env("OFFSCOPE_OUTPUT", TRACE));
    let report = case.report(TRACE);
    assert_warns(&report, "OMP_TOOL turns OMPT off");
    assert_eq!(
        (&report["totals"]["kernels"], &report["totals"]["to_device"]),
        (&json!(3), &json!({"count": null, "bytes": null, "total_ns": null}))
    );
    assert!(report["kernels"][0]["total_ns"].is_null() && !case.text().contains("0 B"));
}

#[test]
fn ompt_without_an_unversioned_libomp() {
    let case = Case::default();
    let tool = case.build_as(
        "tool.so",
        Compiler::Plain,
        "hazards/tool.c",
        &["-shared", "-fPIC", "-DSUBMIT=ompt_callback_target_submit_emi"],
    );
    let program = case.build_as("program", Compiler::Llvm19, PLAIN, &[]);
    // A file that cannot be loaded hides the machine's own libomp.so.
    fs::write(case.path("libomp.so"), "").unwrap();
    let folder = case.path("");
    let case = case.with("LD_LIBRARY_PATH", folder);
    assert!(
        succeeded(case.command(&[&program, "3"]).env("OMP_TOOL_LIBRARIES", tool))
            .stdout
            .starts_with("0 submits")
    );
    assert_offloaded(&case.trace(&[&program, "3"]), 3);
}

#[test]
fn closed_descriptors_and_a_new_directory() {
    let case = Case::default();
    assert_offloaded(&case.trace(&[case.build("hazards/descriptors.c", &[])]), 20_010);
    let files: Vec<_> = fs::read_dir(case.path("elsewhere"))
        .unwrap()
        .map(|file| fs::read_to_string(file.unwrap().path()).unwrap())
        .collect();
    assert_eq!(files, ["mine"; 8]);
}

#[test]
fn a_file_size_limit_costs_only_counted_events() {
    let case = Case::default();
    let all = number(&case.trace(&[&case.build(PLAIN, &[]), "50000"])["events"]);
    let output = succeeded(&mut case.tracing(&[], &[case.build("hazards/size_limit.c", &[])]));
    assert!(output.stderr.lines().count() == 1 && output.stderr.contains("File too large"), "{output:?}");
    let report = case.report(TRACE);
    assert!(number(&report["lost_events"]) > 0.0 && report["complete"] == false);
    assert_eq!(number(&report["events"]) + number(&report["lost_events"]), all);
}

#[test]
fn a_preloaded_shim_that_cannot_write_says_so_once() {
    let case = Case::default();
    let mut command = case.command(&[&case.build(PLAIN, &[]), "20000"]);
    let output = run(command.env("LD_PRELOAD", shim()).env("OFFSCOPE_OUTPUT", "/proc/none"));
    assert!(
        output.status.success() && output.stderr.lines().count() == 1 && output.stderr.contains("/proc/none"),
        "{output:?}"
    );
}

#[test]
fn an_empty_trace_says_why() {
    let case = Case::default();
    assert_warns(&case.trace(&["true"]), "no process offloaded");
    let report = case.trace(&[case.build_as("static", Compiler::Plain, "hazards/host.c", &["-static"])]);
    assert_warns(&report, "linked statically");
    assert!(report["totals"]["kernels"].is_null());
}
