//! A MAD on its way, with the transport headers that matter to it.

use super::{Gid, Lid, PKey};
use crate::pool::Buffer;

/// The fields of the LRH, GRH, BTH and DETH that a MAD is delivered by.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Envelope {
    /// The sender. Permissive on a directed route.
    pub slid: Lid,
    /// The receiver. Permissive on a directed route.
    pub dlid: Lid,
    /// The service level.
    pub sl: u8,
    /// The partition.
    pub pkey: PKey,
    /// The QP that sent it: 0 or 1.
    pub source_qp: u8,
    /// The QP that it is for.
    pub dest_qp: u32,
    /// For an SMP that starts on a directed route at a switch, the port that it leaves by.
    pub exit: Option<u8>,
    /// The global route header, which few MADs have.
    pub grh: Option<Box<Grh>>,
}

/// A global route header.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grh {
    /// The sender.
    pub sgid: Gid,
    /// The receiver.
    pub dgid: Gid,
    /// Routers left to cross.
    pub hop_limit: u8,
    /// The traffic class.
    pub traffic_class: u8,
    /// The flow label.
    pub flow_label: u32,
}

/// A MAD between two ports.
#[derive(Debug)]
pub struct Packet {
    /// Where it is from and where it goes.
    pub envelope: Envelope,
    /// The MAD, at its length on the wire.
    pub mad: Buffer,
}

impl Packet {
    /// Whether it travels on the management lane, VL 15.
    #[inline]
    pub fn is_smp(&self) -> bool {
        self.envelope.source_qp == 0
    }
}
