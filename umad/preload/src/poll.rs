//! `poll`. It looks at the rings themselves, so a busy program makes no system call.
//!
//! `select`, `ppoll` and `epoll` need no hook: the descriptor is a socket that the server makes
//! readable while a MAD waits.

use std::ffi::{c_int, c_short};
use std::sync::Arc;
use std::time::{Duration, Instant};

use libc::{POLLERR, POLLHUP, POLLIN, POLLOUT, POLLRDNORM, POLLWRNORM, nfds_t, pollfd};
use madlab_umad::remote::channel::Sleeper;

use crate::descriptors::{self, Device, is_device};
use crate::hook::without_cancellation;

const READABLE: c_short = POLLIN | POLLRDNORM;
/// A writer never blocks.
const WRITABLE: c_short = POLLOUT | POLLWRNORM;

/// Whether a device that is not readable is polled for a moment before the thread sleeps.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Spin {
    Briefly,
    Never,
}

/// How a wait for a device ended.
pub enum Waited<T> {
    /// The device is readable or broken, and has these `poll` events.
    Events(c_short),
    /// It was neither. This is the result of the call that slept on its socket.
    Slept(T),
}

/// The events of a device that is readable or broken. `None` if a read would block.
#[inline]
fn events_if_ready(device: &Device, spin: Spin) -> Option<c_short> {
    let is_readable = device.umad().map(|file| match spin {
        Spin::Briefly => file.backend.becomes_readable(),
        Spin::Never => file.backend.is_readable(),
    });
    match is_readable {
        Ok(Ok(false)) => None,
        Ok(Ok(true)) => Some(READABLE | WRITABLE),
        Err(_) if device.is_issm() => Some(READABLE | WRITABLE),
        Err(_) | Ok(Err(_)) => Some(POLLERR),
    }
}

/// Has the server make a device's socket readable when a MAD comes, for as long as the guard is
/// kept. If the device is readable or broken already, gives its events instead.
fn prepare_to_sleep(device: &Device) -> Result<Sleeper<'_>, c_short> {
    match device.umad().map(|file| file.backend.prepare_to_sleep()) {
        Ok(Ok(Some(sleeper))) => Ok(sleeper),
        Ok(Ok(None)) => Err(READABLE | WRITABLE),
        Err(_) if device.is_issm() => Err(READABLE | WRITABLE),
        Err(_) | Ok(Err(_)) => Err(POLLERR),
    }
}

/// Calls `sleep`, which blocks on the device's socket, unless the device is readable or broken.
/// The thread can be cancelled only in `sleep`.
#[inline]
pub fn wait_until_readable<T>(fd: c_int, spin: Spin, sleep: impl FnOnce() -> T) -> Waited<T> {
    let not_ready = without_cancellation(|| {
        let device = descriptors::get(fd).ok_or(libc::POLLNVAL)?;
        events_if_ready(&device, spin).map_or(Ok(device), Err)
    });
    let device = match not_ready {
        Ok(device) => device,
        Err(events) => return Waited::Events(events),
    };
    let waited = match without_cancellation(|| prepare_to_sleep(&device)) {
        Ok(_sleeper) => Waited::Slept(sleep()),
        Err(events) => Waited::Events(events),
    };
    // If another thread has closed the descriptor, this closes the connection.
    without_cancellation(|| drop(device));
    waited
}

/// Has the next call on a device find out whether the server has gone.
fn check_server(fd: c_int) {
    without_cancellation(|| {
        descriptors::get(fd)
            .and_then(|device| device.umad().ok().map(|file| file.backend.check_server()))
    });
}

/// A `poll` timeout that may have to last for several sleeps.
struct Countdown {
    /// Zero does not wait, and a negative number waits for ever.
    milliseconds: c_int,
    /// The clock is not read until there is a sleep.
    started: Option<Instant>,
}

impl Countdown {
    fn new(milliseconds: c_int) -> Self {
        Self { milliseconds, started: None }
    }

    /// The timeout for the next sleep.
    fn left(&mut self) -> c_int {
        let Ok(total @ 1..) = u64::try_from(self.milliseconds) else { return self.milliseconds };
        let elapsed = self.started.get_or_insert_with(Instant::now).elapsed();
        Duration::from_millis(total).saturating_sub(elapsed).as_micros().div_ceil(1000) as c_int
    }
}

fn real_poll(entries: &mut [pollfd], timeout: c_int) -> c_int {
    // SAFETY: the entries are a valid array of that length.
    unsafe {
        real!(poll(*mut pollfd, nfds_t, c_int) -> c_int)(
            entries.as_mut_ptr(),
            entries.len() as nfds_t,
            timeout,
        )
    }
}

/// libibumad's case: one device, to be read.
#[inline]
fn poll_one(entry: &mut pollfd, timeout: c_int) -> c_int {
    let mut countdown = Countdown::new(timeout);
    let spin = if timeout == 0 { Spin::Never } else { Spin::Briefly };
    loop {
        let mut socket = [pollfd { events: POLLIN, ..*entry }];
        match wait_until_readable(entry.fd, spin, || real_poll(&mut socket, countdown.left())) {
            Waited::Events(events) => {
                entry.revents = events & (entry.events | POLLERR | libc::POLLNVAL);
                return 1;
            }
            Waited::Slept(result @ ..=0) => {
                entry.revents = 0;
                return result;
            }
            Waited::Slept(_) if socket[0].revents & !POLLIN != 0 => check_server(entry.fd),
            // The server has made the socket readable, so the ring is checked again.
            Waited::Slept(_) => {}
        }
    }
}

/// Any other mix of devices and ordinary descriptors.
fn poll_many(entries: &mut [pollfd], timeout: c_int) -> c_int {
    let mut countdown = Countdown::new(timeout);
    let find = |entry: &pollfd| is_device(entry.fd).then(|| descriptors::get(entry.fd)).flatten();
    let (devices, mut sockets): (Vec<Option<Arc<Device>>>, _) =
        without_cancellation(|| (entries.iter().map(find).collect(), entries.to_vec()));
    loop {
        let mut sleepers = Vec::new();
        without_cancellation(|| {
            for ((entry, socket), device) in entries.iter_mut().zip(&mut sockets).zip(&devices) {
                entry.revents = 0;
                if let Some(device) = device {
                    let events = match prepare_to_sleep(device) {
                        Ok(sleeper) => {
                            sleepers.push(sleeper);
                            WRITABLE
                        }
                        Err(events) => events,
                    };
                    entry.revents = events & (entry.events | POLLERR);
                    socket.events = entry.events & READABLE;
                }
            }
        });
        let has_events = entries.iter().any(|entry| entry.revents != 0);
        let result = real_poll(&mut sockets, if has_events { 0 } else { countdown.left() });
        if result < 0 {
            return result;
        }
        for ((entry, socket), device) in entries.iter_mut().zip(&sockets).zip(&devices) {
            match device {
                None => entry.revents = socket.revents,
                Some(_) if socket.revents & POLLHUP != 0 => check_server(entry.fd),
                Some(_) => {}
            }
        }
        let count = entries.iter().filter(|entry| entry.revents != 0).count();
        if count > 0 || result == 0 {
            return count as c_int;
        }
    }
}

/// `None` if no entry is a device, so that libc is to do the call.
#[inline]
unsafe fn poll_devices(start: *mut pollfd, count: nfds_t, timeout: c_int) -> Option<c_int> {
    let count = count as usize;
    // Linux refuses more entries than a process can have descriptors, without reading any.
    if start.is_null() || count > descriptors::MAX_DESCRIPTORS {
        return None;
    }
    // SAFETY: `poll`'s contract gives `count` entries. A caller need not initialise `revents`, so
    // that is written before a reference is made.
    let entries = unsafe {
        let pointers = (0..count).map(|index| start.add(index));
        if !pointers.clone().any(|entry| is_device((*entry).fd)) {
            return None;
        }
        for entry in pointers {
            (&raw mut (*entry).revents).write(0);
        }
        std::slice::from_raw_parts_mut(start, count)
    };
    Some(match entries {
        [entry] if entry.events & READABLE != 0 && entry.events & WRITABLE == 0 => {
            poll_one(entry, timeout)
        }
        _ => poll_many(entries, timeout),
    })
}

hooks! {
    fn poll(start: *mut pollfd, count: nfds_t, timeout: c_int) -> c_int {
        poll_devices(start, count, timeout).unwrap_or_else(|| real!(poll(*mut pollfd, nfds_t, c_int) -> c_int)(start, count, timeout))
    }

    fn __poll_chk(start: *mut pollfd, count: nfds_t, timeout: c_int, room: usize) -> c_int {
        let fits = count as usize <= room / size_of::<pollfd>();
        fits.then(|| poll_devices(start, count, timeout)).flatten().unwrap_or_else(|| {
            real!(__poll_chk(*mut pollfd, nfds_t, c_int, usize) -> c_int)(start, count, timeout, room)
        })
    }
}
