//! Stands between a launcher and its program without either noticing.

use nix::sys::resource::{Resource, setrlimit};
use nix::sys::signal::{SigHandler, SigSet, SigmaskHow, Signal, signal};
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};

/// Those that launchers and users send to a program.
const FORWARDED: [Signal; 7] = [
    Signal::SIGHUP,
    Signal::SIGINT,
    Signal::SIGQUIT,
    Signal::SIGTERM,
    Signal::SIGUSR1,
    Signal::SIGUSR2,
    Signal::SIGALRM,
];

pub struct Child {
    process: std::process::Child,
    awaited: SigSet,
    original_mask: SigSet,
}

impl Child {
    pub fn start(mut command: Command) -> io::Result<Self> {
        let awaited: SigSet = FORWARDED.into_iter().chain([Signal::SIGCHLD]).collect();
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
                nix::sys::prctl::set_pdeathsig(Signal::SIGKILL)?;
                Ok(original_mask.thread_set_mask()?)
            });
        }
        Ok(Self { process: command.spawn()?, awaited, original_mask })
    }

    pub fn id(&self) -> u32 {
        self.process.id()
    }

    /// Waits for the program alone, not for what it leaves in the background.
    pub fn wait(mut self) -> io::Result<ExitStatus> {
        loop {
            if let Some(status) = self.process.try_wait()? {
                // A signal that the program has dealt with must not also end us.
                while self.next_signal(Some(&libc::timespec { tv_sec: 0, tv_nsec: 0 })).is_some() {}
                self.original_mask.thread_set_mask()?;
                return Ok(status);
            }
            // The terminal's signals come from the kernel, and the program has had them already.
            // A hang-up alone goes only to the session's leader.
            let is_leader = nix::unistd::getsid(None) == Ok(nix::unistd::getpid());
            if let Some(info) = self.next_signal(None)
                && info.si_signo != libc::SIGCHLD
                && (info.si_code != libc::SI_KERNEL || info.si_signo == libc::SIGALRM || (info.si_signo == libc::SIGHUP && is_leader))
                // SAFETY: a signal from a process names its sender; otherwise the field is zero.
                && unsafe { info.si_pid() } != self.id() as i32
            {
                let _ = nix::sys::signal::kill(
                    nix::unistd::Pid::from_raw(self.id() as i32),
                    Signal::try_from(info.si_signo)?,
                );
            }
        }
    }

    fn next_signal(&self, timeout: Option<&libc::timespec>) -> Option<libc::siginfo_t> {
        // SAFETY: the structure is plain data, and the pointers are live or null.
        unsafe {
            let mut info = std::mem::zeroed();
            (libc::sigtimedwait(
                self.awaited.as_ref(),
                &mut info,
                timeout.map_or(std::ptr::null(), std::ptr::from_ref),
            ) > 0)
                .then_some(info)
        }
    }
}

/// Dies by the program's signal, or returns its exit status.
pub fn end_like(status: ExitStatus) -> i32 {
    let Some(number) = status.signal() else { return status.code().unwrap_or(crate::FAILURE) };
    // A core file of ours would replace the program's.
    let _ = setrlimit(Resource::RLIMIT_CORE, 0, 0);
    let _ = nix::sys::prctl::set_dumpable(false);
    let _ = SigSet::all().thread_unblock();
    // SAFETY: this only restores the default action, and raises the signal.
    unsafe {
        libc::signal(number, libc::SIG_DFL);
        libc::raise(number);
    }
    128 + number
}
