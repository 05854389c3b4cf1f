//! The present table of each device: finds the block that an operation is about, and remembers freed ones.

use super::Operation;
use super::block::{Address, Block, Clock, End, Space};
use super::contents::{Contents, Copy, Lesson, Piece};
use super::ledger::Ledger;
use super::usage::Usage;
use crate::catalog::Catalog;
use offscope_trace::event::{Allocation, Direction, MapType, Mapping, Memory};
use offscope_trace::units::{Bytes, CallId, DeviceId, Nanos, SiteId};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::ops::Range;

/// The most freed blocks, and the most parts of blocks, that are remembered.
pub const MOST_BLOCKS: usize = 250_000;
pub const MOST_PARTS: usize = 1_000_000;

pub struct Table {
    blocks: Vec<Block>,
    /// Those in the host's space, by address and size.
    numbers: FxHashMap<(Address, u64), usize>,
    /// The others that are free, by the site that makes them and their size.
    spare: FxHashMap<(DeviceId, SiteId, u64), BinaryHeap<Reverse<usize>>>,
    /// What those held, by the host's address and the size.
    departed: FxHashMap<(DeviceId, u64, u64), Piece>,
    present: BTreeMap<Address, usize>,
    by_device_address: FxHashMap<(DeviceId, u64), usize>,
    /// Memory whose allocation was not seen, such as that of global variables.
    elsewhere: FxHashMap<(DeviceId, Space), Contents>,
    parts: usize,
    clock: Clock,
    usage: Usage,
    pub has_forgotten: bool,
}

impl Table {
    pub fn new(catalog: &Catalog, window: Range<Nanos>) -> Self {
        Self {
            blocks: Vec::new(),
            numbers: FxHashMap::default(),
            spare: FxHashMap::default(),
            departed: FxHashMap::default(),
            present: BTreeMap::new(),
            by_device_address: FxHashMap::default(),
            elsewhere: FxHashMap::default(),
            parts: 0,
            clock: Clock::default(),
            usage: Usage::new(catalog, window),
            has_forgotten: false,
        }
    }

    /// A kernel, or other work that does not say which memory it uses.
    #[inline]
    pub fn stir(&mut self, until: Nanos) {
        self.clock.stirred = self.clock.tick();
        self.clock.busy_until = self.clock.busy_until.max(until);
    }

    #[inline]
    pub fn allocate(
        &mut self,
        operation: Operation,
        call: CallId,
        allocation: &Allocation,
        ledger: &mut Ledger,
    ) {
        let Allocation { bytes, ref mapping, memory } = *allocation;
        let device = operation.device;
        let handle = if memory == Memory::Pinned { mapping.host_address } else { mapping.device_address };
        let address = match memory {
            Memory::Pinned | Memory::Unknown => Address(device, Space::Apart, handle),
            _ => Address::of(device, mapping),
        };
        if self.blocks.len() + self.departed.len() >= self.by_device_address.len() + MOST_BLOCKS {
            self.forget_freed(ledger);
        }
        let mut add = || {
            self.blocks.push(Block::new(address, bytes.0));
            self.blocks.len() - 1
        };
        let number = if address.1 == Space::Host {
            *self.numbers.entry((address, bytes.0)).or_insert_with(add)
        } else {
            let spare = self.spare.get_mut(&(device, operation.site, bytes.0)).and_then(BinaryHeap::pop);
            spare.map_or_else(&mut add, |Reverse(number)| number)
        };
        // A free may have been lost, or be one of another thread's that had not returned yet.
        let displaced =
            [self.present.insert(address, number), self.by_device_address.insert((device, handle), number)];
        if displaced != [None; 2] {
            self.displace(displaced, number, &operation, ledger);
        }

        let block = &mut self.blocks[number];
        (block.address, block.handle) = (address, handle);
        block.begin_life((operation, call), allocation, &mut self.clock, &mut self.usage);
    }

    #[inline]
    pub fn refer(
        &mut self,
        device: DeviceId,
        call: CallId,
        bytes: Bytes,
        mapping: &Mapping,
        ledger: &mut Ledger,
    ) {
        let now = self.clock.tick();
        if bytes == Bytes(u64::MAX) {
            self.clock.unknown_kernel = now;
        } else if mapping.map_type.has(MapType::BUFFER) {
            let holder = self.holder(Address::of(device, mapping), 0);
            if let Some(Block { life: Some(life), contents, .. }) =
                holder.map(|number| &mut self.blocks[number])
            {
                if mapping.map_type.has(MapType::ALWAYS) {
                    self.parts -= contents.parts();
                    contents.forget(ledger);
                }
                life.used = (now, CallId::NONE);
                life.is_constant &= !mapping.map_type.has(MapType::FROM);
            }
        } else if let Some(number) = self.holder(Address(device, Space::Host, mapping.host_address), bytes.0)
        {
            self.blocks[number].refer(call, mapping.map_type, now, &mut self.usage);
        }
    }

    #[inline]
    pub fn copy(&mut self, copy: Copy, call: CallId, ledger: &mut Ledger) {
        let (Copy { operation, transfer, .. }, bytes) = (&copy, copy.transfer.bytes.0);
        let address = Address::of(operation.device, &transfer.mapping);
        if address.2 == 0 || bytes == 0 {
            return self.stir(operation.start + operation.duration);
        }
        if self.parts >= MOST_PARTS {
            self.forget_parts(ledger);
        }
        self.clock.tick();
        let holder = self.holder(address, 0).map(|number| &mut self.blocks[number]);
        let (contents, standing, start, owner) = match holder {
            Some(Block { life: Some(life), contents, habits, address: first, bytes: length, .. }) => {
                let start = Some(address.2).filter(|start| (*start, bytes) != (first.2, *length));
                if address.1 == Space::Device && start.is_none() && contents.is_empty() {
                    let earlier = self.departed.remove(&(address.0, transfer.mapping.host_address, bytes));
                    earlier.into_iter().for_each(|piece| contents.inherit(piece));
                }
                (contents, self.clock.standing(life), start, Some((life, habits)))
            }
            _ => {
                let contents = self.elsewhere.entry((address.0, address.1)).or_default();
                (contents, self.clock.standing_elsewhere(), Some(address.2), None)
            }
        };
        self.parts -= contents.parts();
        let lesson = contents.copy(start, &copy, &standing, ledger);
        self.parts += contents.parts();

        if let Some((life, habits)) = owner {
            habits.is_sent |= transfer.direction == Direction::ToDevice;
            habits.host_changes |= lesson == Lesson::HostChanged;
            habits.device_changes |= lesson == Lesson::DeviceChanged;
            life.is_stranger &= lesson != Lesson::Recognised;
            life.has_delivered |= lesson == Lesson::DeviceChanged;
            // A construct's kernel comes after its uploads, whenever its clauses were recorded.
            if life.used.1 == call && transfer.direction == Direction::ToDevice && call != CallId::NONE {
                life.used.0 = self.clock.tick();
            }
        }
        if operation.start < self.clock.busy_until {
            self.clock.stirred = self.clock.tick();
        }
    }

    #[inline]
    pub fn free(&mut self, operation: Operation, address: u64, ledger: &mut Ledger) {
        if let Some(number) = self.by_device_address.remove(&(operation.device, address)) {
            self.present.remove(&self.blocks[number].address);
            self.end_life(number, End::Freed(&operation), ledger);
        }
    }

    /// Recording pauses or resumes, and anything may happen to the data between the two.
    #[cold]
    pub fn interrupt(&mut self, at: Nanos, ledger: &mut Ledger) {
        for number in 0..self.blocks.len() {
            self.end_life(number, End::Unknown(Some(at)), ledger);
        }
        self.elsewhere.drain().for_each(|(_, mut contents)| contents.forget(ledger));
        self.retire_freed(ledger);
        (self.numbers, self.spare, self.present, self.by_device_address, self.parts) = Default::default();
    }

    /// Unless the process exited, what it would still have done is not known.
    pub fn finish(mut self, has_exited: bool, ledger: &mut Ledger) -> Usage {
        for number in 0..self.blocks.len() {
            self.end_life(number, if has_exited { End::Exit } else { End::Unknown(None) }, ledger);
        }
        for contents in self.elsewhere.values_mut().filter(|_| has_exited) {
            contents.release(&self.clock.standing_elsewhere(), ledger);
        }
        self.elsewhere.values_mut().for_each(|contents| contents.forget(ledger));
        self.retire_freed(ledger);
        self.usage
    }

    /// The present block in which a range starts, or else the one that lies within it: a runtime
    /// accepts that of an implicit map.
    #[inline]
    fn holder(&self, address: Address, bytes: u64) -> Option<usize> {
        if let Some(number) = self.present.get(&address) {
            return Some(*number);
        }
        let Address(device, space, start) = address;
        let before = self.present.range(Address(device, space, 0)..address).next_back();
        let holding = before.filter(|(first, number)| start - first.2 < self.blocks[**number].bytes);
        let within =
            || self.present.range(address..Address(device, space, start.saturating_add(bytes))).next();
        holding.or_else(within).map(|(_, number)| *number)
    }

    #[inline]
    fn end_life(&mut self, number: usize, end: End, ledger: &mut Ledger) {
        let block = &mut self.blocks[number];
        let Some(life) = &block.life else { return };
        let (standing, site) = (self.clock.standing(life), life.allocation.site);
        self.parts -= block.contents.parts();
        match end {
            End::Unknown(_) => block.contents.forget(ledger),
            _ => block.contents.release(&standing, ledger),
        }
        if let Address(device, Space::Device | Space::Apart, _) = block.address {
            if let Some((host_address, piece)) = block.contents.take_whole() {
                self.departed
                    .insert((device, host_address, block.bytes), piece)
                    .iter_mut()
                    .for_each(|older| older.settle(ledger));
            }
            block.contents.forget(ledger);
            self.spare.entry((device, site, block.bytes)).or_default().push(Reverse(number));
        }
        self.parts += block.contents.parts();
        block.end_life(end, &standing, &mut self.usage, ledger);
    }

    #[cold]
    fn displace(
        &mut self,
        displaced: [Option<usize>; 2],
        by: usize,
        operation: &Operation,
        ledger: &mut Ledger,
    ) {
        for number in displaced.into_iter().flatten() {
            let Block { address, handle, .. } = self.blocks[number];
            let is_stale = |holder: &usize| *holder == number && (number != by || displaced[1].is_none());
            if number != by && self.present.get(&address) == Some(&number) {
                self.present.remove(&address);
            }
            if self.by_device_address.get(&(address.0, handle)).is_some_and(is_stale) {
                self.by_device_address.remove(&(address.0, handle));
            }
            self.end_life(number, End::Unknown(Some(operation.start)), ledger);
        }
    }

    #[cold]
    fn forget_parts(&mut self, ledger: &mut Ledger) {
        let of_blocks = self.blocks.iter_mut().map(|block| &mut block.contents);
        let in_parts = of_blocks.chain(self.elsewhere.values_mut()).filter(|contents| contents.parts() > 0);
        in_parts.for_each(|contents| contents.forget(ledger));
        (self.parts, self.has_forgotten) = (0, true);
    }

    #[cold]
    fn retire_freed(&mut self, ledger: &mut Ledger) {
        for mut block in self.blocks.extract_if(.., |block| block.life.is_none()) {
            self.parts -= block.contents.parts();
            block.contents.forget(ledger);
            block.aliases.iter().flatten().for_each(|user| self.usage.learn(*user, block.habits));
        }
        self.departed.drain().for_each(|(_, mut piece)| piece.settle(ledger));
    }

    #[cold]
    fn forget_freed(&mut self, ledger: &mut Ledger) {
        self.retire_freed(ledger);
        self.spare.clear();
        self.numbers.clear();
        for (number, block) in self.blocks.iter().enumerate() {
            self.numbers.insert((block.address, block.bytes), number);
            self.present.insert(block.address, number);
            self.by_device_address.insert((block.address.0, block.handle), number);
        }
        self.has_forgotten = true;
    }
}
