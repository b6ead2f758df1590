//! The rules of an open file: its agents, its sends in flight, and what it has not read.
//!
//! A [`Ledger`] checks what a program asks for. A [`Binding`] has one, and joins it to a core.
//! What comes back are [`Update`]s, which an [`Inbox`] keeps until they are read. A client in
//! another process has its own ledger and inbox, so it knows a call's errno without asking.

mod binding;
mod by_send;
mod inbox;
mod ledger;
mod watch;

use std::ops::Deref;

use madlab_mad::stack::{Outgoing, Payload, Peer};
use madlab_mad::wire::Header;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

pub use binding::{Binding, Site};
pub use inbox::{Inbox, Notice, Order};
pub use ledger::Ledger;
pub(crate) use watch::{Interest, Watch};

use crate::{Error, Limit, Result};

/// The most agents that one open file has.
pub const MAX_AGENTS: usize = 32;
/// The longest header that a device file's MADs come with.
pub const DEVICE_HEADER: usize = 64;

/// Names an agent of an open file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AgentId {
    /// The number that a device file gives it.
    pub slot: u8,
    /// The upper half of its TIDs, which tells it from the slot's other holders. 0 is any of them.
    pub high_tid: u32,
}

/// Names a send of an open file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SendId(pub u64);

/// Where the end of a send is reported.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Report {
    /// Nowhere.
    Silent,
    /// Under its id, for whoever waits for it.
    ById,
    /// On its agent's queue, with this tag.
    Queue(u64),
    /// As a device file does: its response, or its timeout, or nothing.
    Device,
}

/// A send, as it is handed to an open file.
#[derive(Clone, Copy, Debug)]
pub struct Submission<'a> {
    /// The agent that sends it.
    pub agent: AgentId,
    /// The MAD and its destination.
    pub outgoing: Outgoing<'a>,
    /// Where its end is reported.
    pub report: Report,
    /// The header that it was written to a device file with.
    pub written: Option<&'a [u8; DEVICE_HEADER]>,
}

/// A MAD, or a whole RMPP message, that has arrived.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Message<B = Bytes> {
    /// The agent that it is for.
    pub agent: AgentId,
    /// Who sent it.
    pub from: Peer,
    /// All of it.
    pub bytes: B,
}

/// A MAD that is kept. One of 256 bytes needs no allocation.
pub type Bytes = SmallVec<[u8; 256]>;

/// A MAD that is still where it arrived: in a pool's buffer, or in a frame. It is copied only
/// once, to where it is kept, since moving 256 bytes from layer to layer costs more than the layers.
pub trait Source: Deref<Target = [u8]> + Sized {
    /// Puts it into its empty place.
    #[inline(always)]
    fn move_to(self, place: &mut Bytes) {
        place.extend_from_slice(&self);
    }
}

impl Source for &[u8] {}

/// What a core's event holds, which stays there so that its buffer can be recycled.
#[derive(Debug)]
pub struct Lent<'a>(&'a mut Payload);

impl Deref for Lent<'_> {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        self.0
    }
}

impl Source for Lent<'_> {
    #[inline(always)]
    fn move_to(self, place: &mut Bytes) {
        match self.0 {
            Payload::Pooled(buffer) => place.extend_from_slice(buffer),
            Payload::Reassembled(bytes) => *place = std::mem::take(bytes).into(),
        }
    }
}

/// How a send ended: with a response, with no need of one, or badly.
pub type Ending<B = Bytes> = Result<Option<Message<B>>>;

/// A send of a device file that timed out, as it was written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unanswered {
    /// The device file's header.
    pub written: [u8; DEVICE_HEADER],
    /// The MAD's header, with the TID that it had on the wire.
    pub header: Header,
}

/// Something that has happened to an open file.
#[derive(Debug)]
pub enum Update<B> {
    /// A MAD came that ends no send.
    Received(Message<B>),
    /// A send of this agent ended.
    Ended(SendId, AgentId, Report, Ending<B>),
    /// A send of a device file timed out.
    Unanswered(Box<Unanswered>),
}

impl<B> Update<B> {
    /// Whether it gives the program something to read.
    pub fn is_readable(&self) -> bool {
        match self {
            Self::Ended(_, _, Report::Silent, _) => false,
            Self::Ended(_, _, Report::Device, ending) => {
                matches!(ending, Ok(Some(_)) | Err(Error::TimedOut { .. }))
            }
            _ => true,
        }
    }

    /// Drops its MAD if the file holds too much, and says so by giving true. As in Linux, a
    /// timeout is always reported. So is the end of a send that somebody waits for.
    fn shed(&mut self, too_many: bool, byte_limit: Option<usize>) -> bool {
        match (self, byte_limit) {
            (_, None) if !too_many => return false,
            (Self::Received(_), _) => {}
            (Self::Ended(_, _, Report::Device, ending @ Ok(Some(_))), _) => *ending = Ok(None),
            (Self::Ended(.., ending @ Ok(Some(_))), Some(limit)) => {
                *ending = Err(Error::Limit(Limit::UnreadBytes, limit));
            }
            _ => return false,
        }
        true
    }

    /// Hands it to `keep`, as far as the limits allow. False if its MAD was dropped.
    #[inline(always)]
    pub(crate) fn admit(
        mut self,
        too_many: bool,
        byte_limit: Option<usize>,
        keep: impl FnOnce(Self),
    ) -> bool {
        let shed = self.shed(too_many, byte_limit);
        if !(shed && matches!(self, Self::Received(_))) {
            keep(self);
        }
        !shed
    }
}
