//! `offscope view`, with and without a display.

use offscope_tests::case::{Case, run};
use offscope_tests::display::Display;
use offscope_tests::paths::{checkout, offscope};
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

/// `offscope view`, installed in a folder of its own.
fn view(case: &Case, with_viewer: bool) -> Command {
    // Were this process to write the copy, a child that another test forks could keep it open for writing.
    assert!(Command::new("cp").arg(offscope()).arg(case.path("")).status().unwrap().success());
    if with_viewer {
        std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_offscope-viewer"), case.path("offscope-viewer"))
            .unwrap();
    }
    let mut command = case.command(&[case.path("offscope")]);
    command.arg("view").env("PATH", case.path("nothing"));
    for name in ["DISPLAY", "WAYLAND_DISPLAY", "WAYLAND_SOCKET", "DBUS_SESSION_BUS_ADDRESS"] {
        command.env_remove(name);
    }
    command
}

fn assert_fails(command: &mut Command, words: &[&str]) {
    let output = run(command);
    assert!(
        output.status.code() == Some(2) && words.iter().all(|words| output.stderr.contains(words)),
        "{output:?}"
    );
}

#[test]
fn without_a_display_it_suggests_export() {
    assert_fails(view(&Case::default(), true).arg("my-trace"), &["no display", "offscope export my-trace"]);
}

#[test]
fn with_a_display_that_is_gone_it_suggests_export() {
    let case = Case::default();
    let mut command = view(&case, true);
    assert_fails(
        command.arg("my-trace").env("WAYLAND_DISPLAY", case.path("gone")),
        &["cannot open a window", "offscope export my-trace"],
    );
}

#[test]
fn without_the_viewer_it_says_how_to_get_it() {
    assert_fails(&mut view(&Case::default(), false), &["offscope-viewer is neither", "cargo build"]);
}

#[test]
fn a_real_window_shows_the_trace() {
    let display = Display::start();
    let mut viewer = Command::new(env!("CARGO_BIN_EXE_offscope-viewer"));
    viewer.arg(checkout("tests/fixtures/format-1/h100")).args(["--stopwatch", "window"]);
    viewer.env_remove("WAYLAND_DISPLAY").env("DISPLAY", &display.name);
    let mut child = viewer.stdout(Stdio::piped()).spawn().unwrap();
    let told: Vec<_> =
        BufReader::new(child.stdout.take().unwrap()).lines().take(2).map(Result::unwrap).collect();
    child.kill().and_then(|()| child.wait()).unwrap();
    assert!(
        told.len() == 2 && told[0].starts_with("timeline") && told[1].starts_with("findings"),
        "{told:?}"
    );
}
