//! An Omni-Path node's firmware.

mod congestion;
mod modifier;
mod performance;
mod port_info;
mod subnet;
mod tables;

use madlab_mad::attr::ib::{NodeInfo, SmInfo};

use super::ib;
use super::table::{ClassTable, Row};

/// The classes that an Omni-Path node answers by itself.
pub(super) static CLASSES: &[ClassTable] =
    &[subnet::CLASS, performance::CLASS, IB_SUBNET, ib::performance::BASIC_CLASS];

/// InfiniBand's NodeInfo is how software finds out that a port is Omni-Path.
const IB_SUBNET: ClassTable = ClassTable {
    attributes: &[Row::get::<NodeInfo>(ib::subnet::node_info), Row::for_agent::<SmInfo>()],
    ..ib::subnet::CLASS
};
