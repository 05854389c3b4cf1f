//! Turns a run's events into a [`Report`], one process at a time.

mod durations;
mod ending;
mod findings;
mod gpu;
mod rows;
mod sweep;
mod tally;

use crate::Error;
use crate::catalog::Catalog;
use crate::report::{self, Report};
use crate::run::Run;
use crate::symbols::Symbols;
use offscope_trace::definition::Unseen;
use offscope_trace::reader::{self, Ending, ProcessTrace};
use offscope_trace::units::{DeviceId, Nanos};
use rows::Rows;
use std::path::Path;
use sweep::{Activity, Interval};
use tally::Tally;

/// `progress` is told of each further number of bytes read.
pub fn analyse(run: &Run, mut progress: impl FnMut(u64)) -> Result<Report, Error> {
    let mut analysis = Analysis { report: Report::new(run), ..Analysis::default() };
    for path in &run.processes {
        match analysis.add_process(run, path, &mut progress) {
            // A process that died as it made its file must not cost the others' report.
            Err(reader::Error::Foreign)
                if run.processes.len() > 1 || path.metadata().is_ok_and(|file| file.len() == 0) =>
            {
                analysis.lose(
                    Unseen::KernelsAndTransfers,
                    format!("{} was left out: it is empty or damaged", path.display()),
                );
            }
            result => result.map_err(|source| Error::Trace { path: path.clone(), source })?,
        }
    }
    Ok(analysis.finish(run))
}

#[derive(Default)]
struct Analysis {
    report: Report,
    rows: Rows,
    symbols: Symbols,
    /// A count of zero is no measurement where this says that such work could go unseen.
    unseen: Unseen,
    has_unfinished: bool,
}

impl Analysis {
    fn add_process(
        &mut self,
        run: &Run,
        path: &Path,
        progress: &mut impl FnMut(u64),
    ) -> Result<(), reader::Error> {
        let mut trace = ProcessTrace::open(path)?;
        let catalog = Catalog::new(std::mem::take(&mut trace.definitions));
        let process = &catalog.process;
        let outcome =
            run.outcomes.iter().find(|outcome| outcome.pid == process.pid && outcome.host == process.host);
        let killed_at = outcome.filter(|_| trace.ending == Ending::Open).map(|outcome| outcome.ended);
        let ended = trace.last_seen().max(killed_at.unwrap_or_default());
        let (mut tally, mut unreadable) = (Tally::default(), 0);
        self.add_unfinished(&trace, &catalog, &mut tally, ended);
        let step = path.metadata()?.len() / trace.chunks.len().max(1) as u64;
        for chunk in &trace.chunks {
            tally.sweep.complete_before(chunk.label.earliest);
            unreadable += trace.read(chunk, |event| tally.add(event, &catalog))?;
            progress(step);
        }
        tally.sweep.finish();

        for notice in &catalog.notices {
            match notice.unseen {
                Unseen::Migrations if tally.kernels.is_empty() || !tally.transfers.is_empty() => {}
                unseen => self.lose(unseen, notice.text.clone()),
            }
        }
        if unreadable > 0 || trace.damaged_bytes > 0 || trace.ending == Ending::Cut {
            let text = ending::damage(path, unreadable, trace.damaged_bytes, trace.ending == Ending::Cut);
            self.lose(Unseen::KernelsAndTransfers, text);
        }
        let is_clean = matches!(trace.ending, Ending::Exit(_));
        let unanswered = tally.unanswered_kernels.max(0) + tally.unanswered_data.max(0);
        self.report.lost_events += trace.lost_events.max(unanswered as u64).max(unreadable);

        let began = trace.chunks.first().map_or(catalog.process.started, |chunk| chunk.label.earliest);
        let began = Some(catalog.process.started)
            .filter(|started| started.0 > 0)
            .map_or(began, |started| started.min(began));
        let wall = ended - began;
        self.add_time(&tally, wall);
        self.report.events += tally.events;
        self.report.estimated_recording_ns +=
            Nanos(catalog.process.event_cost.0.saturating_mul(tally.events));
        self.add_devices(&catalog, &tally, began, wall);
        let kernels = self.rows.add(&catalog, &tally, &mut self.symbols);

        let is_blind = catalog.notices.iter().any(|notice| notice.unseen == Unseen::KernelsAndTransfers);
        self.report.processes.push(report::Process {
            pid: process.pid,
            rank: process.rank,
            host: process.host.clone(),
            program: process.program.clone(),
            kernels: (kernels > 0 || !is_blind).then_some(kernels),
            wall_ns: wall,
            ending: ending::describe(trace.ending, outcome),
            clean_exit: is_clean,
        });
        Ok(())
    }

    /// The calls in which a process died have no events, and may be where most of its time went.
    fn add_unfinished(&mut self, trace: &ProcessTrace, catalog: &Catalog, tally: &mut Tally, end: Nanos) {
        for &(site, start) in &trace.unfinished {
            tally.sweep.add(Interval {
                start,
                end,
                activity: Activity::Unfinished,
                device: DeviceId::NONE,
                site,
                row: 0,
            });
        }
        if let Some(&(site, start)) = trace.unfinished.iter().min_by_key(|(_, start)| *start) {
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
            (&mut time.startup_ns, Activity::Startup),
            (&mut time.waiting_ns, Activity::Wait),
            (&mut time.runtime_ns, Activity::Runtime),
            (&mut time.unfinished_ns, Activity::Unfinished),
        ];
        let mut host = wall;
        for (total, activity) in parts {
            *total += spent(activity);
            host = host - spent(activity);
        }
        time.host_ns += host;
        time.wall_ns += wall;
    }

    fn add_devices(&mut self, catalog: &Catalog, tally: &Tally, began: Nanos, wall: Nanos) {
        for (id, device) in &catalog.devices {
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

    fn finish(mut self, run: &Run) -> Report {
        if self.report.lost_events > 0 {
            let text =
                format!("{} events were lost, so counts and times are lower bounds", self.report.lost_events);
            self.lose(Unseen::KernelsAndTransfers, text);
        }
        if self.report.processes.is_empty() {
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
        let Self { mut report, rows, symbols, unseen, has_unfinished } = self;
        report.processes.sort_by_key(|process| (process.rank, process.pid));
        report.devices.sort_by_key(|device| (device.rank, device.pid));
        report.complete = unseen == Unseen::Nothing && !has_unfinished;
        report.warnings.extend(ending::warnings(&report.processes, &run.outcomes));
        rows.fill(&mut report, unseen);

        let rebuilt =
            |path| format!("{path} was rebuilt or removed after the run, so its lines cannot be looked up");
        report.warnings.extend(symbols.changed.iter().map(rebuilt));
        report.warnings.extend(symbols.lacks_debug_information.then(|| NO_DEBUG_INFORMATION.into()));
        if run.outcomes.iter().any(|outcome| outcome.counters)
            && report.kernels.iter().all(|kernel| kernel.counters.is_empty())
        {
            report.warnings.push("no kernel has counters: they are read on NVIDIA GPUs, outside graphs, for the kernels and launches chosen".into());
        }
        report
    }
}

const NO_OFFLOADING: &str = "the trace is empty: no process offloaded through LLVM's OpenMP runtime or CUDA. \
    An OpenMP program must be built by clang with -fopenmp and -fopenmp-targets or --offload-arch, and a wrapper \
    that starts it must pass on LD_PRELOAD and the OFFSCOPE_ variables";

const NO_DEBUG_INFORMATION: &str = "some code has no debug information. Counts and times are exact without it; \
    compiling with -g adds files, lines and the names of mapped variables, and does not slow the program";
