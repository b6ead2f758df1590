//! Registering and unregistering agents.

use std::collections::BTreeSet;

use super::reassembly::Reassembly;
use super::{Claim, Context, Core, Environment, Outcome, RegisterError, Registration};
use crate::SendId;

/// Names a registered agent, until it is given to [`Core::unregister`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AgentHandle {
    /// The open file that it belongs to, by the number that the core's owner gave.
    pub file: u32,
    /// Its number on that file.
    pub number: u8,
    /// What the core puts in the upper half of the TID of each of its requests.
    pub high_tid: u32,
    key: u32,
}

impl AgentHandle {
    pub(super) fn key(self) -> usize {
        self.key as usize
    }
}

#[derive(Debug)]
pub(super) struct Agent {
    pub handle: AgentHandle,
    pub registration: Registration,
    claim: Claim,
    /// How many of its sends have not ended.
    pub sends: usize,
    /// How many of those hold a buffer.
    pub buffers: usize,
    /// How many more requests flow control admits, if it applies.
    pub allowance: Option<usize>,
    /// The requests that flow control holds back, oldest first.
    pub backlog: BTreeSet<SendId>,
    pub reassembly: Reassembly,
}

impl<T: Copy> Core<T> {
    /// Registers agent `number` of the open file `file`.
    pub fn register(
        &mut self,
        cx: &mut Context,
        registration: Registration,
        file: u32,
        number: u8,
    ) -> Result<AgentHandle, RegisterError> {
        self.register_with_claim(cx, registration, Claim::Unconsumed, file, number)
    }

    /// The same, for an agent that the firmware may hand requests over to.
    pub fn register_with_claim(
        &mut self,
        cx: &mut Context,
        registration: Registration,
        claim: Claim,
        file: u32,
        number: u8,
    ) -> Result<AgentHandle, RegisterError> {
        registration.check()?;
        let key = self.agents.vacant_key();
        self.claims.claim(&registration, claim, key)?;
        let mut high_tid = cx.next_high_tid();
        while self.by_tid.contains_key(&high_tid) {
            high_tid = cx.next_high_tid();
        }
        self.by_tid.insert(high_tid, key);
        let handle = AgentHandle { file, number, high_tid, key: key as u32 };
        self.agents.insert(Agent {
            handle,
            registration,
            claim,
            sends: 0,
            buffers: 0,
            allowance: registration.allowance(cx.limits.receive_depth),
            backlog: BTreeSet::new(),
            reassembly: Reassembly::default(),
        });
        Ok(handle)
    }

    /// Frees an agent's methods, and ends each of its sends as cancelled.
    pub fn unregister(
        &mut self,
        cx: &mut Context,
        env: &mut impl Environment<T>,
        handle: AgentHandle,
    ) {
        let agent = &mut self.agents[handle.key()];
        // Otherwise each cancellation would admit a request that was held back.
        agent.backlog.clear();
        let own = self.sends.iter().filter(|(_, send)| send.agent == handle);
        let own: Vec<SendId> = own.map(|(id, _)| id).take(agent.sends).collect();
        for id in own {
            self.complete(cx, env, id.slot(), Outcome::Cancelled);
        }
        let agent = self.agents.remove(handle.key());
        agent.reassembly.timers().for_each(|timer| self.timers.cancel(timer));
        self.claims.release(&agent.registration, agent.claim, handle.key());
        self.by_tid.remove(&handle.high_tid);
    }
}
