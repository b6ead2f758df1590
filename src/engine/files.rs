//! The open files, whoever has them open.

use std::sync::Arc;
use std::time::Duration;

use madlab_fabric::PortId;
use madlab_mad::DropReason;
use madlab_mad::stack::{Event, Registration};
use madlab_mad::sync::Condvar;
use madlab_umad::file::{AgentId, Binding, Inbox, Lent, SendId, Site, Submission, Update};
use madlab_umad::remote::Outbox;
use madlab_umad::{Error, PortStatus, Result};

use super::Engine;

#[derive(Debug)]
pub struct OpenFile {
    pub port: PortId,
    pub binding: Binding,
    pub sink: Sink,
    pub closed: bool,
}

/// Where what happens to a file goes.
#[derive(Debug)]
pub enum Sink {
    /// To threads of this process, which wait on the condition variable.
    Local(Inbox, Arc<Condvar>),
    /// To the built-in manager. The flag says that there is news.
    Builtin(Inbox, bool),
    /// To another process.
    Remote {
        outbox: Outbox,
        /// The server's name for the connection.
        session: usize,
        /// `None` for a connection that only controls the lab.
        pid: Option<u32>,
        /// Whether the file is on the engine's list of those to flush.
        told: bool,
    },
}

impl OpenFile {
    #[inline]
    pub fn inbox(&mut self) -> Result<&mut Inbox> {
        match &mut self.sink {
            Sink::Local(inbox, _) | Sink::Builtin(inbox, _) if !self.closed => Ok(inbox),
            _ => Err(Error::Closed),
        }
    }

    fn wake(&self) {
        if let Sink::Local(_, waiters) = &self.sink {
            waiters.notify_all();
        }
    }
}

impl Engine {
    /// The end port of this name, or the default one.
    pub fn end_port(&self, name: Option<&str>) -> Result<PortId> {
        name.map_or(Ok(self.fabric.origin()), |name| {
            self.fabric.find_end_port(name).map_err(super::control::input)
        })
    }

    /// Opens a file, and gives its key.
    pub fn open(&mut self, port: PortId, sink: Sink) -> usize {
        let binding = Binding::new(self.files.vacant_key(), self.kind(port), self.cx.limits);
        self.files.insert(OpenFile { port, binding, sink, closed: false })
    }

    #[inline]
    pub fn file(&mut self, key: usize) -> &mut OpenFile {
        &mut self.files[key]
    }

    /// Unregisters a file's agents, and fails its calls from now on.
    pub fn close(&mut self, key: usize) {
        let agents: Vec<_> =
            self.files[key].binding.ledger.agents().map(|&(agent, _)| agent).collect();
        for agent in agents {
            _ = self.unregister(key, agent);
        }
        self.files[key].inbox().into_iter().for_each(|inbox| inbox.end());
        self.files[key].closed = true;
        self.files[key].wake();
        self.mirrors.retain(|mirror| mirror.owner != Some(key));
        self.traces.retain(|_, trace| trace.owner != Some(key));
    }

    /// Closes a file and forgets it.
    pub fn remove(&mut self, key: usize) {
        self.close(key);
        self.files.remove(key);
        self.told.retain(|&told| told != key);
    }

    /// Calls a file's binding, and then deals with all that this has led to.
    #[inline(always)]
    fn on_file<T>(
        &mut self,
        key: usize,
        call: impl FnOnce(&mut OpenFile, Site<'_>, &mut super::PortFirmware<'_>) -> Result<T>,
    ) -> Result<T> {
        let OpenFile { port, closed: false, .. } = self.files[key] else {
            return Err(Error::Closed);
        };
        let (station, cx, mut chip, files) = self.parts(port);
        let result = call(&mut files[key], Site { core: &mut station.core, cx }, &mut chip);
        self.follow_up(port);
        result
    }

    pub fn register(&mut self, key: usize, registration: Registration) -> Result<AgentId> {
        self.on_file(key, |file, site, _| {
            let agent = file.binding.register(site, registration)?;
            file.inbox().into_iter().for_each(|inbox| inbox.add_agent(agent));
            Ok(agent)
        })
    }

    pub fn unregister(&mut self, key: usize, agent: AgentId) -> Result<()> {
        self.on_file(key, |file, site, _| {
            let agent = file.binding.unregister(site, agent)?;
            file.inbox().into_iter().for_each(|inbox| inbox.remove_agent(agent));
            file.wake();
            Ok(())
        })
    }

    #[inline]
    pub fn send(
        &mut self,
        key: usize,
        id: Option<SendId>,
        submission: &Submission<'_>,
    ) -> Result<SendId> {
        let id =
            self.on_file(key, |file, site, chip| file.binding.send(site, chip, id, submission))?;
        self.count_pcie(self.files[key].port, submission.outgoing.total_len(), true);
        Ok(id)
    }

    pub fn set_timeout(&mut self, key: usize, send: SendId, timeout: Duration) {
        // A closed file has no sends.
        _ = self.on_file(key, |file, site, _| {
            file.binding.set_timeout(site, send, timeout);
            Ok(())
        });
    }

    pub fn status(&self, key: usize) -> Result<PortStatus> {
        let OpenFile { port, closed: false, .. } = self.files[key] else {
            return Err(Error::Closed);
        };
        Ok(self.firmware.status(&self.fabric, port))
    }

    /// Hands the cores' events to their files. That calls no core, so it leads to no others.
    pub(super) fn dispatch_events(&mut self) {
        let mut events = std::mem::take(&mut self.cx.events);
        events.iter_mut().for_each(|event| self.dispatch(event));
        events.drain(..).for_each(|event| event.recycle(&mut self.cx.pools));
        self.cx.events = events;
    }

    #[inline(always)]
    fn dispatch(&mut self, event: &mut Event) {
        let key = Binding::key_of(event);
        let Some(file) = self.files.get_mut(key) else { return };
        let port = file.port;
        let Some(update) = file.binding.absorb(event) else { return };
        if let Update::Received(message) | Update::Ended(.., Ok(Some(message))) = &update {
            self.count_pcie(port, message.bytes.len(), false);
        }
        self.tell(key, update);
    }

    #[inline(always)]
    fn count_pcie(&mut self, port: PortId, len: usize, sending: bool) {
        let bytes = self.fabric.hardware(port).pcie_bytes(len, sending);
        self.station(port).pcie_bytes += bytes;
    }

    #[inline(always)]
    pub fn tell(&mut self, key: usize, update: Update<Lent<'_>>) {
        let kept = match &mut self.files[key].sink {
            Sink::Local(inbox, waiters) => {
                waiters.notify_all();
                inbox.put(update)
            }
            Sink::Builtin(inbox, news) => {
                *news = true;
                inbox.put(update)
            }
            Sink::Remote { .. } => self.outbox(key).is_some_and(|outbox| outbox.put(update)),
        };
        if !kept {
            self.cx.dropped(DropReason::UnreadLimit);
        }
    }

    /// The outbox of another process's file, which is then due to be flushed.
    #[inline(always)]
    pub fn outbox(&mut self, key: usize) -> Option<&mut Outbox> {
        let Sink::Remote { outbox, told, .. } = &mut self.files[key].sink else { return None };
        if !std::mem::replace(told, true) {
            self.told.push(key);
        }
        Some(outbox)
    }

    /// Shows `flush` each outbox that is due, with its session.
    #[inline]
    pub fn flush(&mut self, mut flush: impl FnMut(usize, &mut Outbox)) {
        for key in self.told.drain(..) {
            if let Sink::Remote { outbox, session, told, .. } = &mut self.files[key].sink {
                *told = false;
                flush(*session, outbox);
            }
        }
    }

    /// Wakes every thread that waits, for when the clock has been moved by hand.
    pub fn wake_all(&self) {
        self.files.iter().for_each(|(_, file)| file.wake());
    }
}
