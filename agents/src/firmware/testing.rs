//! A switch and two hosts, whose firmware a test hands MADs to directly.

use std::time::Duration;

use madlab_fabric::{Fabric, PortId, Topology};
use madlab_mad::Time;
use madlab_mad::attr::{PhysicalState, PortState, ib, opa};
use madlab_mad::pool::Pools;
use madlab_mad::stack::{Arrival, Driver, PKeyChoice, Peer, Verdict};
use madlab_mad::wire::{
    Attribute, Flavor, Header, Lid, MadSize, Method, MgmtClass, PKey, Record, Status, data_range,
};

use super::{Firmware, PortFirmware, Report};

pub const HOST: &str = "node0001";
/// Its port 1 is cabled to [`HOST`].
pub const SWITCH: &str = "switch001";
/// Where every request comes from.
pub const SM_LID: Lid = Lid(9);
pub const INVALID: Status = Status::INVALID_VALUE;

pub struct Star {
    pub fabric: Fabric,
    pub firmware: Firmware,
    pub busy: bool,
    now: Time,
    pools: Pools,
}

/// A request.
#[derive(Clone)]
pub struct Mad {
    pub header: Header,
    pub m_key: u64,
    pub pkey: PKey,
    pub data: Vec<u8>,
}

pub fn get<A: Attribute>(modifier: u32) -> Mad {
    let mut header = Header::new(A::SCHEMA.flavor, A::SCHEMA.class, Method::GET);
    let needs_count = opa::is_counted(&A::SCHEMA) && modifier >> 24 == 0;
    let modifier = if needs_count { opa::modifier(1, modifier) } else { modifier };
    header.set_attribute_id(A::ID).set_modifier(modifier);
    Mad { header, m_key: 0, pkey: PKey::DEFAULT, data: Vec::new() }
}

/// A Get that carries an attribute.
pub fn get_with<A: Attribute>(modifier: u32, attribute: &A) -> Mad {
    Mad { data: attribute.as_bytes().into(), ..get::<A>(modifier) }
}

pub fn set<A: Attribute>(modifier: u32, attribute: &A) -> Mad {
    let mut mad = get_with(modifier, attribute);
    mad.header.set_method(Method::SET);
    mad
}

impl Mad {
    pub fn bytes(&self) -> Vec<u8> {
        let mut bytes = self.header.as_bytes().to_vec();
        // The CC_Key lies where an SMP has its M_Key.
        if self.header.class().is_subnet() || self.header.class() == MgmtClass::CONGESTION {
            bytes.extend(self.m_key.to_be_bytes());
        }
        bytes.resize(data_range(&self.header).start, 0);
        bytes.extend(&self.data);
        if self.header.flavor() == Flavor::Ib {
            bytes.resize(MadSize::Small.bytes(), 0);
        }
        bytes
    }
}

impl Star {
    pub fn ib() -> Self {
        Self::of(Topology::generate("star:2").unwrap())
    }

    pub fn opa() -> Self {
        Self::of(Topology::generate("star:2").unwrap().into_omni_path().unwrap())
    }

    pub fn of(topology: Topology) -> Self {
        let mut fabric = Fabric::new(topology);
        while fabric.take_change().is_some() {}
        let firmware = Firmware::new(&fabric);
        Self { fabric, firmware, busy: false, now: Time::ZERO, pools: Pools::new(4, 4) }
    }

    pub fn port(&self, name: &str) -> PortId {
        self.fabric.find_end_port(name).unwrap()
    }

    pub fn at(&mut self, name: &str) -> PortFirmware<'_> {
        self.at_port(self.port(name))
    }

    fn at_port(&mut self, port: PortId) -> PortFirmware<'_> {
        let Self { firmware, fabric, now, busy, .. } = self;
        PortFirmware { firmware, fabric, port, now: *now, busy: *busy }
    }

    pub fn advance(&mut self, span: Duration) {
        self.now = self.now + span;
        self.firmware.advance_samples(&mut self.fabric, self.now);
    }

    /// Switches a node off and on again.
    pub fn restart(&mut self, name: &str) {
        let node = self.fabric[self.port(name)].node;
        self.firmware.reset(&self.fabric, node, self.now);
        self.fabric.restart(node);
    }

    /// Tells the firmware of the links that have changed.
    pub fn notice_links(&mut self) {
        while let Some(change) = self.fabric.take_change() {
            self.at_port(self.fabric.end_port(change.port)).link_changed(change);
        }
    }

    pub fn reports(&mut self) -> Vec<Report> {
        std::iter::from_fn(|| self.firmware.take_report()).collect()
    }

    /// Hands a MAD to a node, as if it had come in by port 1, and gives what became of it.
    pub fn process(&mut self, at: &str, mad: &Mad) -> (Verdict, Vec<u8>) {
        self.process_bytes(at, &self.arrival(at, mad), &mad.bytes())
    }

    /// The same for an SMP that never left its port.
    pub fn process_local(&mut self, at: &str, mad: &Mad) -> Verdict {
        self.process_bytes(at, &Arrival { local: true, ..self.arrival(at, mad) }, &mad.bytes()).0
    }

    /// The verdict on a request that an agent serves in the firmware's place.
    pub fn process_handed_over(&mut self, at: &str, mad: &Mad) -> Verdict {
        self.process_bytes(
            at,
            &Arrival { handed_over: true, ..self.arrival(at, mad) },
            &mad.bytes(),
        )
        .0
    }

    fn arrival(&self, at: &str, mad: &Mad) -> Arrival {
        let table = self.fabric.pkeys(self.port(at));
        let pkey = PKeyChoice::Index(PKeyChoice::Key(mad.pkey).index_in(table).unwrap());
        let from = Peer { lid: SM_LID, pkey, ..Peer::default() };
        Arrival {
            header: Header::from_bytes(&mad.bytes()),
            from,
            entry: 1,
            local: false,
            handed_over: false,
            left_to_agent: false,
        }
    }

    pub fn process_bytes(&mut self, at: &str, arrival: &Arrival, mad: &[u8]) -> (Verdict, Vec<u8>) {
        let size = MadSize::of(Flavor::Opa, Header::from_bytes(mad).base_version());
        let mut buffer = self.pools.fill(size, mad, &[], mad.len()).unwrap();
        let verdict = self.at(at).process(arrival, &mut buffer);
        self.notice_links();
        (verdict, buffer.to_vec())
    }

    /// The status and the data of the response, which there must be.
    pub fn response(&mut self, at: &str, mad: &Mad) -> (Status, Vec<u8>) {
        let (verdict, bytes) = self.process(at, mad);
        assert!(matches!(verdict, Verdict::Reply(_)), "no response, but {verdict:?}");
        let header = Header::from_bytes(&bytes);
        let range = data_range(&header);
        (header.status(), bytes[range.start..range.end.min(bytes.len())].into())
    }

    /// The data of the response, or its status.
    pub fn send(&mut self, at: &str, mad: &Mad) -> Result<Vec<u8>, Status> {
        let (status, data) = self.response(at, mad);
        if status.is_ok() { Ok(data) } else { Err(status) }
    }

    pub fn ask<A: Attribute>(&mut self, at: &str, mad: &Mad) -> Result<A, Status> {
        self.send(at, mad).map(|data| A::from_bytes(&data))
    }

    pub fn get<A: Attribute>(&mut self, at: &str, modifier: u32) -> Result<A, Status> {
        self.ask(at, &get::<A>(modifier))
    }

    pub fn set<A: Attribute>(&mut self, at: &str, modifier: u32, value: &A) -> Result<A, Status> {
        self.ask(at, &set(modifier, value))
    }

    /// Sets a port as a manager does: to what it has, with an address and with `change`.
    pub fn change_port(
        &mut self,
        at: &str,
        modifier: u32,
        change: impl FnOnce(&mut ib::PortInfo) -> &mut ib::PortInfo,
    ) -> Result<ib::PortInfo, Status> {
        let mut info: ib::PortInfo = self.get(at, modifier)?;
        info.set_state(PortState::NO_CHANGE).set_physical_state(PhysicalState::NO_CHANGE);
        self.set(at, modifier, change(info.set_lid(Lid(5)).set_sm_lid(SM_LID)))
    }

    /// The same on Omni-Path.
    pub fn change_opa_port(
        &mut self,
        at: &str,
        modifier: u32,
        change: impl FnOnce(&mut opa::PortInfo) -> &mut opa::PortInfo,
    ) -> Result<opa::PortInfo, Status> {
        let mut info: opa::PortInfo = self.get(at, modifier)?;
        info.set_state(PortState::NO_CHANGE).set_physical_state(PhysicalState::NO_CHANGE);
        self.set(at, modifier, change(info.set_lid(5).set_sm_lid(SM_LID.0.into())))
    }

    /// The traps that are due: where each goes, and the MAD.
    pub fn traps(&mut self) -> Vec<(Peer, Vec<u8>)> {
        let Self { firmware, fabric, pools, now, .. } = self;
        std::iter::from_fn(|| firmware.poll_trap(fabric, pools, *now))
            .map(|(_, to, mad)| (to, mad.unwrap().to_vec()))
            .collect()
    }

    /// The Notice of the one trap that is due.
    pub fn notice<N: Attribute>(&mut self) -> N {
        let [(_, mad)] = &self.traps()[..] else { panic!("not exactly one trap") };
        N::from_bytes(&mad[data_range(&Header::from_bytes(mad)).start..])
    }
}
