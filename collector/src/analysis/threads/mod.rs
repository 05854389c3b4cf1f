//! Looks inside kernels: at their atomics, locks, reductions and the CPU's counters.
//!
//! This takes a second pass over a process's events, in the order of time, and only where the first
//! has met something for it. `samples` follows atomics, with the help of `residents` and `sharing`;
//! `parts` sums up what threads spent in reductions and on locks; `results` finds what moving a
//! reduction's result costs.

mod counters;
mod findings;
mod parts;
mod residents;
mod results;
mod samples;
mod sharing;

pub use findings::all as findings;
pub use residents::{Owner, Residents};

use super::gpu;
use super::rows::KernelRow;
use super::tally::{KernelKey, Tally};
use crate::Error;
use crate::backlog::Backlog;
use crate::catalog::Catalog;
use crate::process::{Process, Visitor};
use crate::report;
use crate::selection::{Selection, Sieve};
use crate::symbols::{Place, Symbols};
use offscope_trace::event::{Event, Kind, Lane, MapType};
use offscope_trace::names;
use offscope_trace::units::{DeviceId, NameId, Nanos, SiteId};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

/// What the first pass notes for the second.
#[derive(Default)]
pub struct Signs {
    /// Kernels, each with the directive of a reduction or the site of a lock.
    pub reductions: FxHashSet<(KernelKey, SiteId)>,
    pub locks: FxHashSet<KernelKey>,
}

/// All that is known of one kernel's inside, by name and place, so that processes can be merged.
#[derive(Default, Serialize, Deserialize)]
pub struct Inside {
    sampled: Option<samples::Sampled>,
    parts: parts::Parts,
}

impl Inside {
    pub fn merge(&mut self, other: &Self) {
        if let Some(sampled) = &other.sampled {
            self.sampled.get_or_insert_default().merge(sampled);
        }
        self.parts.merge(&other.parts);
    }
}

/// Completes a kernel of the report.
pub fn describe(row: &KernelRow, kernel: &mut report::Kernel) {
    counters::complete(&row.counters, kernel);
    (kernel.inside.locks, kernel.inside.reductions) = row.inside.parts.describe(kernel);
    match &row.inside.sampled {
        Some(sampled) => sampled.describe(kernel),
        None => kernel.inside.atomics = gpu::atomics(kernel),
    }
}

pub fn study(
    process: &Process,
    sieve: &Sieve,
    tally: &Tally,
    symbols: &mut Symbols,
) -> Result<FxHashMap<KernelKey, Inside>, Error> {
    let catalog = &process.catalog;
    let results = results::Results::sought(catalog, tally, symbols);
    let with_parts =
        tally.signs.reductions.iter().map(|(key, _)| *key).chain(tally.signs.locks.iter().copied());
    let parts = parts::Gathering::of(with_parts);
    let mut pass =
        Pass { catalog, sieve, backlog: Backlog::default(), samples: Default::default(), parts, results };
    if !catalog.is_sampled && pass.results.is_empty() {
        return Ok(FxHashMap::default());
    }
    // A sample's variable may have been allocated by a construct that is not selected.
    if let Some(everything) = Selection::default().sieve(process, Nanos(0))? {
        process.scan(&everything, &mut pass, &mut |_| {})?;
    }
    pass.release(Nanos(u64::MAX));

    let Pass { mut samples, mut parts, results, .. } = pass;
    let inside = tally.kernels.iter().map(|(key, launches)| {
        let is_on_cpu = launches.on_host.time.0 > 0
            || launches.on_device.total_time().is_some_and(|time| time.0 > 0)
                && catalog.devices.get(&key.device).is_some_and(|device| device.limits.is_none());
        let parts = parts.take(key, &results, catalog, symbols);
        let sampled = (catalog.is_sampled && is_on_cpu).then(|| samples.take(key, &parts, catalog, symbols));
        (*key, Inside { sampled, parts })
    });
    Ok(inside.collect())
}

/// The place of a site within a kernel, whose function is named as the kernel is.
pub fn place(symbols: &mut Symbols, catalog: &Catalog, site: SiteId) -> Place {
    // A library that a kernel calls is not the user's to compile, and the kernel's own place tells of the rest.
    let lacked = symbols.lookups.lacks_debug_information;
    let mut place = symbols.place(catalog, site, None);
    symbols.lookups.lacks_debug_information = lacked;
    // The compiler names the functions that it outlines after their host, with a suffix from a dot.
    place.function =
        place.function.map(|name| names::kernel(name.split(".omp").next().unwrap_or(&name)).name);
    place
}

struct Pass<'a> {
    catalog: &'a Catalog,
    sieve: &'a Sieve,
    /// Each with whether it is selected.
    backlog: Backlog<(Event, bool)>,
    samples: samples::Following,
    parts: parts::Gathering,
    results: results::Results,
}

impl Visitor for Pass<'_> {
    const SEES_REFERENCES: bool = true;

    fn complete_before(&mut self, moment: Nanos) {
        if self.backlog.credit() >= 0 {
            self.release(moment);
        }
    }

    #[inline]
    fn visit(&mut self, event: &Event, _: bool) {
        let is_ordered = match event.kind {
            Kind::Kernel(_) | Kind::Sample(_) | Kind::Reduction(_) | Kind::LockWaits(_) => true,
            Kind::Allocation(_) | Kind::Free { .. } => self.catalog.is_sampled,
            Kind::HostFallback { .. } | Kind::Reference { .. }
                if self.catalog.is_sampled && event.device == DeviceId::NONE =>
            {
                true
            }
            Kind::Transfer(_) => false,
            _ => return,
        };
        let selected = self.sieve.judge(event, self.catalog) == Some(true);
        if selected {
            self.results.add(event);
        }
        if is_ordered {
            self.backlog.push((*event, selected));
        }
    }
}

impl Pass<'_> {
    fn release(&mut self, moment: Nanos) {
        let is_within_kernel = |(event, _): &(Event, bool)| {
            matches!(event.kind, Kind::Sample(_) | Kind::Reduction(_) | Kind::LockWaits(_))
        };
        for (event, selected) in self.backlog.release(moment, |(event, _)| event.start, is_within_kernel) {
            let Lane::Thread(thread) = event.lane else { continue };
            let key = |name| KernelKey { site: event.site, name, device: self.catalog.device(event.device) };
            match event.kind {
                Kind::Kernel(kernel) => {
                    self.samples.launch(thread, event.call);
                    if selected {
                        self.parts.launch(key(kernel.name), &event);
                    }
                }
                Kind::HostFallback { .. } => self.samples.launch(thread, event.call),
                // On the host a construct works on the program's own memory.
                Kind::Reference { bytes, mapping } if mapping.variable != NameId::NONE => {
                    self.samples.residents.allocate(mapping.host_address, bytes, mapping.variable, event.site)
                }
                Kind::Sample(sample) => {
                    self.samples.add(selected.then(|| key(sample.kernel)), thread, &event, &sample)
                }
                Kind::Reduction(part) => self.parts.add_reduction(key(part.kernel), event.call, &part),
                Kind::LockWaits(part) => self.parts.add_waits(key(part.kernel), event.call, &part),
                Kind::Allocation(allocation) => {
                    let (mapping, bytes) = (allocation.mapping, allocation.bytes);
                    let is_buffer = mapping.map_type.has(MapType::BUFFER);
                    self.samples.residents.allocate(
                        if is_buffer { mapping.host_address } else { mapping.device_address },
                        bytes,
                        mapping.variable,
                        event.site,
                    );
                }
                Kind::Free { address } => self.samples.residents.free(address),
                _ => {}
            }
        }
    }
}
