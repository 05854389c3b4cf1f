//! A file of code, as far as it is needed to name an address.

use object::{Object, ObjectSection, ObjectSymbol, ReadCache, SymbolKind};
use offscope_trace::definition::{FileStamp, Module};
use std::fs::File;
use std::path::{Path, PathBuf};

pub struct Binary {
    path: PathBuf,
    /// Start, size and symbol, sorted.
    functions: Vec<(u64, u64, Box<str>)>,
    pub dwarf: Option<addr2line::Loader>,
    /// Holds a device image, which is read by its path.
    _copy: Option<tempfile::NamedTempFile>,
}

impl Binary {
    /// None unless the file is still the one that ran.
    pub fn open(module: &Module) -> Option<Self> {
        let path = Path::new(&module.path);
        let cache = ReadCache::new(File::open(path.is_file().then_some(path)?).ok()?);
        let file = object::File::parse(&cache).ok()?;
        // A build id covers the debug information too, and survives copying and stripping.
        let is_same = match &module.build_id {
            Some(id) => file.build_id().ok()? == Some(id),
            None => module.stamp.is_some() && module.stamp == FileStamp::of(path),
        };
        if !is_same {
            return None;
        }
        if let Some(image) = &module.image {
            let size = image.end.checked_sub(image.start)?;
            let bytes = file.sections().find_map(|section| section.data_range(image.start, size).ok()?)?;
            let copy = tempfile::NamedTempFile::new().ok()?;
            std::fs::write(&copy, bytes).ok()?;
            let (path, stamp) = (copy.path().to_str()?.to_owned(), FileStamp::of(copy.path()));
            return Self::open(&Module { path, build_id: None, stamp, image: None })
                .map(|binary| Self { _copy: Some(copy), ..binary });
        }
        let symbols = file
            .symbols()
            .chain(file.dynamic_symbols())
            .filter(|symbol| symbol.kind() == SymbolKind::Text && symbol.size() > 0);
        let mut functions: Vec<_> = symbols
            .filter_map(|symbol| Some((symbol.address(), symbol.size(), symbol.name().ok()?.into())))
            .collect();
        functions.sort_unstable();

        let separate = module.build_id.as_ref().and_then(|id| id.split_first()).map(|(first, rest)| {
            let rest: String = rest.iter().map(|byte| format!("{byte:02x}")).collect();
            format!("/usr/lib/debug/.build-id/{first:02x}/{rest}.debug")
        });
        let with_lines = if file.has_debug_symbols() { Some(module.path.clone()) } else { separate };
        Some(Self {
            path: path.to_owned(),
            functions,
            _copy: None,
            dwarf: with_lines.and_then(|path| addr2line::Loader::new(path).ok()),
        })
    }

    /// The start, size and symbol of the function that holds an address.
    pub fn function_at(&self, address: u64) -> Option<&(u64, u64, Box<str>)> {
        let before = &self.functions[..self.functions.partition_point(|(start, ..)| *start <= address)];
        before.last().filter(|(start, size, _)| address - start < *size)
    }

    /// Where the function at `from` jumps to the function that holds `to`, if in just one place.
    pub fn tail_call(&self, from: u64, to: u64) -> Option<u64> {
        let (&(start, size, _), &(target, ..)) = (self.function_at(from)?, self.function_at(to)?);
        let cache = ReadCache::new(File::open(&self.path).ok()?);
        let offset = object::File::parse(&cache).ok()?.sections().find_map(|section| {
            let within = start.checked_sub(section.address()).filter(|within| *within < section.size())?;
            section.file_range()?.0.checked_add(within)
        })?;
        let code = object::ReadRef::read_bytes_at(&cache, offset, size).ok()?;
        let mut jumps = (0..code.len()).filter_map(|at| {
            let address = start.checked_add(at as u64)?;
            let (length, distance) = match code[at..] {
                [0xe9, a, b, c, d, ..] => (5, i32::from_le_bytes([a, b, c, d])),
                [0xeb, near, ..] => (2, (near as i8).into()),
                _ => return None,
            };
            (address.wrapping_add(length).wrapping_add_signed(distance.into()) == target).then_some(address)
        });
        jumps.next().filter(|_| jumps.next().is_none())
    }
}
