//! What a model of adapter or switch can do.

use madlab_mad::attr::Mtu;
use madlab_mad::wire::Flavor;

/// The capabilities that a node reports, and that its ports hold a subnet manager to.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Profile {
    /// Data virtual lanes: 1, 2, 4, 8 or 15.
    pub data_vls: u8,
    /// The largest payload.
    pub mtu: Mtu,
    /// Entries in an end port's P_Key table.
    pub pkeys: u16,
    /// Entries in an end port's GID table.
    pub gids: u8,
}

impl Profile {
    /// What a node has unless it is given a profile.
    pub(crate) fn standard(flavor: Flavor, switch: bool) -> Self {
        let (mtu, pkeys) = match (flavor, switch) {
            (Flavor::Opa, false) => (Mtu::B10240, 16),
            (Flavor::Opa, true) => (Mtu::B10240, 32),
            (_, false) => (Mtu::B4096, 64),
            (_, true) => (Mtu::B4096, 8),
        };
        Self { data_vls: 8, mtu, pkeys, gids: if switch { 1 } else { 32 } }
    }
}
