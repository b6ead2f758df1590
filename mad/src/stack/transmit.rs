//! The send queues of QP0 and QP1.
//!
//! A packet leaves as soon as it is posted, unless its queue has no free slot or others are
//! waiting before it. An RMPP transfer has one segment on the queue at a time, so its next segment
//! always waits. What waits leaves by [`Core::transmit_waiting`].

use std::collections::VecDeque;

use super::record::{Body, State};
use super::{Context, Core, Environment, Peer, smi};
use crate::DropReason;
use crate::pool::Buffer;
use crate::wire::{MgmtClass, Packet};

#[derive(Debug, Default)]
pub(super) struct SendQueue {
    /// The slots that are held by packets which have left, and the completion poll that they left
    /// after. A later poll has freed them.
    held: (usize, u64),
    /// What waits to leave. As much as there are slots for is on the send queue proper, and the
    /// rest is on its overflow list. Both are first in, first out, so one list holds them.
    waiting: VecDeque<Work>,
    /// How many entries have been taken off that list, which is also the number of its first.
    taken: u64,
}

#[derive(Debug)]
enum Work {
    /// The next packet of the send in this slot. It is built when it leaves, so that a send holds
    /// one buffer while it waits, and not two.
    Send(u32),
    /// A packet that no send waits for. It is `None` if there was no buffer for it.
    Packet(Option<Packet>),
}

impl SendQueue {
    #[inline]
    fn held_slots(&mut self, cx: &Context) -> &mut usize {
        if self.held.1 != cx.completion_polls {
            self.held = (0, cx.completion_polls);
        }
        &mut self.held.0
    }

    /// Takes a slot for a packet that can leave at once. False if the packet has to wait.
    #[inline]
    fn take_slot(&mut self, cx: &mut Context) -> bool {
        let waiting = self.waiting.len();
        let held = self.held_slots(cx);
        if *held + waiting >= cx.limits.send_depth {
            cx.traffic.overflowed += 1;
            return false;
        }
        *held += usize::from(waiting == 0);
        waiting == 0
    }

    /// How many of the packets that wait have a buffer of their own.
    pub fn built_packets(&self) -> usize {
        self.waiting.iter().filter(|work| matches!(work, Work::Packet(Some(_)))).count()
    }

    /// Has work wait, and gives its number.
    fn push(&mut self, work: Work) -> u64 {
        self.waiting.push_back(work);
        self.taken + self.waiting.len() as u64 - 1
    }
}

impl<T: Copy> Core<T> {
    /// Posts the next packet of a send.
    #[inline]
    pub(super) fn post_send(&mut self, cx: &mut Context, env: &mut impl Environment<T>, slot: u32) {
        let send = &mut self.sends[slot];
        if let State::Waiting(timer) = send.state {
            self.timers.cancel(timer);
        }
        let queue = &mut self.send_queues[send.qp()];
        if queue.take_slot(cx) {
            self.transmit_send(cx, env, slot);
        } else {
            send.state = State::Queued(queue.push(Work::Send(slot)));
        }
    }

    /// Posts a packet of the core's own or of the driver's.
    #[inline]
    pub(super) fn post_packet(
        &mut self,
        cx: &mut Context,
        env: &mut impl Environment<T>,
        packet: Packet,
    ) {
        let queue = &mut self.send_queues[usize::from(packet.envelope().source_qp)];
        if queue.take_slot(cx) {
            transmit(cx, env, packet);
        } else {
            queue.push(Work::Packet(Some(packet)));
        }
    }

    /// Sends a MAD that belongs to no agent: a reply of the driver's, or a trap.
    #[inline]
    pub fn send_for_driver(
        &mut self,
        cx: &mut Context,
        env: &mut impl Environment<T>,
        to: &Peer,
        mad: Buffer,
    ) {
        let header = mad.header();
        let qp = u8::from(!header.class().is_subnet());
        let mut packet = Packet { mad };
        let (envelope, mad) = packet.parts();
        if to.address(envelope, qp, self.port.flavor, env).is_err() {
            return cx.dropped(DropReason::WrongAddress);
        }
        if header.class() == MgmtClass::SUBNET_DIRECTED {
            let Some(departure) = smi::depart(self.port, &header, mad) else {
                return cx.dropped(DropReason::BadDirectedRoute);
            };
            departure.apply(mad, envelope);
        }
        self.post_packet(cx, env, packet);
    }

    /// How many packets wait to leave QP0 and QP1, on the send queue or its overflow list.
    pub fn waiting_packets(&self) -> [usize; 2] {
        [0, 1].map(|qp| self.send_queues[qp].waiting.len())
    }

    /// Lets the first waiting packet leave: QP0's before QP1's, as VL 15 goes before the other
    /// lanes. The owner polls the completion queues first, which frees a slot for it.
    pub fn transmit_waiting(&mut self, cx: &mut Context, env: &mut impl Environment<T>) {
        for queue in &mut self.send_queues {
            let Some(work) = queue.waiting.pop_front() else { continue };
            queue.taken += 1;
            *queue.held_slots(cx) += 1;
            match work {
                Work::Send(slot) => self.transmit_send(cx, env, slot),
                Work::Packet(Some(packet)) => transmit(cx, env, packet),
                Work::Packet(None) => {}
            }
            return;
        }
    }

    /// Transmits the next packet of a send, which starts the wait for its answer.
    fn transmit_send(&mut self, cx: &mut Context, env: &mut impl Environment<T>, slot: u32) {
        self.sends[slot].state = State::Leaving;
        let keep_for_retries = !self.sends[slot].timeout.is_zero();
        if let Some(packet) = self.next_packet(cx, slot, keep_for_retries) {
            transmit(cx, env, packet);
        }
        let send = &mut self.sends[slot];
        if matches!(&send.body, Body::Segmented(segmenter) if segmenter.may_continue()) {
            send.state = State::Queued(self.send_queues[send.qp()].push(Work::Send(slot)));
        } else {
            self.await_answer(cx, env, slot);
        }
    }

    /// What has been posted goes out even if its send completes first, as on hardware. This puts
    /// the packet itself in the place of a send that is about to go.
    pub(super) fn leave_packet_on_queue(&mut self, cx: &mut Context, slot: u32, number: u64) {
        let qp = self.sends[slot].qp();
        let packet = self.next_packet(cx, slot, false);
        let queue = &mut self.send_queues[qp];
        queue.waiting[(number - queue.taken) as usize] = Work::Packet(packet);
    }

    /// Builds the next packet of a send. One that finds no buffer counts as sent, and lost.
    #[inline]
    fn next_packet(
        &mut self,
        cx: &mut Context,
        slot: u32,
        keep_for_retries: bool,
    ) -> Option<Packet> {
        let built = match &mut self.sends[slot].body {
            Body::Segmented(segmenter) => segmenter.next_segment(&mut cx.pools),
            Body::Single(packet) if keep_for_retries => {
                cx.pools.copy(&packet.mad).map(|mad| Packet { mad })
            }
            Body::Single(_) | Body::Gone => Ok(self.take_packet(slot)?),
        };
        self.sends[slot].empty_pool = built.as_ref().err().map(|empty| empty.size);
        built.inspect_err(|_| cx.dropped(DropReason::PoolEmpty)).ok()
    }
}

#[inline]
fn transmit<T>(cx: &mut Context, env: &mut impl Environment<T>, packet: Packet) {
    cx.traffic.transmitted += 1;
    cx.traffic.transmitted_bytes += packet.mad.len() as u64;
    env.transmit(packet);
}
