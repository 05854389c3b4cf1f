//! The table of CUPTI's functions.

use crate::ffi::*;
use libloading::Library;
use std::ffi::{CStr, c_char, c_void};
use std::path::{Path, PathBuf};

/// A `CUptiResult` other than success, and the function that returned it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status {
    pub function: &'static str,
    pub code: u32,
}

impl std::error::Error for Status {}

impl std::fmt::Display for Status {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let Self { function, code } = self;
        match *code {
            CUPTI_ERROR_INSUFFICIENT_PRIVILEGES => f.write_str(
                "the driver keeps GPU counters from this user. Have an administrator put \
                 `options nvidia NVreg_RestrictProfilingToAdminUsers=0` in /etc/modprobe.d/nvidia.conf \
                 and reboot, or run as root",
            ),
            CUPTI_ERROR_VIRTUALIZED_DEVICE_INSUFFICIENT_PRIVILEGES => f.write_str(
                "the hypervisor forbids profiling. Have an administrator set `enable_profiling=1` for this virtual GPU",
            ),
            CUPTI_ERROR_HARDWARE_BUSY => f.write_str(
                "another tool holds the GPU's counters. Stop it; for DCGM, run `dcgmi profile --pause`",
            ),
            CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED => f.write_str(
                "another tool has subscribed to CUPTI, which serves only one. Run without the other profiler or debugger",
            ),
            CUPTI_ERROR_API_NOT_IMPLEMENTED => write!(
                f,
                "this CUPTI lacks {function}, which came with CUDA 12.6 Update 2. Point OFFSCOPE_CUPTI at a newer libcupti"
            ),
            _ => write!(f, "{function} failed with CUPTI error {code}"),
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Load(#[from] offscope_loading::Error),
    #[error("{} belongs to a CUDA other than 12 and 13 (CUPTI API version {version})", path.display())]
    Version { path: PathBuf, version: u32 },
    #[error(
        "CUPTI was not found. Load a CUDA toolkit, or run `pip install {package}`, or point OFFSCOPE_CUPTI at libcupti.so"
    )]
    NotFound { package: &'static str },
}

macro_rules! functions {
    ($($name:ident($($argument:ident: $type:ty),*);)*) => {
        #[allow(non_snake_case)]
        struct Table {
            $($name: Option<unsafe extern "C" fn($($type),*) -> u32>,)*
        }

        impl Table {
            fn load(library: &Library) -> Self {
                // SAFETY: each type is the function's prototype in CUPTI's headers.
                Self { $($name: unsafe { library.get(stringify!($name)) }.ok().map(|symbol| *symbol),)* }
            }
        }

        /// Each function is as unsafe as CUPTI's own. One that is missing fails as not implemented.
        #[allow(non_snake_case, clippy::missing_safety_doc)]
        impl Cupti {
            $(pub unsafe fn $name(&self, $($argument: $type),*) -> Result<(), Status> {
                let code = match self.table.$name {
                    // SAFETY: the caller keeps CUPTI's contract, and the library is never unloaded.
                    Some(function) => unsafe { function($($argument),*) },
                    None => CUPTI_ERROR_API_NOT_IMPLEMENTED,
                };
                if code == 0 { Ok(()) } else { Err(Status { function: stringify!($name), code }) }
            })*
        }
    };
}

functions! {
    cuptiGetVersion(version: *mut u32);
    cuptiSubscribe(subscriber: *mut Handle, callback: Callback, user: Handle);
    cuptiUnsubscribe(subscriber: Handle);
    cuptiEnableCallback(enable: u32, subscriber: Handle, domain: u32, id: u32);
    cuptiGetCallbackName(domain: u32, id: u32, name: *mut *const c_char);
    cuptiGetDeviceId(context: Handle, id: *mut u32);
    cuptiGetStreamIdEx(context: Handle, stream: Handle, per_thread: u8, id: *mut u32);
    cuptiActivityRegisterTimestampCallback(now: extern "C" fn() -> u64);
    cuptiActivityRegisterCallbacks(request: BufferRequest, complete: BufferComplete);
    cuptiActivitySetAttribute(attribute: u32, size: *mut usize, value: *mut c_void);
    cuptiActivityEnable(kind: u32);
    cuptiActivityDisable(kind: u32);
    cuptiActivityConfigureUnifiedMemoryCounter(config: *mut CUpti_ActivityUnifiedMemoryCounterConfig, count: u32);
    cuptiActivityFlushAll(flags: u32);
    cuptiActivityGetNextRecord(buffer: *mut u8, valid: usize, record: *mut *mut u32);
    cuptiActivityGetNumDroppedRecords(context: Handle, stream: u32, dropped: *mut usize);
    cuptiProfilerInitialize(params: &mut CUpti_Profiler_Initialize_Params);
    cuptiDeviceGetChipName(params: &mut CUpti_Device_GetChipName_Params);
    cuptiProfilerHostInitialize(params: &mut CUpti_Profiler_Host_Initialize_Params);
    cuptiProfilerHostDeinitialize(params: &mut CUpti_Profiler_Host_Deinitialize_Params);
    cuptiProfilerHostGetBaseMetrics(params: &mut CUpti_Profiler_Host_GetBaseMetrics_Params);
    cuptiProfilerHostGetSubMetrics(params: &mut CUpti_Profiler_Host_GetSubMetrics_Params);
    cuptiProfilerHostConfigAddMetrics(params: &mut CUpti_Profiler_Host_ConfigAddMetrics_Params);
    cuptiProfilerHostGetConfigImageSize(params: &mut CUpti_Profiler_Host_GetConfigImageSize_Params);
    cuptiProfilerHostGetConfigImage(params: &mut CUpti_Profiler_Host_GetConfigImage_Params);
    cuptiProfilerHostGetNumOfPasses(params: &mut CUpti_Profiler_Host_GetNumOfPasses_Params);
    cuptiProfilerHostEvaluateToGpuValues(params: &mut CUpti_Profiler_Host_EvaluateToGpuValues_Params);
    cuptiRangeProfilerEnable(params: &mut CUpti_RangeProfiler_Enable_Params);
    cuptiRangeProfilerDisable(params: &mut CUpti_RangeProfiler_Disable_Params);
    cuptiRangeProfilerGetCounterDataSize(params: &mut CUpti_RangeProfiler_GetCounterDataSize_Params);
    cuptiRangeProfilerCounterDataImageInitialize(params: &mut CUpti_RangeProfiler_CounterDataImage_Initialize_Params);
    cuptiRangeProfilerSetConfig(params: &mut CUpti_RangeProfiler_SetConfig_Params);
    cuptiRangeProfilerStart(params: &mut CUpti_RangeProfiler_Start_Params);
    cuptiRangeProfilerStop(params: &mut CUpti_RangeProfiler_Stop_Params);
    cuptiRangeProfilerDecodeData(params: &mut CUpti_RangeProfiler_DecodeData_Params);
    cuptiRangeProfilerGetCounterDataInfo(params: &mut CUpti_RangeProfiler_GetCounterDataInfo_Params);
}

/// A loaded CUPTI, which stays loaded.
pub struct Cupti {
    table: Table,
    /// The file that was loaded.
    pub path: PathBuf,
}

impl Cupti {
    pub fn open(path: &Path) -> Result<Self, Error> {
        let library = load(path).map_err(|error| offscope_loading::Error::of_loader(path, &error))?;
        let table = Table::load(library);
        let file = table.cuptiGetVersion.and_then(|function| file_of(function as *const c_void));
        let cupti = Self { table, path: file.unwrap_or_else(|| path.to_owned()) };
        let mut version = 0;
        // SAFETY: the pointer is to a live integer.
        let _ = unsafe { cupti.cuptiGetVersion(&mut version) };
        // CUDA 12.0 has API version 18. From CUDA 13 on, the version spells the release.
        if matches!(version, 18..100 | 130_000..140_000) {
            Ok(cupti)
        } else {
            Err(Error::Version { path: cupti.path, version })
        }
    }

    /// Loads the libraries that CUPTI opens by bare name for counters, which the loader does not
    /// find where they merely lie beside it. They need be no safer than a CUPTI that the user chose.
    pub(crate) fn load_counter_libraries(&self) {
        let is_safe = |path: &Path| offscope_loading::check(path, crate::locate::OVERRIDE).is_ok();
        for path in ["libnvperf_host.so", "libnvperf_target.so"].map(|name| self.path.with_file_name(name)) {
            if path.is_absolute() && (is_safe(&path) || !is_safe(&self.path)) {
                let _ = load(&path);
            }
        }
    }
}

fn load(path: &Path) -> Result<&'static Library, libloading::Error> {
    // SAFETY: NVIDIA's libraries have no constructors that put demands on the caller.
    Ok(Box::leak(Box::new(unsafe { Library::new(path) }?)))
}

fn file_of(address: *const c_void) -> Option<PathBuf> {
    use std::os::unix::ffi::OsStrExt;
    // SAFETY: `Dl_info` is plain data, and its file name is a C string once `dladdr` succeeds.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        (libc::dladdr(address, &mut info) != 0)
            .then(|| std::ffi::OsStr::from_bytes(CStr::from_ptr(info.dli_fname).to_bytes()).into())
    }
}
