//! The checks of a send that need no state, so that a client in another process can make them too.

use serde::{Deserialize, Serialize};

use super::smi::{self, Departure};
use super::{Outgoing, PortKind, Registration, Transaction};
use crate::Limits;
use crate::pool::PoolEmpty;
use crate::wire::rmpp;
use crate::wire::{Header, MadSize, MgmtClass, PKey};

/// Why a send was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[non_exhaustive]
pub enum SendError {
    /// It does not cover its headers.
    #[error("a MAD of this class has at least {least} bytes, and this one has {len}")]
    TooShort {
        /// Its length.
        len: usize,
        /// The length of its headers.
        least: usize,
    },
    /// It does not fit one MAD, and does not travel by RMPP.
    #[error(
        "{len} bytes, headers included, do not fit one MAD of {} bytes; more needs {}",
        size.bytes(),
        match size {
            MadSize::Small => "RMPP, or a jumbo MAD on an Omni-Path port",
            MadSize::Jumbo => "RMPP: a jumbo MAD is the largest there is",
        }
    )]
    TooLong {
        /// Its length.
        len: usize,
        /// The size of MAD that its port and base version give.
        size: MadSize,
    },
    /// It is beyond [`Limits::rmpp_bytes`].
    #[error("an RMPP message holds up to {limit} bytes, and this one has {len}")]
    RmppTooLong {
        /// The length of its data.
        len: usize,
        /// The limit.
        limit: usize,
    },
    /// An agent with RMPP can send only classes that have it.
    #[error("an agent registered with RMPP cannot send class {0}, which has none")]
    ForeignClass(MgmtClass),
    /// Its directed route is not one that can start here.
    #[error("the directed route does not start at this port, or its hop fields are not valid")]
    BadRoute,
    /// The port's own subnet management agent failed on it.
    #[error(
        "the local port refused the SMP, as it does one with a wrong M_Key, P_Key or base version"
    )]
    DriverFailed,
    /// The port has no key for the partition.
    #[error("this port is not in partition {0}")]
    NotInPartition(PKey),
    /// The port has no such source GID.
    #[error("this port has no GID at index {0}")]
    NoSuchGid(u8),
    /// There is no buffer for it.
    #[error(transparent)]
    PoolEmpty(#[from] PoolEmpty),
}

/// A send that has passed its checks, with all that they found out, so that no later step has to
/// read its headers again.
#[derive(Clone, Copy, Debug)]
pub struct CheckedSend {
    /// What its answer will have in common with it, which includes the TID that it has on the wire.
    pub transaction: Transaction,
    /// Whether other sends in flight may be of the same transaction, as the segments of an agent
    /// that does its own RMPP are.
    pub may_share_tid: bool,
    pub(super) size: MadSize,
    pub(super) segmented: bool,
    pub(super) departure: Option<Departure>,
}

impl CheckedSend {
    /// The header that the send has on the wire, given the start of what was checked.
    #[inline]
    pub fn header(&self, head: &[u8]) -> Header {
        *Header::of(head).set_tid(self.transaction.tid())
    }
}

/// Checks the length, class and directed route of a send by the agent that has `high_tid`.
#[inline]
pub fn check_send(
    port: PortKind,
    agent: &Registration,
    high_tid: u32,
    limits: &Limits,
    outgoing: &Outgoing<'_>,
) -> Result<CheckedSend, SendError> {
    let mut header = Header::of(outgoing.head);
    let (class, len) = (header.class(), outgoing.total_len());
    let least = class.header_len().max(rmpp::HEADER_END);
    if len < least || outgoing.head.len() < class.header_len() {
        return Err(SendError::TooShort { len, least });
    }
    let size = MadSize::of(port.flavor, header.base_version());
    let uses_rmpp = rmpp::is_active(outgoing.head);
    let segmented = uses_rmpp && agent.stack_rmpp();
    if !segmented && len > size.bytes() {
        return Err(SendError::TooLong { len, size });
    }
    if segmented && len - class.header_len() > limits.rmpp_bytes {
        let len = len - class.header_len();
        return Err(SendError::RmppTooLong { len, limit: limits.rmpp_bytes });
    }
    if agent.rmpp_version != 0 && !class.has_rmpp() {
        return Err(SendError::ForeignClass(class));
    }
    let departure = match class {
        MgmtClass::SUBNET_DIRECTED => {
            Some(smi::depart(port, &header, outgoing.head).ok_or(SendError::BadRoute)?)
        }
        _ => None,
    };
    if !header.is_response() {
        header.set_tid(header.tid().with_high(high_tid));
    }
    let transaction = Transaction::of_send(&header, &outgoing.to);
    let may_share_tid = uses_rmpp && !segmented;
    Ok(CheckedSend { transaction, may_share_tid, size, segmented, departure })
}
