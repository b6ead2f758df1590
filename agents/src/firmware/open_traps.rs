//! The traps that have been raised and not yet repressed, and when each is next sent.

use std::collections::BTreeMap;

use madlab_fabric::PortId;
use madlab_mad::attr::ib::Trap144;
use madlab_mad::wire::{Header, Lid, PKey, Tid};
use madlab_mad::{Time, TimerKey, Timers};

/// What a node has to tell the subnet manager.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Trap {
    LinkStateChanged,
    CapabilitiesChanged,
    DescriptionChanged,
    BadMkey(BadMkey),
    BadPkey(BadPkey),
}

/// An SMP that had the wrong M_Key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct BadMkey {
    pub from: Lid,
    pub header: Header,
    pub m_key: u64,
    /// Only a directed-route SMP has one.
    pub route: Option<ReturnRoute>,
}

/// The way back to the sender of a directed-route SMP, as far as a trap has room for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct ReturnRoute {
    /// DrSLID, unless it is permissive.
    pub dr_slid: Option<u32>,
    /// The hops of the whole route.
    pub hops: u8,
    /// The start of the SMP's return path, where entry 1 is the first hop's.
    pub ports: [u8; Self::ROOM as usize],
}

impl ReturnRoute {
    pub const ROOM: u8 = 30;
}

/// A packet that had the wrong P_Key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct BadPkey {
    pub slid: Lid,
    pub dlid: Lid,
    pub pkey: PKey,
    pub sl: u8,
    pub source_qp: u8,
    pub dest_qp: u32,
}

impl Trap {
    pub fn number(self) -> u16 {
        match self {
            Self::LinkStateChanged => 128,
            Self::CapabilitiesChanged | Self::DescriptionChanged => 144,
            Self::BadMkey(_) => 256,
            Self::BadPkey(_) => 257,
        }
    }

    /// The ChangeFlags of trap 144.
    pub fn change_flags(self) -> u16 {
        if self == Self::DescriptionChanged { Trap144::DESCRIPTION_CHANGED } else { 0 }
    }

    /// The Type of its Notice.
    pub fn notice_type(self) -> u8 {
        const URGENT: u8 = 1;
        const SECURITY: u8 = 2;
        const INFORMATIONAL: u8 = 4;
        match self {
            Self::LinkStateChanged => URGENT,
            Self::BadMkey(_) | Self::BadPkey(_) => SECURITY,
            Self::CapabilitiesChanged | Self::DescriptionChanged => INFORMATIONAL,
        }
    }
}

/// An end port, and a trap's number.
type Key = (PortId, u16);

/// Each end port has at most one open trap of each number.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct OpenTraps {
    open: BTreeMap<Key, OpenTrap>,
    timers: Timers<Key>,
    last_tid: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct OpenTrap {
    trap: Trap,
    tid: Tid,
    timer: TimerKey,
}

impl OpenTraps {
    /// Opens a trap that is due at once. It replaces an open one of the same number.
    pub fn raise(&mut self, port: PortId, mut trap: Trap, now: Time) {
        if let Some(open) = self.open.get(&(port, trap.number())) {
            // Whoever sends wrong keys must not be able to flood the manager.
            if matches!(trap, Trap::BadMkey(_) | Trap::BadPkey(_)) {
                return;
            }
            // This one has the capabilities too, so the manager learns of both changes.
            if open.trap == Trap::DescriptionChanged {
                trap = open.trap;
            }
            self.timers.cancel(open.timer);
        }
        self.last_tid = self.last_tid.wrapping_add(1).max(1);
        self.send_at(now, port, trap, Tid(self.last_tid.into()));
    }

    pub fn send_at(&mut self, due: Time, port: PortId, trap: Trap, tid: Tid) {
        let key = (port, trap.number());
        self.open.insert(key, OpenTrap { trap, tid, timer: self.timers.set(due, key) });
    }

    /// Closes the port's trap with this TID. False if it has none.
    pub fn repress(&mut self, port: PortId, tid: Tid) -> bool {
        let mut own = self.open.range((port, 0)..=(port, u16::MAX));
        let Some((&key, open)) = own.find(|(_, open)| open.tid == tid) else { return false };
        self.timers.cancel(open.timer);
        self.open.remove(&key);
        true
    }

    #[inline]
    pub fn next_due(&self) -> Option<Time> {
        self.timers.next()
    }

    /// Takes out a trap that is due. [`OpenTraps::send_at`] has it sent again.
    pub fn take_due(&mut self, now: Time) -> Option<(PortId, Trap, Tid)> {
        let key @ (port, _) = self.timers.pop_due(now)?;
        self.open.remove(&key).map(|open| (port, open.trap, open.tid))
    }
}
