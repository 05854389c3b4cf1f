//! The part of OpenCL's ABI that we use, from `CL/cl.h` and `CL/cl_icd.h`.

use std::ptr::null_mut;

/// Any of OpenCL's objects.
pub type Handle = usize;
pub type Status = i32;

/// The functions of OpenCL 3.0's dispatch table.
pub const ENTRIES: usize = 149;
pub type Table = [usize; ENTRIES];

pub const CL_SUCCESS: Status = 0;
pub const CL_PROFILING_INFO_NOT_AVAILABLE: Status = -7;
pub const CL_INVALID_VALUE: Status = -30;
pub const CL_COMPLETE: i32 = 0;
pub const CL_RUNNING: i32 = 1;

pub const CL_DEVICE_TYPE_CPU: u64 = 1 << 1;
pub const CL_DEVICE_TYPE_ALL: u64 = 0xffff_ffff;
pub const CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE: u64 = 1;
pub const CL_QUEUE_PROFILING_ENABLE: u64 = 1 << 1;
pub const CL_QUEUE_ON_DEVICE: u64 = 1 << 2;
pub const CL_MEM_READ_ONLY: u64 = 1 << 2;
pub const CL_MEM_USE_HOST_PTR: u64 = 1 << 3;
pub const CL_MEM_ALLOC_HOST_PTR: u64 = 1 << 4;
pub const CL_MEM_COPY_HOST_PTR: u64 = 1 << 5;
pub const CL_MEM_SVM_FINE_GRAIN_BUFFER: u64 = 1 << 10;
pub const CL_MAP_READ: u64 = 1;
pub const CL_MAP_WRITE_INVALIDATE_REGION: u64 = 1 << 2;

pub const CL_DEVICE_TYPE: u32 = 0x1000;
pub const CL_DEVICE_NAME: u32 = 0x102b;
pub const CL_DEVICE_PLATFORM: u32 = 0x1031;
pub const CL_DEVICE_HOST_UNIFIED_MEMORY: u32 = 0x1035;
pub const CL_CONTEXT_DEVICES: u32 = 0x1081;
pub const CL_QUEUE_CONTEXT: u32 = 0x1090;
pub const CL_QUEUE_DEVICE: u32 = 0x1091;
pub const CL_QUEUE_REFERENCE_COUNT: u32 = 0x1092;
pub const CL_QUEUE_PROPERTIES: u32 = 0x1093;
pub const CL_QUEUE_PROPERTIES_ARRAY: u32 = 0x1098;
pub const CL_MEM_OBJECT_IMAGE1D_ARRAY: u32 = 0x10f5;
pub const CL_MEM_TYPE: u32 = 0x1100;
pub const CL_MEM_FLAGS: u32 = 0x1101;
pub const CL_MEM_SIZE: u32 = 0x1102;
pub const CL_MEM_OFFSET: u32 = 0x1108;
pub const CL_IMAGE_ELEMENT_SIZE: u32 = 0x1111;
pub const CL_IMAGE_WIDTH: u32 = 0x1114;
pub const CL_IMAGE_HEIGHT: u32 = 0x1115;
pub const CL_IMAGE_DEPTH: u32 = 0x1116;
pub const CL_IMAGE_ARRAY_SIZE: u32 = 0x1117;
pub const CL_KERNEL_FUNCTION_NAME: u32 = 0x1190;
pub const CL_KERNEL_LOCAL_MEM_SIZE: u32 = 0x11b2;
pub const CL_EVENT_COMMAND_QUEUE: u32 = 0x11d0;
pub const CL_EVENT_REFERENCE_COUNT: u32 = 0x11d2;
pub const CL_EVENT_COMMAND_EXECUTION_STATUS: u32 = 0x11d3;
pub const CL_PROFILING_COMMAND_QUEUED: u32 = 0x1280;
pub const CL_PROFILING_COMMAND_START: u32 = 0x1282;
pub const CL_PROFILING_COMMAND_END: u32 = 0x1283;

/// The `clGet*Info` functions that have one prototype, by their place in the table.
#[derive(Clone, Copy)]
pub enum About {
    Device = 3,
    Context = 8,
    Queue = 12,
    Memory = 20,
    Image = 21,
    Kernel = 39,
    Event = 42,
    Profiling = 45,
}

/// The functions beneath us in one loader. Its methods take handles that a driver has accepted.
pub struct Api(pub Table);

/// Calls the function at a place in the table.
macro_rules! below {
    ($cl:expr, $place:expr, $($signature:tt)*) => { call_at!($cl.0[$place], $($signature)*) };
}

impl Api {
    /// `T` is plain data.
    #[inline(always)]
    pub fn get<T: Default>(&self, about: About, object: Handle, name: u32) -> Option<T> {
        let mut value = T::default();
        self.ask(about, object, name, size_of::<T>(), (&raw mut value).cast()).map(|_| value)
    }

    pub fn list<T: Default + Clone>(&self, about: About, object: Handle, name: u32) -> Vec<T> {
        let size = self.ask(about, object, name, 0, null_mut()).unwrap_or(0);
        let mut items = vec![T::default(); size / size_of::<T>()];
        let filled = self.ask(about, object, name, size_of_val(&items[..]), items.as_mut_ptr().cast());
        if filled.is_some() { items } else { Vec::new() }
    }

    pub fn text(&self, about: About, object: Handle, name: u32) -> String {
        String::from_utf8_lossy(&self.list(about, object, name)).trim_end_matches('\0').trim().to_owned()
    }

    #[inline(always)]
    fn ask(&self, about: About, object: Handle, name: u32, room: usize, value: *mut u8) -> Option<usize> {
        let mut size = 0;
        let told = &raw mut size;
        // SAFETY: that is the prototype, and the value has that room.
        let status = unsafe {
            below!(self, about as usize,
                (object: Handle, name: u32, room: usize, value: *mut u8, told: *mut usize) -> Status)
        };
        (status == CL_SUCCESS).then_some(size)
    }

    pub fn devices(&self, platform: Handle) -> Vec<Handle> {
        let (mut all, mut count) = (vec![0; 256], 0);
        let (kind, room, list, told) =
            (CL_DEVICE_TYPE_ALL, all.len() as u32, all.as_mut_ptr(), &raw mut count);
        // SAFETY: that is `clGetDeviceIDs`, and the list has that room.
        unsafe {
            below!(self, 2, (platform: Handle, kind: u64, room: u32, list: *mut Handle, told: *mut u32) -> Status)
        };
        all.truncate(count as usize);
        all
    }

    /// Static, and that of the arguments as they are now set.
    pub fn local_memory(&self, kernel: Handle, device: Handle) -> u64 {
        let mut bytes = 0;
        let (name, room, value, told) = (CL_KERNEL_LOCAL_MEM_SIZE, 8, &raw mut bytes, 0);
        // SAFETY: that is `clGetKernelWorkGroupInfo`.
        unsafe {
            below!(self, 40,
                (kernel: Handle, device: Handle, name: u32, room: usize, value: *mut u64, told: usize) -> Status)
        };
        bytes
    }

    #[inline(always)]
    pub fn retain_event(&self, event: Handle) {
        // SAFETY: that is `clRetainEvent`.
        unsafe { below!(self, 43, (event: Handle) -> Status) };
    }

    /// This can run callbacks of the program, so no lock may be held.
    #[inline(always)]
    pub fn release_event(&self, event: Handle) {
        // SAFETY: that is `clReleaseEvent`.
        unsafe { below!(self, 44, (event: Handle) -> Status) };
    }
}

/// Defines the functions that stand in for OpenCL's, and `install`, which puts them in loader `L`'s table.
///
/// A body gets the loader's [`Api`], the function's name, and the function beneath. It is in an unsafe
/// block: it passes the program's arguments on, and reads what OpenCL says that they point to.
macro_rules! hooks {
    ($install:ident, |$cl:ident, $api:ident, $next:ident|
     $(fn $name:ident[$place:literal]($($argument:ident: $type:ty),* $(,)?) -> $result:ty $body:block)*) => {
        $(
            #[allow(non_snake_case, unused_variables, clippy::too_many_arguments)]
            unsafe fn $name($cl: &'static Api, $($argument: $type),*) -> $result {
                let $api = super::call::Function { place: $place, name: stringify!($name) };
                // SAFETY: the prototype is that of this place, and the program answers for its arguments.
                unsafe {
                    let $next = std::mem::transmute::<usize, unsafe extern "C" fn($($type),*) -> $result>($cl.0[$place]);
                    $body
                }
            }
        )*

        pub fn $install<const L: usize>(table: &mut Table) {
            $({
                unsafe extern "C" fn entry<const L: usize>($($argument: $type),*) -> $result {
                    // SAFETY: the loader passes on the program's call.
                    unsafe { $name(super::layer::api(L), $($argument),*) }
                }
                table[$place] = entry::<L> as *const () as usize;
            })*
        }
    };
}

/// As [`hooks`], for functions that begin with a queue, and end with a wait list and an event.
/// A body says whether the call blocks, and what it asks for.
macro_rules! commands {
    ($install:ident, $(fn $name:ident[$place:literal]($($argument:ident: $type:ty),* $(,)?) $body:block)*) => {
        hooks! { $install, |cl, function, next| $(
            fn $name[$place](
                queue: Handle, $($argument: $type,)* count: u32, list: *const Handle, event: *mut Handle
            ) -> Status {
                let (blocks, request) = $body;
                let order = super::commands::Order { cl, function, queue, blocks, event };
                order.submit(request, |event| (next(queue, $($argument,)* count, list, event), 0))
            }
        )* }
    };
}
