//! RMPP packets that arrive for an agent whose RMPP the core does, and the answers to them.

use std::time::Duration;

use super::reassembly::{Partial, Progress, TIME_TO_FINISH};
use super::record::{ACK_TIMEOUT, Body, State};
use super::segmenter::Ack;
use super::{Arrival, Context, Core, Environment, Outcome, Peer, Policy, Timer};
use crate::pool::Buffer;
use crate::wire::rmpp::{RmppHeader, RmppStatus, RmppType, VERSION};
use crate::wire::{Envelope, Header, MadSize, Packet, Record};
use crate::{DropReason, Time};

/// How often a request answers ACKs once it is all acknowledged. Linux has no limit, and the
/// "unsupported" reply to such an answer is an ACK again: on a virtual clock that would never end.
const MAX_TURNAROUNDS: u8 = 64;
/// How long a request waits for the next segment of its response. The sender repeats a lost segment
/// after each [`ACK_TIMEOUT`], and OpenSM makes four attempts.
const NEXT_SEGMENT_TIMEOUT: Duration = ACK_TIMEOUT.saturating_mul(4);

/// The packet that an ACK, STOP or ABORT answers.
#[derive(Clone, Copy)]
struct Answered<'a> {
    from: &'a Peer,
    /// It is the packet's headers that matter.
    mad: &'a [u8],
    size: MadSize,
}

/// What the core answers an RMPP packet with.
#[derive(Clone, Copy)]
enum Answer {
    Ack { segment: i32, window: i32 },
    Stop,
    Abort(RmppStatus),
}

impl Partial {
    fn first_segment(&self) -> Answered<'_> {
        Answered { from: &self.from, mad: &self.message, size: self.size }
    }
}

impl<T: Copy> Core<T> {
    /// Takes in an RMPP packet, and gives the message if it is now whole.
    pub(super) fn receive_rmpp(
        &mut self,
        cx: &mut Context,
        env: &mut impl Environment<T>,
        agent: usize,
        arrival: &Arrival,
        mad: &Buffer,
    ) -> Result<Option<Box<Partial>>, DropReason> {
        let Arrival { header, from, .. } = arrival;
        let (rmpp, packet) = (RmppHeader::of(mad), Answered { from, mad, size: mad.size() });
        let violation = violation_in(&rmpp);
        // A sound segment of a request has nothing to do with the agent's own sends.
        let is_of_request =
            rmpp.kind() == RmppType::DATA && !header.is_response() && violation.is_none();
        let send =
            if is_of_request { None } else { self.send_answered_by(env, agent, header, from) };
        if rmpp.kind() == RmppType::DATA && header.is_response() && send.is_none() {
            return Err(DropReason::Unmatched);
        }
        let violation = match (violation, rmpp.kind()) {
            (Some(violation), _) => violation,
            (None, RmppType::DATA) => return self.receive_data(cx, env, agent, arrival, mad, send),
            (None, RmppType::ACK) => {
                let taken = match send {
                    Some(slot) => self.receive_ack(cx, env, slot, packet),
                    None => self.receive_ack_of_no_send(cx, agent, arrival, &rmpp),
                };
                let Err(violation) = taken else { return Ok(None) };
                violation
            }
            (None, _stop_or_abort) => {
                self.abort_transfer(cx, env, send, rmpp.status());
                return Ok(None);
            }
        };
        // As in Linux, a bad DATA segment of a known version leaves the request alive.
        if rmpp.kind() != RmppType::DATA || rmpp.version() != VERSION {
            self.abort_transfer(cx, env, send, violation);
        }
        self.answer(cx, env, packet, Answer::Abort(violation));
        Err(DropReason::RmppMalformed)
    }

    /// Takes in a DATA segment. If it is part of a response, `request` is the slot of that send.
    fn receive_data(
        &mut self,
        cx: &mut Context,
        env: &mut impl Environment<T>,
        agent: usize,
        Arrival { header, from, .. }: &Arrival,
        mad: &Buffer,
        request: Option<u32>,
    ) -> Result<Option<Box<Partial>>, DropReason> {
        let (rmpp, packet) = (RmppHeader::of(mad), Answered { from, mad, size: mad.size() });
        let policy = self.agents[agent].registration.policy;
        let reassembly = &mut self.agents[agent].reassembly;
        let transfer = match reassembly.find(cx.now, header, from) {
            Some(transfer) => transfer,
            None if !rmpp.first() => return Err(DropReason::RmppUnexpected),
            None => {
                let Some(transfer) = reassembly.open(&cx.limits, *from, mad) else {
                    return Err(self.stop(cx, env, packet, request));
                };
                if !rmpp.last()
                    && let Some(partial) = reassembly.partial(transfer)
                {
                    let timer = Timer::Reassembly { agent, transfer };
                    partial.timer = Some(self.timers.set(cx.now + TIME_TO_FINISH, timer));
                    if let Some(slot) = request.filter(|_| policy == Policy::Full) {
                        partial.request = self.sends.id_at(slot);
                        self.sends[slot].response = Some(transfer as u32);
                    }
                }
                transfer
            }
        };
        match reassembly.add(cx.now, &cx.limits, transfer, mad) {
            Progress::Stored => Ok(None),
            Progress::Ignored => Err(DropReason::RmppUnexpected),
            Progress::Acknowledge(segment, window) => {
                self.answer(cx, env, packet, Answer::Ack { segment, window });
                Ok(None)
            }
            Progress::Finished(segment, window, whole) => {
                self.stop_timer_of(&whole);
                self.answer(cx, env, whole.first_segment(), Answer::Ack { segment, window });
                Ok(Some(whole))
            }
            Progress::TooLarge(partial) => {
                self.stop_timer_of(&partial);
                Err(self.stop(cx, env, packet, request))
            }
        }
    }

    /// Until when the request in `slot` waits for more of its response, if that is arriving.
    pub(super) fn next_segment_deadline(&mut self, slot: u32) -> Option<Time> {
        let send = &self.sends[slot];
        let partial = self.agents[send.agent.key()].reassembly.partial(send.response? as usize)?;
        // The transfer may have ended, and another have taken its place.
        let is_its_own = partial.request == self.sends.id_at(slot);
        is_its_own.then(|| partial.progressed_at + NEXT_SEGMENT_TIMEOUT)
    }

    fn stop_timer_of(&mut self, partial: &Partial) {
        if let Some(timer) = partial.timer {
            self.timers.cancel(timer);
        }
    }

    /// Refuses a message that there is no room for, and fails the request that it answers.
    fn stop(
        &mut self,
        cx: &mut Context,
        env: &mut impl Environment<T>,
        packet: Answered<'_>,
        request: Option<u32>,
    ) -> DropReason {
        self.answer(cx, env, packet, Answer::Stop);
        if let Some(slot) = request
            && self.agents[self.sends[slot].agent.key()].registration.policy == Policy::Full
        {
            self.complete(cx, env, slot, Outcome::Aborted(RmppStatus::RESOURCES_EXHAUSTED));
        }
        DropReason::RmppLimit
    }

    pub(super) fn reassembly_timed_out(
        &mut self,
        cx: &mut Context,
        env: &mut impl Environment<T>,
        agent: usize,
        transfer: usize,
    ) {
        let reassembly = &mut self.agents[agent].reassembly;
        if let Some(partial) = reassembly.partial(transfer)
            && partial.request.is_some()
            && cx.now < partial.progressed_at + TIME_TO_FINISH
        {
            let timer = Timer::Reassembly { agent, transfer };
            partial.timer = Some(self.timers.set(partial.progressed_at + TIME_TO_FINISH, timer));
        } else if let Some(partial) = reassembly.remove(transfer) {
            let abort = Answer::Abort(RmppStatus::TOTAL_TIME_TOO_LONG);
            self.answer(cx, env, partial.first_segment(), abort);
            cx.dropped(DropReason::RmppTooSlow);
        }
    }

    /// Takes in an ACK for the send in `slot`. The error is the rule that the ACK breaks.
    fn receive_ack(
        &mut self,
        cx: &mut Context,
        env: &mut impl Environment<T>,
        slot: u32,
        ack: Answered<'_>,
    ) -> Result<(), RmppStatus> {
        let (segment, window) = segment_and_window(&RmppHeader::of(ack.mad))?;
        let send = &mut self.sends[slot];
        let is_waiting = matches!(send.state, State::Waiting(_));
        if let Body::Segmented(segmenter) = &mut send.body
            && !segmenter.is_acknowledged()
        {
            match segmenter.acknowledge(segment, window) {
                Ack::TooBig => return Err(RmppStatus::SEGMENT_TOO_BIG),
                Ack::Taken { progress: true } => send.retries_left = send.retries,
                Ack::Taken { progress: false } => {}
                Ack::Stale => return Ok(()),
            }
            if !segmenter.is_acknowledged() {
                if is_waiting && segmenter.window_is_open() {
                    self.post_send(cx, env, slot);
                }
                return Ok(());
            }
            if send.timeout.is_zero() {
                self.complete(cx, env, slot, Outcome::Sent);
                return Ok(());
            }
            if is_waiting {
                self.await_answer(cx, env, slot);
            }
        }
        // The request is all there. An ACK of segment 0 turns the transaction around.
        let send = &mut self.sends[slot];
        if send.turnarounds < MAX_TURNAROUNDS {
            send.turnarounds += 1;
            self.answer(cx, env, ack, Answer::Ack { segment: 0, window: 1 });
        }
        Ok(())
    }

    /// An ACK of segment 0 comes from the sender of a request, and offers the response a window.
    fn receive_ack_of_no_send(
        &mut self,
        cx: &mut Context,
        agent: usize,
        Arrival { header, from, .. }: &Arrival,
        ack: &RmppHeader,
    ) -> Result<(), RmppStatus> {
        let (segment, window) = segment_and_window(ack)?;
        let reassembly = &mut self.agents[agent].reassembly;
        if segment != 0 {
            cx.dropped(DropReason::RmppUnexpected);
        } else if let Some(request) = reassembly.find(cx.now, header, from) {
            reassembly.offer_window(request, window);
        }
        Ok(())
    }

    /// Ends a send, if its transfer is still going on.
    fn abort_transfer(
        &mut self,
        cx: &mut Context,
        env: &mut impl Environment<T>,
        send: Option<u32>,
        status: RmppStatus,
    ) {
        if let Some(slot) = send.filter(|&slot| self.sends[slot].is_transferring()) {
            self.complete(cx, env, slot, Outcome::Aborted(status));
        }
    }

    /// Sends a packet's headers back with another RMPP header. That is 256 bytes at either size.
    fn answer(
        &mut self,
        cx: &mut Context,
        env: &mut impl Environment<T>,
        Answered { from, mad, size }: Answered<'_>,
        answer: Answer,
    ) {
        let mut envelope = Envelope::default();
        if from.address(&mut envelope, 1, self.port.flavor, env).is_err() {
            return cx.dropped(DropReason::WrongAddress);
        }
        let mut header = Header::from_bytes(mad);
        let headers = &mad[..mad.len().min(header.class().header_len())];
        let Ok(mut buffer) = cx.pools.fill(size, headers, &[], MadSize::Small.bytes()) else {
            return cx.dropped(DropReason::PoolEmpty);
        };
        let (kind, status, segment, window) = match answer {
            Answer::Ack { segment, window } => (RmppType::ACK, RmppStatus::NORMAL, segment, window),
            Answer::Stop => (RmppType::STOP, RmppStatus::RESOURCES_EXHAUSTED, 0, 0),
            Answer::Abort(status) => (RmppType::ABORT, status, 0, 0),
        };
        header.set_method(header.method().reversed()).write_to(&mut buffer);
        RmppHeader::of(mad)
            .set_version(VERSION)
            .set_kind(kind)
            .set_first(false)
            .set_last(false)
            .set_status(status)
            .set_segment(segment as u32)
            .set_length_or_window(window as u32)
            .put(&mut buffer);
        self.post_packet(cx, env, Packet::new(envelope, buffer));
    }
}

/// The rule of the protocol that an RMPP header breaks by itself, if any.
fn violation_in(rmpp: &RmppHeader) -> Option<RmppStatus> {
    if rmpp.version() != VERSION {
        return Some(RmppStatus::UNSUPPORTED_VERSION);
    }
    let status = rmpp.status();
    let status_is_legal = match rmpp.kind() {
        RmppType::DATA | RmppType::ACK => status == RmppStatus::NORMAL,
        RmppType::STOP => status == RmppStatus::RESOURCES_EXHAUSTED,
        RmppType::ABORT => {
            (RmppStatus::TOTAL_TIME_TOO_LONG..=RmppStatus::UNSPECIFIED).contains(&status)
        }
        _unknown => return Some(RmppStatus::BAD_TYPE),
    };
    if !status_is_legal {
        return Some(RmppStatus::ILLEGAL_STATUS);
    }
    let is_misnumbered = rmpp.kind() == RmppType::DATA && rmpp.first() != (rmpp.segment() == 1);
    is_misnumbered.then_some(RmppStatus::BAD_SEGMENT)
}

/// What an ACK acknowledges and allows. Linux takes both numbers as signed.
fn segment_and_window(ack: &RmppHeader) -> Result<(i32, i32), RmppStatus> {
    let (segment, window) = (ack.segment() as i32, ack.length_or_window() as i32);
    if window < segment { Err(RmppStatus::WINDOW_TOO_SMALL) } else { Ok((segment, window)) }
}
