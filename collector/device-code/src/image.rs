//! The kernels and functions of an ELF image, whichever machine it is for.

use crate::atomics::{self, Body};
use crate::elf::{Elf, Symbol};
use crate::lines::Lines;
use crate::steps::{Callee, Step, What};
use crate::{Budget, Error, Kernel, amdgpu, cubin, openmp, sass};
use object::LittleEndian as Le;
use object::elf;
use object::read::elf::{FileHeader, Sym};
use offscope_trace::compiled::Facts;
use offscope_trace::names;
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Machine {
    /// With the number in `sm_90`.
    Nvidia(u32),
    Amd,
    X86,
    OtherHost,
}

struct Function<'a> {
    name: &'a str,
    start: u64,
    /// Up to the next function.
    code: &'a [u8],
}

pub struct Image<'a> {
    pub machine: Machine,
    /// Without their atomics.
    pub kernels: Vec<Kernel>,
    elf: Elf<'a>,
    /// By address.
    functions: Vec<Function<'a>>,
    lines: Lines,
    budget: Budget,
}

impl<'a> Image<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Error> {
        let mut budget = Budget::for_size(bytes.len());
        let elf = Elf::parse(bytes, &mut budget)?;
        let (machine, found) = match elf.header.e_machine(Le) {
            elf::EM_CUDA => (Machine::Nvidia(cubin::architecture(&elf).0), cubin::kernels(&elf)),
            elf::EM_AMDGPU => (Machine::Amd, amdgpu::kernels(&elf)?),
            elf::EM_X86_64 => (Machine::X86, host_kernels(&elf, "x86_64")),
            elf::EM_AARCH64 => (Machine::OtherHost, host_kernels(&elf, "aarch64")),
            elf::EM_PPC64 => (Machine::OtherHost, host_kernels(&elf, "ppc64le")),
            other => {
                return Err(Error::Unsupported(format!("it is for ELF machine {other}, which is not read")));
            }
        };
        let (functions, lines) = (functions(&elf), Lines::read(&elf, &mut budget)?);
        let environments: FxHashMap<_, _> = elf
            .symbols
            .iter()
            .filter_map(|symbol| {
                Some((symbol.name.strip_suffix(openmp::ENVIRONMENT)?, elf.data_from(symbol)?))
            })
            .collect();

        // Since LLVM 21 an OpenCL kernel only wraps a function of the user's code, which has its first line.
        let sources: FxHashMap<_, _> = functions
            .iter()
            .filter_map(|function| Some((function.name.strip_prefix("__clang_ocl_kern_imp_")?, function)))
            .collect();

        let mut kernels = Vec::with_capacity(found.len());
        for (symbol, mut facts) in found {
            let Some(entry) = function_at(&functions, symbol.address) else { continue };
            // The host plugin calls every kernel generic, which says nothing.
            if let (Machine::Nvidia(_) | Machine::Amd, Some(bytes)) = (machine, environments.get(symbol.name))
            {
                openmp::configure(&mut facts, bytes);
            }
            let Function { start, code, .. } = sources.get(symbol.name).copied().unwrap_or(&functions[entry]);
            let directive = names::openmp_region(symbol.name).map(|(_, line)| line);
            let place = openmp::place_of_kernel(lines.within(*start, code.len()), directive);
            budget.spend(code.len() + symbol.name.len() + place.map_or(0, |(file, _)| file.len()))?;
            (facts.file, facts.line) =
                (place.map(|(file, _)| file.to_owned()), directive.or(place.map(|(_, line)| line)));
            kernels.push(Kernel { symbol: symbol.name.to_owned(), facts, entry });
        }
        Ok(Self { machine, kernels, elf, functions, lines, budget })
    }

    /// What to add to the addresses that a disassembler prints in a section.
    pub fn base_of(&self, section: &str) -> Option<u64> {
        self.elf
            .section(section)
            .map(|section| section.address - section.header.sh_addr.get(Le).min(section.address))
    }

    /// Functions that the image calls and does not hold.
    pub fn imports(&self) -> impl Iterator<Item = &'a str> {
        self.elf
            .symbols
            .iter()
            .filter(|symbol| symbol.section == 0 && !symbol.name.is_empty())
            .map(|symbol| symbol.name)
    }

    /// Whether it is certain, without a disassembler, that no function has an atomic.
    pub fn lacks_atomics(&self) -> bool {
        self.known_sass().is_some() && !self.functions.iter().any(|function| sass::has_atomics(function.code))
    }

    fn known_sass(&self) -> Option<u32> {
        sass::KNOWN.into_iter().find(|sm| self.machine == Machine::Nvidia(*sm))
    }

    /// The kernels, with their atomics where no disassembler is needed for those.
    pub fn skim(self) -> Result<Vec<Kernel>, Error> {
        let Some(sm) = self.known_sass() else { return Ok(self.kernels) };
        let with_atomics: Vec<_> = self
            .functions
            .iter()
            .filter(|function| sass::has_atomics(function.code))
            .map(|function| (function.code, function.start))
            .collect();
        let mut survey = self.survey();
        for (code, start) in with_atomics {
            sass::steps(code, start, sm).try_for_each(|step| survey.push(step))?;
        }
        survey.finish()
    }

    pub fn survey(self) -> Survey<'a> {
        let mut bodies: Vec<_> = self
            .functions
            .iter()
            .map(|function| Body {
                is_runtime: openmp::is_runtime_function(function.name),
                ..Body::default()
            })
            .collect();
        let mut calls: Vec<_> = self
            .elf
            .relocations(|section| section.is_code())
            .iter()
            .map(|relocation| {
                let from = self.elf.sections[relocation.section].address.wrapping_add(relocation.offset);
                let is_section = relocation.symbol.entry.st_type() == elf::STT_SECTION;
                (
                    from,
                    relocation.symbol.address.wrapping_add_signed(if is_section {
                        relocation.addend
                    } else {
                        0
                    }),
                )
            })
            .collect();
        let mut allocating = FxHashSet::default();
        if let Machine::Nvidia(_) = self.machine {
            for (from, to) in cubin::calls(&self.elf) {
                calls.push((from.address, to.address));
                allocating.extend((to.name == "malloc").then_some(from.address >> 32));
            }
            // ptxas copies what a kernel calls into the kernel's section.
            calls.extend(self.functions.iter().map(|function| (function.start >> 32 << 32, function.start)));
        }
        for (from, to) in calls {
            if let Some((from, to)) = function_at(&self.functions, from).zip(function_at(&self.functions, to))
            {
                bodies[from].calls.push(to);
            }
        }
        let heap = self.elf.symbols.iter().find(|symbol| symbol.name == "__omp_rtl_device_memory_pool");
        Survey {
            heap: heap.map(|symbol| symbol.address),
            allocating,
            seen: vec![false; bodies.len()],
            image: self,
            bodies,
            current: None,
            steps: Vec::new(),
        }
    }
}

/// Takes an image's code, function by function, and gives its kernels their atomics.
pub struct Survey<'a> {
    pub image: Image<'a>,
    bodies: Vec<Body>,
    /// The variable that OpenMP's allocator on AMD works on.
    heap: Option<u64>,
    /// The numbers of a cubin's sections that call `malloc`.
    allocating: FxHashSet<u64>,
    current: Option<usize>,
    /// For each function, whether some of its code has come.
    seen: Vec<bool>,
    steps: Vec<Step>,
}

impl Survey<'_> {
    pub fn push(&mut self, mut step: Step) -> Result<(), Error> {
        let functions = &self.image.functions;
        if !self.current.is_some_and(|current| functions[current].holds(step.address)) {
            let next = function_at(functions, step.address);
            self.end_function()?;
            self.current = next;
        }
        let Some(current) = self.current else { return Ok(()) };
        self.seen[current] = true;
        match step.what {
            What::Refer(address) if Some(address) == self.heap => {
                step.what = What::Call(Callee::InlinedAllocator)
            }
            // `printf` and `assert` are called in the same way.
            What::Call(Callee::Allocator) if !self.allocating.contains(&(step.address >> 32)) => {
                step.what = What::Call(Callee::Other)
            }
            // A jump out of a function is a tail call.
            What::Refer(target) | What::Jump { target, .. }
                if !self.image.functions[current].holds(target) =>
            {
                self.bodies[current].calls.extend(function_at(&self.image.functions, target));
            }
            _ => {}
        }
        self.steps.push(step);
        Ok(())
    }

    pub fn has_missed_a_kernel(&self) -> bool {
        self.image.kernels.iter().any(|kernel| !self.seen[kernel.entry])
    }

    fn end_function(&mut self) -> Result<(), Error> {
        if let Some(current) = self.current {
            let Image { lines, budget, .. } = &mut self.image;
            self.bodies[current].found.extend(atomics::find(
                &self.steps,
                |address| lines.at(address),
                budget,
            )?);
        }
        self.steps.clear();
        Ok(())
    }

    pub fn finish(mut self) -> Result<Vec<Kernel>, Error> {
        self.end_function()?;
        let Image { mut kernels, mut budget, .. } = self.image;
        kernels.iter_mut().try_for_each(|kernel| atomics::gather(kernel, &self.bodies, &mut budget))?;
        Ok(kernels)
    }
}

impl Function<'_> {
    fn holds(&self, address: u64) -> bool {
        address.wrapping_sub(self.start) < self.code.len() as u64
    }
}

fn functions<'a>(elf: &Elf<'a>) -> Vec<Function<'a>> {
    let mut all: Vec<_> = elf
        .functions()
        .filter_map(|symbol| {
            Some(Function { name: symbol.name, start: symbol.address, code: elf.data_from(symbol)? })
        })
        .collect();
    all.sort_by_key(|function| function.start);
    all.dedup_by_key(|function| function.start);
    for at in 1..all.len() {
        let room = usize::try_from(all[at].start - all[at - 1].start).unwrap_or(usize::MAX);
        all[at - 1].code = all[at - 1].code.get(..room).unwrap_or(all[at - 1].code);
    }
    all
}

fn function_at(functions: &[Function], address: u64) -> Option<usize> {
    let at = functions.partition_point(|function| function.start <= address).checked_sub(1)?;
    functions[at].holds(address).then_some(at)
}

/// A target region's own function is exported. Those outlined from it, with longer names, are not.
fn host_kernels<'a>(elf: &'a Elf, arch: &str) -> Vec<(&'a Symbol<'a>, Facts)> {
    let is_kernel =
        |symbol: &&Symbol| !symbol.entry.is_local() && names::openmp_region(symbol.name).is_some();
    elf.functions()
        .filter(is_kernel)
        .map(|symbol| (symbol, Facts { arch: arch.to_owned(), ..Facts::default() }))
        .collect()
}
