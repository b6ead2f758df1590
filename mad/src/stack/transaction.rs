//! What tells one exchange of MADs from the others.

use std::hash::{Hash, Hasher};

use super::Peer;
use crate::wire::{Header, Tid};

/// A TID and a class, and for a response, whom it goes to. Anybody may answer a request, but the
/// ACKs of a response must come from where it went.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transaction {
    tid: u64,
    /// From the top: the class, the kind of address, and the LID.
    class_and_lid: u64,
    gid: [u64; 2],
}

const BY_LID: u64 = 1 << 16;
const BY_GID: u64 = 2 << 16;

impl Transaction {
    /// That of a send to `peer` with this header.
    #[inline]
    pub(super) fn of_send(header: &Header, peer: &Peer) -> Self {
        Self::new(header, header.is_response().then_some(peer))
    }

    /// That of the send which a MAD from `peer` with this header answers or acknowledges.
    #[inline]
    pub(super) fn answered_by(header: &Header, peer: &Peer) -> Self {
        Self::new(header, (!header.is_response()).then_some(peer))
    }

    #[inline]
    pub(super) fn tid(&self) -> Tid {
        Tid(self.tid)
    }

    #[inline]
    fn new(header: &Header, requester: Option<&Peer>) -> Self {
        let (address, gid) = match requester {
            None => (0, [0; 2]),
            Some(Peer { lid, global: None, .. }) => (BY_LID + u64::from(lid.0), [0; 2]),
            Some(Peer { global: Some(global), .. }) => {
                (BY_GID, [global.gid.prefix(), global.gid.guid().0])
            }
        };
        let class_and_lid = (u64::from(header.class().0) << 24) + address;
        Self { tid: header.tid().0, class_and_lid, gid }
    }
}

/// The subnet prefix and the class seldom differ, so less is hashed than is compared.
impl Hash for Transaction {
    #[inline]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write_u64(self.tid);
        hasher.write_u64(self.class_and_lid ^ self.gid[1]);
    }
}
