//! The back end for OpenCL: a `layer` that the loader puts between the program and its drivers.
//!
//! `queues` are made with profiling on. `kernels` and `copies` describe what the program enqueues,
//! and `commands` keeps an event for each until it has finished. That is looked into by `waits`,
//! wherever the program could learn of it, so that `landing` may still read the host's memory.
//! `memory` gives buffers the addresses and names that OpenCL does not. All share one `tracker`.

#[macro_use]
mod api;

mod call;
mod commands;
mod copies;
mod devices;
mod inside;
mod kernels;
mod landing;
mod layer;
mod memory;
mod objects;
mod queues;
mod tracker;
mod waits;

pub use call::State;
pub use layer::check_loader;
