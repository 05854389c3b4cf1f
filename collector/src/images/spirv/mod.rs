//! Reads SPIR-V. It keeps each atomic's order and scope as written, and has no registers.
//!
//! After five words of header, each instruction has its length in words and its opcode in the two
//! halves of its first word. The numbers are those of the specification's section 3.

mod code;

use super::{Contents, Problem, builtin};
use offscope_device_code::atomics;
use offscope_device_code::{Budget, Kernel};
use offscope_trace::compiled::{Facts, Space};
use offscope_trace::units::Bytes;
use rustc_hash::{FxHashMap, FxHashSet};

const MAGIC: u32 = 0x0723_0203;
const HEADER_WORDS: usize = 5;
const FUNCTION: u16 = 54;
const FUNCTION_END: u16 = 56;
const WORKGROUP_STORAGE: u32 = 4;

type Id = u32;
type Instruction<'a> = (u16, &'a [u32]);

#[derive(Clone, Copy, Default)]
struct Type {
    bytes: u64,
    alignment: u64,
    floating: bool,
    /// Of a pointer: where it points, and to what.
    target: Option<(Space, Id)>,
}

#[derive(Default)]
struct Module<'a> {
    pointer_bytes: u64,
    strings: FxHashMap<Id, String>,
    types: FxHashMap<Id, Type>,
    packed: FxHashSet<Id>,
    constants: FxHashMap<Id, u32>,
    /// Each pointer's memory, as far as its origin tells, and the pointer that it is a cast of.
    pointers: FxHashMap<Id, (Space, Id)>,
    kernels: Vec<(Id, String)>,
    threads: FxHashMap<Id, u32>,
    imports: Vec<String>,
    /// Imports that are atomic functions of OpenCL.
    builtins: FxHashMap<Id, builtin::Builtin>,
    /// Functions with their code, and shared variables with their size.
    items: Vec<(&'a [Instruction<'a>], Bytes)>,
    numbers: FxHashMap<Id, usize>,
}

pub(super) fn read(bytes: &[u8]) -> Result<Contents, Problem> {
    let cut = || Problem::damaged("the SPIR-V ends within an instruction or function");
    let (words, []) = bytes.as_chunks() else { return Err(cut()) };
    let is_little = words.first().is_some_and(|magic| u32::from_le_bytes(*magic) == MAGIC);
    let words: Vec<_> =
        words.iter().copied().map(if is_little { u32::from_le_bytes } else { u32::from_be_bytes }).collect();
    let (mut rest, mut instructions) = (words.get(HEADER_WORDS..).ok_or_else(cut)?, Vec::new());
    while let Some(first) = rest.first() {
        let (own, after) = rest.split_at_checked((first >> 16) as usize).ok_or_else(cut)?;
        instructions.push((*first as u16, own.get(1..).ok_or_else(cut)?));
        rest = after;
    }

    let (mut module, mut start) = (Module::default(), None);
    for (at, &(opcode, operands)) in instructions.iter().enumerate() {
        module.declare(opcode, operands);
        match (opcode, operands) {
            (FUNCTION, [_, id, ..]) => start = Some((*id, at)),
            (FUNCTION_END, _) => {
                let (id, first) = start.take().ok_or_else(cut)?;
                module.add(id, &instructions[first..at], Bytes(0));
            }
            _ => {}
        }
    }
    if start.is_some() || module.pointer_bytes == 0 {
        return Err(cut());
    }

    let mut budget = Budget::for_size(bytes.len());
    let bodies: Vec<_> =
        module.items.iter().map(|(code, _)| module.body(code, &mut budget)).collect::<Result<_, _>>()?;
    let mut contents = Contents::default();

    for (id, symbol) in &module.kernels {
        let entry = *module.numbers.get(id).ok_or_else(cut)?;
        let mut shared = Bytes(0);
        atomics::reach(entry, &bodies, &mut budget, |number, _| {
            shared += module.items[number].1;
            Ok(())
        })?;
        let (file, line) = module.places(module.items[entry].0).flatten().next().unzip();
        budget.spend(size_of::<Kernel>() + module.items[entry].0.len() + file.map_or(0, str::len))?;
        let threads = module.threads.get(id).copied();
        let facts = Facts {
            arch: format!("spirv{}", 8 * module.pointer_bytes),
            file: file.map(str::to_owned),
            line,
            min_threads: threads,
            max_threads: threads,
            shared_bytes: Some(shared),
            ..Facts::default()
        };
        let mut kernel = Kernel { symbol: symbol.clone(), facts, entry };
        atomics::gather(&mut kernel, &bodies, &mut budget)?;
        contents.kernels.push(kernel);
    }
    Ok(contents.mind_imports(module.imports.iter().map(String::as_str)))
}

impl<'a> Module<'a> {
    fn add(&mut self, id: Id, code: &'a [Instruction<'a>], shared: Bytes) {
        self.numbers.insert(id, self.items.len());
        self.items.push((code, shared));
    }

    fn kind(&self, id: Id) -> Type {
        self.types.get(&id).copied().unwrap_or_default()
    }

    fn declare(&mut self, opcode: u16, operands: &[u32]) {
        const PHYSICAL_64: u32 = 2;
        const COMPUTE_MODELS: [u32; 2] = [5, 6];
        const LOCAL_SIZE: u32 = 17;
        const PACKED: u32 = 10;
        const LINKAGE: u32 = 41;
        const IMPORT: u32 = 1;
        match (opcode, operands) {
            // OpString
            (7, [id, name @ ..]) => drop(self.strings.insert(*id, text(name))),
            // OpMemoryModel
            (14, [addressing, ..]) => self.pointer_bytes = if *addressing == PHYSICAL_64 { 8 } else { 4 },
            // OpEntryPoint
            (15, [model, id, name @ ..]) if COMPUTE_MODELS.contains(model) => {
                self.kernels.push((*id, text(name)))
            }
            // OpExecutionMode
            (16, &[id, LOCAL_SIZE, x, y, z]) => {
                self.threads.insert(id, x.saturating_mul(y).saturating_mul(z));
            }
            // OpTypeBool to OpTypePointer
            (20..=32, [id, rest @ ..]) => drop(self.types.insert(*id, self.layout(opcode, *id, rest))),
            // OpConstant and OpConstantNull
            (43, [_, id, value, ..]) => drop(self.constants.insert(*id, *value)),
            (46, [_, id]) => drop(self.constants.insert(*id, 0)),
            // OpDecorate
            (71, [id, PACKED]) => drop(self.packed.insert(*id)),
            (71, [id, LINKAGE, name @ .., IMPORT]) => match builtin::atomic(&text(name)) {
                Some(builtin) if builtin.returns_old_value => drop(self.builtins.insert(*id, builtin)),
                _ => self.imports.push(text(name)),
            },
            // OpVariable
            (59, [kind, id, WORKGROUP_STORAGE, ..]) => {
                let bytes = self.kind(*kind).target.map_or(0, |(_, target)| self.kind(target).bytes);
                self.add(*id, &[], Bytes(bytes));
            }
            _ => {}
        }
        // OpSpecConstantOp holds another instruction's opcode and operands.
        let (inner, from) = match (opcode, operands) {
            (52, [_, _, inner, from, ..]) => (*inner as u16, Some(from)),
            _ => (opcode, operands.get(2)),
        };
        // Past the types, an instruction that begins with a type gives a value of that type.
        if let (41.., [kind, id, ..]) = (opcode, operands)
            && let Some((space, _)) = self.kind(*kind).target
        {
            let pointer = match (inner, from.and_then(|from| self.pointers.get(from))) {
                // OpCopyObject, OpPtrCastToGeneric and OpBitcast
                (83 | 121 | 124, Some(origin)) => *origin,
                // Access chains
                (65..=67 | 70, Some((space, _))) => (*space, *id),
                _ => (space, *id),
            };
            self.pointers.insert(*id, pointer);
            if let (52, Some(number)) = (opcode, from.and_then(|from| self.numbers.get(from))) {
                self.numbers.insert(*id, *number);
            }
        }
    }

    /// As OpenCL lays a type out.
    fn layout(&self, opcode: u16, id: Id, operands: &[u32]) -> Type {
        let scalar = |bytes| Type { bytes, alignment: bytes, ..Type::default() };
        match (opcode, operands) {
            // OpTypeInt and OpTypeFloat
            (21 | 22, [bits, ..]) => Type { floating: opcode == 22, ..scalar(u64::from(*bits) / 8) },
            // OpTypeVector
            (23, [element, count]) => {
                scalar(self.kind(*element).bytes.saturating_mul(u64::from(*count).next_power_of_two()))
            }
            // OpTypeArray
            (28, [element, length]) => {
                let (element, length) =
                    (self.kind(*element), self.constants.get(length).copied().unwrap_or(0));
                Type { bytes: element.bytes.saturating_mul(length.into()), ..scalar(element.alignment) }
            }
            // OpTypeStruct
            (30, members) => {
                let padded = |bytes: u64, to: u64| bytes.checked_next_multiple_of(to).unwrap_or(bytes);
                let mut whole = scalar(0);
                for member in members.iter().map(|member| self.kind(*member)) {
                    let alignment = if self.packed.contains(&id) { 1 } else { member.alignment };
                    whole.bytes = padded(whole.bytes, alignment).saturating_add(member.bytes);
                    whole.alignment = whole.alignment.max(alignment);
                }
                Type { bytes: padded(whole.bytes, whole.alignment), ..whole }
            }
            // OpTypePointer
            (32, [storage, target]) => {
                let space = match *storage {
                    WORKGROUP_STORAGE => Space::Shared,
                    // Uniform, CrossWorkgroup, StorageBuffer and PhysicalStorageBuffer
                    2 | 5 | 12 | 5349 => Space::Global,
                    _ => Space::Generic,
                };
                Type { target: Some((space, *target)), ..scalar(self.pointer_bytes) }
            }
            _ => scalar(1),
        }
    }
}

fn text(words: &[u32]) -> String {
    let bytes: Vec<_> =
        words.iter().flat_map(|word| word.to_le_bytes()).take_while(|byte| *byte != 0).collect();
    String::from_utf8_lossy(&bytes).into_owned()
}
