//! What the CUDA driver says of itself and its devices, through cudarc.

use cudarc::driver::result::{self, device};
use cudarc::driver::sys::{self, CUdevice_attribute as Attribute};
use offscope_trace::definition::{Device, Limits};

/// Proof that the driver's library is there: cudarc panics without it.
pub struct Driver(());

impl Driver {
    pub fn load() -> Option<Self> {
        // SAFETY: this only opens the library.
        unsafe { sys::is_culib_present() }.then_some(Self(()))
    }

    /// The newest CUDA release that the driver serves, as major and minor number.
    pub fn release(&self) -> Option<(u32, u32)> {
        let mut version = 0;
        // SAFETY: the pointer is to a live integer. The call needs no `cuInit`.
        unsafe { sys::cuDriverGetVersion(&mut version) }.result().ok()?;
        Some((version as u32 / 1000, version as u32 % 1000 / 10))
    }

    /// Starts the driver. The error is the name of its error code.
    pub fn start(&self) -> Result<(), String> {
        result::init().map_err(|error| format!("{:?}", error.0))
    }

    /// Runs `work` with a device's primary context current.
    pub fn with_context<R>(&self, ordinal: i32, work: impl FnOnce(crate::ffi::Handle) -> R) -> Option<R> {
        let handle = device::get(ordinal).ok()?;
        // SAFETY: the context is used only between being retained and released.
        unsafe {
            let context = result::primary_ctx::retain(handle).ok()?;
            let outcome = result::ctx::set_current(context).ok().map(|()| work(context.cast()));
            let _ = result::primary_ctx::release(handle);
            outcome
        }
    }

    /// A device's PCI address.
    pub fn address(&self, ordinal: u32) -> Option<String> {
        let handle = device::get(ordinal as i32).ok()?;
        // SAFETY: the handle is the driver's own.
        let get = |attribute| unsafe { device::get_attribute(handle, attribute) }.ok();
        let (domain, bus) = (
            get(Attribute::CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID)?,
            get(Attribute::CU_DEVICE_ATTRIBUTE_PCI_BUS_ID)?,
        );
        Some(format!("{domain:04x}:{bus:02x}:{:02x}", get(Attribute::CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID)?))
    }

    /// The devices of a driver that has been started, by ordinal.
    pub fn devices(&self) -> Vec<Device> {
        (0..device::get_count().unwrap_or(0)).map_while(describe).collect()
    }
}

fn describe(ordinal: i32) -> Option<Device> {
    let handle = device::get(ordinal).ok()?;
    // SAFETY: the handle is the driver's own.
    let get = |attribute| unsafe { device::get_attribute(handle, attribute) }.ok().map(|value| value as u32);
    let limits = Limits {
        multiprocessors: get(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
        warp_size: get(Attribute::CU_DEVICE_ATTRIBUTE_WARP_SIZE)?,
        threads: get(Attribute::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)?,
        blocks: get(Attribute::CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR)?,
        registers: get(Attribute::CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR)?,
        shared_bytes: get(Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR)?,
        reserved_shared_bytes: get(Attribute::CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK)?,
    };
    Some(Device { name: device::get_name(handle).ok()?, limits: Some(limits) })
}
