//! A process's two files.
//!
//! No descriptor is kept: the program may close it, and then get its number for a file of its own.

use crate::lifecycle::{self, Destination};
use crate::os::manners::{Unnoticed, discard_signal_of};
use offscope_trace::live::Departure;
use offscope_trace::{chunk, folder};
use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

pub struct Files {
    pub events: PathBuf,
    events_length: u64,
    live: PathBuf,
    live_length: u64,
}

impl Files {
    pub fn create(destination: &Destination) -> io::Result<Self> {
        let run = match destination {
            Destination::Run(run) => run.clone(),
            Destination::Folder { dir, launch, .. } => launch.claim(dir)?,
        };
        if matches!(destination, Destination::Folder { named: false, .. })
            && lifecycle::setup().rank.unwrap_or(0) == 0
        {
            lifecycle::say(&format!("tracing to {}", run.display()));
        }
        let events = images(&run).find(|path| !path.exists()).unwrap_or_default();
        File::create_new(&events)?;
        let live = events.with_extension(folder::LIVE_EXTENSION);
        let mut files = Self { events, events_length: 0, live, live_length: 0 };
        files.append(&[&chunk::file_header()]).inspect_err(|_| drop(fs::remove_file(&files.events)))?;
        Ok(files)
    }

    /// Appends all of the parts or none.
    pub fn append(&mut self, parts: &[&[u8]]) -> io::Result<()> {
        let file = File::options().write(true).open(&self.events)?;
        let written = parts.iter().try_fold(self.events_length, |at, part| {
            file.write_all_at(part, at).map(|()| at + part.len() as u64)
        });
        self.events_length = written.inspect_err(|error| {
            discard_signal_of(error);
            let _ = file.set_len(self.events_length);
        })?;
        Ok(())
    }

    /// Adds zeros to the live file, and maps them for ever.
    pub fn grow_live(&mut self, bytes: usize) -> io::Result<&'static mut [u8]> {
        let file = File::options()
            .read(true)
            .write(true)
            .create(self.live_length == 0)
            .truncate(false)
            .open(&self.live)?;
        // The blocks are claimed now: a store into a hole would raise SIGBUS on a full disk.
        // SAFETY: the descriptor is open.
        let code = unsafe { libc::posix_fallocate(file.as_raw_fd(), self.live_length as i64, bytes as i64) };
        if code != 0 {
            let error = io::Error::from_raw_os_error(code);
            discard_signal_of(&error);
            let _ = file.set_len(self.live_length);
            return Err(error);
        }
        // SAFETY: the file is this process's own, and each part of it is mapped once.
        let map = unsafe { memmap2::MmapOptions::new().offset(self.live_length).len(bytes).map_mut(&file) }?;
        self.live_length += bytes as u64;
        Ok(Box::leak(Box::new(map)).as_mut())
    }

    pub fn remove_live(&self) {
        let _ = fs::remove_file(&self.live);
    }
}

/// Names for the traces of this process: `exec` starts the next. Its start time tells it from
/// others that have had its id.
fn images(run: &Path) -> impl Iterator<Item = PathBuf> {
    let status = fs::read_to_string("/proc/self/stat").unwrap_or_default();
    let start_time =
        status.rsplit(')').next().and_then(|fields| fields.split_whitespace().nth(19)).unwrap_or("0");
    let (rank, host) = (folder::prefix(lifecycle::setup().rank), folder::host_name().replace('/', "_"));
    let stem = format!("{rank}{host}-{}-{start_time}", std::process::id());
    (0..).map(move |image| run.join(format!("{stem}-{image}.{}", folder::EVENTS_EXTENSION)))
}

/// Marks the trace of the program that this process ran before, if there is one.
pub fn note_exec(destination: &Destination) {
    let _unnoticed = Unnoticed::new();
    let run = match destination {
        Destination::Run(run) => Some(run.clone()),
        Destination::Folder { dir, launch, .. } => launch.claimed(dir),
    };
    let Some(run) = run else { return };
    // A library's constructor may have started this image's own trace already.
    let own = usize::from(super::started().is_some());
    let traces: Vec<_> = images(&run).take_while(|path| path.exists()).collect();
    if let Some(earlier) = traces.iter().rev().nth(own)
        && let Ok(live) = File::options().write(true).open(earlier.with_extension(folder::LIVE_EXTENSION))
    {
        let _ = live
            .write_all_at(
                Departure::Exec.to_words(lifecycle::started()).map(u64::to_le_bytes).as_flattened(),
                0,
            )
            .inspect_err(discard_signal_of);
    }
}
