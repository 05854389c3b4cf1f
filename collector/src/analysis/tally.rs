//! Sums up one process's events by id. Its memory grows with the sites, not with the events.

use super::durations::Durations;
use super::overhead::Overhead;
use super::sweep::{Activity, Interval, Sweep};
use super::threads;
use crate::api::Api;
use crate::catalog::Catalog;
use crate::process::Visitor;
use crate::selection::Sieve;
use offscope_trace::event::{
    Direction, Event, Geometry, Kernel, Kind, Lane, MapType, Memory, Timing, Transfer,
};
use offscope_trace::units::{Bytes, DeviceId, NameId, Nanos, SiteId};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use std::num::NonZeroU32;

/// From this size on, pinning the host's memory pays.
const LARGE_COPY: Bytes = Bytes(1 << 20);

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Sum {
    pub count: u64,
    pub bytes: Bytes,
    /// Of those that were timed.
    pub time: Nanos,
    pub untimed: u64,
}

impl Sum {
    #[inline]
    pub fn one(bytes: Bytes, time: Option<Nanos>) -> Self {
        Self { count: 1, bytes, time: time.unwrap_or_default(), untimed: time.is_none().into() }
    }

    /// The time of all, if all were timed.
    pub fn total_time(&self) -> Option<Nanos> {
        (self.untimed == 0).then_some(self.time)
    }
}

impl std::ops::AddAssign for Sum {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        self.count += other.count;
        self.bytes += other.bytes;
        self.time += other.time;
        self.untimed += other.untimed;
    }
}

/// One counter over several launches.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Readings {
    pub count: u64,
    pub sum: f64,
    /// Each value times its launch's duration, summed; and the durations.
    pub weighted: (f64, f64),
}

impl std::ops::AddAssign for Readings {
    fn add_assign(&mut self, other: Self) {
        self.count += other.count;
        self.sum += other.sum;
        self.weighted = (self.weighted.0 + other.weighted.0, self.weighted.1 + other.weighted.1);
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Launches {
    pub on_device: Sum,
    pub on_host: Sum,
    pub durations: Durations,
    /// The duration and geometry of the longest launch.
    pub longest: Option<(Nanos, Geometry)>,
}

impl Launches {
    pub fn merge(&mut self, other: &Self) {
        self.on_device += other.on_device;
        self.on_host += other.on_host;
        self.durations.merge(&other.durations);
        self.longest = self.longest.into_iter().chain(other.longest).max_by_key(|(duration, _)| *duration);
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct KernelKey {
    pub site: SiteId,
    pub name: NameId,
    pub device: DeviceId,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct TransferKey {
    pub site: SiteId,
    pub variable: NameId,
    pub device: DeviceId,
    pub map_type: MapType,
    pub direction: Direction,
}

#[derive(Clone, Copy, Default)]
pub struct Copies {
    /// Names the row to the sweep.
    pub row: Option<NonZeroU32>,
    pub all: Sum,
    pub large_pageable: Sum,
    /// Those that the program put in a device's queue, where they could overlap kernels.
    pub queued: Sum,
}

#[derive(Default)]
pub struct Tally {
    pub events: u64,
    pub kernels: FxHashMap<KernelKey, Launches>,
    pub counters: FxHashMap<KernelKey, FxHashMap<NameId, Readings>>,
    pub transfers: FxHashMap<TransferKey, Copies>,
    /// The clauses of constructs that ran on the host.
    pub host_maps: FxHashMap<(SiteId, NameId, MapType), Sum>,
    pub fills: Sum,
    pub allocations: Sum,
    /// Their number, by site and variable.
    pub allocated: FxHashMap<(SiteId, NameId), u64>,
    pub waits: Sum,
    pub overhead: Overhead,
    pub sweep: Sweep,
    pub signs: threads::Signs,
    pub inside: FxHashMap<KernelKey, threads::Inside>,
}

/// Feeds a tally from a scan.
pub struct Tallying<'a> {
    pub tally: &'a mut Tally,
    pub catalog: &'a Catalog,
    pub sieve: &'a Sieve,
}

impl Visitor for Tallying<'_> {
    const SEES_REFERENCES: bool = true;

    fn complete_before(&mut self, moment: Nanos) {
        self.tally.sweep.complete_before(self.sieve.clip(moment, moment).start);
    }

    /// An event counts where it starts, but takes its share of any time that it reaches into.
    #[inline]
    fn visit(&mut self, event: &Event, selected: bool) {
        let (device, time) = (self.catalog.device(event.device), self.sieve.clip(event.start, event.end()));
        let row = if selected { self.tally.add(event, device) } else { None };
        if let Some(activity) = activity(event, self.catalog).filter(|_| selected || !time.is_empty()) {
            self.tally.sweep.add(Interval {
                start: time.start,
                end: time.end,
                activity,
                device,
                site: event.site,
                row,
            });
        }
    }
}

#[inline]
fn activity(event: &Event, catalog: &Catalog) -> Option<Activity> {
    Some(match event.kind {
        Kind::HostFallback { .. } if event.duration > Nanos(0) => Activity::Kernel,
        Kind::HostFallback { .. } | Kind::Counter { .. } | Kind::Reference { .. } => return None,
        Kind::Hashing => Activity::Hashing,
        Kind::Sample(_) | Kind::Reduction(_) | Kind::LockWaits(_) | Kind::Phase(_) => return None,
        Kind::Call
        | Kind::Submit(_)
        | Kind::Kernel(Kernel { timing: Timing::Unknown, .. })
        | Kind::Transfer(Transfer { timing: Timing::Unknown, .. }) => Activity::Runtime,
        Kind::Kernel(_) => Activity::Kernel,
        Kind::Transfer(_) | Kind::Fill { .. } => Activity::Transfer,
        Kind::Allocation(_) | Kind::Free { .. } => Activity::Allocation,
        Kind::Wait => Activity::Wait,
        Kind::Communication if Api::at(catalog, event.site) == Api::MpiInit => Activity::Startup,
        Kind::Communication => Activity::Communication,
        Kind::Startup(_) => Activity::Startup,
    })
}

impl Tally {
    /// Returns the row of a transfer in a queue.
    #[inline]
    fn add(&mut self, event: &Event, device: DeviceId) -> Option<NonZeroU32> {
        self.events += 1;
        self.overhead.add(event);
        let key = |name, device| KernelKey { site: event.site, name, device };
        let timed = |bytes| Sum::one(bytes, Some(event.duration));
        match &event.kind {
            Kind::Transfer(transfer) => return self.add_transfer(event, transfer, device),
            Kind::Kernel(kernel) => self.add_kernel(event, kernel, key(kernel.name, device)),
            Kind::HostFallback { kernel } => {
                let duration = Some(event.duration).filter(|duration| *duration > Nanos(0));
                let launches = self.kernels.entry(key(*kernel, DeviceId::NONE)).or_default();
                launches.on_host += Sum::one(Bytes(0), duration);
                duration.inspect(|duration| launches.durations.add(*duration));
            }
            Kind::Reference { bytes, mapping }
                if device == DeviceId::NONE && mapping.map_type.has(MapType::CLAUSE) =>
            {
                *self.host_maps.entry((event.site, mapping.variable, mapping.map_type)).or_default() +=
                    timed(*bytes)
            }
            Kind::Fill { bytes } => self.fills += timed(*bytes),
            Kind::Allocation(allocation) => {
                self.allocations += timed(allocation.bytes);
                *self.allocated.entry((event.site, allocation.mapping.variable)).or_default() += 1;
            }
            Kind::Wait => self.waits += timed(Bytes(0)),
            Kind::Counter { kernel, metric, value } => {
                let time = event.duration.0 as f64;
                let readings =
                    self.counters.entry(key(*kernel, device)).or_default().entry(*metric).or_default();
                *readings += Readings { count: 1, sum: *value, weighted: (value * time, time) };
            }
            Kind::Reduction(part) => {
                _ = self.signs.reductions.insert((key(part.kernel, device), part.directive))
            }
            Kind::LockWaits(waits) => _ = self.signs.locks.insert(key(waits.kernel, device)),
            Kind::Sample(_) | Kind::Phase(_) => {}
            Kind::Call
            | Kind::Submit(_)
            | Kind::Free { .. }
            | Kind::Startup(_)
            | Kind::Reference { .. }
            | Kind::Hashing
            | Kind::Communication => {}
        }
        None
    }

    #[inline]
    fn add_kernel(&mut self, event: &Event, kernel: &Kernel, key: KernelKey) {
        let duration = (kernel.timing != Timing::Unknown).then_some(event.duration);
        let launches = self.kernels.entry(key).or_default();
        launches.on_device += Sum::one(Bytes(0), duration);
        if launches.longest.is_none_or(|(longest, _)| Some(longest) < duration) {
            launches.longest = Some((duration.unwrap_or_default(), kernel.geometry));
        }
        duration.inspect(|duration| launches.durations.add(*duration));
    }

    #[inline]
    fn add_transfer(&mut self, event: &Event, transfer: &Transfer, device: DeviceId) -> Option<NonZeroU32> {
        let Transfer { direction, bytes, mapping, memory, timing, .. } = *transfer;
        let key = TransferKey {
            site: event.site,
            variable: mapping.variable,
            device,
            map_type: mapping.map_type,
            direction,
        };
        let row = NonZeroU32::new(self.transfers.len() as u32 + 1);
        let copies = self.transfers.entry(key).or_insert_with(|| Copies { row, ..Copies::default() });
        let one = Sum::one(bytes, (timing != Timing::Unknown).then_some(event.duration));
        copies.all += one;
        if memory == Memory::Pageable && bytes >= LARGE_COPY {
            copies.large_pageable += one;
        }
        if matches!(event.lane, Lane::Queue(_)) && memory != Memory::Managed {
            copies.queued += one;
            return copies.row;
        }
        None
    }
}
