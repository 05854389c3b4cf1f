//! Tells which present data a construct uses or holds, which no operation of the runtime shows.

use super::{Call, State};
use crate::openmp::abi::{self, map};
use crate::openmp::clauses::Clause;
use crate::recorder::Writer;
use offscope_trace::event::MapType;
use offscope_trace::units::DeviceId;

impl State {
    /// The program has asked where its data lies on a device.
    pub fn expose(&mut self, writer: &mut Writer, device: DeviceId, address: usize) {
        if let Some(call) = self.current() {
            call.scope.device = device;
            call.scope.refer(writer, writer.now(), address, 0, MapType::EXPOSED);
        }
    }
}

impl Call {
    /// Records the clauses as references, unless allocations and frees have told all about them.
    #[inline(always)]
    pub(super) fn account_for_clauses(&self, writer: &mut Writer) {
        let are_told = self.clauses.are_known() && self.changed == self.clauses.looked_up().count();
        if !are_told || self.attached || self.clauses.has_components() {
            self.record_references(writer);
        }
    }

    #[inline(never)]
    fn record_references(&self, writer: &mut Writer) {
        let now = writer.now();
        if !self.clauses.are_known() {
            // The kernel may use anything.
            return self.scope.refer(writer, now, 0, u64::MAX, MapType::REGION | MapType::ARGUMENT);
        }
        let pointee = if self.attached || self.clauses.has_components() { MapType::POINTEE } else { 0 };
        for Clause { begin, size, bits, .. } in self.clauses.looked_up() {
            // The size of a private pointer's clause is the pointer's own.
            let (size, own) = if bits & (map::LITERAL | map::PRIVATE) == 0 {
                (size, bits)
            } else {
                (0, bits & !map::PRIVATE)
            };
            self.scope.refer(
                writer,
                now,
                begin,
                size,
                abi::map_type(own).0 | abi::reach(bits) | self.hold | pointee,
            );
        }
    }
}
