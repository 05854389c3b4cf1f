//! A comparison as text for one screen.

use super::{Change, Diff, KernelChange, Side, Verdict, moved};
use crate::report::table::{self, listing, more, page, paragraph, table};
use crate::report::text::findings::headline;
use crate::report::units::{bytes, count, counted, duration};
use crate::report::{Finding, Kernel};
use offscope_trace::units::{Bytes, Nanos};

/// The most rows of each kind, unless all are asked for.
const ROWS: usize = 10;
const COMMAND: &str = "diff";

pub fn render(diff: &Diff, all: bool) -> String {
    let most = if all { usize::MAX } else { ROWS };
    let sections = vec![
        paragraph("BEFORE: ", diff.before.run) + &paragraph("AFTER:  ", diff.after.run),
        time(diff),
        kernels(diff, most),
        variables(diff, most),
        findings(diff, most),
    ];
    page(sections, &diff.warnings)
}

fn time(diff: &Diff) -> String {
    let row = |name: &str, time: fn(&Side) -> Option<Nanos>| {
        let times = [&diff.before, &diff.after].map(|side| side.offload_ns.and(time(side)));
        let ([before, after], change) = (times.map(known), Change::new(times));
        vec![name.to_owned(), before, after, signed(change), percent(change)]
    };
    let rows = vec![
        ["", "before", "after", "change"].map(str::to_owned).into(),
        row("Offload time", |side| side.offload_ns),
        row("  kernels", |side| side.time.kernels_ns),
        row("  transfers", |side| side.time.transfers_ns),
        row("  allocation", |side| side.time.allocation_ns),
        row("  waiting and runtime", |side| Some(side.time.waiting_ns + side.time.runtime_ns)),
        row("Whole run", |side| Some(side.time.wall_ns)),
    ];
    table(1, rows)
}

fn kernels(diff: &Diff, most: usize) -> String {
    let row = |row: &KernelChange| {
        let pair = [row.before, row.after];
        let both = |show: fn(&Kernel) -> String| arrow(pair.map(|kernel| kernel.map_or("-".into(), show)));
        let moved_from =
            row.before.and_then(|before| before.place.line).filter(|line| Some(*line) != row.place.line);
        vec![
            format!("  {}", row.name),
            format!("{}{}", row.place, moved_from.map_or(String::new(), |line| format!(" (was {line})"))),
            both(|kernel| count(kernel.count)),
            both(|kernel| known(kernel.median_ns)),
            signed(row.change),
            percent(row.change),
            verdict(row.verdict).to_owned(),
        ]
    };
    let heading = ["Kernel", "launched at", "count", "median", "total", "", "verdict"];
    listing(COMMAND, 2, &heading, diff.kernels.iter().map(row), most)
}

fn verdict(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Slower => "slower",
        Verdict::Faster => "faster",
        Verdict::MoreTail => "more tail",
        Verdict::LessTail => "less tail",
        Verdict::MoreLaunches => "more often",
        Verdict::FewerLaunches => "less often",
        Verdict::Noise => "noise",
        Verdict::TooFewLaunches => "too few",
        Verdict::Unknown => "not timed",
        Verdict::New => "new",
        Verdict::Gone => "gone",
    }
}

fn variables(diff: &Diff, most: usize) -> String {
    let rows = diff.variables.iter().map(|row| {
        let sides = [row.before, row.after].map(moved);
        vec![
            format!("  {}", row.name.unwrap_or("(unnamed)")),
            arrow(sides.map(|(copies, ..)| count(copies))),
            arrow(sides.map(|(_, size, _)| bytes(Bytes(size)))),
            signed(row.change),
            percent(row.change),
        ]
    });
    listing(COMMAND, 1, &["Variable", "copies", "bytes", "time"], rows, most)
}

fn findings(diff: &Diff, most: usize) -> String {
    let findings = &diff.findings;
    let unchecked = findings.unchecked.iter().filter_map(|both| both.after.or(both.before)).collect();
    let list = |(title, findings): (&str, &Vec<&Finding>)| {
        let lines = findings.iter().take(most).map(|finding| headline(finding));
        format!("{title}\n{}{}", lines.collect::<String>(), more(COMMAND, findings.len(), most))
    };
    let lists = [
        ("Findings fixed", &findings.fixed),
        ("New findings", &findings.new),
        ("Findings of one run that the other cannot rule out", &unchecked),
    ];
    let mut text: String = lists.into_iter().filter(|(_, findings)| !findings.is_empty()).map(list).collect();
    if !findings.remaining.is_empty() {
        text += &format!("Both runs have {}.\n", counted(findings.remaining.len() as u64, "finding"));
    }
    text
}

fn arrow([before, after]: [String; 2]) -> String {
    if before == after { after } else { format!("{before} → {after}") }
}

fn known(time: Option<Nanos>) -> String {
    table::known(time, duration)
}

fn signed(change: Change) -> String {
    let sign = if change.change_ns.is_none() {
        ""
    } else if change.change_ns < Some(0) {
        "-"
    } else {
        "+"
    };
    sign.to_owned() + &known(change.change_ns.map(|change| Nanos(change.unsigned_abs())))
}

fn percent(change: Change) -> String {
    change.change_percent.map_or(String::new(), |percent| format!("{percent:+.1}%"))
}
