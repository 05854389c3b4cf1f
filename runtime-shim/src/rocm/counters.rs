//! Reads hardware counters over the launches that the user chose.
//!
//! A block of the GPU counts only a few events at once, and the SDK does not replay. The counters
//! are therefore put in as few sets as fit, and each kernel's launches take the sets in turn.

use super::tracer::{self, Tracer};
use crate::drivers::launches::{Launches, complain};
use crate::drivers::record;
use crate::guard::{guarded, lock};
use crate::os::manners::Unnoticed;
use crate::{lifecycle, recorder, thread};
use offscope_trace::counters;
use offscope_trace::event::{Event, Kind, Timing};
use offscope_trace::settings;
use offscope_trace::units::{NameId, SiteId};
use rocprofiler_sys::ffi::*;
use rocprofiler_sys::{Sdk, Status};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::Mutex;

pub struct Counters {
    /// Each with whether the user named it.
    names: Vec<(String, bool)>,
    launches: Mutex<Launches>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The configurations for each agent.
    sets: FxHashMap<u64, Vec<u64>>,
    metrics: FxHashMap<u64, NameId>,
    /// The counted launches of each kernel from each site. Two lines may launch one kernel by turns.
    turns: FxHashMap<(SiteId, u64), usize>,
    /// By dispatch. The kernel's event comes before its readings.
    counted: FxHashMap<u64, Option<Event>>,
}

impl Counters {
    pub fn if_wanted() -> Option<Self> {
        let launches = Launches::from_environment()?;
        let wanted = &launches.wanted;
        let named = wanted.list.iter().filter(|name| counters::is_amd_counter(name));
        let mut names: Vec<_> = named.map(|name| (name.clone(), true)).collect();
        // A GPU tells of its atomics only through its counters.
        let for_atomics = names.is_empty() && lifecycle::variable(settings::ATOMICS).is_some();
        if for_atomics || wanted.list.iter().any(|name| name.eq_ignore_ascii_case("default")) {
            names.extend(counters::AMD_DEFAULT.map(|name| (name.to_owned(), false)));
        }
        (!names.is_empty()).then(|| Self { names, launches: Mutex::new(launches), state: Mutex::default() })
    }

    /// Marks the event of a kernel that was counted, and keeps it for its readings.
    pub fn finished(&self, dispatch: u64, event: &mut Event) {
        if let (Some(kept), Kind::Kernel(kernel)) =
            (lock(&self.state).counted.get_mut(&dispatch), &mut event.kind)
        {
            kernel.timing = Timing::Counted;
            *kept = Some(*event);
        }
    }

    fn choose(&self, tracer: &Tracer, info: &rocprofiler_kernel_dispatch_info_t) -> Option<u64> {
        let (symbol, site) =
            (tracer.kernels.symbol(info.kernel_id)?, tracer.jobs.launched_at(info.dispatch_id)?);
        let State { sets, metrics, turns, counted } = &mut *lock(&self.state);
        let turn =
            lock(&self.launches).next(&symbol).then(|| turns.entry((site, info.kernel_id)).or_default())?;
        let sdk = tracer.sdk()?;
        let plan = || {
            self.plan(sdk, info.agent_id, metrics).inspect_err(|status| complain(status)).unwrap_or_default()
        };
        let sets = sets.entry(info.agent_id).or_insert_with(plan);
        let set = sets[turn.checked_rem(sets.len())?];
        *turn += 1;
        counted.insert(info.dispatch_id, None);
        Some(set)
    }

    fn plan(&self, sdk: &Sdk, agent: u64, metrics: &mut FxHashMap<u64, NameId>) -> Result<Vec<u64>, Status> {
        let _unnoticed = Unnoticed::new();
        let configure = |counters: &[u64]| {
            let mut config = 0;
            // SAFETY: the array has that many items.
            match unsafe {
                sdk.rocprofiler_create_counter_config(agent, counters.as_ptr(), counters.len(), &mut config)
            } {
                Err(status) if status.code == ROCPROFILER_STATUS_ERROR_EXCEEDS_HW_LIMIT => Ok(None),
                result => result.map(|()| Some(config)),
            }
        };
        let (offered, mut sets) = (sdk.counters(agent)?, Vec::<(Vec<u64>, u64)>::new());
        'names: for (wanted, is_named) in &self.names {
            let Some((counter, name)) = offered.iter().find(|(_, name)| name.eq_ignore_ascii_case(wanted))
            else {
                let hint = if *is_named { ". `rocprofv3 --list-avail` shows those that it has" } else { "" };
                complain(&format!("this GPU has no {wanted}{hint}"));
                continue;
            };
            if sets.iter().any(|(members, _)| members.contains(counter)) {
                continue;
            }
            metrics.insert(*counter, recorder::name(name));
            for (members, config) in &mut sets {
                if let Some(wider) = configure(&[&members[..], &[*counter]].concat())? {
                    members.push(*counter);
                    *config = wider;
                    continue 'names;
                }
            }
            match configure(&[*counter])? {
                Some(config) => sets.push((vec![*counter], config)),
                None => complain(&format!("{name} needs more events than this GPU counts at once")),
            }
        }
        Ok(sets.into_iter().map(|(_, config)| config).collect())
    }
}

pub unsafe extern "C" fn on_dispatch(
    data: rocprofiler_dispatch_counting_service_data_t,
    config: *mut u64,
    _: *mut u64,
    _: *mut c_void,
) {
    let chosen = guarded(|| {
        tracer::get().and_then(|tracer| tracer.counters.as_ref()?.choose(tracer, &data.dispatch_info))
    });
    // SAFETY: the SDK asks through this pointer, and takes zero for no counters.
    unsafe { *config = chosen.flatten().unwrap_or(0) };
}

pub unsafe extern "C" fn on_readings(
    data: rocprofiler_dispatch_counting_service_data_t,
    records: *const rocprofiler_counter_record_t,
    count: usize,
    _: u64,
    _: *mut c_void,
) {
    thread::with(|thread| {
        let tracer = tracer::get()?;
        let (sdk, state) = (tracer.sdk()?, &mut *lock(&tracer.counters.as_ref()?.state));
        let event = state.counted.remove(&data.dispatch_info.dispatch_id)??;
        let Kind::Kernel(kernel) = event.kind else { return None };
        let mut sums =
            BTreeMap::from([(recorder::name(cupti_sys::metrics::DURATION), event.duration.0 as f64)]);
        // A counter has a record for each of its instances, such as each shader engine.
        for index in 0..count {
            let mut counter = 0;
            // SAFETY: the SDK passes that many records.
            let reading = unsafe { &*records.add(index) };
            // SAFETY: the pointer is to a live word.
            unsafe { sdk.rocprofiler_query_record_counter_id(reading.id, &mut counter) }.ok()?;
            state
                .metrics
                .get(&counter)
                .inspect(|metric| *sums.entry(**metric).or_default() += reading.counter_value);
        }
        for (metric, value) in sums.into_iter().filter(|(_, value)| value.is_finite()) {
            record(
                &mut thread.writer,
                &Event { kind: Kind::Counter { kernel: kernel.name, metric, value }, ..event },
            );
        }
        Some(())
    });
}
