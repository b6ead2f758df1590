//! The life of a send: accepted, admitted, timed, retried, and completed once.

use std::time::Duration;

use super::record::{Body, Send, State};
use super::segmenter::Segmenter;
use super::{
    AgentHandle, CheckedSend, Completion, Context, Core, Environment, Outcome, Outgoing, Peer,
    Policy, SendError, Timer, Transaction, is_flow_controlled,
};
use crate::wire::rmpp::RmppHeader;
use crate::wire::{Envelope, Header, Packet, Record};
use crate::{DropReason, SendId, Time};

impl<T: Copy> Core<T> {
    /// Whether an open file has a send of the same transaction in flight. Linux refuses a second.
    pub fn is_duplicate(&self, file: u32, checked: &CheckedSend) -> bool {
        !checked.may_share_tid
            && self.sends.find(&checked.transaction, |send| send.agent.file == file).is_some()
    }

    /// Accepts a send that [`super::check_send`] has passed. Unless it has to wait, its first packet
    /// leaves at once. It will complete exactly once, perhaps before this returns.
    pub fn send(
        &mut self,
        cx: &mut Context,
        env: &mut impl Environment<T>,
        agent: AgentHandle,
        checked: &CheckedSend,
        outgoing: &Outgoing<'_>,
        tag: T,
    ) -> Result<SendId, SendError> {
        let (header, size) = (checked.header(outgoing.head), checked.size);
        let sender = &mut self.agents[agent.key()];
        let (qp, flavor) = (sender.registration.qp, self.port.flavor);
        let mut verdict = None;
        let body = if checked.segmented {
            let mut envelope = Envelope::default();
            outgoing.to.address(&mut envelope, qp, flavor, env)?;
            let window = sender.reassembly.offered_window(cx.now, &header, &outgoing.to);
            Body::Segmented(Box::new(Segmenter::new(envelope, &header, size, outgoing, window)))
        } else {
            let len = size.wire_len(outgoing.total_len());
            let mut packet =
                Packet { mad: cx.pools.fill(size, outgoing.head, outgoing.data, len)? };
            let (envelope, mad) = packet.parts();
            outgoing.to.address(envelope, qp, flavor, env)?;
            header.write_to(mad);
            if sender.registration.stack_rmpp() {
                // The RMPP header is the stack's, so the caller's is not copied.
                RmppHeader::default().put(mad);
            }
            if let Some(departure) = &checked.departure {
                departure.apply(mad, envelope);
                if departure.is_local {
                    verdict = Some(self.offer_to_own_driver(env, outgoing, &mut packet.mad)?);
                }
            }
            Body::Single(packet)
        };
        let id = self.accept(cx, agent, checked, outgoing, tag, body);
        if let Some(verdict) = verdict {
            self.finish_local_send(cx, env, id.slot(), verdict);
            return Ok(id);
        }

        let is_controlled =
            !checked.segmented && !outgoing.timeout.is_zero() && is_flow_controlled(header.class());
        let sender = &mut self.agents[agent.key()];
        if is_controlled && let Some(allowance) = &mut sender.allowance {
            if *allowance == 0 {
                sender.backlog.insert(id);
                cx.traffic.held_back += 1;
                return Ok(id);
            }
            *allowance -= 1;
            self.sends[id.slot()].admitted = true;
        }
        self.post_send(cx, env, id.slot());
        Ok(id)
    }

    /// Makes the record of a send.
    #[inline]
    fn accept(
        &mut self,
        cx: &mut Context,
        agent: AgentHandle,
        checked: &CheckedSend,
        outgoing: &Outgoing<'_>,
        tag: T,
        body: Body,
    ) -> SendId {
        cx.traffic.sends += 1;
        let sender = &mut self.agents[agent.key()];
        sender.sends += 1;
        sender.buffers += usize::from(matches!(body, Body::Single(_)));
        self.sends.insert_with(checked.transaction, || Send {
            agent,
            tag,
            state: State::New,
            body,
            len: outgoing.total_len(),
            timeout: outgoing.timeout,
            retries: outgoing.retries,
            retries_left: outgoing.retries,
            timed_from: None,
            admitted: false,
            empty_pool: None,
            turnarounds: 0,
            refused: None,
            response: None,
        })
    }

    /// Starts, or starts again, the wait for a response or an ACK. A send that needs neither is
    /// complete.
    #[inline]
    pub(super) fn await_answer(
        &mut self,
        cx: &mut Context,
        env: &mut impl Environment<T>,
        slot: u32,
    ) {
        let send = &mut self.sends[slot];
        let Some(wait) = send.wait() else {
            return self.complete_unanswered(cx, env, slot, Outcome::Sent);
        };
        // Each ACK restores an RMPP transfer's retries.
        let retries = match send.body {
            Body::Segmented(_) => send.retries,
            Body::Single(_) | Body::Gone => send.retries_left,
        };
        send.timed_from.get_or_insert((cx.now, retries));
        self.wait_until(slot, cx.now + wait);
    }

    #[inline]
    fn wait_until(&mut self, slot: u32, deadline: Time) {
        let send = &mut self.sends[slot];
        if let State::Waiting(earlier) = send.state {
            self.timers.cancel(earlier);
        }
        send.state = State::Waiting(self.timers.set(deadline, Timer::Send(slot)));
    }

    pub(super) fn send_timed_out(
        &mut self,
        cx: &mut Context,
        env: &mut impl Environment<T>,
        slot: u32,
    ) {
        if let Some(deadline) = self.next_segment_deadline(slot)
            && cx.now < deadline
        {
            return self.wait_until(slot, deadline);
        }
        let send = &mut self.sends[slot];
        let can_be_repeated = matches!(send.body, Body::Single(_)) || send.is_transferring();
        if can_be_repeated && send.retries_left > 0 {
            send.retries_left -= 1;
            if let Body::Segmented(segmenter) = &mut send.body {
                segmenter.rewind();
            }
            cx.traffic.retries += 1;
            return self.post_send(cx, env, slot);
        }
        if self.agents[send.agent.key()].registration.policy == Policy::Full
            && let Some((start, retries)) = send.timed_from
        {
            let all_attempts_over = start + send.timeout.saturating_mul(retries.saturating_add(1));
            if cx.now < all_attempts_over {
                return self.wait_until(slot, all_attempts_over);
            }
        }
        cx.traffic.timeouts += 1;
        self.complete_unanswered(cx, env, slot, Outcome::TimedOut);
    }

    /// Gives a request another timeout: for the wait that is running, counted from now, and for its
    /// retries. Zero cancels it. It does nothing to a send that has completed.
    pub fn set_timeout(
        &mut self,
        cx: &mut Context,
        env: &mut impl Environment<T>,
        id: SendId,
        timeout: Duration,
    ) {
        let Some(slot) = self.sends.slot_of(id) else { return };
        let send = &mut self.sends[slot];
        if timeout.is_zero() {
            self.complete(cx, env, slot, Outcome::Cancelled);
        } else if !send.timeout.is_zero() {
            (send.timeout, send.timed_from) = (timeout, None);
            if matches!(send.state, State::Waiting(_)) {
                self.await_answer(cx, env, slot);
            }
        }
    }

    /// Notes why the destination of the request with this header dropped it. No packet says so, but
    /// an owner that has both ends can. It changes nothing but the request's [`Completion`].
    pub fn note_refusal(&mut self, request: &Header, reason: DropReason) {
        let transaction = Transaction::of_send(request, &Peer::default());
        if let Some(slot) = self.sends.find(&transaction, |_| true) {
            self.sends[slot].refused = Some(reason);
        }
    }

    /// The tag of a send that has not completed.
    pub fn tag_mut(&mut self, id: SendId) -> Option<&mut T> {
        self.sends.slot_of(id).map(|slot| &mut self.sends[slot].tag)
    }

    /// Completes a send with `outcome`, unless its last attempt never left for lack of a buffer.
    fn complete_unanswered(
        &mut self,
        cx: &mut Context,
        env: &mut impl Environment<T>,
        slot: u32,
        outcome: Outcome<'_>,
    ) {
        let empty_pool = self.sends[slot].empty_pool.map(|size| cx.pools.empty(size));
        self.complete(cx, env, slot, empty_pool.map_or(outcome, Outcome::NoBuffer));
    }

    /// The one way that an accepted send ends.
    pub(super) fn complete(
        &mut self,
        cx: &mut Context,
        env: &mut impl Environment<T>,
        slot: u32,
        outcome: Outcome<'_>,
    ) {
        let Some(id) = self.sends.id_at(slot) else { return };
        let send = &self.sends[slot];
        match send.state {
            State::Waiting(timer) => self.timers.cancel(timer),
            State::New => _ = self.agents[send.agent.key()].backlog.remove(&id),
            State::Queued(number) => self.leave_packet_on_queue(cx, slot, number),
            State::Leaving => {}
        }
        let Send { agent, tag, len, timeout, retries, admitted, refused, .. } = self.sends[slot];
        if let Some(packet) = self.take_packet(slot) {
            cx.pools.recycle(packet.mad);
        }
        self.sends.discard(slot);
        cx.traffic.sends_ended += 1;
        let completion = Completion { id, agent, tag, len, timeout, retries, refused };
        if let Err(reason) = env.complete(completion, outcome) {
            cx.dropped(reason);
        }

        let sender = &mut self.agents[agent.key()];
        sender.sends -= 1;
        if admitted {
            if let Some(next) = sender.backlog.pop_first() {
                self.sends[next.slot()].admitted = true;
                self.post_send(cx, env, next.slot());
            } else if let Some(allowance) = &mut sender.allowance {
                *allowance += 1;
            }
        }
    }
}
