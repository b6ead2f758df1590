//! The one record that is kept of a send, from when it is accepted until it completes.

use std::time::Duration;

use super::AgentHandle;
use super::segmenter::Segmenter;
use crate::wire::{Envelope, MadSize, Packet};
use crate::{DropReason, Time, TimerKey};

/// The longest that RMPP waits for an ACK, and how long it waits if the send has no timeout.
pub const ACK_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Debug)]
pub(super) struct Send<T> {
    pub agent: AgentHandle,
    pub tag: T,
    pub state: State,
    pub body: Body,
    pub len: usize,
    pub timeout: Duration,
    pub retries: u32,
    pub retries_left: u32,
    /// When its first attempt with this timeout left, and how many retries it had then.
    pub timed_from: Option<(Time, u32)>,
    /// Whether it uses up its agent's flow-control allowance.
    pub admitted: bool,
    /// The pool that was empty, if its last attempt found no buffer.
    pub empty_pool: Option<MadSize>,
    /// How many ACKs it has answered after all of it was acknowledged.
    pub turnarounds: u8,
    /// Why its destination dropped it, if the core's owner has told.
    pub refused: Option<DropReason>,
    /// The transfer that its response has begun to arrive in.
    pub response: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum State {
    /// It has not been given to the send queue yet, or flow control holds it back.
    New,
    /// Its next packet waits to leave, with this number in the order of its send queue.
    Queued(u64),
    /// Its next packet is leaving.
    Leaving,
    /// It awaits a response or an ACK.
    Waiting(TimerKey),
}

#[derive(Debug)]
pub(super) enum Body {
    /// One MAD, which is kept for the retries.
    Single(Packet),
    Segmented(Box<Segmenter>),
    /// There is nothing left to send: the MAD itself has left, or stayed on its own port.
    Gone,
}

impl<T> Send<T> {
    /// How long to wait after a transmission, if anything is to be waited for.
    pub fn wait(&self) -> Option<Duration> {
        let timeout = Some(self.timeout).filter(|timeout| !timeout.is_zero());
        if self.is_transferring() {
            Some(timeout.unwrap_or(ACK_TIMEOUT).min(ACK_TIMEOUT))
        } else {
            timeout
        }
    }

    /// Whether a response or an ACK can be for it.
    pub fn can_be_answered(&self) -> bool {
        self.state != State::New && self.wait().is_some()
    }

    /// Whether it goes by RMPP, and has segments that have not been acknowledged.
    pub fn is_transferring(&self) -> bool {
        matches!(&self.body, Body::Segmented(segmenter) if !segmenter.is_acknowledged())
    }

    /// How its packets are addressed, if it has any.
    pub fn envelope(&self) -> Option<&Envelope> {
        match &self.body {
            Body::Single(packet) => Some(packet.envelope()),
            Body::Segmented(segmenter) => Some(&segmenter.envelope),
            Body::Gone => None,
        }
    }

    /// The QP that it leaves by. Only an SMP stays on its own port.
    pub fn qp(&self) -> usize {
        self.envelope().map_or(0, |envelope| envelope.source_qp.into())
    }
}
