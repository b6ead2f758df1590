//! The kinds of file that hold captured frames: pcap, pcapng, and ERF records with nothing round them.

use std::fmt;
use std::io::{self, BufRead, BufReader, Chain, Cursor, ErrorKind, Read};
use std::time::Duration;

use byteorder::{BigEndian, ByteOrder, LittleEndian};
use madlab_mad::{InputError, InputErrorKind};
use pcap_file::pcap::PcapReader;
use pcap_file::pcapng::PcapNgReader;
use pcap_file::pcapng::blocks::interface_description::{
    InterfaceDescriptionBlock, InterfaceDescriptionOption,
};
use pcap_file::pcapng::blocks::{
    ENHANCED_PACKET_BLOCK, INTERFACE_DESCRIPTION_BLOCK, PACKET_BLOCK, SECTION_HEADER_BLOCK,
    SIMPLE_PACKET_BLOCK,
};
use pcap_file::{DataLink, Endianness, PcapError, TsResolution};

use super::erf;

/// How many bytes [`is_capture`] needs to see, if there are as many.
pub const CAPTURE_START: usize = 64;
/// The first four bytes of a pcap file, with microseconds and with nanoseconds.
const PCAP_MAGICS: [u32; 2] = [0xa1b2_c3d4, 0xa1b2_3c4d];
/// The most bytes in the interface descriptions of one pcapng section, which stay in memory.
const MAX_INTERFACE_BYTES: usize = 1 << 20;
const NANOS_PER_SECOND: u128 = 1_000_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Format {
    Pcap,
    PcapNg,
    Erf,
}

fn format_of(start: &[u8]) -> Option<Format> {
    let magic = u32::from_be_bytes(*start.first_chunk()?);
    if PCAP_MAGICS.contains(&magic) || PCAP_MAGICS.contains(&magic.swap_bytes()) {
        Some(Format::Pcap)
    } else if magic == SECTION_HEADER_BLOCK {
        Some(Format::PcapNg)
    } else {
        erf::starts_with_record(start).then_some(Format::Erf)
    }
}

/// Whether a file with these first [`CAPTURE_START`] bytes is a capture, and not one MAD.
pub fn is_capture(start: &[u8]) -> bool {
    format_of(start).is_some()
}

/// What was captured at one time.
pub(super) struct Frame<'a> {
    pub link: DataLink,
    pub time: Duration,
    pub bytes: &'a [u8],
}

/// The input, with the bytes that told its format put back.
type Whole<R> = Chain<Cursor<Vec<u8>>, R>;

pub(super) enum Container<R: Read> {
    Pcap(PcapReader<Whole<R>>),
    PcapNg(Sections<R>),
    /// With the record that was read last.
    Erf(BufReader<Whole<R>>, Vec<u8>),
}

impl<R: Read> fmt::Debug for Container<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Pcap(_) => "Pcap",
            Self::PcapNg(_) => "PcapNg",
            Self::Erf(..) => "Erf",
        })
    }
}

impl<R: Read> Container<R> {
    /// Reads the file's header.
    pub fn new(mut input: R) -> Result<Self, InputError> {
        let mut start = Vec::new();
        input
            .by_ref()
            .take(CAPTURE_START as u64)
            .read_to_end(&mut start)
            .map_err(InputError::io)?;
        let Some(format) = format_of(&start) else {
            let cause = "not a capture in the format of pcap, pcapng or ERF";
            return Err(InputError::new(InputErrorKind::UnknownFormat, cause));
        };
        let input = Cursor::new(start).chain(input);
        let container = match format {
            Format::Pcap => PcapReader::new(input).map(Self::Pcap),
            Format::PcapNg => PcapNgReader::new(input).map(|reader| {
                Self::PcapNg(Sections { reader, interfaces: Vec::new(), interface_bytes: 0 })
            }),
            Format::Erf => Ok(Self::Erf(BufReader::new(input), Vec::new())),
        };
        container.map_err(|error| read_error(error, "the header"))
    }

    /// The link type of all of its frames, if the format has only one.
    pub fn link(&self) -> Option<DataLink> {
        match self {
            Self::Pcap(reader) => Some(reader.header().datalink),
            Self::PcapNg(_) | Self::Erf(..) => None,
        }
    }

    /// What `look` makes of the next frame, which an error calls packet `number`.
    pub fn next_frame<T>(
        &mut self,
        number: u64,
        look: impl FnOnce(Frame<'_>) -> T,
    ) -> Result<Option<T>, InputError> {
        let damaged = |error| read_error(error, &format!("packet {number}"));
        match self {
            Self::Pcap(reader) => {
                let header = reader.header();
                let Some(packet) = reader.next_raw_packet() else { return Ok(None) };
                let packet = packet.map_err(damaged)?;
                let fraction = match header.ts_resolution {
                    TsResolution::MicroSecond => Duration::from_micros(packet.ts_frac.into()),
                    TsResolution::NanoSecond => Duration::from_nanos(packet.ts_frac.into()),
                };
                let time = Duration::from_secs(packet.ts_sec.into()) + fraction;
                Ok(Some(look(Frame { link: header.datalink, time, bytes: &packet.data })))
            }
            Self::PcapNg(sections) => sections.next_frame(look, damaged),
            Self::Erf(input, record) => {
                if input.fill_buf().map_err(InputError::io)?.is_empty() {
                    return Ok(None);
                }
                erf::read_record(input, record).map_err(PcapError::IoError).map_err(damaged)?;
                Ok(Some(look(Frame { link: DataLink::ERF, time: Duration::ZERO, bytes: record })))
            }
        }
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

/// What a pcapng file says of the interface that a frame was captured on.
#[derive(Clone, Copy)]
struct Interface {
    link: DataLink,
    ticks_per_second: u128,
    /// Seconds that are added to each time.
    offset: i64,
}

impl Interface {
    fn new(block: &InterfaceDescriptionBlock<'_>) -> Self {
        let mut interface = Self { link: block.linktype, ticks_per_second: 1_000_000, offset: 0 };
        for option in &block.options {
            if let InterfaceDescriptionOption::IfTsResol(resolution) = *option {
                let base: u128 = if resolution & 0x80 == 0 { 10 } else { 2 };
                interface.ticks_per_second = base.saturating_pow((resolution & 0x7f).into());
            } else if let InterfaceDescriptionOption::IfTsOffset(offset) = *option {
                interface.offset = offset as i64;
            }
        }
        interface
    }

    fn time(&self, ticks: u64) -> Duration {
        let nanos = u128::from(ticks) * NANOS_PER_SECOND / self.ticks_per_second;
        let seconds = ((nanos / NANOS_PER_SECOND) as u64).saturating_add_signed(self.offset);
        Duration::new(seconds, (nanos % NANOS_PER_SECOND) as u32)
    }
}

/// A pcapng file, each of whose sections has a byte order and interfaces of its own.
pub(super) struct Sections<R: Read> {
    reader: PcapNgReader<Whole<R>>,
    interfaces: Vec<Interface>,
    interface_bytes: usize,
}

/// The index of a packet block's interface, its time in that interface's ticks, and its frame.
///
/// The crate would refuse the block for an option that it cannot read, and we need none of them.
fn packet<B: ByteOrder>(block_type: u32, body: &[u8]) -> Option<(usize, u64, &[u8])> {
    let word = |index: usize| body.get(4 * index..4 * index + 4).map(B::read_u32);
    if block_type == SIMPLE_PACKET_BLOCK {
        return Some((0, 0, body.get(4..)?));
    }
    let ticks = u64::from(word(1)?) << 32 | u64::from(word(2)?);
    let interface = if block_type == PACKET_BLOCK { B::read_u16(body).into() } else { word(0)? };
    Some((interface as usize, ticks, body.get(20..)?.get(..word(3)? as usize)?))
}

impl<R: Read> Sections<R> {
    fn next_frame<T>(
        &mut self,
        look: impl FnOnce(Frame<'_>) -> T,
        damaged: impl Fn(PcapError) -> InputError,
    ) -> Result<Option<T>, InputError> {
        loop {
            let byte_order = self.reader.section().endianness;
            let Some(block) = self.reader.next_raw_block() else { return Ok(None) };
            let block = block.map_err(&damaged)?;
            match block.type_ {
                SECTION_HEADER_BLOCK => (self.interfaces, self.interface_bytes) = (Vec::new(), 0),
                INTERFACE_DESCRIPTION_BLOCK => {
                    let bytes = block.initial_len as usize;
                    self.add_interface(bytes)?;
                }
                ENHANCED_PACKET_BLOCK | PACKET_BLOCK | SIMPLE_PACKET_BLOCK => {
                    let packet = match byte_order {
                        Endianness::Big => packet::<BigEndian>(block.type_, &block.body),
                        Endianness::Little => packet::<LittleEndian>(block.type_, &block.body),
                    };
                    let frame = packet.and_then(|(index, ticks, bytes)| {
                        let interface = self.interfaces.get(index)?;
                        Some(Frame { link: interface.link, time: interface.time(ticks), bytes })
                    });
                    let invalid = || PcapError::IoError(io::Error::from(ErrorKind::UnexpectedEof));
                    return frame.map(|frame| Some(look(frame))).ok_or_else(|| damaged(invalid()));
                }
                // Statistics, names and the like.
                _ => {}
            }
        }
    }

    /// Takes in the description, of so many bytes, that the reader has just read.
    fn add_interface(&mut self, bytes: usize) -> Result<(), InputError> {
        self.interface_bytes += bytes;
        if self.interface_bytes > MAX_INTERFACE_BYTES {
            let limit = MAX_INTERFACE_BYTES >> 20;
            let cause = format!("a section describes its interfaces in up to {limit} MiB");
            return Err(InputError::new(InputErrorKind::Limit, cause));
        }
        self.interfaces.extend(self.reader.interfaces().last().map(Interface::new));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A pcapng block of 32-bit words, whose bytes are in the order that `bytes` gives.
    fn block(bytes: fn(u32) -> [u8; 4], block_type: u32, body: &[u32]) -> Vec<u8> {
        let len = 4 * body.len() as u32 + 12;
        [&[block_type, len], body, &[len]].concat().into_iter().flat_map(bytes).collect()
    }

    /// A section with one Ethernet interface, and a frame of 4 bytes at 3 ticks.
    fn little_endian(options: &[u32]) -> Vec<u8> {
        let block = |block_type, body: &[u32]| block(u32::to_le_bytes, block_type, body);
        let header = block(SECTION_HEADER_BLOCK, &[0x1a2b_3c4d, 1, !0, !0]);
        [header, block(1, &[&[1, 0], options].concat()), block(6, &[0, 0, 3, 4, 4, 7])].concat()
    }

    fn frames(file: &[u8]) -> Result<Vec<(DataLink, Duration)>, InputErrorKind> {
        let mut container = Container::new(file).map_err(|error| error.kind())?;
        let next = || container.next_frame(1, |frame| (frame.link, frame.time)).transpose();
        std::iter::from_fn(next).collect::<Result<_, _>>().map_err(|error| error.kind())
    }

    #[test]
    fn a_tick_is_a_microsecond_unless_the_interface_says_otherwise() {
        let time = |options: &[u32]| frames(&little_endian(options)).unwrap()[0].1.as_nanos();
        let with_resolution = |resolution| time(&[0x1_0009, resolution, 0]);
        assert_eq!(time(&[]), 3_000);
        assert_eq!([9, 0x81, 127].map(with_resolution), [3, 1_500_000_000, 0]);
    }

    #[test]
    fn each_section_has_its_own_byte_order_and_interfaces() {
        let big = |block_type, body: &[u32]| block(u32::to_be_bytes, block_type, body);
        let header = big(SECTION_HEADER_BLOCK, &[0x1a2b_3c4d, 1 << 16, !0, !0]);
        let file = [little_endian(&[]), header, big(1, &[247 << 16, 0]), big(3, &[4, 7])].concat();
        let links: Vec<_> = frames(&file).unwrap().iter().map(|frame| frame.0).collect();
        assert_eq!(links, [DataLink::ETHERNET, DataLink::INFINIBAND]);
    }

    #[test]
    fn a_packet_must_name_an_interface_and_hold_its_frame() {
        for body in [[1, 0, 3, 4, 4, 7], [0, 0, 3, 8, 8, 7]] {
            let file = [little_endian(&[]), block(u32::to_le_bytes, 6, &body)].concat();
            assert_eq!(frames(&file), Err(InputErrorKind::CutShort));
        }
    }

    #[test]
    fn endless_interfaces_are_refused() {
        let interfaces = block(u32::to_le_bytes, 1, &[1, 0]).repeat(MAX_INTERFACE_BYTES / 20);
        assert_eq!(frames(&[little_endian(&[]), interfaces].concat()), Err(InputErrorKind::Limit));
    }
}
