//! Starts CUPTI when the driver starts, and stops it.

use super::counters::Counters;
use super::{activity, callbacks, guests, join, landing};
use crate::clock::Clock;
use crate::drivers::allocations::Allocations;
use crate::drivers::captures::Captures;
use crate::guard::{attempt, guarded, lock};
use crate::lifecycle::{self, PerProcess};
use crate::os::manners::Unnoticed;
use crate::os::threads::Flag;
use crate::os::{self, modules};
use crate::{openmp, recorder};
use cupti_sys::calls::{self, Role};
use cupti_sys::driver::Driver;
use cupti_sys::ffi::*;
use cupti_sys::{Cupti, Status};
use offscope_trace::definition::{Definition, Notice, Unseen};
use offscope_trace::settings;
use offscope_trace::units::{DeviceId, Nanos};
use std::error::Error;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Mutex, Once, OnceLock};
use std::time::Duration;

/// How often finished work is fetched from CUPTI, and so how much of it a SIGKILL can lose.
const FLUSH_PERIOD: Duration = Duration::from_millis(200);
/// How long `_exit` waits for the last records: the thread that calls it may be holding CUPTI up.
const LEAVING_PATIENCE: Duration = Duration::from_secs(2);
/// How long a finished copy is held back for its digest.
const DIGEST_PATIENCE: Nanos = Nanos(300_000_000);
/// Above the number of any driver function.
const CALLBACK_IDS: u32 = 2048;

const KINDS: [u32; 4] = [
    CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
    CUPTI_ACTIVITY_KIND_MEMCPY,
    CUPTI_ACTIVITY_KIND_MEMCPY2,
    CUPTI_ACTIVITY_KIND_MEMSET,
];

pub struct Tracer {
    pub cupti: &'static Cupti,
    /// By callback id.
    pub functions: Vec<Option<(String, Role)>>,
    pub joiner: join::Joiner,
    pub landing: landing::Landing,
    pub buffers: activity::Buffers,
    pub counters: Option<Counters>,
    pub began: Nanos,
    pub allocations: Allocations,
    pub captures: Captures,
    /// Why page migrations are not reported, where they are not.
    pub no_migrations: OnceLock<Status>,
    prepared: Once,
    subscriber: AtomicUsize,
    finished: AtomicBool,
    /// Makes `exit` wait for a flush in progress.
    flushing: Mutex<()>,
    process: u32,
    /// `_exit` asks our thread for the last records, and that answers.
    leaving: Flag,
    left: Flag,
}

static TRACER: PerProcess<Tracer> = PerProcess::new();

#[inline(always)]
pub fn get() -> Option<&'static Tracer> {
    TRACER.get()
}

/// The driver calls this from `cuInit`, in the library that `CUDA_INJECTION64_PATH` names.
#[unsafe(no_mangle)]
extern "C" fn InitializeInjection() -> i32 {
    static TRIED: AtomicBool = AtomicBool::new(false);
    guarded(|| {
        // CUPTI's threads and ours inherit the blocked signals.
        let _unnoticed = Unnoticed::new();
        lifecycle::setup();
        if !TRIED.swap(true, Ordering::Relaxed)
            && let Err(error) = start()
        {
            // OMPT still counts what OpenMP does.
            let unseen = if openmp::is_in_use() { Unseen::Nothing } else { Unseen::KernelsAndTransfers };
            recorder::notice(unseen, format!("CUDA was not traced: {error}"));
        }
    });
    1
}

fn start() -> Result<(), Box<dyn Error>> {
    if lifecycle::variable(settings::NO_CUDA).is_some() {
        return Err("that was turned off".into());
    }
    if guests::has_arrived() {
        return Err(
            "the program uses CUPTI itself, which serves only one tool. Turn the program's own profiler off"
                .into(),
        );
    }
    let began = Clock::get().now();
    let loaded: Vec<_> = modules::all().into_iter().map(|module| module.path()).collect();
    let release = Driver::load().and_then(|driver| driver.release());
    let cupti = &*Box::leak(Box::new(cupti_sys::locate::find(release.map(|(major, _)| major), &loaded)?.0));

    let mut subscriber = std::ptr::null_mut();
    // SAFETY: the callback lives for ever.
    unsafe { cupti.cuptiSubscribe(&mut subscriber, callbacks::on_callback, std::ptr::null_mut()) }?;
    let tracer = TRACER.get_or_init(|| Tracer {
        cupti,
        functions: (0..CALLBACK_IDS).map(|id| function(cupti, id)).collect(),
        joiner: join::Joiner::default(),
        landing: landing::Landing::default(),
        buffers: activity::Buffers::default(),
        counters: Counters::if_wanted(),
        began,
        allocations: Allocations::default(),
        captures: Captures::default(),
        no_migrations: OnceLock::new(),
        prepared: Once::new(),
        subscriber: AtomicUsize::new(subscriber as usize),
        finished: AtomicBool::new(false),
        flushing: Mutex::new(()),
        process: std::process::id(),
        leaving: Flag::default(),
        left: Flag::default(),
    });
    tracer.enable(subscriber).inspect_err(|_| tracer.withdraw())?;
    guests::meet_lookups(&cupti.path);

    extern "C" fn at_exit() {
        // Even after a fault, our thread must be out of CUPTI before that shuts down.
        attempt(|| get().map(Tracer::finish));
    }
    // Registered after CUPTI's own, it runs before them.
    crate::lifecycle::at_exit(at_exit);
    os::threads::spawn(move || {
        while !tracer.leaving.wait(FLUSH_PERIOD) {
            let _turn = lock(&tracer.flushing);
            if tracer.has_finished() {
                break;
            }
            tracer.flush(0);
        }
        attempt(|| tracer.finish());
        tracer.left.raise();
    })?;
    Ok(())
}

/// Fetches the last records at `_exit`. That may be in a signal handler, so our own thread does it.
pub fn before_quick_exit() {
    // A child of `vfork` sees its parent's tracer.
    if let Some(tracer) =
        get().filter(|tracer| tracer.process == std::process::id() && !tracer.has_finished())
    {
        tracer.leaving.raise();
        tracer.left.wait(LEAVING_PATIENCE);
    }
}

fn function(cupti: &Cupti, id: u32) -> Option<(String, Role)> {
    let mut name = std::ptr::null();
    // SAFETY: on success the name is a static C string.
    let symbol = unsafe {
        cupti.cuptiGetCallbackName(CUPTI_CB_DOMAIN_DRIVER_API, id, &mut name).ok()?;
        os::text(name)?
    };
    calls::classify(&symbol).map(|(name, role)| (name.to_owned(), role))
}

impl Tracer {
    fn enable(&self, subscriber: Handle) -> Result<(), Status> {
        extern "C" fn now() -> u64 {
            Clock::get().now().0
        }
        let cupti = self.cupti;
        let resources = [
            CUPTI_CBID_RESOURCE_CU_INIT_FINISHED,
            CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING,
            CUPTI_CBID_RESOURCE_MODULE_LOADED,
            CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING,
        ];
        // SAFETY: the subscriber is ours, and the callbacks live for ever.
        unsafe {
            cupti.cuptiActivityRegisterTimestampCallback(now)?;
            cupti.cuptiActivityRegisterCallbacks(activity::on_request, activity::on_complete)?;
            self.promise_zeroed_buffers(true);
            for (id, _) in (0..).zip(&self.functions).filter(|(_, function)| function.is_some()) {
                cupti.cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, id)?;
            }
            for id in resources {
                cupti.cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE, id)?;
            }
            KINDS.into_iter().try_for_each(|kind| cupti.cuptiActivityEnable(kind))
        }
    }

    /// Otherwise CUPTI clears each buffer on the program's thread.
    fn promise_zeroed_buffers(&self, zeroed: bool) {
        let (mut value, mut size) = (u8::from(zeroed), 1);
        // SAFETY: the attribute is one byte.
        let _ = unsafe {
            self.cupti.cuptiActivitySetAttribute(
                CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER,
                &mut size,
                (&raw mut value).cast(),
            )
        };
    }

    /// Does what needs a driver that has started, and no context yet.
    #[inline(always)]
    pub fn prepare(&self) {
        self.prepared.call_once(|| {
            let _unnoticed = Unnoticed::new();
            let driver = Driver::load();
            for (ordinal, device) in (0..).zip(driver.iter().flat_map(Driver::devices)) {
                let (id, address) = (DeviceId::cuda(ordinal), driver.as_ref().and_then(|driver| driver.address(ordinal)));
                recorder::define_later(Definition::Device(id, device));
                address.into_iter().for_each(|address| recorder::define_later(Definition::Identity(id, address)));
            }
            if let Err(status) = self.enable_migrations() {
                let _ = self.no_migrations.set(status);
                let text = format!("no copies were seen. If the program uses unified or managed memory, its page migrations cannot be seen here: {status}");
                recorder::define_later(Definition::Notice(Notice { text, unseen: Unseen::Migrations }));
            }
        });
    }

    fn enable_migrations(&self) -> Result<(), Status> {
        let kinds = [
            CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD,
            CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOH,
            CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOD,
        ];
        let scope = CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_SCOPE_PROCESS_ALL_DEVICES;
        let mut config = kinds.map(|kind| CUpti_ActivityUnifiedMemoryCounterConfig {
            scope,
            kind,
            deviceId: 0,
            enable: 1,
        });
        // SAFETY: the array has that many items.
        unsafe {
            self.cupti
                .cuptiActivityConfigureUnifiedMemoryCounter(config.as_mut_ptr(), config.len() as u32)?;
            self.cupti.cuptiActivityEnable(CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER)
        }
    }

    fn flush(&self, flags: u32) {
        // SAFETY: the buffer callbacks are registered.
        let _ = unsafe { self.cupti.cuptiActivityFlushAll(flags) };
        guarded(|| {
            activity::count_dropped(self, std::ptr::null_mut(), 0);
            self.joiner.catch_up();
            self.joiner.release(if self.has_finished() { Nanos(0) } else { DIGEST_PATIENCE });
        });
    }

    /// Fetches the work that has finished. That also closes the open buffer, delivered or not.
    #[cold]
    pub fn fetch(&self) {
        let _unnoticed = Unnoticed::new();
        let _turn = lock(&self.flushing);
        self.flush(0);
    }

    /// Whether the exit handler has run, after which nothing else fetches records.
    #[inline(always)]
    pub fn has_finished(&self) -> bool {
        self.finished.load(Ordering::Relaxed)
    }

    /// Fetches the last records. Work that is still running is not waited for, and counts as lost.
    pub fn finish(&self) {
        let _unnoticed = Unnoticed::new();
        let _turn = lock(&self.flushing);
        if !self.finished.swap(true, Ordering::Relaxed) {
            self.flush(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
        }
    }

    /// Leaves CUPTI as it was found.
    pub fn withdraw(&self) {
        let subscriber = self.subscriber.swap(0, Ordering::Relaxed);
        if subscriber == 0 {
            return;
        }
        // First, since a launch that holds its turn needs its exit callback to give it back.
        self.counters.iter().for_each(Counters::close);
        // SAFETY: the subscriber is ours.
        unsafe {
            for kind in KINDS.into_iter().chain([CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER]) {
                let _ = self.cupti.cuptiActivityDisable(kind);
            }
            let _ = self.cupti.cuptiUnsubscribe(subscriber as Handle);
        }
        self.finish();
        self.promise_zeroed_buffers(false);
    }

    pub fn is_subscribed(&self) -> bool {
        self.subscriber.load(Ordering::Relaxed) != 0
    }
}
