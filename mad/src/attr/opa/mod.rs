//! Omni-Path's attributes.

mod multi;
mod performance;
mod subnet;

pub use multi::*;
pub use performance::*;
pub use subnet::*;

pub(super) const SCHEMAS: &[&[crate::wire::Schema]] = &[subnet::SCHEMAS, performance::SCHEMAS];
