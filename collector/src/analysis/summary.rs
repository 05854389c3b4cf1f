//! All that the report needs of some processes, by name and place, so that two summaries can be merged.

use super::rows::{self, Rows};
use super::sweep::{Activity, DeviceTime, Interval, Sweep};
use super::tally::{Tally, Tallying};
use super::{phases, threads, waste};
use crate::process::Process;
use crate::report;
use crate::selection::Sieve;
use crate::symbols::{Lookups, Symbols};
use crate::{Error, ending};
use offscope_trace::definition::Unseen;
use offscope_trace::folder::Job;
use offscope_trace::reader::Ending;
use offscope_trace::units::{DeviceId, Nanos};
use serde::{Deserialize, Serialize};
use std::ops::Range;

#[derive(Default, Serialize, Deserialize)]
pub struct Summary {
    pub processes: Vec<report::Process>,
    pub devices: Vec<report::Device>,
    pub events: u64,
    pub lost_events: u64,
    pub recording: Nanos,
    pub warnings: Vec<String>,
    /// A count of zero is no measurement where this says that such work could go unseen.
    pub unseen: Unseen,
    pub has_unfinished: bool,
    pub job: Job,
    pub rows: Rows,
    pub waste: waste::Summary,
    pub phases: phases::Summary,
    pub lookups: Lookups,
}

impl Summary {
    /// The observer's charges are numbered on from the number beside it.
    pub fn of(
        process: &Process,
        sieve: &Sieve,
        symbols: &mut Symbols,
        observer: Option<(&mut dyn waste::Observer, usize)>,
        progress: &mut dyn FnMut(u64),
    ) -> Result<Self, Error> {
        let (Process { trace, catalog, outcome, .. }, mut tally) = (process, Tally::default());
        let mut summary = Self { job: catalog.process.job.clone(), ..Self::default() };
        summary.add_unfinished(process, sieve, &mut tally, symbols);
        phases::leave_out(process, sieve, &mut tally.sweep);
        let (losses, account) = std::thread::scope(|scope| {
            let summing = std::thread::Builder::new().spawn_scoped(scope, || {
                let losses =
                    process.scan(sieve, &mut Tallying { tally: &mut tally, catalog, sieve }, &mut |_| {});
                tally.sweep.finish();
                losses
            });
            let summing = summing.map_err(Error::Thread)?;
            let account = waste::follow(process, sieve, observer, progress)?;
            Ok((summing.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?, account))
        })?;
        tally.inside = threads::study(process, sieve, &tally, symbols)?;

        for notice in &catalog.notices {
            match notice.unseen {
                Unseen::Migrations if tally.kernels.is_empty() || !tally.transfers.is_empty() => {}
                unseen => summary.lose(unseen, notice.text.clone()),
            }
        }
        ending::damage(process, &losses)
            .into_iter()
            .for_each(|text| summary.lose(Unseen::KernelsAndTransfers, text));
        let is_whole =
            losses.events == 0 && summary.unseen <= Unseen::Migrations && sieve.phases.pauses.is_empty();
        summary.phases = phases::Summary::of(process, sieve, symbols)?;
        summary.waste = waste::Summary::of((process, sieve), &account, &tally, is_whole, symbols);
        (summary.events, summary.lost_events) = (tally.events, losses.events);
        summary.recording = tally.overhead.of_recording(catalog);

        let shown = sieve.clip(process.began, process.ended);
        let wall = shown.end - shown.start - tally.sweep.spent(Activity::LeftOut);
        summary.add_devices(process, sieve, (&tally, &account), wall, symbols);
        let kernels = summary.rows.add(catalog, &tally, symbols);
        let is_blind = catalog.notices.iter().any(|notice| notice.unseen == Unseen::KernelsAndTransfers);
        let (died, process) = (process.has_died(), &catalog.process);
        summary.processes.push(report::Process {
            pid: process.pid,
            rank: process.rank,
            host: process.host.clone(),
            program: process.program.clone(),
            kernels: (kernels > 0 || !is_blind).then_some(kernels),
            wall_ns: wall,
            ending: ending::describe(trace.ending, *outcome),
            status: ending::status(trace.ending, *outcome),
            clean_exit: matches!(trace.ending, Ending::Exit(_)),
            died,
            time: time(&tally.sweep, wall),
        });
        summary.lookups = std::mem::take(&mut symbols.lookups);
        Ok(summary)
    }

    pub fn merge(&mut self, other: Self) {
        if self.processes.is_empty() && self.warnings.is_empty() {
            return *self = other;
        }
        self.processes.extend(other.processes);
        self.devices.extend(other.devices);
        self.events += other.events;
        self.lost_events += other.lost_events;
        self.recording += other.recording;
        other.warnings.into_iter().for_each(|warning| self.lose(other.unseen, warning));
        self.has_unfinished |= other.has_unfinished;
        self.job = std::mem::take(&mut self.job).max(other.job);
        self.rows.merge(other.rows);
        self.waste.merge(other.waste);
        self.phases.merge(other.phases);
        self.lookups.merge(other.lookups);
    }

    pub fn lose(&mut self, unseen: Unseen, warning: String) {
        self.unseen = self.unseen.max(unseen);
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    /// The calls in which a process died have no events, and may be where most of its time went.
    fn add_unfinished(&mut self, process: &Process, sieve: &Sieve, tally: &mut Tally, symbols: &mut Symbols) {
        let (catalog, calls) = (&process.catalog, sieve.unfinished(process));
        for &(Range { start, end }, site) in &calls {
            tally.sweep.add(Interval {
                start,
                end,
                activity: Activity::Unfinished,
                device: DeviceId::NONE,
                site,
                row: None,
            });
        }
        if let Some(&(Range { start, end }, site)) = calls.first() {
            let api = catalog.sites.get(&site).map_or("a call", |site| &site.api);
            // Without `offscope run` as its parent, no one saw when it died.
            let time = process.outcome.map(|_| format!("had spent {}", report::units::duration(end - start)));
            let (place, time) =
                (symbols.place(catalog, site, None), time.filter(|_| end > start).unwrap_or("was".into()));
            let text = format!(
                "when its trace stops, process {} {time} in `{api}` at {place}, whose work is missing",
                catalog.process.pid
            );
            self.lose(Unseen::Nothing, text);
            self.has_unfinished = true;
        }
    }

    fn add_devices(
        &mut self,
        process: &Process,
        sieve: &Sieve,
        (tally, account): (&Tally, &waste::Account),
        wall: Nanos,
        symbols: &mut Symbols,
    ) {
        let catalog = &process.catalog;
        for (id, device) in catalog.devices.iter().filter(|(id, _)| sieve.takes_device(**id)) {
            let launches = tally
                .kernels
                .iter()
                .filter(|(key, _)| key.device == *id)
                .map(|(_, launches)| launches.on_device);
            let copies =
                tally.transfers.iter().filter(|(key, _)| key.device == *id).map(|(_, copies)| copies.all);
            let time = tally.sweep.devices.get(id);
            let is_timed = launches.clone().chain(copies.clone()).all(|sum| sum.untimed == 0)
                && tally.sweep.spent(Activity::Unfinished) < Nanos(wall.0 / 100 + 1);
            let busy = is_timed.then(|| time.map_or(Nanos(0), |time| time.busy));
            let gap = |(duration_ns, start, site): (_, Nanos, _)| {
                let kernel =
                    tally.kernels.keys().find(|key| key.site == site).and_then(|key| catalog.name(key.name));
                report::Gap {
                    duration_ns,
                    start_ns: start - process.began,
                    before: rows::place(symbols, catalog, site, kernel),
                }
            };
            self.devices.push(report::Device {
                pid: catalog.process.pid,
                rank: catalog.process.rank,
                host: catalog.process.host.clone(),
                number: id.number(),
                name: device.name.clone(),
                identity: catalog.identities.get(id).cloned(),
                kernels: launches.map(|sum| sum.count).sum(),
                transfers: copies.map(|sum| sum.count).sum(),
                busy_ns: busy,
                idle_ns: busy.map(|busy| wall - busy),
                without_kernel: is_timed.then(|| without_kernel(&tally.sweep, time, wall)),
                peak_bytes: account.peak(*id).filter(|_| sieve.phases.pauses.is_empty()),
                longest_idle: time.and_then(|time| time.longest_gap).filter(|_| is_timed).map(gap),
            });
        }
    }
}

fn time(sweep: &Sweep, wall: Nanos) -> report::Time {
    report::Time {
        wall_ns: wall,
        kernels_ns: Some(sweep.spent(Activity::Kernel)),
        transfers_ns: Some(sweep.spent(Activity::Transfer)),
        startup_ns: sweep.spent(Activity::Startup),
        allocation_ns: Some(sweep.spent(Activity::Allocation)),
        waiting_ns: sweep.spent(Activity::Wait),
        runtime_ns: sweep.spent(Activity::Runtime),
        mpi_ns: sweep.spent(Activity::Communication),
        unfinished_ns: sweep.spent(Activity::Unfinished),
        hashing_ns: sweep.spent(Activity::Hashing),
        host_ns: wall - sweep.spent_in_all(),
    }
}

/// What the process was doing while a device ran no kernel.
fn without_kernel(sweep: &Sweep, device: Option<&DeviceTime>, wall: Nanos) -> report::Idleness {
    let (busy, in_kernels) = device.map(|time| (time.busy, time.in_kernels)).unwrap_or_default();
    let time = time(sweep, wall);
    report::Idleness {
        transfers_ns: busy - in_kernels,
        other_devices_ns: sweep.spent(Activity::Kernel) + sweep.spent(Activity::Transfer) - busy,
        allocation_ns: sweep.spent(Activity::Allocation),
        waiting_ns: time.waiting_ns,
        runtime_ns: time.runtime_ns + time.unfinished_ns,
        mpi_ns: time.mpi_ns,
        startup_ns: time.startup_ns,
        hashing_ns: time.hashing_ns,
        host_ns: time.host_ns,
    }
}
