//! Time in MPI, named ranges, pauses and call paths.

use offscope_tests::case::{Case, TRACE, run, succeeded};
use offscope_tests::compile::{BOTH_LLVMS, Compiler};
use offscope_tests::doubles::{NVIDIA, on_nvidia};
use offscope_tests::json::{assert_warns, number, row, rows, verdicts};
use offscope_tests::mpi::{BOTH_MPIS, Mpi};
use offscope_tests::oracle::line;
use offscope_tests::paths::{checkout, tool};
use offscope_tests::perfetto::Export;
use serde_json::{Value, json};

const HALO: &str = "phases/halo.c";
const RANGES: &str = "phases/ranges.c";
const LIBRARY: [&str; 4] = ["-Iinclude", "-DLIBRARY", "-shared", "-fPIC"];

/// Returns what the job printed on each stream.
fn launch(case: &Case, mpi: Mpi, ranks: u32, words: &[&str]) -> (String, String) {
    let words = [mpi.launcher(ranks), words.iter().map(|word| word.to_string()).collect()].concat();
    let output = succeeded(&mut case.tracing(&[], &words));
    (output.stdout, output.stderr)
}

/// The calls to MPI in the export, as `name,count`.
fn calls(case: &Case) -> Vec<String> {
    Export::checked(case, TRACE, &[])
        .rows("SELECT name, count(*) FROM slice WHERE category = 'mpi' GROUP BY 1 ORDER BY 1")
        .iter()
        .map(|row| row.replace('"', ""))
        .collect()
}

fn filtered(case: &Case, range: &str) -> Value {
    serde_json::from_str(
        &succeeded(&mut case.offscope(&["report", "--json", "--range", range, TRACE])).stdout,
    )
    .unwrap()
}

/// The path, closings and kernels of each range.
fn ranges(report: &Value) -> Vec<String> {
    let describe = |range: &Value| {
        let path: Vec<_> =
            range["path"].as_array().unwrap().iter().map(|name| name.as_str().unwrap()).collect();
        format!("{} {} {}", path.join("/"), range["count"], range["kernels"])
    };
    let mut ranges: Vec<_> = report["ranges"].as_array().unwrap().iter().map(describe).collect();
    ranges.sort();
    ranges
}

fn build_with_nvtx(case: &Case) -> String {
    case.build(RANGES, &["-Iinclude", "-DNVTX", &format!("-I{}", tool("nvtx/nvidia/cu13/include").display())])
}

#[test]
fn a_halo_wait_is_not_host_work_and_makes_no_straggler() {
    for mpi in BOTH_MPIS {
        let case = Case::default();
        let (printed, _) = launch(&case, mpi, 3, &[&mpi.build(&case, HALO, &["-Iinclude", "-Wl,-z,now"])]);
        let report = case.report(TRACE);
        let waits: Vec<_> = printed.lines().map(|line| line.split_once(' ').unwrap()).collect();
        assert_eq!(waits.len(), 3);
        for (rank, waited) in waits.into_iter().filter(|(rank, _)| *rank != "1") {
            let (rank, waited): (u32, f64) = (rank.parse().unwrap(), waited.parse().unwrap());
            let time = &row(&report, "processes", json!({"rank": rank}))["time"];
            assert!(
                number(&time["mpi_ns"]) > 0.9 * waited && number(&time["host_ns"]) < waited,
                "{waited}: {time}"
            );
        }
        let stragglers = &report["ranks"];
        row(stragglers, "stragglers", json!({"rank": 1, "mostly": "kernels"}));
        assert_eq!(rows(stragglers, "stragglers", json!({})).len(), 1, "{stragglers}");
        let exchange = row(&report, "ranges", json!({"name": "exchange", "count": 3}));
        assert!(number(&exchange["mpi_ns"]) > 0.8 * number(&exchange["wall_ns"]), "{exchange}");
        let expected =
            ["Barrier", "Finalize", "Init", "Send", "Sendrecv", "Wait"].map(|name| format!("MPI_{name},3"));
        assert_eq!(calls(&case), expected, "{mpi:?}");
        let lines = "SELECT DISTINCT extract_arg(arg_set_id, 'debug.line') FROM slice \
            WHERE name IN ('MPI_Barrier', 'MPI_Wait') ORDER BY 1";
        assert_eq!(
            Export::checked(&case, TRACE, &[]).rows(lines),
            ["early", "wait"].map(|mark| line(HALO, mark).to_string())
        );
    }
}

#[test]
fn each_fortran_binding_counts_a_call_once() {
    for (mpi, compiler) in BOTH_MPIS.into_iter().zip(["mpif90.mpich", "mpif90.openmpi"]) {
        for binding in ["-DBINDING=mpi", "-DBINDING=mpi_f08"] {
            let case = Case::default()
                .with("OMP_TARGET_OFFLOAD", "default")
                .with("MPICH_FC", "gfortran-12")
                .with("OMPI_FC", "gfortran-12");
            let sources = ["include/offscope.f90", "tests/programs/phases/ring.F90"].map(checkout);
            succeeded(
                case.command(&[compiler, binding, "-g", "-fopenmp", "-foffload=disable", "-o", "ring"])
                    .args(sources),
            );
            launch(&case, mpi, 2, &["./ring"]);
            let expected = ["Barrier", "Finalize", "Init", "Sendrecv"].map(|name| format!("MPI_{name},2"));
            assert_eq!(calls(&case), expected, "{mpi:?} {binding}");
            assert_eq!(ranges(&case.report(TRACE)), ["ring 2 0"]);
        }
    }
}

#[test]
fn a_pmpi_tool_goes_on_working_wherever_it_lies() {
    for mpi in BOTH_MPIS {
        let case = Case::default();
        let tool = case.path("libtool.so").to_str().unwrap().to_owned();
        std::fs::rename(mpi.build(&case, "phases/tool.c", &LIBRARY), &tool).unwrap();
        let check = |case: &Case, program: String| {
            assert_eq!(launch(case, mpi, 2, &[&program]).1.matches("the tool waits").count(), 2, "{mpi:?}");
            assert!(calls(case).contains(&"MPI_Wait,2".into()), "{mpi:?}");
        };
        check(&case, mpi.build(&case, HALO, &["-Iinclude", &tool]));
        check(&case, mpi.build(&case, HALO, &["-Iinclude", "tests/programs/phases/tool.c"]));
        let program = mpi.build(&case, HALO, &["-Iinclude"]);
        check(&case.with("LD_PRELOAD", &tool), program);
    }
}

#[test]
fn an_mpi_that_is_loaded_locally_is_found() {
    for mpi in BOTH_MPIS {
        let case = Case::default();
        let opener = case.build_as("opener", Compiler::Plain, "phases/opener.c", &[]);
        launch(&case, mpi, 2, &[&opener, &mpi.build(&case, HALO, &LIBRARY)]);
        assert!(calls(&case).contains(&"MPI_Wait,2".into()), "{mpi:?}");
    }
}

#[test]
fn a_process_that_never_offloads_leaves_no_files() {
    let case = Case::default();
    launch(&case, Mpi::Mpich, 2, &[&Mpi::Mpich.build(&case, HALO, &["-Iinclude"]), "idle"]);
    assert_eq!((case.files("events"), case.files("live")), (vec![], vec![]));
    for words in [
        [&case.build_as("probe", Compiler::Plain, "phases/probe.c", &[]), ""],
        [&build_with_nvtx(&case), "idle"],
    ] {
        case.trace(&words);
        assert_eq!((case.files("events"), case.files("live")), (vec![], vec![]));
    }
}

#[test]
fn each_interface_gives_the_same_ranges() {
    let case = Case::default();
    let double = case.build_as("libroctx64.so", Compiler::Plain, "phases/roctx_double.c", &LIBRARY);
    for program in [
        case.build_as("own", Compiler::Llvm22, RANGES, &["-Iinclude", "-no-pie"]),
        case.build_as("roctx", Compiler::Llvm22, RANGES, &["-Iinclude", "-DROCTX", &double]),
        build_with_nvtx(&case),
    ] {
        let report = case.trace_exactly(&[&program]);
        assert_eq!(
            ranges(&report),
            ["read \x1b[31minput 1 0", "run 1 10", "run/report 3 3", "run/solve 3 6"],
            "{program}"
        );
        let solve = row(&report, "ranges", json!({"name": "solve"}));
        assert_eq!((&solve["transfers"]["count"], &solve["transfers"]["bytes"]), (&json!(12), &json!(4800)));
        let walls = row(&report, "ranges", json!({"name": "report"}))["wall_ns"].as_u64().unwrap();
        let drawn = "SELECT sum(s.dur) FROM slice s JOIN slice p ON p.id = s.parent_id \
            WHERE s.category = 'range' AND s.name = 'report' AND p.name = 'run'";
        assert!(walls >= 60_000_000);
        assert_eq!(Export::checked(&case, TRACE, &[]).number(drawn), walls);
    }
    let text = case.text();
    assert!(text.contains("\n    solve  ") && !text.contains('\x1b'), "{text}");
}

#[test]
fn a_report_keeps_to_a_range() {
    let case = Case::default();
    let whole = case.trace(&[&case.build(RANGES, &["-Iinclude"])]);
    for (range, kernels) in [("run", 10), (" Run / solve", 6), ("re*", 3)] {
        assert_eq!(filtered(&case, range)["totals"]["kernels"], kernels, "{range}");
    }
    let (part, solve) = (filtered(&case, "solve"), row(&whole, "ranges", json!({"name": "solve"})));
    assert_eq!(
        (&part["time"]["wall_ns"], &part["time"]["kernels_ns"]),
        (&solve["wall_ns"], &solve["kernels_ns"])
    );
    Export::checked(&case, TRACE, &["--range", "solve"]);
    let refused = run(&mut case.offscope(&["report", "--range", "solv", TRACE]));
    assert!(refused.status.code() == Some(2) && refused.stderr.contains("\"solve\""), "{refused:?}");
}

#[test]
fn ranges_stand_domains_depth_forks_and_a_kill() {
    let case = Case::default();
    let program = build_with_nvtx(&case);
    let of = |mode| case.compare(&[], &[&program[..], mode]).1;
    let has =
        |report: &Value, range: &str| assert!(ranges(report).contains(&range.into()), "{:?}", ranges(report));
    let report = of("domains");
    has(&report, "run/library:call 0 1");
    has(&report, "library:call 1 1");
    let report = of("deep");
    has(&report, "run/deep 1 1");
    has(&report, "run 1 12");
    assert_warns(&report, "nested more than 64 deep");
    has(&of("forks"), "run/solve 4 7");
    let report = of("killed");
    has(&report, "run 0 10");
    assert!(row(&report, "ranges", json!({"name": "run"}))["wall_ns"].is_null());
}

#[test]
fn a_pause_hides_its_work_and_leaves_no_false_finding() {
    const PAUSED: &str = "phases/paused.c";
    for compiler in BOTH_LLVMS {
        let case = Case::default();
        let report = case.trace(&[&case.build_as("paused", compiler, PAUSED, &[])]);
        assert_eq!(row(&report, "kernels", json!({"count": 1}))["line"], line(PAUSED, "seen"));
        assert_eq!(
            json!([report["totals"]["to_device"]["count"], report["lost_events"], report["complete"]]),
            json!([3, 0, true])
        );
        assert_eq!(verdicts(&report), []);
        let device = row(&report, "devices", json!({"kernels": 1}));
        let paused = number(&report["paused_ns"]);
        assert!(paused >= 1e9 && number(&device["longest_idle"]["duration_ns"]) < 1e9, "{device}");
        assert!(number(&report["time"]["host_ns"]) < paused && device["peak_bytes"].is_null());
        let drawn = Export::checked(&case, TRACE, &[])
            .number("SELECT sum(dur) FROM slice WHERE name = 'recording is paused'");
        assert_eq!(drawn as f64, paused);
    }
}

#[test]
fn work_in_a_queue_goes_with_its_launch() {
    const QUEUED: &str = "phases/queued.c";
    let case = Case::default();
    let cache = case.path("cache");
    let case = case.with("POCL_CACHE_DIR", cache);
    let (_, report) = case.compare(
        &["--callers"],
        &[&case.build_as("queued", Compiler::Plain, QUEUED, &["-Iinclude", "-lOpenCL"])],
    );
    assert_eq!(ranges(&report), ["launch 1 1", "wait 1 0"]);
    assert_eq!(
        json!([report["totals"]["kernels"], report["lost_events"], report["complete"]]),
        json!([3, 0, true])
    );
    row(&report, "call_paths", json!({"kernel": "slow", "line": line(QUEUED, "before"), "count": 1}));
    assert_eq!(filtered(&case, "launch")["totals"]["kernels"], 1);
}

#[test]
fn on_the_double_of_cuda_too_work_goes_with_its_launch() {
    const STREAMS: &str = "phases/streams.c";
    let (case, flags) = (on_nvidia(), ["-Iinclude", "-L", NVIDIA.to_str().unwrap(), "-lcuda"]);
    let (_, report) =
        case.compare(&["--callers"], &[&case.build_as("streams", Compiler::Plain, STREAMS, &flags)]);
    assert_eq!(ranges(&report), ["launch 1 1"]);
    assert_eq!(
        json!([report["totals"]["kernels"], report["lost_events"], report["complete"]]),
        json!([2, 0, true])
    );
    row(&report, "call_paths", json!({"kernel": "before", "line": line(STREAMS, "before"), "count": 1}));
}

#[test]
fn call_paths_tell_apart_the_kernels_of_one_header_line() {
    const CALLERS: &str = "phases/callers.cpp";
    for level in ["-O0", "-O2"] {
        let case = Case::default();
        let program = case.build(CALLERS, &["-Iinclude", level]);
        assert_eq!(case.trace(&[&program])["call_paths"], json!([]));
        let (_, report) = case.compare(&["--callers"], &[&program]);
        assert_eq!(rows(&report, "kernels", json!({"line": line("phases/forall.hpp", "kernel")})).len(), 2);
        let own_lines = |path: &Value| {
            let frames = path["frames"].as_array().unwrap().iter();
            let own = frames
                .filter(|frame| frame["file"].as_str().is_some_and(|file| file.ends_with("callers.cpp")));
            let lines: Vec<_> = own.map(|frame| frame["line"].as_u64().unwrap()).collect();
            assert_eq!(path["line"], lines[0]);
            (lines, path["count"].as_u64().unwrap())
        };
        let mut paths: Vec<_> = report["call_paths"].as_array().unwrap().iter().map(own_lines).collect();
        paths.sort();
        let [smooth, thrice, once, direct] =
            ["smooth", "thrice", "once", "direct"].map(|mark| line(CALLERS, mark) as u64);
        assert_eq!(paths, [(vec![smooth, thrice], 3), (vec![smooth, once], 1), (vec![direct], 1)], "{level}");
        assert!(case.text().contains(&format!("from callers.cpp:{thrice} in main")), "{}", case.text());
    }
}
