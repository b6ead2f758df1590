//! What a check can find.

use std::collections::BTreeMap;
use std::fmt;

use madlab_mad::attr::{PhysicalState, PortState, Rate};
use madlab_mad::wire::{Guid, Lid};
use serde::{Serialize, Serializer};

/// A node, or one of its ports.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Place {
    /// The node's description, or its name in the check's node name map.
    pub node: String,
    /// The node's GUID.
    #[serde(serialize_with = "as_text")]
    pub guid: Guid,
    /// The port's number, unless the whole node is meant.
    pub port: Option<u8>,
    /// Whether it takes the GUID to tell the node from others.
    #[serde(skip)]
    pub(super) is_ambiguous: bool,
}

/// Why a switch does not bring a packet nearer to its destination.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum DropCause {
    /// Its table has no entry for the LID, or names a port that it lacks.
    NoRoute,
    /// The port that its table names is Down.
    LinkDown,
    /// An end of that port's link is not Active.
    NotActive,
    /// That port leads to an end port that does not have the LID.
    WrongEndPort,
}

/// One link of a credit loop, with a path whose packets hold its buffer while they wait for the
/// next link's.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct LoopHop {
    /// The port that sends.
    pub from: Place,
    /// The port that receives.
    pub to: Place,
    /// The virtual lane.
    pub vl: u8,
    /// Where the path starts.
    pub source: Place,
    /// Where it ends.
    pub destination: Place,
    /// The LID that it goes to.
    pub dlid: Lid,
    /// Its service level.
    pub sl: u8,
}

/// Something that is wrong with a subnet. It is displayed as a sentence, after which a loop has a
/// line for each hop. It is serialized with its [`Finding::kind`] in the field `kind`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Finding {
    /// Paths from hosts end at one place, short of their destinations.
    #[non_exhaustive]
    Unreachable {
        /// The source of one such path.
        from: Place,
        /// Its destination.
        to: Place,
        /// The LID that it goes to.
        dlid: Lid,
        /// The switch where they end, with the port that its table names.
        at: Place,
        /// Why they end.
        cause: DropCause,
        /// How many pairs of a host's port and a LID this affects.
        pairs: u64,
    },
    /// Switches pass packets round in a circle.
    #[non_exhaustive]
    ForwardingLoop {
        /// The destination of some such packets.
        to: Place,
        /// Its LID.
        dlid: Lid,
        /// The ports that those leave by, in order.
        hops: Vec<Place>,
        /// How many pairs of a host's port and a LID this affects.
        pairs: u64,
    },
    /// Paths between hosts can wait for each other's buffers in a circle, and so deadlock.
    #[non_exhaustive]
    CreditLoop {
        /// The links, in order.
        hops: Vec<LoopHop>,
    },
    /// A link is narrower or slower than both of its ends can be.
    #[non_exhaustive]
    DegradedLink {
        /// Its ends.
        ends: [Place; 2],
        /// What it runs at.
        #[serde(serialize_with = "as_text")]
        rate: Rate,
        /// The best that both ends support.
        #[serde(serialize_with = "as_text")]
        supported: Rate,
    },
    /// A port has a link and is not Active, cannot finish training its link, or is disabled.
    #[non_exhaustive]
    InactivePort {
        /// The port.
        at: Place,
        /// Its logical state.
        #[serde(serialize_with = "as_text")]
        state: PortState,
        /// Its physical state.
        #[serde(serialize_with = "as_text")]
        physical_state: PhysicalState,
    },
    /// An Active end port has no unicast LID.
    #[non_exhaustive]
    NoLid {
        /// The port.
        at: Place,
    },
    /// End ports share a LID.
    #[non_exhaustive]
    DuplicateLid {
        /// The lowest LID that they share.
        lid: Lid,
        /// The ports.
        ports: Vec<Place>,
    },
    /// Nodes, or end ports, share a GUID.
    #[non_exhaustive]
    DuplicateGuid {
        /// The GUID.
        #[serde(serialize_with = "as_text")]
        guid: Guid,
        /// Those that have it.
        ports: Vec<Place>,
        /// The ports that lead to them, by which they can be told apart.
        cabled_to: Vec<Place>,
    },
    /// No subnet manager says that it is the master.
    NoMaster,
    /// More than one does.
    #[non_exhaustive]
    SeveralMasters {
        /// Their ports.
        ports: Vec<Place>,
    },
    /// A port has counted errors.
    #[non_exhaustive]
    ErrorCounters {
        /// The port.
        at: Place,
        /// The other end of its link.
        peer: Option<Place>,
        /// The counters that have reached the threshold, by their names in the specification.
        counters: BTreeMap<&'static str, u64>,
    },
    /// A switch sends far more LIDs by one port than by another that would do as well.
    #[non_exhaustive]
    UnbalancedRoutes {
        /// The first port.
        busy: Place,
        /// How many hosts' LIDs leave by it.
        busy_lids: u32,
        /// The other port.
        idle: Place,
        /// How many leave by that.
        idle_lids: u32,
    },
    /// A node of the plan was not found.
    #[non_exhaustive]
    MissingNode {
        /// The node, as the plan has it.
        at: Place,
    },
    /// A node is not in the plan.
    #[non_exhaustive]
    UnexpectedNode {
        /// The node.
        at: Place,
    },
    /// A cable of the plan was not found, and neither of its ports has another.
    #[non_exhaustive]
    MissingLink {
        /// Its ends.
        ends: [Place; 2],
    },
    /// A link joins two ports that the plan leaves free.
    #[non_exhaustive]
    UnexpectedLink {
        /// Its ends.
        ends: [Place; 2],
    },
    /// A port leads elsewhere than the plan says.
    #[non_exhaustive]
    MiswiredLink {
        /// The port.
        at: Place,
        /// Where it leads.
        found: Place,
        /// Where it should.
        planned: Place,
    },
    /// Something could not be read, so there may be more to find.
    #[non_exhaustive]
    Incomplete {
        /// The node that it is about, or the port that leads to that.
        at: Place,
        /// What was asked for.
        attribute: &'static str,
        /// What came of it.
        cause: String,
    },
}

fn as_text<S: Serializer>(value: &impl fmt::Display, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(value)
}

impl Finding {
    /// The name of its variant, as in `credit-loop`.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Unreachable { .. } => "unreachable",
            Self::ForwardingLoop { .. } => "forwarding-loop",
            Self::CreditLoop { .. } => "credit-loop",
            Self::DegradedLink { .. } => "degraded-link",
            Self::InactivePort { .. } => "inactive-port",
            Self::NoLid { .. } => "no-lid",
            Self::DuplicateLid { .. } => "duplicate-lid",
            Self::DuplicateGuid { .. } => "duplicate-guid",
            Self::NoMaster => "no-master",
            Self::SeveralMasters { .. } => "several-masters",
            Self::ErrorCounters { .. } => "error-counters",
            Self::UnbalancedRoutes { .. } => "unbalanced-routes",
            Self::MissingNode { .. } => "missing-node",
            Self::UnexpectedNode { .. } => "unexpected-node",
            Self::MissingLink { .. } => "missing-link",
            Self::UnexpectedLink { .. } => "unexpected-link",
            Self::MiswiredLink { .. } => "miswired-link",
            Self::Incomplete { .. } => "incomplete",
        }
    }
}
