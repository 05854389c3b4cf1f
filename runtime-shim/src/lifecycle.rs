//! The process's life: being loaded, forking, and each way of ending.

use crate::guard::{self, guarded};
use crate::os::manners::{StandardError, Unnoticed};
use crate::os::{interpose, modules};
use crate::{recorder, thread};
use offscope_trace::folder::{self, Job, Launch};
use offscope_trace::live::Departure;
use offscope_trace::settings::{self, Numbers};
use offscope_trace::units::Nanos;
use once_cell::race::OnceBox;
use std::env;
use std::ffi::{CString, OsStr, c_char, c_void};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicU64, AtomicUsize, Ordering};

/// What was true when the shim was loaded. The program may change any of it later.
pub struct Setup {
    pub destination: Destination,
    pub rank: Option<u32>,
    pub job: Job,
    standard_error: StandardError,
}

pub enum Destination {
    /// The run that `offscope run` has claimed.
    Run(PathBuf),
    /// A folder in which to claim a run, and whether the user named it.
    Folder { dir: PathBuf, launch: Launch, named: bool },
}

static SETUP: OnceBox<Setup> = OnceBox::new();
static STARTED: AtomicU64 = AtomicU64::new(0);
static FORKS: AtomicU32 = AtomicU32::new(0);
static NEXT_EXIT: AtomicUsize = AtomicUsize::new(0);

pub fn setup() -> &'static Setup {
    SETUP.get_or_init(|| {
        let _unnoticed = Unnoticed::new();
        STARTED.store(Nanos::now().0, Ordering::Relaxed);
        NEXT_EXIT.store(interpose::next(c"_exit").unwrap_or(0), Ordering::Relaxed);
        static WATCHING_FORKS: AtomicBool = AtomicBool::new(false);
        if !WATCHING_FORKS.swap(true, Ordering::Relaxed) {
            // An allocator that locks itself for a fork must do so after us, and so must have started.
            drop(std::hint::black_box(Box::new(0)));
            // SAFETY: the handlers touch only atomics and thread-local memory.
            unsafe { libc::pthread_atfork(Some(modules::hold_off), Some(modules::allow), Some(after_fork)) };
        }
        if let Some(path) = modules::ours().map(|ours| ours.path()) {
            for injection in [settings::CUDA_INJECTION, settings::NVTX_INJECTION] {
                if variable(injection).is_none() {
                    export(injection, path.as_os_str());
                }
            }
            settings::opencl_layers(&path).inspect(|layers| export(settings::OPENCL_LAYERS, layers));
        }
        crate::ranges::set_up();
        let (rank, traced) = (folder::rank(), chosen_ranks());
        if rank.zip(traced.as_ref()).is_some_and(|(rank, traced)| !traced.contains(rank)) {
            guard::turn_off();
        }
        Box::new(Setup {
            destination: destination(),
            rank,
            job: Job { ranks: folder::job_size(), traced: traced.as_ref().map(Numbers::to_string) },
            standard_error: StandardError::identify(),
        })
    })
}

fn chosen_ranks() -> Option<Numbers> {
    let complain =
        |error: &String| say(&format!("all ranks are traced, since {} is no list: {error}", settings::RANKS));
    variable(settings::RANKS)?.to_string_lossy().parse().inspect_err(complain).ok()
}

/// The moment at which this process was loaded or forked.
pub fn started() -> Nanos {
    Nanos(STARTED.load(Ordering::Relaxed))
}

/// Tells the user what the trace cannot.
pub fn say(message: &str) {
    SETUP.get().map_or_else(StandardError::identify, |setup| setup.standard_error).say(message);
}

/// An environment variable that is set and not empty.
pub fn variable(name: &str) -> Option<std::ffi::OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}

/// Without `offscope run`, the first process to load us fixes the folder for all its descendants.
fn destination() -> Destination {
    if let Some(run) = variable(settings::RUN) {
        return Destination::Run(run.into());
    }
    let named = variable(settings::OUTPUT).map(PathBuf::from);
    let dir = named.clone().unwrap_or(folder::DEFAULT.into());
    let dir = std::path::absolute(&dir).unwrap_or(dir);
    let inherited = env::var(settings::LAUNCH).ok().and_then(|text| Launch::from_text(&text));
    let launch = inherited.unwrap_or_else(Launch::here);
    export(settings::OUTPUT, dir.as_os_str());
    export(settings::LAUNCH, launch.to_text().as_ref());
    Destination::Folder { dir, launch, named: named.is_some() }
}

/// Goes past the program to the C library: bash has a `setenv` that fails before its `main`.
fn export(name: &str, value: &OsStr) {
    if let (Some(setenv), Ok(name), Ok(value)) =
        (interpose::next(c"setenv"), CString::new(name), CString::new(value.as_encoded_bytes()))
    {
        let (name, value, replace) = (name.as_ptr(), value.as_ptr(), 1);
        // SAFETY: that is the prototype. This runs among the constructors, before `main`.
        unsafe { call_at!(setenv, (name: *const c_char, value: *const c_char, replace: i32) -> i32) };
    }
}

/// A value of which each process has its own. A forked child leaves its parent's untouched,
/// because threads that the child does not have may have been changing it.
pub struct PerProcess<T>(AtomicPtr<(u32, T)>);

impl<T: Sync> PerProcess<T> {
    pub const fn new() -> Self {
        Self(AtomicPtr::new(std::ptr::null_mut()))
    }

    #[inline]
    pub fn get(&self) -> Option<&'static T> {
        Self::if_current(self.0.load(Ordering::Acquire))
    }

    /// Threads that race may each run `make`; one value wins.
    pub fn get_or_init(&self, make: impl FnOnce() -> T) -> &'static T {
        let old = self.0.load(Ordering::Acquire);
        Self::if_current(old).unwrap_or_else(|| {
            let new = Box::into_raw(Box::new((FORKS.load(Ordering::Relaxed), make())));
            let winner =
                self.0.compare_exchange(old, new, Ordering::AcqRel, Ordering::Acquire).err().unwrap_or(new);
            // SAFETY: values are never freed.
            unsafe { &(*winner).1 }
        })
    }

    #[inline]
    fn if_current(pointer: *mut (u32, T)) -> Option<&'static T> {
        // SAFETY: values are never freed.
        let (forks, value) = unsafe { pointer.as_ref() }?;
        (*forks == FORKS.load(Ordering::Relaxed)).then_some(value)
    }
}

extern "C" fn after_fork() {
    modules::allow();
    FORKS.fetch_add(1, Ordering::Relaxed);
    STARTED.store(Nanos::now().0, Ordering::Relaxed);
    thread::forget();
}

#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = {
    extern "C" fn construct() {
        guarded(|| recorder::note_exec(&setup().destination));
        guarded(crate::mpi::bind);
    }
    construct
};

/// Stands for our exit handlers. Not every linker gives a library the start-up files that would run them.
static OUR_HANDLERS: AtomicBool = AtomicBool::new(false);

/// As `atexit`. A handler from before `main` still runs before the drivers' destructors.
pub fn at_exit(handler: extern "C" fn()) {
    unsafe extern "C" {
        fn __cxa_atexit(handler: extern "C" fn(), argument: usize, library: usize) -> i32;
    }
    // SAFETY: the library is never unloaded, and the handler ignores its argument.
    unsafe { __cxa_atexit(handler, 0, OUR_HANDLERS.as_ptr() as usize) };
}

/// A handler registered from a destructor runs after all other libraries' destructors.
#[used]
#[unsafe(link_section = ".fini_array")]
static DESTRUCTOR: extern "C" fn() = {
    unsafe extern "C" {
        fn on_exit(handler: extern "C" fn(i32, *mut c_void), argument: *mut c_void) -> i32;
    }
    extern "C" fn finish(status: i32, _: *mut c_void) {
        let finish = || recorder::finish(status & 0xff);
        guarded(finish).or_else(|| guard::attempt(finish));
    }
    extern "C" fn destruct() {
        guarded(crate::opencl::check_loader);
        // SAFETY: the library is never unloaded.
        unsafe { on_exit(finish, std::ptr::null_mut()) };
        // SAFETY: this runs those of `at_exit`'s handlers that have not run yet.
        unsafe { crate::os::unloads::__cxa_finalize(OUR_HANDLERS.as_ptr() as usize) };
    }
    destruct
};

/// Signal handlers and children of `vfork` come here, so this takes no lock.
#[unsafe(no_mangle)]
extern "C" fn _exit(status: i32) -> ! {
    crate::cuda::before_quick_exit();
    recorder::depart(Departure::QuickExit(status & 0xff));
    let next = NEXT_EXIT.load(Ordering::Relaxed);
    // SAFETY: that is the prototype, and the system call needs nothing.
    unsafe {
        if next != 0 {
            call_at!(next, (status: i32) -> ());
        }
        loop {
            libc::syscall(libc::SYS_exit_group, status);
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn _Exit(status: i32) -> ! {
    _exit(status)
}
