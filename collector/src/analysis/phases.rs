//! Sums work up by the range in which it was launched, and kernels by their call paths.

use super::sweep::{Activity, Interval, Sweep};
use super::tally::Sum;
use crate::Error;
use crate::phases::{outwards, path};
use crate::process::{Process, Visitor};
use crate::report::phases::{CallPath, NamedRange};
use crate::report::{Amount, Report};
use crate::selection::Sieve;
use crate::symbols::{Place, Symbols};
use offscope_trace::definition::Unseen;
use offscope_trace::event::{Event, Kind, Timing};
use offscope_trace::names;
use offscope_trace::phases::{Phase, RangeId};
use offscope_trace::units::{Bytes, DeviceId, NameId, Nanos, SiteId};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use std::cmp::Reverse;
use std::collections::BTreeMap;

const HEADERS: [&str; 7] = [".h", ".hh", ".hpp", ".hxx", ".cuh", ".inl", ".tpp"];

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Work {
    kernels: Sum,
    transfers: Sum,
    mpi: Nanos,
}

impl std::ops::AddAssign for Work {
    fn add_assign(&mut self, other: Self) {
        self.kernels += other.kernels;
        self.transfers += other.transfers;
        self.mpi += other.mpi;
    }
}

/// A range's own openings, and the work in it and in those within it.
type Row = (Sum, Work);

#[derive(Default, Serialize, Deserialize)]
pub struct Summary {
    ranges: BTreeMap<Vec<String>, Row>,
    /// By the kernel's symbol.
    paths: BTreeMap<(String, Vec<Place>), Sum>,
    paused: Option<Nanos>,
}

struct Counting<'a> {
    sieve: &'a Sieve,
    /// Without the work of those within.
    ranges: FxHashMap<RangeId, Row>,
    paths: FxHashMap<(NameId, SiteId), Sum>,
}

impl Visitor for Counting<'_> {
    fn visit(&mut self, event: &Event, selected: bool) {
        let one = |bytes, timing| Sum::one(bytes, (timing != Timing::Unknown).then_some(event.duration));
        let launch = |name, timing| (Work { kernels: one(Bytes(0), timing), ..Work::default() }, Some(name));
        let shown = self.sieve.clip(event.start, event.end());
        let (work, kernel) = match event.kind {
            Kind::Phase(Phase::Range(range)) if selected || !shown.is_empty() => {
                self.ranges.entry(range).or_default().0 += Sum::one(Bytes(0), Some(shown.end - shown.start));
                return;
            }
            _ if !selected => return,
            Kind::Kernel(kernel) => launch(kernel.name, kernel.timing),
            Kind::HostFallback { kernel } if event.duration > Nanos(0) => launch(kernel, Timing::Measured),
            Kind::HostFallback { kernel } => launch(kernel, Timing::Unknown),
            Kind::Transfer(copy) => {
                (Work { transfers: one(copy.bytes, copy.timing), ..Work::default() }, None)
            }
            Kind::Communication => (Work { mpi: shown.end - shown.start, ..Work::default() }, None),
            _ => return,
        };
        let (range, path) = self.sieve.phases.of(event.call);
        self.ranges.entry(range).or_default().1 += work;
        if let Some(kernel) = kernel.filter(|_| path != SiteId::NONE) {
            *self.paths.entry((kernel, path)).or_default() += work.kernels;
        }
    }
}

/// Keeps the pauses, and the time outside the ranges asked for, from counting as the host's.
pub fn leave_out(process: &Process, sieve: &Sieve, sweep: &mut Sweep) {
    for time in sieve.phases.left_out(process) {
        let (std::ops::Range { start, end }, activity) =
            (sieve.clip(time.start, time.end), Activity::LeftOut);
        sweep.add(Interval { start, end, activity, device: DeviceId::NONE, site: SiteId::NONE, row: None });
    }
}

impl Summary {
    pub fn of(process: &Process, sieve: &Sieve, symbols: &mut Symbols) -> Result<Self, Error> {
        let (catalog, mut summary) = (&process.catalog, Self::default());
        if !catalog.has_phases {
            return Ok(summary);
        }
        let mut counting = Counting { sieve, ranges: FxHashMap::default(), paths: FxHashMap::default() };
        process.scan(sieve, &mut counting, &mut |_| {})?;
        let mut rows = FxHashMap::<RangeId, Row>::default();
        for (range, (openings, work)) in counting.ranges {
            outwards(catalog, range).for_each(|(around, _)| rows.entry(around).or_default().1 += work);
            rows.entry(range).and_modify(|row| row.0 += openings);
        }
        for (range, row) in rows {
            summary.add_range(path(catalog, range).into_iter().map(str::to_owned).collect(), row);
        }
        for ((kernel, site), launches) in counting.paths {
            let (symbol, path) = (catalog.name(kernel), symbols.path(catalog, site, catalog.name(kernel)));
            *summary.paths.entry((symbol.unwrap_or("kernel").to_owned(), path)).or_default() += launches;
        }
        let pauses = sieve.phases.pauses.iter().map(|pause| sieve.clip(pause.start, pause.end));
        summary.paused = pauses.map(|pause| pause.end - pause.start).reduce(|a, b| a + b);
        Ok(summary)
    }

    fn add_range(&mut self, path: Vec<String>, (openings, work): Row) {
        let row = self.ranges.entry(path).or_default();
        row.0 += openings;
        row.1 += work;
    }

    pub fn merge(&mut self, other: Self) {
        other.ranges.into_iter().for_each(|(path, row)| self.add_range(path, row));
        other.paths.into_iter().for_each(|(key, launches)| *self.paths.entry(key).or_default() += launches);
        self.paused = self.paused.into_iter().chain(other.paused).reduce(|a, b| a + b);
    }

    pub fn fill(self, report: &mut Report, unseen: Unseen) {
        report.paused_ns = self.paused;
        let amount = |sum: Sum, blinding| {
            Amount::new(sum.count > 0 || unseen < blinding, sum.count, sum.bytes, sum.total_time())
        };
        let range = |(path, (openings, work)): (Vec<String>, Row)| {
            let kernels = amount(work.kernels, Unseen::KernelsAndTransfers);
            NamedRange {
                name: path.last().cloned().unwrap_or_default(),
                path,
                count: openings.count,
                wall_ns: (openings.count > 0).then_some(openings.time),
                kernels: kernels.count,
                kernels_ns: kernels.total_ns,
                transfers: amount(work.transfers, Unseen::Migrations),
                mpi_ns: work.mpi,
            }
        };
        report.ranges = in_order(self.ranges).map(range).collect();

        let call_path = |((symbol, frames), launches): ((String, Vec<Place>), Sum)| {
            let is_own = |place: &&Place| {
                place.file.as_ref().is_some_and(|file| !HEADERS.iter().any(|ending| file.ends_with(ending)))
            };
            let names::Kernel { name, full_name, .. } = names::kernel(&symbol);
            let place = frames.iter().find(is_own).or(frames.first()).cloned().unwrap_or_default();
            CallPath {
                kernel: name,
                full_name,
                place,
                frames,
                count: launches.count,
                total_ns: launches.total_time(),
            }
        };
        report.call_paths = self.paths.into_iter().map(call_path).collect();
        report.call_paths.sort_by_key(|path| Reverse((path.total_ns, path.count)));
    }
}

/// Each after the one around it, and the longest of those first.
fn in_order(ranges: BTreeMap<Vec<String>, Row>) -> impl Iterator<Item = (Vec<String>, Row)> {
    let mut around = Vec::new();
    let with_key = |(by_name, (path, row @ (openings, work))): (usize, (Vec<String>, Row))| {
        around.truncate(path.len().saturating_sub(1));
        around.push((Reverse(openings.time.max(work.kernels.time + work.transfers.time)), by_name));
        (around.clone(), (path, row))
    };
    let mut ranges: Vec<_> = ranges.into_iter().enumerate().map(with_key).collect();
    ranges.sort_unstable_by(|(a, _), (b, _)| a.cmp(b));
    ranges.into_iter().map(|(_, range)| range)
}
