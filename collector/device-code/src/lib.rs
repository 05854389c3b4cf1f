//! Reads the kernels of a device image from its bytes. The shim does so inside the traced program, so
//! nothing here opens a file or starts a tool.
//!
//! An [`Image`] holds what an ELF file's tables tell. Atomics need the code too: each reader of code
//! turns it into [`steps`], in which [`atomics`] finds them.

#![forbid(unsafe_code)]

mod amdgpu;
pub mod atomics;
mod cubin;
mod elf;
mod flow;
mod image;
pub mod lines;
pub mod openmp;
mod sass;
pub mod steps;

pub use image::{Image, Machine, Survey};
pub use sass::KNOWN as KNOWN_SASS;

use offscope_trace::compiled::Facts;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("it is cut short or damaged: {0}")]
    Damaged(String),
    #[error("{0}")]
    Unsupported(String),
}

impl Error {
    pub fn damaged(what: impl ToString) -> Self {
        Self::Damaged(what.to_string())
    }
}

impl From<object::Error> for Error {
    fn from(error: object::Error) -> Self {
        Self::damaged(error)
    }
}

#[derive(Clone, Debug)]
pub struct Kernel {
    pub symbol: String,
    pub facts: Facts,
    /// The number of its function in the image.
    pub entry: usize,
}

/// Keeps work and memory in step with an image's size, however often its tables name one thing.
pub struct Budget(usize);

impl Budget {
    const PER_BYTE: usize = 64;

    pub fn for_size(bytes: usize) -> Self {
        Self(bytes.saturating_mul(Self::PER_BYTE))
    }

    pub fn spend(&mut self, bytes: usize) -> Result<(), Error> {
        let left = self.0.checked_sub(bytes);
        self.0 = left.ok_or_else(|| Error::damaged("its tables describe far more than it can hold"))?;
        Ok(())
    }
}

/// A little-endian number.
pub fn word(bytes: &[u8], at: usize) -> Option<u32> {
    Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?))
}
