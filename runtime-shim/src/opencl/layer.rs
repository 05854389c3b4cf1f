//! Gets between the program and its drivers, as one of the loader's layers.
//!
//! That also reaches a loader that the program opens by itself, and exports none of OpenCL's
//! names, so a program that probes for them finds what it would have.

use super::api::*;
use super::{copies, devices, kernels, objects, queues, waits};
use crate::guard::guarded;
use crate::os::{self, interpose, modules};
use crate::{lifecycle, recorder};
use offscope_trace::definition::Unseen;
use offscope_trace::settings;
use std::ffi::{CString, c_char};
use std::os::unix::ffi::OsStrExt;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

/// A process may have several: each Python wheel brings its own.
const LOADERS: usize = 4;
const INSTALLERS: [fn(&mut Table); LOADERS] = [install::<0>, install::<1>, install::<2>, install::<3>];

/// Each loader's functions, and ours for it.
static TABLES: [OnceLock<(Api, Table)>; LOADERS] = [const { OnceLock::new() }; LOADERS];
static STARTED: AtomicUsize = AtomicUsize::new(0);

/// Functions of extensions that enqueue work. They come straight from the driver.
const UNTRACED: [&str; 9] = [
    "clEnqueueCommandBufferKHR",
    "clEnqueueMemcpyINTEL",
    "clEnqueueMemFillINTEL",
    "clEnqueueMemsetINTEL",
    "clEnqueueMigrateMemINTEL",
    "clEnqueueSVMMemcpyARM",
    "clEnqueueSVMMemFillARM",
    "clEnqueueSVMMapARM",
    "clEnqueueCopyBufferP2PAMD",
];

/// At exit, tells of a loader that has started a driver and not us.
pub fn check_loader() {
    if STARTED.load(Ordering::Relaxed) > 0 {
        return;
    }
    let is_loader = |module: &modules::Loaded| module.is_named("libOpenCL");
    let (loaders, others): (Vec<_>, Vec<_>) = modules::all().into_iter().partition(is_loader);
    let is_driver = |module: &modules::Loaded| {
        let path = CString::new(module.name.as_os_str().as_bytes()).unwrap_or_default();
        interpose::within(&path, c"clGetExtensionFunctionAddress").is_some_and(|at| module.contains(at))
    };
    if let Some(loader) = loaders.first().filter(|_| others.iter().any(is_driver)) {
        let text = format!(
            "OpenCL was not traced: {} did not load the layer that {} names. Use ocl-icd 2.3 or later, or \
             Khronos's loader of 2021 or later, and leave that variable set",
            loader.name.display(),
            settings::OPENCL_LAYERS
        );
        recorder::notice(Unseen::KernelsAndTransfers, text);
    }
}

#[inline(always)]
pub fn api(loader: usize) -> &'static Api {
    &TABLES[loader].get().expect("a loader has our table only once it is set").0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn clGetLayerInfo(name: u32, room: usize, value: *mut u8, size: *mut usize) -> Status {
    const CL_LAYER_API_VERSION: u32 = 0x4240;
    const CL_LAYER_NAME: u32 = 0x4241;
    // SAFETY: the loader passes that much room.
    unsafe {
        match name {
            CL_LAYER_API_VERSION => queues::answer(&[100u32], room, value, size),
            CL_LAYER_NAME => queues::answer(b"offscope\0", room, value, size),
            _ => CL_INVALID_VALUE,
        }
    }
}

/// Newer loaders call this one. No property concerns us.
#[unsafe(no_mangle)]
unsafe extern "C" fn clInitLayerWithProperties(
    entries: u32,
    below: *const usize,
    our_entries: *mut u32,
    ours: *mut *const Table,
    _: *const u64,
) -> Status {
    // SAFETY: the arguments are the same.
    unsafe { clInitLayer(entries, below, our_entries, ours) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn clInitLayer(
    entries: u32,
    below: *const usize,
    our_entries: *mut u32,
    ours: *mut *const Table,
) -> Status {
    if below.is_null() || our_entries.is_null() || ours.is_null() {
        return CL_INVALID_VALUE;
    }
    let start = || {
        lifecycle::setup();
        let number = STARTED.fetch_add(1, Ordering::Relaxed);
        if number >= LOADERS || (entries as usize) < ENTRIES {
            let text = format!(
                "an OpenCL loader is not traced: it is older than OpenCL 3.0, or comes after {LOADERS} others"
            );
            recorder::notice(Unseen::KernelsAndTransfers, text);
            return None;
        }
        // SAFETY: the table has that many entries.
        let api = Api(unsafe { *below.cast() });
        keep_loaded(api.0[About::Event as usize]);
        let mut table = [0; ENTRIES];
        INSTALLERS[number](&mut table);
        Some(&TABLES[number].get_or_init(|| (api, table)).1)
    };
    let Some(table) = guarded(start).flatten() else { return CL_INVALID_VALUE };
    // SAFETY: the loader passes both places.
    unsafe { (*our_entries, *ours) = (ENTRIES as u32, table) };
    CL_SUCCESS
}

/// We ask about events after the program may have closed the loader.
fn keep_loaded(function: usize) {
    let path = modules::containing(function)
        .and_then(|module| CString::new(module.name.as_os_str().as_bytes()).ok());
    // SAFETY: with RTLD_NOLOAD this only takes a reference to loaded code.
    path.inspect(|path| unsafe {
        libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        libc::dlerror();
    });
}

fn install<const L: usize>(table: &mut Table) {
    let all = [
        install_extensions::<L>,
        devices::install::<L>,
        queues::install::<L>,
        objects::install::<L>,
        kernels::install::<L>,
        kernels::install_launches::<L>,
        copies::install::<L>,
        copies::install_maps::<L>,
        waits::install::<L>,
    ];
    all.into_iter().for_each(|install| install(table));
}

hooks! { install_extensions, |cl, function, next|
    fn clGetExtensionFunctionAddress[65](name: *const c_char) -> usize {
        note_extension(os::text(name).as_deref(), next(name))
    }

    fn clGetExtensionFunctionAddressForPlatform[107](platform: Handle, name: *const c_char) -> usize {
        note_extension(os::text(name).as_deref(), next(platform, name))
    }
}

fn note_extension(name: Option<&str>, address: usize) -> usize {
    if let Some(name) = name.filter(|name| address != 0 && UNTRACED.contains(name)) {
        let text = format!("the program asked for {name}. Whatever it enqueued with that was not traced");
        guarded(|| recorder::notice(Unseen::KernelsAndTransfers, text));
    }
    address
}
