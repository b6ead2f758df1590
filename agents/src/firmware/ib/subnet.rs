//! The subnet management agent: a node's identity and tables.

use madlab_fabric::{ForwardingTable, PortId};
use madlab_mad::attr::ib::*;
use madlab_mad::wire::{Attribute, Flavor, Lid, PKey, Record, Status};

use crate::firmware::{Answer, Ask, PortFirmware, Report, put, require};

const MULTICAST_LIDS: u16 = 0x3fff;
/// The entries in the P_Key table of a switch's external port.
pub(in crate::firmware) const ENFORCED_PKEYS: u16 = 32;
/// The entries in each of a port's two arbitration tables.
pub(super) const ARBITRATION_ENTRIES: u8 = 8;

impl PortFirmware<'_> {
    #[inline]
    pub(in crate::firmware) fn ib_subnet(&mut self, ask: Ask, data: &mut [u8]) -> Answer {
        let switch = self.node().is_switch();
        match ask.id {
            NodeInfo::ID if !ask.set => put(data, &self.ib_node_info(ask.entry)),
            // That is how software finds out that a port is Omni-Path, and all that it answers.
            _ if self.fabric.flavor() != Flavor::Ib => Err(Status::UNSUPPORTED),
            NodeDescription::ID if !ask.set => {
                put(data, NodeDescription::default().set_text(self.node().description))
            }
            PortInfo::ID => self.ib_port_info(ask, data),
            MlnxExtPortInfo::ID => self.mellanox_port_info(ask, data),
            SwitchInfo::ID if switch => self.ib_switch_info(ask, data),
            LinearForwardingTable::ID if switch => {
                self.forwarding_blocks(ask.set, ask.modifier, 1, data)
            }
            MulticastForwardingTable::ID if switch => {
                let (position, block) = (ask.modifier >> 28, ask.modifier & 0x0fff_ffff);
                require(
                    position <= u32::from(self.node().port_count) / 16
                        && block <= u32::from(MULTICAST_LIDS) / 32,
                )?;
                self.firmware.exchange((self.port, ask.id, ask.modifier), ask.set, data);
                Ok(data.len())
            }
            GuidInfo::ID => self.guid_info(ask, data),
            PKeyTable::ID => {
                let port = if switch { self.numbered(ask.modifier >> 16)? } else { self.port };
                self.pkey_blocks(ask.set, port, ask.modifier & 0xffff, 1, data)
            }
            SlToVlMappingTable::ID => self.lanes(ask, data),
            VlArbitrationTable::ID => self.arbitration(ask, data),
            LedInfo::ID => {
                let (node, len) =
                    (self.node().ports().next().unwrap_or(self.port), LedInfo::LAYOUT.size);
                self.firmware.exchange((node, ask.id, 0), ask.set, &mut data[..len]);
                Ok(len)
            }
            _ => Err(Status::UNSUPPORTED),
        }
    }

    #[inline]
    fn ib_node_info(&self, entry: u8) -> NodeInfo {
        let (node, flavor) = (self.node(), self.fabric.flavor());
        *NodeInfo::default()
            .set_base_version(flavor.base_version())
            .set_class_version(flavor.base_version())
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

    fn ib_switch_info(&mut self, ask: Ask, data: &mut [u8]) -> Answer {
        if ask.set {
            let given = SwitchInfo::from_bytes(data);
            self.set_forwarding_top(given.linear_fdb_top().0.into(), given.port_state_change())?;
            self.firmware.store(self.port, ask.id, 0, given.as_bytes());
        }
        let stored = SwitchInfo::from_bytes(self.firmware.table(self.port, ask.id, 0));
        let mut info = SwitchInfo::default();
        info.set_linear_fdb_cap(Lid::MAX_UNICAST.0 + 1)
            .set_multicast_fdb_cap(MULTICAST_LIDS)
            .set_linear_fdb_top(self.node().forwarding.top)
            .set_default_port(stored.default_port())
            .set_default_multicast_primary_port(stored.default_multicast_primary_port())
            .set_default_multicast_not_primary_port(stored.default_multicast_not_primary_port())
            .set_life_time(stored.life_time())
            .set_port_state_change(self.firmware.settings(self.port).port_state_change)
            .set_optimized_sl_to_vl(1)
            .set_partition_enforcement_cap(ENFORCED_PKEYS)
            .set_inbound_enforcement_cap(true)
            .set_outbound_enforcement_cap(true)
            .set_enhanced_port0(self.node().enhanced_port0)
            .set_multicast_fdb_top(stored.multicast_fdb_top());
        put(data, &info)
    }

    /// What a Set of SwitchInfo does in either flavor. Writing 1 clears PortStateChange.
    pub(in crate::firmware) fn set_forwarding_top(
        &mut self,
        top: u32,
        clear_change: bool,
    ) -> Result<(), Status> {
        require(top <= Lid::MAX_UNICAST.0.into())?;
        let node = self.fabric[self.port].node;
        self.fabric[node].forwarding.top = Lid(top as u16);
        self.firmware.settings_mut(self.port).port_state_change &= !clear_change;
        Ok(())
    }

    #[inline]
    pub(in crate::firmware) fn forwarding_blocks(
        &mut self,
        set: bool,
        first: u32,
        count: usize,
        data: &mut [u8],
    ) -> Answer {
        let (blocks, first) = (data.as_chunks_mut().0, first as usize);
        require(count <= blocks.len() && first.saturating_add(count) <= ForwardingTable::BLOCKS)?;
        let node = self.fabric[self.port].node;
        let table = &mut self.fabric[node].forwarding;
        for (block, entries) in (first..).zip(&mut blocks[..count]) {
            if set {
                table.set_block(block, entries);
            } else {
                *entries = table.block(block);
            }
        }
        Ok(count * ForwardingTable::BLOCK)
    }

    pub(in crate::firmware) fn pkey_blocks(
        &mut self,
        set: bool,
        port: PortId,
        first: u32,
        count: usize,
        data: &mut [u8],
    ) -> Answer {
        let is_end = self.fabric.end_port(port) == port;
        let size =
            usize::from(if is_end { self.fabric.hardware(port).pkeys } else { ENFORCED_PKEYS });
        let first = first as usize * 32;
        require(first + count * 32 <= size.next_multiple_of(32))?;
        let entries = data.as_chunks_mut().0.get_mut(..count * 32).ok_or(Status::INVALID_VALUE)?;
        if set {
            let given = entries.iter().take(size - first).map(|&key| PKey(u16::from_be_bytes(key)));
            self.fabric.set_pkeys(port, first, &given.collect::<Vec<_>>());
            self.firmware.reports.extend(is_end.then_some(Report::Changed(port)));
        }
        let table = self.fabric.pkeys(port);
        for (index, entry) in (first..).zip(entries) {
            *entry = table.get(index).map_or(0, |key| key.0).to_be_bytes();
        }
        Ok(count * 64)
    }

    fn guid_info(&mut self, ask: Ask, data: &mut [u8]) -> Answer {
        let size = u32::from(self.fabric.hardware(self.port).gids);
        require(ask.modifier < size.div_ceil(8))?;
        data[(size - ask.modifier * 8).min(8) as usize * 8..].fill(0);
        self.firmware.exchange((self.port, ask.id, ask.modifier), ask.set, data);
        self.firmware.reports.extend(ask.set.then_some(Report::Changed(self.port)));
        if ask.modifier == 0 {
            data[..8].copy_from_slice(&self.fabric[self.port].guid.0.to_be_bytes());
        }
        Ok(data.len())
    }

    fn lanes(&mut self, ask: Ask, data: &mut [u8]) -> Answer {
        const ALL_OUTPUTS: u32 = 1 << 16;
        const ALL_INPUTS: u32 = 1 << 17;
        let (mut inputs, mut outputs) = (0..=0, vec![self.port]);
        if self.node().is_switch() {
            let input = self.fabric[self.numbered(ask.modifier >> 8 & 0xff)?].number;
            (inputs, outputs) = (input..=input, vec![self.numbered(ask.modifier & 0xff)?]);
            if ask.set && ask.modifier & ALL_INPUTS != 0 {
                inputs = 0..=self.node().port_count;
            }
            if ask.set && ask.modifier & ALL_OUTPUTS != 0 {
                outputs = self.node().ports().collect();
            }
        }
        let lanes = data.first_chunk_mut().ok_or(Status::INVALID_VALUE)?;
        for &output in outputs.iter().filter(|_| ask.set) {
            inputs
                .clone()
                .for_each(|input| self.fabric[output].set_lanes(input, u64::from_be_bytes(*lanes)));
        }
        *lanes = self.fabric[outputs[0]].lanes(*inputs.start()).to_be_bytes();
        Ok(lanes.len())
    }

    fn arbitration(&mut self, ask: Ask, data: &mut [u8]) -> Answer {
        const LOW: u32 = 1;
        const HIGH: u32 = 3;
        let port =
            if self.node().is_switch() { self.numbered(ask.modifier & 0xffff)? } else { self.port };
        let block = ask.modifier >> 16;
        require([LOW, HIGH].contains(&block))?;
        let entries = &mut data[..usize::from(ARBITRATION_ENTRIES) * 2];
        if ask.set {
            self.firmware.store(port, ask.id, block, entries);
        }
        match self.firmware.table(port, ask.id, block) {
            // Until it is written, every lane has an equal share of the low priority.
            [] => (0..).zip(entries.as_chunks_mut().0).for_each(|(vl, entry)| {
                *entry = [
                    vl,
                    if block == LOW && vl < self.fabric.hardware(port).data_vls { 4 } else { 0 },
                ];
            }),
            stored => entries.copy_from_slice(stored),
        }
        Ok(entries.len())
    }
}
