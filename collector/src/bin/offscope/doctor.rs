//! `offscope doctor`: tries each thing for real where it can, and names the fix where it fails.

use crate::probe::Probe;
use crate::{gcc, gpu, preload, shim};
use anyhow::{Context, Result, bail, ensure};
use cupti_sys::driver::Driver;
use offscope_trace::text::printable;
use std::collections::BTreeSet;
use std::io::Write;
use std::path::{Path, PathBuf};

const INSTALL_LLVM: &str =
    "sudo apt-get install clang-22 libomp-22-dev liboffload-22-dev clang-tools-22 lld-22 llvm-22";

pub fn print() -> Result<()> {
    let mut out = std::io::stdout().lock();
    let mut line = |topic: &str, result: Result<String>| {
        let (mark, text) = result.map_or_else(|error| ("no", format!("{error:#}")), |text| ("ok", text));
        writeln!(out, "{mark}  {topic:<16}{}", printable(&text)).context("cannot write")
    };
    line("shim", shim::path().map(|path| path.display().to_string()))?;

    let compilers = compilers();
    if compilers.is_empty() {
        line(
            "LLVM OpenMP",
            Err(anyhow::anyhow!(
                "no clang is on PATH. Programs built elsewhere can still be traced. Fix: {INSTALL_LLVM}"
            )),
        )?;
    }
    for compiler in compilers {
        line("LLVM OpenMP", try_openmp(&compiler).with_context(|| compiler.display().to_string()))?;
    }

    line("OpenCL", crate::doctor_opencl::check())?;
    line("GCC OpenMP", gcc::try_openmp())?;

    line("ROCm", crate::rocm::try_sdk())?;

    let driver = Driver::load();
    let cupti = gpu::find_cupti(driver.as_ref());
    let devices = try_driver(driver.as_ref());
    let usable = cupti
        .as_ref()
        .ok()
        .zip(driver.as_ref())
        .filter(|_| devices.is_ok())
        .map(|((cupti, _), driver)| (*cupti, driver));
    line("NVIDIA driver", devices)?;
    line(
        "CUPTI",
        cupti.map(|(cupti, origin)| format!("{}, from {origin}", cupti.path.display())).map_err(Into::into),
    )?;
    line(
        "GPU counters",
        usable.context("they need a GPU and CUPTI").and_then(|(cupti, driver)| try_counters(cupti, driver)),
    )
}

/// Each `clang` and `clang-N` on PATH, once.
fn compilers() -> Vec<PathBuf> {
    let names = std::iter::once("clang".to_owned()).chain((19..40).map(|version| format!("clang-{version}")));
    let mut seen = BTreeSet::new();
    names
        .filter_map(|name| preload::on_path(name.as_ref()))
        .filter(|path| seen.insert(path.canonicalize().ok()))
        .collect()
}

/// Builds one construct for the host plugin, and traces it.
fn try_openmp(compiler: &Path) -> Result<String> {
    let probe = Probe::new(compiler)?;
    let version = probe.compiler_version()?;
    let fix = match version.split('.').next().and_then(|major| major.parse::<u32>().ok()) {
        Some(19) => {
            "sudo apt-get install libomp-19-dev clang-tools-19 lld-19 (which replaces another libomp-N-dev)"
                .to_owned()
        }
        Some(major @ 20..) => INSTALL_LLVM.replace("22", &major.to_string()),
        _ => bail!("version {version} is older than LLVM 19. Fix: {INSTALL_LLVM}"),
    };

    let libraries =
        compiler.canonicalize()?.ancestors().nth(2).map(|prefix| prefix.join("lib")).unwrap_or_default();
    let flags = [
        "-fopenmp-targets=x86_64-pc-linux-gnu",
        "-Xlinker",
        "-rpath",
        "-Xlinker",
        &libraries.to_string_lossy(),
    ];
    let report = probe.trace(&flags, "mandatory", &fix)?;
    let is_exact = report.totals.kernels == Some(1) && report.totals.traffic.to_device.count == Some(1);
    ensure!(is_exact, "its programs are not traced in full: {}", report.warnings.join("; "));
    Ok(format!("{} ({version}): a test program was traced exactly", compiler.display()))
}

fn try_driver(driver: Option<&Driver>) -> Result<String> {
    let driver = driver.context(
        "libcuda.so.1 was not found. On a machine with a GPU, fix: sudo apt-get install nvidia-driver",
    )?;
    if let Err(code) = driver.start() {
        bail!("it does not start ({code}). Check with: nvidia-smi");
    }
    let names: Vec<_> = driver.devices().into_iter().map(|device| device.name).collect();
    let (major, minor) = driver.release().context("it does not tell its version")?;
    Ok(format!("for CUDA {major}.{minor}, with {}", names.join(", ")))
}

fn try_counters(cupti: &'static cupti_sys::Cupti, driver: &Driver) -> Result<String> {
    let plan = cupti_sys::profiler::plan_for(cupti, 0, &["default".to_owned()])?;
    let result = driver.with_context(0, |context| {
        // SAFETY: the context outlives the session.
        let mut session = unsafe { cupti_sys::profiler::Session::new(cupti, context, plan) }?;
        session.start().and_then(|()| session.stop())
    });
    result.context("device 0 gives no context")??;
    Ok("this user may read them".into())
}
