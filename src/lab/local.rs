//! An open file on a lab of this process.

use std::sync::Arc;
use std::time::Duration;

use madlab_mad::stack::{PortKind, Registration};
use madlab_mad::sync::Condvar;
use madlab_umad::file::{AgentId, Inbox, Order, SendId, Submission};
use madlab_umad::{Backend, PortStatus, Result};

use super::runtime::Running;
use crate::engine::Sink;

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
        let key = engine.open(
            port,
            Sink::Local(Inbox::new(Order::ByAgent, engine.limits()), Arc::clone(&waiters)),
        );
        Ok(Self { running: Arc::clone(running), key, kind: engine.kind(port), waiters })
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
        self.running.shared.run(|engine| engine.send(self.key, None, submission))
    }

    fn set_timeout(&self, send: SendId, timeout: Duration) {
        self.running.shared.run(|engine| engine.set_timeout(self.key, send, timeout));
    }

    fn forget(&self, send: SendId, cancel: bool) {
        let mut state = self.running.shared.lock();
        let file = state.engine.file(self.key);
        if !file.binding.ledger.silence(send) {
            _ = file.inbox().map(|inbox| inbox.take_ending(send));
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
        self.running
            .shared
            .wait(&self.waiters, timeout, |engine| engine.file(self.key).inbox().map(&mut *found))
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
