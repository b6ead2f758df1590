//! What a lab tells of itself.

use std::time::Duration;

use madlab_mad::attr::{Mtu, NodeType, PhysicalState, PortState, Rate};
use madlab_mad::pool::PoolStats;
use madlab_mad::wire::{Guid, Header, Lid, Method, MgmtClass, PKey, Record};
use madlab_mad::{DropReason, Traffic};
use serde::{Deserialize, Serialize};

/// A lab's pools, queues, agents and counts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Stats {
    /// The 256 B pool.
    pub small: PoolStats,
    /// The 2 KB pool.
    pub jumbo: PoolStats,
    /// Totals since the lab started.
    pub traffic: Traffic,
    /// What is on the send queues of QP0 and of QP1, and on their overflow lists.
    pub queued: [usize; 2],
    /// The ports that are open, the built-in subnet manager's among them.
    pub open_ports: Vec<OpenPortStats>,
}

/// One open port.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct OpenPortStats {
    /// `NODE:PORT`.
    pub port: String,
    /// The process that has it open, if that is not the lab's own.
    pub pid: Option<u32>,
    /// Whether it is the built-in subnet manager's.
    pub builtin: bool,
    /// Its agents.
    pub agents: Vec<AgentStats>,
    /// Its sends that have not ended.
    pub sends_in_flight: usize,
    /// Its unread MADs.
    pub unread: usize,
}

/// One registered agent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AgentStats {
    /// Its class.
    pub class: Option<MgmtClass>,
    /// Its class version.
    pub version: u8,
    /// Its OUI, or 0.
    pub oui: u32,
    /// The methods that it serves.
    pub methods: Vec<Method>,
}

/// What one port has sent and received.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PortTraffic {
    /// `NODE:PORT`.
    pub port: String,
    /// Bytes that it put on its link, packet headers included, since its counters were cleared.
    pub wire_bytes_sent: u64,
    /// Bytes that came over its link.
    pub wire_bytes_received: u64,
    /// For a host's port, by a model and not by measurement: the bytes that its programs' MADs
    /// took on the PCIe bus, both ways.
    pub modelled_pcie_bytes: u64,
}

/// A node as it is now.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct NodeSummary {
    /// Its description, control characters included.
    pub description: String,
    /// Its id in the topology file.
    pub id: String,
    /// What it is.
    pub kind: NodeType,
    /// Its GUID.
    pub guid: Guid,
    /// Its ports: on a switch, from 0.
    pub ports: Vec<PortSummary>,
}

/// A port as it is now.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PortSummary {
    /// Its number.
    pub number: u8,
    /// Its GUID.
    pub guid: Guid,
    /// Its LID, or its switch's.
    pub lid: Lid,
    /// Its logical state.
    pub state: PortState,
    /// Its physical state.
    pub physical_state: PhysicalState,
    /// Its link's rate, if that is up.
    pub rate: Option<Rate>,
    /// `NODE:PORT` at the other end of its cable, even if that has been pulled.
    pub peer: Option<String>,
}

/// The way that the forwarding tables lead a packet.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Route {
    /// Its links.
    pub hops: Vec<Hop>,
    /// The port where the packet would be dropped, and why.
    pub dropped: Option<(String, DropReason)>,
}

/// One link of a [`Route`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Hop {
    /// The port that the packet leaves by.
    pub from: String,
    /// The port that it arrives at.
    pub to: String,
    /// The link's rate.
    pub rate: Rate,
    /// The link's largest payload.
    pub mtu: Mtu,
    /// The virtual lane of each service level.
    pub lanes: [u8; 16],
}

/// One packet that crossed the fabric, or tried to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Sighting {
    /// When, on the lab's clock.
    pub time: Duration,
    /// The port that sent it, as `NODE:PORT`.
    pub from: String,
    /// The port that it arrived by, or was dropped at.
    pub to: String,
    /// Why it went no further, if it reached neither an agent nor the firmware.
    pub dropped: Option<DropReason>,
    /// Its source LID there.
    pub slid: Lid,
    /// Its destination LID there.
    pub dlid: Lid,
    /// Its service level.
    pub sl: u8,
    /// Its P_Key.
    pub pkey: PKey,
    /// The MAD.
    pub bytes: Vec<u8>,
}

impl Sighting {
    /// The MAD's common header.
    pub fn header(&self) -> Header {
        Header::from_bytes(&self.bytes)
    }
}
