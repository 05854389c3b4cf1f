//! Relates the driver's allocations and copies to the clauses of a construct on a device.
//!
//! libgomp makes one allocation for all that a construct newly maps, with a region's arguments
//! first. It sends neighbouring variables of up to 32 KiB in one buffer, with those arguments.

use super::abi::{Clause, Clauses, Entry, Role};
use super::calls::record;
use super::present::{self, Block};
use super::runtime::Device;
use super::sites::Site;
use crate::recorder::{self, Writer};
use crate::scope::{Copy, Scope};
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
        self.items.clear();
        for (index, clause) in clauses.iter().enumerate() {
            let lies_in_earlier = || {
                let mut earlier = self.items.iter().rev();
                earlier.any(|item| {
                    matches!(item.clause.role, Role::Data | Role::Descriptor) && item.holds(clause.address)
                })
            };
            let needs_memory = match clause.role {
                _ if !allocates || clause.address == 0 => false,
                Role::Private => true,
                Role::Data | Role::Descriptor => {
                    !device.has_data(clause.address, clause.size) && !lies_in_earlier()
                }
                Role::Pointer => !lies_in_earlier() && !device.has_data(clause.address, WORD),
                _ => false,
            };
            // A pointer of C that is not mapped itself is not redirected, and leads no kernel to the data.
            let is_on_device = match clause.role {
                Role::Pointer => true,
                Role::Attached => allocates && (lies_in_earlier() || device.has_data(clause.address, WORD)),
                _ => false,
            };
            // GCC may move a pointer's clause away from that of its data.
            if is_on_device {
                let data = self.items.iter_mut().filter(|item| item.clause.role == Role::Data);
                data.filter(|item| !item.holds(clause.address)).for_each(|item| item.is_pointee = true);
            }
            let variable = match site.variable(index, clauses) {
                NameId::NONE if clause.role == Role::Data && !needs_memory => {
                    present::with(device.id(), clause.address, |block| block.variable).unwrap_or_default()
                }
                variable => variable,
            };
            self.items.push(Item {
                clause,
                variable,
                needs_memory,
                device_address: 0,
                is_pointee: false,
                is_copied: false,
            });
        }
    }

    /// Whether libgomp has allocated something, once it has returned.
    pub fn has_new(&self, device: Device) -> bool {
        let mut wanted = self.items.iter().filter(|item| item.needs_memory && item.clause.role == Role::Data);
        wanted.any(|item| device.has_data(item.clause.address, item.bytes()))
    }

    /// Lays out in the driver's allocation all that waits for memory and fits. The variables share its time.
    pub fn record_allocations(
        &mut self,
        scope: &Scope,
        writer: &mut Writer,
        entry: Entry,
        allocation: &Allocation,
        time: Range<Nanos>,
    ) {
        let base = allocation.mapping.device_address as usize;
        let end = base.saturating_add(allocation.bytes.0 as usize);
        let mut next = base + if entry == Entry::Region { WORD * self.items.len() } else { 0 };
        // Of a structure: the members that are left, and the host's and device's address of the first.
        let (mut members, mut first) = (0usize, None);
        let mut placed = Vec::new();
        for (index, item) in self.items.iter_mut().enumerate() {
            let Clause { address, size, alignment, role, .. } = item.clause;
            let is_member = members > 0;
            (members, first) =
                if role == Role::Structure { (size, None) } else { (members.saturating_sub(1), first) };
            let start = match first.filter(|_| is_member) {
                Some((host, device)) => address.wrapping_sub(host).wrapping_add(device),
                None => next.next_multiple_of(alignment),
            };
            if item.needs_memory && start.saturating_add(item.bytes()) <= end {
                first = first.or(Some((address, start)));
                (item.needs_memory, item.device_address, next) =
                    (false, start, next.max(start + item.bytes()));
                placed.extend((role == Role::Data && size > 0).then_some(index));
            }
        }
        for (index, time) in placed.iter().zip(shares(time, placed.len())) {
            let item = &self.items[*index];
            let (bytes, variable, handle) = (item.bytes(), item.variable, item.device_address as u64);
            present::insert(
                scope.device,
                item.clause.address,
                Block { bytes, handle, variable, was_packed: false },
            );
            let allocation =
                Allocation { bytes: Bytes(bytes as u64), mapping: item.held(entry), memory: Memory::Device };
            record(scope, writer, time, Kind::Allocation(allocation));
        }
    }

    pub fn record_references(&self, scope: &Scope, writer: &mut Writer, entry: Entry, now: Nanos) {
        let refers = |item: &&Item| matches!(item.clause.role, Role::Data | Role::Sought | Role::Exposed);
        for item in self.items.iter().filter(|_| entry != Entry::Update).filter(refers) {
            let is_exposed = item.clause.role == Role::Exposed;
            let mapping = if is_exposed { item.mapping() } else { item.held(entry) };
            let bytes = Bytes(if item.clause.role == Role::Data { item.clause.size as u64 } else { 0 });
            let mapping = Mapping { variable: NameId::NONE, device_address: 0, ..mapping };
            record(scope, writer, now..now, Kind::Reference { bytes, mapping });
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
            record(scope, writer, times.next().unwrap_or(now..now), Kind::Free { address });
        }
    }

    /// The clause that holds the host's side: the one of just that size and direction, if there are several.
    fn source_of(&self, copy: &Copy) -> Option<usize> {
        let way = if copy.direction == Direction::ToDevice { MapType::TO } else { MapType::FROM };
        let holding = self
            .items
            .iter()
            .enumerate()
            .filter(|(_, item)| item.is_variable() && item.holds(copy.host_address));
        holding
            .min_by_key(|(_, item)| (!item.clause.map_type.has(way), item.bytes() != copy.bytes))
            .map(|(index, _)| index)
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
        let mut variables = Vec::new();
        for item in self.items.iter().filter(|_| copy.direction == Direction::ToDevice) {
            let is_sent =
                item.is_variable() && item.clause.map_type.has(MapType::TO) && item.device_address != 0;
            if !is_sent || item.is_copied || item.bytes() > PACKED_UP_TO {
                continue;
            }
            if item.clause.role == Role::Data {
                present::with(device, item.clause.address, |block| block.was_packed = true);
            }
            let offset = item.device_address.checked_sub(copy.device_address as usize);
            if offset.is_some_and(|offset| offset + item.bytes() <= copy.bytes) {
                variables.push(item.variable);
            }
        }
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
