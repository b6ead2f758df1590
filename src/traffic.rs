//! Data traffic between a lab's hosts, as a model of rates.
//!
//! [`Lab::add_traffic`](crate::Lab::add_traffic) starts flows. They follow the forwarding tables,
//! share each link max-min fairly, and move the counters along their paths. No packet is made, and
//! no MAD is slowed down by them.

use madlab_mad::DropReason;
use madlab_umad::PortId;
use serde::{Deserialize, Serialize};

pub use madlab_fabric::{BitRate, Flows, Pattern, TrafficId};

/// Flows that have just been added.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AddedTraffic {
    /// What they are listed and removed by.
    pub id: TrafficId,
    /// How many they are.
    pub flows: usize,
}

/// One flow, and what it gets now.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Flow {
    /// The flows that it was added with.
    pub id: TrafficId,
    /// Its source.
    pub from: FlowPort,
    /// Its destination.
    pub to: FlowPort,
    /// Its service level.
    pub sl: u8,
    /// The rate that it asks for.
    pub asked: BitRate,
    /// The rate at which it leaves its source, and crosses each link until it ends.
    pub sent: BitRate,
    /// The port whose link is full, if one keeps it below what it asks for.
    pub bottleneck: Option<FlowPort>,
    /// Where and why it is dropped, if it does not arrive.
    pub lost: Option<(FlowPort, DropReason)>,
}

impl Flow {
    /// The rate at which it arrives.
    pub fn gets(&self) -> BitRate {
        if self.lost.is_some() { BitRate::default() } else { self.sent }
    }
}

/// A port on a flow's way.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FlowPort {
    /// `NODE:PORT`, where NODE is the GUID if another node has the same name.
    pub name: String,
    /// Its id.
    pub id: PortId,
}
