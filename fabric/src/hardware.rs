//! What a node can do.

use madlab_mad::attr::Mtu;
use madlab_mad::wire::{Flavor, MadSize};

use crate::Profile;

/// The capabilities that a node reports, and that its ports hold a subnet manager to.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Hardware {
    /// Data virtual lanes: 1, 2, 4, 8 or 15.
    pub data_vls: u8,
    /// The largest payload.
    pub mtu: Mtu,
    /// Entries in an end port's P_Key table.
    pub pkeys: u16,
    /// Entries in an end port's GID table.
    pub gids: u8,
    /// The largest MAD that an end port takes.
    pub max_mad: MadSize,
    /// The most bytes in one PCIe transaction.
    pub pcie_payload: u16,
    /// The most bytes that one PCIe read asks for.
    pub pcie_read_request: u16,
}

/// The framing and header of a PCIe transaction.
const TRANSACTION_OVERHEAD: usize = 24;
/// The pieces in which a PCIe read comes back are no larger than this.
const COMPLETION_BOUNDARY: u16 = 128;

impl Hardware {
    /// A model of the bytes that a message takes on the PCIe bus. The adapter reads what it sends,
    /// by requests and completions, and writes what it receives.
    #[inline]
    pub fn pcie_bytes(&self, len: usize, sending: bool) -> u64 {
        // The sizes are powers of two.
        let pieces = |size: u16| (len + usize::from(size) - 1) >> size.trailing_zeros();
        let transactions = match sending {
            true => {
                pieces(self.pcie_read_request) + pieces(self.pcie_payload.min(COMPLETION_BOUNDARY))
            }
            false => pieces(self.pcie_payload),
        };
        (len + transactions * TRANSACTION_OVERHEAD) as u64
    }

    /// What a node with this profile has.
    pub(crate) fn of(flavor: Flavor, profile: &Profile) -> Self {
        let standard = Self::standard(flavor, profile.switch);
        Self {
            data_vls: profile.data_vls.unwrap_or(standard.data_vls),
            // InfiniBand has no code for Omni-Path's larger ones.
            mtu: profile.mtu_code().unwrap_or(standard.mtu).min(standard.mtu),
            pkeys: profile.pkeys.unwrap_or(standard.pkeys),
            gids: profile.gids.unwrap_or(standard.gids),
            max_mad: profile.mad_size().unwrap_or(standard.max_mad),
            pcie_payload: profile.pcie_payload.unwrap_or(standard.pcie_payload),
            pcie_read_request: profile.pcie_read_request.unwrap_or(standard.pcie_read_request),
        }
    }

    /// What a node has unless it is given a profile.
    pub(crate) fn standard(flavor: Flavor, switch: bool) -> Self {
        let (mtu, pkeys) = match (flavor, switch) {
            (Flavor::Opa, false) => (Mtu::B10240, 16),
            (Flavor::Opa, true) => (Mtu::B10240, 32),
            (_, false) => (Mtu::B4096, 64),
            (_, true) => (Mtu::B4096, 8),
        };
        Self {
            data_vls: 8,
            mtu,
            pkeys,
            gids: if switch { 1 } else { 32 },
            max_mad: MadSize::of(flavor, flavor.base_version()),
            pcie_payload: 256,
            pcie_read_request: 512,
        }
    }
}
