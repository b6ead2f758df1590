//! The socket's file: only its owner's, replaced if it is stale, and removed at the end.

use std::fs;
use std::os::fd::OwnedFd;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use madlab_umad::remote::socket::{Credentials, Socket, unconnected};
use madlab_umad::{Error, Result};
use rustix::fs::Mode;
use rustix::io::Errno;
use rustix::net::{self, SocketFlags};

#[derive(Debug)]
pub(super) struct Listener {
    pub socket: OwnedFd,
    path: PathBuf,
    /// Tells our file from one that another server has put in its place.
    inode: u64,
}

impl Listener {
    pub fn bind(path: &Path) -> Result<Self> {
        let fail =
            |error: Errno| Error::system(format!("cannot listen at {}", path.display()), error);
        let (socket, address) = unconnected(path).map_err(fail)?;
        rustix::io::ioctl_fionbio(&socket, true).map_err(fail)?;
        if let Ok(existing) = fs::symlink_metadata(path) {
            if !existing.file_type().is_socket() {
                return Err(Error::Input(format!(
                    "{} exists, and is not a socket",
                    path.display()
                )));
            }
            let probe = unconnected(path).map_err(fail)?.0;
            rustix::io::ioctl_fionbio(&probe, true).map_err(fail)?;
            match net::connect(&probe, &address) {
                Err(Errno::CONNREFUSED) => rustix::fs::unlink(path).map_err(fail)?,
                Err(Errno::ACCESS) => return Err(fail(Errno::ACCESS)),
                _ => {
                    return Err(Error::Input(format!(
                        "a server is already listening at {}",
                        path.display()
                    )));
                }
            }
        }
        // The file is made with the socket's own mode, so it is never open to others.
        rustix::fs::fchmod(&socket, Mode::RUSR | Mode::WUSR).map_err(fail)?;
        net::bind(&socket, &address).map_err(fail)?;
        net::listen(&socket, 4096).map_err(fail)?;
        let inode = rustix::fs::lstat(path).map_err(fail)?.st_ino;
        Ok(Self { socket, path: std::path::absolute(path).unwrap_or_else(|_| path.into()), inode })
    }

    /// The next client and its process id. Another user's is hung up on, root's included.
    pub fn accept(&self) -> Result<Option<(Socket, u32)>, Errno> {
        let client = net::accept_with(&self.socket, SocketFlags::CLOEXEC)?;
        let peer = Credentials::of_peer(&client)?;
        if peer.user != rustix::process::geteuid() {
            tracing::warn!(pid = peer.pid, "hung up on a client: it is another user's");
            return Ok(None);
        }
        Ok(Some((client.into(), peer.pid)))
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        if fs::symlink_metadata(&self.path).is_ok_and(|file| file.ino() == self.inode) {
            _ = fs::remove_file(&self.path);
        }
    }
}
