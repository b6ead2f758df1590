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
    pub(crate) first_port: PortId,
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
    exits: Vec<u8>,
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
            // These tables are most of a large lab's memory, so they are not left to double.
            let announced = (usize::from(self.top.0) + 1).next_multiple_of(Self::BLOCK);
            let room = if end <= announced { announced } else { end.next_multiple_of(2048) };
            self.exits.reserve_exact(room - self.exits.len());
            self.exits.resize(end, Self::NO_PORT);
        }
        self.exits[end - Self::BLOCK..end].copy_from_slice(entries);
    }
}
