//! The file of a module that calls libgomp: its symbols and debug information.

use super::runtime;
use super::sites::{Key, Site};
use super::variables::{Homes, Outline};
use crate::guard::lock;
use crate::lifecycle::PerProcess;
use crate::os::images::{self, Image};
use crate::os::imports::Elf;
use crate::os::manners::Unnoticed;
use crate::os::modules::Loaded;
use gimli::{EndianSlice, LittleEndian};
use object::{Object, ObjectSection, ObjectSymbol, SymbolKind};
use offscope_trace::definition::Source;
use offscope_trace::names;
use rustc_hash::FxHashMap;
use std::borrow::Cow;
use std::ffi::CString;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

pub type Reader = EndianSlice<'static, LittleEndian>;
pub type Unit<'a> = gimli::UnitRef<'a, Reader>;

pub struct Code {
    pub module: Loaded,
    /// The libgomp whose `omp_target_*` routines it was linked with.
    pub routines_from: Option<CString>,
    pub sites: Mutex<FxHashMap<Key, &'static Site>>,
    pub homes: Mutex<Homes>,
    bytes: Option<&'static [u8]>,
    /// Start, size and name of its variables and regions, sorted.
    symbols: Vec<(u64, u64, &'static str)>,
    dwarf: gimli::Dwarf<Reader>,
    /// Each range of code and its unit, sorted.
    ranges: Vec<(gimli::Range, gimli::DebugInfoOffset)>,
    units: Mutex<FxHashMap<gimli::DebugInfoOffset, Arc<Parsed>>>,
}

struct Parsed {
    unit: gimli::Unit<Reader>,
    outline: Outline,
    /// The file, line and column at which each region's function begins.
    beginnings: FxHashMap<u64, (u64, u32, u32)>,
}

impl Code {
    #[cold]
    pub fn of(module: &Loaded) -> &'static Self {
        static ALL: PerProcess<Mutex<FxHashMap<Loaded, &'static Code>>> = PerProcess::new();
        let _unnoticed = Unnoticed::new();
        let mut all = lock(ALL.get_or_init(Mutex::default));
        all.entry(module.clone()).or_insert_with(|| Box::leak(Box::new(Self::read(module))))
    }

    fn read(module: &Loaded) -> Self {
        let (bytes, file) = open(module).unzip();
        let section = |id: gimli::SectionId| {
            let data =
                file.as_ref().and_then(|file| file.section_by_name(id.name())?.uncompressed_data().ok());
            let bytes = match data.unwrap_or_default() {
                Cow::Borrowed(bytes) => bytes,
                Cow::Owned(bytes) => bytes.leak(),
            };
            Ok::<_, std::convert::Infallible>(Reader::new(bytes, LittleEndian))
        };
        let Ok(dwarf) = gimli::Dwarf::load(section);
        let (mut ranges, mut headers) = (Vec::new(), dwarf.debug_aranges.headers());
        while let Ok(Some(header)) = headers.next() {
            let mut entries = header.entries();
            while let Ok(Some(entry)) = entries.next() {
                ranges.push((entry.range(), header.debug_info_offset()));
            }
        }
        ranges.sort_unstable_by_key(|(range, _)| range.begin);

        let all = file.iter().flat_map(|file| file.symbols().chain(file.dynamic_symbols()));
        let mut symbols: Vec<_> = all
            .filter_map(|symbol| {
                let name = symbol.name().ok().filter(|_| symbol.size() > 0)?;
                (symbol.kind() == SymbolKind::Data || names::gcc_region(name).is_some())
                    .then(|| (symbol.address(), symbol.size(), name))
            })
            .collect();
        symbols.sort_unstable();

        let imports = file.as_ref().and_then(|file| file.imports().ok()).unwrap_or_default();
        let routine = imports.iter().find(|import| {
            let is_routine =
                import.name().starts_with(b"omp_target_") || import.name() == b"omp_get_mapped_ptr";
            is_routine && import.library().starts_with(runtime::LIBRARY.as_bytes())
        });
        let (routines_from, (sites, homes, units)) =
            (routine.and_then(|import| CString::new(import.library()).ok()), Default::default());
        Self { module: module.clone(), routines_from, sites, homes, bytes, symbols, dwarf, ranges, units }
    }

    pub fn elf(&self) -> Option<Elf<'static>> {
        Elf::parse(self.bytes?).ok()
    }

    /// Lets samples of atomics name its static variables.
    pub fn announce_variables(&self) {
        let place = |&(start, size, name): &(u64, u64, &str)| {
            let start = self.module.base + start as usize;
            (start..start + size as usize, names::variable(name))
        };
        if images::find(&self.module).is_none() {
            images::add(Image {
                loaded: self.module.clone(),
                origin: None,
                variables: self.symbols.iter().map(place).collect(),
            });
        }
    }

    /// An address in memory, as the file counts it.
    pub fn linked(&self, address: usize) -> u64 {
        address.wrapping_sub(self.module.base) as u64
    }

    /// The symbol of the variable or region that holds an address, and how far into it that lies.
    pub fn symbol_at(&self, address: usize) -> Option<(&'static str, u64)> {
        let address = self.linked(address);
        let &(start, size, name) =
            self.symbols[..self.symbols.partition_point(|(start, ..)| *start <= address)].last()?;
        (address - start < size).then_some((name, address - start))
    }

    /// Where the variable of a symbol lies in memory, and its size.
    pub fn variable(&self, symbol: &str) -> Option<(usize, usize)> {
        let &(start, size, _) = self.symbols.iter().find(|(.., name)| *name == symbol)?;
        Some((self.module.base + start as usize, size as usize))
    }

    /// Works on the compilation unit that holds some code.
    pub fn with_unit<R>(&self, address: usize, work: impl FnOnce(Unit, &Outline) -> Option<R>) -> Option<R> {
        let parsed = self.parsed(address)?;
        work(parsed.unit.unit_ref(&self.dwarf), &parsed.outline)
    }

    /// Where a region's directive stands. The line of its call would not do, since GCC merges the
    /// calls of two branches.
    pub fn directive(&self, region: usize, symbol: &str) -> Option<Source> {
        let parsed = self.parsed(region)?;
        let &(file, line, column) = parsed.beginnings.get(&self.linked(region))?;
        let (unit, header) = (parsed.unit.unit_ref(&self.dwarf), parsed.unit.line_program.as_ref()?.header());
        let file = header.file(file)?;
        let parts = [unit.comp_dir, file.directory(header).and_then(|name| unit.attr_string(name).ok())];
        let parts = parts.into_iter().flatten().chain([unit.attr_string(file.path_name()).ok()?]);
        let path: PathBuf = parts.map(|part| part.to_string_lossy().into_owned()).collect();
        Some(Source {
            file: path.to_str()?.to_owned(),
            function: names::gcc_region(symbol)?.to_owned(),
            line,
            column,
        })
    }

    fn parsed(&self, address: usize) -> Option<Arc<Parsed>> {
        let address = self.linked(address);
        let before = &self.ranges[..self.ranges.partition_point(|(range, _)| range.begin <= address)];
        let &(_, offset) = before.last().filter(|(range, _)| address < range.end)?;
        let mut units = lock(&self.units);
        if let Some(parsed) = units.get(&offset) {
            return Some(parsed.clone());
        }
        let unit = self.dwarf.unit(self.dwarf.debug_info.header_from_offset(offset).ok()?).ok()?;
        let (mut beginnings, mut rows) = (FxHashMap::default(), unit.line_program.clone()?.rows());
        while let Ok(Some((_, row))) = rows.next_row() {
            let is_region = self.symbols.binary_search_by_key(&row.address(), |(start, ..)| *start).is_ok();
            let column = if let gimli::ColumnType::Column(column) = row.column() { column.get() } else { 0 };
            // Rows of the function before may lie at its end, and later rows are the region's statements.
            if let Some(line) = row.line().filter(|_| is_region && row.is_stmt() && !row.end_sequence()) {
                beginnings.entry(row.address()).or_insert((
                    row.file_index(),
                    line.get() as u32,
                    column as u32,
                ));
            }
        }
        let outline = Outline::of(unit.unit_ref(&self.dwarf));
        Some(units.entry(offset).or_insert(Arc::new(Parsed { unit, outline, beginnings })).clone())
    }
}

/// `None` unless the file is still the one that was loaded.
fn open(module: &Loaded) -> Option<(&'static [u8], object::File<'static>)> {
    let path = if module.name.as_os_str().is_empty() { "/proc/self/exe".into() } else { module.path() };
    // SAFETY: the loader maps the same file, so that the program depends on its staying whole.
    let bytes = unsafe { memmap2::Mmap::map(&std::fs::File::open(path).ok()?) }.ok()?;
    let bytes = &**Box::leak(Box::new(bytes));
    let file = object::File::parse(bytes).ok()?;
    (file.build_id().ok()? == module.build_id.as_deref()).then_some((bytes, file))
}
