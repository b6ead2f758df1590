//! The life of a send: accepted, admitted, timed, retried, and ended once.

use std::time::Duration;

use super::agents::is_flow_controlled;
use super::segmenter::Segmenter;
use super::sends::{Body, Identity, Send, State};
use super::transmit::Work;
use super::{
    AgentHandle, Arrival, Context, Core, Driver, EventKind, Incoming, Outcome, Outgoing,
    PKeyChoice, Payload, Peer, SendError, SendHandle, Timer, Verdict, check_send,
};
use crate::pool::Buffer;
use crate::wire::{Header, Lid, Record};
use crate::{DropReason, Time};

/// The longest that RMPP waits for an ACK, and how long it waits if the send has no timeout.
pub const ACK_TIMEOUT: Duration = Duration::from_secs(2);

impl Core {
    /// Accepts a send, which will end with one event that carries `cookie`. There is no handle
    /// if it has ended already.
    #[inline(always)]
    pub fn send(
        &mut self,
        cx: &mut Context,
        driver: &mut impl Driver,
        agent: &AgentHandle,
        cookie: u64,
        outgoing: &Outgoing<'_>,
    ) -> Result<Option<SendHandle>, SendError> {
        let registration = &self.agents[agent.key].registration;
        let shape = check_send(self.port, registration, &cx.limits, outgoing)?;
        let mut envelope = outgoing.to.envelope(registration.qp, self.port.flavor, driver)?;
        let mut header = shape.header;
        if !header.is_response() {
            header.set_tid(header.tid().with_high(agent.high_tid));
        }

        let body = if shape.segmented {
            let window =
                self.agents[agent.key].reassembly.offered_window(cx.now, &header, &outgoing.to);
            Body::Segmented(Box::new(Segmenter::new(&header, shape.size, outgoing, window)))
        } else {
            let len = shape.size.wire_len(outgoing.total_len());
            let mut mad = cx.pools.fill(shape.size, outgoing.head, outgoing.data, len)?;
            header.write_to(&mut mad);
            if registration.stack_rmpp() {
                // The RMPP header is the stack's, so the caller's is not copied.
                crate::wire::rmpp::RmppHeader::default().put(&mut mad);
            }
            if let Some(departure) = shape.departure {
                departure.apply(&mut mad, &mut envelope);
            }
            match shape.departure {
                Some(departure) if departure.is_local() => {
                    match self.deliver_locally(cx, driver, agent.key, outgoing, mad)? {
                        Some(outcome) => {
                            cx.traffic.sends += 1;
                            cx.emit(
                                self.agents[agent.key].owner,
                                EventKind::Ended(cookie, outcome),
                            );
                            return Ok(None);
                        }
                        None => Body::Delivered,
                    }
                }
                _ => Body::Single(mad),
            }
        };

        cx.traffic.sends += 1;
        let controlled = matches!(body, Body::Single(_))
            && !outgoing.timeout.is_zero()
            && is_flow_controlled(header.class());
        let owner = &mut self.agents[agent.key];
        let handle = self.sends.insert(Send {
            agent: agent.key,
            agent_slot: owner.sends.insert(self.sends.next_key()),
            cookie,
            state: State::HeldBack,
            body,
            envelope,
            identity: Identity::of_send(agent.key, &header, &outgoing.to),
            timeout: outgoing.timeout,
            retries: outgoing.retries,
            retries_left: outgoing.retries,
            started: None,
            admitted: false,
            starved: None,
            turnarounds: 0,
        });
        match &mut owner.allowance {
            Some(0) if controlled => {
                owner.backlog.insert(self.sends.serial(handle.key), handle.key);
                cx.traffic.held_back += 1;
            }
            Some(allowance) if controlled => {
                *allowance -= 1;
                self.sends[handle.key].admitted = true;
                self.start(cx, handle.key);
            }
            _ => self.start(cx, handle.key),
        }
        Ok(Some(handle))
    }

    /// The short cut of a directed route that ends where it starts. Gives the send's outcome,
    /// unless it is to wait for an agent of this port to answer.
    fn deliver_locally(
        &mut self,
        cx: &mut Context,
        driver: &mut impl Driver,
        sender: usize,
        outgoing: &Outgoing<'_>,
        mut mad: Buffer,
    ) -> Result<Option<Outcome<Incoming>>, SendError> {
        let pkey = PKeyChoice::Index(outgoing.to.pkey.index_in(driver.pkeys())?);
        let mut from = Peer { lid: Lid::PERMISSIVE, pkey, ..Peer::default() };
        let header = Header::from_bytes(&mad);
        match driver.process(&Arrival { from, entry: self.port.number, local: true }, &mut mad) {
            Verdict::Failed => return Err(SendError::DriverFailed),
            Verdict::Reply(index) => {
                from.pkey = PKeyChoice::Index(index);
                return Ok(Some(Outcome::Response(Incoming { from, mad: Payload::Pooled(mad) })));
            }
            Verdict::Consumed => {}
            Verdict::Pass => match self.receiver_of(&header, &mad) {
                Some(receiver) => {
                    let incoming = Incoming { from, mad: Payload::Pooled(mad) };
                    // Only a patient agent's local request is still waiting.
                    match header
                        .is_response()
                        .then(|| self.concerned(driver, receiver, &header, &from))
                    {
                        Some(Some(key)) => self.end(cx, key, Outcome::Response(incoming)),
                        Some(None) if self.agents[receiver].registration.patient => {
                            cx.dropped(DropReason::Unmatched);
                        }
                        _ => cx.emit(self.agents[receiver].owner, EventKind::Received(incoming)),
                    }
                }
                None => cx.dropped(DropReason::Unclaimed),
            },
        }
        let waits = self.agents[sender].registration.patient && !outgoing.timeout.is_zero();
        Ok((!waits).then_some(Outcome::Sent))
    }

    #[inline(always)]
    fn start(&mut self, cx: &mut Context, key: usize) {
        if self.sends[key].wait().is_some() {
            self.sends.list(key);
        }
        match self.sends[key].body {
            Body::Delivered => self.await_answer(cx, key),
            _ => self.queue(cx, key),
        }
    }

    /// Puts its next packet on the send queue.
    #[inline(always)]
    pub(super) fn queue(&mut self, cx: &mut Context, key: usize) {
        let send = &mut self.sends[key];
        if let State::Waiting(timer) = std::mem::replace(&mut send.state, State::Queued) {
            self.timers.cancel(timer);
        }
        let qp = send.envelope.source_qp;
        self.post(cx, qp, Work::Send(key));
    }

    /// Starts, or starts again, the wait for a response or an ACK; ends a send that needs neither.
    #[inline(always)]
    pub(super) fn await_answer(&mut self, cx: &mut Context, key: usize) {
        let send = &mut self.sends[key];
        send.started.get_or_insert(cx.now);
        match send.wait() {
            Some(wait) => self.wait_until(key, cx.now + wait),
            None => {
                let outcome = send.starved.map_or(Outcome::Sent, Outcome::Starved);
                self.end(cx, key, outcome);
            }
        }
    }

    #[inline(always)]
    fn wait_until(&mut self, key: usize, deadline: Time) {
        let timer = self.timers.set(deadline, Timer::Send(key));
        if let State::Waiting(old) =
            std::mem::replace(&mut self.sends[key].state, State::Waiting(timer))
        {
            self.timers.cancel(old);
        }
    }

    pub(super) fn send_timed_out(&mut self, cx: &mut Context, key: usize) {
        let send = &mut self.sends[key];
        let repeatable = match &send.body {
            Body::Single(_) => true,
            Body::Segmented(segmenter) => !segmenter.is_acknowledged(),
            Body::Delivered => false,
        };
        if repeatable && send.retries_left > 0 {
            send.retries_left -= 1;
            if let Body::Segmented(segmenter) = &mut send.body {
                segmenter.rewind();
            }
            cx.traffic.retries += 1;
            return self.queue(cx, key);
        }
        let due = send.started.unwrap_or(cx.now)
            + send.timeout.saturating_mul(send.retries.saturating_add(1));
        if self.agents[send.agent].registration.patient && cx.now < due {
            return self.wait_until(key, due);
        }
        cx.traffic.timeouts += 1;
        let outcome = send.starved.map_or(Outcome::TimedOut, Outcome::Starved);
        self.end(cx, key, outcome);
    }

    /// Ends a send as cancelled. False if it has ended already.
    pub fn cancel(&mut self, cx: &mut Context, handle: SendHandle) -> bool {
        self.sends.live(handle).map(|key| self.end(cx, key, Outcome::Cancelled)).is_some()
    }

    /// Gives a request another timeout, for the wait that is running, counted from now, and for
    /// its retries. Zero cancels it. False if it has ended already.
    pub fn set_timeout(&mut self, cx: &mut Context, handle: SendHandle, timeout: Duration) -> bool {
        if timeout.is_zero() {
            return self.cancel(cx, handle);
        }
        let Some(key) = self.sends.live(handle) else { return false };
        let send = &mut self.sends[key];
        if send.timeout.is_zero() {
            return true;
        }
        (send.timeout, send.started) = (timeout, None);
        if !matches!(send.body, Body::Segmented(_)) {
            // The attempts that were made do not count towards a patient agent's total.
            send.retries = send.retries_left;
        }
        if matches!(send.state, State::Waiting(_)) {
            self.await_answer(cx, key);
        }
        true
    }

    /// The one way that an accepted send ends.
    #[inline(always)]
    pub(super) fn end(&mut self, cx: &mut Context, key: usize, outcome: Outcome<Incoming>) {
        self.sends.unlist(key);
        let serial = self.sends.serial(key);
        let send = &mut self.sends[key];
        let (state, admitted) =
            (std::mem::replace(&mut send.state, State::EndedOnQueue), send.admitted);
        let agent = &mut self.agents[send.agent];
        agent.sends.remove(send.agent_slot);
        cx.emit(agent.owner, EventKind::Ended(send.cookie, outcome));
        match state {
            State::Waiting(timer) => self.timers.cancel(timer),
            State::HeldBack => _ = agent.backlog.remove(&serial),
            State::Queued | State::Sending | State::EndedOnQueue => {}
        }
        if state != State::Queued
            && let Body::Single(mad) = self.sends.remove(key).body
        {
            cx.pools.recycle(mad);
        }
        if !admitted {
            return;
        }
        if let Some((_, next)) = agent.backlog.pop_first() {
            self.sends[next].admitted = true;
            self.start(cx, next);
        } else if let Some(allowance) = &mut agent.allowance {
            *allowance += 1;
        }
    }
}

impl Send {
    /// How long to wait after a transmission, if anything is to be waited for.
    #[inline]
    fn wait(&self) -> Option<Duration> {
        match &self.body {
            Body::Segmented(segmenter) if !segmenter.is_acknowledged() => {
                Some(if self.timeout.is_zero() {
                    ACK_TIMEOUT
                } else {
                    self.timeout.min(ACK_TIMEOUT)
                })
            }
            _ => Some(self.timeout).filter(|timeout| !timeout.is_zero()),
        }
    }
}
