//! Giving the ports the LIDs that a cluster's tables are for.
//!
//! A file may name the port of each LID. Where none does, the tables still show it: the last switch
//! of a route sends the LID to that port.

use std::collections::{BTreeMap, BTreeSet};

use madlab_mad::wire::Lid;

use super::Table;
use crate::{Fabric, NodeId, Port, PortId};

const MAX_LMC: u8 = 7;

/// The end port of each LID.
pub(super) type Claims = BTreeMap<u16, PortId>;

pub(super) fn lids_of(port: &Port) -> impl Iterator<Item = u16> + use<> {
    let (first, count) = (port.lid.0 >> port.lmc << port.lmc, 1 << port.lmc);
    let has_lids = port.lid.is_unicast();
    (0..count).filter(move |_| has_lids).map(move |bits| first | bits)
}

pub(super) fn holders(fabric: &Fabric) -> Claims {
    fabric.end_ports().flat_map(|port| lids_of(&fabric[port]).map(move |lid| (lid, port))).collect()
}

/// The LIDs that the tables deliver to one end port and to no other.
fn deliveries(fabric: &Fabric, tables: &[(NodeId, &Table)]) -> Claims {
    let mut found: BTreeMap<u16, Option<PortId>> = BTreeMap::new();
    for &(node, table) in tables {
        for &(lid, exit) in table.entries.iter().filter(|entry| Lid(entry.0).is_unicast()) {
            let Some(port) = fabric[node].port(exit) else { continue };
            let host = fabric[port].cabled_to().filter(|&far| !fabric.node_of(far).is_switch());
            if let Some(end) = host.or((exit == 0).then_some(port)) {
                found.entry(lid).or_insert(Some(end)).take_if(|known| *known != end);
            }
        }
    }
    found.into_iter().filter_map(|(lid, port)| Some((lid, port?))).collect()
}

fn by_port(claims: &Claims) -> BTreeMap<PortId, BTreeSet<u16>> {
    let mut lids = BTreeMap::<_, BTreeSet<_>>::new();
    for (&lid, &port) in claims {
        lids.entry(port).or_default().insert(lid);
    }
    lids
}

/// Adds what the tables show of the ports that no file names.
fn add_deliveries(fabric: &Fabric, tables: &[(NodeId, &Table)], claims: &mut Claims) {
    let (delivered, named) = (deliveries(fabric, tables), by_port(claims));
    let mut agrees = BTreeMap::<PortId, bool>::new();
    for (&lid, &port) in delivered.iter().filter(|(_, port)| fabric[**port].lid.is_unicast()) {
        *agrees.entry(port).or_default() |= fabric[port].has_lid(Lid(lid));
    }
    // A few that disagree with the topology are wrong routes. If most do, the LIDs have changed.
    let is_of_another_day = 2 * agrees.values().filter(|&&agrees| agrees).count() < agrees.len();
    let held = holders(fabric);
    for (lid, port) in delivered.into_iter().filter(|(_, port)| !named.contains_key(port)) {
        let fits = agrees.get(&port) != Some(&false) && held.get(&lid).is_none_or(|&by| by == port);
        if fits || is_of_another_day {
            claims.entry(lid).or_insert(port);
        }
    }
}

/// The largest range that an LMC allows and that is all among `lids`, from one of `starts`.
fn largest_range(lids: &BTreeSet<u16>, starts: impl Iterator<Item = u16>) -> Option<(Lid, u8)> {
    let ranges = starts.flat_map(|lid| (0..=MAX_LMC).map(move |lmc| (lid >> lmc << lmc, lmc)));
    let is_claimed =
        |&(first, lmc): &(u16, u8)| (0..1 << lmc).all(|bits| lids.contains(&(first | bits)));
    let largest = ranges.filter(is_claimed).min_by_key(|&(first, lmc)| (MAX_LMC - lmc, first));
    largest.map(|(first, lmc)| (Lid(first), lmc))
}

/// Gives each port the LIDs that are claimed for it. Returns how many ports had another before.
pub(super) fn assign(
    fabric: &mut Fabric,
    mut claims: Claims,
    tables: &[(NodeId, &Table)],
) -> usize {
    claims.retain(|&lid, _| Lid(lid).is_unicast());
    add_deliveries(fabric, tables, &mut claims);
    let (claimed, mut taken, mut changed) = (by_port(&claims), BTreeSet::new(), 0);
    for (&id, lids) in &claimed {
        let port = &mut fabric[id];
        let is_right = lids_of(port).any(|lid| lids.contains(&lid))
            && lids_of(port).all(|lid| claims.get(&lid).is_none_or(|&owner| owner == id));
        let range = if is_right {
            // Some formats of topology have no LMC.
            largest_range(lids, [port.lid.0].into_iter()).filter(|&(_, lmc)| lmc > port.lmc)
        } else {
            changed += usize::from(port.lid.is_unicast());
            largest_range(lids, lids.iter().copied())
        };
        if let Some(range) = range {
            (port.lid, port.lmc) = range;
            taken.extend(lids_of(port));
        }
    }
    for node in fabric.nodes() {
        for id in fabric[node].end_ports().filter(|id| !claimed.contains_key(id)) {
            if lids_of(&fabric[id]).any(|lid| taken.contains(&lid)) {
                (fabric[id].lid, fabric[id].lmc) = (Lid(0), 0);
                changed += 1;
            }
        }
    }
    changed
}

#[cfg(test)]
mod tests {
    use super::super::samples::{TABLE, WITHOUT_LIDS, loaded, with_lids};
    use crate::testing::port;

    const FDBS: &str = "dump_ucast_routes: Switch 0x10\n0x0001 : 000\n0x0004 : 001\n\
        0x0005 : 001\n0x0006 : 002\n";

    /// The LID and LMC of the switch and of the two hosts, and the number of warnings.
    fn lids(topology: &str, state: &str) -> ([(u16, u8); 3], usize) {
        let (fabric, warnings) = loaded(topology, &[state]).unwrap();
        let ports = ["s:0", "a:1", "b:1"].map(|name| &fabric[port(&fabric, name)]);
        (ports.map(|port| (port.lid.0, port.lmc)), warnings.len())
    }

    #[test]
    fn ports_without_lids_take_those_of_the_comments_or_of_the_routes() {
        for state in [TABLE, FDBS] {
            assert_eq!(lids(WITHOUT_LIDS, state), ([(1, 0), (4, 1), (6, 0)], 0));
        }
    }

    #[test]
    fn a_topology_without_an_lmc_gets_that_of_the_tables() {
        for state in [TABLE, FDBS] {
            assert_eq!(lids(&with_lids([1, 4, 6]), state), ([(1, 0), (4, 1), (6, 0)], 0));
        }
    }

    #[test]
    fn the_lids_of_another_day_give_way_with_a_warning() {
        for state in [TABLE, FDBS] {
            assert_eq!(lids(&with_lids([6, 1, 2]), state), ([(1, 0), (4, 1), (6, 0)], 1));
        }
    }

    #[test]
    fn one_route_to_the_wrong_host_moves_no_lid() {
        let state = "dump_ucast_routes: Switch 0x10\n0x0001 : 000\n0x0004 : 001\n0x0006 : 001\n";
        assert_eq!(lids(&with_lids([1, 4, 6]), state), ([(1, 0), (4, 0), (6, 0)], 0));
    }
}
