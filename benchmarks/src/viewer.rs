//! The viewer: how soon it shows a trace beside Perfetto, what a frame costs, and what idling does.

use crate::measure::{heading, measure};
use offscope_tests::case::{Case, TRACE};
use offscope_tests::compile::{Compiler, compile};
use offscope_tests::display::Display;
use offscope_tests::json::number;
use offscope_tests::paths::offscope;
use offscope_tests::perfetto::Export;
use std::collections::HashMap;
use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};
use std::time::{Duration, UNIX_EPOCH};

const ROUNDS: usize = 3;
const IDLING: Duration = Duration::from_secs(5);
/// Copies of one process, as many as make 1,000 tracks that are all busy all the time.
const COPIES: usize = 200;

pub fn run() {
    let (case, display) = (Case::default(), Display::start());
    let case = case.with("DISPLAY", &display.name).with("WAYLAND_DISPLAY", "");
    let build = |source, name| {
        compile(Compiler::Llvm22, source, &["-g"], &case.path(name)).to_str().unwrap().to_owned()
    };
    let (tiny, solver) =
        (build("benchmarks/programs/tiny.c", "tiny"), build("examples/poisson/wasteful.c", "solver"));
    let record = |words: &[&str]| {
        let _ = std::fs::remove_dir_all(case.path(TRACE));
        measure(&mut case.tracing(&[], words));
    };
    record(&[&tiny, "1000", "1"]);
    let events_each = (number(&case.report(TRACE)["events"]) / 1000.0).floor();
    let record_tiny = |events: f64, threads: usize| {
        record(&[&tiny, &(events / events_each).ceil().to_string(), &threads.to_string()]);
    };

    heading(
        &format!("The viewer, best of {ROUNDS}"),
        &[
            "Trace",
            "Events",
            "Tracks",
            "Timeline shown",
            "Findings shown",
            "Peak memory",
            "Median frame",
            "Worst frame",
        ],
    );
    record(&[&solver]);
    row(&case, "the example solver");
    record_tiny(1e7, 1);
    let opened = row(&case, "one thread");
    let (idle, perfetto) = (idle(&case), perfetto(&case));
    record_tiny(1e8, 1);
    row(&case, "one thread");
    record_tiny(1e7, 1000);
    row(&case, "1,000 threads");
    record_tiny(1e8 / COPIES as f64, 1);
    let original = case.files("events").remove(0);
    for copy in 1..COPIES {
        std::fs::hard_link(&original, original.with_file_name(format!("copy-{copy}.events"))).unwrap();
    }
    row(&case, &format!("{COPIES} copies of a process"));

    println!(
        "\nPerfetto loads the second trace in {perfetto:.1} s: {:.0} times as long as until its timeline shows.",
        perfetto / opened
    );
    println!("In {} s of idling, the window's threads ran for {:.3} ms.", IDLING.as_secs(), idle / 1e6);
}

/// Returns the seconds until the timeline shows.
fn row(case: &Case, name: &str) -> f64 {
    let windows: Vec<_> = (0..ROUNDS)
        .map(|_| {
            let (viewer, mut told) = Viewer::start(case, "window", 2);
            told.insert("peak".into(), viewer.peak_bytes());
            told
        })
        .collect();
    let frames: Vec<_> = (0..ROUNDS).map(|_| Viewer::start(case, "frames", usize::MAX).1).collect();
    let least = |all: &[HashMap<String, f64>], figure: &str| {
        all.iter().map(|told| told[figure]).fold(f64::INFINITY, f64::min)
    };
    println!(
        "| {name} | {} | {} | {:.2} s | {:.2} s | {:.2} GB | {:.1} ms | {:.1} ms |",
        case.report(TRACE)["events"],
        frames[0]["tracks"],
        least(&windows, "timeline") / 1e9,
        least(&windows, "findings") / 1e9,
        least(&windows, "peak") / 1e9,
        least(&frames, "median_frame") / 1e6,
        least(&frames, "worst_frame") / 1e6,
    );
    least(&windows, "timeline") / 1e9
}

/// In seconds, without the export.
fn perfetto(case: &Case) -> f64 {
    measure(&mut case.offscope(&["export", TRACE, "-o", "run.pftrace"]));
    measure(Export(case.path("run.pftrace")).command().arg("SELECT count(*) FROM slice")).wall_ns / 1e9
}

/// In nanoseconds of the processor.
fn idle(case: &Case) -> f64 {
    let (viewer, _) = Viewer::start(case, "window", 2);
    std::thread::sleep(Duration::from_secs(3));
    let before = viewer.run_time();
    std::thread::sleep(IDLING);
    viewer.run_time() - before
}

struct Viewer(Child);

impl Viewer {
    /// Waits for some of its figures. Moments are counted from its start.
    fn start(case: &Case, mode: &str, figures: usize) -> (Self, HashMap<String, f64>) {
        let mut command = case.command(&[offscope().with_file_name("offscope-viewer")]);
        let began = UNIX_EPOCH.elapsed().unwrap().as_nanos() as f64;
        let mut child = command
            .args([TRACE, "--stopwatch", mode])
            .stdout(Stdio::piped())
            .spawn()
            .expect("the viewer is built");
        let figure = |line: String| {
            let (name, value) = line.split_once(' ').unwrap();
            let is_moment = matches!(name, "timeline" | "findings");
            (name.to_owned(), value.parse::<f64>().unwrap() - if is_moment { began } else { 0.0 })
        };
        let told = BufReader::new(child.stdout.as_mut().unwrap())
            .lines()
            .take(figures)
            .map(|line| figure(line.unwrap()))
            .collect();
        (Self(child), told)
    }

    fn peak_bytes(&self) -> f64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.0.id())).unwrap();
        let peak = status
            .lines()
            .find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB")?.parse::<f64>().ok());
        peak.unwrap() * 1024.0
    }

    fn run_time(&self) -> f64 {
        let of_thread = |thread: std::fs::DirEntry| {
            std::fs::read_to_string(thread.path().join("schedstat"))
                .ok()?
                .split(' ')
                .next()?
                .parse::<f64>()
                .ok()
        };
        let threads = std::fs::read_dir(format!("/proc/{}/task", self.0.id())).unwrap();
        threads
            .flatten()
            .filter_map(of_thread)
            .reduce(|a, b| a + b)
            .expect("the kernel tells each thread's time")
    }
}

impl Drop for Viewer {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}
