//! The allocations, copies and frees that OMPT announces.

use super::{Opener, State, timing};
use crate::contents;
use crate::openmp::{devices, pending};
use crate::recorder::Writer;
use crate::scope::Step;
use offscope_trace::event::{Allocation, Direction, Expects, Kind, Mapping, Memory, Transfer};
use offscope_trace::units::{Bytes, DeviceId};

/// An operation on data, as OMPT describes it.
#[derive(Clone, Copy)]
pub struct DataOperation {
    pub action: Action,
    pub source: (DeviceId, usize),
    pub destination: (DeviceId, usize),
    pub bytes: usize,
}

impl DataOperation {
    /// The direction of a copy, and its peer.
    #[inline(always)]
    fn way(&self) -> (Direction, DeviceId) {
        match self.destination.0 {
            _ if self.action == Action::Send => (Direction::ToDevice, DeviceId::NONE),
            peer if devices::exists(peer) => (Direction::DeviceToDevice, peer),
            _ => (Direction::FromDevice, DeviceId::NONE),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Allocate,
    Send,
    /// To the host or to another device.
    Fetch,
    Delete,
}

impl State {
    #[inline(always)]
    pub fn begin_data(&mut self, writer: &mut Writer, operation: DataOperation) {
        let DataOperation { action, source, destination, bytes } = operation;
        // A helper thread may take up a copy while it waits inside a kernel.
        if self.current().is_none_or(|call| call.scope.step == Step::Launch) {
            self.open_for(writer, DataOperation { action, source, destination, bytes });
        }
        let call = &mut self.calls[self.depth - 1];
        let (step, (device, device_address), host_address) = match action {
            Action::Allocate => (Step::Memory, destination, source.1),
            Action::Send => (Step::Copy, destination, source.1),
            Action::Fetch => (Step::Copy, source, destination.1),
            Action::Delete => (Step::Memory, source, 0),
        };
        call.scope.device = device;
        call.get_going(writer);
        let (variable, map_type) = call.name(&mut self.sites, action, host_address, bytes as u64);
        let (host_address, device_address) = (host_address as u64, device_address as u64);
        call.scope.mapping = Mapping { variable, map_type, host_address, device_address };
        (call.scope.step, call.scope.delegated) = (step, false);
        call.scope.direction = Some(operation.way().0);
        call.begin_reading(writer, operation);
        call.operation_start = writer.now();
    }

    #[inline(always)]
    pub fn end_data(&mut self, writer: &mut Writer, operation: DataOperation) {
        let now = writer.now();
        let Some(call) = self.calls.get_mut(self.depth.wrapping_sub(1)) else { return };
        let (bytes, mapping, time) =
            (Bytes(operation.bytes as u64), call.scope.mapping, call.operation_start..now);
        match operation.action {
            // The device had no room.
            Action::Allocate if operation.destination.1 == 0 => {}
            Action::Allocate => {
                call.allocated = operation.destination.1;
                let mapping = Mapping { device_address: operation.destination.1 as u64, ..mapping };
                let allocation = Allocation { bytes, mapping, memory: Memory::Device };
                call.scope.record_inline(writer, time, Kind::Allocation(allocation));
            }
            Action::Delete => {
                call.scope.record_inline(writer, time, Kind::Free { address: mapping.device_address })
            }
            _ if call.scope.delegated => call.scope.record(writer, time, Kind::Submit(Expects::Data)),
            _ => {
                let (direction, peer) = operation.way();
                let timing = timing(call.scope.device, &mut self.told_untimed);
                let (digest, read) = call.read(writer, operation, direction);
                let transfer = Transfer {
                    direction,
                    bytes,
                    mapping,
                    memory: Memory::Unknown,
                    peer,
                    timing,
                    in_graph: false,
                    digest,
                };
                call.scope.record_inline(writer, time, Kind::Transfer(transfer));
                if read >= contents::TIMED_FROM {
                    call.scope.record(writer, now..writer.now(), Kind::Hashing);
                }
            }
        }
        call.scope.step = Step::Running;
        self.depth -= usize::from(call.opener == Opener::Operation);
    }

    #[cold]
    fn open_for(&mut self, writer: &mut Writer, operation: DataOperation) {
        let scope = &mut self.open_unseen(writer, Opener::Operation).scope;
        if matches!(operation.action, Action::Send | Action::Fetch)
            && let Some(request) = pending::claim(operation.source, operation.destination, operation.bytes)
        {
            (scope.call, scope.site) = request;
        }
    }
}
