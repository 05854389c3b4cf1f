//! Times offscope beside its peers, and prints the tables of `docs/performance.md`.

mod cpu;
mod gpu;
mod host;
mod inspect;
mod measure;
mod ranks;
mod viewer;
mod waste;

fn main() {
    match std::env::args().nth(1).as_deref() {
        None | Some("host") => host::run(),
        Some("cpu") => cpu::run(),
        Some("gpu") => gpu::run(),
        Some("inspect") => inspect::run(),
        Some("waste") => waste::run(),
        Some("ranks") => ranks::run(),
        Some("viewer") => viewer::run(),
        Some(_) => {
            eprintln!("usage: offscope-bench [host|cpu|gpu|inspect|waste|viewer|ranks]");
            std::process::exit(2);
        }
    }
}
