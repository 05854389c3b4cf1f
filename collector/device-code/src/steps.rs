//! Instructions of any instruction set, as far as they bear on atomics.

use offscope_trace::compiled::{Operation, Order, Scope, Space};

pub type Register = u32;

/// A constant, a result that is thrown away, or a register that is not followed.
pub const NONE: Register = Register::MAX;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Step {
    /// Rises through a function.
    pub address: u64,
    pub what: What,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum What {
    Atomic(Access),
    /// Completes earlier accesses, and so makes the next atomic a release.
    Fence {
        sequential: bool,
        scope: Option<Scope>,
    },
    /// Drops cached values, and so makes the last atomic an acquire.
    Invalidate {
        scope: Option<Scope>,
    },
    Compute {
        to: Register,
        from: [Register; 3],
        floating: bool,
    },
    Load {
        to: Register,
        address: Register,
    },
    /// A store or a barrier.
    Memory,
    Jump {
        target: u64,
        always: bool,
    },
    Call(Callee),
    /// Takes the address of a function or variable.
    Refer(u64),
    End,
    /// Sleeps, or reads the clock, as a thread that waits for another does.
    Pause,
    /// Asks which memory a generic address lies in.
    Probe,
    Other,
}

impl What {
    /// A register gets a value that is not a floating-point result.
    pub fn set(to: Register, from: [Register; 3]) -> Self {
        Self::Compute { to, from, floating: false }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Callee {
    /// It may be the driver's `malloc`, which NVIDIA's code calls by its absolute address.
    Allocator,
    /// OpenMP's allocator on AMD, which is inlined.
    InlinedAllocator,
    /// `__kmpc_reduce`, after which the host's code merges a reduction with atomics.
    Reduction,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Access {
    pub space: Space,
    pub op: Operation,
    pub bits: u16,
    pub floating: bool,
    /// Without the fences around it.
    pub order: Option<Order>,
    pub scope: Option<Scope>,
    pub result: Register,
    pub address: Register,
    pub offset: i32,
    /// What a compare-and-swap expects, or what another operation applies.
    pub operand: Register,
    /// NVIDIA's instruction that exists only for retry loops.
    pub spins: bool,
}

impl Access {
    pub fn new(space: Space, op: Operation, bits: u16) -> Self {
        let (result, address, operand) = (NONE, NONE, NONE);
        Self {
            space,
            op,
            bits,
            floating: false,
            order: None,
            scope: None,
            result,
            address,
            offset: 0,
            operand,
            spins: false,
        }
    }

    /// In SASS, an acquire leaves no trace unless its scope reaches past one multiprocessor.
    pub fn with_sass_scope(self, scope: Option<Scope>) -> Self {
        Self { scope, order: (scope >= Some(Scope::Device)).then_some(Order::Relaxed), ..self }
    }
}
