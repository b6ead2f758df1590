//! The codes of the common MAD header, and what follows from them.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::codes;

/// The two kinds of fabric, and of MAD.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Flavor {
    /// InfiniBand: base version 1.
    #[default]
    Ib,
    /// Omni-Path: base version 0x80. Its ports also carry InfiniBand MADs.
    Opa,
}

impl Flavor {
    /// The base version of its MADs.
    pub const fn base_version(self) -> u8 {
        match self {
            Self::Ib => 1,
            Self::Opa => 0x80,
        }
    }
}

impl fmt::Display for Flavor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(if *self == Self::Ib { "InfiniBand" } else { "Omni-Path" })
    }
}

/// The two sizes of MAD, and of pool.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum MadSize {
    /// Exactly 256 bytes.
    Small,
    /// Any length up to 2048 bytes.
    Jumbo,
}

impl MadSize {
    /// The size of a MAD on a port: jumbo needs both an Omni-Path port and base version 0x80.
    #[inline]
    pub fn of(port: Flavor, base_version: u8) -> Self {
        let jumbo = port == Flavor::Opa && base_version == Flavor::Opa.base_version();
        if jumbo { Self::Jumbo } else { Self::Small }
    }

    /// The most bytes that such a MAD has.
    #[inline]
    pub const fn bytes(self) -> usize {
        match self {
            Self::Small => 256,
            Self::Jumbo => 2048,
        }
    }

    /// The length on the wire of a MAD that was given `len` bytes.
    #[inline]
    pub fn wire_len(self, len: usize) -> usize {
        if self == Self::Small { self.bytes() } else { len }
    }
}

impl fmt::Display for MadSize {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(if *self == Self::Small { "256 B" } else { "2 KB" })
    }
}

codes! {
    /// A management class.
    MgmtClass {
        SUBNET "Subn" = 0x01,
        SUBNET_ADMIN "SubnAdm" = 0x03,
        PERFORMANCE "Perf" = 0x04,
        BASEBOARD "BM" = 0x05,
        DEVICE "DevMgt" = 0x06,
        COMMUNICATION "ComMgt" = 0x07,
        SNMP "SNMP" = 0x08,
        DEVICE_ADMIN "DevAdm" = 0x10,
        BOOT "BootMgt" = 0x11,
        BOOT_INFO "BIS" = 0x12,
        CONGESTION "CongestionControl" = 0x21,
        SUBNET_DIRECTED "SubnDirected" = 0x81,
    }
}

impl MgmtClass {
    /// The vendor class that NVIDIA's adapters and switches answer. It has no OUI, so other vendors
    /// use the same number, and it is shown as that number.
    pub const NVIDIA: Self = Self(0x0a);

    /// Whether its MADs are SMPs, which travel on QP0.
    #[inline]
    pub const fn is_subnet(self) -> bool {
        matches!(self, Self::SUBNET | Self::SUBNET_DIRECTED)
    }

    /// The class without the way that it is routed: [`Self::SUBNET`] for both kinds of SMP.
    #[doc(hidden)]
    #[inline]
    pub const fn without_routing(self) -> Self {
        if self.is_subnet() { Self::SUBNET } else { self }
    }

    /// Whether it is in the vendor range whose MADs carry an OUI, 0x30 to 0x4f.
    #[inline]
    pub const fn has_oui(self) -> bool {
        matches!(self.0, 0x30..=0x4f)
    }

    /// Whether its MADs have an RMPP header.
    #[inline]
    pub const fn has_rmpp(self) -> bool {
        self.header_len() > 24
    }

    /// The bytes of header that Linux knows the class to have. RMPP repeats them in each segment.
    #[inline]
    pub const fn header_len(self) -> usize {
        match self {
            Self::SUBNET_ADMIN => 56,
            Self::DEVICE | Self::DEVICE_ADMIN | Self::BOOT_INFO => 64,
            _ if self.has_oui() => 40,
            _ => 24,
        }
    }

    /// The class version that goes with the layouts of a flavor.
    pub fn usual_version(self, flavor: Flavor) -> u8 {
        match (self, flavor) {
            (Self::SUBNET | Self::SUBNET_DIRECTED, Flavor::Opa) => 0x80,
            (Self::SUBNET_ADMIN | Self::PERFORMANCE, Flavor::Opa) => 0x80,
            (Self::SUBNET_ADMIN | Self::COMMUNICATION | Self::CONGESTION, _) => 2,
            _ => 1,
        }
    }
}

codes! {
    /// What a MAD asks for, or answers.
    Method {
        GET "Get" = 0x01,
        SET "Set" = 0x02,
        SEND "Send" = 0x03,
        TRAP "Trap" = 0x05,
        REPORT "Report" = 0x06,
        TRAP_REPRESS "TrapRepress" = 0x07,
        GET_TABLE "GetTable" = 0x12,
        GET_TRACE_TABLE "GetTraceTable" = 0x13,
        GET_MULTI "GetMulti" = 0x14,
        DELETE "Delete" = 0x15,
        GET_RESP "GetResp" = 0x81,
        REPORT_RESP "ReportResp" = 0x86,
        GET_TABLE_RESP "GetTableResp" = 0x92,
        GET_MULTI_RESP "GetMultiResp" = 0x94,
        DELETE_RESP "DeleteResp" = 0x95,
    }
}

impl Method {
    const RESPONSE: u8 = 0x80;

    /// Whether the response bit is set.
    #[inline]
    pub fn has_response_bit(self) -> bool {
        self.0 & Self::RESPONSE != 0
    }

    /// The method that answers this one.
    pub fn response(self) -> Self {
        match self {
            Self::SET => Self::GET_RESP,
            Self::TRAP => Self::TRAP_REPRESS,
            _ => Self(self.0 | Self::RESPONSE),
        }
    }

    /// The method of an RMPP packet that goes against one with this method.
    pub(crate) fn reversed(self) -> Self {
        Self(self.0 ^ Self::RESPONSE)
    }
}

/// The status of a response. The upper byte is the class's own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Status(pub u16);

impl Status {
    /// Success.
    pub const OK: Self = Self(0);
    /// The receiver is busy; try again.
    pub const BUSY: Self = Self(0x01);
    /// The receiver does not have this base version or class version.
    pub const BAD_VERSION: Self = Self(0x04);
    /// The receiver does not have this method.
    pub const UNSUPPORTED_METHOD: Self = Self(0x08);
    /// The receiver does not have this method for this attribute.
    pub const UNSUPPORTED: Self = Self(0x0c);
    /// A field of the attribute, or the modifier, has a value that is not allowed.
    pub const INVALID_VALUE: Self = Self(0x1c);

    /// The subnet administrator cannot give so large an answer. Ask for fewer records.
    pub const SA_NO_RESOURCES: Self = Self(0x0100);
    /// The subnet administrator finds a value of the request, or its components together, invalid.
    pub const SA_REQUEST_INVALID: Self = Self(0x0200);
    /// No record of the subnet administrator matches.
    pub const SA_NO_RECORDS: Self = Self(0x0300);
    /// More than one record matches a Get. Ask for a table.
    pub const SA_TOO_MANY_RECORDS: Self = Self(0x0400);
    /// The subnet administrator does not know a GID of the request.
    pub const SA_INVALID_GID: Self = Self(0x0500);
    /// The subnet administrator needs more fields of the record to be given.
    pub const SA_INSUFFICIENT_COMPONENTS: Self = Self(0x0600);
    /// The subnet administrator refuses this requester, which may lack the SM_Key.
    pub const SA_REQUEST_DENIED: Self = Self(0x0700);
    /// The subnet administrator suggests another priority.
    pub const SA_PRIORITY_SUGGESTED: Self = Self(0x0800);

    /// Whether it reports success.
    pub fn is_ok(self) -> bool {
        self == Self::OK
    }

    /// The status as a response of this class means it, such as `0x0300 (no records)`. Its own
    /// `Display` does not know the class, and so says what the upper byte would mean from an SA.
    pub fn in_class(self, class: MgmtClass) -> impl fmt::Display {
        let of_class = self.meaning_in_sa().filter(|_| class == MgmtClass::SUBNET_ADMIN);
        let meaning = self.common_meaning().or(of_class).unwrap_or("particular to the class");
        format!("{:#06x} ({meaning})", self.0)
    }

    fn common_meaning(self) -> Option<&'static str> {
        const REDIRECTED: u16 = 0x02;
        const INVALID_FIELD_CODE: u16 = 0x1c;
        Some(match Self(self.0 & INVALID_FIELD_CODE) {
            _ if self.is_ok() => "success",
            _ if self.0 & Self::BUSY.0 != 0 => "busy",
            _ if self.0 & REDIRECTED != 0 => "redirected",
            Self::BAD_VERSION => "unsupported version",
            Self::UNSUPPORTED_METHOD => "unsupported method",
            Self::UNSUPPORTED => "unsupported method or attribute",
            Self::INVALID_VALUE => "invalid value in the attribute or modifier",
            _ => return None,
        })
    }

    fn meaning_in_sa(self) -> Option<&'static str> {
        Some(match self {
            Self::SA_NO_RESOURCES => "no resources",
            Self::SA_REQUEST_INVALID => "request invalid",
            Self::SA_NO_RECORDS => "no records",
            Self::SA_TOO_MANY_RECORDS => "too many records",
            Self::SA_INVALID_GID => "invalid GID",
            Self::SA_INSUFFICIENT_COMPONENTS => "insufficient components",
            Self::SA_REQUEST_DENIED => "request denied",
            Self::SA_PRIORITY_SUGGESTED => "priority suggested",
            _ => return None,
        })
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#06x} ", self.0)?;
        match (self.common_meaning(), self.meaning_in_sa()) {
            (Some(meaning), _) => write!(f, "({meaning})"),
            (None, Some(meaning)) => write!(f, "(particular to the class; from an SA, {meaning})"),
            (None, None) => f.write_str("(particular to the class)"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_upper_byte_of_a_status_has_a_name_only_in_subnet_administration() {
        let texts = [MgmtClass::SUBNET_ADMIN, MgmtClass(0x30)]
            .map(|class| Status(0x0100).in_class(class).to_string());
        assert_eq!(texts, ["0x0100 (no resources)", "0x0100 (particular to the class)"]);
    }

    #[test]
    fn a_status_of_no_known_class_says_what_an_administrator_means_by_it() {
        let text = "0x0400 (particular to the class; from an SA, too many records)";
        assert_eq!(Status(0x0400).to_string(), text);
    }

    #[test]
    fn a_common_status_means_the_same_in_every_class() {
        assert_eq!(Status(0x0101).in_class(MgmtClass::SUBNET_ADMIN).to_string(), "0x0101 (busy)");
    }
}
