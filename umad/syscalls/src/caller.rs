//! The thread that has made a call: its memory, and what `/proc` says of it.

use std::ffi::OsString;
use std::os::fd::RawFd;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use rustix::io::Errno;

use crate::calls::Address;
use crate::checked;

/// Most paths are shorter than this, and no page is. A read of an aligned piece never faults in part.
const PATH_PIECE: u64 = 256;

/// A thread's id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Caller(pub u32);

/// A file's device and inode.
pub type Identity = (u64, u64);

pub fn identity(status: rustix::fs::Stat) -> Identity {
    (status.st_dev, status.st_ino)
}

/// The signals that a thread does not block, and has not been given yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signals {
    None,
    /// One is for this very thread.
    Own,
    /// One is for its process, which has other threads that may be about to take it.
    Shared,
}

/// The state of an open file.
#[derive(Clone, Copy, Debug)]
pub struct OpenFile {
    pub position: u64,
    pub flags: libc::c_int,
}

/// The value of a line `name:` of a file in `/proc`.
fn field(text: &str, name: &str, radix: u32) -> Option<u64> {
    let value = text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))?;
    u64::from_str_radix(value.trim(), radix).ok()
}

impl Caller {
    fn moved(moved: isize, len: usize) -> Result<(), Errno> {
        if checked(moved as i64)? == len as u64 { Ok(()) } else { Err(Errno::FAULT) }
    }

    pub fn read(self, start: Address, bytes: &mut [u8]) -> Result<(), Errno> {
        let own = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: bytes.len() };
        let theirs = libc::iovec { iov_base: start as _, ..own };
        // SAFETY: the call writes only to `bytes`. The kernel checks the other address.
        Self::moved(
            unsafe { libc::process_vm_readv(self.0 as _, &own, 1, &theirs, 1, 0) },
            bytes.len(),
        )
    }

    pub fn write(self, start: Address, bytes: &[u8]) -> Result<(), Errno> {
        let own = libc::iovec { iov_base: bytes.as_ptr().cast_mut().cast(), iov_len: bytes.len() };
        let theirs = libc::iovec { iov_base: start as _, ..own };
        // SAFETY: the call only reads `bytes`. The kernel checks the other address.
        Self::moved(
            unsafe { libc::process_vm_writev(self.0 as _, &own, 1, &theirs, 1, 0) },
            bytes.len(),
        )
    }

    pub fn read_word(self, start: Address) -> Result<u64, Errno> {
        let mut bytes = [0; 8];
        self.read(start, &mut bytes).map(|()| u64::from_ne_bytes(bytes))
    }

    pub fn read_path(self, start: Address) -> Result<PathBuf, Errno> {
        let mut path = Vec::new();
        while path.len() < libc::PATH_MAX as usize {
            let next = start.checked_add(path.len() as u64).ok_or(Errno::FAULT)?;
            let mut piece = [0; PATH_PIECE as usize];
            let piece = &mut piece[(next % PATH_PIECE) as usize..];
            self.read(next, piece)?;
            path.extend(piece.iter().take_while(|&&byte| byte != 0));
            if piece.contains(&0) {
                return Ok(OsString::from_vec(path).into());
            }
        }
        Err(Errno::NAMETOOLONG)
    }

    /// The link that leads to the file of a descriptor, or for `AT_FDCWD` to the working directory.
    pub fn link_to(self, fd: RawFd) -> PathBuf {
        match fd {
            libc::AT_FDCWD => format!("/proc/{}/cwd", self.0).into(),
            _ => format!("/proc/{}/fd/{fd}", self.0).into(),
        }
    }

    /// The file of a descriptor, if that is open.
    pub fn file(self, fd: RawFd) -> Option<Identity> {
        rustix::fs::stat(self.link_to(fd)).ok().map(identity)
    }

    fn text(self, name: &str) -> Option<String> {
        Some(
            String::from_utf8_lossy(&std::fs::read(format!("/proc/{}/{name}", self.0)).ok()?)
                .into(),
        )
    }

    pub fn open_file(self, fd: RawFd) -> Option<OpenFile> {
        let text = self.text(&format!("fdinfo/{fd}"))?;
        Some(OpenFile { position: field(&text, "pos", 10)?, flags: field(&text, "flags", 8)? as _ })
    }

    /// The first thread of its process, whose id is the process's.
    pub fn process(self) -> Option<Self> {
        Some(Self(field(&self.text("status")?, "Tgid", 10)? as u32))
    }

    /// Its process's parent, and when it started, which tells it from a later one with its id.
    pub fn parent_and_start(self) -> Option<(Self, u64)> {
        const PARENT: usize = 1;
        const START: usize = 19;
        // The program's name comes first, in brackets, and may hold anything.
        let text = self.text("stat")?;
        let fields: Vec<_> = text.rsplit_once(')')?.1.split_whitespace().collect();
        Some((Self(fields.get(PARENT)?.parse().ok()?), fields.get(START)?.parse().ok()?))
    }

    /// Whether it runs as the same user as this process.
    pub fn is_own_user(self) -> bool {
        let effective = |text: String| -> Option<u32> {
            let users = text.lines().find_map(|line| line.strip_prefix("Uid:"))?;
            users.split_whitespace().nth(1)?.parse().ok()
        };
        self.text("status").and_then(effective) == Some(rustix::process::geteuid().as_raw())
    }

    pub fn signals(self) -> Signals {
        let text = self.text("status").unwrap_or_default();
        let unblocked = |name| {
            field(&text, name, 16).unwrap_or(0) & !field(&text, "SigBlk", 16).unwrap_or(0) != 0
        };
        match (unblocked("SigPnd"), unblocked("ShdPnd")) {
            (true, _) => Signals::Own,
            (false, true) if field(&text, "Threads", 10) == Some(1) => Signals::Own,
            (false, true) => Signals::Shared,
            (false, false) => Signals::None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn own() -> Caller {
        Caller(std::process::id())
    }

    #[test]
    fn a_path_is_read_up_to_its_end_however_it_is_aligned() {
        let text = [vec![b'a'; 600], vec![0]].concat();
        for start in [0, 255, 599, 600] {
            let path = own().read_path(text[start..].as_ptr() as Address).unwrap();
            assert_eq!(path.as_os_str().len(), 600 - start);
        }
    }

    #[test]
    fn a_path_with_no_end_or_no_memory_is_an_error() {
        let text = vec![b'a'; 5000];
        assert_eq!(own().read_path(text.as_ptr() as Address), Err(Errno::NAMETOOLONG));
        assert_eq!(
            [0, u64::MAX].map(|start| own().read_path(start)),
            [Err(Errno::FAULT), Err(Errno::FAULT)]
        );
    }

    #[test]
    fn a_thread_belongs_to_its_process() {
        let thread = || Caller(rustix::thread::gettid().as_raw_nonzero().get() as u32);
        assert_eq!(std::thread::spawn(move || thread().process()).join().unwrap(), Some(own()));
        assert_eq!(own().parent_and_start().unwrap().0.0, std::os::unix::process::parent_id());
    }
}
