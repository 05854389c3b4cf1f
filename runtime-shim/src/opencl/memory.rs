//! Gives buffers, images and shared virtual memory the addresses and names that OpenCL does not.
//!
//! An allocation lasts until the program has released it, and the commands that use it have finished.

use super::api::Handle;
use super::call::Call;
use crate::recorder::{self, Writer};
use offscope_trace::event::{self, Kind, MapType, Mapping};
use offscope_trace::units::{Bytes, DeviceId, NameId, Nanos, SiteId};
use rustc_hash::FxHashMap;
use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

/// So many buffers of one site that exist at once get names of their own. Any more share the last.
const NAMES: usize = 16;

pub struct Allocation {
    pub mapping: Mapping,
    pub bytes: u64,
    /// The host and the device both use it where it lies, at these addresses.
    pub shared: Range<usize>,
    /// It lies in the host's memory, even where the device has its own.
    pub is_on_host: bool,
    /// The site that made it, and which of its names it has.
    maker: (SiteId, usize),
    /// Its objects, and its uses by commands that have not finished.
    holds: usize,
    /// The latest call that released an object of it, and the latest moment of any use.
    release: Option<Call>,
    used_until: Nanos,
}

/// A buffer, a part of one, or an image.
#[derive(Clone, Copy)]
pub struct Object {
    pub allocation: usize,
    /// None for an image of another object's memory, whose layout we do not follow.
    pub offset: Option<u64>,
    pub is_read_only: bool,
    pub image: Option<Image>,
    pub references: u32,
}

#[derive(Clone, Copy)]
pub struct Image {
    pub pixel: usize,
    /// Of its rows and slices, were they packed.
    pub pitches: [usize; 2],
    /// The host lays out the rows of an array of 1D images as slices.
    pub has_rows_as_slices: bool,
}

/// A command reads an allocation, and perhaps writes it.
#[derive(Clone, Copy)]
pub struct Use {
    pub allocation: usize,
    /// [`MapType::FROM`] where it may write, with `ALWAYS` where it is meant to.
    pub writes: u16,
}

#[derive(Default)]
pub struct Memory {
    pub allocations: Vec<Allocation>,
    vacant: Vec<usize>,
    pub objects: FxHashMap<Handle, Object>,
    /// The allocations of shared virtual memory, and those in the program's own, by their start.
    shared: BTreeMap<usize, usize>,
    /// Each site's names, with the number of allocations that have each.
    names: FxHashMap<SiteId, Vec<(NameId, usize)>>,
    /// Addresses come in powers of two, and are used again: when each was freed, by its size.
    spare: FxHashMap<u64, VecDeque<(u64, Nanos)>>,
    last_address: u64,
}

impl Memory {
    /// `reach` has the bits of a map type that say what else may use it.
    pub fn allocate(
        &mut self,
        call: Call,
        device: DeviceId,
        bytes: u64,
        reach: u16,
        shared: Range<usize>,
    ) -> usize {
        let room = room(bytes);
        let spare = self
            .spare
            .get_mut(&room)
            .filter(|spare| spare.front().is_some_and(|(_, freed)| *freed < call.start));
        let address = spare.and_then(VecDeque::pop_front).map(|(address, _)| address).unwrap_or_else(|| {
            self.last_address += room;
            self.last_address - room
        });

        let names = self.names.entry(call.site).or_default();
        let which = names.iter().position(|(_, holders)| *holders == 0).unwrap_or(names.len().min(NAMES - 1));
        if which == names.len() {
            names.push((recorder::name_after(call.site, which), 0));
        }
        names[which].1 += 1;

        let mapping = Mapping {
            variable: names[which].0,
            map_type: MapType(MapType::BUFFER | reach),
            host_address: 0,
            device_address: device.buffer_address(address),
        };
        let number = self.vacant.pop().unwrap_or(self.allocations.len());
        if !shared.is_empty() {
            self.shared.insert(shared.start, number);
        }
        let (maker, release, used_until) = ((call.site, which), None, Nanos(0));
        let allocation =
            Allocation { mapping, bytes, shared, is_on_host: false, maker, holds: 1, release, used_until };
        match self.allocations.get_mut(number) {
            Some(old) => *old = allocation,
            None => self.allocations.push(allocation),
        }
        number
    }

    /// The allocation that the host and the device share at an address, and the offset in it.
    pub fn at(&self, address: usize) -> Option<(usize, u64)> {
        let (start, number) = self.shared.range(..=address).next_back()?;
        self.allocations[*number].shared.contains(&address).then_some((*number, (address - start) as u64))
    }

    /// Forgets where an allocation lies, since the program is freeing it.
    pub fn take_shared(&mut self, start: usize) -> Option<usize> {
        self.shared.remove(&start)
    }

    /// Whether a kernel could write some of this range of the host's memory.
    pub fn shares(&self, range: &Range<usize>) -> bool {
        let last = self.shared.range(..range.end).next_back();
        last.is_some_and(|(_, number)| self.allocations[*number].shared.end > range.start)
    }

    #[inline(always)]
    pub fn hold(&mut self, allocation: usize) {
        self.allocations[allocation].holds += 1;
    }

    /// The program lets go of an allocation, in a call that it records.
    pub fn release(&mut self, writer: &mut Writer, number: usize, call: Call, end: Nanos) {
        let allocation = &mut self.allocations[number];
        (allocation.release, allocation.used_until) = (Some(call), end.max(allocation.used_until));
        allocation.holds -= 1;
        if allocation.holds == 0 {
            self.free(writer, number, call);
        } else {
            call.record(writer, end, DeviceId::of_buffer(allocation.mapping.device_address), Kind::Call);
        }
    }

    /// Records a command's use of an allocation, from the moment in `command` until `end`.
    #[inline]
    pub fn finish_use(&mut self, writer: &mut Writer, used: Use, command: Call, end: Nanos, is_told: bool) {
        let allocation = &mut self.allocations[used.allocation];
        if is_told {
            let map_type = MapType(MapType::BUFFER | used.writes);
            let mapping = Mapping { map_type, variable: NameId::NONE, ..allocation.mapping };
            let device = DeviceId::of_buffer(mapping.device_address);
            command.record(
                writer,
                command.start,
                device,
                Kind::Reference { bytes: Bytes(allocation.bytes), mapping },
            );
        }
        (allocation.holds, allocation.used_until) = (allocation.holds - 1, end.max(allocation.used_until));
        if let (0, Some(release)) = (allocation.holds, allocation.release) {
            let start = allocation.used_until;
            self.free(writer, used.allocation, Call { start, ..release });
        }
    }

    fn free(&mut self, writer: &mut Writer, number: usize, call: Call) {
        let Allocation { mapping, bytes, ref shared, maker: (site, which), used_until, .. } =
            self.allocations[number];
        let (address, device) = (mapping.device_address, DeviceId::of_buffer(mapping.device_address));
        call.record(writer, used_until, device, Kind::Free { address });
        self.spare.entry(room(bytes)).or_default().push_back((address, used_until));
        self.names.entry(site).and_modify(|names| names[which].1 -= 1);
        if self.shared.get(&shared.start) == Some(&number) {
            self.shared.remove(&shared.start);
        }
        self.vacant.push(number);
    }
}

impl Allocation {
    /// `address` is where it lies in the process, or zero.
    pub fn event(&self, address: usize) -> Kind {
        let host_address = if address == 0 { self.shared.start } else { address } as u64;
        let (bytes, mapping) = (Bytes(self.bytes), Mapping { host_address, ..self.mapping });
        Kind::Allocation(event::Allocation { bytes, mapping, memory: event::Memory::Device })
    }
}

fn room(bytes: u64) -> u64 {
    bytes.clamp(4096, 1 << 44).next_power_of_two()
}
