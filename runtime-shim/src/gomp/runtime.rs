//! One copy of libgomp. A process may have several, as Python's packages bring their own.

use super::abi::DEFAULT_DEVICES;
use crate::clock::Clock;
use crate::os::{interpose, modules};
use crate::recorder;
use offscope_trace::event::Startup;
use offscope_trace::units::DeviceId;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering::Relaxed};

pub const LIBRARY: &str = "libgomp";
const UNCOUNTED: i32 = -1;

pub struct Runtime {
    count_devices: usize,
    default_device: usize,
    is_present: usize,
    devices: AtomicI32,
    started: [AtomicBool; DeviceId::PER_RUNTIME as usize],
}

static RUNTIMES: boxcar::Vec<Runtime> = boxcar::Vec::new();

impl Runtime {
    /// The one that holds this function. Its own routines are asked, since LLVM's libomp may come
    /// first with the same names.
    pub fn holding(function: usize) -> Option<&'static Self> {
        const SIGN: &std::ffi::CStr = c"omp_target_is_present";
        let holder =
            modules::containing(function).filter(|module| interpose::defined_by(module, SIGN).is_some());
        // Another tool may stand between us and libgomp.
        let module = holder.or_else(|| modules::all().into_iter().find(|module| module.is_named(LIBRARY)))?;
        let own = |name| interpose::defined_by(&module, name);
        let is_present = own(SIGN)?;
        if let Some((_, known)) = RUNTIMES.iter().find(|(_, known)| known.is_present == is_present) {
            return Some(known);
        }
        RUNTIMES.get(RUNTIMES.push(Self {
            count_devices: own(c"omp_get_num_devices")?,
            default_device: own(c"omp_get_default_device")?,
            is_present,
            devices: UNCOUNTED.into(),
            started: [const { AtomicBool::new(false) }; _],
        }))
    }

    /// The device that a construct names, unless that is the host. This may start the driver, whose
    /// callbacks need the thread's state.
    #[inline(always)]
    pub fn device(&'static self, number: i32) -> Option<Device> {
        let is_default = DEFAULT_DEVICES.contains(&number);
        // After a false `if` clause libgomp need not look for devices, and so we may not.
        let devices = match self.devices.load(Relaxed) {
            _ if number < 0 && !is_default => return None,
            0 => return None,
            UNCOUNTED => self.count(),
            devices => devices,
        };
        // SAFETY: that is the prototype.
        let default = || unsafe { call_at!(self.default_device, () -> i32) };
        let number = if is_default { default() } else { number };
        (0..devices).contains(&number).then_some(Device { runtime: self, number })
    }

    #[inline(always)]
    pub fn has_devices(&self) -> bool {
        self.devices.load(Relaxed) > 0
    }

    #[cold]
    fn count(&self) -> i32 {
        let start = Clock::get().now();
        // SAFETY: that is the prototype.
        let devices = unsafe { call_at!(self.count_devices, () -> i32) };
        if self.devices.swap(devices, Relaxed) == UNCOUNTED {
            crate::guard::guarded(|| recorder::startup_since(start, Startup::Runtime));
        }
        devices
    }
}

#[derive(Clone, Copy)]
pub struct Device {
    runtime: &'static Runtime,
    number: i32,
}

impl Device {
    pub fn id(self) -> DeviceId {
        DeviceId::libgomp(self.number.into())
    }

    /// Until it has, any question starts it.
    pub fn has_started(self) -> &'static AtomicBool {
        &self.runtime.started[usize::from(self.id().number())]
    }

    /// The table of present data also holds the regions that were compiled for the device. This
    /// waits for any other thread's copy.
    pub fn has(self, address: usize) -> bool {
        let number = self.number;
        // SAFETY: that is the prototype, and the address is only compared.
        unsafe { call_at!(self.runtime.is_present, (address: usize, number: i32) -> i32) != 0 }
    }
}
