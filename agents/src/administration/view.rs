//! The subnet as the last sweep left it.

use std::cell::OnceCell;
use std::sync::Arc;

use madlab_mad::wire::{Gid, Guid, Lid};
use rustc_hash::FxHashMap;

use crate::discovery::Subnet;
use crate::manager::routing::Router;

/// The most bytes of forwarding tables that are kept for the next request.
const KEPT_TABLES: usize = 32 << 20;

/// A node's index in the subnet, and the number of one of its ports.
pub(super) type End = (usize, u8);

/// What the administrator answers from.
#[derive(Debug)]
pub(crate) struct View {
    pub subnet: Subnet,
    /// The manager's own SMInfo.
    pub sm_info: Vec<u8>,
    /// The manager does not keep its tables, so they are computed again when a request needs them.
    router: Option<Router>,
    tables: FxHashMap<usize, Vec<u8>>,
    /// The tables that the manager found and has kept, by node index.
    kept: FxHashMap<usize, Arc<Vec<u8>>>,
    /// It is made for the first request that needs it, and costs a sweep nothing.
    index: OnceCell<Index>,
}

#[derive(Debug)]
struct Index {
    by_guid: FxHashMap<Guid, End>,
    by_lid: FxHashMap<Lid, End>,
    multicast_capacity: u16,
}

impl View {
    pub fn new(subnet: Subnet, sm_info: Vec<u8>) -> Self {
        let (tables, kept) = Default::default();
        Self { subnet, sm_info, router: None, tables, kept, index: OnceCell::new() }
    }

    pub fn with_kept_tables(self, kept: FxHashMap<usize, Arc<Vec<u8>>>) -> Self {
        Self { kept, ..self }
    }

    /// Whether the routes are another manager's, which need not all arrive.
    pub fn has_kept_tables(&self) -> bool {
        !self.kept.is_empty()
    }

    /// The forwarding table that the switch with this node index was given.
    pub fn table(&mut self, node: usize) -> &[u8] {
        if self.has_kept_tables() {
            return self.kept.get(&node).map_or(&[], |table| table);
        }
        let router = self.router.get_or_insert_with(|| Router::new(&self.subnet));
        if self.tables.len() * usize::from(router.top.0) > KEPT_TABLES {
            self.tables.clear();
        }
        let table = || {
            router.switches.binary_search(&node).map(|rank| router.table(rank)).unwrap_or_default()
        };
        self.tables.entry(node).or_insert_with(table)
    }

    fn index(&self) -> &Index {
        self.index.get_or_init(|| {
            let (mut by_guid, mut by_lid) = (FxHashMap::default(), FxHashMap::default());
            for end in self.subnet.end_ports() {
                let port = self.subnet.port(end);
                by_guid.entry(port.guid.unwrap_or_default()).or_insert(end);
                let first = port.lid().0 >> port.lmc() << port.lmc();
                for bits in (0..1 << port.lmc()).filter(|_| port.lid().is_unicast()) {
                    by_lid.entry(Lid(first | bits)).or_insert(end);
                }
            }
            let switches = self.subnet.nodes.iter().filter_map(|node| node.switch_info.as_ref());
            let all = u32::from(Lid::PERMISSIVE.0 - Lid::FIRST_MULTICAST.0);
            let least = switches.map(|info| info.multicast_capacity()).fold(all, u32::min);
            Index { by_guid, by_lid, multicast_capacity: least as u16 }
        })
    }

    /// The end port that has this among its LIDs.
    pub fn owner_of(&self, lid: Lid) -> Option<End> {
        self.index().by_lid.get(&lid).copied()
    }

    pub fn port_with_guid(&self, guid: Guid) -> Option<End> {
        self.index().by_guid.get(&guid).copied()
    }

    /// A port is also found by its link-local GID, whatever the subnet's prefix is.
    pub fn port_with_gid(&self, gid: Gid) -> Option<End> {
        let has_prefix =
            |&end: &End| gid.prefix() == Gid::DEFAULT_PREFIX || self.gid_of(end) == Some(gid);
        self.port_with_guid(gid.guid()).filter(has_prefix)
    }

    pub fn gid_of(&self, end: End) -> Option<Gid> {
        let port = self.subnet.port(end);
        Some(Gid::new(port.info.as_ref()?.gid_prefix(), port.guid?))
    }

    /// The GIDs of its ports that `other` does not have.
    pub fn gids_missing_from(&self, other: &Self) -> impl Iterator<Item = Gid> {
        let gids = self.subnet.end_ports().filter_map(|end| self.gid_of(end));
        gids.filter(|gid| other.port_with_guid(gid.guid()).is_none())
    }

    /// How many multicast LIDs every switch can forward.
    pub fn multicast_capacity(&self) -> u16 {
        self.index().multicast_capacity
    }
}
