//! `read`, `write` and `ioctl`.

use std::ffi::{c_int, c_ulong, c_void};
use std::mem::MaybeUninit;
use std::os::fd::BorrowedFd;
use std::slice;
use std::time::Duration;

use libc::iovec;
use madlab_umad::device::{DeviceFile, abi};
use madlab_umad::remote::Connection;
use rustix::fs::OFlags;
use rustix::io::Errno;

use crate::counters::read_fresh;
use crate::descriptors::{self, is_device};
use crate::hook::{fail, without_cancellation};
use crate::interruptions;
use crate::poll::{Spin, Waited, wait_until_readable};

#[inline]
fn on_file<T>(
    fd: c_int,
    call: impl FnOnce(&DeviceFile<Connection>) -> Result<T, Errno>,
) -> Result<T, Errno> {
    without_cancellation(|| call(descriptors::get(fd).ok_or(Errno::BADF)?.umad()?))
}

/// Linux moves no more than this at once either.
const LONGEST_TRANSFER: usize = i32::MAX as usize;

/// The room that a caller has given. It is often fresh from `malloc`, so it may only be written.
#[inline]
unsafe fn room<'a>(start: *mut c_void, len: usize) -> Result<&'a mut [MaybeUninit<u8>], Errno> {
    match len {
        0 => Ok(&mut []),
        _ if start.is_null() => Err(Errno::FAULT),
        // SAFETY: the caller has `len` bytes there, which need not be initialised for this type.
        _ => Ok(unsafe { slice::from_raw_parts_mut(start.cast(), len.min(LONGEST_TRANSFER)) }),
    }
}

/// Carries out an ioctl on a copy of its argument, as Linux does. The caller's own may be read-only,
/// and may have padding or a field for the result that it has not initialised.
unsafe fn ioctl_device(fd: c_int, request: u32, argument: *mut c_void) -> Result<(), Errno> {
    let mut copy = [0u8; abi::REQUEST];
    let copy = &mut copy[..abi::argument_len(request)];
    if !copy.is_empty() {
        if argument.is_null() {
            return Err(Errno::FAULT);
        }
        // SAFETY: both have the request's length. The copy is made by a foreign function that the
        // compiler cannot see into, so what comes out is plain bytes, as from a system call.
        unsafe {
            real!(memcpy(*mut u8, *const c_void, usize) -> *mut c_void)(
                copy.as_mut_ptr(),
                argument,
                copy.len(),
            );
        }
    }
    let result = on_file(fd, |file| file.ioctl(request, copy));
    if matches!(request, abi::REGISTER_AGENT | abi::REGISTER_AGENT2) {
        // SAFETY: the argument of these requests is for writing too, and has the copy's length.
        unsafe { argument.copy_from_nonoverlapping(copy.as_ptr().cast(), copy.len()) };
    }
    result
}

#[inline]
unsafe fn read_device(fd: c_int, start: *mut c_void, len: usize) -> isize {
    loop {
        // SAFETY: `read`'s contract gives the buffer, and the descriptor is open.
        let (room, descriptor) = unsafe { (room(start, len), BorrowedFd::borrow_raw(fd)) };
        match on_file(fd, |file| file.read(room?, Some(Duration::ZERO))) {
            Ok(len) => return len as isize,
            Err(Errno::AGAIN)
                if rustix::fs::fcntl_getfl(descriptor)
                    .is_ok_and(|flags| !flags.contains(OFlags::NONBLOCK)) => {}
            Err(errno) => return fail(errno, -1),
        }
        // Unlike `poll`, this is restarted after a signal just when `read` would be.
        let peek = || {
            // SAFETY: it writes one byte into a buffer of one.
            unsafe {
                real!(recv(c_int, *mut u8, usize, c_int) -> isize)(fd, &mut 0, 1, libc::MSG_PEEK)
            }
        };
        if let Waited::Slept(..0) = wait_until_readable(fd, Spin::Briefly, peek)
            && std::io::Error::last_os_error().raw_os_error() == Some(libc::EINTR)
        {
            return -1;
        }
    }
}

/// Linux makes a call of its own of each part, until one fails or falls short.
unsafe fn each_part(parts: *const iovec, count: c_int, call: impl Fn(&iovec) -> isize) -> isize {
    if !(0..=libc::UIO_MAXIOV).contains(&count) {
        return fail(Errno::INVAL, -1);
    }
    if count > 0 && parts.is_null() {
        return fail(Errno::FAULT, -1);
    }
    let mut total = 0;
    // SAFETY: the caller says that there are `count` parts.
    let part = |index| unsafe { &*parts.add(index) };
    for part in (0..count as usize).map(part).filter(|part| part.iov_len > 0) {
        match call(part) {
            ..0 if total == 0 => return -1,
            done if done == part.iov_len as isize => total += done,
            done => return total + done.max(0),
        }
    }
    total
}

hooks! {
    fn read(fd: c_int, start: *mut c_void, len: usize) -> isize {
        if is_device(fd) { read_device(fd, start, len) } else { read_fresh(fd, None, || real!(read(c_int, *mut c_void, usize) -> isize)(fd, start, len)) }
    }

    fn __read_chk(fd: c_int, start: *mut c_void, len: usize, room: usize) -> isize {
        if is_device(fd) && len <= room {
            return read_device(fd, start, len);
        }
        read_fresh(fd, None, || real!(__read_chk(c_int, *mut c_void, usize, usize) -> isize)(fd, start, len, room))
    }

    fn write(fd: c_int, start: *const c_void, len: usize) -> isize {
        if !is_device(fd) {
            return interruptions::send(fd, || real!(write(c_int, *const c_void, usize) -> isize)(fd, start, len));
        }
        // These bytes are what the caller asks to have sent, so it vouches for their values.
        let bytes = match len {
            0 => &[],
            _ if start.is_null() => return fail(Errno::FAULT, -1),
            _ => slice::from_raw_parts(start.cast(), len.min(LONGEST_TRANSFER)),
        };
        on_file(fd, |file| file.write(bytes)).map_or_else(|errno| fail(errno, -1), |len| len as isize)
    }

    fn readv(fd: c_int, parts: *const iovec, count: c_int) -> isize {
        match is_device(fd) {
            true => each_part(parts, count, |part| read_device(fd, part.iov_base, part.iov_len)),
            false => read_fresh(fd, None, || real!(readv(c_int, *const iovec, c_int) -> isize)(fd, parts, count)),
        }
    }

    fn writev(fd: c_int, parts: *const iovec, count: c_int) -> isize {
        match is_device(fd) {
            true => each_part(parts, count, |part| write(fd, part.iov_base, part.iov_len)),
            false => real!(writev(c_int, *const iovec, c_int) -> isize)(fd, parts, count),
        }
    }

    fn ioctl(fd: c_int, request: c_ulong, argument: *mut c_void) -> c_int {
        // Linux carries these out for every file.
        let generic = [libc::FIONBIO, libc::FIOCLEX, libc::FIONCLEX].contains(&(request as _));
        if !is_device(fd) || generic {
            return interruptions::send(fd, || real!(ioctl(c_int, c_ulong; ...) -> c_int)(fd, request, argument));
        }
        if without_cancellation(|| descriptors::get(fd).is_some_and(|device| device.is_issm())) {
            return fail(Errno::NOTTY, -1);
        }
        ioctl_device(fd, request as u32, argument).map_or_else(|errno| fail(errno, -1), |()| 0)
    }
}
