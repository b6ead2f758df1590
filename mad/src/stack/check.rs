//! The checks of a send that need no state, so that a client in another process can make them too.

use serde::{Deserialize, Serialize};

use super::smi::{self, Departure};
use super::{Outgoing, PortKind, Registration};
use crate::Limits;
use crate::pool::PoolEmpty;
use crate::wire::rmpp::{self, RmppHeader};
use crate::wire::{Header, MadSize, MgmtClass, PKey, Record};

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
    #[error("the local port refused the SMP")]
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

/// What a send that passed its checks is.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    /// Its header, as given.
    pub header: Header,
    pub(super) size: MadSize,
    pub(super) segmented: bool,
    pub(super) departure: Option<Departure>,
}

/// Checks the length, class and directed route of a send.
#[inline(always)]
pub fn check_send(
    port: PortKind,
    agent: &Registration,
    limits: &Limits,
    outgoing: &Outgoing<'_>,
) -> Result<Shape, SendError> {
    let header = Header::from_bytes(outgoing.head);
    let (class, len) = (header.class(), outgoing.total_len());
    let least = class.header_len().max(rmpp::HEADER_END);
    if len < least || outgoing.head.len() < class.header_len() {
        return Err(SendError::TooShort { len, least });
    }
    let size = MadSize::of(port.flavor, header.base_version());
    let segmented =
        agent.stack_rmpp() && class.has_rmpp() && RmppHeader::of(outgoing.head).active();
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
    Ok(Shape { header, size, segmented, departure })
}
