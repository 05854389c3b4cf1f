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
    events: u64,
}

impl Overhead {
    #[inline]
    pub fn add(&mut self, event: &Event) {
        if self.latest.0 != event.site {
            self.turn_to(event.site);
        }
        let times = &mut self.latest.1;
        times.events += 1;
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
        let recording = Nanos(catalog.process.event_cost.0.saturating_mul(times.events));
        (beyond - recording).0 as f64 / if is_launch { times.kernels } else { times.operations }.max(1) as f64
    }

    fn turn_to(&mut self, site: SiteId) {
        self.sites.insert(self.latest.0, self.latest.1);
        self.latest = (site, self.sites.get(&site).copied().unwrap_or_default());
    }
}
