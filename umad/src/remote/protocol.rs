//! The messages between a client and the server that are not MADs.
//!
//! They are encoded as MessagePack with their fields' names. A reader skips a field that it does
//! not know, so a later version may add one; it gives that field `#[serde(default)]`, and so still
//! understands this version.

use madlab_mad::Limits;
use madlab_mad::stack::{PortKind, Registration};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::file::{AgentId, Order};
use crate::{Error, PortStatus, Result};

/// Goes before every greeting. Its number rises when an older side would misread a frame.
pub(super) const GREETING: &[u8] = b"madlab 2\n";
/// What a frame may hold beyond the data of the longest RMPP message.
pub(super) const FRAME_OVERHEAD: usize = 64 << 10;
/// No message is nested nearly as deep. Skipping an unknown field takes stack for each level.
const MAX_DEPTH: usize = 32;

/// Why a client has connected.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Hello {
    /// To control the lab.
    Control,
    /// To open a file.
    Open {
        /// The port's name, unless it is the default port.
        port: Option<String>,
        /// How the client keeps what arrives.
        order: Order,
    },
    /// To hold a port's `issm` device for as long as it stays connected.
    Issm {
        /// The port's name.
        port: String,
        /// Whether to wait for another holder to go.
        wait: bool,
    },
    /// To hand the connection to a process of another user, whose own greeting follows. This one
    /// has no answer. The server writes no file for a guest.
    Guest {
        /// That process.
        pid: u32,
    },
    /// To ask what a host knows without sending a MAD. The answer is all that the server sends.
    Ask {
        /// The port's name.
        port: String,
        /// What is asked.
        question: Question,
    },
    /// To write a node's description. Each further message is a new one.
    Describe {
        /// The name of one of its ports.
        port: String,
    },
}

/// What a [`Hello::Ask`] asks about a port.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Question {
    /// The text of the counter's file of this name.
    Counter(String),
    /// The text of its node's description.
    Description,
    /// Its [`Attributes`](crate::device::adapter::Attributes).
    Attributes,
}

/// The server's answer to a [`Hello`]. The shared memory comes with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Welcome {
    /// The port that was opened; for a controller, the default port.
    pub port: PortKind,
    /// The lab's limits.
    pub limits: Limits,
}

/// A call on an open file. Each is answered, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Call {
    /// [`Answer::Registered`].
    Register(Registration),
    /// [`Answer::Done`], after the agent's sends have ended.
    Unregister(AgentId),
    /// [`Answer::Status`].
    Status,
    /// [`Answer::Done`], after everything that earlier frames have led to at once.
    Sync,
    /// [`Answer::Done`], after every agent is gone.
    Close,
}

/// The answer to a [`Call`] that succeeded.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Answer {
    /// There is nothing more to say.
    Done,
    /// The new agent.
    Registered(AgentId),
    /// The port's state.
    Status(Box<PortStatus>),
}

/// The bytes of a message.
pub fn encode(message: &impl Serialize) -> Result<Vec<u8>> {
    rmp_serde::to_vec_named(message).map_err(|error| Error::Input(error.to_string()))
}

/// The message in these bytes.
pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let mut reader = rmp_serde::Deserializer::from_read_ref(bytes);
    reader.set_max_depth(MAX_DEPTH);
    T::deserialize(&mut reader).map_err(|error| {
        let cause = madlab_mad::wire::printable(&error.to_string()).to_string();
        Error::Protocol(format!(
            "a message cannot be read; the other end may be another version of madlab: {cause:.200}"
        ))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Serialize)]
    enum LaterHello<T> {
        Issm { port: &'static str, added: T, wait: bool },
    }

    #[test]
    fn a_field_that_a_later_version_adds_is_skipped() {
        let later = encode(&LaterHello::Issm { port: "node", added: [1, 2], wait: true }).unwrap();
        assert_eq!(decode(&later), Ok(Hello::Issm { port: "node".into(), wait: true }));
    }

    #[test]
    fn a_message_that_is_nested_without_end_is_refused() {
        const ARRAY_OF_ONE: u8 = 0x91;
        let mut bytes = encode(&LaterHello::Issm { port: "", added: [0], wait: true }).unwrap();
        let array = bytes.iter().position(|&byte| byte == ARRAY_OF_ONE).unwrap();
        bytes.splice(array..array, [ARRAY_OF_ONE; 100_000]);
        assert!(matches!(decode::<Hello>(&bytes), Err(Error::Protocol(_))));
    }
}
