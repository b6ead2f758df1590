//! The head of a frame: one cache line, in a fixed layout that is the same in both directions.
//!
//! | Word | Fields, from the low bits up |
//! |---|---|
//! | 0 | The payload's length (32 bits), the kind (8), the report (8), the two flags (8), the agent's slot (8) |
//! | 1 | The send's slot (32), the agent's high TID (32) |
//! | 2 | The timeout in nanoseconds |
//! | 3 | The retries (32), the P_Key or its index (16), which of the two (8), whether there is a GRH (8) |
//! | 4 | The QP (32), the LID (16), the SL (8), the path bits (8) |
//! | 5 | The flow label (32), the GID index (8), the hop limit (8), the traffic class (8) |
//! | 6, 7 | The GID |

use std::time::Duration;

use madlab_mad::stack::{GlobalRoute, PKeyChoice, Peer};
use madlab_mad::wire::{Gid, Guid, Lid, PKey};

use crate::file::{AgentId, Report};
use crate::{Error, Result};

/// The words in the head of a frame.
pub const HEAD_WORDS: usize = 8;

/// What a frame is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// From a client: send the payload.
    Send,
    /// From a client: give a send another timeout. Zero cancels it.
    SetTimeout,
    /// From a client: the payload is an encoded [`super::Call`].
    Call,
    /// From a client: the payload is a command for the lab. From the server: it is the reply.
    Control,
    /// From the server: the payload is a MAD that ends no send.
    Received,
    /// From the server: the payload is the response to a send.
    Response,
    /// From the server: a send ended with no need of a response.
    Sent,
    /// From the server: a send failed, and the payload is the encoded [`Error`].
    Failed,
    /// From the server: an agent is gone, which whoever waits on it must be woken for.
    Unregistered,
    /// From the server: the payload is the encoded result of the oldest unanswered call.
    Answer,
}

const KINDS: [Kind; 10] = {
    use Kind::*;
    [Send, SetTimeout, Call, Control, Received, Response, Sent, Failed, Unregistered, Answer]
};
const REPORTS: [Report; 4] = [Report::Silent, Report::ById, Report::Queue, Report::Device];

/// A head's fields. Each kind of frame uses only some.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Head {
    pub kind: Kind,
    /// From a client: whether a send is to get an `Answer` that accepts or refuses it.
    pub confirm: bool,
    /// From the server: whether the frame gives the program something to read.
    pub readable: bool,
    pub report: Report,
    pub agent: AgentId,
    /// The slot that the send has in the client's ledger.
    pub send: u32,
    pub timeout: Duration,
    pub retries: u32,
    pub peer: Peer,
}

fn word(low: u32, high: [u8; 4]) -> u64 {
    u64::from(low) | u64::from(u32::from_le_bytes(high)) << 32
}

fn halves(word: u64) -> (u32, [u8; 4]) {
    (word as u32, ((word >> 32) as u32).to_le_bytes())
}

impl Head {
    /// A head with nothing in it but its kind.
    #[inline]
    pub fn of(kind: Kind) -> Self {
        Self {
            kind,
            confirm: false,
            readable: false,
            report: Report::Silent,
            agent: AgentId { slot: 0, high_tid: 0 },
            send: 0,
            timeout: Duration::ZERO,
            retries: 0,
            peer: Peer::default(),
        }
    }

    #[inline]
    pub fn to_words(self) -> [u64; HEAD_WORDS] {
        let Peer { lid, qp, sl, path_bits, pkey, global } = self.peer;
        let (pkey_kind, pkey) = match pkey {
            PKeyChoice::Default => (0, 0),
            PKeyChoice::Index(index) => (1, index),
            PKeyChoice::Key(key) => (2, key.0),
        };
        let ([lid_low, lid_high], [pkey_low, pkey_high]) =
            (lid.0.to_le_bytes(), pkey.to_le_bytes());
        let [route, prefix, guid] = global.map_or([0; 3], |global| {
            let GlobalRoute { gid, gid_index, hop_limit, traffic_class, flow_label } = global;
            [word(flow_label, [gid_index, hop_limit, traffic_class, 0]), gid.prefix(), gid.guid().0]
        });
        let flags = u8::from(self.confirm) | u8::from(self.readable) << 1;
        [
            word(0, [self.kind as u8, self.report as u8, flags, self.agent.slot]),
            word(self.send, self.agent.high_tid.to_le_bytes()),
            self.timeout.as_nanos().try_into().unwrap_or(u64::MAX),
            word(self.retries, [pkey_low, pkey_high, pkey_kind, global.is_some().into()]),
            word(qp, [lid_low, lid_high, sl, path_bits]),
            route,
            prefix,
            guid,
        ]
    }

    #[inline]
    pub fn from_words(words: [u64; HEAD_WORDS]) -> Result<Self> {
        let (_, [kind, report, flags, slot]) = halves(words[0]);
        let (send, high_tid) = halves(words[1]);
        let (retries, [pkey_low, pkey_high, pkey_kind, has_grh]) = halves(words[3]);
        let (qp, [lid_low, lid_high, sl, path_bits]) = halves(words[4]);
        let (Some(&kind), Some(&report)) = (KINDS.get(kind as usize), REPORTS.get(report as usize))
        else {
            return Err(Error::Protocol("a frame is of no known kind".into()));
        };
        let pkey = match (pkey_kind, u16::from_le_bytes([pkey_low, pkey_high])) {
            (0, _) => PKeyChoice::Default,
            (1, index) => PKeyChoice::Index(index),
            (_, key) => PKeyChoice::Key(PKey(key)),
        };
        let global = (has_grh != 0).then(|| {
            let (flow_label, [gid_index, hop_limit, traffic_class, _]) = halves(words[5]);
            let gid = Gid::new(words[6], Guid(words[7]));
            GlobalRoute { gid, gid_index, hop_limit, traffic_class, flow_label }
        });
        let lid = Lid(u16::from_le_bytes([lid_low, lid_high]));
        Ok(Self {
            kind,
            confirm: flags & 1 != 0,
            readable: flags & 2 != 0,
            report,
            agent: AgentId { slot, high_tid: u32::from_le_bytes(high_tid) },
            send,
            timeout: Duration::from_nanos(words[2]),
            retries,
            peer: Peer { lid, qp, sl, path_bits, pkey, global },
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_field_survives_the_ring() {
        let gid = Gid::new(0x0102_0304_0506_0708, Guid(0x1112_1314_1516_1718));
        let route =
            GlobalRoute { gid, gid_index: 1, hop_limit: 2, traffic_class: 3, flow_label: 0x4_0506 };
        let pkeys = [PKeyChoice::Default, PKeyChoice::Index(0x102), PKeyChoice::Key(PKey(0x8304))];
        for (index, kind) in KINDS.into_iter().enumerate() {
            let (pkey, global) = (pkeys[index % 3], (index < 5).then_some(route));
            let head = Head {
                kind,
                confirm: index % 2 == 0,
                readable: index % 3 == 0,
                report: REPORTS[index % 4],
                agent: AgentId { slot: 31, high_tid: 0xab_cdef },
                send: 0x8765_4321,
                timeout: Duration::new(5, 6),
                retries: u32::MAX - 1,
                peer: Peer { lid: Lid(0xbeef), qp: 0x7_0809, sl: 10, path_bits: 11, pkey, global },
            };
            assert_eq!(Head::from_words(head.to_words()), Ok(head));
        }
    }

    #[test]
    fn a_head_of_no_known_kind_is_refused() {
        assert!(matches!(Head::from_words([u64::MAX; _]), Err(Error::Protocol(_))));
    }
}
