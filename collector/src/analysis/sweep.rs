//! Goes through a process's time in order, and gives each moment to one activity.
//!
//! Events overlap: calls hold operations, and threads and queues run side by side. They also
//! arrive out of order, but the caller knows a moment before which no more will start. Only the
//! events after that moment are kept.

use crate::backlog::Backlog;
use offscope_trace::units::{DeviceId, Nanos, SiteId};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use std::num::NonZeroU32;

/// A moment goes to the first of these that is going on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd)]
pub enum Activity {
    Kernel,
    Transfer,
    /// offscope's own.
    Hashing,
    Startup,
    Allocation,
    Wait,
    /// Anything else inside a construct or API call.
    Runtime,
    Communication,
    /// Inside a call that never returned.
    Unfinished,
    /// A pause, or time outside the ranges asked for.
    LeftOut,
}

const ACTIVITIES: usize = Activity::LeftOut as usize + 1;

/// What a gap lasts beyond this is no round trip: a driver is compiling, or a thread has no core.
const LONGEST_ROUND_TRIP: Nanos = Nanos(1_000_000);

#[derive(Clone, Copy, Debug)]
pub struct Interval {
    pub start: Nanos,
    pub end: Nanos,
    pub activity: Activity,
    pub device: DeviceId,
    pub site: SiteId,
    /// For a transfer whose overlap with kernels matters, the caller's number for its row.
    pub row: Option<NonZeroU32>,
}

#[derive(Default)]
pub struct DeviceTime {
    pub busy: Nanos,
    pub in_kernels: Nanos,
    /// The longest time between two pieces of work: its length, its start, and the site that ended it.
    pub longest_gap: Option<(Nanos, Nanos, SiteId)>,
    busy_until: Nanos,
    kernels_until: Nanos,
    /// The end and row of the transfers under way that no kernel has overlapped.
    transfers: Vec<(Nanos, NonZeroU32)>,
}

/// The waits of one site, and the gaps within them in which no device worked.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct RoundTrips {
    pub waits: u64,
    pub gaps: u64,
    pub time: Nanos,
}

impl std::ops::AddAssign for RoundTrips {
    fn add_assign(&mut self, other: Self) {
        *self = Self {
            waits: self.waits + other.waits,
            gaps: self.gaps + other.gaps,
            time: self.time + other.time,
        };
    }
}

#[derive(Default)]
pub struct Sweep {
    /// A call is written after its operations, so apart each list is nearly in order.
    operations: Backlog<Interval>,
    calls: Backlog<Interval>,
    now: Nanos,
    until: [Nanos; ACTIVITIES],
    spent: [Nanos; ACTIVITIES],
    pub devices: FxHashMap<DeviceId, DeviceTime>,
    /// The rows of which some transfer overlapped a kernel on its device.
    pub overlapped: FxHashSet<NonZeroU32>,
    pub round_trips: FxHashMap<SiteId, RoundTrips>,
    /// The wait that ends last so far.
    waiting_at: SiteId,
    /// The part of all waiting that has gone to some site.
    charged: Nanos,
}

impl Sweep {
    #[inline]
    pub fn add(&mut self, interval: Interval) {
        if interval.activity == Activity::Runtime { &mut self.calls } else { &mut self.operations }
            .push(interval);
    }

    /// Says that every interval which starts before `moment` has been added.
    pub fn complete_before(&mut self, moment: Nanos) {
        if self.operations.credit() + self.calls.credit() >= 0 {
            self.retire(moment);
        }
    }

    pub fn finish(&mut self) {
        self.retire(Nanos(u64::MAX));
        self.advance(Nanos(u64::MAX));
        self.charge_gap();
    }

    pub fn spent(&self, activity: Activity) -> Nanos {
        self.spent[activity as usize]
    }

    pub fn spent_in_all(&self) -> Nanos {
        self.spent[..Activity::LeftOut as usize].iter().copied().sum()
    }

    fn retire(&mut self, moment: Nanos) {
        let (mut operations, mut calls) =
            (std::mem::take(&mut self.operations), std::mem::take(&mut self.calls));
        let mut waiting_calls = calls.release(moment, |call| call.start, |_| ()).peekable();
        for operation in operations.release(moment, |operation| operation.start, |_| ()) {
            while let Some(call) = waiting_calls.next_if(|call| call.start <= operation.start) {
                self.begin(&call);
            }
            self.begin(&operation);
        }
        waiting_calls.for_each(|call| self.begin(&call));
        (self.operations, self.calls) = (operations, calls);
    }

    #[inline]
    fn advance(&mut self, moment: Nanos) {
        for (until, spent) in self.until.iter().zip(&mut self.spent) {
            let reached = self.now.max(moment.min(*until));
            spent.0 += reached.0 - self.now.0;
            self.now = reached;
        }
        self.now = self.now.max(moment);
    }

    #[inline]
    fn charge_gap(&mut self) {
        let gap = self.spent(Activity::Wait) - self.charged;
        if gap > Nanos(0) {
            self.charged += gap;
            *self.round_trips.entry(self.waiting_at).or_default() +=
                RoundTrips { waits: 0, gaps: 1, time: gap.min(LONGEST_ROUND_TRIP) };
        }
    }

    #[inline]
    fn begin(&mut self, interval: &Interval) {
        let Interval { start, end, activity, .. } = *interval;
        self.advance(start);
        self.charge_gap();
        if activity == Activity::Wait {
            self.round_trips.entry(interval.site).or_default().waits += 1;
            if end > self.until[activity as usize] {
                self.waiting_at = interval.site;
            }
        }
        let until = &mut self.until[activity as usize];
        *until = end.max(*until);
        if activity > Activity::Transfer || interval.device == DeviceId::NONE {
            return;
        }

        let device = self.devices.entry(interval.device).or_default();
        let gap = start - device.busy_until;
        if device.busy_until > self.until[Activity::LeftOut as usize]
            && gap > device.longest_gap.map_or(Nanos(0), |(longest, ..)| longest)
        {
            device.longest_gap = Some((gap, device.busy_until, interval.site));
        }
        device.busy += end - start.max(device.busy_until);
        device.busy_until = end.max(device.busy_until);

        device.transfers.retain(|(end, _)| *end > start);
        if activity == Activity::Kernel {
            device.in_kernels += end - start.max(device.kernels_until);
            device.kernels_until = end.max(device.kernels_until);
            if !device.transfers.is_empty() {
                self.overlapped.extend(device.transfers.drain(..).map(|(_, row)| row));
            }
        } else if device.kernels_until > start {
            self.overlapped.extend(interval.row);
        } else {
            device.transfers.extend(interval.row.map(|row| (end, row)));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Activity::*;
    use super::*;
    use proptest::prelude::*;

    const ALL: [Activity; ACTIVITIES] =
        [Kernel, Transfer, Hashing, Startup, Allocation, Wait, Runtime, Communication, Unfinished, LeftOut];

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn it_agrees_with_looking_at_each_moment(
            mut batches in prop::collection::vec(prop::collection::vec((1..200u64, 1..30u64, 0..ACTIVITIES), 1..12), 1..6),
        ) {
            let earliest = |batch: &Vec<(u64, u64, usize)>| batch.iter().map(|(start, ..)| *start).min().unwrap();
            batches.sort_by_key(earliest);
            let (mut sweep, mut all) = (Sweep::default(), Vec::new());
            for batch in &batches {
                sweep.complete_before(Nanos(earliest(batch)));
                for &(start, length, activity) in batch {
                    let (start, end, row) = (Nanos(start), Nanos(start + length), NonZeroU32::new(all.len() as u32 + 1));
                    all.push(Interval { start, end, activity: ALL[activity], device: DeviceId(1), site: SiteId::NONE, row });
                    sweep.add(all[all.len() - 1]);
                }
            }
            sweep.finish();

            let first_at = |t| ALL.into_iter().find(|a| all.iter().any(|i| i.activity == *a && i.start.0 <= t && t < i.end.0));
            let moments = |activity| (0..240).filter(|t| first_at(*t) == Some(activity)).count() as u64;
            prop_assert_eq!(ALL.map(|activity| sweep.spent(activity).0), ALL.map(moments));
            prop_assert_eq!(sweep.round_trips.values().map(|trips| trips.time.0).sum::<u64>(), moments(Wait));
            prop_assert_eq!(sweep.devices.get(&DeviceId(1)).map_or(0, |device| device.busy.0), moments(Kernel) + moments(Transfer));
            for transfer in all.iter().filter(|i| i.activity == Transfer) {
                let overlaps = (transfer.start.0..transfer.end.0).any(|t| first_at(t) == Some(Kernel));
                prop_assert_eq!(sweep.overlapped.contains(&transfer.row.unwrap()), overlaps);
            }
        }
    }
}
