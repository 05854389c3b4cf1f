//! A program of one construct, which `doctor` builds and traces.

use crate::report;
use anyhow::{Context, Result, ensure};
use offscope_collector::report::Report;
use std::path::Path;
use std::process::{Command, Output, Stdio};

const SOURCE: &str =
    "int main(void) {\n  int x = 1;\n#pragma omp target map(tofrom: x)\n  x -= 1;\n  return x;\n}\n";

pub struct Probe<'a> {
    compiler: &'a Path,
    dir: tempfile::TempDir,
}

impl<'a> Probe<'a> {
    pub fn new(compiler: &'a Path) -> Result<Self> {
        let dir = tempfile::tempdir().context("no temporary folder")?;
        std::fs::write(dir.path().join("probe.c"), SOURCE)?;
        Ok(Self { compiler, dir })
    }

    pub fn compiler_version(&self) -> Result<String> {
        Ok(first_line(&self.output(Command::new(self.compiler).arg("-dumpversion"))?.stdout))
    }

    /// `policy` is the value of `OMP_TARGET_OFFLOAD`, and `fix` the advice for a failure.
    pub fn trace(&self, flags: &[&str], policy: &str, fix: &str) -> Result<Report> {
        let built = self.output(
            Command::new(self.compiler).args(["-g", "-fopenmp", "probe.c", "-o", "probe"]).args(flags),
        )?;
        ensure!(
            built.status.success(),
            "cannot build an offloading program ({}). Fix: {fix}",
            first_line(&built.stderr)
        );
        let mut trace = Command::new(std::env::current_exe()?);
        let ran = self.output(
            trace.args(["run", "--quiet", "-o", "trace", "--", "./probe"]).env("OMP_TARGET_OFFLOAD", policy),
        )?;
        ensure!(ran.status.success(), "its programs do not run ({}). Fix: {fix}", first_line(&ran.stderr));
        report::read(&self.dir.path().join("trace"), &Default::default())
    }

    fn output(&self, command: &mut Command) -> std::io::Result<Output> {
        command.current_dir(self.dir.path()).stdin(Stdio::null()).output()
    }
}

fn first_line(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).lines().find(|line| !line.is_empty()).unwrap_or_default().to_owned()
}
