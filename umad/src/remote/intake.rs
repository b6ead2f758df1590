//! The server's end of the ring that a client writes.

use std::sync::Arc;
use std::time::Duration;

use madlab_mad::Limits;
use madlab_mad::stack::Outgoing;

use super::channel::Channel;
use super::head::{Head, Kind};
use super::protocol::FRAME_OVERHEAD;
use super::ring::Reader;
use super::socket::Socket;
use super::{Call, HEAD_WORDS, decode};
use crate::file::{Submission, Tag};
use crate::{Error, Result};

/// What a client has asked for.
#[derive(Debug)]
pub enum Received<'a> {
    /// A send. The number in its tag is its slot in the client's ledger.
    Send {
        /// The send.
        submission: Submission<'a>,
        /// Whether the client waits for an answer that accepts or refuses it.
        confirm: bool,
    },
    /// Another timeout for the send in this slot of the client's ledger. Zero cancels it.
    SetTimeout(u32, Duration),
    /// A call on the open file. One of a later version cannot be read, which is its answer.
    Call(Result<Call>),
    /// A command for the lab, which is the lab's to decode.
    Control(&'a [u8]),
}

/// Reads what a client asks for.
#[derive(Debug)]
pub struct Intake {
    /// The rings, and the socket.
    pub channel: Arc<Channel<Socket>>,
    frames: Reader<HEAD_WORDS>,
}

impl Intake {
    /// The intake of a new connection.
    pub fn new(channel: Arc<Channel<Socket>>, limits: Limits) -> Self {
        Self { channel, frames: Reader::new(limits.rmpp_bytes.saturating_add(FRAME_OVERHEAD)) }
    }

    /// Whether the client has written anything that has not been read.
    #[inline]
    pub fn has_frames(&self) -> bool {
        self.channel.has_words_after(self.frames.position())
    }

    /// Finds out how far the client has written. True if there is anything to read.
    #[inline]
    pub fn refresh(&mut self) -> Result<bool> {
        self.frames.refresh(&self.channel)
    }

    /// The next thing that the client asked for before the last [`Intake::refresh`].
    #[inline]
    pub fn receive(&mut self) -> Result<Option<Received<'_>>> {
        let Some(words) = self.frames.read(&self.channel)? else { return Ok(None) };
        let Head { kind, confirm, report, agent, send, timeout, retries, peer, .. } =
            Head::from_words(words)?;
        let payload = &self.frames.payload;
        Ok(Some(match kind {
            Kind::Send => {
                let outgoing = Outgoing { to: peer, timeout, retries, head: payload, data: &[] };
                let tag = Tag { report, number: send };
                let submission = Submission { agent, outgoing, tag, written: None };
                Received::Send { submission, confirm }
            }
            Kind::SetTimeout => Received::SetTimeout(send, timeout),
            Kind::Call => Received::Call(decode(payload)),
            Kind::Control => Received::Control(payload),
            servers => {
                return Err(Error::Protocol(format!("only a server sends {servers:?} frames")));
            }
        }))
    }
}
