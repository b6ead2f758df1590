//! The host of a program whose `exec` cannot have the server write into a directory of its own:
//! it is another user's, or has other mounts. A server that is open to a group has a place for it.

use std::io;
use std::path::{Path, PathBuf};

use madlab_umad::Error;
use rustix::io::Errno;
use rustix::net::SocketAddrUnix;

use super::error::ExecError;
use crate::Lab;

/// Has the server write a host's sysfs under `own`, or else in a directory of the server's beside
/// its socket. Gives the directory in which it has.
pub(super) fn mirror(lab: &Lab, node: Option<&str>, own: &Path) -> Result<PathBuf, ExecError> {
    let refusal = match lab.mirror(node, own, 0) {
        Ok(()) => return Ok(own.into()),
        Err(error) => match Errno::from_raw_os_error(error.errno()) {
            Errno::NOENT => ExecError::NotShared(own.into()),
            Errno::PERM => error.into(),
            _ => return Err(error.into()),
        },
    };
    let (Some(relative), Some(socket)) = (lab.host_directory()?, lab.socket()) else {
        return Err(refusal);
    };
    let socket = socket.canonicalize().map_err(ExecError::system("find the lab's socket"))?;
    let root = socket.with_file_name(relative);
    check_reachable(&root)?;
    lab.mirror(node, &root, 0)?;
    Ok(root)
}

fn check_reachable(root: &Path) -> Result<(), Error> {
    let (socket, shown) = (root.join("socket"), root.display());
    SocketAddrUnix::new(&socket).map_err(|errno| {
        Error::system(
            format!("cannot reach the lab through {shown}; serve it at a shorter path"),
            errno,
        )
    })?;
    socket.metadata().map(drop).map_err(|error| {
        let hint = match error.kind() {
            io::ErrorKind::NotFound => "; a container needs the socket's whole directory",
            _ => "",
        };
        Error::system(format!("cannot read the host's sysfs in {shown}{hint}"), error)
    })
}
