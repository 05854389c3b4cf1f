//! The table through which a loaded module calls other modules' functions.

use super::modules::{Loaded, exports};
use object::elf::{PT_GNU_RELRO, R_X86_64_GLOB_DAT, R_X86_64_JUMP_SLOT};
use object::read::elf::{ElfFile64, ProgramHeader};
use object::{NativeEndian, Object, RelocationFlags, RelocationTarget};
use std::ffi::CStr;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicUsize, Ordering};

const PAGE: usize = 4096;

pub type Elf<'a> = ElfFile64<'a, NativeEndian>;

/// The address of each entry, and its symbol. `elf` is the module's file.
pub fn entries<'a>(module: &Loaded, elf: &'a Elf) -> impl Iterator<Item = (usize, &'a [u8])> + use<'a> {
    let base = module.base;
    elf.dynamic_relocations().into_iter().flatten().filter_map(move |(offset, relocation)| {
        let (
            RelocationFlags::Elf { r_type: R_X86_64_JUMP_SLOT | R_X86_64_GLOB_DAT },
            RelocationTarget::Symbol(index),
        ) = (relocation.flags(), relocation.target())
        else {
            return None;
        };
        let symbols = elf.elf_dynamic_symbol_table();
        Some((base + offset as usize, symbols.symbol_name(NativeEndian, symbols.symbol(index).ok()?).ok()?))
    })
}

/// Puts functions in entries.
///
/// # Safety
/// The addresses are among [`entries`], and each function can stand in for its entry's symbol.
pub unsafe fn rewrite(
    module: &Loaded,
    elf: &Elf,
    changes: impl Iterator<Item = (usize, usize)>,
) -> Result<(), &'static str> {
    // The loader has made the whole pages of this segment read-only.
    let sealed = elf.elf_program_headers().iter().find(|header| header.p_type(NativeEndian) == PT_GNU_RELRO);
    let [start, end] = sealed.map_or([0; 2], |header| {
        [0, header.p_memsz(NativeEndian)]
            .map(|size| (module.base + (header.p_vaddr(NativeEndian) + size) as usize) & !(PAGE - 1))
    });
    // SAFETY: the pages are the module's own data.
    let protect =
        |access| start == end || unsafe { libc::mprotect(start as *mut _, end - start, access) } == 0;
    if !protect(libc::PROT_READ | libc::PROT_WRITE) {
        return Err("their table of addresses cannot be written");
    }
    for (address, function) in changes {
        // SAFETY: as the caller promises.
        unsafe { AtomicUsize::from_ptr(address as *mut usize) }.store(function, Ordering::Relaxed);
    }
    protect(libc::PROT_READ);
    Ok(())
}

/// The entries of the module that holds `address`, for whose symbols `choose` has something.
pub fn chosen<T>(address: usize, choose: impl Fn(&CStr) -> Option<T>) -> Vec<(usize, T)> {
    exports::imports(address, |name, _| choose(name))
}

/// Puts words at addresses, read-only ones too, without changing what their pages allow: other threads
/// rely on that. Some kernels forbid it, and the words then stay as they are.
pub fn overwrite(changes: impl Iterator<Item = (usize, usize)>) -> Option<()> {
    let mut changes = changes.peekable();
    changes.peek()?;
    let memory = std::fs::File::options().write(true).open("/proc/self/mem").ok()?;
    changes.try_for_each(|(address, word)| memory.write_all_at(&word.to_ne_bytes(), address as u64).ok())
}
