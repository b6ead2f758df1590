//! Two cores and a wire. Nothing crosses the wire until a test says so.

pub use std::time::Duration;

pub use crate::DropReason;
use crate::pool::Buffer;
pub use crate::stack::*;
pub use crate::wire::rmpp::{RmppHeader, RmppStatus, RmppType};
pub use crate::wire::{
    Envelope, Flavor, Gid, Grh, Guid, Header, Lid, MadSize, Method, MgmtClass, PKey, Record,
    Status, Tid,
};
use crate::wire::{Packet, VendorHeader};
use crate::{Limits, SendId};

/// The side that sends requests, and the side that serves them.
pub const NEAR: usize = 0;
pub const FAR: usize = 1;
pub const LIDS: [Lid; 2] = [Lid(4), Lid(8)];
pub const PKEYS: [PKey; 3] = [PKey(0x8001), PKey::DEFAULT, PKey(0x0002)];
/// A class with an OUI and RMPP, whose headers take 40 bytes.
pub const VENDOR: MgmtClass = MgmtClass(0x30);
pub const OUI: u32 = 0x1405;
pub const HEADERS: usize = 40;
pub const SEGMENT: usize = 256 - HEADERS;

pub fn ms(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

pub fn gid(side: usize, index: u8) -> Gid {
    Gid::new(0xfe80, Guid(0x100 * side as u64 + u64::from(index)))
}

/// An agent of the vendor class, with RMPP, that serves these methods.
pub fn serving(methods: &[Method]) -> Registration {
    let methods = methods.iter().map(|method| 1 << method.0).sum();
    let class = Some(VENDOR);
    Registration { qp: 1, class, version: 1, methods, oui: OUI, rmpp_version: 1, ..<_>::default() }
}

/// An agent of a class with neither an OUI nor RMPP, that serves Get.
pub fn in_class(class: MgmtClass) -> Registration {
    let qp = u8::from(!class.is_subnet());
    Registration { qp, class: Some(class), oui: 0, rmpp_version: 0, ..serving(&[Method::GET]) }
}

/// A MAD, and how it is to be sent.
#[derive(Clone, Debug)]
pub struct Mad {
    pub bytes: Vec<u8>,
    /// `None` is the other side.
    pub to: Option<Peer>,
    pub timeout: Duration,
    pub retries: u32,
}

/// A MAD of the vendor class with TID 1, which waits for no response.
pub fn mad(method: Method) -> Mad {
    let mut bytes = vec![0; 256];
    VendorHeader::default().set_oui(OUI).write_to(&mut bytes[36..]);
    let mut header = Header::new(Flavor::Ib, VENDOR, method);
    header.set_class_version(1).set_tid(Tid(1)).write_to(&mut bytes);
    Mad { bytes, to: None, timeout: Duration::ZERO, retries: 0 }
}

/// A Get that waits 100 ms.
pub fn get() -> Mad {
    mad(Method::GET).timeout(ms(100))
}

pub fn pattern(len: usize) -> Vec<u8> {
    (0..len).map(|at| (at % 251) as u8 + 1).collect()
}

impl Mad {
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    pub fn retries(self, retries: u32) -> Self {
        Self { retries, ..self }
    }

    pub fn to(self, peer: Peer) -> Self {
        Self { to: Some(peer), ..self }
    }

    pub fn header(mut self, change: impl FnOnce(&mut Header) -> &mut Header) -> Self {
        change(&mut Header::from_bytes(&self.bytes)).write_to(&mut self.bytes);
        self
    }

    pub fn tid(self, tid: u64) -> Self {
        self.header(|header| header.set_tid(Tid(tid)))
    }

    pub fn class(self, class: MgmtClass) -> Self {
        self.header(|header| header.set_class(class))
    }

    pub fn jumbo(self) -> Self {
        self.header(|header| header.set_base_version(Flavor::Opa.base_version()))
    }

    pub fn len(mut self, len: usize) -> Self {
        self.bytes.resize(len, 0);
        self
    }

    pub fn rmpp(mut self, change: impl FnOnce(&mut RmppHeader) -> &mut RmppHeader) -> Self {
        change(&mut RmppHeader::of(&self.bytes)).put(&mut self.bytes);
        self
    }

    /// A message with this much data, to go by RMPP.
    pub fn by_rmpp(mut self, len: usize) -> Self {
        RmppHeader::data().put(&mut self.bytes);
        self.bytes.splice(HEADERS.., pattern(len));
        self
    }
}

/// A packet that a core has transmitted.
#[derive(Clone, Debug, PartialEq)]
pub struct Sent {
    pub envelope: Envelope,
    pub bytes: Vec<u8>,
}

impl Sent {
    pub fn header(&self) -> Header {
        Header::from_bytes(&self.bytes)
    }

    pub fn rmpp(&self) -> RmppHeader {
        RmppHeader::of(&self.bytes)
    }

    /// Its headers with the response bit turned over: its response, or the start of its ACK.
    pub fn reply(&self) -> Mad {
        let reply = Mad { bytes: self.bytes.clone(), ..mad(Method::GET) };
        reply.header(|header| header.set_method(header.method().reversed()))
    }
}

/// How a send ended.
#[derive(Clone, Debug, PartialEq)]
pub enum End {
    Sent,
    Response(Vec<u8>),
    TimedOut,
    NoBuffer,
    Cancelled,
    Aborted(RmppStatus),
}

/// What was delivered to an agent.
#[derive(Clone, Debug, PartialEq)]
pub struct Delivered {
    pub agent: AgentHandle,
    pub from: Peer,
    pub bytes: Vec<u8>,
}

/// A driver and a sink that note what they are given.
pub struct Port {
    side: usize,
    pub lmc: u8,
    /// What the driver says of every MAD.
    pub verdict: Verdict,
    /// Whether the sink has room.
    pub room: Result<(), DropReason>,
    pub seen_by_driver: Vec<Arrival>,
    /// The MAD that came with the last of those.
    pub last_seen: Vec<u8>,
    pub delivered: Vec<Delivered>,
    pub ended: Vec<(SendId, End)>,
    /// Why the destination dropped the send that ended last.
    pub refused: Option<DropReason>,
    /// Where the last response came from.
    pub responder: Option<Peer>,
    wire: Vec<Sent>,
}

impl Driver for Port {
    fn process(&mut self, arrival: &Arrival, mad: &mut Buffer) -> Verdict {
        self.seen_by_driver.push(*arrival);
        self.last_seen = mad.to_vec();
        if let Verdict::Reply(_) = self.verdict {
            mad.header().answer(Status::OK).write_to(mad);
        }
        self.verdict
    }

    fn pkeys(&self) -> &[PKey] {
        &PKEYS
    }

    fn lmc(&self) -> u8 {
        self.lmc
    }

    fn gid(&self, index: u8) -> Option<Gid> {
        (index < 2).then(|| gid(self.side, index))
    }
}

impl Sink<()> for Port {
    fn transmit(&mut self, packet: Packet) {
        self.wire.push(Sent { envelope: *packet.envelope(), bytes: packet.mad.to_vec() });
    }

    fn deliver(&mut self, agent: AgentHandle, incoming: Incoming<'_>) -> Result<(), DropReason> {
        self.delivered.push(Delivered { agent, from: *incoming.from, bytes: incoming.mad.into() });
        self.room
    }

    fn complete(&mut self, send: Completion<()>, outcome: Outcome<'_>) -> Result<(), DropReason> {
        let end = match outcome {
            Outcome::Sent => End::Sent,
            Outcome::Response(response) => {
                self.responder = Some(*response.from);
                End::Response(response.mad.into())
            }
            Outcome::TimedOut => End::TimedOut,
            Outcome::NoBuffer(_) => End::NoBuffer,
            Outcome::Cancelled => End::Cancelled,
            Outcome::Aborted(status) => End::Aborted(status),
        };
        self.ended.push((send.id, end));
        self.refused = send.refused;
        self.room
    }
}

pub struct Pair {
    pub cx: Context,
    pub kind: PortKind,
    pub cores: [Core<()>; 2],
    pub ports: [Port; 2],
    /// The agent that each side registered last, which is the one that sends.
    pub agents: [Option<(AgentHandle, Registration)>; 2],
}

pub const HOST: PortKind =
    PortKind { flavor: Flavor::Ib, subnet: Flavor::Ib, number: 1, node_ports: 2 };
pub const OPA_HOST: PortKind = PortKind { flavor: Flavor::Opa, subnet: Flavor::Opa, ..HOST };

impl Pair {
    /// The near side has an agent that only sends, and the far one serves Get, Set and Send.
    pub fn new() -> Self {
        Self::limited(|_| {})
    }

    pub fn limited(change: impl FnOnce(&mut Limits)) -> Self {
        Self::bare(HOST, change).with_agents()
    }

    pub fn jumbo() -> Self {
        Self::bare(OPA_HOST, |_| {}).with_agents()
    }

    fn with_agents(self) -> Self {
        self.with(NEAR, serving(&[])).with(FAR, serving(&[Method::GET, Method::SET, Method::SEND]))
    }

    /// Two ports with no agents.
    pub fn bare(kind: PortKind, change: impl FnOnce(&mut Limits)) -> Self {
        let mut limits = Limits::default();
        change(&mut limits);
        let port = |side| Port {
            side,
            lmc: 0,
            verdict: Verdict::Pass,
            room: Ok(()),
            seen_by_driver: Vec::new(),
            last_seen: Vec::new(),
            delivered: Vec::new(),
            ended: Vec::new(),
            refused: None,
            responder: None,
            wire: Vec::new(),
        };
        let (cx, cores) = (Context::new(limits), [Core::new(kind), Core::new(kind)]);
        Self { cx, kind, cores, ports: [NEAR, FAR].map(port), agents: [None; 2] }
    }

    pub fn with(mut self, side: usize, registration: Registration) -> Self {
        self.register(side, registration).unwrap();
        self
    }

    pub fn register(
        &mut self,
        side: usize,
        asked: Registration,
    ) -> Result<AgentHandle, RegisterError> {
        let handle = self.cores[side].register(&mut self.cx, asked, 0, 0)?;
        self.agents[side] = Some((handle, asked));
        Ok(handle)
    }

    pub fn agent(&self, side: usize) -> AgentHandle {
        self.agents[side].unwrap().0
    }

    pub fn unregister(&mut self, side: usize, agent: AgentHandle) {
        self.cores[side].unregister(&mut self.cx, &mut self.ports[side], agent);
    }

    fn outgoing<'a>(&self, side: usize, mad: &'a Mad) -> Outgoing<'a> {
        let qp = self.agents[side].unwrap().1.qp.into();
        let to = mad.to.unwrap_or(Peer { lid: LIDS[1 - side], qp, ..Peer::default() });
        Outgoing { to, timeout: mad.timeout, retries: mad.retries, head: &mad.bytes, data: &[] }
    }

    pub fn check(&self, side: usize, mad: &Mad) -> Result<CheckedSend, SendError> {
        let (agent, registration) = self.agents[side].unwrap();
        let outgoing = self.outgoing(side, mad);
        check_send(self.kind, &registration, agent.high_tid, &self.cx.limits, &outgoing)
    }

    pub fn try_send(&mut self, side: usize, mad: Mad) -> Result<SendId, SendError> {
        let (checked, outgoing) = (self.check(side, &mad)?, self.outgoing(side, &mad));
        let agent = self.agent(side);
        self.cores[side].send(&mut self.cx, &mut self.ports[side], agent, &checked, &outgoing, ())
    }

    pub fn send(&mut self, side: usize, mad: Mad) -> SendId {
        self.try_send(side, mad).unwrap()
    }

    pub fn set_timeout(&mut self, send: SendId, timeout: Duration) {
        self.cores[NEAR].set_timeout(&mut self.cx, &mut self.ports[NEAR], send, timeout);
    }

    /// How many packets a side has put on the wire, without those that still wait to leave.
    pub fn on_wire(&self, side: usize) -> usize {
        self.ports[side].wire.len()
    }

    /// Lets all that waits leave, and takes a side's packets off the wire.
    pub fn take(&mut self, side: usize) -> Vec<Sent> {
        self.cx.poll_completion_queues();
        while self.cores[side].waiting_packets() != [0, 0] {
            self.cores[side].transmit_waiting(&mut self.cx, &mut self.ports[side]);
            self.cx.poll_completion_queues();
        }
        std::mem::take(&mut self.ports[side].wire)
    }

    /// The same, where there must be exactly one.
    #[track_caller]
    pub fn take_one(&mut self, side: usize) -> Sent {
        let [sent] = self.take(side).try_into().unwrap();
        sent
    }

    /// Has a MAD arrive at a side from the other one.
    pub fn inject(&mut self, side: usize, mad: Mad) {
        self.inject_with(side, mad, |_| {});
    }

    pub fn inject_with(&mut self, side: usize, mad: Mad, change: impl FnOnce(&mut Envelope)) {
        let qp = u8::from(!Header::from_bytes(&mad.bytes).class().is_subnet());
        let (slid, dlid) = (LIDS[1 - side], LIDS[side]);
        let mut envelope =
            Envelope { slid, dlid, source_qp: qp, dest_qp: qp.into(), ..Envelope::default() };
        change(&mut envelope);
        self.arrive(side, &Sent { envelope, bytes: mad.bytes });
    }

    /// The packet comes in by the port's own link, and matches the default P_Key.
    pub fn arrive(&mut self, side: usize, Sent { envelope, bytes }: &Sent) {
        let size = MadSize::of(self.kind.flavor, Header::from_bytes(bytes).base_version());
        // A pool of its own, so that a test can empty the cores' pools.
        let mad = crate::pool::Pools::new(1, 1).fill(size, bytes, &[], bytes.len()).unwrap();
        let packet = Packet::new(*envelope, mad);
        self.cores[side].receive(&mut self.cx, &mut self.ports[side], packet, self.kind.number, 1);
    }

    /// Carries packets both ways until there are none, and gives them all.
    pub fn run(&mut self) -> Vec<Sent> {
        let mut carried = Vec::new();
        loop {
            let before = carried.len();
            for side in [NEAR, FAR] {
                for mut sent in self.take(side) {
                    sent.envelope.slid.0 |= LIDS[side].0;
                    self.arrive(1 - side, &sent);
                    carried.push(sent);
                }
            }
            if carried.len() == before {
                return carried;
            }
        }
    }

    /// Moves the clock, and fires each timer at its time.
    pub fn advance(&mut self, span: Duration) {
        let end = self.cx.now + span;
        while let Some(next) = self.cores.iter().filter_map(Core::next_deadline).min()
            && next <= end
        {
            self.cx.now = next;
            self.cx.poll_completion_queues();
            for side in [NEAR, FAR] {
                self.cores[side].handle_timeout(&mut self.cx, &mut self.ports[side]);
            }
        }
        self.cx.now = end;
    }

    /// How a side's sends have ended, in order.
    pub fn ends(&self, side: usize) -> Vec<End> {
        self.ports[side].ended.iter().map(|(_, end)| end.clone()).collect()
    }

    pub fn delivered(&self, side: usize) -> &[Delivered] {
        &self.ports[side].delivered
    }

    /// The reasons for which anything was dropped, each as often as it was.
    pub fn drops(&self) -> Vec<DropReason> {
        let counts = self.cx.traffic.drops.iter();
        counts.flat_map(|(reason, count)| (0..count).map(move |_| reason)).collect()
    }

    pub fn buffers_in_use(&self) -> usize {
        self.cx.pools.stats(MadSize::Small).in_use
    }
}

/// The address of a side's QP1.
pub fn peer(side: usize) -> Peer {
    Peer { lid: LIDS[side], qp: 1, ..Peer::default() }
}

/// The same with a GRH, from the sender's GID at `gid_index`.
pub fn global_peer(side: usize, gid_index: u8) -> Peer {
    let route = GlobalRoute { gid: gid(side, 0), gid_index, ..GlobalRoute::default() };
    Peer { global: Some(route), ..peer(side) }
}

/// A GRH from the other side to the GID at `index` of this one.
pub fn grh_to(side: usize, index: u8) -> Option<Grh> {
    let (sgid, dgid) = (gid(1 - side, 0), gid(side, index));
    Some(Grh { sgid, dgid, hop_limit: 1, traffic_class: 2, flow_label: 3 })
}
