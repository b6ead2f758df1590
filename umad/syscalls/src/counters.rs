//! The counters that a program keeps open. As in sysfs, each read from the start gives a new value.

use std::os::fd::{AsFd, RawFd};

use madlab_umad::device::StandIn;
use rustc_hash::FxHashMap;
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;

use crate::caller::{Caller, Identity};
use crate::calls::DescriptorOperation;

/// Nothing tells when a counter is closed, so they are looked for when there are this many at least.
const FEWEST_TO_PRUNE: usize = 1024;

#[derive(Debug, Default)]
pub struct Counters {
    /// By their files in memory, each with the process and the descriptor that it was opened as.
    open: FxHashMap<Identity, (StandIn, Caller, RawFd)>,
    left_by_last_pruning: usize,
}

impl Counters {
    pub fn add(&mut self, stand_in: StandIn, caller: Caller, fd: RawFd) {
        if self.open.len() >= FEWEST_TO_PRUNE.max(2 * self.left_by_last_pruning) {
            self.open.retain(|&file, (_, process, fd)| process.file(*fd) == Some(file));
            self.left_by_last_pruning = self.open.len();
        }
        if let Some((file, process)) = caller.file(fd).zip(caller.process()) {
            self.open.insert(file, (stand_in, process, fd));
        }
    }

    /// Brings `file` up to date, if it is a counter that is about to be read from its start.
    pub fn prepare(
        &self,
        caller: Caller,
        fd: RawFd,
        file: Identity,
        operation: DescriptorOperation,
    ) -> Result<(), Errno> {
        let Some((stand_in, ..)) = self.open.get(&file) else { return Ok(()) };
        let offset = match operation {
            DescriptorOperation::ReadAt(offset) => Some(offset),
            DescriptorOperation::Read(_) | DescriptorOperation::ReadParts(_) => {
                caller.open_file(fd).map(|open| open.position)
            }
            _ => None,
        };
        if offset != Some(0) {
            return Ok(());
        }
        let flags = OFlags::WRONLY | OFlags::CLOEXEC | OFlags::NONBLOCK;
        let own = rustix::fs::open(caller.link_to(fd), flags, Mode::empty())?;
        // Another thread may have put some other file there since, which must not be written.
        if crate::caller::identity(rustix::fs::fstat(&own)?) != file {
            return Ok(());
        }
        stand_in.refresh(own.as_fd())
    }
}
