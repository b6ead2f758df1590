//! Where a MAD goes.

use std::fmt;

use madlab_mad::stack::{GlobalRoute, PKeyChoice, Peer};
use madlab_mad::wire::route::Directed;
use madlab_mad::wire::{DrPath, Flavor, Gid, Header, Lid, MgmtClass, PKey};

use super::Port;
use crate::Result;

/// Where a MAD goes. A [`Lid`], a [`DrPath`] and a [`Gid`] each convert into one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address {
    pub(super) peer: Peer,
    pub(super) route: Option<Route>,
}

/// A directed route, with the LID-routed parts that may come before and after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Route {
    pub path: DrPath,
    /// The sender's LID, if the route starts at the switch that the peer's LID names.
    pub source: Option<Lid>,
    pub then: Option<Lid>,
}

impl Address {
    /// The route of an SMP that goes by LID from the port `source` to the switch `via`, and from
    /// there along `path`.
    pub fn mixed(source: Lid, via: Lid, path: DrPath) -> Self {
        Self { route: Some(Route { path, source: Some(source), then: None }), ..via.into() }
    }

    /// Has a directed route go on to this LID from the switch where it ends.
    #[must_use]
    pub fn then_to(mut self, lid: Lid) -> Self {
        match &mut self.route {
            Some(route) => route.then = Some(lid),
            None => self.peer.lid = lid,
        }
        self
    }

    /// Sets the service level, which is otherwise 0.
    #[must_use]
    pub fn with_sl(mut self, sl: u8) -> Self {
        self.peer.sl = sl;
        self
    }

    /// Sets the partition, which is otherwise the default one.
    #[must_use]
    pub fn with_pkey(mut self, pkey: PKey) -> Self {
        self.peer.pkey = PKeyChoice::Key(pkey);
        self
    }

    /// Adds a global route header.
    #[must_use]
    pub fn with_gid(mut self, gid: Gid) -> Self {
        self.peer.global = Some(GlobalRoute { gid, hop_limit: u8::MAX, ..GlobalRoute::default() });
        self
    }

    /// The LID that a packet starts out for: the permissive one on a directed route.
    pub fn lid(&self) -> Lid {
        self.peer.lid
    }

    /// The service level.
    pub fn sl(&self) -> u8 {
        self.peer.sl
    }

    /// The GID, if there is a global route header.
    pub fn gid(&self) -> Option<Gid> {
        self.peer.global.map(|global| global.gid)
    }

    /// The directed route, if there is one.
    pub fn path(&self) -> Option<DrPath> {
        self.route.map(|route| route.path)
    }

    /// The P_Key that `port` sends to this address with. For the sender of a MAD that `port` has
    /// received, that is the port's own key for the MAD's partition.
    ///
    /// As in Linux, a MAD comes with an index into the port's table, which this looks up. Of a real
    /// port's table, a copy serves for 5 s. InfiniBand's SMPs belong to no partition.
    pub fn pkey(&self, port: &Port) -> Result<PKey> {
        let table = port.0.pkeys()?;
        let index = self.peer.pkey.index_in(&table)?;
        Ok(table.get(usize::from(index)).copied().unwrap_or_default())
    }

    /// The way to the port that sent `mad`, which has come from `from`.
    pub(super) fn back_to(from: Peer, mad: &[u8]) -> Self {
        let header = Header::of(mad);
        if header.class() != MgmtClass::SUBNET_DIRECTED {
            return Self { peer: from, route: None };
        }
        let layout = if header.has_opa_layout() { Flavor::Opa } else { Flavor::Ib };
        let there = Directed::read(mad, layout);
        // A port drops an SMP whose hop count is more than a path holds.
        let entries = (1..=there.count).rev().map(|hop| there.back(mad, hop));
        let path = entries.fold(DrPath::LOCAL, |path, port| path.then(port).unwrap_or(path));
        // The parts that went by LID change places. If the last one did, it began at `from`.
        let [then, source] = [there.slid, there.dlid].map(|lid| lid.map(|lid| Lid(lid as u16)));
        let lid = if source.is_some() { from.lid } else { Lid::PERMISSIVE };
        Self { peer: Peer { lid, ..from }, route: Some(Route { path, source, then }) }
    }
}

impl From<Lid> for Address {
    #[inline]
    fn from(lid: Lid) -> Self {
        Self { peer: Peer { lid, ..Peer::default() }, route: None }
    }
}

impl From<DrPath> for Address {
    #[inline]
    fn from(path: DrPath) -> Self {
        Self { route: Some(Route { path, source: None, then: None }), ..Lid::PERMISSIVE.into() }
    }
}

/// For a link that has no LIDs, such as RoCE.
impl From<Gid> for Address {
    fn from(gid: Gid) -> Self {
        Self::from(Lid(0)).with_gid(gid)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.route, self.gid()) {
            (Some(Route { path, source, then }), _) => {
                source.map_or(Ok(()), |_| write!(f, "LID {}, then ", self.peer.lid))?;
                write!(f, "route {path}")?;
                then.map_or(Ok(()), |lid| write!(f, ", then LID {lid}"))
            }
            (None, Some(gid)) if self.peer.lid.0 == 0 => write!(f, "GID {gid}"),
            (None, _) => write!(f, "LID {}", self.peer.lid),
        }
    }
}
