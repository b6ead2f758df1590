//! What goes into a core from above, and what comes out.

use std::borrow::Cow;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{AgentHandle, Driver, SendError};
use crate::pool::PoolEmpty;
use crate::wire::rmpp::RmppStatus;
use crate::wire::{Envelope, Flavor, Gid, Grh, Lid, PKey};
use crate::{DropReason, SendId};

/// The other end of a MAD: where one goes, or where one came from and so where its answer goes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Peer {
    /// Its LID.
    pub lid: Lid,
    /// Its QP.
    pub qp: u32,
    /// The service level.
    pub sl: u8,
    /// The low bits of our own LID.
    pub path_bits: u8,
    /// Our P_Key.
    pub pkey: PKeyChoice,
    /// Its global address, if there is a GRH.
    pub global: Option<GlobalRoute>,
}

/// Which entry of the local P_Key table to use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum PKeyChoice {
    /// The default partition if the port is in it, else the first entry.
    #[default]
    Default,
    /// The entry at this index. MADs that arrive always say this.
    Index(u16),
    /// The entry for this key's partition.
    Key(PKey),
}

/// The global part of a [`Peer`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct GlobalRoute {
    /// The peer's GID.
    pub gid: Gid,
    /// The index of our own.
    pub gid_index: u8,
    /// Routers that may be crossed.
    pub hop_limit: u8,
    /// The traffic class.
    pub traffic_class: u8,
    /// The flow label.
    pub flow_label: u32,
}

impl PKeyChoice {
    /// The index in `table`: of the very key if it is there, else of its partition.
    pub fn index_in(self, table: &[PKey]) -> Result<u16, SendError> {
        let find = |key: PKey| {
            let exact = table.iter().position(|&own| own == key);
            let index =
                exact.or_else(|| table.iter().position(|own| own.partition() == key.partition()));
            index.map(|index| index as u16)
        };
        match self {
            Self::Index(index) => Ok(index),
            Self::Default => Ok(find(PKey::DEFAULT).unwrap_or(0)),
            Self::Key(key) => find(key).ok_or(SendError::NotInPartition(key)),
        }
    }

    fn key_in(self, table: &[PKey]) -> Result<PKey, SendError> {
        Ok(table.get(usize::from(self.index_in(table)?)).copied().unwrap_or_default())
    }
}

impl GlobalRoute {
    #[cold]
    fn grh(&self, driver: &impl Driver) -> Result<Grh, SendError> {
        let Self { gid: dgid, gid_index, hop_limit, traffic_class, flow_label } = *self;
        let sgid = driver.gid(gid_index).ok_or(SendError::NoSuchGid(gid_index))?;
        Ok(Grh { sgid, dgid, hop_limit, traffic_class, flow_label })
    }
}

impl Peer {
    /// Addresses a packet to this peer. The source LID holds only the path bits: the port adds its
    /// base LID when the packet leaves.
    #[inline]
    pub(super) fn address(
        &self,
        envelope: &mut Envelope,
        source_qp: u8,
        flavor: Flavor,
        driver: &impl Driver,
    ) -> Result<(), SendError> {
        // InfiniBand's SMPs belong to no partition.
        let pkey = if source_qp == 0 && flavor == Flavor::Ib {
            PKey::DEFAULT
        } else {
            self.pkey.key_in(driver.pkeys())?
        };
        *envelope = Envelope {
            slid: Lid(self.path_bits.into()),
            dlid: self.lid,
            sl: self.sl & 0xf,
            pkey,
            source_qp,
            dest_qp: self.qp & 0x00ff_ffff,
            exit: None,
            grh: None,
        };
        if let Some(global) = &self.global {
            envelope.grh = Some(global.grh(driver)?);
        }
        Ok(())
    }
}

/// A MAD, or a whole RMPP message, to be sent.
#[derive(Clone, Copy, Debug)]
pub struct Outgoing<'a> {
    /// Where it goes.
    pub to: Peer,
    /// How long each attempt waits for a response. Zero if none is expected.
    pub timeout: Duration,
    /// How many more attempts follow the first.
    pub retries: u32,
    /// Its start, which has all of its headers. If `data` follows, its length is a multiple of 8.
    pub head: &'a [u8],
    /// The rest of it, which saves the caller from joining the two.
    pub data: &'a [u8],
}

impl Outgoing<'_> {
    /// Its whole length.
    #[inline]
    pub fn total_len(&self) -> usize {
        self.head.len() + self.data.len()
    }
}

/// Something that has arrived for an agent.
#[derive(Debug)]
pub struct Incoming<'a> {
    /// Who sent it.
    pub from: &'a Peer,
    /// One MAD, borrowed from the buffer that crossed the fabric. Or a whole RMPP message: the
    /// headers of its first segment, then all the data.
    pub mad: Cow<'a, [u8]>,
}

/// How a send ended. Each ends exactly once.
#[derive(Debug)]
pub enum Outcome<'a> {
    /// It needed no response, and has left the port; by RMPP, has been acknowledged.
    Sent,
    /// Its response came.
    Response(Incoming<'a>),
    /// Its retries ran out.
    TimedOut,
    /// Its last attempt found no buffer to leave in.
    NoBuffer(PoolEmpty),
    /// It was cancelled, or its agent was unregistered.
    Cancelled,
    /// One side gave up its RMPP transfer.
    Aborted(RmppStatus),
}

/// A send that has ended.
#[derive(Debug)]
pub struct Completion<T> {
    /// What [`super::Core::send`] gave for it, or is about to give.
    pub id: SendId,
    /// The agent that sent it.
    pub agent: AgentHandle,
    /// What it was sent with.
    pub tag: T,
    /// Its whole length.
    pub len: usize,
    /// How long each attempt waited for a response.
    pub timeout: Duration,
    /// How many attempts could follow the first.
    pub retries: u32,
    /// What [`super::Core::note_refusal`] was told of it.
    pub refused: Option<DropReason>,
}
