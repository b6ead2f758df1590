//! The MAD core of one port: agents, queues, response matching, timers and RMPP.
//!
//! A [`Core`] does nothing by itself. Its owner calls it with a send, a packet or a timeout, and
//! the core runs that to completion: before it returns, it has called the [`Driver`] below it and
//! the [`Sink`] with all that follows. Only what has to wait is queued.
//!
//! | File | Step |
//! |---|---|
//! | `check` | A send is checked, and its headers are read, once |
//! | `send` | It gets its one record, and is admitted, timed, retried and completed |
//! | `transmit` | Its packet takes a slot of the send queue, and goes to the sink |
//! | `receive` | A packet goes to the driver, or else to an agent or the request that it answers |
//! | `local` | A directed route that ends where it starts skips both queues |
//! | `rmpp`, `segmenter`, `reassembly` | Messages of many MADs |

mod agents;
mod buffers;
mod check;
mod claims;
mod context;
mod driver;
mod local;
mod message;
mod reassembly;
mod receive;
mod record;
mod registration;
mod rmpp;
mod segmenter;
mod send;
mod sink;
pub mod smi;
#[cfg(all(test, not(loom)))]
mod tests;
mod transaction;
mod transmit;

use rustc_hash::FxHashMap;
use slab::Slab;

pub use agents::AgentHandle;
pub use buffers::BufferUse;
pub use check::{CheckedSend, SendError, check_send};
pub use claims::Claim;
pub use context::Context;
pub use driver::{Arrival, Driver, PortKind, Verdict};
pub use message::{Completion, GlobalRoute, Incoming, Outcome, Outgoing, PKeyChoice, Peer};
pub use record::ACK_TIMEOUT;
pub use registration::{Policy, RegisterError, Registration, is_flow_controlled};
pub use sink::{Environment, Sink};
pub use transaction::Transaction;

use crate::{SendTable, Time, Timers};

/// The MAD layer of one end port. Each send carries a tag of type `T`, which is its owner's and
/// comes back in its [`Completion`]. Until it is used, a core holds no memory but itself.
#[derive(Debug)]
pub struct Core<T> {
    port: PortKind,
    agents: Slab<agents::Agent>,
    /// Responses find their agent by the upper half of the TID.
    by_tid: FxHashMap<u32, usize>,
    claims: claims::Claims,
    sends: SendTable<Transaction, record::Send<T>>,
    /// For QP0 and QP1.
    send_queues: [transmit::SendQueue; 2],
    receive_queues: receive::ReceiveQueues,
    timers: Timers<Timer>,
}

#[derive(Clone, Copy, Debug)]
enum Timer {
    /// The wait of the send in this slot.
    Send(u32),
    Reassembly {
        agent: usize,
        transfer: usize,
    },
}

impl<T: Copy> Core<T> {
    /// The core of a port with no agents.
    pub fn new(port: PortKind) -> Self {
        Self {
            port,
            agents: Slab::new(),
            by_tid: FxHashMap::default(),
            claims: claims::Claims::default(),
            sends: SendTable::default(),
            send_queues: Default::default(),
            receive_queues: Default::default(),
            timers: Timers::default(),
        }
    }

    /// When [`Core::handle_timeout`] next has something to do.
    pub fn next_deadline(&self) -> Option<Time> {
        self.timers.next()
    }

    /// Fires the first timer, if it is due. One at a time, so that a mass of timeouts cannot
    /// starve other work.
    pub fn handle_timeout(&mut self, cx: &mut Context, env: &mut impl Environment<T>) {
        match self.timers.pop_due(cx.now) {
            Some(Timer::Send(slot)) => self.send_timed_out(cx, env, slot),
            Some(Timer::Reassembly { agent, transfer }) => {
                self.reassembly_timed_out(cx, env, agent, transfer);
            }
            None => {}
        }
    }
}
