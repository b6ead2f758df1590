//! Writing a lab's packets to a file or a pipe, on a thread of its own.

use std::fs::{File, TryLockError};
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::thread::JoinHandle;
use std::time::Duration;

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use madlab_mad::wire::{Flavor, Packet};
use madlab_umad::{Error, Result};
use pcap_file::pcap::{PcapHeader, RawPcapPacket};
use pcap_file::{DataLink, Endianness, PcapError};

use super::erf::Entry;

/// The most packets that wait for the writer.
const BACKLOG: usize = 1 << 16;
const BUFFER_BYTES: usize = 1 << 16;
/// The reader of a pipe is given up when it has taken nothing for this long.
const STALL: Duration = Duration::from_secs(2);

/// What a capture goes to, which decides what happens when that is slow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Target {
    /// The lab waits for it.
    File,
    /// A pipe or a device misses packets, so that its reader cannot stall the lab.
    Pipe,
}

/// A capture that is being written. Dropping it waits for the writer.
#[derive(Debug)]
pub(crate) struct Capture {
    entries: Option<Sender<Entry>>,
    thread: Option<JoinHandle<()>>,
    progress: Progress,
    /// The packets that a pipe has missed since the last one that it got.
    missed: AtomicU64,
    /// The time of day at which the lab's clock started.
    epoch: Duration,
}

/// The way to wait for a capture's writer, without the lab's lock.
#[derive(Clone, Debug)]
pub(crate) struct Progress {
    target: Target,
    /// The writer drops the sender that it gets here once it has written all that came before.
    flushes: Sender<Sender<()>>,
    status: Arc<Status>,
}

#[derive(Debug, Default)]
struct Status {
    written: AtomicU64,
    /// The error that ended the writer.
    error: OnceLock<Error>,
}

impl Capture {
    /// Opens the file and writes its header. `on_cut` is told of a later error when it happens.
    pub fn create(path: &Path, epoch: Duration, on_cut: Option<fn(&str)>) -> Result<Self> {
        let what = format!("cannot write the capture {}", path.display());
        let (file, target) = open(path, &what)?;
        Self::start(file, target, what, epoch, on_cut)
    }

    fn start(
        mut out: impl Write + Send + 'static,
        target: Target,
        what: String,
        epoch: Duration,
        on_cut: Option<fn(&str)>,
    ) -> Result<Self> {
        write_header(&mut out).map_err(|error| Error::system(&what, error))?;
        let (entries, entry_queue) = crossbeam_channel::bounded(BACKLOG);
        let (flushes, flush_queue) = crossbeam_channel::unbounded();
        let status = Arc::<Status>::default();
        let mut writer = Writer {
            out: BufWriter::with_capacity(BUFFER_BYTES, out),
            record: Vec::new(),
            entries: entry_queue,
            flushes: flush_queue,
            waiting: None,
            status: Arc::clone(&status),
        };
        let thread = std::thread::Builder::new().name("capture".into()).spawn(move || {
            let Err(error) = writer.run() else { return };
            // A reader such as `head` closes its pipe when it has read enough.
            let on_cut = on_cut.filter(|_| error.kind() != io::ErrorKind::BrokenPipe);
            let error = writer.status.error.get_or_init(|| Error::system(what, error));
            match on_cut {
                Some(report) => report(&error.to_string()),
                None => tracing::warn!("{error}"),
            }
        });
        Ok(Self {
            entries: Some(entries),
            thread: Some(thread.map_err(|error| Error::system("cannot start a thread", error))?),
            progress: Progress { target, flushes, status },
            missed: AtomicU64::new(0),
            epoch,
        })
    }

    /// Hands a packet to the writer. After an error, nothing more is written.
    pub fn add(&self, flavor: Flavor, time: Duration, packet: &Packet) {
        let Some(entries) = &self.entries else { return };
        let missed = self.missed.load(Relaxed);
        let entry = Entry {
            flavor,
            time: self.epoch + time,
            lost: missed.try_into().unwrap_or(u16::MAX),
            envelope: *packet.envelope(),
            mad: packet.mad.to_vec(),
        };
        let is_taken = match self.progress.target {
            Target::File => entries.send(entry).is_ok(),
            Target::Pipe => entries.try_send(entry).is_ok(),
        };
        self.missed.store(if is_taken { 0 } else { missed + 1 }, Relaxed);
    }

    pub fn progress(&self) -> Progress {
        self.progress.clone()
    }
}

impl Drop for Capture {
    fn drop(&mut self) {
        // The writer has reported any error. It may be stuck only if it writes to a pipe.
        let is_stuck = self.progress.flush().is_err() && self.progress.target == Target::Pipe;
        self.entries = None;
        if let Some(thread) = self.thread.take().filter(|_| !is_stuck) {
            _ = thread.join();
        }
    }
}

impl Progress {
    /// Waits until the packets so far have been written, or gives the reason why they are not.
    pub fn flush(&self) -> Result<()> {
        let (signal, done) = crossbeam_channel::bounded(0);
        _ = self.flushes.send(signal);
        loop {
            let written = self.status.written.load(Relaxed);
            let is_pending = done.recv_timeout(STALL) == Err(RecvTimeoutError::Timeout);
            if let Some(error) = self.status.error.get() {
                return Err(error.clone());
            }
            if !is_pending {
                return Ok(());
            }
            if self.target == Target::Pipe && self.status.written.load(Relaxed) == written {
                return Err(Error::system(
                    "the capture is not being read",
                    rustix::io::Errno::AGAIN,
                ));
            }
        }
    }
}

fn open(path: &Path, what: &str) -> Result<(File, Target)> {
    let failed = |error| Error::system(what, error);
    // It is emptied only once it is known that no other lab is writing it.
    let file =
        File::options().write(true).create(true).truncate(false).open(path).map_err(failed)?;
    if !file.metadata().map_err(failed)?.is_file() {
        return Ok((file, Target::Pipe));
    }
    if let Err(TryLockError::WouldBlock) = file.try_lock() {
        return Err(Error::Input(format!("{what}: another lab is writing it")));
    }
    file.set_len(0).map_err(failed)?;
    Ok((file, Target::File))
}

fn write_header(out: &mut impl Write) -> io::Result<()> {
    let (datalink, endianness) = (DataLink::ERF, Endianness::Little);
    let mut bytes = Vec::new();
    PcapHeader { datalink, endianness, ..PcapHeader::default() }
        .write_to(&mut bytes)
        .map_err(io_error)?;
    out.write_all(&bytes)
}

fn io_error(error: PcapError) -> io::Error {
    match error {
        PcapError::IoError(error) => error,
        other => io::Error::other(other),
    }
}

struct Writer<W: Write> {
    out: BufWriter<W>,
    record: Vec<u8>,
    entries: Receiver<Entry>,
    flushes: Receiver<Sender<()>>,
    /// The flush that is being done. It is kept here so that an error is stored before it ends.
    waiting: Option<Sender<()>>,
    status: Arc<Status>,
}

impl<W: Write> Writer<W> {
    /// Writes until the lab ends. Whenever the lab is quiet, the file is whole.
    fn run(&mut self) -> io::Result<()> {
        loop {
            crossbeam_channel::select! {
                recv(self.entries) -> entry => match entry {
                    Ok(entry) => self.write(&entry)?,
                    Err(_) => return self.out.flush(),
                },
                recv(self.flushes) -> flush => self.waiting = flush.ok(),
            }
            for _ in 0..self.entries.len() {
                if let Ok(entry) = self.entries.try_recv() {
                    self.write(&entry)?;
                }
            }
            if self.waiting.is_some() || self.entries.is_empty() {
                self.out.flush()?;
            }
            self.waiting = None;
        }
    }

    fn write(&mut self, entry: &Entry) -> io::Result<()> {
        entry.encode(&mut self.record);
        let packet = RawPcapPacket {
            ts_sec: entry.time.as_secs() as u32,
            ts_frac: entry.time.subsec_micros(),
            incl_len: self.record.len() as u32,
            orig_len: self.record.len() as u32,
            data: self.record.as_slice().into(),
        };
        packet.write_to::<_, byteorder::LittleEndian>(&mut self.out).map_err(io_error)?;
        self.status.written.fetch_add(1, Relaxed);
        Ok(())
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use std::io::Read;

    use madlab_mad::pool::Pools;
    use madlab_mad::wire::MadSize;
    use rustix::io::Errno;

    use super::super::CaptureReader;
    use super::super::transport::tests::{MAD, envelope};
    use super::*;

    fn add(capture: &Capture, count: usize) {
        let mad = Pools::new(1, 1).fill(MadSize::Small, &MAD, &[], MAD.len()).unwrap();
        let packet = Packet::new(envelope(), mad);
        for _ in 0..count {
            capture.add(Flavor::Ib, Duration::ZERO, &packet);
        }
    }

    fn into_pipe() -> (io::PipeReader, Capture) {
        let (reader, writer) = io::pipe().unwrap();
        (reader, Capture::start(writer, Target::Pipe, "pipe".into(), Duration::ZERO, None).unwrap())
    }

    fn mads_in(input: impl Read) -> usize {
        CaptureReader::new(input).unwrap().map(Result::unwrap).count()
    }

    #[test]
    fn after_a_flush_a_file_has_every_packet() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let capture = Capture::create(file.path(), Duration::ZERO, None).unwrap();
        add(&capture, 2 * BACKLOG);
        capture.progress().flush().unwrap();
        assert_eq!(mads_in(&file), 2 * BACKLOG);
    }

    #[test]
    fn a_device_that_is_full_is_refused_at_once() {
        let error = Capture::create("/dev/full".as_ref(), Duration::ZERO, None).unwrap_err();
        assert_eq!(error.errno(), Errno::NOSPC.raw_os_error());
    }

    #[test]
    fn every_flush_after_a_write_error_gives_that_error() {
        let (reader, capture) = into_pipe();
        drop(reader);
        add(&capture, 1);
        for _ in 0..2 {
            assert_eq!(capture.progress().flush().unwrap_err().errno(), Errno::PIPE.raw_os_error());
        }
    }

    #[test]
    fn a_pipe_that_is_read_gets_the_last_packets_before_the_lab_ends() {
        let (reader, capture) = into_pipe();
        let progress = capture.progress();
        add(&capture, 5000);
        let reading = std::thread::spawn(|| mads_in(reader));
        drop(capture);
        assert_eq!(progress.status.written.load(Relaxed), 5000);
        assert_eq!(reading.join().unwrap(), 5000);
    }

    #[test]
    fn a_pipe_that_is_not_read_misses_packets_and_holds_nothing_up() {
        let (_reader, capture) = into_pipe();
        add(&capture, 2 * BACKLOG);
        assert!(capture.missed.load(Relaxed) > 0);
    }
}
