//! What `doctor` says of GCC's offloading.

use crate::preload;
use crate::probe::Probe;
use anyhow::{Context, Result, ensure};

pub fn try_openmp() -> Result<String> {
    let compiler = preload::on_path("gcc".as_ref()).context(
        "no gcc is on PATH. Programs built elsewhere can still be traced. Fix: sudo apt-get install gcc",
    )?;
    let probe = Probe::new(&compiler)?;
    let version = probe.compiler_version()?;
    let major = version.split('.').next().unwrap_or_default();
    let compilers = format!("gcc-{major}-offload-nvptx or gcc-{major}-offload-amdgcn");
    // A compiler for a device may be installed and not work.
    let report = probe
        .trace(&[], "default", "")
        .or_else(|_| {
            probe.trace(
                &["-foffload=disable"],
                "default",
                &format!("sudo apt-get install libgcc-{major}-dev"),
            )
        })
        .with_context(|| compiler.display().to_string())?;
    let (totals, name) = (&report.totals, format!("{} ({version})", compiler.display()));
    let is_exact = totals.kernels == Some(1)
        && totals.traffic.from_device.count == Some(1 - totals.host_fallbacks.min(1));
    ensure!(is_exact, "{name}: its programs are not traced in full: {}", report.warnings.join("; "));
    Ok(match totals.host_fallbacks {
        0 => format!("{name}: a test program was traced exactly, on a GPU"),
        _ => format!(
            "{name}: a test program was traced exactly, on the host. To run on a GPU it needs {compilers}"
        ),
    })
}
