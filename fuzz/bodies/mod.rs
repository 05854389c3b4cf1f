//! What each fuzz target does with an input. `tests/tests/fuzzed.rs` compiles and runs these too.

mod commands;
mod events;
mod files;

pub use events::events;
pub use files::files;

use offscope_collector::images::{self, Tools};
use offscope_collector::report::compiled;
use offscope_device_code::Image;
use offscope_trace::names;

/// Stands between the parts of an input.
const SEPARATOR: &[u8] = b"\n=====\n";

fn parts(mut input: &[u8]) -> Vec<&[u8]> {
    let mut parts = Vec::new();
    while let Some(at) = memchr::memmem::find(input, SEPARATOR) {
        parts.push(&input[..at]);
        input = &input[at + SEPARATOR.len()..];
    }
    parts.push(input);
    parts
}

/// A file for `offscope inspect`, and perhaps what a disassembler says of it.
pub fn image(input: &[u8]) {
    let parts = parts(input);
    if let [image, listing, ..] = parts[..] {
        return drop(
            Image::parse(image)
                .and_then(|image| images::read_listing(image, &String::from_utf8_lossy(listing))),
        );
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, input).unwrap();
    if let Ok(found) = images::inspect(file.path(), &Tools::default()) {
        commands::assert_is_text(&compiled::render(&found));
    }
    // As the shim reads it.
    drop(Image::parse(input).and_then(Image::skim));
}

/// The symbol of a kernel or variable.
pub fn symbol(input: &[u8]) {
    let symbol = String::from_utf8_lossy(input);
    drop((names::kernel(&symbol), names::variable(&symbol)));
}
