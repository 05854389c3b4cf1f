//! What all threads know of the program's objects, under one lock.
//!
//! A driver is only ever asked questions under the lock. Whatever could block, or run a callback of
//! the program's, is done outside it.

use super::{commands, devices, kernels, landing, memory, queues};
use crate::guard::{guarded, lock};
use crate::lifecycle::PerProcess;
use crate::os::manners::acquire;
use std::sync::atomic::AtomicU32;
use std::sync::{Mutex, RwLock};

#[derive(Default)]
pub struct Tracker {
    pub devices: devices::Devices,
    pub queues: queues::Queues,
    pub kernels: kernels::Kernels,
    pub memory: memory::Memory,
    pub landing: landing::Landing,
    pub pending: commands::Pending,
}

#[derive(Default)]
pub struct Shared {
    pub tracker: Mutex<Tracker>,
    /// Held for reading while the host's side of a finished copy is hashed.
    pub hashing: RwLock<()>,
    /// The threads that have events of finished commands still to release.
    pub releasing: AtomicU32,
}

static SHARED: PerProcess<Shared> = PerProcess::new();

#[inline(always)]
pub fn shared() -> &'static Shared {
    SHARED.get().unwrap_or_else(|| SHARED.get_or_init(Shared::default))
}

/// `None` where tracing is off.
#[inline(always)]
pub fn with<R>(work: impl FnOnce(&mut Tracker) -> R) -> Option<R> {
    guarded(|| work(&mut lock(&shared().tracker)))
}

impl Shared {
    /// Returns once no other thread is reading memory that the program is about to get back.
    #[inline(always)]
    pub fn await_hashing(&self) {
        drop(acquire(self.hashing.try_write(), || self.hashing.write()));
    }
}
