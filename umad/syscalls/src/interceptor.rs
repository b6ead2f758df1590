//! Putting a command under the filter, and serving it.

use std::ffi::CString;
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::thread::JoinHandle;

use madlab_loader::{FILTER_PATH, has_real_adapters, is_under_filter};
use rustix::fs::Access;
use rustix::io::{Errno, retry_on_intr};
use rustix::net::{
    self, AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, Shutdown, SocketFlags, SocketType,
};

use crate::filter::{Filter, Foreign, device_descriptors};
use crate::lifeline::Lifeline;
use crate::listener::Listener;
use crate::supervisor::Supervisor;

/// The first Linux that lets a listener give the program a descriptor.
const OLDEST_KERNEL: [u32; 2] = [5, 9];
/// What starting a command fails with if its calls do not reach the lab. `execve` never gives it.
const NOT_SERVED: Errno = Errno::NOTRECOVERABLE;

/// Why a program's system calls cannot be served here.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Unavailable {
    /// The kernel is too old.
    #[error("that takes Linux 5.9 or later")]
    OldKernel,
    /// The kernel, or the policy of a container, refuses the filter.
    #[error(
        "a seccomp filter with a listener is refused here ({0}); a container needs a profile that allows seccomp(2), as Docker's `--security-opt seccomp=unconfined` does"
    )]
    Refused(io::Error),
    /// This process is under a filter that has a listener already, and not one of madlab's.
    #[error(
        "this process has a seccomp listener already, as in some containers and sandboxes, and Linux allows only one; run it outside that"
    )]
    ListenerTaken,
    /// `/proc` is not mounted, or is that of another PID namespace.
    #[error("that takes a /proc of this PID namespace; mount one, as `unshare --mount-proc` does")]
    NoProc,
    /// The program's memory cannot be read, or it is nested under another user's `exec`.
    #[error(
        "the program's memory may not be read from outside; that takes kernel.yama.ptrace_scope 0 or 1, a container that allows process_vm_readv(2), and the same user as an outer `exec`"
    )]
    NotServed,
}

/// Finds out, without starting anything, whether a program could be put under the filter.
pub fn check() -> Result<(), Unavailable> {
    if is_under_filter() {
        return Ok(());
    }
    let system = rustix::system::uname();
    let release = system.release().to_string_lossy();
    let version: Vec<u32> = release.split(['.', '-']).map_while(|part| part.parse().ok()).collect();
    if version[..] < OLDEST_KERNEL[..] {
        return Err(Unavailable::OldKernel);
    }
    if Path::new("/proc/self").read_link().ok() != Some(std::process::id().to_string().into()) {
        return Err(Unavailable::NoProc);
    }
    // A filter belongs to its thread, and goes with it.
    let install = || Filter::new(device_descriptors(), Foreign::Allowed)?.install().map(drop);
    let trial = std::thread::Builder::new().spawn(install).map_err(Unavailable::Refused)?;
    match trial.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)) {
        Ok(()) => Ok(()),
        Err(Errno::BUSY) => Err(Unavailable::ListenerTaken),
        Err(errno) => Err(Unavailable::Refused(errno.into())),
    }
}

/// Serves the system calls of one program and its descendants. Dropping it kills those that are
/// left, since they could open no file any more.
#[derive(Debug)]
pub struct Interceptor {
    /// The path by which a process asks to be on the host.
    attachment: CString,
    /// `None` under an outer `exec`, which serves the calls.
    thread: Option<(Arc<OwnedFd>, JoinHandle<()>)>,
}

impl Interceptor {
    /// Has the next process that `command` starts see the host whose directory is `root`.
    pub fn start(root: &Path, command: &mut Command) -> io::Result<Self> {
        let root = root.canonicalize()?;
        let attachment =
            CString::new([FILTER_PATH.as_bytes(), root.as_os_str().as_bytes()].concat())?;
        let thread = (!is_under_filter()).then(|| serve(&root, command)).transpose()?;
        let path = attachment.clone();
        // This also shows that the program's calls are understood, before it can make any.
        let attach =
            move || Ok(rustix::fs::access(&*path, Access::EXISTS).map_err(|_| NOT_SERVED)?);
        // SAFETY: the closure makes one system call, which is safe between `fork` and `exec`.
        unsafe { command.pre_exec(attach) };
        Ok(Self { attachment, thread })
    }

    /// Keeps the processes that this one adopts, as a subreaper, on the host too.
    pub fn include_orphans(&self) {
        if self.thread.is_none() {
            // If it fails, so does the start of the program.
            _ = rustix::fs::access(&*self.attachment, Access::EXISTS);
        }
    }

    /// The cause, if a command has failed to start because its calls could not be served.
    pub fn cause_of(error: &io::Error) -> Option<Unavailable> {
        (Errno::from_io_error(error) == Some(NOT_SERVED)).then_some(Unavailable::NotServed)
    }
}

/// Has `command` install the filter, and starts the thread that gets its listener. Shutting down the
/// socket that is returned ends the thread.
fn serve(root: &Path, command: &mut Command) -> io::Result<(Arc<OwnedFd>, JoinHandle<()>)> {
    let (descriptors, has_real_adapters) = (device_descriptors(), has_real_adapters());
    let foreign = if has_real_adapters { Foreign::Killed } else { Foreign::Allowed };
    let filter = Filter::new(descriptors.clone(), foreign)?;
    let lifeline = Lifeline::new(descriptors.end - 1)?;
    let (ours, theirs) =
        net::socketpair(AddressFamily::UNIX, SocketType::SEQPACKET, SocketFlags::CLOEXEC, None)?;
    let (theirs, root) = (Arc::new(theirs), root.to_owned());
    let thread = std::thread::Builder::new().name("madlab-syscalls".into()).spawn(move || {
        if let Some(listener) = receive_listener(&ours) {
            tracing::debug!("serving the program's system calls");
            Supervisor::new(
                Listener::new(listener),
                lifeline,
                descriptors,
                &root,
                has_real_adapters,
            )
            .run(ours.as_fd());
        }
    })?;
    let socket = Arc::clone(&theirs);
    let install = move || {
        Ok(filter
            .install()
            .and_then(|listener| send_listener(&socket, &listener))
            .map_err(|_| NOT_SERVED)?)
    };
    // SAFETY: the closure only makes system calls, which is safe between `fork` and `exec`.
    unsafe { command.pre_exec(install) };
    Ok((theirs, thread))
}

fn send_listener(socket: &OwnedFd, listener: &OwnedFd) -> Result<(), Errno> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let (mut extras, files) = (SendAncillaryBuffer::new(&mut space), [listener.as_fd()]);
    extras.push(SendAncillaryMessage::ScmRights(&files));
    net::sendmsg(socket, &[IoSlice::new(&[0])], &mut extras, SendFlags::NOSIGNAL).map(drop)
}

fn receive_listener(socket: &OwnedFd) -> Option<OwnedFd> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut extras = RecvAncillaryBuffer::new(&mut space);
    let flags = RecvFlags::CMSG_CLOEXEC;
    retry_on_intr(|| net::recvmsg(socket, &mut [IoSliceMut::new(&mut [0])], &mut extras, flags))
        .ok()?;
    extras.drain().find_map(|extra| match extra {
        RecvAncillaryMessage::ScmRights(mut files) => files.next(),
        _ => None,
    })
}

impl Drop for Interceptor {
    fn drop(&mut self) {
        if let Some((socket, thread)) = self.thread.take()
            && net::shutdown(&*socket, Shutdown::Both).is_ok()
        {
            _ = thread.join();
        }
    }
}
