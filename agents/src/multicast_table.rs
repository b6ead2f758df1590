//! How each flavor divides a multicast forwarding table into blocks. Entry 0 is the first multicast
//! LID's.

use std::ops::RangeInclusive;

use madlab_mad::attr::opa;
use madlab_mad::wire::{Flavor, Lid};

use crate::discovery::SwitchInfo;

/// The first multicast LID in Omni-Path's 32 bits.
pub(crate) const FIRST_OPA_MULTICAST: u32 = 0xf000_0000;

/// The shape of a block.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Geometry {
    pub lids_per_block: u16,
    pub ports_per_position: u8,
    position_shift: u32,
    /// What a modifier has besides, to ask for one block.
    count: u32,
}

impl Geometry {
    pub fn of(flavor: Flavor) -> Self {
        if flavor == Flavor::Opa {
            let count = opa::modifier(1, 0);
            Self { lids_per_block: 8, ports_per_position: 64, position_shift: 22, count }
        } else {
            Self { lids_per_block: 32, ports_per_position: 16, position_shift: 28, count: 0 }
        }
    }

    /// The positions of a switch with this many external ports.
    pub fn positions(self, port_count: u8) -> RangeInclusive<u8> {
        0..=port_count / self.ports_per_position
    }

    /// The position and the block as one number.
    pub fn block_number(self, position: u8, block: u16) -> u32 {
        u32::from(position) << self.position_shift | u32::from(block)
    }

    /// The modifier that names one block.
    pub fn modifier(self, position: u8, block: u16) -> u32 {
        self.count | self.block_number(position, block)
    }
}

/// The last entry that a MulticastFDBTop of either flavor covers, if it covers any.
pub(crate) fn entry_of_top(top: u32) -> Option<u16> {
    let first =
        if top > u16::MAX.into() { FIRST_OPA_MULTICAST } else { Lid::FIRST_MULTICAST.0.into() };
    let last = Lid::PERMISSIVE.0 - 1 - Lid::FIRST_MULTICAST.0;
    Some(top.checked_sub(first)?.min(last.into()) as u16)
}

impl SwitchInfo {
    /// The last entry of the table that the switch uses, if it uses any.
    pub(crate) fn last_multicast_entry(&self) -> Option<u16> {
        entry_of_top(match self {
            Self::Ib(info) => info.multicast_fdb_top().0.into(),
            Self::Opa(info) => info.multicast_fdb_top(),
        })
    }

    /// How many entries the table has.
    pub(crate) fn multicast_capacity(&self) -> u32 {
        match self {
            Self::Ib(info) => info.multicast_fdb_cap().into(),
            Self::Opa(info) => info.multicast_fdb_cap(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_top_below_the_multicast_lids_covers_no_entry() {
        let entries = [0, 0xbfff, 0xc002, 0xefff_ffff, 0xf000_0002].map(entry_of_top);
        assert_eq!(entries, [None, None, Some(2), None, Some(2)]);
    }
}
