//! Traps, which are sent to the subnet manager again and again until it represses them.

use std::collections::BTreeMap;
use std::time::Duration;

use madlab_fabric::{Fabric, PortId};
use madlab_mad::attr::{ib, opa};
use madlab_mad::pool::{Buffer, PoolEmpty, Pools};
use madlab_mad::stack::{PKeyChoice, Peer};
use madlab_mad::wire::{
    Attribute, FieldType, Flavor, Gid, Header, Lid, MadSize, Method, MgmtClass, PKey, Record, Tid,
    data_range,
};
use madlab_mad::{Time, TimerKey, Timers};

use super::{Firmware, PortFirmware};

/// What a node has to report.
#[derive(Clone, Copy, Debug)]
pub(super) enum Trap {
    LinkChanged,
    CapabilitiesChanged,
    BadMkey { from: Lid, header: Header, offered: u64 },
    BadPkey { lids: [Lid; 2], pkey: PKey, sl: u8 },
}

/// The traps that have not been repressed: at most one of each number for each end port.
#[derive(Debug, Default)]
pub(super) struct Traps {
    open: BTreeMap<(PortId, u16), (Trap, Tid, TimerKey)>,
    timers: Timers<(PortId, u16)>,
    /// The upper half of these TIDs is 0, which no agent has.
    last_tid: u32,
}

impl Trap {
    /// Its number, and its type: 1 urgent, 2 security, 4 informational.
    fn identity(self) -> (u16, u8) {
        match self {
            Self::LinkChanged => (128, 1),
            Self::CapabilitiesChanged => (144, 4),
            Self::BadMkey { .. } => (256, 2),
            Self::BadPkey { .. } => (257, 2),
        }
    }

    /// The details of its Notice, whose layouts differ mostly in the width of a LID.
    fn details(self, flavor: Flavor, own: Lid, capabilities: u32) -> [u8; 64] {
        let mut details = [0; 64];
        let opa = flavor == Flavor::Opa;
        // Each field's value, then its first byte and its length for InfiniBand and for Omni-Path.
        let mut put = |value: u64, ib: (usize, usize), wide: (usize, usize)| {
            let (at, len) = if opa { wide } else { ib };
            value.write(&mut details, at * 8, len * 8);
        };
        match self {
            Self::LinkChanged => put(own.0.into(), (0, 2), (0, 4)),
            Self::CapabilitiesChanged => {
                put(own.0.into(), (2, 2), (0, 4));
                put(capabilities.into(), (6, 4), (4, 4));
            }
            Self::BadMkey { from, header, offered } => {
                put(from.0.into(), (2, 2), (0, 4));
                put(header.method().0.into(), (6, 1), (8, 1));
                put(header.attribute_id().into(), (8, 2), (10, 2));
                put(header.modifier().into(), (10, 4), (12, 4));
                put(offered, (14, 8), (16, 8));
            }
            Self::BadPkey { lids, pkey, sl } => {
                put(lids[0].0.into(), (2, 2), (0, 4));
                put(lids[1].0.into(), (4, 2), (4, 4));
                put(pkey.0.into(), (6, 4), (8, 4));
                put(u64::from(sl) << if opa { 3 } else { 4 }, (10, 1), (12, 1));
            }
        }
        details
    }
}

impl PortFirmware<'_> {
    /// Has a trap sent, if the port knows of a subnet manager.
    pub(super) fn raise(&mut self, trap: Trap) {
        if self.firmware.settings(self.port).sm_lid.0 == 0 {
            return;
        }
        let (traps, key) = (&mut self.firmware.traps, (self.port, trap.identity().0));
        match (traps.open.get(&key), trap) {
            // Whoever sends wrong keys must not be able to flood the manager.
            (Some(_), Trap::BadMkey { .. } | Trap::BadPkey { .. }) => return,
            (Some(&(.., timer)), _) => traps.timers.cancel(timer),
            (None, _) => {}
        }
        traps.last_tid = traps.last_tid.wrapping_add(1).max(1);
        traps.open.insert(key, (trap, Tid(traps.last_tid.into()), traps.timers.set(self.now, key)));
    }

    /// Stops the trap with this TID. False if it is none of the firmware's.
    pub(super) fn repress(&mut self, tid: Tid) -> bool {
        let traps = &mut self.firmware.traps;
        let mut own = traps.open.range((self.port, 0)..=(self.port, u16::MAX));
        if let Some((&key, &(.., timer))) = own.find(|(_, (_, open, _))| *open == tid) {
            traps.timers.cancel(timer);
            traps.open.remove(&key);
        }
        tid.high() == 0
    }
}

impl Firmware {
    /// When [`Firmware::poll_trap`] next has something.
    #[inline]
    pub fn next_trap(&self) -> Option<Time> {
        self.traps.timers.next()
    }

    /// A trap that is due: the end port that sends it, where it goes, and the MAD.
    pub fn poll_trap(
        &mut self,
        fabric: &Fabric,
        pools: &mut Pools,
        now: Time,
    ) -> Option<(PortId, Peer, Result<Buffer, PoolEmpty>)> {
        let key @ (port, _) = self.traps.timers.pop_due(now)?;
        let (trap, tid, _) = self.traps.open.remove(&key)?;
        let settings = self.settings(port);
        let to = Peer {
            lid: Some(settings.sm_lid).filter(|lid| lid.0 != 0)?,
            sl: settings.sm_sl,
            pkey: PKeyChoice::Key(PKey::DEFAULT_LIMITED),
            ..Peer::default()
        };
        // The subnet timeout counts in powers of two of 4.096 µs: here from 0.5 s to 17 s.
        let pause = Duration::from_nanos(4096 << settings.subnet_timeout.clamp(17, 22));
        let (flavor, lid, producer) =
            (fabric.flavor(), fabric[port].lid, fabric.node_of(port).kind);
        let details = trap.details(flavor, lid, self.capabilities(fabric, port));
        let (number, kind) = trap.identity();

        let mut header = Header::new(flavor, MgmtClass::SUBNET, Method::TRAP);
        let mut mad = [0; 128];
        header.set_tid(tid).set_attribute_id(ib::Notice::ID).write_to(&mut mad);
        mad[Header::LEN..][..8].copy_from_slice(&settings.m_key.to_be_bytes());
        let data = &mut mad[data_range(&header).start..];
        if flavor == Flavor::Opa {
            let mut notice = opa::Notice::default();
            notice
                .set_is_generic(true)
                .set_kind(kind)
                .set_producer_type(producer)
                .set_trap_number(number);
            notice
                .set_issuer_lid(lid.0.into())
                .set_issuer_gid(Gid::new(settings.gid_prefix, fabric[port].guid));
            notice.set_details(details).write_to(data);
        } else {
            let mut notice = ib::Notice::default();
            notice
                .set_is_generic(true)
                .set_kind(kind)
                .set_producer_type(producer)
                .set_trap_number(number);
            notice
                .set_issuer_lid(lid)
                .set_details(std::array::from_fn(|at| details[at]))
                .write_to(data);
        }
        self.traps.open.insert(key, (trap, tid, self.traps.timers.set(now + pause, key)));
        let size = MadSize::of(flavor, flavor.base_version());
        Some((port, to, pools.fill(size, &mad, &[], size.wire_len(mad.len()))))
    }
}
