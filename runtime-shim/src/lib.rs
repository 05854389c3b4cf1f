//! `liboffscope.so`: catches a program's offloading and records it.
//!
//! Each back end (`openmp`, `opencl`, `cuda`) turns its runtime's calls into events, and hands them to the
//! `recorder` through the calling `thread`'s state. Everything starts on first use and is never
//! torn down, because programs offload before our constructor and after our destructor.

#[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
compile_error!("offscope supports Linux on x86-64 only");

#[macro_use]
mod os;

mod callers;
mod clock;
mod contents;
mod cpu;
mod cuda;
mod drivers;
mod gomp;
mod guard;
mod images;
mod lifecycle;
mod mpi;
mod opencl;
mod openmp;
mod ranges;
mod recorder;
mod reserve;
mod rocm;
mod scope;
mod spans;
mod thread;

#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}
