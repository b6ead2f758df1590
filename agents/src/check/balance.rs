//! Whether a switch spreads its routes over the ports that are equally good for them.

use madlab_mad::attr::Rate;
use madlab_mad::wire::Lid;

use super::Finding;
use super::survey::Survey;
use super::tables::Tables;

/// A port is too busy if it has this many LIDs at least that another could take, and this many times
/// as many as that one has.
const LEAST_LIDS: u32 = 16;
const RATIO: u32 = 4;

/// What leaves a switch by one of its cables to another switch.
#[derive(Clone, Copy)]
struct Load<const WORDS: usize> {
    lids: u32,
    /// Those of them that are not on the switch at the cable's end with no other cable to it.
    movable: u32,
    /// The trunks that start a shortest path to every movable LID.
    as_good: [u64; WORDS],
}

/// The worst pair of ports of each switch that has a bad one.
pub(super) fn unbalanced(survey: &Survey<'_>, tables: &Tables) -> Vec<Finding> {
    // Routes between aggregation nodes have to go round by a leaf, and carry no job's traffic.
    let nodes = &survey.subnet.nodes;
    let hosts = tables.destinations.iter().filter(|to| nodes[to.end.0].is_outside_switches());
    let lids: Vec<(Lid, usize)> =
        hosts.filter_map(|to| Some((to.lid, tables.switch_of(survey.subnet, to.end)?))).collect();
    let worst = |switch, lids: &[(Lid, usize)]| {
        if tables.graph.trunks(switch).len() <= 64 {
            worst_pair::<1>(survey, tables, switch, lids)
        } else {
            worst_pair::<4>(survey, tables, switch, lids)
        }
    };
    let finding = |switch| {
        survey.tell(format_args!("balance: {switch} of {} switches", tables.switch_count()));
        let found = worst(switch, &lids)?;
        if tables.hosts[switch].len() > 1 {
            return Some(found);
        }
        // A spine has routes that nothing takes, such as those to a leaf that it has lost its cable
        // to. One host of its own, such as an aggregation node, cannot overload a link.
        let mut passing = lids.clone();
        passing.retain(|&(lid, _)| is_sent_to(survey, tables, switch, lid));
        worst(switch, &passing)
    };
    (0..tables.switch_count()).filter_map(finding).collect()
}

/// Whether a neighbor forwards a LID's packets to a switch.
fn is_sent_to(survey: &Survey<'_>, tables: &Tables, switch: usize, lid: Lid) -> bool {
    let node = tables.graph.switches[switch];
    tables.graph.trunks(switch).iter().any(|&(port, neighbor)| {
        let exit = tables.exit(neighbor.into(), lid);
        survey.subnet.port((node, port)).peer.is_some_and(|(_, far_port)| far_port == exit)
    })
}

/// `lids` has each host's LID with its switch.
fn worst_pair<const WORDS: usize>(
    survey: &Survey<'_>,
    tables: &Tables,
    switch: usize,
    lids: &[(Lid, usize)],
) -> Option<Finding> {
    let (trunks, shortest) =
        (tables.graph.trunks(switch), tables.graph.first_hops::<WORDS>(switch));
    let mut trunk_of_port = [None; 256];
    (0..)
        .zip(trunks)
        .for_each(|(trunk, &(port, _))| trunk_of_port[usize::from(port)] = Some(trunk));
    let mut loads = vec![Load { lids: 0, movable: 0, as_good: [u64::MAX; WORDS] }; trunks.len()];
    for &(lid, target) in lids {
        let Some::<usize>(trunk) = trunk_of_port[usize::from(tables.exit(switch, lid))] else {
            continue;
        };
        let (load, ways) = (&mut loads[trunk], &shortest[target]);
        load.lids += 1;
        let has_one_way = || ways.iter().map(|word| word.count_ones()).sum::<u32>() == 1;
        if usize::from(trunks[trunk].1) != target || !has_one_way() {
            load.movable += 1;
            (0..WORDS).for_each(|word| load.as_good[word] &= ways[word]);
        }
    }

    let end = |trunk: usize| (tables.graph.switches[switch], trunks[trunk].0);
    let megabits = |trunk| survey.subnet.port(end(trunk)).rate.map_or(0, Rate::megabits);
    let could_relieve = |&(busy, idle): &(usize, usize)| {
        loads[busy].as_good[idle / 64] >> (idle % 64) & 1 != 0
            && loads[busy].movable >= LEAST_LIDS.max(RATIO * loads[idle].lids)
            && survey.is_active(end(idle))
            && megabits(idle) >= megabits(busy)
    };
    let pairs = (0..trunks.len()).flat_map(|busy| (0..trunks.len()).map(move |idle| (busy, idle)));
    let (busy, idle) = pairs
        .filter(could_relieve)
        .max_by_key(|&(busy, idle)| loads[busy].lids - loads[idle].lids)?;
    Some(Finding::UnbalancedRoutes {
        busy: survey.place(end(busy)),
        busy_lids: loads[busy].lids,
        idle: survey.place(end(idle)),
        idle_lids: loads[idle].lids,
    })
}
