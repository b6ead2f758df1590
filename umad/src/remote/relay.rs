//! The server's end of a client's rings.

use std::sync::Arc;
use std::time::{Duration, Instant};

use madlab_mad::Limits;

use super::channel::Channel;
use super::protocol::{FRAME_OVERHEAD, News};
use super::socket::Socket;
use super::{Answer, Call, Decoder, Encoder};
use crate::Result;
use crate::file::{Lent, Update};

/// A client that is awake is given this long to find a MAD before its descriptor is made readable.
const GRACE: Duration = Duration::from_micros(100);

/// The calls that a client has made.
#[derive(Debug)]
pub struct Intake {
    /// The rings, and the socket.
    pub channel: Arc<Channel<Socket>>,
    frames: Decoder,
}

/// What a client has yet to be told.
#[derive(Debug)]
pub struct Outbox {
    channel: Arc<Channel<Socket>>,
    frames: Encoder,
    limits: Limits,
    /// How many readable things it has been sent, and how many it was last seen to have read.
    due: u64,
    taken: u64,
    /// Whether something readable has not wholly gone into the ring.
    fresh: bool,
    /// When the client was last checked on, and what was due then.
    checked: (Instant, u64),
}

impl Intake {
    /// The two halves of a new connection.
    pub fn pair(channel: Channel<Socket>, limits: Limits) -> (Self, Outbox) {
        let channel = Arc::new(channel);
        let outbox = Outbox {
            channel: Arc::clone(&channel),
            frames: Encoder::default(),
            limits,
            due: 0,
            taken: 0,
            fresh: false,
            checked: (Instant::now(), 0),
        };
        let frames = Decoder::new(limits.rmpp_bytes.saturating_add(FRAME_OVERHEAD));
        (Self { channel, frames }, outbox)
    }

    /// How far into the ring it has read.
    #[inline]
    pub fn position(&self) -> u64 {
        self.frames.position()
    }

    /// Whether the two are the halves of one connection.
    #[inline]
    pub fn is_paired_with(&self, outbox: &Outbox) -> bool {
        Arc::ptr_eq(&self.channel, &outbox.channel)
    }

    /// Whether the client has written anything that has not been dealt with.
    #[inline]
    pub fn has_news(&self) -> bool {
        self.channel.has_news(self.frames.position()) || self.frames.whole_frame() != Ok(None)
    }

    /// The next call and its raw bytes, if all of it has come.
    #[inline(always)]
    pub fn next_call(&mut self) -> Result<Option<(Call, &[u8])>> {
        if self.frames.whole_frame()?.is_none() {
            self.channel.fill(&mut self.frames)?;
        }
        self.frames.take()
    }
}

impl Outbox {
    /// Queues an update. False if its MAD was dropped because too much is unread.
    #[inline(always)]
    pub fn put(&mut self, update: Update<Lent<'_>>) -> bool {
        let Limits { unread, held_bytes, .. } = self.limits;
        if self.due - self.taken > unread as u64 {
            self.taken = self.channel.tallies()[1].min(self.due);
        }
        let byte_limit = (self.frames.backlog() >= held_bytes).then_some(held_bytes);
        update.admit(self.due - self.taken > unread as u64, byte_limit, |update| {
            let readable = update.is_readable();
            self.count(readable);
            match update {
                Update::Received(mad) => {
                    self.frames.push(&News::Received(mad.agent, mad.from), &[&mad.bytes])
                }
                Update::Ended(id, agent, _, Ok(Some(mad))) => {
                    self.frames.push(&News::Response(id, agent, mad.from, readable), &[&mad.bytes]);
                }
                Update::Ended(id, _, _, ending) => {
                    self.frames.push(&News::Ended(id, ending.err(), readable), &[])
                }
                // Only the client's own ledger knows what was written to its device file.
                Update::Unanswered(_) => {}
            }
        })
    }

    #[inline]
    fn count(&mut self, readable: bool) {
        self.due += u64::from(readable);
        self.fresh |= readable;
    }

    /// Queues the answer to a call.
    pub fn answer(&mut self, answer: Result<Answer>, raw: &[u8]) {
        self.frames.push(&News::Answer(answer), &[raw]);
    }

    /// Wakes the client's threads, one of which may be waiting on an agent that is gone.
    pub fn announce_unregistered(&mut self) {
        self.count(true);
        self.frames.push(&News::Unregistered, &[]);
    }

    /// Whether the ring has not had room for everything.
    #[inline]
    pub fn has_backlog(&self) -> bool {
        self.frames.backlog() > 0
    }

    /// How many MADs the client has not read.
    pub fn unread(&self) -> usize {
        self.due.saturating_sub(self.channel.tallies()[1]) as usize
    }

    /// Whether so much is waiting that the client's further calls have to wait too.
    pub fn is_choked(&self) -> bool {
        self.frames.backlog() > self.limits.held_bytes.saturating_add(FRAME_OVERHEAD)
    }

    /// Moves what fits into the ring, and wakes a client that sleeps. True if anything moved.
    #[inline]
    pub fn flush(&mut self) -> Result<bool> {
        let moved = self.frames.backlog() > 0 && self.channel.flush(&mut self.frames)?;
        if moved && self.fresh {
            self.channel.wake_peer();
            self.fresh = self.frames.backlog() > 0;
        }
        Ok(moved)
    }

    /// Makes the client's descriptor readable if a MAD has waited for a while; with `now` as
    /// `None`, if any waits. A client that is busy in madlab's own calls so causes no system call.
    #[inline]
    pub fn remind(&mut self, now: Option<Instant>) {
        let overdue = match now {
            Some(now) if now.duration_since(self.checked.0) < GRACE => return,
            Some(now) => std::mem::replace(&mut self.checked, (now, self.due)).1,
            None => self.due,
        };
        if self.channel.tallies()[0] < overdue {
            self.channel.ring();
        }
    }
}
