//! The physical side of the port state machine: links that train and go down.

use madlab_mad::attr::{PhysicalState, PortState};

use crate::{Counter, Fabric, PortId};

/// A port went from Down to Init, or to Down.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LinkChange {
    /// The port.
    pub port: PortId,
    /// Which way it went.
    pub up: bool,
}

impl Fabric {
    /// Whether [`Fabric::take_change`] would give one.
    #[inline]
    pub fn has_changes(&self) -> bool {
        !self.changes.is_empty()
    }

    /// The oldest change that has not been taken.
    pub fn take_change(&mut self) -> Option<LinkChange> {
        self.changes.pop_front()
    }

    /// Takes a port's link down, and keeps it down.
    pub fn disable(&mut self, port: PortId) {
        self.take_down(port);
        self[port].physical = PhysicalState::DISABLED;
    }

    /// Takes a port's link down and lets it train again, which also enables the port.
    pub fn retrain(&mut self, port: PortId) {
        self.take_down(port);
        self[port].physical = PhysicalState::POLLING;
        self.train(port);
    }

    /// Puts both ends of a link back in Init, without the cable noticing.
    pub fn reinitialize(&mut self, port: PortId) {
        let Some(peer) = self[port].peer() else { return };
        for port in [port, peer] {
            self[port].state = PortState::INIT;
            self.changes.extend([false, true].map(|up| LinkChange { port, up }));
        }
    }

    /// Pulls a port's cable, or plugs it in again. False if it has none.
    pub fn set_pulled(&mut self, port: PortId, pulled: bool) -> bool {
        let Some(peer) = self[port].cabled_to() else { return false };
        for end in [port, peer] {
            self[end].cable.iter_mut().for_each(|cable| cable.pulled = pulled);
        }
        if pulled {
            self.take_down(port);
        } else {
            self.train(port);
        }
        true
    }

    pub(crate) fn take_down(&mut self, port: PortId) {
        let Some(peer) = self[port].peer() else { return };
        for port in [port, peer] {
            (self[port].state, self[port].physical) = (PortState::DOWN, PhysicalState::POLLING);
            self[port].counters.add(Counter::LinkDownedCounter, 1);
            self.changes.push_back(LinkChange { port, up: false });
        }
    }

    /// Brings a link up if both ends are polling and have a rate in common.
    pub(crate) fn train(&mut self, port: PortId) {
        let Some(cable) = self[port].cable.filter(|cable| !cable.pulled) else { return };
        let ends = [port, cable.peer];
        let common = self[port].enabled.and(self[cable.peer].enabled);
        let polling = ends.iter().all(|&end| self[end].physical == PhysicalState::POLLING);
        let rate = cable.limit.map_or(common, |limit| common.within(limit)).best();
        let Some(rate) = rate.filter(|_| polling) else { return };
        let [near, far] = ends.map(|end| self.hardware(end));
        let (vls, mtu) = (near.data_vls.min(far.data_vls), near.mtu.min(far.mtu));
        for port in ends {
            let end = &mut self[port];
            (end.state, end.physical) = (PortState::INIT, PhysicalState::LINK_UP);
            (end.rate, end.operational_vls, end.mtu) = (rate, vls, mtu);
            self.changes.push_back(LinkChange { port, up: true });
        }
    }
}
