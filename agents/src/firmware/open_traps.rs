//! The traps that have been raised and not yet repressed, and when each is next sent.

use std::collections::BTreeMap;

use madlab_fabric::{LinkError, PortId};
use madlab_mad::attr::ib::Trap144;
use madlab_mad::wire::{Header, Lid, PKey, Tid};
use madlab_mad::{Time, TimerKey, Timers};

/// What a node has to tell the subnet manager.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Trap {
    LinkStateChanged,
    /// The port of this number has passed a threshold.
    Threshold {
        error: LinkError,
        port: u8,
    },
    LinkWidthChanged,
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
            Self::Threshold { error: LinkError::Overrun, .. } => 130,
            Self::Threshold { error: LinkError::Watchdog, .. } => 131,
            Self::Threshold { .. } => 129,
            Self::LinkWidthChanged => 2048,
            Self::CapabilitiesChanged | Self::DescriptionChanged => 144,
            Self::BadMkey(_) => 256,
            Self::BadPkey(_) => 257,
        }
    }

    pub fn key(self, end_port: PortId) -> Key {
        let port = if let Self::Threshold { port, .. } = self { port } else { 0 };
        (end_port, self.number(), port)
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
            Self::LinkStateChanged | Self::Threshold { .. } | Self::LinkWidthChanged => URGENT,
            Self::BadMkey(_) | Self::BadPkey(_) => SECURITY,
            Self::CapabilitiesChanged | Self::DescriptionChanged => INFORMATIONAL,
        }
    }
}

/// An end port, a trap's number, and the number of the port that the trap names, or 0.
pub(super) type Key = (PortId, u16, u8);

/// Each end port has at most one open trap of each number about each port.
#[derive(Clone, Debug, Default, Eq)]
pub(super) struct OpenTraps {
    pub open: BTreeMap<Key, OpenTrap>,
    pub timers: Timers<Key>,
    pub last_tid: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct OpenTrap {
    trap: Trap,
    tid: Tid,
    timer: TimerKey,
}

/// How many timers have been set before makes no difference.
impl PartialEq for OpenTraps {
    fn eq(&self, other: &Self) -> bool {
        self.last_tid == other.last_tid && self.in_order() == other.in_order()
    }
}

impl OpenTraps {
    /// Each with its time, in the order in which they are next sent.
    pub fn in_order(&self) -> Vec<(Time, PortId, Trap, Tid)> {
        let mut all: Vec<_> = self.open.iter().collect();
        all.sort_unstable_by_key(|(_, open)| open.timer);
        all.iter().map(|&(&(port, ..), open)| (open.timer.at, port, open.trap, open.tid)).collect()
    }

    /// Opens a trap that is due at once. It replaces an open one of the same number.
    pub fn raise(&mut self, port: PortId, mut trap: Trap, now: Time) {
        if let Some(open) = self.open.get(&trap.key(port)) {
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
        let key = trap.key(port);
        self.open.insert(key, OpenTrap { trap, tid, timer: self.timers.set(due, key) });
    }

    /// Closes the port's trap with this TID. False if it has none.
    pub fn repress(&mut self, port: PortId, tid: Tid) -> bool {
        let mut own = self.open.range((port, 0, 0)..=(port, u16::MAX, u8::MAX));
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
        let key @ (port, ..) = self.timers.pop_due(now)?;
        self.open.remove(&key).map(|open| (port, open.trap, open.tid))
    }
}
