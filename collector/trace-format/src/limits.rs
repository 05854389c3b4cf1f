//! The limits of a trace, each above real use. `docs/format.md` says what happens past them.

use crate::units::Nanos;

/// Of a kernel, variable, function or source file. A longer one is cut, and ends in an ellipsis.
pub const NAME_BYTES: usize = 64 << 10;
/// A C++ symbol whose name would be longer stands for itself.
pub const DEMANGLED_BYTES: usize = 1 << 20;
pub const RANGE_NAME_BYTES: usize = 1024;
/// Ranges within each other.
pub const RANGE_DEPTH: u32 = 64;
/// Of one process, that record at the same time.
pub const THREADS: usize = 1 << 14;
pub const RANKS: u32 = 1 << 22;
/// Of one runtime in one process.
pub const DEVICES: u16 = 1024;
/// A chunk's payload, unpacked.
pub const EVENTS_CHUNK_BYTES: usize = 64 << 10;
pub const DEFINITIONS_CHUNK_BYTES: usize = 4 << 20;
/// An outcome or a summary, which are read whole.
pub const SIDE_FILE_BYTES: u64 = 256 << 20;
/// In the year 2262. Perfetto and Parquet hold no later one.
pub const LAST_MOMENT: Nanos = Nanos(i64::MAX as u64);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Exceeded {
    #[error("its job has {0} ranks, and the limit is {RANKS}")]
    Ranks(u32),
    #[error("it has more than {THREADS} threads at once, which is the limit")]
    Threads,
    #[error("its ranges lie more than {RANGE_DEPTH} deep, which is the limit")]
    RangeDepth,
}
