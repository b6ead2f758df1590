//! RMPP packets that arrive for an agent whose RMPP the core does, and the answers to them.

use super::reassembly::{Partial, Progress, TIME_TO_FINISH};
use super::segmenter::Ack;
use super::sends::{Body, State};
use super::transmit::Work;
use super::{Context, Core, Driver, Incoming, Outcome, Payload, Peer, Timer};
use crate::DropReason;
use crate::pool::Buffer;
use crate::wire::rmpp::{RmppHeader, RmppStatus, RmppType, VERSION};
use crate::wire::{Envelope, Header, MadSize, Packet, Record};

/// How often a request answers ACKs once it is all acknowledged. Linux has no limit, and the
/// "unsupported" reply to such an answer is an ACK again: on a virtual clock that would never end.
const MAX_TURNAROUNDS: u8 = 64;

/// An RMPP packet that has arrived.
struct Arrived<'a> {
    agent: usize,
    from: Peer,
    /// The way back to its sender.
    back: Envelope,
    header: Header,
    rmpp: RmppHeader,
    mad: &'a Buffer,
}

impl Core {
    /// Takes in an RMPP packet, and gives the message if it is now whole.
    pub(super) fn receive_rmpp(
        &mut self,
        cx: &mut Context,
        driver: &impl Driver,
        agent: usize,
        from: Peer,
        mad: &Buffer,
    ) -> Result<Option<Incoming>, DropReason> {
        let back =
            from.envelope(1, self.port.flavor, driver).map_err(|_| DropReason::WrongAddress)?;
        let (header, rmpp) = (Header::from_bytes(mad), RmppHeader::of(mad));
        let packet = Arrived { agent, from, back, header, rmpp, mad };
        let send = self.concerned(driver, agent, &header, &from);
        if rmpp.kind() == RmppType::DATA && header.is_response() && send.is_none() {
            return Err(DropReason::Unmatched);
        }
        let status = rmpp.status();
        let fault = match rmpp.kind() {
            _ if rmpp.version() != VERSION => RmppStatus::UNSUPPORTED_VERSION,
            RmppType::DATA => {
                let fault = match status {
                    RmppStatus::NORMAL if rmpp.first() != (rmpp.segment() == 1) => {
                        RmppStatus::BAD_SEGMENT
                    }
                    RmppStatus::NORMAL => return self.receive_segment(cx, packet, send),
                    _ => RmppStatus::ILLEGAL_STATUS,
                };
                self.refuse(cx, packet.back, mad, mad.size(), RmppType::ABORT, fault);
                return Err(DropReason::RmppMalformed);
            }
            RmppType::ACK if status == RmppStatus::NORMAL => {
                match self.receive_ack(cx, &packet, send) {
                    Ok(()) => return Ok(None),
                    Err(fault) => fault,
                }
            }
            RmppType::STOP | RmppType::ABORT if is_reason_for(rmpp.kind(), status) => {
                self.abort(cx, send, status);
                return Ok(None);
            }
            RmppType::ACK | RmppType::STOP | RmppType::ABORT => RmppStatus::ILLEGAL_STATUS,
            _ => RmppStatus::BAD_TYPE,
        };
        self.abort(cx, send, fault);
        self.refuse(cx, packet.back, mad, mad.size(), RmppType::ABORT, fault);
        Err(DropReason::RmppMalformed)
    }

    fn receive_segment(
        &mut self,
        cx: &mut Context,
        packet: Arrived<'_>,
        request: Option<usize>,
    ) -> Result<Option<Incoming>, DropReason> {
        let Arrived { agent, from, back, header, rmpp, mad } = packet;
        let reassembly = &mut self.agents[agent].reassembly;
        let transfer = match reassembly.find(cx.now, &header, &from) {
            Some(transfer) => transfer,
            None if !rmpp.first() => return Err(DropReason::RmppUnexpected),
            None => {
                let Some(transfer) = reassembly.open(&cx.limits, from, back.clone(), mad) else {
                    return Err(self.stop(cx, back, mad, mad.size(), request));
                };
                if let (false, Some(partial)) = (rmpp.last(), reassembly.partial(transfer)) {
                    let timer = Timer::Reassembly { agent, transfer };
                    partial.timer = Some(self.timers.set(cx.now + TIME_TO_FINISH, timer));
                }
                transfer
            }
        };
        match reassembly.add(cx.now, &cx.limits, transfer, mad) {
            Progress::Stored => Ok(None),
            Progress::Ignored => Err(DropReason::RmppUnexpected),
            Progress::Acknowledge(segment, window) => {
                self.acknowledge(cx, back, mad, mad.size(), segment, window);
                Ok(None)
            }
            Progress::Finished(segment, window, partial) => {
                let Partial { from, back, timer, message, size, .. } = *partial;
                timer.into_iter().for_each(|timer| self.timers.cancel(timer));
                self.acknowledge(cx, back, &message, size, segment, window);
                Ok(Some(Incoming { from, mad: Payload::Reassembled(message) }))
            }
            Progress::TooLarge(partial) => {
                partial.timer.into_iter().for_each(|timer| self.timers.cancel(timer));
                Err(self.stop(cx, back, mad, mad.size(), request))
            }
        }
    }

    /// Refuses a message that there is no room for, and fails the request that it answers.
    fn stop(
        &mut self,
        cx: &mut Context,
        back: Envelope,
        mad: &[u8],
        size: MadSize,
        request: Option<usize>,
    ) -> DropReason {
        self.refuse(cx, back, mad, size, RmppType::STOP, RmppStatus::RESOURCES_EXHAUSTED);
        let patient = |&key: &usize| self.agents[self.sends[key].agent].registration.patient;
        if let Some(key) = request.filter(patient) {
            self.end(cx, key, Outcome::Aborted(RmppStatus::RESOURCES_EXHAUSTED));
        }
        DropReason::RmppLimit
    }

    pub(super) fn reassembly_timed_out(&mut self, cx: &mut Context, agent: usize, transfer: usize) {
        if let Some(partial) = self.agents[agent].reassembly.remove(transfer) {
            let Partial { back, message, size, .. } = *partial;
            self.refuse(cx, back, &message, size, RmppType::ABORT, RmppStatus::TOTAL_TIME_TOO_LONG);
            cx.dropped(DropReason::RmppTooSlow);
        }
    }

    fn receive_ack(
        &mut self,
        cx: &mut Context,
        packet: &Arrived<'_>,
        send: Option<usize>,
    ) -> Result<(), RmppStatus> {
        let (segment, window) =
            (packet.rmpp.segment() as i32, packet.rmpp.length_or_window() as i32);
        if window < segment {
            return Err(RmppStatus::WINDOW_TOO_SMALL);
        }
        let Some(key) = send else {
            // An ACK of segment 0 turns a transaction around, and offers the response a window.
            let reassembly = &mut self.agents[packet.agent].reassembly;
            match reassembly.find(cx.now, &packet.header, &packet.from) {
                Some(request) if segment == 0 => reassembly.offer_window(request, window),
                _ if segment == 0 => {}
                _ => cx.dropped(DropReason::RmppUnexpected),
            }
            return Ok(());
        };
        let send = &mut self.sends[key];
        let waiting = matches!(send.state, State::Waiting(_));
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
                if waiting && segmenter.window_is_open() {
                    self.queue(cx, key);
                }
                return Ok(());
            }
            if send.timeout.is_zero() {
                self.end(cx, key, Outcome::Sent);
                return Ok(());
            }
            if waiting {
                self.await_answer(cx, key);
            }
        }
        let send = &mut self.sends[key];
        if send.turnarounds < MAX_TURNAROUNDS {
            send.turnarounds += 1;
            self.acknowledge(cx, packet.back.clone(), packet.mad, packet.mad.size(), 0, 1);
        }
        Ok(())
    }

    /// Ends a send whose transfer is still going on.
    fn abort(&mut self, cx: &mut Context, send: Option<usize>, status: RmppStatus) {
        if let Some(key) = send
            && matches!(&self.sends[key].body, Body::Segmented(segmenter) if !segmenter.is_acknowledged())
        {
            self.end(cx, key, Outcome::Aborted(status));
        }
    }

    fn acknowledge(
        &mut self,
        cx: &mut Context,
        back: Envelope,
        mad: &[u8],
        size: MadSize,
        segment: i32,
        window: i32,
    ) {
        let mut ack = RmppHeader::of(mad);
        ack.set_kind(RmppType::ACK).set_segment(segment as u32).set_length_or_window(window as u32);
        self.answer(cx, back, mad, size, ack);
    }

    fn refuse(
        &mut self,
        cx: &mut Context,
        back: Envelope,
        mad: &[u8],
        size: MadSize,
        kind: RmppType,
        status: RmppStatus,
    ) {
        let mut refusal = RmppHeader::of(mad);
        refusal
            .set_version(VERSION)
            .set_kind(kind)
            .set_status(status)
            .set_segment(0)
            .set_length_or_window(0);
        self.answer(cx, back, mad, size, refusal);
    }

    /// Sends the headers of `mad` the other way, with this RMPP header. It is 256 bytes long at
    /// either size.
    fn answer(
        &mut self,
        cx: &mut Context,
        envelope: Envelope,
        mad: &[u8],
        size: MadSize,
        mut rmpp: RmppHeader,
    ) {
        let mut header = Header::from_bytes(mad);
        let headers = &mad[..mad.len().min(header.class().header_len())];
        let Ok(mut answer) = cx.pools.fill(size, headers, &[], MadSize::Small.bytes()) else {
            return cx.dropped(DropReason::PoolEmpty);
        };
        header.set_method(header.method().reversed()).write_to(&mut answer);
        rmpp.set_first(false).set_last(false).put(&mut answer);
        self.post(cx, 1, Work::Packet(Packet::new(envelope, answer)));
    }
}

/// Whether a STOP or an ABORT may carry this status.
fn is_reason_for(kind: RmppType, status: RmppStatus) -> bool {
    match kind {
        RmppType::STOP => status == RmppStatus::RESOURCES_EXHAUSTED,
        _ => (RmppStatus::TOTAL_TIME_TOO_LONG..=RmppStatus::UNSPECIFIED).contains(&status),
    }
}
