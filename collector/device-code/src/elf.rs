//! The sections, symbols and relocations of an ELF image, in one space of addresses.

use crate::{Budget, Error};
use object::LittleEndian as Le;
use object::elf::{self, FileHeader64, SectionHeader64};
use object::read::elf::{FileHeader, SectionHeader, Sym};
use rustc_hash::FxHashMap;

pub struct Elf<'a> {
    pub header: &'a FileHeader64<Le>,
    pub bytes: &'a [u8],
    pub sections: Vec<Section<'a>>,
    pub symbols: Vec<Symbol<'a>>,
    by_name: FxHashMap<&'a str, usize>,
}

pub struct Section<'a> {
    pub name: &'a str,
    /// Where every section would start at zero, its number is the upper half of its addresses.
    pub address: u64,
    pub data: &'a [u8],
    pub header: &'a SectionHeader64<Le>,
}

impl Section<'_> {
    pub fn is_code(&self) -> bool {
        self.header.sh_flags(Le) & u64::from(elf::SHF_EXECINSTR) != 0
    }
}

pub struct Symbol<'a> {
    pub name: &'a str,
    pub address: u64,
    /// 0 where it is undefined.
    pub section: usize,
    pub entry: &'a elf::Sym64<Le>,
}

pub struct Relocation<'a> {
    pub section: usize,
    pub offset: u64,
    pub symbol: &'a Symbol<'a>,
    pub addend: i64,
}

impl<'a> Elf<'a> {
    pub fn parse(bytes: &'a [u8], budget: &mut Budget) -> Result<Self, Error> {
        if bytes.get(4..6).is_some_and(|class| class != [elf::ELFCLASS64, elf::ELFDATA2LSB]) {
            return Err(Error::Unsupported("only 64-bit little-endian ELF is read".into()));
        }
        let header = FileHeader64::<Le>::parse(bytes)?;
        header.program_headers(Le, bytes)?;
        let table = header.sections(Le, bytes)?;
        let is_placed = header.e_type(Le) != elf::ET_REL && header.e_machine(Le) != elf::EM_CUDA;
        let mut text = |name: &'a [u8]| {
            budget.spend(name.len())?;
            str::from_utf8(name).map_err(|_| Error::damaged("a name is not UTF-8"))
        };

        let mut sections = Vec::with_capacity(table.len());
        for (number, header) in table.iter().enumerate() {
            // NVIDIA gives memory that takes no room in the file types of its own.
            let is_theirs = header.sh_type(Le) >= elf::SHT_LOPROC;
            sections.push(Section {
                name: text(table.section_name(Le, header)?)?,
                address: if is_placed { header.sh_addr(Le) } else { (number as u64) << 32 },
                data: header
                    .data(Le, bytes)
                    .or_else(|error| if is_theirs { Ok(&[][..]) } else { Err(error) })?,
                header,
            });
        }

        let mut entries = table.symbols(Le, bytes, elf::SHT_SYMTAB)?;
        if entries.is_empty() {
            entries = table.symbols(Le, bytes, elf::SHT_DYNSYM)?;
        }
        let mut symbols = Vec::with_capacity(entries.len());
        for (number, entry) in entries.enumerate() {
            let section = entries.symbol_section(Le, entry, number)?.map_or(0, |section| section.0);
            let base =
                sections.get(section).ok_or_else(|| Error::damaged("a symbol has no section"))?.address;
            symbols.push(Symbol {
                name: text(entries.symbol_name(Le, entry)?)?,
                address: entry.st_value(Le).wrapping_add(if is_placed { 0 } else { base }),
                section,
                entry,
            });
        }
        // Sections are read whole, and may be copied. This allows them to overlap four times.
        budget.spend(
            sections
                .iter()
                .map(|section| section.data.len() * (Budget::PER_BYTE / 4))
                .fold(0, usize::saturating_add),
        )?;
        let by_name = sections.iter().enumerate().map(|(number, section)| (section.name, number)).collect();
        Ok(Self { header, bytes, sections, symbols, by_name })
    }

    pub fn number_of(&self, section: &str) -> Option<usize> {
        self.by_name.get(section).copied()
    }

    pub fn section(&self, name: &str) -> Option<&Section<'a>> {
        self.sections.get(self.number_of(name)?)
    }

    /// From a symbol's address to the end of its section.
    pub fn data_from(&self, symbol: &Symbol) -> Option<&'a [u8]> {
        let section = &self.sections[symbol.section];
        section.data.get(usize::try_from(symbol.address.checked_sub(section.address)?).ok()?..)
    }

    pub fn functions(&self) -> impl Iterator<Item = &Symbol<'a>> {
        let is_function = |symbol: &&Symbol| symbol.entry.st_type() == elf::STT_FUNC;
        self.symbols.iter().filter(is_function).filter(|symbol| self.sections[symbol.section].is_code())
    }

    /// Those that apply to the sections for which `wanted` holds.
    pub fn relocations(&self, wanted: impl Fn(&Section) -> bool) -> Vec<Relocation<'_>> {
        let mut all = Vec::new();
        for Section { header, .. } in &self.sections {
            let section = header.sh_info(Le) as usize;
            if !self.sections.get(section).is_some_and(&wanted) {
                continue;
            }
            let with = header.rela(Le, self.bytes).ok().flatten().map_or(&[][..], |(entries, _)| entries);
            let without = header.rel(Le, self.bytes).ok().flatten().map_or(&[][..], |(entries, _)| entries);
            for entry in with.iter().copied().chain(without.iter().map(|entry| (*entry).into())) {
                all.extend(self.symbols.get(entry.r_sym(Le, false) as usize).map(|symbol| Relocation {
                    section,
                    offset: entry.r_offset.get(Le),
                    symbol,
                    addend: entry.r_addend.get(Le),
                }));
            }
        }
        all
    }
}
