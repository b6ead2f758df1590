//! Ending the program's processes when nobody serves their calls any more.
//!
//! They could open no file from then on, and one that polls a device would never wake. So each holds
//! the reading end of a pipe, for which it has asked to get SIGKILL. The kernel sends that when the
//! one writing end is closed, even if `exec` itself has been killed.

use std::os::fd::{AsFd, OwnedFd, RawFd};
use std::path::Path;

use madlab_loader::{LIFELINE, kill_at_hang_up};
use rustc_hash::{FxHashMap, FxHashSet};
use rustix::fs::{Mode, OFlags};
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
    /// For each process that has opened a device under a nested `exec`, an end of that one's FIFO.
    nested: FxHashMap<Caller, OwnedFd>,
}

impl Lifeline {
    pub fn new(descriptor: RawFd) -> Result<Self, Errno> {
        let (_, writer) = pipe_with(PipeFlags::CLOEXEC)?;
        let pipe = identity(rustix::fs::fstat(&writer)?);
        Ok(Self {
            descriptor,
            writer,
            pipe,
            seen: FxHashSet::default(),
            nested: FxHashMap::default(),
        })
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

    /// Has the caller's process die with the nested `exec` whose directory is `root`, too. It would
    /// otherwise keep its device, and a subnet manager would go on managing the lab.
    pub fn tie_to_nested(&mut self, caller: Caller, root: &Path) {
        self.nested.retain(|process, _| process.parent_and_start().is_some());
        let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        // Only an `exec` that ends all its program's processes has the FIFO.
        if let Some(process) = caller.process()
            && let Ok(reader) = rustix::fs::open(root.join(LIFELINE), flags, Mode::empty())
            && kill_at_hang_up(reader.as_fd(), process.0).is_ok()
        {
            self.nested.insert(process, reader);
        }
    }

    fn reader_that_kills(&self, process: Caller) -> Result<OwnedFd, Errno> {
        let reader = reopen(&self.writer, OFlags::RDONLY | OFlags::NONBLOCK)?;
        kill_at_hang_up(reader.as_fd(), process.0).map_err(errno_of)?;
        Ok(reader)
    }
}
