//! The calls on a real device file. They go through libc, where `madlab exec` can serve them.

#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

use madlab_mad::stack::Registration;
use madlab_mad::wire::MadSize;
use smallvec::SmallVec;

use crate::device::abi::{self, UserHeader};
use crate::file::DEVICE_HEADER;

/// An open `/dev/infiniband/umadN` that never blocks.
#[derive(Debug)]
pub(super) struct Kernel(File);

impl Kernel {
    pub fn open(path: &Path) -> io::Result<Self> {
        File::options().read(true).write(true).custom_flags(libc::O_NONBLOCK).open(path).map(Self)
    }

    fn ioctl(&self, request: u32, argument: &mut [u8]) -> io::Result<()> {
        assert_eq!(argument.len(), abi::argument_len(request));
        // SAFETY: the kernel touches only the argument, which is as long as the request says.
        match unsafe { libc::ioctl(self.0.as_raw_fd(), request as _, argument.as_mut_ptr()) } {
            ..0 => Err(io::Error::last_os_error()),
            _ => Ok(()),
        }
    }

    /// Gives the new agent's id. The first one also selects the long header.
    pub fn register(&self, registration: &Registration) -> io::Result<u8> {
        let mut request = abi::write_request(registration);
        self.ioctl(abi::REGISTER_AGENT2, &mut request)?;
        Ok(u32::from_ne_bytes([request[0], request[1], request[2], request[3]]) as u8)
    }

    pub fn unregister(&self, id: u8) -> io::Result<()> {
        self.ioctl(abi::UNREGISTER_AGENT, &mut u32::from(id).to_ne_bytes())
    }

    /// Sends a header and its MAD, which the kernel takes whole or not at all.
    pub fn write(&self, bytes: &[u8]) -> io::Result<()> {
        (&self.0).write_all(bytes)
    }

    /// The oldest MAD or timeout, if there is one.
    pub fn read(&self) -> io::Result<Option<(UserHeader, Vec<u8>)>> {
        let mut bytes = vec![0; DEVICE_HEADER + MadSize::Jumbo.bytes()];
        loop {
            let read = (&self.0).read(&mut bytes);
            let header = bytes.first_chunk().map(UserHeader::read).unwrap_or_default();
            match read {
                Ok(len) => {
                    bytes.truncate(len);
                    bytes.drain(..len.min(DEVICE_HEADER));
                    return Ok(Some((header, bytes)));
                }
                // A longer RMPP message stays queued, and the header says how long it is.
                Err(error)
                    if error.raw_os_error() == Some(libc::ENOSPC)
                        && header.length as usize > bytes.len() =>
                {
                    bytes.resize(header.length as usize, 0);
                }
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => return Ok(None),
                Err(error) => return Err(error),
            }
        }
    }

    /// Sleeps until one of `files` or `alarm` is readable, or `timeout` is over. Fails if a device
    /// has gone.
    pub fn sleep(
        files: &[Self],
        alarm: BorrowedFd<'_>,
        timeout: Option<Duration>,
    ) -> io::Result<()> {
        let descriptors = files.iter().map(|file| file.0.as_raw_fd()).chain([alarm.as_raw_fd()]);
        let mut entries: SmallVec<[_; 3]> =
            descriptors.map(|fd| libc::pollfd { fd, events: libc::POLLIN, revents: 0 }).collect();
        let milliseconds =
            timeout.map_or(-1, |span| span.as_micros().div_ceil(1000).min(i32::MAX as u128) as i32);
        // SAFETY: the count is that of the entries. If a signal ends the call, the caller only looks again.
        unsafe { libc::poll(entries.as_mut_ptr(), entries.len() as _, milliseconds) };
        if entries[..files.len()].iter().any(|entry| entry.revents & !libc::POLLIN != 0) {
            return Err(io::Error::from_raw_os_error(libc::ENODEV));
        }
        Ok(())
    }
}
