//! What a port's PortInfo was last set to, in a saved lab.

use madlab_fabric::saved::{Restored, SavedPortId, SavedTime, is_default, require};
use madlab_fabric::{Fabric, PortId};
use madlab_mad::wire::{Lid, MadSize};
use serde::{Deserialize, Serialize};

use crate::firmware::state::Settings;

/// SubnetTimeOut and Omni-Path's MasterSMSL have five bits.
const MAX_OF_FIVE_BITS: u8 = 31;
const MAX_PROTECT_BITS: u8 = 3;

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct SavedSettings<'a> {
    port: SavedPortId,
    /// The last PortInfo that was set, for the fields that are only read back.
    #[serde(default, with = "serde_bytes", skip_serializing_if = "is_default")]
    port_info: &'a [u8],
    gid_prefix: u64,
    subnet_timeout: u8,
    #[serde(default, skip_serializing_if = "is_default")]
    m_key: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    m_key_protect_bits: u8,
    #[serde(default, skip_serializing_if = "is_default")]
    m_key_lease_period: u16,
    #[serde(default, skip_serializing_if = "is_default")]
    m_key_lease_end: Option<SavedTime>,
    #[serde(default, skip_serializing_if = "is_default")]
    sm_lid: u16,
    #[serde(default, skip_serializing_if = "is_default")]
    sm_sl: u8,
    #[serde(default, skip_serializing_if = "is_default")]
    m_key_violations: u16,
    #[serde(default, skip_serializing_if = "is_default")]
    p_key_violations: u16,
    #[serde(default, skip_serializing_if = "is_default")]
    is_sm: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    reregistrations: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    port_state_change: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    configuration_started: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    neighbor_normal: bool,
}

impl<'a> SavedSettings<'a> {
    pub fn save(port: SavedPortId, settings: &'a Settings) -> Self {
        let &Settings {
            ref port_info,
            m_key,
            m_key_protect_bits,
            m_key_lease_period,
            m_key_lease_end,
            gid_prefix,
            sm_lid,
            sm_sl,
            subnet_timeout,
            m_key_violations,
            p_key_violations,
            is_sm,
            reregistrations,
            port_state_change,
            configuration_started,
            neighbor_normal,
        } = settings;
        Self {
            port,
            port_info,
            gid_prefix,
            subnet_timeout,
            m_key,
            m_key_protect_bits,
            m_key_lease_period,
            m_key_lease_end: m_key_lease_end.map(Into::into),
            sm_lid: sm_lid.0,
            sm_sl,
            m_key_violations,
            p_key_violations,
            is_sm,
            reregistrations,
            port_state_change,
            configuration_started,
            neighbor_normal,
        }
    }

    pub fn restore(self, fabric: &Fabric) -> Restored<(PortId, Settings)> {
        let fits = self.port_info.len() <= MadSize::Jumbo.bytes()
            && self.sm_lid <= Lid::MAX_UNICAST.0
            && self.sm_sl <= MAX_OF_FIVE_BITS
            && self.subnet_timeout <= MAX_OF_FIVE_BITS
            && self.m_key_protect_bits <= MAX_PROTECT_BITS;
        require(fits, "a port has a setting that does not fit its PortInfo")?;
        let settings = Settings {
            port_info: self.port_info.into(),
            m_key: self.m_key,
            m_key_protect_bits: self.m_key_protect_bits,
            m_key_lease_period: self.m_key_lease_period,
            m_key_lease_end: self.m_key_lease_end.map(Into::into),
            gid_prefix: self.gid_prefix,
            sm_lid: Lid(self.sm_lid),
            sm_sl: self.sm_sl,
            subnet_timeout: self.subnet_timeout,
            m_key_violations: self.m_key_violations,
            p_key_violations: self.p_key_violations,
            is_sm: self.is_sm,
            reregistrations: self.reregistrations,
            port_state_change: self.port_state_change,
            configuration_started: self.configuration_started,
            neighbor_normal: self.neighbor_normal,
        };
        Ok((self.port.restore(fabric)?, settings))
    }
}
