//! Telling one port of a subnet from every other.

use std::fmt;

use madlab_mad::wire::Guid;
use serde::{Deserialize, Serialize};

/// A port, by its node's GUID and its number. Unlike a description, this is one port's alone.
///
/// It displays as `GUID:NUMBER`, which a lab takes as the port's name.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct PortId {
    /// Its node's GUID.
    pub node: Guid,
    /// Its number on that node. A switch is opened at its port 0.
    pub number: u8,
}

impl fmt::Display for PortId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.node, self.number)
    }
}
