//! The driver's functions that are traced, told by name: their numbers differ between releases.
//!
//! A role says which parameters may be read, each as a word. The tests hold that against NVIDIA's headers.

use offscope_trace::event::{Direction, Memory, Startup};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Launch,
    GraphLaunch,
    /// A copy or fill. `waits`: the data has arrived when the call returns. `sized`: the third
    /// parameter is a size, and the device has work unless that is zero. `is_opaque`: it may write
    /// the host's memory, and has no route to say where.
    Copy {
        waits: bool,
        sized: bool,
        has_stream: bool,
        is_opaque: bool,
        route: Option<Route>,
    },
    /// A call with any number of device records.
    Batch,
    /// The first parameters are where to put the address, and the size.
    Allocate(Memory),
    /// As that, for pinned memory, with flags as the third.
    AllocateHost,
    /// The first parameters are where to put the address and the pitch, the width and the height.
    AllocatePitched,
    /// The first parameters are the address and the size.
    Pin,
    /// The first parameter is the address.
    Free,
    /// The first parameters are the address and the size of a range that now shows a device's memory.
    Map,
    /// As that, for one that no longer does.
    Unmap,
    /// Not recorded. The first parameters are where to put a variable's address and size, or null.
    Variable(Memory),
    /// `is_named`: the first parameter is the context, or null for the current one.
    ContextWait {
        is_named: bool,
    },
    /// The first parameter is the stream.
    StreamWait {
        per_thread: bool,
    },
    EventWait,
    /// Not recorded. It succeeds if the stream, which is the first parameter, has finished.
    StreamQuery {
        per_thread: bool,
    },
    /// Not recorded. It is another way for the program to learn that work has finished.
    Signal,
    Start(Startup),
    BeginCapture,
    EndCapture,
    /// Timed, with nothing more to know.
    Other,
}

/// Of a copy whose parameters are the destination, the source, the size and any stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Route {
    /// None where the addresses tell.
    pub direction: Option<Direction>,
    pub per_thread: bool,
}

const SIZED_COPIES: [&str; 3] = ["cuMemcpyHtoD", "cuMemcpyDtoH", "cuMemcpyDtoD"];
const SIZED_FILLS: [&str; 3] = ["cuMemsetD8", "cuMemsetD16", "cuMemsetD32"];
const OPAQUE: [&str; 4] = ["cuMemcpy2D", "cuMemcpy3D", "cuMemcpyAtoH", "cuMemcpyWithAttributes"];

/// The function as programmers name it, without suffixes such as `_v2` and `_ptsz`, and its role.
pub fn classify(symbol: &str) -> Option<(&str, Role)> {
    let name = symbol.split('_').next()?;
    // The first versions of the functions that allocate and copy have 32-bit parameters.
    let is_wide = symbol.contains("_v");
    let (per_thread, has_stream) = (symbol.ends_with("_ptsz"), name.ends_with("Async"));
    let stem = name.trim_end_matches("Async");
    let route = match stem {
        "cuMemcpyHtoD" if is_wide => Some(Some(Direction::ToDevice)),
        "cuMemcpyDtoH" if is_wide => Some(Some(Direction::FromDevice)),
        "cuMemcpy" => Some(None),
        _ => None,
    };
    let role = match name {
        "cuLaunchKernel"
        | "cuLaunchKernelEx"
        | "cuLaunchCooperativeKernel"
        | "cuLaunch"
        | "cuLaunchGrid"
        | "cuLaunchGridAsync" => Role::Launch,
        "cuGraphLaunch" => Role::GraphLaunch,
        "cuLaunchCooperativeKernelMultiDevice" => Role::Batch,
        "cuMemAlloc" if is_wide => Role::Allocate(Memory::Device),
        "cuMemAllocHost" if is_wide => Role::Allocate(Memory::Pinned),
        "cuMemAllocPitch" if is_wide => Role::AllocatePitched,
        "cuMemFree" if is_wide => Role::Free,
        "cuMemAllocAsync" | "cuMemAllocFromPoolAsync" => Role::Allocate(Memory::Pooled),
        // It gives a handle, which is no address.
        "cuMemCreate" => Role::Allocate(Memory::Unknown),
        "cuMemHostAlloc" => Role::AllocateHost,
        "cuMemAllocManaged" => Role::Allocate(Memory::Managed),
        "cuMemHostRegister" => Role::Pin,
        "cuMemFreeAsync" | "cuMemFreeHost" | "cuMemRelease" | "cuMemHostUnregister" => Role::Free,
        "cuMemMap" => Role::Map,
        "cuMemUnmap" => Role::Unmap,
        "cuModuleGetGlobal" if is_wide => Role::Variable(Memory::Device),
        "cuLibraryGetGlobal" => Role::Variable(Memory::Device),
        "cuLibraryGetManaged" => Role::Variable(Memory::Managed),
        "cuCtxSynchronize" => Role::ContextWait { is_named: is_wide },
        "cuStreamSynchronize" => Role::StreamWait { per_thread },
        "cuStreamQuery" => Role::StreamQuery { per_thread },
        "cuEventQuery" | "cuEventElapsedTime" | "cuLaunchHostFunc" | "cuStreamAddCallback" => Role::Signal,
        "cuStreamWriteValue32" | "cuStreamWriteValue64" | "cuStreamBatchMemOp" => Role::Signal,
        "cuStreamBeginRecaptureToGraph" => Role::BeginCapture,
        "cuEventSynchronize" => Role::EventWait,
        "cuCtxCreate" | "cuDevicePrimaryCtxRetain" => Role::Start(Startup::Device),
        "cuFuncLoad" => Role::Start(Startup::Image),
        "cuMemSetAccess" | "cuCtxDestroy" | "cuDevicePrimaryCtxReset" => Role::Other,
        _ if name.starts_with("cuModuleLoad") || name.starts_with("cuLibraryLoad") => {
            Role::Start(Startup::Image)
        }
        _ if name.starts_with("cuGraphInstantiate")
            || (name.starts_with("cuMem") && name.contains("Prefetch")) =>
        {
            Role::Other
        }
        _ if name.starts_with("cuStreamBeginCapture") => Role::BeginCapture,
        _ if name.starts_with("cuStreamEndCapture") => Role::EndCapture,
        _ if name.starts_with("cuMemcpy") && name.contains("Batch") => Role::Batch,
        _ if name.starts_with("cuMemcpy") || name.starts_with("cuMemset") => Role::Copy {
            waits: name == "cuMemcpyDtoH",
            sized: (is_wide && SIZED_COPIES.contains(&stem))
                || ((is_wide || has_stream) && SIZED_FILLS.contains(&stem)),
            has_stream,
            is_opaque: OPAQUE.iter().any(|start| name.starts_with(start)),
            route: route.map(|direction| Route { direction, per_thread }),
        },
        _ => return None,
    };
    Some((name, role))
}
