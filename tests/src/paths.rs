//! Where the checkout, the product and the tools lie.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

/// Names the bundle of GPU checks, on a machine that has no checkout.
const BUNDLE: &str = "OFFSCOPE_BUNDLE";

pub fn checkout(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the workspace").join(path)
}

pub fn bundled(name: &str) -> PathBuf {
    Path::new(&std::env::var_os(BUNDLE).expect("this runs from the bundle that scripts/gpu-bundle makes"))
        .join(name)
}

/// Something that `scripts/setup` provides.
pub fn tool(path: &str) -> PathBuf {
    let path = checkout("target/tools").join(path);
    assert!(path.exists(), "{} is missing: run `scripts/setup tests`", path.display());
    path
}

pub fn offscope() -> PathBuf {
    product().join("offscope")
}

pub fn shim() -> PathBuf {
    product().join("liboffscope.so")
}

/// The build in which a panic can be asked for.
pub fn debug_shim() -> PathBuf {
    // With a test among the targets, the dependencies are those that `cargo test` has built.
    static BUILT: LazyLock<PathBuf> = LazyLock::new(|| build(&["--test", "faults"]).join("debug"));
    BUILT.join("liboffscope.so")
}

/// The release build, which is what users run.
fn product() -> &'static Path {
    static PRODUCT: LazyLock<PathBuf> = LazyLock::new(|| match std::env::var_os(BUNDLE) {
        Some(_) => bundled(""),
        None => build(&["--release", "--bin", "offscope"]).join("release"),
    });
    &PRODUCT
}

/// Builds the libraries too, and returns cargo's folder.
fn build(options: &[&str]) -> PathBuf {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--quiet", "--workspace", "--lib"]).args(options).current_dir(checkout(""));
    // What cargo tells a test would make build scripts run again.
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("CARGO_PKG_"))
    {
        cargo.env_remove(name);
    }
    assert!(cargo.status().expect("cargo starts").success(), "offscope does not build");
    checkout(&std::env::var("CARGO_TARGET_DIR").unwrap_or("target".into()))
}
