//! Serving a lab to other processes.
//!
//! | File | Holds |
//! |---|---|
//! | `reactor` | The thread's loop |
//! | `listener`, `clients` | The socket, and how clients join and leave |
//! | `polling` | Which clients' rings are polled |
//! | `session` | What is done for each frame in a ring |
//! | `placement` | Which CPU the thread runs on |

mod clients;
mod listener;
mod placement;
mod polling;
mod reactor;
mod session;

use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::Arc;
use std::thread::JoinHandle;

use madlab_umad::{Error, Result};
use rustix::event::{EventfdFlags, eventfd};

use crate::lab::runtime::Running;

/// A thread that serves a lab at a socket. Dropping it removes the socket, and gives every
/// client [`Error::Disconnected`].
#[derive(Debug)]
#[must_use = "dropping it stops the server"]
pub struct Server {
    stop: Arc<OwnedFd>,
    thread: Option<JoinHandle<()>>,
}

impl Server {
    pub(crate) fn start(lab: Arc<Running>, path: &Path) -> Result<Self> {
        let fail = |error| Error::system(format!("cannot serve at {}", path.display()), error);
        let listener = listener::Listener::bind(path)?;
        let stop = Arc::new(eventfd(0, EventfdFlags::CLOEXEC).map_err(fail)?);
        let reactor = reactor::Reactor::new(lab, listener, Arc::clone(&stop)).map_err(fail)?;
        Ok(Self { stop, thread: Some(std::thread::spawn(move || reactor.run())) })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = rustix::io::write(&self.stop, &1u64.to_ne_bytes());
        _ = self.thread.take().map(JoinHandle::join);
    }
}

pub(crate) fn issm_is_held() -> Error {
    Error::system("another subnet manager runs on this port", rustix::io::Errno::AGAIN)
}
