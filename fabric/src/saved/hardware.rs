//! A model of hardware in a saved lab. All of it is there, so that a later release with other
//! standard models or other built-in profiles restores the same nodes.

use madlab_mad::wire::Flavor;
use serde::{Deserialize, Serialize};

use super::Restored;
use crate::{Hardware, Profile};

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct SavedHardware {
    data_vls: u8,
    mtu_bytes: u16,
    pkeys: u16,
    gids: u8,
    max_mad_bytes: u16,
    pcie_payload: u16,
    pcie_read_request: u16,
    firmware_version: String,
    board_id: String,
    strict_port_states: bool,
    split_devices: bool,
}

impl SavedHardware {
    pub fn save(hardware: &Hardware) -> Self {
        let &Hardware {
            data_vls,
            mtu,
            pkeys,
            gids,
            max_mad,
            pcie_payload,
            pcie_read_request,
            firmware_version,
            ref board_id,
            strict_port_states,
            split_devices,
        } = hardware;
        Self {
            data_vls,
            mtu_bytes: mtu.bytes() as u16,
            pkeys,
            gids,
            max_mad_bytes: max_mad.bytes() as u16,
            pcie_payload,
            pcie_read_request,
            firmware_version: firmware_version.to_string(),
            board_id: board_id.to_string(),
            strict_port_states,
            split_devices,
        }
    }

    /// It has to pass the checks of a profile.
    pub fn restore(self, flavor: Flavor) -> Restored<Hardware> {
        let profile = Profile {
            data_vls: Some(self.data_vls),
            mtu: Some(self.mtu_bytes),
            pkeys: Some(self.pkeys),
            gids: Some(self.gids),
            max_mad: Some(self.max_mad_bytes),
            pcie_payload: Some(self.pcie_payload),
            pcie_read_request: Some(self.pcie_read_request),
            fw_ver: Some(self.firmware_version),
            board_id: Some(self.board_id),
            strict_port_states: self.strict_port_states,
            split_devices: self.split_devices,
            ..Profile::default()
        };
        profile.check().map_err(|error| error.context("a model of hardware"))?;
        Ok(Hardware::of(flavor, &profile))
    }
}
