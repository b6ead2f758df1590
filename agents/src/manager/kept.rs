//! Routes that the manager did not work out, and keeps until a change of the subnet breaks one.
//!
//! A route is broken if it used to arrive, both of its ends are still there, and one of its links is
//! gone. One that never arrived is left as it is: it is what is wrong with the cluster it came from.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use madlab_fabric::{Fabric, ForwardingTable, NodeId};
use madlab_mad::wire::{Guid, Lid};
use rustc_hash::FxHashMap;

use super::fitting::Destination;
use super::routing::{NO_PORT, Router};
use crate::discovery::Subnet;

/// When the manager gives kept routes up, and routes the whole subnet itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keep {
    /// When a change breaks one of them.
    UntilBroken,
    /// At any change of links or LIDs. This suits routes that were the manager's own.
    UntilChanged,
}

/// The forwarding tables that a subnet has when its manager starts, and the cabling that they are for.
#[derive(Debug)]
pub struct KeptRoutes {
    pub(super) keep: Keep,
    switches: FxHashMap<Guid, KeptTable>,
    /// The switch that each LID is on, and the port there. A LID stays here while its port is away.
    homes: FxHashMap<u16, (Guid, u8)>,
}

#[derive(Debug)]
pub(super) struct KeptTable {
    /// In whole blocks. The administrator shares them.
    pub exits: Arc<Vec<u8>>,
    pub top: Lid,
    /// How often the manager has added to it.
    pub revision: u32,
    /// The LIDs that it says nothing of, not even that they have no route.
    open: Vec<u16>,
    /// The switch that each port leads to, or has led to.
    trunks: BTreeMap<u8, Guid>,
}

impl KeptTable {
    fn exit(&self, lid: u16) -> u8 {
        self.exits.get(usize::from(lid)).copied().unwrap_or(NO_PORT)
    }

    fn set_exit(&mut self, lid: u16, port: u8) {
        let exits = Arc::make_mut(&mut self.exits);
        let length = (usize::from(lid) + 1).next_multiple_of(ForwardingTable::BLOCK);
        exits.resize(exits.len().max(length), NO_PORT);
        exits[usize::from(lid)] = port;
        self.top = self.top.max(Lid(lid));
    }
}

/// A switch's entries up to its top, since it forwards by no others.
fn exits_of(table: &ForwardingTable) -> Vec<u8> {
    let used = usize::from(table.top.0) + 1;
    let mut exits = Vec::with_capacity(used.next_multiple_of(ForwardingTable::BLOCK));
    for block in 0..used.div_ceil(ForwardingTable::BLOCK) {
        exits.extend_from_slice(&table.block(block));
    }
    exits[used..].fill(NO_PORT);
    exits
}

impl KeptRoutes {
    /// The routes that a fabric has, if it has any. `known` has the LIDs that some switches' tables
    /// speak for. Any other switch's table speaks for all LIDs, or for none if it is empty.
    pub fn of(
        fabric: &Fabric,
        known: &BTreeMap<NodeId, Vec<RangeInclusive<u16>>>,
        keep: Keep,
    ) -> Option<Self> {
        let has_table = |node: NodeId| fabric[node].forwarding.top != Lid(0);
        let switches = || fabric.nodes().filter(|&node| fabric[node].is_switch());
        if known.is_empty() && !switches().any(has_table) {
            return None;
        }
        let mut routes = Self { keep, switches: FxHashMap::default(), homes: FxHashMap::default() };
        for node in switches().map(|node| &fabric[node]) {
            let mut trunks = BTreeMap::new();
            for port in node.ports() {
                let number = fabric[port].number;
                let Some(far) = fabric[port].peer().or((number == 0).then_some(port)) else {
                    continue;
                };
                if number != 0 && fabric.node_of(far).is_switch() {
                    trunks.insert(number, fabric.node_of(far).guid);
                } else if fabric[far].lid.is_unicast() {
                    let lids = (0..1 << fabric[far].lmc).map(|bits| fabric[far].lid.0 | bits);
                    routes.homes.extend(lids.map(|lid| (lid, (node.guid, number))));
                }
            }
            let (exits, top) = (Arc::new(exits_of(&node.forwarding)), node.forwarding.top);
            let table = KeptTable { exits, top, revision: 0, open: Vec::new(), trunks };
            routes.switches.insert(node.guid, table);
        }
        for node in switches().filter(|node| known.contains_key(node) || !has_table(*node)) {
            let ranges = known.get(&node).map_or(&[][..], Vec::as_slice);
            let is_open = |lid: &u16| !ranges.iter().any(|range| range.contains(lid));
            if let Some(table) = routes.switches.get_mut(&fabric[node].guid) {
                table.open = routes.homes.keys().copied().filter(is_open).collect();
            }
        }
        Some(routes)
    }

    pub(super) fn table(&self, switch: Guid) -> Option<&KeptTable> {
        self.switches.get(&switch)
    }

    pub(super) fn guids(&self) -> impl Iterator<Item = Guid> {
        self.switches.keys().copied()
    }

    /// The routes for the subnet as it is now, with what they lacked, unless they are to be given up.
    pub(super) fn follow(mut self, subnet: &Subnet, graph: &Router) -> Option<Self> {
        let guids: Vec<Guid> = graph.switches.iter().map(|&node| subnet.nodes[node].guid).collect();
        if !guids.iter().all(|guid| self.switches.contains_key(guid)) {
            return None;
        }
        let destinations: Vec<Destination> = Destination::all(graph).collect();
        let is_at_home =
            |to: &Destination| self.homes.get(&to.lid) == Some(&(guids[to.switch], to.port));
        let (old, new): (Vec<Destination>, Vec<_>) =
            destinations.iter().copied().partition(is_at_home);
        let mut has_changed = !new.is_empty() || old.len() != self.homes.len();
        for (rank, guid) in guids.iter().enumerate() {
            let (table, now) = (&self.switches[guid], trunks_of(graph, &guids, rank));
            has_changed |= table.trunks != now;
            let lost = table.trunks.iter().filter(|&(port, peer)| now.get(port) != Some(peer));
            for (&port, _) in lost {
                let mut over_it = old.iter().filter(|to| table.exit(to.lid) == port);
                if over_it.any(|to| self.used_to_arrive(*guid, to.lid)) {
                    return None;
                }
            }
        }
        if has_changed && self.keep == Keep::UntilChanged {
            return None;
        }
        for (rank, guid) in guids.iter().enumerate() {
            self.switches.get_mut(guid)?.trunks.extend(trunks_of(graph, &guids, rank));
        }
        // The switches that are away keep their place in the map, and those here are taken by rank.
        let mut tables: Vec<KeptTable> =
            guids.iter().map(|guid| self.switches.remove(guid)).collect::<Option<_>>()?;
        for to in new {
            self.homes.insert(to.lid, (guids[to.switch], to.port));
            if !to.is_reached_by_all(graph, &exits_to(&tables, to.lid)) {
                let all = tables.iter_mut().chain(self.switches.values_mut());
                all.for_each(|table| table.open.push(to.lid));
            }
        }
        if tables.iter().any(|table| !table.open.is_empty()) {
            fill(&mut tables, &Router::new(subnet), &destinations);
        }
        self.switches.extend(guids.into_iter().zip(tables));
        Some(self)
    }

    /// Whether a route arrives over the links that there have been.
    fn used_to_arrive(&self, mut at: Guid, lid: u16) -> bool {
        for _ in 0..self.switches.len() {
            let Some(table) = self.switches.get(&at) else { break };
            if self.homes.get(&lid) == Some(&(at, table.exit(lid))) {
                return true;
            }
            let Some(&next) = table.trunks.get(&table.exit(lid)) else { break };
            at = next;
        }
        false
    }
}

fn trunks_of(graph: &Router, guids: &[Guid], rank: usize) -> BTreeMap<u8, Guid> {
    graph.trunks(rank).iter().map(|&(port, peer)| (port, guids[usize::from(peer)])).collect()
}

fn exits_to(tables: &[KeptTable], lid: u16) -> Vec<u8> {
    tables.iter().map(|table| table.exit(lid)).collect()
}

/// Gives each open entry the manager's own route, or another if that does not arrive.
fn fill(tables: &mut [KeptTable], router: &Router, destinations: &[Destination]) {
    let mut is_present = vec![false; usize::from(u16::MAX) + 1];
    destinations.iter().for_each(|to| is_present[usize::from(to.lid)] = true);
    let mut is_filled = vec![false; is_present.len()];
    let mut filled = Vec::with_capacity(tables.len());
    for (rank, table) in tables.iter_mut().enumerate() {
        let (mut due, later): (Vec<u16>, _) =
            table.open.iter().partition(|&&lid| is_present[usize::from(lid)]);
        table.open = later;
        due.sort_unstable();
        if !due.is_empty() {
            let own = router.table(rank);
            table.revision += 1;
            for &lid in due.iter().rev() {
                table.set_exit(lid, own[usize::from(lid)]);
                is_filled[usize::from(lid)] = true;
            }
        }
        filled.push(due);
    }
    for to in destinations.iter().filter(|to| is_filled[usize::from(to.lid)]) {
        let may_change = |rank: usize| filled[rank].binary_search(&to.lid).is_ok();
        for (rank, port) in to.detours(router, &exits_to(tables, to.lid), may_change) {
            tables[rank].set_exit(to.lid, port);
        }
    }
}
