//! The socket's file: only its owner's or a group's, replaced if it is stale, and removed at the end.

use std::fs;
use std::os::fd::OwnedFd;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use madlab_umad::remote::group;
use madlab_umad::remote::socket::{Credentials, Socket, unconnected};
use madlab_umad::{Error, Result};
use rustix::fs::{FileType, Mode, OFlags};
use rustix::io::Errno;
use rustix::net::{self, SocketFlags};
use rustix::process::{Gid, geteuid};

use super::host_directories::path_of;
use super::session::User;

#[derive(Debug)]
pub(super) struct Listener {
    pub socket: OwnedFd,
    path: PathBuf,
    /// Tells our file from one that another server has put in its place.
    inode: u64,
    group: Option<Gid>,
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
        let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
        Ok(Self { socket, path, inode, group: None })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Lets the members of a group connect too. Unless this process is root's, it must be one.
    pub fn open_to(&mut self, group: Gid) -> Result<(), Errno> {
        // Others may be able to put a link in the file's place, which must not be followed.
        let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let file = rustix::fs::open(&self.path, flags, Mode::empty())?;
        let status = rustix::fs::fstat(&file)?;
        if status.st_ino != self.inode || !FileType::from_raw_mode(status.st_mode).is_socket() {
            return Err(Errno::NOENT);
        }
        rustix::fs::chown(path_of(&file), None, Some(group))?;
        rustix::fs::chmod(path_of(&file), group::SOCKET_MODE)?;
        self.group = Some(group);
        Ok(())
    }

    /// The next client, its process id, and whose it is. One that is neither this user's nor in
    /// the group is hung up on, root's included.
    pub fn accept(&self) -> Result<Option<(Socket, u32, User)>, Errno> {
        let client = net::accept_with(&self.socket, SocketFlags::CLOEXEC)?;
        let peer = Credentials::of_peer(&client)?;
        let user = match self.group {
            _ if peer.user == geteuid() => User::Owner,
            Some(group) if group::has_peer(group, &client)? => User::Member,
            Some(_) | None => {
                tracing::warn!(pid = peer.pid, "hung up on a client: it is another user's");
                return Ok(None);
            }
        };
        Ok(Some((client.into(), peer.pid, user)))
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        if fs::symlink_metadata(&self.path).is_ok_and(|file| file.ino() == self.inode) {
            _ = fs::remove_file(&self.path);
        }
    }
}
