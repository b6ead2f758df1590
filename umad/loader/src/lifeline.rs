//! Ending a program's processes when `exec` has been killed, and can no longer do that itself.

use std::os::fd::{AsRawFd, BorrowedFd};

/// The FIFO beside the preload library whose only writer is `madlab exec`.
pub const LIFELINE: &str = "lifeline";
/// Linux's `F_SETSIG`, which the `libc` crate lacks for glibc.
const SET_SIGNAL: libc::c_int = 10;

/// Has the kernel kill a process when the last writing end of a pipe is closed, for as long as this
/// reading end is open. Nothing must ever be written to the pipe.
#[allow(unsafe_code)]
pub fn kill_at_hang_up(reader: BorrowedFd<'_>, process: u32) -> std::io::Result<()> {
    let settings = [
        (libc::F_SETOWN, process as libc::c_int),
        (SET_SIGNAL, libc::SIGKILL),
        (libc::F_SETFL, libc::O_ASYNC | libc::O_NONBLOCK),
    ];
    for (command, value) in settings {
        // SAFETY: each of these commands takes a number.
        if unsafe { libc::fcntl(reader.as_raw_fd(), command, value) } < 0 {
            return Err(std::io::Error::last_os_error());
        }
    }
    Ok(())
}
