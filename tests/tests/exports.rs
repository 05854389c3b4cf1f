//! What the shim brings into a program.

use offscope_tests::case::{Case, succeeded};
use offscope_tests::paths::shim;
use std::collections::BTreeSet;

fn listing(tool: &[&str]) -> String {
    succeeded(Case::default().command(tool).arg(shim())).stdout
}

#[test]
fn it_needs_only_the_c_library_and_the_unwinder() {
    let needed = listing(&["readelf", "-d"]);
    let is_allowed =
        |line: &str| ["libc.", "libm.", "libgcc_s.", "ld-linux"].iter().any(|name| line.contains(name));
    assert!(needed.lines().filter(|line| line.contains("NEEDED")).all(is_allowed), "{needed}");
}

#[test]
fn it_exports_exactly_the_listed_symbols() {
    let lines = include_str!("exports.txt").lines().filter(|line| !line.starts_with('#'));
    let listed: BTreeSet<_> = lines.flat_map(str::split_whitespace).collect();
    let exported = listing(&["nm", "-D", "--defined-only", "--format=just-symbols"]);
    let differences: Vec<_> = listed.symmetric_difference(&exported.lines().collect()).copied().collect();
    assert!(differences.is_empty(), "exports.txt and the shim differ in {differences:?}");
}
