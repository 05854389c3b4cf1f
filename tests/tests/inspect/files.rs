//! Containers, missing tools, and files that are refused.

use super::found::{case, findings, inspect, inspect_in};
use super::samples::*;
use offscope_tests::case::{Case, run};
use offscope_tests::compile::{Compiler, compile, succeed};
use offscope_tests::json::{assert_warns, row};
use serde_json::json;
use std::path::Path;

#[test]
fn hips_bundles_are_opened() {
    let (case, code) = (case(), offloaded(&FOR_AMD.path));
    let targets = "--targets=host-x86_64-unknown-linux-gnu,hipv4-amdgcn-amd-amdhsa--gfx90a";
    let bundler =
        ["clang-offload-bundler-22", "--type=o", targets, "--input=/dev/null", "--output=bundle", "--input"];
    succeed(case.command(&bundler).arg(&code));
    assert_eq!(inspect(&case.path("bundle"))["kernels"], inspect(&code)["kernels"]);
}

#[test]
fn parts_linked_on_their_own_keep_their_images() {
    let case = case();
    let object = compile(Compiler::Llvm19ForAmd, &source(REGIONS), &["-c"], &case.path("part.o"));
    let linked = compile(Compiler::Llvm19ForAmd, object.to_str().unwrap(), &["-r"], &case.path("linked.o"));
    row(&inspect(&linked), "kernels", json!({"name": "turned", "mode": "generic_spmd"}));
}

#[test]
fn without_a_tool_the_rest_is_shown() {
    let nowhere = "/nonexistent";
    let case = Case::default().with("PATH", nowhere).with("CUDA_HOME", nowhere).with("ROCM_PATH", nowhere);
    for (file, package) in [(&FOR_NVIDIA.path, "nvidia-cuda-nvdisasm"), (&FOR_AMD.path, "package llvm")] {
        let found = inspect_in(&case, file);
        assert_warns(&found, package);
        assert!(row(&found, "kernels", json!({"name": "generic", "mode": "generic", "atomics": null}))["registers"].is_u64());
        assert_eq!(findings(&found), ["generic_mode generic", "generic_mode serial"]);
    }
    assert_refused(&case, &CUDA.path, "nvidia-cuda-cuobjdump");
}

#[test]
fn rocms_disassembler_is_tried_when_the_systems_fails() {
    let case = Case::default();
    let install = |program: &Path, folder: &str| {
        std::fs::create_dir_all(case.path(folder)).unwrap();
        std::os::unix::fs::symlink(program, case.path(folder).join("llvm-objdump")).unwrap();
    };
    install(Path::new("/bin/false"), "system");
    install(Path::new("/usr/bin/llvm-objdump-22"), "rocm/llvm/bin");
    let with_rocm =
        |folder| Case::default().with("PATH", case.path("system")).with("ROCM_PATH", case.path(folder));
    assert_warns(&inspect_in(&with_rocm("absent"), &FOR_AMD.path), "older than the code");
    assert_eq!(inspect_in(&with_rocm("rocm"), &FOR_AMD.path), inspect(&FOR_AMD.path));
}

#[track_caller]
fn assert_refused(case: &Case, file: &Path, reason: &str) {
    let output = run(case.offscope(&["inspect", "--json"]).arg(file));
    assert_eq!((output.status.code(), output.stdout.as_str()), (Some(2), ""), "{}", file.display());
    assert!(
        output.stderr.contains(reason) && output.stderr.contains(file.to_str().unwrap()),
        "{}",
        output.stderr
    );
}

#[test]
fn cut_and_foreign_files_are_refused() {
    let case = case();
    for file in [&FOR_NVIDIA.path, &FROM_GCC.path, &CUBIN.path, &offloaded(&FOR_AMD.path), &PTX, &SPIRV] {
        let bytes = std::fs::read(file).unwrap();
        std::fs::write(case.path("cut"), &bytes[..bytes.len() / 8 * 4]).unwrap();
        assert_refused(&case, &case.path("cut"), "cut short or damaged");
    }
    for (content, reason) in
        [("", "it is empty"), ("int main;\n", "no ELF program"), ("!<arch>\n", "static library")]
    {
        std::fs::write(case.path("foreign"), content).unwrap();
        assert_refused(&case, &case.path("foreign"), reason);
    }
    assert_refused(&case, Path::new("/bin/sh"), "holds no device code");
    assert_refused(&case, &case.path(""), "not a file");
    assert_refused(&case, &case.path("absent"), "No such file");
    let object =
        compile(Compiler::Llvm22, &source(REGIONS), &["-c", "-foffload-lto"], &case.path("regions.o"));
    assert_refused(&case, &object, "LLVM bitcode");
}
