//! Gives the command the shim that it carries, and a hash of its own source.

use std::hash::{DefaultHasher, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

fn main() -> std::io::Result<()> {
    let carried = PathBuf::from(from_cargo("OUT_DIR")).join("carried.so");
    if env::var_os("CARGO_FEATURE_WITHOUT_SHIM").is_some() {
        fs::write(&carried, [])?;
    } else {
        fs::copy(build_shim(&carried.with_file_name("shim"))?, &carried)?;
    }

    // A summary from another build must never be taken for ours.
    let mut hasher = DefaultHasher::new();
    for folder in ["src", "trace-format/src"] {
        hash(Path::new(folder), &mut hasher)?;
        println!("cargo::rerun-if-changed={folder}");
    }
    println!("cargo::rustc-env=OFFSCOPE_ANALYSIS={:x}", hasher.finish());
    Ok(())
}

fn from_cargo(name: &str) -> String {
    env::var(name).unwrap_or_else(|error| panic!("{name}, which cargo sets: {error}"))
}

/// Stable cargo has no dependency on another package's shared library, so a second cargo builds it.
fn build_shim(folder: &Path) -> std::io::Result<PathBuf> {
    let (target, profile) = (from_cargo("TARGET"), from_cargo("PROFILE"));
    let status = Command::new(from_cargo("CARGO"))
        .args(["build", "--package", "offscope-shim", "--target", &target, "--target-dir"])
        .arg(folder)
        .args((profile == "release").then_some("--release"))
        // The outer cargo holds the lock of that folder.
        .env("CARGO_BUILD_BUILD_DIR", folder)
        .status()?;
    assert!(status.success(), "liboffscope.so does not build");
    for source in ["../runtime-shim", "../Cargo.lock", "device-code"] {
        println!("cargo::rerun-if-changed={source}");
    }
    Ok(folder.join(target).join(profile).join("liboffscope.so"))
}

fn hash(path: &Path, hasher: &mut DefaultHasher) -> std::io::Result<()> {
    if !path.is_dir() {
        return fs::read(path).map(|bytes| hasher.write(&bytes));
    }
    let mut entries =
        fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    entries.sort();
    entries.iter().try_for_each(|entry| hash(entry, hasher))
}
