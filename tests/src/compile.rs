//! Compiles test programs. A compiler that is missing fails the test.

use crate::paths::{checkout, tool};
use std::path::{Path, PathBuf};
use std::process::Command;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Compiler {
    /// OpenMP for the host plugin.
    Llvm22,
    Llvm19,
    /// OpenMP for an H100. LLVM 22's packages have no runtime for GPUs.
    Llvm19ForNvidia,
    /// No offloading, with the headers of OMPT, CUDA and CUPTI at hand.
    Plain,
}

pub const BOTH_LLVMS: [Compiler; 2] = [Compiler::Llvm22, Compiler::Llvm19];

/// The folder that holds libomptarget 19 and the unversioned names that it opens.
pub fn llvm_19_libraries() -> PathBuf {
    tool("llvm-19/usr/lib/llvm-19/lib")
}

/// Compiles a file of the checkout, or one named by an absolute path, at `-O2` unless the flags say otherwise.
pub fn compile(compiler: Compiler, source: &str, flags: &[&str], output: &Path) -> PathBuf {
    let driver = if source.ends_with(".cpp") { "clang++" } else { "clang" };
    let is_19 = matches!(compiler, Compiler::Llvm19 | Compiler::Llvm19ForNvidia);
    let mut command = Command::new(format!("{driver}-{}", if is_19 { 19 } else { 22 }));
    command
        .args(["-O2", "-D_GNU_SOURCE", "-pthread", "-o"])
        .arg(output)
        .arg(source)
        .current_dir(checkout(""));
    let mut with_path = |flag: &str, path: PathBuf| _ = command.arg(format!("{flag}{}", path.display()));
    if is_19 {
        with_path("-I", llvm_19_libraries().join("clang/19/include"));
        with_path("-L", llvm_19_libraries());
        with_path("-Wl,-rpath,", "/usr/lib/llvm-19/lib".into());
    }
    match compiler {
        Compiler::Plain => with_path("-isystem", tool("cuda-13/nvidia/cu13/include")),
        Compiler::Llvm19ForNvidia => {
            with_path("--cuda-path=", tool("toolkit-12"));
            with_path("--libomptarget-nvptx-bc-path=", llvm_19_libraries());
            command.args(["-fopenmp", "-foffload-lto", "--offload-arch=sm_90", "-Wno-unknown-cuda-version"]);
        }
        _ => _ = command.args(["-fopenmp", "-fopenmp-targets=x86_64-pc-linux-gnu"]),
    }
    succeed(command.args(flags).arg("-lm"));
    output.to_owned()
}

/// Compiles a CUDA file of the checkout with debug information, for an H100 or newer.
pub fn nvcc(source: &str, flags: &[&str], output: &Path) -> PathBuf {
    let toolkit = tool("nvcc/nvidia/cu13");
    let mut command = Command::new(toolkit.join("bin/nvcc"));
    command.args(["-g", "-arch=sm_90", source, "-L"]).arg(toolkit.join("lib")).current_dir(checkout(""));
    succeed(command.args(flags).arg("-o").arg(output));
    output.to_owned()
}

pub fn succeed(command: &mut Command) {
    let output = command.output().unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
    assert!(output.status.success(), "{command:?} failed:\n{}", String::from_utf8_lossy(&output.stderr));
}
