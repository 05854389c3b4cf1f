//! CUDA kernels, in each of their forms.

use super::found::{assert_atomics, case, findings, inspect, kernel};
use super::oracles::assert_as_ptxas_says;
use super::samples::*;
use offscope_tests::compile::succeed;
use offscope_tests::json::row;
use offscope_tests::oracle::line;
use offscope_tests::paths::tool;
use serde_json::{Value, json};

#[test]
fn cuda_as_fat_binary_cubin_and_ptx() {
    let [program, cubin, ptx] = [&CUDA.path, &CUBIN.path, &*PTX].map(|file| inspect(file));
    assert_as_ptxas_says(&program, &CUDA.log);
    assert_eq!(program["kernels"], cubin["kernels"]);
    for found in [&program, &ptx] {
        assert_atomics(
            found,
            &[
                ("caller", &["global add i32 relaxed device"]),
                ("ordered", &["generic add i32 seq_cst system"]),
                ("lock", &["global cas i32 relaxed device", "global exchange i32 release device"]),
                ("attempts", &["global cas i32 relaxed device"]),
                ("anywhere", &["generic add f64 relaxed device"]),
                ("largest", &["global cas f32 relaxed device retry"]),
            ],
        );
        row(kernel(found, "largest"), "atomics", json!({"line": line(KERNELS, "largest")}));
        row(found, "findings", json!({"kind": "atomic_order", "line": line(KERNELS, "ordered")}));
        row(found, "kernels", json!({"name": "histogram", "shared_bytes": 1040, "mode": null}));
        row(
            found,
            "kernels",
            json!({"name": "spilling", "max_threads": 1024, "line": line(KERNELS, "spilling")}),
        );
    }
    row(
        kernel(&program, "histogram"),
        "atomics",
        json!({"space": "shared", "retry_loop": true, "line": line(KERNELS, "shared_double")}),
    );
    let expected = [
        "atomic_order ordered",
        "atomic_retry_loop histogram",
        "atomic_retry_loop largest",
        "atomic_scope ordered",
        "register_spills spilling",
    ];
    assert_eq!(findings(&program), expected);
    // Four blocks of 48,000 bytes fit in 228 KiB, which makes 512 threads of 2,048.
    assert_eq!(
        kernel(&program, "tiled")["occupancy"],
        json!({"share": 0.25, "threads": 128, "limited_by": "shared_memory"})
    );
}

#[test]
fn ptx_as_saved_on_windows() {
    let case = case();
    let text = std::fs::read_to_string(&*PTX).unwrap();
    std::fs::write(case.path("saved.ptx"), format!("\u{feff}{}", text.replace('\n', "\r\n"))).unwrap();
    assert_eq!(inspect(&case.path("saved.ptx"))["kernels"], inspect(&PTX)["kernels"]);
}

#[test]
fn a_fat_binary_may_lack_machine_code_or_ptx() {
    let (case, fatbinary) = (case(), tool("nvcc/nvidia/cu13/bin/fatbinary"));
    for (kind, file, registers) in [("ptx", &*PTX, Value::Null), ("elf", &CUBIN.path, json!(32))] {
        let image = format!("--image3=kind={kind},sm=90,file={}", file.display());
        succeed(case.command(&[&fatbinary]).args(["--create=alone", "-64", &image]));
        row(&inspect(&case.path("alone")), "kernels", json!({"name": "spilling", "registers": registers}));
    }
}
