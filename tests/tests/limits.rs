//! Traces at and past the limits of `docs/format.md`.

use offscope_tests::case::{Case, Output, TRACE, run, succeeded};
use offscope_tests::json::{assert_warns, row};
use offscope_trace::chunk::{self, Content, Label};
use offscope_trace::codec::{Encoder, MAX_EVENT_BYTES};
use offscope_trace::event::{Event, Kind, Lane};
use offscope_trace::limits::{LAST_MOMENT, NAME_BYTES, RANGE_DEPTH, RANGE_NAME_BYTES, RANKS, THREADS};
use offscope_trace::units::{CallId, DeviceId, NameId, Nanos, SiteId};
use serde_json::{Value, json};
use std::fs;

/// A chunk of host fallbacks that start at these times.
fn events(starts: impl IntoIterator<Item = u64>) -> (Label, Vec<u8>) {
    let mut label = Label { content: Content::Events, earliest: Nanos(u64::MAX), ..chunk::NO_GAPS };
    let (mut encoder, mut payload) = (Encoder::default(), Vec::new());
    for start in starts.into_iter().map(Nanos) {
        let (kind, lane) = (Kind::HostFallback { kernel: NameId::NONE }, Lane::Thread(1));
        let event = Event {
            start,
            duration: Nanos(1),
            call: CallId(1),
            site: SiteId::NONE,
            lane,
            device: DeviceId::NONE,
            kind,
        };
        let mut room = [0; MAX_EVENT_BYTES];
        let used = encoder.encode(&event, &mut room);
        payload.extend(&room[..used]);
        label = Label {
            count: label.count + 1,
            earliest: label.earliest.min(start),
            latest: label.latest.max(event.end()),
            ..label
        };
    }
    (label, payload)
}

/// A process that is rank 0 of so many.
fn made(ranks: u32, definitions: &[Value], chunks: Vec<(Label, Vec<u8>)>) -> Case {
    let frame = [
        json!({"process": {"pid": 1, "host": "", "rank": 0, "job": {"ranks": ranks}, "program": "", "started": 1, "event_cost": 0}}),
        json!({"end": {"at": 2, "status": 0, "lost_events": 0}}),
    ];
    let lines: String = frame.iter().chain(definitions).map(|line| format!("{line}\n")).collect();
    let definitions = (Label { count: definitions.len() as u32 + 2, ..chunk::NO_GAPS }, lines.into_bytes());
    let (case, mut file) = (Case::default(), chunk::file_header());
    for (id, (label, payload)) in (1..).zip(chunks.into_iter().chain([definitions])) {
        let (header, stored) = chunk::pack(&Label { id, ..label }, &payload);
        file.extend(header.iter().chain(&*stored));
    }
    fs::create_dir(case.path(TRACE)).unwrap();
    fs::write(case.path(TRACE).join("made.events"), file).unwrap();
    case
}

/// Each with 256 MiB of memory.
fn readers(case: &Case) -> [Output; 3] {
    ["report", "export -o run.pftrace", "export -o tables --format parquet"].map(|command| {
        let script = format!("ulimit -d 262144; exec \"$0\" {command} {TRACE}");
        run(case.command(&["sh", "-c", &script]).arg(offscope_tests::paths::offscope()))
    })
}

#[track_caller]
fn assert_refused(outputs: &[Output], cause: &str) {
    assert!(
        outputs.iter().all(|output| output.status.code() == Some(2) && output.stderr.contains(cause)),
        "{outputs:?}"
    );
}

#[track_caller]
fn assert_read(case: &Case) {
    let outputs = readers(case);
    assert!(outputs.iter().all(|output| output.status.success()), "{outputs:?}");
}

#[test]
fn ranks() {
    assert_read(&made(RANKS, &[], vec![events([1])]));
    assert_refused(&readers(&made(u32::MAX, &[], vec![])), "4294967295 ranks, and the limit is 4194304");

    let case = made(1, &[], vec![]);
    let outcome =
        json!({"program": "", "host": "", "pid": 1, "ended": 2, "counters": false, "ranks": RANKS + 1});
    fs::write(case.path(TRACE).join("rank-0.json"), outcome.to_string()).unwrap();
    assert_refused(&readers(&case), "rank-0.json: its job has 4194305 ranks");

    let case = Case::default().with("PMI_RANK", "0").with("PMI_SIZE", "4000000000");
    let report = case.trace(&[&case.build("hazards/plain.c", &[]), "2"]);
    assert_eq!(json!([report["totals"]["kernels"], report["warnings"]]), json!([2, []]));
}

#[test]
fn times() {
    let case = made(1, &[], vec![events([1, LAST_MOMENT.0 - 1, 1 << 63, u64::MAX])]);
    assert_read(&case);
    let report = case.report(TRACE);
    assert_eq!(
        json!([report["events"], report["lost_events"], report["time"]["wall_ns"]]),
        json!([2, 2, LAST_MOMENT.0 - 1])
    );
}

#[test]
fn threads() {
    let case = made(1, &[], vec![events(1..600); THREADS + 1]);
    assert_refused(&readers(&case), "more than 16384 threads at once");
}

#[test]
fn ranges_within_each_other() {
    let nested = |depth| (1..=depth).map(|id| json!({"range": [id, id - 1, "step"]})).collect::<Vec<_>>();
    assert_read(&made(1, &nested(RANGE_DEPTH), vec![]));
    for ranges in [nested(RANGE_DEPTH + 1), vec![json!({"range": [1, 1, "itself"]})]] {
        assert_refused(&readers(&made(1, &ranges, vec![])), "more than 64 deep");
    }
}

#[test]
fn a_name_is_whole_or_its_cut_is_told() {
    for excess in [0, 1] {
        let case = Case::default();
        let (variable, range) =
            ("v".repeat(NAME_BYTES + excess), "r".repeat(RANGE_NAME_BYTES - 1 + 2 * excess));
        let text = format!(
            "#include <offscope.h>\nint main(void) {{\n  int {variable} = 0;\n  offscope_push(\"{range}\");\n\
             #pragma omp target map(tofrom: {variable})\n  {variable}++;\n}}\n"
        );
        fs::write(case.path("long.c"), text).unwrap();
        let report = case.trace(&[case.build(case.path("long.c").to_str().unwrap(), &["-Iinclude"])]);
        let shown =
            |name: &str, most| if excess == 0 { name.to_owned() } else { format!("{}…", &name[..most]) };
        row(&report, "variables", json!({"name": shown(&variable, NAME_BYTES)}));
        row(&report, "ranges", json!({"path": [shown(&range, RANGE_NAME_BYTES)]}));
        if excess == 0 {
            assert_eq!(report["warnings"], json!([]));
        } else {
            assert_warns(&report, "names are cut at 65,536 bytes");
            assert_warns(&report, "names of ranges are cut at 1,024 bytes");
        }
        succeeded(&mut case.offscope(&["report", "--all", TRACE]));
    }
}
