//! How two back ends share one piece of work: OpenMP says what a driver call is for, and the
//! driver's back end records the work, once.

use offscope_trace::event::Mapping;
use offscope_trace::units::{CallId, DeviceId, SiteId};

/// A construct in progress on this thread.
#[derive(Clone, Copy, Default)]
pub struct Scope {
    pub call: CallId,
    pub site: SiteId,
    pub device: DeviceId,
    pub step: Step,
    /// Of the copy in progress.
    pub mapping: Mapping,
    pub trip_count: u64,
    /// Set by the driver's back end when it will record the kernel or copy in progress.
    pub delegated: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Step {
    /// Before the construct's own work: the runtime may be setting up the device.
    #[default]
    Preparing,
    /// Between operations, or where the runtime does not announce them.
    Running,
    /// Allocating or freeing, which the construct records itself.
    Memory,
    Copy,
    Launch,
}
