//! Finding waste: what it costs beside OMPDataPerf, and how well it predicts what a fix saves.

use crate::measure::{OUTPUT, Tool, compare, heading, measure};
use offscope_tests::case::Case;
use offscope_tests::compile::{Compiler, compile};
use offscope_tests::examples::WASTEFUL;
use offscope_tests::json::number;

const ROUNDS: usize = 9;

pub fn run() {
    let case = Case::default();
    let build = |source: &str, name: &str| {
        compile(Compiler::Llvm22, source, &["-g"], &case.path(name)).to_str().unwrap().to_owned()
    };
    let [tiny, large, scattered] =
        ["tiny", "large", "scattered"].map(|name| build(&format!("benchmarks/programs/{name}.c"), name));
    let tools: Vec<_> =
        [Tool::named("untraced"), Tool::reporting()].into_iter().chain(Tool::ompdataperf()).collect();

    heading(
        &format!("Added to each, report included, best of {ROUNDS}"),
        &["Program", "Untraced", "offscope run", "OMPDataPerf"],
    );
    for (name, count, words) in [
        ("200,000 tiny constructs", 200_000, &[&tiny, "200000", "1"][..]),
        ("40 transfers of 64 MiB, data resident", 40, &[&large, "20", "64", "resident"]),
        ("40 transfers of 64 MiB, mapped each time", 40, &[&large, "20", "64", "mapped"]),
        ("1,000 transfers of 8 MiB", 1000, &[&large, "500", "8", "resident"]),
        ("20,000 transfers of 512 KiB", 20_000, &[&large, "10000", "0.5", "resident"]),
    ] {
        let samples = compare(&case, &tools, words, ROUNDS);
        let each: Vec<_> = samples
            .iter()
            .map(|samples| samples.least(|sample| sample.wall_ns) / 1e3 / f64::from(count))
            .collect();
        let added: Vec<_> = each[1..].iter().map(|traced| format!("{:.2} µs", traced - each[0])).collect();
        println!("| {name} | {:.2} µs | {} |", each[0], added.join(" | "));
    }

    heading(
        &format!("Savings, median of {ROUNDS}"),
        &["Example", "Finding", "Wasteful", "Measured", "Predicted", "Error"],
    );
    for (name, extension, kind) in WASTEFUL {
        let versions = ["wasteful", "fixed"]
            .map(|version| build(&format!("examples/{name}/{version}.{extension}"), version));
        let mut rounds: [Vec<f64>; 3] = Default::default();
        for _ in 0..ROUNDS {
            for (times, version) in rounds.iter_mut().zip(&versions) {
                times.push(measure(&mut case.command(&[version])).wall_ns);
            }
            compare(&case, &[Tool::offscope()], &[&versions[0]], 1);
            rounds[2].push(number(&case.report(OUTPUT)["avoidable_ns"]));
        }
        let [wasteful, fixed, predicted] = rounds.map(|mut times| {
            times.sort_by(f64::total_cmp);
            times[ROUNDS / 2] / 1e6
        });
        let (saved, error) = (wasteful - fixed, 100.0 * (predicted / (wasteful - fixed) - 1.0));
        println!(
            "| {name} | `{kind}` | {wasteful:.0} ms | {saved:.0} ms | {predicted:.0} ms | {error:+.0}% |"
        );
    }

    heading(
        "The report on transfers that are all of different ranges",
        &["Transfers", "Of", "Time", "Memory"],
    );
    for (count, of) in
        [1_000_000, 10_000_000].into_iter().flat_map(|count| [(count, "sections"), (count, "mappings")])
    {
        compare(&case, &[Tool::offscope()], &[&scattered, &count.to_string(), of], 1);
        let sample = measure(&mut case.offscope(&["report", OUTPUT]));
        println!("| {count} | {of} | {:.2} s | {:.0} MiB |", sample.wall_ns / 1e9, sample.peak_mib);
    }
}
