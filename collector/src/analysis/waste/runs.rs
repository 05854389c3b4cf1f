//! Finds transfers and kernels that follow each other closely, and are too small to pay for their calls.

use super::Operation;
use super::ledger::{Clause, Ledger, Verdict};
use offscope_trace::event::{Kernel, Timing, Transfer};
use offscope_trace::units::{Bytes, NameId, Nanos, SiteId};
use rustc_hash::FxHashMap;

/// Up to this size, a copy over PCIe takes less time than starting it.
const SMALL_COPY: Bytes = Bytes(16 << 10);
/// About what launching a kernel on a GPU and waiting for it takes.
const TINY_KERNEL: Nanos = Nanos(10_000);
/// A kernel follows another closely if it starts within this time.
const CLOSELY: Nanos = Nanos(100_000);
/// The least that are worth a finding.
const COPIES_IN_A_ROW: u64 = 16;
const KERNELS_IN_A_ROW: u64 = 50;

#[derive(Default)]
pub struct Runs {
    copies: FxHashMap<(SiteId, NameId), Copies>,
    kernels: u64,
    /// The end of the last kernel, and the tiny ones in a row up to it.
    last_kernel: (Nanos, u64),
    /// The longest row of tiny kernels that each site has been in.
    kernel_rows: FxHashMap<SiteId, u64>,
}

#[derive(Default)]
struct Copies {
    /// The number of kernels before the row.
    after: u64,
    last_address: u64,
    length: u64,
    longest: u64,
}

impl Runs {
    /// Whether a copy could have been made together with its clause's last.
    #[inline]
    pub fn copy(&mut self, operation: &Operation, transfer: &Transfer) -> bool {
        if operation.bytes > SMALL_COPY {
            return false;
        }
        let (row, address) = (
            self.copies.entry((operation.site, operation.variable)).or_default(),
            transfer.mapping.device_address,
        );
        let goes_on = row.length > 0 && row.after == self.kernels && row.last_address != address;
        (row.after, row.last_address, row.length) =
            (self.kernels, address, if goes_on { row.length + 1 } else { 1 });
        row.longest = row.longest.max(row.length);
        goes_on
    }

    #[inline]
    pub fn launch(&mut self, operation: &Operation, kernel: &Kernel, ledger: &mut Ledger) {
        self.kernels += 1;
        let is_tiny =
            operation.duration <= TINY_KERNEL && kernel.timing == Timing::Measured && !kernel.in_graph;
        let (end, row) = self.last_kernel;
        let row = if operation.start - end <= CLOSELY { row + 1 } else { 1 } * u64::from(is_tiny);
        self.last_kernel = (operation.start + operation.duration, row);
        if row > 1 {
            ledger.charge(operation, Verdict::Tiny.certain());
            let longest = self.kernel_rows.entry(operation.site).or_default();
            *longest = row.max(*longest);
        }
    }

    /// Kernels may have run unseen.
    pub fn interrupt(&mut self) {
        self.kernels += 1;
    }

    /// Whether a clause with this verdict has been in a long enough row.
    pub fn bear_out(&self, clause: Clause, verdict: Verdict) -> bool {
        match verdict {
            Verdict::Piecemeal => self
                .copies
                .get(&(clause.site, clause.variable))
                .is_some_and(|row| row.longest >= COPIES_IN_A_ROW),
            Verdict::Tiny => self.kernel_rows.get(&clause.site).is_some_and(|row| *row >= KERNELS_IN_A_ROW),
            _ => true,
        }
    }
}
