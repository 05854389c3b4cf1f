//! The calls that a thread has in progress, and their launches.

mod hashing;
mod naming;
mod operations;
mod references;

use super::abi::Arrays;
use super::clauses::{Clause, Clauses};
use super::sites::{Known, Sites};
use super::{devices, ompt};
use crate::contents::Reading;
use crate::recorder::{self, Writer};
use crate::scope::{Scope, Step};
use offscope_trace::definition::Unseen;
use offscope_trace::event::{Expects, Extent, Geometry, Kernel, Kind, MapType, Startup, Timing};
use offscope_trace::units::{DeviceId, NameId, Nanos, SiteId};

pub use operations::{Action, DataOperation};

/// What began a call, and so what will end it.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Opener {
    #[default]
    Construct,
    Routine,
    /// OMPT announced a region that did not come through our functions.
    Region,
    /// An operation outside any call, as on a helper thread.
    Operation,
}

#[derive(Default)]
pub struct Call {
    pub scope: Scope,
    pub opener: Opener,
    /// As the program asks: zero leaves the choice to the runtime.
    pub teams: u32,
    pub threads: u32,
    /// Whether the clauses may be strided sections.
    pub is_update: bool,
    /// How the construct holds its data: one of the bits of `MapType` for that, or none.
    pub hold: u16,
    /// The clauses for which memory has been allocated or freed.
    changed: usize,
    /// The runtime has written a pointer into data on the device.
    attached: bool,
    /// The device address of its latest allocation.
    allocated: usize,
    reading: Option<Reading>,
    start: Nanos,
    kernel: NameId,
    launched: bool,
    loaded_image: bool,
    operation_start: Nanos,
    /// The buffer in which the runtime packs `firstprivate` variables.
    pack: usize,
    clauses: Clauses,
}

#[derive(Default)]
pub struct State {
    pub sites: Sites,
    /// Those past `depth` are over, and kept for their buffers.
    calls: Vec<Call>,
    depth: usize,
    told_untimed: bool,
    told_unconnected: bool,
}

impl State {
    #[inline(always)]
    pub fn current(&mut self) -> Option<&mut Call> {
        self.calls.get_mut(self.depth.wrapping_sub(1))
    }

    /// The construct for which this thread is calling a driver. On a CPU device, such a call is
    /// the kernel's own.
    #[inline(always)]
    pub fn scope(&mut self) -> Option<&mut Scope> {
        self.current().map(|call| &mut call.scope).filter(|scope| !devices::is_cpu(scope.device))
    }

    /// The kernel that is about to be launched, if that is on a CPU.
    pub fn kernel_on_cpu(&mut self) -> Option<crate::cpu::Identity> {
        let &mut Call { scope: Scope { call, site, device, .. }, kernel, .. } = self.current()?;
        devices::is_cpu(device).then_some(crate::cpu::Identity { call, site, device, kernel })
    }

    /// Whether the call in progress came through our functions, and so will return through them.
    pub fn will_close(&mut self) -> bool {
        self.current().is_some_and(|call| matches!(call.opener, Opener::Construct | Opener::Routine))
    }

    pub fn abandon_calls(&mut self) {
        self.calls.iter_mut().for_each(|call| call.reading = None);
        self.depth = 0;
    }

    /// # Safety
    /// The arrays have that many items, and last until the call is closed.
    #[inline(always)]
    pub unsafe fn open(
        &mut self,
        writer: &mut Writer,
        opener: Opener,
        known: Known,
        clauses: Option<(Arrays, usize)>,
    ) -> &mut Call {
        if self.depth == self.calls.len() {
            self.calls.push(Call::default());
        }
        let call = &mut self.calls[self.depth];
        self.depth += 1;
        let step = if ompt::is_connected() { Step::Preparing } else { Step::Running };
        call.scope = Scope { call: writer.next_call(), site: known.site, step, ..Scope::default() };
        (call.opener, call.kernel, call.teams, call.threads, call.pack) = (opener, known.kernel, 0, 0, 0);
        (call.is_update, call.launched, call.loaded_image) = (false, false, false);
        (call.hold, call.changed, call.attached, call.allocated) = (0, 0, false, 0);
        // SAFETY: as the caller promises.
        unsafe {
            call.clauses.reset(clauses.map(|(arrays, _)| arrays), clauses.map_or(0, |(_, count)| count))
        };
        call.start = writer.now();
        if self.depth == 1 && opener != Opener::Operation {
            writer.mark_unfinished(known.site, call.start);
        }
        call
    }

    /// Opens a call of which only OMPT tells.
    fn open_unseen(&mut self, writer: &mut Writer, opener: Opener) -> &mut Call {
        let known = Known { site: SiteId::NONE, kernel: NameId::NONE, function: None };
        // SAFETY: there are no arrays.
        unsafe { self.open(writer, opener, known, None) }
    }

    /// `ran` tells, for a target region, whether the runtime took it.
    #[inline(always)]
    pub fn close(&mut self, writer: &mut Writer, ran: Option<bool>) {
        let now = writer.now();
        let Some(call) = self.calls.get_mut(self.depth.wrapping_sub(1)) else { return };
        self.depth -= 1;
        if self.depth == 0 {
            writer.mark_finished();
        }
        call.get_going(writer);
        if ran == Some(false) {
            call.scope.record(writer, now..now, Kind::HostFallback { kernel: call.kernel });
        } else if ran == Some(true) && !call.launched && !call.scope.delegated {
            call.scope.record(writer, call.start..now, call.kernel_event(Timing::Unknown));
        }
        call.scope.record_inline(writer, call.start..now, Kind::Call);
        if !ompt::is_connected() && ran != Some(false) && !std::mem::replace(&mut self.told_unconnected, true)
        {
            ompt::explain_absence();
        }
    }

    #[inline(always)]
    pub fn begin_region(&mut self, writer: &mut Writer, device: DeviceId) {
        let call = match self.current() {
            Some(call)
                if call.opener == Opener::Construct && !call.launched && call.scope.step != Step::Launch =>
            {
                call
            }
            _ => self.open_unseen(writer, Opener::Region),
        };
        call.scope.device = device;
        call.get_going(writer);
    }

    #[inline(always)]
    pub fn end_region(&mut self, writer: &mut Writer) {
        match self.current() {
            Some(call) if call.opener == Opener::Region => self.close(writer, None),
            Some(call) if call.hold & (MapType::ENTER | MapType::EXIT) != 0 => {
                call.account_for_clauses(writer)
            }
            _ => {}
        }
    }

    pub fn image_loaded(&mut self, device: DeviceId) {
        if let Some(call) = self.current() {
            (call.loaded_image, call.scope.device, call.scope.step) = (true, device, Step::Preparing);
        }
    }

    pub fn add_component(&mut self, component: Clause) {
        if let Some(call) = self.current() {
            call.clauses.add(component);
        }
    }

    #[inline(always)]
    pub fn begin_launch(&mut self, writer: &mut Writer) {
        if let Some(call) = self.current() {
            (call.scope.step, call.scope.delegated) = (Step::Launch, false);
            call.account_for_clauses(writer);
            call.operation_start = writer.now();
        }
    }

    /// Returns the launch's start and end.
    #[inline(always)]
    pub fn end_launch(&mut self, writer: &mut Writer) -> Option<std::ops::Range<Nanos>> {
        let now = writer.now();
        let call = self.calls.get_mut(self.depth.wrapping_sub(1))?;
        (call.scope.step, call.launched) = (Step::Running, true);
        if call.scope.delegated {
            call.scope.record(writer, call.operation_start..now, Kind::Submit(Expects::Kernel));
        } else {
            let kernel = call.kernel_event(timing(call.scope.device, &mut self.told_untimed));
            call.scope.record_inline(writer, call.operation_start..now, kernel);
        }
        Some(call.operation_start..now)
    }
}

impl Call {
    #[inline(always)]
    fn kernel_event(&self, timing: Timing) -> Kind {
        let geometry = Geometry {
            teams: Extent::linear(self.teams),
            threads: Extent::linear(self.threads),
            trip_count: self.scope.trip_count,
            ..Geometry::default()
        };
        Kind::Kernel(Kernel { name: self.kernel, timing, in_graph: false, geometry })
    }

    /// Ends the preparation, which was start-up if it loaded an image.
    #[inline(always)]
    fn get_going(&mut self, writer: &mut Writer) {
        self.scope.step = Step::Running;
        if self.loaded_image {
            self.loaded_image = false;
            self.scope.record(writer, self.start..writer.now(), Kind::Startup(Startup::Image));
        }
    }
}

/// What timing the runtime's call has measured.
#[inline(always)]
fn timing(device: DeviceId, told: &mut bool) -> Timing {
    if devices::is_cpu(device) {
        return Timing::Measured;
    }
    if !std::mem::replace(told, true) {
        let text = "no vendor's tracer saw this GPU's work, so kernels and copies are counted but their durations are unknown";
        recorder::notice(Unseen::Nothing, text.into());
    }
    Timing::Unknown
}
