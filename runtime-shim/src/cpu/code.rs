//! Finds the atomic instruction, if any, on which a sampled thread had been spending its time.
//!
//! An interrupt waits for a locked instruction to retire, so the sample lands just after it.
//! x86 code cannot be read backwards: each function is decoded from its start, once.

use crate::guard::lock;
use crate::lifecycle::PerProcess;
use crate::os::images;
use crate::os::modules::{self, Loaded};
use crate::recorder;
use iced_x86::{
    Decoder, DecoderOptions, FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpAccess, OpKind,
    Register,
};
use offscope_trace::definition::Site;
use offscope_trace::names;
use offscope_trace::threads::{Atomic, Operation};
use offscope_trace::units::{NameId, Nanos, SiteId};
use rustc_hash::FxHashMap;
use std::ops::Range;
use std::sync::Mutex;

/// The atomics of these libraries are not the program's.
const RUNTIMES: [&str; 6] = ["libomp", "libiomp", "libgomp", "libpocl", "libc.so", "libpthread"];
/// A compare-and-swap loop has at most this many instructions before the swap, and as many after.
const LOOP: usize = 16;
/// The most instructions from a loop's first load of the old value to the loop.
const LEAD_IN: usize = 6;
const LONGEST_INSTRUCTION: usize = 15;

unsafe extern "C" {
    fn _Unwind_FindEnclosingFunction(after: usize) -> usize;
}

/// `ax`, `bx`, `cx`, `dx`, `si`, `di`, `bp`, `sp`, the instruction pointer, and `r8` to `r15`.
pub struct Registers(pub [u64; 17]);

impl Registers {
    fn next_instruction(&self) -> usize {
        self.0[8] as usize
    }

    fn get(&self, register: Register) -> Option<u64> {
        const BY_ENCODING: [usize; 16] = [0, 2, 3, 1, 7, 6, 4, 5, 9, 10, 11, 12, 13, 14, 15, 16];
        match register {
            Register::CS | Register::DS | Register::ES | Register::SS => Some(0),
            _ => register.is_gpr().then(|| self.0[BY_ENCODING[register.full_register().number()]]),
        }
    }
}

#[derive(Default)]
pub struct Found {
    pub is_runtime: bool,
    pub atomic: Option<Atomic>,
}

/// What a sample at some address is charged to.
#[derive(Clone, Copy, Debug)]
struct Charge {
    instruction: Instruction,
    operation: Operation,
    /// The registers at that address give the instruction's operand.
    tells_address: bool,
}

struct Function {
    /// None for a runtime's, which is not decoded.
    module: Option<Loaded>,
    decoded: Range<usize>,
    charges: FxHashMap<u64, Charge>,
    sites: FxHashMap<u64, SiteId>,
}

#[derive(Default)]
struct Known {
    generation: usize,
    /// By their start.
    functions: FxHashMap<usize, Function>,
    variables: FxHashMap<&'static str, NameId>,
}

/// Builds the decoder's tables, which takes a millisecond.
pub fn prepare() {
    charges(&[0xf0, 0xff, 0x00], 0);
}

/// Signals must be blocked.
pub fn examine(registers: &Registers, since: Nanos) -> Found {
    static KNOWN: PerProcess<Mutex<Known>> = PerProcess::new();
    let at = registers.next_instruction();
    // Older C libraries take the loader's lock for this.
    modules::hold_off();
    // SAFETY: the address is only looked up.
    let start = unsafe { _Unwind_FindEnclosingFunction(at + 1) };
    modules::allow();
    // Code without unwinding tables is decoded from the start of its segment.
    let segment = || Some(modules::containing(at)?.segment(at)?.start);
    let Some(start) = Some(start).filter(|start| *start != 0).or_else(segment) else {
        return Found::default();
    };

    let known = &mut *lock(KNOWN.get_or_init(Mutex::default));
    if known.generation != images::generation() {
        *known = Known { generation: images::generation(), ..Known::default() };
    }
    if !known.functions.get(&start).is_some_and(|function| function.decoded.contains(&at)) {
        known.functions.extend(Function::decode(start, at).map(|function| (start, function)));
    }
    let Some(Function { module, charges, sites, .. }) = known.functions.get_mut(&start) else {
        return Found::default();
    };
    let Some(module) = module else { return Found { is_runtime: true, atomic: None } };
    let atomic = charges.get(&(at as u64)).map(|&Charge { instruction, operation, tells_address }| {
        let site = *sites.entry(instruction.ip()).or_insert_with(|| {
            let frames = vec![recorder::frame(module, instruction.ip() as usize, true)];
            recorder::site(Site { api: "atomic".into(), source: None, frames })
        });
        let address = memory_operand(&instruction)
            .filter(|_| tells_address)
            .and_then(|operand| {
                instruction.virtual_address(operand, 0, |register, _, _| registers.get(register))
            })
            .unwrap_or(0);
        let (variable, offset) =
            images::variable_at(address as usize).map_or((NameId::NONE, 0), |(symbol, offset)| {
                let name =
                    known.variables.entry(symbol).or_insert_with(|| recorder::name(&names::function(symbol)));
                (*name, offset as u32)
            });
        let bytes = instruction.memory_size().size() as u8;
        Atomic { instruction: site, operation, bytes, address, since, variable, offset }
    });
    Found { is_runtime: false, atomic }
}

impl Function {
    /// Its end is not known, so it is decoded twice as far as the sample, and again if need be.
    fn decode(start: usize, sampled: usize) -> Option<Self> {
        let module = modules::containing(sampled)?;
        let segment = module.segment(sampled).filter(|segment| segment.contains(&start))?;
        if RUNTIMES.iter().any(|name| module.is_named(name)) || modules::is_ours(sampled) {
            let (charges, sites) = Default::default();
            return Some(Self { module: None, decoded: segment, charges, sites });
        }
        let decoded = start..sampled + (sampled - start).max(256);
        let end = (decoded.end + 2 * LOOP * LONGEST_INSTRUCTION).min(segment.end);
        // SAFETY: the bytes lie in a readable segment of code that a kernel in progress has run.
        let code = unsafe { std::slice::from_raw_parts(start as *const u8, end - start) };
        Some(Self {
            module: Some(module),
            decoded,
            charges: charges(code, start as u64),
            sites: Default::default(),
        })
    }
}

/// By the address at which a sample would land.
fn charges(code: &[u8], address: u64) -> FxHashMap<u64, Charge> {
    let all: Vec<_> = Decoder::with_ip(64, code, address, DecoderOptions::NONE).into_iter().collect();
    let (mut charges, mut factory) = (FxHashMap::default(), InstructionInfoFactory::new());
    for (at, instruction) in all.iter().enumerate() {
        let Some(operation) = operation(instruction) else { continue };
        let retried = (operation == Operation::CompareAndSwap).then(|| retry_loop(&all, at)).flatten();
        let operation = if retried.is_some() { Operation::CompareAndSwapLoop } else { operation };
        let operands = [instruction.memory_base(), instruction.memory_index()].map(Register::full_register);
        let mut moves_operand = |other: &Instruction| {
            factory.info(other).used_registers().iter().any(|used| {
                !matches!(used.access(), OpAccess::Read | OpAccess::CondRead)
                    && operands.contains(&used.register().full_register())
            })
        };
        for last_run in retried.unwrap_or(at..at + 1) {
            let between = if last_run < at { &all[last_run + 1..at] } else { &all[at..=last_run] };
            let tells_address = !between.iter().any(&mut moves_operand);
            charges.insert(
                all[last_run].next_ip(),
                Charge { instruction: *instruction, operation, tells_address },
            );
        }
    }
    charges
}

/// The instructions of the loop around a compare-and-swap, from the load of the old value, which
/// waits for the same cache line, to the jump back. That is left out: after it the loop is over.
fn retry_loop(all: &[Instruction], swap: usize) -> Option<Range<usize>> {
    let earliest = swap.saturating_sub(LOOP);
    let is_plain = |at: &usize| {
        operation(&all[*at]).is_none()
            && !matches!(all[*at].flow_control(), FlowControl::Call | FlowControl::Return)
    };
    let jump = (swap + 1..all.len().min(swap + LOOP))
        .take_while(is_plain)
        .find(|at| (1..=all[swap].ip()).contains(&all[*at].near_branch_target()))?;
    let head = (earliest..=swap).find(|at| all[*at].ip() == all[jump].near_branch_target())?;
    // The compiler may spell the address differently there, but the loop renews the register that it loads.
    let target = |at: usize| all[at].op0_register().full_register();
    let loads_it = |at: &usize| {
        memory_operand(&all[*at]) == Some(1)
            && all[*at].mnemonic() != Mnemonic::Lea
            && (target(*at) == Register::RAX || (swap + 1..jump).any(|after| target(after) == target(*at)))
    };
    let load = (head.saturating_sub(LEAD_IN)..head).rev().take_while(is_plain).find(loads_it);
    Some(load.unwrap_or(head)..jump)
}

fn memory_operand(instruction: &Instruction) -> Option<u32> {
    (0..instruction.op_count()).find(|operand| instruction.op_kind(*operand) == OpKind::Memory)
}

fn operation(instruction: &Instruction) -> Option<Operation> {
    Some(match instruction.mnemonic() {
        Mnemonic::Xchg if memory_operand(instruction).is_some() => Operation::Exchange,
        _ if !instruction.has_lock_prefix() => return None,
        // Compilers make a fence of this.
        Mnemonic::Or
            if instruction.memory_base() == Register::RSP
                && instruction.try_immediate(1).is_ok_and(|bits| bits == 0) =>
        {
            return None;
        }
        Mnemonic::Add | Mnemonic::Adc | Mnemonic::Inc | Mnemonic::Xadd => Operation::Add,
        Mnemonic::Sub | Mnemonic::Sbb | Mnemonic::Dec => Operation::Subtract,
        Mnemonic::And | Mnemonic::Btr => Operation::And,
        Mnemonic::Or | Mnemonic::Bts => Operation::Or,
        Mnemonic::Xor | Mnemonic::Btc => Operation::Xor,
        Mnemonic::Cmpxchg | Mnemonic::Cmpxchg8b | Mnemonic::Cmpxchg16b => Operation::CompareAndSwap,
        _ => Operation::Other,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn charged(code: &[u8]) -> Vec<(u64, Operation, bool)> {
        let mut all: Vec<_> = charges(code, 0x100)
            .iter()
            .map(|(at, charge)| (at - 0x100, charge.operation, charge.tells_address))
            .collect();
        all.sort();
        all
    }

    #[test]
    fn a_sample_is_charged_to_the_instruction_before_it() {
        // lock incl (%rcx,%rax,4)
        let code = [0xf0, 0xff, 0x04, 0x81];
        assert_eq!(charged(&code), [(4, Operation::Add, true)]);
        let registers = Registers(std::array::from_fn(|i| 1000 * (i as u64 + 1)));
        let address =
            charges(&code, 0)[&4].instruction.virtual_address(0, 0, |register, _, _| registers.get(register));
        assert_eq!(address, Some(3000 + 4 * 1000));
        // xchg %rax,(%rax)
        assert_eq!(charged(&[0x48, 0x87, 0x00]), [(3, Operation::Exchange, false)]);
    }

    #[test]
    fn lookalikes_are_not_atomics() {
        // mov -0x10(%rbp),%eax; incl (%rax); xchg %ax,%ax; lock orl $0,-0x40(%rsp)
        assert_eq!(
            charged(&[0x8b, 0x45, 0xf0, 0xff, 0x00, 0x66, 0x90, 0xf0, 0x83, 0x4c, 0x24, 0xc0, 0x00]),
            []
        );
    }

    #[test]
    fn a_retry_loop_is_charged_from_its_load() {
        // mov (%rbx),%eax; 1: lea 1(%rax),%ecx; lock cmpxchg %ecx,(%rbx); jne 1b
        let code = [0x8b, 0x03, 0x8d, 0x48, 0x01, 0xf0, 0x0f, 0xb1, 0x0b, 0x75, 0xf7];
        assert_eq!(charged(&code), [2, 5, 9].map(|at| (at, Operation::CompareAndSwapLoop, true)));
        assert_eq!(charged(&code[..9]), [(9, Operation::CompareAndSwap, true)]);
        // The same with mov (%rdx,%rsi),%eax, which spells the address in another way.
        let respelt = [&[0x8b, 0x04, 0x32], &code[2..]].concat();
        assert_eq!(charged(&respelt), [3, 6, 10].map(|at| (at, Operation::CompareAndSwapLoop, true)));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn noise_is_charged_only_within_itself(code in prop::collection::vec(prop_oneof![any::<u8>(), Just(0xf0), Just(0x0f), Just(0xb1), Just(0x75)], 0..300)) {
            prop_assert!(charged(&code).iter().all(|(at, ..)| (1..=code.len() as u64).contains(at)));
        }
    }
}
