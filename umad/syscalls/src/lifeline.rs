//! Ending the program's processes when nobody serves their calls any more.
//!
//! They could open no file from then on, and one that polls a device would never wake. So each holds
//! the reading end of a pipe, for which it has asked to get SIGKILL. The kernel sends that when the
//! one writing end is closed, even if `exec` itself has been killed.

use std::os::fd::{AsFd, OwnedFd, RawFd};

use madlab_loader::kill_at_hang_up;
use rustc_hash::FxHashSet;
use rustix::fs::OFlags;
use rustix::io::Errno;
use rustix::pipe::{PipeFlags, pipe_with};

use crate::caller::{Caller, Identity, identity};
use crate::doorbell::reopen;
use crate::errno_of;
use crate::listener::{Listener, Stopped};

/// Threads are forgotten when there are this many, which is long before their ids are used again.
const MOST_THREADS: usize = 4096;

#[derive(Debug)]
pub struct Lifeline {
    /// The number that the reading end has in each process.
    pub descriptor: RawFd,
    writer: OwnedFd,
    pipe: Identity,
    /// The threads whose processes have been given one.
    seen: FxHashSet<Caller>,
}

impl Lifeline {
    pub fn new(descriptor: RawFd) -> Result<Self, Errno> {
        let (_, writer) = pipe_with(PipeFlags::CLOEXEC)?;
        let pipe = identity(rustix::fs::fstat(&writer)?);
        Ok(Self { descriptor, writer, pipe, seen: FxHashSet::default() })
    }

    /// [`Lifeline::tie`], if this is the thread's first call.
    pub fn tie_if_new(&mut self, listener: &Listener, stopped: &Stopped) {
        if self.seen.len() == MOST_THREADS {
            self.seen.clear();
        }
        if self.seen.insert(stopped.caller) {
            self.tie(listener, stopped);
        }
    }

    /// Gives the caller's process a reading end of its own, in the place of one that it has inherited.
    /// A process that has another file at that number, or may not have one there, goes without.
    pub fn tie(&self, listener: &Listener, stopped: &Stopped) {
        let is_free = stopped.caller.file(self.descriptor).is_none_or(|file| file == self.pipe);
        if let Some(process) = stopped.caller.process().filter(|_| is_free)
            && let Ok(reader) = self.reader_that_kills(process)
        {
            _ = listener.give(stopped, reader.as_fd(), Some(self.descriptor), 0);
        }
    }

    fn reader_that_kills(&self, process: Caller) -> Result<OwnedFd, Errno> {
        let reader = reopen(&self.writer, OFlags::RDONLY | OFlags::NONBLOCK)?;
        kill_at_hang_up(reader.as_fd(), process.0).map_err(errno_of)?;
        Ok(reader)
    }
}
