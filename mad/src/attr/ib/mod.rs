//! InfiniBand's attributes.

mod administration;
mod communication;
mod congestion;
mod performance;
mod performance_details;
mod subnet;
mod traps;
mod vendor;

pub use administration::*;
pub use communication::*;
pub use congestion::*;
pub use performance::*;
pub use performance_details::*;
pub use subnet::*;
pub use traps::*;
pub use vendor::*;

pub(super) const SCHEMAS: &[&[crate::wire::Schema]] = &[
    subnet::SCHEMAS,
    performance::SCHEMAS,
    performance_details::SCHEMAS,
    congestion::SCHEMAS,
    vendor::SCHEMAS,
    administration::SCHEMAS,
    communication::SCHEMAS,
];
