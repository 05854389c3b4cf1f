//! The trace folder, and how launchers that never meet agree on a run inside it.
//!
//! ```text
//! DIR/run-N/job           a symbolic link, whose text identifies the job
//! DIR/run-N/rank-R.claim  a symbolic link, whose text identifies the launcher of rank R
//! DIR/run-N/rank-R.json   an `Outcome`, which `offscope run` writes when its command has ended
//! ```
//!
//! A link is made with its text in one step, also on network file systems, so no lock is needed.

pub use crate::outcome::Outcome;

use crate::limits;
use crate::outcome::{self, Record};
use crate::xxh3_64;
use serde::{Deserialize, Serialize};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

pub const DEFAULT: &str = "offscope-trace";
pub const EVENTS_EXTENSION: &str = "events";
pub const LIVE_EXTENSION: &str = "live";
pub const SUMMARY_EXTENSION: &str = "summary";

const RANK_VARIABLES: [&str; 5] =
    ["OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "PALS_RANKID", "SLURM_PROCID"];
const SIZE_VARIABLES: [&str; 3] = ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"];
/// The same in all ranks of a job.
const JOB_VARIABLES: [&str; 5] =
    ["PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid", "PALS_APID", "SLURM_JOB_ID", "SLURM_STEP_ID"];

fn number_in(variables: &[&str]) -> Option<u32> {
    variables.iter().find_map(|name| env::var(name).ok()?.trim().parse().ok())
}

/// This process's rank, as its launcher set it.
pub fn rank() -> Option<u32> {
    number_in(&RANK_VARIABLES)
}

/// The number of ranks in this process's job. A launcher that claims more than the limit is not believed.
pub fn job_size() -> Option<u32> {
    rank().and(number_in(&SIZE_VARIABLES)).filter(|size| *size <= limits::RANKS)
}

/// What a rank knows of its job.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Job {
    /// Their number, where the launcher tells.
    pub ranks: Option<u32>,
    /// The list of those to trace, unless all are.
    pub traced: Option<String>,
}

impl Job {
    pub fn check(&self) -> Result<(), limits::Exceeded> {
        self.ranks
            .filter(|ranks| *ranks > limits::RANKS)
            .map_or(Ok(()), |ranks| Err(limits::Exceeded::Ranks(ranks)))
    }
}

/// What the name of an `.events` file tells: `[rank-R-]HOST-PID-START-IMAGE`.
pub struct Stem<'a> {
    pub rank: Option<u32>,
    pub host: &'a str,
    pub pid: u32,
}

impl<'a> Stem<'a> {
    /// `None` for a file that the shim did not name.
    pub fn of(path: &'a Path) -> Option<Self> {
        let stem = path.file_name()?.to_str()?.strip_suffix(EVENTS_EXTENSION)?.strip_suffix('.')?;
        let mut parts = stem.rsplitn(4, '-');
        let mut number = || parts.next()?.parse::<u64>().ok();
        let (_image, _start, pid) = (number()?, number()?, number()?.try_into().ok()?);
        let rest = parts.next()?;
        let ranked = rest.strip_prefix("rank-").and_then(|rest| rest.split_once('-'));
        let ranked = ranked.and_then(|(rank, host)| Some((Some(rank.parse().ok()?), host)));
        let (rank, host) = ranked.unwrap_or((None, rest));
        Some(Self { rank, host, pid })
    }
}

/// What the names of a rank's files begin with.
pub fn prefix(rank: Option<u32>) -> String {
    rank.map_or(String::new(), |rank| format!("rank-{rank}-"))
}

/// One start of a command, with all the processes that descend from it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Launch {
    job: u64,
    rank: u32,
    launcher: u64,
}

impl Launch {
    /// The launch that begins with this process. Without a rank it is a job of its own.
    pub fn here() -> Self {
        use std::hash::{BuildHasher, RandomState};
        let launcher = RandomState::new().hash_one(std::process::id());
        let job = (JOB_VARIABLES.map(env::var_os), job_size(), hydra_port());
        match rank() {
            Some(rank) => Self { job: xxh3_64(format!("{job:?}").as_bytes()), rank, launcher },
            None => Self { job: launcher, rank: 0, launcher },
        }
    }

    pub fn to_text(self) -> String {
        format!("{}-{}-{}", self.job, self.rank, self.launcher)
    }

    pub fn from_text(text: &str) -> Option<Self> {
        let mut parts = text.split('-');
        Some(Self {
            job: parts.next()?.parse().ok()?,
            rank: parts.next()?.parse().ok()?,
            launcher: parts.next()?.parse().ok()?,
        })
    }

    /// The run in `dir` to which this launch belongs: the job's latest where the rank is free, or
    /// else a new one.
    pub fn claim(&self, dir: &Path) -> io::Result<PathBuf> {
        fs::create_dir_all(dir)?;
        if let Some(run) = self.claimed(dir) {
            return Ok(run);
        }
        let runs = runs(dir)?;
        let of_this_job = runs.iter().rfind(|(_, run)| holds(&run.join("job"), self.job));
        let mut number = of_this_job.or(runs.last()).map_or(1, |(number, _)| *number);
        loop {
            let run = dir.join(format!("run-{number}"));
            fs::create_dir_all(&run)?;
            if take(&run.join("job"), self.job)? && take(&self.link_in(&run), self.launcher)? {
                return Ok(run);
            }
            number += 1;
        }
    }

    /// The run that a process of this launch has claimed already.
    pub fn claimed(&self, dir: &Path) -> Option<PathBuf> {
        let mut runs = runs(dir).ok()?.into_iter().map(|(_, run)| run);
        runs.rfind(|run| holds(&self.link_in(run), self.launcher))
    }

    /// Gives back a run in which nothing was started, unless other ranks are in it.
    pub fn withdraw(&self, run: &Path) {
        let _ = fs::remove_file(self.link_in(run));
        if self.job == self.launcher {
            let _ = fs::remove_file(run.join("job")).and_then(|()| fs::remove_dir(run));
        }
    }

    fn link_in(&self, run: &Path) -> PathBuf {
        run.join(format!("rank-{}.claim", self.rank))
    }

    pub fn write_outcome(&self, run: &Path, outcome: &Outcome) -> io::Result<()> {
        let path = run.join(format!("rank-{}.json", self.rank));
        let partial = path.with_extension("partial");
        fs::write(&partial, Record::take(run, outcome.clone())?.to_bytes())?;
        fs::rename(partial, path)
    }

    /// Whether this launcher is the one to act for the whole job, now that all ranks have ended.
    pub fn is_last(&self, run: &Path, ranks: u32) -> io::Result<bool> {
        Ok(outcome_files(run)?.len() >= ranks as usize && take(&run.join("last"), self.launcher)?)
    }
}

/// MPICH's launcher names its job nowhere but in the arguments of its proxy on each host.
fn hydra_port() -> Option<Vec<u8>> {
    const GENERATIONS: usize = 8;
    env::var_os("PMI_RANK")?;
    let parent = |pid: &u32| {
        let status = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
        status.rsplit(')').next()?.split_whitespace().nth(1)?.parse().ok()
    };
    std::iter::successors(parent(&std::process::id()), parent).take(GENERATIONS).find_map(|pid| {
        let line = fs::read(format!("/proc/{pid}/cmdline")).ok()?;
        let mut words = line.split(|byte| *byte == 0);
        words.next().filter(|program| program.ends_with(b"hydra_pmi_proxy"))?;
        // Only the port: Hydra may name the launcher's host differently to each proxy.
        Some(
            words
                .skip_while(|word| *word != b"--control-port")
                .nth(1)?
                .rsplit(|byte| *byte == b':')
                .next()?
                .to_vec(),
        )
    })
}

fn holds(link: &Path, id: u64) -> bool {
    fs::read_link(link).is_ok_and(|text| text.as_os_str() == id.to_string().as_str())
}

fn take(link: &Path, id: u64) -> io::Result<bool> {
    match std::os::unix::fs::symlink(id.to_string(), link) {
        Ok(()) => Ok(true),
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(holds(link, id)),
        Err(error) => Err(error),
    }
}

/// The runs in `dir` with their numbers, oldest first.
pub fn runs(dir: &Path) -> io::Result<Vec<(u64, PathBuf)>> {
    let mut runs = Vec::new();
    for entry in fs::read_dir(dir)? {
        let entry = entry?;
        let name = entry.file_name();
        if let Some(number) = name.to_str().and_then(|name| name.strip_prefix("run-")?.parse::<u32>().ok()) {
            runs.push((number.into(), entry.path()));
        }
    }
    runs.sort();
    Ok(runs)
}

/// Whether `dir` is a run, perhaps one copied without its links.
pub fn is_run(dir: &Path) -> bool {
    dir.join("job").is_symlink() || files_with(dir, EVENTS_EXTENSION).is_ok_and(|files| !files.is_empty())
}

/// The files of a run that have this extension, sorted. Folders are none, nor are the notes that macOS adds to a copy.
pub fn files_with(run: &Path, extension: &str) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(run)? {
        let entry = entry?;
        let path = entry.path();
        if path.extension().is_some_and(|found| found == extension)
            && !entry.file_name().as_encoded_bytes().starts_with(b"._")
            && entry.file_type().is_ok_and(|kind| kind.is_file() || kind.is_symlink())
        {
            files.push(path);
        }
    }
    files.sort();
    Ok(files)
}

pub fn outcome_files(run: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = files_with(run, "json")?;
    files.retain(|path| outcome::rank_of(path).is_some());
    Ok(files)
}

/// Takes what is no plain file as absent: a pipe would wait for its writer, and a device may never end.
pub(crate) fn open_plain(path: &Path) -> io::Result<fs::File> {
    if path.metadata()?.is_file() { fs::File::open(path) } else { Err(io::ErrorKind::NotFound.into()) }
}

/// An outcome or a summary, unless it is past their limit.
pub fn read_side_file(path: &Path) -> Option<Vec<u8>> {
    let (file, mut bytes) = (open_plain(path).ok()?, Vec::new());
    let length =
        file.metadata().ok().map(|file| file.len()).filter(|length| *length <= limits::SIDE_FILE_BYTES)?;
    bytes.reserve(length as usize);
    file.take(length).read_to_end(&mut bytes).ok().map(|_| bytes)
}

/// The bytes by which a copy of an `.events` file is known. They hold the checksum of the process's own definition.
pub fn fingerprint(events: &Path) -> Option<[u8; 128]> {
    let mut head = [0; 128];
    open_plain(events).ok()?.read_exact(&mut head).ok()?;
    head.starts_with(crate::chunk::FILE_MAGIC).then_some(head)
}

pub fn host_name() -> String {
    String::from_utf8_lossy(&fs::read("/proc/sys/kernel/hostname").unwrap_or_default()).trim().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 32, ..crate::seeded() })]

        #[test]
        fn interleaved_jobs_get_a_run_each(
            order in Just((0..12).collect::<Vec<u64>>()).prop_shuffle(),
        ) {
            let dir = tempfile::tempdir().unwrap();
            let mut run_of_job = std::collections::HashMap::new();
            for launcher in order {
                let launch = Launch { job: launcher / 4, rank: launcher as u32 % 4, launcher };
                prop_assert_eq!(Launch::from_text(&launch.to_text()), Some(launch));
                let run = launch.claim(dir.path()).unwrap();
                prop_assert_eq!(&launch.claim(dir.path()).unwrap(), &run);
                prop_assert_eq!(&*run_of_job.entry(launch.job).or_insert(run.clone()), &run);
            }
            prop_assert_eq!(runs(dir.path()).unwrap().len(), 3);
        }
    }
}
