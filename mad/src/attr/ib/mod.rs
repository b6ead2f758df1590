//! InfiniBand's attributes.

mod performance;
mod subnet;

pub use performance::*;
pub use subnet::*;

pub(super) const SCHEMAS: &[&[crate::wire::Schema]] = &[subnet::SCHEMAS, performance::SCHEMAS];
