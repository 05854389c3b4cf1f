//! What CUDA or HIP has allocated, by address: that tells a copy's direction, and whether we may read it.

use crate::guard::lock;
use offscope_trace::event::{Allocation, Kind, Mapping, Memory};
use offscope_trace::units::{Bytes, DeviceId};
use std::collections::BTreeMap;
use std::sync::Mutex;

/// Among the flags of pinned memory, in CUDA and HIP alike.
const WRITE_COMBINED: u32 = 4;

#[derive(Clone, Copy)]
pub struct Place {
    pub memory: Memory,
    pub device: DeviceId,
}

impl Place {
    pub fn is_on_device(self) -> bool {
        matches!(self.memory, Memory::Device | Memory::Pooled)
    }
}

/// Reading managed memory would move its pages. Write-combined memory, which is very slow to read,
/// is kept as unknown.
pub fn is_readable(memory: Memory) -> bool {
    matches!(memory, Memory::Pageable | Memory::Pinned)
}

/// The end and place of each, by its start.
#[derive(Default)]
pub struct Allocations(Mutex<BTreeMap<u64, (u64, Place)>>);

impl Allocations {
    /// What was not seen to be allocated is taken for the host's ordinary memory.
    pub fn places(&self, addresses: [u64; 2]) -> [Place; 2] {
        let all = lock(&self.0);
        addresses.map(|address| {
            let holder = all.range(..=address).next_back().filter(|(_, (end, _))| address < *end);
            holder
                .map_or(Place { memory: Memory::Pageable, device: DeviceId::NONE }, |(_, (_, place))| *place)
        })
    }

    /// For memory that is no allocation of the program's: a module's variable, or a mapped range.
    pub fn note(&self, address: u64, bytes: u64, place: Place) {
        // What went with its module or context would hide the rest of this range.
        self.forget(address, bytes);
        if bytes > 0 {
            lock(&self.0).insert(address, (address.saturating_add(bytes), place));
        }
    }

    /// The event of a call that has allocated. Asking for no bytes gives null, and allocates nothing.
    /// Unknown memory has a handle for its address. `flags` are those of pinned memory.
    pub fn allocated(&self, address: u64, bytes: u64, place: Place, flags: u32) -> Kind {
        let memory = place.memory;
        if address == 0 {
            return Kind::Call;
        } else if flags & WRITE_COMBINED != 0 {
            self.note(address, bytes, Place { memory: Memory::Unknown, ..place });
        } else if memory != Memory::Unknown {
            self.note(address, bytes, place);
        }
        let (host_address, device_address) =
            if memory == Memory::Pinned { (address, 0) } else { (0, address) };
        let mapping = Mapping { host_address, device_address, ..Mapping::default() };
        Kind::Allocation(Allocation { bytes: Bytes(bytes), mapping, memory })
    }

    /// The event of a call that has freed. Any device may be current, so `device` becomes the memory's own.
    pub fn freed(&self, address: u64, device: &mut DeviceId) -> Kind {
        lock(&self.0).remove(&address).inspect(|(_, place)| *device = place.device);
        if address == 0 { Kind::Call } else { Kind::Free { address } }
    }

    /// Forgets all that starts in a range.
    pub fn forget(&self, address: u64, bytes: u64) {
        let all = &mut *lock(&self.0);
        while let Some((&start, _)) = all.range(address..address.saturating_add(bytes)).next() {
            all.remove(&start);
        }
    }

    /// A context takes its pinned memory with it, whose addresses the host then uses again.
    pub fn unpin_all(&self, device: DeviceId) {
        lock(&self.0).retain(|_, (_, place)| (place.memory, place.device) != (Memory::Pinned, device));
    }
}
