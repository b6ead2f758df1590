//! Telling an event loop, or async tasks, what has come into an inbox.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::OnceLock;

use madlab_mad::sync::Mutex;
use rustix::event::{EventfdFlags, eventfd};

use super::SendId;
use crate::{Error, Result};

/// What a task waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Interest {
    /// A MAD for the agent in this slot.
    Agent(u8),
    /// The end of a send.
    Send(SendId),
}

/// Shared by an inbox and its port. Its lock is taken under the inbox's.
#[derive(Debug, Default)]
pub(crate) struct Watch {
    /// Made only when asked for, since keeping it up to date costs system calls.
    descriptor: OnceLock<OwnedFd>,
    state: Mutex<State>,
}

#[derive(Debug, Default)]
struct State {
    readable: bool,
    ended: bool,
    /// One for each interest, so that a response wakes its own task and no other.
    #[cfg(feature = "tokio")]
    waiting: rustc_hash::FxHashMap<Interest, std::sync::Arc<tokio::sync::Notify>>,
}

impl Watch {
    /// The descriptor. It is up to date from the next [`Watch::set_readable`] on.
    pub fn descriptor(&self) -> Result<BorrowedFd<'_>> {
        if let Some(descriptor) = self.descriptor.get() {
            return Ok(descriptor.as_fd());
        }
        let new = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)
            .map_err(|error| Error::system("cannot create the port's descriptor", error))?;
        Ok(self.descriptor.get_or_init(|| new).as_fd())
    }

    /// Makes the descriptor readable or not.
    pub fn set_readable(&self, readable: bool) {
        let Some(descriptor) = self.descriptor.get() else { return };
        let state = &mut *self.state.lock();
        let readable = readable || state.ended;
        // The count is 0 or 1, so neither call can fail.
        match (std::mem::replace(&mut state.readable, readable), readable) {
            (false, true) => _ = rustix::io::write(descriptor, &1u64.to_ne_bytes()),
            (true, false) => _ = rustix::io::read(descriptor, &mut [0; 8]),
            _ => {}
        }
    }

    /// The port is closed or broken, which everybody has to find out.
    pub fn end(&self) {
        self.state.lock().ended = true;
        self.set_readable(true);
        #[cfg(feature = "tokio")]
        {
            let waiting = std::mem::take(&mut self.state.lock().waiting);
            waiting.values().for_each(|tasks| tasks.notify_waiters());
        }
    }

    /// Wakes the tasks that have this interest.
    #[cfg_attr(not(feature = "tokio"), expect(unused_variables))]
    pub fn wake(&self, interest: Interest) {
        #[cfg(feature = "tokio")]
        {
            let tasks = self.state.lock().waiting.remove(&interest);
            tasks.inspect(|tasks| tasks.notify_waiters());
        }
    }

    /// Completes at the next [`Watch::wake`] of this interest, or at the end.
    #[cfg(feature = "tokio")]
    pub fn next(&self, interest: Interest) -> tokio::sync::futures::OwnedNotified {
        self.state.lock().waiting.entry(interest).or_default().clone().notified_owned()
    }
}
