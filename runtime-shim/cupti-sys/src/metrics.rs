//! Turns names of metrics into a plan that one pass can collect. This needs no GPU.

use crate::ffi::*;
use crate::{Cupti, Status};
use std::ffi::{CStr, CString, c_char};

/// Leads every plan: a counted kernel has no other clock.
pub const DURATION: &str = "gpu__time_duration.sum";
pub const DRAM_READ: &str = "dram__bytes_read.sum";
pub const DRAM_WRITTEN: &str = "dram__bytes_write.sum";
pub const DRAM_THROUGHPUT: &str = "dram__throughput.avg.pct_of_peak_sustained_elapsed";
pub const OCCUPANCY: &str = "sm__warps_active.avg.pct_of_peak_sustained_active";
pub const INSTRUCTIONS: &str = "smsp__inst_executed.sum";
pub const GLOBAL_ATOMICS: &str = "l1tex__t_requests_pipe_lsu_mem_global_op_atom.sum";
pub const GLOBAL_REDUCTIONS: &str = "l1tex__t_requests_pipe_lsu_mem_global_op_red.sum";
pub const SHARED_ATOMICS: &str = "smsp__inst_executed_op_shared_atom.sum";
/// The busiest slice of L2. Contention on one address loads one slice, which the mean would hide.
pub const BUSIEST_ATOMIC_UNIT: &str = "lts__d_atomic_input_cycles_active.max.pct_of_peak_sustained_elapsed";

/// What the name `default` stands for.
pub const DEFAULT: [&str; 12] = [
    DRAM_READ,
    DRAM_WRITTEN,
    DRAM_THROUGHPUT,
    OCCUPANCY,
    INSTRUCTIONS,
    GLOBAL_ATOMICS,
    GLOBAL_REDUCTIONS,
    SHARED_ATOMICS,
    "lts__t_sectors_op_atom.sum",
    "lts__t_sectors_op_red.sum",
    "lts__d_atomic_input_cycles_active.avg.pct_of_peak_sustained_elapsed",
    BUSIEST_ATOMIC_UNIT,
];

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Cupti(#[from] Status),
    #[error("{chip} has no metric {name:?}. Did you mean {}?", suggestions.join(", or "))]
    Unknown { chip: String, name: String, suggestions: Vec<String> },
    #[error(
        "these metrics need {passes} passes on {chip}, and offscope never runs a kernel twice. \
         {culprit} is the first that does not fit{}",
        if *alone { ", even alone" } else { " beside those before it: collect it in another run" }
    )]
    Passes { chip: String, passes: usize, culprit: String, alone: bool },
}

/// Metrics that fit one pass on one chip.
pub struct Plan {
    host: Host,
    names: Vec<CString>,
    pub(crate) config: Vec<u8>,
}

impl Plan {
    pub fn new(cupti: &'static Cupti, chip: &str, wanted: &[String]) -> Result<Self, Error> {
        cupti.load_counter_libraries();
        let mut names = vec![DURATION.to_owned()];
        for name in wanted {
            let name = name.to_lowercase();
            let expanded = if name == "default" { DEFAULT.map(str::to_owned).to_vec() } else { vec![name] };
            for name in expanded {
                if !names.contains(&name) {
                    names.push(name);
                }
            }
        }
        match Self::schedule(cupti, chip, &names) {
            Ok((plan, 1)) => Ok(plan),
            outcome => Err(Self::explain(cupti, chip, &names, outcome.map(|(_, passes)| passes))?),
        }
    }

    pub fn names(&self) -> impl Iterator<Item = std::borrow::Cow<'_, str>> {
        self.names.iter().map(|name| name.to_string_lossy())
    }

    pub(crate) fn name_pointers(&self) -> Vec<*const c_char> {
        self.names.iter().map(|name| name.as_ptr()).collect()
    }

    /// The value of each metric in the first range of a counter data image.
    pub(crate) fn evaluate(&self, image: &[u8]) -> Result<Vec<f64>, Status> {
        let (names, mut values) = (self.name_pointers(), vec![0.0; self.names.len()]);
        let mut params = CUpti_Profiler_Host_EvaluateToGpuValues_Params {
            pHostObject: self.host.object,
            pCounterDataImage: image.as_ptr(),
            counterDataImageSize: image.len(),
            ppMetricNames: names.as_ptr(),
            numMetrics: names.len(),
            pMetricValues: values.as_mut_ptr(),
            ..Params::new()
        };
        // SAFETY: the buffers have the stated lengths and outlive the call.
        unsafe { self.host.cupti.cuptiProfilerHostEvaluateToGpuValues(&mut params) }?;
        Ok(values)
    }

    /// A plan, and the number of passes that it needs.
    fn schedule(cupti: &'static Cupti, chip: &str, names: &[String]) -> Result<(Self, usize), Status> {
        let names = names.iter().map(|name| c_string(name)).collect();
        let mut plan = Self { host: Host::new(cupti, chip)?, names, config: Vec::new() };
        let (object, pointers) = (plan.host.object, plan.name_pointers());
        // SAFETY: the host object is live; the buffers have the stated lengths and outlive the calls.
        unsafe {
            cupti.cuptiProfilerHostConfigAddMetrics(&mut CUpti_Profiler_Host_ConfigAddMetrics_Params {
                pHostObject: object,
                ppMetricNames: pointers.as_ptr(),
                numMetrics: pointers.len(),
                ..Params::new()
            })?;
            let mut size =
                CUpti_Profiler_Host_GetConfigImageSize_Params { pHostObject: object, ..Params::new() };
            cupti.cuptiProfilerHostGetConfigImageSize(&mut size)?;
            plan.config.resize(size.configImageSize, 0);
            cupti.cuptiProfilerHostGetConfigImage(&mut CUpti_Profiler_Host_GetConfigImage_Params {
                pHostObject: object,
                configImageSize: plan.config.len(),
                pConfigImage: plan.config.as_mut_ptr(),
                ..Params::new()
            })?;
            let mut passes = CUpti_Profiler_Host_GetNumOfPasses_Params {
                configImageSize: plan.config.len(),
                pConfigImage: plan.config.as_mut_ptr(),
                ..Params::new()
            };
            cupti.cuptiProfilerHostGetNumOfPasses(&mut passes)?;
            Ok((plan, passes.numOfPasses))
        }
    }

    /// Finds the name to blame for a list that failed, or that needs several passes.
    fn explain(
        cupti: &'static Cupti,
        chip: &str,
        names: &[String],
        outcome: Result<usize, Status>,
    ) -> Result<Error, Status> {
        let host = Host::new(cupti, chip)?;
        let passes_of = |names: &[String]| Self::schedule(cupti, chip, names).map(|(_, passes)| passes);
        let chip = chip.to_owned();
        match outcome {
            Err(status) => {
                let wrong =
                    names.iter().find(|name| passes_of(std::slice::from_ref(name)).is_err()).ok_or(status)?;
                Ok(Error::Unknown { chip, name: wrong.clone(), suggestions: host.suggest(wrong)? })
            }
            Ok(passes) => {
                let last = names.len() - 1;
                let at = (0..last).find(|at| passes_of(&names[..=*at]) != Ok(1)).unwrap_or(last);
                let alone = passes_of(&names[at..=at])? > 1;
                Ok(Error::Passes { chip, passes, culprit: names[at].clone(), alone })
            }
        }
    }
}

/// CUPTI's knowledge of one chip.
struct Host {
    cupti: &'static Cupti,
    object: Handle,
}

// SAFETY: a host object is not tied to the thread that made it.
unsafe impl Send for Host {}

impl Host {
    fn new(cupti: &'static Cupti, chip: &str) -> Result<Self, Status> {
        let chip = c_string(chip);
        let mut params = CUpti_Profiler_Host_Initialize_Params { pChipName: chip.as_ptr(), ..Params::new() };
        // SAFETY: the name outlives the call.
        unsafe { cupti.cuptiProfilerHostInitialize(&mut params) }?;
        Ok(Self { cupti, object: params.pHostObject })
    }

    /// The three full names that are most like `wrong`.
    fn suggest(&self, wrong: &str) -> Result<Vec<String>, Status> {
        let (wrong_base, wrong_suffix) = wrong.split_at(wrong.find('.').unwrap_or(wrong.len()));
        let wrong_suffix = if wrong_suffix.is_empty() { ".sum" } else { wrong_suffix };
        let mut bases = Vec::new();
        // Counters, ratios and throughputs.
        for kind in 0..3 {
            let mut params = CUpti_Profiler_Host_GetBaseMetrics_Params {
                pHostObject: self.object,
                metricType: kind,
                ..Params::new()
            };
            // SAFETY: CUPTI returns that many C strings, which live as long as the host object.
            let names = unsafe {
                self.cupti.cuptiProfilerHostGetBaseMetrics(&mut params)?;
                strings(params.ppMetricNames, params.numMetrics)
            };
            bases
                .extend(names.into_iter().map(|name| (strsim::sorensen_dice(&name, wrong_base), name, kind)));
        }
        bases.sort_by(|a, b| b.0.total_cmp(&a.0));
        let complete = |(_, base, kind): &(f64, String, u32)| {
            let name = c_string(base);
            let mut params = CUpti_Profiler_Host_GetSubMetrics_Params {
                pHostObject: self.object,
                metricType: *kind,
                pMetricName: name.as_ptr(),
                ..Params::new()
            };
            // SAFETY: as above; the name outlives the call.
            let suffixes = unsafe {
                self.cupti.cuptiProfilerHostGetSubMetrics(&mut params)?;
                strings(params.ppSubMetrics, params.numOfSubmetrics)
            };
            let nearest = suffixes.into_iter().min_by_key(|suffix| strsim::levenshtein(suffix, wrong_suffix));
            Ok(format!("{base}{}", nearest.unwrap_or_default()))
        };
        bases.iter().take(3).map(complete).collect()
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        let mut params =
            CUpti_Profiler_Host_Deinitialize_Params { pHostObject: self.object, ..Params::new() };
        // SAFETY: the object is live, and not used again.
        let _ = unsafe { self.cupti.cuptiProfilerHostDeinitialize(&mut params) };
    }
}

fn c_string(text: &str) -> CString {
    CString::new(text).unwrap_or_default()
}

/// # Safety
/// `list` points to `count` C strings.
unsafe fn strings(list: *const *const c_char, count: usize) -> Vec<String> {
    // SAFETY: as the caller promises.
    (0..count).map(|i| unsafe { CStr::from_ptr(*list.add(i)) }.to_string_lossy().into_owned()).collect()
}
