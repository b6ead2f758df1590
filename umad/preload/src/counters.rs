//! Reading a counter's file again, which on sysfs gives a new value from offset 0.

use std::ffi::{c_int, c_long, c_void};
use std::os::fd::BorrowedFd;

use libc::{FILE, off_t, off64_t};
use rustix::io::Errno;

use crate::descriptors::{self, Kind, is_file};
use crate::hook::{fail, without_cancellation};
use crate::status::identity_of;

/// Brings a descriptor's text up to date if it is a counter's, and is about to be read from its
/// start. `None` is the descriptor's own offset.
#[cold]
fn refresh(fd: c_int, offset: Option<i64>) -> Result<(), Errno> {
    without_cancellation(|| {
        let Some(open) = descriptors::get(fd) else { return Ok(()) };
        if identity_of(fd) != Some(open.identity) {
            descriptors::note_new(fd);
            return Ok(());
        }
        // SAFETY: the descriptor has just been seen to be open.
        let file = unsafe { BorrowedFd::borrow_raw(fd) };
        let is_at_start = || offset.map_or_else(|| rustix::fs::tell(file) == Ok(0), |at| at == 0);
        match open.kind {
            Kind::Counter if is_at_start() => open.stand_in.refresh(file),
            _ => Ok(()),
        }
    })
}

/// Makes a call that reads a descriptor, after [`refresh`].
#[inline]
pub fn read_fresh(fd: c_int, offset: Option<i64>, read: impl FnOnce() -> isize) -> isize {
    if is_file(fd)
        && let Err(errno) = refresh(fd, offset)
    {
        return fail(errno, -1);
    }
    read()
}

/// A stream's reads come by no hook, so its counter is read when the stream goes back to the start.
unsafe fn before_seek(stream: *mut FILE, offset: i64, whence: c_int) {
    if (offset, whence) != (0, libc::SEEK_SET) {
        return;
    }
    // SAFETY: the caller passes an open stream.
    let fd = without_cancellation(|| unsafe { libc::fileno(stream) });
    if is_file(fd) {
        // libc would otherwise give the text that it has kept.
        // SAFETY: as above.
        without_cancellation(|| unsafe { libc::fflush(stream) });
        // These calls have no way to tell that the lab has gone.
        _ = refresh(fd, Some(0));
    }
}

macro_rules! at_offsets {
    ($($pread:ident $checked:ident $seek:ident $offset:ty;)*) => {$(hooks! {
        fn $pread(fd: c_int, start: *mut c_void, len: usize, offset: $offset) -> isize {
            read_fresh(fd, Some(offset as _), || real!($pread(c_int, *mut c_void, usize, $offset) -> isize)(fd, start, len, offset))
        }

        fn $checked(fd: c_int, start: *mut c_void, len: usize, offset: $offset, room: usize) -> isize {
            read_fresh(fd, Some(offset as _), || real!($checked(c_int, *mut c_void, usize, $offset, usize) -> isize)(fd, start, len, offset, room))
        }

        fn $seek(stream: *mut FILE, offset: $offset, whence: c_int) -> c_int {
            before_seek(stream, offset as _, whence);
            real!($seek(*mut FILE, $offset, c_int) -> c_int)(stream, offset, whence)
        }
    })*};
}

at_offsets! {
    pread __pread_chk fseeko off_t;
    pread64 __pread64_chk fseeko64 off64_t;
}

hooks! {
    fn fseek(stream: *mut FILE, offset: c_long, whence: c_int) -> c_int {
        before_seek(stream, offset as _, whence);
        real!(fseek(*mut FILE, c_long, c_int) -> c_int)(stream, offset, whence)
    }

    fn rewind(stream: *mut FILE) -> () {
        before_seek(stream, 0, libc::SEEK_SET);
        real!(rewind(*mut FILE) -> ())(stream);
    }
}
