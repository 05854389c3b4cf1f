//! The collector's report, with its tables set and its costs gathered by source line.

use crate::panels::{atomics, reductions};
use crate::table::{Cell, Sheet};
use offscope_collector::lanes::Class;
use offscope_collector::report::{Report, Transfer, units};
use offscope_collector::symbols::Place;
use offscope_trace::units::{Bytes, Nanos};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub struct Figures {
    pub report: Report,
    /// Its rows are the report's, as are those of `transfers`.
    pub kernels: Arc<Sheet>,
    pub transfers: Arc<Sheet>,
    pub atomics: Arc<Sheet>,
    pub reductions: Arc<Sheet>,
    /// By name, those that have a cost or a finding.
    pub files: BTreeMap<String, File>,
}

/// The figures of one source file, by line.
#[derive(Default)]
pub struct File {
    pub costs: BTreeMap<u32, Cost>,
    /// The greatest time, and its line.
    pub costliest: Option<(Nanos, u32)>,
    pub findings: BTreeSet<u32>,
}

/// What one line of source launched and moved.
#[derive(Default)]
pub struct Cost {
    pub launches: u64,
    pub bytes: Bytes,
    /// By class, where it was measured.
    pub times: BTreeMap<Class, Nanos>,
    pub has_unmeasured: bool,
}

impl Cost {
    pub fn time(&self) -> Nanos {
        self.times.values().copied().sum()
    }
}

impl Figures {
    pub fn of(report: Report) -> Self {
        let mut files = BTreeMap::<String, File>::new();
        let mut add = |place: &Place, class, time: Option<Nanos>, launches, bytes| {
            let Some((file, line)) = place.file.clone().zip(place.line) else { return };
            let cost = files.entry(file).or_default().costs.entry(line).or_default();
            (cost.launches, cost.bytes) = (cost.launches + launches, cost.bytes + bytes);
            match time {
                Some(time) => *cost.times.entry(class).or_default() += time,
                None => cost.has_unmeasured = true,
            }
        };
        for kernel in &report.kernels {
            add(&kernel.place, Class::Kernel, kernel.total_ns, kernel.count, Bytes(0));
            // On the kernel's own line, their time is there already.
            for atomic in kernel.inside.atomics.iter().filter(|atomic| atomic.place.line != kernel.place.line)
            {
                atomic.cost_ns.inspect(|cost| add(&atomic.place, Class::Atomic, Some(*cost), 0, Bytes(0)));
            }
        }
        for transfer in &report.transfers {
            add(&transfer.place, class_of(transfer), transfer.total_ns, 0, transfer.bytes);
        }
        for Place { file, line, .. } in report.findings.iter().map(|finding| &finding.place) {
            if let Some((file, line)) = file.clone().zip(*line) {
                files.entry(file).or_default().findings.insert(line);
            }
        }
        for file in files.values_mut() {
            file.costliest = file.costs.iter().map(|(line, cost)| (cost.time(), *line)).max();
        }
        let [kernels, transfers, atomics, reductions] =
            [kernels, transfers, atomics::sheet, reductions::sheet].map(|sheet| Arc::new(sheet(&report)));
        Self { report, kernels, transfers, atomics, reductions, files }
    }
}

fn kernels(report: &Report) -> Sheet {
    let on_gpu = report.kernels.iter().any(|kernel| kernel.theoretical_occupancy.is_some());
    let rows = report.kernels.iter().map(|kernel| {
        let mut row = vec![
            Cell::coloured(&kernel.name, Class::Kernel),
            Cell::text(&kernel.place),
            Cell::count(kernel.count),
        ];
        row.extend([kernel.total_ns, kernel.median_ns, kernel.p99_ns].map(Cell::time));
        row.extend(on_gpu.then(|| Cell::share(kernel.theoretical_occupancy)));
        row
    });
    let mut titles = vec!["Kernel", "Launched at", "Count", "Total", "Median", "p99"];
    titles.extend(on_gpu.then_some("Occupancy"));
    Sheet { titles, texts: 2, main: 3, rows: rows.collect() }
}

fn transfers(report: &Report) -> Sheet {
    let rows = report.transfers.iter().map(|transfer| {
        vec![
            Cell::coloured(transfer.subject(), class_of(transfer)),
            Cell::text(&transfer.place),
            Cell::text(way_of(transfer)),
            Cell::count(transfer.count),
            Cell::bytes(transfer.bytes),
            Cell::time(transfer.total_ns),
            Cell::figure(transfer.bytes_per_second, units::rate),
        ]
    });
    let titles = vec!["Variable", "Issued at", "Way", "Count", "Bytes", "Total", "Bandwidth"];
    Sheet { titles, texts: 3, main: 5, rows: rows.collect() }
}

pub fn class_of(transfer: &Transfer) -> Class {
    match transfer.direction {
        "to_device" => Class::ToDevice,
        "from_device" => Class::FromDevice,
        _ => Class::OnDevice,
    }
}

pub fn way_of(transfer: &Transfer) -> String {
    format!("{} {}", crate::palette::name_of(class_of(transfer)), transfer.device)
}
