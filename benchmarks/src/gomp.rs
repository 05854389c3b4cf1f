//! GCC's regions on the host, where libgomp does next to nothing and all that is added is ours.

use crate::measure::{Sample, Tool, compare, heading};
use offscope_tests::case::Case;
use offscope_tests::compile::{Compiler, compile};

const ROUNDS: usize = 11;

pub fn run() {
    let case = Case::default();
    let program = compile(Compiler::Gcc, "benchmarks/programs/regions.c", &["-g"], &case.path("regions"));
    let tools = [Tool::named("untraced"), Tool::offscope()];
    heading(
        &format!("Regions with two maps on libgomp's host fallback, best of {ROUNDS}"),
        &[
            "Regions",
            "Threads",
            "Untraced, each",
            "Added time",
            "Added CPU time",
            "Added memory",
            "On disk, each",
        ],
    );
    for (count, threads, nowait) in [
        (1, 1, None),
        (200_000, 1, None),
        (2_000_000, 1, None),
        (2_000_000, 2, None),
        (200_000, 1, Some("nowait")),
    ] {
        let numbers = [count, threads].map(|number: usize| number.to_string());
        let words: Vec<_> =
            [program.to_str().unwrap(), &numbers[0], &numbers[1]].into_iter().chain(nowait).collect();
        let samples = compare(&case, &tools, &words, ROUNDS);
        let each = |tool: usize, figure: fn(&Sample) -> f64| samples[tool].least(figure) / count as f64;
        let added = |figure| each(1, figure) - each(0, figure);
        println!(
            "| {count} {} | {threads} | {:.0} ns | {:.0} ns | {:.0} ns | {:.1} MiB | {:.1} B |",
            nowait.unwrap_or_default(),
            each(0, |sample| sample.wall_ns),
            added(|sample| sample.wall_ns),
            added(|sample| sample.cpu_ns),
            added(|sample| sample.peak_mib) * count as f64,
            samples[1].quantile(1.0, |sample| sample.disk_bytes) / count as f64
        );
    }
}
