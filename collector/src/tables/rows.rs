//! The tables' columns, and the row that each event becomes. `docs/tables.md` describes them.

use super::descriptions::Description;
use super::table::Column::{Flag, OwnReal, OwnWhole, Text, Whole};
use super::table::{Column, Schema, Table, Value};
use crate::analysis::place;
use crate::catalog::Catalog;
use crate::process::{Losses, Process, Visitor};
use crate::selection::Sieve;
use crate::symbols::Symbols;
use crate::{ending, phases};
use offscope_trace::definition::Unseen;
use offscope_trace::event::{Direction, Event, Geometry, Kind, Lane, MapType, Mapping, Memory, Timing};
use offscope_trace::names;
use offscope_trace::phases::{Phase, RangeId};
use offscope_trace::units::{DeviceId, NameId, SiteId};
use parquet::errors::Result;
use rustc_hash::FxHashMap;
use std::path::PathBuf;

type Columns = &'static [(&'static str, Column)];

const PROCESS: Columns = &[("host", Text), ("pid", Whole)];
const EVENT: Columns = &[
    ("start_ns", OwnWhole),
    ("duration_ns", OwnWhole),
    ("call", OwnWhole),
    ("thread", Whole),
    ("device", Whole),
    ("queue", Whole),
    ("api", Text),
    ("file", Text),
    ("line", Whole),
    ("function", Text),
    ("address", Text),
    ("range", Text),
];
const KERNEL: Columns = &[("name", Text), ("full_name", Text), ("symbol", Text)];
const LAUNCH: Columns = &[
    ("host_fallback", Flag),
    ("counted", Flag),
    ("teams", OwnWhole),
    ("threads", OwnWhole),
    ("trip_count", OwnWhole),
    ("registers", Whole),
    ("shared_bytes", OwnWhole),
];
const DATA: Columns = &[("variable", Text), ("map_type", Text), ("memory", Text), ("bytes", OwnWhole)];
const ENDING: Columns = &[
    ("program", Text),
    ("job_size", Whole),
    ("start_ns", Whole),
    ("duration_ns", Whole),
    ("ending", Text),
    ("lost_events", Whole),
    ("complete", Flag),
];

/// In the order of [`Which`].
pub static SCHEMAS: [Schema; 7] = [
    Schema { name: "kernels", columns: &[PROCESS, EVENT, KERNEL, LAUNCH] },
    Schema { name: "transfers", columns: &[PROCESS, EVENT, DATA, &[("direction", Text), ("peer", Whole)]] },
    Schema {
        name: "memory",
        columns: &[PROCESS, EVENT, DATA, &[("operation", Text), ("device_address", OwnWhole)]],
    },
    Schema { name: "calls", columns: &[PROCESS, EVENT, &[("kind", Text)]] },
    Schema { name: "counters", columns: &[PROCESS, EVENT, KERNEL, &[("metric", Text), ("value", OwnReal)]] },
    Schema { name: "processes", columns: &[PROCESS, ENDING] },
    Schema { name: "devices", columns: &[PROCESS, &[("device", Whole), ("name", Text), ("identity", Text)]] },
];

#[derive(Clone, Copy)]
enum Which {
    Kernels,
    Transfers,
    Memory,
    Calls,
    Counters,
    Processes,
    Devices,
}

/// The part of a row that recurs.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Key {
    thread: Option<u32>,
    queue: Option<u32>,
    device: DeviceId,
    site: SiteId,
    range: RangeId,
    what: What,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum What {
    Kernel { name: NameId, fell_back: bool, counted: bool, registers: u16 },
    Transfer(Data, Direction, DeviceId),
    Memory(Data, Operation),
    Call(Call),
    Counter { kernel: NameId, metric: NameId },
    Process { lost_events: u64, complete: bool },
    Device,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Data(NameId, MapType, Memory);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Operation {
    Allocate,
    Free,
    Fill,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Call {
    Api,
    Submit,
    Wait,
    Mpi,
    Startup,
    Hashing,
    Unfinished,
    Range,
    Paused,
}

/// One rank's file of each table.
pub struct Files(Vec<Table<Key>>);

impl Files {
    pub fn create(path_of: impl Fn(&str) -> PathBuf) -> Result<Self> {
        SCHEMAS
            .iter()
            .map(|schema| Table::create(schema, &path_of(schema.name)))
            .collect::<Result<_>>()
            .map(Self)
    }

    pub fn close(self) -> Result<()> {
        self.0.into_iter().try_for_each(Table::close)
    }
}

/// Adds one process's rows to its rank's files.
pub struct Rows<'a> {
    files: &'a mut Files,
    sieve: &'a Sieve,
    words: Words<'a>,
    /// A scan cannot be stopped, so the first failure waits here.
    written: Result<()>,
}

struct Words<'a> {
    process: &'a Process<'a>,
    symbols: &'a mut Symbols,
    /// Without debug information, a construct's line is known from its kernel alone.
    launched: FxHashMap<SiteId, NameId>,
}

impl<'a> Rows<'a> {
    pub fn new(
        files: &'a mut Files,
        process: &'a Process,
        sieve: &'a Sieve,
        symbols: &'a mut Symbols,
    ) -> Self {
        Self {
            files,
            sieve,
            words: Words { process, symbols, launched: FxHashMap::default() },
            written: Ok(()),
        }
    }

    /// Returns what the process's rows lack.
    pub fn finish(mut self, losses: &Losses) -> Result<Vec<String>> {
        let (process, sieve) = (self.words.process, self.sieve);
        let key =
            |device, site, what| Key { thread: None, queue: None, device, site, range: RangeId::NONE, what };
        for (time, site) in sieve.unfinished(process) {
            let key = key(DeviceId::NONE, site, What::Call(Call::Unfinished));
            self.push(Which::Calls, key, &[Some(time.start.0), None, None]);
        }
        for pause in sieve.phases.pauses.iter().filter(|pause| sieve.window.contains(&pause.start)) {
            let key = key(DeviceId::NONE, SiteId::NONE, What::Call(Call::Paused));
            self.push(Which::Calls, key, &[Some(pause.start.0), Some((pause.end - pause.start).0), None]);
        }
        for device in process.catalog.devices.keys().filter(|device| sieve.takes_device(**device)) {
            self.push(Which::Devices, key(*device, SiteId::NONE, What::Device), &[]);
        }
        let blind = process.catalog.notices.iter().filter(|notice| notice.unseen > Unseen::Migrations);
        let mut gaps: Vec<_> = blind.map(|notice| notice.text.clone()).collect();
        gaps.extend(ending::damage(process, losses));
        gaps.extend((losses.events > 0).then(|| "events were lost: `processes` has their number".into()));
        if process.has_died() || !process.trace.unfinished.is_empty() {
            gaps.push("a process was cut short, or is still running: `processes` says which".into());
        }
        let what = What::Process { lost_events: losses.events, complete: gaps.is_empty() };
        self.push(Which::Processes, key(DeviceId::NONE, SiteId::NONE, what), &[]);
        self.written?;
        for table in &mut self.files.0 {
            table.write_group(|key| self.words.describe(key))?;
            table.forget_keys();
        }
        Ok(gaps)
    }

    #[inline(always)]
    fn push(&mut self, which: Which, key: Key, own: &[Option<u64>]) {
        let table = &mut self.files.0[which as usize];
        if self.written.is_ok() && table.push(key, own) {
            self.written = table.write_group(|key| self.words.describe(key));
        }
    }

    fn add_kernel(&mut self, key: Key, [start, duration, call]: [Option<u64>; 3], geometry: &Geometry) {
        if let What::Kernel { name, .. } = key.what {
            self.words.launched.entry(key.site).or_insert(name);
        }
        let [teams, threads, trips] =
            [geometry.teams.count(), geometry.threads.count(), geometry.trip_count].map(known);
        self.push(
            Which::Kernels,
            key,
            &[start, duration, call, teams, threads, trips, geometry.shared().map(Into::into)],
        );
    }
}

impl Visitor for Rows<'_> {
    #[inline]
    fn visit(&mut self, event: &Event, selected: bool) {
        if !selected {
            return;
        }
        let (thread, queue) = match event.lane {
            Lane::Thread(thread) => (Some(thread), None),
            Lane::Queue(queue) => (None, Some(queue)),
        };
        let range = match event.kind {
            Kind::Phase(Phase::Range(range)) => range,
            _ => self.sieve.phases.of(event.call).0,
        };
        let key = |what| Key { thread, queue, device: event.device, site: event.site, range, what };
        let (start, duration, call) = (Some(event.start.0), Some(event.duration.0), known(event.call.0));
        let timed = |timing| duration.filter(|_| timing != Timing::Unknown);
        let data = |mapping: Mapping, memory| Data(mapping.variable, mapping.map_type, memory);
        let unnamed = |operation| key(What::Memory(data(Mapping::default(), Memory::Unknown), operation));
        let kind = match event.kind {
            Kind::Kernel(kernel) => {
                let (counted, registers) = (kernel.timing == Timing::Counted, kernel.geometry.registers);
                let what = What::Kernel { name: kernel.name, fell_back: false, counted, registers };
                return self.add_kernel(key(what), [start, timed(kernel.timing), call], &kernel.geometry);
            }
            Kind::HostFallback { kernel } => {
                let what = What::Kernel { name: kernel, fell_back: true, counted: false, registers: 0 };
                let key = Key { device: DeviceId::NONE, ..key(what) };
                return self.add_kernel(key, [start, known(event.duration.0), call], &Geometry::default());
            }
            Kind::Transfer(copy) => {
                let key = key(What::Transfer(data(copy.mapping, copy.memory), copy.direction, copy.peer));
                return self.push(
                    Which::Transfers,
                    key,
                    &[start, timed(copy.timing), call, Some(copy.bytes.0)],
                );
            }
            Kind::Allocation(made) => {
                let key = key(What::Memory(data(made.mapping, made.memory), Operation::Allocate));
                let own = [start, duration, call, Some(made.bytes.0), known(made.mapping.device_address)];
                return self.push(Which::Memory, key, &own);
            }
            Kind::Free { address } => {
                return self.push(
                    Which::Memory,
                    unnamed(Operation::Free),
                    &[start, duration, call, None, known(address)],
                );
            }
            Kind::Fill { bytes } => {
                return self.push(
                    Which::Memory,
                    unnamed(Operation::Fill),
                    &[start, duration, call, Some(bytes.0), None],
                );
            }
            Kind::Counter { kernel, metric, value } => {
                let own = [start, duration, call, Some(value.to_bits())];
                return self.push(Which::Counters, key(What::Counter { kernel, metric }), &own);
            }
            Kind::Reference { .. } | Kind::Sample(_) | Kind::Reduction(_) | Kind::LockWaits(_) => return,
            Kind::Phase(Phase::Range(_)) => Call::Range,
            Kind::Phase(_) => return,
            Kind::Call => Call::Api,
            Kind::Submit(_) => Call::Submit,
            Kind::Wait => Call::Wait,
            Kind::Communication => Call::Mpi,
            Kind::Startup(_) => Call::Startup,
            Kind::Hashing => Call::Hashing,
        };
        self.push(Which::Calls, key(What::Call(kind)), &[start, duration, call]);
    }
}

impl Words<'_> {
    fn describe(&mut self, key: Key) -> Description {
        let Process { catalog, trace, outcome, began, ended, .. } = self.process;
        let process = &catalog.process;
        let kernel = match key.what {
            What::Kernel { name, .. } | What::Counter { kernel: name, .. } => Some(name),
            _ => self.launched.get(&key.site).copied(),
        };
        let symbol = kernel.and_then(|name| catalog.name(name));
        let place = place(self.symbols, catalog, key.site, symbol);
        let mut values = vec![text(Some(&process.host)), whole(Some(process.pid))];
        if !matches!(key.what, What::Process { .. } | What::Device) {
            values.extend([
                whole(key.thread),
                device(catalog, key.device),
                whole(key.queue),
                text(catalog.sites.get(&key.site).map(|site| &site.api)),
                text(place.file.as_ref()),
                whole(place.line),
                text(place.function.as_ref()),
                text(place.address.as_ref()),
                text((key.range != RangeId::NONE).then(|| phases::path(catalog, key.range).join("/"))),
            ]);
        }
        let names = || {
            let symbol = place.symbol_of(symbol);
            let names::Kernel { name, full_name, .. } = names::kernel(&symbol);
            [name, full_name, symbol].map(Value::Text).into_iter()
        };
        let data = |Data(variable, map_type, memory)| {
            [text(catalog.name(variable)), text(map_type.spelling()), text(memory.name())].into_iter()
        };
        match key.what {
            What::Kernel { fell_back, counted, registers, .. } => values.extend(names().chain([
                Value::Flag(fell_back),
                Value::Flag(counted),
                whole(known(registers.into())),
            ])),
            What::Transfer(what, direction, peer) => {
                values.extend(data(what).chain([text(Some(direction.name())), device(catalog, peer)]))
            }
            What::Memory(what, operation) => values.extend(data(what).chain([word(operation)])),
            What::Call(kind) => values.push(word(kind)),
            What::Counter { metric, .. } => values.extend(names().chain([text(catalog.name(metric))])),
            What::Process { lost_events, complete } => values.extend([
                text(Some(&process.program)),
                whole(process.job.ranks),
                Value::Whole(began.0),
                Value::Whole((*ended - *began).0),
                Value::Text(ending::describe(trace.ending, *outcome)),
                Value::Whole(lost_events),
                Value::Flag(complete),
            ]),
            What::Device => values.extend([
                device(catalog, key.device),
                text(catalog.devices.get(&key.device).map(|device| &device.name)),
                text(catalog.identities.get(&key.device)),
            ]),
        }
        Description { values, is_final: kernel.is_some() || place.line.is_some() }
    }
}

/// Events have zero for a figure that the runtime did not give.
#[inline]
fn known(number: u64) -> Option<u64> {
    (number > 0).then_some(number)
}

fn text(text: Option<impl ToString>) -> Value {
    text.map_or(Value::Null, |text| Value::Text(text.to_string()))
}

fn word(variant: impl std::fmt::Debug) -> Value {
    Value::Text(format!("{variant:?}").to_lowercase())
}

fn whole(number: Option<impl Into<u64>>) -> Value {
    number.map_or(Value::Null, |number| Value::Whole(number.into()))
}

fn device(catalog: &Catalog, id: DeviceId) -> Value {
    whole((id != DeviceId::NONE).then(|| catalog.device(id).number()))
}
