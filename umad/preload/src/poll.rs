//! `poll`. It looks at the rings themselves, so a busy program makes no system call.
//!
//! `select`, `ppoll` and `epoll` need no hook: the descriptor is a socket that the server makes
//! readable while a MAD waits.

use std::ffi::{c_int, c_short};
use std::sync::Arc;
use std::time::{Duration, Instant};

use libc::{POLLERR, POLLHUP, POLLIN, POLLOUT, POLLRDNORM, POLLWRNORM, nfds_t, pollfd};
use madlab_umad::remote::channel::Asleep;

use crate::descriptors::{self, Device, is_ours};
use crate::hook::shielded;

const READABLE: c_short = POLLIN | POLLRDNORM;
/// A writer never blocks.
const WRITABLE: c_short = POLLOUT | POLLWRNORM;

/// What `poll` reports of a device, and if that is not much, leave to sleep on its socket.
#[inline]
fn look(device: &Device, patient: bool) -> (c_short, Option<Asleep<'_>>) {
    match device.umad().map(|file| file.backend.poll_readable(patient)) {
        _ if device.is_issm() => (READABLE | WRITABLE, None),
        Ok(Ok(None)) => (READABLE | WRITABLE, None),
        Ok(Ok(asleep)) => (WRITABLE, asleep),
        _ => (POLLERR, None),
    }
}

/// Gives a device's events if it is readable or broken; otherwise calls `sleep`, and gives that
/// one's result.
#[inline]
pub fn wait_for<T>(fd: c_int, patient: bool, sleep: impl FnOnce() -> T) -> Result<c_short, T> {
    // Shields are costly, so a device that is readable takes only one.
    let glance = || {
        let device = descriptors::get(fd).ok_or(libc::POLLNVAL)?;
        let events = Some(look(&device, patient))
            .filter(|(_, asleep)| asleep.is_none())
            .map(|(events, _)| events);
        events.map_or(Ok(device), Err)
    };
    let device = match shielded(glance) {
        Ok(device) => device,
        Err(events) => return Ok(events),
    };
    let outcome = match shielded(|| look(&device, false)) {
        (_, Some(_asleep)) => Err(sleep()),
        (events, None) => Ok(events),
    };
    shielded(|| drop(device));
    outcome
}

fn check_server(fd: c_int) {
    shielded(|| {
        descriptors::get(fd)
            .and_then(|device| device.umad().ok().map(|file| file.backend.check_server()))
    });
}

/// Counts a timeout in milliseconds down.
struct Countdown(c_int, Option<Instant>);

impl Countdown {
    fn left(&mut self) -> c_int {
        match u64::try_from(self.0) {
            Ok(total @ 1..) => {
                let left = Duration::from_millis(total)
                    .saturating_sub(self.1.get_or_insert_with(Instant::now).elapsed());
                left.as_micros().div_ceil(1000) as c_int
            }
            _ => self.0,
        }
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
    let mut countdown = Countdown(timeout, None);
    loop {
        let mut socket = [pollfd { events: POLLIN, ..*entry }];
        match wait_for(entry.fd, timeout != 0, || real_poll(&mut socket, countdown.left())) {
            Ok(events) => {
                entry.revents = events & (entry.events | POLLERR | libc::POLLNVAL);
                return 1;
            }
            Err(result @ ..=0) => {
                entry.revents = 0;
                return result;
            }
            Err(_) if socket[0].revents & !POLLIN != 0 => check_server(entry.fd),
            Err(_) => {}
        }
    }
}

fn poll_many(entries: &mut [pollfd], timeout: c_int) -> c_int {
    let mut countdown = Countdown(timeout, None);
    let find = |entry: &pollfd| is_ours(entry.fd).then(|| descriptors::get(entry.fd)).flatten();
    let (devices, mut sockets): (Vec<Option<Arc<Device>>>, _) =
        shielded(|| (entries.iter().map(find).collect(), entries.to_vec()));
    loop {
        let mut asleep = Vec::new();
        shielded(|| {
            for ((entry, socket), device) in entries.iter_mut().zip(&mut sockets).zip(&devices) {
                entry.revents = 0;
                if let Some(device) = device {
                    let (events, leave) = look(device, false);
                    entry.revents = events & (entry.events | POLLERR);
                    socket.events = entry.events & READABLE;
                    asleep.extend(leave);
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

#[inline]
unsafe fn poll_devices(start: *mut pollfd, count: nfds_t, timeout: c_int) -> Option<c_int> {
    // SAFETY: `poll`'s contract gives `count` entries.
    let entries = (!start.is_null())
        .then(|| unsafe { std::slice::from_raw_parts_mut(start, count as usize) })?;
    entries.iter().any(|entry| is_ours(entry.fd)).then(|| match entries {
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
