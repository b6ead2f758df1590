//! The header of the reliable multi-packet protocol.

use super::{Header, Record, codes, record};

/// The only version there is.
pub const VERSION: u8 = 1;
/// Where the RMPP header ends. PayloadLength counts from here.
pub const HEADER_END: usize = 36;

codes! {
    /// What an RMPP packet is for.
    RmppType {
        DATA "DATA" = 1,
        ACK "ACK" = 2,
        STOP "STOP" = 3,
        ABORT "ABORT" = 4,
    }
}

codes! {
    /// Why an RMPP transfer was stopped or aborted.
    RmppStatus {
        NORMAL "Normal" = 0,
        RESOURCES_EXHAUSTED "ResourcesExhausted" = 1,
        TOTAL_TIME_TOO_LONG "TotalTimeTooLong" = 118,
        BAD_LENGTH "InconsistentLastAndPayloadLength" = 119,
        BAD_SEGMENT "InconsistentFirstAndSegmentNumber" = 120,
        BAD_TYPE "BadRMPPType" = 121,
        WINDOW_TOO_SMALL "NewWindowLastTooSmall" = 122,
        SEGMENT_TOO_BIG "SegmentNumberTooBig" = 123,
        ILLEGAL_STATUS "IllegalStatus" = 124,
        UNSUPPORTED_VERSION "UnsupportedVersion" = 125,
        TOO_MANY_RETRIES "TooManyRetries" = 126,
        UNSPECIFIED "Unspecified" = 127,
    }
}

record! {
    /// The 12 bytes after the common header, in a class that has RMPP.
    RmppHeader, 12 bytes {
        version "RMPPVersion": u8 @ 0,
        kind "RMPPType": RmppType @ 8,
        response_time "RRespTime": u8 @ 16 + 5,
        last "Last": bool @ 21,
        first "First": bool @ 22,
        active "Active": bool @ 23,
        status "RMPPStatus": RmppStatus @ 24,
        segment "SegmentNumber": u32 @ 32,
        length_or_window "PayloadLengthOrNewWindowLast": u32 @ 64,
    }
}

impl RmppHeader {
    /// The header of a message that the stack is to send by RMPP.
    pub fn data() -> Self {
        *Self::default().set_version(VERSION).set_kind(RmppType::DATA).set_active(true)
    }

    /// What stands in the RMPP header's place, whatever the class. It is all zeros if the MAD ends
    /// before it does.
    #[inline]
    pub fn of(mad: &[u8]) -> Self {
        mad.get(Header::LEN..HEADER_END).map_or_else(Self::default, Self::from_bytes)
    }

    /// Writes it in its place.
    #[inline]
    pub fn put(&self, mad: &mut [u8]) {
        self.write_to(mad.get_mut(Header::LEN..).unwrap_or_default());
    }
}

/// Whether the MAD's class has RMPP, and the MAD uses it.
#[inline]
pub fn is_active(mad: &[u8]) -> bool {
    Header::of(mad).class().has_rmpp() && RmppHeader::of(mad).active()
}
