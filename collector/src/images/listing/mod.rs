//! Turns a disassembler's output into steps.

mod amdgpu;
mod sass;
mod x86;

use super::Problem;
use offscope_device_code::steps::{NONE, Register, Step, What};
use offscope_device_code::{Image, Kernel, Machine};
use offscope_trace::compiled::Operation;

pub fn read(image: Image, text: &str) -> Result<Vec<Kernel>, Problem> {
    let mut reader: Box<dyn Reader> = match image.machine {
        Machine::Nvidia(_) => Box::new(sass::Sass::new(text)),
        Machine::Amd => {
            Box::new(amdgpu::Amdgpu::new(image.kernels.first().map_or("", |kernel| &kernel.facts.arch)))
        }
        Machine::X86 | Machine::OtherHost => Box::new(x86::X86::default()),
    };
    let (mut survey, mut base, mut steps) = (image.survey(), 0, Vec::new());
    for line in text.lines().map(str::trim_ascii) {
        let of_nvdisasm =
            || line.strip_prefix(".section")?.strip_prefix([' ', '\t'])?.trim_ascii_start().split(',').next();
        let of_objdump = || line.strip_prefix("Disassembly of section ")?.strip_suffix(':');
        if let Some(section) = of_nvdisasm().or_else(of_objdump) {
            base = survey.image.base_of(section.trim_matches('"')).unwrap_or(0);
        } else if let Some(address) = reader.read(line, &mut steps) {
            for mut what in steps.drain(..) {
                if let What::Jump { target, .. } | What::Refer(target) = &mut what {
                    *target = target.wrapping_add(base);
                }
                survey.push(Step { address: address.wrapping_add(base), what })?;
            }
        }
    }
    if survey.has_missed_a_kernel() {
        return Err(Problem::Unsupported(
            "the disassembler's output lacks a kernel, or has a form that is not known".into(),
        ));
    }
    survey.finish()
}

trait Reader {
    /// Adds what a line's instruction does, and returns its address. `None` for any other line.
    fn read(&mut self, line: &str, steps: &mut Vec<What>) -> Option<u64>;
}

fn hexadecimal(text: &str) -> Option<u64> {
    u64::from_str_radix(text.trim_start_matches("0x"), 16).ok()
}

/// The number that a text begins with.
fn leading_number(text: &str) -> Option<u32> {
    text[..text.bytes().take_while(u8::is_ascii_digit).count()].parse().ok()
}

/// An instruction's name, and the rest.
pub fn name_and_operands(instruction: &str) -> (&str, &str) {
    let (name, operands) =
        instruction.split_at(instruction.bytes().take_while(|byte| !byte.is_ascii_whitespace()).count());
    (name, operands.trim_ascii())
}

/// The first three.
pub fn sources(registers: impl Iterator<Item = Register>) -> [Register; 3] {
    let mut registers = registers.filter(|register| *register != NONE);
    [(); 3].map(|()| registers.next().unwrap_or(NONE))
}

/// As any instruction set spells it.
pub fn operation(word: &str) -> Option<Operation> {
    Some(match word.to_ascii_lowercase().as_str() {
        "add" | "xadd" | "popc" => Operation::Add,
        "sub" | "rsub" | "csub" => Operation::Subtract,
        "min" | "smin" | "umin" | "fmin" => Operation::Min,
        "max" | "smax" | "umax" | "fmax" => Operation::Max,
        "inc" => Operation::Increment,
        "dec" => Operation::Decrement,
        "and" => Operation::And,
        "or" => Operation::Or,
        "xor" => Operation::Xor,
        "exch" | "swap" | "xchg" | "wrxchg" | "storexchg" => Operation::Exchange,
        "cas" | "cast" | "cmpswap" | "fcmpswap" | "cmpst" | "cmpstore" | "cmpxchg" => {
            Operation::CompareAndSwap
        }
        _ => return None,
    })
}
