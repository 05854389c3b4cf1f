//! `nvdisasm`'s lines, such as `/*0060*/ @P0 ATOMG.E.CAS.STRONG.GPU PT, R0, [R2+0x4], R4, R5 ;`.

use super::{Reader, hexadecimal, leading_number, name_and_operands, operation, sources};
use offscope_device_code::steps::{Access, Callee, NONE, Register, What};
use offscope_trace::compiled::{Operation, Scope, Space};
use rustc_hash::FxHashMap;

pub struct Sass<'a> {
    labels: FxHashMap<&'a str, u64>,
}

impl<'a> Sass<'a> {
    pub fn new(text: &'a str) -> Self {
        let (mut labels, mut waiting) = (FxHashMap::default(), Vec::new());
        for line in text.lines() {
            if let Some(label) = line.strip_suffix(':') {
                waiting.push(label);
            } else if !waiting.is_empty()
                && let Some((address, _)) = address_and_instruction(line.trim_ascii_start())
            {
                labels.extend(waiting.drain(..).map(|label| (label, address)));
            }
        }
        Self { labels }
    }

    fn what(&self, name: &str, operands: &str, always: bool) -> What {
        let opcode = name.split('.').next().unwrap_or(name);
        let mut registers = operands.split(',').map(register);
        match opcode {
            "ATOM" | "ATOMG" | "ATOMS" | "RED" | "REDG" => What::Atomic(atomic(opcode, name, operands)),
            "MEMBAR" => What::Fence { sequential: name.contains(".SC"), scope: scope(name) },
            "CCTL" if name.contains("IVALL") => What::Invalidate { scope: None },
            "LD" | "LDG" | "LDS" | "LDL" => {
                What::Load { to: register(operands), address: address(operands).0 }
            }
            "ST" | "STG" | "STS" | "STL" | "BAR" => What::Memory,
            "QSPC" => What::Probe,
            "CS2R" if operands.contains("SR_CLOCKLO") => What::Pause,
            "BRA" => {
                let label = operands.split_once("`(").and_then(|(_, label)| label.split(')').next());
                let target = label.and_then(|label| self.labels.get(label).copied());
                let always = always && name == opcode && !operands.contains(',');
                target.map_or(What::Other, |target| What::Jump { target, always })
            }
            "CALL" => What::Call(if name.contains(".ABS") { Callee::Allocator } else { Callee::Other }),
            "EXIT" | "RET" if always => What::End,
            _ if opcode.contains("SETP") || opcode == "RET" => What::Other,
            _ => {
                const FLOATING: [&str; 10] =
                    ["FSEL", "FMNMX", "FMUL", "FADD", "FFMA", "DMUL", "DADD", "DFMA", "HADD2", "HMUL2"];
                // A predicate that is written too stands first.
                let to = registers.nth(usize::from(operands.starts_with('P'))).unwrap_or(NONE);
                What::Compute { to, from: sources(registers), floating: FLOATING.contains(&opcode) }
            }
        }
    }
}

impl Reader for Sass<'_> {
    fn read(&mut self, line: &str, steps: &mut Vec<What>) -> Option<u64> {
        let (address, instruction) = address_and_instruction(line)?;
        let (first, rest) = name_and_operands(instruction);
        let is_guarded = first.starts_with('@');
        let (name, operands) = if is_guarded { name_and_operands(rest) } else { (first, rest) };
        steps.push(self.what(name, operands, !is_guarded));
        Some(address)
    }
}

fn address_and_instruction(line: &str) -> Option<(u64, &str)> {
    let (address, rest) = line.strip_prefix("/*")?.split_once('*')?;
    // Before Volta, instructions that issue together stand in braces.
    Some((hexadecimal(address)?, rest.trim_start_matches(['/', ' ', '{']).trim_end_matches([';', ' ', '}'])))
}

fn register(operand: &str) -> Register {
    operand
        .trim_start_matches([' ', '-', '|', '~'])
        .strip_prefix('R')
        .and_then(leading_number)
        .unwrap_or(NONE)
}

/// The register and offset in `desc[UR4][R2.64+-0x8]`.
fn address(operands: &str) -> (Register, i32) {
    let inside = operands.rsplit('[').next().and_then(|rest| rest.split(']').next()).unwrap_or_default();
    let offset = inside.rsplit_once("0x").and_then(|(before, digits)| {
        Some((hexadecimal(digits)? as i32).wrapping_mul(if before.ends_with('-') { -1 } else { 1 }))
    });
    (register(inside), offset.unwrap_or(0))
}

fn scope(name: &str) -> Option<Scope> {
    name.split('.').find_map(|part| match part {
        "CTA" | "SM" => Some(Scope::Workgroup),
        "GPU" | "GL" => Some(Scope::Device),
        "SYS" => Some(Scope::System),
        _ => None,
    })
}

fn atomic(opcode: &str, name: &str, operands: &str) -> Access {
    let space = match opcode {
        "ATOMS" => Space::Shared,
        "ATOM" => Space::Generic,
        _ => Space::Global,
    };
    // Such as 64, S32, F64 or BF16x2.
    let kind =
        name.split('.').skip(1).find(|part| part.ends_with(|c: char| c.is_ascii_digit())).unwrap_or("32");
    let sizes =
        kind.trim_start_matches(char::is_alphabetic).split('x').filter_map(|size| size.parse::<u16>().ok());
    let op = name.split('.').find_map(operation).unwrap_or(Operation::Other);
    let (before, after) = operands.rsplit_once(']').unwrap_or_default();
    let (spins, (address, offset)) = (name.contains(".SPIN"), address(operands));
    Access {
        floating: kind.contains('F'),
        result: before.split(',').map(register).find(|register| *register != NONE && !spins).unwrap_or(NONE),
        address,
        offset,
        operand: after.split(',').nth(1).map_or(NONE, register),
        spins,
        ..Access::new(space, op, sizes.fold(1, u16::saturating_mul))
    }
    .with_sass_scope(scope(name))
}
