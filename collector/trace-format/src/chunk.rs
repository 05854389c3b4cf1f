//! The `.events` file: `OFFSCOPE`, the format version as a `u32`, and chunks to the end.
//!
//! ```text
//!  0  "OSCK"
//!  4  u16  content: 1 events, 2 definitions
//!  6  u16  0 stored as it is, 1 an LZ4 block
//!  8  u32  id: unique in the process, and that of the live slot in which the chunk grew
//! 12  u32  number of events or definitions
//! 16  u32  length of the payload, unpacked
//! 20  u32  length of the payload as stored
//! 24  u64  earliest start of an event
//! 32  u64  latest end of an event
//! 40  u64  XXH3-64 of the stored payload
//! 48  u64  XXH3-64 of the 48 bytes above
//! 56  the payload
//! ```
//!
//! No chunk depends on another, so damage costs only the chunks that it touches. Ids count from 1.
//! Where the file has the chunk [`NO_GAPS`], every id up to the last is used, if only by an empty chunk.

use crate::units::Nanos;
use crate::xxh3_64;
use crate::{FORMAT_VERSION, limits};
use std::borrow::Cow;

pub const FILE_MAGIC: &[u8; 8] = b"OFFSCOPE";
pub const FILE_HEADER_BYTES: usize = 12;
pub const MAGIC: &[u8; 4] = b"OSCK";
pub const HEADER_BYTES: usize = 56;
/// An empty chunk, which tells a reader that a missing id is a missing chunk.
pub const NO_GAPS: Label =
    Label { content: Content::Definitions, id: 0, count: 0, earliest: Nanos(0), latest: Nanos(0) };

/// No event or definition is shorter.
const LEAST_ITEM_BYTES: usize = 3;

/// Events as dense as this are mostly digests and timing noise, in which LZ4 finds nothing.
const DENSE_BYTES_PER_EVENT: usize = 8;

/// What a writer begins the file with.
pub fn file_header() -> Vec<u8> {
    [&FILE_MAGIC[..], &FORMAT_VERSION.to_le_bytes(), &pack(&NO_GAPS, &[]).0].concat()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    Events = 1,
    Definitions = 2,
}

impl Content {
    pub(crate) fn from_code(code: u64) -> Option<Self> {
        [Self::Events, Self::Definitions].into_iter().find(|content| *content as u64 == code)
    }
}

/// What is known of a chunk without unpacking it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Label {
    pub content: Content,
    pub id: u32,
    pub count: u32,
    pub earliest: Nanos,
    pub latest: Nanos,
}

/// The header and the stored payload of a chunk.
pub fn pack<'a>(label: &Label, payload: &'a [u8]) -> ([u8; HEADER_BYTES], Cow<'a, [u8]>) {
    let compressed = (payload.len() > label.count as usize * DENSE_BYTES_PER_EVENT)
        .then(|| lz4_flex::block::compress(payload))
        .filter(|compressed| compressed.len() < payload.len());
    let is_compressed = u64::from(compressed.is_some());
    let stored = compressed.map_or(Cow::Borrowed(payload), Cow::Owned);
    let words = [
        u64::from(u32::from_le_bytes(*MAGIC)) | (label.content as u64) << 32 | is_compressed << 48,
        u64::from(label.id) | u64::from(label.count) << 32,
        payload.len() as u64 | (stored.len() as u64) << 32,
        label.earliest.0,
        label.latest.0,
        xxh3_64(&stored),
    ];
    let mut header = [0; HEADER_BYTES];
    let (fields, checksum) = header.split_at_mut(HEADER_BYTES - 8);
    fields.copy_from_slice(words.map(u64::to_le_bytes).as_flattened());
    checksum.copy_from_slice(&xxh3_64(fields).to_le_bytes());
    (header, stored)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    pub label: Label,
    pub stored_bytes: usize,
    unpacked_bytes: usize,
    compressed: bool,
    checksum: u64,
}

impl Header {
    pub fn parse(bytes: &[u8; HEADER_BYTES]) -> Option<Self> {
        let [kind, ids, lengths, earliest, latest, checksum, own_checksum] = words(bytes);
        let header = Self {
            label: Label {
                content: Content::from_code(kind >> 32 & 0xffff)?,
                id: ids as u32,
                count: (ids >> 32) as u32,
                earliest: Nanos(earliest),
                latest: Nanos(latest),
            },
            unpacked_bytes: lengths as u32 as usize,
            stored_bytes: (lengths >> 32) as usize,
            compressed: kind >> 48 == 1,
            checksum,
        };
        let most_bytes = match header.label.content {
            Content::Events => limits::EVENTS_CHUNK_BYTES,
            Content::Definitions => limits::DEFINITIONS_CHUNK_BYTES,
        };
        let sound = bytes.starts_with(MAGIC)
            && own_checksum == xxh3_64(&bytes[..HEADER_BYTES - 8])
            && header.unpacked_bytes.max(header.stored_bytes) <= most_bytes
            && header.label.count as usize <= header.unpacked_bytes / LEAST_ITEM_BYTES;
        sound.then_some(header)
    }

    /// The payload, unless it is damaged.
    pub fn unpack(&self, stored: Vec<u8>) -> Option<Vec<u8>> {
        if xxh3_64(&stored) != self.checksum {
            None
        } else if self.compressed {
            lz4_flex::block::decompress(&stored, self.unpacked_bytes).ok()
        } else {
            Some(stored)
        }
    }
}

/// The first `N` words of `bytes`, which must hold them.
pub(crate) fn words<const N: usize>(bytes: &[u8]) -> [u64; N] {
    std::array::from_fn(|i| u64::from_le_bytes(bytes.as_chunks().0[i]))
}
