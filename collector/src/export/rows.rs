//! The rows of a process's timeline: their names, and where each stands.

use crate::catalog::Catalog;
use crate::symbols::base_name;
use offscope_trace::units::{DeviceId, NameId};

/// Those of a device stand in the order of these variants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Row {
    Process,
    Notices,
    Thread(u32),
    Device(DeviceId),
    /// The kernels of a device that has no queues.
    Kernels(DeviceId),
    Queue(DeviceId, u32),
    InFlight(DeviceId),
    Memory(DeviceId),
    Bandwidth(DeviceId),
    Metric(DeviceId, NameId),
}

impl Row {
    pub fn parent(self) -> Option<Self> {
        match self {
            Self::Process => None,
            Self::Notices | Self::Thread(_) | Self::Device(_) => Some(Self::Process),
            Self::Kernels(device)
            | Self::Queue(device, _)
            | Self::InFlight(device)
            | Self::Memory(device)
            | Self::Bandwidth(device)
            | Self::Metric(device, _) => Some(Self::Device(device)),
        }
    }

    pub fn name(self, catalog: &Catalog) -> String {
        let process = &catalog.process;
        match self {
            Self::Process => {
                let program = base_name(&process.program);
                process
                    .rank
                    .map_or(program.to_owned(), |rank| format!("Rank {rank}: {program} on {}", process.host))
            }
            Self::Notices => "Warnings".into(),
            Self::Thread(id) => if id == process.pid { "Main thread" } else { "Thread" }.into(),
            Self::Device(id) => catalog
                .devices
                .get(&id)
                .map_or("Unknown device".into(), |device| format!("Device {}: {}", id.number(), device.name)),
            Self::Kernels(_) => "Kernels".into(),
            Self::Queue(_, queue) => format!("Stream {queue}"),
            Self::InFlight(_) => "Kernels in flight".into(),
            Self::Memory(_) => "Memory in use".into(),
            Self::Bandwidth(_) => "Transfer bandwidth".into(),
            Self::Metric(_, metric) => catalog.name(metric).unwrap_or("Counter").into(),
        }
    }

    /// `None` for a row that is no counter.
    pub fn unit(self) -> Option<&'static str> {
        match self {
            Self::InFlight(_) | Self::Metric(..) => Some(""),
            Self::Memory(_) => Some("B"),
            Self::Bandwidth(_) => Some("B/s"),
            _ => None,
        }
    }
}
