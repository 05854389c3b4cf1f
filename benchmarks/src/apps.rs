//! Real applications, built elsewhere. `APPLICATIONS` names a file with one command on each line,
//! and `ROUNDS` may set how often each runs.

use crate::measure::{Tool, compare, heading, median};
use offscope_tests::case::Case;
use std::path::Path;

pub fn run() {
    let Some(list) = std::env::var_os("APPLICATIONS").and_then(|file| std::fs::read_to_string(file).ok())
    else {
        eprintln!("APPLICATIONS must name a file with one command on each line, all paths absolute.");
        std::process::exit(2);
    };
    let rounds =
        std::env::var("ROUNDS").map_or(11, |rounds| rounds.trim().parse().expect("ROUNDS is a number"));
    // GCC's programs fall back to the host, and waiting threads spin as they do for users.
    let case = Case::default().with("OMP_TARGET_OFFLOAD", "default").with("KMP_BLOCKTIME", "200");
    let ours = [Tool::named("untraced"), Tool::named("untraced again"), Tool::reporting()];
    let tools: Vec<_> = ours.into_iter().chain(Tool::ompdataperf()).collect();
    let names: Vec<_> = tools.iter().map(|tool| tool.name).collect();
    heading(
        &format!("Slowdown of the whole command, report included: median of {rounds} rounds"),
        &[&["Application"], &names[..]].concat(),
    );

    let mut rows = Vec::new();
    for words in list.lines().map(|line| line.split_whitespace().collect::<Vec<_>>()) {
        let Some(program) = words.first().and_then(|program| Path::new(program).file_name()) else {
            continue;
        };
        let samples = compare(&case, &tools, &words, rounds);
        let slowdowns: Vec<_> = samples[1..].iter().map(|traced| traced.slowdown(&samples[0])).collect();
        let seconds = samples[0].quantile(0.5, |sample| sample.wall_ns) / 1e9;
        println!("| {} | {seconds:.2} s | {} |", program.display(), percents(slowdowns.iter().copied()));
        rows.push(slowdowns);
    }
    if let Some(first) = rows.first() {
        let medians = (0..first.len()).map(|tool| median(rows.iter().map(|row| row[tool])));
        println!("| Median | | {} |", percents(medians));
    }
}

fn percents(shares: impl Iterator<Item = f64>) -> String {
    shares.map(|share| format!("{:+.1}%", share * 100.0)).collect::<Vec<_>>().join(" | ")
}
