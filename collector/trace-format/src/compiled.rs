//! What the compiler fixed about a kernel, as its device image tells. What the image does not tell is `None`.

use crate::units::Bytes;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Facts {
    /// Such as `sm_90` or `gfx90a`.
    pub arch: String,
    /// Where the kernel is written.
    pub file: Option<String>,
    pub line: Option<u32>,
    /// Only LLVM's OpenMP kernels for GPUs have one.
    pub mode: Option<Mode>,
    pub min_threads: Option<u32>,
    pub max_threads: Option<u32>,
    pub min_teams: Option<u32>,
    pub max_teams: Option<u32>,
    /// For each thread. On AMD these are the vector registers.
    pub registers: Option<u32>,
    pub scalar_registers: Option<u32>,
    pub warp_size: Option<u32>,
    pub spills: Option<Spills>,
    /// For each thread, spills included.
    pub stack_bytes: Option<Bytes>,
    /// For each team, without what a launch adds.
    pub shared_bytes: Option<Bytes>,
    pub reduction: Option<Reduction>,
    pub atomics: Option<Vec<Atomic>>,
    pub runtime_atomics: Option<Vec<Atomic>>,
}

/// Gives each variant the one name that it has in JSON and in text.
macro_rules! named {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident = $text:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub enum $name { $($(#[$variant_doc])* #[serde(rename = $text)] $variant,)* }

        impl $name {
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $text,)* }
            }
        }
    };
}

named! {
    Mode {
        Generic = "generic",
        Spmd = "spmd",
        /// Written as generic, and turned SPMD by the optimiser.
        GenericSpmd = "generic_spmd",
    }
}

named! {
    Space {
        Global = "global",
        /// Also AMD's LDS and OpenCL's local memory.
        Shared = "shared",
        /// The address tells, as the kernel runs.
        Generic = "generic",
    }
}

named! {
    Operation {
        Add = "add",
        Subtract = "sub",
        Min = "min",
        Max = "max",
        Increment = "inc",
        Decrement = "dec",
        And = "and",
        Or = "or",
        Xor = "xor",
        Exchange = "exchange",
        CompareAndSwap = "cas",
        Other = "other",
    }
}

named! {
    Order {
        Relaxed = "relaxed",
        Acquire = "acquire",
        Release = "release",
        AcquireRelease = "acq_rel",
        Sequential = "seq_cst",
    }
}

named! {
    /// From the narrowest to the widest.
    Scope {
        Thread = "thread",
        Subgroup = "subgroup",
        Workgroup = "workgroup",
        Cluster = "cluster",
        Device = "device",
        System = "system",
    }
}

/// NVIDIA's images count bytes, and AMD's count registers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Spills {
    pub stored_bytes: Option<Bytes>,
    pub loaded_bytes: Option<Bytes>,
    pub vector_registers: Option<u32>,
    pub scalar_registers: Option<u32>,
}

/// A reduction across teams.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Reduction {
    /// One team's values.
    pub data_bytes: Bytes,
    /// The buffer that the runtime allocates for each launch.
    pub buffer_bytes: Bytes,
}

/// Read-modify-write instructions that are alike.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Atomic {
    pub file: Option<String>,
    pub line: Option<u32>,
    pub space: Space,
    pub op: Operation,
    pub bits: u16,
    pub floating: bool,
    /// Machine code holds only fences, so that there the source's order may be stronger.
    pub order: Option<Order>,
    pub scope: Option<Scope>,
    /// It is tried again with a new value until no other thread has come between.
    pub retry_loop: bool,
    pub result_used: bool,
    /// Of instructions, not of executions.
    pub count: u32,
}
