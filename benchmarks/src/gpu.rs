//! CUDA and OpenMP on a real GPU, from the bundle that `scripts/gpu-bundle` makes.

use crate::measure::{OUTPUT, Tool, compare, heading, peer};
use offscope_tests::case::Case;
use offscope_tests::paths::bundled;

pub fn run() {
    let case =
        Case::default().with("LD_LIBRARY_PATH", std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default());
    let options = [
        "profile",
        "--trace=cuda",
        "--sample=none",
        "--cpuctxsw=none",
        "--output",
        &format!("{OUTPUT}/nsys"),
    ];
    let nsys = peer("NSYS", "nsys").map(|path| Tool::named("nsys --trace=cuda").command(path, &options));
    let discard =
        Tool::named("CUPTI, records thrown away").with("CUDA_INJECTION64_PATH", bundled("discard.so"));
    let mut with_callbacks = discard.clone().with("WITH_CALLBACKS", "1");
    with_callbacks.name = "The same, with empty callbacks";
    let tools: Vec<_> = [Tool::named("untraced"), Tool::offscope(), discard, with_callbacks]
        .into_iter()
        .chain(nsys)
        .collect();

    let with_torch =
        [&tools[..2], &[Tool::named("PyTorch's profiler").with("WITH_TORCH_PROFILER", "1")]].concat();
    let workloads = [
        ("A storm of 200,000 empty launches", "launches", &["200000", "0", "200000"][..], 9),
        ("500 kernels of 1 ms, each waited for", "launches", &["500", "1000000", "1"], 3),
        ("500 kernels of 1 ms, queued", "launches", &["500", "1000000", "500"], 3),
        ("20,000 OpenMP constructs with two maps", "tiny", &["20000", "1"], 3),
        ("20,000 small PyTorch operations", "storm.py", &[], 3),
    ];
    let chosen = std::env::args().nth(2).unwrap_or_default();
    for (title, program, arguments, rounds) in
        workloads.into_iter().filter(|(title, ..)| title.contains(&chosen))
    {
        let tools = if program.ends_with(".py") { &with_torch } else { &tools };
        let samples =
            compare(&case, tools, &[&[bundled(program).to_str().unwrap()], arguments].concat(), rounds);
        let untraced = samples[0].quantile(0.5, |sample| sample.printed);
        heading(
            &format!("{title}, median of {rounds}"),
            &["Tool", "Each", "Range", "Added", "Whole command", "Peak memory", "On disk"],
        );
        for (tool, samples) in tools.iter().zip(&samples) {
            let [least, each, most] =
                [0.0, 0.5, 1.0].map(|share| samples.quantile(share, |sample| sample.printed));
            let (added, wall) = (each - untraced, samples.quantile(0.5, |sample| sample.wall_ns) / 1e9);
            let (memory, disk) = (
                samples.quantile(0.5, |sample| sample.peak_mib),
                samples.quantile(0.5, |sample| sample.disk_bytes) / 1e3,
            );
            let percent = 100.0 * added / untraced;
            println!(
                "| {} | {each:.0} ns | {least:.0} to {most:.0} | {added:.0} ns ({percent:.2}%) | {wall:.2} s | {memory:.0} MiB | {disk:.0} kB |",
                tool.name
            );
        }
    }
}
