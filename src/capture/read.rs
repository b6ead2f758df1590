//! Reading the MADs of a capture.

use std::collections::BTreeMap;
use std::fmt;
use std::fs::File;
use std::io::Read;
use std::net::IpAddr;
use std::path::Path;

use madlab_mad::{InputError, InputErrorKind};
use pcap_file::DataLink;

use super::container::{Container, Frame};
use super::erf;
use super::roce::{self, LinkHeader};
use super::transport::{self, Datagram, Lrh};
use crate::Sighting;

/// Why a record of a capture gave no MAD.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum SkipReason {
    /// Its packet is other traffic.
    NotMad,
    /// It does not hold all of its packet's headers, or all of its MAD.
    CutShort,
    /// Its packet is one of Omni-Path's with a header other than 9B.
    Bypass,
    /// It has this ERF type, which is not that of InfiniBand, Omni-Path or Ethernet.
    RecordType(u8),
    /// It is from an interface with this link type, which has no MADs that can be read.
    LinkType(u32),
}

impl fmt::Display for SkipReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotMad => f.write_str("with traffic other than MADs"),
            Self::CutShort => f.write_str("cut short"),
            Self::Bypass => f.write_str("with Omni-Path bypass packets"),
            Self::RecordType(kind) => write!(f, "of ERF type {kind}"),
            Self::LinkType(link) => write!(f, "of link type {link}"),
        }
    }
}

/// The MADs of a capture in pcap, pcapng or raw ERF, of InfiniBand, Omni-Path or RoCEv2. It reads
/// as it goes, so the input may be an endless pipe. It gives nothing more after an error.
#[derive(Debug)]
pub struct CaptureReader<R: Read> {
    container: Container<R>,
    records: u64,
    skipped: BTreeMap<SkipReason, u64>,
    has_failed: bool,
}

impl CaptureReader<File> {
    /// Opens a file, and reads its header.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, InputError> {
        let reader = File::open(&path).map_err(InputError::io).and_then(Self::new);
        reader.map_err(|error| error.in_file(path.as_ref()))
    }
}

impl<R: Read> CaptureReader<R> {
    /// Reads the file's header.
    pub fn new(input: R) -> Result<Self, InputError> {
        let container = Container::new(input)?;
        if let Some(link) = container.link().filter(|&link| Framing::of(link).is_none()) {
            let cause =
                format!("the capture's link type is {link:?}, and not ERF, INFINIBAND or Ethernet");
            return Err(InputError::new(InputErrorKind::UnknownFormat, cause));
        }
        Ok(Self { container, records: 0, skipped: BTreeMap::new(), has_failed: false })
    }

    /// How many records have been read so far.
    pub fn records(&self) -> u64 {
        self.records
    }

    /// How many of those gave no MAD, by reason.
    pub fn skipped(&self) -> &BTreeMap<SkipReason, u64> {
        &self.skipped
    }
}

impl<R: Read> Iterator for CaptureReader<R> {
    type Item = Result<Sighting, InputError>;

    fn next(&mut self) -> Option<Self::Item> {
        while !self.has_failed {
            let found = self.container.next_frame(self.records + 1, sighting).transpose()?;
            self.records += 1;
            match found {
                Ok(Ok(sighting)) => return Some(Ok(sighting)),
                Ok(Err(reason)) => *self.skipped.entry(reason).or_default() += 1,
                Err(error) => {
                    self.has_failed = true;
                    return Some(Err(error));
                }
            }
        }
        None
    }
}

/// What a link type puts before a packet.
enum Framing {
    Erf,
    /// Nothing: a frame starts with its LRH.
    Bare,
    Roce(LinkHeader),
}

impl Framing {
    fn of(link: DataLink) -> Option<Self> {
        /// The crate has no name for this link type.
        const LINUX_SLL2: u32 = 276;
        match link {
            DataLink::ERF => Some(Self::Erf),
            DataLink::INFINIBAND => Some(Self::Bare),
            DataLink::ETHERNET => Some(Self::Roce(LinkHeader::Ethernet)),
            DataLink::LINUX_SLL => Some(Self::Roce(LinkHeader::Cooked)),
            other => (u32::from(other) == LINUX_SLL2).then_some(Self::Roce(LinkHeader::Cooked2)),
        }
    }
}

fn sighting(Frame { link, mut time, bytes }: Frame<'_>) -> Result<Sighting, SkipReason> {
    let by_lid = |(lrh, datagram): (Lrh, _)| {
        ([lrh.slid(), lrh.dlid()].map(|lid| format!("LID {lid}")), lrh, datagram)
    };
    // RoCE has no LRH, so its LIDs and SL are 0.
    let by_address = |(addresses, datagram): ([IpAddr; 2], _)| {
        (addresses.map(|address| address.to_string()), Lrh::default(), datagram)
    };
    let ([from, to], lrh, Datagram { pkey, mad }) =
        match Framing::of(link).ok_or(SkipReason::LinkType(link.into()))? {
            Framing::Erf => {
                let (header, packet) = erf::decode(bytes)?;
                // ERF's time goes first, because `opapacketcapture` swaps the two halves of pcap's.
                time = header.since_epoch().unwrap_or(time);
                if header.is_ethernet() {
                    by_address(roce::decode(LinkHeader::Ethernet, packet)?)
                } else {
                    by_lid(transport::decode(packet)?)
                }
            }
            Framing::Bare => by_lid(transport::decode(bytes)?),
            Framing::Roce(header) => by_address(roce::decode(header, bytes)?),
        };
    Ok(Sighting {
        time,
        from,
        to,
        from_id: None,
        to_id: None,
        dropped: None,
        slid: lrh.slid(),
        dlid: lrh.dlid(),
        sl: lrh.sl(),
        pkey,
        bytes: mad.into(),
    })
}

/// Hands each MAD of a capture to `each`, until that gives false.
pub fn read_capture(input: impl Read, mut each: impl FnMut(Sighting) -> bool) -> crate::Result<()> {
    for sighting in CaptureReader::new(input)? {
        if !each(sighting?) {
            break;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use madlab_mad::wire::Flavor;

    use super::super::erf::tests::{TIME, record};
    use super::super::transport::tests::{MAD, envelope, packet};
    use super::*;

    /// A little-endian file with nanoseconds, whose records all have these two halves of a time.
    fn pcap(link_type: u32, time: [u32; 2], records: &[&[u8]]) -> Vec<u8> {
        let words = |words: &[u32]| words.iter().flat_map(|word| word.to_le_bytes()).collect();
        let mut file: Vec<u8> = words(&[0xa1b2_3c4d, 0x0004_0002, 0, 0, 0xffff, link_type]);
        for record in records {
            file.extend(words(&[time[0], time[1], record.len() as u32, record.len() as u32]));
            file.extend(*record);
        }
        file
    }

    fn first_time(file: &[u8]) -> Duration {
        CaptureReader::new(file).unwrap().next().unwrap().unwrap().time
    }

    #[test]
    fn records_that_give_no_mad_are_counted_by_reason() {
        let mad = record(Flavor::Ib);
        let file = pcap(197, [0; 2], &[&mad[..40], &[3; 30], &mad, &mad[..3]]);
        let mut reader = CaptureReader::new(&file[..]).unwrap();
        assert_eq!((reader.by_ref().count(), reader.records()), (1, 4));
        let skipped = [(SkipReason::CutShort, 2), (SkipReason::RecordType(3), 1)];
        assert_eq!(*reader.skipped(), skipped.into());
    }

    #[test]
    fn the_swapped_time_of_opapacketcapture_does_no_harm() {
        let swapped = [TIME.subsec_nanos(), TIME.as_secs() as u32];
        assert_eq!(first_time(&pcap(197, swapped, &[&record(Flavor::Opa)])), TIME);
    }

    #[test]
    fn a_record_without_a_time_has_that_of_pcap() {
        let mut record = record(Flavor::Ib);
        record[..8].fill(0);
        assert_eq!(first_time(&pcap(197, [5, 6], &[&record])), Duration::new(5, 6));
    }

    #[test]
    fn a_file_that_ends_inside_a_record_gives_one_error() {
        let file = pcap(197, [0; 2], &[&record(Flavor::Ib)]);
        let reader = CaptureReader::new(&file[..file.len() - 1]).unwrap();
        let errors: Vec<_> = reader.take(2).map(|read| read.unwrap_err().kind()).collect();
        assert_eq!(errors, [InputErrorKind::CutShort]);
    }

    #[test]
    fn records_need_no_file_round_them() {
        let file = record(Flavor::Ib).repeat(3);
        let reader = CaptureReader::new(&file[..file.len() - 1]).unwrap();
        let read: Vec<_> = reader.map(|it| it.map(|it| it.time).map_err(|it| it.kind())).collect();
        assert_eq!(read, [Ok(TIME), Ok(TIME), Err(InputErrorKind::CutShort)]);
    }

    #[test]
    fn another_link_type_is_refused() {
        let error = CaptureReader::new(&pcap(105, [0; 2], &[])[..]).unwrap_err();
        assert_eq!(error.kind(), InputErrorKind::UnknownFormat);
    }

    #[test]
    fn an_erf_record_may_hold_a_roce_frame() {
        let payload = &packet(&envelope())[8..];
        let (ethernet, ip) = ("00".repeat(12) + "0800", "4500000000004000401100000a0000010a000002");
        let udp = format!("c00012b7{:04x}0000", payload.len() + 8);
        let len = (ethernet.len() + ip.len() + udp.len()) / 2 + payload.len();
        let erf = format!("{}0204{:04x}0000{len:04x}0000", "00".repeat(8), len + 18);
        let file = [&hex::decode(format!("{erf}{ethernet}{ip}{udp}")).unwrap(), payload].concat();
        let sighting = CaptureReader::new(&file[..]).unwrap().next().unwrap().unwrap();
        assert_eq!((&*sighting.from, &sighting.bytes[..]), ("10.0.0.1", &MAD[..]));
    }
}
