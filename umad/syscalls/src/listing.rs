//! Reading a directory in which the lab has entries. They follow those that the kernel gives.

use std::mem::{MaybeUninit, offset_of};
use std::os::fd::RawFd;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;

use libc::dirent64;
use madlab_umad::device::adapter::EMPTY_DEVICES;
use rustix::fs::{Mode, OFlags, RawDir, SeekFrom};
use rustix::io::Errno;

use crate::calls::Buffer;
use crate::errno_of;
use crate::listener::{Stopped, Verdict};
use crate::paths::{self, DEVICES};
use crate::supervisor::Supervisor;

/// A program that stops reading in the middle of the lab's entries leaves a count behind. They are
/// all forgotten when there are this many.
const MOST_LISTINGS: usize = 4096;

/// An entry's name and `d_type`.
type Entry = (Vec<u8>, u8);

impl Supervisor {
    pub fn list(&mut self, stopped: &Stopped, fd: RawFd, buffer: Buffer) -> Result<Verdict, Errno> {
        let (caller, link) = (stopped.caller, stopped.caller.link_to(fd));
        let Ok(folder) = link.read_link() else { return Ok(Verdict::Continue) };
        let entries = match paths::parent_at(&folder) {
            Some(parent) => {
                // libc is avoided, since an outer `exec` may have put the lab's entries there too.
                let lacking = parent
                    .entries()
                    .iter()
                    .filter(|name| rustix::fs::lstat(link.join(name)).is_err());
                lacking.map(|&name| (name.into(), libc::DT_DIR)).collect()
            }
            None if folder.ends_with(EMPTY_DEVICES) => {
                let root = self.hosts.root_of(caller);
                if folder.parent() != Some(&root) {
                    return Ok(Verdict::Continue);
                }
                devices_of(&root)?
            }
            None => return Ok(Verdict::Continue),
        };
        let (Some(process), Some(open)) = (caller.process(), caller.open_file(fd)) else {
            return Ok(Verdict::Continue);
        };
        // The descriptor's position cannot be moved from here, so the count is kept beside it. Each
        // listing starts with the kernel's entries, which clears the count of an earlier one.
        let given = self.listings.remove(&(process, fd)).unwrap_or(0);
        if given >= entries.len() || !is_at_end(&link, open.position) {
            return Ok(Verdict::Continue);
        }
        let (mut bytes, mut count) = (Vec::new(), 0);
        for record in entries[given..].iter().map(|entry| record(entry, open.position)) {
            if bytes.len() + record.len() > buffer.len {
                break;
            }
            bytes.extend(record);
            count += 1;
        }
        if self.listings.len() >= MOST_LISTINGS {
            self.listings.clear();
        }
        self.listings.insert((process, fd), given + count);
        if count == 0 {
            return Err(Errno::INVAL);
        }
        caller.write(buffer.start, &bytes).map(|()| Verdict::Return(bytes.len() as u64))
    }
}

fn devices_of(root: &Path) -> Result<Vec<Entry>, Errno> {
    let files = paths::stand_in(root, DEVICES.as_ref()).read_dir().map_err(errno_of)?;
    let mut devices: Vec<_> =
        files.flatten().map(|file| (file.file_name().into_vec(), libc::DT_CHR)).collect();
    devices.sort();
    Ok(devices)
}

/// Whether the kernel has no entry of a directory from this position on.
fn is_at_end(folder: &Path, position: u64) -> bool {
    let flags = OFlags::DIRECTORY | OFlags::CLOEXEC;
    rustix::fs::open(folder, flags, Mode::empty()).is_ok_and(|own| {
        let room = &mut [MaybeUninit::uninit(); 2 * size_of::<dirent64>()];
        rustix::fs::seek(&own, SeekFrom::Start(position)).is_ok()
            && RawDir::new(&own, room).next().is_none()
    })
}

/// An entry as `getdents64` gives it. `next` is the position to read on from.
fn record((name, kind): &Entry, next: u64) -> Vec<u8> {
    let len = (offset_of!(dirent64, d_name) + name.len() + 1).next_multiple_of(8);
    // An inode of 0 would mark the entry as deleted.
    let inode = 1u64;
    let mut record = [
        &inode.to_ne_bytes()[..],
        &next.to_ne_bytes(),
        &(len as u16).to_ne_bytes(),
        &[*kind],
        name,
    ]
    .concat();
    record.resize(len, 0);
    record
}
