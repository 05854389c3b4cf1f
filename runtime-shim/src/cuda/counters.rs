//! Reads hardware counters over the launches that the user chose.

use super::tracer::Tracer;
use crate::clock::Clock;
use crate::guard::lock;
use crate::os::manners::Unnoticed;
use crate::{lifecycle, os, recorder};
use cupti_sys::ffi::{CUpti_CallbackData, Handle};
use cupti_sys::profiler::{self, Session};
use offscope_trace::definition::Unseen;
use offscope_trace::event::Startup;
use offscope_trace::settings;
use offscope_trace::units::NameId;
use rustc_hash::FxHashMap;
use std::error::Error;
use std::ops::RangeInclusive;
use std::sync::{Mutex, MutexGuard};

/// Metrics and their values. The first is the kernel's duration.
pub type Readings = Vec<(NameId, f64)>;

pub struct Counters {
    metrics: Vec<String>,
    /// In lower case.
    kernel: String,
    launches: RangeInclusive<u64>,
    profilers: Mutex<Profilers>,
}

#[derive(Default)]
struct Profilers {
    /// By context. None where counting has failed.
    sessions: FxHashMap<usize, Option<(Session, Vec<NameId>)>>,
    /// By symbol. None for a kernel that is not counted.
    launches: FxHashMap<String, Option<u64>>,
}

/// One launch's hold on the GPU: another thread's kernel would be counted in its place.
pub struct Turn {
    profilers: MutexGuard<'static, Profilers>,
    /// The context in which counting has started.
    counting: Option<usize>,
}

impl Counters {
    pub fn if_wanted() -> Option<Self> {
        let setting = |name| Some(lifecycle::variable(name)?.to_string_lossy().into_owned());
        let metrics = settings::list(&setting(settings::COUNTERS)?);
        let launches =
            setting(settings::COUNTERS_LAUNCHES).map_or(Ok(1..=u64::MAX), |text| settings::launches(&text));
        Some(Self {
            metrics,
            kernel: setting(settings::COUNTERS_KERNEL).unwrap_or_default().trim().to_lowercase(),
            launches: launches.inspect_err(|error| complain(error)).ok()?,
            profilers: Mutex::default(),
        })
    }

    pub fn take_turn(&'static self, tracer: &Tracer, launch: &CUpti_CallbackData, countable: bool) -> Turn {
        let _unnoticed = Unnoticed::new();
        let mut profilers = lock(&self.profilers);
        // SAFETY: for a launch, CUPTI names the kernel in a C string or not at all.
        let wanted = countable
            && unsafe { os::text(launch.symbolName) }
                .is_some_and(|symbol| self.wants(&mut profilers, &symbol));
        let context = launch.context as usize;
        let counting = wanted.then(|| {
            let began = Clock::get().now();
            let is_first = !profilers.sessions.contains_key(&context);
            let slot = profilers.sessions.entry(context).or_insert_with(|| {
                self.open(tracer, launch.context).inspect_err(|error| complain(error)).ok()
            });
            let started = slot.as_mut()?.0.start().inspect_err(|error| complain(error)).ok();
            slot.take_if(|_| started.is_none());
            if is_first {
                recorder::startup_since(began, Startup::Counters);
            }
            started.map(|()| context)
        });
        Turn { profilers, counting: counting.flatten() }
    }

    /// Ends the session of a context that is going away, or all sessions.
    pub fn release(&self, context: Option<Handle>) {
        lock(&self.profilers)
            .sessions
            .retain(|key, _| context.is_some_and(|context| context as usize != *key));
    }

    fn wants(&self, profilers: &mut Profilers, symbol: &str) -> bool {
        let count = profilers.launches.entry(symbol.to_owned()).or_insert_with(|| {
            let names = [symbol.to_lowercase(), offscope_trace::names::kernel(symbol).name.to_lowercase()];
            // A collective's kernel waits for its peers, and would never end if it ran alone.
            let is_collective = names[0].contains("nccl") || names[0].contains("nvshmem");
            (names.iter().any(|name| name.contains(&self.kernel)) && !is_collective).then_some(0)
        });
        count.as_mut().is_some_and(|count| {
            *count += 1;
            self.launches.contains(count)
        })
    }

    fn open(&self, tracer: &Tracer, context: Handle) -> Result<(Session, Vec<NameId>), Box<dyn Error>> {
        let mut device = 0;
        // SAFETY: the context is in use, and its session is released before it is destroyed.
        let session = unsafe {
            tracer.cupti.cuptiGetDeviceId(context, &mut device)?;
            Session::new(tracer.cupti, context, profiler::plan_for(tracer.cupti, device, &self.metrics)?)?
        };
        let names = session.plan.names().map(|name| recorder::name(&name)).collect();
        Ok((session, names))
    }
}

impl Turn {
    pub fn counts(&self) -> bool {
        self.counting.is_some()
    }

    pub fn finish(mut self) -> Option<Readings> {
        let _unnoticed = Unnoticed::new();
        let slot = self.profilers.sessions.get_mut(&self.counting?)?;
        let (session, names) = slot.as_mut()?;
        match session.stop() {
            Ok(values) => Some(names.iter().copied().zip(values?).collect()),
            Err(error) => {
                complain(&error);
                *slot = None;
                None
            }
        }
    }
}

fn complain(error: &dyn std::fmt::Display) {
    recorder::notice(Unseen::Nothing, format!("hardware counters are missing: {error}"));
}
