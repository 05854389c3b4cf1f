//! Redirects a freshly loaded image's calls into libomp, by rewriting its table of addresses.

use super::{WATCHING, locks, reductions, regions};
use crate::cpu;
use crate::os::images::{self, Image};
use crate::os::imports::{self, Elf};
use crate::os::interpose;
use crate::os::manners::Unnoticed;
use crate::os::modules::{self, Loaded};
use crate::recorder;
use object::elf::PT_LOAD;
use object::read::elf::ProgramHeader;
use object::{NativeEndian, Object, ObjectSymbol, SymbolKind};
use offscope_trace::definition::{Definition, Notice, Unseen};
use std::ffi::{CStr, CString};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

macro_rules! hooks {
    ($($variant:ident: $symbol:literal => $function:expr,)*) => {
        /// A function of libomp that we stand in for.
        #[derive(Clone, Copy, PartialEq, Eq)]
        pub enum Hook { $($variant,)* }

        impl Hook {
            const ALL: &[Self] = &[$(Self::$variant,)*];

            fn symbol(self) -> &'static CStr {
                match self { $(Self::$variant => $symbol,)* }
            }

            fn ours(self) -> usize {
                match self { $(Self::$variant => $function as *const () as usize,)* }
            }
        }
    };
}

hooks! {
    Fork: c"__kmpc_fork_call" => regions::fork_call,
    ForkTeams: c"__kmpc_fork_teams" => regions::fork_teams,
    Barrier: c"__kmpc_barrier" => reductions::barrier::<{ Hook::Barrier as usize }>,
    CancelBarrier: c"__kmpc_cancel_barrier" => reductions::barrier::<{ Hook::CancelBarrier as usize }>,
    Static4: c"__kmpc_for_static_init_4" => reductions::begin_loop::<{ Hook::Static4 as usize }>,
    Static4u: c"__kmpc_for_static_init_4u" => reductions::begin_loop::<{ Hook::Static4u as usize }>,
    Static8: c"__kmpc_for_static_init_8" => reductions::begin_loop::<{ Hook::Static8 as usize }>,
    Static8u: c"__kmpc_for_static_init_8u" => reductions::begin_loop::<{ Hook::Static8u as usize }>,
    Dynamic4: c"__kmpc_dispatch_init_4" => reductions::begin_loop::<{ Hook::Dynamic4 as usize }>,
    Dynamic4u: c"__kmpc_dispatch_init_4u" => reductions::begin_loop::<{ Hook::Dynamic4u as usize }>,
    Dynamic8: c"__kmpc_dispatch_init_8" => reductions::begin_loop::<{ Hook::Dynamic8 as usize }>,
    Dynamic8u: c"__kmpc_dispatch_init_8u" => reductions::begin_loop::<{ Hook::Dynamic8u as usize }>,
    Reduce: c"__kmpc_reduce" => reductions::reduce::<true>,
    ReduceNowait: c"__kmpc_reduce_nowait" => reductions::reduce::<false>,
    EndReduce: c"__kmpc_end_reduce" => reductions::end_reduce::<true>,
    EndReduceNowait: c"__kmpc_end_reduce_nowait" => reductions::end_reduce::<false>,
    Critical: c"__kmpc_critical" => locks::critical,
    CriticalWithHint: c"__kmpc_critical_with_hint" => locks::critical_with_hint,
    SetLock: c"omp_set_lock" => locks::set_lock,
    SetNestLock: c"omp_set_nest_lock" => locks::set_nest_lock,
    DependentTask: c"__kmpc_omp_task_with_deps" => regions::dependent_task,
}

static ORIGINALS: [AtomicUsize; Hook::ALL.len()] = [const { AtomicUsize::new(0) }; Hook::ALL.len()];
static ATTEMPTS: [AtomicUsize; Hook::ALL.len()] = [const { AtomicUsize::new(0) }; Hook::ALL.len()];
static PROBING: AtomicBool = AtomicBool::new(false);
static HAS_TASKS: AtomicBool = AtomicBool::new(false);

/// For each image that reduces, the symbols of its functions that combine values, sorted. Each begins
/// with the symbol of its kernel. None where an image does not tell, or reduces in a function.
static COMBINERS: boxcar::Vec<Option<Vec<String>>> = boxcar::Vec::new();

/// False for a kernel that has no reduction, in itself or in any function that it could call.
pub fn may_reduce(kernel: &str) -> bool {
    COMBINERS.iter().any(|(_, symbols)| {
        symbols.as_ref().is_none_or(|symbols| {
            symbols
                .get(symbols.partition_point(|symbol| **symbol < *kernel))
                .is_some_and(|symbol| symbol.starts_with(kernel))
        })
    })
}

/// libomp's function for a hook, by its number.
#[inline(always)]
pub fn original(hook: usize) -> usize {
    ORIGINALS[hook].load(Relaxed)
}

/// libomp's function that takes a hook's lock only if it is free.
#[inline(always)]
pub fn attempt(hook: Hook) -> usize {
    ATTEMPTS[hook as usize].load(Relaxed)
}

/// Whether the user asked for counters or samples.
#[inline(always)]
pub fn is_probing() -> bool {
    PROBING.load(Relaxed)
}

/// Whether a thread may run device code from a barrier, after its region's function has returned.
pub fn has_tasks() -> bool {
    HAS_TASKS.load(Relaxed)
}

/// The host plugin has loaded a copy of this file, and has run none of its kernels.
pub fn loaded(file: &[u8]) {
    let _unnoticed = Unnoticed::new();
    if let Err(reason) = watch(file) {
        let text =
            format!("the threads and reductions of kernels on the CPU could not be followed: {reason}");
        recorder::define_later(Definition::Notice(Notice { text, unseen: Unseen::Nothing }));
    }
}

fn watch(file: &[u8]) -> Result<(), &'static str> {
    let elf = Elf::parse(file).map_err(|_| "their code is no ELF file")?;
    let imports = |name: &[u8]| elf.dynamic_symbols().any(|symbol| symbol.name_bytes() == Ok(name));
    let is_wanted = cpu::is_wanted();
    if [Hook::Reduce, Hook::ReduceNowait].iter().any(|hook| imports(hook.symbol().to_bytes())) {
        let symbols = elf.symbols().filter_map(|symbol| symbol.name().ok());
        let mut combiners: Vec<_> =
            symbols.filter(|name| name.contains(".omp.reduction.")).map(str::to_owned).collect();
        combiners.sort_unstable();
        let are_in_kernels = combiners.iter().all(|symbol| symbol.starts_with("__omp_offloading_"));
        COMBINERS.push((are_in_kernels && !combiners.is_empty()).then_some(combiners));
    } else if !is_wanted {
        return Ok(());
    }

    PROBING.store(is_wanted, Relaxed);
    HAS_TASKS.fetch_or(imports(b"__kmpc_omp_task_alloc"), Relaxed);

    // Two devices may be loading the same file. Each waits here for the other's turn, so that
    // neither runs a kernel through a table that is half rewritten.
    static TURN: crate::lifecycle::PerProcess<std::sync::Mutex<()>> = crate::lifecycle::PerProcess::new();
    let copies: Vec<_> = modules::all().into_iter().filter(|module| is_copy_of(module, &elf)).collect();
    let tables: Vec<_> = copies
        .iter()
        .filter(|copy| images::find(copy).is_none())
        .map(|copy| Ok((copy, slots(copy, &elf)?)))
        .collect::<Result<_, &str>>()?;
    let _turn = crate::guard::lock(TURN.get_or_init(Default::default));
    for (copy, slots) in tables.into_iter().filter(|(copy, _)| images::find(copy).is_none()) {
        // SAFETY: our functions take the same arguments.
        unsafe { imports::rewrite(copy, &elf, slots.iter().map(|(entry, hook)| (*entry, hook.ours()))) }?;
        images::add(describe(copy, &elf));
    }
    WATCHING.store(true, Relaxed);
    if copies.is_empty() { Err("the loaded code was not found") } else { Ok(()) }
}

/// The plugin does not say where it put the image. The first segment, which has the symbols and
/// relocations, is mapped as it is in the file.
fn is_copy_of(module: &Loaded, elf: &Elf) -> bool {
    let first = elf.elf_program_headers().iter().find(|header| header.p_type(NativeEndian) == PT_LOAD);
    first
        .and_then(|header| Some((header.p_vaddr(NativeEndian), header.data(NativeEndian, elf.data()).ok()?)))
        .is_some_and(|(address, bytes)| {
            let start = module.base + address as usize;
            module.is_named("tmpfile_")
                && module.segment(start).is_some_and(|segment| bytes.len() <= segment.end - start)
                // SAFETY: the bytes lie in a readable segment of an image, which stays loaded.
                && unsafe { std::slice::from_raw_parts(start as *const u8, bytes.len()) } == bytes
        })
}

/// The entries of the image's table that are to be ours, whose originals this looks up.
fn slots(copy: &Loaded, elf: &Elf) -> Result<Vec<(usize, Hook)>, &'static str> {
    let path = CString::new(copy.name.as_os_str().as_encoded_bytes()).unwrap_or_default();
    let is_for_atomics = |hook: &Hook| {
        matches!(
            hook,
            Hook::Critical | Hook::CriticalWithHint | Hook::SetLock | Hook::SetNestLock | Hook::DependentTask
        )
    };
    let mut slots = Vec::new();
    for (entry, name) in imports::entries(copy, elf) {
        let hook = Hook::ALL.iter().find(|hook| name == hook.symbol().to_bytes());
        let Some(&hook) = hook.filter(|hook| !is_for_atomics(hook) || cpu::is_sampling()) else { continue };
        // As the loader would find it. This also waits until the loader has done with the copy.
        let find = |symbol: &CStr| {
            interpose::global(symbol)
                .or_else(|| interpose::within(&path, symbol))
                .ok_or("libomp was not found")
        };
        let found = find(hook.symbol())?;
        if ORIGINALS[hook as usize]
            .compare_exchange(0, found, Relaxed, Relaxed)
            .is_err_and(|known| known != found)
        {
            return Err("the program has two OpenMP runtimes");
        }
        match hook {
            Hook::SetLock => ATTEMPTS[hook as usize].store(find(c"omp_test_lock")?, Relaxed),
            Hook::SetNestLock => ATTEMPTS[hook as usize].store(find(c"omp_test_nest_lock")?, Relaxed),
            _ => {}
        }
        slots.push((entry, hook));
    }
    Ok(slots)
}

fn describe(copy: &Loaded, elf: &Elf) -> Image {
    let data = elf
        .symbols()
        .chain(elf.dynamic_symbols())
        .filter(|symbol| symbol.kind() == SymbolKind::Data && symbol.size() > 0);
    let mut variables: Vec<_> = data
        .filter_map(|symbol| {
            let start = copy.base + symbol.address() as usize;
            Some((start..start + symbol.size() as usize, symbol.name().ok()?.to_owned()))
        })
        .collect();
    variables.sort_by_key(|(range, _)| range.start);
    let address = elf.data().as_ptr() as usize;
    let origin = modules::containing(address).map(|module| {
        let start = (address - module.base) as u64;
        (module, start..start + elf.data().len() as u64)
    });
    Image { loaded: copy.clone(), origin, variables }
}
