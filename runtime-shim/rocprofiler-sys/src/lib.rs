//! AMD's rocprofiler-sdk, loaded at run time.
//!
//! Its structures change between versions, so one that has not been checked is refused.

pub mod ffi;
pub mod hip;
mod library;

pub use library::{Error, PATH_VARIABLE, Sdk, Status};

/// Each thing assumed of the SDK's headers, as a C++ expression and its value.
pub fn facts() -> Vec<(String, usize)> {
    let constants = ffi::CONSTANTS.iter().map(|(name, value)| (name.to_string(), *value as usize));
    let sizes = ffi::SIZES.iter().map(|(name, size)| match *name {
        // It grows at its end, and we copy only the part that all versions have.
        "rocprofiler_agent_v0_t" => (format!("offsetof({name}, uuid)"), *size),
        _ => (format!("sizeof({name})"), *size),
    });
    let fields = ffi::FIELDS.iter().flat_map(|(name, field, offset, size)| {
        let field = field.trim_start_matches("r#");
        [(format!("offsetof({name}, {field})"), *offset), (format!("sizeof({name}::{field})"), *size)]
    });
    constants.chain(sizes).chain(fields).chain(hip::facts()).collect()
}
