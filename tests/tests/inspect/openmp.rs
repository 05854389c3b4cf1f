//! OpenMP regions, as LLVM and GCC compile them.

use super::found::{assert_atomics, atomics, case, findings, inspect, kernel};
use super::oracles::{assert_as_ptxas_says, assert_as_readelf_says};
use super::samples::*;
use offscope_tests::case::succeeded;
use offscope_tests::compile::{Compiler, compile, gcc_for_nvidia};
use offscope_tests::json::{row, rows};
use offscope_tests::oracle::line;
use serde_json::{Value, json};

const REGION_NAMES: [&str; 10] =
    ["combined", "generic", "turned", "serial", "reduce", "calls", "add", "multiply", "scheduled", "both"];

fn assert_regions_are_placed(found: &Value) {
    assert_eq!(found["kernels"].as_array().unwrap().len(), REGION_NAMES.len());
    for name in REGION_NAMES {
        let kernel = kernel(found, name);
        assert_eq!(kernel["line"], line(REGIONS, name), "{name}");
        assert!(kernel["file"].as_str().unwrap().ends_with(REGIONS), "{kernel}");
    }
}

/// The optimiser names each kernel that it turns SPMD, and each that it leaves with a state machine.
fn assert_as_remarks_say(found: &Value, remarks: &str) {
    assert_regions_are_placed(found);
    for name in REGION_NAMES {
        // That of the directive, or of the statement under it.
        let places = [0, 1].map(|below| format!("regions.c:{}:", line(REGIONS, name) + below));
        let has = |ids: &[&str]| {
            remarks.lines().any(|remark| {
                places.iter().any(|place| remark.contains(place)) && ids.iter().any(|id| remark.contains(id))
            })
        };
        let mode = match (has(&["OMP120"]), has(&["OMP130", "OMP131", "OMP132"])) {
            (true, _) => "generic_spmd",
            (_, true) => "generic",
            _ => "spmd",
        };
        assert_eq!(kernel(found, name)["mode"], mode, "{name}");
    }
    row(found, "kernels", json!({"name": "turned", "mode": "generic_spmd"}));
    row(
        found,
        "kernels",
        json!({"name": "combined", "min_teams": 8, "max_teams": 8, "max_threads": 96, "reduction": null}),
    );
    // A double and an int, for each of 1,024 teams.
    row(
        found,
        "kernels",
        json!({"name": "reduce", "reduction": {"data_bytes": 16, "buffer_bytes": 16 << 10}}),
    );
    let finding = row(found, "findings", json!({"kind": "generic_mode", "line": line(REGIONS, "generic")}));
    assert!(finding["advice"].as_str().unwrap().contains("target teams distribute parallel for"));
    assert_eq!(finding["source_line"], "#pragma omp target teams distribute // @generic");
    assert_atomics(found, &[("combined", &[]), ("generic", &[]), ("reduce", &[])]);
    for name in ["generic", "reduce", "scheduled", "both"] {
        assert!(!atomics(kernel(found, name), "runtime_atomics").is_empty(), "{name}");
    }
    row(kernel(found, "both"), "atomics", json!({"op": "add", "line": line(REGIONS, "beside") + 1}));
}

#[test]
fn openmp_for_nvidia() {
    let found = inspect(&FOR_NVIDIA.path);
    assert_eq!(rows(&found, "kernels", json!({"arch": "sm_90"})).len(), REGION_NAMES.len());
    assert_as_ptxas_says(&found, &FOR_NVIDIA.log);
    assert_as_remarks_say(&found, &FOR_NVIDIA.log);
    assert_atomics(
        &found,
        &[
            ("calls", &["generic add i32 relaxed device"]),
            ("add", &["global add f64 relaxed device"]),
            ("multiply", &["global cas f64 relaxed device retry"]),
            ("scheduled", &["shared cas f64 retry"]),
            ("both", &["global add i32 relaxed device"]),
        ],
    );
    let expected = [
        "atomic_retry_loop multiply",
        "atomic_retry_loop scheduled",
        "generic_mode generic",
        "generic_mode serial",
    ];
    assert_eq!(findings(&found), expected);

    let text = succeeded(case().offscope(&["inspect"]).arg(&FOR_NVIDIA.path)).stdout;
    assert!(
        text.contains("generic_spmd") && text.contains("teams reduction of 16 B, with a buffer of 16.4 kB"),
        "{text}"
    );
    assert!(text.lines().all(|line| line.chars().count() <= 100), "{text}");
}

#[test]
fn openmp_for_amd() {
    let found = inspect(&FOR_AMD.path);
    assert_as_readelf_says(&found, &offloaded(&FOR_AMD.path));
    assert_as_remarks_say(&found, &FOR_AMD.log);
    assert_atomics(
        &found,
        &[
            ("calls", &["generic add i32"]),
            ("add", &["generic cas f64 retry"]),
            ("scheduled", &["shared add f64"]),
            ("both", &["generic add i32"]),
        ],
    );
    let finding =
        row(&found, "findings", json!({"kind": "atomic_retry_loop", "line": line(REGIONS, "sum") + 1}));
    assert!(finding["advice"].as_str().unwrap().contains("-munsafe-fp-atomics"));
}

#[test]
fn the_users_atomics_stay_theirs_where_they_look_like_the_runtimes() {
    const LOOKALIKES: &str = "inspect/lookalikes.c";
    let (case, source) = (case(), source(LOOKALIKES));
    let [nvidia, amd] = [Compiler::Llvm19ForNvidia, Compiler::Llvm19ForAmd]
        .map(|compiler| inspect(&compile(compiler, &source, &["-g"], &case.path("program"))));
    let gcc = inspect(&gcc_for_nvidia(&source, &case.path("program")));
    for found in [&nvidia, &amd, &gcc] {
        row(kernel(found, "named"), "atomics", json!({"op": "add", "bits": 32}));
        row(kernel(found, "printing"), "atomics", json!({"bits": 64}));
        row(found, "findings", json!({"kind": "atomic_order", "line": line(LOOKALIKES, "strong") + 1}));
    }
    assert_atomics(
        &nvidia,
        &[("printing", &["shared cas i64 retry"]), ("ordered", &["global add i64 seq_cst device"])],
    );
    assert_eq!(atomics(kernel(&nvidia, "ordered"), "runtime_atomics"), ["shared cas i64 retry"]);
    row(kernel(&amd, "ordered"), "runtime_atomics", json!({"space": "global"}));
}

#[test]
fn a_library_for_the_host_plugin_has_no_mode() {
    let found = inspect(&FOR_HOST.path);
    assert_regions_are_placed(&found);
    assert_eq!(
        rows(&found, "kernels", json!({"arch": "x86_64", "mode": null, "registers": null})).len(),
        REGION_NAMES.len()
    );
    assert_atomics(
        &found,
        &[("calls", &["generic add i32"]), ("add", &["generic cas f64 retry"]), ("reduce", &[])],
    );
    assert!(rows(&found, "findings", json!({"kind": "generic_mode"})).is_empty());
}

#[test]
fn gcc_embeds_ptx() {
    let found = inspect(&FROM_GCC.path);
    assert_regions_are_placed(&found);
    assert_eq!(
        rows(&found, "kernels", json!({"arch": "sm_80", "mode": null, "registers": null})).len(),
        REGION_NAMES.len()
    );
    assert_atomics(
        &found,
        &[
            ("combined", &[]),
            ("calls", &["generic add i32 relaxed device"]),
            ("multiply", &["generic cas f64 relaxed device retry"]),
            ("both", &["generic add i32 relaxed device"]),
        ],
    );
    assert!(!atomics(kernel(&found, "combined"), "runtime_atomics").is_empty());
}

#[test]
fn llvms_ptx_has_the_modes_too() {
    let (ptx, cubin) = (inspect(&llvm_ptx()), inspect(&FOR_NVIDIA.path));
    for name in REGION_NAMES {
        for field in ["mode", "line", "max_threads", "max_teams", "reduction"] {
            assert_eq!(kernel(&ptx, name)[field], kernel(&cubin, name)[field], "{field} of {name}");
        }
    }
    assert_atomics(&ptx, &[("generic", &[]), ("reduce", &[]), ("scheduled", &["shared add f64 relaxed"])]);
}

#[test]
fn the_example_loses_its_finding_and_keeps_its_result() {
    let case = case();
    let [wasteful, fixed] =
        [("wasteful", &["generic_mode scale"][..]), ("fixed", &[])].map(|(version, expected)| {
            let source = format!("examples/generic-mode/{version}.c");
            assert_eq!(
                findings(&inspect(&compile(Compiler::Llvm19ForNvidia, &source, &[], &case.path("gpu")))),
                expected
            );
            succeeded(&mut case.command(&[compile(Compiler::Llvm22, &source, &[], &case.path("host"))]))
                .stdout
        });
    assert_eq!(wasteful, fixed);
}
