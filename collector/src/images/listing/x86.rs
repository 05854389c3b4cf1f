//! `llvm-objdump`'s lines for the host plugin's code, such as `2b6f: cmpxchgq %rcx, (%rdx)`.

use super::{Reader, hexadecimal, name_and_operands, operation};
use offscope_device_code::steps::{Access, Callee, NONE, Register, What};
use offscope_trace::compiled::{Operation, Space};

/// `rax`, which `cmpxchg` both expects and fills. No other register needs following.
const ACCUMULATOR: Register = 0;

#[derive(Default)]
pub struct X86 {
    /// The prefix has a line of its own.
    after_lock: bool,
}

impl Reader for X86 {
    fn read(&mut self, line: &str, steps: &mut Vec<What>) -> Option<u64> {
        let (address, instruction) = line.split_once(':')?;
        let (address, (mut name, mut operands)) =
            (hexadecimal(address)?, name_and_operands(instruction.trim_ascii()));
        let mut is_locked = std::mem::replace(&mut self.after_lock, name == "lock" && operands.is_empty());
        if name == "lock" {
            (is_locked, (name, operands)) = (!operands.is_empty(), name_and_operands(operands));
        }
        let target = |text: &str| hexadecimal(text.split(' ').next()?);
        let is_constant = operands == "%eax, %eax" || (operands.starts_with('$') && operands.ends_with("ax"));
        let what = match name {
            // A fence is written as an atomic that leaves the stack as it is.
            "orl" if is_locked && operands.starts_with("$0") && operands.ends_with("(%rsp)") => What::Memory,
            _ if is_locked || (name.starts_with("xchg") && operands.contains('(')) => {
                What::Atomic(atomic(name))
            }
            "callq" => {
                steps.extend(target(operands).map(What::Refer));
                What::Call(if operands.contains("<__kmpc_reduce") {
                    Callee::Reduction
                } else {
                    Callee::Other
                })
            }
            "retq" => What::End,
            _ if name.starts_with('j') => {
                target(operands).map_or(What::Other, |target| What::Jump { target, always: name == "jmp" })
            }
            "leaq" => {
                operands.split_once("# ").and_then(|(_, rest)| target(rest)).map_or(What::Other, What::Refer)
            }
            "xorl" | "movl" | "movq" if is_constant => What::set(ACCUMULATOR, [NONE; 3]),
            _ => What::Compute {
                to: NONE,
                from: [NONE; 3],
                floating: name.ends_with("sd") || name.ends_with("ss"),
            },
        };
        steps.push(what);
        Some(address)
    }
}

/// Every locked instruction has the same order and scope, so the code tells neither.
fn atomic(name: &str) -> Access {
    let (stem, bits) = [("16b", 128), ("8b", 64), ("q", 64), ("l", 32), ("w", 16), ("b", 8)]
        .into_iter()
        .find_map(|(suffix, bits)| Some((name.strip_suffix(suffix)?, bits)))
        .unwrap_or((name, 32));
    let op = match operation(stem) {
        // These do not wrap around at a bound, as a GPU's do.
        Some(Operation::Increment) => Operation::Add,
        Some(Operation::Decrement) => Operation::Subtract,
        op => op.unwrap_or(Operation::Other),
    };
    let result = if stem.starts_with("xadd") || stem.ends_with("xchg") { ACCUMULATOR } else { NONE };
    Access { result, operand: ACCUMULATOR, ..Access::new(Space::Generic, op, bits) }
}
