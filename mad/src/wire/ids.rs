//! The identifiers of a subnet.

use std::fmt;
use std::net::Ipv6Addr;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// A number in decimal, or in hexadecimal after `0x`, that is not negative and fits `T`.
pub fn parse_number<T: TryFrom<u64>>(text: &str) -> Option<T> {
    // The library would have it wrap.
    if text.contains('-') {
        return None;
    }
    parse_int::parse::<u64>(text).ok()?.try_into().ok()
}

/// Text that is not the identifier that it should be.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected {0}")]
pub struct ParseIdError(pub(crate) &'static str);

macro_rules! identifier {
    ($(#[$doc:meta])* $name:ident($inner:ty), $format:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(pub $inner);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, $format, self.0)
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{}({self})", stringify!($name))
            }
        }
    };
}

identifier! {
    /// A port's address in its subnet, given by the subnet manager.
    Lid(u16), "{}"
}
identifier! {
    /// A node's or port's permanent identifier.
    Guid(u64), "{:#018x}"
}
identifier! {
    /// A transaction id. The upper half names the requesting agent, and is the stack's to set.
    Tid(u64), "{:#018x}"
}
identifier! {
    /// A partition key. The top bit means full membership.
    PKey(u16), "{:#06x}"
}

impl Lid {
    /// Whichever port is at the end of the link.
    pub const PERMISSIVE: Self = Self(0xffff);
    /// The highest unicast LID, and so their number.
    pub const MAX_UNICAST: Self = Self(0xbfff);

    /// The lowest multicast LID.
    pub const FIRST_MULTICAST: Self = Self(0xc000);

    /// Whether a multicast group can have this LID.
    #[inline]
    pub fn is_multicast(self) -> bool {
        (Self::FIRST_MULTICAST.0..Self::PERMISSIVE.0).contains(&self.0)
    }

    /// Whether a port can have this LID.
    #[inline]
    pub fn is_unicast(self) -> bool {
        (1..=Self::MAX_UNICAST.0).contains(&self.0)
    }
}

impl FromStr for Lid {
    type Err = ParseIdError;

    fn from_str(text: &str) -> Result<Self, ParseIdError> {
        parse_number(text).map(Self).ok_or(ParseIdError("a LID, from 0 to 65535"))
    }
}

impl FromStr for Guid {
    type Err = ParseIdError;

    /// Reads hexadecimal digits, with or without `0x` and colons.
    fn from_str(text: &str) -> Result<Self, ParseIdError> {
        let text = text.to_ascii_lowercase().replace(':', "");
        u64::from_str_radix(text.strip_prefix("0x").unwrap_or(&text), 16)
            .map(Self)
            .map_err(|_| ParseIdError("a GUID of up to 16 hexadecimal digits"))
    }
}

impl Tid {
    /// The half that names the agent.
    #[inline]
    pub fn high(self) -> u32 {
        (self.0 >> 32) as u32
    }

    /// This id with its upper half replaced.
    #[inline]
    pub fn with_high(self, high: u32) -> Self {
        Self(u64::from(high) << 32 | self.0 & 0xffff_ffff)
    }
}

impl PKey {
    /// Full membership of the default partition.
    pub const DEFAULT: Self = Self(0xffff);
    /// Limited membership of the default partition.
    pub const DEFAULT_LIMITED: Self = Self(0x7fff);

    /// The key without its membership bit. 0 is no partition.
    #[inline]
    pub fn partition(self) -> u16 {
        self.0 & 0x7fff
    }

    /// Whether the membership bit is set.
    #[inline]
    pub fn is_full(self) -> bool {
        self.0 & 0x8000 != 0
    }

    /// Whether holders of the two keys may talk: one partition, and at least one full member.
    #[inline]
    pub fn admits(self, other: Self) -> bool {
        self.partition() != 0
            && self.partition() == other.partition()
            && (self.is_full() || other.is_full())
    }
}

/// A port's global address: a subnet prefix, then a GUID.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Gid(pub [u8; 16]);

impl Gid {
    /// The prefix of a subnet that has not been given one.
    pub const DEFAULT_PREFIX: u64 = 0xfe80 << 48;

    /// The GID of a port in a subnet.
    pub fn new(prefix: u64, guid: Guid) -> Self {
        Self((u128::from(prefix) << 64 | u128::from(guid.0)).to_be_bytes())
    }

    /// The upper half.
    pub fn prefix(self) -> u64 {
        (u128::from_be_bytes(self.0) >> 64) as u64
    }

    /// The lower half.
    pub fn guid(self) -> Guid {
        Guid(u128::from_be_bytes(self.0) as u64)
    }
}

impl fmt::Display for Gid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Ipv6Addr::from(self.0).fmt(f)
    }
}

impl FromStr for Gid {
    type Err = ParseIdError;

    fn from_str(text: &str) -> Result<Self, ParseIdError> {
        let address: Ipv6Addr = text.parse().map_err(|_| ParseIdError("a GID, such as fe80::1"))?;
        Ok(Self(address.octets()))
    }
}
