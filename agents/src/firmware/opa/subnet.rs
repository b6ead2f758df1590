//! The subnet management agent (SMA): its table, a node's identity, and Aggregate.

use madlab_mad::attr::opa::*;
use madlab_mad::wire::{Attribute, Flavor, Lid, MgmtClass, PKey, Record, Status};

use super::port_info::{port_info, port_state_info};
use super::{congestion, modifier, tables};
use crate::firmware::answers::stored_segment;
use crate::firmware::cable_info::opa_cable_info;
use crate::firmware::ib::subnet::node_description;
use crate::firmware::keys::check_opa_smp;
use crate::firmware::port::PortFirmware;
use crate::firmware::request::{Answer, Request, require};
use crate::firmware::table::Nodes::{Hosts, Switches};
use crate::firmware::table::{ClassTable, Handler, Row};
use crate::firmware::{forwarding, partitions};

pub(super) const CLASS: ClassTable = ClassTable {
    class: MgmtClass::SUBNET,
    flavor: Flavor::Opa,
    class_version: 0x80,
    check_key: check_opa_smp,
    attributes: &[
        Row::get::<NodeInfo>(node_info),
        Row::get_set::<LinearForwardingTable>(linear_forwarding_table).on(Switches),
        Row::get_set::<PortInfo>(port_info),
        Row::get_set::<Aggregate>(aggregate),
        Row::get_set::<PortStateInfo>(port_state_info),
        Row::get::<NodeDescription>(node_description),
        Row::get_set::<SwitchInfo>(switch_info).on(Switches),
        Row::get_set::<PKeyTable>(pkey_table),
        Row::get_set::<SlToScMappingTable>(tables::sl_to_sc),
        Row::get_set::<ScToSlMappingTable>(tables::one_block::<ScToSlMappingTable>),
        Row::get_set::<ScToScMappingTable>(tables::sc_to_sc).on(Switches),
        Row::get_set::<ScToVlrMappingTable>(tables::sc_to_vl),
        Row::get_set::<ScToVltMappingTable>(tables::sc_to_vl),
        Row::get_set::<ScToVlntMappingTable>(tables::sc_to_vl),
        Row::get_set::<VlArbitrationTable>(tables::vl_arbitration),
        Row::get_set::<BufferControlTable>(tables::block_per_port::<BufferControlTable>),
        Row::get_set::<LedInfo>(tables::block_per_port::<LedInfo>),
        Row::get_set::<MulticastForwardingTable>(tables::multicast_forwarding).on(Switches),
        Row::get_set::<PortGroupForwardingTable>(tables::port_group_forwarding).on(Switches),
        Row::get_set::<PortGroupTable>(tables::port_groups).on(Switches),
        Row::get::<CableInfo>(opa_cable_info),
        Row::get::<CongestionInfo>(congestion::info),
        Row::get::<SwitchCongestionLog>(congestion::switch_log).on(Switches),
        Row::get_set::<SwitchCongestionSetting>(tables::one_block::<SwitchCongestionSetting>)
            .on(Switches),
        Row::get_set::<SwitchPortCongestionSetting>(congestion::switch_port_setting).on(Switches),
        Row::get::<HfiCongestionLog>(congestion::hfi_log).on(Hosts),
        Row::get_set::<HfiCongestionSetting>(tables::one_block::<HfiCongestionSetting>).on(Hosts),
        Row::get_set::<HfiCongestionControlTable>(congestion::control_table).on(Hosts),
        Row::for_agent::<SmInfo>(),
    ],
};

fn node_info(sma: &mut PortFirmware<'_>, request: &mut Request<'_>) -> Answer {
    let node = sma.node();
    request.answer(
        NodeInfo::default()
            .set_base_version(Flavor::Opa.base_version())
            .set_class_version(CLASS.class_version)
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

fn switch_info(sma: &mut PortFirmware<'_>, request: &mut Request<'_>) -> Answer {
    const LINEAR_ROUTING: u8 = 1;
    const ADDRESS_RANGE_CONFIG: u16 = 4;
    let key = request.block_key(sma.port, 0);
    if request.is_set() {
        let given = SwitchInfo::from_bytes(request.data(SwitchInfo::LAYOUT.size)?);
        forwarding::set_top(sma, given.linear_fdb_top())?;
        // Writing 1 clears PortStateChange.
        sma.firmware.settings_mut(sma.port).port_state_change &= !given.port_state_change();
        sma.firmware.blocks.insert(key, given.as_bytes());
    }
    let mut info = match sma.firmware.blocks.get(key) {
        Some(stored) => SwitchInfo::from_bytes(stored),
        None => *SwitchInfo::default().set_collective_mask(1).set_multicast_mask(4),
    };
    request.answer(
        info.set_linear_fdb_cap(u32::from(Lid::MAX_UNICAST.0) + 1)
            .set_port_group_fdb_cap(tables::PORT_GROUP_FDB_CAP)
            .set_multicast_fdb_cap(tables::MULTICAST_FDB_CAP)
            .set_collective_cap(0)
            .set_linear_fdb_top(sma.node().forwarding.top.0.into())
            .set_port_state_change(sma.firmware.settings(sma.port).port_state_change)
            .set_partition_enforcement_cap(partitions::ENFORCEMENT_CAP)
            .set_port_group_cap(tables::PORT_GROUP_CAP)
            .set_routing_mode_supported(LINEAR_ROUTING)
            .set_routing_mode_enabled(LINEAR_ROUTING)
            .set_enhanced_port0(true)
            .set_capability_mask(ADDRESS_RANGE_CONFIG)
            .set_capability_mask_collectives(0),
    )
}

fn linear_forwarding_table(sma: &mut PortFirmware<'_>, request: &mut Request<'_>) -> Answer {
    forwarding::access_blocks(sma, request, request.modifier & 0x3_ffff, modifier::count(request)?)
}

fn pkey_table(sma: &mut PortFirmware<'_>, request: &mut Request<'_>) -> Answer {
    let port = sma.switch_port_or_own(request.modifier >> 16 & 0xff)?;
    let (first, count) = (request.modifier & 0x7ff, modifier::count(request)?);
    // An HFI answers its manager as a limited member, and so refuses to be without that key.
    if request.is_set() && first == 0 && !sma.is_switch() {
        require(request.read::<PKeyTable>().keys().contains(&PKey::DEFAULT_LIMITED))?;
    }
    partitions::access_blocks(sma, request, port, first, count)
}

/// Answers each segment in its place, and stops at the first that fails.
fn aggregate(sma: &mut PortFirmware<'_>, request: &mut Request<'_>) -> Answer {
    const MAX_SEGMENTS: u32 = 117;
    let count = request.modifier & 0xff;
    require((1..=MAX_SEGMENTS).contains(&count))?;
    let mut len = 0;
    for _ in 0..count {
        let (head_at, data_at) = (len, len + stride::<Aggregate>());
        let mut head = Aggregate::from_bytes(&request.data(data_at)?[head_at..]);
        len = data_at + usize::from(head.words()) * 8;
        request.data(len)?;
        let start = request.data_range.start;
        let mut segment = Request {
            attribute: head.attribute_id(),
            modifier: head.modifier(),
            data_range: start + data_at..start + len,
            mad: request.mad,
            ..*request
        };
        match answer_segment(sma, &mut segment) {
            Ok(used) => request.data(len)?[data_at + used..].fill(0),
            Err(status) => {
                head.set_error(true).write_to(&mut request.data(len)?[head_at..]);
                return Err(status);
            }
        }
    }
    Ok(len)
}

fn answer_segment(sma: &mut PortFirmware<'_>, segment: &mut Request<'_>) -> Answer {
    require(segment.attribute != Aggregate::ID)?;
    if let Some(answer) = stored_segment(sma, segment) {
        return answer;
    }
    match CLASS.handler(sma, segment.attribute, segment.operation) {
        Some(Handler::Firmware(responder)) => responder(sma, segment),
        Some(Handler::Agent) | None => Err(Status::UNSUPPORTED),
    }
}

#[cfg(test)]
mod tests {
    use madlab_mad::attr::ib;

    use super::*;
    use crate::firmware::testing::*;

    fn aggregate_of(count: u32, segments: Vec<u8>) -> (Status, Vec<u8>) {
        Star::opa().response(SWITCH, &Mad { data: segments, ..get::<Aggregate>(count) })
    }

    #[test]
    fn infinibands_node_info_tells_that_the_port_is_omni_path() {
        assert_eq!(Star::opa().get::<ib::NodeInfo>(HOST, 0).unwrap().base_version(), 0x80);
    }

    #[test]
    fn infinibands_other_attributes_are_unsupported() {
        assert_eq!(Star::opa().get::<ib::PortInfo>(HOST, 0), Err(Status::UNSUPPORTED));
    }

    #[test]
    fn a_host_keeps_the_limited_management_key() {
        let accepted = [PKey::DEFAULT, PKey::DEFAULT_LIMITED]
            .map(|key| Star::opa().set(HOST, 0, PKeyTable::default().set_keys([key; 32])).is_ok());
        assert_eq!(accepted, [false, true]);
    }

    #[test]
    fn one_smp_sets_many_forwarding_blocks() {
        let (mut star, block) = (Star::opa(), LinearForwardingTable::default());
        let data = [[1; 64], [2; 64]].concat();
        star.send(SWITCH, &Mad { data, ..set(modifier(2, 3), &block) }).unwrap();
        assert_eq!(star.get::<LinearForwardingTable>(SWITCH, 4).unwrap().ports(), [2; 64]);
    }

    #[test]
    fn more_blocks_than_fit_the_mad_are_refused() {
        let mut star = Star::opa();
        let len = |count| get::<LinearForwardingTable>(modifier(count, 0));
        let lens = [31, 32].map(|count| star.send(SWITCH, &len(count)).map(|data| data.len()));
        assert_eq!(lens, [Ok(31 * 64), Err(INVALID)]);
    }

    #[test]
    fn a_count_of_0_is_refused() {
        let mut smp = get::<LinearForwardingTable>(0);
        smp.header.set_modifier(0);
        assert_eq!(Star::opa().send(SWITCH, &smp), Err(INVALID));
    }

    #[test]
    fn an_aggregate_answers_each_segment_in_its_place() {
        let mut data = Vec::new();
        push_segment(&mut data, 0, &NodeInfo::default());
        push_segment(&mut data, 0, &NodeDescription::default());
        let (status, data) = aggregate_of(2, data);
        let answers: Vec<_> = segments(&data).map(|(_, answer)| answer).collect();
        assert_eq!((status, NodeInfo::from_bytes(answers[0]).num_ports()), (Status::OK, 2));
        assert_eq!(NodeDescription::from_bytes(answers[1]).text().text(), SWITCH);
    }

    #[test]
    fn an_aggregate_stops_at_the_segment_that_fails() {
        let mut data = Vec::new();
        push_segment(&mut data, modifier(1, 99), &PortInfo::default());
        push_segment(&mut data, 0, &NodeInfo::default());
        let (status, data) = aggregate_of(2, data);
        let answers: Vec<_> = segments(&data).map(|(head, data)| (head.error(), data[0])).collect();
        assert_eq!((status, answers), (INVALID, vec![(true, 0), (false, 0)]));
    }

    #[test]
    fn a_segment_that_is_too_short_for_its_answer_fails() {
        let head = *Aggregate::default().set_attribute_id(NodeInfo::ID).set_words(1);
        assert_eq!(aggregate_of(1, [head.as_bytes(), &[0; 8]].concat()).0, INVALID);
    }

    #[test]
    fn an_aggregate_cannot_hold_another() {
        let mut data = Vec::new();
        push_segment(&mut data, 1, &Aggregate::default());
        assert_eq!(aggregate_of(1, data).0, INVALID);
    }
}
