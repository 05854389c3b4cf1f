//! offscope's event model and trace format: all that the shim and the collector share.
//!
//! ```text
//! DIR/run-N/            one launch of a program or job               `folder`
//!     STEM.events       one process: checksummed chunks              `chunk`
//!     STEM.live         its unfinished chunks, until a clean ending  `live`
//!     rank-R.json       how a launcher's command ended               `outcome`
//! ```
//!
//! A chunk holds either events ([`event`], packed by [`codec`]) or the [`definition`]s that
//! their ids refer to. [`reader`] puts a process back together. Integers are little-endian.

#![forbid(unsafe_code)]

pub mod chunk;
pub mod codec;
pub mod compiled;
pub mod counters;
pub mod definition;
pub mod event;
pub mod folder;
pub mod limits;
pub mod live;
pub mod names;
pub mod outcome;
pub mod phases;
pub mod reader;
pub mod settings;
pub mod shape;
pub mod text;
pub mod threads;
pub mod units;

/// The version of the format, stated in the header of each file. Each adds to the one before.
pub const FORMAT_VERSION: u32 = 2;

/// The checksum of every file.
pub fn xxh3_64(bytes: &[u8]) -> u64 {
    twox_hash::XxHash3_64::oneshot(bytes)
}

#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}
