//! The kernels and copies that HSA is given, and the waits for them.
//!
//! The SDK tells of each twice: on the thread that enqueues it, and on the runtime's own when it has finished.

use super::jobs::{Job, JobId};
use super::tracer::{self, Tracer};
use crate::drivers::{self, record};
use crate::recorder::{self, Writer};
use crate::scope::{Request, Scope, Step};
use crate::thread::{self, Thread};
use offscope_trace::definition::Unseen;
use offscope_trace::event::*;
use offscope_trace::names;
use offscope_trace::units::{Bytes, DeviceId, Nanos};
use rocprofiler_sys::ffi::*;
use std::ffi::c_void;

/// The lane of the copy engines. Kernels' queues come after it.
const COPY_QUEUE: u32 = 0;

pub fn transfer(direction: Direction, bytes: u64, mapping: Mapping) -> Transfer {
    let memory = if direction == Direction::DeviceToDevice { Memory::Device } else { Memory::Unknown };
    drivers::transfer(direction, Bytes(bytes), mapping, memory)
}

pub fn host_range(transfer: &Transfer) -> std::ops::Range<usize> {
    let start = transfer.mapping.host_address;
    start as usize..start.saturating_add(transfer.bytes.0) as usize
}

/// In a copy between devices, the host's address stands for that on the peer.
pub fn addresses(direction: Direction, to: u64, from: u64) -> Mapping {
    let (host_address, device_address) =
        if direction == Direction::ToDevice { (from, to) } else { (to, from) };
    Mapping { host_address, device_address, ..Mapping::default() }
}

pub unsafe extern "C" fn on_dispatch(
    record: rocprofiler_callback_tracing_record_t,
    _: *mut u64,
    _: *mut c_void,
) {
    let Some(tracer) = tracer::get() else { return };
    // SAFETY: that is this kind's payload.
    let data = unsafe { &*record.payload.cast::<rocprofiler_callback_tracing_kernel_dispatch_data_t>() };
    let info = &data.dispatch_info;
    match (record.operation, record.phase) {
        (ROCPROFILER_KERNEL_DISPATCH_ENQUEUE, ROCPROFILER_CALLBACK_PHASE_ENTER) => thread::with(|thread| {
            let job = part_of_call(tracer, thread).unwrap_or_else(|| launch(tracer, thread, info));
            tracer.jobs.note_dispatch(info.dispatch_id, job);
        }),
        (ROCPROFILER_KERNEL_DISPATCH_COMPLETE, _) => thread::with(|Thread { writer, .. }| {
            let Some(job) = tracer.jobs.take_dispatch(info.dispatch_id) else { return };
            let queue = COPY_QUEUE + 1 + info.queue_id as u32;
            if let Some(mut event) =
                finish(tracer, writer, job, queue, data.start_timestamp, data.end_timestamp)
            {
                tracer.counters.iter().for_each(|counters| counters.finished(info.dispatch_id, &mut event));
                self::record(writer, &event);
            }
        }),
        _ => None,
    };
}

pub unsafe extern "C" fn on_copy(
    record: rocprofiler_callback_tracing_record_t,
    kept: *mut u64,
    _: *mut c_void,
) {
    let Some(tracer) = tracer::get() else { return };
    // SAFETY: that is this kind's payload, and the word is ours until the exit phase.
    let (data, kept) =
        unsafe { (&*record.payload.cast::<rocprofiler_callback_tracing_memory_copy_data_t>(), &mut *kept) };
    if record.phase == ROCPROFILER_CALLBACK_PHASE_ENTER {
        let job = thread::with(|thread| {
            part_of_call(tracer, thread).or_else(|| copy(tracer, thread, record.operation, data))
        });
        *kept = job.flatten().map_or(0, |job| job.0);
    } else if *kept != 0 {
        thread::with(|Thread { writer, .. }| {
            let ended =
                finish(tracer, writer, JobId(*kept), COPY_QUEUE, data.start_timestamp, data.end_timestamp);
            ended.inspect(|event| self::record(writer, event));
        });
    }
}

/// OpenMP waits by signals. HIP's own are within its calls.
pub unsafe extern "C" fn on_wait(record: rocprofiler_callback_tracing_record_t, _: *mut u64, _: *mut c_void) {
    let Some(tracer) = tracer::get() else { return };
    thread::with(|thread| {
        let scope = *thread.scope(Request::Other)?;
        let (Thread { writer, rocm, .. }, now) = (&mut *thread, crate::clock::Clock::get().now());
        tracer.jobs.waited_in(scope.call, (record.phase == ROCPROFILER_CALLBACK_PHASE_EXIT).then_some(now));
        if record.phase == ROCPROFILER_CALLBACK_PHASE_ENTER {
            rocm.waiting = now;
            return None;
        }
        rocm.downloads.waited();
        let (start, lane) = (rocm.waiting, Lane::Thread(writer.thread));
        let Scope { call, site, device, .. } = scope;
        self::record(
            writer,
            &Event { start, duration: now - start, call, site, lane, device, kind: Kind::Wait },
        );
        Some(())
    });
}

fn finish(tracer: &Tracer, writer: &Writer, job: JobId, queue: u32, start: u64, end: u64) -> Option<Event> {
    let began = tracer.moment(start);
    tracer.jobs.finish_part(job, queue, began..began + (Nanos(end) - Nanos(start)), writer.now())
}

/// The job of the HIP copy or fill in progress, with a hold for one more part.
fn part_of_call(tracer: &Tracer, thread: &mut Thread) -> Option<JobId> {
    let open = thread.rocm.open.last_mut()?;
    let job = open.job?;
    open.parts += 1;
    tracer.jobs.hold(job);
    Some(job)
}

fn launch(tracer: &Tracer, thread: &mut Thread, info: &rocprofiler_kernel_dispatch_info_t) -> JobId {
    let (name, registers) = tracer.kernels.launch(info.kernel_id);
    let extent = |[x, y, z]: [u32; 3]| Extent { x, y: y as u16, z: z as u16 };
    // HSA's grid counts threads.
    let teams = std::array::from_fn(|axis| info.grid_size[axis].div_ceil(info.workgroup_size[axis].max(1)));
    let geometry = Geometry {
        teams: extent(teams),
        threads: extent(info.workgroup_size),
        trip_count: 0,
        registers,
        shared_bytes: info.group_segment_size,
    };
    let mut kernel = Kernel { name, timing: Timing::Measured, in_graph: false, geometry };
    let scope = construct(thread, Request::Launch, Step::Launch);
    if let Some(scope) = scope {
        kernel.geometry.trip_count = scope.trip_count;
        if thread.gomp.is_in_call() {
            let text = "libgomp copies to AMD's GPUs in a way that rocprofiler-sdk does not report, so its transfers are unknown";
            recorder::notice(Unseen::Transfers, text.into());
        }
    }
    submit(tracer, thread, scope, tracer.device(info.agent_id), Kind::Kernel(kernel))
}

fn copy(
    tracer: &Tracer,
    thread: &mut Thread,
    operation: u32,
    data: &rocprofiler_callback_tracing_memory_copy_data_t,
) -> Option<JobId> {
    let scope = construct(thread, Request::Copy(None), Step::Copy);
    // LLVM names the GPU as both ends of every copy, so that the SDK takes it for one within the device.
    let direction = match (scope.map(|scope| (scope.step, scope.direction)), operation) {
        (Some((Step::Copy, Some(direction))), _) => direction,
        (Some((Step::Launch, _)), _) | (_, ROCPROFILER_MEMORY_COPY_HOST_TO_DEVICE) => Direction::ToDevice,
        (_, ROCPROFILER_MEMORY_COPY_DEVICE_TO_HOST) => Direction::FromDevice,
        (_, ROCPROFILER_MEMORY_COPY_DEVICE_TO_DEVICE) => Direction::DeviceToDevice,
        _ => return None,
    };
    let [to, from] = [data.dst_agent_id, data.src_agent_id].map(|agent| tracer.device(agent));
    let device = if direction == Direction::ToDevice || from == DeviceId::NONE { to } else { from };
    let mut transfer =
        transfer(direction, data.bytes, addresses(direction, data.dst_address, data.src_address));
    transfer.peer =
        Some(to).filter(|to| direction == Direction::DeviceToDevice && *to != device).unwrap_or_default();
    let of_clause = scope.filter(|scope| scope.step == Step::Copy && scope.direction.is_some());
    if let Some(scope) = of_clause {
        transfer.mapping = scope.mapping;
    } else if scope.is_some_and(|scope| scope.step == Step::Launch) {
        transfer.mapping.variable = recorder::name(names::LAUNCH_ENVIRONMENT);
    }
    let host = host_range(&transfer);
    if let Some(scope) = of_clause.filter(|_| direction == Direction::ToDevice) {
        transfer.digest = drivers::hash_carefully(&mut thread.writer, (scope.call, scope.site), host.clone());
    }
    let job = submit(tracer, thread, scope, device, Kind::Transfer(transfer));
    if let Some(scope) =
        of_clause.filter(|_| direction == Direction::FromDevice && thread.openmp.will_close())
    {
        tracer.jobs.hold(job);
        thread.rocm.downloads.add(job, host, (scope.call, scope.site));
    }
    Some(job)
}

/// The construct that this work is for, as it was before. In the step `own`, it records the submission itself.
fn construct(thread: &mut Thread, request: Request, own: Step) -> Option<Scope> {
    if !thread.rocm.open.is_empty() {
        return None;
    }
    let scope = thread.scope(request)?;
    let before = Scope { delegated: scope.delegated || scope.step != own, ..*scope };
    scope.delegated |= scope.step == own || (own == Step::Launch && scope.step == Step::Running);
    Some(before)
}

/// Opens a job for work that stands by itself. Its one hold is that of its one part.
fn submit(
    tracer: &Tracer,
    thread: &mut Thread,
    scope: Option<Scope>,
    device: DeviceId,
    mut kind: Kind,
) -> JobId {
    const DISPATCH: u32 = u32::MAX;
    const COPY: u32 = u32::MAX - 1;
    let Thread { writer, rocm, .. } = thread;
    let mut expects = if let Kind::Kernel(_) = kind { Expects::Kernel } else { Expects::Data };
    let (call, site, stream, is_told) = match (rocm.open.last_mut(), scope) {
        (Some(open), _) => {
            open.parts += 1;
            match &mut kind {
                Kind::Kernel(Kernel { in_graph, .. }) | Kind::Transfer(Transfer { in_graph, .. }) => {
                    *in_graph = open.is_graph
                }
                _ => {}
            }
            // What HIP does to load a module or to set a device up is not the program's work.
            if !open.takes_work || (open.is_launch && expects == Expects::Data) {
                (kind, open.parts) = (Kind::Startup(Startup::Image), open.parts - 1);
            }
            (open.call, open.site, open.stream, true)
        }
        (None, Some(scope)) => {
            if scope.step == Step::Preparing {
                (kind, expects) = (Kind::Startup(Startup::Image), Expects::Unknown);
            }
            (scope.call, scope.site, None, !scope.delegated)
        }
        (None, None) if expects == Expects::Kernel => {
            (writer.next_call(), rocm.site(DISPATCH, "HSA dispatch"), None, false)
        }
        (None, None) => (writer.next_call(), rocm.site(COPY, "hsa_amd_memory_async_copy"), None, false),
    };
    let event = Event {
        start: writer.now(),
        duration: Nanos(0),
        call,
        site,
        lane: Lane::Thread(writer.thread),
        device,
        kind,
    };
    if !is_told {
        record(writer, &Event { kind: Kind::Submit(expects), ..event });
    }
    tracer.jobs.open(Job::new(
        event,
        writer.thread,
        stream,
        scope.map_or(DeviceId::NONE, |scope| scope.device),
    ))
}
