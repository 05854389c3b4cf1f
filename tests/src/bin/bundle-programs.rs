//! Builds the programs of the GPU checks into the folder named, for `scripts/gpu-bundle`.

use offscope_tests::compile::{Compiler, compile, nvcc};
use std::path::PathBuf;

fn main() {
    let bundle = PathBuf::from(std::env::args_os().nth(1).expect("a folder"));
    let cuda = |source: &str, level, name| nvcc(source, &[level], &bundle.join(name));
    for name in ["known", "bound", "rhythm", "killed", "threads"] {
        cuda(&format!("tests/programs/gpu/{name}.cu"), "-O2", name);
    }
    cuda("tests/programs/gpu/known.cu", "-O0", "known-O0");
    cuda("benchmarks/programs/launches.cu", "-O2", "launches");

    compile(Compiler::Llvm19ForNvidia, "tests/programs/gpu/offload.c", &["-g"], &bundle.join("offload"));
    compile(Compiler::Llvm19ForNvidia, "benchmarks/programs/tiny.c", &["-g"], &bundle.join("tiny"));
    compile(
        Compiler::Plain,
        "tests/programs/gpu/capture.c",
        &["-shared", "-fPIC"],
        &bundle.join("capture.so"),
    );

    // The test double has the driver's name and symbols, which is all that linking needs.
    let driver = compile(
        Compiler::Plain,
        "tests/doubles/driver.c",
        &["-shared", "-fPIC", "-Wl,-soname,libcuda.so.1"],
        &bundle.join("driver.so"),
    );
    let cupti = bundle.join("cupti/libcupti.so.13");
    let libraries = [cupti.to_str().unwrap(), driver.to_str().unwrap(), "-Wl,-rpath,$ORIGIN/cupti", "-fPIC"];
    compile(Compiler::Plain, "tests/programs/gpu/subscriber.c", &libraries, &bundle.join("subscriber"));
    compile(
        Compiler::Plain,
        "benchmarks/programs/discard.c",
        &[&libraries[..], &["-shared"]].concat(),
        &bundle.join("discard.so"),
    );
    std::fs::remove_file(driver).unwrap();
}
