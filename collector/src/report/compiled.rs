//! What device images say of kernels, as `inspect --json` prints it and as text.

use super::table::{page, paragraph, table};
use super::units::{bytes, counted, percent};
use super::{Finding, Report, SCHEMA, text};
use crate::symbols::Place;
use offscope_trace::compiled::{Atomic, Facts, Spills};
use offscope_trace::units::Bytes;
use serde::Serialize;
use std::path::Path;

#[derive(Serialize)]
pub struct Inspection {
    pub schema: u32,
    pub file: String,
    pub warnings: Vec<String>,
    pub kernels: Vec<InspectedKernel>,
    pub findings: Vec<Finding>,
}

impl Inspection {
    pub(crate) fn new(
        path: &Path,
        kernels: Vec<InspectedKernel>,
        findings: Vec<Finding>,
        warnings: Vec<String>,
    ) -> Self {
        Self { schema: SCHEMA, file: path.to_string_lossy().into_owned(), warnings, kernels, findings }
    }
}

#[derive(Serialize)]
pub struct InspectedKernel {
    /// For OpenMP, that of the function around the region.
    pub name: String,
    pub full_name: String,
    pub symbol: String,
    #[serde(flatten)]
    pub compiled: Compiled,
}

impl InspectedKernel {
    pub fn place(&self) -> Place {
        let Facts { file, line, .. } = &self.compiled.facts;
        Place { file: file.clone(), line: *line, function: Some(self.name.clone()), address: None }
    }

    /// As in the source, for each architecture.
    pub(crate) fn order(&self) -> impl Ord {
        let facts = &self.compiled.facts;
        (&facts.arch, &facts.file, facts.line, &self.name, &self.symbol)
    }
}

#[derive(Clone, Serialize)]
pub struct Compiled {
    #[serde(flatten)]
    pub facts: Facts,
    pub occupancy: Option<Occupancy>,
}

/// The most that a kernel can reach, before a launch adds shared memory.
#[derive(Clone, Copy, Serialize)]
pub struct Occupancy {
    /// From 0 to 1.
    pub share: f64,
    /// The size of team that reaches it.
    pub threads: u32,
    pub limited_by: Option<&'static str>,
}

/// A kernel as text shows it.
struct Shown<'a> {
    name: &'a str,
    place: Place,
    compiled: &'a Compiled,
}

pub fn render(inspection: &Inspection) -> String {
    let title =
        format!("offscope: {}, with {}", inspection.file, counted(inspection.kernels.len() as u64, "kernel"));
    let mut sections = vec![paragraph("", &title)];
    let shown: Vec<_> = inspection
        .kernels
        .iter()
        .map(|kernel| Shown { name: &kernel.name, place: kernel.place(), compiled: &kernel.compiled })
        .collect();
    for of_arch in shown.chunk_by(|a, b| a.compiled.facts.arch == b.compiled.facts.arch) {
        sections.extend([resources(of_arch), details(of_arch, true)]);
    }
    sections.push(text::findings::section(&inspection.findings, usize::MAX));
    page(sections, &inspection.warnings)
}

/// The section of a run's report, for its longest kernels that ran on a GPU.
pub(super) fn of_report(report: &Report, limit: usize, all: bool) -> String {
    let mut seen = rustc_hash::FxHashSet::default();
    let mut shown: Vec<_> = report
        .kernels
        .iter()
        .filter_map(|kernel| {
            let compiled = kernel.compiled.as_ref().filter(|compiled| compiled.facts.registers.is_some())?;
            let Facts { file, line, .. } = &compiled.facts;
            let place = match file {
                Some(_) => Place { file: file.clone(), line: *line, ..Place::default() },
                None if kernel.place.line == *line => kernel.place.clone(),
                None => Place::default(),
            };
            // A kernel has a row for each line that launches it.
            seen.insert((&kernel.full_name, &compiled.facts)).then_some(Shown {
                name: &kernel.name,
                place,
                compiled,
            })
        })
        .collect();
    let more = text::more(shown.len(), limit);
    shown.truncate(limit);
    shown.sort_by_key(|kernel| &kernel.compiled.facts.arch);
    let tables = shown.chunk_by(|a, b| a.compiled.facts.arch == b.compiled.facts.arch).map(resources);
    tables.collect::<String>() + &more + &details(&shown, all)
}

/// A column that would be empty is left out.
fn resources(kernels: &[Shown]) -> String {
    type Cell = fn(&Shown) -> Option<String>;
    fn bounds(least: Option<u32>, most: Option<u32>) -> Option<String> {
        most.map(|most| if least == Some(most) { most.to_string() } else { format!("≤{most}") })
    }
    let columns: [(&str, Cell); 9] = [
        ("written at", |kernel| kernel.place.line.map(|_| kernel.place.to_string())),
        ("mode", |kernel| kernel.compiled.facts.mode.map(|mode| mode.name().to_owned())),
        ("teams", |kernel| bounds(kernel.compiled.facts.min_teams, kernel.compiled.facts.max_teams)),
        ("threads", |kernel| bounds(kernel.compiled.facts.min_threads, kernel.compiled.facts.max_threads)),
        ("regs", |kernel| kernel.compiled.facts.registers.map(|registers| registers.to_string())),
        ("spills", |kernel| {
            let spills = kernel.compiled.facts.spills?;
            spills.stored_bytes.map(bytes).or(spills.vector_registers.map(|registers| registers.to_string()))
        }),
        ("shared", |kernel| kernel.compiled.facts.shared_bytes.map(bytes)),
        ("occ.", |kernel| kernel.compiled.occupancy.map(|occupancy| percent(occupancy.share))),
        ("limit", |kernel| {
            Some(kernel.compiled.occupancy?.limited_by?.trim_end_matches("_memory").replace("_registers", ""))
        }),
    ];
    let mut rows = vec![vec![format!("Built for {}", kernels[0].compiled.facts.arch)]];
    rows.extend(kernels.iter().map(|kernel| vec![format!("  {}", kernel.name)]));
    let mut names = 1;
    for (number, (title, cell)) in columns.into_iter().enumerate() {
        let cells: Vec<_> = kernels.iter().map(cell).collect();
        if cells.iter().any(Option::is_some) {
            names += usize::from(number < 2);
            let cells = cells.into_iter().map(|cell| cell.unwrap_or_else(|| "-".to_owned()));
            rows.iter_mut()
                .zip([title.to_owned()].into_iter().chain(cells))
                .for_each(|(row, cell)| row.push(cell));
        }
    }
    table(names, rows)
}

fn details(kernels: &[Shown], all: bool) -> String {
    let (mut text, mut above) = (String::new(), None);
    for Shown { name, place, compiled: Compiled { facts, .. } } in kernels {
        let mut lines = Vec::new();
        lines.extend(facts.reduction.map(|reduction| {
            format!(
                "teams reduction of {}, with a buffer of {}",
                bytes(reduction.data_bytes),
                bytes(reduction.buffer_bytes)
            )
        }));
        lines.extend(
            facts
                .stack_bytes
                .filter(|size| all && *size > Bytes(0))
                .map(|size| format!("stack of {} a thread", bytes(size))),
        );
        for atomic in facts.atomics.iter().flatten() {
            let place = Place { file: atomic.file.clone(), line: atomic.line, ..Place::default() };
            let at = atomic.line.map_or(String::new(), |_| format!(", at {place}"));
            lines.push(format!("atomic {}{at}", counted_atomic(atomic)));
        }
        let of_runtime = facts.runtime_atomics.as_deref().filter(|atomics| all && !atomics.is_empty());
        if let Some(atomics) = of_runtime {
            let list =
                if above.replace(atomics) == Some(atomics) { "as above".to_owned() } else { tally(atomics) };
            lines.push(format!("the runtime's own atomics: {list}"));
        }
        if !lines.is_empty() {
            let at = place.line.map_or(String::new(), |_| format!(" ({place})"));
            text += &paragraph("  ", &format!("{name}{at}"));
            text.extend(lines.iter().map(|line| paragraph("    ", line)));
        }
    }
    text
}

/// Such as "2 × global add i32, 1 × shared cas f64".
pub fn tally(atomics: &[Atomic]) -> String {
    let mut counts = std::collections::BTreeMap::<_, u64>::new();
    for atomic in atomics {
        *counts.entry((kind(atomic), atomic.retry_loop)).or_default() += u64::from(atomic.count);
    }
    let part =
        |((kind, retries), count)| format!("{count} × {kind}{}", if retries { " (retry loop)" } else { "" });
    counts.into_iter().map(part).collect::<Vec<_>>().join(", ")
}

fn kind(atomic: &Atomic) -> String {
    format!(
        "{} {} {}{}",
        atomic.space.name(),
        atomic.op.name(),
        if atomic.floating { 'f' } else { 'i' },
        atomic.bits
    )
}

/// Such as "global add i32, relaxed, device scope".
pub(crate) fn describe_atomic(atomic: &Atomic) -> String {
    let order = atomic.order.map_or(String::new(), |order| format!(", {}", order.name()));
    let scope = atomic.scope.map_or(String::new(), |scope| format!(", {} scope", scope.name()));
    kind(atomic) + &order + &scope
}

fn counted_atomic(atomic: &Atomic) -> String {
    let count = if atomic.count > 1 { format!(" ({} instructions)", atomic.count) } else { String::new() };
    describe_atomic(atomic) + if atomic.retry_loop { ", in a retry loop" } else { "" } + &count
}

pub(crate) fn describe_spills(spills: &Spills) -> String {
    match (spills.stored_bytes.zip(spills.loaded_bytes), spills.vector_registers) {
        (Some((stored, loaded)), _) => format!("{} stored and {} loaded", bytes(stored), bytes(loaded)),
        (None, registers) => counted(registers.unwrap_or(0).into(), "vector register"),
    }
}
