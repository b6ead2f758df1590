//! Forwarding tables, one switch at a time, so that few are ever in memory. Routes are shortest
//! paths, unless those could form a credit loop; see `up_down`.

use madlab_mad::wire::Lid;

use super::rounds::Rounds;
use super::up_down::Heights;
use crate::discovery::Subnet;

pub(crate) const NO_PORT: u8 = 0xff;

/// The switches of a subnet as a graph, with the LIDs that hang on each.
#[derive(Debug, Default)]
pub(crate) struct Router {
    /// The node of each switch, in rising order.
    pub switches: Vec<usize>,
    /// The highest LID.
    pub top: Lid,
    /// Each switch's neighbours, once each. Switch n's are from `starts[n]` to `starts[n + 1]`.
    neighbors: Vec<u16>,
    starts: Vec<usize>,
    /// Each switch's cables to other switches: its own port, and the other switch.
    trunks: Vec<Vec<(u8, u16)>>,
    /// Each switch's LIDs, with the port that they are on.
    lids: Vec<Vec<(u16, u8)>>,
    /// Whether each switch has a host, which its own aggregation node is not.
    has_hosts: Vec<bool>,
    /// What up*/down* routing goes by, if the subnet needs that.
    pub(super) heights: Option<Heights>,
}

impl Router {
    /// The routes of a subnet whose end ports have their LIDs.
    pub fn new(subnet: &Subnet) -> Self {
        let router = Self::by_shortest_paths(subnet);
        let heights = router.heights_if_needed(|rank| subnet.nodes[router.switches[rank]].guid);
        Self { heights, ..router }
    }

    /// The same, whether or not the routes form a credit loop.
    pub fn by_shortest_paths(subnet: &Subnet) -> Self {
        let nodes = subnet.nodes.iter().enumerate();
        let switches: Vec<usize> = nodes
            .filter(|(_, node)| node.is_switch())
            .map(|(index, _)| index)
            .take(u16::MAX.into())
            .collect();
        let mut ranks = vec![None; subnet.nodes.len()];
        (0..).zip(&switches).for_each(|(rank, &node)| ranks[node] = Some::<u16>(rank));
        let mut router = Self { starts: vec![0], ..Self::default() };
        for &node in &switches {
            let (mut trunks, mut lids) = (Vec::new(), Vec::new());
            for (number, port) in subnet.nodes[node].numbered_ports() {
                match port.peer.or((number == 0).then_some((node, 0))) {
                    Some((peer, 1..)) if ranks[peer].is_some() => {
                        trunks.extend(ranks[peer].map(|peer| (number, peer)))
                    }
                    Some(end) => {
                        let (base, count) = (subnet.port(end).lid(), 1 << subnet.port(end).lmc());
                        let own =
                            (0..count).map(|bits| Lid(base.0 | bits)).filter(|_| base.is_unicast());
                        lids.extend(own.map(|lid| (lid.0, number)));
                    }
                    None => {}
                }
            }
            let mut neighbors: Vec<u16> = trunks.iter().map(|&(_, peer)| peer).collect();
            neighbors.sort_unstable();
            neighbors.dedup();
            router.neighbors.extend(neighbors);
            router.starts.push(router.neighbors.len());
            router.top = lids.iter().map(|&(lid, _)| Lid(lid)).fold(router.top, Lid::max);
            let mut peers = subnet.nodes[node].ports.iter().filter_map(|port| port.peer);
            router.has_hosts.push(peers.any(|(peer, _)| subnet.nodes[peer].is_outside_switches()));
            router.trunks.push(trunks);
            router.lids.push(lids);
        }
        Self { switches, ..router }
    }

    /// A switch's cables to other switches: its own port, and the other switch.
    pub fn trunks(&self, switch: usize) -> &[(u8, u16)] {
        &self.trunks[switch]
    }

    pub(super) fn neighbors(&self, switch: usize) -> &[u16] {
        &self.neighbors[self.starts[switch]..self.starts[switch + 1]]
    }

    /// A switch's LIDs and those of its hosts, with the port that each is on.
    pub(super) fn lids(&self, switch: usize) -> &[(u16, u8)] {
        &self.lids[switch]
    }

    /// How many LIDs the hosts on a switch have.
    pub(super) fn host_lids(&self, switch: usize) -> usize {
        self.lids[switch].iter().filter(|&&(_, port)| port != 0).count()
    }

    /// The table of the switch of this rank, in whole blocks of 64.
    pub fn table(&self, switch: usize) -> Vec<u8> {
        if self.trunks[switch].len() <= 64 {
            self.table_with::<1>(switch)
        } else {
            self.table_with::<4>(switch)
        }
    }

    fn table_with<const WORDS: usize>(&self, switch: usize) -> Vec<u8> {
        let mut table = vec![NO_PORT; (usize::from(self.top.0) + 1).next_multiple_of(64)];
        let trunks = &self.trunks[switch];
        let first_hops = match &self.heights {
            Some(heights) => self.up_down_hops::<WORDS>(heights, switch),
            None => self.first_hops::<WORDS>(switch),
        };
        let (mut ports, mut ports_of) = (Vec::new(), [0; WORDS]);
        let mut rounds = (!self.has_hosts[switch]).then(|| Rounds::new(switch));
        for (target, (&mask, lids)) in first_hops.iter().zip(&self.lids).enumerate() {
            if mask != ports_of {
                ports.clear();
                for (word, mut bits) in mask.into_iter().enumerate() {
                    while bits != 0 {
                        ports.push(trunks[word * 64 + bits.trailing_zeros() as usize].0);
                        bits &= bits - 1;
                    }
                }
                ports_of = mask;
            }
            // The equal ways are taken in turn, from a place that differs from switch to switch.
            let Some(mut turn) = ((switch + target) as u32).checked_rem(ports.len() as u32) else {
                continue;
            };
            // A switch with no hosts has rounds of its own for the LIDs of hosts.
            let mut rounds = rounds.as_mut().filter(|_| ports.len() > 1);
            for &(lid, port) in lids {
                table[usize::from(lid)] = match &mut rounds {
                    Some(rounds) if port != 0 => ports[rounds.next(ports.len())],
                    Some(_) | None => ports[turn as usize],
                };
                turn = if turn as usize + 1 == ports.len() { 0 } else { turn + 1 };
            }
        }
        self.lids[switch].iter().for_each(|&(lid, port)| table[usize::from(lid)] = port);
        table
    }

    /// For each switch, which of `source`'s trunks start a shortest path to it.
    pub fn first_hops<const WORDS: usize>(&self, source: usize) -> Vec<[u64; WORDS]> {
        let count = self.switches.len();
        let (mut masks, mut gathered) = (vec![[0; WORDS]; count], vec![[0; WORDS]; count]);
        let mut reached = vec![false; count];
        let mut level = Vec::new();
        reached[source] = true;
        for (bit, &(_, peer)) in self.trunks[source]
            .iter()
            .enumerate()
            .filter(|(_, trunk)| usize::from(trunk.1) != source)
        {
            masks[usize::from(peer)][bit / 64] |= 1 << (bit % 64);
            if !std::mem::replace(&mut reached[usize::from(peer)], true) {
                level.push(usize::from(peer));
            }
        }
        let mut left = count - 1 - level.len();
        while left > 0 && !level.is_empty() {
            let mut next = Vec::new();
            for &from in &level {
                let mask = masks[from];
                for &to in &self.neighbors[self.starts[from]..self.starts[from + 1]] {
                    let to = usize::from(to);
                    (0..WORDS).for_each(|word| gathered[to][word] |= mask[word]);
                    if !reached[to] {
                        reached[to] = true;
                        next.push(to);
                    }
                }
            }
            // Only this level has added to a switch that it was the first to reach.
            next.iter().for_each(|&to| masks[to] = gathered[to]);
            left -= next.len();
            level = next;
        }
        masks
    }
}

#[cfg(test)]
impl Router {
    /// A ring of switches. Switch n has the LID n + 1, and reaches the next by its port 2.
    pub(super) fn ring(count: u16) -> Self {
        let trunks = |rank| vec![(1, (rank + count - 1) % count), (2, (rank + 1) % count)];
        Self {
            switches: (0..count.into()).collect(),
            top: Lid(count),
            neighbors: (0..count).flat_map(trunks).map(|(_, peer)| peer).collect(),
            starts: (0..=count.into()).map(|rank: usize| 2 * rank).collect(),
            trunks: (0..count).map(trunks).collect(),
            lids: (0..count).map(|rank| vec![(rank + 1, 0)]).collect(),
            has_hosts: vec![false; count.into()],
            heights: None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_lid_goes_the_short_way_round_a_ring() {
        assert_eq!(Router::ring(5).table(0)[..7], [NO_PORT, 0, 2, 2, 1, 1, NO_PORT]);
    }
}
