//! The charges against needless operations, and the evidence that voids them.

use super::{Observer, Operation};
use crate::analysis::tally::Sum;
use offscope_trace::units::{Bytes, DeviceId, NameId, SiteId};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

/// Smaller data that comes to the host is a flag or a result, which the host has to fetch to know.
const RESULT_BELOW: Bytes = Bytes(64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Verdict {
    /// An upload of what the last one sent, to a new allocation.
    Remapped,
    /// The same, to memory that has stayed on the device.
    Resent,
    /// A download of what the last one brought.
    Refetched,
    /// A download of what was uploaded.
    Returned,
    /// An upload of what the device made, and gave up when its memory was freed.
    Evicted,
    /// The same, to memory that has stayed on the device.
    SentBack,
    /// An upload that another replaced before anything read it.
    Overwritten,
    /// An upload that nothing read before its memory was freed.
    Unread,
    /// An upload that was read only by a download which brought it back.
    Echoed,
    Reallocated,
    Unused,
    Unreleased,
    /// One of many small transfers in a row.
    Piecemeal,
    /// One of many short kernels in a row.
    Tiny,
}

impl Verdict {
    pub fn kind(self) -> &'static str {
        match self {
            Self::Remapped | Self::Resent | Self::Refetched => "duplicate_transfer",
            Self::Returned | Self::Evicted | Self::SentBack => "round_trip",
            Self::Overwritten | Self::Unread | Self::Echoed => "unused_transfer",
            Self::Reallocated => "repeated_allocation",
            Self::Unused => "unused_allocation",
            Self::Unreleased => "unreleased_mapping",
            Self::Piecemeal => "small_transfers",
            Self::Tiny => "tiny_kernels",
        }
    }

    /// Those of its clause that it is about, where the advice is to do without them.
    pub fn operations(self) -> Option<Operations> {
        match self {
            Self::Overwritten | Self::Unread | Self::Echoed => Some(Operations::Uploads),
            Self::Returned | Self::Refetched => Some(Operations::Downloads),
            Self::Unused | Self::Reallocated => Some(Operations::Allocations),
            _ => None,
        }
    }

    /// Whether it rests on something not having happened, which a trace with gaps cannot show.
    pub fn needs_whole_trace(self) -> bool {
        matches!(self, Self::Overwritten | Self::Unread | Self::Echoed | Self::Unused | Self::Unreleased)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operations {
    Uploads,
    Downloads,
    Allocations,
}

/// A variable at a site: a clause, or a call that copies.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Clause {
    pub site: SiteId,
    pub variable: NameId,
    /// Tells apart the data of one site that has no name: a mix of its size and map type.
    pub mark: u32,
}

impl Operation {
    #[inline]
    pub(super) fn clause(&self) -> Clause {
        Clause { site: self.site, variable: self.variable, mark: self.mark }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Judgement {
    pub verdict: Verdict,
    /// Where a kernel might have written or read the data unseen: the clause that had last moved it.
    pub doubt: Option<Clause>,
}

impl Verdict {
    #[inline]
    pub fn certain(self) -> Judgement {
        Judgement { verdict: self, doubt: None }
    }
}

#[derive(Clone, Copy)]
pub struct Charge {
    pub clause: Clause,
    pub judgement: Judgement,
    pub device: DeviceId,
    /// The site of an operation that goes with the clause's own, as a free with an allocation.
    pub partner: Option<SiteId>,
    pub is_small: bool,
}

impl Charge {
    /// All that tells it from another, in words that are quick to hash and to compare.
    #[inline(always)]
    fn key(&self) -> (u64, u64, u64, u64) {
        let pair = |high: u32, low: u32| u64::from(high) << 32 | u64::from(low);
        let (own, earlier) = (self.clause, self.judgement.doubt.unwrap_or_default());
        let flags = [self.is_small, self.partner.is_some(), self.judgement.doubt.is_some()];
        let flags =
            flags.into_iter().fold(self.judgement.verdict as u32, |all, flag| all << 1 | u32::from(flag));
        (
            pair(own.site.0, own.variable.0),
            pair(earlier.site.0, earlier.variable.0),
            pair(own.mark, earlier.mark),
            pair(self.partner.unwrap_or_default().0, flags << 16 | u32::from(self.device.0)),
        )
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Evidence {
    /// A kernel has written what this clause sent.
    Rewritten(Clause),
    /// This clause has fetched something other than what was sent.
    NotAsSent(Clause),
    /// This clause has fetched something other than what was last fetched.
    NotAsFetched(Clause),
    /// A small variable of this name comes to the host.
    Result(NameId),
}

#[derive(Default)]
pub struct Charges {
    pub all: Vec<(Charge, Sum)>,
    numbers: FxHashMap<(u64, u64, u64, u64), usize>,
    evidence: FxHashSet<Evidence>,
}

impl Charges {
    pub fn stands(&self, charge: &Charge) -> bool {
        let (has, clause) = (|evidence| self.evidence.contains(&evidence), charge.clause);
        let is_result = charge.is_small && has(Evidence::Result(clause.variable));
        match (charge.judgement.verdict, charge.judgement.doubt) {
            (Verdict::Piecemeal | Verdict::Tiny | Verdict::Unreleased, _) => true,
            _ if is_result => false,
            (Verdict::Remapped | Verdict::Resent, Some(earlier)) => !has(Evidence::Rewritten(earlier)),
            (Verdict::Returned, Some(_)) => {
                !has(Evidence::NotAsSent(clause)) && !has(Evidence::NotAsFetched(clause))
            }
            (Verdict::Refetched, Some(_)) => !has(Evidence::NotAsFetched(clause)),
            _ => true,
        }
    }
}

pub struct Ledger<'a> {
    pub charges: Charges,
    pub observer: &'a mut dyn Observer,
    first_number: usize,
}

impl<'a> Ledger<'a> {
    pub fn new(observer: &'a mut dyn Observer, first_number: usize) -> Self {
        Self { charges: Charges::default(), observer, first_number }
    }

    #[inline]
    pub fn charge(&mut self, operation: &Operation, judgement: Judgement) {
        self.enter(operation, operation, judgement, None);
    }

    /// Charges an operation together with the one that would go if it went.
    #[inline]
    pub fn charge_pair(&mut self, operation: &Operation, partner: Option<&Operation>, judgement: Judgement) {
        self.charge(operation, judgement);
        partner.inspect(|partner| self.enter(operation, partner, judgement, Some(partner.site)));
    }

    #[inline]
    pub fn note(&mut self, evidence: Evidence) {
        self.charges.evidence.insert(evidence);
    }

    #[inline]
    pub fn note_download(&mut self, operation: &Operation) {
        if operation.bytes < RESULT_BELOW {
            self.note(Evidence::Result(operation.variable));
        }
    }

    #[inline(always)]
    fn enter(
        &mut self,
        blamed: &Operation,
        operation: &Operation,
        judgement: Judgement,
        partner: Option<SiteId>,
    ) {
        if !operation.is_selected || !blamed.is_selected {
            return;
        }
        let is_small = blamed.bytes < RESULT_BELOW;
        let charge = Charge { clause: blamed.clause(), judgement, device: blamed.device, partner, is_small };
        let Charges { all, numbers, .. } = &mut self.charges;
        let number = *numbers.entry(charge.key()).or_insert_with(|| {
            all.push((charge, Sum::default()));
            all.len() - 1
        });
        all[number].1 += Sum::one(operation.bytes, operation.is_timed.then_some(operation.duration));
        self.observer.wasted(operation, self.first_number + number);
    }
}
