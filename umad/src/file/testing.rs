//! What the tests of an open file's rules share.

use std::time::Duration;

use madlab_mad::Limits;
use madlab_mad::stack::{Outgoing, Peer, PortKind, Registration};
use madlab_mad::wire::{Flavor, Header, Method, MgmtClass, Record, Tid};

use super::{AgentId, Ledger, Report, Submission};

pub const PORT: PortKind =
    PortKind { flavor: Flavor::Ib, subnet: Flavor::Ib, number: 1, node_ports: 1 };
pub const AGENT: AgentId = AgentId { slot: 0, high_tid: 7 };

pub fn registration() -> Registration {
    Registration { qp: 1, ..Registration::default() }
}

/// A ledger that has [`AGENT`].
pub fn ledger() -> Ledger {
    let mut ledger = Ledger::new(PORT, Limits::default());
    ledger.account.add_agent(AGENT, registration());
    ledger
}

/// A Get in a vendor's class.
pub fn get(tid: u64) -> [u8; 256] {
    let mut mad = [0; 256];
    Header::new(Flavor::Ib, MgmtClass(0x30), Method::GET).set_tid(Tid(tid)).write_to(&mut mad);
    mad
}

/// A send by [`AGENT`] that is reported by its id.
pub fn submission(mad: &[u8]) -> Submission<'_> {
    let (to, timeout) = (Peer::default(), Duration::from_secs(1));
    let outgoing = Outgoing { to, timeout, retries: 0, head: mad, data: &[] };
    Submission { agent: AGENT, outgoing, tag: Report::ById.into(), written: None }
}
