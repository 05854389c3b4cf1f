//! Builds the empty library that `openmp::alias` embeds.

use std::path::PathBuf;

fn main() {
    let out = PathBuf::from(std::env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let compiler = cc::Build::new().get_compiler();
    let link = |file: &str, soname: &str, needed: Option<&str>| {
        let status = compiler
            .to_command()
            .args(["-shared", "-nostdlib", "-s", "-Wl,-z,noexecstack", "-Wl,--no-as-needed"])
            .arg(format!("-Wl,-soname,{soname}"))
            .args(needed.map(|file| out.join(file)))
            .args(["-x", "c", "/dev/null", "-o"])
            .arg(out.join(file))
            .status();
        assert!(status.is_ok_and(|status| status.success()), "the C compiler could not link {file}");
    };
    link("versioned.so", "libomp.so.5", None);
    link("alias.so", "libomp.so", Some("versioned.so"));
    println!("cargo::rerun-if-changed=build.rs");
    // Callbacks and exit handlers point into the shim for as long as the process lives.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
}
