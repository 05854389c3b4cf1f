//! How two back ends share one piece of work: OpenMP says what a driver call is for, and the
//! driver's back end records the work, once.

use crate::thread::Thread;
use offscope_trace::event::{Direction, Mapping};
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
    /// Where the runtime tells it.
    pub direction: Option<Direction>,
    pub trip_count: u64,
    /// Set by the driver's back end when it will record the kernel or copy in progress.
    pub delegated: bool,
    /// The contents of the copy in progress are not to be hashed.
    pub is_incomparable: bool,
}

/// A driver call, for a runtime that does not announce its operations.
#[derive(Clone, Copy)]
pub enum Request {
    Launch,
    /// With its sides, if one is the host.
    Copy(Option<Copy>),
    Memory,
    Other,
}

#[derive(Clone, Copy)]
pub struct Copy {
    pub direction: Direction,
    pub host_address: usize,
    pub device_address: u64,
    pub bytes: usize,
}

impl Thread {
    /// The construct for which this thread is calling a driver.
    #[inline(always)]
    pub fn scope(&mut self, request: Request) -> Option<&mut Scope> {
        self.openmp.scope().or_else(|| self.gomp.scope(&mut self.writer, request))
    }

    #[inline(always)]
    pub fn is_in_construct(&mut self) -> bool {
        self.openmp.current().is_some() || self.gomp.is_in_call()
    }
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
