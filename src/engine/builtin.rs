//! Running the built-in subnet manager, and making way for another.

use madlab_agents::manager::Manager;
use madlab_fabric::PortId;
use madlab_mad::stack::{PortKind, Registration};
use madlab_mad::wire::Flavor;
use madlab_umad::file::{AgentId, Inbox, Notice, Order, SendId, Submission};
use madlab_umad::{File, Progress, Result, Task};

use super::{Alarm, Engine, Sink};

#[derive(Debug)]
pub(super) struct Builtin {
    pub manager: Manager,
    key: usize,
    busy: bool,
}

/// The manager's open file.
struct Inside<'a>(&'a mut Engine, usize);

impl File for Inside<'_> {
    fn kind(&self) -> PortKind {
        self.0.kind(self.0.files[self.1].port)
    }

    fn register(&mut self, registration: Registration) -> Result<AgentId> {
        self.0.register(self.1, registration)
    }

    fn send(&mut self, submission: &Submission<'_>) -> Result<SendId> {
        self.0.send(self.1, None, submission)
    }

    fn take(&mut self, agent: AgentId) -> Result<Option<Notice>> {
        self.0.file(self.1).inbox()?.take(agent)
    }
}

impl Engine {
    /// Starts the manager on the switch next to the default port, so that every host's port is
    /// free; where there is none, on the host at the other end.
    pub fn start_builtin(&mut self) -> Result<()> {
        let origin = self.fabric.origin();
        let beside =
            self.fabric[origin].peer().filter(|_| !self.fabric.node_of(origin).is_switch());
        let port = self.fabric.end_port(beside.unwrap_or(origin));
        let key = self.open(port, Sink::Builtin(Inbox::new(Order::ByAgent, self.cx.limits), false));
        let limits = self.cx.limits;
        let buffers = if self.fabric.flavor() == Flavor::Opa {
            limits.jumbo_buffers
        } else {
            limits.small_buffers
        };
        let manager = Manager::new(
            &mut Inside(self, key),
            buffers.min(limits.sends_in_flight.saturating_mul(2)),
        )?;
        self.builtin = Some(Box::new(Builtin { manager, key, busy: true }));
        self.chip(port).set_is_sm(true);
        self.absorb_changes();
        Ok(())
    }

    /// Gives the manager a turn, if it has a use for one.
    #[inline]
    pub(super) fn poll_builtin(&mut self) -> bool {
        let wants_turn = |builtin: &mut Box<Builtin>| match &mut self.files[builtin.key].sink {
            Sink::Builtin(_, news) => std::mem::take(news) || builtin.busy,
            _ => false,
        };
        let Some(mut builtin) = self.builtin.take_if(wants_turn) else { return false };
        let progress = builtin.manager.poll(&mut Inside(self, builtin.key));
        builtin.busy = progress == Ok(Progress::Busy);
        if let Ok(Progress::Sleeping(pause)) = progress {
            self.timers.set(self.cx.now + pause, Alarm::Manager);
        }
        self.builtin = Some(builtin);
        true
    }

    /// A manager hears of its own node's links and LID as port events, and needs no trap for them.
    pub(super) fn tell_builtin_of_port(&mut self, port: PortId) {
        if self.builtin.as_ref().is_some_and(|builtin| self.files[builtin.key].port == port) {
            self.wake_builtin();
        }
    }

    pub(super) fn wake_builtin(&mut self) {
        if let Some(builtin) = &mut self.builtin {
            builtin.manager.sweep();
            builtin.busy = true;
        }
    }

    /// What the manager is doing, unless it is between sweeps.
    pub fn sweep_activity(&self) -> Option<String> {
        let builtin = self.builtin.as_ref()?;
        let has_trap_on_its_way = !self.senders.is_empty() && self.firmware.next_trap().is_some();
        let starting = builtin.busy || has_trap_on_its_way;
        builtin.manager.activity().or_else(|| starting.then(|| "starting".into()))
    }

    /// What failed in the manager's last sweep.
    pub fn sweep_problems(&self) -> &[String] {
        self.builtin.as_ref().map_or(&[], |builtin| builtin.manager.problems())
    }

    /// Takes a port's `issm` device, unless it is held. The built-in manager goes for good.
    pub fn claim_issm(&mut self, port: PortId) -> bool {
        if !self.issm.insert(port) {
            return false;
        }
        if let Some(builtin) = self.builtin.take() {
            let own = self.files[builtin.key].port;
            self.remove(builtin.key);
            self.chip(own).set_is_sm(false);
        }
        self.chip(port).set_is_sm(true);
        self.absorb_changes();
        true
    }

    pub fn release_issm(&mut self, port: PortId) {
        self.issm.remove(&port);
        self.chip(port).set_is_sm(false);
        self.absorb_changes();
    }
}
