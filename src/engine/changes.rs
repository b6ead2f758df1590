//! Changing a lab's hardware and faults. A change that is refused has changed nothing.

use madlab_fabric::{Counter, FaultId, NodeId};
use madlab_mad::attr::{Rate, Speed};
use madlab_mad::wire::{Description, Flavor, Guid, Lid};
use madlab_umad::Result;

use super::Engine;
use super::control::input;

const MAX_LMC: u8 = 7;

impl Engine {
    pub(super) fn set_pulled(&mut self, name: &str, pulled: bool) -> Result<()> {
        for port in self.subnet.fabric.find_cables(name)? {
            self.subnet.fabric.set_pulled(port, pulled);
        }
        Ok(())
    }

    pub(super) fn limit_rate(&mut self, name: &str, limit: Option<Rate>) -> Result<()> {
        let fabric = &mut self.subnet.fabric;
        if fabric.flavor() == Flavor::Opa && limit.is_some_and(|limit| limit.speed < Speed::Edr) {
            return Err(input("an Omni-Path link can lose lanes but not speed, as in 2xEDR"));
        }
        for port in fabric.find_cables(name)? {
            fabric.limit_rate(port, limit);
        }
        Ok(())
    }

    pub(super) fn add_cable(&mut self, one: &str, other: &str) -> Result<()> {
        let fabric = &mut self.subnet.fabric;
        let ends = [fabric.find_external_port(one)?, fabric.find_external_port(other)?];
        Ok(fabric.add_cable(ends)?)
    }

    pub(super) fn restart(&mut self, name: &str) -> Result<()> {
        let found = self.subnet.fabric.find_all(name)?;
        let mut nodes: Vec<NodeId> = found.into_iter().map(|(node, _)| node).collect();
        nodes.dedup();
        for node in nodes {
            // What its counters have grown by until now is lost with them.
            for port in self.subnet.fabric[node].ports() {
                self.subnet.fabric.grow(port, self.subnet.now);
            }
            self.subnet.firmware.reset(&self.subnet.fabric, node, self.subnet.now);
            self.subnet.fabric.restart(node);
        }
        Ok(())
    }

    pub(super) fn set_addresses(
        &mut self,
        name: &str,
        lid: Option<(Lid, u8)>,
        guid: Option<Guid>,
    ) -> Result<()> {
        let (node, named_port) = self.subnet.fabric.find(name)?;
        if let Some((lid, lmc)) = lid {
            if lid > Lid::MAX_UNICAST || lmc > MAX_LMC {
                let highest = Lid::MAX_UNICAST;
                return Err(input(format!("a LID runs to {highest}, and an LMC to {MAX_LMC}")));
            }
            let port = self.end_port(Some(name))?;
            (self.subnet.fabric[port].lid, self.subnet.fabric[port].lmc) = (lid, lmc);
            self.subnet.fabric.reroute_flows(self.subnet.now);
            self.tell_builtin_of_port(port);
        }
        if let Some(guid) = guid {
            self.subnet.fabric.set_guid(node, named_port, guid);
        }
        for port in self.subnet.fabric[node].end_ports() {
            self.observers.port_changed(&self.subnet, port);
        }
        Ok(())
    }

    pub(super) fn set_description(&mut self, name: &str, text: &str) -> Result<()> {
        let (node, _) = self.subnet.fabric.find(name)?;
        let description = Description::new(text);
        if description.text() != text {
            let room = Description::BYTES;
            return Err(input(format!("a description has up to {room} bytes, and no NUL")));
        }
        self.subnet.fabric.set_description(node, description);
        for port in self.subnet.fabric[node].end_ports() {
            self.subnet.firmware_of(port).description_changed();
        }
        Ok(())
    }

    pub(super) fn set_counter(&mut self, name: &str, counter: Counter, value: u64) -> Result<()> {
        let ports = self.subnet.fabric.find_counting_ports(name)?;
        // Otherwise what flows have moved since the last change would be added after the new value.
        if self.subnet.fabric.are_flows_behind(self.subnet.now) {
            self.subnet.share_flows();
        }
        let fabric = &mut self.subnet.fabric;
        for port in ports {
            fabric.grow(port, self.subnet.now);
            fabric[port].counters.set(counter, value);
        }
        Ok(())
    }

    pub(super) fn grow_counter(&mut self, name: &str, counter: Counter, rate: f64) -> Result<()> {
        if !(rate >= 0.0 && rate.is_finite()) {
            return Err(input(format!("a counter cannot grow by {rate} a second")));
        }
        for port in self.subnet.fabric.find_counting_ports(name)? {
            self.subnet.fabric.set_growth(port, counter, rate, self.subnet.now);
        }
        Ok(())
    }

    pub(super) fn clear_faults(&mut self, only: Option<FaultId>) -> Result<()> {
        self.subnet.fabric.clear_faults(only)?;
        self.resume_ports();
        self.shorten_delays();
        self.await_repeated_sweep();
        Ok(())
    }
}
