//! The counters that a program keeps open. As in sysfs, each read from the start gives a new value.

use std::os::fd::{AsFd, OwnedFd, RawFd};
use std::path::{Path, PathBuf};

use madlab_umad::device::StandIn;
use rustc_hash::FxHashMap;
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;

use crate::caller::{Caller, Identity, identity};
use crate::calls::DescriptorOperation;
use crate::doorbell::reopen;
use crate::files::write_status;
use crate::listener::Verdict;

/// Nothing tells when a counter is closed, so they are looked for when there are this many at least.
const FEWEST_TO_PRUNE: usize = 1024;

#[derive(Debug, Default)]
pub struct Counters {
    /// By their files in memory.
    open: FxHashMap<Identity, Counter>,
    left_by_last_pruning: usize,
}

#[derive(Debug)]
struct Counter {
    stand_in: StandIn,
    path: PathBuf,
    /// The process and the descriptor that it was opened as.
    holder: (Caller, RawFd),
}

impl Counters {
    pub fn add(&mut self, stand_in: StandIn, path: &Path, caller: Caller, fd: RawFd) {
        if self.open.len() >= FEWEST_TO_PRUNE.max(2 * self.left_by_last_pruning) {
            self.open.retain(|&file, Counter { holder: (process, fd), .. }| {
                process.file(*fd) == Some(file)
            });
            self.left_by_last_pruning = self.open.len();
        }
        if let Some((file, process)) = caller.file(fd).zip(caller.process()) {
            self.open.insert(file, Counter { stand_in, path: path.into(), holder: (process, fd) });
        }
    }

    /// Does what a call on `file` needs if that is a counter. The kernel does the reading itself.
    pub fn serve(
        &self,
        caller: Caller,
        fd: RawFd,
        file: Identity,
        operation: DescriptorOperation,
    ) -> Result<Verdict, Errno> {
        let Some(Counter { stand_in, path, .. }) = self.open.get(&file) else {
            return Ok(Verdict::Continue);
        };
        let offset = match operation {
            DescriptorOperation::ReadAt(offset) => Some(offset),
            DescriptorOperation::Read(_) | DescriptorOperation::ReadParts(_) => {
                caller.open_file(fd).map(|open| open.position)
            }
            // `cp` refuses a file that is not the one at its path.
            DescriptorOperation::Status(buffer) => return write_status(caller, path, buffer),
            _ => None,
        };
        if offset != Some(0) {
            return Ok(Verdict::Continue);
        }
        if let Some(own) = open_to_write(&caller.link_to(fd), file)? {
            stand_in.refresh(own.as_fd())?;
        }
        Ok(Verdict::Continue)
    }
}

/// Opens what a descriptor's link leads to, if that still is `file`. Another thread may have put any
/// file there since, and merely to open a device with this process's rights can set it going.
fn open_to_write(link: &Path, file: Identity) -> Result<Option<OwnedFd>, Errno> {
    let found = rustix::fs::open(link, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
    let is_same = identity(rustix::fs::fstat(&found)?) == file;
    is_same.then(|| reopen(&found, OFlags::WRONLY)).transpose()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_has_taken_a_counters_place_is_not_opened() {
        let counter = tempfile::NamedTempFile::new().unwrap();
        let file = identity(rustix::fs::fstat(&counter).unwrap());
        // Opening a directory to write would fail.
        let opened = [counter.path(), "/".as_ref()]
            .map(|link| open_to_write(link, file).map(|own| own.is_some()));
        assert_eq!(opened, [Ok(true), Ok(false)]);
    }
}
