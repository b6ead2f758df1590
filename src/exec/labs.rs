//! Making a lab reachable from a host's directory. A host may have adapters in several labs.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use rustix::process::geteuid;

use super::error::ExecError;
use super::guests::GuestListener;
use crate::{Lab, Server};

/// One of a host's labs. Its fields are dropped in order.
#[derive(Debug)]
pub(super) struct JoinedLab {
    /// Only root's programs can change their user.
    _guests: Option<GuestListener>,
    /// The lab keeps sysfs up to date for as long as this connection is open.
    pub connection: Lab,
    /// Serves a lab of this process. A lab of another process has a server already.
    _server: Option<Server>,
    pub socket: PathBuf,
}

impl JoinedLab {
    /// Serves a lab at `socket`, or makes that a link to where it is served.
    pub fn at(socket: &Path, lab: &Lab) -> Result<Self, ExecError> {
        let server = match lab.socket() {
            Some(served) => {
                std::path::absolute(served)
                    .and_then(|served| symlink(served, socket))
                    .map_err(ExecError::system("link to the lab's socket"))?;
                None
            }
            None => Some(lab.serve(socket)?),
        };
        // A guest is admitted only beside the lab's own socket, and not beside the link.
        let connection = Lab::connect(lab.socket().unwrap_or(socket))?;
        let guests = geteuid().is_root().then(|| GuestListener::start(socket)).transpose();
        let guests = guests.map_err(ExecError::system("listen for other users"))?;
        Ok(Self { _guests: guests, connection, _server: server, socket: socket.into() })
    }
}
