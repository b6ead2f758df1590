//! Having a process that uses a device die with `madlab exec`.
//!
//! If `exec` is killed while a served lab goes on, its program's children would wait on their
//! devices for ever, and a subnet manager among them would go on managing that lab.

use std::os::fd::{AsFd, IntoRawFd};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use madlab_loader::{LIFELINE, kill_at_hang_up};
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;

use crate::children::library;

/// Its descriptor is moved up here, out of the way of a program that counts on low numbers.
const LOWEST_DESCRIPTOR: i32 = 255;

/// The process that holds a reading end of its own. A child of `fork` has only its parent's.
static TIED: AtomicU32 = AtomicU32::new(0);

/// Ties this process to `exec`, once. It fails as a removed device does if `exec` has gone already.
pub fn tie() -> Result<(), Errno> {
    let process = std::process::id();
    if TIED.load(Relaxed) == process {
        return Ok(());
    }
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let opened = library()
        .map(|own| rustix::fs::open(own.path().with_file_name(LIFELINE), flags, Mode::empty()));
    // Only an `exec` that ends all its program's processes has one.
    let Some(Ok(reader)) = opened else { return Ok(()) };
    let reader = rustix::io::fcntl_dupfd_cloexec(&reader, LOWEST_DESCRIPTOR).unwrap_or(reader);
    kill_at_hang_up(reader.as_fd(), process).map_err(|_| Errno::IO)?;
    if rustix::io::read(&reader, &mut [0]) == Ok(0) {
        return Err(Errno::NXIO);
    }
    TIED.store(process, Relaxed);
    // It stays open for as long as the process lives.
    _ = reader.into_raw_fd();
    Ok(())
}
