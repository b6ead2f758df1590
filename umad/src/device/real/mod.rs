//! A [`Backend`] whose core is Linux's own, behind a real `/dev/infiniband/umadN`.

mod file;
mod kernel;
mod sends;
mod split;
mod sysfs;

use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use madlab_mad::Time;
use madlab_mad::stack::{PortKind, Registration};
use madlab_mad::sync::{Condvar, Mutex};
use madlab_mad::wire::{Lid, PKey};
use rustix::event::{EventfdFlags, eventfd};

pub use sysfs::Device;

use crate::file::{AgentId, Inbox, SendId, Submission};
use crate::{Backend, Error, PortStatus, Result};
use file::File;
use split::DeviceFiles;

/// How many MADs the reader takes in before others get the lock.
const BATCH: usize = 64;

/// An open real port. A thread reads it, so that held-back requests go out while nobody waits.
struct Real {
    /// The one that has QP1, whose LID, P_Keys and subnet manager are the port's.
    device: Device,
    kind: PortKind,
    shared: Arc<Shared>,
    reader: Option<JoinHandle<()>>,
}

struct Shared {
    state: Mutex<State>,
    waiters: Condvar,
    /// Ends the reader's sleep.
    alarm: OwnedFd,
    opened: Instant,
}

struct State {
    file: File,
    ended: Option<Error>,
    /// When the reader will wake by itself.
    reader_wakes: Option<Time>,
}

impl Real {
    fn open(named: &Device, devices_by_qp: [Device; 2], kind: PortKind) -> Result<Self> {
        let fail = |error| Error::system(format!("cannot open {}", named.path().display()), error);
        let kernel = Arc::new(DeviceFiles::open(named, &devices_by_qp).map_err(fail)?);
        let device = devices_by_qp[1].clone();
        let file = File::new(devices_by_qp, Arc::clone(&kernel), kind);
        let alarm = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK);
        let shared = Arc::new(Shared {
            state: Mutex::new(State { file, ended: None, reader_wakes: None }),
            waiters: Condvar::default(),
            alarm: alarm.map_err(|error| fail(error.into()))?,
            opened: Instant::now(),
        });
        let (own, name) = (Arc::clone(&shared), device.to_string());
        let reader = std::thread::Builder::new().name("madlab-device".into()).spawn(move || {
            if let Err(error) = own.read(&kernel) {
                own.end(Error::system(format!("cannot read {name}"), error));
            }
        });
        Ok(Self { reader: Some(reader.map_err(fail)?), device, kind, shared })
    }
}

impl Shared {
    fn now(&self) -> Time {
        Time::ZERO + self.opened.elapsed()
    }

    fn wake_reader(&self) {
        _ = rustix::io::write(&self.alarm, &1u64.to_ne_bytes());
    }

    /// Calls the file, and wakes whoever that concerns.
    fn call<T>(&self, call: impl FnOnce(&mut File) -> Result<T>) -> Result<T> {
        let state = &mut *self.state.lock();
        state.ended.clone().map_or(Ok(()), Err)?;
        state.file.now = self.now();
        let result = call(&mut state.file);
        let next = state.file.requests.deadlines.next();
        if next.is_some_and(|next| state.reader_wakes.is_none_or(|wakes| next < wakes)) {
            state.reader_wakes = next;
            self.wake_reader();
        }
        self.waiters.notify_all();
        result
    }

    fn read(&self, kernel: &DeviceFiles) -> std::io::Result<()> {
        loop {
            let mut state = self.state.lock();
            if state.ended.is_some() {
                return Ok(());
            }
            _ = rustix::io::read(&self.alarm, &mut [0; 8]);
            state.file.now = self.now();
            state.file.read(BATCH)?;
            state.file.expire();
            state.reader_wakes = state.file.requests.deadlines.next();
            let timeout = state.reader_wakes.map(|wakes| wakes - state.file.now);
            drop(state);
            self.waiters.notify_all();
            kernel.sleep(self.alarm.as_fd(), timeout)?;
        }
    }

    fn end(&self, error: Error) {
        let state = &mut *self.state.lock();
        state.ended.get_or_insert(error);
        state.file.inbox.end();
        self.waiters.notify_all();
        self.wake_reader();
    }
}

impl Backend for Real {
    fn kind(&self) -> PortKind {
        self.kind
    }

    fn status(&self) -> Result<PortStatus> {
        self.shared.call(|_| Ok(())).and_then(|()| self.device.status())
    }

    fn sm_lid_and_sl(&self) -> Result<(Lid, u8)> {
        self.shared.call(|_| Ok(())).and_then(|()| self.device.sm_lid_and_sl())
    }

    fn pkeys(&self) -> Result<Vec<PKey>> {
        self.shared.call(|file| Ok(file.pkey_table().into()))
    }

    fn register(&self, registration: Registration) -> Result<AgentId> {
        self.shared.call(|file| file.register(registration))
    }

    fn unregister(&self, agent: AgentId) -> Result<()> {
        std::thread::sleep(self.shared.call(|file| file.retire(agent))?);
        // Even if the port has been closed in the meantime.
        self.shared.state.lock().file.release(agent);
        self.shared.call(|_| Ok(()))
    }

    fn send(&self, submission: &Submission<'_>) -> Result<SendId> {
        self.shared.call(|file| file.send(submission))
    }

    fn set_timeout(&self, send: SendId, timeout: Duration) {
        // If the port has ended, the send's waiter is told so.
        _ = self.shared.call(|file| {
            match timeout {
                Duration::ZERO => file.cancel(send),
                _ => file.requests.set_timeout(file.now, send, timeout),
            }
            Ok(())
        });
    }

    fn forget(&self, send: SendId, cancel: bool) {
        _ = self.shared.call(|file| {
            if !file.ledger.silence(send) {
                file.inbox.take_ending(send);
            } else if cancel {
                file.cancel(send);
            }
            Ok(())
        });
    }

    fn wait(
        &self,
        timeout: Option<Duration>,
        found: &mut dyn FnMut(&mut Inbox) -> bool,
    ) -> Result<bool> {
        let (started, mut state) = (Instant::now(), self.shared.state.lock());
        loop {
            state.ended.clone().map_or(Ok(()), Err)?;
            if found(&mut state.file.inbox) {
                return Ok(true);
            }
            match timeout.map(|timeout| timeout.saturating_sub(started.elapsed())) {
                Some(Duration::ZERO) => return Ok(false),
                left => state = self.shared.waiters.wait(state, left),
            }
        }
    }

    fn close(&self) {
        let retired = self.shared.call(|file| {
            let agents: Vec<_> = file.ledger.account.agents().map(|&(agent, _)| agent).collect();
            agents.into_iter().map(|agent| Ok((file.retire(agent)?, agent))).collect()
        });
        let retired: Vec<_> = retired.unwrap_or_default();
        self.shared.end(Error::Closed);
        std::thread::sleep(retired.iter().map(|&(busy, _)| busy).max().unwrap_or_default());
        retired.into_iter().for_each(|(_, agent)| self.shared.state.lock().file.release(agent));
    }
}

impl Drop for Real {
    fn drop(&mut self) {
        self.close();
        _ = self.reader.take().map(JoinHandle::join);
    }
}
