//! Keeping a lab's server going when it is under the filter itself.
//!
//! The supervisor waits for a lab while it opens a device or reads a counter. If that lab's server
//! writes a sysfs file meanwhile, it waits for the supervisor in turn. So a server says that it is
//! one, and from then on another thread receives the calls. It lets those of a server go on unless
//! they are about a lab's devices, and passes all others to the supervisor.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd, RawFd};
use std::path::Path;
use std::sync::mpsc::{Receiver, Sender, channel};

use madlab_umad::device::adapter::SERVER_PATH;
use rustc_hash::FxHashMap;
use rustix::event::{EventfdFlags, PollFd, PollFlags, eventfd, poll};
use rustix::io::Errno;
use rustix::pipe::{PipeFlags, pipe_with};

use crate::caller::Caller;
use crate::calls::Call;
use crate::listener::{Listener, Stopped, Verdict};
use crate::{errno_of, paths};

/// The supervisor's end of the thread. Dropping it ends the thread.
#[derive(Debug)]
pub struct Relay {
    calls: Receiver<Stopped>,
    /// Counts the calls that have been passed on, and not yet received.
    count: OwnedFd,
    _stop: OwnedFd,
}

/// The processes that serve a lab, each with the time when it started.
#[derive(Debug, Default)]
struct Servers(FxHashMap<Caller, u64>);

impl Relay {
    /// Has a thread receive the calls of `listener`. `server` is the first to have said that it is one.
    pub fn start(listener: Listener, server: Caller) -> Result<Self, Errno> {
        let flags = EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK | EventfdFlags::SEMAPHORE;
        let count = eventfd(0, flags)?;
        let (stopped, stop) = pipe_with(PipeFlags::CLOEXEC)?;
        let (sender, calls) = channel();
        let mut servers = Servers::default();
        servers.add(server);
        let own_count = count.try_clone().map_err(errno_of)?;
        std::thread::Builder::new()
            .name("madlab-relay".into())
            .spawn(move || run(&listener, servers, &sender, &own_count, &stopped))
            .map_err(errno_of)?;
        Ok(Self { calls, count, _stop: stop })
    }

    /// The next call that has been passed on, once the relay is readable.
    pub fn receive(&self) -> Option<Stopped> {
        rustix::io::read(&self.count, &mut [0; 8]).ok()?;
        self.calls.try_recv().ok()
    }
}

impl AsFd for Relay {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.count.as_fd()
    }
}

fn run(
    listener: &Listener,
    mut servers: Servers,
    calls: &Sender<Stopped>,
    count: &OwnedFd,
    stop: &OwnedFd,
) {
    loop {
        let mut watched = [PollFd::new(listener, PollFlags::IN), PollFd::new(stop, PollFlags::IN)];
        _ = poll(&mut watched, None);
        if watched.iter().any(|entry| entry.revents().contains(PollFlags::HUP)) {
            return;
        }
        let has_call = watched[0].revents().contains(PollFlags::IN);
        let Some(stopped) = has_call.then(|| listener.receive()).flatten() else { continue };
        if is_from_new_server(&stopped) {
            servers.add(stopped.caller);
        }
        let goes_on = !may_be_about_devices(&stopped) && servers.has(stopped.caller);
        // The supervisor must hear of a close, but the caller need not wait for that.
        if (!goes_on || matches!(stopped.call, Call::Close)) && calls.send(stopped).is_ok() {
            _ = rustix::io::write(count, &1u64.to_ne_bytes());
        }
        if goes_on {
            listener.answer(&stopped, Ok(Verdict::Continue));
        }
    }
}

impl Servers {
    fn add(&mut self, caller: Caller) {
        self.0.retain(|&process, start| start_of(process) == Some(*start));
        self.0.extend(caller.process().and_then(|process| Some((process, start_of(process)?))));
    }

    fn has(&self, caller: Caller) -> bool {
        caller.process().is_some_and(|process| {
            self.0.get(&process).is_some_and(|&start| start_of(process) == Some(start))
        })
    }
}

fn start_of(process: Caller) -> Option<u64> {
    process.parent_and_start().map(|(_, start)| start)
}

fn is_from_new_server(stopped: &Stopped) -> bool {
    let Call::OnPath { path, .. } = stopped.call else { return false };
    stopped.caller.read_path(path).is_ok_and(|path| path == Path::new(SERVER_PATH))
}

/// Whether a call may be one on the devices or sysfs that a program sees. One on a host's directory
/// by its real path is not, since that is how a server writes it.
fn may_be_about_devices(&Stopped { caller, call, .. }: &Stopped) -> bool {
    let file_of = |fd: RawFd| caller.link_to(fd).read_link().unwrap_or_default();
    // A device is a pipe, and a counter is a file in memory.
    let may_be_stand_in = |fd| {
        let file = file_of(fd);
        ["pipe:", "/memfd:sysfs"].iter().any(|start| file.to_string_lossy().starts_with(start))
    };
    match call {
        Call::Close => false,
        Call::OnDescriptor(fd, _) => may_be_stand_in(fd),
        Call::List(fd, _) => {
            let folder = file_of(fd);
            paths::parent_at(&folder).is_some() || paths::stands_for_devices(&folder)
        }
        Call::OnPath { folder, path, .. } => match caller.read_path(path).unwrap_or_default() {
            path if path.as_os_str().is_empty() => may_be_stand_in(folder),
            path if path.is_absolute() => paths::enters_any_lab(&path),
            path => paths::enters_any_lab(&file_of(folder).join(path)),
        },
    }
}
