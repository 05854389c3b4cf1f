//! Reads NVIDIA's machine code without `nvdisasm`, which a traced program can neither start nor wait for.
//!
//! An instruction has 128 bits. The lowest 9 are the opcode, and the next 3 tell which operands are
//! registers. NVIDIA does not publish this, so only the architectures in [`KNOWN`] are read, on which
//! the tests hold every form of atomic against `nvdisasm`.

use crate::steps::{Access, Callee, NONE, Register, Step, What};
use offscope_trace::compiled::{Operation, Scope, Space};

pub const KNOWN: [u32; 12] = [75, 80, 86, 87, 88, 89, 90, 100, 103, 110, 120, 121];

const ATOM: u32 = 0x18a;
const ATOM_CAS: u32 = 0x18b;
const ATOMS: u32 = 0x18c;
const ATOMS_CAS: u32 = 0x18d;
const RED: u32 = 0x18e;
const ATOM_FLOAT: u32 = 0x1a2;
const ATOMG_FLOAT: u32 = 0x1a3;
const RED_FLOAT: u32 = 0x1a6;
const ATOMG: u32 = 0x1a8;
const ATOMG_CAS: u32 = 0x1a9;
const LDL: u32 = 0x183;
const STL: u32 = 0x187;

#[derive(Clone, Copy)]
struct Instruction(u128);

impl Instruction {
    fn bits(self, first: u32, count: u32) -> u32 {
        (self.0 >> first) as u32 & (u32::MAX >> (32 - count))
    }

    fn signed(self, first: u32, count: u32) -> i64 {
        ((self.0 << (128 - first - count)) as i128 >> (128 - count)) as i64
    }

    fn opcode(self) -> u32 {
        self.bits(0, 9)
    }

    fn register(self, first: u32) -> Register {
        const ZERO: u32 = 255;
        Some(self.bits(first, 8)).filter(|number| *number != ZERO).unwrap_or(NONE)
    }

    /// No predicate guards it.
    fn always(self) -> bool {
        self.bits(12, 4) == 7
    }
}

fn instructions(code: &[u8]) -> impl Iterator<Item = Instruction> {
    code.as_chunks().0.iter().map(|bytes| Instruction(u128::from_le_bytes(*bytes)))
}

fn is_atomic(opcode: u32) -> bool {
    matches!(opcode, ATOM..=RED | ATOM_FLOAT | ATOMG_FLOAT | RED_FLOAT | ATOMG | ATOMG_CAS)
}

pub fn has_atomics(code: &[u8]) -> bool {
    instructions(code).any(|instruction| is_atomic(instruction.opcode()))
}

/// Whether an instruction stores to the stack or loads from it, and how many bytes.
pub fn stack_access(bytes: &[u8; 16]) -> Option<(bool, u64)> {
    let instruction = Instruction(u128::from_le_bytes(*bytes));
    let size = [1, 1, 2, 2, 4, 8, 16].get(instruction.bits(73, 3) as usize)?;
    matches!(instruction.opcode(), LDL | STL).then_some((instruction.opcode() == STL, *size))
}

pub fn steps(code: &[u8], start: u64, sm: u32) -> impl Iterator<Item = Step> {
    instructions(code).zip(0u64..).map(move |(instruction, number)| {
        let address = start.wrapping_add(16 * number);
        Step { address, what: what(instruction, address, sm) }
    })
}

fn what(instruction: Instruction, address: u64, sm: u32) -> What {
    const CLOCK: u32 = 0x50;
    let to = instruction.register(16);
    match instruction.opcode() {
        opcode if is_atomic(opcode) => What::Atomic(atomic(instruction, sm)),
        // MEMBAR
        0x192 => What::Fence {
            sequential: instruction.bits(79, 2) == 0,
            scope: Some(match instruction.bits(76, 3) {
                0 | 1 => Scope::Workgroup,
                2 => Scope::Device,
                _ => Scope::System,
            }),
        },
        // CCTL.IVALL
        0x18f if instruction.bits(87, 4) == 4 => What::Invalidate { scope: None },
        // LD, LDG, LDS and LDL
        0x180 | 0x181 | 0x184 | LDL => What::Load { to, address: instruction.register(24) },
        // ST, STG, STS, STL and BAR
        0x185 | 0x186 | 0x188 | STL | 0x11d => What::Memory,
        // QSPC
        0x1aa => What::Probe,
        // CS2R
        0x005 if instruction.bits(72, 8) == CLOCK => What::Pause,
        // BRA
        0x147 => {
            let distance = match sm {
                ..90 => instruction.signed(32, 50),
                _ => instruction.signed(34, 48) << 10 | i64::from(instruction.bits(16, 8)) << 2,
            };
            let is_plain =
                instruction.bits(87, 4) == 7 && instruction.bits(32, 2) == 0 && instruction.bits(9, 3) == 4;
            What::Jump {
                target: address.wrapping_add(16).wrapping_add_signed(distance & !0xf),
                always: instruction.always() && is_plain,
            }
        }
        // CALL.ABS and CALL.REL
        0x143 => What::Call(Callee::Allocator),
        0x144 => What::Call(Callee::Other),
        // EXIT and RET
        0x14d | 0x150 if instruction.always() => What::End,
        // Comparisons write predicates: FSETP, ISETP, PLOP3, DSETP and HSETP2.
        0x00b | 0x00c | 0x01c | 0x02a | 0x034 => What::Other,
        // The uniform data path, and control.
        0x080..=0x0ff | 0x114..=0x118 | 0x11a..=0x11f | 0x140..=0x17f | 0x190..=0x1ff => What::Other,
        // LDC and S2R
        0x182 | 0x119 => What::set(to, [NONE; 3]),
        opcode => {
            let [a, b, c] = [24, 32, 64].map(|first| instruction.register(first));
            let from = match (opcode, instruction.bits(9, 3)) {
                // MOV and conversions have their one operand second. A field without use reads as R0.
                (0x002 | 0x100..=0x113, 1) => [b, NONE, NONE],
                (0x002 | 0x100..=0x113 | 0x005, _) => [NONE; 3],
                // SEL, FSEL, FMNMX, IMNMX, FMUL, FADD, DMUL and VIADD have two operands.
                (0x007..=0x009 | 0x017 | 0x020 | 0x021 | 0x028 | 0x036, 1) => [a, b, NONE],
                (0x007..=0x009 | 0x017 | 0x020 | 0x021 | 0x028 | 0x036, _) => [a, NONE, NONE],
                (_, 1) => [a, b, c],
                _ => [a, NONE, c],
            };
            // FSEL, FMNMX, FMUL, FADD, FFMA, DMUL, DADD, DFMA, HADD2 and HMUL2. HFMA2 also makes constants.
            let floating = matches!(
                opcode,
                0x008 | 0x009 | 0x020 | 0x021 | 0x023 | 0x028 | 0x029 | 0x02b | 0x030 | 0x032
            );
            What::Compute { to, from, floating }
        }
    }
}

fn atomic(instruction: Instruction, sm: u32) -> Access {
    use Operation::*;
    const OPERATIONS: [Operation; 9] = [Add, Min, Max, Increment, Decrement, And, Or, Xor, Exchange];
    let opcode = instruction.opcode();
    let is_reduction = matches!(opcode, RED | RED_FLOAT);
    let (op, bits, floating) = match (opcode, instruction.bits(73, 3)) {
        (ATOM_FLOAT | ATOMG_FLOAT | RED_FLOAT, _) => {
            let op = [Add, Min, Max, Other][instruction.bits(88, 2) as usize];
            // Halves, bfloats and floats come as vectors of three sizes each. Then there is the double.
            let bits = match instruction.bits(73, 4) {
                15 => 64,
                vector => 32 << (vector % 3),
            };
            (op, bits, true)
        }
        (ATOM_CAS | ATOMS_CAS | ATOMG_CAS, kind) => {
            (CompareAndSwap, [32, 32, 64, 64, 128, 32, 32, 32][kind as usize], false)
        }
        (_, kind) => {
            let op = match instruction.bits(87, if is_reduction { 3 } else { 4 }) {
                // POPC.INC adds 1 for each thread.
                10 | 11 => Add,
                number => OPERATIONS.get(number as usize).copied().unwrap_or(Other),
            };
            match (sm < 90 && opcode != ATOMS, kind) {
                (true, 3 | 4) => (op, 32, true),
                (true, 6) => (op, 64, true),
                (_, 2 | 3 | 5) => (op, 64, false),
                (_, 4) => (op, 128, false),
                _ => (op, 32, false),
            }
        }
    };
    let space = match opcode {
        ATOMS | ATOMS_CAS => Space::Shared,
        ATOM | ATOM_CAS | ATOM_FLOAT => Space::Generic,
        _ => Space::Global,
    };
    let scope = match (sm < 80, instruction.bits(77, 4)) {
        _ if space == Space::Shared => None,
        (true, 8 | 9) | (false, 4 | 5) => Some(Scope::Workgroup),
        (true, 10) | (false, 7) => Some(Scope::Device),
        (true, 11) | (false, 10) => Some(Scope::System),
        _ => None,
    };
    let spins = op == CompareAndSwap && instruction.bits(87, 2) != 0;
    Access {
        floating,
        result: if is_reduction || spins { NONE } else { instruction.register(16) },
        address: instruction.register(24),
        offset: instruction.signed(40, 24) as i32,
        operand: instruction.register(32),
        spins,
        ..Access::new(space, op, bits)
    }
    .with_sass_scope(scope)
}
