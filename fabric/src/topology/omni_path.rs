//! An InfiniBand topology's cabling and names as an Omni-Path fabric.

use madlab_mad::attr::{NodeType, Rate, Speed};
use madlab_mad::wire::{Flavor, Guid};
use rustc_hash::FxHashSet;

use super::{Topology, TopologyError};

/// A host port's GUID is its node's, with the port's number less one in the two bits from here.
pub(crate) const OPA_PORT_SHIFT: u32 = 30;
pub(super) const PORT_BITS: u64 = 3 << OPA_PORT_SHIFT;
const MAX_HOST_PORTS: u8 = 4;

const VENDOR: u32 = 0x1175;
pub(super) const RATE: Rate = Rate { lanes: 4, speed: Speed::Edr };

fn device(kind: NodeType) -> u16 {
    if kind == NodeType::SWITCH { 0x2718 } else { 0x24f0 }
}

impl Topology {
    /// The same cabling and names with Omni-Path's hardware, whose GUIDs follow its rules.
    pub fn into_omni_path(mut self) -> Result<Self, TopologyError> {
        if self.flavor == Flavor::Opa {
            return Ok(self);
        }
        self.flavor = Flavor::Opa;
        for link in &mut self.links {
            link.rate = RATE;
            for end in link.ends {
                let node = &self.nodes[end.node];
                if !node.is_switch() && end.port > MAX_HOST_PORTS {
                    return Err(TopologyError(format!(
                        "\"{}\" has a cable on port {}, but an Omni-Path host has at most \
                         {MAX_HOST_PORTS} ports",
                        node.description, end.port
                    )));
                }
            }
        }
        // Those that are right already go first, so that they are kept.
        let guids = self.nodes.iter().map(|node| node.guid);
        let mut taken: FxHashSet<Guid> = guids.filter(|guid| guid.0 & PORT_BITS == 0).collect();
        let mut spare = (1..).map(|serial| Guid(u64::from(VENDOR) << 40 | 1 << 32 | serial));
        for node in &mut self.nodes {
            if node.guid.0 & PORT_BITS != 0 || node.guid.0 == 0 {
                let mut choices = [Guid(node.guid.0 & !PORT_BITS)].into_iter().chain(&mut spare);
                let guid = choices.find(|&guid| guid.0 != 0 && taken.insert(guid));
                if node.system_guid == node.guid {
                    node.system_guid = guid.unwrap_or_default();
                }
                node.guid = guid.unwrap_or_default();
            }
            if !node.is_switch() {
                (node.kind, node.ports) = (NodeType::CA, node.ports.min(MAX_HOST_PORTS));
            }
            (node.vendor, node.device) = (VENDOR, device(node.kind));
            node.enhanced_port0 = node.is_switch();
        }
        Ok(self)
    }
}
