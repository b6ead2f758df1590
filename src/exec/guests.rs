//! Letting root's program into the lab after it has changed to another user.

use std::fs::{self, Permissions};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::thread::JoinHandle;
use std::time::Duration;

use madlab_umad::remote::guest::{admit, socket_for_guests};
use madlab_umad::remote::socket::{Credentials, unconnected};
use rustix::io::Errno;
use rustix::net::{self, Shutdown, SocketFlags};

use super::processes::is_descendant;

const BACKLOG: i32 = 4096;
/// While this process is out of descriptors, it tries again this often.
const RETRY_PAUSE: Duration = Duration::from_millis(10);

/// A thread that admits the descendants of this process as guests, until this is dropped.
#[derive(Debug)]
pub(super) struct GuestListener {
    listener: OwnedFd,
    thread: Option<JoinHandle<()>>,
}

impl GuestListener {
    /// Listens beside `socket`, at which the lab is served.
    pub fn start(socket: &Path) -> io::Result<Self> {
        let path = socket_for_guests(socket);
        let (listener, address) = unconnected(&path)?;
        net::bind(&listener, &address)?;
        fs::set_permissions(&path, Permissions::from_mode(0o666))?;
        net::listen(&listener, BACKLOG)?;
        let (own, socket) = (listener.try_clone()?, socket.to_owned());
        let thread = std::thread::Builder::new().spawn(move || listen(&own, &socket))?;
        Ok(Self { listener, thread: Some(thread) })
    }
}

fn listen(listener: &OwnedFd, socket: &Path) {
    loop {
        match net::accept_with(listener, SocketFlags::CLOEXEC) {
            Ok(caller) => answer(caller, socket),
            Err(Errno::INVAL) => return,
            Err(_) => std::thread::sleep(RETRY_PAUSE),
        }
    }
}

fn answer(caller: OwnedFd, socket: &Path) {
    let Ok(Credentials { user, pid, .. }) = Credentials::of_peer(&caller) else { return };
    if !is_descendant(pid, user) {
        tracing::info!(pid, "refused another user's process, which the program did not start");
    } else if let Err(error) = admit(caller, pid, socket) {
        tracing::warn!(pid, "{error}");
    }
}

impl Drop for GuestListener {
    fn drop(&mut self) {
        // This makes `accept` fail with EINVAL.
        if net::shutdown(&self.listener, Shutdown::Both).is_ok() {
            _ = self.thread.take().map(JoinHandle::join);
        }
    }
}
