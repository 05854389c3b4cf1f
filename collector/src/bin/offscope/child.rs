//! Stands between a launcher and its program without either noticing.

use nix::sys::prctl;
use nix::sys::resource::{Resource, setrlimit};
use nix::sys::signal::{SigHandler, SigSet, SigmaskHow, Signal, signal};
use nix::unistd::{ForkResult, Pid, fork, getpgid, getpgrp};
use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::time::Duration;

/// A shell stops and continues this process itself. All other signals are the program's.
const JOB_CONTROL: [Signal; 4] = [Signal::SIGTSTP, Signal::SIGTTIN, Signal::SIGTTOU, Signal::SIGCONT];

/// How long a launcher may take to get round all the processes of a job with a signal.
const ROUND_OF_SIGNALS: Duration = Duration::from_millis(20);

pub struct Child {
    process: std::process::Child,
    awaited: SigSet,
    original_mask: SigSet,
    witness: Option<Witness>,
}

impl Child {
    pub fn start(mut command: Command) -> io::Result<Self> {
        let mut awaited = SigSet::all();
        JOB_CONTROL.into_iter().for_each(|signal| awaited.remove(signal));
        let original_mask = awaited.thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
        // SAFETY: no handler functions are involved, and between fork and exec the closure makes
        // only system calls.
        unsafe {
            // With SIGCHLD ignored there would be no status; the other two would end us in the program's place.
            let ours = [
                (Signal::SIGCHLD, SigHandler::SigDfl),
                (Signal::SIGPIPE, SigHandler::SigIgn),
                (Signal::SIGXFSZ, SigHandler::SigIgn),
            ];
            let inherited =
                ours.map(|(which, handler)| (which, signal(which, handler).unwrap_or(SigHandler::SigDfl)));
            command.pre_exec(move || {
                for (which, handler) in inherited {
                    signal(which, handler)?;
                }
                // A SIGKILL for us was meant for the program, and cannot be passed on.
                prctl::set_pdeathsig(Signal::SIGKILL)?;
                Ok(original_mask.thread_set_mask()?)
            });
        }
        let witness = Witness::start().ok();
        Ok(Self { process: command.spawn()?, awaited, original_mask, witness })
    }

    pub fn id(&self) -> u32 {
        self.process.id()
    }

    /// Waits for the program alone, not for what it leaves in the background.
    pub fn wait(mut self) -> io::Result<ExitStatus> {
        let program = Pid::from_raw(self.id() as i32);
        loop {
            if let Some(status) = self.process.try_wait()? {
                // A signal that the program has dealt with must not also end us.
                while next_signal(&self.awaited, Some(Duration::ZERO)).is_some() {}
                self.original_mask.thread_set_mask()?;
                return Ok(status);
            }
            let Some(info) = next_signal(&self.awaited, None).filter(|info| info.si_signo != libc::SIGCHLD)
            else {
                continue;
            };
            let to_all =
                self.witness.as_mut().is_some_and(|witness| witness.also_got(info.si_signo).unwrap_or(false));
            let has_it = to_all && getpgid(Some(program)) == Ok(getpgrp());
            // SAFETY: a signal from a process names its sender, and the program is not yet reaped.
            unsafe {
                if !has_it && info.si_pid() != program.as_raw() {
                    libc::kill(program.as_raw(), info.si_signo);
                }
            }
        }
    }
}

/// A signal does not tell whether it was sent to this process or to its whole group, in which
/// case the program has it already. An idle process in the group, which no one names, does tell.
struct Witness {
    line: UnixStream,
    pid: Pid,
}

impl Witness {
    /// The caller has blocked the signals.
    fn start() -> io::Result<Self> {
        let (line, mut theirs) = UnixStream::pair()?;
        // SAFETY: the child makes only system calls.
        if let ForkResult::Parent { child } = unsafe { fork() }? {
            return Ok(Self { line, pid: child });
        }
        drop(line);
        let _ = prctl::set_name(c"signal-witness");
        let mut number = [0];
        while theirs.read_exact(&mut number).is_ok() {
            let mut only = *SigSet::empty().as_ref();
            // SAFETY: the set is initialised.
            let only = unsafe {
                libc::sigaddset(&mut only, number[0].into());
                SigSet::from_sigset_t_unchecked(only)
            };
            let _ = theirs.write_all(&[next_signal(&only, Some(ROUND_OF_SIGNALS)).is_some().into()]);
        }
        // SAFETY: this only ends the process.
        unsafe { libc::_exit(0) }
    }

    fn also_got(&mut self, signal: i32) -> io::Result<bool> {
        let mut answer = [0];
        self.line.write_all(&[signal as u8])?;
        self.line.read_exact(&mut answer)?;
        Ok(answer == [1])
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        let _ = nix::sys::signal::kill(self.pid, Signal::SIGKILL);
        let _ = nix::sys::wait::waitpid(self.pid, None);
    }
}

fn next_signal(set: &SigSet, timeout: Option<Duration>) -> Option<libc::siginfo_t> {
    let timeout = timeout
        .map(|time| libc::timespec { tv_sec: time.as_secs() as i64, tv_nsec: time.subsec_nanos().into() });
    // SAFETY: the structure is plain data, and the pointers are live or null.
    unsafe {
        let mut info = std::mem::zeroed();
        (libc::sigtimedwait(
            set.as_ref(),
            &mut info,
            timeout.as_ref().map_or(std::ptr::null(), std::ptr::from_ref),
        ) > 0)
            .then_some(info)
    }
}

/// Dies by the program's signal, or returns its exit status.
pub fn end_like(status: ExitStatus) -> i32 {
    let Some(number) = status.signal() else { return status.code().unwrap_or(crate::FAILURE) };
    // A core file of ours would replace the program's.
    let _ = setrlimit(Resource::RLIMIT_CORE, 0, 0);
    let _ = prctl::set_dumpable(false);
    let _ = SigSet::all().thread_unblock();
    // SAFETY: this only restores the default action, and raises the signal.
    unsafe {
        libc::signal(number, libc::SIG_DFL);
        libc::raise(number);
    }
    128 + number
}
