//! AMD's table of a kernel's resources: a note in MessagePack, since version 3 of the code object.

use crate::Error;
use crate::elf::{Elf, Symbol};
use object::LittleEndian as Le;
use object::read::elf::SectionHeader;
use offscope_trace::compiled::{Facts, Spills};
use offscope_trace::units::Bytes;
use rustc_hash::FxHashMap;
use serde::Deserialize;

const METADATA: u32 = 32;
/// Real notes nest five deep.
const DEEPEST: usize = 16;

#[derive(Deserialize)]
struct Metadata<'a> {
    #[serde(rename = "amdhsa.kernels", borrow, default)]
    kernels: Vec<Entry<'a>>,
    /// Such as `amdgcn-amd-amdhsa--gfx90a:xnack+`.
    #[serde(rename = "amdhsa.target")]
    target: Option<&'a str>,
}

#[derive(Deserialize)]
struct Entry<'a> {
    #[serde(rename = ".name")]
    name: &'a str,
    #[serde(rename = ".vgpr_count")]
    vector_registers: Option<u32>,
    #[serde(rename = ".sgpr_count")]
    scalar_registers: Option<u32>,
    #[serde(rename = ".vgpr_spill_count")]
    vector_spills: Option<u32>,
    #[serde(rename = ".sgpr_spill_count")]
    scalar_spills: Option<u32>,
    #[serde(rename = ".group_segment_fixed_size")]
    shared_bytes: Option<Bytes>,
    #[serde(rename = ".private_segment_fixed_size")]
    stack_bytes: Option<Bytes>,
    #[serde(rename = ".max_flat_workgroup_size")]
    max_threads: Option<u32>,
    #[serde(rename = ".reqd_workgroup_size")]
    required_threads: Option<[u32; 3]>,
    #[serde(rename = ".wavefront_size")]
    warp_size: Option<u32>,
}

pub fn kernels<'a>(elf: &'a Elf) -> Result<Vec<(&'a Symbol<'a>, Facts)>, Error> {
    let mut functions: FxHashMap<_, _> = elf.functions().map(|symbol| (symbol.name, symbol)).collect();
    let (mut kernels, mut has_table) = (Vec::new(), false);
    for section in &elf.sections {
        let Some(mut notes) = section.header.notes(Le, elf.bytes)? else { continue };
        while let Some(note) = notes.next()? {
            if note.name() != b"AMDGPU" || note.n_type(Le) != METADATA {
                continue;
            }
            has_table = true;
            let mut reader = rmp_serde::Deserializer::from_read_ref(note.desc());
            reader.set_max_depth(DEEPEST);
            let metadata = Metadata::deserialize(&mut reader).map_err(Error::damaged)?;
            let arch = metadata.target.and_then(|target| target.split_once("--")?.1.split(':').next());
            let arch = arch.filter(|arch| arch.len() < 32).unwrap_or("amdgcn");
            for entry in metadata.kernels {
                kernels.extend(functions.remove(entry.name).map(|symbol| (symbol, entry.facts(arch))));
            }
        }
    }
    if !has_table {
        return Err(Error::Unsupported(
            "it has no table of kernels, which AMDGPU code objects for HSA have since version 3".into(),
        ));
    }
    Ok(kernels)
}

impl Entry<'_> {
    fn facts(&self, arch: &str) -> Facts {
        let required = self.required_threads.and_then(|[x, y, z]| x.checked_mul(y)?.checked_mul(z));
        Facts {
            arch: arch.to_owned(),
            min_threads: required,
            max_threads: required.or(self.max_threads),
            registers: self.vector_registers,
            scalar_registers: self.scalar_registers,
            warp_size: self.warp_size,
            spills: self.vector_spills.map(|_| Spills {
                vector_registers: self.vector_spills,
                scalar_registers: self.scalar_spills,
                ..Spills::default()
            }),
            stack_bytes: self.stack_bytes,
            shared_bytes: self.shared_bytes,
            ..Facts::default()
        }
    }
}
