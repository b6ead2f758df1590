//! Joining root's lab as another user.
//!
//! A server takes connections from its own user only, and from its group if it has one. But a
//! program that root runs under `exec` may go on as another user, as daemons do. So `exec` listens
//! at a second socket, which is open to all. If a caller there is one of its descendants, `exec`
//! connects to the server, says that the connection is a guest's, and hands it over. The guest then
//! greets as any client does.

use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};

use rustix::io::retry_on_intr;

use super::Hello;
use super::socket::{Credentials, Socket, unconnected};
use crate::{Error, Result};

/// Where guests ask for a connection to the lab that is served at `socket`.
pub fn socket_for_guests(socket: &Path) -> PathBuf {
    let mut path = socket.as_os_str().to_owned();
    path.push(".guests");
    path.into()
}

/// Hands the process `pid`, which has called, a connection to the lab at `socket`.
pub fn admit(caller: OwnedFd, pid: u32, socket: &Path) -> Result<()> {
    let fail = |error| Error::system("cannot admit a guest", error);
    let connection = Socket::connect(socket)?;
    connection.send_greeting(&Hello::Guest { pid }, None).map_err(fail)?;
    Socket::from(caller).send_greeting(&(), Some(connection.as_fd())).map_err(fail)
}

/// The guest's side: a connection to the lab at `socket`, unless nobody admits this process.
pub(super) fn ask_for_connection(socket: &Path) -> Option<Socket> {
    let (descriptor, address) = unconnected(&socket_for_guests(socket)).ok()?;
    retry_on_intr(|| rustix::net::connect(&descriptor, &address)).ok()?;
    // Any other user could pose as a lab at this path.
    if !Credentials::of_peer(&descriptor).ok()?.user.is_root() {
        return None;
    }
    let (_, connection) = Socket::from(descriptor).receive_greeting(&Hello::Control).ok()?;
    connection.map(Socket::from)
}
