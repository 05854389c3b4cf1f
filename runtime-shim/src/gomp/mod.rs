//! The back end for GCC's libgomp.
//!
//! libgomp has no OMPT, and tells nothing of what it does. The calls that we interpose
//! (`constructs`, `routines`) carry only what the program asks for. On a device, the vendor's back
//! end sees what really happens, and asks the thread's `calls` what each driver call is for; the
//! answer comes from the construct's `maps` and the table of what is `present`.
//!
//! GCC hands the runtime no names. The first time that a construct runs, `sites` has them read from
//! the program's `code`, while its `variables` can still be told by their addresses. A
//! region that runs on the host is timed there (`fallback`), and its `teams` can be counted and sampled.

mod abi;
mod calls;
mod code;
mod constructs;
mod deferred;
mod fallback;
mod maps;
mod missing;
mod namesakes;
mod peek;
mod present;
mod routines;
mod runtime;
mod sites;
mod teams;
mod variables;

pub use calls::State;
pub use missing::Older;
pub use routines::enter as enter_routine;
