//! The back end for NVIDIA GPUs, on CUPTI.
//!
//! On the program's threads, `callbacks` records each driver call and leaves a note of it. CUPTI's
//! own thread later hands `activity` the device's records, which `join` matches with the notes.

mod activity;
mod callbacks;
mod counters;
mod guests;
mod join;
mod landing;
mod memory;
mod records;
mod tracer;
mod waits;

pub use callbacks::State;
pub use tracer::before_quick_exit;
