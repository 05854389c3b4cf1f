//! `offscope inspect` on many kernels, and what reading an image costs a traced program.

use crate::measure::{Tool, compare, heading};
use offscope_device_code::Image;
use offscope_tests::case::Case;
use offscope_tests::compile::{Compiler, compile, gcc_for_nvidia, nvcc, opencl, path_with_cuda_tools, ptxas};
use offscope_tests::paths::{offscope, tool};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Instant;

const KERNELS: usize = 1000;
const ROUNDS: usize = 5;

/// Each kernel has a loop, and one in four an atomic. `#` stands for its number. The last text comes once.
fn source(case: &Case, name: &str, kernels: Range<usize>, [kernel, atomic, first]: [&str; 3]) -> String {
    let one = |number: usize| {
        kernel
            .replace("ATOMIC", if number.is_multiple_of(4) { atomic } else { "" })
            .replace('#', &number.to_string())
    };
    let start = if kernels.start == 0 { first } else { "" };
    std::fs::write(case.path(name), start.to_owned() + &kernels.map(one).collect::<String>()).unwrap();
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
    let cl = source(&case, "k.cl", 0..KERNELS, OPENCL);
    let offline = |arch| (opencl(&cl, arch, &[], &case.path(arch)), case.path(arch)).1;
    let ptx = nvcc(&source(&case, "k.cu", 0..KERNELS, CUDA), &["-ptx", "-lineinfo"], &case.path("k.ptx"));
    ptxas(&ptx, "sm_90", &case.path("k.cubin"));
    let cuobjdump = Tool::named("cuobjdump -res-usage")
        .command(tool("cuda-binary/nvidia/cu13/bin/cuobjdump"), &["-res-usage"]);
    let readelf = Tool::named("llvm-readelf --notes").command("llvm-readelf-22".into(), &["--notes"]);
    let files = [
        ("Cubin", case.path("k.cubin"), Some(&cuobjdump)),
        ("AMDGPU code object", offline("gfx90a"), Some(&readelf)),
        ("OpenMP program for gfx90a, in 25 images", llvm_program(&case), None),
        (
            "GCC's OpenMP program",
            gcc_for_nvidia(&source(&case, "k.c", 0..KERNELS, OPENMP), &case.path("gcc")),
            None,
        ),
        ("SPIR-V", offline("spirv64"), None),
        ("PTX", ptx.clone(), None),
        ("PTX of 10,000 kernels", tenfold(&ptx), None),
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

    let bytes = std::fs::read(&files[0].1).unwrap();
    let time = |_| {
        let began = Instant::now();
        std::hint::black_box(Image::parse(&bytes).and_then(Image::skim).unwrap());
        began.elapsed()
    };
    println!(
        "\nThe shim reads the cubin, with its atomics, in {:.1?}.",
        (0..ROUNDS).map(time).min().unwrap()
    );
}

/// LLVM takes minutes to link a thousand regions at once, and seconds to link them in parts.
fn llvm_program(case: &Case) -> PathBuf {
    const IN_PART: usize = 40;
    let part = |first| {
        let source = source(case, "part.c", first..first + IN_PART, OPENMP);
        let linked =
            compile(Compiler::Llvm19ForAmd, &source, &["-g", "-r"], &case.path(&format!("{first}.o")));
        linked.to_str().unwrap().to_owned()
    };
    let parts: Vec<_> = (0..KERNELS).step_by(IN_PART).map(part).collect();
    let others: Vec<_> = parts[1..].iter().map(String::as_str).collect();
    compile(Compiler::Llvm19ForAmd, &parts[0], &others, &case.path("llvm"))
}

/// Each kernel under ten names.
fn tenfold(ptx: &Path) -> PathBuf {
    let (text, path) = (std::fs::read_to_string(ptx).unwrap(), ptx.with_extension("more"));
    let copies: String =
        (0..10).map(|copy| text.replace(".entry _Z", &format!(".entry c{copy}_Z"))).collect();
    std::fs::write(&path, copies).unwrap();
    path
}

fn megabytes(file: &Path) -> f64 {
    file.metadata().unwrap().len() as f64 / 1e6
}
