//! A MAD on its way, with the transport headers that matter to it.

use super::{Gid, Lid, PKey};
use crate::pool::Buffer;

/// The fields of the LRH, GRH, BTH and DETH that a MAD is delivered by.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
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
    pub grh: Option<Grh>,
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

/// A MAD between two ports. Its envelope is in its buffer, so it moves as one pointer.
#[derive(Debug)]
pub struct Packet {
    /// The MAD, at its length on the wire.
    pub mad: Buffer,
}

impl Packet {
    /// Puts a MAD in an envelope.
    #[inline]
    pub fn new(envelope: Envelope, mad: Buffer) -> Self {
        let mut packet = Self { mad };
        *packet.parts().0 = envelope;
        packet
    }

    /// Where it is from and where it goes.
    #[inline]
    pub fn envelope(&self) -> &Envelope {
        self.mad.envelope()
    }

    /// Its envelope and its MAD, to be changed.
    #[inline]
    pub fn parts(&mut self) -> (&mut Envelope, &mut [u8]) {
        self.mad.parts()
    }

    /// Whether it travels on the management lane, VL 15.
    #[inline]
    pub fn is_smp(&self) -> bool {
        self.envelope().source_qp == 0
    }
}
