//! An InfiniBand node's firmware.

mod congestion;
pub(super) mod congestion_key;
pub(super) mod fec;
pub(super) mod performance;
mod performance_details;
pub(super) mod performance_samples;
mod port_info;
pub(super) mod subnet;
mod vendor;

use super::table::ClassTable;

/// The classes that an InfiniBand node answers by itself.
pub(super) static CLASSES: &[ClassTable] =
    &[subnet::CLASS, performance::CLASS, congestion::CLASS, vendor::CLASS];
