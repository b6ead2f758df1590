//! Software that is a state machine on a non-blocking file, and the loop that runs it on a port.

use std::time::Duration;

use madlab_mad::stack::{PortKind, Registration};

use super::Port;
use crate::Result;
use crate::file::{AgentId, Message, Notice, SendId, Submission};

/// An open file that never waits.
pub trait File {
    /// What kind of port it is on.
    fn kind(&self) -> PortKind;

    /// Registers an agent, which stays until the task is over.
    fn register(&mut self, registration: Registration) -> Result<AgentId>;

    /// Accepts a send.
    fn send(&mut self, submission: &Submission<'_>) -> Result<SendId>;

    /// The oldest entry of an agent's queue.
    fn take(&mut self, agent: AgentId) -> Result<Option<Notice>>;

    /// Gives back a message that has been read, whose memory the file may use again.
    fn recycle(&mut self, _message: Message) {}
}

/// When a task is to be polled again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    /// At once: it stopped to let others have a turn.
    Busy,
    /// When one of its agents has something to take.
    Waiting,
    /// The same, or after this long.
    Sleeping(Duration),
    /// Never.
    Done,
}

/// Software that a lab can run without a thread, and that runs on any port too.
pub trait Task {
    /// Does a bounded amount of what can be done without waiting.
    fn poll(&mut self, file: &mut dyn File) -> Result<Progress>;
}

/// A port as a task's file. Dropping it unregisters the agents that were registered through it.
pub(super) struct PortFile {
    pub port: Port,
    agents: Vec<AgentId>,
}

impl PortFile {
    pub fn new(port: Port) -> Self {
        Self { port, agents: Vec::new() }
    }

    pub fn unregister_all(&mut self) {
        for agent in self.agents.drain(..) {
            // The only failures are those of an agent that is gone already.
            _ = self.port.0.unregister(agent);
        }
    }
}

impl File for PortFile {
    fn kind(&self) -> PortKind {
        self.port.0.kind()
    }

    fn register(&mut self, registration: Registration) -> Result<AgentId> {
        self.port.0.register(registration).inspect(|&agent| self.agents.push(agent))
    }

    fn send(&mut self, submission: &Submission<'_>) -> Result<SendId> {
        self.port.0.send(submission)
    }

    fn take(&mut self, agent: AgentId) -> Result<Option<Notice>> {
        let mut taken = Ok(None);
        self.port.0.wait(Some(Duration::ZERO), &mut |inbox| {
            taken = inbox.take(agent);
            true
        })?;
        taken
    }
}

impl Drop for PortFile {
    fn drop(&mut self) {
        self.unregister_all();
    }
}

impl Port {
    /// Runs a task to its end. `watch` sees it after each poll.
    #[doc(hidden)]
    pub fn run<T: Task>(&self, task: &mut T, mut watch: impl FnMut(&T)) -> Result<()> {
        let mut file = PortFile::new(self.clone());
        loop {
            let progress = task.poll(&mut file)?;
            watch(task);
            let timeout = match progress {
                Progress::Busy => continue,
                Progress::Waiting => None,
                Progress::Sleeping(span) => Some(span),
                Progress::Done => return Ok(()),
            };
            self.0.wait(timeout, &mut |inbox| {
                file.agents.iter().any(|&agent| inbox.can_take(agent))
            })?;
        }
    }
}
