//! Starts rocprofiler-sdk when the first of ROCm's runtimes starts.
//!
//! The usual way, to export `rocprofiler_configure`, would make ROCm abort each program on a machine
//! without the SDK. So we stand before the function by which a runtime announces itself, and
//! configure the SDK only once it is found and its version is known.

use super::api::{self, Function};
use super::{code, counters, device, hip, jobs};
use crate::clock::Clock;
use crate::drivers::allocations::Allocations;
use crate::drivers::captures::Captures;
use crate::drivers::launches::complain;
use crate::guard::guarded;
use crate::lifecycle::{self, PerProcess};
use crate::os::manners::Unnoticed;
use crate::os::{self, interpose, modules};
use crate::recorder;
use offscope_trace::definition::{Definition, Device, Limits, Notice, Unseen};
use offscope_trace::event::Startup;
use offscope_trace::units::{DeviceId, Nanos};
use rocprofiler_sys::ffi::*;
use rocprofiler_sys::{Sdk, Status};
use rustc_hash::FxHashMap;
use std::error::Error;
use std::ffi::{CStr, c_char, c_void};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Once, OnceLock};

pub struct Tracer {
    sdk: Sdk,
    /// By agent.
    devices: FxHashMap<u64, DeviceId>,
    /// By operation.
    pub functions: FxHashMap<u32, Function>,
    pub jobs: jobs::Jobs,
    pub kernels: code::Kernels,
    pub allocations: Allocations,
    pub counters: Option<counters::Counters>,
    pub captures: Captures,
    configured: OnceLock<Result<(), Status>>,
    is_finalized: AtomicBool,
}

static TRACER: PerProcess<Tracer> = PerProcess::new();

#[inline(always)]
pub fn get() -> Option<&'static Tracer> {
    TRACER.get()
}

interpose! {
    fn rocprofiler_register_library_api_table[caller](name: usize, import: usize, version: u32, tables: usize, count: u64, id: usize) -> u32 {
        const SYMBOL: &CStr = c"rocprofiler_register_library_api_table";
        const NO_TOOLS: u32 = 1;
        let Some(register) = interpose::original(SYMBOL, caller, "librocprofiler-register") else { return NO_TOOLS };
        guarded(|| start_once(register));
        // SAFETY: that is the prototype.
        unsafe { call_at!(register, (name: usize, import: usize, version: u32, tables: usize, count: u64, id: usize) -> u32) }
    }
}

fn start_once(register: usize) {
    static STARTED: Once = Once::new();
    /// A library that the SDK loads may announce itself too.
    static STARTER: AtomicU32 = AtomicU32::new(0);
    if STARTER.load(Relaxed) == os::thread_id() {
        return;
    }
    STARTED.call_once(|| {
        STARTER.store(os::thread_id(), Relaxed);
        // The SDK's threads inherit the blocked signals.
        let _unnoticed = Unnoticed::new();
        lifecycle::setup();
        if let Err(error) = start(register) {
            // OMPT still counts what OpenMP does.
            let unseen =
                if crate::openmp::is_in_use() { Unseen::Nothing } else { Unseen::KernelsAndTransfers };
            let notice = Notice { text: format!("ROCm was not traced: {error}"), unseen };
            // LLVM starts ROCm in every program, to see whether there is such a GPU.
            match unseen {
                Unseen::Nothing => recorder::define_later(Definition::Notice(notice)),
                _ => recorder::notice(unseen, notice.text),
            }
        }
    });
}

fn start(register: usize) -> Result<(), Box<dyn Error>> {
    let began = Clock::get().now();
    let own = modules::containing(register).map(|module| module.path());
    let sdk = Sdk::find(own.as_deref().and_then(|path| path.parent()))?;
    let operations = sdk.operations(ROCPROFILER_CALLBACK_TRACING_HIP_RUNTIME_API)?;
    let functions =
        operations.into_iter().filter_map(|(number, name)| Some((number, api::classify(&name)?))).collect();
    // They are numbered as HIP does. OpenMP may also use those that only HIP's variable hides.
    let mut gpus = sdk.gpus()?;
    gpus.retain(|gpu| gpu.runtime_visibility & VISIBLE_TO_HSA != 0);
    gpus.sort_by_key(|gpu| gpu.runtime_visibility & VISIBLE_TO_HIP == 0);
    let tracer = TRACER.get_or_init(|| Tracer {
        sdk,
        devices: (0..).zip(&gpus).map(|(ordinal, gpu)| (gpu.id, DeviceId::rocm(ordinal))).collect(),
        functions,
        jobs: Default::default(),
        kernels: Default::default(),
        allocations: Default::default(),
        counters: counters::Counters::if_wanted(),
        captures: Default::default(),
        configured: OnceLock::new(),
        is_finalized: AtomicBool::new(false),
    });
    // SAFETY: the callback lives for ever.
    unsafe { tracer.sdk.rocprofiler_force_configure(configure) }?;
    tracer.configured.get().copied().ok_or("rocprofiler-sdk did not start our tool")??;
    for gpu in &gpus {
        let device = Device { name: gpu.title(), limits: Some(limits(gpu)) };
        recorder::define_later(Definition::Device(tracer.device(gpu.id), device));
    }
    recorder::startup_since(began, Startup::Runtime);
    Ok(())
}

fn limits(gpu: &rocprofiler_agent_v0_t) -> Limits {
    // From gfx90a to gfx950, a compute unit has four files of 512 registers for each of 64 lanes.
    let has_known_files =
        (90010..100000).contains(&gpu.gfx_target_version) && gpu.gfx_target_version != 90012;
    Limits {
        multiprocessors: gpu.cu_count,
        // Without it, no occupancy is worked out.
        warp_size: if has_known_files { gpu.wave_front_size } else { 0 },
        threads: gpu.max_waves_per_cu * gpu.wave_front_size,
        blocks: gpu.max_waves_per_cu,
        registers: if has_known_files { 4 * 512 * 64 } else { 0 },
        shared_bytes: gpu.lds_size_in_kb << 10,
        reserved_shared_bytes: 0,
    }
}

unsafe extern "C" fn configure(
    _: u32,
    _: *const c_char,
    _: u32,
    client: *mut rocprofiler_client_id_t,
) -> *const rocprofiler_tool_configure_result_t {
    unsafe extern "C" fn initialize(_: usize, _: *mut c_void) -> i32 {
        let result = guarded(|| get().map(|tracer| *tracer.configured.get_or_init(|| tracer.enable())));
        if result == Some(Some(Ok(()))) { 0 } else { -1 }
    }
    /// The SDK holds its own lock here, and is half torn down.
    unsafe extern "C" fn finalize(_: *mut c_void) {
        get().inspect(|tracer| tracer.is_finalized.store(true, Relaxed));
    }
    static TOOL: rocprofiler_tool_configure_result_t = rocprofiler_tool_configure_result_t {
        size: size_of::<rocprofiler_tool_configure_result_t>(),
        initialize,
        finalize,
        tool_data: 0,
    };
    // SAFETY: the SDK lends the structure for this.
    unsafe { (*client).name = c"offscope".as_ptr() };
    &TOOL
}

impl Tracer {
    fn enable(&self) -> Result<(), Status> {
        let (sdk, mut context) = (&self.sdk, 0);
        let calls: Vec<_> = self.functions.keys().copied().collect();
        let mut waits = sdk.operations(ROCPROFILER_CALLBACK_TRACING_HSA_CORE_API)?;
        waits.retain(|(_, name)| name == "hsa_signal_wait_scacquire");
        let waits: Vec<_> = waits.into_iter().map(|(number, _)| number).collect();
        // No list of operations stands for all of them.
        let services: [(u32, Option<&[u32]>, OnRecord); 5] = [
            (ROCPROFILER_CALLBACK_TRACING_CODE_OBJECT, None, code::on_record),
            (ROCPROFILER_CALLBACK_TRACING_KERNEL_DISPATCH, None, device::on_dispatch),
            (ROCPROFILER_CALLBACK_TRACING_MEMORY_COPY, None, device::on_copy),
            (ROCPROFILER_CALLBACK_TRACING_HIP_RUNTIME_API, Some(&calls), hip::on_call),
            (ROCPROFILER_CALLBACK_TRACING_HSA_CORE_API, Some(&waits), device::on_wait),
        ];
        // SAFETY: this is the tool's initialiser, and the callbacks live for ever.
        unsafe {
            sdk.rocprofiler_create_context(&mut context)?;
            for (kind, operations, callback) in
                services.into_iter().filter(|(_, list, _)| list.is_none_or(|list| !list.is_empty()))
            {
                let (list, count) =
                    operations.map_or((std::ptr::null(), 0), |list| (list.as_ptr(), list.len()));
                sdk.rocprofiler_configure_callback_tracing_service(
                    context,
                    kind,
                    list,
                    count,
                    callback,
                    null_mut(),
                )?;
            }
            if self.counters.is_some() {
                let (choose, read) = (counters::on_dispatch, counters::on_readings);
                sdk.rocprofiler_configure_callback_dispatch_counting_service(
                    context,
                    choose,
                    null_mut(),
                    read,
                    null_mut(),
                )
                .unwrap_or_else(|status| complain(&status));
            }
            sdk.rocprofiler_start_context(context)
        }
    }

    /// `None` once it may no longer be called.
    pub fn sdk(&self) -> Option<&Sdk> {
        Some(&self.sdk).filter(|_| !self.is_finalized.load(Relaxed))
    }

    /// None for a CPU.
    pub fn device(&self, agent: u64) -> DeviceId {
        self.devices.get(&agent).copied().unwrap_or_default()
    }

    /// A moment of the SDK's that has just passed, on our clock.
    pub fn moment(&self, timestamp: u64) -> Nanos {
        let mut theirs = timestamp;
        // SAFETY: the pointer is to a live word.
        self.sdk().inspect(|sdk| _ = unsafe { sdk.rocprofiler_get_timestamp(&mut theirs) });
        Clock::get().now() - (Nanos(theirs) - Nanos(timestamp))
    }
}
