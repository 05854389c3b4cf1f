//! The back end for LLVM's libomptarget.
//!
//! Neither source of events is enough alone. The calls that we interpose (`constructs`,
//! `routines`) carry the location and the clauses; OMPT (`ompt`) tells what really moved. Both
//! report to the thread's stack of `calls`, which makes the events.

mod abi;
mod alias;
mod calls;
mod clauses;
mod constructs;
mod devices;
mod events;
pub mod inside;
mod libraries;
mod ompt;
mod pending;
mod routines;
mod sites;
mod waits;

pub use calls::State;
pub use devices::warn_of_unified_memory;
pub use libraries::is_in_use;
pub use sites::calling_frame;
