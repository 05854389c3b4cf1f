//! Packs events into about four bytes each, against a dictionary of recent shapes.
//!
//! Writer and reader both start a chunk with 255 shapes of zeros, and with zero as the previous
//! event's end and call. An event is then:
//!
//! ```text
//! slot: u8                    0 to 254: it has the shape in this slot. Or 255, and then
//!     slot: u8, base: u8      the shape is made from the one in `base`, and kept in `slot`;
//!     mask: u8                for each bit that is set, lowest first,
//!     signed...               the number to add to that word
//! unsigned                    4 * gap from the previous end to the start, where the gap is
//!                             below 2^60; + 1 if the gap is negative; + 2 if the call changes
//!     signed                  where it does, the number to add to the call id
//! unsigned                    the duration
//! u8                          where the shape has a digest: twice its lowest 7 bits; + 1 unless
//!     6 bytes                 it is the last digest that had those bits, and then its other bits
//! ```
//!
//! An unsigned number of n bytes, up to 8, has n - 1 zero bits, a one bit, and the value above
//! them. A zero byte stands before a value in 8 plain bytes. Signed numbers are zigzag-coded.
//! Sums wrap. The gap 2^60 means that the start follows as an unsigned number, before the call.

use crate::event::{Event, Kind, Transfer};
use crate::shape::{self, Shape, WORDS};
use crate::units::{CallId, Digest, Nanos};

const SLOTS: usize = 255;
const NEW_SHAPE: u8 = 255;
const FAR: u64 = 1 << 60;
const DIGESTS: usize = 128;
const DIGEST_BYTES: usize = (Digest::BITS as usize + 1) / 8;

/// The room that [`Encoder::encode`] needs. It may scribble on all of it.
pub const MAX_EVENT_BYTES: usize = 128;

/// Its large tables never lie on a stack, since a program's threads may have very small ones.
pub struct Encoder {
    shapes: Box<[Shape; SLOTS + 1]>,
    /// By kind, site and name, the slot last filled: the likeliest base for a new shape.
    similar: [u8; 256],
    digests: Box<[u64; DIGESTS]>,
    end: u64,
    call: u64,
}

impl Default for Encoder {
    fn default() -> Self {
        fn table<T: Clone, const N: usize>(item: T) -> Box<[T; N]> {
            vec![item; N].try_into().unwrap_or_else(|_| unreachable!("the lengths are equal"))
        }
        Self { shapes: table([0; WORDS]), similar: [0; 256], digests: table(0), end: 0, call: 0 }
    }
}

impl Encoder {
    /// Returns the number of bytes used.
    #[inline(always)]
    pub fn encode(&mut self, event: &Event, out: &mut [u8; MAX_EVENT_BYTES]) -> usize {
        let shape = shape::of(event);
        let slot = slot_for(&shape);
        let known = &self.shapes[usize::from(slot)];
        // Word by word: a wider comparison would first store the shape, and stall on reloading it.
        let mut at = if (0..WORDS).fold(0, |differs, i| differs | (known[i] ^ shape[i])) == 0 {
            out[0] = slot;
            1
        } else {
            self.introduce(shape, slot, out)
        };

        let (start, new_call) = (event.start.0, event.call.0 != self.call);
        let gap = start.abs_diff(self.end).min(FAR);
        at = put(out, at, gap << 2 | u64::from(new_call) << 1 | u64::from(start < self.end));
        if gap == FAR {
            at = put(out, at, start);
        }
        if new_call {
            at = put(out, at, zigzag(event.call.0.wrapping_sub(self.call)));
            self.call = event.call.0;
        }
        self.end = start.wrapping_add(event.duration.0);
        at = put(out, at, event.duration.0);
        if let Kind::Transfer(Transfer { digest, .. }) = event.kind
            && digest != Digest::NONE
        {
            let bits = digest.bits();
            let is_new = std::mem::replace(&mut self.digests[bits as usize % DIGESTS], bits) != bits;
            out[at..at + 8].copy_from_slice(&(bits << 1 | u64::from(is_new)).to_le_bytes());
            at += if is_new { DIGEST_BYTES } else { 1 };
        }
        at
    }

    /// A shape has a second slot, so that two which share their first do not keep displacing each other.
    #[cold]
    fn introduce(&mut self, shape: Shape, first: u8, out: &mut [u8; MAX_EVENT_BYTES]) -> usize {
        let second = slot_for(&shape.map(|word| word.swap_bytes()));
        if self.shapes[usize::from(second)] == shape {
            out[0] = second;
            return 1;
        }
        // The time's lowest bit tosses a coin.
        let slot = if self.shapes[usize::from(first)][0] == 0 || self.end & 1 == 0 { first } else { second };
        let family = usize::from(slot_for(&shape[..2]));
        let base = std::mem::replace(&mut self.similar[family], slot);
        let (mut mask, mut at) = (0, 4);
        for (i, (new, old)) in shape.iter().zip(self.shapes[usize::from(base)]).enumerate() {
            if *new != old {
                mask |= 1 << i;
                at = put(out, at, zigzag(new.wrapping_sub(old)));
            }
        }
        out[..4].copy_from_slice(&[NEW_SHAPE, slot, base, mask]);
        self.shapes[usize::from(slot)] = shape;
        at
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("the bytes are not events")]
pub struct Malformed;

/// Reads one chunk's events in the order written, some at a time.
#[derive(Clone)]
pub struct Decoder {
    shapes: [Shape; SLOTS + 1],
    events: [Option<Event>; SLOTS + 1],
    digests: [Digest; DIGESTS],
    end: u64,
    call: u64,
}

impl Default for Decoder {
    fn default() -> Self {
        Self {
            shapes: [[0; WORDS]; SLOTS + 1],
            events: [None; SLOTS + 1],
            digests: [Digest::new(1); DIGESTS],
            end: 0,
            call: 0,
        }
    }
}

impl Decoder {
    /// Visits up to `most` events, and returns the bytes after them.
    #[inline]
    pub fn decode<'a>(
        &mut self,
        mut bytes: &'a [u8],
        most: usize,
        mut visit: impl FnMut(&Event),
    ) -> Result<&'a [u8], Malformed> {
        let Self { shapes, events, digests, end, call } = self;
        for _ in 0..most {
            let Some(&first) = bytes.split_off_first() else { break };
            let mut slot = usize::from(first);
            if first == NEW_SHAPE {
                let (&[kept, base, mask], rest) = bytes.split_first_chunk().ok_or(Malformed)?;
                (slot, bytes) = (usize::from(kept), rest);
                let mut shape: Shape = shapes[usize::from(base)];
                for (i, word) in shape.iter_mut().enumerate() {
                    if mask >> i & 1 == 1 {
                        *word = word.wrapping_add(unzigzag(take(&mut bytes)?));
                    }
                }
                (shapes[slot], events[slot]) = (shape, shape::event(&shape));
            }
            let event = events[slot].as_mut().ok_or(Malformed)?;
            let step = take(&mut bytes)?;
            let start = match step >> 2 {
                FAR => take(&mut bytes)?,
                gap if step & 1 == 1 => end.wrapping_sub(gap),
                gap => end.wrapping_add(gap),
            };
            if step & 2 != 0 {
                *call = call.wrapping_add(unzigzag(take(&mut bytes)?));
            }
            let duration = take(&mut bytes)?;
            *end = start.wrapping_add(duration);
            (event.start, event.duration, event.call) = (Nanos(start), Nanos(duration), CallId(*call));
            if let Kind::Transfer(Transfer { digest, .. }) = &mut event.kind
                && *digest != Digest::NONE
            {
                *digest = take_digest(&mut bytes, digests)?;
            }
            visit(event);
        }
        Ok(bytes)
    }
}

#[inline(always)]
fn slot_for(words: &[u64]) -> u8 {
    let mixed = words.iter().fold(0u64, |sum, word| sum.rotate_left(11).wrapping_add(*word));
    let hash = (mixed ^ mixed >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
    ((hash * SLOTS as u64) >> 32) as u8
}

/// Has no branch on the length, which a processor could not predict for timings.
#[inline(always)]
fn put(out: &mut [u8; MAX_EVENT_BYTES], at: usize, value: u64) -> usize {
    #[cold]
    fn plain(out: &mut [u8; MAX_EVENT_BYTES], at: usize, value: u64) -> usize {
        out[at] = 0;
        out[at + 1..at + 9].copy_from_slice(&value.to_le_bytes());
        at + 9
    }
    if value >> 56 != 0 {
        return plain(out, at, value);
    }
    // 37 / 256 divides by 7, for numbers this small.
    let extra = ((value | 1).ilog2() * 37) >> 8;
    out[at..at + 8].copy_from_slice(&((value << 1 | 1) << extra).to_le_bytes());
    at + extra as usize + 1
}

#[inline(always)]
fn take(bytes: &mut &[u8]) -> Result<u64, Malformed> {
    let word = u64::from_le_bytes(bytes.first_chunk().copied().unwrap_or_else(|| {
        let mut padded = [0; 8];
        padded[..bytes.len()].copy_from_slice(bytes);
        padded
    }));
    if word as u8 == 0 {
        let ([_, plain @ ..], rest) = bytes.split_first_chunk::<9>().ok_or(Malformed)?;
        *bytes = rest;
        return Ok(u64::from_le_bytes(*plain));
    }
    let length = word.trailing_zeros() + 1;
    *bytes = bytes.get(length as usize..).ok_or(Malformed)?;
    Ok(word << (64 - 8 * length) >> (64 - 7 * length))
}

#[inline(always)]
fn take_digest(bytes: &mut &[u8], recent: &mut [Digest; DIGESTS]) -> Result<Digest, Malformed> {
    let first = *bytes.first().ok_or(Malformed)?;
    let kept = &mut recent[usize::from(first >> 1)];
    if first & 1 == 0 {
        *bytes = &bytes[1..];
    } else {
        let (whole, rest) = bytes.split_first_chunk::<DIGEST_BYTES>().ok_or(Malformed)?;
        let mut word = [0; 8];
        word[..DIGEST_BYTES].copy_from_slice(whole);
        (*kept, *bytes) = (Digest::new(u64::from_le_bytes(word) >> 1), rest);
    }
    Ok(*kept)
}

#[inline(always)]
fn zigzag(difference: u64) -> u64 {
    difference << 1 ^ (difference as i64 >> 63) as u64
}

#[inline(always)]
fn unzigzag(coded: u64) -> u64 {
    coded >> 1 ^ (coded & 1).wrapping_neg()
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;
    use proptest::prelude::*;

    /// Numbers of every length.
    fn number() -> impl Strategy<Value = u64> {
        (any::<u64>(), 0..64).prop_map(|(bits, shift)| bits >> shift)
    }

    /// Events of every kind, which share a few shapes as a program's do.
    pub fn events() -> impl Strategy<Value = Vec<Event>> {
        let shaped = (1..=18u64, 0..3u64, any::<u64>(), prop::array::uniform5(number())).prop_filter_map(
            "no such shape",
            |(kind, code, head, [ids, a, b, c, d])| {
                let d = d & !0xffff_0000 | code << 16 | code << 24;
                let finite = if kind == 11 { b >> 2 } else { b };
                shape::event(&[head & !0xcf7f | code << 8 | kind, ids, a, finite, c, d])
            },
        );
        let uses =
            prop::collection::vec((any::<prop::sample::Index>(), [number(), number(), number()]), 0..200);
        (prop::collection::vec(shaped, 1..40), uses).prop_map(|(shapes, uses)| {
            let timed = |(index, [start, duration, call]): (prop::sample::Index, [u64; 3])| {
                let mut event: Event = *index.get(&shapes);
                if let Kind::Transfer(Transfer { digest, .. }) = &mut event.kind
                    && *digest != Digest::NONE
                {
                    *digest = Digest::new(start ^ call);
                }
                Event { start: Nanos(start), duration: Nanos(duration), call: CallId(call), ..event }
            };
            uses.into_iter().map(timed).collect()
        })
    }

    pub fn encode_all(events: &[Event]) -> Vec<u8> {
        let (mut encoder, mut bytes) = (Encoder::default(), Vec::new());
        for event in events {
            let mut room = [0xaa; MAX_EVENT_BYTES];
            let used = encoder.encode(event, &mut room);
            bytes.extend(&room[..used]);
        }
        bytes
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn events_come_back_unchanged(events in events()) {
            let mut decoded = Vec::new();
            let (bytes, mut decoder) = (encode_all(&events), Decoder::default());
            let rest = decoder.decode(&bytes, 7, |event| decoded.push(*event)).unwrap();
            prop_assert_eq!(decoder.decode(rest, usize::MAX, |event| decoded.push(*event)), Ok(&[][..]));
            prop_assert_eq!(decoded, events);
        }

        #[test]
        fn a_cut_gives_only_a_prefix(events in events(), cut: prop::sample::Index) {
            let bytes = encode_all(&events);
            let mut decoded = Vec::new();
            let _ = Decoder::default().decode(&bytes[..cut.index(bytes.len() + 1)], usize::MAX, |event| decoded.push(*event));
            prop_assert!(events.starts_with(&decoded));
        }

        #[test]
        fn noise_gives_at_most_one_event_for_three_bytes(bytes: Vec<u8>) {
            let mut count = 0;
            let _ = Decoder::default().decode(&bytes, usize::MAX, |_| count += 1);
            prop_assert!(count * 3 <= bytes.len());
        }
    }
}
