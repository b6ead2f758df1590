//! The sends of a real port. The kernel reports a response or a timeout, and nothing else.

use std::collections::BTreeMap;
use std::time::Duration;

use madlab_mad::stack::{ACK_TIMEOUT, Outgoing, Registration, is_flow_controlled};
use madlab_mad::wire::{Header, MadSize, MgmtClass, Record, rmpp};
use madlab_mad::{Limits, Time, TimerKey, Timers};
use rustc_hash::FxHashMap;

use crate::Error;
use crate::file::{AgentId, SendId};

/// How much later than it is due the kernel's own report of a timeout may come.
const SLACK: Duration = Duration::from_secs(1);
/// What a segment of an RMPP transfer is allowed to take.
const PER_SEGMENT: Duration = Duration::from_micros(200);

/// What the kernel's report has in common with a request. The TID's upper half is the kernel's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Transaction(u8, u32, MgmtClass);

impl Transaction {
    pub fn of(slot: u8, header: &Header) -> Self {
        Self(slot, header.tid().0 as u32, header.class())
    }
}

/// A send that the kernel has been given, or will be.
#[derive(Debug)]
pub(super) struct Send {
    pub agent: AgentId,
    transaction: Transaction,
    timeout: Duration,
    retries: u32,
    /// How many segments the kernel makes of it, or 0 without RMPP.
    segments: u32,
    controlled: bool,
    /// Ends it if the kernel stays silent, as it does after an RMPP abort or a failed send.
    deadline_timer: Option<TimerKey>,
}

impl Send {
    pub fn new(
        agent: AgentId,
        registration: &Registration,
        size: MadSize,
        outgoing: &Outgoing<'_>,
    ) -> Self {
        let header = Header::from_bytes(outgoing.head);
        let headers = header.class().header_len();
        let segments = match registration.stack_rmpp() && rmpp::is_active(outgoing.head) {
            true => (outgoing.total_len() - headers).div_ceil(size.bytes() - headers).max(1),
            false => 0,
        };
        Self {
            agent,
            transaction: Transaction::of(agent.slot, &header),
            timeout: outgoing.timeout,
            retries: outgoing.retries,
            segments: segments as u32,
            controlled: segments == 0 && is_flow_controlled(header.class()),
            deadline_timer: None,
        }
    }

    pub fn expects_response(&self) -> bool {
        !self.timeout.is_zero()
    }

    /// How long the kernel may still be sending it, after it has taken it.
    pub fn transfer_time(&self) -> Duration {
        if self.segments > 1 { ACK_TIMEOUT + PER_SEGMENT * self.segments } else { Duration::ZERO }
    }

    pub fn timed_out(&self) -> Error {
        Error::TimedOut { timeout: self.timeout, retries: self.retries, refused: None }
    }

    fn all_attempts(&self) -> Duration {
        self.timeout.saturating_mul(self.retries.saturating_add(1))
    }
}

/// One agent's flow control, which only later kernels have.
#[derive(Debug, Default)]
struct Flow {
    allowance: usize,
    /// What is to be written for each request that is held back, by its id, so oldest first.
    backlog: BTreeMap<SendId, Vec<u8>>,
}

/// The requests that await a response.
#[derive(Debug, Default)]
pub(super) struct Requests {
    all: FxHashMap<SendId, Send>,
    awaited: FxHashMap<Transaction, SendId>,
    flows: FxHashMap<u8, Flow>,
    pub deadlines: Timers<SendId>,
}

impl Requests {
    pub fn add_agent(&mut self, slot: u8, registration: &Registration) {
        let allowance = registration.allowance(Limits::default().receive_depth);
        let flow = Flow { allowance: allowance.unwrap_or(usize::MAX), backlog: BTreeMap::new() };
        self.flows.insert(slot, flow);
    }

    /// Gives the agent's requests, which are still to be removed.
    pub fn remove_agent(&mut self, agent: AgentId) -> Vec<SendId> {
        self.flows.remove(&agent.slot);
        self.all.iter().filter(|(_, send)| send.agent == agent).map(|(&id, _)| id).collect()
    }

    /// Enters a request, and gives its bytes back if they are to be written now.
    pub fn add(&mut self, now: Time, id: SendId, send: Send, bytes: Vec<u8>) -> Option<Vec<u8>> {
        let flow = self.flows.get_mut(&send.agent.slot).filter(|_| send.controlled);
        self.all.insert(id, send);
        match flow {
            Some(Flow { allowance: 0, backlog }) => return backlog.insert(id, bytes),
            Some(flow) => flow.allowance -= 1,
            None => {}
        }
        self.start(now, id);
        Some(bytes)
    }

    /// A request of the agent whose turn has come, with the bytes to write.
    pub fn release(&mut self, now: Time, slot: u8) -> Option<(SendId, Vec<u8>)> {
        let flow = self.flows.get_mut(&slot).filter(|flow| flow.allowance > 0)?;
        let (id, bytes) = flow.backlog.pop_first()?;
        flow.allowance -= 1;
        self.start(now, id);
        Some((id, bytes))
    }

    fn start(&mut self, now: Time, id: SendId) {
        let Some(send) = self.all.get_mut(&id) else { return };
        let deadline = now + send.all_attempts() + send.transfer_time() + SLACK;
        send.deadline_timer = Some(self.deadlines.set(deadline, id));
        self.awaited.insert(send.transaction, id);
    }

    /// Has a request end after this timeout and its retries, at the latest. For one that is held
    /// back, that counts from when it is written.
    pub fn set_timeout(&mut self, now: Time, id: SendId, timeout: Duration) {
        let Some(send) = self.all.get_mut(&id).filter(|send| timeout < send.timeout) else {
            return;
        };
        send.timeout = timeout;
        if let Some(deadline_timer) = send.deadline_timer {
            self.deadlines.cancel(deadline_timer);
            send.deadline_timer = Some(self.deadlines.set(now + send.all_attempts(), id));
        }
    }

    pub fn find(&self, transaction: Transaction) -> Option<SendId> {
        self.awaited.get(&transaction).copied()
    }

    pub fn remove(&mut self, id: SendId) -> Option<Send> {
        let send = self.all.remove(&id)?;
        if self.find(send.transaction) == Some(id) {
            self.awaited.remove(&send.transaction);
        }
        send.deadline_timer.inspect(|&deadline_timer| self.deadlines.cancel(deadline_timer));
        if let Some(flow) = self.flows.get_mut(&send.agent.slot).filter(|_| send.controlled)
            && flow.backlog.remove(&id).is_none()
        {
            flow.allowance += 1;
        }
        Some(send)
    }
}
