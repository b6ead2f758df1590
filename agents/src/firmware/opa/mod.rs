//! An Omni-Path node's agents.

mod performance;
mod port_info;
mod subnet;
mod tables;
