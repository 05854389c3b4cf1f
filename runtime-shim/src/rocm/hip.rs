//! Records HIP's calls, on the program's own threads.

use super::api::{Function, Role, Route};
use super::device;
use super::jobs::{Job, JobId, Stream};
use super::tracer::{self, Tracer};
use crate::drivers::allocations::{Place, is_readable};
use crate::drivers::{hash_carefully, record};
use crate::recorder;
use crate::thread::{self, Thread};
use offscope_trace::definition::Unseen;
use offscope_trace::event::*;
use offscope_trace::units::{Bytes, CallId, DeviceId, Digest, Nanos, SiteId};
use rocprofiler_sys::ffi::*;
use rocprofiler_sys::hip::Payload;
use std::ffi::c_void;

/// The values of `hipMemcpyKind` that can concern a device.
const TO_DEVICE: u32 = 1;
const FROM_DEVICE: u32 = 2;
const BETWEEN_DEVICES: u32 = 3;
const BETWEEN_DEVICES_BY_ENGINE: u32 = 1024;
const BY_POINTERS: u32 = 4;

pub struct Open {
    pub call: CallId,
    pub site: SiteId,
    pub stream: Option<Stream>,
    /// Of a copy or fill, to which all the device's work in the call belongs.
    pub job: Option<JobId>,
    /// The kernels and copies that it has enqueued.
    pub parts: u32,
    pub takes_work: bool,
    pub is_launch: bool,
    pub is_graph: bool,
    operation: u32,
    start: Nanos,
    /// The event of a copy or fill, as the arguments describe it.
    work: Option<Event>,
}

pub unsafe extern "C" fn on_call(record: rocprofiler_callback_tracing_record_t, _: *mut u64, _: *mut c_void) {
    let Some((tracer, function)) =
        tracer::get().and_then(|tracer| Some((tracer, tracer.functions.get(&record.operation)?)))
    else {
        return;
    };
    // SAFETY: that is this kind's payload.
    let payload = unsafe { Payload::new(record.payload) };
    thread::with(|thread| match record.phase {
        ROCPROFILER_CALLBACK_PHASE_ENTER => enter(tracer, thread, record.operation, function, payload),
        _ => leave(tracer, thread, record.operation, function, payload),
    });
}

fn enter(tracer: &Tracer, thread: &mut Thread, operation: u32, function: &Function, payload: Payload) {
    let is_outermost = !thread.is_in_construct() && thread.rocm.open.is_empty();
    let Thread { writer, rocm, .. } = thread;
    let (role, current) = (function.role, DeviceId::rocm(rocm.device));
    let (call, site) = (writer.next_call(), rocm.site(operation, &function.name));
    let stream = function.stream.map(|at| (payload.argument(at), function.per_thread));
    let work = match role {
        Role::Copy(route) => copy(tracer, route, payload, current),
        Role::Fill { element } => {
            let bytes = Bytes(payload.argument(2).saturating_mul(element));
            Some((current, Kind::Fill { bytes })).filter(|_| bytes.0 > 0)
        }
        _ => None,
    };
    let (start, lane) = (writer.now(), Lane::Thread(writer.thread));
    let work = work.map(|(device, kind)| Event { start, duration: Nanos(0), call, site, lane, device, kind });
    if is_outermost {
        writer.mark_unfinished(site, start);
    }
    rocm.open.push(Open {
        call,
        site,
        stream,
        job: work.map(|event| tracer.jobs.open(Job::new(event, writer.thread, stream, DeviceId::NONE))),
        parts: 0,
        // The device's records tell of a copy whose arguments do not.
        takes_work: matches!(role, Role::Launch | Role::GraphLaunch | Role::Opaque | Role::Copy(_)),
        is_launch: role == Role::Launch,
        is_graph: role == Role::GraphLaunch,
        operation,
        start,
        work,
    });
}

/// The device and the event of a copy that concerns one.
fn copy(tracer: &Tracer, route: Route, payload: Payload, current: DeviceId) -> Option<(DeviceId, Kind)> {
    let [to, from] = [route.to, route.from].map(|at| at.map_or(0, |at| payload.argument(at)));
    let [destination, source] = tracer.allocations.places([to, from]);
    let [destination, source] = [(destination, route.to), (source, route.from)]
        .map(|(place, at)| at.map_or(Place { memory: Memory::Device, device: current }, |_| place));
    let kind = route.kind.map_err(|at| payload.argument(at) as u32);
    // HIP goes by the pointers, whatever the kind says. Memory that we have not seen allocated leaves only the kind.
    let direction = match (kind, destination.is_on_device(), source.is_on_device()) {
        (Err(BY_POINTERS), ..) if to == from && route.rows.is_none() => return None,
        (_, true, true)
        | (Ok(Direction::DeviceToDevice) | Err(BETWEEN_DEVICES | BETWEEN_DEVICES_BY_ENGINE), ..) => {
            Direction::DeviceToDevice
        }
        (_, true, false) | (Ok(Direction::ToDevice) | Err(TO_DEVICE), false, false) => Direction::ToDevice,
        (_, false, true) | (Ok(Direction::FromDevice) | Err(FROM_DEVICE), false, false) => {
            Direction::FromDevice
        }
        _ => return None,
    };
    let bytes = payload.argument(route.bytes).saturating_mul(route.rows.map_or(1, |at| payload.argument(at)));
    // The rows of a strided copy are no one range.
    let is_range = route.rows.is_none() && route.to.is_some() && route.from.is_some();
    let mapping = if is_range { device::addresses(direction, to, from) } else { Mapping::default() };
    let mut transfer = device::transfer(direction, bytes, mapping);
    let (own, other) =
        if direction == Direction::ToDevice { (destination, source) } else { (source, destination) };
    let device = if own.is_on_device() { own.device } else { current };
    if direction != Direction::DeviceToDevice {
        transfer.memory = other.memory;
    } else if other.is_on_device() && other.device != device {
        transfer.peer = other.device;
    }
    (bytes > 0).then_some((device, Kind::Transfer(transfer)))
}

fn leave(tracer: &Tracer, thread: &mut Thread, operation: u32, function: &Function, payload: Payload) {
    let end = thread.writer.now();
    let Some(open) = thread.rocm.open.pop_if(|open| open.operation == operation) else { return };
    if !thread.is_in_construct() && thread.rocm.open.is_empty() {
        thread.writer.mark_finished();
    }
    let Thread { writer, rocm, .. } = thread;
    let (Open { call, site, start, parts, .. }, role, succeeded) =
        (&open, function.role, payload.result() == 0);
    let (lane, mut device) = (Lane::Thread(writer.thread), DeviceId::rocm(rocm.device));
    let mut work =
        open.work.filter(|_| *parts > 0 || (succeeded && (open.stream.is_none() || !tracer.captures.any())));
    let kind = match role {
        _ if *parts > 0 && open.job.is_some() => Kind::Submit(Expects::Data),
        Role::Launch if *parts == 1 => Kind::Submit(Expects::Kernel),
        _ if *parts > 0 => Kind::Submit(Expects::Unknown),
        Role::EndCapture => {
            tracer.captures.end(payload.result());
            Kind::Call
        }
        _ if !succeeded => Kind::Call,
        Role::DeviceWait | Role::StreamWait | Role::EventWait => {
            tracer.jobs.waited(writer.thread, end, |_, on, stream| match role {
                Role::DeviceWait => on == device,
                _ => role == Role::StreamWait && stream == open.stream,
            });
            Kind::Wait
        }
        Role::SetDevice => {
            rocm.device = payload.argument(0) as u32;
            Kind::Call
        }
        _ => outcome(tracer, role, payload, &mut device),
    };
    let event = Event { start: *start, duration: end - *start, call: *call, site: *site, lane, device, kind };
    record(writer, &Event { device: work.map_or(device, |work| work.device), ..event });

    let mut digest = Digest::NONE;
    if let (Some(Event { kind: Kind::Transfer(transfer), .. }), Role::Copy(route)) = (&mut work, role) {
        let has_arrived = route.blocks && succeeded && transfer.direction != Direction::DeviceToDevice;
        if has_arrived {
            tracer.jobs.waited(writer.thread, end, |job, _, _| Some(job) == open.job);
        }
        if has_arrived && transfer.mapping.host_address != 0 && is_readable(transfer.memory) {
            digest = hash_carefully(writer, (*call, *site), device::host_range(transfer));
        }
        (transfer.digest, transfer.timing) =
            (digest, if has_arrived { Timing::Measured } else { Timing::Unknown });
    }
    open.job.inspect(|job| tracer.jobs.release(*job, digest, writer));
    // HIP makes small copies on the host, through the device's window.
    if let Some(work) = work.filter(|_| *parts == 0) {
        record(writer, &Event { duration: event.duration, ..work });
    }
}

/// What a call that has succeeded, and has enqueued nothing, has done. A free changes `device` to its memory's.
fn outcome(tracer: &Tracer, role: Role, payload: Payload, device: &mut DeviceId) -> Kind {
    let argument = |at| payload.argument(at);
    // SAFETY: the role says which arguments point to results, and the call has written them.
    let result = |at| unsafe { (argument(at) as *const u64).as_ref() }.copied().unwrap_or(0);
    if role == Role::Allocate(Memory::Managed) {
        let text = "the program uses managed memory, whose page migrations are not traced on AMD's GPUs";
        recorder::notice(Unseen::Transfers, text.into());
    }
    let (all, current) = (&tracer.allocations, *device);
    let place = |memory| Place { memory, device: current };
    match role {
        Role::Allocate(memory) => return all.allocated(result(0), argument(1), place(memory), 0),
        Role::AllocateHost => {
            return all.allocated(result(0), argument(1), place(Memory::Pinned), argument(2) as u32);
        }
        Role::AllocatePitched => {
            return all.allocated(result(0), result(1).saturating_mul(argument(3)), place(Memory::Device), 0);
        }
        Role::Pin => return all.allocated(argument(0), argument(1), place(Memory::Pinned), 0),
        Role::Free => return all.freed(argument(0), device),
        Role::Start(stage) => return Kind::Startup(stage),
        Role::Map => all.note(argument(0), argument(1), place(Memory::Device)),
        Role::Unmap => all.forget(argument(0), argument(1)),
        Role::BeginCapture => tracer.captures.begin(),
        _ => {}
    }
    Kind::Call
}
