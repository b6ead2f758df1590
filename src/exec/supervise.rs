//! Passing signals on to a program, and leaving none of its processes behind.

use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use madlab_loader::LIFELINE;
use madlab_syscalls::Interceptor;
use rustix::fs::{CWD, Mode, OFlags};
use rustix::process::{self, Pid, Signal, WaitOptions};
use signal_hook::consts::{SIGALRM, SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithOrigin;
use signal_hook::low_level::siginfo::Cause;

use super::child::{Child, Prepared};
use super::error::ExecError;
use super::processes::children;
use super::watch;
use crate::process::{raise_descriptor_limit, unless_ignored};

/// A process that the program left running has this long to end after SIGTERM.
const GRACE: Duration = Duration::from_secs(2);
/// One that survives SIGKILL for this long is stuck in the kernel, and is not waited for.
const KILL_WAIT: Duration = Duration::from_secs(4);
const POLL_PAUSE: Duration = Duration::from_millis(10);

pub(super) struct Supervisor {
    signals: SignalsInfo<WithOrigin>,
}

impl Supervisor {
    /// Starts to catch signals. They are queued until the program runs.
    pub fn new() -> Result<Self, ExecError> {
        let always = [SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGCHLD];
        let signals = SignalsInfo::new(unless_ignored([SIGHUP]).chain(always));
        Ok(Self { signals: signals.map_err(ExecError::system("catch signals"))? })
    }

    pub fn run(mut self, mut program: Prepared) -> Result<ExitStatus, ExecError> {
        // A daemon that leaves its parent then becomes our child, and not init's.
        process::set_child_subreaper(Some(process::getpid()))
            .map_err(ExecError::system("become a subreaper"))?;
        program.interceptor.iter().for_each(Interceptor::include_orphans);
        #[allow(unsafe_code)]
        // SAFETY: the closure makes one system call, which is safe between `fork` and `exec`.
        unsafe {
            program
                .command
                .pre_exec(|| Ok(process::set_parent_process_death_signal(Some(Signal::KILL))?));
        }
        let _lifeline = open_lifeline(program.host.library.path())
            .map_err(ExecError::system("make a FIFO in the temporary directory"))?;
        let mut child = Child::spawn(program)?;
        // This comes after the start, so that the program keeps the limit that the user set.
        raise_descriptor_limit();
        let ended = self.wait_for(&mut child);
        let lab_has_gone = matches!(ended, Err(ExecError::LabGone));
        end_all_children(if lab_has_gone { watch::GRACE } else { GRACE });
        ended
    }

    fn wait_for(&mut self, child: &mut Child) -> Result<ExitStatus, ExecError> {
        loop {
            if let Some(status) = child.try_wait()? {
                return Ok(status);
            }
            for origin in self.signals.wait() {
                // The kernel sends a terminal's signals to the program as well as to us.
                let is_from_terminal = origin.cause == Cause::Kernel;
                match Signal::from_named_raw(origin.signal) {
                    Some(Signal::CHILD) => reap_orphans(child.pid()),
                    Some(signal) if !is_from_terminal => {
                        tracing::debug!(signal = origin.signal, "passed a signal on");
                        _ = process::kill_process(child.pid(), signal);
                    }
                    Some(_) | None => {}
                }
            }
        }
    }
}

/// The only writing end of the FIFO by which those that use a device die if this process is killed.
fn open_lifeline(library: &Path) -> rustix::io::Result<OwnedFd> {
    let (path, mode) = (library.with_file_name(LIFELINE), Mode::from_raw_mode(0o644));
    rustix::fs::mkfifoat(CWD, &path, mode)?;
    let writer = rustix::fs::open(&path, OFlags::RDWR | OFlags::CLOEXEC, Mode::empty())?;
    // The umask may have narrowed the mode, and root's program may go on as another user.
    rustix::fs::fchmod(&writer, mode).map(|()| writer)
}

/// Reaps the children other than the program that have ended.
fn reap_orphans(program: Pid) {
    for orphan in children().into_iter().filter(|&child| child != program) {
        _ = process::waitpid(Some(orphan), WaitOptions::NOHANG);
    }
}

/// Ends our children, and theirs as they become ours.
fn end_all_children(grace: Duration) {
    let started = Instant::now();
    let mut terminated = Vec::new();
    while started.elapsed() < grace + KILL_WAIT {
        match process::wait(WaitOptions::NOHANG) {
            Ok(Some(_reaped)) => continue,
            Ok(None) => {}
            Err(_no_children) => return,
        }
        for child in children() {
            if started.elapsed() > grace {
                _ = process::kill_process(child, Signal::KILL);
            } else if !terminated.contains(&child) {
                tracing::info!(
                    pid = child.as_raw_nonzero(),
                    "ending what the program left running"
                );
                terminated.push(child);
                _ = process::kill_process(child, Signal::TERM);
            }
        }
        std::thread::sleep(POLL_PAUSE);
    }
}
