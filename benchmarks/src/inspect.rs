//! `offscope inspect` on many kernels, and what reading an image costs a traced program.

use crate::measure::{Tool, compare, heading};
use offscope_device_code::Image;
use offscope_tests::case::Case;
use offscope_tests::compile::{Compiler, compile, gcc_for_nvidia, nvcc, opencl, path_with_cuda_tools};
use offscope_tests::paths::{offscope, tool};
use std::path::Path;
use std::time::Instant;

const KERNELS: usize = 1000;
const ROUNDS: usize = 5;

/// Each kernel has a loop, and one in four an atomic. `#` stands for its number.
fn source(case: &Case, name: &str, kernels: usize, [kernel, atomic, end]: [&str; 3]) -> String {
    let one = |number: usize| {
        kernel
            .replace("ATOMIC", if number.is_multiple_of(4) { atomic } else { "" })
            .replace('#', &number.to_string())
    };
    std::fs::write(case.path(name), (0..kernels).map(one).collect::<String>() + end).unwrap();
    case.path(name).to_str().unwrap().to_owned()
}

const OPENMP: [&str; 3] = [
    "void k#(double *a, int n) {\n_Pragma(\"omp target teams distribute parallel for map(a[0:n])\")\n\
     for (int i = 1; i < n; i++) { a[i] = a[i] * # + 1; ATOMIC }\n}\n",
    "_Pragma(\"omp atomic\") a[0] *= a[i];",
    "int main(void) {}\n",
];
const CUDA: [&str; 3] = [
    "__global__ void k#(double *a, int n) {\nfor (int i = threadIdx.x; i < n; i += blockDim.x) { a[i] = a[i] * # + 1; ATOMIC }\n}\n",
    "atomicAdd(a, a[i]);",
    "",
];
const OPENCL: [&str; 3] = [
    "kernel void k#(global int *a, int n) {\nfor (int i = 1; i < n; i++) { a[i] = a[i] * # + 1; ATOMIC }\n}\n",
    "__opencl_atomic_fetch_add((global atomic_int *)a, a[i], memory_order_relaxed, memory_scope_device);",
    "",
];

pub fn run() {
    let case = Case::default();
    let (openmp, cl) = (source(&case, "k.c", KERNELS, OPENMP), source(&case, "k.cl", KERNELS, OPENCL));
    let cubin = |kernels, name| {
        nvcc(&source(&case, "k.cu", kernels, CUDA), &["-cubin", "-lineinfo"], &case.path(name))
    };
    let offline = |arch| (opencl(&cl, arch, &[], &case.path(arch)), case.path(arch)).1;
    let llvm = |compiler, name| compile(compiler, &openmp, &["-g"], &case.path(name));
    let cuobjdump = Tool::named("cuobjdump -res-usage")
        .command(tool("cuda-binary/nvidia/cu13/bin/cuobjdump"), &["-res-usage"]);
    let readelf = Tool::named("llvm-readelf --notes").command("llvm-readelf-22".into(), &["--notes"]);
    let files = [
        ("OpenMP program for sm_90", llvm(Compiler::Llvm19ForNvidia, "nvidia"), None),
        ("OpenMP program for gfx90a", llvm(Compiler::Llvm19ForAmd, "amd"), None),
        ("GCC's program with PTX", gcc_for_nvidia(&openmp, &case.path("gcc")), None),
        ("Cubin", cubin(KERNELS, "k.cubin"), Some(&cuobjdump)),
        ("Cubin of 10,000 kernels", cubin(10 * KERNELS, "more.cubin"), Some(&cuobjdump)),
        ("AMDGPU code object", offline("gfx90a"), Some(&readelf)),
        ("SPIR-V", offline("spirv64"), None),
    ];

    let inspect = Tool::named("inspect").command(offscope(), &["inspect", "--json"]);
    let alone = ["PATH", "CUDA_HOME", "ROCM_PATH"]
        .into_iter()
        .fold(inspect.clone(), |tool, name| tool.with(name, "/nonexistent"));
    let whole = inspect.with("PATH", path_with_cuda_tools());
    heading(
        "`offscope inspect --json`",
        &["1,000 kernels", "Size", "Without disassembly", "Memory", "With it", "Peer, for resources only"],
    );
    for (title, file, peer) in &files {
        let tools: Vec<_> = [&alone, &whole].into_iter().chain(*peer).cloned().collect();
        let samples = compare(&case, &tools, &[file.to_str().unwrap()], ROUNDS);
        let time = |tool: usize| format!("{:.0} ms", samples[tool].least(|sample| sample.wall_ns) / 1e6);
        let peer = peer.map_or(String::new(), |peer| format!("{}, `{}`", time(2), peer.name));
        let memory = samples[0].least(|sample| sample.peak_mib);
        println!(
            "| {title} | {:.1} MB | {} | {memory:.0} MiB | {} | {peer} |",
            megabytes(file),
            time(0),
            time(1)
        );
    }

    heading("Reading an image as the shim does", &["Image", "Size", "Time"]);
    for (title, file, _) in files.iter().filter(|(_, file, _)| is_cubin(file)) {
        let bytes = std::fs::read(file).unwrap();
        let time = |_| {
            let began = Instant::now();
            std::hint::black_box(Image::parse(&bytes).and_then(Image::skim).unwrap());
            began.elapsed()
        };
        println!("| {title} | {:.1} MB | {:.1?} |", megabytes(file), (0..ROUNDS).map(time).min().unwrap());
    }
}

fn is_cubin(file: &Path) -> bool {
    file.extension().is_some_and(|extension| extension == "cubin")
}

fn megabytes(file: &Path) -> f64 {
    file.metadata().unwrap().len() as f64 / 1e6
}
