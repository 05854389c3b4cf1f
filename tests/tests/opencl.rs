//! OpenCL on PoCL. The oracles are PoCL's own log of its commands, and the times that it gives the program.

use offscope_tests::backend::{POCL, on_pocl as case};
use offscope_tests::case::{Case, TRACE, run, succeeded};
use offscope_tests::compile::{Compiler, compile};
use offscope_tests::json::{assert_warns, number, row, rows, verdicts};
use offscope_tests::paths::{checkout, shim, tool};
use offscope_tests::perfetto::Export;
use offscope_tests::timeline::{assert_causal, events};
use offscope_trace::event::{Direction, Event, Kind, Lane, Timing};
use offscope_trace::units::Digest;
use serde_json::{Value, json};
use std::collections::BTreeMap;

const BYTES: u64 = 16_384;

fn build(case: &Case, source: &str, flags: &[&str]) -> String {
    let name = source.split('.').next().unwrap();
    case.build_as(name, Compiler::Plain, &format!("opencl/{source}"), &[flags, &["-lOpenCL"]].concat())
}

/// With the test double of a GPU between offscope and PoCL.
fn with_gpu_double(case: Case) -> Case {
    let layer =
        compile(Compiler::Plain, "tests/doubles/opencl_gpu.c", &["-shared", "-fPIC"], &case.path("gpu.so"));
    case.with("OPENCL_LAYERS", layer)
}

fn line(source: &str, mark: &str) -> u64 {
    offscope_tests::oracle::line(&format!("opencl/{source}"), mark) as u64
}

fn on_queues(events: &[Event]) -> impl Iterator<Item = &Event> {
    events.iter().filter(|event| matches!(event.lane, Lane::Queue(_)))
}

fn assert_complete(report: &Value) {
    assert_eq!(
        (&report["lost_events"], &report["complete"]),
        (&json!(0), &json!(true)),
        "{}",
        report["warnings"]
    );
}

/// Traces a program while PoCL logs it. Each command must be in the trace, with its kind and duration.
fn trace_exactly(case: &Case, words: &[&str]) -> Value {
    let untraced = succeeded(&mut case.command(words));
    let logged = [("POCL_TRACING", "text"), ("POCL_TRACING_OPT", "pocl.log")];
    assert_eq!(run(case.tracing(&[], words).envs(logged)), untraced);
    let (mut started, mut expected) = (BTreeMap::new(), Vec::new());
    for entry in std::fs::read_to_string(case.path("pocl.log")).unwrap().lines() {
        let [time, id, _, _, command, state, ..] = entry.split(" | ").collect::<Vec<_>>()[..] else {
            continue;
        };
        let time: u64 = time.parse().unwrap();
        let kind = match command {
            "marker" | "barrier" => continue,
            _ if command.contains("kernel") => "kernel",
            _ if command.contains("fill") => "fill",
            _ => "transfer",
        };
        match state {
            "running" => drop(started.insert(id.to_owned(), time)),
            "complete" => expected.push((kind, time - started[id])),
            _ => {}
        }
    }
    let describe = |event: &Event| match event.kind {
        Kind::Kernel(_) => ("kernel", event.duration.0),
        Kind::Fill { .. } => ("fill", event.duration.0),
        _ => ("transfer", event.duration.0),
    };
    let mut found: Vec<_> = on_queues(&events(case)).map(describe).collect();
    found.sort_unstable();
    expected.sort_unstable();
    assert!(!found.is_empty());
    assert_eq!(found, expected, "the trace and PoCL's log differ");
    let report = case.report(TRACE);
    assert_complete(&report);
    report
}

fn moved(report: &Value) -> [Value; 4] {
    ["to_device", "from_device", "device_to_device", "fills"]
        .map(|way| json!([report["totals"][way]["count"], report["totals"][way]["bytes"]]))
}

/// What `commands.c` moves, with what its maps do.
fn moved_by_commands(unmapped: u64, mapped: u64) -> [Value; 4] {
    [
        json!([8, 3 * BYTES + 64 + 1024 + unmapped]),
        json!([7, 64 + 100 + 256 + BYTES + mapped]),
        json!([6, 512 + 64 + 4 * 256]),
        json!([3, 128 + 1024 + BYTES]),
    ]
}

#[test]
fn every_command_has_its_time_size_and_line() {
    for level in ["-O0", "-O2"] {
        let (case, at) = (case(), |mark| line("commands.c", mark));
        let report = trace_exactly(&case, &[&build(&case, "commands.c", &[level])]);
        assert_eq!(moved(&report), moved_by_commands(0, 0));
        assert_eq!(assert_causal(&events(&case)), 33);

        let shape = |mark| {
            let kernel = row(&report, "kernels", json!({"line": at(mark)}));
            json!(
                ["name", "count", "teams", "threads", "trip_count", "shared_bytes"]
                    .map(|field| &kernel[field])
            )
        };
        assert_eq!(shape("bump"), json!(["bump", 5, [64, 1, 1], [64, 1, 1], 4096, null]));
        assert_eq!(shape("tiled"), json!(["tiled", 1, [4, 3, 1], [16, 2, 1], 384, 128 + 256]));
        assert_eq!(shape("chosen"), json!(["bump", 1, null, null, 1000, null]));
        assert_eq!(shape("task"), json!(["bump", 1, [1, 1, 1], [1, 1, 1], 1, null]));

        let name = |mark| format!("buffer@commands.c:{}", at(mark));
        row(
            &report,
            "transfers",
            json!({"line": at("write"), "variable": name("a"), "api": "clEnqueueWriteBuffer"}),
        );
        row(&report, "transfers", json!({"line": at("part"), "variable": name("b"), "bytes": 100}));
        for (mark, bytes) in [("a", BYTES), ("image", 1024), ("shared", 2 * BYTES)] {
            row(&report, "memory", json!({"variable": name(mark), "peak_bytes": bytes, "left_allocated": 0}));
        }
        assert_eq!(verdicts(&report), []);
        Export::checked(&case, TRACE, &[]);
        assert!(number(&report["time"]["startup_ns"]) > 0.0);
    }
}

#[test]
fn on_a_gpu_double_maps_move_bytes_and_the_clock_is_ours() {
    let case = with_gpu_double(case());
    let report = case.trace(&[build(&case, "commands.c", &[])]);
    assert_eq!(moved(&report), moved_by_commands(400 + 1024, BYTES + 1024));
    row(
        &report,
        "transfers",
        json!({"line": line("commands.c", "look"), "direction": "from_device", "bytes": BYTES}),
    );
    row(
        &report,
        "transfers",
        json!({"line": line("commands.c", "replace"), "direction": "to_device", "bytes": 400}),
    );
    assert_eq!(assert_causal(&events(&case)), 33);

    case.trace(&[&build(&case, "life.c", &[]), "signals"]);
    let events = events(&case);
    assert_eq!(assert_causal(&events), 20_010);
    let kernels: Vec<_> = on_queues(&events).collect();
    assert!(kernels.windows(2).all(|pair| pair[0].end() <= pair[1].start && pair[0].call < pair[1].call));
}

#[test]
fn the_program_cannot_tell() {
    let case = case();
    let (output, report) = case.compare(&[], &[build(&case, "manners.c", &[])]);
    assert!(
        output.stdout.starts_with("properties 0,") && output.stdout.contains("finished -7, time untouched")
    );
    assert_eq!(report["totals"]["kernels"], 18);
    assert!(rows(&report, "kernels", json!({"total_ns": null})).is_empty());
}

#[test]
fn refused_and_empty_calls_are_answered_as_ever_and_a_part_lies_within_its_parents() {
    let case = case();
    let report = trace_exactly(&case, &[&build(&case, "edges.c", &[])]);
    assert_eq!(moved(&report), [json!([2, 128]), json!([0, 0]), json!([0, 0]), json!([0, 0])]);
    let address = |event: &Event| match event.kind {
        Kind::Transfer(copy) => Some(copy.mapping.device_address),
        _ => None,
    };
    let addresses: Vec<_> = events(&case).iter().filter_map(address).collect();
    assert_eq!(addresses[1] - addresses[0], BYTES + 4096 + 128);
}

#[test]
fn a_command_behind_a_failed_event_is_no_transfer() {
    let case = case();
    let report = case.trace(&[&build(&case, "edges.c", &[]), "failed"]);
    assert_eq!(
        (&moved(&report)[..2], &report["lost_events"]),
        (&[json!([1, BYTES]), json!([null, null])][..], &json!(1))
    );
    assert_warns(&report, "ended with error");
}

#[test]
fn a_download_is_hashed_before_a_poll_or_callback_tells_of_it() {
    let case = case();
    let program = build(&case, "completion.c", &[]);
    for way in ["polling", "profiling", "callback", "later"] {
        let report = case.trace(&[&program, way]);
        assert_eq!((&report["totals"]["kernels"], &report["lost_events"]), (&json!(20), &json!(0)), "{way}");
        let is_hashed = |event: &&Event| {
            matches!(event.kind, Kind::Transfer(copy) if copy.digest != Digest::NONE
                && (copy.direction, copy.timing) == (Direction::FromDevice, Timing::Measured))
        };
        assert_eq!(events(&case).iter().filter(is_hashed).count(), 20, "{way}");
        assert!(rows(&report, "findings", json!({"kind": "duplicate_transfer"})).is_empty(), "{way}");
    }
}

#[test]
fn kernels_out_of_order_keep_their_names_and_times() {
    let case = case();
    let report = case.trace(&[build(&case, "unordered.c", &[])]);
    let times = std::fs::read_to_string(case.path("times")).unwrap();
    assert_eq!(times.lines().count(), 3);
    for (name, time) in times.lines().filter_map(|entry| entry.split_once(' ')) {
        row(&report, "kernels", json!({"name": name, "count": 1, "total_ns": time.parse::<u64>().unwrap()}));
    }
    let events = events(&case);
    let kernels: Vec<_> = on_queues(&events).collect();
    assert!(kernels[..2].iter().all(|other| other.call > kernels[2].call && other.end() <= kernels[2].start));
}

#[test]
fn waste_is_found_and_its_lookalikes_are_not() {
    let source = std::fs::read_to_string(checkout("tests/programs/opencl/waste.c")).unwrap();
    let marked = (1..).zip(source.lines()).filter_map(|(line, text)| {
        let (kind, count) = text.split_once("; // ")?.1.split_once(' ')?;
        Some((kind.to_owned(), line, count.parse::<u64>().ok()?))
    });
    let mut expected: Vec<_> = marked.collect();
    expected.sort();
    for case in [case(), case().with("POCL_DEVICES", "pthread pthread"), with_gpu_double(case())] {
        let report = case.trace(&[build(&case, "waste.c", &[])]);
        let mut found: Vec<_> = verdicts(&report)
            .into_iter()
            .map(|(kind, _, line, count)| (kind.to_owned(), line, count))
            .collect();
        found.retain(|(kind, ..)| kind != "no_overlap");
        found.sort();
        assert_eq!(found, expected);
        for finding in report["findings"].as_array().unwrap() {
            let advice = finding["advice"].as_str().unwrap();
            assert!(
                ["omp", "map(", "cuda", "kernel writes", "pointer"].iter().all(|word| !advice.contains(word)),
                "{advice}"
            );
        }
    }
}

#[test]
fn a_shared_queue_and_commands_that_are_never_waited_for() {
    let case = case();
    let program = build(&case, "life.c", &[]);
    let (_, report) = case.compare(&[], &[&program, "unwaited"]);
    assert_eq!((&report["totals"]["kernels"], &report["lost_events"]), (&json!(20), &json!(0)));
    assert_eq!(trace_exactly(&case, &[&program, "threads"])["totals"]["kernels"], 610);
    let report = case.trace(&[&program, "stuck"]);
    assert_eq!((&report["totals"]["kernels"], &report["lost_events"]), (&json!(10), &json!(1)));
}

#[test]
fn libraries_that_are_opened_and_closed_keep_their_lines() {
    let case = case();
    let library = |name, flag| {
        case.build_as(name, Compiler::Plain, "opencl/mixed.c", &["-shared", "-fPIC", flag, "-lOpenCL"])
    };
    let (first, other) = (library("first.so", "-UOTHER"), library("other.so", "-DOTHER"));
    let opener = case.build_as("opener", Compiler::Plain, "opencl/opener.c", &[]);
    let (output, report) = case.compare(&[], &[&opener, &first, &other]);
    assert_eq!(output.stdout, "0\n8192\n8192\n");
    for mark in ["launch", "other"] {
        row(&report, "kernels", json!({"line": line("mixed.c", mark), "count": 1}));
    }
    // Neither a probe nor a loader that is not used leaves a trace.
    case.trace(&[&opener, "libOpenCL.so.1"]);
    assert!(case.files("events").is_empty());
}

#[test]
fn openmp_and_opencl_share_a_trace_under_ld_preload_alone() {
    let case = case();
    let program = case.build("opencl/mixed.c", &["-lOpenCL"]);
    let traced = succeeded(case.command(&[&program]).env("LD_PRELOAD", shim()).env("OFFSCOPE_OUTPUT", TRACE));
    assert_eq!((traced.stdout.as_str(), traced.stderr.as_str()), ("8192\n", ""));
    let report = case.report(TRACE);
    assert_complete(&report);
    row(&report, "processes", json!({"kernels": 2}));
    for mark in ["region", "launch"] {
        row(&report, "kernels", json!({"line": line("mixed.c", mark)}));
    }
    assert_eq!(moved(&report)[..2], [json!([2, 2 * BYTES]), json!([2, 2 * BYTES])]);
    assert_eq!(rows(&report, "devices", json!({"kernels": 1})).len(), 2);

    Export::checked(&case, TRACE, &[]);
}

#[test]
fn a_stripped_programs_buffers_go_by_address() {
    let case = case();
    let program = build(&case, "mixed.c", &["-s"]);
    let report = case.trace(&[&program]);
    let upload = row(&report, "transfers", json!({"direction": "to_device", "line": null}));
    assert!(upload["variable"].as_str().unwrap().starts_with("buffer@mixed+0x"), "{upload}");
}

#[test]
fn a_loader_without_our_layer_is_told_of() {
    let case = case();
    let report = case.trace(&[&build(&case, "mixed.c", &[]), "without layers"]);
    assert_warns(&report, "OpenCL was not traced");
    assert_eq!(report["totals"]["to_device"]["bytes"], Value::Null);
}

#[test]
fn lines_are_the_programs_under_the_cpp_bindings() {
    for level in ["-O0", "-O2"] {
        let (case, at) = (case(), |mark| line("bindings.cpp", mark));
        let report = trace_exactly(&case, &[&build(&case, "bindings.cpp", &[level])]);
        row(&report, "kernels", json!({"name": "twice", "line": at("launch")}));
        row(
            &report,
            "transfers",
            json!({"line": at("write"), "variable": format!("buffer@bindings.cpp:{}", at("buffer"))}),
        );
    }
}

#[test]
fn pyopencl_is_traced_through_its_own_loader() {
    let case = case()
        .with("PYTHONPATH", tool("pyopencl"))
        .with("PYOPENCL_NO_CACHE", "1")
        .with("PYTHONWARNINGS", "ignore");
    let (python, script) = (tool("python/bin/python"), checkout("tests/programs/opencl/arrays.py"));
    let report = trace_exactly(&case, &[python.to_str().unwrap(), script.to_str().unwrap()]);
    assert_eq!(report["totals"]["to_device"]["bytes"], 200_000);
}

#[test]
fn the_example_has_global_contention_and_its_fix_has_local_atomics() {
    let case = case();
    let trace = |version: &str| {
        let source = format!("examples/opencl-histogram/{version}.c");
        let program = compile(Compiler::Plain, &source, &["-g", "-lOpenCL"], &case.path(version));
        case.compare(&["--atomics", "--counters"], &[program]).1
    };
    let hottest = |report: &Value| report["kernels"][0]["atomics"][0].clone();

    let wasteful = trace("wasteful");
    let atomic = hottest(&wasteful);
    assert_eq!(
        (&atomic["space"], &atomic["line"]),
        (&json!("global"), &wasteful["kernels"][0]["line"]),
        "{atomic}"
    );
    assert!(atomic["variable"].as_str().unwrap().starts_with("buffer@problem.h:"));
    assert!(
        atomic["verdict"] == "contended" || std::thread::available_parallelism().unwrap().get() == 1,
        "{atomic}"
    );
    row(&wasteful, "findings", json!({"kind": "duplicate_transfer", "count": 9}));
    let kernel = row(&wasteful, "kernels", json!({"counted_launches": 10}));
    let threads = number(&kernel["counters"]["task-clock"]) / number(&kernel["total_ns"]);
    assert!(threads > 0.0 && threads < 2.1, "{kernel}");

    let fixed = trace("fixed");
    let atomic = hottest(&fixed);
    assert_eq!((&atomic["space"], &atomic["variable"]), (&json!("shared"), &Value::Null), "{atomic}");
    assert_eq!(verdicts(&fixed), []);
}

#[test]
fn counters_change_nothing_that_a_program_sees() {
    let case = case();
    let (_, report) = case.compare(&["--atomics", "--counters"], &[build(&case, "commands.c", &[])]);
    assert_eq!(moved(&report), moved_by_commands(0, 0));
    row(&report, "kernels", json!({"line": line("commands.c", "bump"), "counted_launches": 5}));
    let (_, report) = case.compare(&["--counters"], &[build(&case, "unordered.c", &[])]);
    row(&report, "kernels", json!({"name": "add", "counted_launches": 1}));
}

#[test]
fn doctor_tries_each_device_and_names_the_fix() {
    let case = case().with("PATH", "");
    let verdict = |vendors| {
        let text = succeeded(case.offscope(&["doctor"]).env("OCL_ICD_VENDORS", vendors)).stdout;
        text.lines().find(|line| line[4..].starts_with("OpenCL")).unwrap().to_owned()
    };
    assert!(verdict(POCL.into()).contains("traced exactly on pthread"));
    assert!(verdict(case.path("")).contains("apt-get install pocl-opencl-icd"));
}
