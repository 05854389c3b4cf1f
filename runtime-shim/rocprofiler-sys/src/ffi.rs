//! The SDK's constants and structures, under their C names. An id is a structure of one `u64`.

#![allow(non_camel_case_types)]

use std::ffi::{c_char, c_void};
use std::mem::offset_of;

macro_rules! constants {
    ($($name:ident = $value:literal,)*) => {
        $(pub const $name: u32 = $value;)*
        pub(crate) const CONSTANTS: &[(&str, u32)] = &[$((stringify!($name), $value),)*];
    };
}

constants! {
    ROCPROFILER_STATUS_ERROR_CONFIGURATION_LOCKED = 16,
    ROCPROFILER_STATUS_ERROR_EXCEEDS_HW_LIMIT = 38,
    ROCPROFILER_STATUS_ERROR_PERMISSION_DENIED = 40,
    ROCPROFILER_AGENT_INFO_VERSION_0 = 1,
    ROCPROFILER_AGENT_TYPE_GPU = 2,
    ROCPROFILER_COUNTER_INFO_VERSION_0 = 1,
    ROCPROFILER_CALLBACK_PHASE_ENTER = 1,
    ROCPROFILER_CALLBACK_PHASE_EXIT = 2,
    ROCPROFILER_CALLBACK_TRACING_HSA_CORE_API = 1,
    ROCPROFILER_CALLBACK_TRACING_HIP_RUNTIME_API = 5,
    ROCPROFILER_CALLBACK_TRACING_CODE_OBJECT = 10,
    ROCPROFILER_CALLBACK_TRACING_KERNEL_DISPATCH = 12,
    ROCPROFILER_CALLBACK_TRACING_MEMORY_COPY = 13,
    ROCPROFILER_CODE_OBJECT_LOAD = 1,
    ROCPROFILER_CODE_OBJECT_DEVICE_KERNEL_SYMBOL_REGISTER = 2,
    ROCPROFILER_CODE_OBJECT_STORAGE_TYPE_MEMORY = 2,
    ROCPROFILER_KERNEL_DISPATCH_ENQUEUE = 1,
    ROCPROFILER_KERNEL_DISPATCH_COMPLETE = 2,
    ROCPROFILER_MEMORY_COPY_HOST_TO_DEVICE = 2,
    ROCPROFILER_MEMORY_COPY_DEVICE_TO_HOST = 3,
    ROCPROFILER_MEMORY_COPY_DEVICE_TO_DEVICE = 4,
}

/// What stands in brackets is that many bytes which we do not read.
macro_rules! structures {
    ($($name:ident { $($([$gap:ident: $bytes:literal])? $field:ident: $type:ty,)* $([$rest:literal])? })*) => {
        $(#[derive(Clone, Copy)]
        #[repr(C)]
        pub struct $name {
            $($($gap: [u8; $bytes],)? pub $field: $type,)*
            $(rest: [u8; $rest],)?
        })*
        pub(crate) const SIZES: &[(&str, usize)] = &[$((stringify!($name), size_of::<$name>()),)*];
        pub(crate) const FIELDS: &[(&str, &str, usize, usize)] =
            &[$($((stringify!($name), stringify!($field), offset_of!($name, $field), size_of::<$type>()),)*)*];
    };
}

pub type Initialize = unsafe extern "C" fn(usize, *mut c_void) -> i32;

structures! {
    rocprofiler_client_id_t { size: usize, name: *const c_char, handle: u32, }
    rocprofiler_tool_configure_result_t {
        size: usize, initialize: Initialize, finalize: unsafe extern "C" fn(*mut c_void), tool_data: usize,
    }
    rocprofiler_callback_tracing_record_t {
        context_id: u64, thread_id: u64, correlation_id: [u64; 3], kind: u32, operation: u32, phase: u32,
        payload: *const c_void,
    }
    rocprofiler_agent_v0_t {
        size: u64, id: u64, r#type: u32,
        [before_lds: 32] lds_size_in_kb: u32,
        [before_wave: 8] wave_front_size: u32, num_xcc: u32, cu_count: u32,
        [before_target: 24] gfx_target_version: u32,
        [before_waves: 56] max_waves_per_cu: u32,
        [before_name: 84] name: *const c_char, vendor_name: *const c_char, product_name: *const c_char,
        [before_visibility: 20] runtime_visibility: u32,
    }
    rocprofiler_kernel_dispatch_info_t {
        size: u64, agent_id: u64, queue_id: u64, kernel_id: u64, dispatch_id: u64, private_segment_size: u32,
        group_segment_size: u32, workgroup_size: [u32; 3], grid_size: [u32; 3], [56]
    }
    rocprofiler_callback_tracing_kernel_dispatch_data_t {
        size: u64, start_timestamp: u64, end_timestamp: u64, dispatch_info: rocprofiler_kernel_dispatch_info_t,
    }
    rocprofiler_callback_tracing_memory_copy_data_t {
        size: u64, start_timestamp: u64, end_timestamp: u64, dst_agent_id: u64, src_agent_id: u64, bytes: u64,
        dst_address: u64, src_address: u64,
    }
    rocprofiler_callback_tracing_code_object_load_data_t {
        size: u64, [before_storage: 56] storage_type: u32, memory_base: u64, memory_size: u64,
    }
    rocprofiler_callback_tracing_code_object_kernel_symbol_register_data_t {
        size: u64, kernel_id: u64, code_object_id: u64, kernel_name: *const c_char,
        [before_registers: 28] arch_vgpr_count: u32, accum_vgpr_count: u32, kernel_code_entry_byte_offset: i64, [8]
    }
    rocprofiler_dispatch_counting_service_data_t {
        size: u64, correlation_id: [u64; 2], start_timestamp: u64, end_timestamp: u64,
        dispatch_info: rocprofiler_kernel_dispatch_info_t,
    }
    rocprofiler_counter_record_t { id: u64, counter_value: f64, [24] }
    rocprofiler_counter_info_v0_t { id: u64, name: *const c_char, [32] }
}

/// The bit of `runtime_visibility` for HIP, which is set where neither `ROCR_VISIBLE_DEVICES` nor
/// `HIP_VISIBLE_DEVICES` hides the agent. The bit below it is HSA's.
pub const VISIBLE_TO_HIP: u32 = 2;
pub const VISIBLE_TO_HSA: u32 = 1;

pub type Configure = unsafe extern "C" fn(
    u32,
    *const c_char,
    u32,
    *mut rocprofiler_client_id_t,
) -> *const rocprofiler_tool_configure_result_t;
/// The second argument is a word that the exit phase gets back.
pub type OnRecord = unsafe extern "C" fn(rocprofiler_callback_tracing_record_t, *mut u64, *mut c_void);
pub type OnOperation = unsafe extern "C" fn(u32, u32, *mut c_void) -> i32;
pub type OnAgents =
    unsafe extern "C" fn(u32, *const *const rocprofiler_agent_v0_t, usize, *mut c_void) -> u32;
pub type OnCounters = unsafe extern "C" fn(u64, *const u64, usize, *mut c_void) -> u32;
/// It may name a configuration of counters, and leave a word for [`OnReadings`].
pub type OnDispatch =
    unsafe extern "C" fn(rocprofiler_dispatch_counting_service_data_t, *mut u64, *mut u64, *mut c_void);
pub type OnReadings = unsafe extern "C" fn(
    rocprofiler_dispatch_counting_service_data_t,
    *const rocprofiler_counter_record_t,
    usize,
    u64,
    *mut c_void,
);
