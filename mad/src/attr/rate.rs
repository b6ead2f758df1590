//! A link's width and speed, and the masks in which PortInfo spells them.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{ib, opa};
use crate::wire::ParseIdError;

/// The signalling rate of one lane. Omni-Path's 12.5 and 25 Gb/s count as FDR and EDR, as in Linux.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Speed {
    /// 2.5 Gb/s.
    Sdr,
    /// 5 Gb/s.
    Ddr,
    /// 10 Gb/s.
    Qdr,
    /// Mellanox's 10 Gb/s with FDR's encoding.
    Fdr10,
    /// 14 Gb/s.
    Fdr,
    /// 25 Gb/s.
    Edr,
    /// 50 Gb/s.
    Hdr,
    /// 100 Gb/s.
    Ndr,
    /// 200 Gb/s.
    Xdr,
}

/// Each speed with its name and its Mb/s, slowest first.
const SPEEDS: [(Speed, &str, u32); 9] = [
    (Speed::Sdr, "SDR", 2_500),
    (Speed::Ddr, "DDR", 5_000),
    (Speed::Qdr, "QDR", 10_000),
    (Speed::Fdr10, "FDR10", 10_000),
    (Speed::Fdr, "FDR", 14_000),
    (Speed::Edr, "EDR", 25_000),
    (Speed::Hdr, "HDR", 50_000),
    (Speed::Ndr, "NDR", 100_000),
    (Speed::Xdr, "XDR", 200_000),
];

/// A width and a speed, written `4xEDR`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Rate {
    /// The number of lanes.
    pub lanes: u8,
    /// The speed of each.
    pub speed: Speed,
}

/// The widths and speeds that a port supports, or has enabled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Rates {
    lanes: u16,
    speeds: u16,
}

/// One of the fields that spell widths or speeds as a mask.
#[derive(Clone, Copy, Debug)]
pub enum RateMask {
    /// The number of lanes that each bit stands for, lowest bit first.
    Width(&'static [u8]),
    /// The speed that each bit stands for, lowest bit first.
    Speed(&'static [Speed]),
}

impl RateMask {
    /// InfiniBand's LinkWidth fields.
    pub const IB_WIDTH: Self = Self::Width(&[1, 4, 8, 12, 2]);
    /// InfiniBand's LinkSpeed fields.
    pub const IB_SPEED: Self = Self::Speed(&[Speed::Sdr, Speed::Ddr, Speed::Qdr]);
    /// InfiniBand's LinkSpeedExt fields.
    pub const IB_EXTENDED: Self = Self::Speed(&[Speed::Fdr, Speed::Edr, Speed::Hdr, Speed::Ndr]);
    /// InfiniBand's LinkSpeedExt2 fields.
    pub const IB_EXTENDED2: Self = Self::Speed(&[Speed::Xdr]);
    /// The LinkSpeed fields of MlnxExtPortInfo.
    pub const MELLANOX: Self = Self::Speed(&[Speed::Fdr10]);
    /// Omni-Path's LinkWidth fields.
    pub const OPA_WIDTH: Self = Self::Width(&[1, 2, 3, 4]);
    /// Omni-Path's LinkSpeed fields.
    pub const OPA_SPEED: Self = Self::Speed(&[Speed::Fdr, Speed::Edr]);
}

impl Rates {
    /// What a port that can run at `best` supports.
    pub fn up_to(best: Rate) -> Self {
        let widths = [1, 4, 8, 12].into_iter().filter(|&lanes| lanes <= best.lanes);
        let two = u16::from(best.speed >= Speed::Hdr && best.lanes >= 2) << 2;
        let fdr10 = u16::from(best.speed != Speed::Fdr10) << Speed::Fdr10 as u16;
        Self {
            lanes: widths.fold(Self::from(best).lanes | two, |all, lanes| all | 1 << lanes),
            speeds: ((2 << best.speed as u16) - 1) & !fdr10,
        }
    }

    /// The widths, where bit n is n lanes, and the speeds, where bit 0 is SDR and the others follow
    /// as in [`Speed`]. Saved labs hold these.
    pub fn to_bits(self) -> (u16, u16) {
        (self.lanes, self.speeds)
    }

    /// The reverse, unless a speed is not known.
    pub fn from_bits(lanes: u16, speeds: u16) -> Option<Self> {
        (speeds >> SPEEDS.len() == 0).then_some(Self { lanes, speeds })
    }

    /// Those that both have.
    pub fn and(self, other: Self) -> Self {
        Self { lanes: self.lanes & other.lanes, speeds: self.speeds & other.speeds }
    }

    /// Those that either has.
    pub fn or(self, other: Self) -> Self {
        Self { lanes: self.lanes | other.lanes, speeds: self.speeds | other.speeds }
    }

    /// Those that are no wider and no faster than `limit`.
    pub fn within(self, limit: Rate) -> Self {
        let Self { lanes, speeds } = limit.into();
        self.and(Self { lanes: lanes | (lanes - 1), speeds: speeds | (speeds - 1) })
    }

    /// The widest and fastest, which a link trains to.
    pub fn best(self) -> Option<Rate> {
        let speed = SPEEDS[self.speeds.checked_ilog2()? as usize].0;
        Some(Rate { lanes: self.lanes.checked_ilog2()? as u8, speed })
    }

    /// The value of a field.
    #[inline]
    pub fn mask(self, field: RateMask) -> u8 {
        fn gather(set: u16, members: impl Iterator<Item = u8>) -> u8 {
            members.enumerate().fold(0, |mask, (bit, at)| mask | ((set >> at & 1) as u8) << bit)
        }
        match field {
            RateMask::Width(widths) => gather(self.lanes, widths.iter().copied()),
            RateMask::Speed(speeds) => gather(self.speeds, speeds.iter().map(|&speed| speed as u8)),
        }
    }

    /// These rates, with the ones that a field covers taken from `mask`.
    pub fn with_mask(mut self, field: RateMask, mask: u8) -> Self {
        fn scatter(set: &mut u16, members: impl Iterator<Item = u8>, mask: u8) {
            for (bit, at) in members.enumerate() {
                *set = *set & !(1 << at) | u16::from(mask >> bit & 1) << at;
            }
        }
        match field {
            RateMask::Width(widths) => scatter(&mut self.lanes, widths.iter().copied(), mask),
            RateMask::Speed(speeds) => {
                scatter(&mut self.speeds, speeds.iter().map(|&speed| speed as u8), mask);
            }
        }
        self
    }
}

impl From<Rate> for Rates {
    fn from(rate: Rate) -> Self {
        Self { lanes: 1 << rate.lanes.min(15), speeds: 1 << rate.speed as u16 }
    }
}

impl Rate {
    /// The rate of the whole link, in Mb/s.
    pub fn megabits(self) -> u32 {
        u32::from(self.lanes) * SPEEDS[self.speed as usize].2
    }

    /// The narrower width with the lower speed.
    pub fn lower(self, other: Self) -> Self {
        Self { lanes: self.lanes.min(other.lanes), speed: self.speed.min(other.speed) }
    }

    /// The rate that `port` is running at; FDR10 shows as QDR. The capabilities are read from
    /// `end_port`, which on a switch is port 0.
    pub fn of_ib(port: &ib::PortInfo, end_port: &ib::PortInfo) -> Option<Self> {
        let has = |bit| end_port.capability_mask() & bit != 0;
        let extended = has(ib::PortInfo::HAS_EXTENDED_SPEEDS);
        let extended2 = has(ib::PortInfo::HAS_CAPABILITY_MASK2)
            && end_port.capability_mask2() & ib::PortInfo::HAS_EXTENDED_SPEEDS2 != 0;
        Rates::default()
            .with_mask(RateMask::IB_WIDTH, port.width_active())
            .with_mask(RateMask::IB_SPEED, port.speed_active())
            .with_mask(RateMask::IB_EXTENDED, port.speed_ext_active() * u8::from(extended))
            .with_mask(RateMask::IB_EXTENDED2, port.speed_ext2_active() * u8::from(extended2))
            .best()
    }

    /// The rate that an Omni-Path port is running at.
    pub fn of_opa(port: &opa::PortInfo) -> Option<Self> {
        Rates::default()
            .with_mask(RateMask::OPA_WIDTH, port.width_active() as u8)
            .with_mask(RateMask::OPA_SPEED, port.speed_active() as u8)
            .best()
    }
}

impl fmt::Display for Speed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(SPEEDS[*self as usize].1)
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}x{}", self.lanes, self.speed)
    }
}

impl FromStr for Rate {
    type Err = ParseIdError;

    fn from_str(text: &str) -> Result<Self, ParseIdError> {
        let parse = || {
            let (lanes, speed) = text.split_once(['x', 'X'])?;
            let lanes = lanes.parse().ok().filter(|lanes| [1, 2, 4, 8, 12].contains(lanes))?;
            let speed = SPEEDS.iter().find(|(_, name, _)| name.eq_ignore_ascii_case(speed))?.0;
            Some(Self { lanes, speed })
        };
        parse().ok_or(ParseIdError("a rate such as 4xEDR: 1, 2, 4, 8 or 12 lanes of SDR to XDR"))
    }
}
