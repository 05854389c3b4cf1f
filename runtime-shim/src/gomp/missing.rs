//! The routines that an older libgomp lacks, made of those that it has.
//!
//! A program that probes for one finds ours, and then passes it addresses on a device.

use super::constructs::Entered;
use super::routines::enter;
use crate::os::manners::Unnoticed;
use crate::os::{interpose, modules};
use std::ffi::CStr;

/// A fill sends at most this much at once.
const PIECE: usize = 1 << 24;

/// The libgomp that some code means.
pub struct Older {
    module: modules::Loaded,
    caller: usize,
}

impl Older {
    #[cold]
    pub fn of(caller: usize) -> Option<Self> {
        let _unnoticed = Unnoticed::new();
        let function = super::routines::function(c"omp_target_memcpy", caller)?;
        Some(Self { module: modules::containing(function)?, caller })
    }

    fn own(&self, name: &CStr) -> Option<usize> {
        interpose::defined_by(&self.module, name)
    }

    fn host(&self) -> Option<i32> {
        // SAFETY: that is the prototype.
        Some(unsafe { call_at!(self.own(c"omp_get_initial_device")?, () -> i32) })
    }

    /// Waiting for all earlier tasks meets any dependence.
    pub fn after(self, dependences: i32) -> Self {
        if let Some(wait) = self.own(c"GOMP_taskwait").filter(|_| dependences > 0) {
            // SAFETY: that is the prototype.
            unsafe { call_at!(wait, () -> ()) };
        }
        self
    }

    /// Opens a call to a routine that it has.
    pub fn enter(&self, symbol: &'static CStr) -> Option<Entered> {
        enter(symbol, self.caller, false)
    }

    /// Returns the routine's status. Each end is an address and its device.
    pub fn copy(
        &self,
        (to, to_device): (usize, i32),
        (from, from_device): (usize, i32),
        bytes: usize,
    ) -> i32 {
        let Some(entered) = self.enter(c"omp_target_memcpy") else { return -1 };
        let offset = 0;
        // SAFETY: that is the prototype, and the ranges are the program's.
        let status = unsafe {
            call_at!(entered.function, (
                to: usize, from: usize, bytes: usize, offset: usize, offset: usize, to_device: i32, from_device: i32
            ) -> i32)
        };
        entered.leave();
        status
    }

    pub fn fill(&self, to: usize, value: i32, bytes: usize, device: i32) -> usize {
        let (Some(host), piece) = (self.host(), vec![value as u8; bytes.min(PIECE)]) else { return 0 };
        let send = |done: usize| {
            self.copy((to + done, device), (piece.as_ptr() as usize, host), PIECE.min(bytes - done)) == 0
        };
        if (0..bytes).step_by(PIECE).all(send) { to } else { 0 }
    }

    /// Asks as `target data use_device_ptr` does.
    pub fn mapped(&self, address: usize, device: i32) -> Option<usize> {
        const USE_DEVICE_PTR: u16 = 14;
        let (is_present, begin, end) = (
            self.own(c"omp_target_is_present")?,
            self.own(c"GOMP_target_data_ext")?,
            self.own(c"GOMP_target_end_data")?,
        );
        let mut result = address;
        let (count, addresses, sizes, kinds) = (1, &raw mut result, &0, &USE_DEVICE_PTR);
        // SAFETY: those are the prototypes, and each array has one item.
        unsafe {
            if call_at!(is_present, (address: usize, device: i32) -> i32) == 0 {
                return None;
            } else if Some(device) != self.host() {
                call_at!(begin, (device: i32, count: usize, addresses: *mut usize, sizes: &usize, kinds: &u16) -> ());
                call_at!(end, () -> ());
            }
        }
        Some(result)
    }
}
