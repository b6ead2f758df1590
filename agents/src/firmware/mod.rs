//! The agents that every node has in firmware: subnet management and performance management.

mod counter_view;
mod ib;
mod keys;
mod opa;
mod state;
mod traps;

use madlab_fabric::{Fabric, Node, PortId};
use madlab_mad::Time;
use madlab_mad::pool::Buffer;
use madlab_mad::stack::{Arrival, Driver, PKeyChoice, Verdict};
use madlab_mad::wire::{
    Attribute, Flavor, Gid, Header, Method, MgmtClass, PKey, Record, Status, data_range,
};

pub use state::{Firmware, Report};

/// The firmware of one end port, for the length of one call to its core.
#[derive(Debug)]
pub struct PortFirmware<'a> {
    /// What the firmware of all nodes remembers.
    pub firmware: &'a mut Firmware,
    /// The hardware.
    pub fabric: &'a mut Fabric,
    /// The end port.
    pub port: PortId,
    /// The present.
    pub now: Time,
    /// Whether it answers every request with the status Busy.
    pub busy: bool,
}

/// A Get or a Set of one attribute.
#[derive(Clone, Copy, Debug)]
struct Ask {
    id: u16,
    modifier: u32,
    set: bool,
    /// The external port that it came in by.
    entry: u8,
    /// Whether the asker may be told the M_Key.
    trusted: bool,
}

/// The length of the answer, which has replaced the request's data; or why there is none.
type Answer = Result<usize, Status>;

fn put(data: &mut [u8], record: &impl Record) -> Answer {
    let len = record.as_bytes().len();
    record.write_to(data);
    require(len <= data.len()).map(|()| len)
}

fn require(valid: bool) -> Result<(), Status> {
    if valid { Ok(()) } else { Err(Status::INVALID_VALUE) }
}

impl PortFirmware<'_> {
    #[inline]
    fn node(&self) -> &Node {
        self.fabric.node_of(self.port)
    }

    /// The port that a modifier names. On a host, 0 is the port that was asked.
    fn numbered(&self, number: u32) -> Result<PortId, Status> {
        let port = u8::try_from(number).ok().and_then(|number| self.node().port(number));
        port.or((number == 0).then_some(self.port)).ok_or(Status::INVALID_VALUE)
    }

    fn reply(&mut self, mut header: Header, mad: &mut Buffer, entry: u8, trusted: bool) {
        let (id, modifier) = (header.attribute_id(), header.modifier());
        let ask = Ask { id, modifier, set: header.method() == Method::SET, entry, trusted };
        let (range, asked_len) = (data_range(&header), mad.len());
        // A jumbo Get may be its header alone.
        mad.resize(usize::MAX);
        let end = range.end.min(mad.len());
        let data = &mut mad[range.start..end];
        let smp = header.class().is_subnet();
        if !smp {
            self.fabric.grow(self.fabric[self.port].node, self.now);
        }
        let answer = match (header.flavor(), header.class_version()) {
            _ if self.busy => Err(Status::BUSY),
            (Flavor::Ib, 1) if smp => self.ib_subnet(ask, data),
            (Flavor::Ib, 1) => self.ib_performance(ask, data),
            (Flavor::Opa, 0x80) if smp => self.opa_subnet(ask, data),
            (Flavor::Opa, 0x80) => self.opa_performance(ask, data),
            _ => Err(Status::BAD_VERSION),
        };
        if let Ok(len) = answer {
            let padded =
                if header.flavor() == Flavor::Opa { len.next_multiple_of(8) } else { usize::MAX };
            let end = padded.min(data.len());
            data[len..end].fill(0);
        }
        if header.flavor() == Flavor::Opa {
            let len = answer.map_or(asked_len.max(range.start), |len| range.start + len);
            mad.resize(len.next_multiple_of(8));
        }
        header.answer(answer.err().unwrap_or_default()).write_to(mad);
    }
}

impl Driver for PortFirmware<'_> {
    #[inline(always)]
    fn process(&mut self, arrival: &Arrival, mad: &mut Buffer) -> Verdict {
        let header = Header::from_bytes(mad);
        let smp = header.class().is_subnet();
        let known_version = [Flavor::Ib, self.fabric.flavor()]
            .map(Flavor::base_version)
            .contains(&header.base_version());
        match header.method() {
            Method::TRAP_REPRESS if smp && self.repress(header.tid()) => return Verdict::Consumed,
            Method::GET | Method::SET if smp || header.class() == MgmtClass::PERFORMANCE => {}
            _ => return Verdict::Pass,
        }
        if !known_version {
            return Verdict::Failed;
        }
        if smp && header.attribute_id() == madlab_mad::attr::ib::SmInfo::ID {
            return Verdict::Pass;
        }
        let Some(trusted) =
            (if smp { self.check_m_key(&header, mad, arrival) } else { Some(true) })
        else {
            return Verdict::Consumed;
        };
        self.reply(header, mad, arrival.entry, trusted);
        let pkey = match self.fabric.flavor() {
            Flavor::Opa if smp => PKeyChoice::Key(PKey::DEFAULT_LIMITED),
            _ => arrival.from.pkey,
        };
        Verdict::Reply(pkey.index_in(self.pkeys()).unwrap_or(0))
    }

    #[inline]
    fn pkeys(&self) -> &[PKey] {
        self.fabric.pkeys(self.port)
    }

    #[inline]
    fn lmc(&self) -> u8 {
        self.fabric[self.port].lmc
    }

    fn gid(&self, index: u8) -> Option<Gid> {
        self.firmware.gid(self.fabric, self.port, index)
    }
}
