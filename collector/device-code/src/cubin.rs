//! NVIDIA's tables of a kernel's resources.
//!
//! The sections `.nv.info` and `.nv.info.KERNEL` are lists of attributes: a byte for the format, a
//! byte for the kind, and two bytes that are the value or, in format 4, the size of the value that follows.

use crate::elf::{Elf, Symbol};
use crate::{sass, word};
use object::LittleEndian as Le;
use object::read::elf::{FileHeader, SectionHeader};
use offscope_trace::compiled::{Facts, Spills};
use offscope_trace::units::Bytes;
use rustc_hash::FxHashMap;

const MAX_THREADS: u8 = 0x05;
const REQUIRED_THREADS: u8 = 0x10;
const STACK_SIZE: u8 = 0x12;
const REGISTERS: u8 = 0x2f;
const TOOLKIT_VERSION: u8 = 0x37;
const ANNOTATIONS: u8 = 0x55;

/// In a symbol's `st_other`.
const IS_KERNEL: u8 = 0x10;
/// From sm_90 on, a linked kernel's shared memory begins with this much of the driver's.
const RESERVED_SHARED_BYTES: u64 = 1024;

/// The number in `sm_90`, and the whole name.
pub fn architecture(elf: &Elf) -> (u32, String) {
    const FOR_ONE_CHIP: u8 = 9;
    let flags = elf.header.e_flags(Le);
    let (number, is_specific) = if elf.header.e_ident.abi_version < 8 {
        (flags & 0xff, flags & 0x800 != 0)
    } else {
        let compatibility =
            attributes(elf, ".nv.compat").any(|attribute| attribute == (FOR_ONE_CHIP, &[1, 0]));
        (flags >> 8 & 0xff, compatibility || flags & 0x8 != 0)
    };
    (number, format!("sm_{number}{}", if is_specific { "a" } else { "" }))
}

pub fn kernels<'a>(elf: &'a Elf) -> Vec<(&'a Symbol<'a>, Facts)> {
    let (number, arch) = architecture(elf);
    let of_symbols: FxHashMap<_, _> = attributes(elf, ".nv.info")
        .filter_map(|(kind, value)| {
            Some(((kind, elf.symbols.get(word(value, 0)? as usize)?.address), word(value, 4)?))
        })
        .collect();
    let is_linked = elf.header.e_type(Le) != object::elf::ET_REL;
    let reserved = if is_linked && number >= 90 { RESERVED_SHARED_BYTES } else { 0 };

    let mut seen = rustc_hash::FxHashSet::default();
    let kernels =
        elf.functions().filter(|symbol| symbol.entry.st_other & IS_KERNEL != 0 && seen.insert(symbol.name));
    kernels
        .map(|symbol| {
            let own: Vec<_> = attributes(elf, &format!(".nv.info.{}", symbol.name)).collect();
            let threads = |wanted| {
                let (_, extent) = own.iter().find(|(kind, _)| *kind == wanted)?;
                word(extent, 0)?.checked_mul(word(extent, 4)?)?.checked_mul(word(extent, 8)?)
            };
            let shared = elf.section(&format!(".nv.shared.{}", symbol.name));
            // A recursive kernel's stack has no known size.
            let stack = of_symbols.get(&(STACK_SIZE, symbol.address)).filter(|size| **size != u32::MAX);
            let facts = Facts {
                arch: arch.clone(),
                min_threads: threads(REQUIRED_THREADS),
                max_threads: threads(REQUIRED_THREADS).or(threads(MAX_THREADS)),
                registers: of_symbols.get(&(REGISTERS, symbol.address)).copied(),
                warp_size: Some(32),
                spills: spills(&own, elf.sections[symbol.section].data, stack == Some(&0)),
                stack_bytes: stack.map(|size| Bytes((*size).into())),
                shared_bytes: Some(
                    Bytes(shared.map_or(0, |section| section.header.sh_size(Le))) - Bytes(reserved),
                ),
                ..Facts::default()
            };
            (symbol, facts)
        })
        .collect()
}

/// Callers and callees that were compiled apart.
pub fn calls<'a>(elf: &'a Elf) -> Vec<(&'a Symbol<'a>, &'a Symbol<'a>)> {
    let symbol = |pair: &[u8], at| elf.symbols.get(word(pair, at)? as usize);
    let pairs = elf.section(".nv.callgraph").map_or(&[][..], |section| section.data).chunks_exact(8);
    // Other lists follow the first, each after a pair of 0 and its negative number.
    let direct = pairs.skip(1).take_while(|pair| word(pair, 0) != Some(0));
    direct.filter_map(|pair| symbol(pair, 0).zip(symbol(pair, 4))).collect()
}

/// ptxas marks each instruction that spills or refills, and counts their bytes for `-v`.
fn spills(attributes: &[(u8, &[u8])], code: &[u8], has_no_stack: bool) -> Option<Spills> {
    const SPILL_OR_REFILL: u32 = 1;
    const FIRST_TO_MARK: u32 = 126;
    let values = |wanted| attributes.iter().filter(move |(kind, _)| *kind == wanted).map(|(_, value)| *value);
    let (mut stored, mut loaded) = (0, 0);
    for mark in values(ANNOTATIONS).flat_map(|marks| marks.chunks(8)) {
        word(mark, 0).filter(|kind| *kind == SPILL_OR_REFILL)?;
        let (is_store, bytes) = sass::stack_access(code.get(word(mark, 4)? as usize..)?.first_chunk()?)?;
        *if is_store { &mut stored } else { &mut loaded } += bytes;
    }
    let would_mark = values(TOOLKIT_VERSION).any(|version| word(version, 0) >= Some(FIRST_TO_MARK));
    (stored > 0 || has_no_stack || would_mark).then(|| Spills {
        stored_bytes: Some(Bytes(stored)),
        loaded_bytes: Some(Bytes(loaded)),
        ..Spills::default()
    })
}

fn attributes<'a>(elf: &Elf<'a>, section: &str) -> impl Iterator<Item = (u8, &'a [u8])> + use<'a> {
    const SIZED: u8 = 4;
    let mut rest = elf.section(section).map_or(&[][..], |section| section.data);
    std::iter::from_fn(move || {
        let (head @ &[format, kind, low, high], after) = rest.split_first_chunk()?;
        let value;
        (value, rest) = match format {
            SIZED => after.split_at_checked(u16::from_le_bytes([low, high]).into())?,
            _ => (&head[2..], after),
        };
        Some((kind, value))
    })
}
