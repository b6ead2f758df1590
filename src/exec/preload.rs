//! The preload library, put where the dynamic linker can load it from.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use madlab_loader::{LIBRARY_NAME, with_library};
use rustix::fs::{MemfdFlags, memfd_create};

/// The library itself, which `build.rs` has built.
pub(super) const BYTES: &[u8] = include_bytes!(env!("MADLAB_PRELOAD_LIBRARY"));

/// A copy of the library.
#[derive(Debug)]
pub(super) struct Library {
    path: PathBuf,
    /// The file in memory that `path` links to, if its directory cannot hold code.
    _in_memory: Option<File>,
}

impl Library {
    pub fn install(directory: &Path) -> io::Result<Self> {
        let path = directory.join(LIBRARY_NAME);
        // Other users may pass through the directory, so no umask may let them write the file.
        File::options().write(true).create_new(true).mode(0o644).open(&path)?.write_all(BYTES)?;
        fs::set_permissions(&path, Permissions::from_mode(0o644))?;
        if map_as_code(&path).is_ok() {
            return Ok(Self { path, _in_memory: None });
        }
        fs::remove_file(&path)?;
        let mut file = File::from(memfd_create(LIBRARY_NAME, MemfdFlags::CLOEXEC)?);
        file.write_all(BYTES)?;
        // Programs reach it through this process's descriptor, since they may close their own.
        let descriptors = fs::canonicalize("/proc/self/fd")?;
        symlink(descriptors.join(file.as_raw_fd().to_string()), &path)?;
        // Only root may follow the link if this process has changed its user without an `exec`.
        if rustix::process::dumpable_behavior()? != rustix::process::DumpableBehavior::Dumpable {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        map_as_code(&path)?;
        Ok(Self { path, _in_memory: Some(file) })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// A value of `LD_PRELOAD` with this library at its end, and without that of an outer `exec`.
    pub fn appended_to(&self, list: &OsStr) -> OsString {
        OsString::from_vec(with_library(list.as_bytes(), Some(self.path.as_os_str().as_bytes())))
    }
}

/// Does what the dynamic linker will do, which a `noexec` mount or a security policy may forbid.
#[allow(unsafe_code)]
fn map_as_code(path: &Path) -> io::Result<()> {
    // SAFETY: the mapping is dropped without being read, so no change of the file can affect it.
    unsafe { memmap2::MmapOptions::new().map_exec(&File::open(path)?) }.map(drop)
}
