//! The thread that serves the stopped calls of every process of a program.

use std::ops::Range;
use std::os::fd::{AsFd, BorrowedFd, RawFd};
use std::path::Path;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;

use crate::caller::{Caller, Identity, Signals};
use crate::calls::Call;
use crate::counters::Counters;
use crate::devices::Device;
use crate::hosts::Hosts;
use crate::lifeline::Lifeline;
use crate::listener::{Listener, Stopped, Verdict};
use crate::streak::Streak;

/// The kernel tells nothing of a signal for a call that blocks here, nor the lab of an `issm` that
/// is free again. So while there is such a call, both are looked for this often. A streak ends
/// after as long.
const RETRY_PAUSE: Duration = Duration::from_millis(20);
/// The kernel's `ERESTARTSYS`. As it gives a thread its signal, it turns this into EINTR or makes the
/// call again, as the signal's handler has asked.
const RESTART: Errno = Errno::from_raw_os_error(512);

#[derive(Debug)]
pub struct Supervisor {
    pub listener: Listener,
    /// The descriptors whose calls the filter stops.
    pub descriptors: Range<RawFd>,
    pub has_real_adapters: bool,
    pub hosts: Hosts,
    pub lifeline: Lifeline,
    /// By their doorbells' pipes.
    pub devices: FxHashMap<Identity, Device>,
    pub streak: Option<Streak>,
    pub counters: Counters,
    /// How many of the lab's entries a process has read through a descriptor.
    pub listings: FxHashMap<(Caller, RawFd), usize>,
    /// The calls that wait, oldest first, each with the signals that it had when it was last tried.
    blocked: Vec<(Stopped, Signals)>,
    next_retry: Instant,
}

/// What ended a wait.
#[derive(Default)]
struct Events {
    has_call: bool,
    is_over: bool,
    /// The devices whose last descriptor has been closed.
    closed: Vec<Identity>,
    /// The devices that have a MAD, or have lost their lab.
    woken: Vec<Identity>,
}

impl Supervisor {
    pub fn new(
        listener: Listener,
        lifeline: Lifeline,
        descriptors: Range<RawFd>,
        root: &Path,
        has_real_adapters: bool,
    ) -> Self {
        Self {
            listener,
            descriptors,
            has_real_adapters,
            hosts: Hosts::new(root),
            lifeline,
            devices: FxHashMap::default(),
            streak: None,
            counters: Counters::default(),
            listings: FxHashMap::default(),
            blocked: Vec::new(),
            next_retry: Instant::now(),
        }
    }

    /// Serves calls until `stop` hangs up, or no process is left under the filter.
    pub fn run(mut self, stop: BorrowedFd<'_>) {
        loop {
            let events = self.wait(stop);
            if events.is_over {
                return;
            }
            if !events.has_call && events.woken.is_empty() {
                self.end_streak();
            }
            // Linux has released a device when `close` returns, so this goes before the next call.
            for device in events.closed.iter().filter_map(|pipe| self.devices.remove(pipe)) {
                device.close();
            }
            for pipe in &events.woken {
                self.devices.entry(*pipe).and_modify(Device::update_doorbell);
            }
            if !self.blocked.is_empty() {
                self.retry_blocked_calls(!events.woken.is_empty() || !events.closed.is_empty());
            }
            if let Some(stopped) = events.has_call.then(|| self.listener.receive()).flatten() {
                self.lifeline.tie_if_new(&self.listener, &stopped);
                let was_blocking = !self.blocked.is_empty();
                self.serve(stopped, Signals::None);
                // Another thread's write may have had the response that a reader waits for.
                if was_blocking && self.devices.values().any(|device| device.is_readable_umad()) {
                    self.retry_blocked_calls(true);
                }
            }
        }
    }

    fn wait(&self, stop: BorrowedFd<'_>) -> Events {
        let mut events = Events::default();
        // The listener is looked at first, so a `close` that came before its call is seen too.
        let mut watched =
            vec![PollFd::new(&self.listener, PollFlags::IN), PollFd::new(&stop, PollFlags::IN)];
        watched.extend(
            self.devices.values().map(|device| PollFd::new(&device.doorbell, PollFlags::empty())),
        );
        let mut sleeping = Vec::new();
        for (&pipe, device) in self.devices.iter().filter(|(_, device)| !device.doorbell.is_rung())
        {
            let Some(connection) = device.connection() else { continue };
            match connection.prepare_to_sleep() {
                Ok(Some(sleeper)) => {
                    watched.push(PollFd::from_borrowed_fd(connection.as_fd(), PollFlags::IN));
                    sleeping.push((pipe, connection, sleeper));
                }
                Ok(None) | Err(_) => events.woken.push(pipe),
            }
        }
        let timeout = if !events.woken.is_empty() {
            Some(Timespec::default())
        } else if !self.blocked.is_empty() || self.streak.is_some() {
            Timespec::try_from(RETRY_PAUSE).ok()
        } else {
            None
        };
        // After a signal, or a lack of memory, nothing has happened and the caller waits again.
        _ = poll(&mut watched, timeout.as_ref());

        let mut results = watched.iter().map(PollFd::revents);
        let (calls, stop) = (results.next().unwrap_or(PollFlags::empty()), results.next());
        events.has_call = calls.contains(PollFlags::IN);
        events.is_over =
            calls.contains(PollFlags::HUP) || stop.is_some_and(|stop| !stop.is_empty());
        for (&pipe, doorbell) in self.devices.keys().zip(&mut results) {
            events.closed.extend(doorbell.contains(PollFlags::HUP).then_some(pipe));
        }
        for ((pipe, connection, _), socket) in sleeping.iter().zip(results) {
            if socket.intersects(PollFlags::HUP | PollFlags::ERR) {
                connection.check_server();
            }
            events.woken.extend((!socket.is_empty()).then_some(*pipe));
        }
        events
    }

    /// Carries a call out. If it has to wait, it is kept with the `signals` that its thread has.
    fn serve(&mut self, stopped: Stopped, signals: Signals) {
        if self.streak.is_some_and(|streak| !streak.is_continued_by(&stopped)) {
            self.end_streak();
        }
        let verdict = match stopped.call {
            Call::Close => Ok(Verdict::Continue),
            Call::OnDescriptor(fd, operation) => self.call_on_descriptor(&stopped, fd, operation),
            Call::OnPath { folder, path, operation } => {
                self.call_on_path(&stopped, folder, path, operation)
            }
            Call::List(fd, buffer) => self.list(&stopped, fd, buffer),
        };
        if verdict == Ok(Verdict::Block) {
            self.blocked.push((stopped, signals));
        }
        self.listener.answer(&stopped, verdict);
    }

    /// Tries the calls that wait again, if a device has changed or it is time to.
    fn retry_blocked_calls(&mut self, has_device_changed: bool) {
        let now = Instant::now();
        let is_due = now >= self.next_retry;
        if is_due {
            self.next_retry = now + RETRY_PAUSE;
        } else if !has_device_changed {
            return;
        }
        for (stopped, before) in std::mem::take(&mut self.blocked) {
            if !self.listener.is_waiting(&stopped) {
                continue;
            }
            match (before, is_due.then(|| stopped.caller.signals())) {
                (_, Some(Signals::Own)) => self.listener.answer(&stopped, Err(RESTART)),
                // No other thread has taken it, but the kernel may have chosen one that waits here
                // too. A thread that it has not chosen would get `RESTART` as its errno.
                (Signals::Shared, Some(Signals::Shared)) => {
                    self.listener.answer(&stopped, Err(Errno::INTR))
                }
                (_, signals) => self.serve(stopped, signals.unwrap_or(before)),
            }
        }
    }
}
