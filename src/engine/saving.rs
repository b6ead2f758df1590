//! Saving a lab's state, and starting the built-in manager on a saved one.

use std::collections::BTreeMap;

use madlab_agents::discovery::{Discovery, Subnet};
use madlab_agents::manager::{Keep, ManagerState};
use madlab_fabric::{LoadedState, PortId};
use madlab_mad::Limits;
use madlab_mad::attr::PortState;
use madlab_mad::wire::Lid;
use madlab_umad::file::{Inbox, Order};
use madlab_umad::{Progress, Result, Task};

use super::builtin::ManagerFile;
use super::{Engine, Holder, SubnetState};
use crate::lab::runtime::BUDGET;
use crate::saved::{self, Snapshot};

impl Engine {
    /// A copy of all the state.
    pub(crate) fn snapshot(&self) -> Snapshot {
        let mut subnet = self.subnet.clone();
        subnet.fabric.forget_last_packet();
        Snapshot { subnet, manager: self.builtin_state() }
    }

    /// The same as the bytes of a file, for which no copy is made.
    pub(super) fn saved_bytes(&self) -> Result<Vec<u8>> {
        saved::encode(&self.subnet, self.builtin_state().as_ref())
    }

    /// Starts the built-in manager on a restored subnet, whose LIDs and routes it keeps.
    ///
    /// It runs where the ports expect their manager, so that they need not be told of another. If
    /// the subnet is up, and no state files have been `loaded` into it, it does not sweep.
    pub(crate) fn resume_builtin(
        &mut self,
        state: Option<ManagerState>,
        loaded: Option<&LoadedState>,
    ) -> Result<()> {
        let home = self.subnet.expected_manager();
        let is_up = match &state {
            Some(state) => !state.is_at_work,
            None => self.subnet.has_only_active_links(),
        };
        let has_loaded_tables = loaded.is_some_and(|loaded| !loaded.known.is_empty());
        let keep = match state.as_ref().filter(|state| state.has_own_routes && !has_loaded_tables) {
            // It may have written only some of its new tables.
            Some(state) if state.is_at_work => None,
            Some(_) => Some(Keep::UntilChanged),
            None => Some(Keep::UntilBroken),
        };
        // To report the ports that go, it has to know them before they do.
        let needs_view = state.as_ref().is_some_and(ManagerState::has_subscriptions);
        self.start_restored_builtin(home, state)?;
        if let Some(keep) = keep {
            self.keep_present_routes(loaded.unwrap_or(&LoadedState::default()), keep);
        }
        if home.is_some() && is_up && loaded.is_none() {
            self.skip_first_sweep();
            if needs_view {
                self.give_builtin_its_view();
            }
        }
        Ok(())
    }

    /// What a discovery from a port finds where no fault, damage or M_Key is in its way. It runs on a
    /// copy of the subnet, so that it moves no counter and uses up no fault.
    pub(super) fn discover_on_copy(&self, from: PortId) -> Result<Subnet> {
        let mut subnet = self.subnet.clone();
        subnet.fabric.leave_packets_alone();
        subnet.firmware.forget_m_keys();
        let limits = Limits::default();
        let mut engine = Self::new(subnet, limits, None);
        let inbox = Inbox::new(Order::ByAgent, limits);
        let key = engine.open(from, Holder::Builtin { inbox, has_updates: false });
        let mut discovery = Discovery::default().start();
        loop {
            let progress = discovery.poll(&mut ManagerFile { engine: &mut engine, key })?;
            if progress == Progress::Done {
                return discovery.finish();
            }
            while engine.step(BUDGET) {}
            if !engine.take_updates(key) && progress != Progress::Busy {
                let Some(deadline) = engine.next_deadline() else { return discovery.finish() };
                engine.set_now(deadline);
            }
        }
    }
}

impl SubnetState {
    /// The end port that has the MasterSMLID which most end ports have been given.
    fn expected_manager(&self) -> Option<PortId> {
        let fabric = &self.fabric;
        let mut counts = BTreeMap::<Lid, usize>::new();
        for lid in
            fabric.end_ports().map(|port| self.firmware.sm_lid(port)).filter(|it| it.is_unicast())
        {
            *counts.entry(lid).or_default() += 1;
        }
        let (lid, _) = counts.into_iter().max_by_key(|&(_, count)| count)?;
        fabric.end_ports().find(|&port| fabric[port].has_lid(lid))
    }

    fn has_only_active_links(&self) -> bool {
        let mut ports = self.fabric.nodes().flat_map(|node| self.fabric[node].external_ports());
        ports.all(|port| matches!(self.fabric[port].state, PortState::DOWN | PortState::ACTIVE))
    }
}
