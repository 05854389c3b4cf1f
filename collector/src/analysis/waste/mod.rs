//! Follows each piece of data through a process, and finds the operations that were not needed.
//!
//! The `table` knows each `block` that is present on a device, and `contents` what that holds.
//! They charge each needless operation to the `ledger`, once. Evidence from later in the run may
//! void a charge, so only at the end does `summary` make findings of them, with their `advice`.

mod advice;
mod block;
mod case;
mod contents;
mod hoisting;
mod ledger;
mod runs;
mod summary;
mod table;
#[cfg(test)]
mod tests;
mod usage;

use crate::Error;
use crate::api::Api;
use crate::backlog::Backlog;
use crate::catalog::Catalog;
use crate::process::{Process, Visitor};
use crate::selection::Sieve;
use ledger::Ledger;
use offscope_trace::event::{Direction, Event, Kind, Lane, MapType, Memory, Timing};
use offscope_trace::phases::Phase::{Pause, Resume};
use offscope_trace::reader::Ending;
use offscope_trace::units::{Bytes, DeviceId, Digest, NameId, Nanos, SiteId};
use std::path::Path;
pub(super) use summary::Summary;
use table::Table;

/// Waiting events that cost little to sort again.
const FEW: usize = 16;

/// Is told the particulars that a report only sums up, roughly in the order of time.
pub trait Observer {
    /// What follows is of this process.
    fn begin(&mut self, _path: &Path, _catalog: &Catalog) {}

    /// Each allocation, free, reference, transfer, fill and kernel, before any charge against it.
    /// `device` is the one id of the event's.
    fn event(&mut self, _event: &Event, _device: DeviceId, _is_selected: bool) {}

    /// `charge` indexes the list that comes with the report, which names its finding if it has one.
    fn wasted(&mut self, _operation: &Operation, _charge: usize) {}
}

impl Observer for () {}

/// An allocation, free, transfer or kernel.
#[derive(Clone, Copy)]
pub struct Operation {
    pub start: Nanos,
    pub duration: Nanos,
    pub bytes: Bytes,
    pub site: SiteId,
    pub variable: NameId,
    pub lane: Lane,
    pub device: DeviceId,
    mark: u32,
    is_timed: bool,
    is_selected: bool,
}

/// What the model found in one process.
pub(super) struct Account {
    charges: ledger::Charges,
    usage: usage::Usage,
    runs: runs::Runs,
    /// Transfers with the host whose contents were not read.
    uncompared: u64,
    /// More distinct ranges were moved than the model remembers.
    has_forgotten: bool,
    is_observed: bool,
}

/// Charges are numbered on from the number beside the observer. What is selected decides what is charged, but
/// every event is evidence.
pub(super) fn follow(
    process: &Process,
    sieve: &Sieve,
    observer: Option<(&mut dyn Observer, usize)>,
    progress: &mut dyn FnMut(u64),
) -> Result<Account, Error> {
    let (is_observed, mut no_one) = (observer.is_some(), ());
    let (observer, first_charge) =
        observer.map_or((&mut no_one as &mut dyn Observer, 0), |(one, first)| (one, first));
    observer.begin(process.path, &process.catalog);
    let mut model = Model::new(&process.catalog, sieve, Ledger::new(observer, first_charge));
    process.scan(&Sieve::everything(), &mut model, progress)?;
    Ok(Account { is_observed, ..model.finish(matches!(process.trace.ending, Ending::Exit(_))) })
}

struct Model<'a> {
    catalog: &'a Catalog,
    sieve: &'a Sieve,
    backlog: Backlog<Event>,
    is_recorded_in_order: bool,
    /// A thread's events before this moment need not wait.
    horizon: Nanos,
    table: Table,
    ledger: Ledger<'a>,
    runs: runs::Runs,
    uncompared: u64,
}

/// A driver frees memory when the work that was queued before has finished.
#[inline]
fn takes_effect(event: &Event) -> Nanos {
    if let Kind::Free { .. } = event.kind { event.end() } else { event.start }
}

impl Visitor for Model<'_> {
    const SEES_REFERENCES: bool = true;

    fn complete_before(&mut self, moment: Nanos) {
        if self.backlog.credit() >= 0 {
            self.release(moment);
        }
    }

    fn alone_before(&mut self, moment: Nanos) {
        if self.is_recorded_in_order {
            self.horizon = moment;
        }
    }

    #[inline]
    fn visit(&mut self, event: &Event, _: bool) {
        use Kind::*;
        if let Allocation(_)
        | Free { .. }
        | Reference { .. }
        | Transfer(_)
        | Fill { .. }
        | Kernel(_)
        | Phase(Pause | Resume) = event.kind
        {
            // A thread's own operations are recorded in order, and need not wait unless others' overlap them.
            let moment = takes_effect(event);
            if moment < self.horizon && self.backlog.len() < FEW && matches!(event.lane, Lane::Thread(_)) {
                if self.backlog.len() > 0 {
                    self.release(moment + Nanos(1));
                }
                self.apply(event);
            } else {
                self.backlog.push(*event);
            }
        }
    }
}

impl<'a> Model<'a> {
    fn new(catalog: &'a Catalog, sieve: &'a Sieve, ledger: Ledger<'a>) -> Self {
        let (table, (backlog, horizon, runs, uncompared)) =
            (Table::new(catalog, sieve.window.clone()), Default::default());
        let is_recorded_in_order = Api::all(catalog).all(|(_, api)| api.is_recorded_in_order());
        Self { catalog, sieve, backlog, is_recorded_in_order, horizon, table, ledger, runs, uncompared }
    }

    fn finish(mut self, has_exited: bool) -> Account {
        self.release(Nanos(u64::MAX));
        let Self { table, mut ledger, runs, uncompared, .. } = self;
        let has_forgotten = table.has_forgotten;
        let usage = table.finish(has_exited, &mut ledger);
        Account { charges: ledger.charges, usage, runs, uncompared, has_forgotten, is_observed: false }
    }

    fn release(&mut self, moment: Nanos) {
        let mut backlog = std::mem::take(&mut self.backlog);
        backlog.release(moment, takes_effect, |_| ()).as_slice().iter().for_each(|event| self.apply(event));
        self.backlog = backlog;
    }

    #[inline(never)]
    fn apply(&mut self, event: &Event) {
        let Self { table, ledger, .. } = self;
        if let Kind::Phase(_) = event.kind {
            self.runs.interrupt();
            return table.interrupt(event.start, ledger);
        }
        let operation = Operation {
            start: event.start,
            duration: event.duration,
            bytes: Bytes(0),
            site: event.site,
            variable: NameId::NONE,
            lane: event.lane,
            device: self.catalog.device(event.device),
            mark: 0,
            is_timed: true,
            is_selected: self.sieve.judge(event, self.catalog) == Some(true),
        };
        ledger.observer.event(event, operation.device, operation.is_selected);
        match &event.kind {
            Kind::Allocation(allocation) => {
                let (bytes, variable) = (allocation.bytes, allocation.mapping.variable);
                table.allocate(Operation { bytes, variable, ..operation }, event.call, allocation, ledger);
            }
            Kind::Free { address } => table.free(operation, *address, ledger),
            Kind::Reference { bytes, mapping } => {
                table.refer(operation.device, event.call, *bytes, mapping, ledger)
            }
            Kind::Kernel(kernel) => {
                table.stir(event.end());
                self.runs.launch(&operation, kernel, ledger);
            }
            Kind::Transfer(transfer) => {
                let mapping = &transfer.mapping;
                if mapping.variable != NameId::NONE
                    && !mapping.map_type.has(MapType::CLAUSE | MapType::BUFFER)
                {
                    // The runtime's own data.
                } else if transfer.direction == Direction::DeviceToDevice
                    || transfer.memory == Memory::Managed
                {
                    table.stir(event.end());
                } else {
                    let (bytes, is_timed) = (transfer.bytes, transfer.timing != Timing::Unknown);
                    let mark = match mapping.variable {
                        NameId::NONE => (bytes.0 as u32).rotate_left(4) ^ u32::from(mapping.map_type.0),
                        _ => 0,
                    };
                    let operation =
                        Operation { bytes, variable: mapping.variable, mark, is_timed, ..operation };
                    self.uncompared +=
                        u64::from(operation.is_selected && transfer.digest == Digest::NONE && bytes.0 > 0);
                    let is_piecemeal = self.runs.copy(&operation, transfer);
                    table.copy(contents::Copy { operation, transfer, is_piecemeal }, event.call, ledger);
                }
            }
            _ => table.stir(event.end()),
        }
    }
}
