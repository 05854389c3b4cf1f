//! Relates the driver's allocations and copies to the clauses of a construct on a device.
//!
//! libgomp makes one allocation for all that a construct newly maps, with a region's arguments
//! first; only `enter data` makes one for each variable. It sends neighbouring variables of up to
//! 32 KiB in one buffer, with those arguments.

use super::abi::{Clause, Clauses, Entry, Role};
use super::present::{self, Block};
use super::runtime::Device;
use super::sites::Site;
use crate::recorder::{self, Writer};
use crate::scope::{Copy, Scope};
use crate::spans::Spans;
use offscope_trace::event::{Allocation, Direction, Kind, MapType, Mapping, Memory};
use offscope_trace::units::{Bytes, DeviceId, NameId, Nanos};
use rustc_hash::FxHashMap;
use std::ops::Range;

const WORD: usize = size_of::<usize>();
const PACKED_UP_TO: usize = 32 << 10;
/// The most variables that the name of a packed buffer lists.
const LISTED: usize = 6;

struct Item {
    clause: Clause,
    variable: NameId,
    /// It is not present, and has not been given memory yet.
    needs_memory: bool,
    /// Where this construct has put it, or zero.
    device_address: usize,
    is_pointee: bool,
    is_copied: bool,
}

impl Item {
    fn bytes(&self) -> usize {
        if self.clause.role == Role::Pointer { WORD } else { self.clause.size }
    }

    fn holds(&self, address: usize) -> bool {
        address.wrapping_sub(self.clause.address) < self.bytes()
    }

    fn is_variable(&self) -> bool {
        matches!(self.clause.role, Role::Data | Role::Private)
    }

    fn mapping(&self) -> Mapping {
        let (host_address, device_address) = (self.clause.address as u64, self.device_address as u64);
        Mapping { variable: self.variable, map_type: self.clause.map_type, host_address, device_address }
    }

    /// With the ways in which the construct holds it, and kernels can reach it.
    fn held(&self, entry: Entry) -> Mapping {
        let reach = entry.hold() | if self.is_pointee { MapType::POINTEE } else { 0 };
        Mapping { map_type: MapType(self.clause.map_type.0 | reach), ..self.mapping() }
    }
}

#[derive(Default)]
pub struct Maps {
    items: Vec<Item>,
    /// The items that have data, by where that lies on the host.
    spans: Spans,
    /// The items before this one get no more memory.
    settled: usize,
    /// The items of the latest allocation, by device address.
    placed: Vec<usize>,
    /// A packed buffer has been sent since then.
    has_packed: bool,
    /// While the clauses are read: the data to which no pointer has led yet.
    unreached: Vec<usize>,
    /// The driver's frees in the call in progress.
    pub frees: Vec<Range<Nanos>>,
    /// The names of buffers, by the variables in them.
    packs: FxHashMap<Vec<NameId>, NameId>,
}

impl Maps {
    /// Before libgomp is called.
    #[inline(never)]
    pub fn read(&mut self, device: Device, site: &Site, clauses: Clauses) {
        let allocates = matches!(site.entry, Entry::Region | Entry::DataBegin | Entry::EnterData);
        let Self { items, spans, unreached, .. } = self;
        items.clear();
        unreached.clear();
        clauses.each_map(|index, clause| {
            let variable = site.variable(index, clauses);
            items.push(Item {
                clause,
                variable,
                needs_memory: false,
                device_address: 0,
                is_pointee: false,
                is_copied: false,
            });
        });
        let with_data = items
            .iter()
            .zip(0..)
            .filter(|(item, _)| item.is_variable() || item.clause.role == Role::Descriptor);
        spans.fill(with_data.map(|(item, index)| (item.clause.address, item.bytes(), index)));
        for index in 0..items.len() {
            let Clause { address, role, .. } = items[index].clause;
            let is_mapped = || {
                let mut earlier = spans.holding(address).filter(|other| *other < index);
                earlier.any(|other| items[other].clause.role != Role::Private) || device.has(address)
            };
            let needs_memory = match role {
                _ if !allocates || address == 0 => false,
                Role::Private => true,
                Role::Data | Role::Descriptor | Role::Pointer => !is_mapped(),
                _ => false,
            };
            // A pointer of C that is not mapped itself is not redirected, and leads no kernel to the data.
            if role == Role::Pointer || (role == Role::Attached && allocates && is_mapped()) {
                // GCC may move a pointer's clause away from that of its data.
                unreached.retain(|data| {
                    items[*data].is_pointee = !items[*data].holds(address);
                    !items[*data].is_pointee
                });
            }
            let item = &mut items[index];
            item.needs_memory = needs_memory;
            if role == Role::Data {
                unreached.push(index);
                if item.variable == NameId::NONE && !needs_memory {
                    item.variable =
                        present::with(device.id(), address, |block| block.variable).unwrap_or_default();
                }
            }
        }
        self.settled = 0;
        self.placed.clear();
    }

    /// Whether libgomp has allocated something, once it has returned.
    pub fn has_new(&self, device: Device) -> bool {
        let mut wanted = self.items.iter().filter(|item| item.needs_memory && item.clause.role == Role::Data);
        wanted.any(|item| device.has(item.clause.address))
    }

    /// The items that share libgomp's next allocation.
    fn next_group(&self, entry: Entry) -> Option<Range<usize>> {
        let rest = &self.items[self.settled..];
        let first = rest.iter().position(|item| item.needs_memory)?;
        if entry != Entry::EnterData {
            return Some(self.settled..self.items.len());
        }
        let structure = rest[..first].iter().rposition(|item| item.clause.role == Role::Structure);
        let members = structure.map(|at| at..(at + 1).saturating_add(rest[at].clause.size).min(rest.len()));
        let group = members.filter(|members| members.contains(&first)).unwrap_or_else(|| {
            let has_pointers = rest[first].clause.role == Role::Descriptor;
            let pointers =
                rest[first + 1..].iter().take_while(|item| has_pointers && item.clause.role == Role::Pointer);
            first..first + 1 + pointers.count()
        });
        Some(self.settled + group.start..self.settled + group.end)
    }

    /// Gives a place in the driver's allocation to each item of a group that waits for one and fits.
    fn lay_out(&mut self, group: Range<usize>, entry: Entry, memory: Range<usize>) {
        let (arguments, least) =
            if entry == Entry::Region { (WORD * self.items.len(), 4 * WORD) } else { (0, WORD) };
        let waiting = self.items[group.clone()]
            .iter()
            .filter(|item| item.needs_memory || item.clause.role == Role::Structure);
        let alignment = waiting.map(|item| item.clause.alignment).fold(least, usize::max);
        let mut next = memory.start.next_multiple_of(alignment) + arguments;
        // Of a structure: its clause, the members that are left, and how far they lie from the host's.
        let (mut structure, mut members, mut shift) = (None::<Clause>, 0usize, None::<usize>);
        for index in group {
            let item = &mut self.items[index];
            let Clause { address, size, alignment, role, .. } = item.clause;
            let within = structure.filter(|_| members > 0);
            members = members.saturating_sub(1);
            if role == Role::Structure {
                (structure, members, shift) = (Some(item.clause), size, None);
            }
            let start = match (within, shift) {
                (Some(_), Some(shift)) => address.wrapping_add(shift),
                // The structure is aligned, though only its members have room.
                (Some(structure), None) => {
                    let offset = address.wrapping_sub(structure.address);
                    next + (offset.wrapping_sub(next) & (structure.alignment - 1))
                }
                (None, _) => next.next_multiple_of(alignment),
            };
            if item.needs_memory && start.saturating_add(item.bytes()) <= memory.end {
                shift = Some(start.wrapping_sub(address));
                (item.needs_memory, item.device_address, next) =
                    (false, start, next.max(start + item.bytes()));
                self.placed.push(index);
            }
        }
        self.placed.sort_by_key(|index| self.items[*index].device_address);
    }

    /// Records each variable in the driver's allocation. They share its time.
    pub fn record_allocations(
        &mut self,
        scope: &Scope,
        writer: &mut Writer,
        entry: Entry,
        allocation: &Allocation,
        time: Range<Nanos>,
    ) {
        // The plugin first frees the stacks of an earlier kernel, which is no variable's end.
        self.frees.clear();
        let Some(group) = self.next_group(entry) else { return };
        let base = allocation.mapping.device_address as usize;
        self.settled = if entry == Entry::EnterData { group.end } else { self.settled };
        self.has_packed = false;
        self.placed.clear();
        self.lay_out(group, entry, base..base.saturating_add(allocation.bytes.0 as usize));
        let placed = self.placed.iter().map(|index| &self.items[*index]);
        let variables = placed.filter(|item| item.clause.role == Role::Data && item.bytes() > 0);
        for (item, time) in variables.clone().zip(shares(time, variables.count())) {
            let (bytes, variable, handle) = (item.bytes(), item.variable, item.device_address as u64);
            present::insert(
                scope.device,
                item.clause.address,
                Block { bytes, handle, variable, was_packed: false },
            );
            let allocation =
                Allocation { bytes: Bytes(bytes as u64), mapping: item.held(entry), memory: Memory::Device };
            scope.record(writer, time, Kind::Allocation(allocation));
        }
    }

    pub fn record_references(&self, scope: &Scope, writer: &mut Writer, entry: Entry, now: Nanos) {
        let refers = |item: &&Item| matches!(item.clause.role, Role::Data | Role::Sought | Role::Exposed);
        for item in self.items.iter().filter(|_| entry != Entry::Update).filter(refers) {
            let is_exposed = item.clause.role == Role::Exposed;
            let mapping = if is_exposed { item.mapping() } else { item.held(entry) };
            let bytes = if item.clause.role == Role::Data { item.clause.size as u64 } else { 0 };
            scope.refer(writer, now, item.clause.address, bytes, mapping.map_type.0);
        }
    }

    /// Records the end of each variable that is no longer present. The driver frees an allocation
    /// only with the last of its variables.
    pub fn record_frees(
        &mut self,
        scope: &Scope,
        writer: &mut Writer,
        device: Device,
        entry: Entry,
        now: Nanos,
    ) {
        let releases = matches!(entry, Entry::Region | Entry::DataEnd | Entry::ExitData);
        let named = self
            .items
            .iter()
            .filter(|item| releases && matches!(item.clause.role, Role::Data | Role::Sought));
        let freed: Vec<_> =
            named.filter_map(|item| present::take_if_gone(device, item.clause.address)).collect();
        let each = freed.len().div_ceil(self.frees.len().max(1));
        let mut times = self.frees.drain(..).flat_map(|time| shares(time, each));
        for address in freed {
            scope.record(writer, times.next().unwrap_or(now..now), Kind::Free { address });
        }
    }

    /// The clause that holds the host's side: the one of just that size and direction, if there are several.
    fn source_of(&self, copy: &Copy) -> Option<usize> {
        let way = if copy.direction == Direction::ToDevice { MapType::TO } else { MapType::FROM };
        let holding = self.spans.holding(copy.host_address).filter(|index| self.items[*index].is_variable());
        holding.min_by_key(|index| {
            let item = &self.items[*index];
            (!item.clause.map_type.has(way), item.bytes() != copy.bytes, *index)
        })
    }

    /// Whose data a copy moves, and whether its contents would mislead. They would for a variable
    /// that was sent in a packed buffer, and so seems not to have been sent.
    pub fn explain(&mut self, device: DeviceId, copy: Option<Copy>) -> (Mapping, bool) {
        let Some(copy) = copy else { return (Mapping::default(), false) };
        let (host_address, device_address) = (copy.host_address as u64, copy.device_address);
        let Some(index) = self.source_of(&copy) else {
            let variable = self.name_pack(device, &copy);
            return (Mapping { variable, map_type: MapType::default(), host_address, device_address }, true);
        };
        let item = &mut self.items[index];
        item.is_copied = true;
        let is_incomparable = present::with(device, copy.host_address, |block| {
            block.was_packed &= copy.direction != Direction::ToDevice || copy.bytes < block.bytes;
            block.was_packed
        });
        (Mapping { host_address, device_address, ..item.mapping() }, is_incomparable == Some(true))
    }

    fn name_pack(&mut self, device: DeviceId, copy: &Copy) -> NameId {
        let placed = if copy.direction == Direction::ToDevice { self.placed.as_slice() } else { &[] };
        let item = |index: &usize| &self.items[*index];
        let is_packed = |item: &&Item| {
            let is_sent = item.is_variable() && item.clause.map_type.has(MapType::TO);
            is_sent && !item.is_copied && item.bytes() <= PACKED_UP_TO
        };
        if !placed.is_empty() && !std::mem::replace(&mut self.has_packed, true) {
            for item in
                placed.iter().map(item).filter(is_packed).filter(|item| item.clause.role == Role::Data)
            {
                present::with(device, item.clause.address, |block| block.was_packed = true);
            }
        }
        let (start, end) = (copy.device_address as usize, copy.device_address as usize + copy.bytes);
        let from_start =
            placed[placed.partition_point(|index| item(index).device_address < start)..].iter().map(item);
        let inside = from_start.take_while(|item| item.device_address + item.bytes() <= end);
        let variables = inside.filter(is_packed).map(|item| item.variable).collect();
        *self.packs.entry(variables).or_insert_with_key(|variables| recorder::name(&describe_pack(variables)))
    }

    /// The copies that a construct has not made, and will make if libgomp has put it off.
    pub fn awaited(&self, entry: Entry) -> impl Iterator<Item = (Mapping, usize)> {
        let is_done = self.items.iter().any(|item| item.is_copied || item.device_address != 0);
        let moves = move |item: &&Item| {
            let map_type = item.clause.map_type;
            let is_needed = entry != Entry::EnterData || item.needs_memory || map_type.has(MapType::ALWAYS);
            !is_done
                && item.clause.role == Role::Data
                && map_type.has(MapType::TO | MapType::FROM)
                && is_needed
        };
        self.items.iter().filter(moves).map(|item| (item.mapping(), item.bytes()))
    }
}

#[cold]
fn describe_pack(variables: &[NameId]) -> String {
    let named = variables.iter().map(|variable| recorder::text_of(*variable)).filter(|text| !text.is_empty());
    let mut names: Vec<_> = named.take(LISTED).collect();
    match variables.len() - names.len() {
        0 if names.is_empty() => return "(pointers and runtime data)".into(),
        _ if names.is_empty() => return "(packed variables)".into(),
        0 => {}
        others => names.push(format!("{others} more")),
    }
    format!("(packed: {})", names.join(", "))
}

/// Cuts a time into equal parts.
fn shares(time: Range<Nanos>, parts: usize) -> impl Iterator<Item = Range<Nanos>> {
    let at = move |part: usize| time.start + Nanos((time.end - time.start).0 * part as u64 / parts as u64);
    (0..parts).map(move |part| at(part)..at(part + 1))
}
