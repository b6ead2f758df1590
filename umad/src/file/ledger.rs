//! An open file's agents and sends in flight, and the checks that they allow.

use std::time::Duration;

use hashbrown::HashMap;
use hashbrown::hash_map::Entry;
use madlab_mad::Limits;
use madlab_mad::stack::{PortKind, Registration, SendHandle, Transaction, check_send};
use madlab_mad::wire::{Header, rmpp};
use rustc_hash::FxBuildHasher;

use super::by_send::BySend;
use super::{
    AgentId, DEVICE_HEADER, Ending, MAX_AGENTS, Report, SendId, Submission, Unanswered, Update,
};
use crate::{Error, Limit, Result};

/// An open file's agents and sends in flight.
#[derive(Debug)]
pub struct Ledger {
    port: PortKind,
    limits: Limits,
    agents: Vec<Option<(AgentId, Registration)>>,
    flights: BySend<Flight>,
    /// How many sends in flight each transaction has. Linux refuses a second one.
    transactions: HashMap<Transaction, u32, FxBuildHasher>,
    bytes: usize,
    last_id: u64,
}

#[derive(Debug)]
pub(super) struct Flight {
    pub agent: AgentId,
    pub timeout: Duration,
    pub retries: u32,
    /// Its name in the core, where there is one.
    pub handle: Option<SendHandle>,
    report: Report,
    transaction: Transaction,
    len: usize,
    header: Header,
    written: Option<[u8; DEVICE_HEADER]>,
}

impl Ledger {
    /// The ledger of a file that has just been opened.
    pub fn new(port: PortKind, limits: Limits) -> Self {
        Self {
            port,
            limits,
            agents: Vec::new(),
            flights: BySend::new(),
            transactions: HashMap::default(),
            bytes: 0,
            last_id: 0,
        }
    }

    /// The lowest slot that has no agent.
    pub fn free_slot(&self) -> Result<u8> {
        let slot = self.agents.iter().position(Option::is_none).unwrap_or(self.agents.len());
        if slot == MAX_AGENTS {
            Err(Error::Limit(Limit::Agents, MAX_AGENTS))
        } else {
            Ok(slot as u8)
        }
    }

    /// Notes an agent that has been registered.
    pub fn add_agent(&mut self, id: AgentId, registration: Registration) {
        let slot = usize::from(id.slot);
        self.agents.resize(self.agents.len().max(slot + 1), None);
        self.agents[slot] = Some((id, registration));
    }

    /// The full id and the registration of an agent.
    #[inline]
    pub fn agent(&self, id: AgentId) -> Result<&(AgentId, Registration)> {
        let agent = self.agents.get(usize::from(id.slot)).and_then(Option::as_ref);
        agent.filter(|(own, _)| [0, own.high_tid].contains(&id.high_tid)).ok_or(Error::NoAgent)
    }

    /// Every agent.
    pub fn agents(&self) -> impl Iterator<Item = &(AgentId, Registration)> {
        self.agents.iter().flatten()
    }

    /// Frees an agent's slot, and gives its full id.
    pub fn remove_agent(&mut self, id: AgentId) -> Result<AgentId> {
        let (id, _) = *self.agent(id)?;
        self.agents[usize::from(id.slot)] = None;
        Ok(id)
    }

    /// How many sends have not ended.
    pub fn in_flight(&self) -> usize {
        self.flights.len()
    }

    /// Checks a send, and enters it under `id`, or else under a new id.
    #[inline(always)]
    pub fn admit(&mut self, id: Option<SendId>, submission: &Submission<'_>) -> Result<SendId> {
        self.enter(id, submission).map(|(id, _)| id)
    }

    #[inline(always)]
    pub(super) fn enter(
        &mut self,
        id: Option<SendId>,
        submission: &Submission<'_>,
    ) -> Result<(SendId, &mut Flight)> {
        let outgoing = &submission.outgoing;
        let (agent, registration) = self.agent(submission.agent)?;
        let mut header = check_send(self.port, registration, &self.limits, outgoing)?.header;
        // The segments of an agent that does its own RMPP all have one TID.
        let may_repeat = !registration.stack_rmpp() && rmpp::is_active(outgoing.head);
        let (agent, len) = (*agent, outgoing.total_len());
        if self.flights.len() >= self.limits.sends_in_flight {
            return Err(Error::Limit(Limit::SendsInFlight, self.limits.sends_in_flight));
        }
        if self.bytes + len > self.limits.held_bytes {
            return Err(Error::Limit(Limit::BytesInFlight, self.limits.held_bytes));
        }
        if !header.is_response() {
            header.set_tid(header.tid().with_high(agent.high_tid));
        }
        let transaction = Transaction::new(&header, header.is_response().then_some(&outgoing.to));
        self.last_id += 1;
        let id = id.unwrap_or(SendId(self.last_id));
        let flight = self.flights.add(id, || {
            let count = self.transactions.entry(transaction).or_insert(0);
            if *count > 0 && !may_repeat {
                return None;
            }
            *count += 1;
            self.bytes += len;
            Some(Flight {
                agent,
                timeout: outgoing.timeout,
                retries: outgoing.retries,
                handle: None,
                report: submission.report,
                transaction,
                len,
                header,
                written: submission.written.copied(),
            })
        });
        Ok((id, flight.ok_or(Error::DuplicateTid)?))
    }

    pub(super) fn flight(&mut self, id: SendId) -> Option<&mut Flight> {
        self.flights.get_mut(id)
    }

    /// Has a send's end go unreported. False if it has ended already.
    pub fn silence(&mut self, id: SendId) -> bool {
        self.flight(id).map(|flight| flight.report = Report::Silent).is_some()
    }

    /// Strikes a send out, and gives what is to be reported of it.
    #[inline(always)]
    pub fn end<B>(&mut self, id: SendId, ending: Ending<B>) -> Option<Update<B>> {
        self.end_with(id, |_| ending)
    }

    #[inline(always)]
    pub(super) fn end_with<B>(
        &mut self,
        id: SendId,
        ending: impl FnOnce(&Flight) -> Ending<B>,
    ) -> Option<Update<B>> {
        let flight = self.flights.remove(id)?;
        self.bytes -= flight.len;
        if let Entry::Occupied(mut count) = self.transactions.entry(flight.transaction) {
            *count.get_mut() -= 1;
            if *count.get() == 0 {
                count.remove();
            }
        }
        let ending = match ending(&flight) {
            // A device file has no other way to say that a request will get no response.
            Err(Error::PoolEmpty(_))
                if flight.report == Report::Device && !flight.timeout.is_zero() =>
            {
                Err(Error::TimedOut { timeout: flight.timeout, retries: flight.retries })
            }
            ending => ending,
        };
        Some(match (&ending, flight.written) {
            (Err(Error::TimedOut { .. }), Some(written)) => {
                Update::Unanswered(Box::new(Unanswered { written, header: flight.header }))
            }
            _ => Update::Ended(id, flight.agent, flight.report, ending),
        })
    }
}
