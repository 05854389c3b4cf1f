//! Where the SDK puts the arguments and the result of a HIP call.

use std::ffi::c_void;

/// The arguments of the functions that we read, each in a word of its own. A function's `_spt` form has the same.
const ARGUMENTS: [(&str, &str); 46] = [
    ("hipSetDevice", "deviceId"),
    ("hipStreamSynchronize", "stream"),
    ("hipMalloc", "ptr size"),
    ("hipExtMallocWithFlags", "ptr sizeBytes flags"),
    ("hipMallocPitch", "ptr pitch width height"),
    ("hipMallocManaged", "dev_ptr size flags"),
    ("hipMallocAsync", "dev_ptr size stream"),
    ("hipMallocFromPoolAsync", "dev_ptr size mem_pool stream"),
    ("hipHostMalloc", "ptr size flags"),
    ("hipHostAlloc", "ptr size flags"),
    ("hipMallocHost", "ptr size"),
    ("hipMemAllocHost", "ptr size"),
    ("hipMemAllocPitch", "dptr pitch widthInBytes height"),
    ("hipMemMap", "ptr size"),
    ("hipMemUnmap", "ptr size"),
    ("hipHostRegister", "hostPtr sizeBytes flags"),
    ("hipFree", "ptr"),
    ("hipFreeAsync", "dev_ptr stream"),
    ("hipHostFree", "ptr"),
    ("hipFreeHost", "ptr"),
    ("hipHostUnregister", "hostPtr"),
    ("hipMemcpy", "dst src sizeBytes kind"),
    ("hipMemcpyAsync", "dst src sizeBytes kind stream"),
    ("hipMemcpyWithStream", "dst src sizeBytes kind stream"),
    ("hipMemcpyHtoD", "dst src sizeBytes"),
    ("hipMemcpyHtoDAsync", "dst src sizeBytes stream"),
    ("hipMemcpyDtoH", "dst src sizeBytes"),
    ("hipMemcpyDtoHAsync", "dst src sizeBytes stream"),
    ("hipMemcpyDtoD", "dst src sizeBytes"),
    ("hipMemcpyDtoDAsync", "dst src sizeBytes stream"),
    ("hipMemcpyPeer", "dst dstDeviceId src srcDeviceId sizeBytes"),
    ("hipMemcpyPeerAsync", "dst dstDeviceId src srcDevice sizeBytes stream"),
    ("hipMemcpy2D", "dst dpitch src spitch width height kind"),
    ("hipMemcpy2DAsync", "dst dpitch src spitch width height kind stream"),
    ("hipMemcpyToSymbol", "symbol src sizeBytes offset kind"),
    ("hipMemcpyToSymbolAsync", "symbol src sizeBytes offset kind stream"),
    ("hipMemcpyFromSymbol", "dst symbol sizeBytes offset kind"),
    ("hipMemcpyFromSymbolAsync", "dst symbol sizeBytes offset kind stream"),
    ("hipMemset", "dst value sizeBytes"),
    ("hipMemsetAsync", "dst value sizeBytes stream"),
    ("hipMemsetD8", "dest value count"),
    ("hipMemsetD8Async", "dest value count stream"),
    ("hipMemsetD16", "dest value count"),
    ("hipMemsetD16Async", "dest value count stream"),
    ("hipMemsetD32", "dest value count"),
    ("hipMemsetD32Async", "dst value count stream"),
];

/// The size of the union of results, which ends the payload. That of the arguments depends on HIP's version.
const RESULT_BYTES: usize = 24;
const FIRST_ARGUMENT: usize = 8;

/// The number of the function's first argument that has one of these names.
pub fn position(function: &str, names: &[&str]) -> Option<usize> {
    let (_, arguments) = ARGUMENTS.iter().find(|(name, _)| *name == function)?;
    arguments.split(' ').position(|argument| names.contains(&argument))
}

/// A `rocprofiler_callback_tracing_hip_api_data_t`.
#[derive(Clone, Copy)]
pub struct Payload(*const u8);

impl Payload {
    /// # Safety
    /// It is the payload of a HIP call's record, and is used only within that callback.
    pub unsafe fn new(payload: *const c_void) -> Self {
        Self(payload.cast())
    }

    /// For an argument that is narrower than a word, the high bits mean nothing.
    pub fn argument(self, position: usize) -> u64 {
        assert!(FIRST_ARGUMENT + 8 * position < self.result_offset());
        // SAFETY: the word lies within the payload.
        unsafe { self.0.add(FIRST_ARGUMENT + 8 * position).cast::<u64>().read() }
    }

    /// In the exit phase of a function that returns a `hipError_t`.
    pub fn result(self) -> u32 {
        // SAFETY: the result lies within the payload.
        unsafe { self.0.add(self.result_offset()).cast::<u32>().read() }
    }

    fn result_offset(self) -> usize {
        // SAFETY: the payload begins with its size.
        unsafe { self.0.cast::<usize>().read() - RESULT_BYTES }
    }
}

pub(crate) fn facts() -> impl Iterator<Item = (String, usize)> {
    const DATA: &str = "rocprofiler_callback_tracing_hip_api_data_t";
    let arguments = ARGUMENTS.iter().flat_map(|(function, arguments)| {
        let offset =
            move |(at, name)| (format!("offsetof({DATA}, args.{function}.{name})"), FIRST_ARGUMENT + 8 * at);
        arguments.split(' ').enumerate().map(offset)
    });
    arguments.chain([(format!("sizeof({DATA}) - offsetof({DATA}, retval)"), RESULT_BYTES)])
}
