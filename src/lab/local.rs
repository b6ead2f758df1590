//! An open file on a lab of this process.

use std::sync::Arc;
use std::time::Duration;

use madlab_mad::stack::{PortKind, Registration};
use madlab_mad::sync::Condvar;
use madlab_umad::file::{AgentId, Ending, Inbox, Order, SendId, Submission};
use madlab_umad::{Backend, PortStatus, Result, VirtualClock};

use super::runtime::{Clock, Running};
use crate::engine::Holder;
use crate::engine::control::{Command, Reply};

pub(super) struct Local {
    running: Arc<Running>,
    key: usize,
    kind: PortKind,
    waiters: Arc<Condvar>,
}

impl Local {
    pub fn open(running: &Arc<Running>, name: Option<&str>) -> Result<Self> {
        let engine = &mut running.shared.lock().engine;
        let (port, waiters) = (engine.end_port(name)?, Arc::new(Condvar::default()));
        let inbox = Inbox::new(Order::ByAgent, engine.limits());
        let key = engine.open(port, Holder::Threads { inbox, waiters: Arc::clone(&waiters) });
        Ok(Self { running: Arc::clone(running), key, kind: engine.kind(port), waiters })
    }

    /// Carries out a command whose effect ends with this file.
    pub fn control(&self, command: Command) -> Result<Reply> {
        self.running.shared.run(|engine| engine.control(command, Some(self.key)))
    }
}

impl Backend for Local {
    fn kind(&self) -> PortKind {
        self.kind
    }

    fn status(&self) -> Result<PortStatus> {
        self.running.shared.lock().engine.status(self.key)
    }

    fn register(&self, registration: Registration) -> Result<AgentId> {
        self.running.shared.run(|engine| engine.register(self.key, registration))
    }

    fn unregister(&self, agent: AgentId) -> Result<()> {
        self.running.shared.run(|engine| engine.unregister(self.key, agent))
    }

    fn send(&self, submission: &Submission<'_>) -> Result<SendId> {
        self.running.shared.run(|engine| engine.send(self.key, submission))
    }

    fn set_timeout(&self, send: SendId, timeout: Duration) {
        self.running.shared.run(|engine| engine.set_timeout(self.key, send, timeout));
    }

    fn forget(&self, send: SendId, cancel: bool) {
        let mut state = self.running.shared.lock();
        if !state.engine.silence(self.key, send) {
            _ = state.engine.files[self.key].inbox().map(|inbox| inbox.take_ending(send));
        } else if cancel {
            drop(state);
            self.set_timeout(send, Duration::ZERO);
        }
    }

    fn wait(
        &self,
        timeout: Option<Duration>,
        found: &mut dyn FnMut(&mut Inbox) -> bool,
    ) -> Result<bool> {
        let shared = &self.running.shared;
        shared.wait(shared.lock(), &self.waiters, timeout, |engine| {
            engine.files[self.key].inbox().map(&mut *found)
        })
    }

    /// Firmware answers during the send, so the lock is taken only once.
    fn send_and_wait(
        &self,
        submission: &Submission<'_>,
        read: &mut dyn FnMut(&Ending),
    ) -> Result<()> {
        let shared = &self.running.shared;
        let mut state = shared.lock();
        let id = shared.run_locked(&mut state, |engine| engine.send(self.key, submission))?;
        let waited = shared.wait(state, &self.waiters, None, |engine| {
            Ok(engine.files[self.key].inbox()?.read_ending(id, read))
        });
        waited.map(drop).inspect_err(|_| self.forget(id, true))
    }

    fn virtual_clock(&self) -> Option<&dyn VirtualClock> {
        (self.running.shared.clock == Clock::Virtual).then_some(&*self.running)
    }

    fn close(&self) {
        self.running.shared.run(|engine| engine.close(self.key));
    }
}

impl Drop for Local {
    fn drop(&mut self) {
        self.running.shared.run(|engine| engine.remove(self.key));
    }
}
