//! What a lab tells of itself.
//!
//! A port is there by its name, for people, and by its [`PortId`], for comparing. A server of an
//! earlier release gives no ids, which are then 0 or `None`.

use std::time::Duration;

use madlab_fabric::{Counter, FaultId};
use madlab_mad::attr::{Mtu, NodeType, PhysicalState, PortState, Rate};
use madlab_mad::pool::PoolStats;
use madlab_mad::wire::rmpp::{self, RmppHeader, RmppType};
use madlab_mad::wire::{
    Attribute, Guid, Header, Lid, Method, MgmtClass, PKey, Record, VendorHeader,
};
use madlab_mad::{DropReason, Traffic};
use madlab_umad::file::{AgentId, Message};
use madlab_umad::{Error, PortId, Result};
use serde::{Deserialize, Serialize};

use crate::decode::DecodedMad;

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
    /// Who has the buffers that are in use, the largest holder first.
    pub buffer_holders: Vec<BufferHolder>,
}

/// Buffers of either pool that are kept for one reason at one port.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BufferHolder {
    /// `NODE:PORT`. For delayed MADs, the port that sent them.
    pub port: String,
    /// That port's id.
    #[serde(default)]
    pub port_id: PortId,
    /// What keeps them.
    pub hold: Hold,
    /// How many they are.
    pub buffers: usize,
}

/// What keeps a buffer from its pool.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Hold {
    /// This fault delays its MAD. Where several do, it is the one with the longest delay.
    Delay(FaultId),
    /// Its MAD is on the receive queue of a port that a fault pauses.
    ReceiveQueue,
    /// Its MAD is a reply, an ACK or a trap that waits to leave.
    SendQueue,
    /// It belongs to a send in flight, which keeps its MAD for the retries.
    Sends {
        /// The sender's process, if that is not the lab's own.
        pid: Option<u32>,
        /// Whether the sender is the built-in subnet manager.
        builtin: bool,
    },
}

impl Hold {
    /// Its name in `madlab stats --json`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Delay(_) => "delay",
            Self::ReceiveQueue => "receive_queue",
            Self::SendQueue => "send_queue",
            Self::Sends { .. } => "sends",
        }
    }
}

/// One open port.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct OpenPortStats {
    /// `NODE:PORT`.
    pub port: String,
    /// That port's id.
    #[serde(default)]
    pub port_id: PortId,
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
    /// That port's id.
    #[serde(default)]
    pub port_id: PortId,
    /// Bytes that it put on its link, packet headers included, since its counters were cleared.
    pub wire_bytes_sent: u64,
    /// Bytes that came over its link.
    pub wire_bytes_received: u64,
    /// For a host's port, by a model and not by measurement: the bytes that its programs' MADs
    /// took on the PCIe bus, both ways.
    pub modelled_pcie_bytes: u64,
}

/// The counters of one port, as they are now.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CounterReadings {
    /// `NODE:PORT`, where NODE is the GUID if another node has the same name.
    pub port: String,
    /// That port's id.
    #[serde(default)]
    pub port_id: PortId,
    /// Those that are not 0.
    pub(crate) values: Vec<(Counter, u64)>,
    pub(crate) growths: Vec<CounterGrowth>,
}

impl CounterReadings {
    /// A counter's value, in the unit that the port's PMA counts in.
    pub fn get(&self, counter: Counter) -> u64 {
        self.values.iter().find(|&&(own, _)| own == counter).map_or(0, |&(_, value)| value)
    }

    /// How a counter grows by itself, if it does.
    pub fn growth(&self, counter: Counter) -> Option<&CounterGrowth> {
        self.growths.iter().find(|growth| growth.counter == counter)
    }
}

/// A counter that grows by itself.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CounterGrowth {
    /// The counter.
    pub counter: Counter,
    /// By how much it grows in a second.
    pub per_second: f64,
    /// The most that the port's link, as it is now, could move it in a second.
    pub link_limit: Option<f64>,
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
    /// The host that it is an adapter of.
    #[serde(default)]
    pub host: Option<HostSlot>,
    /// Its name in the lab's node name map.
    #[serde(default)]
    pub mapped_name: Option<String>,
}

impl NodeSummary {
    /// What it is shown as: its name in the node name map, or else its description.
    pub fn name(&self) -> &str {
        self.mapped_name.as_deref().unwrap_or(&self.description)
    }
}

/// An adapter's place in its host.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct HostSlot {
    /// The host's name.
    pub name: String,
    /// The name that a program on the host knows the adapter by, such as `mlx5_4`.
    pub device: String,
    /// How many adapters the host has, this one included.
    pub adapter_count: usize,
}

/// A machine, with its adapters as they are now.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct HostSummary {
    /// Its name.
    pub name: String,
    /// Its adapters, each after the name of its device, in the order of those names.
    pub adapters: Vec<(String, NodeSummary)>,
}

/// A port as it is now.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PortSummary {
    /// Its number.
    pub number: u8,
    /// Its id.
    #[serde(default)]
    pub id: PortId,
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
    /// That port's id.
    #[serde(default)]
    pub peer_id: Option<PortId>,
    /// The best rate that the hardware at both ends of its cable has.
    pub full_rate: Option<Rate>,
}

impl PortSummary {
    /// Whether its link is up, but narrower or slower than it could be.
    pub fn is_degraded(&self) -> bool {
        self.rate.is_some() && self.rate != self.full_rate
    }
}

/// The way that the forwarding tables lead a packet.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Route {
    /// Its links.
    pub hops: Vec<Hop>,
    /// The port where the packet would be dropped, and why.
    pub dropped: Option<(String, DropReason)>,
    /// That port's id.
    #[serde(default)]
    pub dropped_id: Option<PortId>,
    /// The sender's LID.
    pub slid: Lid,
    /// The LID that the packet is for.
    pub dlid: Lid,
    /// The sender's first key that gets through, or else its first, if it has any.
    pub pkey: Option<PKey>,
}

/// One link of a [`Route`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Hop {
    /// The port that the packet leaves by.
    pub from: String,
    /// That port's id.
    #[serde(default)]
    pub from_id: PortId,
    /// The port that it arrives at.
    pub to: String,
    /// That port's id.
    #[serde(default)]
    pub to_id: PortId,
    /// The same as `from`, but with the node's GUID if another node has the same name.
    #[serde(default)]
    pub from_unique: String,
    /// The same for `to`.
    #[serde(default)]
    pub to_unique: String,
    /// The link's rate.
    pub rate: Rate,
    /// The link's largest payload.
    pub mtu: Mtu,
    /// The virtual lane of each service level.
    pub lanes: [u8; 16],
    /// How many data lanes the link uses.
    pub data_vls: u8,
}

/// One packet that crossed the fabric, or tried to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Sighting {
    /// When, on the lab's clock.
    pub time: Duration,
    /// The port that sent it, as `NODE:PORT`.
    pub from: String,
    /// That port's id. A capture has only LIDs, and so no ids.
    #[serde(default)]
    pub from_id: Option<PortId>,
    /// The port that it arrived by, or was dropped at.
    pub to: String,
    /// That port's id. On a switch it has the number of the link's port, and not 0.
    #[serde(default)]
    pub to_id: Option<PortId>,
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

    /// The header that has its OUI, in the classes 0x30 to 0x4f.
    pub fn vendor_header(&self) -> Option<VendorHeader> {
        self.message().vendor_header()
    }

    /// What follows the headers.
    pub fn data(&self) -> &[u8] {
        DecodedMad::new(&self.bytes).data()
    }

    /// Its data as an attribute, whatever its method and status. The error is [`Error::Input`] if
    /// it has another attribute, or is a packet of an RMPP transfer other than the first segment.
    pub fn attribute<A: Attribute>(&self) -> Result<A> {
        let rmpp = rmpp::is_active(&self.bytes).then(|| RmppHeader::of(&self.bytes));
        if rmpp.is_some_and(|rmpp| rmpp.kind() != RmppType::DATA || !rmpp.first()) {
            return Err(Error::Input(
                "only the first segment of an RMPP transfer starts with its attribute".into(),
            ));
        }
        self.message().attribute()
    }

    /// The MAD as an agent would have it, so that it is read by the same rules.
    fn message(&self) -> Message<&[u8]> {
        let agent = AgentId { slot: 0, high_tid: 0 };
        Message { agent, from: Default::default(), bytes: &self.bytes }
    }
}
