//! Times offscope beside its peers, and prints the tables of `docs/performance.md`.

mod gpu;
mod host;
mod measure;

fn main() {
    match std::env::args().nth(1).as_deref() {
        None | Some("host") => host::run(),
        Some("gpu") => gpu::run(),
        Some(_) => {
            eprintln!("usage: offscope-bench [host|gpu]");
            std::process::exit(2);
        }
    }
}
