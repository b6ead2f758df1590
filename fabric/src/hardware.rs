//! What a node can do.

use std::fmt;

use madlab_mad::attr::Mtu;
use madlab_mad::wire::{Flavor, MadSize};

use crate::Profile;

/// The capabilities that a node reports, and that its ports hold a subnet manager to.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Hardware {
    /// Data virtual lanes: 1, 2, 4, 8 or 15.
    pub data_vls: u8,
    /// The largest payload.
    pub mtu: Mtu,
    /// Entries in an end port's P_Key table.
    pub pkeys: u16,
    /// Entries in an end port's GID table.
    pub gids: u8,
    /// The largest MAD that an end port takes.
    pub max_mad: MadSize,
    /// The most bytes in one PCIe transaction.
    pub pcie_payload: u16,
    /// The most bytes that one PCIe read asks for.
    pub pcie_read_request: u16,
    /// The version of its firmware.
    pub firmware_version: FirmwareVersion,
    /// Its board id, which NVIDIA calls the PSID: up to 64 characters of printable ASCII.
    pub board_id: Box<str>,
    /// Whether it refuses a Set of PortInfo that writes back a physical state such as LinkUp.
    pub strict_port_states: bool,
    /// Whether its host has QP0 and QP1 on two devices.
    pub split_devices: bool,
}

/// A firmware's version, which is written as `16.35.2000`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FirmwareVersion {
    /// The first number. In NVIDIA's firmware it stands for the chip.
    pub major: u16,
    /// The second number.
    pub minor: u16,
    /// The third number.
    pub sub_minor: u16,
    /// The least digits that the third is written with. mlx5 has four, as in `14.32.0012`.
    digits: u8,
}

impl FirmwareVersion {
    const fn new(major: u16, minor: u16, sub_minor: u16) -> Self {
        Self { major, minor, sub_minor, digits: 1 }
    }

    pub(crate) fn parse(text: &str) -> Option<Self> {
        let mut numbers = text.splitn(3, '.').map(str::parse);
        let mut next = || numbers.next()?.ok();
        let last = text.rsplit('.').next()?;
        let digits = if last.starts_with('0') { last.len().min(5) as u8 } else { 1 };
        Some(Self { digits, ..Self::new(next()?, next()?, next()?) })
    }
}

impl fmt::Display for FirmwareVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { major, minor, sub_minor, digits } = *self;
        write!(f, "{major}.{minor}.{sub_minor:0digits$}", digits = digits.into())
    }
}

/// The framing and header of a PCIe transaction.
const TRANSACTION_OVERHEAD: usize = 24;
/// The pieces in which a PCIe read comes back are no larger than this.
const COMPLETION_BOUNDARY: u16 = 128;

impl Hardware {
    /// A model of the bytes that a message takes on the PCIe bus. The adapter reads what it sends,
    /// by requests and completions, and writes what it receives.
    #[inline]
    pub fn pcie_bytes(&self, len: usize, sending: bool) -> u64 {
        // The sizes are powers of two.
        let pieces = |size: u16| (len + usize::from(size) - 1) >> size.trailing_zeros();
        let transactions = match sending {
            true => {
                pieces(self.pcie_read_request) + pieces(self.pcie_payload.min(COMPLETION_BOUNDARY))
            }
            false => pieces(self.pcie_payload),
        };
        (len + transactions * TRANSACTION_OVERHEAD) as u64
    }

    /// What a node with this profile has.
    pub(crate) fn of(flavor: Flavor, profile: &Profile) -> Self {
        let standard = if profile.switch {
            Self::standard_switch(flavor)
        } else {
            Self::standard_host(flavor)
        };
        Self {
            data_vls: profile.data_vls.unwrap_or(standard.data_vls),
            // InfiniBand has no code for Omni-Path's larger ones.
            mtu: profile.mtu_code().unwrap_or(standard.mtu).min(standard.mtu),
            pkeys: profile.pkeys.unwrap_or(standard.pkeys),
            gids: profile.gids.unwrap_or(standard.gids),
            max_mad: profile.mad_size().unwrap_or(standard.max_mad),
            pcie_payload: profile.pcie_payload.unwrap_or(standard.pcie_payload),
            pcie_read_request: profile.pcie_read_request.unwrap_or(standard.pcie_read_request),
            firmware_version: profile.firmware_version().unwrap_or(standard.firmware_version),
            board_id: profile.board_id.as_deref().map_or(standard.board_id, Into::into),
            strict_port_states: profile.strict_port_states,
            split_devices: profile.split_devices,
        }
    }

    /// What a host has unless it is given a profile.
    pub(crate) fn standard_host(flavor: Flavor) -> Self {
        let (mtu, pkeys) = if flavor == Flavor::Opa { (Mtu::B10240, 16) } else { (Mtu::B4096, 64) };
        let (firmware_version, board_id) = if flavor == Flavor::Opa {
            let board_id = "Cornelis Omni-Path Host Fabric Interface Adapter 100 Series";
            (FirmwareVersion::new(1, 27, 0), board_id)
        } else {
            (FirmwareVersion::new(16, 35, 2000), "MT_0000000008")
        };
        Self {
            data_vls: 8,
            mtu,
            pkeys,
            gids: 32,
            max_mad: MadSize::of(flavor, flavor.base_version()),
            pcie_payload: 256,
            pcie_read_request: 512,
            firmware_version,
            board_id: board_id.into(),
            strict_port_states: false,
            split_devices: false,
        }
    }

    /// What a switch has unless it is given a profile.
    pub(crate) fn standard_switch(flavor: Flavor) -> Self {
        let (pkeys, firmware_version, board_id) = if flavor == Flavor::Opa {
            (32, FirmwareVersion::new(10, 8, 4), "Omni-Path Edge Switch 100 Series")
        } else {
            (8, FirmwareVersion::new(15, 2008, 3328), "MT_2630110032")
        };
        let board_id = board_id.into();
        Self { pkeys, gids: 1, firmware_version, board_id, ..Self::standard_host(flavor) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_profile_changes_only_what_it_names() {
        let hardware = Hardware::of(Flavor::Ib, &Profile::from_toml("gids = 4").unwrap());
        assert_eq!(hardware, Hardware { gids: 4, ..Hardware::standard_host(Flavor::Ib) });
    }

    #[test]
    fn the_firmware_version_and_the_board_id_come_from_the_profile() {
        let profile = Profile::from_toml("fw_ver = '20.39.1002'\nboard_id = 'X1'").unwrap();
        let Hardware { firmware_version, board_id, .. } = Hardware::of(Flavor::Ib, &profile);
        assert_eq!((firmware_version, &*board_id), (FirmwareVersion::new(20, 39, 1002), "X1"));
    }

    #[test]
    fn a_firmware_version_keeps_the_zeros_before_its_third_number() {
        for text in ["14.32.0012", "1.27.0", "2.7.700"] {
            assert_eq!(FirmwareVersion::parse(text).unwrap().to_string(), text);
        }
    }

    #[test]
    fn an_omni_path_mtu_is_cut_down_on_infiniband() {
        let profile = Profile::from_toml("mtu = 10240").unwrap();
        assert_eq!(Hardware::of(Flavor::Ib, &profile).mtu, Mtu::B4096);
    }

    #[test]
    fn a_mad_takes_three_pcie_transactions_to_send_and_one_to_receive() {
        let hardware = Hardware::standard_host(Flavor::Ib);
        let bytes = [true, false].map(|sending| hardware.pcie_bytes(256, sending));
        assert_eq!(bytes, [256 + 3 * 24, 256 + 24]);
    }
}
