//! `doctor`'s check of OpenCL: offscope runs itself under the tracer, and fills a buffer on each device.

use crate::report;
use anyhow::{Context, Result, anyhow, ensure};
use libloading::Library;
use std::process::{Command, Stdio};

/// The hidden subcommand that runs [`probe`].
pub const PROBE: &str = "probe-opencl";
const MOST: usize = 64;

pub fn check() -> Result<String> {
    let (dir, offscope) = (tempfile::tempdir().context("no temporary folder")?, std::env::current_exe()?);
    let mut command = Command::new(&offscope);
    command.args(["run", "--quiet", "-o"]).arg(dir.path()).arg("--").arg(&offscope).arg(PROBE);
    let ran = command.stdin(Stdio::null()).output()?;
    let said = String::from_utf8_lossy(&ran.stderr);
    let reason =
        said.lines().last().map_or(format!("a test program ended with {}", ran.status), str::to_owned);
    ensure!(ran.status.success(), "{}", reason.trim_start_matches("offscope: "));

    let report = report::read(dir.path(), &Default::default())?;
    let names: Vec<_> = report.devices.iter().map(|device| device.name.as_str()).collect();
    let is_timed =
        |device: &offscope_collector::report::Device| device.transfers == 1 && device.busy_ns.is_some();
    ensure!(!names.is_empty() && report.devices.iter().all(is_timed), "{}", report.warnings.join("; "));
    Ok(format!("a test program was traced exactly on {}", names.join(", ")))
}

pub fn probe() -> Result<()> {
    // SAFETY: loading the loader starts nothing.
    let loader = unsafe { Library::new("libOpenCL.so.1") }
        .map_err(|_| anyhow!("libOpenCL.so.1 was not found. Fix: sudo apt-get install ocl-icd-libopencl1"))?;
    // Drivers leave exit handlers that call into it.
    let loader = &*Box::leak(Box::new(loader));
    // Each parameter of these functions is an integer or a pointer.
    macro_rules! call {
        ($name:ident($($argument:expr),*)) => {{
            let arguments = [$($argument as usize),*];
            let mut all = [0; 9];
            all[..arguments.len()].copy_from_slice(&arguments);
            let [a, b, c, d, e, f, g, h, i] = all;
            type Function = unsafe extern "C" fn(usize, usize, usize, usize, usize, usize, usize, usize, usize) -> usize;
            // SAFETY: the arguments are as OpenCL has them, and a function ignores any more.
            unsafe { loader.get::<Function>(stringify!($name).as_bytes())?(a, b, c, d, e, f, g, h, i) }
        }};
    }
    const CL_DEVICE_TYPE_ALL: u32 = u32::MAX;
    let (mut platforms, mut devices, data) = ([0usize; MOST], Vec::new(), [0u8; 64]);
    call!(clGetPlatformIDs(MOST, platforms.as_mut_ptr(), 0));
    for platform in platforms.into_iter().filter(|platform| *platform != 0) {
        let mut own = [0usize; MOST];
        call!(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, MOST, own.as_mut_ptr(), 0));
        devices.extend(own.into_iter().filter(|device| *device != 0));
    }
    ensure!(
        !devices.is_empty(),
        "no device was found. Install the vendor's driver, or for the CPU, fix: sudo apt-get install pocl-opencl-icd"
    );
    for (number, device) in devices.iter().enumerate() {
        let context = call!(clCreateContext(0, 1, &raw const *device, 0, 0, 0));
        ensure!(context != 0, "device {number} gives no context. Check with: clinfo");
        let queue = call!(clCreateCommandQueue(context, *device, 0, 0));
        let buffer = call!(clCreateBuffer(context, 0, data.len(), 0, 0));
        let status =
            call!(clEnqueueWriteBuffer(queue, buffer, true, 0, data.len(), data.as_ptr(), 0, 0, 0)) as i32;
        ensure!(status == 0, "device {number} takes no data (error {status}). Check with: clinfo");
    }
    Ok(())
}
