//! Turns a run's events into a [`Report`], one process at a time.

mod durations;
mod findings;
mod gpu;
mod overhead;
mod rows;
mod sweep;
mod tally;
pub(crate) mod threads;
pub mod waste;

use crate::process::Process;
use crate::report::{self, Report};
use crate::run::Run;
use crate::selection::{Selection, Sieve};
use crate::symbols::Symbols;
use crate::{Error, ending};
use offscope_trace::definition::Unseen;
use offscope_trace::reader::Ending;
use offscope_trace::units::{DeviceId, Nanos};
use rows::Rows;
use sweep::{Activity, DeviceTime, Interval, Sweep};
use tally::{Tally, Tallying};

pub(crate) use findings::finish as finish_findings;
pub(crate) use gpu::occupancy;
pub(crate) use rows::place;

/// `progress` is told of each further number of bytes read.
pub fn analyse(run: &Run, selection: &Selection, progress: &mut dyn FnMut(u64)) -> Result<Report, Error> {
    Ok(analyse_with(run, selection, &mut (), progress)?.0)
}

/// Also returns, for each charge that `observer` was told of, the place of its finding in the report.
pub fn analyse_with(
    run: &Run,
    selection: &Selection,
    observer: &mut dyn waste::Observer,
    progress: &mut dyn FnMut(u64),
) -> Result<(Report, Vec<Option<usize>>), Error> {
    let origin = if selection.is_everything() { Nanos(0) } else { selection.origin(run)? };
    let report = Report { filtered: !selection.is_everything(), ..Report::new(run) };
    let mut analysis = Analysis { report, ..Analysis::default() };
    for path in &run.processes {
        let Some(process) = Process::open(run, path)? else {
            analysis.lose(Unseen::KernelsAndTransfers, ending::left_out(path));
            continue;
        };
        if let Some(sieve) = selection.sieve(&process, origin)? {
            analysis.add_process(&process, &sieve, observer, progress)?;
        }
    }
    Ok(analysis.finish(run))
}

#[derive(Default)]
struct Analysis {
    report: Report,
    rows: Rows,
    waste: waste::Summary,
    symbols: Symbols,
    /// A count of zero is no measurement where this says that such work could go unseen.
    unseen: Unseen,
    has_unfinished: bool,
}

impl Analysis {
    fn add_process(
        &mut self,
        process: &Process,
        sieve: &Sieve,
        observer: &mut dyn waste::Observer,
        progress: &mut dyn FnMut(u64),
    ) -> Result<(), Error> {
        let (Process { trace, catalog, outcome, .. }, mut tally) = (process, Tally::default());
        self.add_unfinished(process, sieve, &mut tally);
        let (losses, account) = std::thread::scope(|scope| {
            let summing = std::thread::Builder::new().spawn_scoped(scope, || {
                let losses =
                    process.scan(sieve, &mut Tallying { tally: &mut tally, catalog, sieve }, &mut |_| {});
                tally.sweep.finish();
                losses
            });
            let summing = summing.map_err(Error::Thread)?;
            let account = waste::follow(process, sieve, (observer, self.waste.charges.len()), progress)?;
            Ok((summing.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?, account))
        })?;
        tally.inside = threads::study(process, sieve, &tally, &mut self.symbols)?;

        for notice in &catalog.notices {
            match notice.unseen {
                Unseen::Migrations if tally.kernels.is_empty() || !tally.transfers.is_empty() => {}
                unseen => self.lose(unseen, notice.text.clone()),
            }
        }
        let damage = ending::damage(process, &losses);
        let is_whole = damage.is_none()
            && losses.events == 0
            && catalog.notices.iter().all(|notice| notice.unseen <= Unseen::Migrations);
        self.waste.add((process, sieve), &account, &tally, is_whole, &mut self.symbols);
        if let Some(text) = damage {
            self.lose(Unseen::KernelsAndTransfers, text);
        }
        self.report.lost_events += losses.events;

        let shown = sieve.clip(process.began, process.ended);
        let wall = shown.end - shown.start;
        self.add_time(&tally, wall);
        self.report.events += tally.events;
        self.report.estimated_recording_ns +=
            Nanos(catalog.process.event_cost.0.saturating_mul(tally.events));
        self.add_devices(process, sieve, &tally, &account, wall);
        let kernels = self.rows.add(catalog, &tally, &mut self.symbols);

        let process = &catalog.process;
        let is_blind = catalog.notices.iter().any(|notice| notice.unseen == Unseen::KernelsAndTransfers);
        self.report.processes.push(report::Process {
            pid: process.pid,
            rank: process.rank,
            host: process.host.clone(),
            program: process.program.clone(),
            kernels: (kernels > 0 || !is_blind).then_some(kernels),
            wall_ns: wall,
            ending: ending::describe(trace.ending, *outcome),
            clean_exit: matches!(trace.ending, Ending::Exit(_)),
        });
        Ok(())
    }

    /// The calls in which a process died have no events, and may be where most of its time went.
    fn add_unfinished(&mut self, process: &Process, sieve: &Sieve, tally: &mut Tally) {
        let (catalog, calls) = (&process.catalog, sieve.unfinished(process));
        for &(std::ops::Range { start, end }, site) in &calls {
            tally.sweep.add(Interval {
                start,
                end,
                activity: Activity::Unfinished,
                device: DeviceId::NONE,
                site,
                row: None,
            });
        }
        if let Some(&(std::ops::Range { start, end }, site)) = calls.first() {
            let api = catalog.sites.get(&site).map_or("a call", |site| &site.api);
            let (place, time) =
                (self.symbols.place(catalog, site, None), report::units::duration(end - start));
            let text = format!(
                "when its trace stops, process {} had spent {time} in `{api}` at {place}, whose work is missing",
                catalog.process.pid
            );
            self.lose(Unseen::Nothing, text);
            self.has_unfinished = true;
        }
    }

    fn add_time(&mut self, tally: &Tally, wall: Nanos) {
        let (time, spent) = (&mut self.report.time, |activity| tally.sweep.spent(activity));
        let parts = [
            (time.kernels_ns.get_or_insert_default(), Activity::Kernel),
            (time.transfers_ns.get_or_insert_default(), Activity::Transfer),
            (time.allocation_ns.get_or_insert_default(), Activity::Allocation),
            (&mut time.hashing_ns, Activity::Hashing),
            (&mut time.startup_ns, Activity::Startup),
            (&mut time.waiting_ns, Activity::Wait),
            (&mut time.runtime_ns, Activity::Runtime),
            (&mut time.unfinished_ns, Activity::Unfinished),
        ];
        for (total, activity) in parts {
            *total += spent(activity);
        }
        time.host_ns += wall - tally.sweep.spent_in_all();
        time.wall_ns += wall;
    }

    fn add_devices(
        &mut self,
        process: &Process,
        sieve: &Sieve,
        tally: &Tally,
        account: &waste::Account,
        wall: Nanos,
    ) {
        let (catalog, began) = (&process.catalog, process.began);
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
            self.report.devices.push(report::Device {
                pid: catalog.process.pid,
                rank: catalog.process.rank,
                number: id.number(),
                name: device.name.clone(),
                kernels: launches.map(|sum| sum.count).sum(),
                transfers: copies.map(|sum| sum.count).sum(),
                busy_ns: busy,
                idle_ns: busy.map(|busy| wall - busy),
                without_kernel: is_timed.then(|| without_kernel(&tally.sweep, time, wall)),
                peak_bytes: account.peak(*id),
                longest_idle: time.and_then(|time| time.longest_gap).filter(|_| is_timed).map(
                    |(length, start, site)| {
                        let kernel = tally
                            .kernels
                            .keys()
                            .find(|key| key.site == site)
                            .and_then(|key| catalog.name(key.name));
                        report::Gap {
                            duration_ns: length,
                            start_ns: start - began,
                            before: rows::place(&mut self.symbols, catalog, site, kernel),
                        }
                    },
                ),
            });
        }
    }

    fn lose(&mut self, unseen: Unseen, warning: String) {
        self.unseen = self.unseen.max(unseen);
        if !self.report.warnings.contains(&warning) {
            self.report.warnings.push(warning);
        }
    }

    fn finish(mut self, run: &Run) -> (Report, Vec<Option<usize>>) {
        if self.report.lost_events > 0 {
            let text = ending::lost(self.report.lost_events);
            self.lose(Unseen::KernelsAndTransfers, text);
        }
        if self.report.processes.is_empty() && !self.report.filtered {
            match run.outcomes.iter().find_map(|outcome| Some((&outcome.program, outcome.obstacle.as_ref()?)))
            {
                Some((program, obstacle)) => self
                    .lose(Unseen::KernelsAndTransfers, format!("the trace is empty: {program} {obstacle}")),
                None => self.lose(Unseen::Nothing, NO_OFFLOADING.into()),
            }
        }
        let ranks = run.outcomes.iter().filter_map(|outcome| outcome.ranks).max().unwrap_or(0) as usize;
        if let missing @ 1.. = ranks.saturating_sub(run.outcomes.len()) {
            let text = format!(
                "{missing} of the job's {ranks} ranks were not traced, were killed, or are still running"
            );
            self.lose(Unseen::KernelsAndTransfers, text);
        }
        let Self { mut report, rows, mut waste, mut symbols, unseen, has_unfinished } = self;
        report.processes.sort_by_key(|process| (process.rank, process.pid));
        report.devices.sort_by_key(|device| (device.rank, device.pid));
        report.complete = unseen == Unseen::Nothing && !has_unfinished;
        report
            .warnings
            .extend(ending::warnings(&report.processes, if report.filtered { &[] } else { &run.outcomes }));
        rows.fill(&mut report, unseen);
        report.findings.extend(crate::images::join::findings(&report.kernels));
        let sees_all = unseen == Unseen::Nothing && !report.processes.is_empty();
        waste.fill(&mut report, sees_all);
        report.findings.extend(threads::findings(&report.kernels));
        findings::finish(&mut report.findings, &mut symbols);

        let rebuilt =
            |path| format!("{path} was rebuilt or removed after the run, so its lines cannot be looked up");
        report.warnings.extend(symbols.changed.iter().map(rebuilt));
        report.warnings.extend(symbols.lacks_debug_information.then(|| NO_DEBUG_INFORMATION.into()));
        if run.outcomes.iter().any(|outcome| outcome.counters)
            && report.kernels.iter().all(|kernel| kernel.counters.is_empty())
        {
            report.warnings.push("no kernel has counters: they are read on CPUs and, outside graphs, on NVIDIA GPUs, for the kernels and launches chosen".into());
        }
        let charges = waste.findings_of_charges(&report.findings);
        (report, charges)
    }
}

/// What the process was doing while a device ran no kernel.
fn without_kernel(sweep: &Sweep, device: Option<&DeviceTime>, wall: Nanos) -> report::Idleness {
    let (busy, in_kernels) = device.map(|time| (time.busy, time.in_kernels)).unwrap_or_default();
    let spent =
        |activities: &[Activity]| activities.iter().map(|activity| sweep.spent(*activity)).sum::<Nanos>();
    report::Idleness {
        transfers_ns: busy - in_kernels,
        other_devices_ns: spent(&[Activity::Kernel, Activity::Transfer]) - busy,
        allocation_ns: spent(&[Activity::Allocation]),
        waiting_ns: spent(&[Activity::Wait]),
        runtime_ns: spent(&[Activity::Runtime, Activity::Unfinished]),
        startup_ns: spent(&[Activity::Startup]),
        hashing_ns: spent(&[Activity::Hashing]),
        host_ns: wall - sweep.spent_in_all(),
    }
}

const NO_OFFLOADING: &str = "the trace is empty: no process offloaded through LLVM's OpenMP runtime or CUDA. \
    An OpenMP program must be built by clang with -fopenmp and -fopenmp-targets or --offload-arch, and a wrapper \
    that starts it must pass on LD_PRELOAD and the OFFSCOPE_ variables";

const NO_DEBUG_INFORMATION: &str = "some code has no debug information. Counts and times are exact without it; \
    compiling with -g adds files, lines and the names of mapped variables, and does not slow the program";
