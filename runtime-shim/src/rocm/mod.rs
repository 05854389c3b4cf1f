//! The back end for AMD's GPUs, on rocprofiler-sdk. It has not yet run on hardware.
//!
//! The `tracer` starts when the first of ROCm's runtimes does. On the program's threads, `hip`
//! records each call, and `device` each kernel or copy that is enqueued, for that call or for an
//! OpenMP construct. The runtime's own thread tells `device` when they have finished, and `jobs`
//! then makes one event of all that was done for one purpose.
//!
//! Only the SDK's callbacks are used, and none of its buffers. Nothing is left to flush at the end,
//! and a kill loses only work that has not finished.

mod api;
mod code;
mod counters;
mod device;
mod downloads;
mod hip;
mod jobs;
mod tracer;

use crate::os::stack::Paths;
use crate::recorder::Writer;
use offscope_trace::units::{Nanos, SiteId};

#[derive(Default)]
pub struct State {
    paths: Paths<SiteId>,
    /// The HIP calls in progress.
    open: Vec<hip::Open>,
    /// HIP's current device.
    device: u32,
    /// When the wait for a signal began.
    waiting: Nanos,
    downloads: downloads::Downloads,
}

impl State {
    pub fn abandon_calls(&mut self, writer: &mut Writer) {
        self.open.clear();
        self.device = 0;
        self.downloads.abandon(writer);
    }

    /// An OpenMP construct is returning to the program.
    #[inline(always)]
    pub fn end_construct(&mut self, writer: &mut Writer) {
        self.downloads.land(writer);
    }

    /// `key` stands for `api`.
    fn site(&mut self, key: u32, api: &str) -> SiteId {
        const BETWEEN: [&str; 3] = ["librocprofiler-", "libamdhip64", "libhsa-runtime"];
        self.paths.identify(key, |path| crate::callers::site(api, path, &BETWEEN))
    }
}
