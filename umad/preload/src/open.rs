//! Opening sysfs files and devices.

use std::ffi::{CStr, OsStr, c_char, c_int, c_uint};
use std::os::fd::{AsFd, AsRawFd, IntoRawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use libc::{AT_FDCWD, FILE};
use madlab_loader::INFINIBAND_MAJOR;
use madlab_umad::device::{IfHeld, Opened, StandIn};
use rustix::fs::FileType;
use rustix::io::{Errno, FdFlags};

use crate::descriptors::{self, Device};
use crate::hook::{fail, without_cancellation};
use crate::paths::{c_bytes, redirect, redirect_at, root};

/// The device that a file below the lab's directory stands for.
fn device(stand_in: &CStr) -> Option<StandIn> {
    StandIn::at(root()?, Path::new(OsStr::from_bytes(stand_in.to_bytes())))
}

/// Whether a path in `/dev` is another name for a real InfiniBand device, as those in `/dev/char`.
unsafe fn is_real_device(path: *const c_char) -> bool {
    // SAFETY: the caller passes a C string, or null.
    let path = root().and(unsafe { c_bytes(path) }).filter(|path| path.starts_with(b"/dev/"));
    path.and_then(|path| without_cancellation(|| rustix::fs::stat(path).ok())).is_some_and(|file| {
        FileType::from_raw_mode(file.st_mode) == FileType::CharacterDevice
            && rustix::fs::major(file.st_rdev) == INFINIBAND_MAJOR
    })
}

fn connect(stand_in: StandIn, flags: c_int, tracked: bool) -> Result<c_int, Errno> {
    let blocks = flags & libc::O_NONBLOCK == 0;
    let (descriptor, umad) =
        match stand_in.open(if blocks { IfHeld::Wait } else { IfHeld::Fail })? {
            Opened::Issm(socket) => (socket, None),
            // The program gets a duplicate, so that nothing it does to that one disturbs ours.
            Opened::Umad(file) => {
                (rustix::io::fcntl_dupfd_cloexec(file.backend.as_fd(), 0)?, Some(file))
            }
        };
    rustix::io::ioctl_fionbio(&descriptor, !blocks)?;
    if flags & libc::O_CLOEXEC == 0 {
        rustix::io::fcntl_setfd(&descriptor, FdFlags::empty())?;
    }
    if tracked || !stand_in.is_issm() {
        descriptors::insert(descriptor.as_raw_fd(), Arc::new(Device::new(stand_in, umad)))?;
    }
    Ok(descriptor.into_raw_fd())
}

unsafe fn open_with(
    folder: c_int,
    path: *const c_char,
    flags: c_int,
    real: impl FnOnce(*const c_char) -> c_int,
) -> c_int {
    // SAFETY: the caller passes a C string, or null.
    let Some(stand_in) = (unsafe { redirect_at(folder, path) }) else {
        // SAFETY: as above.
        if unsafe { is_real_device(path) } {
            return fail(Errno::NOENT, -1);
        }
        return descriptors::note_new(real(path));
    };
    match without_cancellation(|| device(&stand_in).map(|device| connect(device, flags, true))) {
        Some(opened) => opened.unwrap_or_else(|errno| fail(errno, -1)),
        // What was written would change nothing in the lab.
        None if flags & libc::O_ACCMODE != libc::O_RDONLY
            && !stand_in.to_string_lossy().contains("/dev/infiniband/") =>
        {
            fail(Errno::ACCESS, -1)
        }
        None => descriptors::note_new(real(stand_in.as_ptr())),
    }
}

unsafe fn open_stream(
    path: *const c_char,
    mode: *const c_char,
    real: impl FnOnce(*const c_char) -> *mut FILE,
) -> *mut FILE {
    // SAFETY: the caller passes C strings.
    let Some(stand_in) = (unsafe { redirect(path) }) else {
        // SAFETY: as above.
        let is_hidden = unsafe { is_real_device(path) };
        return if is_hidden { fail(Errno::NOENT, std::ptr::null_mut()) } else { real(path) };
    };
    // `fclose` does not come by our hook, so an `issm` is not entered in the table.
    match without_cancellation(|| device(&stand_in).map(|device| connect(device, 0, false))) {
        // SAFETY: the descriptor is open, and the mode is the caller's.
        Some(Ok(fd)) => unsafe { libc::fdopen(fd, mode) },
        Some(Err(errno)) => fail(errno, std::ptr::null_mut()),
        None => real(stand_in.as_ptr()),
    }
}

// On Linux a variadic argument is passed as a fixed one is, so `mode` can be declared as one.
macro_rules! openers {
    ($($open:ident $checked:ident $at:ident $checked_at:ident $stream:ident;)*) => {$(hooks! {
        fn $open(path: *const c_char, flags: c_int, mode: c_uint) -> c_int {
            open_with(AT_FDCWD, path, flags, |path| real!($open(*const c_char, c_int; ...) -> c_int)(path, flags, mode))
        }

        fn $checked(path: *const c_char, flags: c_int) -> c_int {
            open_with(AT_FDCWD, path, flags, |path| real!($checked(*const c_char, c_int) -> c_int)(path, flags))
        }

        fn $at(folder: c_int, path: *const c_char, flags: c_int, mode: c_uint) -> c_int {
            open_with(folder, path, flags, |path| real!($at(c_int, *const c_char, c_int; ...) -> c_int)(folder, path, flags, mode))
        }

        fn $checked_at(folder: c_int, path: *const c_char, flags: c_int) -> c_int {
            open_with(folder, path, flags, |path| real!($checked_at(c_int, *const c_char, c_int) -> c_int)(folder, path, flags))
        }

        fn $stream(path: *const c_char, mode: *const c_char) -> *mut FILE {
            open_stream(path, mode, |path| real!($stream(*const c_char, *const c_char) -> *mut FILE)(path, mode))
        }
    })*};
}

openers! {
    open __open_2 openat __openat_2 fopen;
    open64 __open64_2 openat64 __openat64_2 fopen64;
}
