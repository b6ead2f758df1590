//! Small fabrics for this crate's tests.

use madlab_mad::attr::PortState;
use madlab_mad::wire::Lid;

use crate::{Fabric, ForwardingTable, PortId, Topology};

pub fn generated(spec: &str) -> Fabric {
    Fabric::new(Topology::generate(spec).unwrap())
}

pub fn from_text(text: &str) -> Fabric {
    Fabric::new(Topology::from_text(text).unwrap())
}

/// The port that `NODE:PORT` names.
#[track_caller]
pub fn port(fabric: &Fabric, name: &str) -> PortId {
    fabric.find(name).unwrap().1.unwrap()
}

/// The LID of the switch in [`routed_star`].
pub const SWITCH_LID: Lid = Lid(4);

/// `star:3` as a subnet manager leaves it. Each host has its number as its LID.
pub fn routed_star() -> Fabric {
    let mut fabric = generated("star:3");
    for (name, lid) in
        ["node0001:1", "node0002:1", "node0003:1", "switch001:0"].into_iter().zip(1..)
    {
        let end_port = port(&fabric, name);
        fabric[end_port].lid = Lid(lid);
    }
    for port in &mut fabric.ports {
        port.state = PortState::ACTIVE;
    }
    let mut exits = [ForwardingTable::NO_PORT; ForwardingTable::BLOCK];
    exits[1..5].copy_from_slice(&[1, 2, 3, 0]);
    let switch = fabric[port(&fabric, "switch001:0")].node;
    fabric[switch].forwarding.top = SWITCH_LID;
    fabric[switch].forwarding.set_block(0, &exits);
    fabric
}
