//! The MAD core of one port: agents, queues, response matching, timers and RMPP.
//!
//! The owner of a [`Core`] calls it with a [`Context`], which all cores of a lab share, and then
//! takes what happened from [`Context::events`] and what to send from [`Core::poll_transmit`].

mod agents;
mod check;
mod claims;
mod context;
mod driver;
mod message;
mod reassembly;
mod receive;
mod rmpp;
mod segmenter;
mod send;
mod sends;
pub mod smi;
mod transaction;
mod transmit;

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use slab::Slab;

pub use agents::{AgentHandle, RegisterError, Registration, is_flow_controlled};
pub use check::{SendError, Shape, check_send};
pub use context::Context;
pub use driver::{Arrival, Driver, PortKind, Verdict};
pub use message::{
    Event, EventKind, GlobalRoute, Incoming, Outcome, Outgoing, PKeyChoice, Payload, Peer,
};
pub use send::ACK_TIMEOUT;
pub use sends::SendHandle;
pub use transaction::Transaction;

use crate::{Time, Timers};

/// The MAD layer of one end port. Until it is used it holds no memory but itself.
#[derive(Debug)]
pub struct Core {
    port: PortKind,
    agents: Slab<agents::Agent>,
    /// Responses find their agent by the upper half of the TID.
    by_tid: FxHashMap<u32, usize>,
    claims: claims::Claims,
    sends: sends::Sends,
    /// For QP0 and QP1: the send queue, continued by the overflow list.
    send_queues: [VecDeque<transmit::Work>; 2],
    /// QP0's and QP1's arrivals, in the order of their shared completion queue.
    arrivals: VecDeque<receive::Unprocessed>,
    /// How many of `arrivals` each QP has.
    arrived: [usize; 2],
    timers: Timers<Timer>,
}

#[derive(Clone, Copy, Debug)]
enum Timer {
    Send(usize),
    Reassembly { agent: usize, transfer: usize },
}

impl Core {
    /// The core of a port with no agents.
    pub fn new(port: PortKind) -> Self {
        Self {
            port,
            agents: Slab::new(),
            by_tid: FxHashMap::default(),
            claims: claims::Claims::default(),
            sends: sends::Sends::default(),
            send_queues: Default::default(),
            arrivals: VecDeque::new(),
            arrived: [0; 2],
            timers: Timers::default(),
        }
    }

    /// What kind of port this is.
    pub fn port(&self) -> PortKind {
        self.port
    }

    /// When [`Core::handle_timeout`] next has something to do.
    pub fn next_deadline(&self) -> Option<Time> {
        self.timers.next()
    }

    /// Fires the first timer, if it is due. One at a time, so that a mass of timeouts cannot
    /// starve other work.
    pub fn handle_timeout(&mut self, cx: &mut Context) {
        match self.timers.pop_due(cx.now) {
            Some(Timer::Send(key)) => self.send_timed_out(cx, key),
            Some(Timer::Reassembly { agent, transfer }) => {
                self.reassembly_timed_out(cx, agent, transfer);
            }
            None => {}
        }
    }
}
