//! NVIDIA's CUPTI, found and loaded at run time, so that one binary serves CUDA 12, CUDA 13 and
//! machines with neither.
//!
//! C enums are plain integers here: a newer library may send values that we do not know.

pub mod calls;
pub mod driver;
pub mod ffi;
mod library;
pub mod locate;
pub mod metrics;
pub mod profiler;

pub use library::{Cupti, Error, Status};
