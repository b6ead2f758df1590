//! The receive queues, and the way from them to the driver or an agent.

use std::borrow::Cow;
use std::collections::VecDeque;

use super::record::Send;
use super::{
    Arrival, Context, Core, Driver, Environment, GlobalRoute, Incoming, Outcome, PKeyChoice, Peer,
    Policy, Transaction, Verdict, smi,
};
use crate::DropReason;
use crate::pool::Buffer;
use crate::wire::rmpp::{RmppHeader, RmppType};
use crate::wire::{
    Envelope, Flavor, Grh, Header, MadSize, Method, MgmtClass, Packet, Record, Status, data_range,
    rmpp,
};

const CLASS_PORT_INFO: u16 = 1;

/// The receive queues of QP0 and QP1. They hold packets only while the port is paused.
#[derive(Debug, Default)]
pub(super) struct ReceiveQueues {
    paused: bool,
    /// The packets of both QPs, in the order of their shared completion queue. Each has the port
    /// that it came in by, and the index of the P_Key that it matched.
    packets: VecDeque<(Packet, u8, u16)>,
    /// How many of them each QP has.
    lengths: [usize; 2],
}

impl ReceiveQueues {
    pub fn len(&self) -> usize {
        self.packets.len()
    }

    #[cold]
    fn push(&mut self, packet: Packet, entry: u8, pkey_index: u16) {
        self.lengths[usize::from(packet.envelope().source_qp)] += 1;
        self.packets.push_back((packet, entry, pkey_index));
    }
}

impl<T: Copy> Core<T> {
    /// Takes in a packet that came in by the external port `entry`, and matched the P_Key at
    /// `pkey_index`. Unless the port is paused, it is dealt with at once.
    #[inline]
    pub fn receive(
        &mut self,
        cx: &mut Context,
        env: &mut impl Environment<T>,
        packet: Packet,
        entry: u8,
        pkey_index: u16,
    ) {
        // QP0 takes only what came on VL 15, and that goes to no other QP.
        let qp = packet.envelope().source_qp;
        if packet.envelope().dest_qp != u32::from(qp) {
            return cx.dropped(DropReason::WrongQp);
        }
        let queues = &mut self.receive_queues;
        if queues.lengths[usize::from(qp)] >= cx.limits.receive_depth {
            return cx.dropped(DropReason::ReceiveQueueFull);
        }
        if queues.paused {
            return queues.push(packet, entry, pkey_index);
        }
        cx.traffic.received += 1;
        if let Err(reason) = self.process(cx, env, packet.mad, entry, pkey_index) {
            cx.dropped(reason);
        }
    }

    /// Stops reading the receive queues, which then fill. False if that had stopped already.
    pub fn pause(&mut self) -> bool {
        !std::mem::replace(&mut self.receive_queues.paused, true)
    }

    /// Deals with everything on the receive queues, and goes on reading them.
    pub fn resume(&mut self, cx: &mut Context, env: &mut impl Environment<T>) {
        for (packet, entry, pkey_index) in std::mem::take(&mut self.receive_queues).packets {
            self.receive(cx, env, packet, entry, pkey_index);
        }
    }

    /// Linux's order: the checks, the step of a directed route, the driver, an agent, and at last
    /// the "unsupported" reply.
    fn process(
        &mut self,
        cx: &mut Context,
        env: &mut impl Environment<T>,
        mut mad: Buffer,
        entry: u8,
        pkey_index: u16,
    ) -> Result<(), DropReason> {
        let header = mad.header();
        self.validate(&header, mad.envelope().source_qp)?;
        if header.class() == MgmtClass::SUBNET_DIRECTED
            && !smi::arrive(self.port, entry, &header, &mut mad)
        {
            return Err(DropReason::BadDirectedRoute);
        }
        let from = sender(mad.envelope(), pkey_index, env);
        let handed_over = self.claims.find_hand_over(&header, &mad).is_some();
        // Linux gives these two classes to the firmware of some adapters, and to agents on others.
        // A port is of the second kind for as long as it has such an agent.
        let left_to_agent = matches!(header.class(), MgmtClass::NVIDIA | MgmtClass::CONGESTION)
            && self.claims.find(&header, &mad).is_some();
        let mut arrival = Arrival { header, from, entry, local: false, handed_over, left_to_agent };
        if let Some(grh) = &mad.envelope().grh {
            arrival.from.global = Some(route_back(grh, env)?);
        }
        let header = &arrival.header;
        match env.process(&arrival, &mut mad) {
            Verdict::Consumed => return Ok(()),
            Verdict::Reply(index) => arrival.from.pkey = PKeyChoice::Index(index),
            verdict @ (Verdict::Pass | Verdict::Failed) => {
                let agent = self.answerer_of_set(env, &arrival, &mad);
                if let Some(agent) = agent.or_else(|| self.receiver_of(header, &mad)) {
                    let delivered = self.deliver(cx, env, agent, &arrival, &mad);
                    cx.pools.recycle(mad);
                    return delivered;
                }
                if header.is_response() {
                    return Err(DropReason::Unmatched);
                }
                if verdict == Verdict::Failed
                    || !matches!(header.method(), Method::GET | Method::SET)
                {
                    return Err(DropReason::Unclaimed);
                }
                make_unsupported_reply(&mut mad);
            }
        }
        self.send_for_driver(cx, env, &arrival.from, mad);
        Ok(())
    }

    fn validate(&self, header: &Header, qp: u8) -> Result<(), DropReason> {
        let version = header.base_version();
        if version != Flavor::Ib.base_version() && version != self.port.flavor.base_version() {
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
    #[inline]
    pub(super) fn receiver_of(&self, header: &Header, mad: &[u8]) -> Option<usize> {
        if header.is_response() {
            self.by_tid.get(&header.tid().high()).copied()
        } else {
            self.claims.find(header, mad)
        }
    }

    /// A Set is answered by a GetResp, whose ACKs have the method Get. Linux gives them to the
    /// agent that serves Get. Under [`Policy::Full`] they go to the agent that sent the response.
    fn answerer_of_set(
        &self,
        driver: &impl Driver,
        arrival: &Arrival,
        mad: &[u8],
    ) -> Option<usize> {
        let Arrival { header, from, .. } = arrival;
        let is_ack_or_refusal = header.method() == Method::GET
            && rmpp::is_active(mad)
            && RmppHeader::of(mad).kind() != RmppType::DATA;
        if !is_ack_or_refusal {
            return None;
        }
        let agent = self.claims.find(header.clone().set_method(Method::SET), mad)?;
        let is_its_own = self.agents[agent].registration.policy == Policy::Full
            && self.send_answered_by(driver, agent, header, from).is_some();
        is_its_own.then_some(agent)
    }

    /// The slot of the agent's send that a response, or an RMPP ACK, STOP or ABORT, is for.
    #[inline]
    pub(super) fn send_answered_by(
        &self,
        driver: &impl Driver,
        agent: usize,
        header: &Header,
        from: &Peer,
    ) -> Option<u32> {
        let checks_address = header.is_response() && header.class() != MgmtClass::SUBNET_DIRECTED;
        self.sends.find(&Transaction::answered_by(header, from), |send| {
            send.agent.key() == agent
                && send.can_be_answered()
                && (!checks_address || came_to_source_of(send, from, driver))
        })
    }

    /// Gives a MAD to an agent: to its RMPP, to the request that it answers, or as it is.
    fn deliver(
        &mut self,
        cx: &mut Context,
        env: &mut impl Environment<T>,
        agent: usize,
        arrival: &Arrival,
        mad: &Buffer,
    ) -> Result<(), DropReason> {
        let Arrival { header, from, .. } = arrival;
        let uses_rmpp = rmpp::is_active(mad);
        let first_sender;
        let incoming = if uses_rmpp && self.agents[agent].registration.stack_rmpp() {
            let Some(whole) = self.receive_rmpp(cx, env, agent, arrival, mad)? else {
                return Ok(());
            };
            first_sender = whole.from;
            Incoming { from: &first_sender, mad: Cow::Owned(whole.message) }
        } else {
            Incoming { from, mad: Cow::Borrowed(mad) }
        };
        if header.is_response() {
            if let Some(request) = self.send_answered_by(env, agent, header, from) {
                self.complete(cx, env, request, Outcome::Response(incoming));
                return Ok(());
            }
            if !(uses_rmpp && self.agents[agent].registration.takes_stray_segments()) {
                return Err(DropReason::Unmatched);
            }
        }
        env.deliver(self.agents[agent].handle, incoming)
    }
}

/// A response may come from anywhere, but must be addressed to the LID or GID that its request was
/// sent from.
fn came_to_source_of<T>(request: &Send<T>, response: &Peer, driver: &impl Driver) -> bool {
    request.envelope().is_some_and(|sent| match (sent.grh, response.global) {
        (None, None) => {
            path_bits(sent.slid.0, driver) == path_bits(response.path_bits.into(), driver)
        }
        (Some(grh), Some(global)) => driver.gid(global.gid_index) == Some(grh.sgid),
        (None, Some(_)) | (Some(_), None) => false,
    })
}

/// The bits of one of the port's LIDs that tell it from the port's others.
fn path_bits(lid: u16, driver: &impl Driver) -> u8 {
    (lid & ((1 << driver.lmc()) - 1)) as u8
}

/// Where a packet came from, as an address to answer to, but for its global part.
#[inline]
fn sender(envelope: &Envelope, pkey_index: u16, driver: &impl Driver) -> Peer {
    Peer {
        lid: envelope.slid,
        qp: envelope.source_qp.into(),
        sl: envelope.sl,
        path_bits: if envelope.dlid.is_unicast() { path_bits(envelope.dlid.0, driver) } else { 0 },
        pkey: PKeyChoice::Index(pkey_index),
        global: None,
    }
}

/// The global part of the address of a packet's sender.
#[cold]
fn route_back(grh: &Grh, driver: &impl Driver) -> Result<GlobalRoute, DropReason> {
    let own = (0..=u8::MAX).find(|&index| driver.gid(index) == Some(grh.dgid));
    Ok(GlobalRoute {
        gid: grh.sgid,
        gid_index: own.ok_or(DropReason::WrongAddress)?,
        hop_limit: u8::MAX,
        traffic_class: grh.traffic_class,
        flow_label: grh.flow_label,
    })
}

/// The request again with an error status; if it is jumbo, only its header.
#[cold]
fn make_unsupported_reply(mad: &mut Buffer) {
    let mut header = mad.header();
    if mad.size() == MadSize::Jumbo {
        let smp = Header::new(Flavor::Opa, header.class(), Method::GET);
        mad.resize(if header.class().is_subnet() { data_range(&smp).start } else { Header::LEN });
    }
    header.answer(Status::UNSUPPORTED).write_to(mad);
}
