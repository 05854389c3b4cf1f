//! Points imports at those of our functions that are not exported.

use super::functions::UNEXPORTED;
use crate::os::manners::Unnoticed;
use crate::os::{interpose, modules};
use object::elf::{R_X86_64_GLOB_DAT, R_X86_64_JUMP_SLOT};
use object::read::elf::ElfFile64;
use object::{NativeEndian, Object, ObjectSymbol, ObjectSymbolTable, RelocationFlags, RelocationTarget};
use std::fs::File;
use std::os::unix::fs::FileExt;

/// Those of the executable, and of the libraries preloaded before us: a PMPI tool there gets the
/// program's calls, and passes them on past us. Where this fails, such calls count as host code.
pub fn bind() -> Option<()> {
    let _unnoticed = Unnoticed::new();
    interpose::next(c"PMPI_Init")?;
    // This writes to a read-only page without changing what it allows.
    let (memory, ours) = (File::options().write(true).open("/proc/self/mem").ok()?, modules::ours()?);
    for module in modules::all().iter().take_while(|module| **module != ours) {
        bind_in(module, &memory);
    }
    Some(())
}

fn bind_in(module: &modules::Loaded, memory: &File) -> Option<()> {
    // SAFETY: the program runs from this file, and so could not stand a change to it either.
    let bytes = unsafe { memmap2::Mmap::map(&File::open(module.path()).ok()?) }.ok()?;
    let file = ElfFile64::<NativeEndian>::parse(&*bytes).ok()?;
    if file.build_id().ok()? != module.build_id.as_deref() {
        return None;
    }
    let symbols = file.dynamic_symbol_table()?;
    for (offset, relocation) in file.dynamic_relocations()? {
        if let RelocationFlags::Elf { r_type: R_X86_64_JUMP_SLOT | R_X86_64_GLOB_DAT } = relocation.flags()
            && let RelocationTarget::Symbol(index) = relocation.target()
            && let Ok(name) = symbols.symbol_by_index(index).and_then(|symbol| symbol.name())
            && name.contains("MPI_")
            && let Some((function, entry)) = UNEXPORTED.iter().find(|(function, _)| function.beneath.name() == name)
            && let slot = module.base + offset as usize
            // A tool that comes before us keeps its calls, and a weak symbol that is null stays so.
            && let Some(first) = interpose::global(&std::ffi::CString::new(name).ok()?)
            && function.beneath.find(slot) == Some(first)
        {
            memory.write_all_at(&(*entry as usize).to_ne_bytes(), slot as u64).ok()?;
        }
    }
    Some(())
}
