//! What a core needs of the adapter below it.

use serde::{Deserialize, Serialize};

use super::Peer;
use crate::pool::Buffer;
use crate::wire::{Flavor, Gid, Header, PKey};

/// The facts about an end port that never change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PortKind {
    /// An Omni-Path port has jumbo MADs.
    pub flavor: Flavor,
    /// The flavor that its subnet is managed in, which differs for a jumbo port among InfiniBand's.
    pub subnet: Flavor,
    /// The port's number, which is 0 on a switch and only there.
    pub number: u8,
    /// How many external ports its node has.
    pub node_ports: u8,
}

impl PortKind {
    /// Whether this is a switch's management port.
    #[inline]
    pub fn is_switch(self) -> bool {
        self.number == 0
    }
}

/// How a MAD came to a port.
#[derive(Clone, Copy, Debug)]
pub struct Arrival {
    /// Its header as it came, before the last step of a directed route moved the hop pointer.
    pub header: Header,
    /// Who sent it.
    pub from: Peer,
    /// The external port that it came in by; the port's own number if it crossed no link.
    pub entry: u8,
    /// Whether it is a directed-route SMP that never left the sender's port.
    pub local: bool,
    /// Whether an agent serves it in the firmware's place, so that the firmware only checks its key.
    pub handed_over: bool,
    /// Whether it is of a class in which the firmware gives way to agents, and an agent has
    /// registered for its version and method.
    pub left_to_agent: bool,
}

/// What a driver did with a MAD.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// It turned the MAD into its reply, to be sent with the P_Key at this index.
    Reply(u16),
    /// It dealt with the MAD, and nothing more is to happen.
    Consumed,
    /// The MAD is for an agent.
    Pass,
    /// An agent may still have the MAD, but no "unsupported" reply goes out.
    Failed,
}

/// The adapter and its firmware.
pub trait Driver {
    /// Sees each valid incoming MAD before any agent does.
    fn process(&mut self, arrival: &Arrival, mad: &mut Buffer) -> Verdict;

    /// The port's partition keys. Entries past the end are empty.
    fn pkeys(&self) -> &[PKey];

    /// The port's LID mask count.
    fn lmc(&self) -> u8;

    /// An entry of the port's GID table.
    fn gid(&self, index: u8) -> Option<Gid>;
}
