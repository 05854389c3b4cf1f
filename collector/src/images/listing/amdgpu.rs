//! `llvm-objdump`'s lines for AMD GPUs, such as `flat_atomic_add v[0:1], v2 // 000000007DC4: DD080000`.
//!
//! Order and scope are mostly in the instructions around an atomic, which differ between
//! generations: see "Memory Model" in LLVM's guide to the AMDGPU back end.

use super::{Reader, hexadecimal, leading_number, name_and_operands, operation, sources};
use offscope_device_code::steps::{Access, Callee, NONE, Register, What};
use offscope_trace::compiled::{Operation, Scope, Space};

pub struct Amdgpu {
    /// Only here does the system's scope add an instruction to the device's invalidation.
    is_gfx90a: bool,
    /// From gfx12 on, an instruction names its scope unless that is the narrowest.
    names_scope: bool,
    /// The scalar register that has just been given the program counter, and its value.
    counter: Option<(Register, u64)>,
}

impl Amdgpu {
    pub fn new(arch: &str) -> Self {
        Self { is_gfx90a: arch == "gfx90a", names_scope: arch.starts_with("gfx12"), counter: None }
    }

    fn what(&mut self, name: &str, operands: &str, address: u64) -> What {
        let operand = |number| operands.split(',').nth(number).unwrap_or_default().trim_ascii();
        let next = address.wrapping_add(4);
        let mut words = name.split('_');
        match (words.next().unwrap_or_default(), words.next().unwrap_or_default()) {
            ("v", "cmp" | "cmpx") => What::Other,
            ("v", _) => What::Compute {
                to: vector(operand(0)),
                from: sources(operands.split(',').skip(1).map(vector)),
                floating: ["_f16", "_f32", "_f64"].iter().any(|kind| name.contains(kind)),
            },
            ("global" | "flat" | "buffer", "atomic") => What::Atomic(self.atomic(name, operands)),
            ("ds", word) if operation(word).is_some() || word == "pk" => {
                What::Atomic(self.atomic(name, operands))
            }
            ("buffer", "wbl2") | ("global", "wb") => What::Fence {
                sequential: false,
                scope: scope(operands).or(self.is_gfx90a.then_some(Scope::System)),
            },
            ("buffer", "invl2") => What::Invalidate { scope: Some(Scope::System) },
            ("buffer", "wbinvl1") => What::Invalidate { scope: self.is_gfx90a.then_some(Scope::Device) },
            ("buffer", "gl0" | "gl1") => What::Invalidate { scope: None },
            ("buffer" | "global", "inv") => What::Invalidate { scope: scope(operands) },
            ("global" | "flat" | "buffer" | "scratch" | "ds", word) => {
                if word.starts_with("load") || word.starts_with("read") {
                    What::Load { to: vector(operand(0)), address: vector(operand(1)) }
                } else {
                    What::Memory
                }
            }
            ("s", kind @ ("branch" | "cbranch")) => {
                operands.parse::<i32>().map_or(What::Other, |words| What::Jump {
                    target: next.wrapping_add_signed(4 * i64::from(words as i16)),
                    always: kind == "branch",
                })
            }
            ("s", "getpc") => {
                self.counter = Some((numbered('s', operand(0)), next));
                What::Other
            }
            ("s", "add") => {
                let counter = self.counter.take_if(|(register, _)| *register == numbered('s', operand(0)));
                counter.zip(literal(operand(2))).map_or(What::Other, |((_, counter), distance)| {
                    What::Refer(counter.wrapping_add_signed(distance.into()))
                })
            }
            ("s", "swappc") => What::Call(Callee::Other),
            ("s", "endpgm" | "setpc") => What::End,
            ("s", "barrier") => What::Memory,
            ("s", "sleep") => What::Pause,
            _ => What::Other,
        }
    }

    fn atomic(&self, name: &str, operands: &str) -> Access {
        let has = |wanted: &[&str]| name.split('_').any(|word| wanted.contains(&word));
        let modifier = |wanted: &str| operands.split(' ').any(|word| word == wanted);
        let space = match name.split('_').next() {
            Some("ds") => Space::Shared,
            Some("flat") => Space::Generic,
            _ => Space::Global,
        };
        let op = name.split('_').find_map(operation).unwrap_or(Operation::Other);
        let bits = if has(&["x2", "b64", "u64", "i64", "f64"]) { 64 } else { 32 };
        let returns = has(&["rtn"]) || modifier("glc") || modifier("sc0") || operands.contains("_RETURN");
        let mut registers = operands.split(',').map(vector);
        let mut next = || registers.next().unwrap_or(NONE);
        let (result, address, first) = if has(&["buffer"]) {
            let data = next();
            (if returns { data } else { NONE }, next(), data)
        } else {
            (if returns { next() } else { NONE }, next(), next())
        };
        // The expected value follows the new one, but for LDS before gfx11.
        let operand = match (op, space) {
            (Operation::CompareAndSwap, Space::Shared) if has(&["cmpstore"]) => next(),
            (Operation::CompareAndSwap, Space::Global | Space::Generic) => {
                first.saturating_add(u32::from(bits / 32))
            }
            _ => first,
        };
        let scope = match space {
            Space::Shared => None,
            _ if self.names_scope => scope(operands).or(Some(Scope::Workgroup)),
            _ => modifier("sc1").then_some(Scope::System),
        };
        let offset = operands.split_once("offset:").and_then(|(_, rest)| literal(rest.split(' ').next()?));
        Access {
            floating: has(&["f16", "bf16", "f32", "f64", "fmin", "fmax", "fcmpswap"]),
            scope,
            result,
            address,
            offset: offset.unwrap_or(0),
            operand,
            ..Access::new(space, op, bits)
        }
    }
}

impl Reader for Amdgpu {
    fn read(&mut self, line: &str, steps: &mut Vec<What>) -> Option<u64> {
        let (instruction, comment) = line.split_at(line.find('/')?);
        let address = hexadecimal(comment.strip_prefix("// ")?.split(':').next()?)?;
        // From gfx11 on, two may issue as one.
        for instruction in instruction.split("::") {
            let (name, operands) = name_and_operands(instruction.trim_ascii());
            steps.push(self.what(name, operands, address));
        }
        Some(address)
    }
}

/// The first register of `v4` or `v[4:5]`.
fn numbered(file: char, operand: &str) -> Register {
    let digits = operand.trim_start_matches([' ', '-', '|']).strip_prefix(file);
    digits.and_then(|digits| leading_number(digits.trim_start_matches('['))).unwrap_or(NONE)
}

fn vector(operand: &str) -> Register {
    numbered('v', operand)
}

fn literal(operand: &str) -> Option<i32> {
    let text = operand.trim_start_matches("lit(").trim_end_matches(')');
    if text.starts_with("0x") { Some(hexadecimal(text)? as i32) } else { text.parse().ok() }
}

/// Of an instruction that works on the caches.
fn scope(operands: &str) -> Option<Scope> {
    match operands.rsplit_once("scope:").map_or(operands, |(_, scope)| scope) {
        "sc0" | "SCOPE_SE" => Some(Scope::Workgroup),
        "sc1" | "SCOPE_DEV" => Some(Scope::Device),
        "sc0 sc1" | "SCOPE_SYS" => Some(Scope::System),
        _ => None,
    }
}
