//! A host, switch or router.

use madlab_mad::attr::{NodeType, Rate};
use madlab_mad::wire::{Description, Guid, Lid};

use crate::PortId;

/// Names a node of a [`crate::Fabric`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(pub(crate) u32);

/// A host, switch or router.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Node {
    /// What the topology file calls it.
    pub id: Box<str>,
    /// What its owner calls it.
    pub description: Description,
    /// What it is.
    pub kind: NodeType,
    /// Its own GUID.
    pub guid: Guid,
    /// The GUID of the system that it is part of.
    pub system_guid: Guid,
    /// Its maker's OUI.
    pub vendor: u32,
    /// Its maker's number for the model.
    pub device: u16,
    /// The number of its external ports.
    pub port_count: u8,
    /// On a switch, whether port 0 has the states and tables of a host's port.
    pub enhanced_port0: bool,
    /// The highest speed and the greatest width among its ports.
    pub best_rate: Rate,
    /// On a switch, the exit port of each LID.
    pub forwarding: ForwardingTable,
    /// Its port 0, after which its other ports follow.
    pub(crate) first_port: PortId,
    /// An index into the fabric's models of hardware.
    pub(crate) model: usize,
}

impl Node {
    /// Whether it forwards packets.
    #[inline]
    pub fn is_switch(&self) -> bool {
        self.kind == NodeType::SWITCH
    }

    /// Its port of this number. Only a switch has a port 0.
    #[inline]
    pub fn port(&self, number: u8) -> Option<PortId> {
        let exists = number <= self.port_count && (number > 0 || self.is_switch());
        exists.then(|| PortId(self.first_port.0 + u32::from(number)))
    }

    /// The external port that a switch's table has for a LID.
    #[inline]
    pub(crate) fn exit(&self, lid: Lid) -> Option<PortId> {
        self.port(self.forwarding.exit(lid).filter(|&number| number != 0)?)
    }

    /// The ports that can take a cable.
    pub fn external_ports(&self) -> impl Iterator<Item = PortId> + use<> {
        let first = self.first_port.0;
        (1..=u32::from(self.port_count)).map(move |number| PortId(first + number))
    }

    /// Its external ports, after port 0 if it is a switch.
    pub fn ports(&self) -> impl Iterator<Item = PortId> + use<> {
        self.port(0).into_iter().chain(self.external_ports())
    }

    /// The ports that have an address.
    pub fn end_ports(&self) -> impl Iterator<Item = PortId> + use<> {
        self.ports().take(if self.is_switch() { 1 } else { usize::MAX })
    }
}

/// A switch's linear forwarding table. It takes memory only as far as it has been written.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ForwardingTable {
    pub(crate) exits: Vec<u8>,
    /// The highest LID that is forwarded.
    pub top: Lid,
}

impl ForwardingTable {
    /// The LIDs in one block.
    pub const BLOCK: usize = 64;
    /// The number of blocks.
    pub const BLOCKS: usize = (Lid::MAX_UNICAST.0 as usize + 1) / Self::BLOCK;
    /// The entry of a LID that has no route.
    pub const NO_PORT: u8 = 0xff;

    /// The port that packets for `lid` leave by.
    #[inline]
    pub fn exit(&self, lid: Lid) -> Option<u8> {
        let entry = self.exits.get(usize::from(lid.0)).filter(|_| lid <= self.top);
        entry.copied().filter(|&port| port != Self::NO_PORT)
    }

    /// The entries of one block.
    pub fn block(&self, block: usize) -> [u8; Self::BLOCK] {
        let stored = self.exits.get(block * Self::BLOCK..).and_then(<[u8]>::first_chunk);
        stored.copied().unwrap_or([Self::NO_PORT; Self::BLOCK])
    }

    /// Writes one block, which is below [`Self::BLOCKS`].
    pub fn set_block(&mut self, block: usize, entries: &[u8; Self::BLOCK]) {
        let end = (block + 1) * Self::BLOCK;
        if end > self.exits.len() {
            // These tables are most of a large lab's memory. So one grows to its top LID, or in
            // small steps until that is known, and does not double as a `Vec` would.
            let announced = (usize::from(self.top.0) + 1).next_multiple_of(Self::BLOCK);
            let room = if end <= announced { announced } else { end.next_multiple_of(2048) };
            self.exits.reserve_exact(room - self.exits.len());
            self.exits.resize(end, Self::NO_PORT);
        }
        self.exits[end - Self::BLOCK..end].copy_from_slice(entries);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::from_text;

    /// A table up to `top` whose second block sends every LID out of `port`.
    fn table(top: u16, port: u8) -> ForwardingTable {
        let mut table = ForwardingTable { top: Lid(top), ..ForwardingTable::default() };
        table.set_block(1, &[port; ForwardingTable::BLOCK]);
        table
    }

    #[test]
    fn only_a_switch_has_a_port_0() {
        let fabric = from_text("Switch 4 \"s\"\nCa 2 \"h\"");
        let has_port_0: Vec<_> =
            fabric.nodes().map(|node| fabric[node].port(0).is_some()).collect();
        assert_eq!(has_port_0, [true, false]);
    }

    #[test]
    fn a_switch_has_one_end_port_and_each_port_of_a_host_is_one() {
        let fabric = from_text("Switch 4 \"s\"\nCa 2 \"h\"");
        let counts: Vec<_> = fabric.nodes().map(|node| fabric[node].end_ports().count()).collect();
        assert_eq!(counts, [1, 2]);
    }

    #[test]
    fn a_lid_above_the_top_has_no_route() {
        assert_eq!([70, 71].map(|lid| table(70, 3).exit(Lid(lid))), [Some(3), None]);
    }

    #[test]
    fn port_255_is_no_route() {
        assert_eq!(table(70, ForwardingTable::NO_PORT).exit(Lid(70)), None);
    }

    #[test]
    fn a_block_that_was_never_written_has_no_routes() {
        for block in [0, 2, ForwardingTable::BLOCKS - 1] {
            assert_eq!(
                table(70, 3).block(block),
                [ForwardingTable::NO_PORT; ForwardingTable::BLOCK]
            );
        }
    }
}
