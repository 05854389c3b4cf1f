//! What LLVM's OpenMP adds to an image.

use crate::word;
use offscope_trace::compiled::{Facts, Mode, Reduction};
use offscope_trace::units::Bytes;

/// Follows a kernel's symbol in that of its `KernelEnvironmentTy`.
pub const ENVIRONMENT: &str = "_kernel_environment";
/// The part of it that is read.
pub const CONFIGURATION_BYTES: usize = 28;

/// Reads `ConfigurationEnvironmentTy`, as of LLVM 18 to 22. Its bounds are tighter than the hardware's.
pub fn configure(facts: &mut Facts, environment: &[u8]) {
    const SPMD_WITHOUT_LOOP: u8 = 6;
    let Some(configuration) = environment.get(..CONFIGURATION_BYTES) else { return };
    facts.mode = match configuration[2] {
        1 => Some(Mode::Generic),
        2 | SPMD_WITHOUT_LOOP => Some(Mode::Spmd),
        3 => Some(Mode::GenericSpmd),
        _ => return,
    };
    // What is not set is 0 or -1.
    let field = |at| word(configuration, at).filter(|value| *value as i32 > 0);
    (facts.min_threads, facts.max_threads) = (field(4), field(8).or(facts.max_threads));
    (facts.min_teams, facts.max_teams) = (field(12), field(16));
    facts.reduction = field(20).zip(field(24)).map(|(bytes, records)| Reduction {
        data_bytes: Bytes(bytes.into()),
        buffer_bytes: Bytes(u64::from(bytes) * u64::from(records)),
    });
}

/// Whether a function that was not inlined is a runtime's.
pub fn is_runtime_function(symbol: &str) -> bool {
    const PREFIXES: [&str; 8] =
        ["__kmpc_", "_ZN4ompx", "GOMP_", "gomp_", "__llvm_omp_", "__ockl_", "__cuda_", "__assert"];
    // ptxas names a kernel's own copy of a function `$kernel$function`.
    let name =
        symbol.strip_prefix('$').and_then(|rest| rest.split_once('$')).map_or(symbol, |(_, name)| name);
    (PREFIXES.iter().any(|prefix| name.starts_with(prefix)) && !name.contains("_outlined"))
        // Users begin names of their own with `omp_` too.
        || (name.starts_with("omp_") && name.ends_with("_lock"))
        || ["malloc", "free", "omp_alloc", "omp_free"].contains(&name)
}

/// The first of a kernel's places. For a region it must be close to the directive, since code that
/// is inlined from another file may come first.
pub fn place_of_kernel<'a>(
    mut places: impl Iterator<Item = (&'a str, u32)>,
    directive: Option<u32>,
) -> Option<(&'a str, u32)> {
    const LINES: u32 = 8;
    places.find(|(_, line)| directive.is_none_or(|directive| line.wrapping_sub(directive) < LINES))
}
