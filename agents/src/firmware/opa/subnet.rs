//! The subnet management agent: a node's identity, and SMPs that carry many things at once.

use madlab_fabric::PortId;
use madlab_mad::attr::opa::*;
use madlab_mad::wire::{Attribute, Lid, Record, Status};

use crate::firmware::{Answer, Ask, PortFirmware, put, require};

pub(super) const MULTICAST_LIDS: u32 = 0x2000;
pub(super) const PORT_GROUP_LIDS: u32 = 0x2000;
pub(super) const PORT_GROUPS: u8 = 128;

impl PortFirmware<'_> {
    pub(in crate::firmware) fn opa_subnet(&mut self, ask: Ask, data: &mut [u8]) -> Answer {
        let (switch, count) = (self.node().is_switch(), (ask.modifier >> 24) as usize);
        match ask.id {
            NodeInfo::ID if !ask.set => put(data, &self.opa_node_info(ask.entry)),
            NodeDescription::ID if !ask.set => {
                put(data, NodeDescription::default().set_text(self.node().description))
            }
            SwitchInfo::ID if switch => self.opa_switch_info(ask, data),
            PortInfo::ID => self.opa_port_infos(ask, data),
            PortStateInfo::ID => self.port_state_infos(ask, data),
            LinearForwardingTable::ID if switch => {
                require(count > 0)?;
                self.forwarding_blocks(ask.set, ask.modifier & 0x3_ffff, count, data)
            }
            PKeyTable::ID => {
                require(count > 0)?;
                let port =
                    if switch { self.numbered(ask.modifier >> 16 & 0xff)? } else { self.port };
                self.pkey_blocks(ask.set, port, ask.modifier & 0x7ff, count, data)
            }
            Aggregate::ID => self.aggregate(ask, data),
            _ => self.opa_table(ask, data),
        }
    }

    /// The ports that a modifier of count << 24 | first names, if their records fit in `room`.
    pub(super) fn counted_ports(
        &self,
        modifier: u32,
        stride: usize,
        room: usize,
    ) -> Result<Vec<PortId>, Status> {
        let (count, first) = (modifier >> 24, modifier & 0xff);
        require(count > 0 && count as usize * stride <= room)?;
        require(count == 1 || first > 0 || self.node().is_switch())?;
        (first..first + count).map(|number| self.numbered(number)).collect()
    }

    /// Answers each segment in its place, and stops at the first that fails.
    fn aggregate(&mut self, ask: Ask, data: &mut [u8]) -> Answer {
        require((1..=117).contains(&(ask.modifier & 0xff)))?;
        let mut end = 0;
        for _ in 0..ask.modifier & 0xff {
            let (mut head, range) = segment_at(data, end).ok_or(Status::INVALID_VALUE)?;
            let part = Ask { id: head.attribute_id(), modifier: head.modifier(), ..ask };
            let room = &mut data[range.clone()];
            match if part.id == Aggregate::ID {
                Err(Status::INVALID_VALUE)
            } else {
                self.opa_subnet(part, room)
            } {
                Ok(len) => room[len..].fill(0),
                Err(status) => {
                    head.set_error(true).write_to(&mut data[end..]);
                    return Err(status);
                }
            }
            end = range.end;
        }
        Ok(end)
    }

    fn opa_node_info(&self, entry: u8) -> NodeInfo {
        let node = self.node();
        *NodeInfo::default()
            .set_base_version(0x80)
            .set_class_version(0x80)
            .set_node_type(node.kind)
            .set_num_ports(node.port_count)
            .set_system_image_guid(node.system_guid)
            .set_node_guid(node.guid)
            .set_port_guid(self.fabric[self.port].guid)
            .set_partition_cap(self.fabric.hardware(self.port).pkeys)
            .set_device_id(node.device)
            .set_local_port(entry)
            .set_vendor_id(node.vendor)
    }

    fn opa_switch_info(&mut self, ask: Ask, data: &mut [u8]) -> Answer {
        const LINEAR_ROUTING: u8 = 1;
        const ADDRESS_RANGE_CONFIG: u16 = 4;
        require(data.len() >= SwitchInfo::LAYOUT.size)?;
        if ask.set {
            let given = SwitchInfo::from_bytes(data);
            self.set_forwarding_top(given.linear_fdb_top(), given.port_state_change())?;
            self.firmware.store(self.port, ask.id, 0, given.as_bytes());
        }
        let mut info = match self.firmware.table(self.port, ask.id, 0) {
            [] => *SwitchInfo::default().set_collective_mask(1).set_multicast_mask(4),
            stored => SwitchInfo::from_bytes(stored),
        };
        info.set_linear_fdb_cap(u32::from(Lid::MAX_UNICAST.0) + 1)
            .set_port_group_fdb_cap(PORT_GROUP_LIDS)
            .set_multicast_fdb_cap(MULTICAST_LIDS)
            .set_collective_cap(0)
            .set_linear_fdb_top(self.node().forwarding.top.0.into())
            .set_port_state_change(self.firmware.settings(self.port).port_state_change)
            .set_partition_enforcement_cap(32)
            .set_port_group_cap(PORT_GROUPS)
            .set_routing_mode_supported(LINEAR_ROUTING)
            .set_routing_mode_enabled(LINEAR_ROUTING)
            .set_enhanced_port0(true)
            .set_capability_mask(ADDRESS_RANGE_CONFIG)
            .set_capability_mask_collectives(0);
        put(data, &info)
    }
}
