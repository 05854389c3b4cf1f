//! One test's folder, and the commands run in it.

use crate::compile::{Compiler, compile};
use crate::oracle::Totals;
use crate::paths::{offscope, shim};
use serde_json::Value;
use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use wait_timeout::ChildExt;

/// Only a hang takes this long.
const TIME_LIMIT: Duration = Duration::from_secs(60);

/// The trace folder, within the test's.
pub const TRACE: &str = "trace";

#[derive(Debug, PartialEq)]
pub struct Output {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

pub struct Case {
    dir: tempfile::TempDir,
    variables: Vec<(String, OsString)>,
}

impl Default for Case {
    fn default() -> Self {
        let dir = tempfile::tempdir().unwrap();
        Self { dir, variables: Vec::new() }
            .with("OMP_TARGET_OFFLOAD", "mandatory")
            .with("OMP_NUM_THREADS", "2")
            .with("KMP_BLOCKTIME", "0")
    }
}

impl Case {
    pub fn with(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.variables.push((name.to_owned(), value.as_ref().to_owned()));
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    /// Builds a file of `tests/programs` with debug information, as `name` in this folder.
    pub fn build_as(&self, name: &str, compiler: Compiler, source: &str, flags: &[&str]) -> String {
        let source = Path::new("tests/programs").join(source);
        compile(compiler, source.to_str().unwrap(), &[&["-g"], flags].concat(), &self.path(name))
            .to_str()
            .unwrap()
            .to_owned()
    }

    pub fn build(&self, source: &str, flags: &[&str]) -> String {
        self.build_as(
            Path::new(source).file_stem().unwrap().to_str().unwrap(),
            Compiler::Llvm22,
            source,
            flags,
        )
    }

    pub fn command(&self, words: &[impl AsRef<OsStr>]) -> Command {
        let mut command = Command::new(&words[0]);
        command
            .args(&words[1..])
            .current_dir(self.dir.path())
            .stdin(Stdio::null())
            .env_remove("LD_LIBRARY_PATH");
        command.envs(self.variables.iter().map(|(name, value)| (name, value)));
        command
    }

    pub fn offscope(&self, arguments: &[&str]) -> Command {
        let mut command = self.command(&[offscope()]);
        command.args(arguments);
        command
    }

    /// `offscope run --quiet` into this test's trace folder.
    pub fn tracing(&self, options: &[&str], words: &[impl AsRef<OsStr>]) -> Command {
        let mut command = self.offscope(&["run", "--quiet", "-o", TRACE]);
        command.args(options).arg("--").args(words);
        command
    }

    /// Into this test's trace folder, with `LD_PRELOAD` alone.
    pub fn preloading(&self, words: &[impl AsRef<OsStr>]) -> Command {
        let mut command = self.command(words);
        command.env("LD_PRELOAD", shim()).env("OFFSCOPE_OUTPUT", TRACE);
        command
    }

    /// Traces a program that succeeds, and returns its report.
    pub fn trace(&self, words: &[impl AsRef<OsStr>]) -> Value {
        let (output, report) = self.compare(&[], words);
        assert!(output.status.success(), "{output:?}");
        report
    }

    /// Runs a program untraced and traced, which must end and print alike.
    pub fn compare(&self, options: &[&str], words: &[impl AsRef<OsStr>]) -> (Output, Value) {
        let untraced = run(&mut self.command(words));
        assert_eq!(run(&mut self.tracing(options, words)), untraced, "traced and untraced differ");
        (untraced, self.report(TRACE))
    }

    /// As [`Self::trace`], and holds the totals against the runtime's own log.
    pub fn trace_exactly(&self, words: &[impl AsRef<OsStr>]) -> Value {
        let report = self.trace(words);
        let log = succeeded(self.command(words).env("LIBOMPTARGET_INFO", "48")).stderr;
        assert_eq!(
            Totals::of_report(&report),
            Totals::of_log(&log),
            "the report and the runtime's log differ"
        );
        assert_eq!(
            (&report["lost_events"], &report["complete"]),
            (&0.into(), &true.into()),
            "{}",
            report["warnings"]
        );
        report
    }

    pub fn report(&self, dir: &str) -> Value {
        serde_json::from_str(&succeeded(&mut self.offscope(&["report", "--json", dir])).stdout).unwrap()
    }

    pub fn text(&self) -> String {
        succeeded(&mut self.offscope(&["report", TRACE])).stdout
    }

    /// The files of the latest run that have this extension.
    pub fn files(&self, extension: &str) -> Vec<PathBuf> {
        let (_, run) = offscope_trace::folder::runs(&self.path(TRACE)).unwrap().pop().expect("a run");
        offscope_trace::folder::files_with(&run, extension).unwrap()
    }
}

/// The output goes to files, so that a child left in the background holds nothing up.
pub fn run(command: &mut Command) -> Output {
    let [stdout, stderr] = [(); 2].map(|()| tempfile::NamedTempFile::new().unwrap());
    let appending =
        |file: &tempfile::NamedTempFile| std::fs::File::options().append(true).open(file).unwrap();
    command.stdout(appending(&stdout)).stderr(appending(&stderr)).process_group(0);
    let mut child = command.spawn().unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
    let status = child.wait_timeout(TIME_LIMIT).unwrap();
    if status.is_none() {
        // SAFETY: this signals the group made above.
        unsafe { libc::kill(-(child.id() as i32), libc::SIGKILL) };
    }
    child.wait().unwrap();
    let [stdout, stderr] =
        [stdout, stderr].map(|file| String::from_utf8_lossy(&std::fs::read(file).unwrap()).into_owned());
    Output {
        status: status.unwrap_or_else(|| panic!("{command:?} hangs:\n{stdout}{stderr}")),
        stdout,
        stderr,
    }
}

pub fn succeeded(command: &mut Command) -> Output {
    let output = run(command);
    assert!(
        output.status.success(),
        "{command:?} ended with {}:\n{}{}",
        output.status,
        output.stdout,
        output.stderr
    );
    output
}

/// Looks until there is something to see.
#[track_caller]
pub fn wait_for<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(began.elapsed() < TIME_LIMIT, "{what} never came");
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// A command in a process group of its own, which is killed if the test ends first.
pub struct Background(std::process::Child);

impl Background {
    pub fn start(command: &mut Command) -> Self {
        Self(command.process_group(0).spawn().unwrap())
    }

    pub fn signal(&self, signal: i32) {
        // SAFETY: the process is this test's child, and has not been waited for.
        unsafe { libc::kill(self.0.id() as i32, signal) };
    }

    pub fn has_ended(&mut self) -> bool {
        self.0.try_wait().unwrap().is_some()
    }

    pub fn wait(mut self) -> ExitStatus {
        self.0.wait_timeout(TIME_LIMIT).unwrap().expect("the command ends")
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        if !self.has_ended() {
            // SAFETY: this signals the group that `start` made.
            unsafe { libc::kill(-(self.0.id() as i32), libc::SIGKILL) };
            let _ = self.0.wait();
        }
    }
}
