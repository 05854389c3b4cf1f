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
    Case::default()
        .with("LD_LIBRARY_PATH", std::env::join_paths([NVIDIA.clone(), llvm_19_libraries()]).unwrap())
        .with("OFFSCOPE_CUPTI", &*NVIDIA)
        .with("DOUBLE_REAL_CUPTI", tool("cuda-13/nvidia/cu13/lib/libcupti.so.13"))
}
