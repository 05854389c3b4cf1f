//! Finds the user's source line for a site. Where that is in doubt, it gives less, never a guess.

mod paths;

use crate::binary::Binary;
use crate::catalog::Catalog;
use crate::sources::Source;
use offscope_trace::definition::{FileStamp, Frame, Module, Site};
use offscope_trace::names;
use offscope_trace::units::{Nanos, SiteId};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

/// Libraries, headers and functions that stand between the user's code and a driver.
const RUNTIME_LIBRARIES: [&str; 22] = [
    "libamdhip64",
    "libhsa-runtime",
    "libhipblas",
    "librocblas",
    "librocfft",
    "librocsparse",
    "librccl",
    "libOpenCL",
    "libclblast",
    "libcuda",
    "libcublas",
    "libcudnn",
    "libcufft",
    "libcufile",
    "libcurand",
    "libcusolver",
    "libcusparse",
    "libcutensor",
    "libgomp",
    "libnccl",
    "libnpp",
    "libomp",
];
const RUNTIME_FILES: [&str; 14] = [
    "/include/hip/",
    "/rocprim/",
    "/CL/cl.hpp",
    "/CL/cl2.hpp",
    "/CL/opencl.hpp",
    "/boost/compute/",
    "/cuda_runtime.h",
    "/crt/host_runtime.h",
    "/crt/device_functions.h",
    ".stub.c",
    "/thrust/",
    "/cub/",
    "/cccl/",
    "/include/c++/",
];
const RUNTIME_FUNCTIONS: [&str; 4] = ["cl::", "cuda", "__cuda", "libcudart_static"];

/// Bytes of code within which some line is of the same file as a call.
const NEARBY: u64 = 1 << 14;

/// As much as is known of a place in the program.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Place {
    pub file: Option<String>,
    pub line: Option<u32>,
    pub function: Option<String>,
    /// Module and offset, where there is no line.
    pub address: Option<String>,
}

impl Place {
    /// A kernel that has no symbol goes by the place that launches it.
    pub(crate) fn symbol_of(&self, kernel: Option<&str>) -> String {
        kernel.or(self.function.as_deref()).map_or_else(|| self.to_string(), str::to_owned)
    }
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
    pub(crate) sources: FxHashMap<String, Source>,
    pub(crate) lookups: Lookups,
}

/// What looking places up has shown.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Lookups {
    /// For each source file named, some code that was compiled from it, and when that ran.
    origins: FxHashMap<String, (Module, u64, Nanos)>,
    /// Files that were rebuilt or removed after the run.
    pub changed: BTreeSet<String>,
    /// Some place would have had a line, had its code been compiled with `-g`.
    pub lacks_debug_information: bool,
}

impl Lookups {
    /// Some code that was compiled from a source file.
    pub fn module_of(&self, file: &str) -> Option<&Module> {
        self.origins.get(file).map(|(module, ..)| module)
    }

    pub fn merge(&mut self, other: Self) {
        other.origins.into_iter().for_each(|(file, origin)| _ = self.origins.entry(file).or_insert(origin));
        self.changed.extend(other.changed);
        self.lacks_debug_information |= other.lacks_debug_information;
    }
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
    fn place(self) -> Place {
        let (file, line) = self.location.unzip();
        let address = line.is_none().then(|| format!("{}+{:#x}", self.module, self.address));
        Place { file, line, function: self.symbol.as_deref().map(names::function), address }
    }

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
        let place = self.locate(catalog, site, kernel);
        if let Some(file) = place.file.as_ref().filter(|file| !self.lookups.origins.contains_key(*file))
            && let Some(frame) = site.frames.first()
            && let Some(module) = catalog.modules.get(&frame.module)
        {
            self.lookups
                .origins
                .insert(file.clone(), (module.clone(), frame.address, catalog.process.started));
        }
        place
    }

    /// Lets [`crate::sources`] find a source file of some code that has not run.
    pub(crate) fn note_source(&mut self, file: &str, code: &Path) {
        let module =
            Module { path: code.to_string_lossy().into_owned(), build_id: None, stamp: None, image: None };
        self.lookups
            .origins
            .extend(FileStamp::of(code).map(|stamp| (file.to_owned(), (module, 0, stamp.modified))));
    }

    /// Where a source file may lie, likeliest first, and a moment by which it had been compiled.
    pub(crate) fn whereabouts(&mut self, file: &str) -> Option<(Vec<PathBuf>, Nanos)> {
        let (module, address, ran) = self.lookups.origins.get(file)?;
        let path = Path::new(file);
        let binary = self.modules.entry(module.clone()).or_insert_with(|| Binary::open(module)).as_ref();
        // A directive names its file as the compiler's command did. Debug information has the folder.
        let in_debug_information = binary.filter(|_| path.is_relative()).and_then(|binary| {
            // The call itself may have no line, or one in a header.
            let near = (address.saturating_sub(NEARBY), address.saturating_add(NEARBY));
            let ranges = [(*address, near.1), (near.0, *address)].into_iter();
            let lines =
                ranges.filter_map(|(from, to)| binary.dwarf.as_ref()?.find_location_range(from, to).ok());
            let mut files = lines.flatten().filter_map(|(.., location)| location.file).map(Path::new);
            files.find(|found| found.file_name() == path.file_name()).map(Path::to_owned)
        });
        let beside_code = Path::new(&module.path).with_file_name(path);
        let built = binary.filter(|_| path.is_relative()).and_then(|_| FileStamp::of(module.path.as_ref()));
        let paths =
            in_debug_information.map_or_else(|| vec![beside_code, path.to_owned()], |path| vec![path]);
        Some((paths, built.map_or(*ran, |stamp| stamp.modified.min(*ran))))
    }

    fn locate(&mut self, catalog: &Catalog, site: &Site, kernel: Option<&str>) -> Place {
        if let Some(source) = &site.source {
            let of_code =
                || Some(self.expand(catalog, *site.frames.first()?, None).into_iter().next()?.location?.0);
            let file = Some(source.file.clone()).filter(|file| !file.is_empty());
            return Place {
                file: file.or_else(of_code),
                line: Some(source.line),
                function: Some(names::function(&source.function)),
                address: None,
            };
        }
        // The runtime's frames may have no symbols, so the user's begin after the last that is known.
        let mut frames = Vec::new();
        let (mut after_runtime, mut stub) = (0, kernel);
        let inner = [None].into_iter().chain(site.frames.iter().map(Some));
        for frame in
            site.frames.iter().zip(inner).flat_map(|(frame, inner)| self.expand(catalog, *frame, inner))
        {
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
        self.lookups.lacks_debug_information |= frame.could_have_line;
        SourceFrame { location: frame.location.filter(|_| after_runtime < frames.len()), ..frame }.place()
    }

    /// `inner` is the frame before this one.
    fn expand(&mut self, catalog: &Catalog, mut frame: Frame, inner: Option<&Frame>) -> Vec<SourceFrame> {
        let Some(module) = catalog.modules.get(&frame.module) else { return Vec::new() };
        let mut bare = SourceFrame {
            symbol: None,
            location: None,
            module: base_name(&module.path).to_owned() + if module.image.is_some() { "[device]" } else { "" },
            address: frame.address,
            could_have_line: false,
        };
        if bare.is_runtime() {
            return vec![bare];
        }
        let Some(binary) = self.modules.entry(module.clone()).or_insert_with(|| Binary::open(module)) else {
            self.lookups.changed.insert(module.path.clone());
            return vec![bare];
        };
        let function = binary.function_at(frame.address);
        bare.symbol = function.map(|(.., symbol)| symbol.to_string());
        if let Some(inner) = inner.filter(|inner| !frame.at_call && inner.module == frame.module) {
            if function == binary.function_at(inner.address) {
                return Vec::new();
            }
            if let Some(address) = binary.tail_call(frame.address, inner.address) {
                frame = Frame { address, at_call: true, ..frame };
            }
        }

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
