//! Models of adapter: built in, from TOML, or as a ConnectX describes itself.

use std::io::Read;
use std::path::Path;

use madlab_mad::attr::{Mtu, Rate, RateMask, Rates, Speed};
use madlab_mad::wire::{MadSize, printable};
use serde::{Deserialize, Serialize};

use crate::InputError;

const QUERY_DEV_CAP_BYTES: usize = 256;
const MAX_FILE_BYTES: u64 = 1 << 20;

const BUILT_IN: [(&str, &str); 5] = [
    ("infinihost-iii", include_str!("../profiles/infinihost-iii.toml")),
    ("connectx", include_str!("../profiles/connectx.toml")),
    ("connectx-2k", include_str!("../profiles/connectx-2k.toml")),
    ("connectx-7", include_str!("../profiles/connectx-7.toml")),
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
}

impl Profile {
    /// The built-in profile of this name, or else the file: TOML, or the 256 bytes of a
    /// ConnectX's `QUERY_DEV_CAP`, in binary or hex.
    pub fn load(name: &str) -> Result<Self, InputError> {
        if let Some((_, text)) = BUILT_IN.iter().find(|(own, _)| own.eq_ignore_ascii_case(name)) {
            return Self::from_toml(text);
        }
        let refuse = |cause: String| InputError(format!("{}: {cause}", printable(name)));
        let mut bytes = Vec::new();
        let read = std::fs::File::open(Path::new(name))
            .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes));
        read.map_err(|error| {
            refuse(format!(
                "{error}; the built-in profiles are {}",
                BUILT_IN.map(|(name, _)| name).join(", ")
            ))
        })?;
        if bytes.len() as u64 > MAX_FILE_BYTES {
            return Err(refuse(format!("a profile holds up to {MAX_FILE_BYTES} bytes")));
        }
        let text = encoding_rs::UTF_8.decode(&bytes).0;
        let words = text
            .lines()
            .flat_map(|line| line.split('#').next())
            .flat_map(|line| line.split([' ', '\t', ',']));
        let digits =
            words.map(|word| word.to_ascii_lowercase().replacen("0x", "", 1)).collect::<String>();
        match hex::decode(digits) {
            _ if text.contains('\0') => Self::from_query_dev_cap(&bytes),
            Ok(block) if !block.is_empty() => Self::from_query_dev_cap(&block),
            _ => Self::from_toml(&text),
        }
        .map_err(|error| refuse(error.0))
    }

    /// Reads TOML whose keys are this type's fields.
    pub fn from_toml(text: &str) -> Result<Self, InputError> {
        let profile: Self = toml::from_str(text).map_err(|error| {
            let line = error.span().map_or(1, |span| {
                text.bytes().take(span.start).filter(|&byte| byte == b'\n').count() + 1
            });
            InputError(format!("line {line}: {}", printable(error.message())))
        })?;
        profile.check().map(|()| profile)
    }

    /// Reads the block in which ConnectX firmware describes itself.
    pub fn from_query_dev_cap(block: &[u8]) -> Result<Self, InputError> {
        if block.len() != QUERY_DEV_CAP_BYTES {
            return Err(InputError(format!(
                "a QUERY_DEV_CAP block has {QUERY_DEV_CAP_BYTES} bytes, not {}",
                block.len()
            )));
        }
        let (high, low) = (|at: usize| block[at] >> 4, |at: usize| block[at] & 0xf);
        // The block does not give the speed, which stays the cable's.
        let rate = Rates::from(Rate { lanes: 1, speed: Speed::Xdr })
            .with_mask(RateMask::IB_WIDTH, low(0x36))
            .best();
        let profile = Self {
            vendor: Some(0x2c9),
            ports: Some(low(0x37)),
            rate: rate.map(|rate| rate.to_string()),
            data_vls: Some(high(0x37)),
            mtu: Some(Mtu(high(0x36)).bytes() as u16),
            pkeys: Some(1 << low(0x3f)),
            gids: Some(1u8.checked_shl(low(0x3b).into()).unwrap_or(u8::MAX)),
            max_mad: Some(256),
            ack_delay: Some(block[0x35] & 0x1f),
            ..Self::default()
        };
        profile.check().map(|()| profile)
    }

    /// It as TOML.
    pub fn to_toml(&self) -> String {
        toml::to_string(self).unwrap_or_default()
    }

    pub(crate) fn best_rate(&self) -> Option<Rate> {
        self.rate.as_ref()?.parse().ok()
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
            (self.gids != Some(0), "gids runs from 1 to 255"),
            (self.max_mad.is_none() || self.mad_size().is_some(), "max_mad is 256 or 2048"),
            (self.ack_delay.is_none_or(|delay| delay < 32), "ack_delay runs from 0 to 31"),
            (
                [self.pcie_payload, self.pcie_read_request].into_iter().flatten().all(bus_size),
                "a PCIe size is a power of two from 128 to 4096",
            ),
        ];
        rules
            .iter()
            .find(|(holds, _)| !holds)
            .map_or(Ok(()), |(_, rule)| Err(InputError((*rule).into())))
    }
}
