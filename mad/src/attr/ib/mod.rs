//! InfiniBand's attributes.

mod administration;
mod performance;
mod subnet;
mod traps;

pub use administration::*;
pub use performance::*;
pub use subnet::*;
pub use traps::*;

pub(super) const SCHEMAS: &[&[crate::wire::Schema]] =
    &[subnet::SCHEMAS, performance::SCHEMAS, administration::SCHEMAS];
