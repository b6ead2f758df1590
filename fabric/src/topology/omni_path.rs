//! An InfiniBand topology's cabling and names as an Omni-Path fabric.

use madlab_mad::attr::{NodeType, Rate, Speed};
use madlab_mad::wire::{Flavor, Guid};
use rustc_hash::FxHashSet;

use super::Topology;
use super::profiles::check_suits_omni_path;
use crate::{InputError, InputErrorKind};

/// A host port's GUID is its node's, with the port's number less one in the two bits from here.
pub(crate) const OPA_PORT_SHIFT: u32 = 30;
pub(super) const PORT_BITS: u64 = 3 << OPA_PORT_SHIFT;
const MAX_HOST_PORTS: u8 = 4;

const VENDOR: u32 = 0x1175;
const SWITCH_DEVICE: u16 = 0x2718;
const HOST_DEVICE: u16 = 0x24f0;
pub(super) const RATE: Rate = Rate { lanes: 4, speed: Speed::Edr };

impl Topology {
    /// The same cabling and names with Omni-Path's hardware, whose GUIDs follow its rules.
    pub fn into_omni_path(mut self) -> Result<Self, InputError> {
        if self.flavor == Flavor::Ib {
            for link in &mut self.links {
                link.rate = RATE;
            }
            self.full_rates.clear();
            self.use_omni_path_nodes()?;
            if self.has_generated_device_names {
                self.use_hfi1_device_names();
            }
        }
        Ok(self)
    }

    /// Makes the nodes Omni-Path's, and leaves the links as they are.
    pub(super) fn use_omni_path_nodes(&mut self) -> Result<(), InputError> {
        self.profiles.iter().try_for_each(check_suits_omni_path)?;
        for end in self.cabled_ends() {
            let node = &self.nodes[end.node];
            if !node.is_switch() && end.port > MAX_HOST_PORTS {
                let cause = format!(
                    "\"{}\" has a cable on port {}, but an Omni-Path host has at most \
                     {MAX_HOST_PORTS} ports",
                    node.description, end.port
                );
                return Err(InputError::new(InputErrorKind::NoSuchPort, cause));
            }
        }
        self.flavor = Flavor::Opa;
        self.clear_port_bits();
        for node in &mut self.nodes {
            if !node.is_switch() {
                (node.kind, node.ports) = (NodeType::CA, node.ports.min(MAX_HOST_PORTS));
            }
            let profile = node.profile.map(|index| &self.profiles[index]);
            let device = if node.is_switch() { SWITCH_DEVICE } else { HOST_DEVICE };
            node.vendor = profile.and_then(|profile| profile.vendor).unwrap_or(VENDOR);
            node.device = profile.and_then(|profile| profile.device).unwrap_or(device);
            node.enhanced_port0 = node.is_switch();
        }
        Ok(())
    }

    /// Clears the bits of each node's GUID that number its ports. A node that would then have
    /// another's GUID, or none, gets a new one.
    fn clear_port_bits(&mut self) {
        let is_valid = |guid: Guid| guid.0 != 0 && guid.0 & PORT_BITS == 0;
        let guids = self.nodes.iter().map(|node| node.guid);
        let mut taken: FxHashSet<Guid> = guids.filter(|&guid| is_valid(guid)).collect();
        let mut serial = 0;
        for node in self.nodes.iter_mut().filter(|node| !is_valid(node.guid)) {
            let mut guid = Guid(node.guid.0 & !PORT_BITS);
            while guid.0 == 0 || !taken.insert(guid) {
                serial += 1;
                guid = Guid(u64::from(VENDOR) << 40 | 1 << 32 | serial);
            }
            if node.system_guid == node.guid {
                node.system_guid = guid;
            }
            node.guid = guid;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::samples::{IBNETDISCOVER, read};
    use super::*;

    fn converted(text: &str) -> Topology {
        read(text).into_omni_path().unwrap()
    }

    #[test]
    fn every_link_gets_omni_paths_rate() {
        assert!(converted(IBNETDISCOVER).links.iter().all(|link| link.rate == RATE));
    }

    #[test]
    fn a_router_becomes_a_host() {
        assert_eq!(converted("Rt 2 \"a\"").nodes[0].kind, NodeType::CA);
    }

    #[test]
    fn a_guid_loses_the_bits_that_number_ports() {
        assert_eq!(converted("caguid=0xc0000005\nCa 1 \"a\"").nodes[0].guid, Guid(5));
    }

    #[test]
    fn a_guid_that_is_valid_already_is_not_given_to_another_node() {
        let nodes = converted("caguid=0xc0000005\nCa 1 \"a\"\ncaguid=5\nCa 1 \"b\"").nodes;
        assert_eq!([nodes[0].guid, nodes[1].guid], [Guid(0x0011_7501_0000_0001), Guid(5)]);
    }

    #[test]
    fn a_host_has_no_fifth_port() {
        let topology = read("Ca 5 \"a\"\n[5] \"b\"[1]\nCa 1 \"b\"\n[1] \"a\"[5]");
        assert_eq!(topology.into_omni_path().unwrap_err().kind(), InputErrorKind::NoSuchPort);
    }
}
