//! The rules of an open file: its agents, its sends in flight, and what it has not read.
//!
//! An [`Account`] holds a file's agents, and checks each send against them and the limits. Where
//! the port's core is at hand, a [`Binding`] joins the account to it, and the core has the only
//! record of a send. Where the core is in a server or in the kernel, a [`Ledger`] has that record
//! instead, so that a call's errno is known without asking. What comes back are [`Update`]s, which
//! an [`Inbox`] keeps until they are read.

mod account;
mod binding;
mod inbox;
mod ledger;
#[cfg(all(test, not(loom)))]
pub(crate) mod testing;
mod update;
mod watch;

pub use madlab_mad::SendId;
use madlab_mad::stack::{Outgoing, PortKind};
use madlab_mad::wire::Flavor;
use serde::{Deserialize, Serialize};

pub use account::Account;
pub use binding::Binding;
pub use inbox::{Inbox, Notice, Order};
pub use ledger::Ledger;
pub(crate) use update::Excess;
pub use update::{Ending, Message, Unanswered, Update};
pub(crate) use watch::{Interest, Watch};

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

impl AgentId {
    /// The one agent of a hand-over's file, which stands for an agent on each of many ports.
    pub const HAND_OVER: Self = Self { slot: 0, high_tid: 0 };

    /// Whether `other` names this agent, or one of those that it stands for.
    #[inline]
    fn covers(self, other: Self) -> bool {
        self == other || (self == Self::HAND_OVER && other.slot == self.slot)
    }
}

/// What a hand-over's file takes its port for: one from which every reply can leave that could
/// leave any port. The lab checks each reply again, against the port that it does leave.
pub(crate) const ANY_PORT: PortKind =
    PortKind { flavor: Flavor::Opa, subnet: Flavor::Opa, number: 0, node_ports: u8::MAX };

/// Where the end of a send is reported.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Report {
    /// Nowhere.
    Silent,
    /// Under its id, for whoever waits for it.
    ById,
    /// On its agent's queue.
    Queue,
    /// As a device file does: its response, or its timeout, or nothing.
    Device,
}

/// What a send carries with it until it ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tag {
    /// Where its end is reported.
    pub report: Report,
    /// A number of the sender's own, by which it knows the send again.
    pub number: u32,
}

impl From<Report> for Tag {
    fn from(report: Report) -> Self {
        Self { report, number: 0 }
    }
}

/// A send, as it is handed to an open file.
#[derive(Clone, Copy, Debug)]
pub struct Submission<'a> {
    /// The agent that sends it.
    pub agent: AgentId,
    /// The MAD and its destination.
    pub outgoing: Outgoing<'a>,
    /// How its end is reported.
    pub tag: Tag,
    /// The header that it was written to a device file with.
    pub written: Option<&'a [u8; DEVICE_HEADER]>,
}
