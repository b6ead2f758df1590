//! Subnets and requests for the tests of the administrator and the manager.

use madlab_mad::attr::{Mtu, NodeType, ib};
use madlab_mad::wire::{Attribute, Description, DrPath, Gid, Guid, Lid};

use super::View;
use super::selection::Selection;
use crate::discovery::{Node, NodePort, PortInfo, Subnet, SwitchInfo};

/// Nodes whose LID and GUID are their index plus 1. The first `switches` are switches. Each cable
/// takes the next free port of its two nodes, and runs at 100 Gb/s with an MTU of 4096.
pub fn view(switches: usize, cables: &[(usize, usize)]) -> View {
    let count = cables.iter().map(|&(one, other)| one.max(other) + 1).max().unwrap_or(0);
    let port = |index: usize, has_address: bool| {
        let mut info = *ib::PortInfo::default().set_mtu_cap(Mtu::B4096);
        info.set_lid(Lid(index as u16 + 1)).set_gid_prefix(Gid::DEFAULT_PREFIX);
        let guid = has_address.then_some(Guid(index as u64 + 1));
        NodePort { guid, peer: None, rate: "4xEDR".parse().ok(), info: Some(PortInfo::Ib(info)) }
    };
    let node = |index: usize| {
        let (is_switch, guid) = (index < switches, Guid(index as u64 + 1));
        let info = *ib::SwitchInfo::default().set_multicast_fdb_cap(4);
        Node {
            kind: if is_switch { NodeType::SWITCH } else { NodeType::CA },
            guid,
            system_guid: guid,
            description: Description::new(""),
            vendor: 0,
            device: 0,
            path: DrPath::LOCAL,
            ports: vec![if is_switch { port(index, true) } else { NodePort::default() }],
            partition_cap: 64,
            revision: 0,
            switch_info: is_switch.then_some(SwitchInfo::Ib(info)),
        }
    };
    let mut nodes: Vec<Node> = (0..count).map(node).collect();
    for &(one, other) in cables {
        let ends = [one, other].map(|index| (index, nodes[index].ports.len() as u8));
        for (index, peer) in [(one, ends[1]), (other, ends[0])] {
            nodes[index]
                .ports
                .push(NodePort { peer: Some(peer), ..port(index, index >= switches) });
        }
    }
    View::new(Subnet { nodes, ..Subnet::default() }, Vec::new())
}

/// A switch with the LID and GUID 1, and hosts with 2, 3 and 4.
pub fn star() -> View {
    view(1, &[(0, 1), (0, 2), (0, 3)])
}

/// A request that gives exactly these fields, written as `Field=value` with spaces between.
pub(super) fn request<R: Attribute>(conditions: &str) -> Selection {
    let schema = madlab_mad::attr::all().find(|&&schema| schema == R::SCHEMA).unwrap();
    let mut selection = Selection::new(schema, &[], 0, 0);
    for condition in conditions.split_whitespace() {
        R::LAYOUT.assign(&mut selection.template, condition).unwrap();
        selection.fields.push(R::LAYOUT.field(condition.split('=').next().unwrap()).unwrap());
    }
    selection
}
