//! OpenCL's atomic functions, by their symbols.

use super::listing::operation;
use offscope_trace::compiled::Operation;

pub struct Builtin {
    pub op: Operation,
    /// It is of OpenCL 1, which has no orders or scopes.
    pub is_unordered: bool,
    /// The others return whether they succeeded.
    pub returns_old_value: bool,
}

/// `None` for a function that does not both read and write.
pub fn atomic(symbol: &str) -> Option<Builtin> {
    let mangled = symbol.strip_prefix("_Z")?;
    let (length, rest) = mangled.split_at(mangled.bytes().take_while(u8::is_ascii_digit).count());
    let name = rest.get(..length.parse().ok()?)?;
    let name =
        name.strip_prefix("atomic_").or_else(|| name.strip_prefix("atom_"))?.trim_end_matches("_explicit");
    let (op, is_unordered, returns_old_value) = match name {
        "exchange" => (Operation::Exchange, false, true),
        "flag_test_and_set" => (Operation::Exchange, false, false),
        "compare_exchange_weak" | "compare_exchange_strong" => (Operation::CompareAndSwap, false, false),
        // These do not wrap around at a bound, as a GPU's do.
        "inc" => (Operation::Add, true, true),
        "dec" => (Operation::Subtract, true, true),
        _ => (operation(name.trim_start_matches("fetch_"))?, !name.starts_with("fetch_"), true),
    };
    Some(Builtin { op, is_unordered, returns_old_value })
}
