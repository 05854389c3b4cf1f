//! Translates CUPTI's activity records into events, still without their causes.

use cupti_sys::ffi::*;
use offscope_trace::event::{
    Direction, Event, Extent, Geometry, Kernel, Kind, Lane, Mapping, Memory, Timing, Transfer,
};
use offscope_trace::units::{Bytes, CallId, DeviceId, NameId, Nanos, SiteId};
use std::ffi::c_char;

pub struct Work {
    /// It starts at zero where the device's times never came.
    pub event: Event,
    /// That of the driver call. A page migration has none.
    pub correlation: Option<u32>,
    pub context: u32,
    /// A kernel's, valid while the buffer is being delivered.
    pub symbol: *const c_char,
}

/// `None` for a record that is no work of a device.
///
/// # Safety
/// `record` is a whole activity record.
pub unsafe fn read(record: *const u32) -> Option<Work> {
    macro_rules! work {
        ($record:ident, $kind:expr) => {
            Work {
                event: event($record.start, $record.end, $record.deviceId, $record.streamId, $kind),
                correlation: Some($record.correlationId),
                context: $record.contextId,
                symbol: std::ptr::null(),
            }
        };
    }
    // SAFETY: a record begins with its kind, which tells its type.
    unsafe {
        Some(match *record {
            CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL => {
                let r = &*record.cast::<CUpti_ActivityKernel9>();
                Work { symbol: r.name, ..work!(r, kernel(r)) }
            }
            CUPTI_ACTIVITY_KIND_MEMCPY => {
                let r = &*record.cast::<CUpti_ActivityMemcpy5>();
                work!(r, copy(r))
            }
            CUPTI_ACTIVITY_KIND_MEMCPY2 => {
                let r = &*record.cast::<CUpti_ActivityMemcpyPtoP4>();
                let transfer = transfer(Direction::DeviceToDevice, r.bytes, Memory::Device, r.graphNodeId);
                let mut work =
                    work!(r, Kind::Transfer(Transfer { peer: DeviceId::cuda(r.dstDeviceId), ..transfer }));
                work.event.device = DeviceId::cuda(r.srcDeviceId);
                work
            }
            CUPTI_ACTIVITY_KIND_MEMSET => {
                let r = &*record.cast::<CUpti_ActivityMemset4>();
                work!(r, Kind::Fill { bytes: Bytes(r.bytes) })
            }
            CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER => migration(&*record.cast())?,
            _ => return None,
        })
    }
}

fn event(start: u64, end: u64, device: u32, stream: u32, kind: Kind) -> Event {
    let start = Nanos(if end < start { 0 } else { start });
    let duration = if start.0 == 0 { Nanos(0) } else { Nanos(end) - start };
    Event {
        start,
        duration,
        call: CallId::NONE,
        site: SiteId::NONE,
        lane: Lane::Queue(stream),
        device: DeviceId::cuda(device),
        kind,
    }
}

fn kernel(r: &CUpti_ActivityKernel9) -> Kind {
    let geometry = Geometry {
        teams: Extent { x: r.gridX, y: r.gridY as u16, z: r.gridZ as u16 },
        threads: Extent { x: r.blockX, y: r.blockY as u16, z: r.blockZ as u16 },
        trip_count: 0,
        registers: r.registersPerThread,
        shared_bytes: r.staticSharedMemory.saturating_add(r.dynamicSharedMemory),
    };
    Kind::Kernel(Kernel {
        name: NameId::NONE,
        timing: Timing::Measured,
        in_graph: r.graphNodeId != 0,
        geometry,
    })
}

fn copy(r: &CUpti_ActivityMemcpy5) -> Kind {
    let host = |kind: u8| match kind.into() {
        CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE => Memory::Pageable,
        CUPTI_ACTIVITY_MEMORY_KIND_PINNED => Memory::Pinned,
        _ => Memory::Unknown,
    };
    let (direction, memory) = match r.copyKind.into() {
        CUPTI_ACTIVITY_MEMCPY_KIND_HTOD | CUPTI_ACTIVITY_MEMCPY_KIND_HTOA => {
            (Direction::ToDevice, host(r.srcKind))
        }
        CUPTI_ACTIVITY_MEMCPY_KIND_DTOH | CUPTI_ACTIVITY_MEMCPY_KIND_ATOH => {
            (Direction::FromDevice, host(r.dstKind))
        }
        CUPTI_ACTIVITY_MEMCPY_KIND_HTOH => return Kind::Call,
        _ => (Direction::DeviceToDevice, Memory::Device),
    };
    Kind::Transfer(transfer(direction, r.bytes, memory, r.graphNodeId))
}

fn migration(r: &CUpti_ActivityUnifiedMemoryCounter2) -> Option<Work> {
    let (direction, device, peer) = match r.counterKind {
        CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD => {
            (Direction::ToDevice, r.dstId, DeviceId::NONE)
        }
        CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOH => {
            (Direction::FromDevice, r.srcId, DeviceId::NONE)
        }
        CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOD => {
            (Direction::DeviceToDevice, r.srcId, DeviceId::cuda(r.dstId))
        }
        _ => return None,
    };
    let mapping = Mapping { host_address: r.address, device_address: r.address, ..Mapping::default() };
    let kind = Kind::Transfer(Transfer { mapping, peer, ..transfer(direction, r.value, Memory::Managed, 0) });
    Some(Work {
        event: event(r.start, r.end, device, r.streamId, kind),
        correlation: None,
        context: 0,
        symbol: std::ptr::null(),
    })
}

fn transfer(direction: Direction, bytes: u64, memory: Memory, graph_node: u64) -> Transfer {
    let plain = crate::drivers::transfer(direction, Bytes(bytes), Mapping::default(), memory);
    Transfer { in_graph: graph_node != 0, ..plain }
}
