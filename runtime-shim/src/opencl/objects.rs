//! The calls that make and release buffers, images and shared virtual memory.

use super::api::*;
use super::call::{Call, Function};
use super::devices::Device;
use super::memory::{Image, Object};
use super::tracker::{self, Tracker};
use super::{inside, landing, waits};
use crate::cpu;
use crate::recorder::Writer;
use offscope_trace::event::{Direction, Kind, MapType, Mapping, Memory, Timing, Transfer};
use offscope_trace::units::{Bytes, DeviceId, Digest, Nanos};

/// `cl_image_desc`.
#[repr(C)]
struct Description {
    kind: u32,
    sizes: [usize; 4],
    pitches: [usize; 2],
    levels_and_samples: [u32; 2],
    parent: Handle,
}

/// What a call asks for.
#[derive(Clone, Copy, Default)]
struct Making {
    context: Handle,
    host: usize,
    /// The object whose memory the new one shows.
    parent: Handle,
    /// For an image, how the host has laid it out.
    pitches: Option<[usize; 2]>,
    /// Where a CPU device keeps it, if samples need that.
    address: usize,
}

hooks! { install, |cl, function, next|
    fn clCreateBuffer[14](context: Handle, flags: u64, size: usize, host: usize, status: usize) -> Handle {
        make(cl, function, || next(context, flags, size, host, status), || Making { context, host, ..Making::default() })
    }

    fn clCreateBufferWithProperties[146](context: Handle, list: usize, flags: u64, size: usize, host: usize, status: usize) -> Handle {
        let run = || next(context, list, flags, size, host, status);
        make(cl, function, run, || Making { context, host, ..Making::default() })
    }

    fn clCreateSubBuffer[82](parent: Handle, flags: u64, kind: u32, region: usize, status: usize) -> Handle {
        make(cl, function, || next(parent, flags, kind, region, status), || Making { parent, ..Making::default() })
    }

    fn clCreateImage[96](context: Handle, flags: u64, format: usize, image: *const Description, host: usize, status: usize) -> Handle {
        make(cl, function, || next(context, flags, format, image, host, status), || (*image).making(context, host))
    }

    fn clCreateImageWithProperties[147](
        context: Handle, list: usize, flags: u64, format: usize, image: *const Description, host: usize, status: usize,
    ) -> Handle {
        make(cl, function, || next(context, list, flags, format, image, host, status), || (*image).making(context, host))
    }

    fn clCreateImage2D[15](
        context: Handle, flags: u64, format: usize, width: usize, height: usize, row: usize, host: usize, status: usize,
    ) -> Handle {
        let run = || next(context, flags, format, width, height, row, host, status);
        make(cl, function, run, || Making { context, host, pitches: Some([row, 0]), ..Making::default() })
    }

    fn clCreateImage3D[16](
        context: Handle, flags: u64, format: usize, width: usize, height: usize, depth: usize, row: usize,
        slice: usize, host: usize, status: usize,
    ) -> Handle {
        let run = || next(context, flags, format, width, height, depth, row, slice, host, status);
        make(cl, function, run, || Making { context, host, pitches: Some([row, slice]), ..Making::default() })
    }

    fn clRetainMemObject[17](handle: Handle) -> Status {
        tracker::with(|tracker| tracker.memory.objects.get_mut(&handle).map(|object| object.references += 1));
        next(handle)
    }

    fn clReleaseMemObject[18](handle: Handle) -> Status {
        // First, since another thread may get the handle again as soon as it is released.
        let ended = tracker::with(|Tracker { memory, .. }| {
            let object = memory.objects.get_mut(&handle)?;
            object.references -= 1;
            if object.references == 0 { memory.objects.remove(&handle) } else { None }
        });
        release(function, ended.flatten().map(|object| object.allocation), || next(handle))
    }

    // Such a callback tells the program that commands have finished. The last to be set runs first.
    fn clSetMemObjectDestructorCallback[83](handle: Handle, callback: usize, data: usize) -> Status {
        extern "C" fn before(_: Handle, _: usize) {
            tracker::with(|tracker| tracker.landing.give_up(|_| true));
            tracker::shared().await_hashing();
        }
        let status = next(handle, callback, data);
        if status == CL_SUCCESS {
            next(handle, before as *const () as usize, 0);
        }
        status
    }

    fn clSVMAlloc[126](context: Handle, flags: u64, size: usize, alignment: u32) -> usize {
        Call::around(function, || next(context, flags, size, alignment), |writer, call, end, address| {
            let made = |tracker: &mut Tracker| tracker.make_shared(cl, call, context, flags, address..address + size);
            let made = (address != 0).then(|| tracker::with(made)).flatten().flatten();
            let (device, kind) = made.unwrap_or((DeviceId::NONE, Kind::Call));
            call.record(writer, end, device, kind);
        })
    }

    fn clSVMFree[127](context: Handle, address: usize) -> () {
        let allocation = tracker::with(|tracker| tracker.memory.take_shared(address));
        release(function, allocation.flatten(), || next(context, address))
    }

    fn clEnqueueSVMFree[128](
        queue: Handle, length: u32, addresses: *const usize, callback: usize, data: usize, count: u32, list: usize, event: usize,
    ) -> Status {
        if callback != 0 {
            tracker::with(|tracker| tracker.landing.distrust());
        }
        let run = || next(queue, length, addresses, callback, data, count, list, event);
        Call::around(function, run, |writer, call, end, status| {
            call.record(writer, end, DeviceId::NONE, Kind::Call);
            // A callback frees the memory in the driver's place.
            let freed = (0..length as usize).filter(|_| status == CL_SUCCESS && callback == 0).map(|at| *addresses.add(at));
            tracker::with(|tracker| {
                for address in freed {
                    let allocation = tracker.memory.take_shared(address);
                    allocation.inspect(|number| tracker.memory.release(writer, *number, Call { start: end, ..call }, end));
                }
            });
        })
    }
}

impl Description {
    fn making(&self, context: Handle, host: usize) -> Making {
        Making { context, host, parent: self.parent, pitches: Some(self.pitches), address: 0 }
    }
}

/// `making` is called only if the driver has accepted the arguments.
fn make(
    cl: &Api,
    function: Function,
    run: impl FnOnce() -> Handle,
    making: impl FnOnce() -> Making,
) -> Handle {
    let run = || {
        let handle = run();
        let mut making = (handle != 0).then(making);
        if let Some(buffer @ Making { parent: 0, pitches: None, .. }) =
            making.as_mut().filter(|_| cpu::is_sampling())
        {
            buffer.address = inside::locate(cl, buffer.context, handle).unwrap_or(0);
        }
        (handle, making)
    };
    let (handle, _) = Call::around(function, run, |writer, call, end, (handle, making)| {
        match making
            .and_then(|making| tracker::with(|tracker| tracker.make_object(cl, call, handle, making))?)
        {
            None => call.record(writer, end, DeviceId::NONE, Kind::Call),
            Some((device, allocation, None)) => call.record(writer, end, device.id, allocation),
            Some((device, allocation, Some(upload))) => {
                call.record(writer, call.start, device.id, allocation);
                record_upload(writer, call, end, device, upload);
            }
        }
    });
    handle
}

/// The contents that an object is made with, and whether the host has them without gaps.
struct Upload(Mapping, u64, bool);

fn record_upload(writer: &mut Writer, call: Call, end: Nanos, device: Device, upload: Upload) {
    let Upload(mapping, bytes, is_packed) = upload;
    let host = mapping.host_address as usize..(mapping.host_address + bytes) as usize;
    let transfer = Transfer {
        // The driver may keep it on the host until a command needs it.
        timing: if device.is_unified { Timing::Measured } else { Timing::Unknown },
        digest: if is_packed { landing::hash(writer, call, host, device.is_cpu) } else { Digest::NONE },
        ..crate::drivers::transfer(Direction::ToDevice, Bytes(bytes), mapping, Memory::Unknown)
    };
    call.record(writer, end, device.id, Kind::Transfer(transfer));
}

fn release<R: Copy>(function: Function, allocation: Option<usize>, run: impl FnOnce() -> R) -> R {
    let Some(allocation) = allocation else { return run() };
    // In some drivers, an event that we hold would keep the memory.
    waits::catch_up();
    Call::around(function, run, |writer, call, end, _| {
        tracker::with(|tracker| tracker.memory.release(writer, allocation, call, end));
    })
}

impl Tracker {
    /// `None` for an object that has no memory of its own.
    fn make_object(
        &mut self,
        cl: &Api,
        call: Call,
        handle: Handle,
        making: Making,
    ) -> Option<(Device, Kind, Option<Upload>)> {
        let Making { context, host, parent, pitches, address } = making;
        let flags: u64 = cl.get(About::Memory, handle, CL_MEM_FLAGS)?;
        let (image, bytes) = match pitches {
            Some(_) => measure_image(cl, handle).map(|(image, bytes)| (Some(image), bytes))?,
            None => (None, cl.get(About::Memory, handle, CL_MEM_SIZE)?),
        };
        let is_read_only = flags & CL_MEM_READ_ONLY != 0;
        let object = |allocation, offset| Object { allocation, offset, is_read_only, image, references: 1 };

        let uses_host = flags & CL_MEM_USE_HOST_PTR != 0;
        let within = match parent {
            0 => self.memory.at(host).filter(|_| uses_host),
            _ => {
                // The parent may itself lie within shared virtual memory.
                let parent = self.memory.objects.get(&parent)?;
                let offset: u64 = cl.get(About::Memory, handle, CL_MEM_OFFSET)?;
                Some((parent.allocation, parent.offset.unwrap_or(0) + offset))
            }
        };
        if let Some((allocation, offset)) = within {
            self.memory.hold(allocation);
            self.memory.objects.insert(handle, object(allocation, image.is_none().then_some(offset)));
            return None;
        }

        let device = self.devices.of_context(cl, context)?;
        let (mut reach, mut shared) = (if is_read_only { MapType::TO } else { 0 }, 0..0);
        if uses_host {
            (reach, shared) = (MapType::EXPOSED, host..host + bytes);
            device.warn_of_unseen_moves("CL_MEM_USE_HOST_PTR");
        }
        let number = self.memory.allocate(call, device.id, bytes as u64, reach, shared);
        self.memory.objects.insert(handle, object(number, Some(0)));
        let allocation = &mut self.memory.allocations[number];
        allocation.is_on_host = flags & CL_MEM_ALLOC_HOST_PTR != 0;
        let is_packed = image.zip(pitches).is_none_or(|(image, given)| {
            (0..2).all(|at| given[at] == 0 || given[at] == image.pitches[at] && !image.has_rows_as_slices)
        });
        let mapping =
            Mapping { host_address: host as u64, map_type: MapType(MapType::BUFFER), ..allocation.mapping };
        let upload = (flags & CL_MEM_COPY_HOST_PTR != 0).then_some(Upload(mapping, bytes as u64, is_packed));
        Some((device, allocation.event(address), upload))
    }

    fn make_shared(
        &mut self,
        cl: &Api,
        call: Call,
        context: Handle,
        flags: u64,
        range: std::ops::Range<usize>,
    ) -> Option<(DeviceId, Kind)> {
        let (device, is_fine) =
            (self.devices.of_context(cl, context)?, flags & CL_MEM_SVM_FINE_GRAIN_BUFFER != 0);
        if is_fine {
            self.landing.distrust();
            device.warn_of_unseen_moves("fine-grained shared virtual memory");
        }
        let reach = if is_fine { MapType::EXPOSED } else { MapType::POINTEE };
        let number = self.memory.allocate(call, device.id, range.len() as u64, reach, range);
        self.memory.allocations[number].is_on_host = is_fine;
        Some((device.id, self.memory.allocations[number].event(0)))
    }
}

fn measure_image(cl: &Api, handle: Handle) -> Option<(Image, usize)> {
    let size = |name| cl.get::<usize>(About::Image, handle, name).map(|size| size.max(1));
    let (pixel, layers) = (size(CL_IMAGE_ELEMENT_SIZE)?, size(CL_IMAGE_ARRAY_SIZE).unwrap_or(1));
    let row = size(CL_IMAGE_WIDTH)? * pixel;
    let has_rows_as_slices = cl.get(About::Memory, handle, CL_MEM_TYPE) == Some(CL_MEM_OBJECT_IMAGE1D_ARRAY);
    let slice = row * size(CL_IMAGE_HEIGHT)?;
    Some((Image { pixel, pitches: [row, slice], has_rows_as_slices }, slice * size(CL_IMAGE_DEPTH)? * layers))
}
