//! The preload library, put where the dynamic linker can load it from.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use rustix::fs::{MemfdFlags, StatVfsMountFlags, memfd_create, statvfs};

/// The library itself, which `build.rs` has built.
pub(super) const BYTES: &[u8] = include_bytes!(env!("MADLAB_PRELOAD_LIBRARY"));
const NAME: &str = "libmadlab_preload.so";

/// A copy of the library.
#[derive(Debug)]
pub(super) struct Library {
    path: PathBuf,
    /// The file in memory that `path` links to, if its directory cannot hold code.
    _in_memory: Option<File>,
}

/// Whether the dynamic linker can load a library from a directory. On a `noexec` mount it cannot,
/// and it then runs the program without that library.
pub(super) fn can_hold_code(directory: &Path) -> bool {
    statvfs(directory).is_ok_and(|mount| !mount.f_flag.contains(StatVfsMountFlags::NOEXEC))
}

impl Library {
    /// The dynamic linker's list of libraries to preload.
    pub const VARIABLE: &str = "LD_PRELOAD";

    pub fn install(directory: &Path) -> io::Result<Self> {
        let path = directory.join(NAME);
        if can_hold_code(directory) {
            fs::write(&path, BYTES)?;
            fs::set_permissions(&path, Permissions::from_mode(0o644))?;
            return Ok(Self { path, _in_memory: None });
        }
        let mut file = File::from(memfd_create(NAME, MemfdFlags::CLOEXEC)?);
        file.write_all(BYTES)?;
        // Programs reach it through this process's descriptor, since they may close their own.
        let descriptors = fs::canonicalize("/proc/self/fd")?;
        symlink(descriptors.join(file.as_raw_fd().to_string()), &path)?;
        // Only root may follow the link if this process has changed its user without an `exec`.
        if rustix::process::dumpable_behavior()? != rustix::process::DumpableBehavior::Dumpable {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        Ok(Self { path, _in_memory: Some(file) })
    }

    /// A value of `LD_PRELOAD` with this library at its end. The user's own libraries keep their
    /// place, as a sanitizer's must. The copy of an outer `exec` is taken out.
    pub fn appended_to(&self, list: &OsStr) -> OsString {
        let mut libraries: Vec<_> = list
            .as_bytes()
            .split(|byte| b" :".contains(byte))
            .filter(|library| !library.is_empty() && !library.ends_with(NAME.as_bytes()))
            .collect();
        libraries.push(self.path.as_os_str().as_bytes());
        OsStr::from_bytes(&libraries.join(&b':')).into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn other_libraries_stay_in_front_and_an_outer_copy_goes() {
        let library = Library { path: Path::new("/new").join(NAME), _in_memory: None };
        let list = library.appended_to(format!("asan.so /old/{NAME}::own.so").as_ref());
        assert_eq!(list, format!("asan.so:own.so:/new/{NAME}").as_str());
    }
}
