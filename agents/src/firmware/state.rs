//! What firmware remembers that the hardware has no use for.

use std::collections::BTreeMap;

use madlab_fabric::{Fabric, LinkChange, NodeId, PortId};
use madlab_mad::attr::{Speed, ib};
use madlab_mad::wire::{Attribute, Flavor, Gid, Guid, Lid, Record};
use madlab_mad::{DropReason, Time};
use madlab_umad::PortStatus;
use smallvec::SmallVec;

use super::PortFirmware;
use super::traps::{Trap, Traps};

/// What the firmware of every node of a fabric remembers. A port that has not been written to
/// takes one pointer.
#[derive(Debug)]
pub struct Firmware {
    ports: Vec<Option<Box<Settings>>>,
    defaults: Settings,
    /// The tables that are only stored and read back, by port, attribute and block.
    tables: BTreeMap<(PortId, u16, u32), Box<[u8]>>,
    pub(super) traps: Traps,
    pub(super) reports: Vec<Report>,
}

/// Something that the firmware's owner may want to know of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Report {
    /// What [`Firmware::status`] gives for this end port, or its GID table, may have changed.
    Changed(PortId),
    /// This port refused a MAD without an answer.
    Refused(PortId, DropReason),
}

#[derive(Clone, Debug, Default)]
pub(super) struct Settings {
    /// The last PortInfo that was set, for the fields that are only read back.
    pub port_info: SmallVec<[u8; 64]>,
    pub m_key: u64,
    pub m_key_protection: u8,
    /// In seconds.
    pub m_key_lease: u16,
    pub lease_ends: Option<Time>,
    pub gid_prefix: u64,
    pub sm_lid: Lid,
    pub sm_sl: u8,
    pub subnet_timeout: u8,
    pub m_key_violations: u16,
    pub p_key_violations: u16,
    pub is_sm: bool,
    /// On a switch's port 0: whether a link has gone up or down since this was cleared.
    pub port_state_change: bool,
    pub configuration_started: bool,
    pub neighbor_normal: bool,
}

impl Firmware {
    /// The firmware of a fabric that has just been switched on.
    pub fn new(fabric: &Fabric) -> Self {
        let defaults = Settings {
            gid_prefix: Gid::DEFAULT_PREFIX,
            subnet_timeout: 18,
            port_state_change: true,
            ..Settings::default()
        };
        Self {
            ports: vec![None; fabric.port_slots()],
            defaults,
            tables: BTreeMap::new(),
            traps: Traps::default(),
            reports: Vec::new(),
        }
    }

    #[inline]
    pub(super) fn settings(&self, port: PortId) -> &Settings {
        self.ports[port.index()].as_deref().unwrap_or(&self.defaults)
    }

    pub(super) fn settings_mut(&mut self, port: PortId) -> &mut Settings {
        self.ports[port.index()].get_or_insert_with(|| Box::new(self.defaults.clone()))
    }

    /// A stored block, which is empty until it is written.
    pub(super) fn table(&self, port: PortId, id: u16, block: u32) -> &[u8] {
        self.tables.get(&(port, id, block)).map_or(&[], |bytes| bytes)
    }

    pub(super) fn store(&mut self, port: PortId, id: u16, block: u32, bytes: &[u8]) {
        self.tables.insert((port, id, block), bytes.into());
    }

    /// Carries out a Get or Set of a block that is all zero until it is written.
    pub(super) fn exchange(&mut self, key: (PortId, u16, u32), set: bool, data: &mut [u8]) {
        match (set, self.tables.get(&key)) {
            (true, _) if data.iter().all(|&byte| byte == 0) => _ = self.tables.remove(&key),
            (true, _) => _ = self.tables.insert(key, (*data).into()),
            (false, Some(stored)) => data.copy_from_slice(stored),
            (false, None) => data.fill(0),
        }
    }

    /// Whether [`Firmware::take_report`] would give one.
    #[inline]
    pub fn has_reports(&self) -> bool {
        !self.reports.is_empty()
    }

    /// The next thing that has happened, in no particular order.
    pub fn take_report(&mut self) -> Option<Report> {
        self.reports.pop()
    }

    /// Has a node forget all that it was told, as a restart does.
    pub fn reset(&mut self, fabric: &Fabric, node: NodeId) {
        for port in fabric[node].ports() {
            // That one is its host's to say, not the subnet manager's.
            let is_sm = self.settings(port).is_sm;
            *self.settings_mut(port) = Settings { is_sm, ..self.defaults.clone() };
            let stored = self.tables.range((port, 0, 0)..=(port, u16::MAX, u32::MAX));
            for key in stored.map(|(&key, _)| key).collect::<Vec<_>>() {
                self.tables.remove(&key);
            }
        }
        self.reports.extend(fabric[node].end_ports().map(Report::Changed));
    }

    /// An entry of an end port's GID table.
    pub fn gid(&self, fabric: &Fabric, port: PortId, index: u8) -> Option<Gid> {
        let guid = match index {
            0 => fabric[port].guid,
            _ => {
                let block = ib::GuidInfo::from_bytes(self.table(
                    port,
                    ib::GuidInfo::ID,
                    u32::from(index / 8),
                ));
                Some(block.guids()[usize::from(index % 8)]).filter(|&guid| guid != Guid(0))?
            }
        };
        Some(Gid::new(self.settings(port).gid_prefix, guid))
    }

    /// What an end port's host knows of it.
    pub fn status(&self, fabric: &Fabric, id: PortId) -> PortStatus {
        let (port, settings) = (&fabric[id], self.settings(id));
        let mut status = PortStatus::default();
        (status.state, status.physical_state) = (port.state, port.physical_state());
        (status.lid, status.lmc) = (port.lid, port.lmc);
        (status.sm_lid, status.sm_sl) = (settings.sm_lid, settings.sm_sl);
        status.gid = Gid::new(settings.gid_prefix, port.guid);
        status.rate = Some(port.rate());
        status.capability_mask = self.capabilities(fabric, id);
        status.pkeys = fabric.pkeys(id).into();
        status
    }

    /// An end port's CapabilityMask.
    pub(super) fn capabilities(&self, fabric: &Fabric, port: PortId) -> u32 {
        const TRAPS: u32 = 1 << 3;
        const AUTOMATIC_MIGRATION: u32 = 1 << 5;
        const SL_MAPPING: u32 = 1 << 6;
        const LED_INFO: u32 = 1 << 9;
        const SYSTEM_IMAGE_GUID: u32 = 1 << 11;
        const CONNECTION_MANAGEMENT: u32 = 1 << 16;
        const CAPABILITY_NOTICE: u32 = 1 << 22;
        const CLIENT_REREGISTRATION: u32 = 1 << 25;
        const MULTICAST_FDB_TOP: u32 = 1 << 30;
        let node = fabric.node_of(port);
        let bit = |mask: u32, present: bool| if present { mask } else { 0 };
        let hardware = match fabric.flavor() {
            Flavor::Opa => AUTOMATIC_MIGRATION | CONNECTION_MANAGEMENT,
            _ => {
                let speed = node.best_rate.speed;
                (TRAPS | SL_MAPPING | LED_INFO | SYSTEM_IMAGE_GUID)
                    | if node.is_switch() { MULTICAST_FDB_TOP } else { CLIENT_REREGISTRATION }
                    | bit(ib::PortInfo::HAS_EXTENDED_SPEEDS, speed >= Speed::Fdr)
                    | bit(ib::PortInfo::HAS_CAPABILITY_MASK2, speed >= Speed::Hdr)
            }
        };
        hardware | CAPABILITY_NOTICE | bit(ib::PortInfo::IS_SM, self.settings(port).is_sm)
    }
}

impl PortFirmware<'_> {
    /// Says whether a subnet manager runs on this port, which the present one is told in a trap.
    pub fn set_is_sm(&mut self, is_sm: bool) {
        self.firmware.settings_mut(self.port).is_sm = is_sm;
        self.firmware.reports.push(Report::Changed(self.port));
        self.raise(Trap::CapabilitiesChanged);
    }

    /// Reacts to a link of this end port's node that has gone up or down.
    pub fn link_changed(&mut self, change: LinkChange) {
        if self.fabric.flavor() == Flavor::Opa && !change.up {
            let settings = self.firmware.settings_mut(change.port);
            (settings.configuration_started, settings.neighbor_normal) = (false, false);
        }
        if self.node().is_switch() {
            self.firmware.settings_mut(self.port).port_state_change = true;
            self.raise(Trap::LinkChanged);
        } else {
            self.firmware.reports.push(Report::Changed(self.port));
        }
    }
}
