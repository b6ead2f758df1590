//! Which tier each switch is in. Leaves are tier 0.

use std::collections::VecDeque;
use std::ops::Index;

use super::sets::Sets;
use crate::map::graph::Graph;

#[derive(Debug)]
pub struct Tiers(Vec<usize>);

impl Tiers {
    /// A switch's tier is its distance from the nearest leaf. Hosts alone do not make a leaf: a
    /// manager's host may be on a spine, and the hosts of a leaf or of a whole pod may be off.
    pub fn of(graph: &Graph) -> Self {
        let hosts = |switch: usize| graph.switches[switch].adapters.len();
        let all = 0..graph.switches.len();
        let most = all.clone().map(hosts).max().unwrap_or(0);
        let leaves: Vec<usize> = all.clone().filter(|&switch| 4 * hosts(switch) >= most).collect();
        let distances = Self::above(graph, &leaves);

        let mut further: Vec<usize> = all.filter(|&switch| distances[switch] >= 2).collect();
        further.sort_by_key(|&switch| distances[switch]);
        let mut tiers = distances.0.clone();
        for switch in further {
            let nearer = distances.neighbors_at(graph, switch, distances[switch] - 1);
            // Beyond a switch that stands lower than its distance, the way goes on down.
            let is_on_the_way_down = nearer.clone().all(|other| tiers[other] < distances[other]);
            let lowest = nearer.map(|other| tiers[other]).min().unwrap_or(0);
            let goes_down = is_on_the_way_down || distances.has_twin_below(graph, switch);
            tiers[switch] = if goes_down && lowest > 0 { lowest - 1 } else { lowest + 1 };
        }
        Self(tiers)
    }

    pub fn count(&self) -> usize {
        self.0.iter().max().map_or(0, |top| top + 1)
    }

    /// Those of some switches that are in a tier.
    pub fn among(&self, tier: usize, switches: &[usize]) -> Vec<usize> {
        switches.iter().copied().filter(|&switch| self[switch] == tier).collect()
    }

    /// The leaves and spines that the cables between those two tiers join.
    pub fn pods(&self, graph: &Graph) -> Vec<Vec<usize>> {
        let uplinks =
            graph.pairs.keys().copied().filter(|&(one, other)| self[one] + self[other] == 1);
        let members = (0..self.0.len()).filter(|&switch| self[switch] <= 1);
        let mut pods = Sets::joined(self.0.len(), uplinks).split(members);
        // A pod's place follows from its middle name, so that one odd name does not move it.
        pods.sort_by_key(|pod| pod[pod.len() / 2]);
        pods
    }

    fn above(graph: &Graph, leaves: &[usize]) -> Self {
        let mut tiers = vec![None; graph.switches.len()];
        let mut queue: VecDeque<_> = leaves.iter().map(|&leaf| (leaf, 0)).collect();
        while let Some((switch, tier)) = queue.pop_front() {
            if tiers[switch].is_none() {
                tiers[switch] = Some(tier);
                queue.extend(graph.switches[switch].neighbors.iter().map(|&next| (next, tier + 1)));
            }
        }
        Self(tiers.into_iter().map(|tier| tier.unwrap_or(0)).collect())
    }

    fn neighbors_at(
        &self,
        graph: &Graph,
        switch: usize,
        tier: usize,
    ) -> impl Iterator<Item = usize> + Clone {
        graph.switches[switch].neighbors.iter().copied().filter(move |&other| self[other] == tier)
    }

    /// Whether a switch two tiers lower is cabled upwards as this one is, so that they stand side by
    /// side. A core's neighbours are the spines of many pods, so no leaf has them all.
    fn has_twin_below(&self, graph: &Graph, switch: usize) -> bool {
        let between = self[switch] - 1;
        let own: Vec<usize> = self.neighbors_at(graph, switch, between).collect();
        // A leaf has no cables but its uplinks.
        if between == 1 && own.len() < graph.switches[switch].neighbors.len() {
            return false;
        }
        let has_hosts = !graph.switches[switch].adapters.is_empty();
        self.neighbors_at(graph, own[0], between - 1).any(|twin| {
            let has_most_uplinks = 2 * own.len() > self.neighbors_at(graph, twin, between).count();
            (has_most_uplinks || has_hosts) && own.iter().all(|&up| graph.are_neighbors(twin, up))
        })
    }
}

impl Index<usize> for Tiers {
    type Output = usize;

    fn index(&self, switch: usize) -> &usize {
        &self.0[switch]
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;
    use crate::map::testing::{cabled, generated, map_again};

    const THREE_LEAVES: [(usize, usize); 6] = [(0, 3), (0, 4), (1, 3), (1, 4), (2, 3), (2, 4)];

    #[test]
    fn a_spine_with_a_host_is_still_a_spine() {
        assert_eq!(Tiers::of(&cabled(&[8, 8, 8, 1, 0], &THREE_LEAVES).graph).0, [0, 0, 0, 1, 1]);
    }

    #[test]
    fn a_leaf_with_no_host_is_still_a_leaf() {
        assert_eq!(Tiers::of(&cabled(&[8, 1, 0, 0, 0], &THREE_LEAVES).graph).0, [0, 0, 0, 1, 1]);
    }

    #[test]
    fn a_leaf_that_has_lost_most_of_its_hosts_and_uplinks_is_still_a_leaf() {
        assert_eq!(
            Tiers::of(&cabled(&[8, 8, 1, 0, 0], &THREE_LEAVES[..5]).graph).0,
            [0, 0, 0, 1, 1]
        );
    }

    #[test]
    fn a_pod_whose_hosts_are_off_keeps_its_tiers() {
        let (lab, whole) = generated("fat-tree:4,3");
        (5..=8).for_each(|host| lab.link_down(&format!("node{host:04}")).unwrap());
        assert_eq!(Tiers::of(&map_again(&lab).graph).0, Tiers::of(&whole.graph).0);
    }

    #[test]
    fn a_pod_is_the_leaves_and_spines_below_the_cores() {
        let graph = generated("fat-tree:4,3").1.graph;
        assert_eq!(Tiers::of(&graph).pods(&graph).iter().map(Vec::len).collect::<Vec<_>>(), [4; 4]);
    }
}
