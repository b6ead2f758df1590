//! The receive queues, and the way from them to the driver or an agent.

use super::sends::Identity;
use super::{
    Arrival, Context, Core, Driver, EventKind, GlobalRoute, Incoming, Outcome, PKeyChoice, Payload,
    Peer, Verdict, smi,
};
use crate::DropReason;
use crate::pool::Buffer;
use crate::wire::rmpp::{RmppHeader, RmppType};
use crate::wire::{
    Envelope, Flavor, Header, MadSize, Method, MgmtClass, Packet, Record, Status, data_range, rmpp,
};

const CLASS_PORT_INFO: u16 = 1;

/// A packet on a receive queue.
#[derive(Debug)]
pub(super) struct Unprocessed {
    packet: Packet,
    entry: u8,
    pkey_index: u16,
}

impl Core {
    /// Puts a packet on its QP's receive queue, if there is room. It came in by the external port
    /// `entry`, and matched the P_Key at `pkey_index`.
    #[inline(always)]
    pub fn receive(&mut self, cx: &mut Context, packet: Packet, entry: u8, pkey_index: u16) {
        // QP0 takes only what came on VL 15, and that goes to no other QP.
        let qp = packet.envelope().source_qp;
        if packet.envelope().dest_qp != u32::from(qp) {
            return cx.dropped(DropReason::WrongQp);
        }
        let arrived = &mut self.arrived[usize::from(qp)];
        if *arrived >= cx.limits.receive_depth {
            return cx.dropped(DropReason::ReceiveQueueFull);
        }
        *arrived += 1;
        self.arrivals.push_back(Unprocessed { packet, entry, pkey_index });
    }

    /// Deals with everything on the receive queues.
    #[inline(always)]
    pub fn process_arrivals(&mut self, cx: &mut Context, driver: &mut impl Driver) {
        while let Some(next) = self.arrivals.pop_front() {
            self.arrived[usize::from(next.packet.envelope().source_qp)] -= 1;
            cx.traffic.received += 1;
            if let Err(reason) = self.process(cx, driver, next) {
                cx.dropped(reason);
            }
        }
    }

    #[inline(always)]
    fn process(
        &mut self,
        cx: &mut Context,
        driver: &mut impl Driver,
        next: Unprocessed,
    ) -> Result<(), DropReason> {
        let Unprocessed { packet: Packet { mut mad }, entry, pkey_index } = next;
        let header = Header::from_bytes(&mad);
        self.validate(&header, mad.envelope().source_qp)?;
        if header.class() == MgmtClass::SUBNET_DIRECTED
            && !smi::arrive(self.port, entry, &header, &mut mad)
        {
            return Err(DropReason::BadDirectedRoute);
        }
        let mut from = sender(mad.envelope(), pkey_index, driver)?;
        let verdict = driver.process(&Arrival { from, entry, local: false }, &mut mad);
        let receiver = match verdict {
            Verdict::Consumed | Verdict::Reply(_) => None,
            _ => self
                .answerer_of_set(driver, &header, &from, &mad)
                .or_else(|| self.receiver_of(&header, &mad)),
        };
        match (verdict, receiver) {
            (Verdict::Consumed, _) => {}
            (Verdict::Reply(index), _) => {
                from.pkey = PKeyChoice::Index(index);
                self.send_for_driver(cx, driver, &from, mad);
            }
            (_, Some(agent)) => return self.dispatch(cx, driver, agent, &header, from, mad),
            (Verdict::Pass, None) if matches!(header.method(), Method::GET | Method::SET) => {
                make_unsupported_reply(&mut mad);
                self.send_for_driver(cx, driver, &from, mad);
            }
            (_, None) if header.is_response() => return Err(DropReason::Unmatched),
            (_, None) => return Err(DropReason::Unclaimed),
        }
        Ok(())
    }

    #[inline(always)]
    fn validate(&self, header: &Header, qp: u8) -> Result<(), DropReason> {
        if ![Flavor::Ib, self.port.flavor]
            .map(Flavor::base_version)
            .contains(&header.base_version())
        {
            return Err(DropReason::BadBaseVersion);
        }
        if header.class().is_subnet() != (qp == 0) {
            return Err(DropReason::WrongQp);
        }
        // Communication management uses Send for everything but ClassPortInfo.
        let misused = header.class() == MgmtClass::COMMUNICATION
            && header.attribute_id() != CLASS_PORT_INFO
            && header.method() != Method::SEND;
        if misused { Err(DropReason::Unclaimed) } else { Ok(()) }
    }

    /// The agent that a MAD is for.
    #[inline(always)]
    pub(super) fn receiver_of(&self, header: &Header, mad: &[u8]) -> Option<usize> {
        if header.is_response() {
            self.by_tid.get(&header.tid().high()).copied()
        } else {
            self.claims.find(header, mad)
        }
    }

    /// A Set is answered by a GetResp, whose ACKs have the method Get. Linux gives them to the
    /// agent that serves Get; a patient agent gets those of its own responses.
    fn answerer_of_set(
        &self,
        driver: &impl Driver,
        header: &Header,
        from: &Peer,
        mad: &[u8],
    ) -> Option<usize> {
        let is_control = header.method() == Method::GET
            && rmpp::is_active(mad)
            && RmppHeader::of(mad).kind() != RmppType::DATA;
        let agent =
            is_control.then(|| self.claims.find(header.clone().set_method(Method::SET), mad))??;
        (self.agents[agent].registration.patient
            && self.concerned(driver, agent, header, from).is_some())
        .then_some(agent)
    }

    /// The send that a response or an RMPP control packet concerns.
    #[inline(always)]
    pub(super) fn concerned(
        &self,
        driver: &impl Driver,
        agent: usize,
        header: &Header,
        from: &Peer,
    ) -> Option<usize> {
        // A response may come from anywhere, but must be addressed to where the request was from.
        let unchecked = header.class() == MgmtClass::SUBNET_DIRECTED || !header.is_response();
        self.sends.find(&Identity::answered_by(agent, header, from), |send| {
            unchecked
                || match (&send.envelope.grh, from.global) {
                    (None, None) => {
                        let mask = (1 << driver.lmc()) - 1;
                        (send.envelope.slid.0 ^ u16::from(from.path_bits)) & mask == 0
                    }
                    (Some(grh), Some(global)) => driver.gid(global.gid_index) == Some(grh.sgid),
                    _ => false,
                }
        })
    }

    #[inline(always)]
    fn dispatch(
        &mut self,
        cx: &mut Context,
        driver: &impl Driver,
        agent: usize,
        header: &Header,
        from: Peer,
        mad: Buffer,
    ) -> Result<(), DropReason> {
        let registration = self.agents[agent].registration;
        let rmpp_active = rmpp::is_active(&mad);
        let incoming = if registration.stack_rmpp() && rmpp_active {
            let message = self.receive_rmpp(cx, driver, agent, from, &mad)?;
            cx.pools.recycle(mad);
            let Some(message) = message else { return Ok(()) };
            message
        } else {
            Incoming { from, mad: Payload::Pooled(mad) }
        };
        let request = header.is_response().then(|| self.concerned(driver, agent, header, &from));
        match request {
            Some(Some(key)) => self.end(cx, key, Outcome::Response(incoming)),
            Some(None) if !(rmpp_active && registration.takes_stray_segments()) => {
                return Err(DropReason::Unmatched);
            }
            _ => cx.emit(self.agents[agent].owner, EventKind::Received(incoming)),
        }
        Ok(())
    }
}

/// Where a packet came from, as an address to answer to.
#[inline(always)]
fn sender(envelope: &Envelope, pkey_index: u16, driver: &impl Driver) -> Result<Peer, DropReason> {
    let global = envelope.grh.as_ref().map(|grh| {
        let own = (0..=u8::MAX).find(|&index| driver.gid(index) == Some(grh.dgid));
        Ok(GlobalRoute {
            gid: grh.sgid,
            gid_index: own.ok_or(DropReason::WrongAddress)?,
            hop_limit: u8::MAX,
            traffic_class: grh.traffic_class,
            flow_label: grh.flow_label,
        })
    });
    let own_bits =
        if envelope.dlid.is_unicast() { envelope.dlid.0 & ((1 << driver.lmc()) - 1) } else { 0 };
    Ok(Peer {
        lid: envelope.slid,
        qp: envelope.source_qp.into(),
        sl: envelope.sl,
        path_bits: own_bits as u8,
        pkey: PKeyChoice::Index(pkey_index),
        global: global.transpose()?,
    })
}

/// The request again with an error status; if it is jumbo, only its header.
fn make_unsupported_reply(mad: &mut Buffer) {
    let mut header = Header::from_bytes(mad);
    if mad.size() == MadSize::Jumbo {
        let smp = Header::new(Flavor::Opa, header.class(), Method::GET);
        mad.resize(if header.class().is_subnet() { data_range(&smp).start } else { Header::LEN });
    }
    header.answer(Status::UNSUPPORTED).write_to(mad);
}
