//! Omni-Path's attributes.

mod administration;
mod multi;
mod performance;
mod subnet;
mod tables;
mod traps;

pub use administration::*;
pub use multi::*;
pub use performance::*;
pub use subnet::*;
pub use tables::*;
pub use traps::*;

pub(super) const SCHEMAS: &[&[crate::wire::Schema]] =
    &[subnet::SCHEMAS, tables::SCHEMAS, performance::SCHEMAS, administration::SCHEMAS];
