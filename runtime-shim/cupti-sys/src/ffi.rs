//! CUPTI's constants and structures, under their C names.
//!
//! A record type here is the leading part that all versions of CUPTI 12 and 13 share. The tests
//! compile [`CONSTANTS`] and [`LAYOUTS`] against NVIDIA's headers.

#![allow(non_snake_case, non_camel_case_types)]

use std::ffi::{c_char, c_void};

macro_rules! constants {
    ($($name:ident = $value:literal,)*) => {
        $(pub const $name: u32 = $value;)*
        pub const CONSTANTS: &[(&str, u32)] = &[$((stringify!($name), $value),)*];
    };
}

constants! {
    CUPTI_ERROR_API_NOT_IMPLEMENTED = 11,
    CUPTI_ERROR_HARDWARE_BUSY = 26,
    CUPTI_ERROR_INSUFFICIENT_PRIVILEGES = 35,
    CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED = 39,
    CUPTI_ERROR_VIRTUALIZED_DEVICE_INSUFFICIENT_PRIVILEGES = 40,
    CUPTI_API_ENTER = 0,
    CUPTI_CB_DOMAIN_DRIVER_API = 1,
    CUPTI_CB_DOMAIN_RESOURCE = 3,
    CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING = 2,
    CUPTI_CBID_RESOURCE_CU_INIT_FINISHED = 5,
    CUPTI_CBID_RESOURCE_MODULE_LOADED = 6,
    CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING = 7,
    CUPTI_ACTIVITY_KIND_MEMCPY = 1,
    CUPTI_ACTIVITY_KIND_MEMSET = 2,
    CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL = 10,
    CUPTI_ACTIVITY_KIND_MEMCPY2 = 22,
    CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER = 25,
    CUPTI_ACTIVITY_FLAG_FLUSH_FORCED = 1,
    CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER = 5,
    CUPTI_ACTIVITY_MEMCPY_KIND_HTOD = 1,
    CUPTI_ACTIVITY_MEMCPY_KIND_DTOH = 2,
    CUPTI_ACTIVITY_MEMCPY_KIND_HTOA = 3,
    CUPTI_ACTIVITY_MEMCPY_KIND_ATOH = 4,
    CUPTI_ACTIVITY_MEMCPY_KIND_HTOH = 9,
    CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE = 1,
    CUPTI_ACTIVITY_MEMORY_KIND_PINNED = 2,
    CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_SCOPE_PROCESS_ALL_DEVICES = 2,
    CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD = 1,
    CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOH = 2,
    CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOD = 8,
}

/// Values of the profiler's `CUpti_ProfilerRange` and `CUpti_ProfilerReplayMode`.
pub const AUTO_RANGE: u32 = 1;
pub const KERNEL_REPLAY: u32 = 2;

/// A structure's name, and each field's name, offset and size.
pub type Layout = (&'static str, &'static [(&'static str, usize, usize)]);

/// The argument of a profiler function, which begins with its own size.
pub trait Params: Sized {
    /// All zero, but for the size.
    fn new() -> Self;
}

macro_rules! structures {
    (
        records { $($record:ident { $($field:ident: $type:ty),* $(,)? })* }
        params { $($params:ident { $($member:ident: $member_type:ty),* $(,)? })* }
    ) => {
        $(
            #[derive(Clone, Copy)]
            #[repr(C)]
            pub struct $record { $(pub $field: $type,)* }
        )*
        $(
            #[repr(C)]
            pub struct $params {
                pub structSize: usize,
                pub pPriv: *mut c_void,
                $(pub $member: $member_type,)*
            }

            impl Params for $params {
                fn new() -> Self {
                    // CUPTI's size ends with the last field, without padding.
                    let ends = [16, $(std::mem::offset_of!(Self, $member) + size_of::<$member_type>(),)*];
                    // SAFETY: the fields are integers and raw pointers.
                    Self { structSize: ends[ends.len() - 1], ..unsafe { std::mem::zeroed() } }
                }
            }
        )*
        pub const LAYOUTS: &[Layout] = &[
            $((stringify!($record), &[$((stringify!($field), std::mem::offset_of!($record, $field), size_of::<$type>()),)*]),)*
            $((stringify!($params), &[$((stringify!($member), std::mem::offset_of!($params, $member), size_of::<$member_type>()),)*]),)*
        ];
    };
}

pub type Handle = *mut c_void;
type Names = *const *const c_char;

structures! {
    records {
        CUpti_CallbackData {
            callbackSite: u32, functionName: *const c_char, functionParams: *const c_void,
            functionReturnValue: *const u32, symbolName: *const c_char, context: Handle,
            contextUid: u32, correlationData: *mut u64, correlationId: u32,
        }
        CUpti_ResourceData { context: Handle, resourceHandle: Handle, resourceDescriptor: Handle }
        CUpti_ModuleResourceData { moduleId: u32, cubinSize: usize, pCubin: *const c_char }
        CUpti_ActivityKernel9 {
            kind: u32, cacheConfig: u8, sharedMemoryConfig: u8, registersPerThread: u16,
            partitionedGlobalCacheRequested: u32, partitionedGlobalCacheExecuted: u32,
            start: u64, end: u64, completed: u64, deviceId: u32, contextId: u32, streamId: u32,
            gridX: u32, gridY: u32, gridZ: u32, blockX: u32, blockY: u32, blockZ: u32,
            staticSharedMemory: u32, dynamicSharedMemory: u32, localMemoryPerThread: u32,
            localMemoryTotal: u32, correlationId: u32, gridId: i64, name: *const c_char,
            reserved0: Handle, queued: u64, submitted: u64, launchType: u8,
            isSharedMemoryCarveoutRequested: u8, sharedMemoryCarveoutRequested: u8, padding: u8,
            sharedMemoryExecuted: u32, graphNodeId: u64,
        }
        CUpti_ActivityMemcpy5 {
            kind: u32, copyKind: u8, srcKind: u8, dstKind: u8, flags: u8, bytes: u64,
            start: u64, end: u64, deviceId: u32, contextId: u32, streamId: u32,
            correlationId: u32, runtimeCorrelationId: u32, reserved0: Handle, graphNodeId: u64,
        }
        CUpti_ActivityMemcpyPtoP4 {
            kind: u32, copyKind: u8, srcKind: u8, dstKind: u8, flags: u8, bytes: u64,
            start: u64, end: u64, deviceId: u32, contextId: u32, streamId: u32,
            srcDeviceId: u32, srcContextId: u32, dstDeviceId: u32, dstContextId: u32,
            correlationId: u32, reserved0: Handle, graphNodeId: u64,
        }
        CUpti_ActivityMemset4 {
            kind: u32, value: u32, bytes: u64, start: u64, end: u64, deviceId: u32,
            contextId: u32, streamId: u32, correlationId: u32,
        }
        CUpti_ActivityUnifiedMemoryCounter2 {
            kind: u32, counterKind: u32, value: u64, start: u64, end: u64, address: u64,
            srcId: u32, dstId: u32, streamId: u32,
        }
        CUpti_ActivityUnifiedMemoryCounterConfig { scope: u32, kind: u32, deviceId: u32, enable: u32 }
    }
    params {
        CUpti_Profiler_Initialize_Params {}
        CUpti_Device_GetChipName_Params { deviceIndex: usize, pChipName: *const c_char }
        CUpti_Profiler_Host_Initialize_Params {
            profilerType: u32, pChipName: *const c_char, pCounterAvailabilityImage: *const u8,
            pHostObject: Handle,
        }
        CUpti_Profiler_Host_Deinitialize_Params { pHostObject: Handle }
        CUpti_Profiler_Host_GetBaseMetrics_Params {
            pHostObject: Handle, metricType: u32, ppMetricNames: Names, numMetrics: usize,
        }
        CUpti_Profiler_Host_GetSubMetrics_Params {
            pHostObject: Handle, metricType: u32, pMetricName: *const c_char,
            numOfSubmetrics: usize, ppSubMetrics: Names,
        }
        CUpti_Profiler_Host_ConfigAddMetrics_Params {
            pHostObject: Handle, ppMetricNames: Names, numMetrics: usize,
        }
        CUpti_Profiler_Host_GetConfigImageSize_Params { pHostObject: Handle, configImageSize: usize }
        CUpti_Profiler_Host_GetConfigImage_Params {
            pHostObject: Handle, configImageSize: usize, pConfigImage: *mut u8,
        }
        CUpti_Profiler_Host_GetNumOfPasses_Params {
            configImageSize: usize, pConfigImage: *mut u8, numOfPasses: usize,
        }
        CUpti_Profiler_Host_EvaluateToGpuValues_Params {
            pHostObject: Handle, pCounterDataImage: *const u8, counterDataImageSize: usize,
            rangeIndex: usize, ppMetricNames: Names, numMetrics: usize, pMetricValues: *mut f64,
        }
        CUpti_RangeProfiler_Enable_Params { ctx: Handle, pRangeProfilerObject: Handle }
        CUpti_RangeProfiler_Disable_Params { pRangeProfilerObject: Handle }
        CUpti_RangeProfiler_GetCounterDataSize_Params {
            pRangeProfilerObject: Handle, pMetricNames: Names, numMetrics: usize,
            maxNumOfRanges: usize, maxNumRangeTreeNodes: u32, counterDataSize: usize,
        }
        CUpti_RangeProfiler_CounterDataImage_Initialize_Params {
            pRangeProfilerObject: Handle, counterDataSize: usize, pCounterData: *mut u8,
        }
        CUpti_RangeProfiler_SetConfig_Params {
            pRangeProfilerObject: Handle, configSize: usize, pConfig: *const u8,
            counterDataImageSize: usize, pCounterDataImage: *mut u8, range: u32, replayMode: u32,
            maxRangesPerPass: usize, numNestingLevels: u16, minNestingLevel: u16,
            passIndex: usize, targetNestingLevel: u16,
        }
        CUpti_RangeProfiler_Start_Params { pRangeProfilerObject: Handle }
        CUpti_RangeProfiler_Stop_Params {
            pRangeProfilerObject: Handle, passIndex: usize, targetNestingLevel: usize,
            isAllPassSubmitted: u8,
        }
        CUpti_RangeProfiler_DecodeData_Params { pRangeProfilerObject: Handle, numOfRangeDropped: usize }
        CUpti_RangeProfiler_GetCounterDataInfo_Params {
            pCounterDataImage: *const u8, counterDataImageSize: usize, numTotalRanges: usize,
        }
    }
}

pub type Callback = unsafe extern "C" fn(Handle, u32, u32, *const c_void);
pub type BufferRequest = unsafe extern "C" fn(*mut *mut u8, *mut usize, *mut usize);
pub type BufferComplete = unsafe extern "C" fn(Handle, u32, *mut u8, usize, usize);
