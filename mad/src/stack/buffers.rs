//! Which of a core's parts have buffers of the pools.

use super::record::Body;
use super::{AgentHandle, Core};
use crate::wire::Packet;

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

impl<T: Copy> Core<T> {
    /// How many buffers it has for each use.
    pub fn buffers(&self) -> impl Iterator<Item = (BufferUse, usize)> {
        let of_sends =
            self.agents.iter().map(|(_, agent)| (BufferUse::Send(agent.handle), agent.buffers));
        let to_send = self.send_queues.iter().map(|queue| queue.built_packets()).sum();
        of_sends
            .chain([
                (BufferUse::SendQueue, to_send),
                (BufferUse::ReceiveQueue, self.receive_queues.len()),
            ])
            .filter(|&(_, count)| count > 0)
    }

    /// Takes the buffer of a send that is one MAD, unless it has been taken.
    #[inline]
    pub(super) fn take_packet(&mut self, slot: u32) -> Option<Packet> {
        let send = &mut self.sends[slot];
        match std::mem::replace(&mut send.body, Body::Gone) {
            Body::Single(packet) => {
                self.agents[send.agent.key()].buffers -= 1;
                Some(packet)
            }
            other => {
                send.body = other;
                None
            }
        }
    }
}
