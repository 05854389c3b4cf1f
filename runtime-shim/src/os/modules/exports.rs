//! Finds symbols in the modules' own tables, as `dlsym` would, but without the loader's lock.

use super::{Headers, Loaded, describe, each, segments};
use libc::{Elf64_Rela, Elf64_Sym};
use object::elf::{self, DT_GNU_HASH, DT_HASH, DT_JMPREL, DT_NEEDED, DT_PLTRELSZ, DT_RELA, DT_RELASZ};
use std::ffi::CStr;

pub struct Export {
    pub module: Loaded,
    /// In the order of loading.
    pub position: usize,
    /// `None` for an indirect function, whose choice is left to the loader.
    pub address: Option<usize>,
}

/// Each module's default version of a symbol, in the order of loading.
pub fn of(name: &CStr) -> Vec<Export> {
    let (mut found, mut position) = (Vec::new(), 0);
    each(|info, headers| {
        if let Some(symbol) = Dynamic::of(info, headers).and_then(|dynamic| dynamic.symbol(name)) {
            let address = (symbol.st_info & 0xf != elf::STT_GNU_IFUNC)
                .then_some(info.dlpi_addr.wrapping_add(symbol.st_value) as usize);
            found.push(Export { module: describe(info, headers), position, address });
        }
        position += 1;
        false
    });
    found
}

/// The position of the module that holds `address`, and the number of those that were loaded with
/// it as the program started. All of them are in the global scope, in that order.
pub fn start_with(address: usize) -> Option<(usize, usize)> {
    let (mut own, mut position, mut count) = (None, 0, 0);
    let (mut needed, mut seen) = (Vec::<Vec<u8>>::new(), Vec::new());
    let file = |path: &[u8]| path.rsplit(|byte| *byte == b'/').next().unwrap_or_default().to_vec();
    each(|info, headers| {
        position += 1;
        let Some(dynamic) = Dynamic::of(info, headers) else { return false };
        // SAFETY: the loader's name for a module is a C string.
        let path = unsafe { CStr::from_ptr(info.dlpi_name) };
        let names: Vec<_> =
            dynamic.names(elf::DT_SONAME).chain([path]).map(|name| file(name.to_bytes())).collect();
        if own.is_some() && !names.iter().any(|name| needed.contains(name) && !seen.contains(name)) {
            // Another preloaded library, or the first that the program has opened.
            seen.extend(names);
            return false;
        }
        own = own.or(dynamic.holds(address).then_some(position - 1));
        count = position;
        seen.extend(names);
        needed.extend(dynamic.names(DT_NEEDED).map(|name| file(name.to_bytes())));
        false
    });
    Some((own?, count))
}

/// Where the imports of the module that holds `address` have been bound so far.
pub fn bound_from(address: usize) -> Vec<usize> {
    imports(address, |_, target| Some(target)).into_iter().map(|(_, target)| target).collect()
}

/// The address of each import of that module for whose name and present target `choose` has something.
pub fn imports<T>(address: usize, choose: impl Fn(&CStr, usize) -> Option<T>) -> Vec<(usize, T)> {
    let mut chosen = Vec::new();
    each(|info, headers| {
        let Some(dynamic) = Dynamic::of(info, headers).filter(|dynamic| dynamic.holds(address)) else {
            return false;
        };
        let import = |entry: Elf64_Rela| {
            let slot = info.dlpi_addr.wrapping_add(entry.r_offset) as usize;
            let symbol: Elf64_Sym =
                dynamic.item(dynamic.table(elf::DT_SYMTAB)?, (entry.r_info >> 32) as usize)?;
            Some((slot, choose(dynamic.text(symbol.st_name as usize)?, dynamic.item(slot, 0)?)?))
        };
        // Most entries have no symbol, and those come first.
        let relative = dynamic.values(elf::DT_RELACOUNT).next().unwrap_or(0);
        for (table, first, size) in [(DT_JMPREL, 0, DT_PLTRELSZ), (DT_RELA, relative, DT_RELASZ)] {
            let (Some(table), Some(size)) = (dynamic.table(table), dynamic.values(size).next()) else {
                continue;
            };
            let entries = (first..size / size_of::<Elf64_Rela>())
                .filter_map(|index| dynamic.item::<Elf64_Rela>(table, index))
                .filter(|entry| {
                    matches!(entry.r_info as u32, elf::R_X86_64_JUMP_SLOT | elf::R_X86_64_GLOB_DAT)
                });
            chosen.extend(entries.filter_map(import));
        }
        true
    });
    chosen
}

/// The dynamic section of a module that is being visited, and so stays loaded.
struct Dynamic<'a> {
    info: &'a libc::dl_phdr_info,
    headers: &'a Headers,
    entries: &'a [[usize; 2]],
}

impl<'a> Dynamic<'a> {
    fn of(info: &'a libc::dl_phdr_info, headers: &'a Headers) -> Option<Self> {
        let (range, _) = segments(info, headers, libc::PT_DYNAMIC).next()?;
        // SAFETY: the loader has read the same entries.
        let entries =
            unsafe { std::slice::from_raw_parts(range.start as _, range.len() / size_of::<[usize; 2]>()) };
        Some(Self { info, headers, entries })
    }

    fn holds(&self, address: usize) -> bool {
        segments(self.info, self.headers, libc::PT_LOAD).any(|(range, _)| range.contains(&address))
    }

    fn values(&self, tag: u32) -> impl Iterator<Item = usize> {
        let entries = self.entries.iter().take_while(|[tag, _]| *tag != 0);
        entries.filter(move |[other, _]| *other == tag as usize).map(|[_, value]| *value)
    }

    /// The loader adds the module's base to these addresses, unless the section is read-only.
    fn table(&self, tag: u32) -> Option<usize> {
        let value = self.values(tag).next()?;
        [value, value.wrapping_add(self.info.dlpi_addr as usize)].into_iter().find(|at| self.holds(*at))
    }

    /// `T` is made of integers.
    fn item<T>(&self, table: usize, index: usize) -> Option<T> {
        let at = table + index * size_of::<T>();
        // SAFETY: the item lies in a readable segment.
        (self.holds(at) && self.holds(at + size_of::<T>() - 1))
            .then(|| unsafe { (at as *const T).read_unaligned() })
    }

    fn text(&self, offset: usize) -> Option<&'a CStr> {
        let at = self.table(elf::DT_STRTAB)? + offset;
        // SAFETY: the table is one of C strings.
        self.holds(at).then(|| unsafe { CStr::from_ptr(at as _) })
    }

    fn names(&self, tag: u32) -> impl Iterator<Item = &'a CStr> {
        self.values(tag).filter_map(|offset| self.text(offset))
    }

    fn symbol(&self, name: &CStr) -> Option<Elf64_Sym> {
        let definition = |index: usize| {
            let symbol: Elf64_Sym = self.item(self.table(elf::DT_SYMTAB)?, index)?;
            let version = self.table(elf::DT_VERSYM).and_then(|table| self.item::<u16>(table, index));
            (symbol.st_shndx != elf::SHN_UNDEF
                && symbol.st_info >> 4 != elf::STB_LOCAL
                && version.is_none_or(|version| version & elf::VERSYM_HIDDEN == 0)
                && self.text(symbol.st_name as usize)? == name)
                .then_some(symbol)
        };
        let word = |table, index| self.item::<u32>(table, index).map(|word| word as usize);
        let Some(table) = self.table(DT_GNU_HASH) else {
            // The older kind of table tells how many symbols there are.
            return (0..word(self.table(DT_HASH)?, 1)?).find_map(definition);
        };
        let (buckets, first, filter) = (word(table, 0)?, word(table, 1)?, word(table, 2)?);
        let (hash, start) = (elf::gnu_hash(name.to_bytes()) as usize, 4 + 2 * filter);
        let mut index = word(table, start + hash.checked_rem(buckets)?).filter(|index| *index != 0)?;
        loop {
            let link = word(table, start + buckets + index.checked_sub(first)?)?;
            let found = (link | 1 == hash | 1).then(|| definition(index)).flatten();
            if found.is_some() || link & 1 != 0 {
                return found;
            }
            index += 1;
        }
    }
}
