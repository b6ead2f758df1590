//! The fabric in a saved lab, and what the other parts of that format share.
//!
//! The `Saved` types of all crates are the format, and every later release must read them. So a
//! field is never renamed, removed or given another meaning, and a new one has a default. They hold
//! no type of the structs in memory, which are free to change. A `save` names every field of its
//! struct, so that a new one does not compile until it is saved. A `restore` accepts all that a lab
//! can come to hold, and refuses what the code that runs on it relies on never seeing.

mod cables;
mod hardware;
mod nodes;
mod ports;

use std::time::Duration;

use madlab_mad::Time;
use madlab_mad::wire::{Flavor, Record};
use serde::{Deserialize, Serialize};

use crate::bad_cables::saved::SavedBadCables;
pub use crate::bad_cables::saved::SavedLinkError;
use crate::counters::saved::SavedGrowths;
use crate::fault::Faults;
use crate::fault::saved::SavedFaults;
use crate::topology::MAX_END_PORTS;
use crate::traffic::saved::SavedTraffic;
use crate::{Fabric, InputError, InputErrorKind, NodeId, PortId};
use cables::SavedCables;
use hardware::SavedHardware;
use nodes::SavedNode;

/// How a saved lab's file starts. No text does, and a transfer that changes line ends changes it.
pub const MAGIC: &[u8; 12] = b"\x89madlab\r\n\x1a\n\0";

/// A number that the lab only counts up stays below this, so that counting on cannot overflow.
pub const MAX_COUNT: u64 = 1 << 62;

/// What restoring gives: a part of a lab, or why no lab can have it.
pub type Restored<T> = Result<T, InputError>;

/// The error for something that no lab can have.
pub fn impossible(what: &str) -> InputError {
    InputError::new(InputErrorKind::InvalidValue, what)
}

/// Refuses what `otherwise` describes, unless `holds`.
pub fn require(holds: bool, otherwise: &str) -> Restored<()> {
    if holds { Ok(()) } else { Err(impossible(otherwise)) }
}

/// Whether a field has its default, and so is left out of the file.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// A record from all of its bytes, which are as on the wire.
pub fn restore_record<R: Record>(bytes: &[u8]) -> Restored<R> {
    require(bytes.len() == R::LAYOUT.size, "an attribute has the wrong length")?;
    Ok(R::from_bytes(bytes))
}

/// An instant, in nanoseconds on the lab's clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct SavedTime(pub u64);

impl From<Time> for SavedTime {
    fn from(time: Time) -> Self {
        Self((time - Time::ZERO).as_nanos() as u64)
    }
}

impl From<SavedTime> for Time {
    fn from(SavedTime(nanoseconds): SavedTime) -> Self {
        Self::ZERO + Duration::from_nanos(nanoseconds)
    }
}

/// A span of time, which may be longer than the clock runs.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SavedDuration {
    seconds: u64,
    nanoseconds: u32,
}

impl From<Duration> for SavedDuration {
    fn from(span: Duration) -> Self {
        Self { seconds: span.as_secs(), nanoseconds: span.subsec_nanos() }
    }
}

impl From<SavedDuration> for Duration {
    fn from(SavedDuration { seconds, nanoseconds }: SavedDuration) -> Self {
        Self::from_secs(seconds).saturating_add(Self::from_nanos(nanoseconds.into()))
    }
}

/// A kind of fabric, or of a MAD's layout.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SavedFlavor {
    /// InfiniBand.
    Infiniband,
    /// Omni-Path.
    OmniPath,
}

impl From<Flavor> for SavedFlavor {
    fn from(flavor: Flavor) -> Self {
        if flavor == Flavor::Opa { Self::OmniPath } else { Self::Infiniband }
    }
}

impl From<SavedFlavor> for Flavor {
    fn from(flavor: SavedFlavor) -> Self {
        match flavor {
            SavedFlavor::Infiniband => Self::Ib,
            SavedFlavor::OmniPath => Self::Opa,
        }
    }
}

/// A node, by its place in the list of nodes.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct SavedNodeId(u32);

impl SavedNodeId {
    /// The saved name of a node.
    pub fn save(node: NodeId) -> Self {
        Self(node.0)
    }

    /// The node, if the fabric has it.
    pub fn restore(self, fabric: &Fabric) -> Restored<NodeId> {
        require((self.0 as usize) < fabric.nodes.len(), "it names a node that it does not have")?;
        Ok(NodeId(self.0))
    }
}

/// A port, by its node and its number.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct SavedPortId(SavedNodeId, u8);

impl SavedPortId {
    /// The saved name of a port.
    pub fn save(fabric: &Fabric, port: PortId) -> Self {
        Self(SavedNodeId::save(fabric[port].node), fabric[port].number)
    }

    /// The port, if the fabric has it.
    pub fn restore(self, fabric: &Fabric) -> Restored<PortId> {
        let port = fabric[self.0.restore(fabric)?].port(self.1);
        port.ok_or_else(|| impossible("it names a port that it does not have"))
    }

    /// The same, for a port that must have an address.
    pub fn restore_end_port(self, fabric: &Fabric) -> Restored<PortId> {
        let port = self.restore(fabric)?;
        require(fabric.end_port(port) == port, "a switch's external port stands for an end port")?;
        Ok(port)
    }
}

/// A [`Fabric`] as it is saved. It borrows the forwarding tables, which are most of a large one.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SavedFabric<'a> {
    flavor: SavedFlavor,
    models: Vec<SavedHardware>,
    #[serde(borrow)]
    nodes: Vec<SavedNode<'a>>,
    #[serde(borrow)]
    cables: SavedCables<'a>,
    /// Where a program attaches unless it says otherwise.
    default_port: SavedPortId,
    growths: Vec<SavedGrowths>,
    faults: SavedFaults,
    traffic: SavedTraffic,
    bad_cables: SavedBadCables,
}

impl<'a> SavedFabric<'a> {
    /// All of a fabric, but for the packet that it last carried.
    pub fn save(fabric: &'a Fabric, now: Time) -> Self {
        let Fabric {
            flavor,
            models,
            origin,
            faults,
            growths,
            cable_pages,
            traffic,
            bad_cables,
            // These are saved with each node.
            nodes: _,
            ports: _,
            mapped_names: _,
            stated_claims: _,
            // This is an index of the nodes.
            names: _,
            // The firmware is told of these before a call to the lab returns.
            changes: _,
        } = fabric;
        Self {
            flavor: (*flavor).into(),
            models: models.iter().map(SavedHardware::save).collect(),
            nodes: fabric.nodes().map(|node| SavedNode::save(fabric, node)).collect(),
            cables: SavedCables::save(fabric, cable_pages),
            default_port: SavedPortId::save(fabric, *origin),
            growths: growths.iter().map(|(&at, own)| SavedGrowths::save(fabric, at, own)).collect(),
            faults: SavedFaults::save(fabric, faults),
            traffic: SavedTraffic::save(fabric, traffic, now),
            bad_cables: SavedBadCables::save(fabric, bad_cables),
        }
    }

    /// The fabric, if there can be such a one.
    pub fn restore(self) -> Restored<Fabric> {
        let Self {
            flavor,
            models,
            nodes,
            cables,
            default_port,
            growths,
            faults,
            traffic,
            bad_cables,
        } = self;
        let flavor = flavor.into();
        let models = models.into_iter().map(|model| model.restore(flavor));
        let mut fabric = Fabric {
            flavor,
            nodes: Vec::with_capacity(nodes.len()),
            ports: Vec::with_capacity(nodes.iter().map(SavedNode::port_slots).sum()),
            models: models.collect::<Restored<_>>()?,
            origin: PortId(0),
            names: Default::default(),
            mapped_names: Default::default(),
            stated_claims: Default::default(),
            changes: Default::default(),
            faults: Faults::new(0),
            growths: Default::default(),
            cable_pages: Default::default(),
            traffic: Default::default(),
            bad_cables: Default::default(),
        };
        for (index, node) in nodes.into_iter().enumerate() {
            node.restore(&mut fabric).map_err(|error| error.context(format!("node {index}")))?;
        }
        let switches = fabric.nodes.iter().filter(|node| node.is_switch()).count();
        require(switches <= MAX_END_PORTS, "it has more switches than there are LIDs")?;
        cables.restore(&mut fabric)?;
        fabric.origin = default_port.restore_end_port(&fabric)?;
        let growths = growths.into_iter().map(|growths| growths.restore(&fabric));
        fabric.growths = growths.collect::<Restored<_>>()?;
        fabric.faults = faults.restore(&fabric)?;
        fabric.traffic = traffic.restore(&fabric)?;
        fabric.bad_cables = bad_cables.restore(&fabric)?;
        fabric.watch_damage();
        Ok(fabric)
    }
}
