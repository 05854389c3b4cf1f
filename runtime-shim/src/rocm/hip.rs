//! Records HIP's calls, on the program's own threads.

use super::api::{Function, Role, Route};
use super::device::{self, record};
use super::jobs::{Job, JobId, Stream};
use super::landing;
use super::tracer::{self, Tracer};
use crate::guard::lock;
use crate::recorder;
use crate::thread::{self, Thread};
use offscope_trace::definition::Unseen;
use offscope_trace::event::*;
use offscope_trace::units::{Bytes, CallId, DeviceId, Digest, Nanos, SiteId};
use rocprofiler_sys::ffi::*;
use rocprofiler_sys::hip::Payload;
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;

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

/// The end, kind and device of each allocation, by its start.
#[derive(Default)]
pub struct Allocations(Mutex<BTreeMap<u64, (u64, Memory, DeviceId)>>);

impl Allocations {
    fn holding(&self, address: u64) -> (Memory, DeviceId) {
        let all = lock(&self.0);
        let holder = all.range(..=address).next_back().filter(|(_, (end, ..))| address < *end);
        holder.map_or((Memory::Pageable, DeviceId::NONE), |(_, (_, memory, device))| (*memory, *device))
    }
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
        takes_work: matches!(role, Role::Launch | Role::GraphLaunch | Role::Opaque),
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
    let side = |address, at: Option<usize>| {
        at.map_or((Memory::Device, current), |_| tracer.allocations.holding(address))
    };
    let (destination, source) = (side(to, route.to), side(from, route.from));
    let is_device = |(memory, _): (Memory, DeviceId)| matches!(memory, Memory::Device | Memory::Pooled);
    // HIP goes by the pointers, whatever the kind says. Memory that we have not seen allocated leaves only the kind.
    let direction = match (
        route.kind.map_err(|at| payload.argument(at) as u32),
        is_device(destination),
        is_device(source),
    ) {
        (_, true, true) | (Ok(Direction::DeviceToDevice) | Err(3), ..) => Direction::DeviceToDevice,
        (_, true, false) | (Ok(Direction::ToDevice) | Err(1), false, false) => Direction::ToDevice,
        (_, false, true) | (Ok(Direction::FromDevice) | Err(2), false, false) => Direction::FromDevice,
        _ => return None,
    };
    let bytes = payload.argument(route.bytes).saturating_mul(route.rows.map_or(1, |at| payload.argument(at)));
    // The rows of a strided copy are no one range.
    let is_range = route.rows.is_none() && route.to.is_some() && route.from.is_some();
    let mapping = if is_range { device::addresses(direction, to, from) } else { Mapping::default() };
    let mut transfer = device::transfer(direction, bytes, mapping);
    let (own, other) =
        if direction == Direction::ToDevice { (destination, source) } else { (source, destination) };
    let device = if is_device(own) { own.1 } else { current };
    if direction != Direction::DeviceToDevice {
        transfer.memory = other.0;
    } else if is_device(other) && other.1 != device {
        transfer.peer = other.1;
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
        (&open, function.role, payload.has_succeeded());
    let (lane, mut device) = (Lane::Thread(writer.thread), DeviceId::rocm(rocm.device));
    let mut work = open.work.filter(|_| {
        *parts > 0 || (succeeded && (open.stream.is_none() || tracer.captures.load(Relaxed) == 0))
    });
    let kind = match role {
        _ if *parts > 0 && open.job.is_some() => Kind::Submit(Expects::Data),
        Role::Launch if *parts == 1 => Kind::Submit(Expects::Kernel),
        _ if *parts > 0 => Kind::Submit(Expects::Unknown),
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
        // Reading managed memory would move its pages.
        if has_arrived
            && transfer.mapping.host_address != 0
            && matches!(transfer.memory, Memory::Pageable | Memory::Pinned)
        {
            digest = landing::hash(
                writer,
                (*call, *site),
                transfer.mapping.host_address as usize,
                transfer.bytes.0 as usize,
            );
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
    const WRITE_COMBINED: u64 = 4;
    let argument = |at| payload.argument(at);
    // SAFETY: the role says which arguments point to results, and the call has written them.
    let result = |at| unsafe { *(argument(at) as *const u64) };
    let (memory, address, bytes) = match role {
        Role::Allocate(memory) => (memory, result(0), argument(1)),
        Role::AllocatePitched => (Memory::Device, result(0), result(1).saturating_mul(argument(3))),
        Role::Pin => (Memory::Pinned, argument(0), argument(1)),
        Role::Free if argument(0) != 0 => {
            lock(&tracer.allocations.0).remove(&argument(0)).inspect(|(.., own)| *device = *own);
            return Kind::Free { address: argument(0) };
        }
        Role::Start(stage) => return Kind::Startup(stage),
        Role::BeginCapture | Role::EndCapture => {
            let step =
                |count: usize| count.checked_add_signed(if role == Role::BeginCapture { 1 } else { -1 });
            let _ = tracer.captures.fetch_update(Relaxed, Relaxed, step);
            return Kind::Call;
        }
        _ => return Kind::Call,
    };
    if address == 0 {
        return Kind::Call;
    } else if memory == Memory::Managed {
        recorder::notice(
            Unseen::Transfers,
            "the program uses managed memory, whose page migrations are not traced on AMD's GPUs".into(),
        );
    }
    // Such memory is very slow to read, and so is left unhashed.
    let is_combined = role == Role::Allocate(Memory::Pinned) && argument(2) & WRITE_COMBINED != 0;
    let kept = (address.saturating_add(bytes), if is_combined { Memory::Unknown } else { memory }, *device);
    lock(&tracer.allocations.0).insert(address, kept);
    let (host_address, device_address) = if memory == Memory::Pinned { (address, 0) } else { (0, address) };
    Kind::Allocation(Allocation {
        bytes: Bytes(bytes),
        mapping: Mapping { host_address, device_address, ..Mapping::default() },
        memory,
    })
}
