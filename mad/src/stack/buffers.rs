//! Which of a core's parts have buffers of the pools.

use super::record::Body;
use super::{AgentHandle, Core};

/// What a core keeps a buffer for. RMPP keeps none, since its messages are not in the pools.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BufferUse {
    /// A send of this agent has not left yet, or may be retried.
    Send(AgentHandle),
    /// A packet that belongs to no send waits to leave.
    SendQueue,
    /// A packet waits while the port is paused.
    ReceiveQueue,
}

impl<T> Core<T> {
    /// The use of each buffer that it has.
    pub fn buffers(&self) -> impl Iterator<Item = BufferUse> {
        let sends = self.sends.iter().filter(|(_, send)| matches!(send.body, Body::Single(_)));
        let to_send = self.send_queues.iter().map(|queue| queue.built_packets()).sum();
        sends
            .map(|(_, send)| BufferUse::Send(send.agent))
            .chain(std::iter::repeat_n(BufferUse::SendQueue, to_send))
            .chain(std::iter::repeat_n(BufferUse::ReceiveQueue, self.receive_queues.len()))
    }
}
