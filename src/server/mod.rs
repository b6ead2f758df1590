//! Serving a lab to other processes.
//!
//! | File | Holds |
//! |---|---|
//! | `reactor` | The thread's loop |
//! | `listener`, `clients` | The socket, and how clients join and leave |
//! | `host_directories` | Where sysfs is written for the members of a group |
//! | `polling` | Which clients' rings are polled |
//! | `session` | What is done for each frame in a ring |
//! | `placement` | Which CPU the thread runs on |

mod clients;
mod host_directories;
mod listener;
mod placement;
mod polling;
mod reactor;
mod session;

use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::Arc;
use std::thread::JoinHandle;

use madlab_umad::device::adapter::SERVER_PATH;
use madlab_umad::remote::group;
use madlab_umad::{Error, Result};
use rustix::event::{EventfdFlags, eventfd};
use rustix::io::Errno;

use crate::lab::runtime::Running;
use host_directories::HostDirectories;
use listener::Listener;

/// A thread that serves a lab at a socket. Dropping it removes the socket, and gives every
/// client [`Error::Disconnected`].
#[derive(Debug)]
#[must_use = "dropping it stops the server"]
pub struct Server {
    stop: Arc<OwnedFd>,
    thread: Option<JoinHandle<()>>,
    warnings: Vec<String>,
}

impl Server {
    pub(crate) fn start(lab: Arc<Running>, path: &Path) -> Result<Self> {
        Self::spawn(lab, Listener::bind(path)?, None)
    }

    pub(crate) fn start_for_group(lab: Arc<Running>, path: &Path, name: &str) -> Result<Self> {
        let (group, mut listener) = (group::find(name)?, Listener::bind(path)?);
        listener.open_to(group).map_err(|errno| {
            let hint = if errno == Errno::PERM { ", which this user is not in" } else { "" };
            Error::system(format!("cannot open the socket to the group {name:?}{hint}"), errno)
        })?;
        let hosts = HostDirectories::create(listener.path(), group)?;
        let mut server = Self::spawn(lab, listener, Some(hosts))?;
        let warning = |reason| format!("other users will refuse this lab, because {reason}");
        server.warnings.extend(group::reason_to_distrust(path).map(warning));
        Ok(server)
    }

    fn spawn(
        lab: Arc<Running>,
        listener: Listener,
        hosts: Option<HostDirectories>,
    ) -> Result<Self> {
        // Only under the filter of an `exec` is there anybody to tell.
        _ = rustix::fs::access(SERVER_PATH, rustix::fs::Access::EXISTS);
        let what = format!("cannot serve at {}", listener.path().display());
        let fail = |error| Error::system(&what, error);
        let stop = Arc::new(eventfd(0, EventfdFlags::CLOEXEC).map_err(fail)?);
        let reactor =
            reactor::Reactor::new(lab, listener, hosts, Arc::clone(&stop)).map_err(fail)?;
        let thread = Some(std::thread::spawn(move || reactor.run()));
        Ok(Self { stop, thread, warnings: Vec::new() })
    }

    /// What will keep the members of its group from joining.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = rustix::io::write(&self.stop, &1u64.to_ne_bytes());
        _ = self.thread.take().map(JoinHandle::join);
    }
}

pub(crate) fn issm_is_held() -> Error {
    Error::system("another subnet manager runs on this port", Errno::AGAIN)
}
