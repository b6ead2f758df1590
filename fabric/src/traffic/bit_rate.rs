//! A data rate, as people write it.

use std::fmt;
use std::str::FromStr;

use madlab_mad::attr::{Rate, Speed};
use madlab_mad::wire::Flavor;
use serde::{Deserialize, Serialize};

use crate::{InputError, InputErrorKind};

const PREFIXES: [(&str, u64); 5] =
    [("T", 1_000_000_000_000), ("G", 1_000_000_000), ("M", 1_000_000), ("k", 1_000), ("", 1)];

/// A data rate, written `40Gb/s`. It counts headers, as a port's data counters do.
///
/// The prefixes k, M, G and T are powers of 1,000, and `B/s` is bytes. `40G` and `40Gbps` are
/// read too.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct BitRate(u64);

impl BitRate {
    /// The most that a flow may ask for.
    pub(crate) const MAX: Self = Self(1_000_000_000_000_000);

    /// So many bits a second.
    pub const fn from_bits_per_second(bits: u64) -> Self {
        Self(bits)
    }

    /// How many bits it is in a second.
    pub const fn bits_per_second(self) -> u64 {
        self.0
    }

    /// What a link carries, once its encoding is paid for.
    pub fn of_link(rate: Rate, flavor: Flavor) -> Self {
        let lane = u64::from(Rate { lanes: 1, ..rate }.megabits()) * 1_000_000;
        let data = match rate.speed {
            // These spend two bits in ten on their encoding.
            Speed::Sdr | Speed::Ddr | Speed::Qdr => lane * 8 / 10,
            // Omni-Path's lower speed only goes by the name of FDR.
            Speed::Fdr if flavor == Flavor::Opa => 12_500_000_000,
            Speed::Fdr => 14_062_500_000 * 64 / 66,
            _ => lane,
        };
        Self(u64::from(rate.lanes) * data)
    }
}

impl FromStr for BitRate {
    type Err = InputError;

    fn from_str(text: &str) -> Result<Self, InputError> {
        let refuse = |cause| InputError::new(InputErrorKind::InvalidValue, cause);
        let (number, unit) = split_unit(text.trim());
        let bits = number.parse::<f64>().ok().zip(bits_of(unit)).map(|(count, bits)| count * bits);
        match bits {
            Some(bits) if (1.0..=Self::MAX.0 as f64).contains(&bits) => {
                Ok(Self(bits.round() as u64))
            }
            Some(_) => Err(refuse(format!("a data rate runs from 1 b/s to {}", Self::MAX))),
            None => Err(refuse(format!(
                "\"{text}\" is not a data rate; write a number and a unit, as in 40Gb/s, 500Mb/s or 5GB/s"
            ))),
        }
    }
}

fn split_unit(text: &str) -> (&str, &str) {
    let number = text.trim_end_matches(|c: char| c.is_ascii_alphabetic() || c == '/');
    (number.trim_end(), &text[number.len()..])
}

/// How many bits a second a unit stands for. Only the case of its B matters.
fn bits_of(unit: &str) -> Option<f64> {
    let lower = unit.to_ascii_lowercase();
    let (prefix, factor) =
        PREFIXES.iter().find(|(prefix, _)| lower.starts_with(&prefix.to_ascii_lowercase()))?;
    let bits = match &lower[prefix.len()..] {
        "" if !prefix.is_empty() => 1,
        "bit" | "bit/s" | "bits/s" => 1,
        "b" | "b/s" | "bps" if unit.contains('B') => 8,
        "b" | "b/s" | "bps" => 1,
        _ => return None,
    };
    Some((factor * bits) as f64)
}

impl fmt::Display for BitRate {
    /// Up to three decimals, in the largest unit that leaves a whole part.
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (prefix, factor) =
            PREFIXES.into_iter().find(|&(_, factor)| self.0 >= factor).unwrap_or(("", 1));
        let count = (self.0 as f64 / factor as f64 * 1000.0).round() / 1000.0;
        formatter.pad(&format!("{count} {prefix}b/s"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rate_is_read_as_people_write_it() {
        for text in ["40Gb/s", " 40 gb/s ", "40G", "40Gbps", "40 Gbit/s", "0.04Tb/s", "4e10b/s"] {
            assert_eq!(text.parse(), Ok(BitRate(40_000_000_000)), "{text}");
        }
    }

    #[test]
    fn a_capital_b_is_a_byte() {
        assert_eq!("5GB/s".parse(), Ok(BitRate(40_000_000_000)));
    }

    #[test]
    fn a_rate_needs_a_unit_and_must_be_in_range() {
        for text in ["40", "", "Gb/s", "4xEDR", "0Gb/s", "-1G", "1e99G", "NaN G", "40Gb/h", "4€"]
        {
            assert!(text.parse::<BitRate>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_rate_is_shown_in_its_largest_unit() {
        let shown = [0, 999, 1_500, 33_333_333_333].map(|bits| BitRate(bits).to_string());
        assert_eq!(shown, ["0 b/s", "999 b/s", "1.5 kb/s", "33.333 Gb/s"]);
    }

    #[test]
    fn a_link_carries_what_its_encoding_leaves() {
        let carried = ["4xQDR", "4xFDR10", "4xFDR", "2xHDR"]
            .map(|rate| BitRate::of_link(rate.parse().unwrap(), Flavor::Ib).to_string());
        assert_eq!(carried, ["32 Gb/s", "40 Gb/s", "54.545 Gb/s", "100 Gb/s"]);
    }

    #[test]
    fn an_omni_path_lane_carries_12_5_or_25_gigabits() {
        let carried = ["4xFDR", "2xEDR", "4xEDR"]
            .map(|rate| BitRate::of_link(rate.parse().unwrap(), Flavor::Opa).to_string());
        assert_eq!(carried, ["50 Gb/s", "50 Gb/s", "100 Gb/s"]);
    }
}
