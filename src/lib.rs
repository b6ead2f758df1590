//! Linux's MAD stack for InfiniBand and Omni-Path, on an emulated fabric.
//!
//! A [`Lab`] is a subnet that runs in this process, or in a server that it has joined. Open a
//! [`Port`] on one of its nodes, and register an [`Agent`] there:
//!
//! ```
//! use madlab::{Class, Lab, Method, Status};
//!
//! const OUI: u32 = 0x00_1405;
//! let lab = Lab::builder().generate("fat-tree:8,2")?.start()?;
//!
//! let server = lab.open("node0002")?.register(Class::vendor(0x30, OUI).serving([Method::SET]))?;
//! let client = lab.open("node0001")?.register(Class::vendor(0x30, OUI))?;
//!
//! let pending = client.request(lab.lid("node0002")?, Method::SET, b"a payload of any size")?;
//! let request = server.recv()?;
//! request.reply(Status::OK, b"stored")?;
//! assert_eq!(pending.wait()?.data(), b"stored");
//! # Ok::<(), madlab::Error>(())
//! ```
//!
//! An agent runs unchanged on a cluster, on the port that a [`Device`] opens. With the feature
//! `tokio`, a [`Pending`] can be awaited. With the feature `exec`, the module `exec` runs
//! unmodified programs on a lab's hosts.
//!
//! Only MADs are emulated: there are no queue pairs for data, and [`traffic`] only moves counters.

mod attribute;
mod capture;
#[cfg(feature = "scenario")]
#[doc(hidden)]
pub mod commands;
pub mod decode;
mod engine;
#[cfg(feature = "exec")]
pub mod exec;
mod lab;
mod lookup;
#[cfg(feature = "map")]
pub mod map;
#[cfg(feature = "exec")]
#[doc(hidden)]
pub mod process;
mod report;
mod saved;
#[cfg(feature = "scenario")]
mod scenario;
mod server;
mod sysfs;
pub mod traffic;

#[doc(hidden)]
pub use capture::read_capture;
pub use engine::CableSummary;
pub use lab::{
    Builder, Clock, DataPath, Lab, LaneMerge, PathOptions, SmClaim, SubnetManager, Trace,
};
#[cfg(loom)]
pub use loom;
pub use madlab_agents::administration::{Query, SaClient};
pub use madlab_agents::cable::read_cable;
pub use madlab_agents::firmware::{AnswerId, StoredAnswer};
pub use madlab_fabric::{
    ActiveFault, Counter, Effect, Fault, FaultId, InputError, InputErrorKind, NodeNameMap, Profile,
    StateFile, Topology,
};
pub use madlab_mad::attr::{Rate, Speed};
#[doc(hidden)]
pub use madlab_mad::record;
pub use madlab_mad::stack::{RegisterError, SendError};
pub use madlab_mad::wire::{
    Attribute, Description, DrPath, Flavor, Gid, Guid, Header, Lid, MadSize, Method, MgmtClass,
    PKey, ParseIdError, Record, SaHeader, Status, Tid, VendorHeader,
};
pub use madlab_mad::{DropReason, Limits};
pub use madlab_umad::{
    Address, Agent, Class, Device, Error, HandOver, Limit, Mad, NodeRequest, Pending, Pipeline,
    Port, PortId, PortStatus, Reply, Request, Response, Result, Rmpp,
};
pub use report::{Hop, HostSlot, HostSummary, NodeSummary, PortSummary, Route, Sighting};
pub use saved::SavedLab;
#[cfg(feature = "scenario")]
pub use scenario::{Scenario, Step};
pub use server::Server;

/// The attributes of the management classes, and their codes.
pub mod attr {
    pub use madlab_mad::attr::{
        CablePage, Mtu, NodeType, PhysicalState, PortState, SmState, TrapNumber, all, ib, opa,
    };
    pub use madlab_mad::wire::{Ascii, Field, FieldError, Layout, Schema, Value};

    pub use crate::lookup::{UnknownAttribute, find, find_among, find_id};
}

/// Finding out what is wrong with a subnet, by MADs alone.
pub mod check {
    pub use madlab_agents::check::{Check, DropCause, Finding, LoopHop, Place, Report};
}

/// Finding out what a subnet holds, by directed-route SMPs.
pub mod discovery {
    pub use madlab_agents::discovery::{Discovery, Node, NodePort, Problem, Subnet};
}

/// Building a [`Topology`] in code, which starts at [`Topology::builder`].
pub mod topology {
    pub use madlab_fabric::{CableBuilder, NodeBuilder, TopologyBuilder};
}

/// For agents that do their own RMPP.
pub mod rmpp {
    pub use madlab_mad::wire::rmpp::{RmppHeader, RmppStatus, RmppType};
}

/// What [`Lab::stats`] and [`Lab::counters`] give.
pub mod stats {
    pub use madlab_mad::pool::{PoolEmpty, PoolStats};
    pub use madlab_mad::{Drops, Traffic};

    pub use crate::report::{
        AgentStats, BufferHolder, CounterGrowth, CounterReadings, Hold, OpenPortStats, PortTraffic,
        Stats,
    };
}

/// Has the examples of the manual compiled and run.
#[cfg(doctest)]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/agents.md")]
#[doc = include_str!("../docs/cables.md")]
#[doc = include_str!("../docs/check.md")]
#[doc = include_str!("../docs/connections.md")]
#[doc = include_str!("../docs/extending.md")]
#[doc = include_str!("../docs/hosts.md")]
#[cfg_attr(feature = "map", doc = include_str!("../docs/map.md"))]
#[doc = include_str!("../docs/real-ports.md")]
#[doc = include_str!("../docs/sa.md")]
#[doc = include_str!("../docs/saving.md")]
#[doc = include_str!("../docs/state.md")]
#[doc = include_str!("../docs/topologies.md")]
#[doc = include_str!("../docs/traffic.md")]
#[cfg_attr(feature = "scenario", doc = include_str!("../docs/scenarios.md"))]
#[cfg_attr(feature = "exec", doc = include_str!("../docs/tools.md"))]
struct Manual;
