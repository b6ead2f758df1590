//! The calls on an open file, whoever has it open.

use std::time::Duration;

use madlab_fabric::PortId;
use madlab_mad::stack::{RegisterError, Registration};
use madlab_umad::file::{AgentId, Binding, Report, SendId, Submission};
use madlab_umad::{Error, PortStatus, Result};

use super::{Engine, Holder};

impl Engine {
    /// The end port of this name, or the default one.
    pub fn end_port(&self, name: Option<&str>) -> Result<PortId> {
        let fabric = &self.subnet.fabric;
        match name {
            Some(name) => fabric.find_end_port(name).map_err(super::control::input),
            None => Ok(fabric.origin()),
        }
    }

    /// Opens a file, and gives its key.
    pub fn open(&mut self, port: PortId, holder: Holder) -> usize {
        let key = self.files.open.vacant_key() as u32;
        self.files.insert(port, Binding::new(key, self.kind(port), self.limits()), holder)
    }

    /// Unregisters a file's agents, and fails its calls from now on.
    pub fn close(&mut self, key: usize) {
        if let Some(agents) = self.files[key].hand_over.take() {
            self.unregister_hand_over(agents);
        }
        let agents = self.files[key].binding.account.agents();
        for agent in agents.map(|&(agent, _)| agent).collect::<Vec<_>>() {
            // It fails only for the agent of a hand-over, which is in no core.
            _ = self.unregister(key, agent);
        }
        let file = &mut self.files[key];
        if let Ok(inbox) = file.inbox() {
            inbox.end();
        }
        file.closed = true;
        file.traces.clear();
        file.wake_threads();
        self.observers.remove_sysfs_of(key);
    }

    /// Closes a file and forgets it.
    pub fn remove(&mut self, key: usize) {
        self.close(key);
        self.files.remove(key);
    }

    /// The port of a file that has not been closed.
    #[inline]
    fn port_of(&self, key: usize) -> Result<PortId> {
        let file = &self.files[key];
        if file.closed { Err(Error::Closed) } else { Ok(file.port) }
    }

    pub fn register(&mut self, key: usize, registration: Registration) -> Result<AgentId> {
        match self.register_in_core(key, registration) {
            Err(Error::Register(RegisterError::MethodTaken(..))) if self.move_builtin_for(key) => {
                self.register_in_core(key, registration)
            }
            registered => registered,
        }
    }

    fn register_in_core(&mut self, key: usize, registration: Registration) -> Result<AgentId> {
        self.run_core(self.port_of(key)?, |core, cx, env| {
            let file = &mut env.files[key];
            let agent = file.binding.register(core, cx, registration)?;
            if let Ok(inbox) = file.inbox() {
                inbox.add_agent(agent);
            }
            Ok(agent)
        })
    }

    pub fn unregister(&mut self, key: usize, agent: AgentId) -> Result<()> {
        self.run_core(self.port_of(key)?, |core, cx, env| {
            let file = &mut env.files[key];
            let handle = file.binding.remove_agent(agent)?;
            if let Ok(inbox) = file.inbox() {
                inbox.remove_agent(handle.into());
            }
            file.wake_threads();
            core.unregister(cx, env, handle);
            Ok(())
        })
    }

    /// Checks a send, and takes it as far as it can go. A request that firmware answers has its
    /// response in the file's inbox or outbox when this returns.
    pub fn send(&mut self, key: usize, submission: &Submission<'_>) -> Result<SendId> {
        if self.files[key].hand_over.is_some() {
            return self.send_reply(key, submission);
        }
        self.run_core(self.port_of(key)?, |core, cx, env| {
            let (agent, checked) = env.files[key].binding.check(core, submission)?;
            env.send(core, cx, agent, &checked, submission)
        })
    }

    /// Gives a send of this file another timeout. Zero cancels it.
    pub fn set_timeout(&mut self, key: usize, send: SendId, timeout: Duration) {
        // A closed file has no sends, and those of a hand-over are in the cores of other ports.
        if let Ok(port) = self.port_of(key)
            && self.files[key].hand_over.is_none()
        {
            self.run_core(port, |core, cx, env| core.set_timeout(cx, env, send, timeout));
        }
    }

    /// Has the end of a send of this file go unreported. False if it has ended already.
    pub fn silence(&mut self, key: usize, send: SendId) -> bool {
        let core = &mut self.end_port_mut(self.files[key].port).core;
        core.tag_mut(send).map(|tag| tag.report = Report::Silent).is_some()
    }

    pub fn status(&self, key: usize) -> Result<PortStatus> {
        Ok(self.subnet.firmware.status(&self.subnet.fabric, self.port_of(key)?))
    }
}
