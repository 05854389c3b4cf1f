//! GCC's libgomp: on the host, and with its real plugin on the doubles of NVIDIA's driver and CUPTI.

use offscope_tests::case::{Case, TRACE, succeeded};
use offscope_tests::compile::{Compiler, compile, succeed};
use offscope_tests::doubles::{NVIDIA, on_nvidia};
use offscope_tests::json::{assert_warns, number, row, rows, verdicts};
use offscope_tests::oracle::{Totals, line};
use offscope_tests::paths::checkout;
use offscope_tests::perfetto::Export;
use offscope_tests::timeline::events;
use offscope_trace::event::Kind;
use serde_json::{Value, json};

const CONSTRUCTS: &str = "gomp/constructs.c";
const ARRAYS: &str = "gomp/arrays.f90";
const DEFERRED: &str = "gomp/deferred.c";
const LIBRARY: [&str; 2] = ["-shared", "-fPIC"];

fn build(case: &Case, source: &str, flags: &[&str]) -> String {
    case.build_as("program", Compiler::Gcc, source, flags)
}

/// Version 1 of one of GCC's libraries, renamed to version 9.
fn copy_of(case: &Case, library: &str) -> String {
    let path = succeeded(&mut case.command(&["gcc", &format!("-print-file-name={library}.1")])).stdout;
    let (mut copy, name) = (std::fs::read(path.trim()).unwrap(), format!("{library}.1\0"));
    let at = copy.windows(name.len()).position(|bytes| bytes == name.as_bytes()).unwrap();
    copy[at + name.len() - 2] = b'9';
    let path = case.path(&format!("{library}.9"));
    std::fs::write(&path, copy).unwrap();
    path.to_str().unwrap().to_owned()
}

/// Holds the totals against what the plugin and the driver's double print.
fn trace_on_gpu(case: &Case, source: &str) -> Value {
    let program = case.build_as("program", Compiler::GccForNvidia, source, &[]);
    let report = case.trace(&[&program]);
    let log = succeeded(case.command(&[&program]).env("GOMP_DEBUG", "1").env("DOUBLE_LOG", "1")).stderr;
    let copies = |way: &str| {
        let sizes = log.lines().filter_map(|line| line.strip_prefix(way)?.parse::<u64>().ok());
        sizes.fold((0, 0), |(count, bytes), size| (count + 1, bytes + size))
    };
    let kernels = log.matches("GOMP_OFFLOAD_run: kernel ").count() as u64;
    assert_eq!(
        Totals::of_report(&report),
        Totals { kernels, to_device: copies("double: up "), from_device: copies("double: down ") }
    );
    assert_eq!((&report["complete"], &report["warnings"]), (&json!(true), &json!([])));
    Export::checked(case, TRACE, &[]);
    report
}

#[track_caller]
fn assert_fell_back(report: &Value, regions: u64) {
    assert_eq!(
        (Totals::of_report(report), &report["totals"]["host_fallbacks"]),
        (Totals::default(), &json!(regions))
    );
    assert_eq!(report["lost_events"], 0);
}

/// The mark of its construct, the variable, its map type, and the bytes of all executions.
const MAPS_IN_C: [(&str, &str, &str, u64); 11] = [
    ("data", "a", "to", 40_000),
    ("data", "b", "from", 40_000),
    ("step", "table", "to", 120_000),
    ("step", "local", "to", 120_000),
    ("update", "b", "from", 240),
    ("pointers", "a", "to", 40_000),
    ("pointers", "b", "from", 39_992),
    ("global", "factor", "to", 8),
    ("then", "a", "tofrom", 40_000),
    ("enter", "z", "to", 40_000),
    ("exit", "z", "always from", 40_000),
];

const MAPS_IN_FORTRAN: [(&str, &str, &str, u64); 6] = [
    ("step", "assumed", "tofrom", 40_000),
    ("step", "explicit", "to", 40_000),
    ("data", "matrix", "to", 40_000),
    ("data", "shared", "to", 40_000),
    ("data", "other", "from", 40_000),
    ("member", "part%weights", "tofrom", 40_000),
];

#[track_caller]
fn assert_maps(report: &Value, table: &str, source: &str, maps: &[(&str, &str, &str, u64)]) {
    for (mark, variable, map_type, bytes) in maps {
        let pattern =
            json!({"line": line(source, mark), "variable": variable, "map_type": map_type, "bytes": bytes});
        let ways = if table == "transfers" && *map_type == "tofrom" { 2 } else { 1 };
        assert_eq!(rows(report, table, pattern.clone()).len(), ways, "{pattern} in {:#}", report[table]);
    }
}

#[test]
fn on_the_host_regions_fall_back_and_nothing_moves() {
    for level in ["-O0", "-O2"] {
        let case = Case::default();
        let report = case.trace(&[build(&case, CONSTRUCTS, &[level])]);
        assert_fell_back(&report, 9);
        let regions =
            [("step", 3), ("pointers", 1), ("members", 1), ("then", 1), ("else", 2), ("declined", 1)];
        let expected =
            regions.map(|(mark, count)| ("host_fallback", "", line(CONSTRUCTS, mark) as u64, count));
        assert_eq!(verdicts(&report), expected);
        row(&report, "kernels", json!({"name": "solve", "line": line(CONSTRUCTS, "step"), "count": 3}));
        assert_maps(&report, "host_maps", CONSTRUCTS, &MAPS_IN_C);
        assert_maps(
            &report,
            "host_maps",
            CONSTRUCTS,
            &[("members", "grid->cells", "tofrom", 40_000), ("members", "grid->n", "tofrom", 4)],
        );
        assert_eq!((&report["devices"], &report["warnings"]), (&json!([]), &json!([])));
        Export::checked(&case, TRACE, &[]);
    }
}

#[test]
fn on_a_gpu_real_moves_join_their_constructs_and_variables() {
    let case = on_nvidia();
    let report = trace_on_gpu(&case, CONSTRUCTS);
    assert_maps(&report, "transfers", CONSTRUCTS, &MAPS_IN_C);
    let step = line(CONSTRUCTS, "step");
    row(
        &report,
        "kernels",
        json!({"name": "solve", "line": step, "count": 3, "total_ns": 60_000, "teams": [4, 1, 1]}),
    );
    row(&report, "kernels", json!({"line": line(CONSTRUCTS, "declined"), "host_fallbacks": 1}));
    row(
        &report,
        "transfers",
        json!({"api": "omp_target_memcpy", "line": line(CONSTRUCTS, "memcpy"), "bytes": 800}),
    );
    let sent = rows(&report, "transfers", json!({"line": step, "direction": "to_device"}));
    assert!(
        sent.iter()
            .filter_map(|row| row["variable"].as_str())
            .any(|name| name.starts_with("(packed: ") && name.contains("small")),
        "{sent:#?}"
    );
    row(&report, "devices", json!({"name": "test double", "kernels": 8}));
    row(&report, "memory", json!({"variable": "local", "allocations": 3, "peak_bytes": 40_000}));
    row(
        &report,
        "findings",
        json!({"kind": "repeated_allocation", "variable": "table", "line": step, "count": 2}),
    );
    // The host changes these before each step, and all is released.
    for (kind, variable, ..) in verdicts(&report) {
        assert!(
            kind != "unreleased_mapping"
                && (kind == "repeated_allocation" || !["table", "local", "sum"].contains(&variable)),
            "{kind} {variable}"
        );
    }
}

#[test]
fn each_variable_lies_where_libgomp_copies_it() {
    const LAYOUT: &str = "gomp/layout.c";
    let case = on_nvidia();
    let report = trace_on_gpu(&case, LAYOUT);
    let (mut places, mut compared) = (std::collections::HashMap::new(), 0);
    for event in events(&case) {
        if let Kind::Allocation(allocation) = event.kind {
            places.insert((event.call, allocation.mapping.host_address), allocation.mapping.device_address);
        }
    }
    for event in events(&case) {
        if let Kind::Transfer(copy) = event.kind
            && let Some(place) = places.get(&(event.call, copy.mapping.host_address))
        {
            assert_eq!(*place, copy.mapping.device_address, "{event:?}");
            compared += 1;
        }
    }
    assert!(rows(&report, "findings", json!({"kind": "unreleased_mapping"})).is_empty());
    // Three variables go up alone, and four come back.
    assert_eq!((places.len(), compared), (9, 7));
    row(
        &report,
        "transfers",
        json!({"line": line(LAYOUT, "enter"), "variable": "(packed: parts.tag, parts.weights)"}),
    );
}

#[test]
fn each_item_of_an_iterator_is_a_map() {
    let case = Case::default();
    let report = case.trace(&[build(&case, "gomp/iterator.c", &[])]);
    row(&report, "host_maps", json!({"map_type": "to", "count": 3, "bytes": 240}));
}

#[test]
fn a_gpu_that_shares_the_hosts_memory_has_a_warning() {
    let case = on_nvidia();
    let plugin = copy_of(&case, "libgomp-plugin-nvptx.so");
    let flags = ["-shared", "-fPIC", "-Wl,--no-as-needed", &plugin];
    case.build_as("libgomp-plugin-nvptx.so.1", Compiler::Plain, "gomp/sharing.c", &flags);
    let folders = std::env::join_paths([case.path(""), NVIDIA.clone()]).unwrap();
    let case = case.with("LD_LIBRARY_PATH", folders);
    let report = case.trace(&[case.build_as("program", Compiler::GccForNvidia, "gomp/layout.c", &[])]);
    assert_eq!((&report["totals"]["kernels"], &report["totals"]["host_fallbacks"]), (&json!(2), &json!(0)));
    assert_warns(&report, "unified shared memory");
}

#[test]
fn a_gpu_without_code_for_a_region_leaves_it_to_the_host() {
    let case = on_nvidia().with("OMP_TARGET_OFFLOAD", "default");
    let report = case.trace(&[build(&case, "hazards/plain.c", &[]), "7".into()]);
    assert_fell_back(&report, 7);
}

#[test]
fn without_cupti_kernels_are_counted_and_moves_unknown() {
    let case = on_nvidia().with("OFFSCOPE_CUPTI", "/nonexistent/libcupti.so");
    let report = case.trace(&[case.build_as("program", Compiler::GccForNvidia, CONSTRUCTS, &[])]);
    let step = json!({"line": line(CONSTRUCTS, "step"), "count": 3, "host_fallbacks": 0, "total_ns": null, "teams": [4, 1, 1]});
    row(&report, "kernels", step);
    assert!(report["totals"]["to_device"]["bytes"].is_null());
    assert_warns(&report, "libgomp does not tell what it moves");
}

#[test]
fn fortran_and_cpp_have_their_names() {
    const MEMBERS: &str = "gomp/members.cpp";
    for level in ["-O0", "-O2"] {
        let case = Case::default();
        let report = case.trace(&[build(&case, ARRAYS, &[level])]);
        assert_maps(&report, "host_maps", ARRAYS, &MAPS_IN_FORTRAN);
        row(&report, "kernels", json!({"name": "fields::step", "line": line(ARRAYS, "step")}));

        let report = case.trace(&[build(&case, MEMBERS, &[level])]);
        let maps = [
            ("this", "values", "to", 40_000),
            ("reference", "array", "tofrom", 20_000),
            ("lambda", "data", "tofrom", 800),
        ];
        // The optimiser loses `this`, and no region uses the data.
        assert_maps(&report, "host_maps", MEMBERS, &maps[usize::from(level == "-O2")..]);
        row(&report, "kernels", json!({"name": "demo::scale<float>", "line": line(MEMBERS, "reference")}));
    }
    let case = on_nvidia();
    let program = case.build_as("program", Compiler::GccForNvidia, ARRAYS, &[]);
    assert_maps(&case.trace(&[program]), "transfers", ARRAYS, &MAPS_IN_FORTRAN);
}

#[test]
fn flang_names_allocatable_arrays_sections_and_members() {
    const SOURCE: &str = "gomp/flang.f90";
    let case = Case::default();
    let flags = [
        "-g",
        "-fopenmp",
        "-fopenmp-targets=x86_64-pc-linux-gnu",
        "-Wl,-rpath,/usr/lib/llvm-22/lib",
        "-o",
        "flang",
    ];
    succeed(case.command(&["flang-22"]).args(flags).arg(checkout("tests/programs").join(SOURCE)));
    let report = case.trace_exactly(&["./flang"]);
    // With each comes its descriptor.
    let arrays = [
        ("whole", 8_000),
        ("matrix(:,2:51)", 40_000),
        ("fixed(11:310)", 2_400),
        ("x%inline", 4_000),
        ("x%first", 16_000),
        ("x%second", 24_000),
    ];
    for (name, bytes) in arrays {
        let sent = number(&row(&report, "variables", json!({"name": name}))["to_device"]["bytes"]);
        assert!((0.0..200.0).contains(&(sent - f64::from(bytes))), "{name}: {sent}");
    }
    assert_eq!(rows(&report, "variables", json!({"name": null})), [&Value::Null; 0]);
}

#[test]
fn the_fortran_example_has_its_finding_and_its_fix_has_none() {
    let (host, gpu) = (Case::default(), on_nvidia());
    let [wasteful, fixed] = ["wasteful", "fixed"].map(|version| {
        let program = compile(
            Compiler::GccForNvidia,
            &format!("examples/heat/{version}.f90"),
            &["-g"],
            &gpu.path(version),
        );
        let (output, report) = host.compare(&[], &[&program]);
        assert_fell_back(&report, 100);
        (output.stdout, gpu.trace(&[program]))
    });
    assert_eq!(wasteful.0, fixed.0);
    row(
        &wasteful.1,
        "findings",
        json!({"kind": "duplicate_transfer", "variable": "k", "count": 99, "bytes": 99 << 19}),
    );
    // The double's kernels compute nothing, so the result comes back as it went.
    let kinds: Vec<_> = verdicts(&fixed.1).into_iter().map(|(kind, variable, ..)| (kind, variable)).collect();
    assert_eq!(kinds, [("round_trip", "u")]);
}

#[test]
fn a_region_on_the_host_is_timed() {
    let case = Case::default();
    let printed = succeeded(&mut case.tracing(&[], &[build(&case, "gomp/timed.c", &[])])).stdout;
    let (report, around) = (case.report(TRACE), printed.trim().parse::<f64>().unwrap());
    let time = number(&report["kernels"][0]["total_ns"]);
    assert!(29.99e6 < time && time < around * 1.001, "{time} {around}");
    assert_eq!(
        (number(&report["time"]["kernels_ns"]), number(&report["findings"][0]["cost_ns"])),
        (time, time)
    );
}

#[test]
fn work_that_is_put_off_keeps_its_line() {
    const NOWAIT: &str = "hazards/nowait.c";
    let case = Case::default();
    let report = case.trace(&[build(&case, NOWAIT, &[])]);
    for mark in ["a", "b"] {
        row(&report, "kernels", json!({"line": line(NOWAIT, mark), "count": 20}));
    }

    let report = case.trace(&[build(&case, DEFERRED, &[])]);
    assert_fell_back(&report, 2);
    Export::checked(&case, TRACE, &[]);
    // The wait for the host's task is no part of the region.
    let events = events(&case);
    let body = events.iter().find(|event| matches!(event.kind, Kind::HostFallback { .. })).unwrap();
    assert!((body.start - events[0].start).0 >= 50_000_000);

    let case = on_nvidia();
    let report = case.trace(&[case.build_as("program", Compiler::GccForNvidia, DEFERRED, &[])]);
    row(&report, "transfers", json!({"variable": "a", "line": line(DEFERRED, "update"), "bytes": 40_000}));
    row(&report, "kernels", json!({"line": line(DEFERRED, "later"), "count": 1}));
}

#[test]
fn any_build_gives_the_right_line_or_none() {
    let case = Case::default();
    let program = build(&case, CONSTRUCTS, &["-g0"]);
    let report = case.trace(&[&program]);
    assert_eq!(rows(&report, "kernels", json!({"name": "solve", "line": null})).len(), 3);
    row(&report, "host_maps", json!({"variable": "table", "map_type": "to"}));
    assert_warns(&report, "-g");

    succeed(&mut case.command(&["strip", &program]));
    let report = case.trace(&[&program]);
    assert_fell_back(&report, 9);
    assert_eq!(rows(&report, "kernels", json!({"line": null})).len(), 6);

    for flags in [&["-gz"][..], &["-gdwarf-4"], &["-fno-plt", "-O3"]] {
        case.trace(&[build(&case, CONSTRUCTS, flags)]);
        // What was read during the run outlasts the file.
        build(&case, "hazards/plain.c", &[]);
        assert_maps(&case.report(TRACE), "host_maps", CONSTRUCTS, &MAPS_IN_C[2..4]);
    }
}

#[test]
fn two_runtimes_make_one_trace() {
    const MIXED: &str = "gomp/mixed.c";
    let case = Case::default();
    let library = case.build_as("libmixed.so", Compiler::Gcc, MIXED, &["-shared", "-fPIC", "-DLIBRARY"]);
    let report = case.trace_exactly(&[case.build(MIXED, &[&library])]);
    row(&report, "processes", json!({"kernels": 2}));
    row(&report, "kernels", json!({"line": line(MIXED, "gcc"), "host_fallbacks": 1}));
    row(&report, "kernels", json!({"line": line(MIXED, "llvm"), "host_fallbacks": 0}));
    assert_eq!(report["totals"]["allocations"]["bytes"], 4 + 64);
    Export::checked(&case, TRACE, &[]);
}

#[test]
fn counters_and_atomics_cover_the_threads_of_a_region() {
    let case = Case::default();
    let trace = |version: &str, option: &str| {
        let program =
            compile(Compiler::Gcc, &format!("examples/histogram/{version}.c"), &["-g"], &case.path(version));
        let (output, report) = case.compare(&[option], &[program]);
        assert!(output.status.success());
        report
    };
    let report = trace("contended", "--atomics");
    row(&report, "findings", json!({"kind": "atomic_contention", "variable": "bins"}));
    // libgomp starts new threads for each region.
    assert!(number(&report["kernels"][0]["atomics"][0]["threads"]) >= 2.0);
    assert!(
        rows(&trace("private", "--atomics"), "findings", json!({"kind": "atomic_contention"})).is_empty()
    );

    let report = trace("contended", "--counters");
    row(&report, "kernels", json!({"counted_launches": 10}));
}

#[test]
fn doctor_traces_a_program_of_gcc() {
    let case = Case::default();
    let has_line = |text: String, start: &str, part: &str| {
        assert!(text.lines().any(|line| line.starts_with(start) && line.contains(part)), "{text}")
    };
    let doctor = |case: &Case| succeeded(&mut case.offscope(&["doctor"])).stdout;
    has_line(doctor(&case), "ok  GCC OpenMP", "on the host");
    has_line(doctor(&case.with("PATH", "")), "no  GCC OpenMP", "apt-get install gcc");
}

#[test]
fn a_constructor_may_wait_for_threads_that_offload() {
    const WARM: &str = "gomp/warm.c";
    let case = Case::default();
    let opener = case.build_as("opener", Compiler::Plain, "gomp/opener.c", &[]);
    for compiler in [Compiler::Gcc, Compiler::Llvm22] {
        let library = case.build_as("warm.so", compiler, WARM, &LIBRARY);
        row(&case.trace(&[&opener, &library]), "kernels", json!({"line": line(WARM, "worker"), "count": 1}));
    }
    // Where two libraries have the functions, the caller's other imports tell which it means.
    let copy = copy_of(&case, "libgomp.so");
    let library = case.build_as("warm.so", Compiler::Gcc, WARM, &LIBRARY);
    assert_fell_back(&case.trace(&[&opener, &copy, &library]), 2);
}

#[test]
fn routines_that_are_tail_called_reach_libgomp_and_the_trace() {
    const WRAPPERS: &str = "gomp/wrappers.c";
    let flags = ["-shared", "-fPIC", "-DLIBRARY"];
    let case = on_nvidia();
    let library = case.build_as("libwrappers.so", Compiler::Gcc, WRAPPERS, &flags);
    let report =
        case.trace(&[case.build_as("opener", Compiler::Plain, "gomp/opener.c", &[]), library.clone()]);
    row(&report, "memory", json!({"allocations": 1, "peak_bytes": 400}));
    row(&report, "transfers", json!({"api": "omp_target_memcpy", "bytes": 400}));

    // LLVM's runtime must not get the call.
    let case = Case::default();
    let report = case.trace_exactly(&[case.build(WRAPPERS, &[&library])]);
    assert_eq!(report["totals"]["allocations"]["bytes"], 4);
}

#[test]
fn routines_that_libgomp_lacks_work_on_the_device() {
    const NEWER: &str = "gomp/newer.c";
    let (host, gpu) = (Case::default(), on_nvidia());
    let program = build(&host, NEWER, &[]);
    for case in [&host, &gpu] {
        succeeded(&mut case.tracing(&[], &[&program, "required"]));
    }
    let report = gpu.report(TRACE);
    for (mark, direction, bytes) in [("fill", "to_device", 1000), ("copy", "from_device", 200)] {
        row(&report, "transfers", json!({"line": line(NEWER, mark), "direction": direction, "bytes": bytes}));
    }
}

const STOP: &str = "gomp/stop.f90";

#[test]
fn a_region_that_ends_the_program_is_recorded() {
    let case = Case::default();
    let (output, report) = case.compare(&[], &[build(&case, STOP, &[])]);
    assert_eq!(output.status.code(), Some(3));
    row(&report, "kernels", json!({"line": line(STOP, "last"), "host_fallbacks": 1}));
}

#[test]
fn members_of_a_common_block_have_their_names() {
    for level in ["-O0", "-O2"] {
        let case = Case::default();
        let (_, report) = case.compare(&[], &[build(&case, STOP, &[level])]);
        assert_maps(
            &report,
            "host_maps",
            STOP,
            &[
                ("data", "second", "to", 320),
                ("last", "first", "tofrom", 120),
                ("last", "store_", "implicit tofrom", 448),
            ],
        );
    }
}

#[test]
fn a_static_libgomp_runs_unharmed_and_unseen() {
    let case = Case::default();
    let archive = succeeded(&mut case.command(&["gcc", "-print-file-name=libgomp.a"])).stdout;
    let report = case.trace(&[build(&case, "hazards/plain.c", &[archive.trim()]), "7".into()]);
    assert_warns(&report, "the trace is empty");
}
