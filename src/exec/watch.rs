//! Ending a program when its lab has gone.
//!
//! Its devices then give EIO for good. OpenSM takes that for a passing fault, and logs it without
//! pause until the disk is full.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::thread::JoinHandle;
use std::time::Duration;

use rustix::event::{EventfdFlags, PollFd, PollFlags, Timespec, eventfd, poll};
use rustix::io::retry_on_intr;
use rustix::process::{Pid, Signal, kill_process};

/// The program has this long to report the loss itself, and as long again to end after SIGTERM.
pub(super) const GRACE: Duration = Duration::from_millis(200);

/// A thread that waits for the server to hang up. Call [`Watch::stop`] before the program is
/// reaped, since its process id may then be given to another.
#[derive(Debug)]
pub(super) struct Watch {
    stop: OwnedFd,
    thread: JoinHandle<LabState>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum LabState {
    Running,
    Gone,
}

impl Watch {
    /// Each connection leads to the server of one of the host's labs, and is used for nothing else.
    pub fn start(connections: Vec<OwnedFd>, program: Pid) -> io::Result<Self> {
        let stop = eventfd(0, EventfdFlags::CLOEXEC)?;
        let stopped = stop.try_clone()?;
        let watch = move || watch(&connections, stopped.as_fd(), program);
        Ok(Self { stop, thread: std::thread::Builder::new().spawn(watch)? })
    }

    pub fn stop(self) -> LabState {
        _ = rustix::io::write(&self.stop, &1u64.to_ne_bytes());
        self.thread.join().unwrap_or(LabState::Running)
    }
}

fn watch(connections: &[OwnedFd], stop: BorrowedFd<'_>, program: Pid) -> LabState {
    // A hang-up is reported without being asked for.
    let mut watched = vec![PollFd::new(&stop, PollFlags::IN)];
    watched.extend(connections.iter().map(|lab| PollFd::new(lab, PollFlags::empty())));
    _ = retry_on_intr(|| poll(&mut watched, None));
    if watched[1..].iter().all(|lab| lab.revents().is_empty()) {
        return LabState::Running;
    }
    tracing::warn!(pid = program.as_raw_nonzero(), "the lab has gone, so its program is ended");
    let grace = Timespec::try_from(GRACE).ok();
    for signal in [Signal::TERM, Signal::KILL] {
        let has_ended = retry_on_intr(|| poll(&mut watched[..1], grace.as_ref())) == Ok(1);
        if !has_ended {
            _ = kill_process(program, signal);
        }
    }
    LabState::Gone
}
