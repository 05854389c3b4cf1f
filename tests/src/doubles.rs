//! Builds the test doubles that stand in for absent GPUs.

use crate::case::Case;
use crate::compile::{Compiler, compile, llvm_19_libraries};
use crate::paths::{checkout, tool};
use std::path::PathBuf;
use std::sync::LazyLock;

pub fn folder(name: &str) -> PathBuf {
    let dir = checkout(&std::env::var("CARGO_TARGET_DIR").unwrap_or("target".into())).join("tmp").join(name);
    std::fs::create_dir_all(&dir).unwrap();
    dir
}

/// The folder of the doubles of NVIDIA's driver and CUPTI.
pub static NVIDIA: LazyLock<PathBuf> = LazyLock::new(|| {
    let dir = folder("doubles");
    let driver = compile(
        Compiler::Plain,
        "tests/doubles/driver.c",
        &["-shared", "-fPIC", "-Wl,-soname,libcuda.so.1"],
        &dir.join("libcuda.so.1"),
    );
    let flags = ["-std=c++20", "-shared", "-fPIC", "-Wl,-soname,libcupti.so.13", driver.to_str().unwrap()];
    compile(Compiler::Plain, "tests/doubles/cupti.cpp", &flags, &dir.join("libcupti.so.13"));
    let _ = std::os::unix::fs::symlink("libcuda.so.1", dir.join("libcuda.so"));
    dir
});

/// A case whose programs find those doubles.
pub fn on_nvidia() -> Case {
    with_libraries(std::slice::from_ref(&NVIDIA))
        .with("OFFSCOPE_CUPTI", &*NVIDIA)
        .with("DOUBLE_REAL_CUPTI", tool("cuda-13/nvidia/cu13/lib/libcupti.so.13"))
}

/// The folders of the doubles of ROCm's runtimes and of its SDK, which lies apart so that a test can leave it out.
pub static ROCM: LazyLock<[PathBuf; 2]> = LazyLock::new(|| {
    let [runtime, sdk] = ["rocm", "rocprofiler-sdk"].map(folder);
    let build = |source: &str, output: PathBuf, needs: Option<PathBuf>| {
        let soname = format!("-Wl,-soname,{}", output.file_name().unwrap().display());
        let flags = ["-std=c++20", "-O0", "-shared", "-fPIC", &soname];
        let flags: Vec<_> =
            flags.into_iter().chain(needs.as_deref().and_then(|path| path.to_str())).collect();
        compile(Compiler::Plain, &format!("tests/doubles/rocm/{source}.cpp"), &flags, &output)
    };
    build("sdk", sdk.join("librocprofiler-sdk.so.1"), None);
    let register = build("register", runtime.join("librocprofiler-register.so.0"), None);
    let hsa = build("hsa", runtime.join("libhsa-runtime64.so"), Some(register));
    build("hip", runtime.join("libamdhip64.so"), Some(hsa));
    [runtime, sdk]
});

/// A case whose programs find libraries in these folders.
pub fn with_libraries(folders: &[PathBuf]) -> Case {
    let folders = folders.iter().cloned().chain([llvm_19_libraries()]);
    Case::default().with("LD_LIBRARY_PATH", std::env::join_paths(folders).unwrap())
}

pub fn on_rocm() -> Case {
    with_libraries(&*ROCM)
}
