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
const MOMENTS: [&str; 3] = ["timeline", "findings", "memory_map"];
const IDLING: Duration = Duration::from_secs(5);
/// Copies of one process, as many as make 1,000 tracks that are all busy all the time.
const COPIES: usize = 200;

pub fn run() {
    let programs = Case::default();
    let build = |source, name| {
        compile(Compiler::Llvm22, source, &["-g"], &programs.path(name)).to_str().unwrap().to_owned()
    };
    let (tiny, solver) =
        (build("benchmarks/programs/tiny.c", "tiny"), build("examples/poisson/wasteful.c", "solver"));
    let record = |words: &[&str]| {
        let case = Case::default();
        measure(&mut case.tracing(&[], words));
        case
    };
    let events_each = (number(&record(&[&tiny, "1000", "1"]).report(TRACE)["events"]) / 1000.0).floor();
    let record_tiny = |events: f64, threads: usize| {
        record(&[&tiny, &(events / events_each).ceil().to_string(), &threads.to_string()])
    };

    let copies = record_tiny(1e8 / COPIES as f64, 1);
    let original = copies.files("events").remove(0);
    for copy in 1..COPIES {
        std::fs::hard_link(&original, original.with_file_name(format!("copy-{copy}.events"))).unwrap();
    }
    time([
        ("the example solver".into(), record(&[&solver])),
        ("one thread".into(), record_tiny(1e7, 1)),
        ("one thread".into(), record_tiny(1e8, 1)),
        ("1,000 threads".into(), record_tiny(1e7, 1000)),
        (format!("{COPIES} copies of a process"), copies),
    ]);

    let display = Display::start();
    let case = on(&display, record_tiny(1e7, 1));
    let (viewer, told) = Viewer::start(&case, "window", MOMENTS.len());
    let (ours, idled) = (told["timeline"] / 1e9, viewer.idle() / 1e6);
    drop(viewer);
    let theirs = perfetto(&case);
    println!(
        "\nPerfetto loads 10 million events in {theirs:.1} s, {:.0} times the viewer's {ours:.2} s.",
        theirs / ours
    );
    println!("In {} s of idling, the window's threads ran for {idled:.3} ms.", IDLING.as_secs());
}

/// A row for each case's trace.
pub fn time(traces: impl IntoIterator<Item = (String, Case)>) {
    let (display, shown) = (Display::start(), ["Timeline after", "Findings after", "Memory map after"]);
    let columns =
        [&["Trace", "Events", "Tracks"][..], &shown, &["Peak memory", "Median frame", "Worst frame"]];
    heading(&format!("The viewer, best of {ROUNDS}"), &columns.concat());
    for (name, case) in traces {
        row(&on(&display, case), &name);
    }
}

fn on(display: &Display, case: Case) -> Case {
    case.with("DISPLAY", &display.name).with("WAYLAND_DISPLAY", "")
}

fn row(case: &Case, name: &str) {
    let windows: Vec<_> = (0..ROUNDS)
        .map(|_| {
            let (viewer, mut told) = Viewer::start(case, "window", MOMENTS.len());
            told.insert("peak".into(), viewer.peak_bytes());
            told
        })
        .collect();
    let frames: Vec<_> = (0..ROUNDS).map(|_| Viewer::start(case, "frames", usize::MAX).1).collect();
    let least = |all: &[HashMap<String, f64>], figure: &str| {
        all.iter().map(|told| told[figure]).fold(f64::INFINITY, f64::min)
    };
    println!(
        "| {name} | {} | {} | {:.2} s | {:.2} s | {:.2} s | {:.2} GB | {:.1} ms | {:.1} ms |",
        frames[0]["events"],
        frames[0]["tracks"],
        least(&windows, "timeline") / 1e9,
        least(&windows, "findings") / 1e9,
        least(&windows, "memory_map") / 1e9,
        least(&windows, "peak") / 1e9,
        least(&frames, "median_frame") / 1e6,
        least(&frames, "worst_frame") / 1e6,
    );
}

/// In seconds, without the export.
fn perfetto(case: &Case) -> f64 {
    measure(&mut case.offscope(&["export", TRACE, "-o", "run.pftrace"]));
    measure(Export(case.path("run.pftrace")).command().arg("SELECT count(*) FROM slice")).wall_ns / 1e9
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
            let is_moment = MOMENTS.contains(&name);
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

    /// The nanoseconds of the processor that it takes when left alone.
    fn idle(&self) -> f64 {
        std::thread::sleep(Duration::from_secs(3));
        let before = self.run_time();
        std::thread::sleep(IDLING);
        self.run_time() - before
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
