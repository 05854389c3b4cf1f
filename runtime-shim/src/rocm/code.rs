//! The kernels that have been loaded, by the SDK's ids.

use super::tracer;
use crate::guard::{guarded, lock};
use crate::os::manners::Unnoticed;
use crate::{images, os};
use offscope_trace::units::NameId;
use rocprofiler_sys::ffi::*;
use rustc_hash::FxHashMap;
use std::ffi::c_void;
use std::sync::Mutex;

struct Kernel {
    symbol: Box<str>,
    registers: u16,
    /// From its first launch on.
    name: NameId,
}

#[derive(Default)]
pub struct Kernels(Mutex<FxHashMap<u64, Kernel>>);

impl Kernels {
    /// The name and the registers of a kernel that is being launched.
    pub fn launch(&self, id: u64) -> (NameId, u16) {
        let mut kernels = lock(&self.0);
        let Some(kernel) = kernels.get_mut(&id) else { return Default::default() };
        if kernel.name == NameId::NONE {
            kernel.name = images::kernel_name(&kernel.symbol);
        }
        (kernel.name, kernel.registers)
    }

    pub fn symbol(&self, id: u64) -> Option<Box<str>> {
        Some(lock(&self.0).get(&id)?.symbol.clone())
    }
}

pub unsafe extern "C" fn on_record(
    record: rocprofiler_callback_tracing_record_t,
    _: *mut u64,
    _: *mut c_void,
) {
    let is_loading = record.phase == ROCPROFILER_CALLBACK_PHASE_ENTER;
    // SAFETY: the operation tells the payload's type. An image in memory is lent, and a name is a C string.
    guarded(|| unsafe {
        let _unnoticed = Unnoticed::new();
        match record.operation {
            ROCPROFILER_CODE_OBJECT_LOAD if is_loading => {
                let object = &*record.payload.cast::<rocprofiler_callback_tracing_code_object_load_data_t>();
                if object.storage_type == ROCPROFILER_CODE_OBJECT_STORAGE_TYPE_MEMORY {
                    images::load(object.memory_base as *const u8, object.memory_size as usize);
                }
            }
            ROCPROFILER_CODE_OBJECT_LOAD => crate::os::unloads::note(),
            ROCPROFILER_CODE_OBJECT_DEVICE_KERNEL_SYMBOL_REGISTER => {
                let data = &*record
                    .payload
                    .cast::<rocprofiler_callback_tracing_code_object_kernel_symbol_register_data_t>(
                );
                let mut kernels = lock(&tracer::get()?.kernels.0);
                if is_loading {
                    // It is the symbol of the kernel's descriptor.
                    let symbol = os::text(data.kernel_name)?.trim_end_matches(".kd").into();
                    let registers = (data.arch_vgpr_count + data.accum_vgpr_count) as u16;
                    kernels.insert(data.kernel_id, Kernel { symbol, registers, name: NameId::NONE });
                } else {
                    kernels.remove(&data.kernel_id);
                }
            }
            _ => {}
        }
        Some(())
    });
}
