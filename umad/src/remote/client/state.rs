//! What a client knows of its open file, and what the server's frames do to that.

use std::borrow::Cow;

use crate::file::{Inbox, Ledger, Message, Order, Update};
use crate::remote::channel::{Channel, ReadCounts};
use crate::remote::head::{Head, Kind};
use crate::remote::ring::{Reader, Writer};
use crate::remote::socket::Socket;
use crate::remote::{Answer, HEAD_WORDS, Spinner, Welcome, decode};
use crate::{Error, Result};

/// What the server has answered.
#[derive(Debug)]
pub(super) enum Reply {
    ToCall(Answer),
    ToCommand(Vec<u8>),
}

#[derive(Debug)]
pub(super) struct State {
    pub ledger: Ledger,
    pub inbox: Inbox,
    pub writer: Writer<HEAD_WORDS>,
    pub reader: Reader<HEAD_WORDS>,
    /// The reply to the one call that is waiting, once it has come.
    pub reply: Option<Result<Reply>>,
    /// Why the connection can no longer be used.
    pub failure: Option<Error>,
    /// Whether a thread spins or sleeps for the server. Other threads then wait for that one.
    pub has_sleeper: bool,
    pub spinner: Spinner,
    /// How many sends there have been since the server's ring was last read.
    pub sends_since_reading: u32,
    /// How many frames have come that give the program something to read.
    readable: u64,
}

impl State {
    pub fn new(welcome: Welcome, order: Order) -> Self {
        Self {
            ledger: Ledger::new(welcome.port, welcome.limits),
            inbox: Inbox::new(order, welcome.limits),
            writer: Writer::default(),
            reader: Reader::new(usize::MAX),
            reply: None,
            failure: None,
            has_sleeper: false,
            spinner: Spinner::default(),
            sends_since_reading: 0,
            readable: 0,
        }
    }

    /// Takes in what the server has written. True if it had written anything.
    #[inline]
    pub fn read_frames(&mut self, channel: &Channel<Socket>) -> Result<bool> {
        self.sends_since_reading = 0;
        if !self.reader.refresh(channel)? {
            return Ok(false);
        }
        while let Some(words) = self.reader.read(channel)? {
            self.take_in(Head::from_words(words)?)?;
        }
        Ok(true)
    }

    #[inline]
    fn take_in(&mut self, head: Head) -> Result<()> {
        self.readable += u64::from(head.readable);
        let ending = match head.kind {
            Kind::Response => Ok(Some(self.take_mad(&head))),
            Kind::Sent => Ok(None),
            Kind::Failed => Err(decode(&self.reader.payload)?),
            Kind::Received => {
                let update = &mut Update::Received(self.take_mad(&head));
                self.put(update);
                return Ok(());
            }
            Kind::Unregistered => return Ok(()),
            Kind::Answer | Kind::Control => return self.take_reply(head.kind),
            Kind::Send | Kind::SetTimeout | Kind::Call => {
                return Err(Error::Protocol(format!("only a client sends {:?} frames", head.kind)));
            }
        };
        let send = self.ledger.send_in(head.send);
        if let Some(update) = &mut send.and_then(|id| self.ledger.end(id, ending)) {
            self.put(update);
        }
        Ok(())
    }

    /// The payload goes into the inbox as it is, and the reader gets spare memory for the next.
    #[inline]
    fn take_mad(&mut self, head: &Head) -> Message<Cow<'static, [u8]>> {
        let bytes = std::mem::replace(&mut self.reader.payload, self.inbox.spare());
        Message { agent: head.agent, from: head.peer, bytes: Cow::Owned(bytes) }
    }

    #[inline]
    fn put(&mut self, update: &mut Update<'_>) {
        // The lab's counters are out of reach. The server drops, and counts, nearly all excess.
        _ = self.inbox.put(update);
    }

    fn take_reply(&mut self, kind: Kind) -> Result<()> {
        let reply = match kind {
            Kind::Control => Ok(Reply::ToCommand(std::mem::take(&mut self.reader.payload))),
            _answer => decode::<Result<Answer>>(&self.reader.payload)?.map(Reply::ToCall),
        };
        // The agent's first MAD may be in the next frame.
        if let Ok(Reply::ToCall(Answer::Registered(agent))) = reply {
            self.inbox.add_agent(agent);
        }
        self.reply = Some(reply);
        Ok(())
    }

    /// What the server is to know, to tell when it must make the descriptor readable. A device
    /// file's has to be so until the MAD is read. The Rust API's only serves to wake a thread.
    #[inline]
    pub fn read_counts(&self) -> ReadCounts {
        let read = self.readable.saturating_sub(self.inbox.queued() as u64);
        match self.inbox.order() {
            Order::Arrival => ReadCounts { noticed: read, read },
            Order::ByAgent => ReadCounts { noticed: self.readable, read },
        }
    }
}
