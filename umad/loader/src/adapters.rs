//! Whether a program that is outside the lab has anything real to find.

use std::ffi::CStr;
use std::os::fd::{FromRawFd, OwnedFd, RawFd};

use rustix::fs::Dir;

/// Whether this machine has an RDMA adapter or a MAD device of its own.
pub fn has_real_adapters() -> bool {
    has_entry(c"/sys/class/infiniband", |name| !name.starts_with(b"."))
        || has_entry(c"/dev/infiniband", |name| {
            name.starts_with(b"umad") || name.starts_with(b"issm")
        })
}

#[allow(unsafe_code)]
fn has_entry(directory: &CStr, is_wanted: impl Fn(&[u8]) -> bool) -> bool {
    let flags = libc::O_RDONLY | libc::O_DIRECTORY | libc::O_CLOEXEC;
    // In a lab, libc's `open` would lead to the lab's directory, so this is a bare system call.
    // SAFETY: the path is a C string, and the call only reads it.
    let opened =
        unsafe { libc::syscall(libc::SYS_openat, libc::AT_FDCWD, directory.as_ptr(), flags) };
    if opened < 0 {
        return false;
    }
    // SAFETY: the descriptor has just been opened, and nothing else owns it.
    let entries = Dir::new(unsafe { OwnedFd::from_raw_fd(opened as RawFd) });
    entries.into_iter().flatten().flatten().any(|entry| is_wanted(entry.file_name().to_bytes()))
}
