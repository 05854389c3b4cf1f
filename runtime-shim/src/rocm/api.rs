//! HIP's functions that are traced, told by name.

use offscope_trace::event::{Direction, Memory, Startup};
use rocprofiler_sys::hip::position;

pub struct Function {
    /// As programmers write it.
    pub name: String,
    pub role: Role,
    /// The position of its stream.
    pub stream: Option<usize>,
    /// Its null stream is the thread's own.
    pub per_thread: bool,
}

/// Each number is the position of an argument.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Launch,
    GraphLaunch,
    Copy(Route),
    /// The third argument counts elements of this size.
    Fill {
        element: u64,
    },
    /// A copy or fill whose arguments are not read. The device's records tell of it.
    Opaque,
    /// The first arguments are where to put the address, and the size.
    Allocate(Memory),
    /// As that, for pinned memory, with flags as the third.
    AllocateHost,
    /// The first arguments are where to put the address and the pitch, the width and the height.
    AllocatePitched,
    /// The first arguments are the address and the size.
    Pin,
    /// As that, for a range that now shows a device's memory, or no longer does.
    Map,
    Unmap,
    Free,
    DeviceWait,
    StreamWait,
    EventWait,
    SetDevice,
    Start(Startup),
    BeginCapture,
    EndCapture,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Route {
    /// None for a symbol, which is no address of the device's.
    pub to: Option<usize>,
    pub from: Option<usize>,
    /// Or the width of a row.
    pub bytes: usize,
    pub rows: Option<usize>,
    /// Of a `hipMemcpyKind`, unless the function's name tells.
    pub kind: Result<Direction, usize>,
    /// The data has arrived when the call returns, unless it goes between devices.
    pub blocks: bool,
}

pub fn classify(symbol: &str) -> Option<Function> {
    let name = symbol.trim_end_matches("_spt");
    let role = match name {
        "hipGraphLaunch" => Role::GraphLaunch,
        "hipMalloc" | "hipExtMallocWithFlags" => Role::Allocate(Memory::Device),
        "hipMallocAsync" | "hipMallocFromPoolAsync" => Role::Allocate(Memory::Pooled),
        "hipHostMalloc" | "hipHostAlloc" => Role::AllocateHost,
        "hipMallocHost" | "hipMemAllocHost" => Role::Allocate(Memory::Pinned),
        "hipMallocManaged" => Role::Allocate(Memory::Managed),
        "hipMallocPitch" | "hipMemAllocPitch" => Role::AllocatePitched,
        "hipMemMap" => Role::Map,
        "hipMemUnmap" => Role::Unmap,
        "hipHostRegister" => Role::Pin,
        "hipFree" | "hipFreeAsync" | "hipHostFree" | "hipFreeHost" | "hipHostUnregister" => Role::Free,
        "hipDeviceSynchronize" => Role::DeviceWait,
        "hipStreamSynchronize" => Role::StreamWait,
        "hipEventSynchronize" => Role::EventWait,
        "hipSetDevice" => Role::SetDevice,
        "hipInit" => Role::Start(Startup::Runtime),
        "hipStreamEndCapture" => Role::EndCapture,
        "hipMemset" | "hipMemsetAsync" | "hipMemsetD8" | "hipMemsetD8Async" => Role::Fill { element: 1 },
        "hipMemsetD16" | "hipMemsetD16Async" => Role::Fill { element: 2 },
        "hipMemsetD32" | "hipMemsetD32Async" => Role::Fill { element: 4 },
        _ if name.starts_with("hipStreamBeginCapture") => Role::BeginCapture,
        _ if name.starts_with("hipModuleLoad") => Role::Start(Startup::Image),
        _ if name.contains("Launch") && !name.contains("HostFunc") => Role::Launch,
        _ if name.starts_with("hipMemcpy") => route(name).map_or(Role::Opaque, Role::Copy),
        _ if name.starts_with("hipMemset") || name.starts_with("hipDrvMemcpy") => Role::Opaque,
        _ => return None,
    };
    Some(Function {
        name: name.to_owned(),
        role,
        stream: position(name, &["stream"]),
        per_thread: name != symbol,
    })
}

fn route(name: &str) -> Option<Route> {
    let named = match name.trim_start_matches("hipMemcpy").trim_end_matches("Async") {
        "HtoD" => Direction::ToDevice,
        "DtoH" => Direction::FromDevice,
        _ => Direction::DeviceToDevice,
    };
    Some(Route {
        to: position(name, &["dst"]),
        from: position(name, &["src"]),
        bytes: position(name, &["sizeBytes", "width"])?,
        rows: position(name, &["height"]),
        kind: position(name, &["kind"]).map_or(Ok(named), Err),
        blocks: !name.ends_with("Async"),
    })
}
