//! The function beneath one of ours, in a library that may be loaded late, locally or not at all.

use super::manners::Unnoticed;
use super::{interpose, modules};
use crate::guard::{attempt, lock};
use crate::lifecycle::PerProcess;
use rustc_hash::FxHashMap;
use std::ffi::{CStr, CString};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub struct Beneath {
    /// With a zero at its end.
    symbol: &'static str,
    /// How the names of the libraries that have it begin.
    libraries: &'static [&'static str],
    global: AtomicUsize,
}

/// By function and caller: libraries that are loaded locally may each bring their own.
type Locals = FxHashMap<(usize, usize), usize>;
static LOCALS: PerProcess<Mutex<Locals>> = PerProcess::new();

impl Beneath {
    pub const fn new(symbol: &'static str, libraries: &'static [&'static str]) -> Self {
        Self { symbol, libraries, global: AtomicUsize::new(0) }
    }

    pub fn name(&self) -> &'static str {
        self.symbol.trim_end_matches('\0')
    }

    /// What the code at `caller` would have called without us.
    #[inline]
    pub fn find(&'static self, caller: usize) -> Option<usize> {
        Some(self.global.load(Relaxed)).filter(|address| *address != 0).or_else(|| self.seek(caller))
    }

    #[inline(never)]
    fn seek(&'static self, caller: usize) -> Option<usize> {
        let (locals, key) = (LOCALS.get_or_init(Mutex::default), (std::ptr::from_ref(self) as usize, caller));
        if let Some(known) = attempt(|| lock(locals).get(&key).copied()).flatten() {
            return Some(known);
        }
        let _unnoticed = Unnoticed::new();
        let symbol = CStr::from_bytes_with_nul(self.symbol.as_bytes()).ok()?;
        let address =
            self.libraries.iter().find_map(|library| interpose::original(symbol, caller, library))?;
        keep_loaded(address);
        if interpose::next(symbol) == Some(address) {
            self.global.store(address, Relaxed);
        } else {
            attempt(|| lock(locals).insert(key, address));
        }
        Some(address)
    }
}

/// A library that went and came again would lie elsewhere.
fn keep_loaded(address: usize) -> Option<()> {
    let path = CString::new(modules::containing(address)?.name.into_os_string().into_encoded_bytes()).ok()?;
    // SAFETY: with RTLD_NOLOAD this only takes a reference to loaded code.
    unsafe {
        libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        libc::dlerror();
    }
    Some(())
}
