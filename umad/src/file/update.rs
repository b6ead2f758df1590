//! What happens to an open file, and what of it is dropped when the file holds too much.

use std::borrow::Cow;
use std::time::Duration;

use madlab_mad::stack::Peer;
use madlab_mad::wire::Header;
use madlab_mad::{DropReason, Limits};

use super::{AgentId, DEVICE_HEADER, Report, SendId, Tag};
use crate::{Error, Limit, Result};

/// A MAD, or a whole RMPP message, that has arrived.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Message<Bytes = Vec<u8>> {
    /// The agent that it is for.
    pub agent: AgentId,
    /// Who sent it.
    pub from: Peer,
    /// All of it.
    pub bytes: Bytes,
}

/// How a send ended: with a response, with no need of one, or badly.
pub type Ending<Bytes = Vec<u8>> = Result<Option<Message<Bytes>>>;

/// A send of a device file that timed out, as it was written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unanswered {
    /// The device file's header.
    pub written: [u8; DEVICE_HEADER],
    /// The MAD's header, with the TID that it had on the wire.
    pub header: Header,
}

/// Something that has happened to an open file. Its MAD may still be in the buffer that it arrived
/// in, so that it is copied only to where it is kept.
#[derive(Debug)]
pub enum Update<'a> {
    /// A MAD came that ends no send.
    Received(Message<Cow<'a, [u8]>>),
    /// A send ended.
    Ended {
        /// Its id.
        id: SendId,
        /// The agent that sent it.
        agent: AgentId,
        /// What it was sent with.
        tag: Tag,
        /// How it ended.
        ending: Ending<Cow<'a, [u8]>>,
    },
    /// A send of a device file timed out.
    Unanswered(Box<Unanswered>),
}

impl Report {
    /// What is reported of a send that failed with `error`. A device file has no way to say that a
    /// pool was empty, so it says that the request timed out.
    pub fn failure(self, error: Error, timeout: Duration, retries: u32) -> Error {
        match error {
            Error::PoolEmpty(_) if self == Self::Device && !timeout.is_zero() => {
                Error::TimedOut { timeout, retries, refused: None }
            }
            error => error,
        }
    }

    /// Whether a send that ends in this way gives the program something to read.
    pub(crate) fn shows<Bytes>(self, ending: &Ending<Bytes>) -> bool {
        match self {
            Self::Silent => false,
            Self::Device => matches!(ending, Ok(Some(_)) | Err(Error::TimedOut { .. })),
            Self::ById | Self::Queue => true,
        }
    }
}

/// What an open file has too much of that it has not read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Excess {
    Mads,
    /// Its bytes have reached this limit.
    Bytes(usize),
}

impl Excess {
    /// As in Linux, a file may hold one MAD more than its limit.
    #[inline]
    pub fn of(mads: usize, bytes: usize, limits: &Limits) -> Option<Self> {
        if bytes >= limits.held_bytes {
            Some(Self::Bytes(limits.held_bytes))
        } else {
            (mads > limits.unread).then_some(Self::Mads)
        }
    }

    /// Drops an update's MAD. Gives whether anything is left to store, and an error if a MAD was
    /// dropped. As in Linux, a timeout is always reported. So is the end of a send that somebody
    /// waits for.
    #[cold]
    pub fn trim(self, update: &mut Update<'_>) -> (bool, Result<(), DropReason>) {
        const DROPPED: Result<(), DropReason> = Err(DropReason::UnreadLimit);
        match (update, self) {
            (Update::Received(_), _) => (false, DROPPED),
            (Update::Ended { tag, ending: ending @ Ok(Some(_)), .. }, _)
                if tag.report == Report::Device =>
            {
                *ending = Ok(None);
                (true, DROPPED)
            }
            (Update::Ended { ending: ending @ Ok(Some(_)), .. }, Self::Bytes(limit)) => {
                *ending = Err(Error::Limit(Limit::UnreadBytes, limit));
                (true, DROPPED)
            }
            (Update::Ended { .. } | Update::Unanswered(_), _) => (true, Ok(())),
        }
    }
}
