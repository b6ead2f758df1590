//! Everything that can go wrong, with the errno that Linux gives for it.

use std::time::Duration;

use madlab_mad::DropReason;
use madlab_mad::pool::PoolEmpty;
use madlab_mad::stack::{RegisterError, SendError};
use madlab_mad::wire::rmpp::RmppStatus;
use madlab_mad::wire::{FieldError, ParseIdError, Status};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};

/// The result of a call to madlab.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. Every other error of madlab converts into this, so `?` works on all of them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A send's retries ran out.
    #[error(
        "timed out: no response to {} of {timeout:?}{}",
        match retries { 0 => "1 attempt".into(), _ => format!("{} attempts", u64::from(*retries) + 1) },
        cause_of_timeout(*refused)
    )]
    #[non_exhaustive]
    TimedOut {
        /// How long each attempt waited.
        timeout: Duration,
        /// How many attempts followed the first.
        retries: u32,
        /// Why the destination's firmware dropped it. Only a lab knows this; a real port does not.
        refused: Option<DropReason>,
    },
    /// The response has a status other than success.
    #[error("the response has status {0}")]
    Status(Status),
    /// The send was cancelled, or its agent was unregistered.
    #[error("the send was cancelled")]
    Cancelled,
    /// One side gave up an RMPP transfer.
    #[error("the RMPP transfer was given up: {0}")]
    Aborted(RmppStatus),
    /// An agent could not be registered.
    #[error(transparent)]
    Register(#[from] RegisterError),
    /// A MAD could not be sent.
    #[error(transparent)]
    Send(SendError),
    /// A pool has no buffer left.
    #[error(transparent)]
    PoolEmpty(#[from] PoolEmpty),
    /// A jumbo MAD was asked for on an InfiniBand port.
    #[error("a jumbo MAD needs an Omni-Path port, and this port is InfiniBand")]
    JumboUnsupported,
    /// The agent has a send with this TID and class in flight.
    #[error("a send with this transaction id is still in flight")]
    DuplicateTid,
    /// An open port has reached a limit, which is the number given.
    #[error("this open port has reached its limit of {1} {0}")]
    Limit(Limit, usize),
    /// The agent is not registered, or not any more.
    #[error("the agent is not registered")]
    NoAgent,
    /// The port was closed.
    #[error("the port is closed")]
    Closed,
    /// The lab's server has gone.
    #[error("the lab's server has gone")]
    Disconnected,
    /// On a virtual clock, a wait that nothing is due to end.
    #[error("nothing is due on the virtual clock, so this wait would never end")]
    WouldWaitForever,
    /// The node or port cannot be reached by LID.
    #[error("{0}")]
    Unreachable(String),
    /// A name, a file or an argument is at fault. An `InputError` becomes this, with its text.
    #[error("{0}")]
    Input(String),
    /// The operating system refused something.
    #[error("{what}: {}", std::io::Error::from_raw_os_error(*errno))]
    #[non_exhaustive]
    System {
        /// What was being done.
        what: String,
        /// The system's code.
        errno: i32,
    },
    /// The other end does not speak madlab's protocol, or this version of it.
    #[error("{0}")]
    Protocol(String),
    /// The lab's server has no file descriptor left for this client.
    #[error(
        "the lab's server has run out of file descriptors; end some of its clients, or start it with a higher limit on open files"
    )]
    ServerFull,
}

fn cause_of_timeout(refused: Option<DropReason>) -> &'static str {
    match refused {
        Some(DropReason::BadMkey) => ", because its M_Key is not the destination's",
        Some(DropReason::BadCcKey) => ", because its CC_Key is not the destination's",
        Some(DropReason::BadPkey) => ", because the destination does not accept its P_Key",
        _ => "",
    }
}

/// What an open port has only so much of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[non_exhaustive]
pub enum Limit {
    /// Agents.
    #[error("agents")]
    Agents,
    /// Sends in flight.
    #[error("sends in flight")]
    SendsInFlight,
    /// Bytes in those sends.
    #[error("bytes in flight")]
    BytesInFlight,
    /// Bytes that have arrived and not been read.
    #[error("unread bytes")]
    UnreadBytes,
}

impl From<SendError> for Error {
    fn from(error: SendError) -> Self {
        match error {
            SendError::PoolEmpty(pool) => Self::PoolEmpty(pool),
            _ => Self::Send(error),
        }
    }
}

impl From<madlab_mad::InputError> for Error {
    fn from(error: madlab_mad::InputError) -> Self {
        Self::Input(error.to_string())
    }
}

impl From<FieldError> for Error {
    fn from(error: FieldError) -> Self {
        Self::Input(error.to_string())
    }
}

impl From<ParseIdError> for Error {
    fn from(error: ParseIdError) -> Self {
        Self::Input(error.to_string())
    }
}

/// It lacks the number that [`Error::Limit`] has, so it becomes text.
impl From<Limit> for Error {
    fn from(limit: Limit) -> Self {
        Self::Input(format!("an open port has reached its limit of {limit}"))
    }
}

#[cfg(feature = "loader")]
impl From<madlab_loader::Refusal> for Error {
    fn from(refusal: madlab_loader::Refusal) -> Self {
        Self::Input(format!("the program {refusal}"))
    }
}

impl Error {
    /// A failure of the operating system in doing `what`.
    #[doc(hidden)]
    pub fn system(what: impl Into<String>, error: impl Into<std::io::Error>) -> Self {
        let errno = error.into().raw_os_error().unwrap_or(Errno::INVAL.raw_os_error());
        Self::System { what: what.into(), errno }
    }

    /// This error of a server, as a client is to get it. The client would take a lack of
    /// descriptors for its own.
    #[doc(hidden)]
    pub fn in_server(self) -> Self {
        match Errno::from_raw_os_error(self.errno()) {
            Errno::MFILE | Errno::NFILE => Self::ServerFull,
            _ => self,
        }
    }

    /// The errno that Linux's device file gives in this case.
    pub fn errno(&self) -> i32 {
        let errno = match self {
            Self::System { errno, .. } => return *errno,
            Self::TimedOut { .. } => Errno::TIMEDOUT,
            Self::Cancelled => Errno::CANCELED,
            Self::Aborted(_) => Errno::CONNABORTED,
            Self::Register(RegisterError::TooManyOuis(_))
            | Self::Send(SendError::RmppTooLong { .. })
            | Self::PoolEmpty(_)
            | Self::Limit(..) => Errno::NOMEM,
            Self::NoAgent | Self::Closed | Self::Disconnected | Self::Status(_) => Errno::IO,
            Self::WouldWaitForever => Errno::DEADLK,
            Self::Unreachable(_) => Errno::HOSTUNREACH,
            Self::Protocol(_) => Errno::PROTO,
            Self::ServerFull => Errno::NFILE,
            _ => Errno::INVAL,
        };
        errno.raw_os_error()
    }
}
