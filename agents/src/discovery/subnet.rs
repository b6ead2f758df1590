//! What a discovery has found.

use std::fmt;

use madlab_mad::attr::{Mtu, NodeType, PortState, Rate, ib, opa};
use madlab_mad::wire::{Description, DrPath, Flavor, Guid, Lid, Record};
use madlab_umad::Error;

/// The nodes and links of a subnet.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Subnet {
    /// The nodes in the order in which they were found, which starts with the discoverer's own.
    pub nodes: Vec<Node>,
    /// The requests that failed.
    pub problems: Vec<Problem>,
    pub(crate) flavor: Flavor,
    /// The number of the discoverer's own port.
    pub(crate) origin: u8,
}

/// A host, switch or router.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Node {
    /// What it is.
    pub kind: NodeType,
    /// Its GUID.
    pub guid: Guid,
    /// The GUID of the system that it is part of.
    pub system_guid: Guid,
    /// What its owner calls it.
    pub description: Description,
    /// Its maker's OUI.
    pub vendor: u32,
    /// Its maker's number for the model.
    pub device: u16,
    /// The route by which it was first reached.
    pub path: DrPath,
    /// Its ports by number, from 0. Only a switch has a port 0 in earnest.
    pub ports: Vec<NodePort>,
    pub(crate) partition_cap: u16,
    pub(crate) revision: u32,
    pub(crate) switch_info: Option<SwitchInfo>,
}

/// One port of a [`Node`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct NodePort {
    /// Its GUID, if it is a switch's port 0 or a host's port that was reached.
    pub guid: Option<Guid>,
    /// The other end of its link: an index into [`Subnet::nodes`], and a port number.
    pub peer: Option<(usize, u8)>,
    /// Its link's rate.
    pub rate: Option<Rate>,
    pub(crate) info: Option<PortInfo>,
}

/// A request of a discovery that failed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Problem {
    /// Where it went.
    pub path: DrPath,
    /// What it asked for.
    pub attribute: &'static str,
    /// What came of it.
    pub error: Error,
}

#[derive(Clone, Debug)]
pub(crate) enum PortInfo {
    Ib(ib::PortInfo),
    Opa(Box<opa::PortInfo>),
}

#[derive(Clone, Debug)]
pub(crate) enum SwitchInfo {
    Ib(ib::SwitchInfo),
    Opa(Box<opa::SwitchInfo>),
}

/// The same accessor of either flavor's record.
macro_rules! either {
    ($record:expr, $kind:ident, |$info:ident| $value:expr) => {
        match $record {
            $kind::Ib($info) => $value,
            $kind::Opa($info) => $value,
        }
    };
}

impl PortInfo {
    pub fn read(flavor: Flavor, bytes: &[u8]) -> Self {
        match flavor {
            Flavor::Opa => Self::Opa(Box::new(Record::from_bytes(bytes))),
            _ => Self::Ib(Record::from_bytes(bytes)),
        }
    }

    pub fn sm_lid(&self) -> Lid {
        match self {
            Self::Ib(info) => info.sm_lid(),
            Self::Opa(info) => Lid(info.sm_lid() as u16),
        }
    }

    pub fn mtu_cap(&self) -> Mtu {
        either!(self, PortInfo, |info| info.mtu_cap())
    }

    pub fn gid_prefix(&self) -> u64 {
        match self {
            Self::Ib(info) => info.gid_prefix(),
            Self::Opa(info) => info.subnet_prefix(),
        }
    }
}

impl SwitchInfo {
    pub fn read(flavor: Flavor, bytes: &[u8]) -> Self {
        match flavor {
            Flavor::Opa => Self::Opa(Box::new(Record::from_bytes(bytes))),
            _ => Self::Ib(Record::from_bytes(bytes)),
        }
    }

    pub fn top(&self) -> Lid {
        match self {
            Self::Ib(info) => info.linear_fdb_top(),
            Self::Opa(info) => Lid(info.linear_fdb_top() as u16),
        }
    }
}

impl NodePort {
    /// Its logical state, if its PortInfo came.
    pub fn state(&self) -> Option<PortState> {
        self.info.as_ref().map(|info| either!(info, PortInfo, |info| info.state()))
    }

    /// Its PortInfo, if that came and the subnet is InfiniBand.
    pub fn ib_info(&self) -> Option<&ib::PortInfo> {
        match self.info.as_ref()? {
            PortInfo::Ib(info) => Some(info),
            PortInfo::Opa(_) => None,
        }
    }

    /// Its PortInfo, if that came and the subnet is Omni-Path.
    pub fn opa_info(&self) -> Option<&opa::PortInfo> {
        match self.info.as_ref()? {
            PortInfo::Ib(_) => None,
            PortInfo::Opa(info) => Some(info),
        }
    }

    /// An end port's base LID, or 0.
    pub fn lid(&self) -> Lid {
        match &self.info {
            Some(PortInfo::Ib(info)) => info.lid(),
            Some(PortInfo::Opa(info)) => Lid(info.lid().try_into().unwrap_or(0)),
            None => Lid(0),
        }
    }

    /// An end port's LID mask count.
    pub fn lmc(&self) -> u8 {
        self.info.as_ref().map_or(0, |info| either!(info, PortInfo, |info| info.lmc().min(7)))
    }
}

impl Node {
    /// Whether it forwards packets.
    pub fn is_switch(&self) -> bool {
        self.kind == NodeType::SWITCH
    }

    /// Whether it is an adapter or a router, and not the aggregation node that is part of a switch.
    pub(crate) fn is_outside_switches(&self) -> bool {
        !self.is_switch() && !madlab_fabric::is_aggregation_node(&self.description.text())
    }

    /// Whether it is a switch whose port 0 has states of its own.
    pub fn has_enhanced_port0(&self) -> bool {
        self.switch_info
            .as_ref()
            .is_some_and(|info| either!(info, SwitchInfo, |info| info.enhanced_port0()))
    }

    /// The port whose address serves port `number`: that one, or on a switch port 0.
    pub(crate) fn end_port(&self, number: u8) -> &NodePort {
        &self.ports[if self.is_switch() { 0 } else { number.into() }]
    }

    pub(crate) fn numbered_ports(&self) -> impl Iterator<Item = (u8, &NodePort)> {
        (0..=u8::MAX).zip(&self.ports)
    }
}

impl Subnet {
    /// Each link once, as the node index and port number of its two ends.
    pub fn links(&self) -> impl Iterator<Item = [(usize, u8); 2]> {
        self.nodes.iter().enumerate().flat_map(|(index, node)| {
            let ends = node
                .numbered_ports()
                .filter_map(move |(number, port)| Some([(index, number), port.peer?]));
            ends.filter(|[near, far]| near < far)
        })
    }

    /// Every port that has an address, as its node's index and its number.
    pub(crate) fn end_ports(&self) -> impl Iterator<Item = (usize, u8)> {
        self.nodes.iter().enumerate().flat_map(|(index, node)| {
            let known = node
                .numbered_ports()
                .filter(|(_, port)| port.guid.is_some() && port.info.is_some());
            known.map(move |(number, _)| (index, number))
        })
    }

    pub(crate) fn port(&self, (node, number): (usize, u8)) -> &NodePort {
        &self.nodes[node].ports[usize::from(number)]
    }

    /// The route to a port's agent. A host's port is reached over its own link.
    pub(crate) fn path_to(&self, end: (usize, u8)) -> DrPath {
        let node = &self.nodes[end.0];
        let by_link = self.port(end).peer.filter(|_| !node.is_switch() && end != (0, self.origin));
        by_link.and_then(|(peer, port)| self.nodes[peer].path.then(port)).unwrap_or(node.path)
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at route {}: {}", self.attribute, self.path, self.error)
    }
}
