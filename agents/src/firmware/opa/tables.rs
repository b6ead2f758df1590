//! The maps and the arbitration, buffer and forwarding tables that are stored and read back.

use madlab_fabric::PortId;
use madlab_mad::attr::opa::*;
use madlab_mad::wire::Record;

use super::modifier;
use crate::firmware::port::PortFirmware;
use crate::firmware::request::{Answer, Request, require};
use crate::firmware::state::Firmware;

pub(super) const MULTICAST_FDB_CAP: u32 = 0x2000;
pub(super) const PORT_GROUP_FDB_CAP: u32 = 0x2000;
pub(super) const PORT_GROUP_CAP: u8 = 128;
/// A map has a byte for each of 32 service channels or service levels.
const MAP_LEN: usize = 32;

/// Gets or sets blocks of `size` bytes, one after the other. Each is named by its port and number.
pub(super) fn access_blocks(
    sma: &mut PortFirmware<'_>,
    request: &mut Request<'_>,
    size: usize,
    blocks: impl ExactSizeIterator<Item = (PortId, u32)>,
) -> Answer {
    let len = request.data(blocks.len() * size)?.len();
    for (index, (port, block)) in blocks.enumerate() {
        let (operation, key) = (request.operation, request.block_key(port, block));
        sma.access_block(operation, key, &mut request.data(len)?[index * size..][..size]);
    }
    Ok(len)
}

/// Stores the one map that a Set carries as each of these blocks.
fn set_all(
    sma: &mut PortFirmware<'_>,
    request: &mut Request<'_>,
    blocks: impl Iterator<Item = (PortId, u32)>,
) -> Answer {
    for (port, block) in blocks {
        let key = request.block_key(port, block);
        sma.firmware.blocks.write(key, request.data(MAP_LEN)?);
    }
    Ok(MAP_LEN)
}

/// An attribute that an end port has once.
pub(super) fn one_block<R: Record>(
    sma: &mut PortFirmware<'_>,
    request: &mut Request<'_>,
) -> Answer {
    access_blocks(sma, request, R::LAYOUT.size, std::iter::once((sma.port, 0)))
}

/// An attribute that every port has once.
pub(super) fn block_per_port<R: Record>(
    sma: &mut PortFirmware<'_>,
    request: &mut Request<'_>,
) -> Answer {
    let ports = modifier::ports(sma, request)?;
    access_blocks(sma, request, stride::<R>(), ports.into_iter().map(|port| (port, 0)))
}

/// A host shows this map and the next in sysfs, so it is told of a Set.
pub(super) fn sl_to_sc(sma: &mut PortFirmware<'_>, request: &mut Request<'_>) -> Answer {
    if request.is_set() {
        sma.report_change(sma.port);
    }
    one_block::<SlToScMappingTable>(sma, request)
}

/// Each of the three maps from service channel to lane.
pub(super) fn sc_to_vl(sma: &mut PortFirmware<'_>, request: &mut Request<'_>) -> Answer {
    /// In a Set: the one map that is given is for every port from the first.
    const ALL_PORTS: u32 = 1 << 8;
    if request.is_set() {
        sma.report_change(sma.port);
    }
    if !request.is_set() || request.modifier & ALL_PORTS == 0 {
        return block_per_port::<ScToVltMappingTable>(sma, request);
    }
    let first = sma.port_numbered(request.modifier & 0xff)?;
    let ports = sma.node().ports().filter(|&port| port >= first);
    set_all(sma, request, ports.map(|port| (port, 0)))
}

/// A map is kept with its ingress port, under the number of its egress port.
pub(super) fn sc_to_sc(sma: &mut PortFirmware<'_>, request: &mut Request<'_>) -> Answer {
    const ALL_INGRESS_PORTS: u32 = 1 << 17;
    const ALL_EGRESS_PORTS: u32 = 1 << 16;
    let all_ingress = request.is_set() && request.modifier & ALL_INGRESS_PORTS != 0;
    let all_egress = request.is_set() && request.modifier & ALL_EGRESS_PORTS != 0;
    let first_ingress = sma.port_numbered(request.modifier >> 8 & 0xff)?;
    let (first_egress, ports) = (request.modifier & 0xff, u32::from(sma.node().port_count) + 1);
    let end = if all_egress { ports } else { first_egress + (request.modifier >> 24) };
    require(first_egress < end && end <= ports)?;

    let is_selected = |&port: &_| port == first_ingress || (all_ingress && port > first_ingress);
    let mut len = 0;
    for ingress in sma.node().ports().filter(is_selected) {
        let blocks = (first_egress..end).map(|egress| (ingress, egress));
        len = if all_egress {
            set_all(sma, request, blocks)?
        } else {
            access_blocks(sma, request, MAP_LEN, blocks)?
        };
    }
    Ok(len)
}

pub(super) fn vl_arbitration(sma: &mut PortFirmware<'_>, request: &mut Request<'_>) -> Answer {
    /// Low priority, high priority, preemption, and the preemption matrix.
    const SECTIONS: u32 = 4;
    let section = request.modifier >> 16 & 0xff;
    require(section < SECTIONS)?;
    let blocks = modifier::ports(sma, request)?.into_iter().map(|port| (port, section));
    access_blocks(sma, request, stride::<VlArbitrationTable>(), blocks)
}

pub(super) fn multicast_forwarding(
    sma: &mut PortFirmware<'_>,
    request: &mut Request<'_>,
) -> Answer {
    switch_table::<MulticastForwardingTable>(sma, request, MULTICAST_FDB_CAP / 8)
}

pub(super) fn port_group_forwarding(
    sma: &mut PortFirmware<'_>,
    request: &mut Request<'_>,
) -> Answer {
    switch_table::<PortGroupForwardingTable>(sma, request, PORT_GROUP_FDB_CAP / 64)
}

pub(super) fn port_groups(sma: &mut PortFirmware<'_>, request: &mut Request<'_>) -> Answer {
    switch_table::<PortGroupTable>(sma, request, u32::from(PORT_GROUP_CAP) / 8)
}

/// A table of the whole switch, which has `capacity` blocks.
fn switch_table<R: Record>(
    sma: &mut PortFirmware<'_>,
    request: &mut Request<'_>,
    capacity: u32,
) -> Answer {
    let port = sma.port;
    let blocks = modifier::blocks(sma, request, capacity)?.map(|block| (port, block));
    access_blocks(sma, request, R::LAYOUT.size, blocks)
}

impl Firmware {
    /// An Omni-Path end port's channel for each service level, and its lane for each channel.
    pub fn opa_maps(&self, port: PortId) -> ([u8; MAP_LEN], [u8; MAP_LEN]) {
        let channels = self.blocks.attribute::<SlToScMappingTable>(port, 0).channels();
        (channels, self.blocks.attribute::<ScToVltMappingTable>(port, 0).lanes())
    }

    /// The lane on which an Omni-Path port transmits what the end port `source` sends on `sl`.
    pub fn opa_lane(&self, source: PortId, port: PortId, sl: u8) -> u8 {
        let channels = self.blocks.attribute::<SlToScMappingTable>(source, 0).channels();
        let lanes = self.blocks.attribute::<ScToVltMappingTable>(port, 0).lanes();
        let channel = channels[usize::from(sl) % MAP_LEN];
        lanes[usize::from(channel) % MAP_LEN] & 0x1f
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::firmware::testing::*;

    #[test]
    fn each_port_has_its_own_block() {
        let mut star = Star::opa();
        star.set(SWITCH, 2, LedInfo::default().set_lit(true)).unwrap();
        let data = star.send(SWITCH, &get::<LedInfo>(modifier(3, 0))).unwrap();
        let lit: Vec<_> = records::<LedInfo>(&data).map(|led| led.lit()).collect();
        assert_eq!(lit, [false, false, true]);
    }

    #[test]
    fn a_range_past_the_last_port_is_refused() {
        assert_eq!(Star::opa().get::<LedInfo>(SWITCH, modifier(3, 1)), Err(INVALID));
    }

    #[test]
    fn one_sc_to_vl_map_can_be_set_on_all_ports_from_the_first() {
        let (mut star, map) = (Star::opa(), *ScToVlrMappingTable::default().set_lanes([3; 32]));
        star.set(SWITCH, 1 << 8 | 1, &map).unwrap();
        assert_eq!([0, 1, 2].map(|port| star.get(SWITCH, port) == Ok(map)), [false, true, true]);
    }

    #[test]
    fn one_sc_to_sc_map_can_be_set_on_all_pairs_from_the_first() {
        let (mut star, map) = (Star::opa(), *ScToScMappingTable::default().set_channels([3; 32]));
        star.set(SWITCH, 3 << 16 | 1 << 8 | 2, &map).unwrap();
        let has_it = [2, 1 << 8 | 1, 2 << 8 | 2].map(|pair| star.get(SWITCH, pair) == Ok(map));
        assert_eq!(has_it, [false, false, true]);
    }

    #[test]
    fn each_section_of_the_arbitration_table_is_kept_apart() {
        let (mut star, table) = (Star::opa(), *VlArbitrationTable::default().set_entries([1; 128]));
        star.set(HOST, 1 << 16, &table).unwrap();
        let has_it = [0, 1, 4]
            .map(|section| Ok(star.get::<VlArbitrationTable>(HOST, section << 16)? == table));
        assert_eq!(has_it, [Ok(false), Ok(true), Err(INVALID)]);
    }

    #[test]
    fn a_block_past_the_end_of_a_table_is_refused() {
        let mut star = Star::opa();
        let exists = [15, 16].map(|block| star.get::<PortGroupTable>(SWITCH, block).is_ok());
        assert_eq!(exists, [true, false]);
    }

    #[test]
    fn a_packets_lane_follows_from_its_sl_by_way_of_its_channel() {
        let (mut star, mut channels, mut lanes) = (Star::opa(), [0; 32], [0; 32]);
        (channels[2], lanes[7]) = (7, 4);
        star.set(HOST, 0, SlToScMappingTable::default().set_channels(channels)).unwrap();
        star.set(HOST, 0, ScToVltMappingTable::default().set_lanes(lanes)).unwrap();
        assert_eq!(star.firmware.opa_lane(star.port(HOST), star.port(HOST), 2), 4);
    }
}
