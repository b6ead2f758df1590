//! Reading the MADs of a capture.

use std::collections::BTreeMap;
use std::fmt;
use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::Path;
use std::time::Duration;

use madlab_mad::{InputError, InputErrorKind};
use pcap_file::pcap::{PcapReader, RawPcapPacket};
use pcap_file::{DataLink, PcapError, TsResolution};

use super::{erf, transport};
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
    /// It has this ERF type, which is not that of an InfiniBand or Omni-Path packet.
    RecordType(u8),
}

impl fmt::Display for SkipReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotMad => f.write_str("with traffic other than MADs"),
            Self::CutShort => f.write_str("cut short"),
            Self::Bypass => f.write_str("with Omni-Path bypass packets"),
            Self::RecordType(kind) => write!(f, "of ERF type {kind}"),
        }
    }
}

/// The MADs of a pcap file of the link type ERF, as a lab, `ibdump` and `opapacketcapture` write
/// it. It gives nothing more after an error.
#[derive(Debug)]
pub struct CaptureReader<R: Read> {
    pcap: PcapReader<R>,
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
        let unknown = |cause: String| InputError::new(InputErrorKind::UnknownFormat, cause);
        let pcap = PcapReader::new(input).map_err(|error| match error {
            PcapError::IoError(_) => read_error(error, "the header"),
            _ => unknown(format!("not a capture in pcap's format: {error}")),
        })?;
        match pcap.header().datalink {
            DataLink::ERF => {
                Ok(Self { pcap, records: 0, skipped: BTreeMap::new(), has_failed: false })
            }
            other => Err(unknown(format!("the capture's link type is {other:?}, and not ERF"))),
        }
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
        let resolution = self.pcap.header().ts_resolution;
        while !self.has_failed {
            let packet = self.pcap.next_raw_packet()?;
            self.records += 1;
            match packet.map(|packet| sighting(&packet, resolution)) {
                Ok(Ok(sighting)) => return Some(Ok(sighting)),
                Ok(Err(reason)) => *self.skipped.entry(reason).or_default() += 1,
                Err(error) => {
                    self.has_failed = true;
                    return Some(Err(read_error(error, &format!("packet {}", self.records))));
                }
            }
        }
        None
    }
}

fn read_error(error: PcapError, part: &str) -> InputError {
    match error {
        PcapError::IoError(error) if error.kind() != ErrorKind::UnexpectedEof => {
            InputError::io(error)
        }
        _ => {
            let cause = format!("{part} of the capture is damaged or cut short");
            InputError::new(InputErrorKind::CutShort, cause)
        }
    }
}

fn sighting(packet: &RawPcapPacket<'_>, resolution: TsResolution) -> Result<Sighting, SkipReason> {
    let (header, wire) = erf::decode(&packet.data)?;
    let transport::Datagram { lrh, pkey, mad } = transport::decode(wire)?;
    let fraction = match resolution {
        TsResolution::MicroSecond => Duration::from_micros(packet.ts_frac.into()),
        TsResolution::NanoSecond => Duration::from_nanos(packet.ts_frac.into()),
    };
    Ok(Sighting {
        // ERF's time goes first, because `opapacketcapture` swaps the two halves of pcap's.
        time: header.since_epoch().unwrap_or(Duration::from_secs(packet.ts_sec.into()) + fraction),
        from: format!("LID {}", lrh.slid()),
        to: format!("LID {}", lrh.dlid()),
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
    use madlab_mad::wire::Flavor;

    use super::super::erf::tests::{TIME, record};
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
        let file = pcap(197, [0; 2], &[&mad[..40], &[2; 30], &mad, &mad[..3]]);
        let mut reader = CaptureReader::new(&file[..]).unwrap();
        assert_eq!((reader.by_ref().count(), reader.records()), (1, 4));
        let skipped = [(SkipReason::CutShort, 2), (SkipReason::RecordType(2), 1)];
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
    fn another_link_type_is_refused() {
        let error = CaptureReader::new(&pcap(1, [0; 2], &[])[..]).unwrap_err();
        assert_eq!(error.kind(), InputErrorKind::UnknownFormat);
    }
}
