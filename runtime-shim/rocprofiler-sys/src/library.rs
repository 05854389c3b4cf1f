//! Finds the SDK, and holds the table of its functions.

use crate::ffi::*;
use libloading::os::unix::Library;
use offscope_loading::{check, first_in, folders_in, named_by};
use std::ffi::{c_char, c_void};
use std::path::{Path, PathBuf};

/// Names the SDK's library or its folder, and ends the search.
pub const PATH_VARIABLE: &str = "OFFSCOPE_ROCPROFILER";
const FILES: [&str; 3] = ["librocprofiler-sdk.so.1", "librocprofiler-sdk.so", "librocprofiler-sdk.so.0"];
/// The major and minor versions that keep the layouts which we use. Version 0.6 has a shorter record,
/// which callbacks take by value, and tells neither a copy's addresses nor which GPUs are hidden.
const VERSIONS: std::ops::RangeInclusive<(u32, u32)> = (1, 0)..=(1, 4);

/// A `rocprofiler_status_t` other than success, and the function that returned it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status {
    pub function: &'static str,
    pub code: u32,
}

impl std::error::Error for Status {}

impl std::fmt::Display for Status {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self.code {
            ROCPROFILER_STATUS_ERROR_CONFIGURATION_LOCKED => {
                f.write_str("another tool has started rocprofiler-sdk. Run without the other profiler")
            }
            ROCPROFILER_STATUS_ERROR_PERMISSION_DENIED => f.write_str(
                "the driver keeps GPU counters from this user. Ask an administrator for CAP_PERFMON",
            ),
            code => write!(f, "{} failed with status {code}", self.function),
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Load(#[from] offscope_loading::Error),
    #[error("{} is rocprofiler-sdk {version}, and this offscope knows only 1.0 to 1.{}, which begin with ROCm 7.0", path.display(), VERSIONS.end().1)]
    Version { path: PathBuf, version: String },
    #[error(
        "rocprofiler-sdk was not found. Install ROCm's package of that name, or point {PATH_VARIABLE} at librocprofiler-sdk.so"
    )]
    NotFound,
}

macro_rules! functions {
    ($($name:ident($($argument:ident: $type:ty),*);)*) => {
        pub struct Sdk {
            pub path: PathBuf,
            pub version: String,
            $($name: unsafe extern "C" fn($($type),*) -> u32,)*
        }

        /// Each function is as unsafe as the SDK's own.
        #[allow(clippy::missing_safety_doc)]
        impl Sdk {
            fn bind(library: &Library, path: PathBuf, version: String) -> Result<Self, libloading::Error> {
                // SAFETY: each type is the function's prototype in the SDK's headers.
                Ok(Self { path, version, $($name: *unsafe { library.get(stringify!($name)) }?,)* })
            }

            $(pub unsafe fn $name(&self, $($argument: $type),*) -> Result<(), Status> {
                // SAFETY: the caller keeps the SDK's contract, and the library is never unloaded.
                match unsafe { (self.$name)($($argument),*) } {
                    0 => Ok(()),
                    code => Err(Status { function: stringify!($name), code }),
                }
            })*
        }
    };
}

functions! {
    rocprofiler_force_configure(configure: Configure);
    rocprofiler_get_timestamp(now: *mut u64);
    rocprofiler_query_available_agents(version: u32, callback: OnAgents, size: usize, data: *mut c_void);
    rocprofiler_create_context(context: *mut u64);
    rocprofiler_start_context(context: u64);
    rocprofiler_iterate_callback_tracing_kind_operations(kind: u32, callback: OnOperation, data: *mut c_void);
    rocprofiler_query_callback_tracing_kind_operation_name(kind: u32, operation: u32, name: *mut *const c_char, length: *mut u64);
    rocprofiler_configure_callback_tracing_service(
        context: u64, kind: u32, operations: *const u32, count: usize, callback: OnRecord, data: *mut c_void
    );
    rocprofiler_configure_callback_dispatch_counting_service(
        context: u64, choose: OnDispatch, choose_data: *mut c_void, read: OnReadings, read_data: *mut c_void
    );
    rocprofiler_iterate_agent_supported_counters(agent: u64, callback: OnCounters, data: *mut c_void);
    rocprofiler_query_counter_info(counter: u64, version: u32, info: *mut rocprofiler_counter_info_v0_t);
    rocprofiler_create_counter_config(agent: u64, counters: *const u64, count: usize, config: *mut u64);
    rocprofiler_query_record_counter_id(instance: u64, counter: *mut u64);
}

impl Sdk {
    /// Looks in the folder of the program's own ROCm if that is known, and then where the loader does.
    /// Another installation's SDK would bring a second runtime with it, so only without such a folder
    /// are `ROCM_PATH` and `/opt/rocm` tried.
    pub fn find(beside: Option<&Path>) -> Result<Self, Error> {
        if let Some(named) = named_by(PATH_VARIABLE, &FILES) {
            return Self::open(named);
        }
        let within = |folder: &Path| {
            let path = first_in(folder, &FILES).filter(|path| path.is_absolute())?;
            Some(check(&path, PATH_VARIABLE).map_err(Error::from).and_then(|()| Self::open(path)))
        };
        let by_name = || {
            let mut tried = FILES.iter().map(|file| Self::open(file.into()));
            tried.find(|result| !matches!(result, Err(Error::Load(_))))
        };
        let installed = || {
            let roots = folders_in("ROCM_PATH").into_iter().chain(["/opt/rocm".into()]);
            roots.filter(|_| beside.is_none()).find_map(|root| within(&root.join("lib")))
        };
        beside.and_then(within).or_else(by_name).or_else(installed).unwrap_or(Err(Error::NotFound))
    }

    fn open(path: PathBuf) -> Result<Self, Error> {
        let failed =
            |error: libloading::Error| Error::Load(offscope_loading::Error::of_loader(&path, &error));
        // SAFETY: the SDK does nothing until it is configured, and that is the prototype in every version.
        let (library, [major, minor, patch]) = unsafe {
            let library =
                Library::open(Some(&path), libc::RTLD_LAZY | libc::RTLD_LOCAL | libc::RTLD_NODELETE)
                    .map_err(failed)?;
            let ask = *library
                .get::<unsafe extern "C" fn(*mut u32, *mut u32, *mut u32) -> u32>("rocprofiler_get_version")
                .map_err(failed)?;
            let [mut major, mut minor, mut patch] = [0; 3];
            ask(&mut major, &mut minor, &mut patch);
            (library, [major, minor, patch])
        };
        let version = format!("{major}.{minor}.{patch}");
        if !VERSIONS.contains(&(major, minor)) {
            return Err(Error::Version { path, version });
        }
        // rocprofiler-register seeks the SDK's entry in the global scope.
        // SAFETY: the library is loaded already.
        unsafe { Library::open(Some(&path), libc::RTLD_LAZY | libc::RTLD_GLOBAL) }.map_err(failed)?;
        Self::bind(&library, path.clone(), version).map_err(failed)
    }

    /// The GPUs that the driver knows, hidden ones too.
    pub fn gpus(&self) -> Result<Vec<rocprofiler_agent_v0_t>, Status> {
        unsafe extern "C" fn take(
            _: u32,
            agents: *const *const rocprofiler_agent_v0_t,
            count: usize,
            all: *mut c_void,
        ) -> u32 {
            // SAFETY: the SDK passes that many agents, and our vector.
            unsafe {
                let agents = (0..count).map(|index| **agents.add(index));
                (*all.cast::<Vec<_>>())
                    .extend(agents.filter(|agent| agent.r#type == ROCPROFILER_AGENT_TYPE_GPU));
            }
            0
        }
        let (mut all, size) = (Vec::<rocprofiler_agent_v0_t>::new(), size_of::<rocprofiler_agent_v0_t>());
        // SAFETY: `take` gets the vector back under its own type.
        unsafe {
            self.rocprofiler_query_available_agents(
                ROCPROFILER_AGENT_INFO_VERSION_0,
                take,
                size,
                (&raw mut all).cast(),
            )
        }?;
        Ok(all)
    }

    /// The number and name of each operation of a kind of callback. The numbers differ between releases.
    pub fn operations(&self, kind: u32) -> Result<Vec<(u32, String)>, Status> {
        unsafe extern "C" fn take(_: u32, operation: u32, all: *mut c_void) -> i32 {
            // SAFETY: the SDK passes our vector.
            unsafe { (*all.cast::<Vec<u32>>()).push(operation) };
            0
        }
        let mut all = Vec::<u32>::new();
        // SAFETY: `take` gets the vector back under its own type, and a name is a static C string.
        unsafe {
            self.rocprofiler_iterate_callback_tracing_kind_operations(kind, take, (&raw mut all).cast())?;
            let named = all.into_iter().filter_map(|operation| {
                let mut name = std::ptr::null();
                self.rocprofiler_query_callback_tracing_kind_operation_name(
                    kind, operation, &mut name, &mut 0,
                )
                .ok()?;
                Some((operation, text(name)?))
            });
            Ok(named.collect())
        }
    }

    /// The id and name of each counter of an agent.
    pub fn counters(&self, agent: u64) -> Result<Vec<(u64, String)>, Status> {
        unsafe extern "C" fn take(_: u64, counters: *const u64, count: usize, all: *mut c_void) -> u32 {
            // SAFETY: the SDK passes that many counters, and our vector.
            unsafe { (*all.cast::<Vec<u64>>()).extend((0..count).map(|index| *counters.add(index))) };
            0
        }
        let mut all = Vec::<u64>::new();
        // SAFETY: `take` gets the vector back under its own type, and a name is a static C string.
        unsafe {
            self.rocprofiler_iterate_agent_supported_counters(agent, take, (&raw mut all).cast())?;
            let named = all.into_iter().filter_map(|counter| {
                let mut info = std::mem::zeroed();
                self.rocprofiler_query_counter_info(counter, ROCPROFILER_COUNTER_INFO_VERSION_0, &mut info)
                    .ok()?;
                Some((counter, text(info.name)?))
            });
            Ok(named.collect())
        }
    }
}

impl rocprofiler_agent_v0_t {
    /// Such as "AMD Instinct MI210 (gfx90a)".
    pub fn title(&self) -> String {
        // SAFETY: an agent comes only from the SDK, whose strings last.
        let [product, target] =
            [self.product_name, self.name].map(|name| unsafe { text(name) }.unwrap_or_default());
        if product.is_empty() { target } else { format!("{product} ({target})") }
    }
}

/// # Safety
/// `pointer` is null or a C string.
unsafe fn text(pointer: *const c_char) -> Option<String> {
    // SAFETY: as the caller promises.
    (!pointer.is_null()).then(|| unsafe { std::ffi::CStr::from_ptr(pointer) }.to_string_lossy().into_owned())
}
