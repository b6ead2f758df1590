//! Which tier each switch is in. Leaves are tier 0.

use std::collections::VecDeque;
use std::ops::Index;

use super::sets::Sets;
use crate::map::graph::Graph;

#[derive(Debug)]
pub struct Tiers(Vec<usize>);

impl Tiers {
    /// A switch's tier is its distance from the nearest leaf. Hosts alone do not make a leaf: a
    /// manager's host may be on a spine, and a new leaf has none yet.
    pub fn of(graph: &Graph) -> Self {
        let hosts = |switch: usize| graph.switches[switch].adapters.len();
        let all = 0..graph.switches.len();
        let most = all.clone().map(hosts).max().unwrap_or(0);
        let mut leaves: Vec<usize> =
            all.clone().filter(|&switch| 4 * hosts(switch) >= most).collect();
        let first = Self::above(graph, &leaves);
        leaves.extend(
            all.filter(|&switch| first[switch] == 2 && first.is_like_a_leaf(graph, switch)),
        );
        Self::above(graph, &leaves)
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

    /// Whether some leaf has all of a switch's neighbours, and few others. A core's neighbours are
    /// the spines of many pods, so no leaf has them all.
    fn is_like_a_leaf(&self, graph: &Graph, switch: usize) -> bool {
        let own = &graph.switches[switch].neighbors;
        let mut leaves = graph.switches[own[0]].neighbors.iter().filter(|&&other| self[other] == 0);
        leaves.any(|&leaf| {
            2 * own.len() > graph.switches[leaf].neighbors.len()
                && own.iter().all(|&spine| graph.are_neighbors(leaf, spine))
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
    use crate::map::testing::{cabled, generated};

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
    fn a_pod_is_the_leaves_and_spines_below_the_cores() {
        let graph = generated("fat-tree:4,3").1.graph;
        assert_eq!(Tiers::of(&graph).pods(&graph).iter().map(Vec::len).collect::<Vec<_>>(), [4; 4]);
    }
}
