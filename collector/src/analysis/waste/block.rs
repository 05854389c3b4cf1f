//! One block of device memory through its lives: what holds it, and what could have used it.

use super::Operation;
use super::contents::{Contents, Standing, Tick};
use super::ledger::{Ledger, Verdict};
use super::usage::{Habits, Usage, User};
use offscope_trace::event::{Allocation, MapType, Mapping, Memory};
use offscope_trace::units::{CallId, DeviceId, Nanos};

/// The most names by which a block is recognised.
const ALIASES: usize = 6;

/// Which addresses tell a block from another.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Space {
    /// Mapped data keeps its place on the host, wherever each allocation puts it.
    Host,
    Device,
    /// Pinned host memory and handles, which are no end of a copy.
    Apart,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Address(pub DeviceId, pub Space, pub u64);

/// What can use an allocation.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Reach {
    /// Only kernels that get it as an argument.
    Arguments,
    AnyKernel,
    /// The program has its address, and may hand that to a library or a network card.
    Anything,
}

/// One range of the host's addresses, or one buffer that a site makes, through all the times that it is allocated.
pub struct Block {
    pub address: Address,
    pub bytes: u64,
    /// What frees it.
    pub handle: u64,
    pub life: Option<Life>,
    /// The end of the last life, if that was of use.
    freed: Option<Operation>,
    pub aliases: [Option<User>; ALIASES],
    /// A runtime does not write a pointer again that is still right, so this outlasts a life.
    is_pointee: bool,
    pub habits: Habits,
    pub contents: Contents,
}

pub struct Life {
    pub allocation: Operation,
    user: User,
    memory: Memory,
    /// It is the program's to release, and not a library's to cache.
    is_mapping: bool,
    reach: Reach,
    allocated: Tick,
    /// When a kernel last got it as an argument, and the construct.
    pub used: (Tick, CallId),
    /// The constructs that hold it beyond their own end. None where they were not recorded.
    references: Option<u32>,
    last_reference: CallId,
    pub is_stranger: bool,
    pub has_delivered: bool,
    /// A kernel cannot keep its address for a later one.
    is_buffer: bool,
    /// Nothing on the device has been able to write it.
    pub is_constant: bool,
}

#[derive(Default)]
pub struct Clock {
    now: Tick,
    /// The last work on any device that could have used memory by its address.
    pub stirred: Tick,
    pub busy_until: Nanos,
    /// The last kernel whose arguments are not known.
    pub unknown_kernel: Tick,
}

#[derive(Clone, Copy)]
pub enum End<'a> {
    Freed(&'a Operation),
    Exit,
    /// The trace does not say how, nor perhaps when.
    Unknown(Option<Nanos>),
}

impl Address {
    #[inline]
    pub fn of(device: DeviceId, mapping: &Mapping) -> Self {
        if mapping.map_type.has(MapType::CLAUSE) && !mapping.map_type.has(MapType::PRIVATE) {
            Self(device, Space::Host, mapping.host_address)
        } else if mapping.map_type.has(MapType::BUFFER) {
            Self(DeviceId::of_buffer(mapping.device_address), Space::Device, mapping.device_address)
        } else {
            Self(device, Space::Device, mapping.device_address)
        }
    }
}

impl Block {
    pub fn new(address: Address, bytes: u64) -> Self {
        let (habits, contents) = Default::default();
        Self {
            address,
            bytes,
            handle: 0,
            life: None,
            freed: None,
            aliases: [None; ALIASES],
            is_pointee: false,
            habits,
            contents,
        }
    }

    #[inline]
    pub fn begin_life(
        &mut self,
        (operation, call): (Operation, CallId),
        allocation: &Allocation,
        clock: &mut Clock,
        usage: &mut Usage,
    ) {
        let (memory, map_type) = (allocation.memory, allocation.mapping.map_type);
        let user = usage.allocate(&operation, memory);
        let is_stranger = !self.aliases.contains(&Some(user));
        if is_stranger {
            self.aliases.rotate_right(1);
            self.aliases[0] = Some(user);
        }
        let is_counted = map_type.has(MapType::ENTER | MapType::REGION);
        let is_buffer = map_type.has(MapType::BUFFER);
        let reach = match memory {
            _ if is_buffer || (is_counted && !self.is_pointee) => Reach::Arguments,
            Memory::Device => Reach::AnyKernel,
            _ => Reach::Anything,
        };
        let allocated = clock.tick();
        self.life = Some(Life {
            allocation: operation,
            user,
            memory,
            is_mapping: self.address.1 == Space::Host
                || (memory == Memory::Device && usage.is_openmp(operation.site)),
            reach,
            allocated,
            used: (0, CallId::NONE),
            references: is_counted.then_some(0),
            last_reference: CallId::NONE,
            is_stranger,
            has_delivered: false,
            is_buffer,
            is_constant: is_buffer && map_type.has(MapType::TO),
        });
        self.is_pointee &= !is_buffer;
        self.refer(call, map_type, clock.tick(), usage);
    }

    /// Charges the allocation if it was needless.
    #[inline]
    pub fn end_life(&mut self, end: End, standing: &Standing, usage: &mut Usage, ledger: &mut Ledger) {
        let Some(life @ Life { allocation, .. }) = &self.life else { return };
        let (free, at) = match end {
            End::Freed(free) => (Some(free), Some(free.start + free.duration)),
            End::Unknown(at) => (None, at),
            End::Exit => (None, None),
        };
        let is_used =
            standing.touched > life.allocated || life.has_delivered || matches!(end, End::Unknown(_));
        if !is_used {
            ledger.charge_pair(allocation, free, Verdict::Unused.certain());
        } else if self.freed.is_some() && !life.is_stranger && life.memory != Memory::Pooled {
            ledger.charge_pair(allocation, self.freed.as_ref(), Verdict::Reallocated.certain());
        }
        if matches!(end, End::Exit) && life.is_mapping {
            // It is no time that would be saved.
            let leak = Operation { is_timed: false, ..*allocation };
            ledger.charge(&leak, Verdict::Unreleased.certain());
        }
        if is_used {
            self.freed = free.copied();
        }
        usage.free(life.user, allocation, life.memory, at, life.references);
        self.life = None;
    }

    #[inline]
    pub fn refer(&mut self, call: CallId, map_type: MapType, now: Tick, usage: &mut Usage) {
        let Some(life) = &mut self.life else { return };
        self.is_pointee |= map_type.has(MapType::POINTEE);
        if map_type.has(MapType::EXPOSED) {
            life.reach = Reach::Anything;
        } else if self.is_pointee {
            life.reach = life.reach.max(Reach::AnyKernel);
        }
        if map_type.has(MapType::REGION) && map_type.has(MapType::ARGUMENT) {
            life.used = (now, call);
        }
        // A construct counts once, however many of its clauses name the block.
        if let Some(references) = &mut life.references
            && std::mem::replace(&mut life.last_reference, call) != call
        {
            if map_type.has(MapType::EXIT) {
                *references = references.saturating_sub(1);
            } else if map_type.has(MapType::ENTER | MapType::REGION) {
                usage.hold(life.user, *references + 1);
                *references += u32::from(map_type.has(MapType::ENTER));
            }
        }
    }
}

impl Clock {
    #[inline]
    pub fn tick(&mut self) -> Tick {
        self.now += 1;
        self.now
    }

    #[inline]
    pub fn standing(&self, life: &Life) -> Standing {
        let touched = match life.reach {
            Reach::Arguments => life.used.0.max(self.unknown_kernel),
            Reach::AnyKernel => self.stirred.max(life.used.0),
            Reach::Anything => Tick::MAX,
        };
        let stirred = if life.used.0 > 0 && !life.is_buffer { self.stirred } else { 0 };
        let (is_stranger, is_constant) = (life.is_stranger, life.is_constant);
        Standing { now: self.now, allocated: life.allocated, touched, stirred, is_stranger, is_constant }
    }

    pub fn standing_elsewhere(&self) -> Standing {
        Standing {
            now: self.now,
            allocated: 0,
            touched: self.stirred,
            stirred: 0,
            is_stranger: false,
            is_constant: false,
        }
    }
}
