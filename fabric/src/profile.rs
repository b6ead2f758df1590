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
    /// The most bytes in one PCIe transaction.
    pub pcie_payload: u16,
    /// The most bytes that one PCIe read asks for.
    pub pcie_read_request: u16,
}

/// The framing and header of a PCIe transaction.
const TRANSACTION_OVERHEAD: usize = 24;
/// The pieces in which a PCIe read comes back are no larger than this.
const COMPLETION_BOUNDARY: u16 = 128;

impl Profile {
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
            pcie_payload: 256,
            pcie_read_request: 512,
        }
    }
}
