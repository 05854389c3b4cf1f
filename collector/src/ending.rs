//! Puts into words how processes and their traces ended.

use crate::process::{self, Losses};
use crate::report::Process;
use crate::report::units::counted;
use nix::sys::signal::Signal;
use offscope_trace::folder::Outcome;
use offscope_trace::live::Departure;
use offscope_trace::reader::{Damage, Ending};
use std::collections::BTreeMap;
use std::path::Path;

/// Completes "the process ...". `outcome` is what `offscope run` saw, if it was the parent.
pub fn describe(ending: Ending, outcome: Option<&Outcome>) -> String {
    match (ending, outcome) {
        (Ending::Exit(end), _) => format!("exited with status {}", end.status),
        (Ending::Left(Departure::Exit(status), _), _) => format!("exited with status {status}"),
        (Ending::Left(Departure::QuickExit(status), _), _) => format!("left by _exit with status {status}"),
        (Ending::Left(Departure::Exec, _), _) => "called exec".into(),
        (_, Some(Outcome { signal: Some(signal), .. })) => killed_by(*signal),
        (Ending::Open, Some(Outcome { status: Some(status), .. })) => {
            format!("ended with status {status}, by exec or without exit handlers")
        }
        (Ending::Open, _) => "was killed, or is still running".into(),
        (Ending::Cut, _) => "ended in a way that the trace no longer tells".into(),
    }
}

/// The status that [`describe`] names.
pub fn status(ending: Ending, outcome: Option<&Outcome>) -> Option<i32> {
    match ending {
        Ending::Exit(end) => Some(end.status),
        Ending::Left(Departure::Exit(status) | Departure::QuickExit(status), _) => Some(status),
        Ending::Open => outcome.filter(|outcome| outcome.signal.is_none())?.status,
        Ending::Left(Departure::Exec, _) | Ending::Cut => None,
    }
}

fn killed_by(signal: i32) -> String {
    format!(
        "was killed by {}",
        Signal::try_from(signal).map_or(format!("signal {signal}"), |signal| signal.to_string())
    )
}

/// One line for each kind of abrupt ending.
pub fn warnings(processes: &[Process], outcomes: &[Outcome]) -> Vec<String> {
    let mut by_ending = BTreeMap::<_, Vec<_>>::new();
    for process in processes.iter().filter(|process| !process.clean_exit) {
        by_ending.entry(&process.ending).or_default().push(process);
    }
    let mut lines: Vec<_> = by_ending
        .iter()
        .map(|(ending, processes)| {
            let first = processes[0]
                .rank
                .map_or(format!("process {}", processes[0].pid), |rank| format!("rank {rank}"));
            let others = if processes.len() > 1 {
                format!(", like {} more", processes.len() - 1)
            } else {
                String::new()
            };
            format!("{first} {ending}{others}; the trace goes up to that point")
        })
        .collect();
    let untold = outcomes
        .iter()
        .filter_map(|outcome| Some((outcome, killed_by(outcome.signal?))))
        .find(|(_, how)| !by_ending.contains_key(how));
    lines.extend(untold.map(|(outcome, how)| format!("{} {how}", outcome.program)));
    lines
}

pub fn left_out(path: &Path) -> String {
    let why = if path.exists() { "is empty or damaged" } else { "is missing" };
    format!("{} was left out: it {why}", path.display())
}

pub fn no_outcome(path: &Path) -> String {
    format!("{} is damaged, so what `offscope run` saw of that command's ending is left out", path.display())
}

pub fn rebuilt(path: &str) -> String {
    format!("{path} was rebuilt or removed after the run, so its lines cannot be looked up")
}

pub fn lost(events: u64) -> String {
    format!("{} lost, so counts and times are lower bounds", counted(events, "event"))
}

pub fn damage(process: &process::Process, losses: &Losses) -> Option<String> {
    let Damage { bytes, chunks, definitions, live } = process.trace.damage;
    let some = |number, noun, what| (number > 0).then(|| format!("{} {what}", counted(number, noun)));
    let parts = [
        some(losses.unreadable, "event", "cannot be read"),
        some(definitions, "definition", "of names, lines or devices cannot be read"),
        some(chunks, "chunk", "of events or names cannot be found"),
        some(bytes, "byte", "cannot be read"),
        live.then(|| "some of its last events or names, in the .live file, cannot be read".to_owned()),
        (process.trace.ending == Ending::Cut).then(|| "its end, or its .live file, is missing".to_owned()),
    ];
    let parts = parts.into_iter().flatten().collect::<Vec<_>>().join(", and ");
    (!parts.is_empty()).then(|| format!("{} is damaged: {parts}. The rest is shown", process.path.display()))
}
