//! The sending side of RMPP: which segment goes next, and what an ACK changes.

use super::Outgoing;
use crate::pool::{PoolEmpty, Pools};
use crate::wire::rmpp::{HEADER_END, RmppHeader};
use crate::wire::{Envelope, Header, MadSize, Packet, Record};

#[derive(Debug)]
pub(super) struct Segmenter {
    pub envelope: Envelope,
    /// The headers that every segment repeats, then all the data.
    message: Vec<u8>,
    header_len: usize,
    size: MadSize,
    count: i32,
    // Signed, as in Linux, which decides what a number of 2^31 or more in an ACK means.
    sent: i32,
    acknowledged: i32,
    window: i32,
}

/// What an ACK did.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Ack {
    /// It acknowledges a segment that could not have been sent.
    TooBig,
    /// A later one has come before it.
    Stale,
    /// It was taken in; `progress` if it acknowledges more than those before it.
    Taken { progress: bool },
}

impl Segmenter {
    /// The caller has checked that `outgoing.head` covers the class header.
    pub fn new(
        envelope: Envelope,
        header: &Header,
        size: MadSize,
        outgoing: &Outgoing<'_>,
        window: i32,
    ) -> Self {
        let header_len = header.class().header_len();
        let mut message = [outgoing.head, outgoing.data].concat();
        header.write_to(&mut message);
        let count = (message.len() - header_len).div_ceil(size.bytes() - header_len).max(1);
        let count = count.try_into().unwrap_or(i32::MAX);
        Self { envelope, message, header_len, size, count, sent: 0, acknowledged: 0, window }
    }

    /// Builds the next segment. One that finds no buffer counts as sent, and lost.
    pub fn next_segment(&mut self, pools: &mut Pools) -> Result<Packet, PoolEmpty> {
        let (headers, data) = self.message.split_at(self.header_len);
        let room = self.size.bytes() - self.header_len;
        let rest = data.get(self.sent as usize * room..).unwrap_or_default();
        let part = &rest[..rest.len().min(room)];
        self.sent += 1;

        // PayloadLength counts every copy of the class header.
        let class_header = self.header_len - HEADER_END;
        let (first, last) = (self.sent == 1, self.sent == self.count);
        let length = match (first, last) {
            (_, true) => class_header + part.len(),
            (true, false) => class_header * self.count as usize + data.len(),
            (false, false) => 0,
        };
        // Only a jumbo message of one segment is sent short.
        let len = if self.count == 1 {
            self.size.wire_len(self.message.len())
        } else {
            self.size.bytes()
        };
        let mut segment = pools.fill(self.size, headers, part, len)?;
        RmppHeader::data()
            .set_first(first)
            .set_last(last)
            .set_segment(self.sent as u32)
            .set_length_or_window(length as u32)
            .put(&mut segment);
        Ok(Packet::new(self.envelope, segment))
    }

    /// Whether the segment just sent is followed by another without a wait. As in Linux, a
    /// resend that starts beyond a closed window runs to the end.
    pub fn may_continue(&self) -> bool {
        self.sent != self.window && self.sent < self.count
    }

    /// Whether the window has room for a segment that has not been sent.
    pub fn window_is_open(&self) -> bool {
        self.sent < self.window.min(self.count)
    }

    /// Whether the receiver has acknowledged every segment.
    pub fn is_acknowledged(&self) -> bool {
        self.acknowledged == self.count
    }

    /// Goes back to the first segment that has not been acknowledged.
    pub fn rewind(&mut self) {
        self.sent = self.acknowledged;
    }

    /// Takes in an ACK of `segment` that allows the segments up to `window`.
    pub fn acknowledge(&mut self, segment: i32, window: i32) -> Ack {
        if segment > self.count || segment > self.window {
            return Ack::TooBig;
        }
        if window < self.window || segment < self.acknowledged {
            return Ack::Stale;
        }
        let progress = segment > self.acknowledged;
        (self.acknowledged, self.window) = (segment, window);
        Ack::Taken { progress }
    }
}
