//! Files with device code, each built once for all tests.

use offscope_tests::compile::{Compiler, command, gcc_for_nvidia, nvcc_command, opencl, ptxas, succeed};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

pub const REGIONS: &str = "inspect/regions.c";
pub const KERNELS: &str = "inspect/kernels.cu";
pub const SCOPED: &str = "inspect/scoped.cl";
pub const STANDARDS: [&str; 2] = ["-cl-std=CL3.0", "-cl-std=clc++2021"];

pub struct Built {
    pub path: PathBuf,
    /// What the compiler said.
    pub log: String,
}

static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("inspect");
    let _ = std::fs::remove_dir_all(&folder);
    std::fs::create_dir_all(&folder).unwrap();
    folder
});

pub fn source(name: &str) -> String {
    format!("tests/programs/{name}")
}

fn build(name: &str, work: impl FnOnce(&Path) -> String) -> Built {
    let path = FOLDER.join(name);
    Built { log: work(&path), path }
}

fn regions(name: &str, compiler: Compiler, flags: &[&str]) -> Built {
    let flags = [&["-g", "-Rpass=openmp-opt", "-Rpass-analysis=openmp-opt"], flags].concat();
    build(name, |path| succeed(&mut command(compiler, &source(REGIONS), &flags, path)))
}

/// The folder in which nvcc keeps its PTX.
const CUDA_STEPS: &str = "cuda-steps";

pub static FOR_NVIDIA: LazyLock<Built> =
    LazyLock::new(|| regions("nvidia", Compiler::Llvm19ForNvidia, &["-Xcuda-ptxas", "-v"]));
pub static FOR_AMD: LazyLock<Built> = LazyLock::new(|| regions("amd", Compiler::Llvm19ForAmd, &[]));
pub static FOR_HOST: LazyLock<Built> =
    LazyLock::new(|| regions("host.so", Compiler::Llvm22, &["-shared", "-fPIC"]));
pub static FROM_GCC: LazyLock<Built> = LazyLock::new(|| Built {
    path: gcc_for_nvidia(&source(REGIONS), &FOLDER.join("gcc")),
    log: String::new(),
});

pub static CUDA: LazyLock<Built> = LazyLock::new(|| {
    let steps = FOLDER.join(CUDA_STEPS);
    std::fs::create_dir(&steps).unwrap();
    let flags = ["-lineinfo", "-Xptxas", "-v", "--keep", "--keep-dir", steps.to_str().unwrap()];
    build("cuda", |path| succeed(&mut nvcc_command(&source(KERNELS), &flags, path)))
});
pub static PTX: LazyLock<PathBuf> =
    LazyLock::new(|| CUDA.path.with_file_name(CUDA_STEPS).join("kernels.ptx"));
pub static CUBIN: LazyLock<Built> =
    LazyLock::new(|| build("kernels.cubin", |path| ptxas(&PTX, "sm_90", path)));
pub static SPIRV: LazyLock<PathBuf> =
    LazyLock::new(|| build("scoped.spv", |path| opencl(&source(SCOPED), "spirv64", &[], path)).path);

/// The PTX from which [`FOR_NVIDIA`]'s image is assembled.
pub fn llvm_ptx() -> PathBuf {
    let folder = FOLDER.join("llvm-steps");
    std::fs::create_dir_all(&folder).unwrap();
    let source = offscope_tests::paths::checkout(&source(REGIONS));
    let flags = ["-g", "-Wl,--save-temps"];
    succeed(
        command(Compiler::Llvm19ForNvidia, source.to_str().unwrap(), &flags, &folder.join("program"))
            .current_dir(&folder),
    );
    offscope_trace::folder::files_with(&folder, "s").unwrap().pop().expect("the linker's PTX")
}

/// The image in a program, as LLVM's own tools take it out.
pub fn offloaded(program: &Path) -> PathBuf {
    let folder = tempfile::tempdir_in(&*FOLDER).unwrap().keep();
    let (section, image) = (folder.join("section"), folder.join("image"));
    let dump = format!("--dump-section=.llvm.offloading={}", section.display());
    succeed(std::process::Command::new("llvm-objcopy-22").arg(dump).arg(program).arg(folder.join("copy")));
    succeed(
        std::process::Command::new("clang-offload-packager-19")
            .arg(section)
            .arg(format!("--image=file={},kind=openmp", image.display())),
    );
    image
}
