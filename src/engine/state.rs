//! What a subnet is, apart from the software that runs on it and from those who watch it.

use madlab_agents::firmware::{Firmware, PortFirmware};
use madlab_fabric::{Fabric, PortId};
use madlab_mad::Time;
use madlab_mad::stack::PortKind;
use madlab_mad::wire::{Flavor, MadSize};

/// A subnet as plain data. It holds no client, no MAD in flight and no file.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct SubnetState {
    /// The hardware, the cabling, the tables, the counters, the faults and the seed.
    pub fabric: Fabric,
    /// What the nodes' firmware remembers.
    pub firmware: Firmware,
    /// The lab's clock.
    pub now: Time,
}

impl SubnetState {
    /// A subnet that has just been switched on.
    pub fn new(fabric: Fabric) -> Self {
        Self { firmware: Firmware::new(&fabric), fabric, now: Time::ZERO }
    }

    /// The firmware of an end port.
    pub fn firmware_of(&mut self, port: PortId) -> PortFirmware<'_> {
        let Self { fabric, firmware, now } = self;
        PortFirmware { firmware, fabric, port, now: *now, busy: false }
    }

    /// Works out what each flow gets, if anything has changed.
    pub fn share_flows(&mut self) {
        self.fabric.share_flows(&|port| self.firmware.opa_maps(port));
    }

    /// A port as users know it, where the fabric knows it by its index.
    pub fn id_of(&self, port: PortId) -> madlab_umad::PortId {
        madlab_umad::PortId {
            node: self.fabric.node_of(port).guid,
            number: self.fabric[port].number,
        }
    }

    /// What never changes about an end port.
    pub fn kind(&self, port: PortId) -> PortKind {
        let has_jumbo_mads = self.fabric.hardware(port).max_mad == MadSize::Jumbo;
        PortKind {
            flavor: if has_jumbo_mads { Flavor::Opa } else { Flavor::Ib },
            subnet: self.fabric.flavor(),
            number: self.fabric[port].number,
            node_ports: self.fabric.node_of(port).port_count,
        }
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use madlab_fabric::Topology;
    use madlab_mad::Limits;

    use super::*;
    use crate::engine::Engine;

    fn switched_on() -> SubnetState {
        SubnetState::new(Fabric::new(Topology::generate("fat-tree:4,2").unwrap()))
    }

    fn swept(state: SubnetState) -> SubnetState {
        let mut engine = Engine::new(state, Limits::default(), None);
        engine.start_builtin().unwrap();
        while engine.step(1000) {}
        engine.subnet
    }

    #[test]
    fn a_copy_does_not_change_with_the_original() {
        let original = switched_on();
        let copy = original.clone();
        assert!(swept(original) != copy);
        assert!(copy == switched_on());
    }

    #[test]
    fn the_same_sweep_of_the_same_state_gives_the_same_state() {
        assert!(swept(switched_on()) == swept(switched_on()));
    }
}
