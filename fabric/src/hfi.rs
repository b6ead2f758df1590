//! How an Omni-Path host with several ports appears to its subnet.
//!
//! An HFI has one port, and an adapter with two is two HFIs. opa-fm relies on that: it takes a
//! second port with a known NodeGUID for an impostor. So only a host's first cabled port shows the
//! host's GUID, and each other port has a NodeGUID of its own. To the lab the host is still one
//! node, with its name and port numbers.

use madlab_mad::wire::{Flavor, Guid};
use rustc_hash::FxHashSet;

use crate::topology::OPA_PORT_SHIFT;
use crate::{Fabric, PortId};

/// The bits in which an HFI's port GUID differs from its NodeGUID.
const PORT_BITS: u64 = 3 << OPA_PORT_SHIFT;
/// The NodeGUIDs of further HFIs follow this one, which has Intel's OUI.
const FIRST_SPARE_GUID: u64 = 0x0011_7502_0000_0001;

impl Fabric {
    /// The NodeGUID that the subnet sees at a port.
    #[inline]
    pub fn node_guid(&self, port: PortId) -> Guid {
        let node = self.node_of(port);
        let differs = self.flavor == Flavor::Opa
            && node.port_count > 1
            && (self[port].guid.0 ^ node.guid.0) & !PORT_BITS != 0;
        if differs { Guid(self[port].guid.0 & !PORT_BITS) } else { node.guid }
    }

    /// Gives each port of an Omni-Path host, but for its first cabled one, the GUID of another HFI.
    pub(crate) fn separate_hfis(&mut self) {
        if self.flavor != Flavor::Opa {
            return;
        }
        let ports = self.nodes.iter().flat_map(|node| node.end_ports());
        let further: Vec<_> =
            ports.filter(|&port| port != self.usual_port(self[port].node)).collect();
        let taken: FxHashSet<_> = self.nodes.iter().map(|node| node.guid.0).collect();
        let spare = (FIRST_SPARE_GUID..).filter(|guid| !taken.contains(guid));
        for (port, guid) in further.into_iter().zip(spare) {
            self[port].guid = Guid(guid | self[port].guid.0 & PORT_BITS);
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::{Fabric, Topology};

    const TWO_PORTS: &str = "Switch 2 \"s\"\n[1] \"h\"[1]\n[2] \"h\"[2]\n\n\
        Hca 2 \"h\"\n[1] \"s\"[1]\n[2] \"s\"[2]\n";

    /// Whether each port of the host shows the GUID that the host has in the lab.
    fn shows_the_hosts_guid(topology: Topology) -> [bool; 2] {
        let fabric = Fabric::new(topology);
        let ports = ["h:1", "h:2"].map(|name| fabric.find_end_port(name).unwrap());
        ports.map(|port| fabric.node_guid(port) == fabric.node_of(port).guid)
    }

    #[test]
    fn the_second_cabled_port_of_an_omni_path_host_is_another_hfi() {
        let topology = Topology::from_text(TWO_PORTS).unwrap().into_omni_path().unwrap();
        assert_eq!(shows_the_hosts_guid(topology), [true, false]);
    }

    #[test]
    fn an_infiniband_host_is_one_node_at_both_ports() {
        assert_eq!(shows_the_hosts_guid(Topology::from_text(TWO_PORTS).unwrap()), [true, true]);
    }
}
