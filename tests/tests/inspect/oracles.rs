//! Holds the resources of kernels against what `ptxas` and `llvm-readelf` say of them.

use super::found::case;
use offscope_tests::case::succeeded;
use offscope_tests::json::row;
use serde_json::{Value, json};
use std::path::Path;

/// The number that ends a text.
fn last_number(text: &str) -> u64 {
    text.split_whitespace().last().unwrap().parse().unwrap()
}

/// Holds every kernel against the output of `ptxas -v`.
pub fn assert_as_ptxas_says(found: &Value, log: &str) {
    let entries: Vec<_> = log.split("Compiling entry function '").skip(1).collect();
    assert_eq!(entries.len(), found["kernels"].as_array().unwrap().len());
    for entry in entries {
        let kernel = row(found, "kernels", json!({"symbol": entry.split('\'').next()}));
        // The functions that the kernel calls follow it.
        let own: String = entry.split("Function properties").take(2).collect();
        let total = |unit: &str| own.split_once(unit).map_or(0, |(before, _)| last_number(before));
        let expected = json!([
            total(" registers"),
            total(" bytes smem"),
            total(" bytes spill stores"),
            total(" bytes spill loads"),
            total(" bytes cumulative stack")
        ]);
        let spills = &kernel["spills"];
        let ours = [
            &kernel["registers"],
            &kernel["shared_bytes"],
            &spills["stored_bytes"],
            &spills["loaded_bytes"],
            &kernel["stack_bytes"],
        ];
        assert_eq!(json!(ours), expected, "{entry}");
    }
}

/// Holds every kernel against the notes as `llvm-readelf` prints them.
pub fn assert_as_readelf_says(found: &Value, code_object: &Path) {
    let notes = succeeded(case().command(&["llvm-readelf-22", "--notes"]).arg(code_object)).stdout;
    let entries: Vec<_> = notes.split("\n  - .").skip(1).collect();
    assert_eq!(entries.len(), found["kernels"].as_array().unwrap().len());
    for entry in entries {
        let field = |name: &str| {
            entry.split_once(&format!("\n    .{name}:")).unwrap().1.lines().next().unwrap().trim()
        };
        let kernel = row(found, "kernels", json!({"symbol": field("name"), "arch": "gfx90a"}));
        for (ours, theirs) in [
            ("/registers", "vgpr_count"),
            ("/scalar_registers", "sgpr_count"),
            ("/spills/vector_registers", "vgpr_spill_count"),
            ("/spills/scalar_registers", "sgpr_spill_count"),
            ("/shared_bytes", "group_segment_fixed_size"),
            ("/stack_bytes", "private_segment_fixed_size"),
            ("/warp_size", "wavefront_size"),
        ] {
            assert_eq!(
                kernel.pointer(ours).unwrap().to_string(),
                field(theirs),
                "{theirs} of {}",
                field("name")
            );
        }
    }
}
