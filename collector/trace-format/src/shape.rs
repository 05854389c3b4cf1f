//! An event without its times, call id and digest, as six words. Loops repeat a few shapes.
//!
//! Word 0 holds, from the lowest bit: the kind (7 bits), whether the lane is a queue (1), a code
//! (4), `in_graph` (1), whether there is a digest (3), the device (16) and the lane (32). Word 1 holds the site and, above it, a
//! name. Fields joined by `+` share a word in the same way, lowest first.
//!
//! | Kind | Code | Name | Words 2 to 5 |
//! |---|---|---|---|
//! | 1 call | | | |
//! | 2 submit | expects | | |
//! | 3 kernel | timing | symbol | teams (32+16+16), threads, trip count, shared bytes (32) + registers |
//! | 4 host fallback | | symbol | |
//! | 5 transfer | timing | variable | bytes, host address, device address, map type (16) + memory (8) + direction (8) + peer |
//! | 6 fill | | | bytes |
//! | 7 allocation | | variable | bytes, host address, device address, map type (16) + memory |
//! | 8 free | | | address |
//! | 9 wait | | | |
//! | 10 start-up | stage | | |
//! | 11 counter | | symbol | metric, value as the bits of a double |
//! | 12 reference | | | bytes, host address, device address, map type |
//! | 13 hashing | | | |
//! | 14 communication | | | |
//! | 16 to 18 | | | see [`threads`](crate::threads) |
//! | 20 | | | see [`phases`](crate::phases) |

use crate::event::{
    Allocation, Direction, Event, Expects, Extent, Geometry, Kernel, Kind, Lane, MapType, Mapping, Memory,
    Startup, Timing, Transfer,
};
use crate::units::{Bytes, CallId, DeviceId, Digest, NameId, Nanos, SiteId};

pub const WORDS: usize = 6;
pub type Shape = [u64; WORDS];

#[inline(always)]
pub fn of(event: &Event) -> Shape {
    let code = |timing: Timing, in_graph: bool| timing as u8 | u8::from(in_graph) << 4;
    let (kind, code, name, rest): (u8, u8, NameId, [u64; 4]) = match event.kind {
        Kind::Call => (1, 0, NameId::NONE, [0; 4]),
        Kind::Submit(expects) => (2, expects as u8, NameId::NONE, [0; 4]),
        Kind::Kernel(Kernel { name, timing, in_graph, geometry: g }) => {
            let resources = u64::from(g.shared_bytes) | u64::from(g.registers) << 32;
            let rest = [extent_word(g.teams), extent_word(g.threads), g.trip_count, resources];
            (3, code(timing, in_graph), name, rest)
        }
        Kind::HostFallback { kernel } => (4, 0, kernel, [0; 4]),
        Kind::Transfer(t) => {
            let mut rest = data_words(t.bytes, t.mapping, t.memory);
            rest[3] |= (t.direction as u64) << 24 | u64::from(t.peer.0) << 32;
            let has_digest = u8::from(t.digest != Digest::NONE) << 5;
            (5, code(t.timing, t.in_graph) | has_digest, t.mapping.variable, rest)
        }
        Kind::Fill { bytes } => (6, 0, NameId::NONE, [bytes.0, 0, 0, 0]),
        Kind::Allocation(a) => (7, 0, a.mapping.variable, data_words(a.bytes, a.mapping, a.memory)),
        Kind::Free { address } => (8, 0, NameId::NONE, [address, 0, 0, 0]),
        Kind::Reference { bytes, mapping } => {
            (12, 0, mapping.variable, data_words(bytes, mapping, Memory::Unknown))
        }
        Kind::Hashing => (13, 0, NameId::NONE, [0; 4]),
        Kind::Communication => (14, 0, NameId::NONE, [0; 4]),
        Kind::Phase(phase) => (20, phase.pack().0, NameId::NONE, [phase.pack().1, 0, 0, 0]),
        Kind::Wait => (9, 0, NameId::NONE, [0; 4]),
        Kind::Startup(stage) => (10, stage as u8, NameId::NONE, [0; 4]),
        Kind::Counter { kernel, metric, value } => (11, 0, kernel, [metric.0.into(), value.to_bits(), 0, 0]),
        Kind::Sample(sample) => (16, sample.role as u8, sample.kernel, sample.words()),
        Kind::Reduction(part) => (17, part.is_timed.into(), part.kernel, part.words()),
        Kind::LockWaits(waits) => (18, waits.code(), waits.kernel, waits.words()),
    };
    let (queue, lane) = match event.lane {
        Lane::Thread(id) => (0, id),
        Lane::Queue(id) => (0x80, id),
    };
    let head = u64::from(kind | queue)
        | u64::from(code) << 8
        | u64::from(event.device.0) << 16
        | u64::from(lane) << 32;
    let ids = u64::from(event.site.0) | u64::from(name.0) << 32;
    [head, ids, rest[0], rest[1], rest[2], rest[3]]
}

/// The event with this shape, at time zero and with a stand-in for any digest.
/// `None` where no event has it.
pub fn event(shape: &Shape) -> Option<Event> {
    let [head, ids, a, b, c, d] = *shape;
    let (code, in_graph) = ((head >> 8) as u8 & 15, head >> 12 & 1 == 1);
    let name = NameId((ids >> 32) as u32);
    let mapping = Mapping { variable: name, map_type: MapType(d as u16), host_address: b, device_address: c };
    let memory = Memory::from_code((d >> 16) as u8);
    let kind = match head & 0x7f {
        1 => Kind::Call,
        2 => Kind::Submit(Expects::from_code(code)?),
        3 => Kind::Kernel(Kernel {
            name,
            timing: Timing::from_code(code)?,
            in_graph,
            geometry: Geometry {
                teams: extent(a),
                threads: extent(b),
                trip_count: c,
                shared_bytes: d as u32,
                registers: (d >> 32) as u16,
            },
        }),
        4 => Kind::HostFallback { kernel: name },
        5 => Kind::Transfer(Transfer {
            direction: Direction::from_code((d >> 24) as u8)?,
            bytes: Bytes(a),
            mapping,
            memory: memory?,
            peer: DeviceId((d >> 32) as u16),
            timing: Timing::from_code(code)?,
            in_graph,
            digest: if head >> 13 & 1 == 1 { Digest::new(1) } else { Digest::NONE },
        }),
        6 => Kind::Fill { bytes: Bytes(a) },
        7 => Kind::Allocation(Allocation { bytes: Bytes(a), mapping, memory: memory? }),
        8 => Kind::Free { address: a },
        9 => Kind::Wait,
        10 => Kind::Startup(Startup::from_code(code)?),
        11 => Kind::Counter { kernel: name, metric: NameId(a as u32), value: f64::from_bits(b) },
        12 => Kind::Reference { bytes: Bytes(a), mapping },
        13 => Kind::Hashing,
        14 => Kind::Communication,
        20 => Kind::Phase(crate::phases::Phase::unpack(code, a)?),
        number => crate::threads::kind(number, code, name, [a, b, c, d])?,
    };
    let lane = (head >> 32) as u32;
    Some(Event {
        start: Nanos(0),
        duration: Nanos(0),
        call: CallId::NONE,
        site: SiteId(ids as u32),
        lane: if head & 0x80 == 0 { Lane::Thread(lane) } else { Lane::Queue(lane) },
        device: DeviceId((head >> 16) as u16),
        kind,
    })
}

#[inline(always)]
fn data_words(bytes: Bytes, mapping: Mapping, memory: Memory) -> [u64; 4] {
    let types = u64::from(mapping.map_type.0) | (memory as u64) << 16;
    [bytes.0, mapping.host_address, mapping.device_address, types]
}

#[inline(always)]
fn extent_word(extent: Extent) -> u64 {
    u64::from(extent.x) | u64::from(extent.y) << 32 | u64::from(extent.z) << 48
}

fn extent(word: u64) -> Extent {
    Extent { x: word as u32, y: (word >> 32) as u16, z: (word >> 48) as u16 }
}
