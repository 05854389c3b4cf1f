//! OpenMP on the host plugin, where a construct is so cheap that every nanosecond of a tool shows.

use crate::measure::{OUTPUT, Sample, Tool, best_of_three, compare, heading, measure};
use offscope_tests::case::Case;
use offscope_tests::compile::{Compiler, compile};
use offscope_tests::json::number;
use offscope_tests::perfetto::Export;

const ROUNDS: usize = 11;
const CONSTRUCTS: usize = 200_000;
const EXPORT: &str = "run.pftrace";

pub fn run() {
    let case = Case::default();
    let build = |compiler, source: &str, flags: &[&str], name| {
        compile(compiler, source, flags, &case.path(name)).to_str().unwrap().to_owned()
    };
    let tiny = build(Compiler::Llvm22, "benchmarks/programs/tiny.c", &["-g"], "tiny");
    let floor =
        |name, flag| build(Compiler::Plain, "benchmarks/programs/floor.c", &["-shared", "-fPIC", flag], name);
    let ours = [Tool::named("untraced"), Tool::offscope()];
    let floors = [
        Tool::named("OMPT, empty callbacks").with("OMP_TOOL_LIBRARIES", floor("empty.so", "-USTAMP")),
        Tool::named("OMPT, one timestamp in each").with("OMP_TOOL_LIBRARIES", floor("stamp.so", "-DSTAMP")),
    ];
    let profile = Tool::named("LIBOMPTARGET_PROFILE")
        .with("LIBOMPTARGET_PROFILE", format!("{OUTPUT}/profile.json"))
        .with("LIBOMPTARGET_PROFILE_GRANULARITY", "0");
    let all: Vec<_> =
        ours.iter().chain(&floors).cloned().chain([profile]).chain(Tool::ompdataperf()).collect();

    constructs(&case, &all, &tiny, CONSTRUCTS, 1);
    constructs(&case, &all[..4], &tiny, CONSTRUCTS, 2);
    constructs(&case, &ours, &tiny, 10 * CONSTRUCTS, 1);

    heading(&format!("Whole programs, best of {ROUNDS}"), &["Program", "Untraced", "Added by offscope"]);
    let solver = build(Compiler::Llvm22, "examples/poisson/wasteful.c", &["-g"], "solver");
    for (name, words) in [("one construct", &[&tiny, "1", "1"][..]), ("the example solver", &[&solver])] {
        let times: Vec<_> = compare(&case, &ours, words, ROUNDS)
            .iter()
            .map(|samples| samples.least(|sample| sample.wall_ns) / 1e6)
            .collect();
        println!("| {name} | {:.1} ms | {:.1} ms |", times[0], times[1] - times[0]);
    }

    perfetto(&case, &all[4], &tiny);

    heading(
        "offscope report and export, best of 3",
        &["Events", "Threads", "Report: events a second", "Memory", "Export: slices a second", "Memory"],
    );
    for (count, threads) in
        [(CONSTRUCTS, 1), (10 * CONSTRUCTS, 1), (100 * CONSTRUCTS, 1), (10 * CONSTRUCTS, 256)]
    {
        compare(&case, &ours[1..], &[&tiny, &count.to_string(), &threads.to_string()], 1);
        let report = case.report(OUTPUT);
        let events = number(&report["events"]);
        // On the host plugin a kernel is two slices: its launch, and its work.
        let slices = events + number(&report["totals"]["kernels"]);
        let rates = [(events, &["report", OUTPUT][..]), (slices, &["export", OUTPUT, "-o", EXPORT])].map(
            |(items, arguments)| {
                let best = best_of_three(|| measure(&mut case.offscope(arguments)));
                format!("{:.1} million | {:.0} MiB", items / best.wall_ns * 1e3, best.peak_mib)
            },
        );
        println!("| {:.1} million | {threads} | {} |", events / 1e6, rates.join(" | "));
    }
}

fn perfetto(case: &Case, profile: &Tool, program: &str) {
    heading(&format!("{CONSTRUCTS} constructs in Perfetto"), &["File", "Size", "Slices", "Time to load"]);
    for (tool, file) in [(&Tool::offscope(), EXPORT.to_owned()), (profile, format!("{OUTPUT}/profile.json"))]
    {
        compare(case, std::slice::from_ref(tool), &[program, &CONSTRUCTS.to_string(), "1"], 1);
        if file == EXPORT {
            measure(&mut case.offscope(&["export", OUTPUT, "-o", EXPORT]));
        }
        let export = Export(case.path(&file));
        let loaded = measure(export.command().arg("SELECT count(*) FROM slice"));
        let megabytes = export.0.metadata().unwrap().len() as f64 / 1e6;
        println!(
            "| {} | {megabytes:.1} MB | {} | {:.1} s |",
            tool.name,
            loaded.printed,
            loaded.wall_ns / 1e9
        );
    }
}

fn constructs(case: &Case, tools: &[Tool], program: &str, count: usize, threads: usize) {
    let samples = compare(case, tools, &[program, &count.to_string(), &threads.to_string()], ROUNDS);
    let each = |tool: usize, figure: fn(&Sample) -> f64| samples[tool].least(figure) / count as f64;
    let title = format!(
        "{count} constructs on {threads} thread(s), {:.0} ns each untraced, best of {ROUNDS}",
        each(0, |sample| sample.wall_ns)
    );
    heading(
        &title,
        &["Tool", "Added time per construct", "Added CPU time", "Added memory", "Most on disk per construct"],
    );
    for (index, tool) in tools.iter().enumerate().skip(1) {
        let added = |figure| each(index, figure) - each(0, figure);
        let (wall, cpu, memory) = (
            added(|sample| sample.wall_ns),
            added(|sample| sample.cpu_ns),
            added(|sample| sample.peak_mib) * count as f64,
        );
        println!(
            "| {} | {wall:.0} ns | {cpu:.0} ns | {memory:.1} MiB | {:.1} B |",
            tool.name,
            samples[index].quantile(1.0, |sample| sample.disk_bytes) / count as f64
        );
    }
}
