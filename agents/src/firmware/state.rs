//! What the firmware remembers, apart from the settings that the hardware acts on.

use std::collections::BTreeMap;

use madlab_fabric::{Fabric, NodeId, PortId};
use madlab_mad::attr::ib;
use madlab_mad::wire::{Gid, Guid, Header, Lid};
use madlab_mad::{DropReason, Time};
use madlab_umad::PortStatus;
use smallvec::SmallVec;

use super::answers::StoredAnswers;
use super::blocks::Blocks;
use super::capabilities::capability_mask;
use super::ib::congestion_key::CcKey;
use super::ib::performance_samples::Samples;
use super::open_traps::OpenTraps;

/// The state of the firmware of every node of a fabric. It is plain data, and a port that has not
/// been written to takes one pointer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Firmware {
    /// By [`PortId::index`].
    pub(super) ports: Vec<Option<Box<Settings>>>,
    pub(super) defaults: Settings,
    /// What users have given nodes to answer with.
    pub answers: StoredAnswers,
    pub(super) blocks: Blocks,
    pub(super) traps: OpenTraps,
    /// When each node that has been restarted last was.
    pub(super) restarts: BTreeMap<NodeId, Time>,
    /// The CC_Key of each end port that has been given one.
    pub(super) cc_keys: BTreeMap<PortId, CcKey>,
    pub(super) samples: Samples,
    pub(super) reports: Vec<Report>,
}

/// Something that the firmware tells its owner.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Report {
    /// What [`Firmware::status`] gives for this end port, its GID table, or its count of
    /// reregistrations may have changed.
    Changed(PortId),
    /// The request with this header was dropped without a response.
    Refused(Header, DropReason),
    /// What [`Fabric::next_link_event`] gives for this port may have changed.
    LinkEventMoved(PortId),
}

/// What a port's PortInfo was last set to, and what has happened there since.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Settings {
    /// The last PortInfo that was set, for the fields that are only read back.
    pub port_info: SmallVec<[u8; 64]>,
    pub m_key: u64,
    pub m_key_protect_bits: u8,
    /// In seconds.
    pub m_key_lease_period: u16,
    /// The lease starts to run out at the first SMP with a wrong M_Key.
    pub m_key_lease_end: Option<Time>,
    pub gid_prefix: u64,
    pub sm_lid: Lid,
    pub sm_sl: u8,
    pub subnet_timeout: u8,
    pub m_key_violations: u16,
    pub p_key_violations: u16,
    pub is_sm: bool,
    /// How often a manager has set ClientReregister.
    pub reregistrations: u32,
    /// On a switch's port 0: whether a link has gone up or down since this was cleared.
    pub port_state_change: bool,
    /// Omni-Path's IsSMConfigurationStarted.
    pub configuration_started: bool,
    /// Omni-Path's NeighborNormal: the port at the other end is Armed or Active.
    pub neighbor_normal: bool,
}

impl Settings {
    /// A Set of PortInfo can clear a count of violations, but not give it another value.
    pub fn clear_violations(&mut self, m_key_count: u16, p_key_count: u16) {
        if m_key_count == 0 {
            self.m_key_violations = 0;
        }
        if p_key_count == 0 {
            self.p_key_violations = 0;
        }
    }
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
            answers: StoredAnswers::default(),
            blocks: Blocks::default(),
            traps: OpenTraps::default(),
            restarts: BTreeMap::new(),
            cc_keys: BTreeMap::new(),
            samples: Samples::default(),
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

    /// Whether [`Firmware::take_report`] would give one.
    #[inline]
    pub fn has_reports(&self) -> bool {
        !self.reports.is_empty()
    }

    /// The next thing that has happened, in no particular order.
    pub fn take_report(&mut self) -> Option<Report> {
        self.reports.pop()
    }

    /// Makes a node forget all that it was told, as a restart does.
    pub fn reset(&mut self, fabric: &Fabric, node: NodeId, now: Time) {
        self.restarts.insert(node, now);
        for port in fabric[node].ports() {
            // These belong to the host's software, which keeps running.
            let Settings { is_sm, reregistrations, .. } = *self.settings(port);
            *self.settings_mut(port) = Settings { is_sm, reregistrations, ..self.defaults.clone() };
            self.blocks.clear(port);
            self.cc_keys.remove(&port);
            self.samples.forget(port);
        }
        self.reports.extend(fabric[node].end_ports().map(Report::Changed));
    }

    /// An entry of an end port's GID table, unless it is empty.
    pub fn gid(&self, fabric: &Fabric, port: PortId, index: u8) -> Option<Gid> {
        let guid = if index == 0 {
            fabric[port].guid
        } else {
            let block: ib::GuidInfo = self.blocks.attribute(port, u32::from(index / 8));
            Some(block.guids()[usize::from(index % 8)]).filter(|&guid| guid != Guid(0))?
        };
        Some(Gid::new(self.settings(port).gid_prefix, guid))
    }

    /// What an end port's host knows of it.
    pub fn status(&self, fabric: &Fabric, id: PortId) -> PortStatus {
        let (port, settings) = (&fabric[id], self.settings(id));
        let mut status = PortStatus::default();
        status.node_guid = fabric.node_of(id).guid;
        status.state = port.state;
        status.physical_state = port.physical_state();
        status.lid = port.lid;
        status.lmc = port.lmc;
        status.sm_lid = settings.sm_lid;
        status.sm_sl = settings.sm_sl;
        status.gid = Gid::new(settings.gid_prefix, port.guid);
        status.rate = Some(port.rate());
        status.capability_mask = self.capability_mask(fabric, id);
        status.pkeys = fabric.pkeys(id).into();
        status
    }

    /// An end port's MasterSMLID.
    pub fn sm_lid(&self, port: PortId) -> Lid {
        self.settings(port).sm_lid
    }

    /// Sets IsSM on this port and clears it on all others, as it is when a saved lab starts. To the
    /// subnet that is no change, so no trap is raised.
    pub fn set_only_sm(&mut self, port: Option<PortId>) {
        self.ports.iter_mut().flatten().for_each(|settings| settings.is_sm = false);
        if let Some(port) = port {
            self.settings_mut(port).is_sm = true;
        }
    }

    /// Leaves every port without an M_Key.
    pub fn forget_m_keys(&mut self) {
        self.ports.iter_mut().flatten().for_each(|settings| settings.m_key = 0);
    }

    /// An end port's SubnetTimeOut.
    pub fn subnet_timeout(&self, port: PortId) -> u8 {
        self.settings(port).subnet_timeout
    }

    /// An end port's P_KeyViolations.
    pub fn p_key_violations(&self, port: PortId) -> u16 {
        self.settings(port).p_key_violations
    }

    /// How often a manager has set an end port's ClientReregister. Each time is an event for its host.
    pub fn reregistrations(&self, port: PortId) -> u32 {
        self.settings(port).reregistrations
    }

    /// An end port's CapabilityMask.
    pub(super) fn capability_mask(&self, fabric: &Fabric, port: PortId) -> u32 {
        let is_sm = if self.settings(port).is_sm { ib::PortInfo::IS_SM } else { 0 };
        capability_mask(fabric.flavor(), fabric.node_of(port)) | is_sm
    }
}
