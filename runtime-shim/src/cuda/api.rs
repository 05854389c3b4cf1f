//! The driver's functions that are traced, told by name: their numbers differ between releases.

use offscope_trace::event::{Direction, Memory, Startup};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Launch,
    GraphLaunch,
    /// A copy or fill. `waits`: the data has arrived when the call returns. `sized`: the third
    /// parameter is a size, and the device has work unless that is zero.
    Copy {
        waits: bool,
        sized: bool,
        has_stream: bool,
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
    ContextWait,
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

const SIZED: [&str; 6] =
    ["cuMemcpyHtoD", "cuMemcpyDtoH", "cuMemcpyDtoD", "cuMemsetD8", "cuMemsetD16", "cuMemsetD32"];

/// The function as programmers name it, without suffixes such as `_v2` and `_ptsz`, and its role.
pub fn classify(symbol: &str) -> Option<(&str, Role)> {
    let name = symbol.split('_').next()?;
    // The first versions of the allocating functions have 32-bit parameters.
    let is_wide = symbol.contains("_v");
    let (per_thread, has_stream) = (symbol.ends_with("_ptsz"), name.ends_with("Async"));
    let route = match name.trim_end_matches("Async") {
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
        "cuCtxSynchronize" => Role::ContextWait,
        "cuStreamSynchronize" => Role::StreamWait { per_thread },
        "cuStreamQuery" => Role::StreamQuery { per_thread },
        "cuEventQuery" | "cuLaunchHostFunc" | "cuStreamAddCallback" => Role::Signal,
        "cuEventSynchronize" => Role::EventWait,
        "cuCtxCreate" | "cuDevicePrimaryCtxRetain" => Role::Start(Startup::Device),
        "cuFuncLoad" => Role::Start(Startup::Image),
        "cuMemMap" | "cuMemUnmap" | "cuMemSetAccess" | "cuCtxDestroy" | "cuDevicePrimaryCtxReset" => {
            Role::Other
        }
        _ if name.starts_with("cuModuleLoad") || name.starts_with("cuLibraryLoad") => {
            Role::Start(Startup::Image)
        }
        _ if name.starts_with("cuGraphInstantiate") || name.starts_with("cuMemPrefetch") => Role::Other,
        _ if name.starts_with("cuStreamBeginCapture") => Role::BeginCapture,
        _ if name.starts_with("cuStreamEndCapture") => Role::EndCapture,
        _ if name.starts_with("cuMemcpy") && name.contains("Batch") => Role::Batch,
        _ if name.starts_with("cuMemcpy") || name.starts_with("cuMemset") => Role::Copy {
            waits: name == "cuMemcpyDtoH",
            sized: (is_wide || has_stream) && SIZED.contains(&name.trim_end_matches("Async")),
            has_stream,
            route: route.map(|direction| Route { direction, per_thread }),
        },
        _ => return None,
    };
    Some((name, role))
}
