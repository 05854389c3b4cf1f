//! Opening, reloading and exporting, and traces that are not whole.

use super::screen::{Screen, assert_same, length};
use super::{SHARED, h100, kernel, report, steps};
use crate::trace::{Origin, Reading};
use egui::{Key, Modifiers};
use offscope_collector::selection::Selection;
use offscope_tests::case::{Case, TRACE, succeeded};
use offscope_tests::paths::checkout;
use offscope_trace::units::Nanos;
use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Stdio;

fn drop_on(screen: &mut Screen, path: &Path) {
    let file = egui::DroppedFile { path: Some(path.to_owned()), ..Default::default() };
    screen.harness.input_mut().dropped_files.push(file);
    screen.settle();
}

#[test]
fn ctrl_o_opens_what_is_typed_or_clicked() {
    let mut screen = Screen::empty();
    screen.press_with(Modifiers::COMMAND, Key::O);
    screen.type_text(&format!(" '{}' ", steps().display()));
    screen.press(&[Key::Enter]);
    assert_eq!(screen.slices(&kernel("check")).len(), 1);

    screen.click("Open…");
    screen.type_text(checkout("tests/fixt").to_str().unwrap());
    for folder in ["fixtures", "format-1", "h100"] {
        screen.click(&format!("🗀  {folder}"));
    }
    screen.assert_shows("NVIDIA H100");
}

#[test]
fn a_dropped_folder_or_file_opens() {
    let mut screen = Screen::empty();
    drop_on(&mut screen, &steps());
    screen.assert_shows("host plugin");
    drop_on(&mut screen, &h100().join("offload.events"));
    screen.assert_shows("NVIDIA H100");
}

#[test]
fn a_bad_trace_gets_a_message_and_costs_no_open_one() {
    let case = Case::default();
    let mut screen = Screen::of(&case.path(""));
    screen.assert_shows("is not an offscope trace");
    fs::write(case.path("a.events"), "this is no trace at all").unwrap();
    drop_on(&mut screen, &case.path(""));
    screen.assert_shows("does not begin as an offscope trace does");

    drop_on(&mut screen, &steps());
    drop_on(&mut screen, &case.path("absent"));
    assert!(screen.shows("No such file or directory") && screen.shows("host plugin"));
    screen.click("Dismiss");
    assert!(!screen.shows("No such file or directory"));
}

#[test]
fn losses_and_abrupt_endings_are_marked() {
    let case = Case::default();
    succeeded(&mut case.tracing(&[], &[&case.build("../../benchmarks/programs/tiny.c", &[]), "8000", "1"]));
    let path = case.files("events").remove(0);
    let mut bytes = fs::read(&path).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    fs::write(path, bytes).unwrap();
    let lost = offscope_collector::report::units::count(case.report(TRACE)["lost_events"].as_u64().unwrap());
    let screen = Screen::of(&case.path(TRACE));
    screen.assert_shows(&format!("⚠ {lost} events lost"));
    assert_eq!(screen.slices(&format!("{lost} events lost, so counts and times are lower bounds")).len(), 1);

    let screen = Screen::of(&checkout("tests/fixtures/format-1/killed"));
    assert!(screen.shows("Warnings") && screen.shows("killed by SIGKILL"));
}

#[test]
fn an_empty_run_says_why() {
    let case = Case::default();
    succeeded(&mut case.tracing(&[], &["true"]));
    let mut screen = Screen::of(&case.path(TRACE));
    screen.press(&[Key::W, Key::F, Key::Period, Key::M, Key::Enter]);
    assert!(screen.shows("The trace has no events") && screen.shows("no process offloaded"));
}

#[test]
fn a_slow_trace_shows_progress_and_the_window_answers() {
    let mut screen = Screen::empty();
    let (crew, (release, gate)) = (screen.harness.state().crew.clone(), std::sync::mpsc::channel::<()>());
    let (reached, has_reached) = std::sync::mpsc::channel();
    let mut reading = Reading::start(&crew, Origin { dir: steps(), selection: Selection::default() });
    reading.index = crew.start(move |meter| {
        meter.expect(4);
        meter.advance(1);
        reached.send(())?;
        Err(gate.recv().unwrap_err().into())
    });
    has_reached.recv().unwrap();
    screen.harness.state_mut().reading = Some(reading);
    screen.harness.key_press(Key::Questionmark);
    screen.harness.run_steps(3);
    assert!(screen.shows("trace: 25%") && screen.shows("Undo a zoom"));
    drop(release);
}

#[test]
fn a_filter_opens_a_part() {
    let mut screen = Screen::empty();
    let (from, to) = (Nanos(150_000_000), Nanos(900_000_000));
    screen
        .harness
        .state_mut()
        .open(&steps(), Selection { from: Some(from), to: Some(to), ..Selection::default() });
    screen.settle();
    assert_same(screen.view(), &(150e6..900e6));
    assert_eq!(
        screen.fact("Kernel runs"),
        report(&steps(), &["--from=150ms".into(), "--to=900ms".into()])["totals"]["kernels"].to_string()
    );
}

#[test]
fn a_trace_that_is_being_written_reloads_in_place() {
    let case = Case::default();
    let mut command = case.tracing(&[], &[SHARED.join("steps"), "wait".into()]);
    let mut program = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    BufReader::new(program.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    let mut screen = Screen::of(&case.path(TRACE));
    assert!(screen.shows("Still running") && screen.fact("Kernel runs") == "4");
    let whole = screen.view();
    screen.click("Main thread");
    screen.press(&[Key::W; 3]);
    let near = screen.view();

    drop(program.stdin.take());
    assert!(program.wait().unwrap().success());
    screen.press(&[Key::F5]);
    assert!(!screen.shows("Still running") && screen.fact("Kernel runs") == "5");
    assert_same(screen.view(), &near);
    assert!(screen.slices("launch").is_empty(), "the thread stays collapsed");
    screen.press(&[Key::Home]);
    assert!(length(&screen.view()) > length(&whole) + 50e6);
}

#[test]
fn the_selection_is_exported_as_the_command_would() {
    let (case, mut screen) = (Case::default(), Screen::of(&steps()));
    screen.select_range(0.3, 0.8);
    succeeded(case.offscope(&["export", "-o", "expected"]).arg(steps()).args(screen.filters()));
    let expected = fs::read(case.path("expected")).unwrap();
    let export = |screen: &mut Screen, name| {
        screen.press_with(Modifiers::COMMAND, Key::E);
        screen.type_text(case.path(name).to_str().unwrap());
        screen.press(&[Key::Enter]);
    };
    export(&mut screen, "new");
    screen.assert_shows("Wrote ");
    assert!(fs::read(case.path("new")).unwrap() == expected);
    screen.click("Close");

    fs::write(case.path("old"), "precious").unwrap();
    export(&mut screen, "old");
    assert_eq!(fs::read(case.path("old")).unwrap(), b"precious");
    screen.click("Replace the file");
    assert!(fs::read(case.path("old")).unwrap() == expected);
    screen.press(&[Key::Escape]);

    export(&mut screen, "absent/new");
    screen.assert_shows("cannot write");
    assert_eq!(fs::read_dir(case.path("")).unwrap().count(), 3);
}
