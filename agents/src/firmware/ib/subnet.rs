//! The subnet management agent (SMA): a node's identity and tables.

use madlab_mad::attr::ib::*;
use madlab_mad::wire::{Flavor, Guid, Lid, MgmtClass, Record};

use super::fec::port_info_extended;
use super::port_info::{ARBITRATION_ENTRIES, mlnx_ext_port_info, port_info};
use crate::firmware::cable_info::ib_cable_info;
use crate::firmware::keys::check_m_key;
use crate::firmware::port::PortFirmware;
use crate::firmware::request::{Answer, Request, require};
use crate::firmware::table::{ClassTable, Nodes, Row};
use crate::firmware::{forwarding, partitions};

pub(in crate::firmware) const CLASS: ClassTable = ClassTable {
    class: MgmtClass::SUBNET,
    flavor: Flavor::Ib,
    class_version: 1,
    check_key: check_m_key,
    attributes: &[
        Row::get::<NodeInfo>(node_info),
        Row::get_set::<LinearForwardingTable>(linear_forwarding_table).on(Nodes::Switches),
        Row::get_set::<PortInfo>(port_info),
        Row::get::<NodeDescription>(node_description),
        Row::get_set::<SwitchInfo>(switch_info).on(Nodes::Switches),
        Row::get_set::<PKeyTable>(pkey_table),
        Row::get_set::<SlToVlMappingTable>(sl_to_vl_mapping_table),
        Row::get_set::<VlArbitrationTable>(vl_arbitration_table),
        Row::get_set::<MulticastForwardingTable>(multicast_forwarding_table).on(Nodes::Switches),
        Row::get_set::<MlnxExtPortInfo>(mlnx_ext_port_info),
        Row::get_set::<GuidInfo>(guid_info),
        Row::get_set::<LedInfo>(led_info),
        Row::get_set::<PortInfoExtended>(port_info_extended),
        Row::get::<CableInfo>(ib_cable_info),
        Row::for_agent::<SmInfo>(),
    ],
};

const MULTICAST_FDB_CAP: u16 = 0x3fff;

pub(in crate::firmware) fn node_info(
    sma: &mut PortFirmware<'_>,
    request: &mut Request<'_>,
) -> Answer {
    let (node, version) = (sma.node(), sma.fabric.flavor().base_version());
    request.answer(
        NodeInfo::default()
            .set_base_version(version)
            .set_class_version(version)
            .set_node_type(node.kind)
            .set_num_ports(node.port_count)
            .set_system_image_guid(node.system_guid)
            .set_node_guid(sma.fabric.node_guid(sma.port))
            .set_port_guid(sma.fabric[sma.port].guid)
            .set_partition_cap(sma.fabric.hardware(sma.port).pkeys)
            .set_device_id(node.device)
            .set_local_port(request.entry)
            .set_vendor_id(node.vendor),
    )
}

pub(in crate::firmware) fn node_description(
    sma: &mut PortFirmware<'_>,
    request: &mut Request<'_>,
) -> Answer {
    request.answer(NodeDescription::default().set_text(sma.node().description))
}

fn switch_info(sma: &mut PortFirmware<'_>, request: &mut Request<'_>) -> Answer {
    if request.is_set() {
        let given: SwitchInfo = request.read();
        forwarding::set_top(sma, given.linear_fdb_top().0.into())?;
        // Writing 1 clears PortStateChange.
        sma.firmware.settings_mut(sma.port).port_state_change &= !given.port_state_change();
        sma.firmware.blocks.insert(request.block_key(sma.port, 0), given.as_bytes());
    }
    let stored: SwitchInfo = sma.firmware.blocks.attribute(sma.port, 0);
    request.answer(
        SwitchInfo::default()
            .set_linear_fdb_cap(Lid::MAX_UNICAST.0 + 1)
            .set_multicast_fdb_cap(MULTICAST_FDB_CAP)
            .set_linear_fdb_top(sma.node().forwarding.top)
            .set_default_port(stored.default_port())
            .set_default_multicast_primary_port(stored.default_multicast_primary_port())
            .set_default_multicast_not_primary_port(stored.default_multicast_not_primary_port())
            .set_life_time(stored.life_time())
            .set_port_state_change(sma.firmware.settings(sma.port).port_state_change)
            .set_optimized_sl_to_vl(1)
            .set_partition_enforcement_cap(partitions::ENFORCEMENT_CAP)
            .set_inbound_enforcement_cap(true)
            .set_outbound_enforcement_cap(true)
            .set_enhanced_port0(sma.node().enhanced_port0)
            .set_multicast_fdb_top(stored.multicast_fdb_top()),
    )
}

fn linear_forwarding_table(sma: &mut PortFirmware<'_>, request: &mut Request<'_>) -> Answer {
    forwarding::access_blocks(sma, request, request.modifier, 1)
}

fn multicast_forwarding_table(sma: &mut PortFirmware<'_>, request: &mut Request<'_>) -> Answer {
    const PORTS_PER_POSITION: u32 = 16;
    const LIDS_PER_BLOCK: u32 = 32;
    let (position, block) = (request.modifier >> 28, request.modifier & 0x0fff_ffff);
    require(position <= u32::from(sma.node().port_count) / PORTS_PER_POSITION)?;
    require(block <= u32::from(MULTICAST_FDB_CAP) / LIDS_PER_BLOCK)?;
    let (key, len) =
        (request.block_key(sma.port, request.modifier), MulticastForwardingTable::LAYOUT.size);
    sma.access_block(request.operation, key, request.data(len)?);
    Ok(len)
}

fn pkey_table(sma: &mut PortFirmware<'_>, request: &mut Request<'_>) -> Answer {
    let port = sma.switch_port_or_own(request.modifier >> 16)?;
    partitions::access_blocks(sma, request, port, request.modifier & 0xffff, 1)
}

fn guid_info(sma: &mut PortFirmware<'_>, request: &mut Request<'_>) -> Answer {
    const GUIDS_PER_BLOCK: usize = 8;
    let (block, capacity) = (request.modifier, usize::from(sma.fabric.hardware(sma.port).gids));
    let first = (block as usize).saturating_mul(GUIDS_PER_BLOCK);
    require(first < capacity)?;
    if request.is_set() {
        let mut guids = request.read::<GuidInfo>().guids();
        guids[(capacity - first).min(GUIDS_PER_BLOCK)..].fill(Guid(0));
        let key = request.block_key(sma.port, block);
        sma.firmware.blocks.write(key, GuidInfo::default().set_guids(guids).as_bytes());
        sma.report_change(sma.port);
    }
    let mut guids = sma.firmware.blocks.attribute::<GuidInfo>(sma.port, block).guids();
    // The first GUID is the port's own, and cannot be set.
    if block == 0 {
        guids[0] = sma.fabric[sma.port].guid;
    }
    request.answer(GuidInfo::default().set_guids(guids))
}

/// A switch has a table for each pair of ports. A host's port has one, and ignores the modifier.
fn sl_to_vl_mapping_table(sma: &mut PortFirmware<'_>, request: &mut Request<'_>) -> Answer {
    const ALL_OUTPUT_PORTS: u32 = 1 << 16;
    const ALL_INPUT_PORTS: u32 = 1 << 17;
    let modifier = if sma.is_switch() { request.modifier } else { 0 };
    let (input, output) = ((modifier >> 8) as u8, sma.port_numbered(modifier & 0xff)?);
    require(input <= sma.node().port_count)?;
    if request.is_set() {
        let mut lanes = [0; SlToVlMappingTable::LAYOUT.size];
        request.read::<SlToVlMappingTable>().write_to(&mut lanes);
        let inputs =
            if modifier & ALL_INPUT_PORTS != 0 { 0..=sma.node().port_count } else { input..=input };
        let is_selected = |&port: &_| port == output || modifier & ALL_OUTPUT_PORTS != 0;
        for output in sma.node().ports().filter(is_selected) {
            for input in inputs.clone() {
                sma.fabric[output].set_lanes(input, u64::from_be_bytes(lanes));
            }
        }
    }
    request.answer_bytes(&sma.fabric[output].lanes(input).to_be_bytes())
}

fn vl_arbitration_table(sma: &mut PortFirmware<'_>, request: &mut Request<'_>) -> Answer {
    const LOW_PRIORITY: u32 = 1;
    const HIGH_PRIORITY: u32 = 3;
    const DEFAULT_WEIGHT: u8 = 4;
    let (block, port) =
        (request.modifier >> 16, sma.switch_port_or_own(request.modifier & 0xffff)?);
    require([LOW_PRIORITY, HIGH_PRIORITY].contains(&block))?;
    let (key, is_set) = (request.block_key(port, block), request.is_set());
    let entries = request.data(usize::from(ARBITRATION_ENTRIES) * 2)?;
    if is_set {
        sma.firmware.blocks.insert(key, entries);
    } else if sma.firmware.blocks.get(key).is_some() {
        sma.firmware.blocks.read(key, entries);
    } else {
        // Until the table is written, every lane has an equal share of the low priority.
        for (vl, entry) in (0..).zip(entries.as_chunks_mut().0) {
            let has_share = block == LOW_PRIORITY && vl < sma.fabric.hardware(port).data_vls;
            *entry = [vl, if has_share { DEFAULT_WEIGHT } else { 0 }];
        }
    }
    Ok(entries.len())
}

/// A node has one light, which is kept with its first port.
fn led_info(sma: &mut PortFirmware<'_>, request: &mut Request<'_>) -> Answer {
    let key = request.block_key(sma.node().ports().next().unwrap_or(sma.port), 0);
    sma.access_block(request.operation, key, request.data(LedInfo::LAYOUT.size)?);
    Ok(LedInfo::LAYOUT.size)
}

#[cfg(test)]
mod tests {
    use madlab_mad::attr::NodeType;
    use madlab_mad::wire::PKey;

    use super::*;
    use crate::firmware::Report;
    use crate::firmware::testing::*;

    #[test]
    fn node_info_names_the_port_that_the_request_came_in_by() {
        let info: NodeInfo = Star::ib().get(SWITCH, 0).unwrap();
        assert_eq!(
            (info.node_type(), info.num_ports(), info.local_port()),
            (NodeType::SWITCH, 2, 1)
        );
    }

    #[test]
    fn a_forwarding_block_that_is_set_reaches_the_switch() {
        let mut star = Star::ib();
        let block = *LinearForwardingTable::default().set_ports([2; 64]);
        assert_eq!(star.set(SWITCH, 3, &block), Ok(block));
        assert_eq!(star.at(SWITCH).node().forwarding.block(3), [2; 64]);
    }

    #[test]
    fn a_forwarding_block_has_no_routes_until_it_is_set() {
        let block: LinearForwardingTable = Star::ib().get(SWITCH, 767).unwrap();
        assert_eq!(block.ports(), [0xff; 64]);
    }

    #[test]
    fn a_forwarding_block_past_the_unicast_lids_is_refused() {
        assert_eq!(Star::ib().get::<LinearForwardingTable>(SWITCH, 768), Err(INVALID));
    }

    #[test]
    fn a_top_past_the_unicast_lids_is_refused() {
        let info = *SwitchInfo::default().set_linear_fdb_top(Lid(0xc000));
        assert_eq!(Star::ib().set(SWITCH, 0, &info), Err(INVALID));
    }

    #[test]
    fn writing_1_clears_port_state_change() {
        let mut star = Star::ib();
        let after = [false, true].map(|written| {
            let info = star.set(SWITCH, 0, SwitchInfo::default().set_port_state_change(written));
            info.unwrap().port_state_change()
        });
        assert_eq!(after, [true, false]);
    }

    #[test]
    fn a_link_that_goes_down_sets_port_state_change() {
        let mut star = Star::ib();
        star.set(SWITCH, 0, SwitchInfo::default().set_port_state_change(true)).unwrap();
        star.fabric.disable(star.port(HOST));
        star.notice_links();
        assert!(star.get::<SwitchInfo>(SWITCH, 0).unwrap().port_state_change());
    }

    #[test]
    fn a_multicast_position_past_the_last_port_is_refused() {
        assert_eq!(Star::ib().get::<MulticastForwardingTable>(SWITCH, 1 << 28), Err(INVALID));
    }

    #[test]
    fn pkeys_past_the_end_of_the_table_are_dropped() {
        let table = *PKeyTable::default().set_keys([PKey(0x8001); 32]);
        let keys = Star::ib().set(SWITCH, 0, &table).unwrap().keys();
        assert_eq!(keys[7..9], [PKey(0x8001), PKey(0)]);
    }

    #[test]
    fn a_pkey_block_past_the_end_of_the_table_is_refused() {
        assert_eq!(Star::ib().get::<PKeyTable>(HOST, 2), Err(INVALID));
    }

    #[test]
    fn the_host_is_told_of_new_pkeys() {
        let mut star = Star::ib();
        star.set(HOST, 1, &PKeyTable::default()).unwrap();
        assert_eq!(star.reports(), [Report::Changed(star.port(HOST))]);
    }

    #[test]
    fn the_first_guid_cannot_be_set() {
        let mut star = Star::ib();
        let guids = star.set(HOST, 0, GuidInfo::default().set_guids([Guid(7); 8])).unwrap().guids();
        assert_eq!(guids[..2], [star.fabric[star.port(HOST)].guid, Guid(7)]);
    }

    #[test]
    fn a_guid_that_is_set_is_in_the_gid_table() {
        let mut star = Star::ib();
        star.set(HOST, 1, GuidInfo::default().set_guids([Guid(7); 8])).unwrap();
        let guid = |index| Some(star.firmware.gid(&star.fabric, star.port(HOST), index)?.guid());
        assert_eq!([guid(7), guid(8)], [None, Some(Guid(7))]);
    }

    #[test]
    fn a_switch_has_an_sl_to_vl_table_for_each_pair_of_ports() {
        let (mut star, table) = (Star::ib(), *SlToVlMappingTable::default().set_lanes([3; 16]));
        star.set(SWITCH, 1 << 8 | 2, &table).unwrap();
        let has_it = [1 << 8 | 2, 2 << 8 | 1, 2].map(|pair| star.get(SWITCH, pair) == Ok(table));
        assert_eq!(has_it, [true, false, false]);
    }

    #[test]
    fn one_set_can_write_the_sl_to_vl_tables_of_all_pairs() {
        let (mut star, table) = (Star::ib(), *SlToVlMappingTable::default().set_lanes([3; 16]));
        star.set(SWITCH, 3 << 16, &table).unwrap();
        assert_eq!(star.get(SWITCH, 2 << 8 | 1), Ok(table));
    }

    #[test]
    fn the_lanes_share_the_low_priority_equally_until_it_is_set() {
        let table: VlArbitrationTable = Star::ib().get(HOST, 1 << 16).unwrap();
        assert_eq!(table.entries()[6..9], [0x0604, 0x0704, 0]);
    }

    #[test]
    fn an_arbitration_table_of_zeros_is_read_back() {
        let (mut star, zeros) = (Star::ib(), VlArbitrationTable::default());
        star.set(HOST, 1 << 16, &zeros).unwrap();
        assert_eq!(star.get(HOST, 1 << 16), Ok(zeros));
    }
}
