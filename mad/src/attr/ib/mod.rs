//! InfiniBand's attributes.

mod administration;
mod performance;
mod subnet;

pub use administration::*;
pub use performance::*;
pub use subnet::*;

pub(super) const SCHEMAS: &[&[crate::wire::Schema]] =
    &[subnet::SCHEMAS, performance::SCHEMAS, administration::SCHEMAS];
