//! The devices that the runtime has announced.

use crate::recorder;
use offscope_trace::definition::{Definition, Device, Notice, Unseen};
use offscope_trace::units::DeviceId;
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering};

const CPU: u8 = 1;
const ACCELERATOR: u8 = 2;

static KINDS: [AtomicU8; DeviceId::PER_RUNTIME as usize] =
    [const { AtomicU8::new(0) }; DeviceId::PER_RUNTIME as usize];
static UNIFIED_MEMORY: AtomicBool = AtomicBool::new(false);

pub fn expect_unified_memory() {
    UNIFIED_MEMORY.store(true, Ordering::Relaxed);
}

/// `kind` is the plugin's name for the device's instruction set.
pub fn announce(device: DeviceId, kind: &str) {
    let is_cpu = kind == "generic-64bit";
    KINDS[usize::from(device.number())].store(if is_cpu { CPU } else { ACCELERATOR }, Ordering::Relaxed);
    let name = if is_cpu { "host plugin" } else { kind }.to_owned();
    recorder::define_later(Definition::Device(device, Device { name, limits: None }));
    if !is_cpu && UNIFIED_MEMORY.load(Ordering::Relaxed) {
        warn_of_unified_memory();
    }
}

pub fn warn_of_unified_memory() {
    let text =
        "the program requires unified shared memory, so its data moves on demand and not by map clauses. \
                    Page migrations are listed where the driver reports them; the others cannot be seen"
            .into();
    recorder::define_later(Definition::Notice(Notice { text, unseen: Unseen::Transfers }));
}

/// Whether a number is a device's and not the host's.
#[inline(always)]
pub fn exists(device: DeviceId) -> bool {
    device != DeviceId::NONE && kind(device) != 0
}

/// Whether the device works within the runtime's call, so that timing the call times the work.
#[inline(always)]
pub fn is_cpu(device: DeviceId) -> bool {
    device != DeviceId::NONE && kind(device) == CPU
}

#[inline(always)]
fn kind(device: DeviceId) -> u8 {
    KINDS[usize::from(device.number())].load(Ordering::Relaxed)
}
