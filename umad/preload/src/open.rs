//! Opening sysfs files and devices.

use std::ffi::{CStr, CString, c_char, c_int, c_uint};
use std::os::fd::{AsFd, AsRawFd, IntoRawFd};
use std::path::PathBuf;
use std::ptr::null_mut;
use std::sync::Arc;

use libc::{AT_FDCWD, FILE};
use madlab_loader::is_infiniband_device;
use madlab_umad::device::{Access, IfHeld, Opened, StandIn};
use rustix::io::{Errno, FdFlags};

use crate::descriptors::{self, Device, Kind};
use crate::hook::{fail, without_cancellation};
use crate::paths::{c_bytes, find_stand_in, redirect_at, root};
use crate::{interruptions, status};

/// Whether a path in `/dev` is another name for a real InfiniBand device, as those in `/dev/char`.
unsafe fn is_real_device(path: *const c_char) -> bool {
    // SAFETY: the caller passes a C string, or null.
    let path = root().and(unsafe { c_bytes(path) }).filter(|path| path.starts_with(b"/dev/"));
    path.and_then(|path| without_cancellation(|| rustix::fs::stat(path).ok()))
        .is_some_and(is_infiniband_device)
}

/// How a descriptor will be closed.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Closer {
    Close,
    /// `fclose`, which does not come by our hook.
    Stream,
}

fn connect(found: (StandIn, PathBuf), flags: c_int, closer: Closer) -> Result<c_int, Errno> {
    let blocks = flags & libc::O_NONBLOCK == 0;
    let if_held = if blocks { IfHeld::Wait } else { IfHeld::Fail };
    let (descriptor, kind) = match found.0.open(Access::of(flags), if_held)? {
        // The program gets a duplicate, so that nothing it does to that one disturbs ours.
        Opened::Umad(file) => {
            (rustix::io::fcntl_dupfd_cloexec(file.backend.as_fd(), 0)?, Kind::Umad(file))
        }
        Opened::Issm(socket) => (socket, Kind::Issm),
        Opened::File(file) => (file, Kind::File),
        Opened::Counter(file) => (file, Kind::Counter),
    };
    if matches!(kind, Kind::Umad(_) | Kind::Issm) {
        crate::lifeline::tie()?;
    }
    rustix::io::ioctl_fionbio(&descriptor, !blocks)?;
    if flags & libc::O_CLOEXEC == 0 {
        rustix::io::fcntl_setfd(&descriptor, FdFlags::empty())?;
    }
    let fd = descriptors::note_new(descriptor.as_raw_fd());
    if closer == Closer::Close || matches!(kind, Kind::Umad(_) | Kind::Counter) {
        let identity = status::identity_of(fd).ok_or(Errno::IO)?;
        descriptors::insert(fd, Arc::new(Device::new(kind, found, identity)))?;
    }
    Ok(descriptor.into_raw_fd())
}

/// What is left to do for an `open`.
enum Outcome {
    Done(Result<c_int, Errno>),
    /// libc opens the path, or else this one in its place.
    PassOn(Option<CString>),
}

unsafe fn try_open(folder: c_int, path: *const c_char, flags: c_int, closer: Closer) -> Outcome {
    // SAFETY: the caller passes a C string, or null.
    let ours = unsafe { redirect_at(folder, path) };
    let target = ours.as_deref().map_or(path, CStr::as_ptr);
    let only_looks = flags & (libc::O_PATH | libc::O_DIRECTORY) != 0;
    // SAFETY: as above.
    if !only_looks && let Some(found) = unsafe { find_stand_in(folder, target) } {
        return Outcome::Done(without_cancellation(|| connect(found, flags, closer)));
    }
    match &ours {
        // SAFETY: as above.
        None if unsafe { is_real_device(path) } => Outcome::Done(Err(Errno::NOENT)),
        // What was written would change nothing in the lab.
        Some(file)
            if Access::of(flags) == Access::Write
                && !file.to_string_lossy().contains("/dev/infiniband/") =>
        {
            Outcome::Done(Err(Errno::ACCESS))
        }
        Some(_) | None => Outcome::PassOn(ours),
    }
}

unsafe fn open_with(
    folder: c_int,
    path: *const c_char,
    flags: c_int,
    real: impl Fn(*const c_char) -> c_int,
) -> c_int {
    // SAFETY: the caller passes a C string, or null.
    match unsafe { try_open(folder, path, flags, Closer::Close) } {
        Outcome::Done(opened) => opened.unwrap_or_else(|errno| fail(errno, -1)),
        Outcome::PassOn(ours) => {
            let path = ours.as_deref().map_or(path, CStr::as_ptr);
            // SAFETY: as above.
            descriptors::note_new(unsafe { interruptions::open(folder, path, || real(path)) })
        }
    }
}

/// `adopt` makes the stream for a stand-in's descriptor.
unsafe fn open_stream(
    path: *const c_char,
    mode: *const c_char,
    real: impl FnOnce(*const c_char) -> *mut FILE,
    adopt: impl FnOnce(c_int) -> *mut FILE,
) -> *mut FILE {
    // SAFETY: the caller passes a C string.
    let mode = unsafe { c_bytes(mode) }.unwrap_or_default();
    let only_reads = mode.starts_with(b"r") && !mode.contains(&b'+');
    let access = if only_reads { libc::O_RDONLY } else { libc::O_RDWR };
    let flags = access | if mode.contains(&b'e') { libc::O_CLOEXEC } else { 0 };
    // SAFETY: the caller passes a C string, or null.
    match unsafe { try_open(AT_FDCWD, path, flags, Closer::Stream) } {
        Outcome::Done(opened) => opened.map_or_else(|errno| fail(errno, null_mut()), adopt),
        Outcome::PassOn(ours) => real(ours.as_deref().map_or(path, CStr::as_ptr)),
    }
}

/// Moves a descriptor to the number of a stream's, unless the stream is null.
unsafe fn move_under(stream: *mut FILE, fd: c_int) -> *mut FILE {
    // SAFETY: the caller's stream is open, and the descriptor is its own.
    unsafe {
        if !stream.is_null() {
            libc::dup2(fd, libc::fileno(stream));
        }
        libc::close(fd);
    }
    stream
}

// On Linux a variadic argument is passed as a fixed one is, so `mode` can be declared as one.
macro_rules! openers {
    ($($open:ident $checked:ident $at:ident $checked_at:ident $stream:ident $reopen:ident;)*) => {$(hooks! {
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
            let real = |path| interruptions::open(AT_FDCWD, path, || real!($stream(*const c_char, *const c_char) -> *mut FILE)(path, mode));
            open_stream(path, mode, real, |fd| libc::fdopen(fd, mode))
        }

        fn $reopen(path: *const c_char, mode: *const c_char, stream: *mut FILE) -> *mut FILE {
            let real = |path| real!($reopen(*const c_char, *const c_char, *mut FILE) -> *mut FILE)(path, mode, stream);
            open_stream(path, mode, real, |fd| move_under(real(c"/dev/null".as_ptr()), fd))
        }
    })*};
}

openers! {
    open __open_2 openat __openat_2 fopen freopen;
    open64 __open64_2 openat64 __openat64_2 fopen64 freopen64;
}
