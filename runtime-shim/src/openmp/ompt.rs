//! Our OMPT tool. The runtime takes only one, so we start any other, and pass its events on.

use super::calls::{Action, DataOperation};
use super::{devices, inside, libraries};
use crate::guard::guarded;
use crate::os::manners::Unnoticed;
use crate::os::{self, interpose};
use crate::{lifecycle, recorder, thread};
use offscope_trace::definition::Unseen;
use offscope_trace::settings;
use offscope_trace::units::DeviceId;
use std::ffi::{CStr, CString, c_char};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize, Ordering::Relaxed};

type Lookup = unsafe extern "C" fn(*const c_char) -> usize;
type SetCallback = unsafe extern "C" fn(u32, usize) -> i32;

/// `ompt_start_tool_result_t`.
#[repr(C)]
struct Tool {
    initialize: Option<unsafe extern "C" fn(Lookup, i32, *mut u64) -> i32>,
    finalize: Option<unsafe extern "C" fn(*mut u64)>,
    data: u64,
}

const DEVICE_INITIALIZE: u32 = 12;
const DEVICE_LOAD: u32 = 14;
const TARGET: u32 = 33;
const DATA_OPERATION: u32 = 34;
const SUBMIT: u32 = 35;
/// The callbacks of OpenMP 5.0 for the last three, which the runtime drops when those are set.
const SUPERSEDED: [u32; 3] = [8, 9, 10];

const BEGIN: u32 = 1;
const END: u32 = 2;

static OTHER_TOOL: AtomicPtr<Tool> = AtomicPtr::new(std::ptr::null_mut());
/// By event, with room for those of later versions.
static OTHER_CALLBACKS: [AtomicUsize; 64] = [const { AtomicUsize::new(0) }; _];
static LOOKUP: AtomicUsize = AtomicUsize::new(0);
static SET_CALLBACK: AtomicUsize = AtomicUsize::new(0);
static STARTED: AtomicBool = AtomicBool::new(false);
static YIELDED: AtomicBool = AtomicBool::new(false);
static CONNECTED: AtomicBool = AtomicBool::new(false);

/// Whether libomptarget has been heard from.
#[inline(always)]
pub fn is_connected() -> bool {
    CONNECTED.load(Relaxed)
}

#[cold]
pub fn explain_absence() {
    let disabled =
        lifecycle::variable("OMP_TOOL").is_some_and(|value| !value.eq_ignore_ascii_case("enabled"));
    let cause = if disabled {
        "the program's OMP_TOOL turns OMPT off. Unset it"
    } else if YIELDED.load(Relaxed) {
        "another OMPT tool uses the target callbacks of OpenMP 5.0, which cannot be shared. Run without it"
    } else if !STARTED.load(Relaxed) {
        "the OpenMP runtime did not start our OMPT tool: the program has one of its own, or the runtime has no OMPT"
    } else {
        "libomptarget has announced no device through OMPT: it has none, or was built without OMPT"
    };
    if libraries::has_devices() {
        recorder::notice(
            Unseen::Transfers,
            format!("OpenMP's transfers and kernel times could not be seen, because {cause}"),
        );
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ompt_start_tool(version: u32, runtime: *const c_char) -> *mut Tool {
    STARTED.store(true, Relaxed);
    if lifecycle::variable(settings::ONLY_TOOL).is_none() {
        // SAFETY: the arguments are the runtime's.
        OTHER_TOOL.store(unsafe { start_other_tool(version, runtime) }, Relaxed);
    }
    Box::leak(Box::new(Tool { initialize: Some(initialize), finalize: Some(finalize), data: 0 }))
}

/// Starts the tool that the runtime would have started without us.
unsafe fn start_other_tool(version: u32, runtime: *const c_char) -> *mut Tool {
    const START: &CStr = c"ompt_start_tool";
    let listed = lifecycle::variable("OMP_TOOL_LIBRARIES").unwrap_or_default();
    let in_library = |path: std::path::PathBuf| {
        let path =
            CString::new(path.into_os_string().into_encoded_bytes()).ok().filter(|path| !path.is_empty())?;
        // SAFETY: the user asked for this library to be loaded.
        unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_LAZY) };
        interpose::within(&path, START).filter(|address| !os::modules::is_ours(*address))
    };
    // The runtime's own definition, which comes next, passes the call on to any after it.
    let candidates =
        interpose::next(START).into_iter().chain(std::env::split_paths(&listed).filter_map(in_library));
    // SAFETY: that is the prototype.
    let mut tools = candidates
        .map(|start| unsafe { call_at!(start, (version: u32, runtime: *const c_char) -> *mut Tool) });
    tools.find(|tool| !tool.is_null()).unwrap_or(std::ptr::null_mut())
}

unsafe extern "C" fn initialize(lookup: Lookup, host: i32, _: *mut u64) -> i32 {
    // SAFETY: the functions and the other tool have the types that OMPT prescribes.
    unsafe {
        let Some(set) =
            std::mem::transmute::<usize, Option<SetCallback>>(lookup(c"ompt_set_callback".as_ptr()))
        else {
            return 0;
        };
        LOOKUP.store(lookup as usize, Relaxed);
        SET_CALLBACK.store(set as usize, Relaxed);
        if let Some(other) = OTHER_TOOL.load(Relaxed).as_mut()
            && other
                .initialize
                .is_none_or(|initialize| initialize(lookup_for_other, host, &mut other.data) == 0)
        {
            OTHER_TOOL.store(std::ptr::null_mut(), Relaxed);
            for (event, callback) in (0..).zip(&OTHER_CALLBACKS) {
                if callback.swap(0, Relaxed) != 0 {
                    set(event, 0);
                }
            }
        }
        if SUPERSEDED.iter().any(|event| other_callback(*event).is_some()) {
            YIELDED.store(true, Relaxed);
            return 1;
        }
        register(set);
    }
    1
}

unsafe extern "C" fn finalize(_: *mut u64) {
    // SAFETY: the tool is the one that was initialised.
    unsafe {
        if let Some(Tool { finalize: Some(finalize), data, .. }) = OTHER_TOOL.load(Relaxed).as_mut() {
            finalize(data);
        }
    }
}

unsafe extern "C" fn lookup_for_other(name: *const c_char) -> usize {
    unsafe extern "C" fn set_for_other(event: u32, callback: usize) -> i32 {
        if let Some(slot) = OTHER_CALLBACKS.get(event as usize) {
            slot.store(callback, Relaxed);
        }
        // SAFETY: that is the prototype.
        unsafe { call_at!(SET_CALLBACK.load(Relaxed), (event: u32, callback: usize) -> i32) }
    }
    // SAFETY: the name is a C string, and that is the prototype.
    unsafe {
        if CStr::from_ptr(name) == c"ompt_set_callback" {
            set_for_other as *const () as usize
        } else {
            call_at!(LOOKUP.load(Relaxed), (name: *const c_char) -> usize)
        }
    }
}

#[inline(always)]
fn other_callback(event: u32) -> Option<usize> {
    Some(OTHER_CALLBACKS[event as usize].load(Relaxed)).filter(|callback| *callback != 0)
}

type Endpoint = fn(from: usize, from_device: i32, to: usize, to_device: i32, bytes: usize);

/// Each kind and endpoint has code of its own, which then makes no choices and keeps its values in registers.
macro_rules! operations {
    ($($action:ident),*) => {
        [$([operations!($action => begin_data), operations!($action => end_data)]),*]
    };
    ($action:ident => $method:ident) => {
        |from, from_device, to, to_device, bytes| {
            let (source, destination) = ((DeviceId::openmp(from_device.into()), from), (DeviceId::openmp(to_device.into()), to));
            let operation = DataOperation { action: Action::$action, source, destination, bytes };
            thread::with(|thread| thread.openmp.$method(&mut thread.writer, operation));
        }
    };
}

/// By `ompt_target_data_op_t`, which starts at 1.
static OPERATIONS: [[Endpoint; 2]; 4] = operations!(Allocate, Send, Fetch, Delete);

#[cold]
#[inline(never)]
fn begin_and_end(
    from: usize,
    from_device: i32,
    to: usize,
    to_device: i32,
    bytes: usize,
    both: &[Endpoint; 2],
) {
    both.iter().for_each(|endpoint| endpoint(from, from_device, to, to_device, bytes));
}

/// Each callback comes in two forms, since keeping its arguments for another tool costs time.
macro_rules! callbacks {
    ($(fn $name:ident[$event:ident]($($argument:ident: $type:ty),*) $body:block)*) => {
        $(unsafe extern "C" fn $name<const SHARED: bool>($($argument: $type),*) {
            $body
            if SHARED && let Some(callback) = other_callback($event) {
                // SAFETY: the other tool registered it for this event.
                unsafe { call_at!(callback, ($($argument: $type),*) -> ()) };
            }
        })*

        unsafe fn register(set: SetCallback) {
            $(let callback = if other_callback($event).is_some() { $name::<true> } else { $name::<false> };
            // SAFETY: the callback has the type that OMPT prescribes for the event.
            unsafe { set($event, callback as usize) };)*
        }
    };
}

callbacks! {
    fn on_device_initialize[DEVICE_INITIALIZE](number: i32, kind: *const c_char, device: usize, lookup: usize, documentation: usize) {
        CONNECTED.store(true, Relaxed);
        guarded(|| {
            let _unnoticed = Unnoticed::new();
            // SAFETY: the kind is a C string.
            devices::announce(DeviceId::openmp(number.into()), &unsafe { os::text(kind) }.unwrap_or_default());
        });
    }

    fn on_device_load[DEVICE_LOAD](number: i32, file: usize, offset: i64, address: usize, bytes: usize, on_host: usize, on_device: usize, id: u64) {
        // SAFETY: the runtime lends the image.
        guarded(|| unsafe { crate::images::load(on_host as *const u8, bytes) });
        thread::with(|thread| thread.openmp.image_loaded(DeviceId::openmp(number.into())));
        if on_host != 0 && devices::is_cpu(DeviceId::openmp(number.into())) {
            // SAFETY: the runtime has just loaded the image from these bytes.
            guarded(|| inside::image_loaded(unsafe { std::slice::from_raw_parts(on_host as *const u8, bytes) }));
        }
    }

    fn on_target[TARGET](kind: u32, endpoint: u32, number: i32, task: usize, target_task: usize, target: usize, code: usize) {
        thread::with(|thread| match endpoint {
            BEGIN => thread.openmp.begin_region(&mut thread.writer, DeviceId::openmp(number.into())),
            _ => thread.openmp.end_region(&mut thread.writer),
        });
    }

    fn on_data_operation[DATA_OPERATION](
        endpoint: u32, target_task: usize, target: usize, id: usize, kind: u32,
        from: usize, from_device: i32, to: usize, to_device: i32, bytes: usize, code: usize
    ) {
        // The asynchronous form of each kind is 16 above it.
        match (OPERATIONS.get(((kind & !16) as usize).wrapping_sub(1)), endpoint) {
            (None, _) => {}
            (Some([begin, _]), BEGIN) => begin(from, from_device, to, to_device, bytes),
            (Some([_, end]), END) => end(from, from_device, to, to_device, bytes),
            (Some(both), _) => begin_and_end(from, from_device, to, to_device, bytes, both),
        }
    }

    fn on_submit[SUBMIT](endpoint: u32, target: usize, id: usize, teams: u32) {
        thread::with(|thread| {
            if endpoint & BEGIN != 0 {
                if inside::is_watching() {
                    inside::begin_kernel(thread);
                }
                thread.openmp.begin_launch(&mut thread.writer);
            }
            if endpoint & END != 0 && let Some(time) = thread.openmp.end_launch(&mut thread.writer) && inside::is_watching() {
                inside::end_kernel(thread, time);
            }
        });
    }
}
