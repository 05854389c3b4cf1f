//! Merges the processes' tallies by name and source line, into the report's tables.

use super::sweep::RoundTrips;
use super::tally::{Copies, Launches, Readings, Sum, Tally};
use super::{findings, gpu, threads};
use crate::catalog::Catalog;
use crate::report::ranks::Spread;
use crate::report::{self, Amount, Report, host_maps};
use crate::symbols::{Place, Symbols};
use offscope_trace::definition::{Limits, Unseen};
use offscope_trace::event::{Direction, MapType};
use offscope_trace::names;
use offscope_trace::units::{Nanos, SiteId};
use serde::{Deserialize, Serialize};
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

#[derive(Default, Serialize, Deserialize)]
pub struct KernelRow {
    pub name: String,
    pub full_name: String,
    pub place: Place,
    pub launches: Launches,
    pub counters: BTreeMap<String, Readings>,
    pub limits: Option<Limits>,
    pub compiled: rustc_hash::FxHashSet<offscope_trace::compiled::Facts>,
    pub inside: threads::Inside,
    /// None where some launch was not timed.
    by_rank: BTreeMap<u32, Option<Nanos>>,
}

impl KernelRow {
    fn merge(&mut self, other: Self) {
        self.launches.merge(&other.launches);
        other
            .counters
            .into_iter()
            .for_each(|(metric, readings)| *self.counters.entry(metric).or_default() += readings);
        self.limits = self.limits.or(other.limits);
        self.compiled.extend(other.compiled);
        self.inside.merge(&other.inside);
        for (rank, time) in other.by_rank {
            let known = self.by_rank.entry(rank).or_insert(Some(Nanos(0)));
            *known = known.zip(time).map(|(a, b)| a + b);
        }
    }
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct TransferName {
    pub variable: Option<String>,
    pub place: Place,
    pub api: Option<String>,
    pub direction: Direction,
    pub map_type: MapType,
    pub device: u16,
}

#[derive(Default, Serialize, Deserialize)]
pub struct TransferRow {
    pub all: Sum,
    pub large_pageable: Sum,
    /// Those of processes in which they were worth hiding behind kernels, and never were.
    pub unoverlapped: Sum,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Rows {
    /// By symbol, file and line. Without a line, all launches of a kernel are one row.
    pub kernels: BTreeMap<(String, Option<String>, Option<u32>), KernelRow>,
    pub transfers: BTreeMap<TransferName, TransferRow>,
    host_maps: BTreeMap<host_maps::Clause, Sum>,
    fills: Sum,
    allocations: Sum,
    waits: Sum,
    /// By place and API.
    pub round_trips: BTreeMap<(Place, String), RoundTrips>,
}

/// The place of a site, with the help of the symbol of the kernel that it launched.
pub fn place(symbols: &mut Symbols, catalog: &Catalog, site: SiteId, kernel: Option<&str>) -> Place {
    let place = symbols.place(catalog, site, kernel);
    match kernel.filter(|_| place.line.is_none()).map(names::kernel) {
        Some(names::Kernel { name, line: Some(line), .. }) => {
            Place { file: None, line: Some(line), function: Some(name), address: None }
        }
        _ => place,
    }
}

impl Rows {
    pub fn merge(&mut self, other: Self) {
        for (key, row) in other.kernels {
            match self.kernels.entry(key) {
                Entry::Occupied(known) => known.into_mut().merge(row),
                Entry::Vacant(new) => _ = new.insert(row),
            }
        }
        for (name, row) in other.transfers {
            let known = self.transfers.entry(name).or_default();
            known.all += row.all;
            known.large_pageable += row.large_pageable;
            known.unoverlapped += row.unoverlapped;
        }
        other
            .host_maps
            .into_iter()
            .for_each(|(clause, sum)| *self.host_maps.entry(clause).or_default() += sum);
        self.fills += other.fills;
        self.allocations += other.allocations;
        self.waits += other.waits;
        other
            .round_trips
            .into_iter()
            .for_each(|(site, sum)| *self.round_trips.entry(site).or_default() += sum);
    }

    /// Takes in the first process, and returns the number of its kernels.
    pub fn add(&mut self, catalog: &Catalog, tally: &Tally, symbols: &mut Symbols) -> u64 {
        let mut launched = rustc_hash::FxHashMap::default();
        let mut kernels: Vec<_> = tally.kernels.iter().collect();
        kernels.sort_by_key(|(key, _)| (key.site, key.name));
        for (key, launches) in kernels {
            let symbol = catalog.name(key.name);
            launched.insert(key.site, symbol);
            let place = place(symbols, catalog, key.site, symbol);
            let symbol = place.symbol_of(symbol);
            let names::Kernel { name, full_name, .. } = names::kernel(&symbol);
            let row = self
                .kernels
                .entry((symbol, place.file.clone(), place.line))
                .or_insert_with(|| KernelRow { name, full_name, place, ..KernelRow::default() });
            row.launches.merge(launches);
            row.by_rank.extend(catalog.process.rank.map(|rank| (rank, row.launches.on_device.total_time())));
            row.compiled
                .extend(catalog.compiled(key.name).iter().filter(|_| launches.on_device.count > 0).cloned());
            tally.inside.get(key).inspect(|inside| row.inside.merge(inside));
            row.limits = row.limits.or(catalog.devices.get(&key.device).and_then(|device| device.limits));
            for (metric, readings) in tally.counters.get(key).into_iter().flatten() {
                *row.counters.entry(catalog.name(*metric).unwrap_or("unknown").to_owned()).or_default() +=
                    *readings;
            }
        }
        for (key, copies) in &tally.transfers {
            let name = TransferName {
                variable: catalog.name(key.variable).map(str::to_owned),
                place: place(symbols, catalog, key.site, launched.get(&key.site).copied().flatten()),
                api: catalog.sites.get(&key.site).map(|site| site.api.clone()),
                direction: key.direction,
                map_type: key.map_type,
                device: key.device.number(),
            };
            let Copies { row: number, all, large_pageable, queued } = *copies;
            let row = self.transfers.entry(name).or_default();
            row.all += all;
            row.large_pageable += large_pageable;
            let device =
                tally.sweep.devices.get(&key.device).filter(|_| key.direction != Direction::DeviceToDevice);
            // A kernel under counters runs alone, whatever the program would have overlapped.
            if tally.counters.is_empty()
                && number.is_some_and(|number| !tally.sweep.overlapped.contains(&number))
                && device.is_some_and(|device| findings::is_worth_overlapping(queued, device))
            {
                row.unoverlapped += queued;
            }
        }
        for (&(site, variable, map_type), sum) in &tally.host_maps {
            let place = place(symbols, catalog, site, launched.get(&site).copied().flatten());
            let api = catalog.sites.get(&site).map(|site| site.api.clone());
            *self
                .host_maps
                .entry((catalog.name(variable).map(str::to_owned), place, api, map_type))
                .or_default() += *sum;
        }
        self.fills += tally.fills;
        self.allocations += tally.allocations;
        self.waits += tally.waits;
        for (site, sum) in tally.sweep.round_trips.iter().filter(|_| tally.counters.is_empty()) {
            let api = catalog.sites.get(site).map(|site| site.api.clone()).unwrap_or_default();
            *self.round_trips.entry((place(symbols, catalog, *site, None), api)).or_default() += *sum;
        }
        tally.kernels.values().map(|launches| launches.on_device.count + launches.on_host.count).sum()
    }

    pub fn fill(self, report: &mut Report, unseen: Unseen) {
        let amount = |sum: Sum| {
            Amount::new(sum.count > 0 || unseen == Unseen::Nothing, sum.count, sum.bytes, sum.total_time())
        };
        let traffic = |[to, from, between]: [Sum; 3]| report::Traffic {
            to_device: amount(to),
            from_device: amount(from),
            device_to_device: amount(between),
        };
        let (mut moved, mut variables) = ([Sum::default(); 3], BTreeMap::<_, [Sum; 3]>::new());
        for (name, row) in &self.transfers {
            moved[name.direction as usize] += row.all;
            variables.entry(&name.variable).or_default()[name.direction as usize] += row.all;
        }
        let mut variables: Vec<_> = variables.into_iter().collect();
        variables.sort_by_key(|(_, sums)| {
            Reverse(sums.iter().map(|sum| sum.bytes).sum::<offscope_trace::units::Bytes>())
        });
        report.variables = variables
            .into_iter()
            .map(|(name, sums)| report::Variable { name: name.clone(), traffic: traffic(sums) })
            .collect();

        report.findings.extend(findings::all(&self));
        let any_untimed_kernel = self
            .kernels
            .values()
            .any(|row| row.launches.on_device.untimed + row.launches.on_host.untimed > 0);
        // A device whose work is not all timed only seems idle.
        if unseen == Unseen::Nothing && !any_untimed_kernel {
            report.findings.extend(findings::idle_waiting(&self, &report.time));
        }
        report.host_maps =
            host_maps::rank(self.host_maps.into_iter().map(|(clause, sum)| (clause, sum.count, sum.bytes)));
        report.transfers = self.transfers.into_iter().map(transfer).collect();
        report.transfers.sort_by_key(|transfer| Reverse((transfer.total_ns, transfer.bytes)));
        report.kernels = self.kernels.into_values().map(kernel).collect();
        report.kernels.sort_by_key(|kernel| Reverse((kernel.total_ns, kernel.count)));

        let kernels = report.kernels.iter().map(|kernel| kernel.count).sum();
        let sees_kernels = kernels > 0 || unseen < Unseen::KernelsAndTransfers;
        report.totals = report::Totals {
            kernels: sees_kernels.then_some(kernels),
            host_fallbacks: report.kernels.iter().map(|kernel| kernel.host_fallbacks).sum(),
            traffic: traffic(moved),
            fills: amount(self.fills),
            allocations: amount(self.allocations),
            waits: self.waits.count,
            waited_ns: self.waits.time,
        };
        let time = &mut report.time;
        let measured = |time: Option<Nanos>, is_whole: bool| {
            Some(time.unwrap_or_default()).filter(|time| is_whole || time.0 > 0)
        };
        time.kernels_ns = measured(time.kernels_ns, sees_kernels && !any_untimed_kernel);
        time.transfers_ns = measured(
            time.transfers_ns,
            unseen == Unseen::Nothing && moved.iter().all(|sum| sum.untimed == 0),
        );
        time.allocation_ns = measured(time.allocation_ns, unseen == Unseen::Nothing);
        for own in report.processes.iter_mut().map(|process| &mut process.time) {
            (own.kernels_ns, own.transfers_ns) =
                (time.kernels_ns.and(own.kernels_ns), time.transfers_ns.and(own.transfers_ns));
            own.allocation_ns = time.allocation_ns.and(own.allocation_ns);
        }
    }
}

fn kernel(row: KernelRow) -> report::Kernel {
    let Launches { on_device, on_host, durations, longest } = &row.launches;
    let geometry = longest.map(|(_, geometry)| geometry).unwrap_or_default();
    let counters = row
        .counters
        .iter()
        .map(|(metric, readings)| (metric.clone(), gpu::combine(metric, readings)))
        .collect();
    let extent = |extent: offscope_trace::event::Extent| {
        (extent.count() > 0).then_some([extent.x, extent.y.into(), extent.z.into()])
    };
    let mut kernel = report::Kernel {
        name: row.name.clone(),
        full_name: row.full_name.clone(),
        place: row.place.clone(),
        count: on_device.count + on_host.count,
        host_fallbacks: on_host.count,
        total_ns: on_device
            .total_time()
            .filter(|_| on_device.count + on_host.count > on_host.untimed)
            .map(|time| time + on_host.time),
        median_ns: durations.quantile(0.5),
        untimed: on_device.untimed + on_host.untimed,
        p25_ns: durations.quantile(0.25),
        p75_ns: durations.quantile(0.75),
        p99_ns: durations.quantile(0.99),
        deviation_ns: durations.deviation(),
        teams: extent(geometry.teams),
        threads: extent(geometry.threads),
        trip_count: Some(geometry.trip_count).filter(|count| *count > 0),
        registers: Some(geometry.registers).filter(|registers| *registers > 0),
        shared_bytes: geometry.shared(),
        theoretical_occupancy: row.limits.and_then(|limits| gpu::occupancy(&geometry, &limits)),
        counted_launches: row.counters.values().map(|readings| readings.count).max().unwrap_or(0),
        counters,
        verdict: None,
        over_ranks: Spread::of(row.by_rank.iter().filter_map(|(rank, time)| Some((*rank, (*time)?))))
            .filter(|_| on_device.count > 0),
        compiled: crate::images::join::choose(&row.compiled, &geometry),
        inside: Default::default(),
    };
    threads::describe(&row, &mut kernel);
    kernel.verdict = gpu::verdict(&kernel, row.limits);
    kernel
}

fn transfer((name, row): (TransferName, TransferRow)) -> report::Transfer {
    let time = row.all.total_time();
    report::Transfer {
        variable: name.variable,
        place: name.place,
        api: name.api,
        direction: name.direction.name(),
        map_type: name.map_type.spelling(),
        device: name.device,
        count: row.all.count,
        bytes: row.all.bytes,
        total_ns: time,
        bytes_per_second: time
            .filter(|time| time.0 > 0 && row.all.bytes.0 > 0)
            .map(|time| row.all.bytes.0 as f64 * 1e9 / time.0 as f64),
    }
}
