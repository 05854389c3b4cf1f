//! Runs one program under several tools in turn, so that all meet the same machine.

use offscope_tests::case::Case;
use std::ffi::OsString;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

/// The folder, within the case's, to which tools write.
pub const OUTPUT: &str = "output";

#[derive(Clone, Default)]
pub struct Tool {
    pub name: &'static str,
    prefix: Vec<OsString>,
    variables: Vec<(&'static str, OsString)>,
}

impl Tool {
    pub fn named(name: &'static str) -> Self {
        Self { name, ..Self::default() }
    }

    pub fn offscope() -> Self {
        Self::named("offscope run --quiet")
            .command(offscope_tests::paths::offscope(), &["run", "--quiet", "-o", OUTPUT, "--"])
    }

    pub fn reporting() -> Self {
        Self::named("offscope run").command(offscope_tests::paths::offscope(), &["run", "-o", OUTPUT, "--"])
    }

    pub fn ompdataperf() -> Option<Self> {
        peer("OMPDATAPERF", "ompdataperf").map(|path| Self::named("OMPDataPerf").command(path, &[]))
    }

    pub fn command(mut self, program: PathBuf, arguments: &[&str]) -> Self {
        self.prefix = [program.into()].into_iter().chain(arguments.iter().map(Into::into)).collect();
        self
    }

    pub fn with(mut self, name: &'static str, value: impl Into<OsString>) -> Self {
        self.variables.push((name, value.into()));
        self
    }
}

/// A peer that is installed: named by a variable, or on PATH.
pub fn peer(variable: &str, program: &str) -> Option<PathBuf> {
    let on_path = || {
        std::env::split_paths(&std::env::var_os("PATH")?)
            .map(|folder| folder.join(program))
            .find(|path| path.is_file())
    };
    let found = std::env::var_os(variable).map(PathBuf::from).or_else(on_path);
    if found.is_none() {
        println!("{program} is left out: it is not on PATH, and {variable} does not name it.\n");
    }
    found
}

#[derive(Clone, Copy)]
pub struct Sample {
    /// Of the whole command.
    pub wall_ns: f64,
    pub cpu_ns: f64,
    /// Of its largest process.
    pub peak_mib: f64,
    pub disk_bytes: f64,
    /// The first number that the program printed on a line of its own.
    pub printed: f64,
}

pub struct Samples(Vec<Sample>);

impl Samples {
    pub fn least(&self, figure: impl Fn(&Sample) -> f64) -> f64 {
        self.quantile(0.0, figure)
    }

    pub fn quantile(&self, share: f64, figure: impl Fn(&Sample) -> f64) -> f64 {
        quantile(share, self.0.iter().map(figure))
    }

    /// Each run is held against the other's of the same round, which met the machine in the same mood.
    pub fn slowdown(&self, untraced: &Self) -> f64 {
        median(
            self.0.iter().zip(&untraced.0).map(|(traced, untraced)| traced.wall_ns / untraced.wall_ns - 1.0),
        )
    }
}

pub fn median(figures: impl Iterator<Item = f64>) -> f64 {
    quantile(0.5, figures)
}

fn quantile(share: f64, figures: impl Iterator<Item = f64>) -> f64 {
    let mut figures: Vec<_> = figures.collect();
    figures.sort_by(f64::total_cmp);
    figures[((figures.len() - 1) as f64 * share).round() as usize]
}

/// The samples of each tool. The last round's output stays.
pub fn compare(case: &Case, tools: &[Tool], words: &[&str], rounds: usize) -> Vec<Samples> {
    let mut samples: Vec<_> = tools.iter().map(|_| Samples(Vec::new())).collect();
    for (tool, index) in (0..rounds).flat_map(|_| tools.iter().zip(0..)) {
        let _ = std::fs::remove_dir_all(case.path(OUTPUT));
        std::fs::create_dir(case.path(OUTPUT)).unwrap();
        let words: Vec<_> = tool.prefix.iter().cloned().chain(words.iter().map(Into::into)).collect();
        let sample = measure(case.command(&words).envs(tool.variables.iter().cloned()));
        samples[index].0.push(Sample { disk_bytes: size(&case.path(OUTPUT)) as f64, ..sample });
    }
    samples
}

pub fn best_of_three(mut attempt: impl FnMut() -> Sample) -> Sample {
    [attempt(), attempt(), attempt()].into_iter().min_by(|a, b| a.wall_ns.total_cmp(&b.wall_ns)).unwrap()
}

// `wait4` reaps the child, and tells what it used.
#[allow(clippy::zombie_processes)]
pub fn measure(command: &mut Command) -> Sample {
    let began = Instant::now();
    let mut child = command
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let (mut text, mut status) = (Vec::new(), 0);
    // A child's peak memory starts from this process's, so a long output must not be kept.
    let mut output = child.stdout.take().unwrap();
    output.by_ref().take(1 << 20).read_to_end(&mut text).unwrap();
    std::io::copy(&mut output, &mut std::io::sink()).unwrap();
    // SAFETY: the structure is plain data, and the process is our child.
    let usage = unsafe {
        let mut usage = std::mem::zeroed::<libc::rusage>();
        libc::wait4(child.id() as i32, &mut status, 0, &mut usage);
        usage
    };
    let wall_ns = began.elapsed().as_nanos() as f64;
    let printed = String::from_utf8_lossy(&text).lines().find_map(|line| line.parse().ok());
    if status != 0 {
        println!("{command:?} failed with wait status {status}, so that its figures are in doubt.");
    }
    let nanos = |time: libc::timeval| time.tv_sec as f64 * 1e9 + time.tv_usec as f64 * 1e3;
    Sample {
        wall_ns,
        cpu_ns: nanos(usage.ru_utime) + nanos(usage.ru_stime),
        peak_mib: usage.ru_maxrss as f64 / 1024.0,
        disk_bytes: 0.0,
        printed: printed.unwrap_or(f64::NAN),
    }
}

pub fn size(path: &Path) -> u64 {
    match std::fs::read_dir(path) {
        Ok(entries) => entries.flatten().map(|entry| size(&entry.path())).sum(),
        Err(_) => path.symlink_metadata().map_or(0, |file| file.len()),
    }
}

pub fn heading(title: &str, columns: &[&str]) {
    println!("\n{title}\n\n| {} |\n|{}", columns.join(" | "), "---|".repeat(columns.len()));
}
