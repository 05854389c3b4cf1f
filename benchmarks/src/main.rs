//! Times offscope beside its peers, and prints the tables of `docs/performance.md`.

mod apps;
mod cpu;
mod gomp;
mod gpu;
mod host;
mod inspect;
mod measure;
mod opencl;
mod ranks;
mod scale;
mod tables;
mod viewer;
mod waste;

const BENCHMARKS: &[(&str, fn())] = &[
    ("apps", apps::run),
    ("cpu", cpu::run),
    ("gomp", gomp::run),
    ("gpu", gpu::run),
    ("host", host::run),
    ("inspect", inspect::run),
    ("opencl", opencl::run),
    ("ranks", ranks::run),
    ("scale", scale::run),
    ("tables", tables::run),
    ("viewer", viewer::run),
    ("waste", waste::run),
];

fn main() {
    let wanted = std::env::args().nth(1).unwrap_or("host".into());
    let Some((_, run)) = BENCHMARKS.iter().find(|(name, _)| *name == wanted) else {
        let names: Vec<_> = BENCHMARKS.iter().map(|(name, _)| *name).collect();
        eprintln!("usage: offscope-bench [{}]", names.join("|"));
        std::process::exit(2);
    };
    run();
}
