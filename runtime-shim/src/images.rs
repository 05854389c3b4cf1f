//! Puts what the device images say of the launched kernels in the trace, which then needs no binary.
//!
//! A runtime lends an image only while it loads it, so each is read then, and only its facts are
//! kept. Those of a kernel are written when it is both loaded and launched, in either order.

use crate::guard::lock;
use crate::lifecycle::PerProcess;
use crate::os::manners::Unnoticed;
use crate::recorder;
use offscope_device_code::Image;
use offscope_trace::compiled::Facts;
use offscope_trace::units::NameId;
use rustc_hash::FxHashMap;
use std::sync::Mutex;
use twox_hash::XxHash3_64;

struct Loaded {
    /// Each device loads the image again, and OpenMP and CUPTI both tell of it.
    hash: u64,
    /// By the hash of the symbol: a library's symbols take more room than their facts.
    kernels: FxHashMap<u64, Facts>,
}

/// Without a lock, so that a forked child can go on with it.
static IMAGES: boxcar::Vec<Loaded> = boxcar::Vec::new();
/// By the hash of the symbol. Holding it keeps a load and a first launch from missing each other.
static LAUNCHED: PerProcess<Mutex<FxHashMap<u64, NameId>>> = PerProcess::new();

/// # Safety
/// `start` is null, or that many bytes can be read there.
#[cold]
pub unsafe fn load(start: *const u8, size: usize) {
    if start.is_null() {
        return;
    }
    let _unnoticed = Unnoticed::new();
    // SAFETY: as the caller promises.
    let bytes = unsafe { std::slice::from_raw_parts(start, size) };
    let hash = XxHash3_64::oneshot(bytes);
    if IMAGES.iter().any(|(_, image)| image.hash == hash) {
        return;
    }
    // Bitcode and PTX are not read. CUPTI tells of them again when they have been compiled.
    let kernels = Image::parse(bytes).and_then(Image::skim).unwrap_or_default();
    let kernels: FxHashMap<_, _> = kernels
        .into_iter()
        .map(|kernel| (XxHash3_64::oneshot(kernel.symbol.as_bytes()), kernel.facts))
        .collect();
    let launched = lock(LAUNCHED.get_or_init(Mutex::default));
    for (symbol, facts) in &kernels {
        launched.get(symbol).inspect(|name| recorder::compiled(**name, facts));
    }
    IMAGES.push(Loaded { hash, kernels });
}

/// The name of a kernel that is being launched.
#[cold]
pub fn kernel_name(symbol: &str) -> NameId {
    let _unnoticed = Unnoticed::new();
    let (name, symbol) = (recorder::name(symbol), XxHash3_64::oneshot(symbol.as_bytes()));
    let mut launched = lock(LAUNCHED.get_or_init(Mutex::default));
    if launched.insert(symbol, name).is_none() {
        let all = IMAGES.iter().filter_map(|(_, image)| image.kernels.get(&symbol));
        all.collect::<rustc_hash::FxHashSet<_>>()
            .into_iter()
            .for_each(|facts| recorder::compiled(name, facts));
    }
    name
}
