//! Finding out whether this process's system calls are served by `exec`.

/// Under `exec`'s seccomp filter, and only there, this path exists. With a host's directory after
/// it, asking for it moves the calling process to that host.
pub const FILTER_PATH: &str = match PATH.to_str() {
    Ok(path) => path,
    Err(_) => unreachable!(),
};
const PATH: &std::ffi::CStr = c"/dev/infiniband/.madlab";

/// Whether this process is under `exec`'s filter. No change of the environment hides that.
#[allow(unsafe_code)]
pub fn is_under_filter() -> bool {
    // In a lab, libc's `access` would lead to the lab's directory, so this is a bare system call.
    // SAFETY: the path is a C string, and the call only reads it.
    let ask =
        || unsafe { libc::syscall(libc::SYS_faccessat, libc::AT_FDCWD, PATH.as_ptr(), libc::F_OK) };
    while ask() != 0 {
        // A signal can interrupt a call that a filter has stopped.
        if std::io::Error::last_os_error().raw_os_error() != Some(libc::EINTR) {
            return false;
        }
    }
    true
}
