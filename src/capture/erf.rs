//! The Extensible Record Format, in which `ibdump` and `opapacketcapture` write packets.

use std::io::{self, Read};
use std::time::Duration;

use madlab_mad::wire::{Envelope, Flavor, Record, record};

use super::transport::{self, Lrh, take};
use super::{SkipReason, roce};

record! {
    /// What every record starts with. The time is in seconds as 32.32 bits, little-endian.
    ErfHeader, 16 bytes {
        time "Timestamp": [u8; 8] @ 0,
        has_extension "Extension": bool @ 64,
        kind "Type": u8 @ 65 + 7,
        varying_length "VaryingLength": bool @ 77,
        record_length "RecordLength": u16 @ 80,
        lost "LossCounter": u16 @ 96,
        wire_length "WireLength": u16 @ 112,
    }
}

record! {
    /// One of the headers that may follow it.
    Extension, 8 bytes {
        has_another "More": bool @ 0,
    }
}

record! {
    /// What hfi1 puts before a packet that it captures. The flags are little-endian: its PBC for a
    /// packet that it sent, and its RHF for one that it received.
    SnoopHeader, 16 bytes {
        direction "Direction": u8 @ 8,
        flags "Flags": [u8; 8] @ 64,
    }
}

/// The types of record.
const ETHERNET: u8 = 2;
const INFINIBAND: u8 = 21;
const METADATA: u8 = 27;
const OPA_SNOOP: u8 = 28;
const OPA_9B: u8 = 29;

const VCRC: usize = 2;
/// What an Ethernet record has before its frame.
const ETHERNET_PADDING: usize = 2;
const FRACTION_BITS: u32 = 32;
const NANOS_PER_SECOND: u128 = 1_000_000_000;

impl SnoopHeader {
    /// Whether the packet has a header of 8, 10 or 16 bytes, and not a 9B one.
    fn is_bypass(&self) -> bool {
        const SENT: u8 = 0;
        const RECEIVED: u8 = 1;
        const PBC_BYPASS: u64 = 1 << 28;
        const RHF_TYPE: u64 = 7 << 12;
        const RHF_TYPE_BYPASS: u64 = 4 << 12;
        let flags = u64::from_le_bytes(self.flags());
        match self.direction() {
            SENT => flags & PBC_BYPASS != 0,
            RECEIVED => flags & RHF_TYPE == RHF_TYPE_BYPASS,
            _ => false,
        }
    }
}

impl ErfHeader {
    pub(super) fn is_ethernet(&self) -> bool {
        self.kind() == ETHERNET
    }

    /// The time since 1970, if the record has one.
    pub(super) fn since_epoch(&self) -> Option<Duration> {
        let ticks = u128::from(u64::from_le_bytes(self.time()));
        let half_a_nanosecond = 1 << (FRACTION_BITS - 1);
        let nanos = (ticks * NANOS_PER_SECOND + half_a_nanosecond) >> FRACTION_BITS;
        (ticks != 0).then(|| Duration::from_nanos(nanos as u64))
    }
}

/// A MAD that is to be written.
#[derive(Debug)]
pub(super) struct Entry {
    pub flavor: Flavor,
    pub time: Duration,
    /// How many were left out since the one before it.
    pub lost: u16,
    pub envelope: Envelope,
    pub mad: Vec<u8>,
}

impl Entry {
    /// Makes `record` the packet as it would be on the wire, after an ERF header.
    pub fn encode(&self, record: &mut Vec<u8>) {
        record.clear();
        record.resize(ErfHeader::LAYOUT.size, 0);
        transport::encode(&self.envelope, &self.mad, record);
        let kind = if self.flavor == Flavor::Opa { OPA_9B } else { INFINIBAND };
        if kind == INFINIBAND {
            record.extend([0; VCRC]);
        }
        let ticks = (self.time.as_nanos() << FRACTION_BITS) / NANOS_PER_SECOND;
        let mut header = ErfHeader::default();
        header.set_time((ticks as u64).to_le_bytes()).set_kind(kind).set_lost(self.lost);
        header.set_varying_length(true).set_record_length(record.len() as u16);
        header.set_wire_length((record.len() - ErfHeader::LAYOUT.size) as u16);
        header.write_to(record);
    }
}

/// A record's header, and its Ethernet frame or its packet from the LRH on.
pub(super) fn decode(mut record: &[u8]) -> Result<(ErfHeader, &[u8]), SkipReason> {
    let header: ErfHeader = take(&mut record)?;
    let mut has_extension = header.has_extension();
    while has_extension {
        has_extension = take::<Extension>(&mut record)?.has_another();
    }
    match header.kind() {
        INFINIBAND | OPA_9B => Ok((header, record)),
        ETHERNET => Ok((header, record.get(ETHERNET_PADDING..).ok_or(SkipReason::CutShort)?)),
        OPA_SNOOP if take::<SnoopHeader>(&mut record)?.is_bypass() => Err(SkipReason::Bypass),
        OPA_SNOOP => Ok((header, record)),
        other => Err(SkipReason::RecordType(other)),
    }
}

/// Whether a file starts with a record. ERF has no magic number, so its lengths have to agree,
/// which those that a MAD's transaction id would give hardly ever do.
pub(super) fn starts_with_record(start: &[u8]) -> bool {
    /// Room for the VCRC, a snoop header or extension headers, which not all writers count.
    const SLACK: usize = 48;
    let Ok(header) = take::<ErfHeader>(&mut &*start) else { return false };
    let [record_len, wire_len] = [header.record_length(), header.wire_length()].map(usize::from);
    let stated_len = match decode(start) {
        // A frame states no length of its own, so it has to be one that may carry RoCE.
        Ok((header, frame)) if header.is_ethernet() => {
            if roce::may_carry_ip(frame) {
                wire_len
            } else {
                0
            }
        }
        Ok((_, mut packet)) => take::<Lrh>(&mut packet).map_or(0, |lrh| lrh.packet_len()),
        Err(SkipReason::Bypass | SkipReason::RecordType(METADATA)) => record_len,
        Err(_) => 0,
    };
    record_len > ErfHeader::LAYOUT.size && stated_len > 0 && stated_len.abs_diff(wire_len) <= SLACK
}

/// Reads the next record of a file that has nothing but records.
pub(super) fn read_record(input: &mut impl Read, record: &mut Vec<u8>) -> io::Result<()> {
    record.resize(ErfHeader::LAYOUT.size, 0);
    input.read_exact(record)?;
    let len = usize::from(ErfHeader::from_bytes(record).record_length());
    record.resize(len, 0);
    input.read_exact(record.get_mut(ErfHeader::LAYOUT.size..).ok_or(io::ErrorKind::UnexpectedEof)?)
}

#[cfg(test)]
pub(super) mod tests {
    use super::super::transport::tests::{MAD, envelope};
    use super::*;

    pub const TIME: Duration = Duration::new(1_700_000_000, 123_456_789);

    pub fn record(flavor: Flavor) -> Vec<u8> {
        let mut record = Vec::new();
        Entry { flavor, time: TIME, lost: 3, envelope: envelope(), mad: MAD.into() }
            .encode(&mut record);
        record
    }

    /// What follows the headers of a record with this type byte, when `rest` follows the first.
    fn packet_of(type_byte: u8, rest: &[u8]) -> Result<Vec<u8>, SkipReason> {
        let record = [&[0; 8][..], &[type_byte], &[0; 7], rest].concat();
        decode(&record).map(|(_, packet)| packet.into())
    }

    fn snooped(direction: u8, flags: u64) -> Result<Vec<u8>, SkipReason> {
        packet_of(28, &[&[1, direction][..], &[0; 6], &flags.to_le_bytes(), b"lrh"].concat())
    }

    #[test]
    fn a_header_has_its_type_flags_and_lengths_after_the_time() {
        let header = |flavor| hex::encode(&record(flavor)[8..16]);
        assert_eq!([Flavor::Ib, Flavor::Opa].map(header), ["1504004e0003003e", "1d04004c0003003c"]);
    }

    #[test]
    fn the_time_comes_back_to_the_nanosecond() {
        assert_eq!(decode(&record(Flavor::Ib)).unwrap().0.since_epoch(), Some(TIME));
    }

    #[test]
    fn every_extension_header_is_passed_over() {
        let rest = [&[0x80 | 17; 8][..], &[16; 8], b"lrh"].concat();
        assert_eq!(packet_of(0x80 | 21, &rest), Ok(b"lrh".into()));
    }

    #[test]
    fn extension_headers_that_never_end_are_cut_short() {
        assert_eq!(packet_of(0x80 | 21, &[0x80; 64]), Err(SkipReason::CutShort));
    }

    #[test]
    fn the_snoop_header_of_type_28_is_passed_over() {
        for (direction, flags) in [(0, 4 << 12), (1, 1 << 28 | 2 << 12), (2, u64::MAX)] {
            assert_eq!(snooped(direction, flags), Ok(b"lrh".into()));
        }
    }

    #[test]
    fn a_bypass_packet_is_not_read_as_a_9b_one() {
        assert_eq!(snooped(0, 1 << 28), Err(SkipReason::Bypass));
        assert_eq!(snooped(1, 4 << 12), Err(SkipReason::Bypass));
    }

    #[test]
    fn a_record_is_told_from_a_mad_whose_transaction_id_starts_with_its_type() {
        assert!(
            [Flavor::Ib, Flavor::Opa].iter().all(|&flavor| starts_with_record(&record(flavor)))
        );
        let mad = hex::decode("010401810000000015040132000000440012000000000000").unwrap();
        assert!(!starts_with_record(&mad));
    }

    #[test]
    fn a_record_is_no_shorter_than_its_header() {
        assert!(read_record(&mut &[0; 64][..], &mut Vec::new()).is_err());
    }

    #[test]
    fn another_type_is_named() {
        assert_eq!(packet_of(3, b"atm"), Err(SkipReason::RecordType(3)));
    }
}
