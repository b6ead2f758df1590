//! What a program needs to be on a host: a directory with its sysfs, devices and the lab's socket.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use madlab_loader::{ROOT_VARIABLE, is_noexec};
use madlab_umad::device::adapter::{Adapter, socket_of_lab};
use rustix::io::Errno;
use rustix::process::geteuid;
use tempfile::TempDir;

use super::error::ExecError;
use super::labs::JoinedLab;
use super::preload::Library;
use crate::Lab;

/// The variable in which a program finds the socket of its lab, for [`Lab::connect`].
pub const SOCKET_VARIABLE: &str = "MADLAB_SOCKET";
/// The variable in which a program finds the name of its host or node. It is empty for the default node.
pub const HOST_VARIABLE: &str = "MADLAB_HOST";
/// The variable in which a program finds the id of its first adapter. That names one node, for
/// [`Lab::open`], even if the host has several or the adapter gets a new description.
pub const NODE_VARIABLE: &str = "MADLAB_NODE";
/// The directory's name and those of its sockets must fit in a socket address after this many bytes.
const LONGEST_PARENT: usize = 79;

/// A host that programs can run on. Its fields are dropped in order, so the lab has stopped
/// writing files before their directory is removed.
#[derive(Debug)]
pub(super) struct Host {
    node: Option<String>,
    /// The id of its first adapter.
    first_adapter: String,
    /// The lab that commands inside join, and then the others.
    labs: Vec<JoinedLab>,
    pub library: Library,
    /// The directory that stands for `/`: `directory`, or one of the server's.
    root: PathBuf,
    directory: TempDir,
}

impl Host {
    pub fn attach(lab: &Lab, node: Option<&str>) -> Result<Self, ExecError> {
        let directory =
            make_directory().map_err(ExecError::system("make a temporary directory"))?;
        let root = directory.path();
        let lab = JoinedLab::at(&socket_of_lab(root, 0), lab)?;
        let mirror = super::group::mirror(&lab.connection, node, root)?;
        let library =
            Library::install(root).map_err(ExecError::system("install the preload library"))?;
        tracing::debug!(directory = ?mirror, "wrote the host's sysfs and devices");
        let first_adapter = Adapter::all(&mirror).into_iter().next().map(|adapter| adapter.node);
        Ok(Self {
            node: node.map(Into::into),
            first_adapter: first_adapter.unwrap_or_default(),
            labs: vec![lab],
            library,
            root: mirror,
            directory,
        })
    }

    /// The directory that stands for `/`.
    pub fn directory(&self) -> &Path {
        &self.root
    }

    /// Adds the adapters of a host or a node of another lab. That has this host's name by default.
    pub fn add_lab(&mut self, lab: &Lab, node: Option<&str>) -> Result<(), ExecError> {
        if self.root != self.directory.path() {
            let cause = "a host whose sysfs is in the directory of a group's server cannot have \
                         adapters in a second lab";
            return Err(crate::Error::Input(cause.into()).into());
        }
        // Each lab adds an adapter, and refuses one too many long before this number runs out.
        let number = u8::try_from(self.labs.len()).unwrap_or(u8::MAX);
        let lab = JoinedLab::at(&socket_of_lab(&self.root, number), lab)?;
        match lab.connection.mirror(node.or(self.node.as_deref()), &self.root, number) {
            Err(error) if error.errno() == Errno::NOENT.raw_os_error() => {
                return Err(ExecError::NotShared(self.root.clone()));
            }
            written => written?,
        }
        self.labs.push(lab);
        Ok(())
    }

    /// The socket of each of its labs.
    pub fn sockets(&self) -> impl Iterator<Item = &Path> {
        self.labs.iter().map(|lab| &*lab.socket)
    }

    pub fn set_variables(&self, command: &mut Command) {
        let socket = socket_of_lab(self.directory.path(), 0);
        command.env(ROOT_VARIABLE, &self.root).env(SOCKET_VARIABLE, socket);
        // A `madlab` command inside attaches to the same host, unless it says otherwise.
        command.env(HOST_VARIABLE, self.node.as_deref().unwrap_or_default()).env_remove("SIM_HOST");
        command.env(NODE_VARIABLE, &self.first_adapter);
    }
}

/// Makes the host's directory in `TMPDIR`, or in another usual place if that one would not do.
fn make_directory() -> io::Result<TempDir> {
    // Root's programs may go on as another user, who must still reach the library and sysfs.
    let for_all_users = geteuid().is_root();
    let mode = Permissions::from_mode(if for_all_users { 0o711 } else { 0o700 });
    let make_in = |parent: &Path| -> io::Result<TempDir> {
        let directory = tempfile::Builder::new()
            .prefix("madlab-")
            .permissions(mode.clone())
            .tempdir_in(parent)?;
        // The umask may have narrowed the mode.
        fs::set_permissions(&directory, mode.clone())?;
        Ok(directory)
    };
    let mut parents = vec![std::env::temp_dir()];
    parents.extend(["/tmp", "/var/tmp", "/dev/shm"].map(PathBuf::from));
    // A hardened machine mounts all three of those `noexec`.
    parents.extend(std::env::var_os("XDG_RUNTIME_DIR").map(PathBuf::from));
    parents.extend(["/run", "/var/cache"].map(PathBuf::from));
    parents.retain(|parent| has_usable_name(parent));
    // The sort is stable, so the order above decides among places that are as good.
    parents.sort_by_key(|parent| (is_noexec(parent), for_all_users && is_private(parent)));
    let mut first_error = None;
    for parent in &parents {
        match make_in(parent) {
            Ok(directory) => return Ok(directory),
            Err(error) => first_error = first_error.or(Some(error)),
        }
    }
    Err(first_error.unwrap_or_else(|| io::ErrorKind::NotFound.into()))
}

/// Whether a path below this one can be in a socket's address and in `LD_PRELOAD`.
fn has_usable_name(directory: &Path) -> bool {
    let name = directory.as_os_str().as_bytes();
    directory.is_absolute()
        && name.len() <= LONGEST_PARENT
        && !name.iter().any(|byte| b" :$".contains(byte))
}

/// Whether other users are kept from passing through a directory.
fn is_private(directory: &Path) -> bool {
    let is_open =
        |step: &Path| step.metadata().is_ok_and(|step| step.permissions().mode() & 0o001 != 0);
    !directory.canonicalize().is_ok_and(|real| real.ancestors().all(is_open))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_that_the_dynamic_linker_would_split_or_expand_is_not_used() {
        assert!(has_usable_name(Path::new("/scratch/job-7")));
        for name in ["/my files", "/a:b", "/$ORIGIN", "relative"] {
            assert!(!has_usable_name(Path::new(name)), "{name}");
        }
    }

    #[test]
    fn a_directory_below_a_private_one_is_private() {
        let outer = tempfile::tempdir().unwrap();
        fs::create_dir(outer.path().join("inner")).unwrap();
        fs::set_permissions(&outer, Permissions::from_mode(0o700)).unwrap();
        assert!(is_private(&outer.path().join("inner")) && !is_private(Path::new("/")));
    }
}
