//! The subnet as the last sweep left it.

use madlab_mad::wire::Lid;
use rustc_hash::FxHashMap;

use crate::discovery::Subnet;
use crate::manager::routing::Router;

/// The most bytes of forwarding tables that are kept for the next request.
const KEPT_TABLES: usize = 32 << 20;

/// A node's index in the subnet, and the number of one of its ports.
pub(super) type End = (usize, u8);

/// What the administrator answers from.
#[derive(Debug)]
pub(super) struct View {
    pub subnet: Subnet,
    /// The manager's own SMInfo.
    pub sm_info: Vec<u8>,
    /// The manager does not keep its tables, so they are computed again when a request needs them.
    router: Option<Router>,
    tables: FxHashMap<usize, Vec<u8>>,
}

impl View {
    pub fn new(subnet: Subnet, sm_info: Vec<u8>) -> Self {
        Self { subnet, sm_info, router: None, tables: FxHashMap::default() }
    }

    /// The forwarding table that the switch with this node index was given.
    pub fn table(&mut self, node: usize) -> &[u8] {
        let router = self.router.get_or_insert_with(|| Router::new(&self.subnet));
        if self.tables.len() * usize::from(router.top.0) > KEPT_TABLES {
            self.tables.clear();
        }
        let table = || {
            router.switches.binary_search(&node).map(|rank| router.table(rank)).unwrap_or_default()
        };
        self.tables.entry(node).or_insert_with(table)
    }

    /// The end port that has this among its LIDs.
    pub fn owner_of(&self, lid: Lid) -> Option<End> {
        self.subnet.end_ports().find(|&end| {
            let port = self.subnet.port(end);
            port.lid().is_unicast() && port.lid().0 >> port.lmc() == lid.0 >> port.lmc()
        })
    }
}
