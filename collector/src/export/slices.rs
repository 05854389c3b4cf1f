//! What an event's slice is called, and which arguments it has.

use crate::analysis::{occupancy, place};
use crate::api::Api;
use crate::catalog::Catalog;
use crate::symbols::{Place, Symbols};
use offscope_trace::event::{
    Direction, Event, Expects, Extent, Geometry, Kind, Lane, MapType, Memory, Startup, Timing,
};
use offscope_trace::names;
use offscope_trace::phases::{Phase, RangeId};
use offscope_trace::units::{DeviceId, NameId, SiteId};
use rustc_hash::FxHashMap;

/// All that decides a slice's style.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Look {
    pub site: SiteId,
    pub device: DeviceId,
    pub what: What,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum What {
    Call,
    Submit(Expects),
    /// The geometry is without its trip count, which `has_trips` tells of.
    Kernel {
        name: NameId,
        timing: Timing,
        geometry: Geometry,
        has_trips: bool,
    },
    /// With whether it was timed.
    Fallback(NameId, bool),
    Transfer {
        variable: NameId,
        map_type: MapType,
        direction: Direction,
        memory: Memory,
        peer: DeviceId,
        timing: Timing,
    },
    Fill,
    Allocation {
        variable: NameId,
        map_type: MapType,
        memory: Memory,
    },
    Free,
    Wait,
    Hashing,
    Communication,
    Range(RangeId),
    Startup(Startup),
    /// No slice, but an argument of the kernel before it.
    Counter(NameId),
    Inside(super::inside::Inside),
    Unfinished,
}

impl What {
    /// An event's look, its amount, and the address that it allocates or frees.
    #[inline]
    pub fn of(event: &Event) -> (Self, u64, u64) {
        match event.kind {
            Kind::Call | Kind::Reference { .. } => (Self::Call, 0, 0),
            Kind::Communication => (Self::Communication, 0, 0),
            Kind::Phase(Phase::Range(range)) => (Self::Range(range), 0, 0),
            Kind::Phase(_) => unreachable!("they are not drawn"),
            Kind::Hashing => (Self::Hashing, 0, 0),
            Kind::Submit(expects) => (Self::Submit(expects), 0, 0),
            Kind::Kernel(kernel) => {
                let (trips, geometry) =
                    (kernel.geometry.trip_count, Geometry { trip_count: 0, ..kernel.geometry });
                (
                    Self::Kernel { name: kernel.name, timing: kernel.timing, geometry, has_trips: trips > 0 },
                    trips,
                    0,
                )
            }
            Kind::HostFallback { kernel } => (Self::Fallback(kernel, event.duration.0 > 0), 0, 0),
            Kind::Transfer(t) => {
                let (variable, map_type) = (t.mapping.variable, t.mapping.map_type);
                (
                    Self::Transfer {
                        variable,
                        map_type,
                        direction: t.direction,
                        memory: t.memory,
                        peer: t.peer,
                        timing: t.timing,
                    },
                    t.bytes.0,
                    0,
                )
            }
            Kind::Fill { bytes } => (Self::Fill, bytes.0, 0),
            Kind::Allocation(a) => (
                Self::Allocation {
                    variable: a.mapping.variable,
                    map_type: a.mapping.map_type,
                    memory: a.memory,
                },
                a.bytes.0,
                a.mapping.device_address,
            ),
            Kind::Free { address } => (Self::Free, 0, address),
            Kind::Wait => (Self::Wait, 0, 0),
            Kind::Startup(stage) => (Self::Startup(stage), 0, 0),
            Kind::Counter { metric, value, .. } => (Self::Counter(metric), value.to_bits(), 0),
            Kind::Sample(_) | Kind::Reduction(_) | Kind::LockWaits(_) => {
                unreachable!("they are drawn in pieces")
            }
        }
    }

    /// A time that was not measured is drawn as no time at all.
    #[inline]
    pub fn is_instant(&self) -> bool {
        matches!(
            self,
            Self::Fallback(_, false)
                | Self::Kernel { timing: Timing::Unknown, .. }
                | Self::Transfer { timing: Timing::Unknown, .. }
        )
    }

    /// Whether a thread's event is drawn twice: as the launch, and as the device's work.
    #[inline]
    pub fn has_launch(&self, lane: Lane) -> bool {
        matches!((self, lane), (Self::Kernel { .. }, Lane::Thread(_)))
    }
}

/// Numbers the looks.
#[derive(Default)]
pub struct Looks {
    numbers: FxHashMap<Look, u32>,
    pub all: Vec<Look>,
}

impl Looks {
    #[inline]
    pub fn number(&mut self, look: Look) -> u32 {
        *self.numbers.entry(look).or_insert_with(|| {
            self.all.push(look);
            self.all.len() as u32 - 1
        })
    }
}

impl std::ops::Index<u32> for Looks {
    type Output = Look;

    #[inline]
    fn index(&self, number: u32) -> &Look {
        &self.all[number as usize]
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Text(String),
    Whole(u64),
    Real(f64),
}

/// A look in words.
#[derive(Default)]
pub struct Description {
    pub category: &'static str,
    pub name: String,
    pub arguments: Vec<(&'static str, Value)>,
    /// The name of the one argument in which the look's slices differ.
    pub amount: Option<&'static str>,
    pub place: Place,
}

/// `launched` is a kernel that the look's site launches, which helps to find the site's line.
#[cold]
pub fn describe(
    look: &Look,
    launched: Option<NameId>,
    catalog: &Catalog,
    symbols: &mut Symbols,
) -> Description {
    let place = place(symbols, catalog, look.site, launched.and_then(|name| catalog.name(name)));
    let api = catalog.sites.get(&look.site).map(|site| site.api.as_str());
    let is_construct = Api::at(catalog, look.site).is_construct();
    // Inside a construct, an operation is named for what it does. Elsewhere it is the call itself.
    let own_or = |name: &str| api.filter(|_| !is_construct).unwrap_or(name).to_owned();
    let text = |name, text: Option<&str>| text.map(|text| (name, Value::Text(text.to_owned())));
    let whole = |name, number: Option<u64>| number.map(|number| (name, Value::Whole(number)));
    let mut arguments: Vec<Option<(&str, Value)>> = Vec::new();
    let mut describe_data = |variable, map_type: MapType, memory: Memory| {
        arguments.extend([
            text("variable", catalog.name(variable)),
            text("map_type", map_type.spelling().as_deref()),
            text("memory", memory.name()),
        ]);
        catalog.name(variable).map_or(String::new(), |name| format!("{name} "))
    };
    let kernel_name = |name| {
        catalog
            .name(name)
            .map_or_else(|| names::kernel(place.function.as_deref().unwrap_or("kernel")), names::kernel)
    };

    let (category, name, amount) = match look.what {
        What::Call | What::Unfinished => {
            let prefix = if look.what == What::Call { "" } else { "unfinished " };
            let suffix = if place.line.is_some() { format!(" at {place}") } else { String::new() };
            (
                if look.what == What::Call { "call" } else { "warning" },
                format!("{prefix}{}{suffix}", api.unwrap_or("call")),
                None,
            )
        }
        What::Submit(expects) => {
            ("launch", own_or(if expects == Expects::Kernel { "launch" } else { "enqueue a copy" }), None)
        }
        What::Kernel { name, timing, geometry, has_trips } => {
            let kernel = kernel_name(name);
            let extent = |extent: Extent| {
                (extent.count() > 0).then(|| format!("{} × {} × {}", extent.x, extent.y, extent.z))
            };
            let limits = catalog.devices.get(&look.device).and_then(|device| device.limits);
            arguments.extend([
                text(
                    "full_name",
                    Some(&kernel.full_name).filter(|full| **full != kernel.name).map(String::as_str),
                ),
                text("teams", extent(geometry.teams).as_deref()),
                text("threads", extent(geometry.threads).as_deref()),
                whole("registers", Some(geometry.registers.into()).filter(|registers| *registers > 0)),
                whole("shared_bytes", geometry.shared().map(Into::into)),
                limits
                    .and_then(|limits| occupancy(&geometry, &limits))
                    .map(|share| ("theoretical_occupancy", Value::Real(share))),
                text("timing", caveat(timing)),
            ]);
            if let Some(compiled) = crate::images::join::choose(catalog.compiled(name), &geometry) {
                arguments.extend(super::compiled::arguments(&compiled, geometry.registers > 0));
            }
            ("kernel", kernel.title(), has_trips.then_some("trip_count"))
        }
        What::Fallback(name, is_timed) => {
            arguments.push(text(
                "timing",
                Some(if is_timed { "ran on the host" } else { "ran on the host, unmeasured" }),
            ));
            ("kernel", kernel_name(name).title(), None)
        }
        What::Transfer { variable, map_type, direction, memory, peer, timing } => {
            let variable = describe_data(variable, map_type, memory);
            let peer = Some(catalog.device(peer))
                .filter(|peer| *peer != DeviceId::NONE)
                .map(|peer| peer.number().into());
            arguments.extend([
                text("direction", Some(direction.name())),
                whole("to_device", peer),
                text("timing", caveat(timing)),
            ]);
            let subject = if variable.is_empty() { "copy " } else { &variable };
            ("transfer", format!("{subject}{}", direction.name().replace('_', " ")), Some("bytes"))
        }
        What::Fill => ("fill", "fill".to_owned(), Some("bytes")),
        What::Allocation { variable, map_type, memory } => {
            let variable = describe_data(variable, map_type, memory);
            ("allocation", own_or(format!("allocate {variable}").trim_end()), Some("bytes"))
        }
        What::Inside(inside) => inside.describe((api, &place), catalog, &mut arguments),
        What::Free => ("free", own_or("free"), None),
        What::Communication => ("mpi", own_or("MPI"), None),
        What::Range(range) => {
            let path = crate::phases::path(catalog, range);
            arguments.push(text("path", Some(&path.join("/"))));
            ("range", path.last().map_or("range", |name| name).to_owned(), None)
        }
        What::Hashing => ("hashing", "offscope hashes the contents".to_owned(), None),
        What::Wait => ("wait", own_or("wait"), None),
        What::Startup(Startup::Runtime) => ("startup", "start the runtime".to_owned(), None),
        What::Startup(Startup::Device) => ("startup", "start the device".to_owned(), None),
        What::Startup(Startup::Image) => ("startup", "load device code".to_owned(), None),
        What::Startup(Startup::Counters) | What::Counter(_) => {
            ("startup", "prepare counters".to_owned(), None)
        }
    };
    // An operation that says nothing more has its place from the construct around it.
    if !(is_construct && matches!(look.what, What::Submit(_) | What::Free | What::Wait | What::Hashing)) {
        arguments.extend([
            text("file", place.file.as_deref()),
            whole("line", place.line.map(Into::into)),
            text("function", place.function.as_deref().filter(|_| place.file.is_none())),
            text("address", place.address.as_deref()),
            whole("device", (look.device != DeviceId::NONE).then(|| look.device.number().into())),
        ]);
    }
    Description { category, name, arguments: arguments.into_iter().flatten().collect(), amount, place }
}

fn caveat(timing: Timing) -> Option<&'static str> {
    match timing {
        Timing::Measured => None,
        Timing::Unknown => Some("unmeasured"),
        Timing::Counted => Some("ran alone under counters; the start is an estimate"),
    }
}
