//! What tells one exchange of MADs from the others.

use std::hash::{Hash, Hasher};

use super::Peer;
use crate::wire::Header;

/// A TID and a class, and for a response, whom it goes to. It is packed into whole words, since
/// every send has it hashed and compared several times.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transaction {
    tid: u64,
    /// From the top: the agent, the class, the kind of address, and the LID.
    rest: u64,
    gid: [u64; 2],
}

impl Transaction {
    /// That of a request, which anybody may answer, or of a response to `requester`.
    #[inline(always)]
    pub fn new(header: &Header, requester: Option<&Peer>) -> Self {
        let (address, gid) = match requester {
            None => (0, 0),
            Some(Peer { lid, global: None, .. }) => (1 << 16 | u64::from(lid.0), 0),
            Some(Peer { global: Some(global), .. }) => (2 << 16, u128::from_be_bytes(global.gid.0)),
        };
        let rest = u64::from(header.class().0) << 24 | address;
        Self { tid: header.tid().0, rest, gid: [(gid >> 64) as u64, gid as u64] }
    }

    /// The same, as one agent's alone.
    #[inline]
    pub(super) fn of_agent(self, agent: usize) -> Self {
        Self { rest: self.rest | (agent as u64) << 32, ..self }
    }
}

impl Hash for Transaction {
    #[inline]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write_u64(self.tid);
        hasher.write_u64(self.rest ^ self.gid[1]);
    }
}
