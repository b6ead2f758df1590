//! The side of an open file that is joined to a core.

use std::time::Duration;

use madlab_mad::Limits;
use madlab_mad::stack::{
    ACK_TIMEOUT, AgentHandle, Context, Core, Driver, Event, EventKind, Incoming, Outcome, Payload,
    PortKind, Registration,
};

use super::{AgentId, Ledger, Lent, MAX_AGENTS, Message, SendId, Submission, Update};
use crate::{Error, Result};

/// A port's core, with what it is called with.
#[derive(Debug)]
pub struct Site<'a> {
    /// The core.
    pub core: &'a mut Core,
    /// Its lab's context.
    pub cx: &'a mut Context,
}

/// An open file's agents and sends, as its core knows them.
#[derive(Debug)]
pub struct Binding {
    /// What the file has registered and sent.
    pub ledger: Ledger,
    key: usize,
    handles: [Option<AgentHandle>; MAX_AGENTS],
}

impl Binding {
    /// The binding of a new file. [`Binding::key_of`] gives `key` for each of its events.
    pub fn new(key: usize, port: PortKind, limits: Limits) -> Self {
        Self { ledger: Ledger::new(port, limits), key, handles: Default::default() }
    }

    /// The file that an event is for.
    #[inline]
    pub fn key_of(event: &Event) -> usize {
        event.owner / MAX_AGENTS
    }

    /// Registers an agent in the lowest free slot.
    pub fn register(&mut self, site: Site<'_>, registration: Registration) -> Result<AgentId> {
        let slot = self.ledger.free_slot()?;
        let owner = self.key * MAX_AGENTS + usize::from(slot);
        let handle = site.core.register(site.cx, registration, owner)?;
        let id = AgentId { slot, high_tid: handle.high_tid };
        self.handles[usize::from(slot)] = Some(handle);
        self.ledger.add_agent(id, registration);
        Ok(id)
    }

    /// Unregisters an agent, and gives its full id.
    pub fn unregister(&mut self, site: Site<'_>, agent: AgentId) -> Result<AgentId> {
        let id = self.ledger.remove_agent(agent)?;
        if let Some(handle) = self.handles[usize::from(id.slot)].take() {
            site.core.unregister(site.cx, handle);
        }
        Ok(id)
    }

    /// Checks a send and hands it to the core, under `id` or else a new id.
    #[inline(always)]
    pub fn send(
        &mut self,
        site: Site<'_>,
        driver: &mut impl Driver,
        id: Option<SendId>,
        submission: &Submission<'_>,
    ) -> Result<SendId> {
        let handle = self.handles.get(usize::from(submission.agent.slot)).and_then(Option::as_ref);
        let handle = handle.ok_or(Error::NoAgent)?;
        let (id, flight) = self.ledger.enter(id, submission)?;
        match site.core.send(site.cx, driver, handle, id.0, &submission.outgoing) {
            Ok(send) => flight.handle = send,
            Err(error) => {
                self.ledger.end::<Payload>(id, Ok(None));
                return Err(error.into());
            }
        }
        Ok(id)
    }

    /// Gives a send another timeout. Zero cancels it.
    pub fn set_timeout(&mut self, site: Site<'_>, id: SendId, timeout: Duration) {
        if let Some(flight) = self.ledger.flight(id)
            && let Some(handle) = flight.handle
            && site.core.set_timeout(site.cx, handle, timeout)
        {
            flight.timeout = timeout;
        }
    }

    /// What an event of the core means for the file.
    #[inline(always)]
    pub fn absorb<'a>(&mut self, event: &'a mut Event) -> Option<Update<Lent<'a>>> {
        let message = |agent, Incoming { from, mad }: &'a mut _| Message {
            agent,
            from: *from,
            bytes: Lent(mad),
        };
        match &mut event.kind {
            EventKind::Received(incoming) => {
                let slot = (event.owner % MAX_AGENTS) as u8;
                let (agent, _) = self.ledger.agent(AgentId { slot, high_tid: 0 }).ok()?;
                Some(Update::Received(message(*agent, incoming)))
            }
            EventKind::Ended(id, outcome) => {
                self.ledger.end_with(SendId(*id), |flight| match outcome {
                    Outcome::Sent => Ok(None),
                    Outcome::Response(incoming) => Ok(Some(message(flight.agent, incoming))),
                    Outcome::TimedOut => {
                        // Without a timeout of its own, it was waiting for an ACK.
                        let timeout =
                            if flight.timeout.is_zero() { ACK_TIMEOUT } else { flight.timeout };
                        Err(Error::TimedOut { timeout, retries: flight.retries })
                    }
                    Outcome::Starved(pool) => Err((*pool).into()),
                    Outcome::Cancelled => Err(Error::Cancelled),
                    Outcome::Aborted(status) => Err(Error::Aborted(*status)),
                })
            }
        }
    }
}
