//! Omni-Path's attributes.

mod administration;
mod multi;
mod performance;
mod subnet;
mod table_records;
mod tables;
mod traps;

pub use administration::*;
pub use multi::*;
pub use performance::*;
pub use subnet::*;
pub use table_records::*;
pub use tables::*;
pub use traps::*;

pub(super) const SCHEMAS: &[&[crate::wire::Schema]] = &[
    subnet::SCHEMAS,
    tables::SCHEMAS,
    performance::SCHEMAS,
    administration::SCHEMAS,
    table_records::SCHEMAS,
];
