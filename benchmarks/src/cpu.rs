//! What it costs to look inside kernels on the host plugin.

use crate::measure::{OUTPUT, Tool, compare, heading};
use offscope_tests::case::Case;
use offscope_tests::compile::{Compiler, compile};
use offscope_tests::paths::offscope;

const ROUNDS: usize = 7;

pub fn run() {
    let built = Case::default();
    let build = |flag, name| {
        let program =
            compile(Compiler::Llvm22, "benchmarks/programs/inside.c", &["-g", flag], &built.path(name));
        program.to_str().unwrap().to_owned()
    };
    let (plain, reducing) = (build("-UREDUCTION", "plain"), build("-DREDUCTION", "reducing"));
    let with =
        |option| Tool::named(option).command(offscope(), &["run", "--quiet", "-o", OUTPUT, option, "--"]);
    // Each figure is the median over runs of a run's median launch. Threads spin between regions, as
    // by default. Unbound, they may share a core in some runs, and then do not contend.
    let medians = |tools: &[Tool], words: [&str; 3], threads: u32| -> Vec<f64> {
        let case = Case::default()
            .with("OMP_NUM_THREADS", threads.to_string())
            .with("KMP_BLOCKTIME", "200")
            .with("OMP_PROC_BIND", "true");
        let samples = compare(&case, tools, &words, ROUNDS);
        samples.iter().map(|samples| samples.quantile(0.5, |sample| sample.printed)).collect()
    };

    heading(&format!("--atomics, median of {ROUNDS}"), &["Kernel", "Threads", "Untraced", "With --atomics"]);
    for (kernel, threads) in
        [("arithmetic", 2), ("atomics", 2), ("contended", 2), ("critical", 2), ("critical", 1)]
    {
        let times = medians(&[Tool::named("untraced"), with("--atomics")], [&plain, kernel, "15"], threads);
        println!(
            "| {kernel} | {threads} | {:.2} ms | {:+.1}% |",
            times[0] / 1e6,
            100.0 * (times[1] / times[0] - 1.0)
        );
    }

    heading(
        &format!("The smallest kernels, median of {ROUNDS}"),
        &[
            "Kernel",
            "Threads",
            "Untraced",
            "Added by offscope",
            "And by --counters, for each thread",
            "Or by --atomics",
        ],
    );
    let tools = [Tool::named("untraced"), Tool::offscope(), with("--counters"), with("--atomics")];
    for (name, words, threads) in [
        ("serial", [&plain, "serial", "20000"], 1),
        ("parallel", [&plain, "parallel", "20000"], 2),
        ("parallel, in a program with a reduction", [&reducing, "parallel", "20000"], 2),
        ("reduction", [&reducing, "reduction", "20000"], 2),
        ("100 parallel regions", [&plain, "regions", "500"], 2),
    ] {
        let times = medians(&tools, words, threads);
        let (traced, counted, sampled) = (times[1] - times[0], times[2] - times[1], times[3] - times[1]);
        let counted = counted / f64::from(threads);
        println!(
            "| {name} | {threads} | {:.0} ns | {traced:.0} ns | {counted:.0} ns | {sampled:.0} ns |",
            times[0]
        );
    }
}
