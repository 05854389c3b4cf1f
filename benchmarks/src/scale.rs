//! Every command on traces of unusual shape, each beside one ten times its size.

use crate::measure::{OUTPUT, Tool, best_of_three, compare, heading, measure};
use offscope_tests::case::Case;
use offscope_tests::compile::{Compiler, compile};

const ROUNDS: usize = 3;

const COMMANDS: [(&str, &[&str]); 5] = [
    ("report", &["report", OUTPUT]),
    ("JSON", &["report", "--json", OUTPUT]),
    ("Perfetto", &["export", OUTPUT, "-o", "run.pftrace"]),
    ("Parquet", &["export", OUTPUT, "-o", "tables", "--format", "parquet"]),
    ("diff", &["diff", OUTPUT, OUTPUT]),
];

/// A title, the program, its arguments, and the number of maps or constructs that it runs.
const SHAPES: [(&str, &str, &[&str], u32); 9] = [
    ("100 maps in a construct", "maps", &["100", "200"], 20_000),
    ("1,000 maps", "maps", &["1000", "200"], 200_000),
    ("10,000 maps", "maps", &["10000", "200"], 2_000_000),
    ("10,000 sites", "sites", &["10000", "10"], 100_000),
    ("100,000 sites", "sites", &["100000", "10"], 1_000_000),
    ("100 threads", "sites", &["10", "100", "100"], 100_000),
    ("1,000 threads", "sites", &["10", "100", "1000"], 1_000_000),
    ("1 million constructs", "sites", &["10", "100000"], 1_000_000),
    ("10 million constructs", "sites", &["10", "1000000"], 10_000_000),
];

pub fn run() {
    let case = Case::default().with("OMP_TARGET_OFFLOAD", "default");
    let peer = Tool::ompdataperf();
    for compiler in [Compiler::Llvm22, Compiler::Gcc] {
        let columns = ["Shape", "Untraced", "Added by offscope", "Its memory", "Added by OMPDataPerf"];
        heading(
            &format!(
                "{compiler:?}: processor time for each map or construct, and each command's time, best of {ROUNDS}"
            ),
            &[&columns[..], &COMMANDS.map(|(name, _)| name), &["Most memory"]].concat(),
        );
        for (title, name, arguments, items) in SHAPES {
            let program =
                compile(compiler, &format!("benchmarks/programs/{name}.c"), &["-g"], &case.path(name));
            let words = [&[program.to_str().unwrap()], arguments].concat();
            // OMPDataPerf sees only LLVM's runtime, and keeps every event in memory.
            let peer = peer.clone().filter(|_| compiler == Compiler::Llvm22 && items <= 1_000_000);
            let tools: Vec<_> =
                [Tool::named("untraced")].into_iter().chain(peer).chain([Tool::offscope()]).collect();
            let samples = compare(&case, &tools, &words, ROUNDS);
            let each = |tool: usize| samples[tool].least(|sample| sample.cpu_ns) / f64::from(items);
            let added = |tool| format!("{:.0} ns", each(tool) - each(0));
            let ours = tools.len() - 1;
            let memory =
                samples[ours].least(|sample| sample.peak_mib) - samples[0].least(|sample| sample.peak_mib);

            let commands = COMMANDS.map(|(_, arguments)| {
                let _ = std::fs::remove_dir_all(case.path("tables"));
                best_of_three(|| measure(&mut case.offscope(arguments)))
            });
            println!(
                "| {title} | {:.0} ns | {} | {memory:.0} MiB | {} | {} | {:.0} MiB |",
                each(0),
                added(ours),
                if ours > 1 { added(1) } else { String::new() },
                commands.map(|best| format!("{:.2} s", best.wall_ns / 1e9)).join(" | "),
                commands.iter().map(|best| best.peak_mib).fold(0.0, f64::max)
            );
        }
    }
}
