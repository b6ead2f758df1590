//! What a switch's stored multicast forwarding table says of one LID.

use madlab_fabric::{Fabric, PortId, PortMask};
use madlab_mad::attr::{ib, opa};
use madlab_mad::wire::{Flavor, Lid};

use super::state::Firmware;
use crate::multicast_table::{Geometry, entry_of_top};

impl Firmware {
    /// The ports to which the switch whose port 0 is `switch` copies a packet for a multicast LID.
    pub fn multicast_exits(&self, fabric: &Fabric, switch: PortId, mlid: Lid) -> PortMask {
        let (is_opa, mut mask) = (fabric.flavor() == Flavor::Opa, PortMask::default());
        let (geometry, entry) = (Geometry::of(fabric.flavor()), mlid.0 - Lid::FIRST_MULTICAST.0);
        let top = match is_opa {
            true => self.blocks.attribute::<opa::SwitchInfo>(switch, 0).multicast_fdb_top(),
            false => {
                self.blocks.attribute::<ib::SwitchInfo>(switch, 0).multicast_fdb_top().0.into()
            }
        };
        // A manager that does not use the top leaves it 0, and then the whole table counts.
        if top != 0 && Some(entry) > entry_of_top(top) {
            return mask;
        }
        let index = usize::from(entry % geometry.lids_per_block);
        for position in geometry.positions(fabric.node_of(switch).port_count) {
            let block = geometry.block_number(position, entry / geometry.lids_per_block);
            let bits = if is_opa {
                self.blocks.attribute::<opa::MulticastForwardingTable>(switch, block).masks()[index]
            } else {
                self.blocks.attribute::<ib::MulticastForwardingTable>(switch, block).masks()[index]
                    .into()
            };
            mask.insert_position(position, geometry.ports_per_position, bits);
        }
        mask
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::firmware::testing::*;

    fn leads_to_port_2(star: &Star, mlid: u16) -> bool {
        star.firmware.multicast_exits(&star.fabric, star.port(SWITCH), Lid(mlid)).contains(2)
    }

    #[test]
    fn a_lid_above_the_top_is_not_forwarded() {
        let mut star = Star::ib();
        star.set(SWITCH, 1, ib::MulticastForwardingTable::default().set_masks([4; 32])).unwrap();
        assert!(leads_to_port_2(&star, 0xc021));
        star.set(SWITCH, 0, ib::SwitchInfo::default().set_multicast_fdb_top(Lid(0xc020))).unwrap();
        assert_eq!(
            [0xc01f, 0xc020, 0xc021].map(|lid| leads_to_port_2(&star, lid)),
            [false, true, false]
        );
    }

    #[test]
    fn an_omni_path_block_has_8_lids() {
        let mut star = Star::opa();
        star.set(SWITCH, 1, opa::MulticastForwardingTable::default().set_masks([4; 8])).unwrap();
        assert_eq!(
            [0xc007, 0xc008, 0xc010].map(|lid| leads_to_port_2(&star, lid)),
            [false, true, false]
        );
    }
}
