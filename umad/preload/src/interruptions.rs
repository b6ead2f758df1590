//! Making a call again that only `exec`'s filter has let a signal interrupt.
//!
//! Until `exec` has received a stopped call, any signal ends it with EINTR, unless its handler has
//! `SA_RESTART`. Nothing has been done by then. Programs do not expect that of `stat` or `readdir`:
//! to dash, whose child has just ended, the file would not exist.

use std::ffi::{c_char, c_int};
use std::os::fd::BorrowedFd;

use madlab_loader::{INFINIBAND_MAJOR, is_under_filter};
use rustix::fs::{AtFlags, FileType};
use rustix::io::retry_on_intr;

use crate::hook::without_cancellation;
use crate::paths::{c_bytes, file_name, status_at};

/// What a C function returns.
pub trait Returned {
    fn is_failure(&self) -> bool;
}

impl Returned for c_int {
    fn is_failure(&self) -> bool {
        *self < 0
    }
}

impl Returned for isize {
    fn is_failure(&self) -> bool {
        *self < 0
    }
}

impl<T> Returned for *mut T {
    fn is_failure(&self) -> bool {
        self.is_null()
    }
}

/// Makes a call until it is not interrupted, if `never_waits` says that Linux would not interrupt it.
#[inline]
fn repeat_if<T: Returned>(never_waits: impl Fn() -> bool, call: impl Fn() -> T) -> T {
    loop {
        let result = call();
        let is_spurious = result.is_failure()
            && std::io::Error::last_os_error().raw_os_error() == Some(libc::EINTR)
            && without_cancellation(|| is_under_filter() && never_waits());
        if !is_spurious {
            return result;
        }
    }
}

/// Makes a call that only looks at a file.
pub fn look<T: Returned>(call: impl Fn() -> T) -> T {
    repeat_if(|| true, call)
}

/// Makes a call of `readdir`, which tells its end from a failure only by leaving `errno` alone.
pub fn list<T>(call: impl Fn() -> *mut T) -> *mut T {
    // SAFETY: errno is this thread's own.
    unsafe {
        let errno = libc::__errno_location();
        let before = *errno;
        let entry = look(|| {
            *errno = 0;
            call()
        });
        if *errno == 0 {
            *errno = before;
        }
        entry
    }
}

/// Makes a call that opens a path. That of a FIFO or an `issm` may wait, and a signal must end it.
pub unsafe fn open<T: Returned>(folder: c_int, path: *const c_char, call: impl Fn() -> T) -> T {
    let never_waits = || {
        // SAFETY: the caller passes a C string, or null.
        let path = unsafe { c_bytes(path) }.unwrap_or_default();
        let status = status_at(folder, path, AtFlags::empty());
        match status.map(|status| FileType::from_raw_mode(status.st_mode)) {
            Some(FileType::Fifo) => false,
            Some(FileType::CharacterDevice) => !file_name(path).starts_with(b"issm"),
            Some(_) | None => true,
        }
    };
    repeat_if(never_waits, call)
}

/// Makes a `write` or an `ioctl`, which Linux does not interrupt on an InfiniBand device.
#[inline]
pub fn send<T: Returned>(fd: c_int, call: impl Fn() -> T) -> T {
    repeat_if(|| is_device(fd), call)
}

/// Makes a `close`. A device or a counter that is still there after EINTR has not been closed. Any
/// other file may have been, and its number may be another thread's by now.
#[inline]
pub fn close(fd: c_int, call: impl Fn() -> c_int) -> c_int {
    // SAFETY: it is borrowed for one call, which only fails if the descriptor has been closed.
    let seals = || rustix::fs::fcntl_get_seals(unsafe { BorrowedFd::borrow_raw(fd) });
    // A counter is a file in memory, and only those have seals.
    repeat_if(|| is_device(fd) || retry_on_intr(seals).is_ok(), call)
}

fn is_device(fd: c_int) -> bool {
    // SAFETY: it is borrowed for one call, which only fails if the descriptor has been closed.
    let status = retry_on_intr(|| rustix::fs::fstat(unsafe { BorrowedFd::borrow_raw(fd) }));
    status.is_ok_and(|status| rustix::fs::major(status.st_rdev) == INFINIBAND_MAJOR)
}
