//! Turns a SPIR-V function into steps, whose addresses are the numbers of its instructions.

use super::{Id, Instruction, Module};
use crate::images::Problem;
use crate::images::listing::sources;
use offscope_device_code::Budget;
use offscope_device_code::atomics::{self, Body};
use offscope_device_code::steps::{Access, Callee, NONE, Step, What};
use offscope_trace::compiled::{Operation, Order, Scope, Space};
use rustc_hash::FxHashMap;

impl Module<'_> {
    /// The line of each instruction, from OpLine and OpNoLine.
    pub fn places<'m>(&'m self, code: &'m [Instruction]) -> impl Iterator<Item = Option<(&'m str, u32)>> {
        code.iter().scan(None, |place, instruction| {
            match instruction {
                (8, [file, line, ..]) => *place = self.strings.get(file).map(|file| (file.as_str(), *line)),
                (317, _) => *place = None,
                _ => {}
            }
            Some(*place)
        })
    }

    pub fn body(&self, code: &[Instruction], budget: &mut Budget) -> Result<Body, Problem> {
        let (mut uses, mut labels) = (FxHashMap::<Id, u32>::default(), FxHashMap::default());
        for (number, instruction) in (0u64..).zip(code) {
            labels.extend(if let (248, [label]) = instruction { Some((*label, number)) } else { None });
            ids(*instruction).iter().for_each(|id| *uses.entry(*id).or_default() += 1);
        }
        let mut steps = Vec::new();
        for (address, &(opcode, operands)) in (0..).zip(code) {
            let mut push = |what| steps.push(Step { address, what });
            let jump = |label, always| {
                labels.get(label).map_or(What::Other, |target| What::Jump { target: *target, always })
            };
            if let Some(access) = self.atomic(opcode, operands).or_else(|| self.atomic_call(opcode, operands))
            {
                let result = if uses.contains_key(&access.result) { access.result } else { NONE };
                push(What::Atomic(Access { result, ..access }));
                continue;
            }
            match (opcode, operands) {
                // OpLoad, OpAtomicLoad and OpStore. A private variable is followed as a register is.
                (61 | 227, [_, id, pointer, ..]) => push(match self.pointer(*pointer) {
                    (Space::Generic, variable) => What::set(*id, [variable, NONE, NONE]),
                    (_, address) => What::Load { to: *id, address },
                }),
                (62, [pointer, value, ..]) => push(match self.pointer(*pointer) {
                    (Space::Generic, variable) => What::set(variable, [*value, NONE, NONE]),
                    _ => What::Memory,
                }),
                // OpFunctionCall
                (57, _) => push(What::Call(Callee::Other)),
                // OpBranch, OpBranchConditional, OpReturn, OpReturnValue and OpUnreachable
                (249, [label]) => push(jump(label, true)),
                (250, [_, taken, other, ..]) => {
                    [jump(taken, false), jump(other, true)].into_iter().for_each(push)
                }
                (253..=255, _) => push(What::End),
                // OpPhi has pairs of a value and a label.
                (245, [_, id, pairs @ ..]) => {
                    push(What::set(*id, [NONE; 3]));
                    pairs.iter().step_by(2).for_each(|value| push(What::set(*id, [*id, *value, NONE])));
                }
                (_, [kind, id, ..]) if self.types.contains_key(kind) => {
                    let from = sources(ids((opcode, operands)).iter().copied());
                    push(What::Compute { to: *id, from, floating: self.kind(*kind).floating });
                }
                _ => {}
            }
        }
        let places: Vec<_> = self.places(code).collect();
        let found = atomics::find(&steps, |number| places[number as usize], budget)?;
        Ok(Body {
            is_runtime: false,
            calls: uses.keys().filter_map(|id| self.numbers.get(id).copied()).collect(),
            found,
        })
    }

    fn pointer(&self, id: Id) -> (Space, Id) {
        self.pointers.get(&id).copied().unwrap_or((Space::Generic, id))
    }

    fn access(&self, op: Operation, [kind, result, pointer]: [Id; 3]) -> Access {
        let (kind, (space, address)) = (self.kind(kind), self.pointer(pointer));
        // A flag's result is a Boolean, and the flag itself has 32 bits.
        Access {
            floating: kind.floating,
            result,
            address,
            ..Access::new(space, op, if kind.bytes == 1 { 32 } else { kind.bytes.min(16) as u16 * 8 })
        }
    }

    fn atomic(&self, opcode: u16, operands: &[u32]) -> Option<Access> {
        const SCOPES: [Scope; 6] =
            [Scope::System, Scope::Device, Scope::Workgroup, Scope::Subgroup, Scope::Thread, Scope::Device];
        const ORDERS: [(u32, Order); 4] = [
            (0x10, Order::Sequential),
            (0x8, Order::AcquireRelease),
            (0x4, Order::Release),
            (0x2, Order::Acquire),
        ];
        let (op, &[kind, id, pointer, scope, semantics, ..]) = (operation(opcode)?, operands) else {
            return None;
        };
        let order = |bits: &u32| {
            ORDERS.iter().find(|(bit, _)| bits & bit != 0).map_or(Order::Relaxed, |(_, order)| *order)
        };
        Some(Access {
            order: self.constants.get(&semantics).map(order),
            scope: self.constants.get(&scope).and_then(|scope| SCOPES.get(*scope as usize)).copied(),
            operand: *operands.last()?,
            ..self.access(op, [kind, id, pointer])
        })
    }

    /// LLVM leaves some of OpenCL's functions as calls. Their order and scope have clang's numbers.
    fn atomic_call(&self, opcode: u16, operands: &[u32]) -> Option<Access> {
        const ORDERS: [Order; 6] = [
            Order::Relaxed,
            Order::Acquire,
            Order::Acquire,
            Order::Release,
            Order::AcquireRelease,
            Order::Sequential,
        ];
        const SCOPES: [Scope; 5] =
            [Scope::Thread, Scope::Workgroup, Scope::Device, Scope::System, Scope::Subgroup];
        let (57, &[kind, id, callee, pointer, ref rest @ ..]) = (opcode, operands) else { return None };
        let builtin = self.builtins.get(&callee)?;
        let constant = |id: &Id| self.constants.get(id).map(|number| *number as usize);
        let (order, scope) = match rest {
            _ if builtin.is_unordered => (Some(Order::Relaxed), None),
            [_, order, scope @ ..] => (
                constant(order).and_then(|order| ORDERS.get(order)).copied(),
                scope.first().map_or(Some(Scope::Device), |scope| SCOPES.get(constant(scope)?).copied()),
            ),
            _ => (Some(Order::Sequential), Some(Scope::Device)),
        };
        let operand = rest.first().copied().unwrap_or(NONE);
        Some(Access { order, scope, operand, ..self.access(builtin.op, [kind, id, pointer]) })
    }
}

fn operation(opcode: u16) -> Option<Operation> {
    Some(match opcode {
        229 | 318 => Operation::Exchange,
        230 | 231 => Operation::CompareAndSwap,
        // An increment does not wrap around at a bound, as a GPU's does.
        232 | 234 | 6035 => Operation::Add,
        233 | 235 => Operation::Subtract,
        236 | 237 | 5614 => Operation::Min,
        238 | 239 | 5615 => Operation::Max,
        240 => Operation::And,
        241 => Operation::Or,
        242 => Operation::Xor,
        _ => return None,
    })
}

/// The operands that are values which an instruction of a function uses, and no literals.
fn ids<'a>((opcode, operands): Instruction<'a>) -> &'a [Id] {
    let (first, count) = match opcode {
        // Lines, the function's head, lifetimes, merges and labels
        8 | 54 | 55 | 246..=249 | 256 | 257 => (0, 0),
        // OpExtInst
        12 => (4, usize::MAX),
        // OpVariable
        59 => (3, 1),
        // OpLoad and OpCompositeExtract
        61 | 81 => (2, 1),
        // OpStore and the copies of memory
        62..=64 => (0, 2),
        // OpVectorShuffle and OpCompositeInsert
        79 | 82 => (2, 2),
        // OpAtomicStore
        228 => (0, usize::MAX),
        // OpBranchConditional, OpSwitch and OpReturnValue
        250 | 251 | 254 => (0, 1),
        _ => (2, usize::MAX),
    };
    let rest = operands.get(first..).unwrap_or_default();
    &rest[..rest.len().min(count)]
}
