//! An InfiniBand node's agents.

mod performance;
mod port_info;
mod subnet;

pub(super) use port_info::enable;
