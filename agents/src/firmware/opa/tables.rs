//! The maps, arbitration, buffer and congestion tables, which are stored and read back.

use madlab_fabric::PortId;
use madlab_mad::attr::opa::*;
use madlab_mad::wire::{Attribute, Record, Status};

use super::subnet::{MULTICAST_LIDS, PORT_GROUP_LIDS, PORT_GROUPS};
use crate::firmware::{Answer, Ask, Firmware, PortFirmware, put, require};

/// In the modifier of a Set of an SC-to-VL map: the one map given is for every port from the first.
const ALL_PORTS: u32 = 1 << 8;
const CONTROL_TABLE_BLOCKS: u32 = 2;
const LOG_ENTRIES: usize = 96;

/// Where one block is kept: its port, and its number there.
type Place = (PortId, u32);

impl PortFirmware<'_> {
    pub(super) fn opa_table(&mut self, ask: Ask, data: &mut [u8]) -> Answer {
        let (switch, Ask { id, modifier, set, .. }) = (self.node().is_switch(), ask);
        let own = vec![(self.port, 0)];
        let per_port = |size: usize, section: u32| {
            let ports = self.counted_ports(modifier, size, data.len())?;
            Ok::<_, Status>((size, ports.into_iter().map(|port| (port, section)).collect()))
        };
        let blocks = |size: usize, limit: u32| {
            let (count, position, first) =
                (modifier >> 24, modifier >> 22 & 3, modifier & 0xf_ffff);
            require(
                count > 0
                    && first + count <= limit
                    && position <= u32::from(self.node().port_count) / 64,
            )?;
            Ok::<_, Status>((
                size,
                (first..first + count).map(|block| (self.port, position << 22 | block)).collect(),
            ))
        };
        let (size, places): (usize, Vec<Place>) = match id {
            SlToScMappingTable::ID | ScToSlMappingTable::ID => (32, own),
            ScToVlrMappingTable::ID | ScToVltMappingTable::ID | ScToVlntMappingTable::ID => {
                if set && modifier & ALL_PORTS != 0 {
                    let first = self.numbered(modifier & 0xff)?;
                    let ports = self.node().ports().filter(|&port| port >= first);
                    return self.set_all(id, ports.map(|port| (port, 0)).collect(), data);
                }
                per_port(32, 0)?
            }
            ScToScMappingTable::ID if switch => return self.channel_maps(ask, data),
            VlArbitrationTable::ID => {
                require(modifier >> 16 & 0xff < 4)?;
                per_port(stride::<VlArbitrationTable>(), modifier >> 16 & 0xff)?
            }
            BufferControlTable::ID => per_port(stride::<BufferControlTable>(), 0)?,
            LedInfo::ID => per_port(stride::<LedInfo>(), 0)?,
            MulticastForwardingTable::ID if switch => blocks(64, MULTICAST_LIDS / 8)?,
            PortGroupForwardingTable::ID if switch => blocks(64, PORT_GROUP_LIDS / 64)?,
            PortGroupTable::ID if switch => blocks(64, u32::from(PORT_GROUPS) / 8)?,
            SwitchCongestionSetting::ID if switch => (SwitchCongestionSetting::LAYOUT.size, own),
            SwitchPortCongestionSetting::ID if switch => {
                per_port(SwitchPortCongestionSetting::LAYOUT.size, 0)?
            }
            HfiCongestionSetting::ID if !switch => (HfiCongestionSetting::LAYOUT.size, own),
            HfiCongestionControlTable::ID if !switch => {
                // CCTI_Limit comes first, and is kept as a block of its own.
                let (size, places) = blocks(128, CONTROL_TABLE_BLOCKS)?;
                let (limit, rest) = data.split_at_mut_checked(2).ok_or(Status::INVALID_VALUE)?;
                let len = self.exchange_all(ask, size, &places, rest)?;
                return Ok(len + self.exchange_all(ask, 2, &[(self.port, u32::MAX)], limit)?);
            }
            _ if set => return Err(Status::UNSUPPORTED),
            _ => return self.read_only(ask, data),
        };
        self.exchange_all(ask, size, &places, data)
    }

    /// An emulated cable has no memory, and an emulated node is never congested.
    fn read_only(&self, ask: Ask, data: &mut [u8]) -> Answer {
        let switch = self.node().is_switch();
        let (first_byte, len) = match ask.id {
            CableInfo::ID => {
                require(self.fabric[self.numbered(ask.modifier & 0xff)?].number != 0)?;
                (0, CableInfo::LAYOUT.size)
            }
            CongestionInfo::ID => {
                let mut info = CongestionInfo::default();
                info.set_control_table_cap(if switch { 0 } else { CONTROL_TABLE_BLOCKS as u8 });
                return put(data, info.set_log_length(LOG_ENTRIES as u8));
            }
            SwitchCongestionLog::ID if switch => {
                (1, SwitchCongestionLog::LAYOUT.size + LOG_ENTRIES * 16)
            }
            HfiCongestionLog::ID if !switch => {
                (2, HfiCongestionLog::LAYOUT.size + LOG_ENTRIES * 16)
            }
            _ => return Err(Status::UNSUPPORTED),
        };
        data.get_mut(..len).ok_or(Status::INVALID_VALUE)?.fill(0);
        data[0] = first_byte;
        Ok(len)
    }

    fn channel_maps(&mut self, ask: Ask, data: &mut [u8]) -> Answer {
        const ALL_INGRESS: u32 = 1 << 17;
        const ALL_EGRESS: u32 = 1 << 16;
        let (ingress, egress) = (self.numbered(ask.modifier >> 8 & 0xff)?, ask.modifier & 0xff);
        let ports = u32::from(self.node().port_count);
        let all = |bit| ask.set && ask.modifier & bit != 0;
        let count =
            if all(ALL_EGRESS) { (ports + 1).saturating_sub(egress) } else { ask.modifier >> 24 };
        require(count > 0 && egress + count <= ports + 1)?;
        let inputs = self
            .node()
            .ports()
            .filter(|&port| port == ingress || (all(ALL_INGRESS) && port > ingress));
        let mut len = 0;
        for input in inputs {
            let places: Vec<_> = (egress..egress + count).map(|output| (input, output)).collect();
            len = if all(ALL_EGRESS) {
                self.set_all(ask.id, places, data)
            } else {
                self.exchange_all(ask, 32, &places, data)
            }?;
        }
        Ok(len)
    }

    /// Stores one map of 32 bytes in many places.
    fn set_all(&mut self, id: u16, places: Vec<Place>, data: &mut [u8]) -> Answer {
        let map = data.get_mut(..32).ok_or(Status::INVALID_VALUE)?;
        places
            .into_iter()
            .for_each(|(port, block)| self.firmware.exchange((port, id, block), true, map));
        Ok(map.len())
    }

    fn exchange_all(&mut self, ask: Ask, size: usize, places: &[Place], data: &mut [u8]) -> Answer {
        require(places.len() * size <= data.len())?;
        for (&(port, block), bytes) in places.iter().zip(data.chunks_exact_mut(size)) {
            self.firmware.exchange((port, ask.id, block), ask.set, bytes);
        }
        Ok(places.len() * size)
    }
}

impl Firmware {
    /// The lane on which an Omni-Path port transmits what the end port `source` sends on `sl`.
    pub fn opa_lane(&self, source: PortId, port: PortId, sl: u8) -> u8 {
        let entry = |port, id, index: u8| {
            self.table(port, id, 0).get(usize::from(index & 0x1f)).copied().unwrap_or(0)
        };
        entry(port, ScToVltMappingTable::ID, entry(source, SlToScMappingTable::ID, sl)) & 0x1f
    }
}
