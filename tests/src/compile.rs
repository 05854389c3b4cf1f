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
    /// OpenMP for an MI200, without ROCm's libraries.
    Llvm19ForAmd,
    /// GCC 12 with no device code, so that every region runs on the host.
    Gcc,
    /// GCC 12, with PTX.
    GccForNvidia,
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
    succeed(&mut command(compiler, source, flags, output));
    output.to_owned()
}

/// What [`compile`] runs.
pub fn command(compiler: Compiler, source: &str, flags: &[&str], output: &Path) -> Command {
    if let Compiler::Gcc | Compiler::GccForNvidia = compiler {
        return gcc(compiler, source, flags, output);
    }
    let driver = if source.ends_with(".cpp") { "clang++" } else { "clang" };
    let is_19 = matches!(compiler, Compiler::Llvm19 | Compiler::Llvm19ForNvidia | Compiler::Llvm19ForAmd);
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
        Compiler::Llvm19ForAmd => {
            _ = command.args(["-fopenmp", "--offload-arch=gfx90a", "-nogpulib", "-lomptarget.devicertl"])
        }
        _ => _ = command.args(["-fopenmp", "-fopenmp-targets=x86_64-pc-linux-gnu"]),
    }
    command.args(flags).arg("-lm");
    command
}

/// Compiles a CUDA file of the checkout with debug information, for an H100 or newer.
pub fn nvcc(source: &str, flags: &[&str], output: &Path) -> PathBuf {
    succeed(&mut nvcc_command(source, flags, output));
    output.to_owned()
}

/// What [`nvcc`] runs.
pub fn nvcc_command(source: &str, flags: &[&str], output: &Path) -> Command {
    let toolkit = tool("nvcc/nvidia/cu13");
    let mut command = Command::new(toolkit.join("bin/nvcc"));
    command.args(["-g", "-arch=sm_90", source, "-L"]).arg(toolkit.join("lib")).current_dir(checkout(""));
    command.args(flags).arg("-o").arg(output);
    command
}

/// Compiles OpenMP with GCC, which embeds PTX.
pub fn gcc_for_nvidia(source: &str, output: &Path) -> PathBuf {
    compile(Compiler::GccForNvidia, source, &["-g"], output)
}

fn gcc(compiler: Compiler, source: &str, flags: &[&str], output: &Path) -> Command {
    let driver = match source.rsplit('.').next() {
        Some("cpp") => "g++-12",
        Some("f90") => "gfortran-12",
        _ => "gcc-12",
    };
    let mut command = Command::new(driver);
    command.args(["-O2", "-D_GNU_SOURCE", "-fopenmp", source, "-o"]).arg(output).current_dir(checkout(""));
    if driver == "gfortran-12" {
        command.arg("-J").arg(output.parent().expect("a folder"));
    }
    match compiler {
        Compiler::Gcc => command.arg("-foffload=disable"),
        _ => command.args([
            "-no-pie",
            "-foffload=nvptx-none",
            "-foffload-options=nvptx-none=-misa=sm_80",
            "-foffload-options=-latomic",
        ]),
    };
    command.args(flags).arg("-lm");
    command
}

/// Compiles OpenCL offline, for SPIR-V or for an AMD GPU such as `gfx90a`. Returns what the compiler said.
pub fn opencl(source: &str, arch: &str, flags: &[&str], output: &Path) -> String {
    let mut command = Command::new("clang-22");
    match arch {
        "spirv64" => command.args(["-target", arch, "-c"]),
        _ => command.args(["-target", "amdgcn-amd-amdhsa", "-nogpulib", &format!("-mcpu={arch}")]),
    };
    succeed(
        command
            .args(["-O2", "-g", "-cl-std=CL3.0", source])
            .args(flags)
            .arg("-o")
            .arg(output)
            .current_dir(checkout("")),
    )
}

/// Assembles PTX with CUDA 13. Returns the resources that it lists.
pub fn ptxas(source: &Path, arch: &str, output: &Path) -> String {
    succeed(
        Command::new(tool("nvcc/nvidia/cu13/bin/ptxas"))
            .args(["-v", "-lineinfo", "-arch", arch])
            .arg(source)
            .arg("-o")
            .arg(output),
    )
}

/// `PATH`, with `nvdisasm` and `cuobjdump` on it.
pub fn path_with_cuda_tools() -> std::ffi::OsString {
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::join_paths(
        [tool("cuda-binary/nvidia/cu13/bin")].into_iter().chain(std::env::split_paths(&path)),
    )
    .unwrap()
}

/// Returns what the command printed on standard error.
pub fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
    let said = String::from_utf8_lossy(&output.stderr).into_owned();
    assert!(output.status.success(), "{command:?} failed:\n{said}");
    said
}
