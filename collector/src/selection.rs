//! The part of a run that the user asked for.

use crate::Error;
use crate::catalog::Catalog;
use crate::phases::{self, Phases};
use crate::process::{Process, Visitor};
use crate::report::units::duration;
use crate::run::Run;
use offscope_trace::event::{Event, Kind};
use offscope_trace::names;
use offscope_trace::settings::Numbers;
use offscope_trace::units::{DeviceId, NameId, Nanos, SiteId};
use rustc_hash::FxHashSet;
use std::ops::Range;

#[derive(Clone, Debug, Default, PartialEq, clap::Args)]
pub struct Selection {
    /// Leave out what starts before this time in the run, such as 1.5s or 200ms
    #[arg(long, value_name = "TIME", value_parser = time)]
    pub from: Option<Nanos>,
    /// Leave out what starts at this time or later
    #[arg(long, value_name = "TIME", value_parser = time)]
    pub to: Option<Nanos>,
    /// Keep only these ranks, such as 0,4-7
    #[arg(long, value_name = "LIST")]
    pub rank: Option<Numbers>,
    /// Keep only these devices
    #[arg(long, value_name = "LIST")]
    pub device: Option<Numbers>,
    /// Keep only kernels whose name contains TEXT, and the constructs and calls that launch them
    #[arg(long, value_name = "TEXT")]
    pub kernel: Option<String>,
    /// Keep only what was launched in this range: a name, OUTER/INNER, or the start of a name and *
    #[arg(long, value_name = "NAME")]
    pub range: Option<String>,
}

impl Selection {
    pub fn is_everything(&self) -> bool {
        *self == Self::default()
    }

    /// The moment from which the run's times count. A selection that can hold nothing is refused.
    pub fn origin(&self, run: &Run) -> Result<Nanos, Error> {
        Ok(self.extent(run)?.0.start)
    }

    /// As [`Self::origin`], with the whole run's end and its number of events.
    pub(crate) fn extent(&self, run: &Run) -> Result<(Range<Nanos>, u64), Error> {
        let (mut events, mut has_range, mut ranges) = (0, false, std::collections::BTreeSet::new());
        let (mut life, mut has_rank, mut has_device, mut has_kernel) =
            (None::<Range<Nanos>>, false, false, false);
        for path in &run.processes {
            let Some(process) = Process::open(run, path)? else { continue };
            events += events_in(&process);
            let Process { catalog, began, ended, .. } = process;
            life = Some(life.map_or(began..ended, |life| life.start.min(began)..life.end.max(ended)));
            has_rank |= self.takes_rank(catalog.process.rank);
            has_device |= self
                .device
                .as_ref()
                .is_some_and(|wanted| catalog.devices.keys().any(|id| wanted.contains(id.number().into())));
            has_kernel |= self.kernels_in(&catalog).is_some_and(|kernels| !kernels.is_empty());
            if let Some(text) = self.range.as_ref().filter(|_| !has_range) {
                has_range = !phases::matching(&catalog, text).is_empty();
                ranges.extend(catalog.ranges.into_values().map(|(_, name)| name));
            }
        }
        let life = life.unwrap_or_default();
        let length = life.end - life.start;
        let refusal = match self {
            Self { from, to: Some(to), .. } if *to <= from.unwrap_or_default() => {
                "--to must be later than --from".to_owned()
            }
            Self { from: Some(from), .. } if *from > length => {
                format!("--from is past the end of the run, which lasted {}", duration(length))
            }
            Self { rank: Some(_), .. } if !has_rank => "the run has no such rank".to_owned(),
            Self { device: Some(_), .. } if !has_device => "the run has no such device".to_owned(),
            Self { kernel: Some(text), .. } if !has_kernel => format!("no kernel's name contains {text:?}"),
            Self { range: Some(text), .. } if !has_range => phases::refusal(text, &ranges),
            _ => return Ok((life, events)),
        };
        Err(Error::Selection(refusal))
    }

    /// `None` for a process that is left out.
    pub fn sieve(&self, process: &Process, origin: Nanos) -> Result<Option<Sieve>, Error> {
        let window = self.from.map_or(Nanos(0), |from| origin + from)
            ..self.to.map_or(Nanos(u64::MAX), |to| origin + to);
        if !self.takes_rank(process.catalog.process.rank)
            || process.ended < window.start
            || process.began >= window.end
        {
            return Ok(None);
        }
        let mut kernels =
            self.kernels_in(&process.catalog).map(|names| Kernels { names, sites: FxHashSet::default() });
        if let Some(kernels) = &mut kernels {
            process.scan(&Sieve::everything(), kernels, &mut |_| {})?;
        }
        let phases = Phases::read(process, self.range.as_deref())?;
        Ok(Some(Sieve { window, devices: self.device.clone(), kernels, phases }))
    }

    /// Whether it leaves nothing out of any process that it takes.
    pub(crate) fn takes_whole_processes(&self) -> bool {
        Self { rank: None, ..self.clone() }.is_everything()
    }

    /// A process outside any job is rank 0.
    pub(crate) fn takes_rank(&self, rank: Option<u32>) -> bool {
        self.rank.as_ref().is_none_or(|ranks| ranks.contains(rank.unwrap_or(0)))
    }

    fn kernels_in(&self, catalog: &Catalog) -> Option<FxHashSet<NameId>> {
        let text = self.kernel.as_ref()?;
        Some(
            catalog
                .names()
                .filter(|(_, symbol)| names::kernel_matches(symbol, text))
                .map(|(id, _)| id)
                .collect(),
        )
    }
}

pub(crate) fn events_in(process: &Process) -> u64 {
    process.trace.chunks.iter().map(|chunk| u64::from(chunk.label.count)).sum()
}

/// A selection, in terms of one process's events.
pub struct Sieve {
    pub window: Range<Nanos>,
    devices: Option<Numbers>,
    kernels: Option<Kernels>,
    pub(crate) phases: Phases,
}

impl Sieve {
    pub fn everything() -> Self {
        Self { window: Nanos(0)..Nanos(u64::MAX), devices: None, kernels: None, phases: Phases::default() }
    }

    /// `None` for an event that is left out, and false for one that only starts too early.
    #[inline(always)]
    pub fn judge(&self, event: &Event, catalog: &Catalog) -> Option<bool> {
        let is_wanted = (self.devices.is_none() && self.takes_all_kernels()) || self.wants(event, catalog);
        (is_wanted && event.start < self.window.end).then_some(event.start >= self.window.start)
    }

    fn wants(&self, event: &Event, catalog: &Catalog) -> bool {
        let of_kernel = |kernels: &Kernels| {
            kernel_of(event).map_or(kernels.sites.contains(&event.site), |name| kernels.names.contains(&name))
        };
        self.takes_device(catalog.device(event.device))
            && self.kernels.as_ref().is_none_or(of_kernel)
            && self.phases.takes(event)
    }

    #[inline]
    pub fn takes_device(&self, device: DeviceId) -> bool {
        self.devices
            .as_ref()
            .is_none_or(|devices| device != DeviceId::NONE && devices.contains(device.number().into()))
    }

    /// The calls that never returned, as far as they are selected. Their device and kernel are not known.
    pub fn unfinished(&self, process: &Process) -> Vec<(Range<Nanos>, SiteId)> {
        let calls =
            process.trace.unfinished.iter().filter(|_| self.devices.is_none() && self.takes_all_kernels());
        let mut calls: Vec<_> = calls
            .filter(|(_, start)| *start < self.window.end)
            .map(|(site, start)| (self.clip(*start, process.ended), *site))
            .collect();
        calls.sort_by_key(|(time, _)| time.start);
        calls
    }

    pub fn takes_all_kernels(&self) -> bool {
        self.kernels.is_none() && self.phases.takes_all()
    }

    /// The part of a stretch of time that is selected.
    #[inline]
    pub fn clip(&self, start: Nanos, end: Nanos) -> Range<Nanos> {
        start.clamp(self.window.start, self.window.end)..end.clamp(self.window.start, self.window.end)
    }
}

/// The kernels chosen, and the sites that launch them.
struct Kernels {
    names: FxHashSet<NameId>,
    sites: FxHashSet<SiteId>,
}

impl Visitor for Kernels {
    fn visit(&mut self, event: &Event, _: bool) {
        if event.site != SiteId::NONE && kernel_of(event).is_some_and(|name| self.names.contains(&name)) {
            self.sites.insert(event.site);
        }
    }
}

#[inline]
fn kernel_of(event: &Event) -> Option<NameId> {
    match event.kind {
        Kind::Kernel(kernel) => Some(kernel.name),
        Kind::HostFallback { kernel } | Kind::Counter { kernel, .. } => Some(kernel),
        _ => None,
    }
}

fn time(text: &str) -> Result<Nanos, String> {
    let text = text.trim().to_lowercase();
    let number = text.trim_end_matches(char::is_alphabetic);
    let value = number
        .trim()
        .parse::<f64>()
        .ok()
        .filter(|value| *value >= 0.0)
        .ok_or("write a number and a unit, such as 1.5s or 200ms")?;
    let unit = match &text[number.len()..] {
        "ns" => 1.0,
        "us" | "µs" | "μs" => 1e3,
        "ms" => 1e6,
        "s" | "sec" => 1e9,
        "min" => 60e9,
        "h" => 3600e9,
        "" if value == 0.0 => 0.0,
        _ => return Err("it needs one of the units ns, us, ms, s, min and h".into()),
    };
    Ok(Nanos((value * unit).round() as u64))
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn times_as_people_type_them(micros in 1..10_000_000_000u64, gap in " ?") {
            let (seconds, rest) = (micros / 1_000_000, micros % 1_000_000);
            for text in [format!("{micros}{gap}µs"), format!(" {seconds}.{rest:06}{gap}S\n"), format!("{micros}e-3{gap}ms")] {
                prop_assert_eq!(time(&text), Ok(Nanos(1000 * micros)));
            }
            for text in [format!("{micros}"), format!("{seconds},{rest}s"), format!("-{micros}s")] {
                prop_assert!(time(&text).is_err());
            }
        }
    }
}
