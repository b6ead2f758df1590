//! Subnet administration: a typed client, and the administrator of the built-in subnet manager.

mod client;
mod paths;
mod records;
mod selection;
mod server;

pub use client::{Query, RawQuery, SaClient};
pub(crate) use server::Administrator;

use madlab_mad::wire::Status;

/// The statuses that are this class's own.
const NO_RESOURCES: Status = Status(0x0100);
const NO_RECORDS: Status = Status(0x0300);
const TOO_MANY_RECORDS: Status = Status(0x0400);
const INSUFFICIENT_COMPONENTS: Status = Status(0x0600);
