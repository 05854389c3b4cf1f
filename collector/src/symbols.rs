//! Finds the user's source line for a site. Where that is in doubt, it gives less, never a guess.

use crate::catalog::Catalog;
use object::{Object, ObjectSymbol, ReadCache, SymbolKind};
use offscope_trace::definition::{FileStamp, Frame, Module};
use offscope_trace::names;
use offscope_trace::units::SiteId;
use rustc_hash::FxHashMap;
use serde::Serialize;
use std::collections::BTreeSet;
use std::path::Path;

/// Libraries, headers and functions that stand between the user's code and a driver.
const RUNTIME_LIBRARIES: [&str; 12] = [
    "libcuda",
    "libcublas",
    "libcudnn",
    "libcufft",
    "libcufile",
    "libcurand",
    "libcusolver",
    "libcusparse",
    "libcutensor",
    "libnccl",
    "libnpp",
    "libomp",
];
const RUNTIME_FILES: [&str; 7] = [
    "/cuda_runtime.h",
    "/crt/host_runtime.h",
    "/crt/device_functions.h",
    ".stub.c",
    "/thrust/",
    "/cub/",
    "/cccl/",
];
const RUNTIME_FUNCTIONS: [&str; 3] = ["cuda", "__cuda", "libcudart_static"];

/// As much as is known of a place in the program.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Place {
    pub file: Option<String>,
    pub line: Option<u32>,
    pub function: Option<String>,
    /// Module and offset, where there is no line.
    pub address: Option<String>,
}

impl std::fmt::Display for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match (&self.file, self.line, &self.function, &self.address) {
            (Some(file), Some(line), ..) => write!(f, "{}:{line}", base_name(file)),
            (None, Some(line), ..) => write!(f, "line {line}"),
            (.., Some(function), Some(address)) => write!(f, "{function} ({address})"),
            (.., Some(only), None) | (.., None, Some(only)) => f.write_str(only),
            _ => f.write_str("unknown"),
        }
    }
}

pub fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

#[derive(Default)]
pub struct Symbols {
    modules: FxHashMap<Module, Option<Binary>>,
    /// Files that were rebuilt or removed after the run.
    pub changed: BTreeSet<String>,
    /// Some place would have had a line, had its code been compiled with `-g`.
    pub lacks_debug_information: bool,
}

/// A frame as the source has it: an inlined function is one too.
#[derive(Clone)]
struct SourceFrame {
    symbol: Option<String>,
    location: Option<(String, u32)>,
    module: String,
    address: u64,
    /// Debug information is all that it lacks for a line.
    could_have_line: bool,
}

impl SourceFrame {
    fn is_runtime(&self) -> bool {
        let symbol = self.symbol.as_deref().unwrap_or_default();
        RUNTIME_LIBRARIES.iter().any(|library| self.module.starts_with(library))
            || symbol.contains("__device_stub_")
            || match &self.location {
                Some((file, _)) => RUNTIME_FILES.iter().any(|part| file.contains(part)),
                None => RUNTIME_FUNCTIONS.iter().any(|prefix| names::function(symbol).starts_with(prefix)),
            }
    }

    /// nvcc gives each kernel a host function of the same name, on the kernel's own line.
    fn is_stub_of(&self, kernel: &str) -> bool {
        let kernel = names::kernel(kernel);
        let bare =
            |name: &str| name.split('<').next().and_then(|name| name.rsplit("::").next()).map(str::to_owned);
        self.symbol.as_deref().is_some_and(|symbol| match symbol.starts_with("_Z") {
            true => names::kernel(symbol).full_name == kernel.full_name,
            false => bare(symbol) == bare(&kernel.name),
        })
    }
}

impl Symbols {
    /// `kernel` is the symbol of the kernel that the site launched, if it did.
    pub fn place(&mut self, catalog: &Catalog, site: SiteId, kernel: Option<&str>) -> Place {
        let Some(site) = catalog.sites.get(&site) else { return Place::default() };
        if let Some(source) = &site.source {
            return Place {
                file: Some(source.file.clone()),
                line: Some(source.line),
                function: Some(names::function(&source.function)),
                address: None,
            };
        }
        // The runtime's frames may have no symbols, so the user's begin after the last that is known.
        let mut frames = Vec::new();
        let (mut after_runtime, mut stub) = (0, kernel);
        for frame in site.frames.iter().flat_map(|frame| self.expand(catalog, frame)) {
            let is_stub = after_runtime == frames.len()
                && after_runtime > 0
                && stub.take_if(|kernel| frame.is_stub_of(kernel)).is_some();
            let (is_runtime, is_known) =
                (frame.is_runtime() || is_stub, frame.symbol.is_some() || frame.location.is_some());
            frames.push(frame);
            if is_runtime {
                after_runtime = frames.len();
            } else if is_known {
                break;
            }
        }
        let Some(frame) = frames.get(after_runtime).or(frames.last()).cloned() else {
            return Place::default();
        };
        self.lacks_debug_information |= frame.could_have_line;
        let (file, line) = frame.location.filter(|_| after_runtime < frames.len()).unzip();
        let address = line.is_none().then(|| format!("{}+{:#x}", frame.module, frame.address));
        Place { file, line, function: frame.symbol.as_deref().map(names::function), address }
    }

    fn expand(&mut self, catalog: &Catalog, frame: &Frame) -> Vec<SourceFrame> {
        let Some(module) = catalog.modules.get(&frame.module) else { return Vec::new() };
        let mut bare = SourceFrame {
            symbol: None,
            location: None,
            module: base_name(&module.path).to_owned(),
            address: frame.address,
            could_have_line: false,
        };
        if bare.is_runtime() {
            return vec![bare];
        }
        if !self.modules.contains_key(module) {
            let binary = Binary::open(module);
            self.changed.extend(binary.is_none().then(|| module.path.clone()));
            self.modules.insert(module.clone(), binary);
        }
        let Some(binary) = &self.modules[module] else { return vec![bare] };
        bare.symbol = binary.function_at(frame.address).map(str::to_owned);

        bare.could_have_line = frame.at_call || binary.dwarf.is_none();

        let mut frames = Vec::new();
        if let Some(Ok(mut found)) =
            binary.dwarf.as_ref().filter(|_| frame.at_call).map(|dwarf| dwarf.find_frames(frame.address))
        {
            while let Ok(Some(found)) = found.next() {
                let symbol = found.function.and_then(|function| Some(function.raw_name().ok()?.into_owned()));
                let location = found
                    .location
                    .and_then(|at| Some((at.file?.to_owned(), at.line.filter(|line| *line > 0)?)));
                frames.push(SourceFrame {
                    could_have_line: false,
                    symbol: symbol.or_else(|| bare.symbol.clone()),
                    location,
                    ..bare.clone()
                });
            }
        }
        if frames.is_empty() { vec![bare] } else { frames }
    }
}

struct Binary {
    /// Start, size and symbol, sorted.
    functions: Vec<(u64, u64, Box<str>)>,
    dwarf: Option<addr2line::Loader>,
}

impl Binary {
    /// None unless the file is still the one that ran.
    fn open(module: &Module) -> Option<Self> {
        let path = Path::new(&module.path);
        let cache = ReadCache::new(std::fs::File::open(path.is_file().then_some(path)?).ok()?);
        let file = object::File::parse(&cache).ok()?;
        // A build id covers the debug information too, and survives copying and stripping.
        let is_same = match &module.build_id {
            Some(id) => file.build_id().ok()? == Some(id),
            None => module.stamp.is_some() && module.stamp == FileStamp::of(path),
        };
        if !is_same {
            return None;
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
        Some(Self { functions, dwarf: with_lines.and_then(|path| addr2line::Loader::new(path).ok()) })
    }

    fn function_at(&self, address: u64) -> Option<&str> {
        let (start, size, symbol) =
            self.functions[..self.functions.partition_point(|(start, ..)| *start <= address)].last()?;
        (address - start < *size).then_some(symbol)
    }
}
