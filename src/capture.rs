//! Captures that Wireshark dissects: classic pcap, with each packet in an ERF record.

use std::fs::{File, TryLockError};
use std::io::{BufWriter, Read, Write};
use std::path::Path;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread::JoinHandle;
use std::time::Duration;

use madlab_mad::wire::{Flavor, Lid, PKey, Packet};
use madlab_umad::{Error, Result};
use pcap_file::pcap::{PcapHeader, PcapReader, RawPcapPacket};
use pcap_file::{DataLink, Endianness, PcapError};

use crate::Sighting;

const ERF_INFINIBAND: u8 = 21;
const ERF_OMNI_PATH: u8 = 29;
const ERF_HEADER: usize = 16;
/// The LRH's next header: a BTH, or a GRH first.
const LOCAL: u8 = 2;
const GLOBAL: u8 = 3;
const GRH: usize = 40;
/// LRH, BTH and DETH.
const HEADERS: usize = 8 + 12 + 8;
const UD_SEND_ONLY: u8 = 0x64;
/// Packets that wait for the writer.
const BACKLOG: usize = 1 << 16;

/// A capture that is being written, by a thread of its own.
#[derive(Debug)]
pub(crate) struct Capture {
    packets: Option<SyncSender<(Duration, Vec<u8>)>>,
    writer: Option<JoinHandle<()>>,
    /// A file is waited for. The reader of a pipe must not be able to stall the lab.
    lossless: bool,
    /// The time of day at which the lab's clock started.
    epoch: Duration,
}

impl Capture {
    pub fn create(path: &Path, epoch: Duration, on_cut: Option<fn(&str)>) -> Result<Self> {
        let what = format!("cannot write the capture {}", path.display());
        let fail = |error| Error::system(&what, error);
        let file =
            File::options().write(true).create(true).truncate(false).open(path).map_err(fail)?;
        let lossless = file.metadata().is_ok_and(|metadata| metadata.is_file());
        if lossless {
            if let Err(TryLockError::WouldBlock) = file.try_lock() {
                return Err(Error::Input(format!("{what}: another lab is writing it")));
            }
            file.set_len(0).map_err(fail)?;
        }
        let (packets, queue) = sync_channel(BACKLOG);
        let writer = std::thread::spawn(move || {
            if let Err(error) = write(file, &queue) {
                let cause =
                    format!("{what}: {}", std::error::Error::source(&error).unwrap_or(&error));
                match on_cut.filter(|_| lossless) {
                    Some(report) => report(&cause),
                    None => eprintln!("warning: {cause}"),
                }
            }
        });
        Ok(Self { packets: Some(packets), writer: Some(writer), lossless, epoch })
    }

    pub fn add(&self, flavor: Flavor, time: Duration, packet: &Packet) {
        let Some(packets) = &self.packets else { return };
        let entry = (self.epoch + time, record(flavor, self.epoch + time, packet));
        // The writer has said why, if it has gone.
        if self.lossless {
            _ = packets.send(entry);
        } else {
            _ = packets.try_send(entry);
        }
    }
}

impl Drop for Capture {
    fn drop(&mut self) {
        self.packets = None;
        if let Some(writer) = self.writer.take().filter(|_| self.lossless) {
            _ = writer.join();
        }
    }
}

fn write(file: File, queue: &Receiver<(Duration, Vec<u8>)>) -> Result<(), PcapError> {
    let mut file = BufWriter::with_capacity(1 << 18, file);
    let header = PcapHeader {
        datalink: DataLink::ERF,
        endianness: Endianness::Little,
        ..PcapHeader::default()
    };
    header.write_to(&mut file)?;
    loop {
        // Whenever the lab is quiet, the file is whole.
        file.flush().map_err(PcapError::IoError)?;
        let Ok(first) = queue.recv() else { return Ok(()) };
        for (time, bytes) in [first].into_iter().chain(queue.try_iter()) {
            let (ts_sec, ts_frac, len) =
                (time.as_secs() as u32, time.subsec_micros(), bytes.len() as u32);
            let packet =
                RawPcapPacket { ts_sec, ts_frac, incl_len: len, orig_len: len, data: bytes.into() };
            packet.write_to::<_, byteorder::LittleEndian>(&mut file)?;
        }
    }
}

/// The packet as it would be on the wire, with CRCs of zero, after an ERF header.
fn record(flavor: Flavor, time: Duration, packet: &Packet) -> Vec<u8> {
    let (envelope, smp) = (packet.envelope(), packet.is_smp());
    let padding = packet.mad.len().next_multiple_of(4) - packet.mad.len();
    let counted =
        HEADERS + envelope.grh.as_ref().map_or(0, |_| GRH) + packet.mad.len() + padding + 4;
    let (kind, len) = if flavor == Flavor::Opa {
        (ERF_OMNI_PATH, counted)
    } else {
        (ERF_INFINIBAND, counted + 2)
    };
    let mut bytes = Vec::with_capacity(ERF_HEADER + len);
    bytes.extend((((time.as_nanos() << 32) / 1_000_000_000) as u64).to_le_bytes());
    bytes.extend([kind, 0x04]);
    bytes.extend(
        [ERF_HEADER + len, 0, len].map(|field| (field as u16).to_be_bytes()).as_flattened(),
    );
    bytes.extend([
        if smp { 0xf0 } else { 0 },
        envelope.sl << 4 | envelope.grh.as_ref().map_or(LOCAL, |_| GLOBAL),
    ]);
    bytes.extend(
        [envelope.dlid.0, (counted / 4) as u16, envelope.slid.0]
            .map(u16::to_be_bytes)
            .as_flattened(),
    );
    if let Some(grh) = &envelope.grh {
        bytes.extend(
            (6 << 28 | u32::from(grh.traffic_class) << 20 | grh.flow_label & 0xf_ffff)
                .to_be_bytes(),
        );
        bytes.extend(((counted - 8 - GRH) as u16).to_be_bytes());
        bytes.extend([0x1b, grh.hop_limit]);
        bytes.extend([grh.sgid.0, grh.dgid.0].as_flattened());
    }
    bytes.extend([UD_SEND_ONLY, (padding as u8) << 4]);
    bytes.extend(envelope.pkey.0.to_be_bytes());
    let qkey = if smp { 0 } else { 0x8001_0000 };
    bytes.extend(
        [envelope.dest_qp, 0, qkey, envelope.source_qp.into()].map(u32::to_be_bytes).as_flattened(),
    );
    bytes.extend(&*packet.mad);
    bytes.resize(ERF_HEADER + len, 0);
    bytes
}

/// Hands each MAD of a capture to `each`, until that gives false.
pub fn read_capture(input: impl Read, mut each: impl FnMut(Sighting) -> bool) -> Result<()> {
    let mut reader = PcapReader::new(input)
        .map_err(|error| Error::Input(format!("not a capture in pcap's format: {error}")))?;
    if reader.header().datalink != DataLink::ERF {
        return Err(Error::Input(format!(
            "the capture's link type is {:?}, and not ERF",
            reader.header().datalink
        )));
    }
    let mut number = 0;
    while let Some(packet) = reader.next_packet() {
        number += 1;
        let packet = packet.map_err(|_| {
            Error::Input(format!("packet {number} of the capture is damaged or cut short"))
        })?;
        if sighting(packet.timestamp, &packet.data).is_some_and(|sighting| !each(sighting)) {
            break;
        }
    }
    Ok(())
}

/// `None` for a packet that is no MAD.
fn sighting(time: Duration, record: &[u8]) -> Option<Sighting> {
    let (erf, packet) = record.split_first_chunk::<ERF_HEADER>()?;
    let (lrh, _) = packet
        .split_first_chunk::<8>()
        .filter(|_| [ERF_INFINIBAND, ERF_OMNI_PATH].contains(&erf[8]))?;
    let field = |bytes: &[u8], at: usize| u16::from_be_bytes([bytes[at], bytes[at + 1]]);
    let (start, end) =
        (if lrh[1] & 3 == GLOBAL { 8 + GRH } else { 8 }, usize::from(field(lrh, 4) & 0xfff) * 4);
    let (transport, rest) = packet.get(start..end)?.split_first_chunk::<20>()?;
    if transport[0] != UD_SEND_ONLY || transport[5..8] > [0, 0, 1][..] {
        return None;
    }
    let (slid, dlid) = (Lid(field(lrh, 6)), Lid(field(lrh, 2)));
    Some(Sighting {
        time,
        from: format!("LID {slid}"),
        to: format!("LID {dlid}"),
        dropped: None,
        slid,
        dlid,
        sl: lrh[1] >> 4,
        pkey: PKey(field(transport, 2)),
        bytes: rest[..rest.len().checked_sub(4 + usize::from(transport[1] >> 4 & 3))?].into(),
    })
}
