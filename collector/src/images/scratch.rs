//! The files and processes of the makers' tools, none of which may outlast an interrupt.

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use std::io;
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use tempfile::TempDir;

#[derive(Default)]
pub struct Scratch(Arc<Mutex<InUse>>);

#[derive(Default)]
struct InUse {
    folder: Option<TempDir>,
    running: Vec<Pid>,
}

fn lock(in_use: &Mutex<InUse>) -> MutexGuard<'_, InUse> {
    in_use.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Scratch {
    /// Makes something in a temporary folder, which is made at the first need.
    pub fn make<T>(&self, make: impl FnOnce(PathBuf) -> io::Result<T>) -> io::Result<T> {
        let mut in_use = lock(&self.0);
        let folder = in_use.folder.take().map_or_else(tempfile::tempdir, Ok)?;
        make(in_use.folder.insert(folder).path().to_owned())
    }

    pub fn output(&self, command: &mut Command) -> io::Result<Output> {
        let mut in_use = lock(&self.0);
        let child = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let pid = Pid::from_raw(child.id() as i32);
        in_use.running.push(pid);
        drop(in_use);
        let output = child.wait_with_output();
        lock(&self.0).running.retain(|other| *other != pid);
        output
    }

    /// What to call just before the process ends. Threads that then need a tool wait for that end.
    pub fn on_interrupt(&self) -> impl FnOnce() + Send + use<> {
        /// A tool may finish a file as it is killed.
        const ATTEMPTS: usize = 4;
        let in_use = Arc::downgrade(&self.0);
        move || {
            let Some(in_use) = in_use.upgrade() else { return };
            let held = lock(&in_use);
            held.running.iter().for_each(|pid| _ = kill(*pid, Signal::SIGKILL));
            if let Some(folder) = &held.folder {
                let _ = (0..ATTEMPTS).find(|_| std::fs::remove_dir_all(folder).is_ok());
            }
            std::mem::forget(held);
        }
    }
}
