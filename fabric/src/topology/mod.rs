//! Which nodes there are and how they are cabled: read from a file, generated, or built in code.
//!
//! `formats` tells a file's format by its content. For the formats that have lines, `line` parses
//! one line, `reader` applies it, and `assemble` checks that each cable's two ends agree.
//! `builder` hands a program's calls to `assemble` too. `dumps` has the readers of other tools'
//! output.

mod assemble;
mod builder;
mod dragonfly;
pub(crate) mod dumps;
mod formats;
mod generate;
mod line;
mod omni_path;
mod other_files;
mod profiles;
mod reader;
#[cfg(test)]
mod samples;
mod source;
mod subnets;
mod trees;
mod wrapping;
pub(crate) mod xml;

use std::collections::BTreeMap;
use std::fmt::Display;

use madlab_mad::attr::{NodeType, Rate, Speed};
use madlab_mad::wire::{Description, Flavor, Guid, Lid};
use smallvec::SmallVec;

pub use builder::{CableBuilder, NodeBuilder, TopologyBuilder};
pub(crate) use omni_path::OPA_PORT_SHIFT;
pub use other_files::check_not_packed;
pub(crate) use source::{ByteLimit, Source};

use crate::hosts::StatedClaims;
use crate::{InputError, InputErrorKind, Profile};

/// The most bytes in a topology file, with all that it includes.
pub const MAX_FILE_BYTES: u64 = 256 << 20;
/// How deep `include` lines may nest.
pub const MAX_INCLUDE_DEPTH: usize = 16;
/// The most ports that a node has.
pub const MAX_PORTS: u8 = 254;
/// The most switches and cabled host ports: each takes a unicast LID.
pub const MAX_END_PORTS: usize = Lid::MAX_UNICAST.0 as usize;
/// The rate of a cable whose file gives none, as in ibsim.
const DEFAULT_RATE: Rate = Rate { lanes: 4, speed: Speed::Sdr };

/// The nodes and cables of a subnet. It has at least one node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Topology {
    pub(crate) flavor: Flavor,
    pub(crate) nodes: Vec<NodeSpec>,
    pub(crate) links: Vec<LinkSpec>,
    /// For each link that runs below the rate that both ends support: its index, and that rate.
    pub(crate) full_rates: BTreeMap<usize, Rate>,
    /// Ports without a cable that are Disabled, and not Polling.
    pub(crate) disabled: Vec<End>,
    pub(crate) profiles: Vec<Profile>,
    /// The adapters whose hosts are named outright.
    pub(crate) stated_claims: StatedClaims,
    /// The port on which `ibnetdiscover` ran.
    origin: Option<End>,
    /// Whether a generator has named the adapters after their driver, which Omni-Path changes.
    has_generated_device_names: bool,
    warnings: Vec<String>,
}

/// What a topology says of a node.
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

/// What a topology says of an end port.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct PortAddress {
    pub port: u8,
    pub guid: Option<Guid>,
    pub lid: Lid,
    pub lmc: u8,
}

/// One end of a cable: the index of a node, and the number of its port.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct End {
    pub node: usize,
    pub port: u8,
}

/// A cable.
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
    /// What a reader or a generator starts from.
    fn empty() -> Self {
        Self {
            flavor: Flavor::Ib,
            nodes: Vec::new(),
            links: Vec::new(),
            full_rates: BTreeMap::new(),
            disabled: Vec::new(),
            profiles: Vec::new(),
            stated_claims: StatedClaims::new(),
            origin: None,
            has_generated_device_names: false,
            warnings: Vec::new(),
        }
    }

    /// What was odd in the file, and what was made of it.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Both ends of every cable.
    fn cabled_ends(&self) -> impl Iterator<Item = End> {
        self.links.iter().flat_map(|link| link.ends)
    }

    /// Where a program attaches unless it says otherwise.
    pub(crate) fn default_port(&self) -> End {
        self.origin.unwrap_or_else(|| {
            let hosts = self.cabled_ends().filter(|end| self.nodes[end.node].kind == NodeType::CA);
            let first_port = u8::from(!self.nodes[0].is_switch());
            let is_in_switch =
                |end: End| crate::is_aggregation_node(&self.nodes[end.node].description.text());
            hosts
                .min_by_key(|&end| (is_in_switch(end), end))
                .unwrap_or(End { node: 0, port: first_port })
        })
    }
}

fn bad_port_number(number: impl Display) -> InputError {
    let cause = format!("ports run from 1 to {MAX_PORTS}, not {number}");
    InputError::new(InputErrorKind::InvalidValue, cause)
}

fn bad_port_count(count: impl Display) -> InputError {
    let cause = format!("a node has 1 to {MAX_PORTS} ports, not {count}");
    InputError::new(InputErrorKind::InvalidValue, cause)
}

/// The id that `ibnetdiscover` gives a node, such as `H-0002c90300100002`.
fn id_of(kind: NodeType, guid: Guid) -> String {
    let letter = match kind {
        NodeType::SWITCH => 'S',
        NodeType::ROUTER => 'R',
        _ => 'H',
    };
    format!("{letter}-{:016x}", guid.0)
}

/// The GUID in such an id.
fn guid_in_id(id: &str) -> Option<Guid> {
    let (_, digits) =
        id.split_once('-').filter(|(kind, digits)| kind.len() == 1 && digits.len() == 16)?;
    u64::from_str_radix(digits, 16).ok().map(Guid)
}
