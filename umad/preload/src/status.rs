//! `stat` and its kin, to which a device's stand-in is a character device.

use std::cell::Cell;
use std::ffi::{CStr, CString, c_char, c_int, c_uint};
use std::os::fd::BorrowedFd;
use std::os::unix::ffi::OsStrExt;

use libc::AT_FDCWD;
use madlab_loader::{DEVICE_MODE, INFINIBAND_MAJOR, minor_number};

use crate::descriptors::{self, Kind, is_stand_in};
use crate::hook::without_cancellation;
use crate::interruptions::look;
use crate::paths::{c_bytes, file_name, find_stand_in, redirect_at};

thread_local! {
    /// This library's own calls come by these hooks too, and must not be changed.
    static IS_OWN_CALL: Cell<bool> = const { Cell::new(false) };
}

/// Runs code that needs the true status of files.
pub fn unchanged<T>(work: impl FnOnce() -> T) -> T {
    let outer = IS_OWN_CALL.replace(true);
    let result = work();
    IS_OWN_CALL.set(outer);
    result
}

/// The device and inode of an open file.
pub fn identity_of(fd: c_int) -> Option<(u64, u64)> {
    // SAFETY: it is borrowed for one call, which only fails if the program has not opened it.
    let status = unchanged(|| rustix::fs::fstat(unsafe { BorrowedFd::borrow_raw(fd) })).ok()?;
    Some((status.st_dev, status.st_ino))
}

/// The minor number of the device that a regular file stands for.
unsafe fn minor_at(folder: c_int, path: *const c_char) -> Option<u32> {
    // SAFETY: the caller passes a C string, or null.
    let minor = minor_number(file_name(unsafe { c_bytes(path) }?))?;
    // SAFETY: as above.
    (!IS_OWN_CALL.get() && unsafe { find_stand_in(folder, path) }.is_some()).then_some(minor)
}

/// Whether a regular file stands for a device.
pub unsafe fn is_device_at(folder: c_int, path: *const c_char) -> bool {
    // SAFETY: the caller passes a C string, or null.
    unsafe { minor_at(folder, path) }.is_some()
}

/// One of the structs that these calls fill.
trait Status: Copy {
    fn is_regular(&self) -> bool;
    fn make_device(&mut self, minor: u32);
    fn copy_size(&mut self, from: &Self);
}

macro_rules! statuses {
    ($($struct:ty)*) => {$(
        impl Status for $struct {
            fn is_regular(&self) -> bool {
                self.st_mode & libc::S_IFMT == libc::S_IFREG
            }

            fn make_device(&mut self, minor: u32) {
                (self.st_mode, self.st_rdev) = (DEVICE_MODE, libc::makedev(INFINIBAND_MAJOR, minor));
            }

            fn copy_size(&mut self, from: &Self) {
                self.st_size = from.st_size;
            }
        }
    )*};
}

statuses!(libc::stat libc::stat64);

impl Status for libc::statx {
    fn is_regular(&self) -> bool {
        libc::mode_t::from(self.stx_mode) & libc::S_IFMT == libc::S_IFREG
    }

    fn make_device(&mut self, minor: u32) {
        self.stx_mode = DEVICE_MODE as u16;
        (self.stx_rdev_major, self.stx_rdev_minor) = (INFINIBAND_MAJOR, minor);
    }

    fn copy_size(&mut self, from: &Self) {
        self.stx_size = from.stx_size;
    }
}

/// Makes a call on a path. `real` takes the path to use, and fills `out`.
unsafe fn of_path(
    folder: c_int,
    path: *const c_char,
    out: *mut impl Status,
    real: impl Fn(*const c_char) -> c_int,
) -> c_int {
    // SAFETY: the caller passes a C string or null, and `out` is filled if the call succeeds.
    unsafe {
        if c_bytes(path).is_none_or(<[u8]>::is_empty) {
            return of_descriptor(folder, out, || real(path), &real);
        }
        let ours = redirect_at(folder, path);
        let path = ours.as_deref().map_or(path, CStr::as_ptr);
        let result = look(|| real(path));
        if result == 0
            && (*out).is_regular()
            && let Some(minor) = minor_at(folder, path)
        {
            (*out).make_device(minor);
        }
        result
    }
}

/// Makes a call on a descriptor. An open stand-in has the status of its path, because `cp` and `tar`
/// check that they have opened the file that they listed.
unsafe fn of_descriptor(
    fd: c_int,
    out: *mut impl Status,
    real: impl Fn() -> c_int,
    real_on_path: impl FnOnce(*const c_char) -> c_int,
) -> c_int {
    let result = look(real);
    if result != 0 || !is_stand_in(fd) || IS_OWN_CALL.get() {
        return result;
    }
    without_cancellation(|| {
        let open = descriptors::get(fd).filter(|open| identity_of(fd) == Some(open.identity))?;
        let path = CString::new(open.path.as_os_str().as_bytes()).ok()?;
        // SAFETY: the first call has filled `out`, and the second fills it again or leaves it alone.
        let (own, _, out) = unsafe { (*out, real_on_path(path.as_ptr()), &mut *out) };
        match minor_number(file_name(path.as_bytes())) {
            Some(minor) => out.make_device(minor),
            None if matches!(open.kind, Kind::Counter) => out.copy_size(&own),
            // A writer of `node_desc` has a socket, and must not try to truncate or seek it.
            None => *out = own,
        }
        Some(())
    });
    result
}

/// Each call has a plain form and a 64-bit one. In glibc before 2.33 they take a version first.
macro_rules! status_calls {
    ($($stat:ident $lstat:ident $fstat:ident $at:ident($($version:ident: $int:ty)?) $struct:ty;)*) => {$(hooks! {
        fn $stat($($version: $int,)? path: *const c_char, out: *mut $struct) -> c_int {
            of_path(AT_FDCWD, path, out, |path| real!($stat($($int,)? *const c_char, *mut $struct) -> c_int)($($version,)? path, out))
        }

        fn $lstat($($version: $int,)? path: *const c_char, out: *mut $struct) -> c_int {
            of_path(AT_FDCWD, path, out, |path| real!($lstat($($int,)? *const c_char, *mut $struct) -> c_int)($($version,)? path, out))
        }

        fn $at($($version: $int,)? folder: c_int, path: *const c_char, out: *mut $struct, flags: c_int) -> c_int {
            of_path(folder, path, out, |path| real!($at($($int,)? c_int, *const c_char, *mut $struct, c_int) -> c_int)($($version,)? folder, path, out, flags))
        }

        fn $fstat($($version: $int,)? fd: c_int, out: *mut $struct) -> c_int {
            let real = || real!($fstat($($int,)? c_int, *mut $struct) -> c_int)($($version,)? fd, out);
            of_descriptor(fd, out, real, |path| $stat($($version,)? path, out))
        }
    })*};
}

status_calls! {
    stat lstat fstat fstatat() libc::stat;
    stat64 lstat64 fstat64 fstatat64() libc::stat64;
    __xstat __lxstat __fxstat __fxstatat(version: c_int) libc::stat;
    __xstat64 __lxstat64 __fxstat64 __fxstatat64(version: c_int) libc::stat64;
}

hooks! {
    fn statx(folder: c_int, path: *const c_char, flags: c_int, mask: c_uint, out: *mut libc::statx) -> c_int {
        of_path(folder, path, out, |path| real!(statx(c_int, *const c_char, c_int, c_uint, *mut libc::statx) -> c_int)(folder, path, flags, mask, out))
    }
}
