//! Programs, kernels, their arguments and their launches.

use super::api::*;
use super::call::{Call, Function};
use super::commands::Request;
use super::devices::Device;
use super::memory::{Memory, Use};
use super::tracker;
use crate::recorder;
use offscope_trace::event::MapType;
use offscope_trace::event::{self, Extent, Geometry, Kind, Startup, Timing};
use offscope_trace::units::NameId;
use rustc_hash::FxHashMap;

#[derive(Clone, Copy)]
pub struct Launch {
    /// Zero for a function of the host's.
    pub kernel: Handle,
    dimensions: u32,
    global: *const usize,
    local: *const usize,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Argument {
    #[default]
    Value,
    Local(usize),
    Object(Handle),
    Pointer(usize),
}

#[derive(Clone, Default)]
struct Kernel {
    name: NameId,
    arguments: Vec<Argument>,
    /// With the device that it was asked for.
    local_bytes: Option<(Handle, u32)>,
}

/// A kernel is forgotten when a new one has its handle.
#[derive(Default)]
pub struct Kernels(FxHashMap<Handle, Kernel>);

impl Kernel {
    #[inline(always)]
    fn name(&mut self, cl: &Api, handle: Handle) -> NameId {
        if self.name == NameId::NONE {
            self.name = match handle {
                0 => recorder::name("(native kernel)"),
                _ => recorder::name(&cl.text(About::Kernel, handle, CL_KERNEL_FUNCTION_NAME)),
            };
        }
        self.name
    }
}

impl Kernels {
    /// `None` for what may be no kernel at all.
    pub fn name(&mut self, cl: &Api, handle: Handle) -> Option<NameId> {
        self.0.get_mut(&handle).map(|kernel| kernel.name(cl, handle))
    }

    /// # Safety
    /// The driver has accepted the launch.
    #[inline(always)]
    pub unsafe fn describe(
        &mut self,
        cl: &Api,
        launch: Launch,
        device: &Device,
        memory: &Memory,
        uses: &mut Vec<(Use, bool)>,
    ) -> Kind {
        let kernel = self.0.entry(launch.kernel).or_default();
        let name = kernel.name(cl, launch.kernel);
        if launch.kernel != 0 && kernel.local_bytes.is_none_or(|(asked, _)| asked != device.handle) {
            let bytes = cl.local_memory(launch.kernel, device.handle);
            kernel.local_bytes = Some((device.handle, bytes.try_into().unwrap_or(0)));
        }
        uses.extend(
            kernel
                .arguments
                .iter()
                .filter_map(|argument| match argument {
                    Argument::Object(handle) => memory.objects.get(handle).map(|object| Use {
                        allocation: object.allocation,
                        writes: if object.is_read_only { 0 } else { MapType::FROM },
                    }),
                    Argument::Pointer(address) => {
                        memory.at(*address).map(|(allocation, _)| Use { allocation, writes: MapType::FROM })
                    }
                    _ => None,
                })
                .map(|used| (used, true)),
        );
        // SAFETY: each list has an item for each dimension.
        let [global, local] = [launch.global, launch.local].map(|list| unsafe {
            let item = |at: usize| if at < launch.dimensions as usize { *list.add(at) } else { 1 };
            (!list.is_null()).then(|| [item(0), item(1), item(2)])
        });
        let shared_bytes = kernel.local_bytes.map_or(0, |(_, bytes)| bytes);
        let geometry = Geometry { shared_bytes, ..geometry(global.unwrap_or_default(), local) };
        Kind::Kernel(event::Kernel { name, timing: Timing::Measured, in_graph: false, geometry })
    }

    #[inline(always)]
    fn set(&mut self, kernel: Handle, index: u32, argument: Argument) {
        let (kernel, index) = (self.0.entry(kernel).or_default(), index as usize);
        if kernel.arguments.len() <= index {
            kernel.arguments.resize(index + 1, Argument::Value);
        }
        if std::mem::replace(&mut kernel.arguments[index], argument) != argument
            && matches!(argument, Argument::Local(_))
        {
            kernel.local_bytes = None;
        }
    }
}

/// A driver does not tell the size of the work-groups that it chooses.
#[inline(always)]
fn geometry(global: [usize; 3], local: Option<[usize; 3]>) -> Geometry {
    let extent = |[x, y, z]: [usize; 3]| {
        Some(Extent { x: x.try_into().ok()?, y: y.try_into().ok()?, z: z.try_into().ok()? })
    };
    let groups = local.map(|local| [0, 1, 2].map(|at| global[at].div_ceil(local[at].max(1))));
    Geometry {
        teams: groups.and_then(extent).unwrap_or_default(),
        threads: local.and_then(extent).unwrap_or_default(),
        trip_count: global.into_iter().fold(1, usize::saturating_mul) as u64,
        ..Geometry::default()
    }
}

fn build<R: Copy>(function: Function, run: impl FnOnce() -> R) -> R {
    // A library that takes the place of another builds programs of its own.
    crate::os::unloads::note();
    Call::plain(function, Kind::Startup(Startup::Image), run)
}

hooks! { install, |cl, function, next|
    fn clBuildProgram[30](program: Handle, count: u32, devices: usize, options: usize, notify: usize, data: usize) -> Status {
        build(function, || next(program, count, devices, options, notify, data))
    }

    fn clCompileProgram[98](
        program: Handle, count: u32, devices: usize, options: usize, length: u32, headers: usize, names: usize,
        notify: usize, data: usize,
    ) -> Status {
        build(function, || next(program, count, devices, options, length, headers, names, notify, data))
    }

    fn clLinkProgram[99](
        context: Handle, count: u32, devices: usize, options: usize, length: u32, programs: usize, notify: usize,
        data: usize, status: usize,
    ) -> Handle {
        build(function, || next(context, count, devices, options, length, programs, notify, data, status))
    }

    fn clCreateProgramWithBinary[27](
        context: Handle, count: u32, devices: usize, sizes: usize, binaries: usize, statuses: usize, status: usize,
    ) -> Handle {
        build(function, || next(context, count, devices, sizes, binaries, statuses, status))
    }

    fn clCreateKernel[34](program: Handle, name: usize, status: usize) -> Handle {
        let kernel = next(program, name, status);
        tracker::with(|tracker| (kernel != 0).then(|| tracker.kernels.0.insert(kernel, Kernel::default())));
        kernel
    }

    fn clCreateKernelsInProgram[35](program: Handle, room: u32, kernels: *mut Handle, count: *mut u32) -> Status {
        let mut own = 0;
        let count = count.as_mut().unwrap_or(&mut own);
        let status = next(program, room, kernels, count);
        if status == CL_SUCCESS && !kernels.is_null() {
            let made = std::slice::from_raw_parts(kernels, room.min(*count) as usize);
            tracker::with(|tracker| tracker.kernels.0.extend(made.iter().map(|kernel| (*kernel, Kernel::default()))));
        }
        status
    }

    fn clCloneKernel[137](original: Handle, status: usize) -> Handle {
        let kernel = next(original, status);
        if kernel != 0 {
            tracker::with(|tracker| {
                let all = &mut tracker.kernels.0;
                all.insert(kernel, all.get(&original).cloned().unwrap_or_default())
            });
        }
        kernel
    }

    // A number that equals a buffer's handle only makes that buffer seem used.
    fn clSetKernelArg[38](kernel: Handle, index: u32, size: usize, value: *const Handle) -> Status {
        let status = next(kernel, index, size, value);
        // The size of a parameter does not change, so that most values can never have been objects.
        if status == CL_SUCCESS && (value.is_null() || size == size_of::<Handle>()) {
            let argument = if value.is_null() { Argument::Local(size) } else { Argument::Object(value.read_unaligned()) };
            tracker::with(|tracker| tracker.kernels.set(kernel, index, argument));
        }
        status
    }

    fn clSetKernelArgSVMPointer[134](kernel: Handle, index: u32, address: usize) -> Status {
        let status = next(kernel, index, address);
        if status == CL_SUCCESS {
            tracker::with(|tracker| {
                // With system-wide SVM, a kernel can write any of the host's memory.
                if address != 0 && tracker.memory.at(address).is_none() {
                    tracker.landing.distrust();
                }
                tracker.kernels.set(kernel, index, Argument::Pointer(address))
            });
        }
        status
    }
}

commands! { install_launches,
    fn clEnqueueNDRangeKernel[59](kernel: Handle, dimensions: u32, offset: usize, global: *const usize, local: *const usize) {
        (false, Request::Launch(Launch { kernel, dimensions, global, local }))
    }

    fn clEnqueueTask[60](kernel: Handle) {
        (false, Request::Launch(Launch { kernel, dimensions: 1, global: &1, local: &1 }))
    }

    fn clEnqueueNativeKernel[61](code: usize, data: usize, size: usize, length: u32, objects: *const Handle, places: usize) {
        let objects = (0..length as usize).filter(|_| !objects.is_null()).map(|at| Argument::Object(*objects.add(at)));
        tracker::with(|tracker| {
            tracker.landing.distrust();
            tracker.kernels.0.entry(0).or_default().arguments = objects.collect();
        });
        (false, Request::Launch(Launch { kernel: 0, dimensions: 1, global: &1, local: &1 }))
    }
}
