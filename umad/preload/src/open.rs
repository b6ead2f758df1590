//! Opening sysfs files and devices.

use std::ffi::{CStr, OsStr, c_char, c_int, c_uint};
use std::os::fd::{AsFd, AsRawFd, IntoRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use libc::{AT_FDCWD, FILE};
use madlab_umad::Error;
use madlab_umad::device::DeviceFile;
use madlab_umad::file::Order;
use madlab_umad::remote::socket::Socket;
use madlab_umad::remote::{Connection, Hello};
use rustix::fs::FileType;
use rustix::io::{Errno, FdFlags};

use crate::descriptors::{self, Device};
use crate::hook::{fail, without_cancellation};
use crate::paths::{c_bytes, redirect, redirect_at, root};

/// The major number of the first `umad`, `issm` and `uverbs` devices of a machine.
const INFINIBAND_MAJOR: u32 = 231;

/// The name of the port that a stand-in for a device holds, and whether the device is `issm`.
fn device(stand_in: &CStr) -> Option<(String, bool)> {
    let path = Path::new(OsStr::from_bytes(stand_in.to_bytes()));
    let name = path.strip_prefix(root()?.join("dev/infiniband")).ok()?;
    let port = std::fs::read_to_string(path).ok()?;
    Some((port.trim_end_matches('\n').into(), name.as_os_str().as_bytes().starts_with(b"issm")))
}

/// What `open` fails with if the lab cannot be joined.
fn errno(error: Error) -> Errno {
    if error == Error::ServerFull {
        // No errno says this, and a tool would only report that it cannot open its port.
        _ = rustix::io::write(std::io::stderr(), format!("madlab: {error}\n").as_bytes());
    }
    match Errno::from_raw_os_error(error.errno()) {
        errno @ (Errno::AGAIN
        | Errno::MFILE
        | Errno::NFILE
        | Errno::NOMEM
        | Errno::ACCESS
        | Errno::INTR) => errno,
        // A lab that has gone is like a device that has been removed.
        _ => Errno::NXIO,
    }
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

fn connect(port: String, is_issm: bool, flags: c_int, tracked: bool) -> Result<c_int, Errno> {
    let socket = root().ok_or(Errno::NXIO)?.join("socket");
    let blocks = flags & libc::O_NONBLOCK == 0;
    let (descriptor, umad): (OwnedFd, _) = if is_issm {
        (Socket::greet(&socket, &Hello::Issm { port, wait: blocks }).map_err(errno)?.0.into(), None)
    } else {
        let connection =
            Connection::open(&socket, &Hello::Open { port: Some(port), order: Order::Arrival })
                .map_err(errno)?;
        // The program gets a duplicate, so that nothing it does to that one disturbs ours.
        (rustix::io::fcntl_dupfd_cloexec(connection.as_fd(), 0)?, Some(DeviceFile::new(connection)))
    };
    rustix::io::ioctl_fionbio(&descriptor, !blocks)?;
    if flags & libc::O_CLOEXEC == 0 {
        rustix::io::fcntl_setfd(&descriptor, FdFlags::empty())?;
    }
    if tracked || !is_issm {
        descriptors::insert(descriptor.as_raw_fd(), Arc::new(Device::new(umad)))?;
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
    match without_cancellation(|| {
        device(&stand_in).map(|(port, is_issm)| connect(port, is_issm, flags, true))
    }) {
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
    match without_cancellation(|| {
        device(&stand_in).map(|(port, is_issm)| connect(port, is_issm, 0, false))
    }) {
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
