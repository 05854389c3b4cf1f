//! Reads hardware counters over one kernel at a time, with CUPTI's range profiler.

use crate::ffi::*;
use crate::metrics::{self, Plan};
use crate::{Cupti, Status};
use std::ffi::CStr;

/// Plans the metrics for a device of a driver that has been started.
pub fn plan_for(cupti: &'static Cupti, device: u32, wanted: &[String]) -> Result<Plan, metrics::Error> {
    cupti.load_counter_libraries();
    let mut params = CUpti_Device_GetChipName_Params { deviceIndex: device as usize, ..Params::new() };
    // SAFETY: the parameters hold no pointers of ours, and the chip's name is a static C string.
    let chip = unsafe {
        cupti.cuptiProfilerInitialize(&mut Params::new())?;
        cupti.cuptiDeviceGetChipName(&mut params)?;
        CStr::from_ptr(params.pChipName)
    };
    Plan::new(cupti, &chip.to_string_lossy(), wanted)
}

/// The range profiler on one context.
pub struct Session {
    cupti: &'static Cupti,
    object: Handle,
    image: Vec<u8>,
    pub plan: Plan,
}

// SAFETY: the profiler belongs to a context, not to a thread.
unsafe impl Send for Session {}

impl Session {
    /// # Safety
    /// `context` is a CUDA context that outlives the session.
    pub unsafe fn new(cupti: &'static Cupti, context: Handle, plan: Plan) -> Result<Self, Status> {
        let mut enable = CUpti_RangeProfiler_Enable_Params { ctx: context, ..Params::new() };
        // SAFETY: as the caller promises.
        unsafe { cupti.cuptiRangeProfilerEnable(&mut enable) }?;
        let mut session = Self { cupti, object: enable.pRangeProfilerObject, image: Vec::new(), plan };
        let names = session.plan.name_pointers();
        let mut size = CUpti_RangeProfiler_GetCounterDataSize_Params {
            pRangeProfilerObject: session.object,
            pMetricNames: names.as_ptr(),
            numMetrics: names.len(),
            maxNumOfRanges: 1,
            maxNumRangeTreeNodes: 1,
            ..Params::new()
        };
        // SAFETY: the names outlive the call.
        unsafe { cupti.cuptiRangeProfilerGetCounterDataSize(&mut size) }?;
        session.image.resize(size.counterDataSize, 0);
        Ok(session)
    }

    /// Counts the next kernel, whose launch then returns only when it has finished.
    pub fn start(&mut self) -> Result<(), Status> {
        let (cupti, object) = (self.cupti, self.object);
        // SAFETY: the image and the configuration have the stated sizes and live with the session.
        unsafe {
            cupti.cuptiRangeProfilerCounterDataImageInitialize(
                &mut CUpti_RangeProfiler_CounterDataImage_Initialize_Params {
                    pRangeProfilerObject: object,
                    counterDataSize: self.image.len(),
                    pCounterData: self.image.as_mut_ptr(),
                    ..Params::new()
                },
            )?;
            cupti.cuptiRangeProfilerSetConfig(&mut CUpti_RangeProfiler_SetConfig_Params {
                pRangeProfilerObject: object,
                configSize: self.plan.config.len(),
                pConfig: self.plan.config.as_ptr(),
                counterDataImageSize: self.image.len(),
                pCounterDataImage: self.image.as_mut_ptr(),
                range: AUTO_RANGE,
                // With a plan of one pass nothing is replayed. In the other modes the kernel keeps
                // the activity tracer's own instructions, which are then counted with it.
                replayMode: KERNEL_REPLAY,
                maxRangesPerPass: 1,
                numNestingLevels: 1,
                minNestingLevel: 1,
                targetNestingLevel: 1,
                ..Params::new()
            })?;
            cupti.cuptiRangeProfilerStart(&mut CUpti_RangeProfiler_Start_Params {
                pRangeProfilerObject: object,
                ..Params::new()
            })
        }
    }

    /// The plan's metrics, in its order. `None` where no kernel ran.
    pub fn stop(&mut self) -> Result<Option<Vec<f64>>, Status> {
        let (cupti, object) = (self.cupti, self.object);
        let mut info = CUpti_RangeProfiler_GetCounterDataInfo_Params {
            pCounterDataImage: self.image.as_ptr(),
            counterDataImageSize: self.image.len(),
            ..Params::new()
        };
        // SAFETY: as in `start`.
        unsafe {
            cupti.cuptiRangeProfilerStop(&mut CUpti_RangeProfiler_Stop_Params {
                pRangeProfilerObject: object,
                ..Params::new()
            })?;
            cupti.cuptiRangeProfilerDecodeData(&mut CUpti_RangeProfiler_DecodeData_Params {
                pRangeProfilerObject: object,
                ..Params::new()
            })?;
            cupti.cuptiRangeProfilerGetCounterDataInfo(&mut info)?;
        }
        (info.numTotalRanges > 0).then(|| self.plan.evaluate(&self.image)).transpose()
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let mut params =
            CUpti_RangeProfiler_Disable_Params { pRangeProfilerObject: self.object, ..Params::new() };
        // SAFETY: the object is live, and not used again.
        let _ = unsafe { self.cupti.cuptiRangeProfilerDisable(&mut params) };
    }
}
