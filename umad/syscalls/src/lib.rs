//! The second front end of `madlab exec`: it serves a program's system calls, so Go and static
//! programs find the lab's devices too.
//!
//! A seccomp filter has the kernel stop the program at each call that takes a path, and at each call
//! on a descriptor in the range that is kept for devices. A thread of `exec` then carries the call
//! out if it is about the lab, and otherwise lets the kernel go on with it. There is only
//! translation here; the rules are `madlab-umad`'s.
//!
//! | File | Holds |
//! |---|---|
//! | `interceptor` | Putting a command under the filter, and the thread's life |
//! | `calls`, `filter` | Which calls are stopped, and the BPF program that stops them |
//! | `listener`, `caller` | The kernel's interface: notifications, and the program's memory and descriptors |
//! | `supervisor` | The thread's loop, and calls that block |
//! | `paths`, `files`, `listing` | Where a path leads, the calls that take one, and reading directories |
//! | `devices`, `doorbell` | The calls on an open device, and what makes its descriptor readable |
//! | `streak` | Doing less for a thread that keeps to one device |
//! | `counters` | Giving a counter that is kept open its new value |
//! | `hosts` | Which host a process is on, when `exec` is nested |
//! | `relay` | Keeping a lab's server going when it is under the filter itself |
//! | `lifeline` | Ending the program's processes when the thread has gone |

#![allow(unsafe_code)]

mod caller;
mod calls;
mod counters;
mod devices;
mod doorbell;
mod files;
mod filter;
mod hosts;
mod interceptor;
mod lifeline;
mod listener;
mod listing;
mod paths;
mod relay;
mod streak;
mod supervisor;

use rustix::io::Errno;

pub use interceptor::{Interceptor, Unavailable, check};

/// The result of a call to libc that gives -1 and sets `errno` when it fails.
fn checked(result: impl Into<i64>) -> Result<u64, Errno> {
    u64::try_from(result.into()).map_err(|_| errno_of(std::io::Error::last_os_error()))
}

fn errno_of(error: std::io::Error) -> Errno {
    Errno::from_io_error(&error).unwrap_or(Errno::IO)
}
