//! The userspace MAD interface: what Linux calls `ib_umad`, and a typed API over it.
//!
//! [`mod@file`] has an open file's rules, and a [`Backend`] is a way from one to a core. [`Port`] and
//! [`Agent`] work on any backend, and [`device`] gives one the bytes and errnos of
//! `/dev/infiniband/umadN`. Nothing here knows a topology.
//!
//! It is a layer of `madlab`. Only what that crate re-exports is kept stable.

mod backend;
mod clock;
pub mod device;
mod error;
pub mod file;
mod port_id;
pub mod remote;
mod typed;

pub use backend::{Backend, PortStatus};
pub use clock::{Moment, VirtualClock};
pub use device::Device;
pub use error::{Error, Limit, Result};
pub use port_id::PortId;
pub use typed::{
    Address, Agent, Class, Endpoint, File, HandOver, Mad, NodeRequest, Pending, Pipeline, Port,
    Progress, Reply, Request, Response, Rmpp, ServedPort, Task, Window,
};
