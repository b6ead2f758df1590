//! Which nodes there are and how they are cabled: read from a file, or generated.

mod assemble;
mod equip;
mod generate;
mod line;
mod omni_path;
mod reader;
mod xml;

use std::path::Path;

use madlab_mad::attr::{NodeType, Rate};
use madlab_mad::wire::{Description, Flavor, Guid, Lid};
use smallvec::SmallVec;

pub(crate) use omni_path::OPA_PORT_SHIFT;

/// The most bytes in a topology file, with all that it includes.
pub const MAX_FILE_BYTES: u64 = 256 << 20;
/// How deep `include` lines may nest.
pub const MAX_INCLUDE_DEPTH: usize = 16;
/// The most ports that a node has.
pub const MAX_PORTS: u8 = 254;
/// The most switches and cabled host ports: each takes a unicast LID.
pub const MAX_END_PORTS: usize = Lid::MAX_UNICAST.0 as usize;

/// The nodes and cables of a subnet.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Topology {
    pub(crate) flavor: Flavor,
    pub(crate) nodes: Vec<NodeSpec>,
    pub(crate) links: Vec<LinkSpec>,
    pub(crate) profiles: Vec<crate::Profile>,
    /// Where the capture was made.
    origin: Option<End>,
    warnings: Vec<String>,
}

/// Why a topology could not be read or generated. It says where, if a line is to blame.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct TopologyError(String);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct NodeSpec {
    pub id: String,
    pub description: Description,
    pub kind: NodeType,
    pub ports: u8,
    pub guid: Guid,
    pub system_guid: Guid,
    pub vendor: u32,
    pub device: u16,
    pub enhanced_port0: bool,
    pub addresses: SmallVec<[PortAddress; 1]>,
    /// An index into the topology's profiles.
    pub profile: Option<usize>,
}

/// What a file says of an end port.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct PortAddress {
    pub port: u8,
    pub guid: Option<Guid>,
    pub lid: Lid,
    pub lmc: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct End {
    pub node: usize,
    pub port: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct LinkSpec {
    pub ends: [End; 2],
    pub rate: Rate,
}

impl NodeSpec {
    pub fn is_switch(&self) -> bool {
        self.kind == NodeType::SWITCH
    }

    pub fn address(&self, port: u8) -> Option<PortAddress> {
        self.addresses.iter().copied().find(|address| address.port == port)
    }

    /// The file's GUID for a port, or else the node's plus the port's number.
    pub fn port_guid(&self, port: u8) -> Guid {
        let port = if self.is_switch() { 0 } else { port };
        let given = self.address(port).and_then(|address| address.guid);
        given.unwrap_or(Guid(self.guid.0.wrapping_add(port.into())))
    }
}

impl Topology {
    /// Reads the output of `ibnetdiscover` (plain, `-g` or `-f`), an ibsim net file, or
    /// Omni-Path's topology XML.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self, TopologyError> {
        reader::Reader::default().file(path.as_ref())
    }

    /// Reads the same from memory. An `include` is relative to the working directory.
    pub fn from_text(text: &str) -> Result<Self, TopologyError> {
        reader::Reader::default().text(text)
    }

    /// Makes `fat-tree:RADIX,LEVELS`, `star:HOSTS` or `torus:4x4x4`.
    pub fn generate(spec: &str) -> Result<Self, TopologyError> {
        generate::generate(spec)
    }

    /// What was odd in the file, and what was made of it.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Where a program attaches unless it says otherwise.
    pub(crate) fn default_port(&self) -> End {
        self.origin.unwrap_or_else(|| {
            let ends = self.links.iter().flat_map(|link| link.ends);
            let host = ends.filter(|end| self.nodes[end.node].kind == NodeType::CA).min();
            host.unwrap_or(End { node: 0, port: u8::from(!self.nodes[0].is_switch()) })
        })
    }

    /// Checks the limits, and warns of a fabric that is in pieces.
    fn finish(mut self, source: &str) -> Result<Self, TopologyError> {
        let ends = self.links.iter().flat_map(|link| link.ends);
        let end_ports = ends.filter(|end| !self.nodes[end.node].is_switch()).count()
            + self.nodes.iter().filter(|node| node.is_switch()).count();
        if end_ports > MAX_END_PORTS {
            return Err(too_large(source));
        }
        let pieces = self.pieces();
        if pieces > 1 {
            let home = self.nodes[self.default_port().node].description;
            self.warnings.push(format!(
                "{source}: the fabric is in {pieces} unconnected pieces; the built-in subnet \
                 manager brings up the one that holds \"{home}\""
            ));
        }
        Ok(self)
    }

    fn pieces(&self) -> usize {
        let mut parents: Vec<usize> = (0..self.nodes.len()).collect();
        let mut pieces = parents.len();
        for link in &self.links {
            let [a, b] = link.ends.map(|End { mut node, .. }| {
                while parents[node] != node {
                    parents[node] = parents[parents[node]];
                    node = parents[node];
                }
                node
            });
            pieces -= usize::from(a != b);
            parents[a] = b;
        }
        pieces
    }
}

fn too_large(source: &str) -> TopologyError {
    TopologyError(format!(
        "{source}: a subnet has {MAX_END_PORTS} unicast LIDs, and this one has more nodes or \
         end ports than that"
    ))
}
