//! What people do to hardware: cables, restarts, and counters that run away.

use std::time::Duration;

use madlab_mad::Time;
use madlab_mad::attr::{PhysicalState, PortState, Rate};
use madlab_mad::wire::{Guid, Lid};

use crate::port::Cable;
use crate::{Counter, Fabric, ForwardingTable, InputError, NodeId, PortId};

/// A counter that grows by itself.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Growth {
    counter: Counter,
    per_second: f64,
    since: Time,
    added: u64,
}

impl Fabric {
    /// Cables two free ports together. A cable that has been pulled is thrown away.
    pub fn add_cable(&mut self, ends: [PortId; 2]) -> Result<(), InputError> {
        if ends[0] == ends[1] {
            return Err(InputError(format!("{} cannot be cabled to itself", self.label(ends[0]))));
        }
        if let Some((port, cable)) = ends
            .iter()
            .find_map(|&port| Some((port, self[port].cable.filter(|cable| !cable.pulled)?)))
        {
            let [port, peer] = [port, cable.peer].map(|port| self.label(port));
            return Err(InputError(format!(
                "{port} is already cabled to {peer}; take that link down first"
            )));
        }
        for port in ends {
            if let Some(old) = self[port].cable.take() {
                self[old.peer].cable = None;
            }
        }
        for [port, peer] in [ends, [ends[1], ends[0]]] {
            self[port].cable = Some(Cable { peer, pulled: false, limit: None });
        }
        self.train(ends[0]);
        Ok(())
    }

    /// Has a link retrain to no more than `limit`, or without one. False if the port has no cable.
    pub fn limit_rate(&mut self, port: PortId, limit: Option<Rate>) -> bool {
        let Some(peer) = self[port].cabled_to() else { return false };
        self.take_down(port);
        for end in [port, peer] {
            self[end].cable.iter_mut().for_each(|cable| cable.limit = limit);
        }
        self.train(port);
        true
    }

    /// Switches a node off and on again: its links go down and up, and it has no LID or tables.
    pub fn restart(&mut self, node: NodeId) {
        self[node].external_ports().for_each(|port| self.take_down(port));
        self[node].forwarding = ForwardingTable::default();
        for id in self[node].ports() {
            let (enhanced, port) = (self[node].enhanced_port0, &mut self[id]);
            (port.lid, port.lmc, port.enabled, port.tables) = (Lid(0), 0, port.supported, None);
            (port.enforce_inbound, port.enforce_outbound) = (false, false);
            port.counters = Default::default();
            match port.number {
                0 if enhanced => port.state = PortState::INIT,
                0 => {}
                _ => port.physical = PhysicalState::POLLING,
            }
        }
        self[node].external_ports().for_each(|port| self.train(port));
    }

    /// Gives a node, or one port of a host, another GUID.
    pub fn set_guid(&mut self, node: NodeId, port: Option<PortId>, guid: Guid) {
        match port.filter(|_| !self[node].is_switch()) {
            Some(port) => self[port].guid = guid,
            None => {
                let shift = guid.0.wrapping_sub(std::mem::replace(&mut self[node].guid, guid).0);
                self[node]
                    .ports()
                    .for_each(|port| self[port].guid.0 = self[port].guid.0.wrapping_add(shift));
            }
        }
        self.names.clear();
    }

    /// Has a counter grow by itself from `now` on. A rate of 0 stops that.
    pub fn set_growth(&mut self, port: PortId, counter: Counter, per_second: f64, now: Time) {
        self.grow(self[port].node, now);
        let growths = self.growths.entry(port).or_default();
        growths.retain(|growth| growth.counter != counter);
        growths.extend((per_second > 0.0).then_some(Growth {
            counter,
            per_second,
            since: now,
            added: 0,
        }));
    }

    /// Brings a node's growing counters up to date. They cost nothing between two readings.
    pub fn grow(&mut self, node: NodeId, now: Time) {
        let first = self[node].first_port;
        for (port, growths) in self
            .growths
            .range_mut(first..=PortId(first.0 + u32::from(self.nodes[node.0 as usize].port_count)))
        {
            for growth in growths {
                let total =
                    (Duration::as_secs_f64(&(now - growth.since)) * growth.per_second) as u64;
                let amount = total.saturating_sub(std::mem::replace(&mut growth.added, total));
                self.ports[port.index()].counters.add(growth.counter, amount);
            }
        }
    }
}
