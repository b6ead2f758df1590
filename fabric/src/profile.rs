//! Models of adapter: built in, from TOML, or as a ConnectX describes itself.

use std::io::Read;
use std::path::Path;

use madlab_mad::attr::{Mtu, Rate, RateMask, Rates, Speed};
use madlab_mad::wire::{MadSize, Record, record};
use serde::{Deserialize, Serialize};

use crate::InputErrorKind::{InvalidValue, Limit, Syntax};
use crate::{FirmwareVersion, InputError};

const MAX_FILE_BYTES: u64 = 1 << 20;
/// The longest board id that one of Linux's drivers shows.
const MAX_BOARD_ID_BYTES: usize = 64;

const BUILT_IN: [(&str, &str); 7] = [
    ("infinihost-iii", include_str!("../profiles/infinihost-iii.toml")),
    ("connectx", include_str!("../profiles/connectx.toml")),
    ("connectx-2k", include_str!("../profiles/connectx-2k.toml")),
    ("connectx-7", include_str!("../profiles/connectx-7.toml")),
    ("connectx-8", include_str!("../profiles/connectx-8.toml")),
    ("qib", include_str!("../profiles/qib.toml")),
    ("omni-path-hfi", include_str!("../profiles/omni-path-hfi.toml")),
];

/// What a model of adapter or switch can do. What it leaves out stays as the lab has it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Profile {
    /// Whether it is for switches, and not for hosts.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub switch: bool,
    /// Its maker's OUI.
    pub vendor: Option<u32>,
    /// Its maker's number for it.
    pub device: Option<u16>,
    /// How many ports it has.
    pub ports: Option<u8>,
    /// Its greatest width and highest speed, such as `4xDDR`.
    pub rate: Option<String>,
    /// Its data lanes: 1, 2, 4, 8 or 15.
    pub data_vls: Option<u8>,
    /// Its largest payload, in bytes.
    pub mtu: Option<u16>,
    /// The entries of its P_Key table.
    pub pkeys: Option<u16>,
    /// The entries of its GID table.
    pub gids: Option<u8>,
    /// Its largest MAD: 256 or 2048.
    pub max_mad: Option<u16>,
    /// Its local ACK delay, which no MAD shows.
    pub ack_delay: Option<u8>,
    /// The most bytes in one PCIe transaction.
    pub pcie_payload: Option<u16>,
    /// The most bytes that one PCIe read asks for.
    pub pcie_read_request: Option<u16>,
    /// Its firmware's version, such as `16.35.2000`.
    pub fw_ver: Option<String>,
    /// Its board id, which NVIDIA calls the PSID.
    pub board_id: Option<String>,
    /// Whether it refuses a Set of PortInfo that writes back a physical state such as LinkUp, as
    /// Linux's `qib` driver does.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub strict_port_states: bool,
    /// Whether a host shows it as two devices, as Linux does an XDR adapter: an SMI device that
    /// has only QP0, and a GSI device that has only QP1.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub split_devices: bool,
}

record! {
    /// The part that concerns MADs of what a ConnectX answers to the command QUERY_DEV_CAP.
    DeviceCapabilities, 256 bytes {
        ack_delay "local_ca_ack_delay": u8 @ 427 + 5,
        max_mtu "max_mtu": u8 @ 432 + 4,
        widths "max_port_width": u8 @ 436 + 4,
        data_vls "max_vl": u8 @ 440 + 4,
        ports "num_ports": u8 @ 444 + 4,
        log_gids "log_max_gid": u8 @ 476 + 4,
        log_pkeys "log_max_pkey": u8 @ 508 + 4,
    }
}

impl Profile {
    /// The built-in profile of this name, or else the file: TOML, or the 256 bytes of a
    /// ConnectX's `QUERY_DEV_CAP`, in binary or hex.
    pub fn load(name: &str) -> Result<Self, InputError> {
        match BUILT_IN.iter().find(|(own, _)| own.eq_ignore_ascii_case(name)) {
            Some((_, text)) => Self::from_toml(text),
            None => Self::from_file(name.as_ref()).map_err(|error| error.in_file(name.as_ref())),
        }
    }

    fn from_file(path: &Path) -> Result<Self, InputError> {
        let mut bytes = Vec::new();
        let read = std::fs::File::open(path)
            .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes));
        if let Err(error) = read {
            let names = BUILT_IN.map(|(name, _)| name).join(", ");
            return Err(InputError::io(error).advise(&format!("the built-in profiles are {names}")));
        }
        if bytes.len() as u64 > MAX_FILE_BYTES {
            let cause = format!("a profile holds up to {MAX_FILE_BYTES} bytes");
            return Err(InputError::new(Limit, cause));
        }
        let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
        if text.contains('\0') {
            Self::from_query_dev_cap(&bytes)
        } else if let Some(block) = from_hex(&text) {
            Self::from_query_dev_cap(&block)
        } else {
            Self::from_toml(&text)
        }
    }

    /// Reads TOML whose keys are this type's fields.
    pub fn from_toml(text: &str) -> Result<Self, InputError> {
        let profile: Self = toml::from_str(text).map_err(|error| {
            let before = text.bytes().take(error.span().map_or(0, |span| span.start));
            let line = 1 + before.filter(|&byte| byte == b'\n').count();
            InputError::new(Syntax, error.message()).on_line(line)
        })?;
        profile.check().map(|()| profile)
    }

    /// Reads the block in which ConnectX firmware describes itself.
    pub fn from_query_dev_cap(block: &[u8]) -> Result<Self, InputError> {
        if block.len() != DeviceCapabilities::LAYOUT.size {
            let (expected, found) = (DeviceCapabilities::LAYOUT.size, block.len());
            let cause = format!("a QUERY_DEV_CAP block has {expected} bytes, not {found}");
            return Err(InputError::new(Syntax, cause));
        }
        let device = DeviceCapabilities::from_bytes(block);
        // The block does not give the speed, which stays the cable's.
        let rate = Rates::from(Rate { lanes: 1, speed: Speed::Xdr })
            .with_mask(RateMask::IB_WIDTH, device.widths())
            .best();
        let profile = Self {
            vendor: Some(0x2c9),
            ports: Some(device.ports()),
            rate: rate.map(|rate| rate.to_string()),
            data_vls: Some(device.data_vls()),
            mtu: Some(Mtu(device.max_mtu()).bytes() as u16),
            pkeys: Some(1 << device.log_pkeys()),
            gids: Some(1u8.checked_shl(device.log_gids().into()).unwrap_or(u8::MAX)),
            max_mad: Some(256),
            ack_delay: Some(device.ack_delay()),
            ..Self::default()
        };
        profile.check().map(|()| profile)
    }

    /// The profile as TOML.
    pub fn to_toml(&self) -> String {
        toml::to_string(self).unwrap_or_default()
    }

    pub(crate) fn best_rate(&self) -> Option<Rate> {
        self.rate.as_ref()?.parse().ok()
    }

    pub(crate) fn firmware_version(&self) -> Option<FirmwareVersion> {
        FirmwareVersion::parse(self.fw_ver.as_ref()?)
    }

    pub(crate) fn mtu_code(&self) -> Option<Mtu> {
        (1..=7).map(Mtu).find(|mtu| self.mtu.is_some_and(|bytes| mtu.bytes() == bytes.into()))
    }

    pub(crate) fn mad_size(&self) -> Option<MadSize> {
        [MadSize::Small, MadSize::Jumbo]
            .into_iter()
            .find(|size| self.max_mad.is_some_and(|bytes| size.bytes() == bytes.into()))
    }

    pub(crate) fn check(&self) -> Result<(), InputError> {
        let bus_size = |size: u16| size.is_power_of_two() && (128..=4096).contains(&size);
        let is_board_id = |id: &str| {
            (1..=MAX_BOARD_ID_BYTES).contains(&id.len())
                && id.bytes().all(|byte| byte == b' ' || byte.is_ascii_graphic())
        };
        let rules = [
            (self.vendor.is_none_or(|oui| oui >> 24 == 0), "vendor has 24 bits"),
            (self.ports.is_none_or(|ports| (1..=254).contains(&ports)), "ports runs from 1 to 254"),
            (
                self.rate.is_none() || self.best_rate().is_some(),
                "rate is a width and a speed, such as 4xEDR",
            ),
            (
                self.data_vls.is_none_or(|vls| [1, 2, 4, 8, 15].contains(&vls)),
                "data_vls is 1, 2, 4, 8 or 15",
            ),
            (
                self.mtu.is_none() || self.mtu_code().is_some(),
                "mtu is 256, 512, 1024, 2048, 4096, 8192 or 10240",
            ),
            (
                self.pkeys.is_none_or(|pkeys| (1..=2048).contains(&pkeys)),
                "pkeys runs from 1 to 2048",
            ),
            (!(self.switch && self.split_devices), "split_devices is for hosts, not for switches"),
            (self.gids != Some(0), "gids runs from 1 to 255"),
            (self.max_mad.is_none() || self.mad_size().is_some(), "max_mad is 256 or 2048"),
            (self.ack_delay.is_none_or(|delay| delay < 32), "ack_delay runs from 0 to 31"),
            (
                [self.pcie_payload, self.pcie_read_request].into_iter().flatten().all(bus_size),
                "a PCIe size is a power of two from 128 to 4096",
            ),
            (
                self.fw_ver.is_none() || self.firmware_version().is_some(),
                "fw_ver is three numbers up to 65535, such as 16.35.2000",
            ),
            (
                self.board_id.as_deref().is_none_or(is_board_id),
                "board_id has 1 to 64 printable ASCII characters",
            ),
        ];
        match rules.iter().find(|(holds, _)| !holds) {
            Some((_, rule)) => Err(InputError::new(InvalidValue, rule)),
            None => Ok(()),
        }
    }
}

/// The bytes that text spells in hex, with or without `0x`, commas and `#` comments.
fn from_hex(text: &str) -> Option<Vec<u8>> {
    let lines = text.lines().filter_map(|line| line.split('#').next());
    let words = lines.flat_map(|line| line.split([' ', '\t', ',']));
    let digits: String =
        words.map(|word| word.to_ascii_lowercase().replacen("0x", "", 1)).collect();
    hex::decode(digits).ok().filter(|bytes| !bytes.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::InputErrorKind;

    /// Two 4x ports with 8 VLs, an MTU of 2048, 32 GIDs and 128 P_Keys.
    fn block() -> [u8; 256] {
        let mut block = [0; 256];
        block[0x35..0x40].copy_from_slice(&[0x0f, 0x43, 0x82, 0, 0, 0, 5, 0, 0, 0, 7]);
        block
    }

    fn from_file(contents: impl AsRef<[u8]>) -> Result<Profile, InputError> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, contents).unwrap();
        Profile::load(file.path().to_str().unwrap())
    }

    #[test]
    fn every_built_in_profile_survives_being_written_as_toml() {
        for (name, _) in BUILT_IN {
            let profile = Profile::load(name).unwrap();
            assert_eq!(Profile::from_toml(&profile.to_toml()), Ok(profile));
        }
    }

    #[test]
    fn a_query_dev_cap_block_has_its_fields_where_the_driver_reads_them() {
        let expected = "vendor = 0x2c9\nports = 2\nrate = '4xXDR'\ndata_vls = 8\nmtu = 2048\n\
                        pkeys = 128\ngids = 32\nmax_mad = 256\nack_delay = 15";
        assert_eq!(Profile::from_query_dev_cap(&block()), Profile::from_toml(expected));
    }

    #[test]
    fn a_block_is_the_same_in_binary_and_in_hex() {
        let hex = block().map(|byte| format!("0x{byte:02X}")).join(", # a byte\r\n");
        assert_eq!(from_file(hex).unwrap(), from_file(block()).unwrap());
    }

    #[test]
    fn an_unknown_key_has_its_file_and_line() {
        let error = from_file("ports = 1\ncolour = 2").unwrap_err();
        assert_eq!((error.kind(), error.line(), error.file().is_some()), (Syntax, Some(2), true));
    }

    #[test]
    fn a_value_that_no_hardware_has_is_refused() {
        for toml in [
            "ports = 0",
            "data_vls = 3",
            "mtu = 1500",
            "rate = 'fast'",
            "pcie_payload = 100",
            "switch = true\nsplit_devices = true",
        ] {
            assert_eq!(Profile::from_toml(toml).unwrap_err().kind(), InvalidValue, "{toml}");
        }
    }

    #[test]
    fn a_firmware_version_has_three_numbers() {
        let is_valid = |version| Profile::from_toml(&format!("fw_ver = '{version}'")).is_ok();
        let versions = ["2.9.1000", "2.9", "2.9.1.0", "2.9.65536", "2.9.x", ""];
        assert_eq!(versions.map(is_valid), [true, false, false, false, false, false]);
    }

    #[test]
    fn a_board_id_is_one_short_line() {
        let is_valid = |id: &str| Profile::from_toml(&format!("board_id = {id:?}")).is_ok();
        let ids = ["MT_0000000008", "", "a\nb", &"x".repeat(65)];
        assert_eq!(ids.map(is_valid), [true, false, false, false]);
    }

    #[test]
    fn a_name_that_is_no_file_lists_the_built_in_profiles() {
        let error = Profile::load("connect-x").unwrap_err();
        assert_eq!(error.kind(), InputErrorKind::Io);
        assert!(error.to_string().contains("connectx-7"));
    }
}
