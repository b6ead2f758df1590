//! An InfiniBand node's firmware.

pub(super) mod performance;
mod port_info;
pub(super) mod subnet;

use super::table::ClassTable;

/// The classes that an InfiniBand node answers by itself.
pub(super) static CLASSES: &[ClassTable] = &[subnet::CLASS, performance::CLASS];
