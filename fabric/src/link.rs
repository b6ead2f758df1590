//! The physical side of the port state machine: links that train and go down.

use madlab_mad::attr::{PhysicalState, PortState, Rate};

use crate::port::Cable;
use crate::{Counter, Fabric, PortId};

/// A port went from Down to Init, or to Down.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LinkChange {
    /// The port.
    pub port: PortId,
    /// Which way it went.
    pub up: bool,
    /// Why its link went down, and at which end that began. A link that stays trained has none.
    pub cause: Option<(DownReason, PortId)>,
}

/// Why a link goes down.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DownReason {
    /// The signal is gone, without a word from the other end.
    NoSignal,
    /// The cable flips too many bits.
    Errors,
    /// A lane has failed, and the link may not go on without it.
    WidthPolicy,
    /// A node restarts.
    Reboot,
    /// A manager has asked for it.
    Manager,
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
        self.take_down(port, DownReason::Manager);
        self[port].physical = PhysicalState::DISABLED;
    }

    /// Takes a port's link down and lets it train again, which also enables the port.
    pub fn retrain(&mut self, port: PortId) {
        self.take_down(port, DownReason::Manager);
        self[port].physical = PhysicalState::POLLING;
        self.train(port);
    }

    /// Takes a link down if it is up, and lets it train again.
    pub fn bounce(&mut self, port: PortId, reason: DownReason) {
        self.take_down(port, reason);
        self.train(port);
    }

    /// Puts both ends of a link back in Init, while its physical state stays LinkUp.
    pub fn reinitialize(&mut self, port: PortId) {
        let Some(peer) = self[port].peer() else { return };
        for port in [port, peer] {
            self[port].state = PortState::INIT;
            self.changes.extend([false, true].map(|up| LinkChange { port, up, cause: None }));
        }
    }

    /// Pulls a port's cable, or plugs it in again. False if it has none.
    pub fn set_pulled(&mut self, port: PortId, pulled: bool) -> bool {
        if self[port].cable.is_none() {
            return false;
        }
        self.change_cable(port, |cable| cable.pulled = pulled);
        if pulled {
            self.take_down(port, DownReason::NoSignal);
        } else {
            self.train(port);
        }
        true
    }

    /// The best rate that the hardware at both ends of a port's cable has. A link that runs below
    /// it is degraded.
    pub fn full_rate(&self, port: PortId) -> Option<Rate> {
        self[port].supported.and(self[self[port].cabled_to()?].supported).best()
    }

    /// Puts a cable between two ports, and lets its link train.
    pub(crate) fn connect(&mut self, [near, far]: [PortId; 2]) {
        self[near].cable = Some(Cable { peer: far, pulled: false, limit: None });
        self[far].cable = Some(Cable { peer: near, pulled: false, limit: None });
        self.train(near);
    }

    /// Each end has its own record of a cable, so a change is made to both.
    pub(crate) fn change_cable(&mut self, port: PortId, change: impl Fn(&mut Cable)) {
        let Some(peer) = self[port].cabled_to() else { return };
        for end in [port, peer] {
            if let Some(cable) = &mut self[end].cable {
                change(cable);
            }
        }
    }

    /// Takes a link down if it is up, and leaves both its ends polling.
    pub(crate) fn take_down(&mut self, port: PortId, reason: DownReason) {
        let Some(peer) = self[port].peer() else { return };
        let cause = Some((reason, port));
        for port in [port, peer] {
            (self[port].state, self[port].physical) = (PortState::DOWN, PhysicalState::POLLING);
            self[port].counters.add(Counter::LinkDownedCounter, 1);
            self.bad_cables.downgraded.remove(&port);
            self.changes.push_back(LinkChange { port, up: false, cause });
        }
    }

    /// Brings a link up if both ends are polling and have a rate in common.
    pub(crate) fn train(&mut self, port: PortId) {
        let Some(cable) = self[port].cable.filter(|cable| !cable.pulled) else { return };
        let ends = [port, cable.peer];
        let common = self[port].enabled.and(self[cable.peer].enabled);
        let polling = ends.iter().all(|&end| self[end].physical == PhysicalState::POLLING);
        let limits = cable.limit.into_iter().chain(self.rate_without_bad_lane(port));
        let rate = limits.fold(common, |rates, limit| rates.within(limit)).best();
        let Some(rate) = rate.filter(|_| polling && !self.is_held_down(port)) else { return };
        let [near, far] = ends.map(|end| self.hardware(end));
        let (vls, mtu) = (near.data_vls.min(far.data_vls), near.mtu.min(far.mtu));
        for port in ends {
            let end = &mut self[port];
            (end.state, end.physical) = (PortState::INIT, PhysicalState::LINK_UP);
            (end.rate, end.operational_vls, end.mtu) = (rate, vls, mtu);
            self.changes.push_back(LinkChange { port, up: true, cause: None });
        }
    }
}

#[cfg(test)]
mod tests {
    use madlab_mad::attr::{Mtu, Rates};
    use madlab_mad::wire::Flavor;

    use super::*;
    use crate::testing::{generated, port};
    use crate::{Profile, Topology};

    /// A host and a switch, with the two ends of their link.
    fn link() -> (Fabric, [PortId; 2]) {
        let fabric = generated("star:1");
        let ends = ["node0001:1", "switch001:1"].map(|name| port(&fabric, name));
        (fabric, ends)
    }

    fn rate(text: &str) -> Rate {
        text.parse().unwrap()
    }

    #[test]
    fn a_pulled_cable_takes_both_ends_down_and_is_counted_at_both() {
        let (mut fabric, ends) = link();
        fabric.set_pulled(ends[0], true);
        for end in ends {
            let downed = fabric[end].counters.get(Counter::LinkDownedCounter, Flavor::Ib);
            assert_eq!((fabric[end].state, downed), (PortState::DOWN, 1));
        }
    }

    #[test]
    fn a_pulled_cable_is_plugged_in_from_either_end() {
        let (mut fabric, [near, far]) = link();
        fabric.set_pulled(near, true);
        fabric.set_pulled(far, false);
        assert_eq!([fabric[near].state, fabric[far].state], [PortState::INIT; 2]);
    }

    #[test]
    fn only_a_disabled_port_itself_can_bring_its_link_back() {
        let (mut fabric, [near, far]) = link();
        fabric.disable(near);
        fabric.retrain(far);
        assert_eq!(fabric[far].peer(), None);
        fabric.retrain(near);
        assert_eq!(fabric[far].peer(), Some(near));
    }

    #[test]
    fn changes_are_reported_for_both_ends_in_order() {
        let (mut fabric, [near, far]) = link();
        fabric.retrain(near);
        let changes = std::iter::from_fn(|| fabric.take_change());
        let changes: Vec<_> = changes.map(|change| (change.port, change.up)).collect();
        assert_eq!(changes, [(near, false), (far, false), (near, true), (far, true)]);
    }

    #[test]
    fn going_back_to_init_does_not_count_as_a_link_that_went_down() {
        let (mut fabric, [near, far]) = link();
        fabric[far].state = PortState::ACTIVE;
        fabric.reinitialize(near);
        let downed = fabric[far].counters.get(Counter::LinkDownedCounter, Flavor::Ib);
        assert_eq!((fabric[far].state, downed), (PortState::INIT, 0));
    }

    #[test]
    fn a_link_trains_to_the_best_rate_that_both_ends_have_enabled() {
        let (mut fabric, [near, far]) = link();
        fabric[near].enabled = Rates::up_to(rate("4xDDR"));
        fabric[far].enabled = Rates::up_to(rate("1xEDR"));
        fabric.retrain(near);
        assert_eq!(
            (fabric[far].rate(), fabric.full_rate(far)),
            (rate("1xDDR"), Some(rate("4xEDR")))
        );
    }

    #[test]
    fn ends_with_no_rate_in_common_stay_down() {
        let (mut fabric, [near, far]) = link();
        (fabric[near].enabled, fabric[far].enabled) = (rate("4xDDR").into(), rate("4xQDR").into());
        fabric.retrain(near);
        assert_eq!(fabric[near].state, PortState::DOWN);
    }

    #[test]
    fn a_link_has_the_lanes_and_the_mtu_of_its_lesser_end() {
        let mut topology = Topology::generate("star:1").unwrap();
        topology
            .apply_profile("*", &Profile::from_toml("data_vls = 2\nmtu = 2048").unwrap())
            .unwrap();
        let fabric = Fabric::new(topology);
        let end = &fabric[port(&fabric, "switch001:1")];
        assert_eq!((end.operational_vls, end.mtu), (2, Mtu::B2048));
    }
}
