//! An open file's agents, how much it has in flight, and the checks of a send that follow from them.

use madlab_mad::Limits;
use madlab_mad::stack::{CheckedSend, PortKind, Registration, check_send};

use super::{ANY_PORT, AgentId, MAX_AGENTS, Submission};
use crate::{Error, Limit, Result};

/// An open file's agents, and the totals of its sends in flight.
#[derive(Debug)]
pub struct Account {
    port: PortKind,
    limits: Limits,
    agents: Vec<Option<(AgentId, Registration)>>,
    sends: usize,
    bytes: usize,
}

impl Account {
    pub(super) fn new(port: PortKind, limits: Limits) -> Self {
        Self { port, limits, agents: Vec::new(), sends: 0, bytes: 0 }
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

    /// Makes it the account of a hand-over.
    pub fn add_hand_over(&mut self, registration: Registration) {
        self.port = ANY_PORT;
        self.add_agent(AgentId::HAND_OVER, registration);
    }

    /// The full id and the registration of an agent.
    #[inline]
    pub fn agent(&self, id: AgentId) -> Result<&(AgentId, Registration)> {
        match self.agents.get(usize::from(id.slot)) {
            Some(Some(agent)) if id.high_tid == 0 || agent.0.covers(id) => Ok(agent),
            _ => Err(Error::NoAgent),
        }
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
        self.sends
    }

    /// Checks a send, and that the file has room for it. Gives its agent's full id too.
    #[inline]
    pub(super) fn check(&self, submission: &Submission<'_>) -> Result<(AgentId, CheckedSend)> {
        self.check_on(self.port, submission)
    }

    /// The same, for a send that leaves by another port than the file's own.
    #[inline]
    pub fn check_on(
        &self,
        port: PortKind,
        submission: &Submission<'_>,
    ) -> Result<(AgentId, CheckedSend)> {
        let (outgoing, limits) = (&submission.outgoing, &self.limits);
        let (agent, registration) = self.agent(submission.agent)?;
        let checked = check_send(port, registration, agent.high_tid, limits, outgoing)?;
        if self.sends >= limits.sends_in_flight {
            return Err(Error::Limit(Limit::SendsInFlight, limits.sends_in_flight));
        }
        if self.bytes + outgoing.total_len() > limits.held_bytes {
            return Err(Error::Limit(Limit::BytesInFlight, limits.held_bytes));
        }
        Ok((*agent, checked))
    }

    /// Counts a send of `len` bytes as in flight.
    pub fn add_send(&mut self, len: usize) {
        self.sends += 1;
        self.bytes += len;
    }

    /// Counts it as ended.
    pub fn remove_send(&mut self, len: usize) {
        self.sends -= 1;
        self.bytes -= len;
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;
    use crate::file::testing::{AGENT, PORT, get, registration, submission};

    fn account(change: impl FnOnce(&mut Limits)) -> Account {
        let mut limits = Limits::default();
        change(&mut limits);
        let mut account = Account::new(PORT, limits);
        account.add_agent(AGENT, registration());
        account
    }

    fn refusal(account: &Account) -> Option<Error> {
        account.check(&submission(&get(1))).err()
    }

    #[test]
    fn a_new_agent_gets_the_lowest_free_slot() {
        let mut account = account(|_| {});
        account.add_agent(AgentId { slot: 1, high_tid: 8 }, registration());
        assert_eq!(account.free_slot(), Ok(2));
        account.remove_agent(AGENT).unwrap();
        assert_eq!(account.free_slot(), Ok(0));
    }

    #[test]
    fn a_file_has_32_agents() {
        let mut account = account(|_| {});
        (1..32).for_each(|slot| account.add_agent(AgentId { slot, high_tid: 9 }, registration()));
        assert_eq!(account.free_slot(), Err(Error::Limit(Limit::Agents, 32)));
    }

    #[test]
    fn an_old_id_does_not_name_the_next_agent_in_its_slot() {
        let mut account = account(|_| {});
        account.add_agent(AgentId { high_tid: AGENT.high_tid + 1, ..AGENT }, registration());
        assert_eq!(refusal(&account), Some(Error::NoAgent));
    }

    #[test]
    fn a_bare_slot_names_whichever_agent_is_in_it() {
        assert_eq!(account(|_| {}).agent(AgentId { high_tid: 0, ..AGENT }).unwrap().0, AGENT);
    }

    #[test]
    fn a_send_past_the_limit_is_refused_until_another_ends() {
        let mut account = account(|limits| limits.sends_in_flight = 1);
        account.add_send(256);
        assert_eq!(refusal(&account), Some(Error::Limit(Limit::SendsInFlight, 1)));
        account.remove_send(256);
        assert_eq!(refusal(&account), None);
    }

    #[test]
    fn the_bytes_in_flight_may_reach_their_limit_but_not_pass_it() {
        let mut account = account(|limits| limits.held_bytes = 512);
        account.add_send(256);
        assert_eq!(refusal(&account), None);
        account.add_send(1);
        assert_eq!(refusal(&account), Some(Error::Limit(Limit::BytesInFlight, 512)));
    }
}
