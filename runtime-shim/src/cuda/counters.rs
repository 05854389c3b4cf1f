//! Reads hardware counters over the launches that the user chose.

use super::tracer::Tracer;
use crate::clock::Clock;
use crate::drivers::launches::{Launches, complain};
use crate::guard::lock;
use crate::os::manners::Unnoticed;
use crate::{lifecycle, os, recorder};
use cupti_sys::ffi::{CUpti_CallbackData, Handle};
use cupti_sys::profiler::{self, Session};
use offscope_trace::counters;
use offscope_trace::event::Startup;
use offscope_trace::settings;
use offscope_trace::units::NameId;
use rustc_hash::FxHashMap;
use std::error::Error;
use std::sync::{Mutex, MutexGuard};

/// Metrics and their values. The first is the kernel's duration.
pub type Readings = Vec<(NameId, f64)>;

pub struct Counters {
    metrics: Vec<String>,
    launches: Mutex<Launches>,
    /// By context. None once counting has been given up for good.
    contexts: Mutex<Option<FxHashMap<usize, &'static Mutex<Profiler>>>>,
}

#[derive(Default)]
enum Profiler {
    #[default]
    Unopened,
    Open(Session, Vec<NameId>),
    Failed,
    /// No turns are given any more.
    Closed,
}

/// One call's hold on its context: another thread's kernel would be counted in its place.
pub struct Turn {
    profiler: MutexGuard<'static, Profiler>,
    counting: bool,
}

impl Counters {
    pub fn if_wanted() -> Option<Self> {
        let launches = Launches::from_environment()?;
        let mut metrics = counters::of_gpu(&launches.wanted.list);
        // A GPU tells of its atomics only through its counters.
        if metrics.is_empty() && lifecycle::variable(settings::ATOMICS).is_some() {
            metrics.push("default".into());
        }
        (!metrics.is_empty()).then(|| Self {
            metrics,
            launches: Mutex::new(launches),
            contexts: Mutex::new(Some(FxHashMap::default())),
        })
    }

    pub fn take_turn(&self, tracer: &Tracer, call: &CUpti_CallbackData, is_launch: bool) -> Option<Turn> {
        let _unnoticed = Unnoticed::new();
        let of_context = *lock(&self.contexts)
            .as_mut()?
            .entry(call.context as usize)
            .or_insert_with(|| Box::leak(Box::default()));
        let mut profiler =
            Some(lock(of_context)).filter(|profiler| !matches!(**profiler, Profiler::Closed))?;
        // SAFETY: for a launch, CUPTI names the kernel in a C string or not at all.
        let symbol = || unsafe { os::text(call.symbolName) };
        let wanted = is_launch
            && !tracer.captures.any()
            && symbol().is_some_and(|symbol| lock(&self.launches).next(&symbol));
        if wanted {
            let began = matches!(*profiler, Profiler::Unopened).then(|| Clock::get().now());
            if let Err(error) = self.start(&mut profiler, tracer, call.context) {
                complain(&error);
                *profiler = Profiler::Failed;
            }
            began.inspect(|began| recorder::startup_since(*began, Startup::Counters));
        }
        Some(Turn { counting: wanted && matches!(*profiler, Profiler::Open(..)), profiler })
    }

    /// Ends the session of a context that is going away.
    pub fn release(&self, context: Handle) {
        let of_context =
            lock(&self.contexts).as_ref().and_then(|contexts| contexts.get(&(context as usize)).copied());
        of_context.inspect(|profiler| *lock(profiler) = Profiler::Unopened);
    }

    /// Waits for the turns that are held, and gives no more.
    pub fn close(&self) {
        let contexts = lock(&self.contexts).take();
        contexts.into_iter().flatten().for_each(|(_, profiler)| *lock(profiler) = Profiler::Closed);
    }

    fn start(&self, profiler: &mut Profiler, tracer: &Tracer, context: Handle) -> Result<(), Box<dyn Error>> {
        if matches!(profiler, Profiler::Unopened) {
            let mut device = 0;
            // SAFETY: the context is in use, and its session is released before it is destroyed.
            let session = unsafe {
                tracer.cupti.cuptiGetDeviceId(context, &mut device)?;
                Session::new(tracer.cupti, context, profiler::plan_for(tracer.cupti, device, &self.metrics)?)?
            };
            let names = session.plan.names().map(|name| recorder::name(&name)).collect();
            *profiler = Profiler::Open(session, names);
        }
        if let Profiler::Open(session, _) = profiler {
            session.start()?;
        }
        Ok(())
    }
}

/// A call that is abandoned must not leave the profiler running.
impl Drop for Turn {
    fn drop(&mut self) {
        if let (true, Profiler::Open(session, _)) = (self.counting, &mut *self.profiler) {
            let _ = session.stop();
        }
    }
}

impl Turn {
    pub fn counts(&self) -> bool {
        self.counting
    }

    pub fn finish(mut self) -> Option<Readings> {
        let _unnoticed = Unnoticed::new();
        self.counting = false;
        let Profiler::Open(session, names) = &mut *self.profiler else { return None };
        match session.stop() {
            Ok(values) => Some(names.iter().copied().zip(values?).collect()),
            Err(error) => {
                complain(&error);
                *self.profiler = Profiler::Failed;
                None
            }
        }
    }
}
