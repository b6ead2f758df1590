//! The directories in which a group's server writes the sysfs of its clients' hosts.
//!
//! A member must not choose where the server writes, nor be able to put a link in its way. So these
//! directories are the server's own, in `SOCKET.hosts`, and members can only read them. A container
//! that has the socket's directory has them too.

use std::ffi::OsString;
use std::fs::{self, Permissions};
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use madlab_umad::{Error, Result};
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use rustix::process::{Gid, Uid, geteuid};

const PREFIX: &str = "host";

/// `SOCKET.hosts`, which is removed when the last of its directories has been.
#[derive(Debug)]
pub(super) struct HostDirectories {
    /// All is written through this, since others may be able to rename what lies beside the socket.
    directory: OwnedFd,
    path: PathBuf,
    socket_name: OsString,
    next_number: AtomicU64,
}

/// One client's, which is removed when this is dropped.
#[derive(Debug)]
pub(super) struct HostDirectory {
    parent: Arc<HostDirectories>,
    name: String,
}

/// A path that leads to an open file, whatever becomes of the file's name.
pub(super) fn path_of(file: impl AsFd) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_fd().as_raw_fd()).into()
}

fn with_suffix(socket: impl Into<OsString>) -> PathBuf {
    let mut path = socket.into();
    path.push(".hosts");
    path.into()
}

impl HostDirectories {
    /// Makes it beside `socket`, or empties the one that a killed server has left there.
    pub fn create(socket: &Path, group: Gid) -> Result<Self> {
        let path = with_suffix(socket);
        let directory = open_empty(&path, group)
            .map_err(|error| Error::system(format!("cannot make {}", path.display()), error))?;
        let socket_name = socket.file_name().unwrap_or_default().into();
        Ok(Self { directory, path, socket_name, next_number: AtomicU64::new(1) })
    }

    /// A new directory, which holds only `socket`, a link to the lab's.
    pub fn add(self: &Arc<Self>) -> io::Result<HostDirectory> {
        let name = format!("{PREFIX}{}", self.next_number.fetch_add(1, Ordering::Relaxed));
        let host = HostDirectory { parent: Arc::clone(self), name };
        fs::create_dir(host.path())?;
        fs::set_permissions(host.path(), Permissions::from_mode(0o755))?;
        symlink(Path::new("../..").join(&self.socket_name), host.path().join("socket"))?;
        Ok(host)
    }
}

fn open_empty(path: &Path, group: Gid) -> io::Result<OwnedFd> {
    match rustix::fs::mkdir(path, Mode::RWXU) {
        Ok(()) | Err(Errno::EXIST) => {}
        Err(errno) => return Err(errno.into()),
    }
    let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let directory = rustix::fs::open(path, flags, Mode::empty())?;
    let status = rustix::fs::fstat(&directory)?;
    let is_ours_alone = Uid::from_raw(status.st_uid) == geteuid()
        && !Mode::from_raw_mode(status.st_mode).intersects(Mode::WGRP | Mode::WOTH);
    let left: Vec<_> = fs::read_dir(path_of(&directory))?.collect::<io::Result<_>>()?;
    let is_a_hosts = |entry: &fs::DirEntry| {
        let name = entry.file_name();
        let number = name.to_str().and_then(|name| name.strip_prefix(PREFIX));
        number.is_some_and(|number| number.parse::<u64>().is_ok())
    };
    if !is_ours_alone || !left.iter().all(is_a_hosts) {
        return Err(Errno::EXIST.into());
    }
    left.iter().try_for_each(|entry| fs::remove_dir_all(entry.path()))?;
    rustix::fs::fchown(&directory, None, Some(group))?;
    rustix::fs::fchmod(&directory, Mode::RWXU | Mode::RGRP | Mode::XGRP)?;
    Ok(directory)
}

impl Drop for HostDirectories {
    fn drop(&mut self) {
        _ = fs::remove_dir(&self.path);
    }
}

impl HostDirectory {
    /// The path by which the server writes to it.
    pub fn path(&self) -> PathBuf {
        path_of(&self.parent.directory).join(&self.name)
    }

    /// Its path from the socket's directory, which a client may have mounted anywhere.
    pub fn relative_path(&self) -> PathBuf {
        with_suffix(&self.parent.socket_name).join(&self.name)
    }
}

impl Drop for HostDirectory {
    fn drop(&mut self) {
        _ = fs::remove_dir_all(self.path());
    }
}

#[cfg(test)]
mod tests {
    use rustix::process::getegid;

    use super::*;

    fn create(place: &Path) -> Result<Arc<HostDirectories>> {
        HostDirectories::create(&place.join("lab"), getegid()).map(Arc::new)
    }

    #[test]
    fn nothing_is_left_once_the_server_and_its_clients_have_gone() {
        let place = tempfile::tempdir().unwrap();
        let host = create(place.path()).unwrap().add().unwrap();
        fs::write(host.path().join("file"), "").unwrap();
        assert!(place.path().join(host.relative_path()).join("file").exists());
        drop(host);
        assert_eq!(fs::read_dir(&place).unwrap().count(), 0);
    }

    #[test]
    fn what_a_killed_server_has_left_is_removed() {
        let place = tempfile::tempdir().unwrap();
        std::mem::forget(create(place.path()).unwrap().add().unwrap());
        let _directories = create(place.path()).unwrap();
        assert_eq!(fs::read_dir(place.path().join("lab.hosts")).unwrap().count(), 0);
    }

    #[test]
    fn a_link_or_a_directory_with_other_files_is_not_taken_over() {
        let (place, other) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        symlink(&other, place.path().join("lab.hosts")).unwrap();
        assert!(create(place.path()).is_err());

        let precious = other.path().join("lab.hosts/precious");
        fs::create_dir_all(&precious).unwrap();
        assert!(create(other.path()).is_err() && precious.exists());
    }

    #[test]
    fn a_link_that_is_put_in_its_place_is_not_followed() {
        let (place, target) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let directories = create(place.path()).unwrap();
        fs::rename(place.path().join("lab.hosts"), place.path().join("moved")).unwrap();
        symlink(&target, place.path().join("lab.hosts")).unwrap();
        let _host = directories.add().unwrap();
        assert!(place.path().join("moved/host1").is_dir());
        assert_eq!(fs::read_dir(&target).unwrap().count(), 0);
    }
}
