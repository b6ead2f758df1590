//! What people do to hardware: new cables, slow links, restarts, and counters that grow.

use madlab_mad::Time;
use madlab_mad::attr::{PhysicalState, PortState, Rate};
use madlab_mad::wire::{Description, Guid, Lid};

use crate::port::Cable;
use crate::{
    Counter, Counters, DownReason, Fabric, ForwardingTable, InputError, InputErrorKind, NodeId,
    PortId,
};

/// A counter that grows by itself.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Growth {
    pub counter: Counter,
    pub per_second: f64,
    pub since: Time,
    /// How much of the growth since then is in the counter already.
    pub added: u64,
}

impl Fabric {
    /// Cables two free ports together. A cable that has been pulled is thrown away.
    pub fn add_cable(&mut self, ends: [PortId; 2]) -> Result<(), InputError> {
        let refuse = |cause: String| Err(InputError::new(InputErrorKind::Cabling, cause));
        if ends[0] == ends[1] {
            return refuse(format!("{} cannot be cabled to itself", self.label(ends[0])));
        }
        for port in ends {
            if let Some(Cable { peer, pulled: false, .. }) = self[port].cable {
                let [port, peer] = [port, peer].map(|port| self.label(port));
                return refuse(format!(
                    "{port} is already cabled to {peer}; take that link down first"
                ));
            }
        }
        for port in ends {
            self.forget_cable_page(port);
            self.forget_bad_cable(port);
            if let Some(old) = self[port].cable.take() {
                self[old.peer].cable = None;
            }
        }
        self.connect(ends);
        self.number_new_cable(ends[0]);
        Ok(())
    }

    /// Has a link retrain to no more than `limit`, or without one. False if the port has no cable.
    pub fn limit_rate(&mut self, port: PortId, limit: Option<Rate>) -> bool {
        if self[port].cable.is_none() {
            return false;
        }
        self.change_cable(port, |cable| cable.limit = limit);
        self.bounce(port, DownReason::NoSignal);
        true
    }

    /// Switches a node off and on again: its links go down and up, and it has no LID or tables.
    pub fn restart(&mut self, node: NodeId) {
        for port in self[node].external_ports() {
            self.take_down(port, DownReason::Reboot);
        }
        self[node].forwarding = ForwardingTable::default();
        let enhanced_port0 = self[node].enhanced_port0;
        for id in self[node].ports() {
            let port = &mut self[id];
            (port.lid, port.lmc) = (Lid(0), 0);
            (port.enforce_inbound, port.enforce_outbound) = (false, false);
            port.enabled = port.supported;
            port.tables = None;
            port.counters = Counters::default();
            // A base port 0 has no states, and is always Active.
            if port.number > 0 {
                port.physical = PhysicalState::POLLING;
            } else if enhanced_port0 {
                port.state = PortState::INIT;
            }
        }
        for port in self[node].external_ports() {
            self.train(port);
        }
    }

    /// Gives one port of a host another GUID; or a node, whose ports' GUIDs move by as much.
    pub fn set_guid(&mut self, node: NodeId, port: Option<PortId>, guid: Guid) {
        if let Some(port) = port.filter(|_| !self[node].is_switch()) {
            self[port].guid = guid;
        } else {
            let shift = guid.0.wrapping_sub(self[node].guid.0);
            self[node].guid = guid;
            for port in self[node].ports() {
                self[port].guid.0 = self[port].guid.0.wrapping_add(shift);
            }
        }
        self.names.clear();
    }

    /// Gives a node another description, and with it other names.
    pub fn set_description(&mut self, node: NodeId, description: Description) {
        self.keep_host_of(node);
        self[node].description = description;
        self.names.clear();
    }

    /// Has a counter grow by itself from `now` on. A rate of 0 stops that.
    pub fn set_growth(&mut self, port: PortId, counter: Counter, per_second: f64, now: Time) {
        self.grow(port, now);
        let growths = self.growths.entry(port).or_default();
        growths.retain(|growth| growth.counter != counter);
        if per_second > 0.0 {
            growths.push(Growth { counter, per_second, since: now, added: 0 });
        }
    }

    /// The counters of a port that grow by themselves, and by how much in a second.
    pub fn growths(&self, port: PortId) -> impl Iterator<Item = (Counter, f64)> {
        let growths = self.growths.get(&port).into_iter().flatten();
        growths.map(|growth| (growth.counter, growth.per_second))
    }

    /// The most that a port's link, as it is now, could move a counter in a second.
    pub fn growth_limit(&self, port: PortId, counter: Counter) -> Option<f64> {
        match self[port].peer() {
            Some(_) => Some(counter.max_per_second(self[port].rate, self.flavor)),
            // A link that is down can still count errors, and a switch's port 0 has no link.
            None => (counter.counts_traffic() && self[port].number > 0).then_some(0.0),
        }
    }

    /// Brings a port's growing counters up to date. They cost nothing between two readings.
    pub fn grow(&mut self, port: PortId, now: Time) {
        self.count_flows(port, now);
        self.count_link_errors(port, now);
        let counters = &mut self.ports[port.index()].counters;
        for growth in self.growths.get_mut(&port).into_iter().flatten() {
            let total = ((now - growth.since).as_secs_f64() * growth.per_second) as u64;
            counters.add(growth.counter, total.saturating_sub(growth.added));
            growth.added = total;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use madlab_mad::wire::Flavor;

    use super::*;
    use crate::testing::{generated, port};

    /// `star:2`, with the ports of its two hosts.
    fn star() -> (Fabric, [PortId; 2]) {
        let fabric = generated("star:2");
        let hosts = ["node0001:1", "node0002:1"].map(|name| port(&fabric, name));
        (fabric, hosts)
    }

    fn symbol_errors_at(fabric: &mut Fabric, port: PortId, millis: u64) -> u64 {
        fabric.grow(port, Time::ZERO + Duration::from_millis(millis));
        fabric[port].counters.get(Counter::SymbolErrorCounter, Flavor::Ib)
    }

    #[test]
    fn a_port_with_a_cable_takes_no_other() {
        let (mut fabric, hosts) = star();
        assert_eq!(fabric.add_cable(hosts).unwrap_err().kind(), InputErrorKind::Cabling);
    }

    #[test]
    fn a_new_cable_replaces_pulled_ones_at_both_their_ends() {
        let (mut fabric, hosts) = star();
        for host in hosts {
            fabric.set_pulled(host, true);
        }
        fabric.add_cable(hosts).unwrap();
        assert_eq!(fabric[hosts[0]].peer(), Some(hosts[1]));
        assert_eq!(fabric[port(&fabric, "switch001:1")].cabled_to(), None);
    }

    #[test]
    fn a_limit_on_a_links_rate_holds_at_both_ends_until_it_is_lifted() {
        let (mut fabric, [host, _]) = star();
        let far = port(&fabric, "switch001:1");
        fabric.limit_rate(host, "1xDDR".parse().ok());
        fabric.retrain(far);
        assert_eq!(fabric[far].rate().to_string(), "1xDDR");
        fabric.limit_rate(far, None);
        assert_eq!(fabric[host].rate().to_string(), "4xEDR");
    }

    #[test]
    fn a_restarted_switch_has_no_lid_and_no_routes() {
        let (mut fabric, _) = star();
        let port0 = port(&fabric, "switch001:0");
        let switch = fabric[port0].node;
        fabric[port0].lid = Lid(3);
        fabric[switch].forwarding.set_block(0, &[1; 64]);
        fabric.restart(switch);
        assert_eq!((fabric[port0].lid, &fabric[switch].forwarding), (Lid(0), &Default::default()));
    }

    #[test]
    fn a_restart_enables_a_disabled_port() {
        let (mut fabric, [host, _]) = star();
        fabric.disable(host);
        fabric.restart(fabric[host].node);
        assert_eq!(fabric[host].state, PortState::INIT);
    }

    #[test]
    fn a_nodes_new_guid_moves_those_of_its_ports_and_names_it() {
        let (mut fabric, [host, _]) = star();
        fabric.set_guid(fabric[host].node, None, Guid(0x500));
        assert_eq!(fabric.find("0x501"), Ok((fabric[host].node, Some(host))));
    }

    #[test]
    fn a_counter_grows_by_the_same_however_often_it_is_read() {
        let (mut fabric, [host, _]) = star();
        fabric.set_growth(host, Counter::SymbolErrorCounter, 1.5, Time::ZERO);
        let readings = [500, 1000, 2000].map(|millis| symbol_errors_at(&mut fabric, host, millis));
        assert_eq!(readings, [0, 1, 3]);
    }

    #[test]
    fn a_link_that_is_down_carries_no_data_but_may_count_errors() {
        let (mut fabric, [host, _]) = star();
        fabric.set_pulled(host, true);
        let limit = |counter| fabric.growth_limit(host, counter);
        assert_eq!(
            [Counter::PortRcvData, Counter::SymbolErrorCounter].map(limit),
            [Some(0.0), None]
        );
    }

    #[test]
    fn a_counter_that_stops_growing_keeps_its_value() {
        let (mut fabric, [host, _]) = star();
        fabric.set_growth(host, Counter::SymbolErrorCounter, 7.0, Time::ZERO);
        fabric.set_growth(
            host,
            Counter::SymbolErrorCounter,
            0.0,
            Time::ZERO + Duration::from_secs(1),
        );
        assert_eq!(symbol_errors_at(&mut fabric, host, 5000), 7);
    }
}
