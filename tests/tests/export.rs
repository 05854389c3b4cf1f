//! The Perfetto export, and the filters that it shares with the report. `Export::checked` holds
//! every export against the report, in Perfetto's own trace processor.

use offscope_tests::case::{Case, TRACE, run, succeeded};
use offscope_tests::json::{number, row, rows};
use offscope_tests::oracle::line;
use offscope_tests::paths::checkout;
use offscope_tests::perfetto::Export;
use offscope_trace::chunk::{self, Content, Label};
use offscope_trace::codec::{Encoder, MAX_EVENT_BYTES};
use offscope_trace::definition::{Definition, End, Process};
use offscope_trace::event::{Event, Expects, Geometry, Kernel, Kind, Lane, Timing};
use offscope_trace::units::{CallId, DeviceId, NameId, Nanos, SiteId};
use serde_json::{Value, json};
use std::fs;

const CONSTRUCTS: &str = "openmp/constructs.c";
const PLAIN: &str = "hazards/plain.c";

fn filtered(case: &Case, filters: &[&str]) -> Value {
    serde_json::from_str(&succeeded(case.offscope(&["report", "--json", TRACE]).args(filters)).stdout)
        .unwrap()
}

#[test]
fn constructs_nest_their_operations() {
    let case = Case::default();
    case.trace(&[case.build(CONSTRUCTS, &[])]);
    let export = Export::checked(&case, TRACE, &[]);
    let construct = format!("target at constructs.c:{}", line(CONSTRUCTS, "loop"));
    let parts = export.rows(&format!(
        "SELECT s.name, extract_arg(s.arg_set_id, 'debug.map_type'), extract_arg(s.arg_set_id, 'debug.bytes') FROM slice s
         WHERE parent_id = (SELECT max(id) FROM slice WHERE name = '{construct}') ORDER BY ts"
    ));
    assert_eq!(
        parts,
        [
            "allocate b[0:n],from,4000",
            "allocate a[0:n],to,4000",
            "a[0:n] to device,to,4000",
            "launch,,",
            "b[0:n] from device,from,4000",
            "free,,",
            "free,,"
        ]
    );

    let kernel = "SELECT s.name, t.name, device.name, extract_arg(s.arg_set_id, 'debug.teams'), extract_arg(s.arg_set_id, 'debug.trip_count')
        FROM slice s JOIN track t ON s.track_id = t.id JOIN track device ON t.parent_id = device.id WHERE category = 'kernel' ORDER BY ts LIMIT 1";
    assert_eq!(
        export.rows(kernel),
        [format!("main:{},Kernels,Device 0: host plugin,2 × 1 × 1,1000", line(CONSTRUCTS, "loop"))]
    );

    let memory = "SELECT CAST(value AS INT) FROM counter c JOIN track t ON c.track_id = t.id JOIN track device ON t.parent_id = device.id
        WHERE t.name = 'Memory in use' AND device.name GLOB 'Device 0*' ORDER BY ts";
    let memory: Vec<u64> = export.rows(memory).iter().map(|value| value.parse().unwrap()).collect();
    assert_eq!((memory.iter().max(), memory.last()), (Some(&8020), Some(&0)));
}

#[test]
fn nowait_and_fallbacks() {
    for source in ["hazards/nowait.c", "openmp/fallback.c", "openmp/routines.c"] {
        let case = Case::default();
        case.trace(&[case.build(source, &[])]);
        Export::checked(&case, TRACE, &[]);
    }
}

#[test]
fn a_killed_program_shows_how_and_where() {
    let case = Case::default();
    case.compare(&[], &[case.build("hazards/hang.c", &[])]);
    let warnings = Export::checked(&case, TRACE, &[])
        .rows("SELECT name, dur > 299e6 FROM slice WHERE category = 'warning' ORDER BY ts");
    let unfinished = format!("unfinished target at hang.c:{},1", line("hazards/hang.c", "hang"));
    assert_eq!(warnings, [&unfinished, "the process was killed by SIGKILL,0"]);
}

#[test]
fn many_threads_at_once_stay_in_order() {
    let case = Case::default();
    succeeded(&mut case.tracing(&[], &[&case.build("../../benchmarks/programs/tiny.c", &[]), "48000", "16"]));
    let export = Export::checked(&case, TRACE, &[]);
    assert_eq!(
        export.number("SELECT count(*) FROM slice WHERE category = 'transfer' AND depth = 1"),
        3 * 48_000
    );
    assert_eq!(export.number("SELECT count(*) FROM track WHERE name = 'Overlapping'"), 0);
}

#[test]
fn a_process_that_calls_exec_is_two() {
    let case = Case::default();
    case.compare(&[], &[&case.build("hazards/ending.c", &[]), "again", "20000"]);
    assert_eq!(
        Export::checked(&case, TRACE, &[]).number("SELECT count(*) FROM process WHERE name = 'ending'"),
        2
    );
}

/// Writes kernels as no runtime could be made to time them: each is a start, a duration and a queue.
fn write_trace(case: &Case, kernels: impl Iterator<Item = (u64, u64, u32)>) {
    const BEGAN: u64 = 1 << 40;
    let mut file = chunk::file_header();
    let mut append = |content, id, count, (earliest, latest), payload: &[u8]| {
        let (header, stored) = chunk::pack(
            &Label { content, id, count, earliest: Nanos(earliest), latest: Nanos(latest) },
            payload,
        );
        file.extend(header.iter().chain(&*stored));
    };
    let kernel = Kind::Kernel(Kernel {
        name: NameId(1),
        timing: Timing::Measured,
        in_graph: false,
        geometry: Geometry::default(),
    });
    let mut events = (1..).zip(kernels).flat_map(|(call, (start, duration, queue))| {
        let (start, duration, call) = (Nanos(BEGAN + start), Nanos(duration), CallId(call));
        let work = Event {
            start,
            duration,
            call,
            site: SiteId::NONE,
            lane: Lane::Queue(queue),
            device: DeviceId::cuda(0),
            kind: kernel,
        };
        [
            work,
            Event {
                duration: Nanos(duration.0 % 3),
                lane: Lane::Thread(1),
                kind: Kind::Submit(Expects::Kernel),
                ..work
            },
        ]
    });
    for id in 1.. {
        let (mut encoder, mut payload, mut count, mut span) =
            (Encoder::default(), Vec::new(), 0, (u64::MAX, 0));
        for event in events.by_ref().take(501) {
            let mut room = [0; MAX_EVENT_BYTES];
            let used = encoder.encode(&event, &mut room);
            payload.extend_from_slice(&room[..used]);
            (count, span) = (count + 1, (span.0.min(event.start.0), span.1.max(event.end().0)));
        }
        if count == 0 {
            break;
        }
        append(Content::Events, id, count, span, &payload);
    }
    let definitions = [
        Definition::Process(Process { pid: 1, started: Nanos(BEGAN), ..Process::default() }),
        Definition::Name(NameId(1), "step".into()),
        Definition::End(End { at: Nanos(BEGAN), status: 0, lost_events: 0 }),
    ];
    append(Content::Definitions, 0, 3, (0, 0), &definitions.map(|definition| definition.to_line()).concat());
    fs::create_dir_all(case.path(TRACE)).unwrap();
    fs::write(case.path(TRACE).join("made.events"), file).unwrap();
}

#[test]
fn kernels_that_overlap_touch_or_take_no_time() {
    let case = Case::default();
    let scramble = |i: u64| i.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40;
    let kernels: Vec<_> = (0..3000)
        .map(|i| (i / 2 + scramble(i) % 40, scramble(i + 7) % 9, scramble(i * 3) as u32 % 2))
        .collect();
    write_trace(&case, kernels.iter().copied());
    let export = Export::checked(&case, TRACE, &[]);
    let mut expected: Vec<_> = kernels
        .iter()
        .map(|(start, duration, queue)| format!("{start},{duration},Stream {queue},{start}"))
        .collect();
    let mut found = export.rows(
        "SELECT s.ts, s.dur, t.name, launch.ts FROM slice s JOIN track t ON s.track_id = t.id
         JOIN flow ON slice_in = s.id JOIN slice launch ON slice_out = launch.id",
    );
    [&mut expected, &mut found].into_iter().for_each(|rows| rows.sort());
    assert_eq!(found, expected);

    let in_flight = |at| {
        kernels.iter().filter(|(start, duration, _)| (*start..start + duration).contains(&at)).count() as u64
    };
    assert_eq!(
        Some(export.number("SELECT CAST(max(value) AS INT) FROM counter")),
        (0..1600).map(in_flight).max()
    );
}

#[test]
fn too_many_slices_are_told_with_a_range_that_fits() {
    let case = Case::default();
    write_trace(&case, (0..5_100_000).map(|i| (1000 * i, 500, 0)));
    let told = succeeded(&mut case.offscope(&["export", TRACE, "-o", "big.pftrace"])).stderr;
    let range: Vec<_> = told.split_once("would fit: ").expect(&told).1.split_whitespace().collect();
    assert!(told.contains("10,200,000 slices"), "{told}");
    assert!((9_990_000.0..=10_000_000.0).contains(&number(&filtered(&case, &range)["events"])));
}

#[test]
fn filters_cut_out_a_part() {
    let case = Case::default().with("PMI_SIZE", "2");
    let programs = [case.build(CONSTRUCTS, &[]), case.build(PLAIN, &[])];
    for (rank, program) in ["0", "1"].into_iter().zip(&programs) {
        succeeded(case.tracing(&[], &[program, "5000"]).env("PMI_RANK", rank));
    }
    let kernels = |filters: &[&str]| {
        Export::checked(&case, TRACE, filters);
        number(&filtered(&case, filters)["totals"]["kernels"])
    };
    assert_eq!(
        [
            kernels(&["--rank", "1"]),
            kernels(&["--device", "2, 3"]),
            kernels(&["--kernel", "MAIN", "--device", "0"])
        ],
        [5000.0, 1.0, 6.0]
    );
    let of_kernels = filtered(&case, &["--kernel", "main"]);
    row(&of_kernels, "transfers", json!({"variable": "b[0:n]", "line": line(CONSTRUCTS, "loop")}));
    assert!(
        rows(&of_kernels, "transfers", json!({"line": line(CONSTRUCTS, "update")})).is_empty()
            && of_kernels["filtered"] == true
    );

    // The two sides of a cut add up, in counts and in time.
    let whole = case.report(TRACE);
    let cut = Export::checked(&case, TRACE, &[])
        .number("SELECT ts + 1 FROM slice WHERE category = 'kernel' ORDER BY ts LIMIT 1 OFFSET 2000");
    let cut = format!("{cut}ns");
    assert_eq!([kernels(&["--to", &cut]), kernels(&["--from", &cut])], [2001.0, 3006.0]);
    let [before, after] = ["--to", "--from"].map(|side| filtered(&case, &[side, &cut]));
    for (field, time) in whole["time"].as_object().unwrap() {
        assert_eq!(number(&before["time"][field]) + number(&after["time"][field]), number(time), "{field}");
    }
    assert_eq!(after["time"]["startup_ns"], 0);
    assert_eq!(kernels(&["--kernel", &format!("main:{}", line(CONSTRUCTS, "loop"))]), 3.0);

    for (filters, cause) in [
        (&["--from", "2"][..], "needs one of the units"),
        (&["--from", "1h"], "past the end of the run"),
        (&["--from", "2ms", "--to", "1ms"], "later than --from"),
        (&["--rank", "7"], "no such rank"),
        (&["--device", "9"], "no such device"),
        (&["--kernel", "absent"], "no kernel's name contains"),
    ] {
        let refused = run(case.offscope(&["report", TRACE]).args(filters));
        assert!(refused.status.code() == Some(2) && refused.stderr.contains(cause), "{refused:?}");
    }
}

#[test]
fn a_failed_export_leaves_the_old_file_and_no_other() {
    let case = Case::default();
    case.trace(&[&case.build(PLAIN, &[]), "20000"]);
    fs::create_dir(case.path("out")).unwrap();
    fs::write(case.path("out/run.pftrace"), "old").unwrap();
    let script = "ulimit -f 100; exec \"$0\" export trace -o out/run.pftrace";
    let failed = run(case.command(&["sh", "-c", script]).arg(offscope_tests::paths::offscope()));
    assert!(
        failed.status.code() == Some(2)
            && failed.stderr.contains("cannot write out/run.pftrace: File too large"),
        "{failed:?}"
    );
    assert_eq!(
        (
            fs::read_to_string(case.path("out/run.pftrace")).unwrap().as_str(),
            fs::read_dir(case.path("out")).unwrap().count()
        ),
        ("old", 1)
    );

    for (output, cause) in [
        ("absent/run.pftrace", "No such file"),
        ("out", "not a plain file"),
        (case.files("events")[0].to_str().unwrap(), "part of the trace"),
    ] {
        let refused = run(&mut case.offscope(&["export", TRACE, "-o", output]));
        assert!(refused.status.code() == Some(2) && refused.stderr.contains(cause), "{refused:?}");
    }
}

#[test]
fn the_manuals_queries_agree_with_the_report() {
    let case = Case::default();
    let report = case.trace(&[case.build("../../examples/poisson/fixed.c", &[])]);
    let export = Export::checked(&case, TRACE, &[]);
    let manual = fs::read_to_string(checkout("docs/perfetto.md")).unwrap();
    let queries: Vec<_> =
        manual.split("```sql\n").skip(1).map(|rest| export.rows(rest.split("```").next().unwrap())).collect();
    let [kernels, variables, latency, peak] = &queries[..] else { panic!("the manual has other queries") };

    let kernel = &report["kernels"][0];
    assert_eq!(
        kernels[0],
        format!(
            "{}:{1},{1},{2},{3}",
            kernel["name"].as_str().unwrap(),
            kernel["line"],
            kernel["count"],
            kernel["total_ns"]
        )
    );
    assert!(variables.contains(&format!("u[0:n],from_device,1,{}", 8 * 256 * 256)));
    assert_eq!(latency.len(), 3);
    assert_eq!(peak, &[format!("Device 0: host plugin,{}", 4 * 8 * 256 * 256 + 8)]);
}
