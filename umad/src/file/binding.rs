//! An open file whose port's core is at hand.

use madlab_mad::Limits;
use madlab_mad::stack::{
    ACK_TIMEOUT, AgentHandle, CheckedSend, Completion, Context, Core, Incoming, Outcome, PortKind,
    Registration,
};

use super::{Account, AgentId, MAX_AGENTS, Message, Submission, Tag, Update};
use crate::{Error, Result};

/// An open file's agents, as its core knows them.
#[derive(Debug)]
pub struct Binding {
    /// What the file has registered and has in flight.
    pub account: Account,
    file: u32,
    handles: [Option<AgentHandle>; MAX_AGENTS],
}

impl From<AgentHandle> for AgentId {
    fn from(handle: AgentHandle) -> Self {
        Self { slot: handle.number, high_tid: handle.high_tid }
    }
}

impl Binding {
    /// The binding of a new file, whose agents' handles will have the number `file`.
    pub fn new(file: u32, port: PortKind, limits: Limits) -> Self {
        Self { account: Account::new(port, limits), file, handles: Default::default() }
    }

    /// Registers an agent in the lowest free slot.
    pub fn register(
        &mut self,
        core: &mut Core<Tag>,
        cx: &mut Context,
        registration: Registration,
    ) -> Result<AgentId> {
        let slot = self.account.free_slot()?;
        let handle = core.register(cx, registration, self.file, slot)?;
        self.handles[usize::from(slot)] = Some(handle);
        self.account.add_agent(handle.into(), registration);
        Ok(handle.into())
    }

    /// Frees an agent's slot, and gives what is to be passed to [`Core::unregister`].
    pub fn remove_agent(&mut self, agent: AgentId) -> Result<AgentHandle> {
        let agent = self.account.remove_agent(agent)?;
        self.handles[usize::from(agent.slot)].take().ok_or(Error::NoAgent)
    }

    /// Makes every check of a send, and gives what is to be passed to [`Core::send`].
    #[inline]
    pub fn check(
        &self,
        core: &Core<Tag>,
        submission: &Submission<'_>,
    ) -> Result<(AgentHandle, CheckedSend)> {
        let (agent, checked) = self.account.check(submission)?;
        if core.is_duplicate(self.file, &checked) {
            return Err(Error::DuplicateTid);
        }
        match self.handles[usize::from(agent.slot)] {
            Some(handle) => Ok((handle, checked)),
            None => Err(Error::NoAgent),
        }
    }

    /// What a MAD that the core delivers means for the file.
    #[inline]
    pub fn received(agent: AgentHandle, incoming: Incoming<'_>) -> Update<'_> {
        Update::Received(Message { agent: agent.into(), from: *incoming.from, bytes: incoming.mad })
    }

    /// What a send that the core completes means for the file.
    #[inline]
    pub fn completed<'a>(&mut self, send: Completion<Tag>, outcome: Outcome<'a>) -> Update<'a> {
        let Completion { id, agent, tag, len, timeout, retries, refused } = send;
        self.account.remove_send(len);
        let agent = agent.into();
        let ending = match outcome {
            Outcome::Sent => Ok(None),
            Outcome::Response(Incoming { from, mad }) => {
                Ok(Some(Message { agent, from: *from, bytes: mad }))
            }
            // Without a timeout of its own, it was waiting for an ACK.
            Outcome::TimedOut if timeout.is_zero() => {
                Err(Error::TimedOut { timeout: ACK_TIMEOUT, retries, refused })
            }
            Outcome::TimedOut => Err(Error::TimedOut { timeout, retries, refused }),
            Outcome::NoBuffer(pool) => Err(tag.report.failure(pool.into(), timeout, retries)),
            Outcome::Cancelled => Err(Error::Cancelled),
            Outcome::Aborted(status) => Err(Error::Aborted(status)),
        };
        Update::Ended { id, agent, tag, ending }
    }
}
