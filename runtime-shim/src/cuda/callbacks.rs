//! Records the driver's calls, on the program's own threads.

use super::counters::Turn;
use super::join::{Cause, Note, Purpose};
use super::landing::{Flight, News, Sides};
use super::memory;
use super::tracer::{self, Tracer};
use super::waits::{Covers, Wait};
use crate::guard::guarded;
use crate::os::stack::Paths;
use crate::scope::{Request, Step};
use crate::thread::{self, Thread};
use crate::{os, recorder};
use cupti_sys::calls::Role;
use cupti_sys::ffi::*;
use offscope_trace::event::{Event, Expects, Kind, Lane, Startup};
use offscope_trace::units::{CallId, DeviceId, NameId, Nanos, SiteId};
use std::ffi::c_void;

#[derive(Default)]
pub struct State {
    paths: Paths<SiteId>,
    /// The calls in progress: a host function or the driver may make one inside another.
    open: Vec<Open>,
    /// The context last used, by its unique id, and its device.
    context: Option<(u32, DeviceId)>,
    launch_data: NameId,
}

struct Open {
    correlation: u32,
    start: Nanos,
    call: CallId,
    site: SiteId,
    /// The construct that this call serves records the time.
    silent: bool,
    /// No construct or other call is around it.
    outermost: bool,
    expects: Expects,
    turn: Option<Turn>,
    /// Of a copy that is to be hashed.
    sides: Option<Sides>,
}

impl State {
    pub fn abandon_calls(&mut self) {
        self.open.clear();
    }
}

pub unsafe extern "C" fn on_callback(_: Handle, domain: u32, id: u32, data: *const c_void) {
    let Some(tracer) = tracer::get() else { return };
    if domain != CUPTI_CB_DOMAIN_DRIVER_API {
        // SAFETY: the other callbacks that are enabled are for resources.
        guarded(|| unsafe { on_resource(tracer, id, data.cast()) });
    } else if let Some(Some((name, role))) = tracer.functions.get(id as usize) {
        // SAFETY: that is this domain's data.
        let data = unsafe { &*data.cast::<CUpti_CallbackData>() };
        guarded(|| match (role, data.callbackSite) {
            (Role::StreamQuery { .. } | Role::Signal | Role::Variable(_), CUPTI_API_ENTER) => {}
            (Role::StreamQuery { .. } | Role::Signal | Role::Variable(_), _) => overhear(tracer, *role, data),
            (_, CUPTI_API_ENTER) => enter(tracer, id, name, *role, data),
            _ => leave(tracer, *role, data),
        });
    }
}

unsafe fn on_resource(tracer: &Tracer, id: u32, data: *const CUpti_ResourceData) {
    match id {
        CUPTI_CBID_RESOURCE_CU_INIT_FINISHED => recorder::startup_since(tracer.began, Startup::Runtime),
        // SAFETY: for a module the descriptor has this type, and lends the cubin.
        CUPTI_CBID_RESOURCE_MODULE_LOADED => unsafe {
            if let Some(module) = (*data).resourceDescriptor.cast::<CUpti_ModuleResourceData>().as_ref() {
                crate::images::load(module.pCubin.cast(), module.cubinSize);
            }
        },
        CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING => crate::os::unloads::note(),
        CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING => {
            // SAFETY: the data names the context.
            let context = unsafe { (*data).context };
            tracer.allocations.unpin_all(device_of(tracer, context));
            tracer.counters.iter().for_each(|counters| counters.release(context));
        }
        _ => {}
    }
}

#[inline(always)]
fn enter(tracer: &'static Tracer, id: u32, name: &str, role: Role, data: &CUpti_CallbackData) {
    // Images may be registered before the driver has devices to tell of.
    if role != Role::Start(Startup::Image) {
        tracer.prepare();
    }
    if role == Role::BeginCapture {
        tracer.captures.begin();
    }
    let turn = match (&tracer.counters, role) {
        (Some(counters), Role::Launch | Role::GraphLaunch | Role::BeginCapture) => {
            counters.take_turn(tracer, data, role == Role::Launch)
        }
        _ => None,
    };
    let capturing = tracer.captures.any();
    let note = thread::with(|thread| {
        let mut sides = match role {
            Role::Copy { route: Some(route), .. } if !capturing => {
                // SAFETY: a route says that there are these parameters.
                Sides::new(&tracer.allocations, route, unsafe { *data.functionParams.cast() })
            }
            _ => None,
        };
        // SAFETY: it is asked for only where the role says that the parameter is there.
        let size = || unsafe { *data.functionParams.cast::<usize>().add(2) };
        let expects = match role {
            Role::Launch if !capturing => Expects::Kernel,
            Role::Copy { sized, .. } if !capturing && (sized || sides.is_some()) && size() > 0 => {
                Expects::Data
            }
            _ => Expects::Unknown,
        };
        let mut cause = Cause {
            thread: thread.writer.thread,
            single: expects == Expects::Kernel,
            counted: turn.as_ref().is_some_and(Turn::counts),
            ..Cause::default()
        };
        let outermost = !thread.is_in_construct() && thread.cuda.open.is_empty();
        let silent = join_construct(thread, role, &mut sides, &mut cause).unwrap_or_else(|| {
            (cause.call, cause.site) = (thread.writer.next_call(), site(&mut thread.cuda, id, name));
            false
        });
        if let Some(sides) = sides.as_ref().filter(|_| cause.mapping.device_address == 0) {
            cause.mapping.host_address = sides.host.start as u64;
            cause.mapping.device_address = sides.device_address;
        }
        sides = sides.filter(|sides| sides.are_readable() && thread.writer.hasher.is_some());
        cause.is_hashed = sides.is_some();
        cause.submitted = thread.writer.now();
        if outermost {
            thread.writer.mark_unfinished(cause.site, cause.submitted);
        }
        let expects = if cause.purpose == Purpose::Startup { Expects::Unknown } else { expects };
        thread.cuda.open.push(Open {
            correlation: data.correlationId,
            start: cause.submitted,
            call: cause.call,
            site: cause.site,
            silent,
            outermost,
            expects,
            turn,
            sides,
        });
        matches!(role, Role::Launch | Role::GraphLaunch | Role::Copy { .. } | Role::Batch).then_some(cause)
    });
    if let Some(cause) = note.flatten() {
        tracer.joiner.note(Note::Submitted(data.correlationId, cause));
        if !capturing && tracer.buffers.overflows_with(cause.site) {
            tracer.fetch();
        }
    }
}

/// Makes the call part of the construct in progress, if there is one. Returns whether the
/// construct records the call's time itself.
#[inline(always)]
fn join_construct(
    thread: &mut Thread,
    role: Role,
    sides: &mut Option<Sides>,
    cause: &mut Cause,
) -> Option<bool> {
    let scope = thread.scope(match role {
        Role::Launch => Request::Launch,
        Role::Copy { .. } => Request::Copy(sides.as_ref().map(Sides::copy)),
        Role::Allocate(_) | Role::AllocateHost | Role::Free => Request::Memory,
        _ => Request::Other,
    })?;
    sides.take_if(|_| scope.is_incomparable);
    (cause.call, cause.site, cause.device) = (scope.call, scope.site, scope.device);
    Some(match (role, scope.step) {
        (Role::Launch | Role::Copy { .. }, Step::Preparing) => {
            cause.purpose = Purpose::Startup;
            false
        }
        (Role::Launch, step) => {
            (cause.trip_count, scope.delegated) = (scope.trip_count, true);
            step == Step::Launch
        }
        (Role::Copy { .. }, Step::Copy) => {
            cause.mapping = scope.mapping;
            !std::mem::replace(&mut scope.delegated, true)
        }
        (Role::Copy { .. }, Step::Launch) => {
            if thread.cuda.launch_data == NameId::NONE {
                thread.cuda.launch_data = recorder::name(offscope_trace::names::LAUNCH_ENVIRONMENT);
            }
            cause.mapping.variable = thread.cuda.launch_data;
            false
        }
        (Role::Allocate(_) | Role::AllocateHost | Role::Free, Step::Memory) => true,
        _ => false,
    })
}

#[inline(always)]
fn site(state: &mut State, id: u32, name: &str) -> SiteId {
    state.paths.identify(id, |path| crate::callers::site(name, path, &["libcupti", "libcuda."]))
}

#[inline(always)]
fn leave(tracer: &Tracer, role: Role, data: &CUpti_CallbackData) {
    let succeeded = result(data) == 0;
    if role == Role::EndCapture {
        tracer.captures.end(result(data));
    } else if role == Role::BeginCapture && !succeeded {
        tracer.captures.cancel();
    }
    let closed = thread::with(|thread| {
        let end = thread.writer.now();
        let open = thread.cuda.open.pop_if(|open| open.correlation == data.correlationId)?;
        if open.outermost {
            thread.writer.mark_finished();
        }
        let mut device = device(tracer, &mut thread.cuda, data);
        let kind = match role {
            _ if !succeeded => Kind::Call,
            Role::Launch | Role::GraphLaunch | Role::Copy { .. } | Role::Batch => Kind::Submit(open.expects),
            Role::ContextWait { .. } | Role::StreamWait { .. } | Role::EventWait => Kind::Wait,
            Role::Start(stage) => Kind::Startup(stage),
            // SAFETY: the call succeeded with these parameters.
            _ => unsafe { memory::outcome(tracer, role, data.functionParams.cast(), &mut device) },
        };
        if open.silent {
            thread.gomp.memory_changed(&mut thread.writer, open.start..end, &kind);
        } else {
            let lane = Lane::Thread(thread.writer.thread);
            thread.writer.record(&Event {
                start: open.start,
                duration: end - open.start,
                call: open.call,
                site: open.site,
                lane,
                device,
                kind,
            });
        }
        Some((open, end, thread.writer.thread))
    });
    let Some((open, end, thread)) = closed.flatten() else { return };
    if let Some(turn) = open.turn.filter(Turn::counts) {
        tracer.joiner.note(Note::Counted(data.correlationId, end, turn.finish()));
    }
    if !succeeded || role == Role::Launch {
        return;
    }
    let finished = covered_by(tracer, role, data);
    // Before any hashing, since a record that is delivered meanwhile needs it.
    if let Some(covers) = finished {
        tracer.joiner.note(Note::Waited(Wait { thread, start: open.start, end, covers }));
    }
    let within = (open.call, open.site);
    let own = News { asked: Some(open.start), finished, thread: Some(thread) };
    match role {
        Role::Batch | Role::Copy { is_opaque: true, .. } => land(tracer, &News::DOUBT, within),
        Role::EventWait => land(tracer, &News { thread: None, ..own }, within),
        Role::Copy { has_stream: false, .. }
        | Role::ContextWait { .. }
        | Role::StreamWait { .. }
        | Role::Free => land(tracer, &own, within),
        _ => {}
    }
    if let (Some(sides), Role::Copy { route: Some(route), has_stream, .. }) = (open.sides, role) {
        // A copy may go to a stream of another context. No wait in the current one ends it.
        let covers = has_stream.then(|| match stream_at(tracer, data, 3, route.per_thread) {
            Some(stream) => [Covers::Context(data.contextUid), stream],
            None => [Covers::Call(data.correlationId); 2],
        });
        let flight = Flight { correlation: data.correlationId, thread, submitted: end, sides, covers };
        thread::with(|thread| tracer.landing.depart(flight, &mut thread.writer, within, &tracer.joiner));
    }
    if finished.is_some() && tracer.has_finished() {
        tracer.fetch();
    }
}

/// Follows a call that is not recorded.
fn overhear(tracer: &Tracer, role: Role, data: &CUpti_CallbackData) {
    let news = match role {
        _ if result(data) != 0 => return,
        Role::Variable(_) => {
            // SAFETY: the call succeeded with these parameters.
            unsafe {
                memory::outcome(
                    tracer,
                    role,
                    data.functionParams.cast(),
                    &mut device_of(tracer, data.context),
                )
            };
            return;
        }
        _ if !tracer.landing.has_flights() => return,
        Role::StreamQuery { per_thread } => News {
            asked: None,
            finished: stream_at(tracer, data, 0, per_thread),
            thread: Some(os::thread_id()),
        },
        _ => News::DOUBT,
    };
    land(tracer, &news, (CallId::NONE, SiteId::NONE));
}

#[inline(always)]
fn land(tracer: &Tracer, news: &News, within: (CallId, SiteId)) {
    if tracer.landing.has_flights() {
        thread::with(|thread| tracer.landing.land(news, &mut thread.writer, within, &tracer.joiner));
    }
}

#[inline(always)]
fn result(data: &CUpti_CallbackData) -> u32 {
    // SAFETY: on the way out, CUPTI points to the `CUresult`.
    unsafe { data.functionReturnValue.as_ref() }.copied().unwrap_or(0)
}

/// The work that has certainly finished when this call returns.
#[inline(always)]
fn covered_by(tracer: &Tracer, role: Role, data: &CUpti_CallbackData) -> Option<Covers> {
    match role {
        Role::Copy { waits: true, .. } => Some(Covers::Call(data.correlationId)),
        Role::ContextWait { is_named } => {
            // SAFETY: the role says that the parameter is there.
            let named = is_named.then(|| unsafe { *data.functionParams.cast::<Handle>() });
            named
                .is_none_or(|context| context.is_null() || context == data.context)
                .then_some(Covers::Context(data.contextUid))
        }
        Role::StreamWait { per_thread } => stream_at(tracer, data, 0, per_thread),
        _ => None,
    }
}

/// The stream that the call's role says is this parameter. `None` for one of another context.
fn stream_at(
    tracer: &Tracer,
    data: &CUpti_CallbackData,
    parameter: usize,
    per_thread: bool,
) -> Option<Covers> {
    let mut id = 0;
    // SAFETY: the parameter is a stream, which the call has just used.
    unsafe {
        let stream = *data.functionParams.cast::<Handle>().add(parameter);
        tracer.cupti.cuptiGetStreamIdEx(data.context, stream, per_thread.into(), &mut id).ok()?;
    }
    Some(Covers::Stream(data.contextUid, id))
}

#[inline(always)]
fn device(tracer: &Tracer, state: &mut State, data: &CUpti_CallbackData) -> DeviceId {
    match state.context {
        Some((context, device)) if context == data.contextUid => device,
        _ if data.context.is_null() => DeviceId::NONE,
        _ => state.context.insert((data.contextUid, device_of(tracer, data.context))).1,
    }
}

fn device_of(tracer: &Tracer, context: Handle) -> DeviceId {
    let mut ordinal = 0;
    // SAFETY: CUPTI named this context, and checks that it still exists.
    let found = unsafe { tracer.cupti.cuptiGetDeviceId(context, &mut ordinal) };
    found.map_or(DeviceId::NONE, |()| DeviceId::cuda(ordinal))
}
