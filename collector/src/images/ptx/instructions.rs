//! Turns the statements of a PTX function into steps, whose addresses are their numbers.

use super::statements::{Statement, words};
use crate::images::listing::{name_and_operands, operation, sources};
use offscope_device_code::steps::{Access, Callee, NONE, Register, Step, What};
use offscope_trace::compiled::{Operation, Order, Scope, Space};
use rustc_hash::FxHashMap;

/// An instruction's name and operands, and whether it has no guard.
pub fn parts(text: &str) -> (&str, &str, bool) {
    let guard = text.strip_prefix('@').map(|rest| rest.trim_start_matches([' ', '!']));
    let (name, operands) = name_and_operands(guard.map_or(text, |guard| name_and_operands(guard).1));
    (name, operands, guard.is_none())
}

pub fn is_atomic(name: &str) -> bool {
    name.starts_with("atom.") || name.starts_with("red.")
}

/// The bits of a type such as `u64`, `bf16x2` or `v4`, which counts as 4.
pub fn size_of_type(part: &str) -> Option<u16> {
    let sizes = part.strip_prefix("bf").or_else(|| part.strip_prefix(['b', 'u', 's', 'f', 'v']))?;
    sizes.split('x').try_fold(1, |bits: u16, size| bits.checked_mul(size.parse().ok()?))
}

struct Function<'a> {
    /// Each name's number, and how often it occurs.
    names: FxHashMap<&'a str, (Register, u32)>,
    labels: FxHashMap<&'a str, u64>,
    is_from_gcc: bool,
}

pub fn steps(statements: &[Statement], is_from_gcc: bool) -> Vec<Step> {
    let mut function = Function { names: FxHashMap::default(), labels: FxHashMap::default(), is_from_gcc };
    for (number, statement) in (0..).zip(statements) {
        match statement {
            Statement::Label(label) => drop(function.labels.insert(label, number)),
            Statement::Text(text) if !text.starts_with('.') => {
                for word in
                    words(parts(text).1).filter(|word| !word.starts_with(|c: char| c.is_ascii_digit()))
                {
                    let next = function.names.len() as Register;
                    function.names.entry(word).or_insert((next, 0)).1 += 1;
                }
            }
            _ => {}
        }
    }
    let mut steps = Vec::new();
    for (address, statement) in (0..).zip(statements) {
        if let Statement::Text(text) = statement
            && !text.starts_with('.')
        {
            function.add(text, &mut |what| steps.push(Step { address, what }));
        }
    }
    steps
}

impl Function<'_> {
    fn registers<'t>(&'t self, text: &'t str) -> impl Iterator<Item = Register> + 't {
        words(text).filter(|word| *word != "_").filter_map(|word| Some(self.names.get(word)?.0))
    }

    fn first_register(&self, text: &str) -> Register {
        self.registers(text).next().unwrap_or(NONE)
    }

    fn add(&self, text: &str, push: &mut dyn FnMut(What)) {
        let (name, operands, always) = parts(text);
        let end = if operands.starts_with('{') { '}' } else { ',' };
        let (written, read) = operands.split_once(end).unwrap_or((operands, ""));
        let opcode = name.split('.').next().unwrap_or(name);
        match opcode {
            "atom" | "red" => push(What::Atomic(self.atomic(name, operands))),
            "fence" | "membar" => {
                // GCC writes the same instruction before a release and after an acquire.
                if self.is_from_gcc {
                    push(What::Invalidate { scope: scope(name) });
                }
                push(What::Fence {
                    sequential: opcode == "membar" || name.contains(".sc"),
                    scope: scope(name),
                });
            }
            "ld" => self
                .registers(written)
                .for_each(|to| push(What::Load { to, address: self.first_register(read) })),
            "st" | "bar" | "barrier" => push(What::Memory),
            "bra" => push(
                self.labels
                    .get(operands)
                    .map_or(What::Other, |target| What::Jump { target: *target, always }),
            ),
            "call" => push(What::Call(if words(operands).any(|word| word == "malloc") {
                Callee::Allocator
            } else {
                Callee::Other
            })),
            "ret" | "exit" | "trap" if always => push(What::End),
            "mov" if read.contains("%clock") => push(What::Pause),
            _ => {
                let floating = !["mov", "setp", "shfl"].contains(&opcode) && name.split('.').any(is_floating);
                for to in self.registers(written) {
                    // Under a guard the old value may stay.
                    let from = sources((!always).then_some(to).into_iter().chain(self.registers(read)));
                    push(What::Compute { to, from, floating });
                }
            }
        }
    }

    fn atomic(&self, name: &str, operands: &str) -> Access {
        let has = |wanted: &str| name.split(['.', ':']).any(|part| part == wanted);
        let space = if has("shared") {
            Space::Shared
        } else if has("global") {
            Space::Global
        } else {
            Space::Generic
        };
        let op = name.split('.').find_map(operation).unwrap_or(Operation::Other);
        let bits = name.split('.').filter_map(size_of_type).fold(1, u16::saturating_mul);
        let (written, rest) = operands.split_once('[').unwrap_or_default();
        let (address, values) = rest.split_once(']').unwrap_or_default();
        let is_used = |word: &&str| *word != "_" && self.names.get(word).is_some_and(|(_, uses)| *uses > 1);
        let order = [Order::Acquire, Order::Release, Order::AcquireRelease]
            .into_iter()
            .find(|order| has(order.name()));
        Access {
            floating: name.split('.').any(is_floating),
            order: order.or(Some(Order::Relaxed)),
            // The default means nothing for shared memory, and nobody chose it.
            scope: scope(name).or((space != Space::Shared).then_some(Scope::Device)),
            result: words(written).find(is_used).map_or(NONE, |word| self.first_register(word)),
            address: self.first_register(address),
            offset: address.split_once('+').and_then(|(_, offset)| offset.trim().parse().ok()).unwrap_or(0),
            operand: values.split(',').nth(1).map_or(NONE, |value| self.first_register(value)),
            ..Access::new(space, op, bits)
        }
    }
}

fn is_floating(part: &str) -> bool {
    part.trim_start_matches('b').starts_with('f') && size_of_type(part).is_some()
}

fn scope(name: &str) -> Option<Scope> {
    name.split('.').find_map(|part| match part {
        "cta" => Some(Scope::Workgroup),
        "cluster" => Some(Scope::Cluster),
        "gpu" | "gl" => Some(Scope::Device),
        "sys" => Some(Scope::System),
        _ => None,
    })
}
