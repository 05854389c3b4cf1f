//! OpenCL kernels that were compiled offline.

use super::found::{assert_atomics, case, findings, inspect, inspect_in, kernel};
use super::oracles::assert_as_readelf_says;
use super::samples::*;
use offscope_tests::compile::opencl;
use offscope_tests::json::{assert_warns, row};
use offscope_tests::oracle::line;
use serde_json::json;

#[test]
fn opencl_for_amd() {
    for standard in STANDARDS {
        let (case, remarks) = (case(), "-Rpass-analysis=kernel-resource-usage");
        let file = case.path("code");
        let log = opencl(&source(SCOPED), "gfx90a", &[standard, remarks], &file);
        let found = inspect(&file);
        assert_as_readelf_says(&found, &file);
        assert_atomics(
            &found,
            &[
                ("fitting", &["global add i32", "shared add i32"]),
                ("too_strong", &["global add i32 acquire device"]),
                ("whole_system", &["global max i64 acq_rel system"]),
                ("retries", &["global cas i32 retry"]),
                ("once", &["global cas i32"]),
                ("caller", &["global add i32"]),
            ],
        );
        let expected = [
            "atomic_order too_strong",
            "atomic_retry_loop retries",
            "atomic_scope whole_system",
            "register_spills spilling",
        ];
        assert_eq!(findings(&found), expected);
        row(&found, "findings", json!({"kind": "atomic_order", "line": line(SCOPED, "strong")}));
        for (name, limit) in [
            ("fitting", None),
            ("tiled", Some("shared_memory")),
            ("hungry", Some("registers")),
            ("spilling", Some("registers")),
        ] {
            let remark = log.split_once(&format!("Function Name: {name} ")).unwrap().1;
            let waves = remark.split_once("Occupancy [waves/SIMD]: ").unwrap().1.split(' ').next().unwrap();
            let occupancy = &kernel(&found, name)["occupancy"];
            assert_eq!((8.0 * occupancy["share"].as_f64().unwrap()).to_string(), waves, "{name}");
            assert_eq!(occupancy["limited_by"].as_str(), limit, "{name}");
        }
    }
}

#[test]
fn later_amd_gpus_spell_atomics_otherwise() {
    for (arch, strong, system) in [
        ("gfx942", "global add i32 acq_rel device", "global max i64 acq_rel system"),
        ("gfx1100", "global add i32 acquire", "global max i64 acquire"),
        ("gfx1200", "global add i32 acquire device", "global max i64 acq_rel system"),
    ] {
        let case = case();
        // As an object file, whose calls and lines are still relocations.
        opencl(&source(SCOPED), arch, &["-c"], &case.path("code.o"));
        let found = inspect(&case.path("code.o"));
        assert_atomics(&found, &[("too_strong", &[strong]), ("whole_system", &[system])]);
        row(kernel(&found, "retries"), "atomics", json!({"retry_loop": true, "line": line(SCOPED, "retry")}));
        row(kernel(&found, "once"), "atomics", json!({"op": "cas", "retry_loop": false}));
        row(kernel(&found, "caller"), "atomics", json!({"op": "add"}));
    }
}

#[test]
fn opencl_as_spirv() {
    for standard in STANDARDS {
        let case = case();
        opencl(&source(SCOPED), "spirv64", &[standard], &case.path("scoped"));
        let found = inspect(&case.path("scoped"));
        assert_atomics(
            &found,
            &[
                ("fitting", &["global add i32 relaxed device", "shared add i32 relaxed workgroup"]),
                ("too_wide", &["shared add i32 relaxed device"]),
                ("too_strong", &["global add i32 seq_cst device"]),
                ("whole_system", &["global max i64 acq_rel system"]),
                ("retries", &["global cas i32 relaxed device retry"]),
                ("once", &["global cas i32 relaxed device"]),
                ("caller", &["global add i32 relaxed device"]),
            ],
        );
        let expected = [
            "atomic_order too_strong",
            "atomic_retry_loop retries",
            "atomic_scope too_wide",
            "atomic_scope whole_system",
        ];
        assert_eq!(findings(&found), expected);
        row(
            &found,
            "kernels",
            json!({"name": "fitting", "arch": "spirv64", "shared_bytes": 256, "registers": null}),
        );
        row(
            &found,
            "kernels",
            json!({"name": "tiled", "shared_bytes": 32_000, "min_threads": 256, "max_threads": 256}),
        );

        opencl(&source("inspect/standard.cl"), "spirv64", &[standard], &case.path("standard"));
        let found = inspect(&case.path("standard"));
        assert_atomics(
            &found,
            &[
                ("largest", &["shared max i32 relaxed workgroup"]),
                ("defaults", &["shared min i64 seq_cst device"]),
                ("product", &["global cas f32 acq_rel device retry"]),
                ("lock", &["global cas i32 acquire device"]),
            ],
        );
        row(kernel(&found, "older"), "atomics", json!({"space": "global", "op": "xor"}));
        row(kernel(&found, "older"), "atomics", json!({"space": "shared", "op": "max"}));
    }
}

#[test]
fn atomics_in_a_missing_library_are_warned_of() {
    let case = case();
    opencl(&source("inspect/standard.cl"), "gfx90a", &["-c"], &case.path("code.o"));
    let found = inspect_in(&case, &case.path("code.o"));
    assert_warns(&found, "Link the device library");
    row(&found, "kernels", json!({"name": "largest", "atomics": null}));
}
