//! The send queues of QP0 and QP1.

use super::sends::{Body, State};
use super::{Context, Core, Driver, Peer, smi};
use crate::DropReason;
use crate::pool::Buffer;
use crate::wire::{Header, MgmtClass, Packet, Record};

/// An entry of a send queue.
#[derive(Debug)]
pub(super) enum Work {
    /// The next packet of an agent's send. It is built when it leaves, so that a send on the
    /// queue holds one buffer and not two.
    Send(usize),
    /// A packet of the core's own or the driver's, which nobody waits for.
    Packet(Packet),
}

impl Core {
    /// The first `send_depth` entries are the send queue proper and the rest its overflow list.
    /// Both are first in, first out, so one list holds them.
    #[inline(always)]
    pub(super) fn post(&mut self, cx: &mut Context, qp: u8, work: Work) {
        let queue = &mut self.send_queues[usize::from(qp)];
        cx.traffic.overflowed += u64::from(queue.len() >= cx.limits.send_depth);
        queue.push_back(work);
    }

    /// Sends a MAD that belongs to no agent: a reply of the driver's, or a trap.
    #[inline(always)]
    pub fn send_for_driver(
        &mut self,
        cx: &mut Context,
        driver: &impl Driver,
        to: &Peer,
        mad: Buffer,
    ) {
        let header = Header::from_bytes(&mad);
        let qp = u8::from(!header.class().is_subnet());
        let Ok(addressed) = to.envelope(qp, self.port.flavor, driver) else {
            return cx.dropped(DropReason::WrongAddress);
        };
        let mut packet = Packet::new(addressed, mad);
        let (envelope, mad) = packet.parts();
        if header.class() == MgmtClass::SUBNET_DIRECTED {
            let Some(departure) = smi::depart(self.port, &header, mad) else {
                return cx.dropped(DropReason::BadDirectedRoute);
            };
            departure.apply(mad, envelope);
        }
        self.post(cx, qp, Work::Packet(packet));
    }

    /// Whether [`Core::poll_transmit`] has anything to do.
    #[inline]
    pub fn has_work(&self) -> bool {
        self.send_queues.iter().any(|queue| !queue.is_empty())
    }

    /// How many entries the send queues and their overflow lists have, for QP0 and QP1.
    pub fn queued(&self) -> [usize; 2] {
        [0, 1].map(|qp| self.send_queues[qp].len())
    }

    /// Takes the first entry off a send queue, QP0's before QP1's as VL 15 goes before the others.
    /// That completes it, and starts the wait for its response. Gives its packet, unless there
    /// was no buffer for it.
    #[inline(always)]
    pub fn poll_transmit(&mut self, cx: &mut Context) -> Option<Packet> {
        let packet = match self.send_queues.iter_mut().find_map(|queue| queue.pop_front())? {
            Work::Packet(packet) => packet,
            Work::Send(key) => self.next_packet(cx, key)?,
        };
        cx.traffic.transmitted += 1;
        cx.traffic.transmitted_bytes += packet.mad.len() as u64;
        Some(packet)
    }

    #[inline(always)]
    fn next_packet(&mut self, cx: &mut Context, key: usize) -> Option<Packet> {
        let send = &mut self.sends[key];
        let ended = std::mem::replace(&mut send.state, State::Sending) == State::EndedOnQueue;
        let envelope = send.envelope.clone();
        let mut continues = false;
        let mad = match std::mem::replace(&mut send.body, Body::Delivered) {
            // Nothing will need it again, so the buffer itself goes.
            Body::Single(mad) if ended || send.timeout.is_zero() => Some(Ok(mad)),
            Body::Single(mad) => {
                let copy = cx.pools.copy(&mad);
                send.body = Body::Single(mad);
                Some(copy)
            }
            Body::Segmented(mut segmenter) => {
                let segment = segmenter.next_segment(&mut cx.pools);
                continues = segmenter.may_continue();
                send.body = Body::Segmented(segmenter);
                Some(segment)
            }
            Body::Delivered => None,
        };
        send.starved = mad.as_ref().and_then(|mad| mad.as_ref().err().copied());
        if send.starved.is_some() {
            cx.dropped(DropReason::PoolEmpty);
        }
        match (ended, continues) {
            (true, _) => drop(self.sends.remove(key)),
            (false, true) => self.queue(cx, key),
            (false, false) => self.await_answer(cx, key),
        }
        Some(Packet::new(envelope, mad?.ok()?))
    }
}
