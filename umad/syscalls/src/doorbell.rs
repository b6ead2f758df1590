//! What a program holds in the place of a device: a pipe that is open for reading and writing.
//!
//! The kernel then does `poll` and `epoll` by itself. The pipe can always be written, as a `umad`
//! device can, and has a byte in it while a MAD is unread. This process keeps only a reading end,
//! which hangs up when the program's last descriptor is closed, however that happens.

use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use rustix::pipe::{PipeFlags, pipe_with};

use crate::caller::{Identity, identity};

#[derive(Debug)]
pub struct Doorbell {
    reader: OwnedFd,
    /// While this is open, the pipe does not hang up.
    writer: Option<OwnedFd>,
    is_rung: bool,
}

/// Opens a pipe again, with flags of its own.
pub fn reopen(pipe: impl AsFd, flags: OFlags) -> Result<OwnedFd, Errno> {
    let path = format!("/proc/self/fd/{}", pipe.as_fd().as_raw_fd());
    rustix::fs::open(path, flags | OFlags::CLOEXEC, Mode::empty())
}

impl Doorbell {
    /// A doorbell, and its pipe's identity. It has hung up until [`Doorbell::open`] is called.
    pub fn new() -> Result<(Self, Identity), Errno> {
        let (reader, _) = pipe_with(PipeFlags::CLOEXEC | PipeFlags::NONBLOCK)?;
        let pipe = identity(rustix::fs::fstat(&reader)?);
        Ok((Self { reader, writer: None, is_rung: false }, pipe))
    }

    /// An end for the program. Of `flags`, only `O_NONBLOCK` counts.
    pub fn open(&self, flags: libc::c_int) -> Result<OwnedFd, Errno> {
        reopen(self, OFlags::RDWR | (OFlags::from_bits_retain(flags as _) & OFlags::NONBLOCK))
    }

    pub fn is_rung(&self) -> bool {
        self.is_rung
    }

    fn open_writer(&self) -> Option<OwnedFd> {
        reopen(self, OFlags::WRONLY | OFlags::NONBLOCK).ok()
    }

    /// Makes ringing cheaper until [`Doorbell::release_writer`].
    pub fn keep_writer(&mut self) {
        if self.writer.is_none() {
            self.writer = self.open_writer();
        }
    }

    /// True if the program has closed its last end while the writer was kept.
    pub fn release_writer(&mut self) -> bool {
        self.writer.take().map(drop).is_some() && {
            let mut entry = [PollFd::new(&self.reader, PollFlags::empty())];
            poll(&mut entry, Some(&Timespec::default())) == Ok(1)
        }
    }

    /// Makes the program's end readable, or not.
    pub fn set(&mut self, rung: bool) {
        match (self.is_rung, rung) {
            (false, true) => {
                let ring = |writer: &OwnedFd| rustix::io::write(writer, &[0]).is_ok();
                // If this process is out of descriptors, the next turn tries again.
                self.is_rung = match &self.writer {
                    Some(kept) => ring(kept),
                    None => self.open_writer().is_some_and(|writer| ring(&writer)),
                };
            }
            (true, false) => {
                _ = rustix::io::read(&self.reader, &mut [0; 64]);
                self.is_rung = false;
            }
            (false, false) | (true, true) => {}
        }
    }
}

impl AsFd for Doorbell {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.reader.as_fd()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn events(file: impl AsFd) -> PollFlags {
        let mut entry = [PollFd::new(&file, PollFlags::IN | PollFlags::OUT)];
        poll(&mut entry, Some(&Default::default())).unwrap();
        entry[0].revents()
    }

    #[test]
    fn the_programs_end_is_always_writable_and_readable_while_it_is_rung() {
        let (mut bell, _) = Doorbell::new().unwrap();
        let end = bell.open(0).unwrap();
        let seen = [true, true, false].map(|rung| {
            bell.set(rung);
            events(&end)
        });
        let both = PollFlags::IN | PollFlags::OUT;
        assert_eq!(seen, [both, both, PollFlags::OUT]);
    }

    #[test]
    fn a_close_that_the_kept_writer_has_hidden_shows_when_that_is_released() {
        let (mut bell, _) = Doorbell::new().unwrap();
        let end = bell.open(0).unwrap();
        bell.keep_writer();
        assert!(!bell.release_writer());
        bell.keep_writer();
        drop(end);
        assert!(bell.release_writer());
    }

    #[test]
    fn it_hangs_up_when_the_last_end_is_closed() {
        let (bell, _) = Doorbell::new().unwrap();
        let hung_up = [bell.open(0).unwrap(), bell.open(0).unwrap()].map(|end| {
            drop(end);
            events(&bell).contains(PollFlags::HUP)
        });
        assert_eq!(hung_up, [false, true]);
    }
}
