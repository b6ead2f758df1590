//! Running the built-in subnet manager, and making way for another.

use madlab_agents::manager::{Keep, KeptRoutes, Manager, ManagerState};
use madlab_fabric::{LoadedState, PortId};
use madlab_mad::TimerKey;
use madlab_mad::stack::{PortKind, Registration};
use madlab_mad::wire::Flavor;
use madlab_umad::file::{AgentId, Inbox, Message, Notice, Order, SendId, Submission};
use madlab_umad::{File, Progress, Result, Task};

use super::{Alarm, Engine, Holder};

#[derive(Debug)]
pub(super) struct Builtin {
    /// It is taken out of here for its turn, in which it calls the engine.
    manager: Option<Box<Manager>>,
    file: usize,
    /// Whether it ended its last turn with more to do.
    is_busy: bool,
    /// Whether it is to be told to sweep at its next turn.
    sweep_requested: bool,
    /// Whether a link has changed since its last turn, which may have cut it off.
    links_changed: bool,
    /// The end of its pause before it repeats a sweep that had problems.
    repeat: Option<TimerKey>,
    /// Whether a fault has been cleared since its last sweep began. The manager is not told. This
    /// only has [`Engine::sweep_activity`] count the repeat as begun, so that a user can wait for it.
    repeat_is_awaited: bool,
    /// Whether it has started on a restored subnet without a sweep, and has not been needed since.
    lacks_view: bool,
}

/// The manager's open file.
pub(super) struct ManagerFile<'a> {
    pub engine: &'a mut Engine,
    pub key: usize,
}

impl File for ManagerFile<'_> {
    fn kind(&self) -> PortKind {
        self.engine.kind(self.engine.files[self.key].port)
    }

    fn register(&mut self, registration: Registration) -> Result<AgentId> {
        self.engine.register(self.key, registration)
    }

    fn send(&mut self, submission: &Submission<'_>) -> Result<SendId> {
        self.engine.send(self.key, submission)
    }

    fn take(&mut self, agent: AgentId) -> Result<Option<Notice>> {
        self.engine.files[self.key].inbox()?.take(agent)
    }

    fn recycle(&mut self, message: Message) {
        if let Ok(inbox) = self.engine.files[self.key].inbox() {
            inbox.recycle(message.bytes);
        }
    }
}

impl Engine {
    /// Starts the manager on the switch next to the default port, so that every host's port is
    /// free; where there is none, on the host at the other end.
    pub fn start_builtin(&mut self) -> Result<()> {
        self.start_builtin_on(self.usual_home(), None)
    }

    fn usual_home(&self) -> PortId {
        let fabric = &self.subnet.fabric;
        let origin = fabric.origin();
        let beside = fabric[origin].peer().filter(|_| !fabric.node_of(origin).is_switch());
        fabric.end_port(beside.unwrap_or(origin))
    }

    /// Starts the manager with what a saved one knew, on the port that the subnet expects it on.
    pub(super) fn start_restored_builtin(
        &mut self,
        home: Option<PortId>,
        state: Option<ManagerState>,
    ) -> Result<()> {
        let port = home.unwrap_or_else(|| self.usual_home());
        self.open_builtin(port, None)?;
        self.subnet.firmware.set_only_sm(Some(port));
        let Some(builtin) = &mut self.builtin else { return Ok(()) };
        // Its port may have been cut off when the lab was saved.
        builtin.links_changed = true;
        if let Some((manager, state)) = builtin.manager.as_mut().zip(state) {
            manager.restore(state);
        }
        Ok(())
    }

    /// Has the manager, which has just been started, do nothing until it is needed.
    pub(super) fn skip_first_sweep(&mut self) {
        if let Some(Builtin { manager: Some(manager), is_busy, lacks_view, .. }) = &mut self.builtin
        {
            manager.skip_first_sweep(&self.subnet.fabric);
            (*is_busy, *lacks_view) = (false, true);
        }
    }

    /// Gives a manager that has skipped its first sweep what that would have found.
    #[cold]
    pub(super) fn give_builtin_its_view(&mut self) {
        let Some(builtin) = &mut self.builtin else { return };
        builtin.lacks_view = false;
        let home = self.files[builtin.file].port;
        let found = self.discover_on_copy(home);
        match (found, self.builtin.as_mut().and_then(|builtin| builtin.manager.as_mut())) {
            (Ok(subnet), Some(manager)) => manager.adopt(subnet),
            _ => self.request_sweep(),
        }
    }

    /// Moves the manager to its usual port, if it is in the way of a user's file on a host, as it is
    /// when it has taken OpenSM's place in a restored lab. True if it has moved.
    pub(super) fn move_builtin_for(&mut self, key: usize) -> bool {
        let (port, usual) = (self.files[key].port, self.usual_home());
        let is_here = self.builtin.as_ref().is_some_and(|own| self.files[own.file].port == port);
        let is_in_the_way =
            is_here && port != usual && !self.subnet.fabric.node_of(port).is_switch();
        if is_in_the_way {
            self.move_builtin_to(usual);
            // That port may be cut off, and then it moves on.
            self.builtin.iter_mut().for_each(|builtin| builtin.links_changed = true);
        }
        is_in_the_way
    }

    /// What the manager knows, if it runs.
    pub(super) fn builtin_state(&self) -> Option<ManagerState> {
        let mut state = self.manager()?.state();
        state.is_at_work |= self.builtin.as_ref()?.sweep_requested;
        Some(state)
    }

    /// Has the manager, which has just been started, keep the routes that the switches have, if any.
    pub fn keep_present_routes(&mut self, loaded: &LoadedState, keep: Keep) {
        let Some(routes) = KeptRoutes::of(&self.subnet.fabric, &loaded.known, keep) else { return };
        if let Some(manager) = self.builtin.as_mut().and_then(|builtin| builtin.manager.as_mut()) {
            manager.keep_routes(routes);
        }
    }

    /// How long the manager keeps the present routes, unless it has worked them out itself.
    pub fn keeps_routes(&self) -> Option<Keep> {
        self.manager()?.keeps_routes()
    }

    fn start_builtin_on(&mut self, port: PortId, previous: Option<Box<Manager>>) -> Result<()> {
        self.open_builtin(port, previous)?;
        self.set_is_sm(port, true);
        Ok(())
    }

    fn open_builtin(&mut self, port: PortId, previous: Option<Box<Manager>>) -> Result<()> {
        let (is_opa, limits) = (self.subnet.fabric.flavor() == Flavor::Opa, self.limits());
        let pool = if is_opa { limits.jumbo_buffers } else { limits.small_buffers };
        let buffers = pool.min(limits.sends_in_flight.saturating_mul(2));

        let inbox = Inbox::new(Order::ByAgent, limits);
        let file = self.open(port, Holder::Builtin { inbox, has_updates: false });
        let mut manager = Manager::new(&mut ManagerFile { engine: self, key: file }, buffers)
            .inspect_err(|_| self.remove(file))?;
        if let Some(previous) = previous {
            manager.take_over_from(*previous);
        }
        self.builtin = Some(Builtin {
            manager: Some(Box::new(manager)),
            file,
            is_busy: true,
            sweep_requested: false,
            links_changed: false,
            repeat: None,
            repeat_is_awaited: false,
            lacks_view: false,
        });
        tracing::info!(port = self.label(port), "the built-in subnet manager starts");
        Ok(())
    }

    /// Closes the manager's file, and gives the manager.
    fn stop_builtin(&mut self) -> Option<Box<Manager>> {
        self.cancel_repeat();
        let builtin = self.builtin.take()?;
        let port = self.files[builtin.file].port;
        tracing::info!(port = self.label(port), "the built-in subnet manager stops");
        self.remove(builtin.file);
        self.set_is_sm(port, false);
        builtin.manager
    }

    /// Moves the manager to the largest piece of its subnet, where a cluster would have a standby.
    fn move_builtin_if_cut_off(&mut self, home: PortId) {
        let fabric = &self.subnet.fabric;
        let Some(mut piece) = fabric.larger_piece(home) else { return };
        // Switches come first, so that the hosts' ports stay free.
        piece.sort_by_key(|&port| !fabric.node_of(port).is_switch());
        // A user's agent may serve what the manager has to, so it takes a port that none has open.
        let is_free = |port: &PortId| self.files.open.iter().all(|(_, file)| file.port != *port);
        let port = piece.iter().copied().find(is_free).unwrap_or(piece[0]);
        self.move_builtin_to(port);
    }

    fn move_builtin_to(&mut self, port: PortId) {
        let manager = self.stop_builtin();
        if let Err(error) = self.start_builtin_on(port, manager) {
            tracing::warn!(port = self.label(port), "the built-in subnet manager is gone: {error}");
        }
    }

    #[inline]
    pub(super) fn builtin_wants_turn(&self) -> bool {
        self.builtin.as_ref().is_some_and(|builtin| {
            let holder = &self.files[builtin.file].holder;
            let has_updates = matches!(holder, Holder::Builtin { has_updates: true, .. });
            has_updates || builtin.is_busy || builtin.sweep_requested || builtin.links_changed
        })
    }

    pub(super) fn give_builtin_a_turn(&mut self) {
        let Some(builtin) = &mut self.builtin else { return };
        if std::mem::take(&mut builtin.links_changed) {
            let home = self.files[builtin.file].port;
            return self.move_builtin_if_cut_off(home);
        }
        if builtin.lacks_view {
            return self.give_builtin_its_view();
        }
        let Some(mut manager) = builtin.manager.take() else { return };
        let key = builtin.file;
        if std::mem::take(&mut builtin.sweep_requested) {
            manager.sweep();
        }
        self.take_updates(key);
        manager.set_now(self.subnet.now);
        let progress = manager.poll(&mut ManagerFile { engine: self, key });
        if !manager.is_pausing() {
            self.cancel_repeat();
        }
        let Some(builtin) = &mut self.builtin else { return };
        if let Ok(Progress::Sleeping(pause)) = progress {
            builtin.repeat = Some(self.timers.set(self.subnet.now + pause, Alarm::Manager));
        }
        builtin.is_busy = progress == Ok(Progress::Busy);
        builtin.manager = Some(manager);
    }

    /// Whether anything has come to a built-in agent's file since this was last asked.
    pub(super) fn take_updates(&mut self, key: usize) -> bool {
        match &mut self.files[key].holder {
            Holder::Builtin { has_updates, .. } => std::mem::take(has_updates),
            Holder::Threads { .. } | Holder::Client { .. } => false,
        }
    }

    fn cancel_repeat(&mut self) {
        if let Some(builtin) = &mut self.builtin
            && let Some(timer) = builtin.repeat.take()
        {
            builtin.repeat_is_awaited = false;
            self.timers.cancel(timer);
        }
    }

    /// Whether one of the engine's timers is the manager's, for repeating a sweep.
    pub(super) fn builtin_will_repeat(&self) -> bool {
        self.builtin.as_ref().is_some_and(|builtin| builtin.repeat.is_some())
    }

    /// Has those who wait for the manager also wait until it has repeated a sweep that failed.
    pub(super) fn await_repeated_sweep(&mut self) {
        let is_at_rest = self.sweep_activity().is_none() && !self.builtin_will_repeat();
        if let Some(builtin) = &mut self.builtin {
            builtin.repeat_is_awaited = !is_at_rest;
        }
    }

    pub(super) fn tell_builtin_of_link(&mut self, port: PortId) {
        if let Some(builtin) = &mut self.builtin {
            builtin.links_changed = true;
        }
        // Another manager's routes need not lead a trap to this one.
        if self.keeps_routes() == Some(Keep::UntilBroken) {
            self.request_sweep();
        }
        self.tell_builtin_of_port(port);
    }

    /// A manager hears of its own node's links and LID as port events, and needs no trap for them.
    pub(super) fn tell_builtin_of_port(&mut self, port: PortId) {
        if self.builtin.as_ref().is_some_and(|builtin| self.files[builtin.file].port == port) {
            self.request_sweep();
        }
    }

    pub(super) fn request_sweep(&mut self) {
        if let Some(builtin) = &mut self.builtin {
            builtin.sweep_requested = true;
        }
    }

    fn manager(&self) -> Option<&Manager> {
        self.builtin.as_ref()?.manager.as_deref()
    }

    /// What the manager is doing, unless it is between sweeps.
    pub fn sweep_activity(&self) -> Option<String> {
        let builtin = self.builtin.as_ref()?;
        let has_trap_on_its_way =
            !self.senders.is_empty() && self.subnet.firmware.next_trap().is_some();
        let is_starting = builtin.is_busy
            || builtin.sweep_requested
            || builtin.links_changed
            || (builtin.repeat_is_awaited && builtin.repeat.is_some())
            || has_trap_on_its_way;
        self.manager()?.activity().or_else(|| is_starting.then(|| "starting".into()))
    }

    /// How many sweeps the manager has ended.
    pub(crate) fn sweeps(&self) -> Option<u32> {
        self.manager().map(Manager::sweeps)
    }

    /// What failed in the manager's last sweep.
    pub fn sweep_problems(&self) -> &[String] {
        self.manager().map_or(&[], Manager::problems)
    }

    /// Takes a port's `issm` device, unless it is held. The built-in manager goes for good.
    pub fn claim_issm(&mut self, port: PortId) -> bool {
        if !self.issm.insert(port) {
            return false;
        }
        tracing::info!(port = self.label(port), "a subnet manager has taken the issm device");
        self.stop_builtin();
        self.set_is_sm(port, true);
        true
    }

    pub fn release_issm(&mut self, port: PortId) {
        tracing::info!(port = self.label(port), "a subnet manager has released the issm device");
        self.issm.remove(&port);
        self.set_is_sm(port, false);
    }

    fn set_is_sm(&mut self, port: PortId, is_sm: bool) {
        self.subnet.firmware_of(port).set_is_sm(is_sm);
        self.absorb_changes();
    }
}
