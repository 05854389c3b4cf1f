//! The one event model, which every back end feeds.

use crate::threads::{LockWaits, Reduction, Sample};
use crate::units::{Bytes, CallId, DeviceId, Digest, NameId, Nanos, SiteId};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Event {
    pub start: Nanos,
    pub duration: Nanos,
    /// The call that this event is, is part of, or was caused by.
    pub call: CallId,
    pub site: SiteId,
    pub lane: Lane,
    pub device: DeviceId,
    pub kind: Kind,
}

impl Event {
    #[inline]
    pub fn end(&self) -> Nanos {
        self.start + self.duration
    }
}

/// Where an event ran.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    /// A host thread, by the kernel's thread id.
    Thread(u32),
    /// A queue (stream) of the event's device, timed by the device itself.
    Queue(u32),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// A construct or API call, around the events that share its id.
    Call,
    /// The host hands work to a device queue. The work itself is another event.
    Submit(Expects),
    Kernel(Kernel),
    /// A region that the runtime declined. Its duration is zero where the host ran it afterwards, unobserved.
    HostFallback {
        kernel: NameId,
    },
    Transfer(Transfer),
    Fill {
        bytes: Bytes,
    },
    Allocation(Allocation),
    Free {
        address: u64,
    },
    /// A construct refers to host data, for which it may have had nothing to allocate or free.
    /// Or a command uses a buffer. It takes no time. Only that of a construct on the host, which has
    /// no device, names its variable.
    Reference {
        bytes: Bytes,
        mapping: Mapping,
    },
    /// offscope reads the contents of transfers.
    Hashing,
    /// The host waits for a device.
    Wait,
    /// The host is in a blocking call to MPI.
    Communication,
    Startup(Startup),
    /// One hardware counter's reading over the kernel with the same call id and start.
    Counter {
        kernel: NameId,
        metric: NameId,
        value: f64,
    },
    Sample(Sample),
    Reduction(Reduction),
    LockWaits(LockWaits),
    Phase(crate::phases::Phase),
}

macro_rules! coded {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident = $code:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[repr(u8)]
        pub enum $name {
            $($(#[$variant_doc])* $variant = $code,)*
        }

        impl $name {
            #[inline]
            pub(crate) fn from_code(code: u8) -> Option<Self> {
                match code {
                    $($code => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }
    };
}

pub(crate) use coded;

coded! {
    /// The device event that must follow a submission, by which a reader finds losses.
    Expects {
        /// Any number of events: a graph launch, or a call that was captured or may do nothing.
        Unknown = 0,
        Kernel = 1,
        /// A transfer or fill.
        Data = 2,
    }
}

coded! {
    /// What the start and duration of a kernel or transfer mean.
    Timing {
        Measured = 0,
        /// Only the call that enqueued the work was timed.
        Unknown = 1,
        /// The kernel ran alone, under counters. Its duration is measured; its start is estimated.
        Counted = 2,
    }
}

coded! {
    #[derive(Serialize, Deserialize)]
    Direction {
        ToDevice = 0,
        FromDevice = 1,
        /// Within a device, or from the event's device to `peer`.
        DeviceToDevice = 2,
    }
}

impl Direction {
    pub fn name(self) -> &'static str {
        ["to_device", "from_device", "device_to_device"][self as usize]
    }
}

coded! {
    /// The kind of memory allocated, or on the host's side of a transfer.
    Memory {
        Unknown = 0,
        Device = 1,
        Pageable = 2,
        Pinned = 3,
        Managed = 4,
        /// Device memory that is taken and given back in the order of a queue, not of the calls.
        Pooled = 5,
    }
}

impl Memory {
    /// For the kinds that are worth a mention.
    pub fn name(self) -> Option<&'static str> {
        [None, None, Some("pageable"), Some("pinned"), Some("managed"), Some("pooled")][self as usize]
    }
}

coded! {
    Startup {
        /// The runtime starts and finds its devices.
        Runtime = 0,
        /// A device gets its context.
        Device = 1,
        /// Device code is loaded or compiled.
        Image = 2,
        /// offscope prepares hardware counters.
        Counters = 3,
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Kernel {
    /// The kernel's symbol.
    pub name: NameId,
    pub timing: Timing,
    pub in_graph: bool,
    pub geometry: Geometry,
}

/// How a kernel was launched. Zero stands for a figure that the runtime did not give.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Geometry {
    /// Teams, or the grid of blocks.
    pub teams: Extent,
    /// Threads in a team or block.
    pub threads: Extent,
    pub trip_count: u64,
    /// For each thread.
    pub registers: u16,
    /// For each team, static and dynamic together. Known where it or `registers` is not zero.
    pub shared_bytes: u32,
}

impl Geometry {
    pub fn shared(&self) -> Option<u32> {
        (self.registers > 0 || self.shared_bytes > 0).then_some(self.shared_bytes)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Extent {
    pub x: u32,
    pub y: u16,
    pub z: u16,
}

impl Extent {
    pub fn linear(x: u32) -> Self {
        Self { x, y: 1, z: 1 }
    }

    pub fn count(self) -> u64 {
        u64::from(self.x) * u64::from(self.y) * u64::from(self.z)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Transfer {
    pub direction: Direction,
    pub bytes: Bytes,
    pub mapping: Mapping,
    pub memory: Memory,
    pub peer: DeviceId,
    pub timing: Timing,
    pub in_graph: bool,
    pub digest: Digest,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Allocation {
    pub bytes: Bytes,
    pub mapping: Mapping,
    pub memory: Memory,
}

/// Whose data an operation touches. Zero stands for what is not known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Mapping {
    /// The variable as its clause names it. Data that is no variable has a name in brackets.
    pub variable: NameId,
    pub map_type: MapType,
    /// In a copy between devices, the address on `peer`.
    pub host_address: u64,
    pub device_address: u64,
}

/// The type and modifiers of a map clause, as a set of bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct MapType(pub u16);

impl MapType {
    /// The operation comes from a clause. With no other bit, its type is `alloc` or `release`.
    pub const CLAUSE: u16 = 1;
    pub const TO: u16 = 1 << 1;
    pub const FROM: u16 = 1 << 2;
    pub const ALWAYS: u16 = 1 << 3;
    pub const DELETE: u16 = 1 << 4;
    pub const PRIVATE: u16 = 1 << 5;
    pub const IMPLICIT: u16 = 1 << 6;

    // The rest are on allocations and references alone. A back end that sets one of the first
    // three records every construct that refers to the data.
    /// The construct holds the data until another lets go of it.
    pub const ENTER: u16 = 1 << 7;
    pub const EXIT: u16 = 1 << 8;
    /// The construct holds the data while its kernel runs.
    pub const REGION: u16 = 1 << 9;
    /// The kernel gets the data as an argument.
    pub const ARGUMENT: u16 = 1 << 10;
    /// Other data on the device may point to it.
    pub const POINTEE: u16 = 1 << 11;
    /// The program is told its device address.
    pub const EXPOSED: u16 = 1 << 12;

    /// On any operation: the data has a [`DeviceId::buffer_address`], and each use of it is a transfer
    /// or a reference. A reference with `FROM` may write it, one with `ALWAYS` too does,
    /// and an allocation with `TO` is read-only.
    pub const BUFFER: u16 = 1 << 15;

    #[inline(always)]
    pub fn has(self, bit: u16) -> bool {
        self.0 & bit != 0
    }

    /// As a clause would have it.
    pub fn spelling(self) -> Option<String> {
        let kind = match (self.has(Self::TO), self.has(Self::FROM)) {
            _ if self.has(Self::PRIVATE) => "firstprivate",
            (true, true) => "tofrom",
            (true, false) => "to",
            (false, true) => "from",
            _ if self.has(Self::DELETE) => "delete",
            _ => "alloc",
        };
        let modifier = |bit, word| if self.has(bit) { word } else { "" };
        self.has(Self::CLAUSE).then(|| {
            [modifier(Self::IMPLICIT, "implicit "), modifier(Self::ALWAYS, "always "), kind].concat()
        })
    }
}
