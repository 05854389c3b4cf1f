//! What the calls at each site take beyond the work that they ask for.

use crate::catalog::Catalog;
use offscope_trace::event::{Event, Kind};
use offscope_trace::units::{Nanos, SiteId};
use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct Overhead {
    sites: FxHashMap<SiteId, Times>,
    /// The site of the latest event, with its times.
    latest: (SiteId, Times),
}

#[derive(Clone, Copy, Default)]
struct Times {
    calls: Nanos,
    submissions: Nanos,
    work: Nanos,
    /// Start-up and hashing, where they lie inside a call.
    other: Nanos,
    kernels: u64,
    operations: u64,
    /// In quarters of what timing and encoding one event takes.
    recording: u64,
}

impl Overhead {
    #[inline]
    pub fn add(&mut self, event: &Event) {
        if self.latest.0 != event.site {
            self.turn_to(event.site);
        }
        let times = &mut self.latest.1;
        // With the runtime's callbacks and our look-ups, as measured on the host plugin.
        times.recording += match event.kind {
            Kind::Call => 20,
            Kind::Reference { .. } => 2,
            _ => 9,
        };
        let total = match event.kind {
            Kind::Call => &mut times.calls,
            Kind::Submit(_) => &mut times.submissions,
            Kind::Startup(_) | Kind::Hashing => &mut times.other,
            Kind::Kernel(_) => {
                times.kernels += 1;
                &mut times.work
            }
            Kind::Transfer(_) | Kind::Fill { .. } | Kind::Allocation(_) | Kind::Free { .. } => {
                times.operations += 1;
                &mut times.work
            }
            _ => return,
        };
        *total += event.duration;
    }

    /// The mean nanoseconds that would go with a launch, or with an operation on data. A construct
    /// that has a kernel stays when its operations go.
    pub fn of(&self, site: SiteId, is_launch: bool, catalog: &Catalog) -> f64 {
        let times = if site == self.latest.0 { Some(&self.latest.1) } else { self.sites.get(&site) };
        let Some(times) = times.filter(|times| is_launch || times.kernels == 0) else { return 0.0 };
        let beyond = match times {
            Times { calls: Nanos(1..), .. } => times.calls - times.work - times.other,
            // The host does not wait for the kernel.
            Times { kernels: 1.., .. } => times.submissions,
            _ => times.submissions - times.work,
        };
        let recording = recording(times.recording, catalog);
        (beyond - recording).0 as f64 / if is_launch { times.kernels } else { times.operations }.max(1) as f64
    }

    /// An estimate of the time that recording all the events took.
    pub fn of_recording(&self, catalog: &Catalog) -> Nanos {
        let others =
            self.sites.iter().filter(|(site, _)| **site != self.latest.0).map(|(_, times)| times.recording);
        recording(others.sum::<u64>() + self.latest.1.recording, catalog)
    }

    fn turn_to(&mut self, site: SiteId) {
        self.sites.insert(self.latest.0, self.latest.1);
        self.latest = (site, self.sites.get(&site).copied().unwrap_or_default());
    }
}

fn recording(quarters: u64, catalog: &Catalog) -> Nanos {
    Nanos(catalog.process.event_cost.0.saturating_mul(quarters) / 4)
}
