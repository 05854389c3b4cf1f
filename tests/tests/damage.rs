//! A damaged trace gives the intact one's figures, or says what is missing, in every command.

use offscope_collector::lanes::Index;
use offscope_collector::run::Run;
use offscope_collector::selection::Selection;
use offscope_tests::case::{Case, Output, TRACE, run, succeeded};
use offscope_tests::json::assert_warns;
use offscope_trace::chunk::{FILE_HEADER_BYTES, HEADER_BYTES, Header};
use offscope_trace::live::{self, SLOT_BYTES};
use offscope_trace::units::Nanos;
use proptest::prelude::*;
use proptest::sample::Index as Pick;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::Value;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

const INTACT: &str = "intact";
const RUN: &str = "trace/run-1";
/// Enough for several chunks.
const KERNELS: &str = "5000";
/// The words of each warning about the files.
const SIGNS: [&str; 2] = [" is damaged", " was left out"];

/// A job of two ranks, of which the first exits and the second is killed.
fn job() -> Case {
    let case = Case::default();
    let program = case.build("hazards/ending.c", &[]);
    for (rank, how) in [("0", "return"), ("1", "kill")] {
        run(case.tracing(&[], &[&program, how, KERNELS]).env("PMI_RANK", rank).env("PMI_SIZE", "2"));
    }
    assert_eq!(case.report(TRACE)["totals"]["kernels"], 10_000);
    succeeded(&mut case.command(&["cp", "-a", RUN, INTACT]));
    case
}

fn restore(case: &Case) {
    fs::remove_dir_all(case.path(RUN)).unwrap();
    succeeded(&mut case.command(&["cp", "-a", INTACT, RUN]));
}

fn readers(case: &Case) -> [Output; 6] {
    let _ = fs::remove_dir_all(case.path("tables"));
    let commands: [&[&str]; 6] = [
        &["report", "--json", TRACE],
        &["report", TRACE],
        &["report", "--csv", "kernels", TRACE],
        &["diff", INTACT, TRACE],
        &["export", TRACE, "-o", "tables", "--format", "parquet"],
        &["export", TRACE, "-o", "run.pftrace"],
    ];
    commands.map(|arguments| run(&mut case.offscope(arguments)))
}

/// The number of slices in the viewer, and their time.
fn viewed(case: &Case) -> Result<(usize, Nanos), offscope_collector::Error> {
    let board = Index::of(&Run::open(&case.path(TRACE))?, &Selection::default(), &mut |_| {})?.board;
    let durations = board.lanes.iter().flat_map(|lane| (0..lane.len()).map(|at| lane.duration(at)));
    Ok((durations.clone().count(), durations.sum()))
}

fn tells_of_damage(output: &Output) -> bool {
    let words =
        [&output.stdout, &output.stderr].map(|text| text.split_whitespace().collect::<Vec<_>>().join(" "));
    SIGNS.iter().any(|sign| words.iter().any(|text| text.contains(sign)))
}

#[derive(Clone, Debug)]
enum Harm {
    Flip(Pick, u8),
    Zeros(Pick, usize),
    Cut(Pick),
    CutBeforePiece(Pick),
    Drop(Pick),
    Repeat(Pick, Pick),
    Swap(Pick, Pick),
    Empty,
    Remove,
}

fn harms() -> impl Strategy<Value = Harm> {
    let pick = any::<Pick>;
    prop_oneof![
        4 => (pick(), 1..=255u8).prop_map(|(at, bits)| Harm::Flip(at, bits)),
        2 => (pick(), 1..4096usize).prop_map(|(at, length)| Harm::Zeros(at, length)),
        2 => pick().prop_map(Harm::Cut),
        2 => pick().prop_map(Harm::CutBeforePiece),
        3 => pick().prop_map(Harm::Drop),
        2 => (pick(), pick()).prop_map(|(one, other)| Harm::Repeat(one, other)),
        1 => (pick(), pick()).prop_map(|(one, other)| Harm::Swap(one, other)),
        1 => Just(Harm::Empty),
        1 => Just(Harm::Remove),
    ]
}

/// A file's chunks or slots, each with its number of items. Another file is one piece.
fn pieces(path: &Path, bytes: &[u8]) -> Vec<(Range<usize>, u64)> {
    let chunk = |at: usize| {
        let header = Header::parse(bytes[at..].first_chunk()?)?;
        Some((at..at + HEADER_BYTES + header.stored_bytes, header.label.count.into()))
    };
    let slot = |at: usize| {
        (at..at + SLOT_BYTES, u32::from_le_bytes(*bytes[at + 12..].first_chunk().unwrap()).into())
    };
    match path.extension().unwrap().to_str() {
        Some("events") => {
            std::iter::successors(chunk(FILE_HEADER_BYTES), |(last, _)| chunk(last.end)).collect()
        }
        Some("live") => (live::HEADER_BYTES..bytes.len()).step_by(SLOT_BYTES).map(slot).collect(),
        _ => vec![(0..bytes.len(), 0)],
    }
}

/// Returns the most events that it may cost.
fn harm(path: &Path, how: &Harm) -> u64 {
    let mut bytes = fs::read(path).unwrap();
    let (pieces, length) = (pieces(path, &bytes), bytes.len());
    let piece = |pick: &Pick| pick.get(&pieces).0.clone();
    // Small pieces are hit as often as large ones, and the starts of pieces most.
    let place = |pick: &Pick| {
        let (piece, within) = (piece(pick), pick.index(1 << 30));
        piece.start + within % piece.len().min(if within % 3 == 0 { usize::MAX } else { 64 })
    };
    let touched = match how {
        Harm::Flip(at, bits) => {
            bytes[place(at)] ^= bits;
            place(at)..place(at) + 1
        }
        Harm::Zeros(at, zeros) => {
            let range = place(at)..length.min(place(at) + zeros);
            bytes[range.clone()].fill(0);
            range
        }
        Harm::Cut(at) => place(at)..place(at) + bytes.drain(place(at)..).len(),
        Harm::CutBeforePiece(at) => piece(at).start..piece(at).start + bytes.drain(piece(at).start..).len(),
        Harm::Drop(one) => piece(one).start..piece(one).start + bytes.drain(piece(one)).len(),
        Harm::Repeat(one, before) => {
            let (copy, at) = (bytes[piece(one)].to_vec(), piece(before).start);
            bytes.splice(at..at, copy);
            0..0
        }
        Harm::Swap(one, other) => {
            let mut order: Vec<_> = pieces.iter().map(|(range, _)| bytes[range.clone()].to_vec()).collect();
            order.swap(one.index(pieces.len()), other.index(pieces.len()));
            bytes.splice(pieces[0].0.start.., order.concat());
            0..0
        }
        Harm::Empty | Harm::Remove => 0..std::mem::take(&mut bytes).len(),
    };
    match how {
        Harm::Remove => fs::remove_file(path).unwrap(),
        _ => fs::write(path, &bytes).unwrap(),
    }
    match path.extension().unwrap().to_str() {
        // A seal tells slots by their place.
        Some("live") if !matches!(how, Harm::Flip(..) | Harm::Zeros(..)) => {
            pieces.iter().map(|(_, items)| items).sum()
        }
        Some("events") if bytes.is_empty() => u64::MAX,
        _ => {
            let hit =
                pieces.iter().filter(|(range, _)| range.start < touched.end && touched.start < range.end);
            hit.map(|(_, items)| items).sum()
        }
    }
}

fn counts(report: &Value) -> [u64; 4] {
    ["/events", "/totals/kernels", "/totals/to_device/bytes", "/totals/from_device/bytes"]
        .map(|field| report.pointer(field).unwrap().as_u64().unwrap_or(0))
}

/// `PROPTEST_CASES` asks for more.
#[test]
fn any_harm_to_any_file_changes_no_figure_in_silence() {
    let case = job();
    let (intact, intact_view) = (readers(&case), viewed(&case).unwrap());
    let whole: Value = serde_json::from_str(&intact[0].stdout).unwrap();
    assert!(intact.iter().all(|output| output.status.success() && !tells_of_damage(output)), "{intact:?}");
    let files: Vec<PathBuf> = ["events", "events", "live", "live", "json", "summary"]
        .iter()
        .flat_map(|kind| case.files(kind))
        .collect();

    let check = |(file, how): (Pick, Harm)| {
        restore(&case);
        let file = file.get(&files);
        let most_lost = harm(file, &how);
        let (outputs, view) = (readers(&case), viewed(&case).unwrap());
        prop_assert!(outputs.iter().all(|output| output.status.success()), "{file:?}: {outputs:?}");
        let report: Value = serde_json::from_str(&outputs[0].stdout).unwrap();
        let (found, expected) = (counts(&report), counts(&whole));
        prop_assert!(found.iter().zip(expected).all(|(found, expected)| *found <= expected), "{file:?}");
        prop_assert!(expected[0] - found[0] <= most_lost, "{file:?} lost too much");
        if tells_of_damage(&outputs[0]) {
            prop_assert!(outputs.iter().all(tells_of_damage), "{file:?}: {outputs:?}");
            prop_assert!(found == expected || report["complete"] == false);
        } else if file.extension().unwrap() == "json" {
            // As under `LD_PRELOAD` alone, where no one sees how a process ends.
            prop_assert!(found == expected && (!file.exists() || outputs == intact), "{file:?}");
        } else {
            prop_assert_eq!((&outputs, view), (&intact, intact_view), "{:?}", file);
        }
        Ok(())
    };
    let cases = std::env::var("PROPTEST_CASES").map_or(40, |cases| cases.parse().unwrap());
    let config = Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 0,
        ..Config::default()
    };
    TestRunner::new(config).run(&(any::<Pick>(), harms()), check).unwrap();
}

#[test]
fn each_warning_says_what_is_missing() {
    let case = job();
    let (events, live) = (case.files("events"), case.files("live").remove(0));
    let bytes = fs::read(&events[0]).unwrap();
    let chunks = pieces(&events[0], &bytes);
    let (largest, count) = chunks.iter().max_by_key(|(_, count)| *count).unwrap().clone();
    let after = |file: &Path, bytes: &[u8], warning: &str| {
        restore(&case);
        fs::write(file, bytes).unwrap();
        let report = case.report(TRACE);
        assert_warns(&report, warning);
        report
    };
    let flipped = |bytes: &[u8], at: usize| [&bytes[..at], &[!bytes[at]], &bytes[at + 1..]].concat();

    after(&events[0], &bytes[..largest.end], "its end, or its .live file, is missing");
    after(
        &events[0],
        &[&bytes[..largest.start], &bytes[largest.end..]].concat(),
        "1 chunk of events or names cannot be found",
    );
    assert_eq!(
        after(&events[0], &flipped(&bytes, largest.end - 1), "events cannot be read")["lost_events"],
        count
    );
    after(&live, &flipped(&fs::read(&live).unwrap(), 16), "in the .live file, cannot be read");

    // The first definition is that of the process, for which the file's name then stands in.
    let report =
        after(&events[0], &flipped(&bytes, chunks[1].0.end - 1), "1 definition of names, lines or devices");
    let process = |report: &Value| ["pid", "rank", "host"].map(|field| report["processes"][0][field].clone());
    assert_eq!(process(&report), process(&case.report(INTACT)));

    let outcome = case.files("json").remove(1);
    let changed = fs::read_to_string(&outcome).unwrap().replace("\"signal\":9", "\"signal\":8");
    after(&outcome, changed.as_bytes(), "rank-1.json is damaged");

    restore(&case);
    fs::remove_file(&events[0]).unwrap();
    assert_warns(&case.report(TRACE), "was left out: it is missing");
}

#[test]
fn foreign_files_and_copies_change_nothing() {
    let case = job();
    let (intact, events) = (readers(&case), case.files("events"));
    let within = |name: &str| case.path(RUN).join(name);
    fs::copy(&events[0], within("copy (1).events")).unwrap();
    fs::copy(&events[1], within("old-host-1-2-0.events")).unwrap();
    fs::create_dir(within("folder.events")).unwrap();
    for name in
        ["._node-1-2-0.events", "._rank-0.json", "report.json", "notes", "../run-9", "../stray.events"]
    {
        fs::write(within(name), "{}").unwrap();
    }
    let summary = events[0].with_extension("summary");
    fs::remove_file(&summary).unwrap();
    let pipes = [summary, events[0].with_extension("live"), within("pipe.events"), within("rank-7.json")];
    succeeded(case.command(&["mkfifo"]).args(pipes));
    assert_eq!(readers(&case), intact);
}

#[test]
fn a_newer_format_is_refused_by_every_command() {
    let case = job();
    let file = &case.files("events")[1];
    let mut bytes = fs::read(file).unwrap();
    bytes[8] = 77;
    fs::write(file, bytes).unwrap();
    let name = file.file_name().unwrap().to_str().unwrap();
    for output in readers(&case) {
        let names_it = output.stderr.contains(name) && output.stderr.contains("format version 77");
        assert!(output.status.code() == Some(2) && output.stdout.is_empty() && names_it, "{output:?}");
    }
    assert!(!case.path("run.pftrace").exists() && !case.path("tables/kernels").exists());
    assert!(format!("{:?}", viewed(&case).unwrap_err()).contains("Version(77)"));
}
