//! One call of the program's, on its own thread.

use crate::os::stack::Paths;
use crate::recorder::Writer;
use crate::{callers, thread};
use offscope_trace::event::{Event, Kind, Lane};
use offscope_trace::units::{CallId, DeviceId, Nanos, SiteId};

#[derive(Default)]
pub struct State {
    paths: Paths<SiteId>,
}

/// One of OpenCL's, with its place in the dispatch table.
#[derive(Clone, Copy)]
pub struct Function {
    pub place: u32,
    pub name: &'static str,
}

#[derive(Clone, Copy)]
pub struct Call {
    pub id: CallId,
    pub site: SiteId,
    pub start: Nanos,
}

impl Call {
    /// `None` where tracing is off.
    #[inline(always)]
    pub fn begin(function: Function) -> Option<Self> {
        thread::with(|thread| {
            let (state, writer) = (&mut thread.opencl, &mut thread.writer);
            let learn = |path: &[usize]| callers::site(function.name, path, &["libOpenCL"]);
            let site = state.paths.identify(function.place, learn);
            let call = Self { id: writer.next_call(), site, start: writer.now() };
            writer.mark_unfinished(site, call.start);
            call
        })
    }

    /// Runs the function beneath. `finish` gets its result, and when it returned.
    #[inline(always)]
    pub fn around<R: Copy>(
        function: Function,
        run: impl FnOnce() -> R,
        finish: impl FnOnce(&mut Writer, Self, Nanos, R),
    ) -> R {
        let (call, result) = (Self::begin(function), run());
        if let Some(call) = call {
            thread::with(|thread| {
                let end = thread.writer.now();
                thread.writer.mark_finished();
                finish(&mut thread.writer, call, end, result)
            });
        }
        result
    }

    /// As [`Self::around`], for a call that is one event of no device.
    pub fn plain<R: Copy>(function: Function, kind: Kind, run: impl FnOnce() -> R) -> R {
        Self::around(function, run, |writer, call, end, _| call.record(writer, end, DeviceId::NONE, kind))
    }

    #[inline(always)]
    pub fn record(self, writer: &mut Writer, end: Nanos, device: DeviceId, kind: Kind) {
        let (Self { id: call, site, start }, lane) = (self, Lane::Thread(writer.thread));
        writer.record(&Event { start, duration: end - start, call, site, lane, device, kind });
    }
}
