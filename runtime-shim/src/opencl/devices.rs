//! The devices, their clocks, and the calls that start them.

use super::api::*;
use super::call::{Call, Function};
use super::{inside, tracker};
use crate::clock::Clock;
use crate::guard::guarded;
use crate::recorder;
use offscope_trace::definition::{self, Definition, Unseen};
use offscope_trace::event::{Kind, Startup};
use offscope_trace::units::{DeviceId, Nanos};
use std::ops::Range;

/// A call that lists devices has started them if it takes this long.
const STARTING: Nanos = Nanos(500_000);

#[derive(Clone, Copy)]
pub struct Device {
    pub handle: Handle,
    pub id: DeviceId,
    pub is_cpu: bool,
    /// It works in the host's memory, so that mapping a buffer moves nothing.
    pub is_unified: bool,
    /// What to add to its time to get ours.
    offset: Option<i128>,
}

/// Numbered as their platform lists them, and platforms in the order of their first use.
#[derive(Default)]
pub struct Devices(pub Vec<Device>);

impl Devices {
    pub fn number(&mut self, cl: &Api, handle: Handle) -> usize {
        let find = |all: &[Device], handle| all.iter().position(|device| device.handle == handle);
        if let Some(number) = find(&self.0, handle) {
            return number;
        }
        let platform = cl.get(About::Device, handle, CL_DEVICE_PLATFORM);
        // A part of a device is not among its platform's.
        for handle in platform.into_iter().flat_map(|platform| cl.devices(platform)).chain([handle]) {
            if find(&self.0, handle).is_none() {
                self.0.push(Device::announce(cl, handle, DeviceId::opencl(self.0.len())));
            }
        }
        self.number(cl, handle)
    }

    /// OpenCL does not say which of a context's devices holds a buffer. It goes by the first.
    pub fn of_context(&mut self, cl: &Api, context: Handle) -> Option<Device> {
        let number = self.number(cl, *cl.list(About::Context, context, CL_CONTEXT_DEVICES).first()?);
        Some(self.0[number])
    }
}

impl Device {
    fn announce(cl: &Api, handle: Handle, id: DeviceId) -> Self {
        let name = cl.text(About::Device, handle, CL_DEVICE_NAME);
        recorder::define_later(Definition::Device(id, definition::Device { name, limits: None }));
        let kind: u64 = cl.get(About::Device, handle, CL_DEVICE_TYPE).unwrap_or(0);
        let is_unified =
            cl.get(About::Device, handle, CL_DEVICE_HOST_UNIFIED_MEMORY).is_some_and(|is: u32| is != 0);
        Self { handle, id, is_cpu: kind & CL_DEVICE_TYPE_CPU != 0, is_unified, offset: None }
    }

    /// The device's clock read `queued` at some moment of that call. The offset moves only as far
    /// as that takes, so it settles on the tightest call, and follows a clock that drifts.
    #[inline]
    pub fn observe(&mut self, queued: u64, call: Range<Nanos>) {
        let [least, most] = [call.start, call.end].map(|moment| i128::from(moment.0) - i128::from(queued));
        self.offset = Some(self.offset.unwrap_or(least).min(most).max(least));
    }

    #[inline]
    pub fn moment(&self, time: u64) -> Nanos {
        Nanos((i128::from(time) + self.offset.unwrap_or(0)).clamp(0, i64::MAX.into()) as u64)
    }

    /// Says that the driver may move data without a command.
    pub fn warn_of_unseen_moves(&self, cause: &str) {
        if !self.is_unified {
            let text = format!(
                "the program uses {cause}, and the copies that the driver makes for that cannot be seen"
            );
            recorder::notice(Unseen::Transfers, text);
        }
    }
}

hooks! { install, |cl, function, next|
    fn clGetDeviceIDs[2](platform: Handle, kind: u64, room: u32, list: usize, count: usize) -> Status {
        let (start, status) = (Clock::get().now(), inside::starting(|| next(platform, kind, room, list, count)));
        if Clock::get().now() - start > STARTING {
            guarded(|| recorder::startup_since(start, Startup::Runtime));
        }
        status
    }

    fn clCreateContext[4](properties: usize, count: u32, list: usize, notify: usize, data: usize, status: usize) -> Handle {
        make_context(cl, function, || next(properties, count, list, notify, data, status))
    }

    fn clCreateContextFromType[5](properties: usize, kind: u64, notify: usize, data: usize, status: usize) -> Handle {
        make_context(cl, function, || next(properties, kind, notify, data, status))
    }
}

fn make_context(cl: &Api, function: Function, run: impl FnOnce() -> Handle) -> Handle {
    Call::around(
        function,
        || inside::starting(run),
        |writer, call, end, context| {
            let device = tracker::with(|tracker| {
                tracker.devices.of_context(cl, Some(context).filter(|made| *made != 0)?)
            });
            let device = device.flatten().map_or(DeviceId::NONE, |device| device.id);
            call.record(writer, end, device, Kind::Startup(Startup::Device));
        },
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_reading_falls_within_its_call(
            calls in prop::collection::vec((0..900u64, 0..900u64), 1..40), origin: u32, drift in 0..50u64,
        ) {
            let mut device = Device { handle: 0, id: DeviceId::NONE, is_cpu: false, is_unified: false, offset: None };
            for (number, (before, after)) in (1..).zip(calls) {
                let call = Nanos(number * 10_000 - before)..Nanos(number * 10_000 + after);
                let queued = u64::from(origin) + number * (9_975 + drift);
                device.observe(queued, call.clone());
                prop_assert!((call.start..=call.end).contains(&device.moment(queued)));
            }
        }
    }
}
