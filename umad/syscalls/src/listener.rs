//! The kernel's notifications of stopped calls, and the answers to them.

use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};

use rustix::io::Errno;

use crate::caller::Caller;
use crate::calls::Call;
use crate::relay::Relay;
use crate::{checked, errno_of};

/// Linux 6.6's `SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP`.
const SYNC_WAKE_UP: libc::c_ulong = 1;

#[derive(Debug)]
pub struct Listener {
    descriptor: OwnedFd,
    /// Once there is one, the calls come by it.
    relay: Option<Relay>,
}

/// A call that is stopped until it gets its [`Verdict`].
#[derive(Clone, Copy, Debug)]
pub struct Stopped {
    id: u64,
    pub caller: Caller,
    pub call: Call,
}

/// What becomes of a call that does not fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// It is not about the lab, so the kernel carries it out.
    Continue,
    /// It has been carried out, and returns this.
    Return(u64),
    /// It has to wait, and is tried again later.
    Block,
}

impl Listener {
    pub fn new(descriptor: OwnedFd) -> Self {
        // The caller and this thread take turns, so they do best on one CPU. An older kernel
        // refuses this, and is only slower.
        // SAFETY: this request's argument is a number.
        unsafe {
            libc::ioctl(descriptor.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS, SYNC_WAKE_UP)
        };
        Self { descriptor, relay: None }
    }

    /// Has the calls of a lab's server go on while the supervisor is busy. After the first server,
    /// the relay has seen to that itself.
    pub fn relay_for(&mut self, server: Caller) -> Result<(), Errno> {
        if self.relay.is_none() {
            let descriptor = self.descriptor.try_clone().map_err(errno_of)?;
            self.relay = Some(Relay::start(Self { descriptor, relay: None }, server)?);
        }
        Ok(())
    }

    /// # Safety
    /// `T` must be the struct that `request` takes.
    unsafe fn request<T>(&self, request: libc::Ioctl, argument: &mut T) -> Result<u64, Errno> {
        let fd = self.descriptor.as_raw_fd();
        // SAFETY: the caller passes the right struct, which can be written.
        let call = || checked(unsafe { libc::ioctl(fd, request, &raw mut *argument) });
        rustix::io::retry_on_intr(call)
    }

    /// The next stopped call, once the listener is readable. `None` if a signal has ended it since.
    pub fn receive(&self) -> Option<Stopped> {
        if let Some(relay) = &self.relay {
            return relay.receive();
        }
        // SAFETY: the struct has only integers, and is the request's own.
        let notice = unsafe {
            let mut notice: libc::seccomp_notif = std::mem::zeroed();
            self.request(libc::SECCOMP_IOCTL_NOTIF_RECV, &mut notice).ok()?;
            notice
        };
        let call = Call::decode(notice.data.nr.into(), notice.data.args)?;
        Some(Stopped { id: notice.id, caller: Caller(notice.pid), call })
    }

    /// Lets a call go on, unless it has to wait.
    pub fn answer(&self, stopped: &Stopped, verdict: Result<Verdict, Errno>) {
        let mut answer = libc::seccomp_notif_resp { id: stopped.id, val: 0, error: 0, flags: 0 };
        match verdict {
            Ok(Verdict::Continue) => answer.flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32,
            Ok(Verdict::Return(value)) => answer.val = value as i64,
            Ok(Verdict::Block) => return,
            Err(errno) => answer.error = -errno.raw_os_error(),
        }
        // It fails only if the caller has been killed.
        // SAFETY: the struct is the request's own.
        _ = unsafe { self.request(libc::SECCOMP_IOCTL_NOTIF_SEND, &mut answer) };
    }

    /// Whether a call's thread is still there, and waits.
    pub fn is_waiting(&self, stopped: &Stopped) -> bool {
        // SAFETY: this request reads an id.
        unsafe { self.request(libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &mut { stopped.id }) }.is_ok()
    }

    /// Gives the caller a descriptor for `file`: `number`, or else its lowest free one. Of `flags`,
    /// only `O_CLOEXEC` counts.
    pub fn give(
        &self,
        stopped: &Stopped,
        file: BorrowedFd<'_>,
        number: Option<RawFd>,
        flags: libc::c_int,
    ) -> Result<Verdict, Errno> {
        let mut addition = libc::seccomp_notif_addfd {
            id: stopped.id,
            flags: number.map_or(0, |_| libc::SECCOMP_ADDFD_FLAG_SETFD as u32),
            srcfd: file.as_raw_fd() as u32,
            newfd: number.unwrap_or(0) as u32,
            newfd_flags: (flags & libc::O_CLOEXEC) as u32,
        };
        // SAFETY: the struct is the request's own.
        match unsafe { self.request(libc::SECCOMP_IOCTL_NOTIF_ADDFD, &mut addition) } {
            // The program has lowered its limit on descriptors below this number.
            Err(Errno::BADF) => Err(Errno::MFILE),
            added => added.map(Verdict::Return),
        }
    }
}

impl AsFd for Listener {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.relay.as_ref().map_or(self.descriptor.as_fd(), Relay::as_fd)
    }
}
