//! What one block of device memory holds, and which copies to and from it change nothing.
//!
//! A copy is compared only with the last one of the very same range. Its verdict waits for the next
//! thing that happens to the range, so that of two copies at most one is ever called needless for
//! the other's sake.

use super::Operation;
use super::ledger::{Clause, Evidence, Judgement, Ledger, Verdict};
use offscope_trace::event::{Direction, Transfer};
use offscope_trace::units::Digest;
use std::collections::BTreeMap;

/// More parts than this are forgotten when their memory is freed.
const PARTS_KEPT: usize = 64;

/// Counts what has happened, in order.
pub type Tick = u64;

pub struct Copy<'a> {
    pub operation: Operation,
    pub transfer: &'a Transfer,
    /// It follows other small ones.
    pub is_piecemeal: bool,
}

/// How things stand with a block's present allocation.
#[derive(Clone, Copy)]
pub struct Standing {
    pub now: Tick,
    pub allocated: Tick,
    /// When the device could last have read or written it.
    pub touched: Tick,
    /// When it could have, had a kernel kept its address from an earlier one.
    pub stirred: Tick,
    /// It has a name that the block has not had, so that equal bytes may be chance.
    pub is_stranger: bool,
    /// Whatever touched it has only read it.
    pub is_constant: bool,
}

/// What a copy has shown.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lesson {
    Nothing,
    /// The host has sent something new in place of what it had sent or got.
    HostChanged,
    /// The host has sent back what the device made, which is therefore the same variable.
    Recognised,
    /// The host has got something that it may not have had.
    DeviceChanged,
}

#[derive(Default)]
pub struct Contents {
    whole: Option<Piece>,
    /// By their start. They overlap neither each other nor `whole`.
    parts: BTreeMap<u64, Box<Piece>>,
}

/// One range, as its last copy left it.
#[derive(Default)]
pub struct Piece {
    bytes: u64,
    digest: Digest,
    host_address: u64,
    copied: Tick,
    was_fetched: bool,
    is_device_made: bool,
    /// Between the last copy and the freeing of its memory.
    was_touched: bool,
    sender: Clause,
    /// The last copy.
    pending: Option<Pending>,
}

struct Pending {
    operation: Operation,
    /// Unless something worse turns out.
    judgement: Option<Judgement>,
    /// The download that an upload undoes.
    partner: Option<Operation>,
    is_echoed: bool,
}

impl Contents {
    pub fn parts(&self) -> usize {
        self.parts.len()
    }

    /// `start` is None for a copy of the whole block.
    #[inline]
    pub fn copy(
        &mut self,
        start: Option<u64>,
        copy: &Copy,
        standing: &Standing,
        ledger: &mut Ledger,
    ) -> Lesson {
        let piece = match start {
            None if self.parts.is_empty() => self.whole.get_or_insert_default(),
            _ => self.make_room(start, copy, standing, ledger),
        };
        if copy.transfer.direction == Direction::ToDevice {
            piece.upload(copy, standing, ledger)
        } else {
            piece.download(copy, standing, ledger)
        }
    }

    /// The memory is freed, or the process has exited.
    #[inline]
    pub fn release(&mut self, standing: &Standing, ledger: &mut Ledger) {
        self.whole.iter_mut().for_each(|piece| piece.release(standing, ledger));
        if !self.parts.is_empty() {
            self.parts.values_mut().for_each(|piece| piece.release(standing, ledger));
            if self.parts.len() > PARTS_KEPT {
                self.forget(ledger);
            }
        }
    }

    /// What the whole block held, with the address of its counterpart on the host.
    pub fn take_whole(&mut self) -> Option<(u64, Piece)> {
        self.whole.take().map(|piece| (piece.host_address, piece))
    }

    pub fn is_empty(&self) -> bool {
        self.whole.is_none() && self.parts.is_empty()
    }

    /// Takes over what a block that is now freed had held.
    pub fn inherit(&mut self, piece: Piece) {
        self.whole = Some(piece);
    }

    /// Gives each copy the verdict that it has so far.
    pub fn forget(&mut self, ledger: &mut Ledger) {
        let parts = std::mem::take(&mut self.parts).into_values().map(|piece| *piece);
        self.whole.take().into_iter().chain(parts).for_each(|mut piece| piece.settle(ledger));
    }

    /// Drops what is known of the other ranges that the copy overlaps.
    fn make_room(
        &mut self,
        start: Option<u64>,
        copy: &Copy,
        standing: &Standing,
        ledger: &mut Ledger,
    ) -> &mut Piece {
        let bytes = copy.transfer.bytes.0;
        let range = start.map_or(0..u64::MAX, |start| start..start.saturating_add(bytes));
        let mut displace = |mut piece: Piece, is_covered: bool| {
            if copy.transfer.direction != Direction::ToDevice {
                ledger.note(Evidence::Rewritten(piece.sender));
            } else if is_covered {
                piece.abandon(Verdict::Overwritten, standing, ledger);
            }
            piece.settle(ledger);
        };
        if start.is_some() {
            self.whole.take().into_iter().for_each(|whole| displace(whole, false));
        }
        while let Some((&at, last)) = self.parts.range(..range.end).next_back()
            && let end = at.saturating_add(last.bytes)
            && end > range.start
            && (Some(at), last.bytes) != (start, bytes)
            && let Some(piece) = self.parts.remove(&at)
        {
            displace(*piece, range.start <= at && end <= range.end);
        }
        match start {
            Some(start) => {
                self.parts.entry(start).or_insert_with(|| Box::new(Piece { bytes, ..Piece::default() }))
            }
            None => self.whole.get_or_insert_default(),
        }
    }
}

impl Piece {
    #[inline]
    fn upload(&mut self, copy: &Copy, standing: &Standing, ledger: &mut Ledger) -> Lesson {
        let (is_resident, is_equal) = (self.copied > standing.allocated, self.equals(copy.transfer));
        let is_touched = if is_resident { standing.touched > self.copied } else { self.was_touched };
        let is_returning = self.was_fetched && self.is_device_made;
        if is_equal && is_resident && !is_touched {
            ledger.charge(
                &copy.operation,
                if is_returning { Verdict::SentBack } else { Verdict::Resent }.certain(),
            );
            return Lesson::Nothing;
        }
        let had_contents = self.copied > 0;
        self.abandon(Verdict::Overwritten, standing, ledger);

        let (mut partner, mut lesson) = (None, Lesson::Nothing);
        let judgement = if !is_equal {
            self.is_device_made = false;
            lesson = if had_contents && !standing.is_stranger { Lesson::HostChanged } else { lesson };
            None
        } else if is_returning && is_touched {
            // It restores what kernels may since have changed.
            None
        } else if is_returning {
            (partner, lesson) = (self.pending.take().map(|download| download.operation), Lesson::Recognised);
            Some(Verdict::Evicted.certain())
        } else {
            let verdict = if is_resident { Verdict::Resent } else { Verdict::Remapped };
            let is_same = is_resident || !standing.is_stranger || self.is_device_made;
            is_same.then_some(Judgement {
                verdict,
                doubt: (is_touched && !standing.is_constant).then_some(self.sender),
            })
        };
        self.sender = copy.operation.clause();
        self.succeed(copy, judgement, partner, standing, ledger);
        lesson
    }

    #[inline]
    fn download(&mut self, copy: &Copy, standing: &Standing, ledger: &mut Ledger) -> Lesson {
        let (operation, digest) = (&copy.operation, copy.transfer.digest);
        let (is_resident, is_touched) = (self.copied > standing.allocated, standing.touched > self.copied);
        ledger.note_download(operation);
        let is_unchanged = is_resident && self.equals(copy.transfer);
        let verdict = if self.was_fetched { Verdict::Refetched } else { Verdict::Returned };
        if is_unchanged && !is_touched {
            ledger.charge(operation, verdict.certain());
            self.pending.iter_mut().for_each(|upload| upload.is_echoed = true);
            return Lesson::Nothing;
        }
        if !is_unchanged {
            let as_before =
                if is_resident && self.was_fetched { Evidence::NotAsFetched } else { Evidence::NotAsSent };
            ledger.note(as_before(operation.clause()));
            if is_resident && is_touched && (digest != self.digest || digest == Digest::NONE) {
                ledger.note(Evidence::Rewritten(self.sender));
            }
            self.is_device_made = true;
        }
        let judgement = is_unchanged
            .then_some(Judgement { verdict, doubt: (!standing.is_constant).then_some(self.sender) });
        self.succeed(copy, judgement, None, standing, ledger);
        if is_unchanged { Lesson::Nothing } else { Lesson::DeviceChanged }
    }

    /// Equal bytes in another of the host's variables are no repetition.
    #[inline]
    fn equals(&self, transfer: &Transfer) -> bool {
        self.digest != Digest::NONE
            && (self.digest, self.host_address) == (transfer.digest, transfer.mapping.host_address)
    }

    /// Makes a copy the last.
    #[inline]
    fn succeed(
        &mut self,
        copy: &Copy,
        judgement: Option<Judgement>,
        partner: Option<Operation>,
        standing: &Standing,
        ledger: &mut Ledger,
    ) {
        self.settle(ledger);
        (self.digest, self.host_address) = (copy.transfer.digest, copy.transfer.mapping.host_address);
        (self.copied, self.was_fetched) = (standing.now, copy.transfer.direction == Direction::FromDevice);
        let judgement = judgement.or(copy.is_piecemeal.then(|| Verdict::Piecemeal.certain()));
        self.pending = Some(Pending { operation: copy.operation, judgement, partner, is_echoed: false });
    }

    #[inline]
    fn release(&mut self, standing: &Standing, ledger: &mut Ledger) {
        if self.copied > standing.allocated {
            self.was_touched = standing.touched > self.copied;
            self.abandon(Verdict::Unread, standing, ledger);
            if !self.was_fetched {
                self.settle(ledger);
            }
        }
    }

    /// Charges an upload that nothing has read and nothing will, as if it had never been.
    #[inline]
    fn abandon(&mut self, verdict: Verdict, standing: &Standing, ledger: &mut Ledger) {
        if !self.was_fetched
            && standing.touched < self.copied
            && let Some(upload) = self.pending.take()
        {
            let doubt = (standing.stirred > self.copied).then_some(self.sender);
            let verdict = if upload.is_echoed { Verdict::Echoed } else { verdict };
            ledger.charge(&upload.operation, Judgement { verdict, doubt });
            self.digest = Digest::NONE;
        }
    }

    #[inline]
    pub fn settle(&mut self, ledger: &mut Ledger) {
        if let Some(Pending { operation, judgement: Some(judgement), partner, .. }) = &self.pending {
            ledger.charge_pair(operation, partner.as_ref(), *judgement);
        }
        self.pending = None;
    }
}
