//! Turns a disassembler's output into steps.

mod amdgpu;
mod sass;
mod x86;

use super::Problem;
use offscope_device_code::steps::{NONE, Register, Step, What};
use offscope_device_code::{Image, Kernel, Machine};
use offscope_trace::compiled::Operation;

/// The kernels of an image, with the atomics that a disassembler's text shows.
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

#[cfg(test)]
mod tests {
    use super::*;
    use offscope_device_code::{Budget, atomics};
    use proptest::prelude::*;
    use proptest::sample::{Index, select};
    use proptest::test_runner::RngSeed;

    const SASS: &str = ".L_x_0:
        /*0010*/ LDG.E R4, desc[UR4][R2.64+-0x8] ;
        /*0020*/ MEMBAR.SC.GPU ;
        /*0030*/ @P0 ATOMG.E.CAS.64.STRONG.GPU PT, R6, [R2+0x4], R4, R6 ;
        /*0040*/ DADD R4, R6, -R8 ;
        /*0050*/ @!P1 BRA `(.L_x_0) ;
        /*0060*/ REDG.E.ADD.BF16x2.RN.STRONG.SYS desc[UR6][R2.64], R11 ;
        /*0070*/ EXIT ;";
    const AMDGPU: &str = "s_getpc_b64 s[4:5] // 000000000010: BE841C00
        s_add_u32 s4, s4, lit(0xfffffff0) // 000000000014: 8004FF04
        flat_atomic_cmpswap_x2 v[0:1], v[4:5], v[0:3] offset:16 glc // 00000000001C: DD850010
        v_dual_mov_b32 v2, v0 :: v_dual_mov_b32 v3, v1 // 000000000024: CA100100
        s_cbranch_execnz 65531 // 00000000002C: BF89FFFB
        ds_add_f64 v0, v[2:3] // 000000000030: D8B80000
        global_inv scope:SCOPE_DEV // 000000000038: EE0AC07C";
    const X86: &str = "10: leaq 0x20(%rip), %rdx # 0x37 <total>
        17: addsd %xmm0, %xmm1
        1b: lock
        1c: cmpxchgq %rcx, (%rdx)
        20: jne 0x17 <f+0x7>
        22: callq 0x80 <__kmpc_reduce_nowait@plt>
        27: xchgl %eax, (%rdi)";
    const PIECES: [&str; 16] = [
        "",
        "\n",
        " ",
        ",",
        ":",
        "[",
        "]",
        "/",
        "*",
        "-",
        "é",
        "0x",
        "x65535x9",
        "4294967295",
        "ffffffffffffffff",
        "-2147483648",
    ];

    /// For each atomic, whether it is in a retry loop.
    fn retries(text: &str, mut reader: Box<dyn Reader + '_>) -> Vec<bool> {
        let (mut steps, mut of_line) = (Vec::new(), Vec::new());
        for line in text.lines().map(str::trim_ascii) {
            if let Some(address) = reader.read(line, &mut of_line) {
                steps.extend(of_line.drain(..).map(|what| Step { address, what }));
            }
        }
        let found = atomics::find(&steps, |_| None, &mut Budget::for_size(text.len())).unwrap();
        found.iter().map(|found| found.atomic.retry_loop).collect()
    }

    fn read_by_each(text: &str) -> [Vec<bool>; 3] {
        [
            retries(text, Box::new(sass::Sass::new(text))),
            retries(text, Box::new(amdgpu::Amdgpu::new("gfx90a"))),
            retries(text, Box::new(x86::X86::default())),
        ]
    }

    #[test]
    fn each_reader_knows_only_its_own_lines() {
        let (both, none) = (&[true, false][..], &[][..]);
        assert_eq!(read_by_each(SASS), [both, none, none]);
        assert_eq!(read_by_each(AMDGPU), [none, both, none]);
        assert_eq!(read_by_each(X86), [none, none, both]);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 4000,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn changed_lines_give_no_panic_and_at_most_an_atomic_each(
            listing in select(&[SASS, AMDGPU, X86][..]),
            changes in prop::collection::vec((any::<Index>(), 0..6usize, select(&PIECES[..])), 1..10),
        ) {
            let mut text: Vec<_> = listing.chars().collect();
            for (at, length, piece) in changes {
                let at = at.index(text.len());
                text.splice(at..text.len().min(at + length), piece.chars());
            }
            let text = String::from_iter(text);
            prop_assert!(read_by_each(&text).iter().all(|found| found.len() <= text.lines().count()));
        }
    }
}
