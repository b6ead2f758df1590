//! Emulated InfiniBand and Omni-Path hardware: nodes, ports, links and forwarding.
//!
//! This crate has no clock or thread, and knows no management class. A [`Fabric`] is built from a
//! [`Topology`], and carries one packet at a time by the tables that were written into it.
//!
//! It is a layer of `madlab`. Only what that crate re-exports is kept stable.

#![forbid(unsafe_code)]

mod bad_cables;
mod build;
mod cables;
mod carry;
#[cfg(test)]
mod carry_tests;
mod control;
mod counters;
mod fault;
mod hardware;
mod hfi;
mod hosts;
mod link;
mod multicast;
mod name_map;
mod names;
mod node;
mod partitions;
mod pattern;
mod pieces;
mod port;
mod profile;
pub mod saved;
mod state;
#[cfg(test)]
mod testing;
pub mod topology;
mod traffic;

use std::collections::{BTreeMap, VecDeque};
use std::ops::{Index, IndexMut};

use madlab_mad::wire::Flavor;

pub use bad_cables::{LinkError, Thresholds};
pub use cables::CableChange;
pub use carry::{Delivery, Hop, Loss};
pub use counters::{Counter, CounterPart, Counters, Lane, PortClock};
pub use fault::{
    ActiveFault, Delays, Effect, Fault, FaultEffects, FaultId, MAX_FAULT_LOCATIONS, MAX_FAULTS,
};
pub use hardware::{FirmwareVersion, Hardware};
pub use hosts::{Host, device_name, natural_order, numbered_device};
pub use link::{DownReason, LinkChange};
pub use madlab_mad::{InputError, InputErrorKind};
pub use multicast::{Multicast, PortMask};
pub use name_map::NodeNameMap;
pub use names::{Named, lid_in_name};
pub use node::{ForwardingTable, Node, NodeId};
pub use pattern::{is_aggregation_node, short_name, switch_name};
pub use port::{Port, PortId};
pub use profile::Profile;
pub use state::{LoadedState, StateFile};
pub use topology::{CableBuilder, NodeBuilder, Topology, TopologyBuilder};
pub use traffic::{BitRate, FlowStatus, Flows, OpaMaps, Pattern, TrafficId};

/// The hardware of one subnet. It is plain data, which can be cloned and compared.
#[derive(Clone, Debug, PartialEq)]
pub struct Fabric {
    flavor: Flavor,
    nodes: Vec<Node>,
    /// Each node's ports 0 to N in turn. Only a switch uses its port 0.
    ports: Vec<Port>,
    /// The standard host, the standard switch, and then one for each profile.
    models: Vec<Hardware>,
    origin: PortId,
    names: names::NameCache,
    /// The names that a node name map has given.
    mapped_names: BTreeMap<NodeId, Box<str>>,
    stated_claims: hosts::StatedClaims,
    /// Links that have gone up or down, until the firmware has been told.
    changes: VecDeque<LinkChange>,
    faults: fault::Faults,
    growths: BTreeMap<PortId, Vec<control::Growth>>,
    cable_pages: cables::CablePages,
    traffic: traffic::Traffic,
    bad_cables: bad_cables::BadCables,
}

impl Fabric {
    /// Whether it is InfiniBand or Omni-Path.
    #[inline]
    pub fn flavor(&self) -> Flavor {
        self.flavor
    }

    /// The port on which `ibnetdiscover` ran, or else the first host's.
    pub fn origin(&self) -> PortId {
        self.origin
    }

    /// Every node.
    pub fn nodes(&self) -> impl DoubleEndedIterator<Item = NodeId> + ExactSizeIterator + use<> {
        (0..self.nodes.len() as u32).map(NodeId)
    }

    /// The end ports of every node.
    pub fn end_ports(&self) -> impl Iterator<Item = PortId> {
        self.nodes().flat_map(|node| self[node].end_ports())
    }

    /// One more than the highest [`PortId::index`].
    pub fn port_slots(&self) -> usize {
        self.ports.len()
    }

    /// The node that a port belongs to.
    #[inline]
    pub fn node_of(&self, port: PortId) -> &Node {
        &self[self[port].node]
    }

    /// The port whose address and agents serve `port`: itself, or its switch's port 0.
    #[inline]
    pub fn end_port(&self, port: PortId) -> PortId {
        let Port { on_switch, number, .. } = self[port];
        if on_switch { PortId(port.0 - u32::from(number)) } else { port }
    }

    /// What the node of this port can do.
    #[inline]
    pub fn hardware(&self, port: PortId) -> &Hardware {
        &self.models[self.node_of(port).model]
    }
}

macro_rules! indexed {
    ($($id:ident -> $item:ident in $field:ident;)*) => {$(
        impl Index<$id> for Fabric {
            type Output = $item;

            #[inline]
            fn index(&self, id: $id) -> &$item {
                &self.$field[id.0 as usize]
            }
        }

        impl IndexMut<$id> for Fabric {
            #[inline]
            fn index_mut(&mut self, id: $id) -> &mut $item {
                &mut self.$field[id.0 as usize]
            }
        }
    )*};
}

indexed! {
    NodeId -> Node in nodes;
    PortId -> Port in ports;
}

#[cfg(test)]
mod tests {
    use crate::testing::{generated, port};

    #[test]
    fn a_clone_is_equal_until_one_of_the_two_changes() {
        let mut fabric = generated("star:2");
        let clone = fabric.clone();
        assert_eq!(fabric, clone);
        fabric.disable(port(&clone, "node0001:1"));
        assert_ne!(fabric, clone);
    }

    #[test]
    fn looking_up_a_name_does_not_change_a_fabric() {
        let fabric = generated("star:2");
        port(&fabric, "node0001:1");
        assert_eq!(fabric, generated("star:2"));
    }

    #[test]
    fn the_end_port_of_a_switchs_port_is_its_port_0() {
        let fabric = generated("star:2");
        let end_port = |name| fabric.label(fabric.end_port(port(&fabric, name)));
        assert_eq!(
            ["switch001:2", "node0002:1"].map(end_port),
            ["switch001:0", "node0002 HCA-1:1"]
        );
    }
}
