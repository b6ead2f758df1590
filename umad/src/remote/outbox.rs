//! The server's end of the ring that a client reads.

use std::sync::Arc;
use std::time::{Duration, Instant};

use madlab_mad::{DropReason, Limits};

use super::channel::Channel;
use super::head::{Head, Kind};
use super::protocol::FRAME_OVERHEAD;
use super::ring::Writer;
use super::socket::Socket;
use super::{Answer, HEAD_WORDS, encode};
use crate::file::{Ending, Excess, Submission, Tag, Update};
use crate::{Error, Result};

/// A client that is awake has this long to find a MAD before its descriptor is made readable.
const GRACE: Duration = Duration::from_micros(100);

/// Writes what happens to a client's open file.
#[derive(Debug)]
pub struct Outbox {
    channel: Arc<Channel<Socket>>,
    frames: Writer<HEAD_WORDS>,
    limits: Limits,
    /// How many frames have been written that give the program something to read.
    readable: u64,
    /// How many of those the program had read when that was last loaded.
    read: u64,
    /// Whether such a frame has not been published in full, so that the client is still to be woken.
    wake_is_due: bool,
    /// When the client was last checked for overdue MADs, and what `readable` was then.
    last_check: (Instant, u64),
}

impl Outbox {
    /// The outbox of a new connection.
    pub fn new(channel: Arc<Channel<Socket>>, limits: Limits) -> Self {
        let (frames, last_check) = (Writer::default(), (Instant::now(), 0));
        Self { channel, frames, limits, readable: 0, read: 0, wake_is_due: false, last_check }
    }

    /// Whether it writes to this channel.
    pub fn is_for(&self, channel: &Arc<Channel<Socket>>) -> bool {
        Arc::ptr_eq(&self.channel, channel)
    }

    /// Writes an update. If too much is unread its MAD is dropped, which is the error.
    #[inline]
    pub fn put(&mut self, update: &mut Update<'_>) -> Result<(), DropReason> {
        if self.readable - self.read > self.limits.unread as u64 {
            self.read = self.channel.peer_read_counts().read.min(self.readable);
        }
        let unread = (self.readable - self.read) as usize;
        let excess = Excess::of(unread, self.frames.backlog(), &self.limits);
        let (is_any_left, kept) = excess.map_or((true, Ok(())), |excess| excess.trim(update));
        if is_any_left {
            self.write_update(update);
        }
        kept
    }

    #[inline]
    fn write_update(&mut self, update: &Update<'_>) {
        match update {
            Update::Received(mad) => {
                let (agent, peer) = (mad.agent, mad.from);
                self.write(
                    Head { readable: true, agent, peer, ..Head::of(Kind::Received) },
                    &mad.bytes,
                );
            }
            Update::Ended { tag, ending, .. } => self.write_ending(*tag, ending),
            // Only the client's ledger knows what was written to its device file, and makes these.
            Update::Unanswered(_) => {}
        }
    }

    #[inline]
    fn write_ending(&mut self, tag: Tag, ending: &Ending<impl AsRef<[u8]>>) {
        let head =
            |kind| Head { readable: tag.report.shows(ending), send: tag.number, ..Head::of(kind) };
        match ending {
            Ok(Some(response)) => {
                let (agent, peer) = (response.agent, response.from);
                self.write(Head { agent, peer, ..head(Kind::Response) }, response.bytes.as_ref());
            }
            Ok(None) => self.write(head(Kind::Sent), &[]),
            Err(error) => self.write(head(Kind::Failed), &encode(error).unwrap_or_default()),
        }
    }

    #[inline]
    fn write(&mut self, head: Head, payload: &[u8]) {
        self.readable += u64::from(head.readable);
        self.wake_is_due |= head.readable;
        self.frames.write(&self.channel, head.to_words(), payload, &[]);
    }

    /// Ends a send that the client had accepted, and the core has refused.
    pub fn refuse(&mut self, Submission { outgoing, tag, .. }: &Submission<'_>, error: Error) {
        let error = tag.report.failure(error, outgoing.timeout, outgoing.retries);
        self.write_ending(*tag, &Ending::<&[u8]>::Err(error));
    }

    /// Answers a call, or a send that asked for it.
    pub fn answer(&mut self, answer: &Result<Answer>) {
        self.write(Head::of(Kind::Answer), &encode(answer).unwrap_or_default());
    }

    /// Answers a command for the lab.
    pub fn answer_command(&mut self, reply: Result<Vec<u8>>) {
        match reply {
            Ok(reply) => self.write(Head::of(Kind::Control), &reply),
            Err(error) => self.answer(&Err(error)),
        }
    }

    /// Wakes the client's threads, one of which may be waiting on an agent that is gone.
    pub fn announce_unregistered(&mut self) {
        self.write(Head { readable: true, ..Head::of(Kind::Unregistered) }, &[]);
    }

    /// Whether the ring has not had room for everything.
    pub fn has_backlog(&self) -> bool {
        self.frames.backlog() > 0
    }

    /// How many MADs the client has not read.
    pub fn unread(&self) -> usize {
        self.readable.saturating_sub(self.channel.peer_read_counts().read) as usize
    }

    /// Whether so much waits for room that the client's further calls have to wait too.
    pub fn is_full(&self) -> bool {
        self.frames.backlog() > self.limits.held_bytes.saturating_add(FRAME_OVERHEAD)
    }

    /// Lets the client see what has been written, and wakes it if it sleeps. True if there was
    /// anything new for it to see.
    #[inline]
    pub fn publish(&mut self) -> Result<bool> {
        let published = self.frames.publish(&self.channel)?;
        if published && self.wake_is_due {
            self.channel.wake_peer();
            self.wake_is_due = self.has_backlog();
        }
        Ok(published)
    }

    /// Makes the client's descriptor readable if a MAD has waited for a while. A client that is
    /// busy in madlab's own calls finds its MADs sooner, and so causes no system call.
    pub fn signal_overdue(&mut self, now: Instant) {
        if now.duration_since(self.last_check.0) >= GRACE {
            let (_, overdue) = std::mem::replace(&mut self.last_check, (now, self.readable));
            self.signal_unless_noticed(overdue);
        }
    }

    /// Makes the client's descriptor readable if any MAD waits.
    pub fn signal_unread(&self) {
        self.signal_unless_noticed(self.readable);
    }

    fn signal_unless_noticed(&self, frames: u64) {
        if self.channel.peer_read_counts().noticed < frames {
            self.channel.ring_doorbell();
        }
    }
}
