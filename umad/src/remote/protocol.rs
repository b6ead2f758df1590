//! What a client and the server say to each other.

use std::time::Duration;

use madlab_mad::Limits;
use madlab_mad::stack::{Peer, PortKind, Registration};
use serde::{Deserialize, Serialize};

use crate::file::{AgentId, Order, Report, SendId};
use crate::{Error, PortStatus};

/// Goes before every greeting. Its number rises when an older side would misread a message.
pub(super) const GREETING: &[u8] = b"madlab 1\n";
/// What a frame may hold beyond the data of the longest RMPP message.
pub(super) const FRAME_OVERHEAD: usize = 64 << 10;

/// Why a client has connected.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Hello {
    /// To control the lab.
    Control,
    /// To open a file on the port of this name, or on the default port.
    Open(Option<String>, Order),
    /// To hold a port's `issm` device for as long as it stays connected.
    Issm {
        /// The port's name.
        port: String,
        /// Whether to wait for another holder to go.
        wait: bool,
    },
}

/// The server's answer to a [`Hello`]. The shared memory comes with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Welcome {
    /// The port that was opened; for a controller, the default port.
    pub port: PortKind,
    /// The lab's limits.
    pub limits: Limits,
}

/// The head of a frame from a client. Those that name an [`Answer`] are answered, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Call {
    /// Send the raw bytes.
    Send {
        /// The client's name for the send.
        id: SendId,
        /// The agent.
        agent: AgentId,
        /// Where it goes.
        to: Peer,
        /// How long each attempt waits.
        timeout: Duration,
        /// How many attempts follow the first.
        retries: u32,
        /// How the client reports its end.
        report: Report,
        /// Whether a refusal, or acceptance, comes as an answer: [`Answer::Done`].
        confirm: bool,
    },
    /// Give a send another timeout; zero cancels it.
    SetTimeout(SendId, Duration),
    /// [`Answer::Registered`].
    Register(Registration),
    /// [`Answer::Done`], after the agent's sends have ended.
    Unregister(AgentId),
    /// [`Answer::Status`].
    Status,
    /// [`Answer::Done`], after everything that earlier calls have led to at once.
    Sync,
    /// [`Answer::Done`], after every agent is gone.
    Close,
    /// The raw bytes are a command for the lab: [`Answer::Done`], with the raw bytes of its result.
    Control,
}

/// The answer to a [`Call`] that succeeded.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Answer {
    /// There is nothing more to say in the head.
    Done,
    /// The new agent.
    Registered(AgentId),
    /// The port's state.
    Status(Box<PortStatus>),
}

/// The head of a frame from the server.
#[derive(Debug, Serialize, Deserialize)]
pub(super) enum News {
    /// The raw bytes are a MAD for this agent.
    Received(AgentId, Peer),
    /// The raw bytes are the response to a send. The flag says that it counts as readable.
    Response(SendId, AgentId, Peer, bool),
    /// A send ended without a response.
    Ended(SendId, Option<Error>, bool),
    /// An agent is gone, which whoever waits on it must be woken for. It counts as readable.
    Unregistered,
    Answer(Result<Answer, Error>),
}
