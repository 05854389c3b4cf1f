//! What a construct spends on getting a reduction's result to the device and back.
//!
//! No runtime tells which variables are reduced. The directive does, where its source is at hand.
//! Otherwise they are taken to be the small ones that the construct maps both ways.

use crate::analysis::durations::Durations;
use crate::analysis::tally::{KernelKey, Sum, Tally};
use crate::api::Api;
use crate::catalog::Catalog;
use crate::sources::{reduced, stem};
use crate::symbols::{Place, Symbols};
use offscope_trace::event::{Event, Kind, MapType, Mapping, Timing};
use offscope_trace::names::LAUNCH_ENVIRONMENT;
use offscope_trace::units::{Bytes, DeviceId, NameId, Nanos, SiteId};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

const SMALL: Bytes = Bytes(64);

#[derive(Default, Serialize, Deserialize)]
pub struct Moved {
    pub variables: BTreeSet<String>,
    pub copies: Sum,
    pub allocation: Nanos,
    /// Both together, had each operation taken its median time.
    pub typical: Nanos,
}

impl Moved {
    pub fn merge(&mut self, other: &Self) {
        self.variables.extend(other.variables.iter().cloned());
        self.copies += other.copies;
        self.allocation += other.allocation;
        self.typical += other.typical;
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Data {
    variable: NameId,
    has_clause: bool,
    is_small_and_returns: bool,
}

#[derive(Default)]
struct Cost {
    copies: Sum,
    allocation: Nanos,
    /// The count and times of each kind of operation.
    operations: FxHashMap<&'static str, (u64, Durations)>,
}

impl Cost {
    fn note(&mut self, operation: &'static str, time: Nanos) {
        let (count, times) = self.operations.entry(operation).or_default();
        *count += 1;
        times.add(time);
    }

    fn add_allocation(&mut self, operation: &'static str, time: Nanos) {
        self.allocation += time;
        self.note(operation, time);
    }

    fn typical(&self) -> Nanos {
        let typical = |(count, times): &(u64, Durations)| {
            Nanos(times.quantile(0.5).unwrap_or_default().0.saturating_mul(*count))
        };
        self.operations.values().map(typical).sum()
    }
}

type Costs = FxHashMap<(DeviceId, Data), Cost>;

struct Directive {
    site: SiteId,
    place: Place,
    /// None where the source is not at hand.
    reduced: Option<Vec<String>>,
}

#[derive(Default)]
pub struct Results {
    directives: FxHashMap<KernelKey, Vec<Directive>>,
    /// By the sites that launch those kernels.
    moved: FxHashMap<SiteId, Costs>,
    allocated: FxHashMap<(DeviceId, u64), Data>,
}

impl Results {
    /// A CPU's threads have told of their reductions. On a GPU the runtime sends a launch environment
    /// for one across teams, and only the source tells of any other.
    pub fn sought(catalog: &Catalog, tally: &Tally, symbols: &mut Symbols) -> Self {
        let mut results = Self::default();
        let mut read = |site| {
            let place = super::place(symbols, catalog, site);
            let reduced = symbols.quote(&place).map(|text| reduced(&text)).filter(|names| !names.is_empty());
            Directive { site, reduced, place }
        };
        for (key, site) in &tally.signs.reductions {
            results.directives.entry(*key).or_default().push(read(*site));
        }
        let environments =
            tally.transfers.keys().filter(|key| catalog.name(key.variable) == Some(LAUNCH_ENVIRONMENT));
        let with_environment: FxHashSet<_> = environments.map(|key| key.site).collect();
        let is_construct_on_gpu = |key: &&KernelKey| {
            catalog.devices.get(&key.device).is_some_and(|device| device.limits.is_some())
                && Api::at(catalog, key.site) == Api::Target
        };
        for key in tally.kernels.keys().filter(is_construct_on_gpu) {
            let directive = read(key.site);
            if directive.reduced.is_some() || with_environment.contains(&key.site) {
                results.directives.insert(*key, vec![directive]);
            }
        }
        for (key, directives) in &mut results.directives {
            directives.sort_by_key(|directive| (directive.place.line, directive.site));
            results.moved.entry(key.site).or_default();
        }
        results
    }

    pub fn is_empty(&self) -> bool {
        self.directives.is_empty()
    }

    #[inline]
    pub fn add(&mut self, event: &Event) {
        let Some(moved) = self.moved.get_mut(&event.site) else { return };
        let data = |Mapping { variable, map_type, .. }, bytes| Data {
            variable,
            has_clause: map_type.has(MapType::CLAUSE),
            is_small_and_returns: bytes <= SMALL && map_type.has(MapType::TO) && map_type.has(MapType::FROM),
        };
        match event.kind {
            Kind::Transfer(transfer) => {
                let time = (transfer.timing != Timing::Unknown).then_some(event.duration);
                let cost = moved.entry((event.device, data(transfer.mapping, transfer.bytes))).or_default();
                cost.copies += Sum::one(transfer.bytes, time);
                cost.note(transfer.direction.name(), time.unwrap_or_default());
            }
            Kind::Allocation(allocation) => {
                let data = data(allocation.mapping, allocation.bytes);
                self.allocated.insert((event.device, allocation.mapping.device_address), data);
                moved.entry((event.device, data)).or_default().add_allocation("allocate", event.duration);
            }
            Kind::Free { address } => {
                if let Some(data) = self.allocated.remove(&(event.device, address)) {
                    moved.entry((event.device, data)).or_default().add_allocation("free", event.duration);
                }
            }
            _ => {}
        }
    }

    /// A kernel's reductions. A variable that several reduce goes to the first.
    pub fn of(&self, key: &KernelKey, catalog: &Catalog) -> Vec<(SiteId, Place, Moved)> {
        let Some(directives) = self.directives.get(key) else { return Vec::new() };
        let mut all: Vec<_> =
            directives.iter().map(|one| (one.site, one.place.clone(), Moved::default())).collect();
        let on_device =
            self.moved[&key.site].iter().filter(|((device, _), _)| catalog.device(*device) == key.device);
        for ((_, data), cost) in on_device {
            let name = catalog.name(data.variable);
            let is_result_of = |directive: &Directive| match (&directive.reduced, name) {
                _ if !data.has_clause => {
                    directive.site == key.site && name.is_none_or(|name| name == LAUNCH_ENVIRONMENT)
                }
                (Some(reduced), Some(name)) => reduced.iter().any(|reduced| reduced == stem(name)),
                _ => data.is_small_and_returns,
            };
            if let Some(at) = directives.iter().position(is_result_of) {
                let variables = name.filter(|_| data.has_clause).map(str::to_owned).into_iter().collect();
                all[at].2.merge(&Moved {
                    variables,
                    copies: cost.copies,
                    allocation: cost.allocation,
                    typical: cost.typical(),
                });
            }
        }
        all
    }
}
