//! A thread that reads and writes one device again and again, with no other call between.
//!
//! Two look-ups in `/proc` are then left out: which file its descriptor is, and a new writing end for
//! the doorbell. `tools/versus-ibsim static` shows the gain.

use std::os::fd::RawFd;

use crate::caller::{Caller, Identity};
use crate::calls::{Call, DescriptorOperation};
use crate::listener::Stopped;
use crate::supervisor::Supervisor;

/// The descriptor that the last call read or wrote. The filter stops `close` and `dup2` on it, so it
/// is still that device's if the next call is the same thread's.
#[derive(Clone, Copy, Debug)]
pub struct Streak {
    pub caller: Caller,
    pub fd: RawFd,
    pub device: Identity,
}

impl Streak {
    pub fn is_continued_by(&self, stopped: &Stopped) -> bool {
        use DescriptorOperation::{Read, Write};
        stopped.caller == self.caller
            && matches!(stopped.call, Call::OnDescriptor(fd, Read(_) | Write(_)) if fd == self.fd)
    }
}

impl Supervisor {
    /// Closes the device too if its program has ended meanwhile, which the writing end has hidden.
    pub fn end_streak(&mut self) {
        let Some(Streak { device: pipe, .. }) = self.streak.take() else { return };
        if self.devices.get_mut(&pipe).is_some_and(|device| device.doorbell.release_writer())
            && let Some(device) = self.devices.remove(&pipe)
        {
            device.close();
        }
    }
}
