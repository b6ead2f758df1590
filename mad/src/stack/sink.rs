//! Where a core puts what comes of a call.

use super::{AgentHandle, Completion, Driver, Incoming, Outcome};
use crate::DropReason;
use crate::wire::Packet;

/// Takes the packets, MADs and completions that a core produces. It must not call that core.
pub trait Sink<T> {
    /// A packet leaves the port.
    fn transmit(&mut self, packet: Packet);

    /// Something has arrived for an agent, and ends none of its sends. The sink may drop it, and
    /// then says why.
    fn deliver(&mut self, agent: AgentHandle, incoming: Incoming<'_>) -> Result<(), DropReason>;

    /// A send has ended. The sink may drop its response, and then says why.
    fn complete(&mut self, send: Completion<T>, outcome: Outcome<'_>) -> Result<(), DropReason>;
}

/// All that a core calls: its port's driver, and a sink.
pub trait Environment<T>: Driver + Sink<T> {}

impl<T, E: Driver + Sink<T>> Environment<T> for E {}
