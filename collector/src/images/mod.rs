//! Reads the device images in a file, and says what they fix about each kernel.
//!
//! `containers` finds the images. ELF images are read by [`offscope_device_code`], and their code
//! by the makers' `tools`, whose output becomes steps in `listing`. `ptx` and `spirv` need no tool.
//! `occupancy` and `findings` judge the facts, and `join` brings them to the kernels of a trace.

mod builtin;
mod containers;
mod findings;
pub(crate) mod join;
mod listing;
mod occupancy;
mod ptx;
mod scratch;
mod spirv;
mod tools;

pub use listing::read as read_listing;
pub use tools::Tools;

use crate::report::compiled::{InspectedKernel, Inspection};
use crate::symbols::Symbols;
use containers::Format;
use object::{ReadCache, ReadRef};
use offscope_device_code::{Image, Kernel};
use offscope_trace::names;
use std::convert::Infallible;
use std::path::{Path, PathBuf};

type Problem = offscope_device_code::Error;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {}", path.display())]
    Io { path: PathBuf, source: std::io::Error },
    #[error("cannot inspect {}", path.display())]
    Content { path: PathBuf, source: Problem },
}

/// The kernels of some images, and why something about them is missing.
#[derive(Default)]
struct Contents {
    kernels: Vec<Kernel>,
    warnings: Vec<String>,
}

pub fn inspect(path: &Path, tools: &Tools) -> Result<Inspection, Error> {
    let unreadable = |source| Error::Io { path: path.to_owned(), source };
    let refused = |source| Error::Content { path: path.to_owned(), source };
    // Opening a pipe would wait for its writer.
    if !path.metadata().map_err(unreadable)?.is_file() {
        return Err(refused(Problem::Unsupported("it is not a file".into())));
    }
    let file = ReadCache::new(std::fs::File::open(path).map_err(unreadable)?);
    let Contents { kernels, warnings } = read(&file, path, tools).map_err(refused)?;

    let mut kernels: Vec<_> = kernels.into_iter().map(describe).collect();
    kernels.sort_by(|a, b| a.order().cmp(&b.order()));
    // Each file that uses a template holds a copy of it.
    kernels.dedup_by(|a, b| a.symbol == b.symbol && a.compiled.facts == b.compiled.facts);
    let mut findings = findings::of_inspected(&kernels);
    let mut symbols = Symbols::default();
    for file in findings.iter().filter_map(|finding| finding.place.file.as_ref()) {
        symbols.note_source(file, path);
    }
    crate::analysis::finish_findings(&mut findings, &mut symbols);
    Ok(Inspection::new(path, kernels, findings, warnings))
}

fn read<'a>(file: impl ReadRef<'a>, path: &Path, tools: &Tools) -> Result<Contents, Problem> {
    let parts = containers::parts(file)?;
    let mut all = Contents::default();
    for contents in in_parallel(&parts.images, |image| read_image(image, tools)) {
        all.add(contents)?;
    }
    all.add(ptx::read(&parts.gcc_modules))?;
    if parts.has_fat_binary {
        all.add(read_fat_binary(path, tools))?;
    }
    all.warnings.extend(parts.left_out);
    let mut seen = rustc_hash::FxHashSet::default();
    all.warnings.retain(|warning| seen.insert(warning.clone()));
    if all.kernels.is_empty() {
        let reason = all.warnings.first().map_or("its device code has no kernels", String::as_str);
        return Err(Problem::Unsupported(reason.to_owned()));
    }
    Ok(all)
}

impl Contents {
    /// An image of a kind that is not read leaves the others worth showing.
    fn add(&mut self, more: Result<Self, Problem>) -> Result<(), Problem> {
        match more {
            Ok(Self { kernels, warnings }) => {
                self.kernels.extend(kernels);
                self.warnings.extend(warnings);
            }
            Err(Problem::Unsupported(reason)) => self.warnings.push(reason),
            Err(damage) => return Err(damage),
        }
        Ok(())
    }

    /// OpenCL's atomic functions lie in a library that an offline compiler may leave out. It is then
    /// not known that any kernel has no atomics.
    fn mind_imports<'a>(mut self, imports: impl IntoIterator<Item = &'a str>) -> Self {
        if let Some(name) =
            imports.into_iter().find(|symbol| builtin::atomic(symbol).is_some()).map(names::function)
        {
            self.warnings.push(format!(
                "the code calls {name} and does not hold it, so such atomics are not listed. Link the device library, \
                 or compile to SPIR-V"
            ));
            self.kernels
                .iter_mut()
                .for_each(|kernel| drop(kernel.facts.atomics.take_if(|atomics| atomics.is_empty())));
        }
        self
    }
}

fn read_image(bytes: &[u8], tools: &Tools) -> Result<Contents, Problem> {
    match containers::format(bytes) {
        Format::Elf => read_elf(bytes, tools),
        Format::Ptx => ptx::read(&[bytes]),
        Format::SpirV => spirv::read(bytes),
        Format::FatBinary => read_fat_binary(tools.on_disk(bytes).map_err(Problem::Unsupported)?.path(), tools),
        Format::Bitcode => Err(Problem::Unsupported(
            "its device code is LLVM bitcode, which has no registers or instructions yet. Inspect the linked program, \
             built without -fopenmp-target-jit"
                .into(),
        )),
        _ => Err(Problem::Unsupported("one of its device images is of a kind that is not read".into())),
    }
}

fn read_elf(bytes: &[u8], tools: &Tools) -> Result<Contents, Problem> {
    let (image, mut contents) = (Image::parse(bytes)?, Contents::default());
    let imports: Vec<_> = image.imports().collect();
    // nvdisasm takes a quarter of a second to start, and a library may have a thousand images.
    let is_plain = image.lacks_atomics() && tools.has_nvdisasm();
    contents.kernels = if image.kernels.is_empty() || is_plain {
        image.skim()?
    } else {
        let bare = image.kernels.clone();
        let text = tools.disassemble(image.machine, bytes).map_err(Problem::Unsupported);
        match text.and_then(|text| listing::read(image, &text)) {
            Err(Problem::Unsupported(reason)) => {
                contents.warnings.push(format!("atomics are not listed: {reason}"));
                bare
            }
            kernels => kernels?,
        }
    };
    Ok(contents.mind_imports(imports))
}

/// PTX stands beside the machine code for later GPUs, and adds only the kernels that have no other form.
fn read_fat_binary(path: &Path, tools: &Tools) -> Result<Contents, Problem> {
    let folder = tools.extract(path)?;
    let mut files: Vec<_> =
        folder.path().read_dir().into_iter().flatten().flatten().map(|file| file.path()).collect();
    let is_ptx = |file: &Path| file.extension().is_some_and(|extension| extension == "ptx");
    files.sort_by_key(|file| (is_ptx(file), file.clone()));
    let read = |file: &PathBuf| {
        let bytes = std::fs::read(file)
            .map_err(|error| Problem::Unsupported(format!("{}: {error}", file.display())))?;
        let contents = if is_ptx(file) { ptx::read(&[&bytes]) } else { read_elf(&bytes, tools) };
        tools.progress.iter().for_each(|progress| progress(files.len()));
        contents
    };
    let (mut all, mut assembled) = (Contents::default(), rustc_hash::FxHashSet::default());
    for (file, mut contents) in files.iter().zip(in_parallel(&files, read)) {
        match &mut contents {
            Ok(Contents { kernels, .. }) if is_ptx(file) => {
                kernels.retain(|kernel| !assembled.contains(&kernel.symbol))
            }
            Ok(Contents { kernels, .. }) => {
                assembled.extend(kernels.iter().map(|kernel| kernel.symbol.clone()))
            }
            Err(_) => {}
        }
        all.add(contents)?;
    }
    Ok(all)
}

/// In the order of the items. A login node is shared, so this takes only a few of its cores.
fn in_parallel<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    const MOST_THREADS: usize = 8;
    let mut results = Vec::new();
    let Ok(()) = crate::workers::in_order(
        items,
        MOST_THREADS,
        &mut |_| {},
        |item, (): &mut (), _| Ok::<_, Infallible>(work(item)),
        |result| results.push(result),
    );
    results
}

fn describe(Kernel { symbol, facts, .. }: Kernel) -> InspectedKernel {
    let names::Kernel { name, full_name, .. } = names::kernel(&symbol);
    InspectedKernel { name, full_name, symbol, compiled: occupancy::judge(facts) }
}
