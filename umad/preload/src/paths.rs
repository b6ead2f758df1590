//! Leading the kernel's paths into the lab's directory.

use std::ffi::{CStr, CString, OsStr, c_char, c_int, c_void};
use std::os::fd::BorrowedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use libc::AT_FDCWD;
use madlab_loader::{PREFIX, Parent, ROOT_VARIABLE, is_under_filter};
use madlab_umad::device::StandIn;
use rustix::fs::{AtFlags, CWD, Stat};
use rustix::io::retry_on_intr;

use crate::hook::without_cancellation;
use crate::interruptions::look;
use crate::status::unchanged;

/// The directory that stands for `/`, unless this process is not under `madlab exec`.
pub fn host_directory() -> Option<&'static Path> {
    static ROOT: OnceLock<Option<PathBuf>> = OnceLock::new();
    let read = || std::env::var_os(ROOT_VARIABLE).filter(|root| !root.is_empty()).map(Into::into);
    ROOT.get_or_init(read).as_deref()
}

/// The same, for the hooks that have nothing to do while `exec` serves the system calls themselves.
pub fn root() -> Option<&'static Path> {
    static ROOT: OnceLock<Option<&Path>> = OnceLock::new();
    *ROOT.get_or_init(|| host_directory().filter(|_| !without_cancellation(is_under_filter)))
}

/// The bytes of a C string, unless the pointer is null.
pub unsafe fn c_bytes<'a>(text: *const c_char) -> Option<&'a [u8]> {
    // SAFETY: the caller passes a C string that lasts for as long as it uses the bytes, or null.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_bytes())
}

/// The parent that a path leads to from a descriptor. An empty path is the descriptor's own.
pub fn parent_at(folder: c_int, path: &[u8]) -> Option<Parent> {
    // The usual spellings need no system call, and work where sysfs is not mounted.
    let trimmed = path.strip_suffix(b"/").unwrap_or(path);
    if let Some(parent) = Parent::ALL.into_iter().find(|own| own.path().to_bytes() == trimmed) {
        return Some(parent);
    }
    let found = identity(folder, path)?;
    Parent::ALL.into_iter().find(|own| identity(AT_FDCWD, own.path().to_bytes()) == Some(found))
}

fn stand_in(parent: Parent, root: &Path, entry: &[u8]) -> Vec<u8> {
    [root.as_os_str().as_bytes(), parent.path().to_bytes(), b"/", entry].concat()
}

/// The device and inode of a file.
fn identity(folder: c_int, path: &[u8]) -> Option<(u64, u64)> {
    let Stat { st_dev, st_ino, .. } = status_at(folder, path, AtFlags::EMPTY_PATH)?;
    Some((st_dev, st_ino))
}

/// The status of a file, as the kernel gives it.
pub fn status_at(folder: c_int, path: &[u8], flags: AtFlags) -> Option<Stat> {
    let folder = match folder {
        _ if path.starts_with(b"/") => CWD,
        AT_FDCWD => CWD,
        // SAFETY: it is borrowed for one call, which only fails if the program has not opened it.
        0.. => unsafe { BorrowedFd::borrow_raw(folder) },
        _ => return None,
    };
    retry_on_intr(|| rustix::fs::statat(folder, path, flags)).ok()
}

/// [`redirect_at`], from the working directory.
pub unsafe fn redirect(path: *const c_char) -> Option<CString> {
    // SAFETY: the caller passes a C string, or null.
    unsafe { redirect_at(AT_FDCWD, path) }
}

/// The stand-in for a path that is InfiniBand's, however it is spelt. Other paths cost no
/// allocation, so the hooks stay safe in signal handlers.
pub unsafe fn redirect_at(folder: c_int, path: *const c_char) -> Option<CString> {
    // SAFETY: the caller passes a C string, or null.
    redirect_below(root()?, folder, unsafe { c_bytes(path) }?)
}

fn redirect_below(root: &Path, folder: c_int, path: &[u8]) -> Option<CString> {
    if path == b".." {
        return without_cancellation(|| parent_above(folder, root))
            .map(|parent| parent.path().into());
    }
    let mut offset = 0;
    for name in path.split(|&byte| byte == b'/') {
        let (before, rest) = path.split_at(offset);
        if name.starts_with(PREFIX)
            && let Some(parent) = without_cancellation(|| parent_at(folder, before))
            && parent.redirects(name)
        {
            return without_cancellation(|| CString::new(stand_in(parent, root, rest)).ok());
        }
        offset += name.len() + 1;
    }
    None
}

/// The last step of a path.
pub fn file_name(path: &[u8]) -> &[u8] {
    path.rsplit(|&byte| byte == b'/').next().unwrap_or(path)
}

/// The stand-in that a path leads to, and where that is. The path has been redirected, or it may
/// start from a directory of the lab's. Only a few names cost a system call or an allocation.
pub unsafe fn find_stand_in(folder: c_int, path: *const c_char) -> Option<(StandIn, PathBuf)> {
    // SAFETY: the caller passes a C string, or null.
    let (path, root) = (unsafe { c_bytes(path) }?, root()?);
    if !StandIn::may_have_name(file_name(path)) {
        return None;
    }
    without_cancellation(|| {
        let path = Path::new(OsStr::from_bytes(path));
        let found = match folder {
            AT_FDCWD => path.canonicalize(),
            _ => Path::new(&format!("/proc/self/fd/{folder}")).join(path).canonicalize(),
        };
        let found = found.ok()?;
        let root = root.canonicalize().ok()?;
        Some((unchanged(|| StandIn::at(&root, &found))?, found))
    })
}

/// `find` climbs back out of a deep tree by `..`, and checks that it is where it came from.
fn parent_above(folder: c_int, root: &Path) -> Option<Parent> {
    let here = identity(folder, b"")?;
    let is_on_lab_device = identity(AT_FDCWD, root.as_os_str().as_bytes())?.0 == here.0;
    Parent::ALL.into_iter().filter(|_| is_on_lab_device).find(|parent| {
        let mut stand_ins =
            parent.entries().iter().map(|entry| stand_in(*parent, root, entry.as_bytes()));
        stand_ins.any(|stand_in| identity(AT_FDCWD, &stand_in) == Some(here))
    })
}

/// Hooks that only change a path, which comes after the arguments in brackets. `at` names the
/// argument that a relative path starts from. `$make` makes the call.
macro_rules! redirected {
    ($make:ident: $($($name:ident)|+ = $arguments:tt -> $result:ty;)*) => {
        $($(redirected!(@one $make $name $arguments -> $result);)+)*
    };
    (@one $make:ident $name:ident([$($before:ident: $early:ty),*] $($after:ident: $late:ty),* $(; at $folder:ident)?) -> $result:ty) => {
        hooks! {
            fn $name($($before: $early,)* path: *const c_char $(, $after: $late)*) -> $result {
                let ours = redirect_at([$($folder,)? AT_FDCWD][0], path);
                let path = ours.as_deref().map_or(path, CStr::as_ptr);
                $make(|| real!($name($($early,)* *const c_char $(, $late)*) -> $result)($($before,)* path $(, $after)*))
            }
        }
    };
}

type Out = *mut c_void;

/// Makes a call that calls the program back, and so cannot be made again.
fn once<T>(call: impl FnOnce() -> T) -> T {
    call()
}

redirected! {
    once:
    scandirat | scandirat64 = ([folder: c_int] list: Out, filter: Out, compare: Out; at folder) -> c_int;
    ftw | ftw64 = ([] visit: Out, descriptors: c_int) -> c_int;
    nftw | nftw64 = ([] visit: Out, descriptors: c_int, flags: c_int) -> c_int;
}

redirected! {
    look:
    opendir | canonicalize_file_name = ([]) -> Out;
    access | eaccess | euidaccess = ([] mode: c_int) -> c_int;
    faccessat = ([folder: c_int] mode: c_int, flags: c_int; at folder) -> c_int;
    statfs | statfs64 | statvfs | statvfs64 = ([] out: Out) -> c_int;
    readlink = ([] out: Out, len: usize) -> isize;
    __readlink_chk = ([] out: Out, len: usize, room: usize) -> isize;
    readlinkat = ([folder: c_int] out: Out, len: usize; at folder) -> isize;
    __readlinkat_chk = ([folder: c_int] out: Out, len: usize, room: usize; at folder) -> isize;
    __realpath_chk = ([] out: Out, len: usize) -> Out;
    getxattr | lgetxattr = ([] name: Out, out: Out, len: usize) -> isize;
    listxattr | llistxattr = ([] out: Out, len: usize) -> isize;
    inotify_add_watch = ([watcher: c_int] mask: u32) -> c_int;
}

hooks! {
    // One process cannot change another's directory, so this is needed under the filter too.
    fn chdir(path: *const c_char) -> c_int {
        let ours = host_directory().zip(c_bytes(path)).and_then(|(root, path)| redirect_below(root, AT_FDCWD, path));
        real!(chdir(*const c_char) -> c_int)(ours.as_deref().map_or(path, CStr::as_ptr))
    }

    fn realpath(path: *const c_char, out: Out) -> Out {
        // Before glibc 2.36, `dlsym` finds the oldest `realpath`, which refuses to allocate.
        if out.is_null() {
            return canonicalize_file_name(path);
        }
        let ours = redirect(path);
        look(|| real!(realpath(*const c_char, Out) -> Out)(ours.as_deref().map_or(path, CStr::as_ptr), out))
    }
}
